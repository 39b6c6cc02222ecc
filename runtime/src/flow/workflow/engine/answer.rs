//! Joins the output nodes' streams in the graph's order, whatever the order in which they run.

use std::collections::{HashMap, VecDeque};

use toolwright_plan::workflow::Graph;

use crate::core::node::{NodeContext, Values};
use crate::flow::workflow::builtin::as_text;
use crate::value::ExactJson;

pub(super) struct Answer {
    pub text: String,
    /// The output steps whose text is not all in `text` yet.
    turns: VecDeque<usize>,
    /// The item of the first of those whose turn it is, and how much of its text has been taken.
    item: usize,
    taken: usize,
    parts: HashMap<(usize, usize), Part>,
}

enum Part {
    Streaming(NodeContext),
    Whole(String),
}

impl Answer {
    pub fn new(graph: &Graph) -> Self {
        let turns = graph
            .order
            .iter()
            .copied()
            .filter(|&step| graph.steps[step].is_output)
            .collect();
        Self {
            text: String::new(),
            turns,
            item: 0,
            taken: 0,
            parts: HashMap::new(),
        }
    }

    /// Lets a task's text out as it comes. That of a task which is not opened waits until it is closed.
    pub fn open(&mut self, step: usize, item: usize, ctx: NodeContext) {
        self.parts.insert((step, item), Part::Streaming(ctx));
    }

    /// A task that has failed says nothing.
    pub fn pass(&mut self, step: usize, item: usize) {
        self.parts.insert((step, item), Part::Whole(String::new()));
    }

    /// A node that streamed nothing says its result: its `text`, its only output, or else all of it.
    pub fn close(
        &mut self,
        step: usize,
        item: usize,
        ctx: &NodeContext,
        result: &ExactJson,
        has_outputs: bool,
    ) {
        if !ctx.emitted().streams {
            let output = match result.tree.as_object().filter(|_| has_outputs) {
                Some(outputs) if outputs.len() <= 1 => outputs.iter().next(),
                Some(outputs) => outputs.get_key_value("text"),
                None => None,
            };
            ctx.emit_stream(match output {
                Some((name, value)) => as_text(value, result.numerals.member(name)),
                None if has_outputs && result.tree.as_object().is_some_and(Values::is_empty) => {
                    String::new()
                }
                None => as_text(&result.tree, &result.numerals),
            });
        }
        self.parts.insert(
            (step, item),
            Part::Whole(std::mem::take(&mut ctx.emitted().text)),
        );
    }

    /// Takes all the text whose turn has come, and gives what is new.
    pub fn advance(&mut self, has_ended: impl Fn(usize) -> bool) -> &str {
        let start = self.text.len();
        while let Some(&step) = self.turns.front() {
            match self.parts.get(&(step, self.item)) {
                Some(Part::Streaming(ctx)) => {
                    let emitted = ctx.emitted();
                    self.text.push_str(&emitted.text[self.taken..]);
                    self.taken = emitted.text.len();
                    break;
                }
                Some(Part::Whole(text)) => {
                    self.text.push_str(&text[self.taken..]);
                    self.parts.remove(&(step, self.item));
                    (self.item, self.taken) = (self.item + 1, 0);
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
}
