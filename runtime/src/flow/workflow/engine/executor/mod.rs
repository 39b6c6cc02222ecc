//! Carries out a scheduler's commands in this process.
//!
//! A run is one stream that spawns nothing: reading it drives the nodes, and dropping it stops them.

mod attempt;
mod blanker;
mod invoke;
mod journal;
mod nesting;
mod profiles;
#[cfg(all(test, feature = "workflow"))]
mod replay_tests;

use std::collections::VecDeque;
use std::fmt;
use std::pin::Pin;
use std::sync::{Arc, PoisonError};
use std::task::{Context, Poll, ready};
use std::time::Duration;

use futures_util::future::BoxFuture;
use futures_util::stream::{FuturesUnordered, StreamFuture};
use futures_util::{FutureExt, Stream, StreamExt};

pub(in crate::flow::workflow) use self::attempt::RunningAttempt;
use self::journal::{InnerTraces, Journal};
use self::nesting::Nesting;
use super::scheduler::{Command, Scheduler, SchedulerEvent, with_writes_in_message};
use crate::core::node::context::RunEnvironment;
use crate::core::sensitive::collect_texts;
use crate::flow::workflow::compiled::Program;
use crate::flow::workflow::{CompiledWorkflow, Event, Outcome, Request, Tracing};
use crate::trace::{Operation, Sort, Span};
use crate::{Error, Result, ToolContext, client};

/// A node that streams without ever waiting would keep the thread, so other tasks get a turn after this many pieces.
const PIECES_PER_TURN: usize = 64;

/// A run, as the stream of its events.
#[must_use = "a run does nothing until its events are read"]
pub struct Events {
    /// `None` once the run has ended.
    executor: Option<Box<Executor>>,
    /// The events that remain to be read after the run has ended.
    last: VecDeque<Result<Event>>,
}

impl Events {
    /// Without `reports`, only the last event is made.
    pub(in crate::flow::workflow) fn start(
        workflow: &CompiledWorkflow,
        request: Request,
        cx: &ToolContext,
        reports: bool,
    ) -> Self {
        match Executor::new(workflow.0.clone(), request, cx, reports) {
            Ok(executor) => Self {
                executor: Some(Box::new(executor)),
                last: VecDeque::new(),
            },
            Err(error) => Self {
                executor: None,
                last: [Err(error)].into(),
            },
        }
    }

    /// The next event, for code that has no `StreamExt`.
    pub async fn next_event(&mut self) -> Option<Result<Event>> {
        self.next().await
    }
}

impl Stream for Events {
    type Item = Result<Event>;

    fn poll_next(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Option<Self::Item>> {
        let Self { executor, last } = &mut *self;
        if let Some(running) = executor {
            let Some(end) = ready!(running.poll_progress(cx)) else {
                return Poll::Ready(running.reports.pop_front().map(Ok));
            };
            last.extend(running.reports.drain(..).map(Ok));
            last.push_back(end.map(Event::FlowResponses));
            // Dropping the executor cancels the nodes that still run.
            *executor = None;
        }
        Poll::Ready(last.pop_front())
    }
}

impl fmt::Debug for Events {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Events(..)")
    }
}

struct Executor {
    scheduler: Scheduler,
    program: Arc<Program>,
    /// The context that the nodes' calls start from.
    cx: ToolContext,
    environment: Arc<RunEnvironment>,
    nesting: Arc<Nesting>,
    /// The event that the next poll begins with: the start of the run, or the end of a pause.
    opening_event: Option<SchedulerEvent>,
    attempts: FuturesUnordered<StreamFuture<RunningAttempt>>,
    /// The timers of retries and rounds, and the run's deadline.
    timers: FuturesUnordered<BoxFuture<'static, SchedulerEvent>>,
    /// Whether other tasks must get a turn before the run goes on.
    must_yield: bool,
    pieces_this_turn: usize,
    /// The events that the stream's reader has not taken yet.
    reports: VecDeque<Event>,
    /// Whether the stream's reader wants them.
    has_reader: bool,
    /// Set for a run that is traced or dry.
    journal: Option<Box<Journal>>,
    /// Whether the run's own caller has asked for the trace, and not only a workflow around it.
    returns_trace: bool,
    is_dry_run: bool,
    /// The values of its sensitive inputs, which its error and its trace must not repeat.
    sensitive: Vec<String>,
    span: Span,
    #[cfg(all(test, feature = "workflow"))]
    recording: replay_tests::Recording,
}

