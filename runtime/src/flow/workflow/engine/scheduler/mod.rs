//! Decides what a run does next. It is a state machine: events go in, and commands come out.
//!
//! An executor gives it each [`SchedulerEvent`] through [`Scheduler::handle`], and then carries out what
//! [`Scheduler::next_command`] gives. The commands depend only on the graph, the [`RunSetup`] and the events in their
//! order, so a run that was recorded can be replayed. The executor answers each command at most once.
//!
//! A *step* is a node of the graph. It has one *task*, or one for each item of its `for_each`. A task has one
//! *attempt*, and one more for each retry. With `repeat`, it goes through all that once in each *round*.

mod answer;
mod dry_run;
mod failure;
mod keys;
mod look_ahead;
mod protocol;
mod rounds;
mod setup;
mod steps;
mod tasks;
mod writes;

use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;

use serde_json::Value;
use toolwright_plan::Kind;
use toolwright_plan::workflow::Graph;
use toolwright_plan::workflow::durable::actions_of_task;

use self::answer::AnswerText;
pub(in crate::flow::workflow) use self::keys::TaskKey;
pub(in crate::flow::workflow) use self::protocol::{
    Command, NodeAttempt, SchedulerEvent, TaskId, WithheldTask,
};
pub(in crate::flow::workflow) use self::setup::{RunSetup, StepCallee, StepProfile, ToolProfile};
use self::steps::StepProgress;
use self::tasks::TaskProgress;
use self::writes::WriteLog;
pub(in crate::flow::workflow) use self::writes::with_writes_in_message;
use super::budget::{RunBudget, RunUsage};
use super::expressions::{Evaluator, RunValue, RunValues, about};
use crate::core::node::erased::conform_exactly;
use crate::core::node::variables::RunVariables;
use crate::core::node::{Detail, Values};
use crate::flow::workflow::{Event, NodeStatus, Outcome};
use crate::value::{ExactJson, Numerals, json_length, json_size};
use crate::{Error, ErrorKind, Result};

/// Nodes that never wait would keep the thread, so the scheduler pauses whenever the run has used this much more fuel.
const FUEL_PER_TURN: u64 = 20_000;

pub(in crate::flow::workflow) struct Scheduler {
    graph: Arc<Graph>,
    setup: RunSetup,
    phase: RunPhase,
    commands: VecDeque<Command>,
    budget: RunBudget,
    values: RunValues,
    variables: RunVariables,
    /// One for each step of the graph.
    steps: Vec<StepProgress>,
    /// The steps that have a task to start.
    ready: VecDeque<usize>,
    /// The tasks that have started and not ended.
    tasks: BTreeMap<TaskId, TaskProgress>,
    /// How many of those are `Sleep`s, which take none of the places of `concurrent_nodes`.
    sleeping: usize,
    /// How many calls and waits the lists of `for_each` may still add.
    spare_actions: usize,
    /// The error that ends the run once its writes have ended; see [`RunSetup::waits_for_writes`].
    stopped_by: Option<Error>,
    answer: AnswerText,
    details: BTreeMap<TaskId, Vec<Detail>>,
    /// The size of the answer, of the text that waits for its turn in it, and of the details.
    emitted_bytes: usize,
    writes: WriteLog,
    /// Whether the run has made the check that comes before its first write.
    has_looked_ahead: bool,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum RunPhase {
    NotStarted,
    Running { fuel_at_start_of_turn: u64 },
    Paused,
    Finished,
}

impl Scheduler {
    /// A run that waits for [`SchedulerEvent::Started`].
    pub fn new(graph: Arc<Graph>, setup: RunSetup) -> Self {
        Self {
            phase: RunPhase::NotStarted,
            commands: VecDeque::new(),
            budget: RunBudget::new(setup.workflow_fuel, setup.workflow_bytes),
            values: RunValues::new(&graph),
            variables: RunVariables::default(),
            steps: graph.steps.iter().map(StepProgress::new).collect(),
            ready: VecDeque::new(),
            tasks: BTreeMap::new(),
            sleeping: 0,
            spare_actions: setup
                .most_actions
                .saturating_sub(graph.steps.iter().map(actions_of_task).sum()),
            stopped_by: None,
            answer: AnswerText::new(&graph),
            details: BTreeMap::new(),
            emitted_bytes: 0,
            writes: WriteLog::default(),
            has_looked_ahead: false,
            graph,
            setup,
        }
    }

