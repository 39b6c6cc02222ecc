//! Blanks a run's sensitive values wherever its trace repeats them.

use aho_corasick::{AhoCorasick, MatchKind};
use serde_json::Value;

use crate::error::{REDACTED, blanked};

/// A run may have thousands of such values and of results, so it looks for all at once.
pub(super) enum Blanker {
    Nothing,
    Values(AhoCorasick),
    /// There are too many values to look for.
    Everything,
}

impl Blanker {
    pub fn of(values: &[String]) -> Self {
        if values.is_empty() {
            return Self::Nothing;
        }
        let values = values.iter().filter(|value| !value.is_empty());
        let built = AhoCorasick::builder()
            .match_kind(MatchKind::LeftmostLongest)
            .build(values);
        built.map_or(Self::Everything, Self::Values)
    }

    /// Blanks the data of a trace's `entry`, and of the entries inside it.
    pub fn blank_entry(&self, entry: &mut Value) {
        for key in ["inputs", "result", "error"] {
            if let Some(value) = entry.get_mut(key) {
                self.blank(value);
            }
        }
        let inner = entry.get_mut("nodes").and_then(Value::as_array_mut);
        inner
            .into_iter()
            .flatten()
            .for_each(|entry| self.blank_entry(entry));
    }

    fn blank(&self, value: &mut Value) {
        let values = match self {
            Self::Nothing => return,
            Self::Values(values) => values,
            Self::Everything => return *value = REDACTED.into(),
        };
        let without = |text: &str| blanked(text, values.find_iter(text).map(|found| found.range()));
        let changed = match value {
            Value::String(text) => without(text),
            Value::Number(number) => without(&number.to_string()),
            Value::Array(items) => return items.iter_mut().for_each(|item| self.blank(item)),
            Value::Object(members) => return members.values_mut().for_each(|one| self.blank(one)),
            Value::Null | Value::Bool(_) => None,
        };
        if let Some(changed) = changed {
            *value = changed.into();
        }
    }
}
