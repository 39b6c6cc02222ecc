//! Decides which node starts, is skipped or has ended, and gathers the outcome.

use std::collections::{BTreeMap, VecDeque};
use std::pin::pin;
use std::sync::{Arc, Mutex};
use std::task::{Context, Poll};
use std::time::Duration;

use futures_util::future::BoxFuture;
use futures_util::stream::FuturesUnordered;
use futures_util::{FutureExt, StreamExt};
use serde_json::Value;
use toolwright_plan::Kind;

use super::answer::Answer;
use super::outlook::Outlook;
use super::state::{Slot, State, about};
use super::task::{self, Task};
use super::writes::{self, Writes};
use super::{Nesting, failure};
use crate::core::approval::Asking;
use crate::core::call::Repeated;
use crate::core::node::context::{Outlet, Run};
use crate::core::node::erased::conform_exactly;
use crate::core::node::{Detail, NodeContext, Values};
use crate::flow::workflow::compiled::Program;
use crate::flow::workflow::{Event, NodeStatus, Outcome, Request};
use crate::trace::{Operation, Sort, Span};
use crate::value::{ExactJson, Numerals, json_length, json_size};
use crate::{Error, ErrorKind, Limits, Result, ToolContext};

/// What each run of a node costs, beside its values.
const FUEL_PER_TASK: u64 = 10;
/// Nodes that never wait would keep the thread, so after this much fuel other tasks get a turn.
const FUEL_PER_TURN: u64 = 20_000;

pub(super) struct Schedule {
    program: Arc<Program>,
    run: Arc<Run>,
    budget: Arc<Nesting>,
    limits: Limits,
    input: Slot,
    results: Vec<Slot>,
    failures: BTreeMap<usize, Slot>,
    progress: Vec<Progress>,
    /// The steps that have a task to start.
    ready: VecDeque<usize>,
    running: FuturesUnordered<BoxFuture<'static, (Task, Result<ExactJson>)>>,
    deadline: Option<BoxFuture<'static, Error>>,
    answer: Answer,
    /// By step, then by item.
    details: BTreeMap<(usize, usize), Vec<Detail>>,
    reports: bool,
    pub events: VecDeque<Event>,
    turn_began: u64,
    writes: Writes,
    asking: Asking,
    /// Whether the run has yet to look ahead, which it does before its first write.
    must_look_ahead: bool,
    pub span: Span,
}

#[derive(Default)]
pub(super) struct Progress {
    /// How many predecessors have not ended.
    pub waiting: usize,
    /// Whether any predecessor ran.
    pub is_reached: bool,
    pub has_ended: bool,
    /// Of a `for_each`: each item until its task starts, and its result once that ends.
    items: Vec<Slot>,
    started: usize,
    finished: usize,
    /// Of a step that the run outlives: the errors, by item.
    errors: BTreeMap<usize, Error>,
}

