//! Keeps track of a run's writes, so that its error can say what must not be done again.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value;
use toolwright_plan::workflow::Graph;

use super::TaskId;
use crate::core::sensitive::blanked;
use crate::{Error, NodeWrite};

/// How many results a message shows, and how much of each. [`Error::writes`] has them all.
const SHOWN_RESULTS: usize = 100;
const SHOWN_BYTES: usize = 500;

/// The tasks that have written, or may have.
#[derive(Default)]
pub(super) struct WriteLog {
    latest: BTreeMap<TaskId, LoggedWrite>,
    /// For a task with `repeat`: the action and the result of each round before its latest.
    earlier_rounds: BTreeMap<TaskId, Vec<(Option<String>, Value)>>,
}

enum LoggedWrite {
    Own {
        /// The tool that a `TOOL` node called. Any other node's tool is its type.
        action: Option<String>,
        /// It is false while the attempt runs, and after a failure whose outcome is unknown.
        is_completed: bool,
    },
    /// The task is a workflow, which failed after making these writes.
    Nested(Vec<NodeWrite>),
}

impl WriteLog {
    /// Notes that an attempt starts which may write.
    pub fn begin(&mut self, task: TaskId, action: Option<String>) {
        let write = LoggedWrite::Own {
            action,
            is_completed: false,
        };
        self.latest.insert(task, write);
    }

    pub fn has(&self, task: TaskId) -> bool {
        self.latest.contains_key(&task)
    }

    /// Keeps the write of a round that has ended with `result`, and says whether there was one.
    pub fn complete_round(&mut self, task: TaskId, result: Value) -> bool {
        let Some(LoggedWrite::Own { action, .. }) = self.latest.remove(&task) else {
            return false;
        };
        self.earlier_rounds
            .entry(task)
            .or_default()
            .push((action, result));
        true
    }

    pub fn complete(&mut self, task: TaskId) {
        if let Some(LoggedWrite::Own { is_completed, .. }) = self.latest.get_mut(&task) {
            *is_completed = true;
        }
    }

    /// Notes what a failed attempt may have written, which its error tells.
    pub fn fail(&mut self, task: TaskId, error: &Error) {
        if !error.writes().is_empty() {
            let nested = LoggedWrite::Nested(error.writes().to_vec());
            self.latest.insert(task, nested);
        } else if !error.may_have_been_applied() {
            self.latest.remove(&task);
        }
    }

    /// The writes in the order of the document. An attempt that still runs is about to be cancelled, so it is in doubt.
    pub fn list<'a>(
        &self,
        graph: &Graph,
        result_of: impl Fn(TaskId) -> &'a Value,
    ) -> Vec<NodeWrite> {
        let mut all = Vec::new();
        let tasks: BTreeSet<_> = self
            .earlier_rounds
            .keys()
            .chain(self.latest.keys())
            .collect();
        for &task in tasks {
            let step = &graph.steps[task.step];
            let item = step.for_each.is_some().then_some(task.item);
            let own = |action: &Option<String>, result| NodeWrite {
                node: step.name.to_string(),
                item,
                tool: action.as_deref().unwrap_or(&step.type_name).to_owned(),
                result,
            };
            for (action, result) in self.earlier_rounds.get(&task).into_iter().flatten() {
                all.push(own(action, Some(result.clone())));
            }
            match self.latest.get(&task) {
                None => {}
                Some(LoggedWrite::Own {
                    action,
                    is_completed,
                }) => all.push(own(action, is_completed.then(|| result_of(task).clone()))),
                Some(LoggedWrite::Nested(writes)) => {
                    let outer = match item {
                        Some(item) => format!("{}[{item}]", step.name),
                        None => step.name.to_string(),
                    };
                    all.extend(writes.iter().map(|write| NodeWrite {
                        node: format!("{outer}.{}", write.node),
                        ..write.clone()
                    }));
                }
            }
        }
        all
    }
}

/// `error` with `all` the writes of the run, in place of those of a nested workflow that it came from.
pub(super) fn with_writes_replaced(error: Error, all: Vec<NodeWrite>) -> Error {
    if all.is_empty() {
        return error;
    }
    // The nested list is found by its text, since the application's code may have put words of its own around it.
    let message = match error.writes() {
        [] => error.message().to_owned(),
        nested => error.message().replace(&describe_writes(nested), ""),
    };
    error.reworded(message).with_writes(all)
}

/// `error` with its writes listed in its message. Blank its secrets first: a result that is cut short could keep a
/// part of one.
pub(crate) fn with_writes_in_message(error: Error) -> Error {
    match error.writes() {
        [] => error,
        all => error.reworded(format_args!("{}{}", error.message(), describe_writes(all))),
    }
}

/// A line for each write. Past [`SHOWN_RESULTS`], consecutive items that ended in the same way share a line.
fn describe_writes(writes: &[NodeWrite]) -> String {
    let mut text = String::from("\nThe run's writes are not undone:");
    let (shown, rest) = writes.split_at(writes.len().min(SHOWN_RESULTS));
    for write in shown {
        text += &line_for(std::slice::from_ref(write));
        if let Some(result) = &write.result {
            // A message ends up in logs and traces.
            let result = blanked(result, None).to_string();
            text += " with ";
            text += &result[..result.floor_char_boundary(SHOWN_BYTES)];
            if result.len() > SHOWN_BYTES {
                text += "..";
            }
        }
    }
    let share_a_line = |a: &NodeWrite, b: &NodeWrite| {
        (&a.node, &a.tool, a.is_in_doubt()) == (&b.node, &b.tool, b.is_in_doubt())
            && a.item.map(|item| item + 1) == b.item
    };
    for group in rest.chunk_by(share_a_line) {
        text += &line_for(group);
    }
    text
}

/// The line for one write, or for a `group` of consecutive items.
fn line_for(group: &[NodeWrite]) -> String {
    let first = &group[0];
    let items = match first.item {
        None => String::new(),
        Some(item) if group.len() == 1 => format!(", item {item},"),
        Some(item) => format!(", items {item} to {},", item + group.len() - 1),
    };
    let outcome = if first.is_in_doubt() {
        "is in doubt: it may have been applied, so check before you repeat it"
    } else {
        "completed"
    };
    format!("\n- `{}` ({}){items} {outcome}", first.node, first.tool)
}