    /// Takes in an event, and queues the commands that follow from it. An event that nothing waits for is ignored.
    pub fn handle(&mut self, event: SchedulerEvent) {
        if self.phase == RunPhase::Finished {
            return;
        }
        let was_stopping = self.stopped_by.is_some();
        if was_stopping {
            self.note_late_end(event);
        } else if let Err(error) = self.apply(event).and_then(|()| self.advance()) {
            self.stopped_by = Some(error);
        }
        let Some(error) = &self.stopped_by else {
            return;
        };
        if !(self.setup.waits_for_writes && self.has_running_write()) {
            self.finish(Err(self.with_writes(error.clone())));
        } else if !was_stopping {
            self.commands.push_back(Command::Stop);
        }
    }

    /// The oldest command that has not been taken yet.
    pub fn next_command(&mut self) -> Option<Command> {
        self.commands.pop_front()
    }

    /// What the run has used, for an executor that shares a budget among several runs.
    pub(super) fn usage(&self) -> RunUsage {
        self.budget.usage()
    }

    /// An error from here on down ends the run.
    fn apply(&mut self, event: SchedulerEvent) -> Result<()> {
        match event {
            SchedulerEvent::Started { input, variables } => {
                if self.phase == RunPhase::NotStarted {
                    self.start_run(input, variables)?;
                }
            }
            SchedulerEvent::TextStreamed { task, text } => {
                if self.has_running_attempt(task) {
                    self.add_text(task, text);
                    self.require_emissions_within_limit(task)?;
                }
            }
            SchedulerEvent::Overflowed(task) => {
                if self.has_running_attempt(task) {
                    return Err(self.overflowed(task));
                }
            }
            SchedulerEvent::AttemptEnded {
                task,
                result,
                emissions,
            } => self.end_attempt(task, result, emissions)?,
            SchedulerEvent::TimerFired(task) => self.resume_task(task)?,
            SchedulerEvent::DeadlinePassed => {
                if let Some(limit) = self.graph.timeout {
                    let message = format!("the run took longer than {limit:?}");
                    return Err(Error::new(ErrorKind::Timeout, message));
                }
            }
            SchedulerEvent::Resumed => {
                if self.phase == RunPhase::Paused {
                    self.start_turn();
                }
            }
            SchedulerEvent::UsageChanged(usage) => self.budget.set_usage(usage),
            SchedulerEvent::Aborted(error) => return Err(error),
        }
        Ok(())
    }

    /// Starts as many tasks as it may, and finishes the run if nothing is left to do.
    fn advance(&mut self) -> Result<()> {
        self.advance_answer();
        let RunPhase::Running {
            fuel_at_start_of_turn,
        } = self.phase
        else {
            return Ok(());
        };
        while self.tasks.len() - self.sleeping < self.setup.concurrent_nodes.max(1)
            && let Some(&step) = self.ready.front()
        {
            if self.usage().fuel.saturating_sub(fuel_at_start_of_turn) > FUEL_PER_TURN {
                self.phase = RunPhase::Paused;
                self.commands.push_back(Command::Pause);
                return Ok(());
            }
            self.ready.pop_front();
            self.advance_step(step)?;
            self.advance_answer();
        }
        if self.tasks.is_empty() {
            let outcome = self.outcome()?;
            self.finish(Ok(outcome));
        }
        Ok(())
    }

    fn start_run(&mut self, input: ExactJson, variables: RunVariables) -> Result<()> {
        self.values.input = self.checked_input(input)?.into();
        self.variables = variables;
        if let Some(limit) = self.graph.timeout {
            self.commands.push_back(Command::StartDeadline(limit));
        }
        for (index, step) in self.graph.steps.iter().enumerate() {
            if step.predecessors.is_empty() {
                self.ready.push_back(index);
            }
        }
        self.start_turn();
        Ok(())
    }

