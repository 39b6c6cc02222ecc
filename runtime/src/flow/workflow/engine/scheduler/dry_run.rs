//! A dry run withholds each task that may write. Its result is then unknown, so whatever needs that is withheld too.

use toolwright_plan::workflow::{Expression, Root};

use super::tasks::FUEL_PER_ATTEMPT;
use super::{Command, Scheduler, StepCallee, TaskId, WithheldTask};
use crate::Result;
use crate::flow::workflow::engine::expressions::RunValue;
use crate::value::ExactJson;

/// What a dry run does not know of a step.
#[derive(Default)]
pub(super) struct Doubts {
    /// Whether one of its tasks was withheld.
    is_result_unknown: bool,
    /// The steps whose results would decide whether it runs at all.
    decided_by: Vec<usize>,
}

impl Scheduler {
    /// The withheld steps that `expression` reads. A real run has none.
    pub(super) fn unknown_steps_in(&self, expression: &Expression) -> Vec<usize> {
        if !self.setup.is_dry_run {
            return Vec::new();
        }
        let mut unknown = Vec::new();
        for root in expression.all_roots() {
            if let Root::Step(step) | Root::Failure(step) = root
                && self.steps[step].doubts.is_result_unknown
            {
                unknown.push(step);
            }
        }
        unknown
    }

    /// Notes whether a step that begins is sure to run. Withholds it as a whole, and says so, if its items are unknown.
    pub(super) fn withhold_step(&mut self, index: usize) -> Result<bool> {
        let graph = self.graph.clone();
        let step = &graph.steps[index];
        let mut decided_by = Vec::new();
        // A step is skipped if all before it are, so it is in doubt if all of them that ran are.
        for &before in &step.predecessors {
            let progress = &self.steps[before];
            if progress.has_run && progress.doubts.decided_by.is_empty() {
                decided_by.clear();
                break;
            }
            decided_by.extend(&progress.doubts.decided_by);
        }
        decided_by.extend(
            step.when
                .iter()
                .flat_map(|when| self.unknown_steps_in(when)),
        );
        decided_by.sort_unstable();
        decided_by.dedup();
        self.steps[index].doubts.decided_by = decided_by;

        let lists = step.for_each.iter();
        let list_needs: Vec<_> = lists.flat_map(|list| self.unknown_steps_in(list)).collect();
        if list_needs.is_empty() {
            return Ok(false);
        }
        let mut withheld = self.describe(
            TaskId {
                step: index,
                item: 0,
            },
            None,
        )?;
        withheld.is_whole_step = true;
        withheld.depends_on.extend(list_needs);
        self.withhold(withheld)?;
        Ok(true)
    }

    /// Withholds and ends a task, and says so, unless it only reads, asks nobody, and all about it is known.
    pub(super) fn withhold_task(&mut self, task: TaskId, item: Option<&RunValue>) -> Result<bool> {
        let mut withheld = self.describe(task, item)?;
        if !withheld.may_write {
            // A read that is ordered after a write would miss what that writes.
            let before = self.graph.steps[task.step].predecessors.iter();
            let unknown = before.filter(|step| self.steps[**step].doubts.is_result_unknown);
            withheld.depends_on.extend(unknown);
        }
        let asks = matches!(self.setup.steps[task.step].callee, StepCallee::Approval(_));
        if !withheld.may_write && !asks && withheld.depends_on.is_empty() {
            return Ok(false);
        }
        self.withhold(withheld)?;
        if self.graph.steps[task.step].is_output {
            self.answer.complete(task);
        }
        self.end_task(task, ExactJson::default());
        Ok(true)
    }

    /// The task, with those of its inputs that can be computed.
    fn describe(&self, task: TaskId, item: Option<&RunValue>) -> Result<WithheldTask> {
        let mut depends_on = self.steps[task.step].doubts.decided_by.clone();
        let mut known = Vec::new();
        for input in &self.graph.steps[task.step].inputs {
            let needs = self.unknown_steps_in(&input.1);
            let mut roots = input.1.all_roots();
            let lacks_item =
                item.is_none() && roots.any(|root| matches!(root, Root::Item | Root::Loop));
            if needs.is_empty() && !lacks_item {
                known.push(input.clone());
            }
            depends_on.extend(needs);
        }
        let inputs = match self.evaluator(item).object(&known, "input") {
            // The condition that is unknown may be there to keep the node from such inputs.
            Err(_) if !self.steps[task.step].doubts.decided_by.is_empty() => ExactJson::default(),
            computed => computed?,
        };
        Ok(WithheldTask {
            task,
            is_whole_step: false,
            may_write: self.may_write_with(task.step, &inputs),
            inputs,
            depends_on,
        })
    }

    fn withhold(&mut self, mut withheld: WithheldTask) -> Result<()> {
        self.budget.burn(FUEL_PER_ATTEMPT)?;
        withheld.depends_on.sort_unstable();
        withheld.depends_on.dedup();
        self.steps[withheld.task.step].doubts.is_result_unknown = true;
        self.commands.push_back(Command::Withhold(withheld));
        Ok(())
    }
}
