//! Joins the text of the output nodes in the graph's order, whatever the order in which they run.

use std::collections::{BTreeMap, VecDeque};

use serde_json::Value;
use toolwright_plan::workflow::Graph;

use super::TaskId;
use crate::flow::workflow::builtin::as_text;
use crate::value::ExactJson;

pub(super) struct AnswerText {
    /// The answer so far.
    text: String,
    /// The output steps whose text is not all in the answer yet. The first one has its turn.
    turns: VecDeque<usize>,
    /// The item of that first step whose turn it is.
    item: usize,
    parts: BTreeMap<TaskId, AnswerPart>,
}

/// What one task adds to the answer.
#[derive(Default)]
struct AnswerPart {
    /// The text that is not in the answer yet.
    pending: String,
    /// Whether the text stays out of the answer until the part is complete, even in its turn.
    must_wait: bool,
    is_complete: bool,
}

impl AnswerText {
    pub fn new(graph: &Graph) -> Self {
        let is_output = |step: &usize| graph.steps[*step].is_output;
        Self {
            text: String::new(),
            turns: graph.order.iter().copied().filter(is_output).collect(),
            item: 0,
            parts: BTreeMap::new(),
        }
    }

    pub fn push(&mut self, task: TaskId, text: String, must_wait: bool) {
        let part = self.parts.entry(task).or_default();
        part.must_wait = must_wait;
        if part.pending.is_empty() {
            part.pending = text;
        } else {
            part.pending.push_str(&text);
        }
    }

    /// Notes that the task has no more to say.
    pub fn complete(&mut self, task: TaskId) {
        self.parts.entry(task).or_default().is_complete = true;
    }

    /// Drops the pending text of an attempt that has failed, and gives its length.
    pub fn discard(&mut self, task: TaskId) -> usize {
        match self.parts.remove(&task) {
            Some(part) => part.pending.len(),
            None => 0,
        }
    }

    /// Moves all the text whose turn has come into the answer, and gives what was added.
    pub fn advance(&mut self, has_ended: impl Fn(usize) -> bool) -> &str {
        let start = self.text.len();
        while let Some(&step) = self.turns.front() {
            let task = TaskId {
                step,
                item: self.item,
            };
            match self.parts.get_mut(&task) {
                Some(part) if part.is_complete => {
                    self.text.push_str(&part.pending);
                    self.parts.remove(&task);
                    self.item += 1;
                }
                Some(part) => {
                    if !part.must_wait {
                        self.text.push_str(&part.pending);
                        part.pending.clear();
                    }
                    break;
                }
                None if has_ended(step) => {
                    self.turns.pop_front();
                    self.item = 0;
                }
                None => break,
            }
        }
        &self.text[start..]
    }

    pub fn take(&mut self) -> String {
        std::mem::take(&mut self.text)
    }
}

/// What an output node says if it has streamed nothing: its only output, its output `text`, or else its whole result.
pub(super) fn text_of_result(result: &ExactJson, says_an_output: bool) -> String {
    if says_an_output && let Value::Object(outputs) = &result.tree {
        let output = match outputs.len() {
            0 => return String::new(),
            1 => outputs.iter().next(),
            _ => outputs.get_key_value("text"),
        };
        if let Some((name, value)) = output {
            return as_text(value, result.numerals.member(name));
        }
    }
    as_text(&result.tree, &result.numerals)
}