impl Schedule {
    pub fn new(
        program: Arc<Program>,
        request: Request,
        cx: &ToolContext,
        reports: bool,
    ) -> Result<Self> {
        let graph = &program.graph;
        let joined = cx.joined_to_running_call();
        let cx = joined.as_ref().unwrap_or(cx);
        let registry = program
            .registry
            .as_ref()
            .map(|own| own.guarded_as(cx.registry()));
        let cx = registry.iter().fold(cx.clone(), ToolContext::with_registry);
        let limits = cx.registry().limits();
        let budget = Arc::new(Nesting::enter(&cx, &program, &limits)?);
        let input = request.input;
        budget
            .hold(&input.tree, &input.numerals)
            .map_err(|error| match error.kind() {
                ErrorKind::Unavailable => error,
                _ => Error::invalid_arguments(error),
            })?;
        let limit = limits.argument_bytes;
        if json_size(&input.tree) + input.numerals.size().1 > limit {
            return Err(Error::invalid_arguments(format_args!(
                "the input is over the limit of {limit} bytes"
            )));
        }
        if !input.tree.is_object() && !input.tree.is_null() {
            return Err(Error::invalid_arguments("the input must be a JSON object"));
        }
        let input = conform_exactly(input, &graph.inputs)
            .map_err(|error| about("the workflow's input", &error))?;
        let asking = Asking::of(&cx);
        let run = Run {
            cx: cx.for_flow().with_extension(budget.clone()),
            only_models: program.only_models.clone(),
            messages: request.messages,
            variables: Arc::new(Mutex::new(request.variables)),
            resources: request.resources,
            outlet: Arc::new(Outlet::new(limits.result_bytes)),
        };
        let progress = graph.steps.iter().map(|step| {
            let waiting = step.predecessors.len();
            Progress {
                waiting,
                is_reached: waiting == 0,
                ..Progress::default()
            }
        });
        Ok(Self {
            run: Arc::new(run),
            turn_began: budget.spent(),
            writes: Writes::default(),
            asking,
            must_look_ahead: true,
            span: Span::start(|| {
                let operation =
                    Operation::new(Sort::Workflow, format!("invoke_workflow {}", graph.name));
                operation.with("gen_ai.operation.name", "invoke_workflow")
            }),
            budget,
            limits,
            input: input.into(),
            results: graph.steps.iter().map(|_| Slot::default()).collect(),
            progress: progress.collect(),
            ready: (0..graph.steps.len())
                .filter(|&step| graph.steps[step].predecessors.is_empty())
                .collect(),
            failures: BTreeMap::new(),
            running: FuturesUnordered::new(),
            deadline: graph.timeout.map(|limit| task::deadline(limit).boxed()),
            answer: Answer::new(graph),
            details: BTreeMap::new(),
            reports,
            events: VecDeque::new(),
            program,
        })
    }

    /// The next event. After the outcome or an error it must not be polled again.
    pub fn poll(&mut self, cx: &mut Context<'_>) -> Poll<Result<Event>> {
        self.advance(cx).map_err(|error| self.with_writes(error))
    }

    fn advance(&mut self, cx: &mut Context<'_>) -> Poll<Result<Event>> {
        self.run.outlet.waker.register(cx.waker());
        let mut is_waiting = false;
        loop {
            if let Some(name) = self.run.outlet.overflowed_by.get() {
                let (step, limit) = (
                    self.program
                        .graph
                        .steps
                        .iter()
                        .position(|step| step.name == *name),
                    self.limits.result_bytes,
                );
                let error = Error::failed(format_args!(
                    "the answer and the details are over the limit of {limit} bytes"
                ));
                return Poll::Ready(Err(self.failed(step.unwrap_or(0), None, &error)));
            }
            self.advance_answer();
            if let Some(event) = self.events.pop_front() {
                return Poll::Ready(Ok(event));
            }
            if is_waiting {
                return Poll::Pending;
            }
            if let Some(Poll::Ready(late)) = self
                .deadline
                .as_mut()
                .map(|deadline| deadline.poll_unpin(cx))
            {
                return Poll::Ready(Err(late));
            }
            if self.budget.spent() - self.turn_began > FUEL_PER_TURN {
                self.turn_began = self.budget.spent();
                cx.waker().wake_by_ref();
                return Poll::Pending;
            }
            if self.running.len() < self.limits.concurrent_nodes.max(1)
                && let Some(step) = self.ready.pop_front()
            {
                self.start(step)?;
                continue;
            }
            match self.running.poll_next_unpin(cx) {
                Poll::Ready(Some((task, Ok(result)))) => self.succeed(task, result)?,
                Poll::Ready(Some((task, Err(error)))) => self.recover(task, error)?,
                Poll::Ready(None) => return Poll::Ready(self.outcome().map(Event::FlowResponses)),
                Poll::Pending => is_waiting = true,
            }
        }
    }

