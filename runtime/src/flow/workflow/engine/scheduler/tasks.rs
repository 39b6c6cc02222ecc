//! The life of a task: its attempts, what they emit, and the waits between them.

use toolwright_plan::workflow::Expression;

use super::answer::text_of_result;
use super::{
    Command, NodeAttempt, Scheduler, SchedulerEvent, StepCallee, TaskId, TaskKey, failure,
};
use crate::core::node::Detail;
use crate::core::node::context::Emissions;
use crate::flow::workflow::NodeStatus;
use crate::flow::workflow::engine::expressions::RunValue;
use crate::value::{ExactJson, Numerals};
use crate::{Error, Result};

/// What each attempt costs, beside its values.
pub(super) const FUEL_PER_ATTEMPT: u64 = 10;

pub(super) struct TaskProgress {
    /// The node's inputs. They are kept only while another attempt can follow.
    inputs: ExactJson,
    /// The item of a `for_each`, if a `repeat` may read it.
    pub item: Option<RunValue>,
    /// How many rounds of a `repeat` have ended.
    pub rounds: u32,
    /// How many attempts of this round have failed.
    pub failed_attempts: u32,
    /// Whether one of the failed attempts may have written.
    pub is_in_doubt: bool,
    /// Whether it waits for a timer. If not, an attempt is running.
    pub is_waiting: bool,
}

impl Scheduler {
    /// Computes the task's inputs, and starts its first attempt.
    pub(super) fn start_task(&mut self, task: TaskId, item: Option<RunValue>) -> Result<()> {
        if self.setup.is_dry_run {
            match self.withhold_task(task, item.as_ref()) {
                Ok(true) => return Ok(()),
                Ok(false) => {}
                Err(error) => return self.give_up(task, error),
            }
        }
        let step = &self.graph.steps[task.step];
        match self.evaluator(item.as_ref()).object(&step.inputs, "input") {
            Ok(inputs) if self.has_lost_its_scopes(task.step, &inputs) => {
                let error = Error::failed(
                    "its `scopes` came out empty, which would let the run's starter answer",
                );
                self.give_up(task, error)
            }
            Ok(inputs) => {
                let progress = TaskProgress {
                    inputs,
                    item: item.filter(|_| step.repeat.is_some()),
                    rounds: 0,
                    failed_attempts: 0,
                    is_in_doubt: false,
                    is_waiting: false,
                };
                self.start_attempt(task, progress)
            }
            Err(error) => self.give_up(task, error),
        }
    }

    /// Whether `step` is an `Approval` whose `scopes` are computed, and these `inputs` have none.
    fn has_lost_its_scopes(&self, step: usize, inputs: &ExactJson) -> bool {
        let is_computed = |(name, value): &(String, Expression)| {
            name == "scopes" && !matches!(value, Expression::Constant(_))
        };
        matches!(self.setup.steps[step].callee, StepCallee::Approval(_))
            && self.graph.steps[step].inputs.iter().any(is_computed)
            && inputs.tree["scopes"].as_array().is_none_or(Vec::is_empty)
    }

    /// Starts the next attempt of a task whose wait is over.
    pub(super) fn resume_task(&mut self, task: TaskId) -> Result<()> {
        if !self.has_running_attempt(task)
            && let Some(progress) = self.tasks.remove(&task)
        {
            self.start_attempt(task, progress)?;
        }
        Ok(())
    }

    pub(super) fn has_running_attempt(&self, task: TaskId) -> bool {
        self.tasks
            .get(&task)
            .is_some_and(|progress| !progress.is_waiting)
    }