impl Executor {
    fn new(
        program: Arc<Program>,
        request: Request,
        cx: &ToolContext,
        reports: bool,
    ) -> Result<Self> {
        let mut cx = cx.joined_to_running_call().unwrap_or_else(|| cx.clone());
        if let Some(own) = &program.registry {
            let registry = own.guarded_as(cx.registry());
            cx = cx.with_registry(&registry);
        }
        if program.graph.is_durable && !request.is_dry_run {
            tracing::warn!(
                "`{}` is durable, but this run is in this process, and ends with it",
                program.graph.name
            );
        }
        let limits = cx.registry().limits();
        let nesting = Arc::new(Nesting::enter(&cx, &program, &limits)?);
        // No id that a caller sets goes into this one, since two runs with one id would share their idempotency keys.
        let run_id = cx.derived_or_else("workflow run", client::random_id)?;
        let tracing = match (request.tracing, cx.extension::<InnerTraces>()) {
            (Tracing::Off, Some(_)) => Tracing::Whole,
            (asked, _) => asked,
        };
        let is_traced = tracing != Tracing::Off;
        let mut setup = profiles::run_setup(
            &program,
            &cx,
            &limits,
            &nesting,
            run_id,
            reports || is_traced,
        );
        if request.is_dry_run {
            setup.is_dry_run = true;
            cx = cx.for_dry_run();
        }
        let span = Span::start(|| {
            let name = format!("invoke_workflow {}", program.graph.name);
            Operation::new(Sort::Workflow, name).with("gen_ai.operation.name", "invoke_workflow")
        });
        let mut sensitive = Vec::new();
        for name in &program.sensitive_inputs {
            collect_texts(&request.input.tree[name], &mut sensitive);
        }
        Ok(Self {
            #[cfg(all(test, feature = "workflow"))]
            recording: replay_tests::Recording::new(&program.graph, &setup),
            scheduler: Scheduler::new(program.graph.clone(), setup),
            cx: cx.for_flow_with_id(run_id).with_extension(nesting.clone()),
            environment: Arc::new(RunEnvironment {
                messages: request.messages,
                resources: request.resources,
                only_models: program.only_models.clone(),
                byte_limit: limits.result_bytes,
            }),
            nesting,
            opening_event: Some(SchedulerEvent::Started {
                input: request.input,
                variables: request.variables.into(),
            }),
            attempts: FuturesUnordered::new(),
            timers: FuturesUnordered::new(),
            must_yield: false,
            pieces_this_turn: 0,
            reports: VecDeque::new(),
            has_reader: reports,
            journal: (is_traced || request.is_dry_run)
                .then(|| Box::new(Journal::new(program.clone(), tracing, sensitive.clone()))),
            returns_trace: request.tracing != Tracing::Off,
            is_dry_run: request.is_dry_run,
            sensitive,
            span,
            program,
        })
    }

    /// Drives the run until it has a report, or has ended. It gives the end, after which it must not be polled again.
    fn poll_progress(&mut self, cx: &mut Context<'_>) -> Poll<Option<Result<Outcome>>> {
        // The run goes on only when its reports have been read, so a slow reader holds it back.
        while self.reports.is_empty() {
            let event = ready!(self.poll_event(cx));
            if let Some(journal) = &mut self.journal
                && let SchedulerEvent::AttemptEnded { task, result, .. } = &event
            {
                journal.end(*task, result, &self.cx);
            }
            self.tell_scheduler(event);
            if let Some(end) = self.carry_out_commands() {
                return Poll::Ready(Some(end));
            }
        }
        Poll::Ready(None)
    }

    /// Waits for the next thing that the scheduler must hear of.
    fn poll_event(&mut self, cx: &mut Context<'_>) -> Poll<SchedulerEvent> {
        if std::mem::take(&mut self.must_yield) {
            self.pieces_this_turn = 0;
            cx.waker().wake_by_ref();
            return Poll::Pending;
        }
        // Timers come first, so that a run which is always busy still meets its deadline.
        if !self.timers.is_empty()
            && let Poll::Ready(Some(event)) = self.timers.poll_next_unpin(cx)
        {
            return Poll::Ready(event);
        }
        if let Some(event) = self.opening_event.take() {
            return Poll::Ready(event);
        }
        // If no attempt is running, the scheduler waits for a timer, which will wake this task.
        let Some((Some(event), attempt)) = ready!(self.attempts.poll_next_unpin(cx)) else {
            return Poll::Pending;
        };
        if let SchedulerEvent::TextStreamed { .. } = event {
            self.attempts.push(attempt.into_future());
            self.pieces_this_turn += 1;
            self.must_yield = self.pieces_this_turn >= PIECES_PER_TURN;
        }
        Poll::Ready(event)
    }