    fn state<'a>(&'a self, item: Option<&'a Slot>) -> State<'a> {
        let steps = &self.program.graph.steps;
        State {
            steps,
            input: &self.input,
            input_fields: &self.program.graph.inputs,
            results: &self.results,
            failures: &self.failures,
            item,
            budget: &self.budget,
        }
    }

    fn outlook(&self) -> Outlook<'_> {
        let (program, progress, cx) = (&*self.program, &self.progress, &self.run.cx);
        Outlook {
            program,
            progress,
            state: self.state(None),
            cx,
            asking: self.asking,
        }
    }

    fn advance_answer(&mut self) {
        let text = self.answer.advance(|step| self.progress[step].has_ended);
        if self.reports && !text.is_empty() {
            self.events.push_back(Event::Answer(text.to_owned()));
        }
    }

    fn report(&mut self, step: usize, status: NodeStatus) {
        if self.reports {
            let name = self.program.graph.steps[step].name.to_string();
            self.events
                .push_back(Event::FlowNodeStatus { name, status });
        }
    }

    fn failed(&mut self, step: usize, item: Option<usize>, error: &Error) -> Error {
        self.report(step, NodeStatus::Failed);
        let step = &self.program.graph.steps[step];
        let item = item
            .filter(|_| step.for_each.is_some())
            .map(|item| format!(", item {item}"));
        // That kind promises that nothing has run.
        let kind = if error.kind() == ErrorKind::InvalidArguments {
            ErrorKind::Failed
        } else {
            error.kind()
        };
        Error::new(
            kind,
            format_args!("node `{}`{}: {error}", step.name, item.unwrap_or_default()),
        )
        .with_facts(error.facts().clone())
        .marked_as_maybe_applied(error.may_have_been_applied())
    }

    /// `error`, which ends the run, with what the run has written.
    fn with_writes(&self, error: Error) -> Error {
        let result_of = |step: usize, item: usize| match self.progress[step].items.get(item) {
            Some(result) => result.value(),
            None if self.program.graph.steps[step].for_each.is_some() => {
                &self.results[step].value()[item]
            }
            None => self.results[step].value(),
        };
        let all = self.writes.list(&self.program.graph.steps, result_of);
        // Secrets go before the results are cut short for the message, which could leave a part of one.
        writes::described(self.without_secrets(writes::replaced(&error, all)))
    }

    fn without_secrets(&self, error: Error) -> Error {
        let secrets = self.run.cx.auth().map(|auth| {
            [
                auth.expose(),
                auth.expose().rsplit(' ').next().unwrap_or_default(),
            ]
        });
        secrets.into_iter().flatten().fold(error, Error::without)
    }

    /// Decides whether a step runs, and finds its items. It has ended if there is nothing to start.
    fn begin(&mut self, index: usize) -> Result<()> {
        let (step, state) = (&self.program.graph.steps[index], self.state(None));
        let holds = |when| state.holds(when).map_err(|error| about("`when`", &error));
        if !self.progress[index].is_reached || !step.when.as_ref().map_or(Ok(true), holds)? {
            self.end(index, None);
            return Ok(());
        }
        let items = state
            .items(step)
            .map_err(|error| about("`for_each`", &error))?;
        let (count, at_once) = (
            items.as_ref().map_or(0, Vec::len),
            self.limits.concurrent_nodes,
        );
        let limit = self.limits.for_each_items;
        if count > limit {
            return Err(Error::failed(format_args!(
                "`for_each` has {count} items, more than the limit of {limit}"
            )));
        }
        self.outlook().check_items(index, count, at_once)?;
        self.report(index, NodeStatus::Running);
        match items {
            Some(items) if items.is_empty() => {
                self.end(index, Some(Value::Array(Vec::new()).into()))
            }
            items => self.progress[index].items = items.unwrap_or_default(),
        }
        Ok(())
    }

    /// Starts the step's next task.
    fn start(&mut self, index: usize) -> Result<()> {
        if self.progress[index].started == 0 {
            self.begin(index)
                .map_err(|error| self.failed(index, None, &error))?;
            if self.must_look_ahead
                && !self.progress[index].has_ended
                && self.outlook().may_write(index)
            {
                self.must_look_ahead = false;
                self.outlook().check_first_write(index)?;
            }
        }
        let progress = &mut self.progress[index];
        if progress.has_ended {
            return Ok(());
        }
        let item = progress.started;
        let value = progress.items.get_mut(item).map(std::mem::take);
        progress.started += 1;
        if progress.started < progress.items.len() {
            // At the back, so that a long list holds up no other step.
            self.ready.push_back(index);
        }
        let step = &self.program.graph.steps[index];
        let repeated = self.program.runners[index]
            .tool()
            .filter(|_| step.policy.retry.times > 0)
            .map(Repeated::of);
        let inputs = self.state(value.as_ref()).members(&step.inputs, "input");
        let inputs = match inputs {
            Ok(inputs) => inputs,
            Err(error) => return self.give_up(index, item, error),
        };
        let (retries, wait, is_in_doubt) = (0, Duration::ZERO, false);
        self.launch(Task {
            step: index,
            item,
            inputs,
            ctx: None,
            retries,
            wait,
            is_in_doubt,
            repeated,
        })
    }

    /// Starts the task's next attempt.
    fn launch(&mut self, mut task: Task) -> Result<()> {
        self.budget
            .burn(FUEL_PER_TASK)
            .map_err(|error| self.failed(task.step, Some(task.item), &error))?;
        let (program, run) = (self.program.clone(), self.run.clone());
        let step = &program.graph.steps[task.step];
        task.ctx = (step.is_output || program.runners[task.step].node().is_some()).then(|| {
            NodeContext::within(
                run.clone(),
                step.name.clone(),
                step.type_name.clone(),
                step.is_output,
            )
        });
        // Text that has gone out cannot be taken back, so that of an attempt which the run may outlive is held.
        if let Some(ctx) = task
            .ctx
            .as_ref()
            .filter(|_| step.is_output && !step.policy.survives_failure())
        {
            self.answer.open(task.step, task.item, ctx.clone());
        }
        self.writes.begin(&program, &task, &run.cx);
        let _in_workflow = self.span.enter();
        let span = Span::start(|| {
            Operation::new(Sort::Node, format!("node {}", step.name))
                .with("toolwright.node.type", &*step.type_name)
        });
        self.running.push(Box::pin(async move {
            let result = span.run(pin!(task.attempt(&program, &run.cx))).await;
            (task, result)
        }));
        Ok(())
    }

    fn succeed(
        &mut self,
        Task {
            step, item, ctx, ..
        }: Task,
        result: ExactJson,
    ) -> Result<()> {
        self.budget
            .hold(&result.tree, &result.numerals)
            .map_err(|error| self.failed(step, Some(item), &error))?;
        self.writes.complete(step, item);
        if let Some(ctx) = ctx {
            if self.program.graph.steps[step].is_output {
                self.answer.close(
                    step,
                    item,
                    &ctx,
                    &result,
                    self.program.runners[step].says_an_output(),
                );
            }
            let details = std::mem::take(&mut ctx.emitted().details);
            self.details
                .extend((!details.is_empty()).then_some(((step, item), details)));
        }
        self.finish(step, item, result);
        Ok(())
    }

    /// Tries again, if that is wanted and safe.
    fn recover(&mut self, mut task: Task, error: Error) -> Result<()> {
        let program = self.program.clone();
        let (step, runner) = (&program.graph.steps[task.step], &program.runners[task.step]);
        task.is_in_doubt |= error.may_have_been_applied();
        let error = error.marked_as_maybe_applied(task.is_in_doubt);
        self.writes.fail(task.step, task.item, &error);
        if let Some(ctx) = &task.ctx {
            ctx.discard_text();
        }
        let is_idempotent = step.read_only || runner.tool().is_some_and(crate::Tool::is_idempotent);
        if let Some(wait) =
            failure::next_wait(&step.policy.retry, task.retries, &error, is_idempotent)
        {
            self.report(task.step, NodeStatus::Retrying);
            return self.launch(Task {
                retries: task.retries + 1,
                wait,
                ..task
            });
        }
        self.give_up(task.step, task.item, error)
    }

    /// Goes on without the task's result, or ends the run.
    fn give_up(&mut self, step: usize, item: usize, error: Error) -> Result<()> {
        if !self.program.graph.steps[step].policy.continues {
            return Err(self.failed(step, Some(item), &error));
        }
        let error = self.without_secrets(error);
        // This fails in turn if it was the run's fuel that ran out.
        self.budget
            .hold(&error.message().into(), &Numerals::None)
            .map_err(|error| self.failed(step, Some(item), &error))?;
        self.progress[step].errors.insert(item, error);
        if self.program.graph.steps[step].is_output {
            self.answer.pass(step, item);
        }
        self.finish(step, item, ExactJson::default());
        Ok(())
    }

    /// Ends a task, and its step if it was the last.
    fn finish(&mut self, step: usize, item: usize, result: ExactJson) {
        let progress = &mut self.progress[step];
        progress.finished += 1;
        if progress.finished >= progress.items.len() {
            let failure = failure::described(&progress.errors, progress.items.len());
            self.failures
                .extend(failure.map(|failure| (step, ExactJson::from(failure).into())));
        }
        let Some(place) = progress.items.get_mut(item) else {
            return self.end(step, Some(result));
        };
        *place = result.into();
        if progress.finished == progress.items.len() {
            let results = std::mem::take(&mut progress.items)
                .into_iter()
                .map(Slot::into_value)
                .collect();
            self.end(step, Some(results));
        }
    }

    /// Ends a step, with no result if it is skipped, and readies those that waited only for it.
    fn end(&mut self, step: usize, result: Option<ExactJson>) {
        let has_run = result.is_some();
        self.results[step] = result.unwrap_or_default().into();
        self.progress[step].has_ended = true;
        self.advance_answer();
        let ran = if self.failures.contains_key(&step) {
            NodeStatus::Failed
        } else {
            NodeStatus::Completed
        };
        self.report(step, if has_run { ran } else { NodeStatus::Skipped });
        for &after in &self.program.graph.steps[step].successors {
            let progress = &mut self.progress[after];
            progress.waiting -= 1;
            progress.is_reached |= has_run;
            if progress.waiting == 0 {
                self.ready.push_back(after);
            }
        }
    }

    fn outcome(&mut self) -> Result<Outcome> {
        let (graph, limit) = (&self.program.graph, self.limits.result_bytes);
        let (mut outputs, mut numerals, mut bytes) = (Values::new(), Numerals::None, 0);
        for (field, expression) in &graph.outputs {
            let value = self.state(None).value(expression);
            let value = value
                .map_err(|error| about(format_args!("the output `{}`", field.name), &error))?;
            // The sum of no decimals is the integer 0.
            let is_decimal = field.ty.kind == Kind::Decimal && value.tree.is_number();
            let value = if is_decimal {
                Value::from(value.to_string()).into()
            } else {
                value
            };
            bytes += json_length(&value);
            if bytes > limit {
                return Err(Error::failed(format_args!(
                    "the outputs are over the limit of {limit} bytes"
                )));
            }
            numerals.set(&field.name, value.numerals);
            outputs.insert(field.name.clone(), value.tree);
        }
        let of_step = |&step: &usize| {
            self.details
                .range((step, 0)..(step + 1, 0))
                .flat_map(|(_, details)| details)
        };
        let details = graph.order.iter().flat_map(of_step).cloned().collect();
        Ok(Outcome {
            answer: std::mem::take(&mut self.answer.text),
            outputs,
            details,
            numerals,
        })
    }
}
