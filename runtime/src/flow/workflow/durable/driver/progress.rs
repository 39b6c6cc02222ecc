//! What a driver tells of its run: while it lasts, and at its end.

use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;

use toolwright_plan::workflow::Graph;

use super::{Action, Driver, Pending};
use crate::flow::workflow::durable::format::{
    self, MOST_BYTES, OpenWait, Progress, StoredError, VERSION,
};
use crate::flow::workflow::durable::{Answer, NodeState, RunState, WaitKind};
use crate::flow::workflow::engine::scheduler::with_writes_in_message;
use crate::flow::workflow::{Event, NodeStatus, Outcome};
use crate::value::json_length;
use crate::{Error, ErrorKind, Result};

/// How many answers, and how many waits for a time, a progress has.
const MOST_SHOWN: usize = 100;

pub(super) struct ProgressLog {
    /// The index of each step, by its name.
    indexes: BTreeMap<Arc<str>, usize>,
    nodes: Vec<NodeState>,
    answers: VecDeque<(String, Answer)>,
    /// The state and the tickets of the waits, as they were last published.
    published: (RunState, Vec<u64>),
    /// Whether the run has failed, and only waits for its writes.
    pub is_stopping: bool,
    end: Option<RunState>,
}

impl ProgressLog {
    pub fn new(graph: &Graph) -> Self {
        let steps = graph.steps.iter().enumerate();
        Self {
            indexes: steps
                .map(|(index, step)| (step.name.clone(), index))
                .collect(),
            nodes: vec![NodeState::Pending; graph.steps.len()],
            answers: VecDeque::new(),
            published: (RunState::Running, Vec::new()),
            is_stopping: false,
            end: None,
        }
    }

    pub fn note(&mut self, event: &Event) {
        let Event::FlowNodeStatus { name, status } = event else {
            return;
        };
        self.nodes[self.indexes[name.as_str()]] = match status {
            NodeStatus::Running | NodeStatus::Retrying => NodeState::Running,
            NodeStatus::Completed => NodeState::Completed,
            NodeStatus::Skipped => NodeState::Skipped,
            NodeStatus::Failed => NodeState::Failed,
        };
    }

    pub fn add_answer(&mut self, receipt: String, answer: Answer) {
        if self.answers.len() == MOST_SHOWN {
            self.answers.pop_front();
        }
        self.answers.push_back((receipt, answer));
    }
}

impl Driver {
    /// The run's progress at this moment.
    pub fn progress(&self) -> String {
        format::write(&self.current_progress())
    }

    fn state(&self) -> RunState {
        if let Some(end) = self.log.end {
            return end;
        }
        let has_attempt = self
            .pending
            .values()
            .any(|pending| matches!(pending, Pending::Attempt { .. }));
        if !has_attempt
            && self
                .pending
                .values()
                .any(|pending| matches!(pending, Pending::Wait(..)))
        {
            RunState::Waiting
        } else {
            RunState::Running
        }
    }

    /// The waits that a progress shows: all questions, and the first of the others.
    fn shown_waits(&self) -> Vec<OpenWait> {
        let (mut shown, mut timed) = (Vec::new(), 0);
        for (&ticket, pending) in &self.pending {
            let Pending::Wait(_, wait, _) = pending else {
                continue;
            };
            timed += usize::from(wait.kind != WaitKind::Approval);
            if wait.kind == WaitKind::Approval || timed <= MOST_SHOWN {
                shown.push(OpenWait {
                    ticket,
                    wait: wait.clone(),
                });
            }
        }
        shown
    }

    fn current_progress(&self) -> Progress {
        let mut states = self.log.nodes.clone();
        for pending in self.pending.values() {
            if let Pending::Wait(task, ..) = pending {
                states[task.step] = NodeState::Waiting;
            }
        }
        let names = self.graph.steps.iter().map(|step| step.name.to_string());
        Progress {
            version: VERSION,
            state: self.state(),
            nodes: names.zip(states).collect(),
            waits: self.shown_waits(),
            answers: self.log.answers.iter().cloned().collect(),
            outcome: None,
            error: None,
        }
    }

    /// The progress, if the run has begun or ceased to wait for something. To store it costs an event, so a run that
    /// only goes from node to node stores none.
    pub(super) fn progress_to_publish(&mut self) -> Option<String> {
        let state = match self.state() {
            RunState::Waiting => RunState::Waiting,
            _ => RunState::Running,
        };
        let now = (
            state,
            self.shown_waits().iter().map(|open| open.ticket).collect(),
        );
        if now == self.log.published {
            return None;
        }
        self.log.published = now;
        Some(self.progress())
    }

    pub(super) fn finish(&mut self, result: Result<Outcome>) {
        let result = result.map_err(with_writes_in_message).and_then(|outcome| {
            let outcome = outcome.into_exact_json();
            if json_length(&outcome) <= MOST_BYTES {
                return Ok(outcome);
            }
            let error = Error::failed(format_args!(
                "the answer, outputs and details are over the limit of {MOST_BYTES} bytes for a durable run"
            ));
            if self.graph.steps.iter().all(|step| step.read_only) {
                return Err(error);
            }
            Err(error.with_unknown_outcome("the run has come to its end, with all of its writes"))
        });
        let state = match &result {
            Ok(_) => RunState::Completed,
            Err(error) if self.is_cancelled && error.kind() == ErrorKind::Cancelled => {
                RunState::Cancelled
            }
            Err(_) => RunState::Failed,
        };
        self.log.end = Some(state);
        self.pending.clear();
        self.outbox.clear();
        for node in &mut self.log.nodes {
            if *node == NodeState::Running {
                *node = NodeState::Cancelled;
            }
        }
        let mut ending = self.current_progress();
        let mut message = String::new();
        match result {
            Ok(outcome) => ending.outcome = Some(outcome),
            Err(error) => {
                message = on_first_line(&error);
                ending.error = Some(StoredError::of(&error));
            }
        }
        self.outbox.push(Action::Finish {
            state,
            message,
            ending: format::write(&ending),
        });
    }
}

/// The start of an error's message, without the list of writes.
fn on_first_line(error: &Error) -> String {
    error
        .message()
        .lines()
        .next()
        .unwrap_or_default()
        .chars()
        .take(500)
        .collect()
}
