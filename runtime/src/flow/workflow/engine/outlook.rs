//! Refuses a run before its first write, if a later node is sure to be denied should its turn come.
//!
//! That is a node whose tool needs a scope that the caller lacks, or an approval that cannot be asked for then.

use serde_json::Value;
use toolwright_plan::workflow::{Expression, Root};

use super::schedule::Progress;
use super::state::{Slot, State};
use crate::core::approval::{Asking, nobody_to_ask};
use crate::flow::workflow::compiled::Program;
use crate::flow::workflow::runner::Runner;
use crate::{Error, Result, Tool, ToolContext};

/// What can be told of the rest of a run from the values that it has so far.
pub(super) struct Outlook<'a> {
    pub program: &'a Program,
    pub progress: &'a [Progress],
    pub state: State<'a>,
    pub cx: &'a ToolContext,
    pub asking: Asking,
}

impl Outlook<'_> {
    /// Whether `step`, which is about to start, may write.
    pub fn may_write(&self, step: usize) -> bool {
        if self.program.graph.steps[step].read_only {
            return false;
        }
        match &self.program.runners[step] {
            // Nothing says what the application's node does. Where a client can be asked, the call is held
            // in this process for the answer, so the node is not run twice.
            Runner::Node(_) => self.asking != Asking::BeforeWrites,
            Runner::Tool(_) | Runner::BuiltIn(_) => {
                self.tools(step).iter().any(|tool| !tool.is_read_only())
            }
        }
    }

    /// Fails if the run should not make its first write, which is that of `writer`.
    pub fn check_first_write(&self, writer: usize) -> Result<()> {
        let steps = &self.program.graph.steps;
        let asks_itself = |tool: &Tool| tool.0.signature.confirm.is_some();
        let writer_asks_first = self.tools(writer).iter().all(asks_itself);
        for step in self.steps_to_come() {
            // The writer's own guards come before its write. For a second item they come after the first one's,
            // unless each item asks, and the run outlives those that are denied.
            let is_guarded_itself =
                steps[step].for_each.is_none() || writer_asks_first && steps[step].policy.continues;
            if step == writer && is_guarded_itself {
                continue;
            }
            let refusal = |denial: &Error| {
                let (name, why) = (&steps[step].name, denial.message());
                let mut message =
                    format!("the workflow wrote nothing, since `{name}` cannot run: {why}");
                if self.program.runners[step].calls_by_name() && self.actions(step).is_none() {
                    message += ". Its `action` is not known yet, so it counts as any tool; write a constant one";
                }
                denial.reworded(message)
            };
            for tool in self.tools(step) {
                tool.require_scopes(self.cx).map_err(|why| refusal(&why))?;
                // Nodes that start together put their questions together, before any of them writes.
                let asks_in_time =
                    writer_asks_first && asks_itself(&tool) && self.progress[step].waiting == 0;
                match self.asking {
                    Asking::Never if tool.may_ask() => {
                        return Err(refusal(&nobody_to_ask(self.cx)));
                    }
                    Asking::BeforeWrites if tool.may_ask() && !asks_in_time => {
                        return Err(refusal(&Error::denied(format_args!(
                            "it needs a person's approval, which this client cannot be asked for once `{}` has \
                             written; call the tools one by one",
                            steps[writer].name
                        ))));
                    }
                    Asking::Never | Asking::BeforeWrites | Asking::Always => {}
                }
            }
        }
        Ok(())
    }

    /// All `items` of a `for_each` must ask before the first one writes, and only `at_once` of them start together.
    pub fn check_items(&self, step: usize, items: usize, at_once: usize) -> Result<()> {
        if self.asking != Asking::BeforeWrites || items <= at_once || !self.may_write(step) {
            return Ok(());
        }
        if self.tools(step).iter().any(Tool::may_ask) {
            return Err(Error::denied(format_args!(
                "no item was run: each needs a person's approval, and this client can be asked for only {at_once} in one call"
            )));
        }
        Ok(())
    }

    /// The steps that are running or may still run. One whose `when` is known to be false will not.
    fn steps_to_come(&self) -> Vec<usize> {
        let graph = &self.program.graph;
        let mut is_to_come = vec![false; graph.steps.len()];
        for &index in &graph.order {
            let (step, progress) = (&graph.steps[index], &self.progress[index]);
            let is_reachable =
                progress.is_reached || step.predecessors.iter().any(|&before| is_to_come[before]);
            let is_false = |when: &Expression| {
                self.is_known(when) && matches!(self.state.holds(when), Ok(false))
            };
            is_to_come[index] =
                !progress.has_ended && is_reachable && !step.when.as_ref().is_some_and(is_false);
        }
        graph
            .order
            .iter()
            .copied()
            .filter(|&index| is_to_come[index])
            .collect()
    }

    /// The tools that a step may call.
    fn tools(&self, step: usize) -> Vec<Tool> {
        let runner = &self.program.runners[step];
        if !runner.calls_by_name() {
            return runner.tool().into_iter().cloned().collect();
        }
        let registry = self.cx.registry();
        match self.actions(step) {
            Some(names) => names
                .iter()
                .filter_map(|name| registry.get(name.as_str()?))
                .collect(),
            None => registry.open_to(self.cx).list(),
        }
    }

    /// The `action` of a `TOOL` node, for each of its items, if that can be computed already.
    fn actions(&self, step: usize) -> Option<Vec<Value>> {
        let step = &self.program.graph.steps[step];
        if let Some(name) = &step.calls {
            return Some(vec![name.as_str().into()]);
        }
        let (_, action) = step.inputs.iter().find(|(name, _)| name == "action")?;
        if step
            .for_each
            .as_ref()
            .is_some_and(|list| !self.is_known(list))
        {
            return None;
        }
        let items = self
            .state
            .items(step)
            .ok()?
            .unwrap_or_else(|| vec![Slot::default()]);
        if !self.is_known(action) {
            return None;
        }
        let of_item = |item| {
            State {
                item: Some(item),
                ..self.state
            }
            .value(action)
            .ok()
            .map(|name| name.tree)
        };
        items.iter().map(of_item).collect()
    }

    /// Whether each step that `expression` reads has ended.
    fn is_known(&self, expression: &Expression) -> bool {
        match expression {
            Expression::List(items) => items.iter().all(|item| self.is_known(item)),
            Expression::Object(members) => members.iter().all(|(_, member)| self.is_known(member)),
            Expression::Constant(_)
            | Expression::Path(..)
            | Expression::IfPresent(..)
            | Expression::Template(_) => expression.roots().iter().all(|root| match *root {
                Root::Input | Root::Item => true,
                Root::Step(step) | Root::Failure(step) => self.progress[step].has_ended,
            }),
        }
    }
}
