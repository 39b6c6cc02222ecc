//! A task with `repeat` runs in rounds, until its condition holds or it has had them all.

use super::tasks::TaskProgress;
use super::{Command, Scheduler, TaskId};
use crate::flow::workflow::engine::expressions::{RunValue, about};
use crate::value::ExactJson;
use crate::{Error, ErrorKind, Result};

impl Scheduler {
    /// Whether `result` is the task's own. It is an error if no round may follow and it is not.
    pub(super) fn is_last_round(
        &self,
        task: TaskId,
        progress: &TaskProgress,
        result: &ExactJson,
    ) -> Result<bool> {
        // A dry run makes none of the writes that the condition may be waiting for.
        let (Some(repeat), false) = (&self.graph.steps[task.step].repeat, self.setup.is_dry_run)
        else {
            return Ok(true);
        };
        self.budget.burn_for(&result.tree, &result.numerals)?;
        let latest = RunValue::from(result.clone());
        let mut evaluator = self.evaluator(progress.item.as_ref());
        evaluator.round = Some((task.step, &latest));
        let holds = evaluator
            .holds(&repeat.until)
            .map_err(|error| about("`until`", &error))?;
        if !holds && progress.rounds + 1 == repeat.max {
            let message = format!(
                "`until` was still false after the last of {} rounds",
                repeat.max
            );
            return Err(Error::new(ErrorKind::Timeout, message));
        }
        Ok(holds)
    }

    /// Drops a round whose `result` is not the task's, and starts the next unless there is a `failure`.
    pub(super) fn end_round(
        &mut self,
        task: TaskId,
        mut progress: TaskProgress,
        result: ExactJson,
        failure: Option<Error>,
    ) -> Result<()> {
        let has_written = self.writes.complete_round(task, result.tree);
        self.emitted_bytes -= self.answer.discard(task);
        if let Some(error) = failure {
            return self.give_up(task, error.marked_as_maybe_applied(has_written));
        }
        progress.rounds += 1;
        progress.failed_attempts = 0;
        progress.is_in_doubt = false;
        let repeat = self.graph.steps[task.step].repeat.as_ref();
        let delay = repeat.map(|repeat| repeat.every).unwrap_or_default();
        if delay.is_zero() {
            return self.start_attempt(task, progress);
        }
        progress.is_waiting = true;
        self.tasks.insert(task, progress);
        self.commands
            .push_back(Command::StartRoundTimer { task, delay });
        Ok(())
    }
}
