//! Keeps track of a run's writes, so that its error can say what must not be done again.

use std::collections::BTreeMap;
use std::fmt::Write;

use serde_json::Value;
use toolwright_plan::workflow::Step;

use super::task::Task;
use crate::flow::workflow::compiled::Program;
use crate::{Error, NodeWrite, ToolContext};

/// How many results a message shows, and how much of each. [`Error::writes`] has them all.
const SHOWN_RESULTS: usize = 100;
const SHOWN_BYTES: usize = 500;

/// The tasks that may have written, by step and item.
#[derive(Default)]
pub(super) struct Writes(BTreeMap<(usize, usize), Entry>);

enum Entry {
    /// It runs, or has failed with an unknown outcome. It holds the name of the tool or the node's type.
    InDoubt(String),
    Completed(String),
    /// It is a workflow that failed after these writes of its own.
    Inside(Vec<NodeWrite>),
}

impl Writes {
    /// Notes an attempt that starts, unless it is known only to read.
    pub fn begin(&mut self, program: &Program, task: &Task, cx: &ToolContext) {
        let step = &program.graph.steps[task.step];
        if step.read_only {
            return;
        }
        let mut tool = &*step.type_name;
        if program.runners[task.step].calls_by_name() {
            tool = task
                .inputs
                .tree
                .get("action")
                .and_then(Value::as_str)
                .unwrap_or(tool);
            if cx
                .registry()
                .get(tool)
                .is_some_and(|called| called.is_read_only())
            {
                return;
            }
        }
        self.0
            .insert((task.step, task.item), Entry::InDoubt(tool.to_owned()));
    }

    pub fn complete(&mut self, step: usize, item: usize) {
        if let Some(entry) = self.0.get_mut(&(step, item))
            && let Entry::InDoubt(tool) = entry
        {
            *entry = Entry::Completed(std::mem::take(tool));
        }
    }

    /// A call that failed says itself what it may have done.
    pub fn fail(&mut self, step: usize, item: usize, error: &Error) {
        if !error.writes().is_empty() {
            self.0
                .insert((step, item), Entry::Inside(error.writes().to_vec()));
        } else if !error.may_have_been_applied() {
            self.0.remove(&(step, item));
        }
    }

    /// All of them, in the order of the document. A task that still runs is about to be cancelled, and so is in doubt.
    pub fn list<'a>(
        &self,
        steps: &[Step],
        result_of: impl Fn(usize, usize) -> &'a Value,
    ) -> Vec<NodeWrite> {
        let mut all = Vec::new();
        for (&(step, item), entry) in &self.0 {
            let (node, index) = (
                &*steps[step].name,
                steps[step].for_each.is_some().then_some(item),
            );
            let own = |tool: &String, result| NodeWrite {
                node: node.into(),
                item: index,
                tool: tool.clone(),
                result,
            };
            match entry {
                Entry::InDoubt(tool) => all.push(own(tool, None)),
                Entry::Completed(tool) => all.push(own(tool, Some(result_of(step, item).clone()))),
                Entry::Inside(inner) => {
                    let outer =
                        index.map_or_else(|| node.to_owned(), |index| format!("{node}[{index}]"));
                    let within = |write: &NodeWrite| NodeWrite {
                        node: format!("{outer}.{}", write.node),
                        ..write.clone()
                    };
                    all.extend(inner.iter().map(within));
                }
            }
        }
        all
    }
}

/// `error` with `all` the run's writes. If it came from a workflow inside, it no longer lists those of that one.
pub(super) fn replaced(error: &Error, all: Vec<NodeWrite>) -> Error {
    if all.is_empty() {
        return error.clone();
    }
    let message = match error.writes() {
        [] => error.message().to_owned(),
        inner => error.message().replace(&account(inner), ""),
    };
    error.reworded(message).with_writes(all)
}

/// `error`, with its writes in its message too.
pub(super) fn described(error: Error) -> Error {
    match error.writes() {
        [] => error,
        all => error.reworded(format_args!("{}{}", error.message(), account(all))),
    }
}

/// A line for each write. Past [`SHOWN_RESULTS`], items in a row that ended alike share one.
fn account(writes: &[NodeWrite]) -> String {
    let mut text = String::from("\nThe run's writes are not undone:");
    let (first, rest) = writes.split_at(writes.len().min(SHOWN_RESULTS));
    for write in first {
        text += &line(std::slice::from_ref(write));
        if let Some(result) = &write.result {
            let result = result.to_string();
            let shown = &result[..result.floor_char_boundary(SHOWN_BYTES)];
            let _ = write!(
                text,
                " with {shown}{}",
                if shown.len() < result.len() { ".." } else { "" }
            );
        }
    }
    let follows = |a: &NodeWrite, b: &NodeWrite| {
        (&a.node, &a.tool, a.is_in_doubt()) == (&b.node, &b.tool, b.is_in_doubt())
            && a.item.map(|item| item + 1) == b.item
    };
    for alike in rest.chunk_by(follows) {
        text += &line(alike);
    }
    text
}

fn line(alike: &[NodeWrite]) -> String {
    let NodeWrite { node, tool, .. } = &alike[0];
    let items = match alike[0].item {
        None => String::new(),
        Some(item) if alike.len() == 1 => format!(", item {item},"),
        Some(first) => format!(", items {first} to {},", first + alike.len() - 1),
    };
    let outcome = if alike[0].is_in_doubt() {
        "is in doubt: it may have been applied, so check before you repeat it"
    } else {
        "completed"
    };
    format!("\n- `{node}` ({tool}){items} {outcome}")
}
