//! Drives the scheduler of one durable run. It is a state machine too: inputs go in, and actions come out.
//!
//! Temporal rebuilds it on any worker by giving it the same inputs again, so it has no clock, random number or tool.

mod progress;
mod waits;

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use toolwright_plan::workflow::Graph;
use toolwright_plan::workflow::durable::MOST_ACTIONS;

use self::progress::ProgressLog;
use super::format::{
    self, AttemptEnd, AttemptReport, Callee, MOST_BYTES, StoredAttempt, StoredRun, VERSION,
};
use super::{RunState, Wait, WaitKind};
use crate::core::node::Detail;
use crate::core::node::context::Emissions;
use crate::flow::workflow::engine::scheduler::{
    Command, NodeAttempt, RunSetup, Scheduler, SchedulerEvent, StepCallee, StepProfile, TaskId,
    ToolProfile,
};
use crate::value::ExactJson;
use crate::{Error, ErrorKind, Result};

/// With its retries and questions, a run may go this far past [`MOST_ACTIONS`]. Each adds up to 7 of 51,200 events.
const MOST_TICKETS: u64 = 6_400;
/// Temporal ends a run whose history has 50 MB. This leaves room for the results of the nodes that still run.
const MOST_HISTORY_BYTES: usize = 28 << 20;
/// The attempts that start together go to Temporal in one message, which may have 4 MB.
const MOST_BYTES_IN_FLIGHT: usize = 2 << 20;
/// Temporal lets a run have 2,000 activities at once.
const MOST_AT_ONCE: usize = 1_000;

/// Something that has happened to the run. A *ticket* names an attempt or a timer.
pub enum Input {
    /// A worker has given this report of the attempt.
    Reported(u64, String),
    /// The attempt was started, and no report will come.
    Lost(u64),
    /// The attempt was cancelled while no worker had it.
    Withdrawn(u64),
    /// The timer has fired.
    TimerFired(u64),
    /// This answer was sent to the run.
    Answered(String),
    /// Someone has cancelled the run.
    Cancelled,
}

/// Something for Temporal to do.
pub enum Action {
    /// Give this to a worker's [`NodeRunner`](super::node_runner::NodeRunner).
    RunAttempt {
        /// Names it in inputs.
        ticket: u64,
        /// The node's name, for people.
        label: String,
        /// What the runner takes.
        attempt: String,
        /// Whether it may go to a second worker when the first is lost.
        is_idempotent: bool,
        /// Whether it may write, so that the run wants its report even after cancelling it.
        may_write: bool,
    },
    /// Start a timer.
    StartTimer(u64, Duration),
    /// Cancel the attempt or the timer.
    Cancel(u64),
    /// Store this progress where it can be read without a worker.
    Publish(String),
    /// End the run. No action follows.
    Finish {
        /// How it has ended.
        state: RunState,
        /// The error's message, for people.
        message: String,
        /// Its last progress, with the outcome or the error.
        ending: String,
    },
}

/// What a ticket stands for.
enum Pending {
    Attempt {
        attempt: Box<StoredAttempt>,
        /// Its size once Temporal has it.
        sent_bytes: Option<usize>,
    },
    /// It has a timer if the wait has an end.
    Wait(TaskId, Wait, AfterWait),
    /// A timer that a status does not show, and the event for when it fires.
    Timer(SchedulerEvent),
}

/// What follows a [`Wait`].
enum AfterWait {
    /// The answer is the result of an `Approval`.
    Approval,
    /// The attempt starts over, with the answer to the `confirm` that has this digest.
    Confirm(Box<StoredAttempt>, String),
    /// The time is up, and the scheduler hears this.
    Event(SchedulerEvent),
}

/// One run.
pub struct Driver {
    run: StoredRun,
    graph: Arc<Graph>,
    scheduler: Scheduler,
    /// The time of the latest input.
    now: SystemTime,
    deadline: Option<SystemTime>,
    tickets: u64,
    pending: BTreeMap<u64, Pending>,
    /// The actions that have not been taken yet, and so can still be taken back.
    outbox: Vec<Action>,
    history_bytes: usize,
    log: ProgressLog,
    is_cancelled: bool,
}