    pub(super) fn start_attempt(&mut self, task: TaskId, mut progress: TaskProgress) -> Result<()> {
        if let Err(error) = self.budget.burn(FUEL_PER_ATTEMPT) {
            return Err(self.fail_task(task, &error));
        }
        let step = &self.graph.steps[task.step];
        let is_last = progress.failed_attempts == step.policy.retry.times && step.repeat.is_none();
        let inputs = if is_last {
            std::mem::take(&mut progress.inputs)
        } else {
            progress.inputs.clone()
        };
        progress.is_waiting = false;
        let round = progress.rounds;
        self.tasks.insert(task, progress);
        self.sleeping += usize::from(self.is_sleep(task));
        self.log_possible_write(task, &inputs);
        self.commands.push_back(Command::StartAttempt(NodeAttempt {
            key: TaskKey {
                run_id: self.setup.run_id,
                task,
                round,
            },
            inputs,
            variables: self.variables.clone(),
        }));
        Ok(())
    }

    fn is_sleep(&self, task: TaskId) -> bool {
        matches!(self.setup.steps[task.step].callee, StepCallee::Sleep)
    }

    /// Takes a task out of the running ones, if it has an attempt that runs.
    fn take_running(&mut self, task: TaskId) -> Option<TaskProgress> {
        if !self.has_running_attempt(task) {
            return None;
        }
        self.sleeping -= usize::from(self.is_sleep(task));
        self.tasks.remove(&task)
    }

    pub(super) fn has_running_write(&self) -> bool {
        let mut tasks = self.tasks.iter();
        tasks.any(|(&task, progress)| !progress.is_waiting && self.writes.has(task))
    }

    /// Notes what became of a write after the run has failed. Nothing follows from it any more.
    pub(super) fn note_late_end(&mut self, event: SchedulerEvent) {
        let SchedulerEvent::AttemptEnded { task, result, .. } = event else {
            return;
        };
        let Some(progress) = self.take_running(task) else {
            return;
        };
        match result {
            Ok(result) => {
                self.writes.complete(task);
                self.end_task(task, result);
            }
            Err(error) => self
                .writes
                .fail(task, &error.marked_as_maybe_applied(progress.is_in_doubt)),
        }
    }

    /// Logs an attempt that starts, unless it is known only to read.
    fn log_possible_write(&mut self, task: TaskId, inputs: &ExactJson) {
        if self.may_write_with(task.step, inputs) {
            let action = self.action_of(task.step, inputs).map(str::to_owned);
            self.writes.begin(task, action);
        }
    }

    /// Whether a task of `step` that has these `inputs` may write.
    pub(super) fn may_write_with(&self, step: usize, inputs: &ExactJson) -> bool {
        if self.graph.steps[step].read_only {
            return false;
        }
        let action = self.action_of(step, inputs);
        let tool = action.and_then(|name| self.setup.tools_by_name.get(name));
        !tool.is_some_and(|tool| tool.is_read_only)
    }

