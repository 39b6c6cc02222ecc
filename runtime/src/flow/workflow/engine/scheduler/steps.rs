//! The life of a step: it waits for its predecessors, is skipped or starts its tasks, and ends when they all have.

use std::collections::BTreeMap;

use serde_json::Value;
use toolwright_plan::workflow::Step;
use toolwright_plan::workflow::durable::actions_of_task;

use super::dry_run::Doubts;
use super::{Scheduler, TaskId, failure};
use crate::flow::workflow::NodeStatus;
use crate::flow::workflow::engine::expressions::{RunValue, about};
use crate::value::ExactJson;
use crate::{Error, Result};

pub(super) struct StepProgress {
    /// How many predecessors have not ended.
    pub waits_for: usize,
    /// Whether any predecessor has run, or there is none. A step that is never reached is skipped.
    pub is_reached: bool,
    pub has_ended: bool,
    /// Whether it has ended, and was not skipped.
    pub has_run: bool,
    pub doubts: Doubts,
    /// For a `for_each`: each item until its task starts, and its result once that task has ended.
    items: Vec<RunValue>,
    tasks_started: usize,
    tasks_ended: usize,
    /// For a step with `on_error: continue`: the errors of its tasks, by item.
    pub errors: BTreeMap<usize, Error>,
}

impl StepProgress {
    pub fn new(step: &Step) -> Self {
        Self {
            waits_for: step.predecessors.len(),
            is_reached: step.predecessors.is_empty(),
            has_ended: false,
            has_run: false,
            doubts: Doubts::default(),
            items: Vec::new(),
            tasks_started: 0,
            tasks_ended: 0,
            errors: BTreeMap::new(),
        }
    }
}

impl Scheduler {
    /// Starts the next task of a step that is ready, unless the step turns out to have none.
    pub(super) fn advance_step(&mut self, step: usize) -> Result<()> {
        if self.steps[step].tasks_started == 0 {
            if let Err(error) = self.begin_step(step) {
                return Err(self.fail_step(step, None, &error));
            }
            if self.steps[step].has_ended {
                return Ok(());
            }
            if !self.has_looked_ahead && !self.setup.is_dry_run && self.may_write(step) {
                self.has_looked_ahead = true;
                self.check_first_write(step)?;
            }
        }
        let progress = &mut self.steps[step];
        let item = progress.tasks_started;
        let value = progress.items.get_mut(item).map(std::mem::take);
        progress.tasks_started += 1;
        if progress.tasks_started < progress.items.len() {
            // The step goes to the back of the queue, so that a long list holds up no other step.
            self.ready.push_back(step);
        }
        self.start_task(TaskId { step, item }, value)
    }

    /// Decides whether a step runs, and finds its items. It ends a step that has no task to start.
    fn begin_step(&mut self, step: usize) -> Result<()> {
        if !self.should_run(step)? {
            self.end_step(step, None);
            return Ok(());
        }
        if self.setup.is_dry_run && self.withhold_step(step)? {
            self.end_step(step, Some(ExactJson::default()));
            return Ok(());
        }
        let items = self
            .evaluator(None)
            .items(&self.graph.steps[step])
            .map_err(|error| about("`for_each`", &error))?;
        let Some(items) = items else {
            self.report_status(step, NodeStatus::Running);
            return Ok(());
        };
        let (count, limit) = (items.len(), self.setup.for_each_items);
        if count > limit {
            return Err(Error::failed(format_args!(
                "`for_each` has {count} items, more than the limit of {limit}"
            )));
        }
        self.plan_actions(step, count)?;
        if !self.setup.is_dry_run {
            self.check_items(step, count)?;
        }
        self.report_status(step, NodeStatus::Running);
        if items.is_empty() {
            self.end_step(step, Some(Value::Array(Vec::new()).into()));
        } else {
            self.steps[step].items = items;
        }
        Ok(())
    }

    /// Refuses a list before its first item if the run might not have room for its last.
    fn plan_actions(&mut self, step: usize, item_count: usize) -> Result<()> {
        // One item of each step was counted when the run began.
        let more = item_count
            .saturating_sub(1)
            .saturating_mul(actions_of_task(&self.graph.steps[step]));
        let Some(spare) = self.spare_actions.checked_sub(more) else {
            return Err(Error::failed(format_args!(
                "no item was run: with {item_count} items, the run may need more than its limit of {} calls and waits",
                self.setup.most_actions
            )));
        };
        self.spare_actions = spare;
        Ok(())
    }

    fn should_run(&self, step: usize) -> Result<bool> {
        if !self.steps[step].is_reached {
            return Ok(false);
        }
        let Some(when) = &self.graph.steps[step].when else {
            return Ok(true);
        };
        // A dry run shows a step that may run.
        if !self.unknown_steps_in(when).is_empty() {
            return Ok(true);
        }
        self.evaluator(None)
            .holds(when)
            .map_err(|error| about("`when`", &error))
    }

    /// Keeps the result of a task, which is null if it failed, and ends its step if it was the last.
    pub(super) fn end_task(&mut self, task: TaskId, result: ExactJson) {
        let progress = &mut self.steps[task.step];
        let item_count = progress.items.len();
        let step_result = if self.graph.steps[task.step].for_each.is_some() {
            progress.items[task.item] = result.into();
            progress.tasks_ended += 1;
            if progress.tasks_ended < item_count {
                return;
            }
            let results = std::mem::take(&mut progress.items);
            results.into_iter().map(|result| result.json).collect()
        } else {
            result
        };
        if let Some(failure) = failure::as_value(&progress.errors, item_count) {
            let failure = ExactJson::from(failure);
            self.values.failures.insert(task.step, failure.into());
        }
        self.end_step(task.step, Some(step_result));
    }

    /// Ends a step, and queues those that waited only for it. A step that is skipped has no `result`.
    fn end_step(&mut self, step: usize, result: Option<ExactJson>) {
        let has_run = result.is_some();
        self.values.results[step] = result.unwrap_or_default().into();
        self.steps[step].has_ended = true;
        self.steps[step].has_run = has_run;
        self.advance_answer();
        let status = if !has_run {
            NodeStatus::Skipped
        } else if self.values.failures.contains_key(&step) {
            NodeStatus::Failed
        } else {
            NodeStatus::Completed
        };
        self.report_status(step, status);
        for &successor in &self.graph.steps[step].successors {
            let progress = &mut self.steps[successor];
            progress.waits_for -= 1;
            progress.is_reached |= has_run;
            if progress.waits_for == 0 {
                self.ready.push_back(successor);
            }
        }
    }

    /// The result of a task that has ended.
    pub(super) fn result_of(&self, task: TaskId) -> &Value {
        let progress = &self.steps[task.step];
        let step_result = &self.values.results[task.step].json.tree;
        if self.graph.steps[task.step].for_each.is_none() {
            step_result
        } else if progress.has_ended {
            &step_result[task.item]
        } else {
            &progress.items[task.item].json.tree
        }
    }
}