impl Driver {
    /// Begins the run that `run` describes, which was stored at `started`. The error is `Unavailable` if a later release could.
    pub fn start(run: &str, started: SystemTime, now: SystemTime) -> Result<Self> {
        let history_bytes = run.len();
        let mut run: StoredRun = format::read(run)?;
        let graph = Arc::new(run.graph.to_graph());
        let input = std::mem::take(&mut run.input);
        let mut driver = Self {
            scheduler: Scheduler::new(graph.clone(), setup_of(&run)),
            log: ProgressLog::new(&graph),
            deadline: graph.timeout.and_then(|limit| started.checked_add(limit)),
            run,
            graph,
            now,
            tickets: 0,
            pending: BTreeMap::new(),
            outbox: Vec::new(),
            history_bytes,
            is_cancelled: false,
        };
        driver.scheduler.handle(SchedulerEvent::Started {
            input,
            variables: Default::default(),
        });
        driver.carry_out_commands();
        driver.set_time(now);
        Ok(driver)
    }

    /// Takes in what has happened by `now`. Give it all that is known before taking the actions.
    pub fn handle(&mut self, input: Input, now: SystemTime) {
        self.set_time(now);
        match input {
            Input::Reported(ticket, report) => self.take_report(ticket, &report),
            Input::Lost(ticket) => self.take_loss(ticket, true),
            Input::Withdrawn(ticket) => self.take_loss(ticket, false),
            Input::TimerFired(ticket) => self.take_timer(ticket),
            Input::Answered(answer) => self.take_answer(&answer),
            Input::Cancelled => {
                self.is_cancelled = true;
                let error = Error::new(ErrorKind::Cancelled, "the run was cancelled");
                self.scheduler.handle(SchedulerEvent::Aborted(error));
            }
        }
        self.carry_out_commands();
    }

    fn set_time(&mut self, now: SystemTime) {
        self.now = now;
        // After a time with no worker, other inputs may come before the deadline's own timer.
        if self.deadline.take_if(|deadline| *deadline <= now).is_some() {
            self.scheduler.handle(SchedulerEvent::DeadlinePassed);
            self.carry_out_commands();
        }
    }

    /// All that is to be done now.
    pub fn take_actions(&mut self) -> Vec<Action> {
        let mut actions = Vec::new();
        if let Some(progress) = self.progress_to_publish() {
            self.history_bytes += progress.len();
            actions.push(Action::Publish(progress));
        }
        let sent = self.pending.values().filter_map(|pending| match pending {
            Pending::Attempt { sent_bytes, .. } => *sent_bytes,
            Pending::Wait(..) | Pending::Timer(_) => None,
        });
        let mut bytes_in_flight: usize = sent.sum();
        for action in std::mem::take(&mut self.outbox) {
            if let Action::RunAttempt {
                ticket, attempt, ..
            } = &action
                && let Some(Pending::Attempt { sent_bytes, .. }) = self.pending.get_mut(ticket)
            {
                if bytes_in_flight + attempt.len() > MOST_BYTES_IN_FLIGHT {
                    self.outbox.push(action);
                    continue;
                }
                bytes_in_flight += attempt.len();
                *sent_bytes = Some(attempt.len());
            }
            actions.push(action);
        }
        actions
    }

    fn carry_out_commands(&mut self) {
        self.require_room_in_history();
        while let Some(command) = self.scheduler.next_command() {
            match command {
                Command::StartAttempt(attempt) => self.start_attempt(attempt),
                Command::StartRetryTimer { task, delay } => {
                    // Up to a quarter more, so that items which failed together do not come back together.
                    let hundredths = (self.run.key.0 as u64).wrapping_add(self.tickets * 7) % 26;
                    let delay = delay.saturating_add(delay / 100 * hundredths as u32);
                    self.start_timer(delay, Pending::Timer(SchedulerEvent::TimerFired(task)));
                }
                Command::StartRoundTimer { task, delay } => {
                    self.wait_for_time(
                        task,
                        WaitKind::Repeat,
                        delay,
                        SchedulerEvent::TimerFired(task),
                    );
                }
                Command::StartDeadline(limit) => {
                    let left = self
                        .deadline
                        .and_then(|deadline| deadline.duration_since(self.now).ok());
                    self.start_timer(
                        left.unwrap_or(limit),
                        Pending::Timer(SchedulerEvent::DeadlinePassed),
                    );
                }
                Command::Pause => self.scheduler.handle(SchedulerEvent::Resumed),
                Command::Report(event) => self.log.note(&event),
                Command::Stop => self.stop(),
                Command::Finish(result) => self.finish(result),
                Command::Withhold(_) => unreachable!("a durable run is no dry run"),
            }
            self.require_room_in_history();
        }
    }