    /// Gives the scheduler an event, and keeps its budget in step with the runs that it shares that budget with.
    fn tell_scheduler(&mut self, event: SchedulerEvent) {
        let before = self.nesting.usage();
        if before != self.scheduler.usage() {
            self.handle(SchedulerEvent::UsageChanged(before));
        }
        self.handle(event);
        if let Err(error) = self.nesting.add_usage(before, self.scheduler.usage()) {
            self.handle(SchedulerEvent::Aborted(error));
        }
    }

    fn handle(&mut self, event: SchedulerEvent) {
        #[cfg(all(test, feature = "workflow"))]
        self.recording.add_event(&event);
        self.scheduler.handle(event);
    }

    /// Carries out all the commands that the scheduler has, and gives the run's end if that is among them.
    fn carry_out_commands(&mut self) -> Option<Result<Outcome>> {
        while let Some(command) = self.scheduler.next_command() {
            #[cfg(all(test, feature = "workflow"))]
            self.recording.add_command(&command);
            match command {
                Command::StartAttempt(attempt) => {
                    let _in_workflow = self.span.enter();
                    let cx = match &mut self.journal {
                        Some(journal) => journal.start(&attempt, &self.cx),
                        None => self.cx.clone(),
                    };
                    let index = attempt.key.task.step;
                    let running =
                        RunningAttempt::new(attempt, &self.program, index, &self.environment, cx);
                    self.attempts.push(running.into_future());
                }
                Command::Withhold(withheld) => {
                    if let Some(journal) = &mut self.journal
                        && let Err(error) = journal.withhold(withheld, &self.cx)
                    {
                        return Some(self.finish(Err(error)));
                    }
                }
                Command::StartRetryTimer { task, delay } => {
                    self.start_timer(with_jitter(delay), SchedulerEvent::TimerFired(task));
                }
                Command::StartRoundTimer { task, delay } => {
                    self.start_timer(delay, SchedulerEvent::TimerFired(task));
                }
                Command::StartDeadline(limit) => {
                    self.start_timer(limit, SchedulerEvent::DeadlinePassed);
                }
                Command::Pause => {
                    self.must_yield = true;
                    self.opening_event = Some(SchedulerEvent::Resumed);
                }
                Command::Report(event) => {
                    if let Some(journal) = &mut self.journal
                        && let Event::FlowNodeStatus { name, status } = &event
                    {
                        journal.report(name, *status);
                    }
                    if self.has_reader {
                        self.reports.push_back(event);
                    }
                }
                Command::Stop => unreachable!("a run in this process does not await its writes"),
                Command::Finish(result) => return Some(self.finish(result)),
            }
        }
        None
    }

    /// The run's end as its caller gets it.
    fn finish(&mut self, result: Result<Outcome>) -> Result<Outcome> {
        let result = result.map_err(|error| {
            with_writes_in_message(without_credential(error, &self.cx).without_all(&self.sensitive))
        });
        self.span
            .end(result.as_ref().err().map(|error| error.kind().as_str()));
        let Some(journal) = &self.journal else {
            return result;
        };
        let trace = journal.trace();
        if let (Some(InnerTraces(outer)), Some(trace)) = (self.cx.extension(), &trace) {
            let mut outer = outer.lock().unwrap_or_else(PoisonError::into_inner);
            outer.extend_from_slice(trace);
        }
        let trace = trace.filter(|_| self.returns_trace);
        match result {
            Ok(outcome) => Ok(Outcome {
                trace,
                would_write: self.is_dry_run.then(|| journal.writes()),
                ..outcome
            }),
            Err(error) => Err(error.with_trace(trace)),
        }
    }

    fn start_timer(&mut self, delay: Duration, event: SchedulerEvent) {
        let timer = tokio::time::sleep(delay).map(|()| event);
        self.timers.push(Box::pin(timer));
    }
}

/// Up to a quarter more than `delay`, so that items which failed together do not come back together.
fn with_jitter(delay: Duration) -> Duration {
    delay.saturating_add(delay.mul_f64(fastrand::f64() / 4.0))
}

/// Blanks the caller's credential, which a server or a node may have repeated with or without its scheme.
fn without_credential(error: Error, cx: &ToolContext) -> Error {
    let Some(auth) = cx.auth() else {
        return error;
    };
    let token = auth.expose().rsplit(' ').next().unwrap_or_default();
    error.without(auth.expose()).without(token)
}
