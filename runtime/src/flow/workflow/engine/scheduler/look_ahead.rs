//! Refuses a run before its first write, if a later node is sure to be denied when its turn comes.
//!
//! Such a node's tool needs a scope that the caller lacks, or an approval that cannot be asked for by then.

use serde_json::Value;
use toolwright_plan::workflow::{Expression, Root};

use super::{Scheduler, StepCallee, ToolProfile};
use crate::flow::workflow::engine::expressions::RunValue;
use crate::{Error, Result};

impl Scheduler {
    /// Whether `step`, which is about to start, may write.
    pub(super) fn may_write(&self, step: usize) -> bool {
        if self.graph.steps[step].read_only {
            return false;
        }
        match self.setup.steps[step].callee {
            // The application's node may do anything. But once it has run, a server keeps the call in its process
            // while it asks the client, so the node does not stand in the way of a later approval.
            StepCallee::ApplicationNode => !self.setup.asks_only_before_writes,
            StepCallee::Approval(_) | StepCallee::Sleep | StepCallee::BuiltInNode => false,
            StepCallee::Tool(_) | StepCallee::ToolByName => {
                self.tools_of(step).iter().any(|tool| !tool.is_read_only)
            }
        }
    }

    /// Fails if the run should not make its first write, which is that of the step `writer`.
    pub(super) fn check_first_write(&self, writer: usize) -> Result<()> {
        let steps = &self.graph.steps;
        let writer_asks_first = self.tools_of(writer).iter().all(|tool| tool.has_confirm);
        // The writer's own guards come before its write, so it needs no check here. But the guards of a second item
        // come after the first item's write, which is harmless only if each item asks and the run outlives a denial.
        let writer_guards_itself = steps[writer].for_each.is_none()
            || (writer_asks_first && steps[writer].policy.continues);
        for step in self.steps_to_come() {
            if step == writer && writer_guards_itself {
                continue;
            }
            for tool in self.tools_of(step) {
                if let Some(denial) = &tool.denial {
                    return Err(self.refusal(step, denial));
                }
                // Nodes that start together ask together, before any of them writes.
                let asks_in_time =
                    writer_asks_first && tool.has_confirm && self.steps[step].waits_for == 0;
                if self.setup.asks_only_before_writes && tool.may_ask && !asks_in_time {
                    let denial = Error::denied(format_args!(
                        "it needs a person's approval, which this client cannot be asked for once `{}` has \
                         written; call the tools one by one, or as nodes of a durable workflow",
                        steps[writer].name
                    ));
                    return Err(self.refusal(step, &denial));
                }
            }
        }
        Ok(())
    }

    /// Fails if the items of a `for_each` must all ask before the first one writes, and cannot all start together.
    pub(super) fn check_items(&self, step: usize, item_count: usize) -> Result<()> {
        let at_once = self.setup.concurrent_nodes;
        if !self.setup.asks_only_before_writes || item_count <= at_once || !self.may_write(step) {
            return Ok(());
        }
        if self.tools_of(step).iter().any(|tool| tool.may_ask) {
            return Err(Error::denied(format_args!(
                "no item was run: each needs a person's approval, and this client can be asked for only {at_once} in one call"
            )));
        }
        Ok(())
    }

    /// The run's error, when `step` would meet `denial`.
    fn refusal(&self, step: usize, denial: &Error) -> Error {
        let mut message = format!(
            "the workflow wrote nothing, since `{}` cannot run: {}",
            self.graph.steps[step].name,
            denial.message()
        );
        let calls_by_name = matches!(self.setup.steps[step].callee, StepCallee::ToolByName);
        if calls_by_name && self.actions_of(step).is_none() {
            message +=
                ". Its `action` is not known yet, so it counts as any tool; write a constant one";
        }
        denial.reworded(message)
    }

    /// The steps that are running or may still run, in the graph's order.
    fn steps_to_come(&self) -> Vec<usize> {
        let mut is_to_come = vec![false; self.graph.steps.len()];
        let mut to_come = Vec::new();
        for &index in &self.graph.order {
            let (step, progress) = (&self.graph.steps[index], &self.steps[index]);
            let is_reachable =
                progress.is_reached || step.predecessors.iter().any(|&before| is_to_come[before]);
            if progress.has_ended || !is_reachable {
                continue;
            }
            if let Some(when) = &step.when
                && self.is_known(when)
                && matches!(self.evaluator(None).holds(when), Ok(false))
            {
                continue;
            }
            is_to_come[index] = true;
            to_come.push(index);
        }
        to_come
    }

    /// The tools that a step may call.
    fn tools_of(&self, step: usize) -> Vec<&ToolProfile> {
        let by_name = &self.setup.tools_by_name;
        match &self.setup.steps[step].callee {
            StepCallee::Tool(tool) | StepCallee::Approval(tool) => vec![tool],
            StepCallee::ApplicationNode | StepCallee::Sleep | StepCallee::BuiltInNode => Vec::new(),
            StepCallee::ToolByName => match self.actions_of(step) {
                Some(names) => names
                    .iter()
                    .filter_map(|name| by_name.get(name.as_str()?))
                    .collect(),
                None => by_name.values().filter(|tool| tool.is_open).collect(),
            },
        }
    }

    /// The `action` of a `TOOL` node for each of its items, if that can be computed already.
    fn actions_of(&self, step: usize) -> Option<Vec<Value>> {
        let step = &self.graph.steps[step];
        if let Some(name) = &step.calls {
            return Some(vec![name.as_str().into()]);
        }
        let (_, action) = step.inputs.iter().find(|(name, _)| name == "action")?;
        if !self.is_known(action) {
            return None;
        }
        if let Some(list) = &step.for_each
            && !self.is_known(list)
        {
            return None;
        }
        let items = self.evaluator(None).items(step).ok()?;
        let mut names = Vec::new();
        for item in items.unwrap_or_else(|| vec![RunValue::default()]) {
            names.push(self.evaluator(Some(&item)).value(action).ok()?.tree);
        }
        Some(names)
    }

    /// Whether each step that `expression` reads has ended.
    fn is_known(&self, expression: &Expression) -> bool {
        expression.all_roots().all(|root| match root {
            Root::Input | Root::Item | Root::Loop => true,
            Root::Step(step) | Root::Failure(step) => self.steps[step].has_ended,
        })
    }
}