    /// Ends the run with its writes listed, before Temporal would end it with none.
    fn require_room_in_history(&mut self) {
        let limit = if self.tickets > MOST_TICKETS {
            format!("{MOST_TICKETS} attempts and waits")
        } else if self.history_bytes > MOST_HISTORY_BYTES {
            format!("{MOST_HISTORY_BYTES} bytes of inputs and results")
        } else {
            return;
        };
        let error = Error::failed(format_args!(
            "the durable run has reached its limit of {limit}"
        ));
        self.scheduler.handle(SchedulerEvent::Aborted(error));
    }

    fn start_attempt(&mut self, attempt: NodeAttempt) {
        let NodeAttempt {
            key,
            inputs,
            variables,
        } = attempt;
        let call = &self.run.graph.steps[key.task.step].call;
        match call.callee {
            Callee::Approval => self.start_approval(key.task, inputs),
            Callee::Sleep => self.start_sleep(key.task, inputs),
            Callee::Registered(_) | Callee::ByName(_) | Callee::Answer | Callee::ChatLlm => {
                self.send(Box::new(StoredAttempt {
                    version: VERSION,
                    workflow: self.graph.name.clone(),
                    key: self.run.key,
                    step: key.task.step,
                    item: key.task.item,
                    round: key.round,
                    call: call.clone(),
                    expects: self.run.graph.steps[key.task.step].result.clone(),
                    inputs,
                    variables: variables.to_values(),
                    caller: self.run.caller.clone(),
                    confirmations: Vec::new(),
                }));
            }
        }
    }

    fn send(&mut self, attempt: Box<StoredAttempt>) {
        let (task, text) = (task_of(&attempt), format::write(&attempt));
        if text.len() > MOST_BYTES {
            let error = Error::failed(format_args!(
                "it was not run, since its inputs are over the limit of {MOST_BYTES} bytes for a node of a durable run"
            ));
            return self.end_attempt(task, Err(error));
        }
        self.history_bytes += text.len();
        let (is_idempotent, may_write) = (attempt.call.idempotent, !attempt.call.read_only);
        let ticket = self.add_pending(Pending::Attempt {
            attempt,
            sent_bytes: None,
        });
        self.outbox.push(Action::RunAttempt {
            ticket,
            label: self.label(task),
            attempt: text,
            is_idempotent,
            may_write,
        });
    }

    fn add_pending(&mut self, pending: Pending) -> u64 {
        self.tickets += 1;
        self.pending.insert(self.tickets, pending);
        self.tickets
    }

    fn start_timer(&mut self, delay: Duration, pending: Pending) {
        let ticket = self.add_pending(pending);
        self.outbox.push(Action::StartTimer(ticket, delay));
    }

    /// A task as people name it.
    fn label(&self, task: TaskId) -> String {
        let step = &self.graph.steps[task.step];
        match step.for_each {
            Some(_) => format!("{}[{}]", step.name, task.item),
            None => step.name.to_string(),
        }
    }

    fn end_attempt(&mut self, task: TaskId, result: Result<ExactJson>) {
        self.scheduler.handle(ended(task, result));
    }

    fn take_report(&mut self, ticket: u64, report: &str) {
        self.history_bytes += report.len();
        let Some(Pending::Attempt { attempt, .. }) = self.pending.remove(&ticket) else {
            return;
        };
        let task = task_of(&attempt);
        let report: AttemptReport = match format::read(report) {
            Ok(report) => report,
            Err(error) if attempt.call.read_only => return self.end_attempt(task, Err(error)),
            Err(error) => return self.end_attempt(task, Err(error.maybe_applied())),
        };
        let result = match report.end {
            AttemptEnd::Result(result) => Ok(result),
            AttemptEnd::Error(error) => Err(error.into_error()),
            AttemptEnd::Question { digest, text } => {
                return self.start_confirm(attempt, digest, &text);
            }
        };
        let detail = |data| Detail {
            node: attempt.call.name.clone(),
            node_type: attempt.call.callee.type_name().to_owned(),
            data,
        };
        let emissions = Emissions {
            text: report.text,
            details: report.details.into_iter().map(detail).collect(),
            variables: report.variables,
            has_overflowed: false,
        };
        self.scheduler.handle(SchedulerEvent::AttemptEnded {
            task,
            result,
            emissions,
        });
    }

