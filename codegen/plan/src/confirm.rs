//! The question of `confirm`: text with `{param}` placeholders. Any other brace is text.

use std::ops::Range;

/// Where each placeholder is, with its braces, and the name in it.
pub fn placeholders(question: &str) -> impl Iterator<Item = (Range<usize>, &str)> {
    question.match_indices('{').filter_map(|(start, _)| {
        let (name, _) = question[start + 1..].split_once('}')?;
        let is_name = !name.is_empty() && !name.contains(|c: char| c.is_whitespace() || c == '{');
        is_name.then_some((start..start + name.len() + 2, name))
    })
}
