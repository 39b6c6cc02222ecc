//! Reads and checks a node's `repeat`.

use std::time::Duration;

use toolwright_plan::workflow::{LONGEST_WAIT, Repeat};

use super::RepeatDraft;
use super::document::given;
use super::graph::condition;
use super::scope::ValueScope;
use crate::Report;
use crate::input::tree::{Key, Node, Shape};

const KEYS: &[Key] = &[
    Key::required(
        "until",
        Shape::Text,
        "One expression, in which the node's own name is its latest result.",
    ),
    Key::optional(
        "every",
        Shape::Number,
        "The seconds between two rounds; 1 by default.",
    ),
    Key::required(
        "max",
        Shape::Count(1, Repeat::MOST as u64),
        "The most rounds. After them the node fails.",
    ),
];

pub(super) const REPEAT: Key = Key::optional(
    "repeat",
    Shape::Table(&[KEYS]),
    "Runs the node again until a condition holds.",
);

pub(super) fn read_repeat(node: &Node, report: &mut Report) -> Option<RepeatDraft> {
    if node.as_map().is_none() {
        let help = "write `repeat: {until: \"{{ .. }}\", every: 60, max: 10}`";
        report.push(node.mismatch("repeat", "a mapping").help(help));
        return None;
    }
    let table = node.table("`repeat`", &[KEYS], report)?;
    let mut every = Repeat::EVERY;
    if let Some(written) = table.get("every") {
        match written.as_number().and_then(|number| number.as_f64()) {
            Some(seconds) if (0.0..=f64::from(LONGEST_WAIT)).contains(&seconds) => {
                every = Duration::from_secs_f64(seconds);
            }
            _ => {
                let fault = written.mismatch("every", "a number of seconds, at most a year");
                report.push(fault.help("write it with no unit, such as `60` or `0.5`"));
            }
        }
    }
    Some(RepeatDraft {
        // Without it a mistake has been reported, and `until` is still worth checking.
        max: table.count("max", report).map_or(1, |max| max.value as u32),
        until: given(table.get("until")?),
        every,
    })
}

impl ValueScope<'_, '_> {
    /// Checks a `repeat`. Its condition is the one place where a node can read itself.
    pub fn repeat(&mut self, draft: &RepeatDraft) -> Repeat {
        let read_before = std::mem::take(&mut self.reads);
        self.is_in_until = true;
        let until = condition(&draft.until, "`until`", self);
        self.is_in_until = false;
        let own = self.step;
        self.reads.retain(|&step| Some(step) != own);
        self.reads.extend(read_before);
        Repeat {
            until,
            every: draft.every,
            max: draft.max,
        }
    }
}