    fn take_loss(&mut self, ticket: u64, was_running: bool) {
        let Some(Pending::Attempt { attempt, .. }) = self.pending.remove(&ticket) else {
            return;
        };
        let mut error = Error::unavailable("its worker was lost or stopped before it had ended");
        // An idempotent write that no worker has may be between two that had it.
        if !attempt.call.read_only && (was_running || attempt.call.idempotent) {
            error = error.maybe_applied();
        }
        self.end_attempt(task_of(&attempt), Err(error));
    }

    /// Cancels all that is pending. Only the attempts that Temporal has remain, for their reports.
    fn stop(&mut self) {
        self.log.is_stopping = true;
        for (ticket, pending) in std::mem::take(&mut self.pending) {
            match pending {
                Pending::Attempt {
                    sent_bytes: Some(_),
                    ..
                } => {
                    self.outbox.push(Action::Cancel(ticket));
                    self.pending.insert(ticket, pending);
                }
                Pending::Attempt { attempt, .. }
                | Pending::Wait(_, _, AfterWait::Confirm(attempt, _)) => {
                    self.take_back(ticket);
                    self.end_unsent(&attempt);
                }
                Pending::Wait(..) | Pending::Timer(_) => self.take_back(ticket),
            }
        }
    }

    /// Ends an attempt that has not run and never will.
    fn end_unsent(&mut self, attempt: &StoredAttempt) {
        let error = Error::new(ErrorKind::Cancelled, "it was not run");
        self.end_attempt(task_of(attempt), Err(error));
    }

    /// Takes the ticket's action out of the outbox, or else cancels it.
    fn take_back(&mut self, ticket: u64) {
        let is_its = |action: &Action| matches!(action, Action::RunAttempt { ticket: own, .. } | Action::StartTimer(own, _) if *own == ticket);
        match self.outbox.iter().position(is_its) {
            Some(index) => drop(self.outbox.remove(index)),
            None => self.outbox.push(Action::Cancel(ticket)),
        }
    }
}

fn task_of(attempt: &StoredAttempt) -> TaskId {
    TaskId {
        step: attempt.step,
        item: attempt.item,
    }
}

/// The end of an attempt that has emitted nothing.
fn ended(task: TaskId, result: Result<ExactJson>) -> SchedulerEvent {
    SchedulerEvent::AttemptEnded {
        task,
        result,
        emissions: Emissions::default(),
    }
}

fn setup_of(run: &StoredRun) -> RunSetup {
    // The starter's scopes have been checked, and a durable run can always ask. So no tool is known to be denied.
    let profile = |is_read_only, is_idempotent| ToolProfile {
        is_read_only,
        is_idempotent,
        has_confirm: false,
        may_ask: false,
        is_open: true,
        denial: None,
    };
    let (mut steps, mut tools_by_name) = (Vec::new(), BTreeMap::new());
    for step in &run.graph.steps {
        let tool = profile(step.call.read_only, step.call.idempotent);
        let callee = match &step.call.callee {
            Callee::Registered(_) => StepCallee::Tool(tool),
            Callee::ByName(name) => {
                tools_by_name.insert(name.clone(), tool);
                StepCallee::ToolByName
            }
            Callee::Approval => StepCallee::Approval(tool),
            Callee::Sleep => StepCallee::Sleep,
            Callee::Answer | Callee::ChatLlm => StepCallee::BuiltInNode,
        };
        steps.push(StepProfile {
            callee,
            says_an_output: step.says_an_output,
        });
    }
    RunSetup {
        run_id: run.key.0,
        reports: true,
        is_dry_run: false,
        asks_only_before_writes: false,
        waits_for_writes: true,
        is_input_checked: true,
        most_actions: MOST_ACTIONS,
        steps,
        tools_by_name,
        argument_bytes: usize::MAX,
        result_bytes: MOST_BYTES,
        for_each_items: run.for_each_items,
        concurrent_nodes: run.concurrent_nodes.min(MOST_AT_ONCE),
        workflow_fuel: run.workflow_fuel,
        workflow_bytes: None,
    }
}