    fn checked_input(&self, input: ExactJson) -> Result<ExactJson> {
        if let Err(error) = self.budget.hold(&input.tree, &input.numerals) {
            // The input is at fault, unless it is other runs that have taken the memory.
            if error.kind() == ErrorKind::Unavailable {
                return Err(error);
            }
            return Err(Error::invalid_arguments(error));
        }
        let limit = self.setup.argument_bytes;
        let (_, digits) = input.numerals.size();
        if json_size(&input.tree) + digits > limit {
            return Err(Error::invalid_arguments(format_args!(
                "the input is over the limit of {limit} bytes"
            )));
        }
        if !input.tree.is_object() && !input.tree.is_null() {
            return Err(Error::invalid_arguments("the input must be a JSON object"));
        }
        if self.setup.is_input_checked {
            return Ok(input);
        }
        conform_exactly(input, &self.graph.inputs)
            .map_err(|error| about("the workflow's input", &error))
    }

    fn start_turn(&mut self) {
        self.phase = RunPhase::Running {
            fuel_at_start_of_turn: self.usage().fuel,
        };
    }

    fn finish(&mut self, result: Result<Outcome>) {
        self.phase = RunPhase::Finished;
        self.commands.push_back(Command::Finish(result));
    }

    fn evaluator<'a>(&'a self, item: Option<&'a RunValue>) -> Evaluator<'a> {
        Evaluator {
            graph: &self.graph,
            values: &self.values,
            item,
            round: None,
            budget: &self.budget,
        }
    }

    /// Adds the text whose turn has come to the answer, and reports it.
    fn advance_answer(&mut self) {
        let added = self.answer.advance(|step| self.steps[step].has_ended);
        if self.setup.reports && !added.is_empty() {
            let event = Event::Answer(added.to_owned());
            self.commands.push_back(Command::Report(event));
        }
    }

    fn report_status(&mut self, step: usize, status: NodeStatus) {
        if self.setup.reports {
            let name = self.graph.steps[step].name.to_string();
            let event = Event::FlowNodeStatus { name, status };
            self.commands.push_back(Command::Report(event));
        }
    }

    /// Reports that a step has failed, and gives the error that ends the run. It names the node and any `item`.
    fn fail_step(&mut self, step: usize, item: Option<usize>, error: &Error) -> Error {
        self.report_status(step, NodeStatus::Failed);
        let step = &self.graph.steps[step];
        let message = match item {
            Some(item) if step.for_each.is_some() => {
                format!("node `{}`, item {item}: {error}", step.name)
            }
            _ => format!("node `{}`: {error}", step.name),
        };
        // `InvalidArguments` would promise the run's caller that nothing has run.
        let kind = if error.kind() == ErrorKind::InvalidArguments {
            ErrorKind::Failed
        } else {
            error.kind()
        };
        Error::new(kind, message)
            .with_facts(error.facts().clone())
            .marked_as_maybe_applied(error.may_have_been_applied())
    }

    /// `error`, which ends the run, with what the run has written.
    fn with_writes(&self, error: Error) -> Error {
        let all = self.writes.list(&self.graph, |task| self.result_of(task));
        writes::with_writes_replaced(error, all)
    }

    fn outcome(&mut self) -> Result<Outcome> {
        let limit = self.setup.result_bytes;
        let mut outputs = Values::new();
        let mut numerals = Numerals::None;
        let mut bytes = 0;
        for (field, expression) in &self.graph.outputs {
            if !self.unknown_steps_in(expression).is_empty() {
                outputs.insert(field.name.clone(), Value::Null);
                continue;
            }
            let mut value = self
                .evaluator(None)
                .value(expression)
                .map_err(|error| about(format_args!("the output `{}`", field.name), &error))?;
            // A decimal is a string in JSON, but the sum of an empty list of decimals is the integer 0.
            if field.ty.kind == Kind::Decimal && value.tree.is_number() {
                value = Value::from(value.to_string()).into();
            }
            bytes += json_length(&value);
            if bytes > limit {
                return Err(Error::failed(format_args!(
                    "the outputs are over the limit of {limit} bytes"
                )));
            }
            numerals.set(&field.name, value.numerals);
            outputs.insert(field.name.clone(), value.tree);
        }
        Ok(Outcome {
            answer: self.answer.take(),
            outputs,
            details: self.details_in_order(),
            numerals,
            ..Outcome::default()
        })
    }

    /// The details in the graph's order, and those of one step in the order of its items.
    fn details_in_order(&self) -> Vec<Detail> {
        let first_task = |step| TaskId { step, item: 0 };
        let mut all = Vec::new();
        for &step in &self.graph.order {
            for (_, details) in self.details.range(first_task(step)..first_task(step + 1)) {
                all.extend_from_slice(details);
            }
        }
        all
    }
}
