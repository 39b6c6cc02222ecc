//! The waits of a durable run, which need no worker while they last: for a person, and for a time.

use std::time::Duration;

use super::{AfterWait, Driver, Pending, ended, task_of};
use crate::core::approval::on_one_line;
use crate::core::call::timed_out;
use crate::core::node::Values;
use crate::core::node::erased::conform_exactly;
use crate::flow::workflow::builtin;
use crate::flow::workflow::durable::format::{self, StoredAnswer, StoredAttempt};
use crate::flow::workflow::durable::{Answer, Wait, WaitKind};
use crate::flow::workflow::engine::scheduler::{SchedulerEvent, TaskId};
use crate::flow::workflow::waiting::{Question, no_answer_within, outputs_of, sleeping_time};
use crate::types::Timestamp;
use crate::value::ExactJson;
use crate::{Decision, Result};

/// How much of a `confirm`'s question a run keeps. Each argument in it has been cut already.
const CONFIRM_CHARACTERS: usize = 16_000;

impl Driver {
    /// The inputs of a built-in node, checked as they are in process.
    fn checked_inputs(&self, task: TaskId, inputs: ExactJson) -> Result<ExactJson> {
        let node = builtin::find(&self.graph.steps[task.step].type_name).expect("it is built in");
        conform_exactly(inputs, node.inputs())
    }

    fn new_wait(&self, task: TaskId, kind: WaitKind, length: Option<Duration>) -> Wait {
        Wait {
            node: self.label(task),
            kind,
            question: None,
            scopes: Vec::new(),
            until: length
                .and_then(|length| Timestamp::from_system_time(self.now.checked_add(length)?)),
        }
    }

    pub(super) fn wait_for_time(
        &mut self,
        task: TaskId,
        kind: WaitKind,
        length: Duration,
        then: SchedulerEvent,
    ) {
        let wait = self.new_wait(task, kind, Some(length));
        self.start_timer(length, Pending::Wait(task, wait, AfterWait::Event(then)));
    }

    pub(super) fn start_sleep(&mut self, task: TaskId, inputs: ExactJson) {
        let length = match self.checked_inputs(task, inputs) {
            Ok(inputs) => sleeping_time(&inputs.tree),
            Err(error) => return self.end_attempt(task, Err(error)),
        };
        let result = Ok(serde_json::Value::from(Values::new()).into());
        match self.graph.steps[task.step].policy.timeout {
            Some(limit) if limit < length => self.wait_for_time(
                task,
                WaitKind::Sleep,
                limit,
                ended(task, Err(timed_out(limit))),
            ),
            _ if length.is_zero() => self.end_attempt(task, result),
            _ => self.wait_for_time(task, WaitKind::Sleep, length, ended(task, result)),
        }
    }

    pub(super) fn start_approval(&mut self, task: TaskId, inputs: ExactJson) {
        let Question { text, scopes } = match self
            .checked_inputs(task, inputs)
            .and_then(|inputs| Question::of(&inputs.tree))
        {
            Ok(question) => question,
            Err(error) => return self.end_attempt(task, Err(error)),
        };
        let limit = self.graph.steps[task.step].policy.timeout;
        let wait = Wait {
            question: Some(text),
            scopes,
            ..self.new_wait(task, WaitKind::Approval, limit)
        };
        let pending = Pending::Wait(task, wait, AfterWait::Approval);
        match limit {
            Some(limit) => self.start_timer(limit, pending),
            None => drop(self.add_pending(pending)),
        }
    }

    /// As in process, the node's time limit is the tool's, and does not count the wait for a person.
    pub(super) fn start_confirm(
        &mut self,
        attempt: Box<StoredAttempt>,
        digest: String,
        text: &str,
    ) {
        if self.log.is_stopping {
            return self.end_unsent(&attempt);
        }
        let task = task_of(&attempt);
        let wait = Wait {
            question: Some(on_one_line(text, CONFIRM_CHARACTERS)),
            ..self.new_wait(task, WaitKind::Approval, None)
        };
        self.add_pending(Pending::Wait(
            task,
            wait,
            AfterWait::Confirm(attempt, digest),
        ));
    }

    pub(super) fn take_timer(&mut self, ticket: u64) {
        match self.pending.remove(&ticket) {
            Some(Pending::Timer(event) | Pending::Wait(_, _, AfterWait::Event(event))) => {
                self.scheduler.handle(event)
            }
            Some(Pending::Wait(task, _, AfterWait::Approval)) => {
                let limit = self.graph.steps[task.step]
                    .policy
                    .timeout
                    .unwrap_or_default();
                self.end_attempt(task, Err(no_answer_within(limit)));
            }
            // The first two have no timer, and the last has been answered.
            Some(Pending::Attempt { .. } | Pending::Wait(_, _, AfterWait::Confirm(..))) | None => {}
        }
    }

    /// The first answer to a question counts. Any other is ignored, which its sender then sees in the progress.
    pub(super) fn take_answer(&mut self, answer: &str) {
        let Ok(answer) = format::read::<StoredAnswer>(answer) else {
            return;
        };
        let is_question = |pending: &Pending| matches!(pending, Pending::Wait(_, wait, _) if wait.kind == WaitKind::Approval);
        if !self.pending.get(&answer.ticket).is_some_and(is_question) {
            return;
        }
        let Some(Pending::Wait(task, wait, after)) = self.pending.remove(&answer.ticket) else {
            return;
        };
        if wait.until.is_some() {
            self.take_back(answer.ticket);
        }
        let StoredAnswer {
            receipt,
            approved,
            by,
            comment,
            ..
        } = answer;
        let taken = Answer {
            node: wait.node,
            approved,
            by: by.clone(),
            comment: comment.clone(),
        };
        self.log.add_answer(receipt, taken);
        match after {
            AfterWait::Approval => {
                let outputs = outputs_of(Decision {
                    approved,
                    by,
                    comment,
                });
                self.end_attempt(task, Ok(serde_json::Value::from(outputs).into()));
            }
            // A no goes to the gate too, so that the audit has it.
            AfterWait::Confirm(mut attempt, digest) => {
                attempt.confirmations.push((digest, approved));
                self.send(attempt);
            }
            AfterWait::Event(_) => unreachable!("a wait for a time is no question"),
        }
    }
}