    /// The tool that these `inputs` name, if `step` is a `TOOL` node.
    fn action_of<'a>(&self, step: usize, inputs: &'a ExactJson) -> Option<&'a str> {
        let calls_by_name = matches!(self.setup.steps[step].callee, StepCallee::ToolByName);
        inputs.tree["action"].as_str().filter(|_| calls_by_name)
    }

    pub(super) fn end_attempt(
        &mut self,
        task: TaskId,
        result: Result<ExactJson>,
        emissions: Emissions,
    ) -> Result<()> {
        let Some(progress) = self.take_running(task) else {
            return Ok(());
        };
        // A failed attempt's variables count too, so that a node can tell its next attempt or a later node something.
        self.variables.set_all(emissions.variables);
        match result {
            Ok(result) => match self.is_last_round(task, &progress, &result) {
                Ok(true) => self.succeed(task, result, emissions.text, emissions.details)?,
                verdict => self.end_round(task, progress, result, verdict.err())?,
            },
            Err(error) if emissions.has_overflowed => {
                let error = error.marked_as_maybe_applied(progress.is_in_doubt);
                self.writes.fail(task, &error);
            }
            Err(error) => self.recover(task, progress, error)?,
        }
        // The limit is checked last, so that the run's error tells what became of the attempt's write.
        if emissions.has_overflowed {
            return Err(self.overflowed(task));
        }
        self.require_emissions_within_limit(task)
    }

    fn succeed(
        &mut self,
        task: TaskId,
        result: ExactJson,
        text: Option<String>,
        details: Vec<Detail>,
    ) -> Result<()> {
        if let Err(error) = self.budget.hold(&result.tree, &result.numerals) {
            return Err(self.fail_task(task, &error));
        }
        self.writes.complete(task);
        if !details.is_empty() {
            self.emitted_bytes += details.iter().map(Detail::size).sum::<usize>();
            self.details.insert(task, details);
        }
        if self.graph.steps[task.step].is_output {
            let says_an_output = self.setup.steps[task.step].says_an_output;
            let text = text.unwrap_or_else(|| text_of_result(&result, says_an_output));
            self.add_text(task, text);
            self.answer.complete(task);
        }
        self.end_task(task, result);
        Ok(())
    }

    /// Follows a failed attempt with another, if that is wanted and safe.
    fn recover(&mut self, task: TaskId, mut progress: TaskProgress, error: Error) -> Result<()> {
        progress.is_in_doubt |= error.may_have_been_applied();
        let error = error.marked_as_maybe_applied(progress.is_in_doubt);
        self.writes.fail(task, &error);
        self.emitted_bytes -= self.answer.discard(task);

        let step = &self.graph.steps[task.step];
        let callee = &self.setup.steps[task.step].callee;
        let is_idempotent =
            step.read_only || matches!(callee, StepCallee::Tool(tool) if tool.is_idempotent);
        if error.may_have_been_applied() && !is_idempotent {
            return self.give_up(task, error);
        }
        let Some(delay) =
            failure::retry_delay(&step.policy.retry, progress.failed_attempts, &error)
        else {
            return self.give_up(task, error);
        };

        self.report_status(task.step, NodeStatus::Retrying);
        progress.failed_attempts += 1;
        if delay.is_zero() {
            return self.start_attempt(task, progress);
        }
        progress.is_waiting = true;
        self.tasks.insert(task, progress);
        self.commands
            .push_back(Command::StartRetryTimer { task, delay });
        Ok(())
    }

    /// Goes on without the task's result if its step allows that, and otherwise ends the run.
    pub(super) fn give_up(&mut self, task: TaskId, mut error: Error) -> Result<()> {
        let step = &self.graph.steps[task.step];
        if !step.policy.continues {
            return Err(self.fail_task(task, &error));
        }
        // If the task failed because the fuel ran out, this charge fails too, and ends the run.
        if let Err(error) = self.budget.hold(&error.message().into(), &Numerals::None) {
            return Err(self.fail_task(task, &error));
        }
        if step.is_output {
            self.answer.complete(task);
        }
        // `node | error` does not show a reply's body, and the budget has not counted it.
        error.replace_body_text(None);
        self.steps[task.step].errors.insert(task.item, error);
        self.end_task(task, ExactJson::default());
        Ok(())
    }

    /// Adds to a task's part of the answer. Text past the limit is counted, but is not kept.
    pub(super) fn add_text(&mut self, task: TaskId, text: String) {
        let step = &self.graph.steps[task.step];
        if !step.is_output {
            return;
        }
        self.emitted_bytes += text.len();
        if self.emitted_bytes <= self.setup.result_bytes {
            // Text that has gone out cannot be taken back, so it waits if the run could go on without this attempt's.
            let must_wait = step.policy.survives_failure() || step.repeat.is_some();
            self.answer.push(task, text, must_wait);
        }
    }

    pub(super) fn require_emissions_within_limit(&mut self, task: TaskId) -> Result<()> {
        if self.emitted_bytes > self.setup.result_bytes {
            return Err(self.overflowed(task));
        }
        Ok(())
    }

    /// The error that ends a run whose `task` has emitted too much.
    pub(super) fn overflowed(&mut self, task: TaskId) -> Error {
        let error = Error::failed(format_args!(
            "the answer and the details are over the limit of {} bytes",
            self.setup.result_bytes
        ));
        self.fail_step(task.step, None, &error)
    }

    fn fail_task(&mut self, task: TaskId, error: &Error) -> Error {
        self.fail_step(task.step, Some(task.item), error)
    }
}
