//! The question of `confirm`: text with `{param}` placeholders. Any other brace is text.

use std::ops::Range;

/// Where each placeholder is, with its braces, and the name in it. A workflow's `{{ param }}` is one too.
pub fn placeholders(question: &str) -> impl Iterator<Item = (Range<usize>, &str)> {
    question.match_indices('{').filter_map(|(start, _)| {
        let (inside, after) = question[start + 1..].split_once('}')?;
        let name = inside.trim();
        let is_name = !name.is_empty() && !name.contains(|c: char| c.is_whitespace() || c == '{');
        let doubled = usize::from(question[..start].ends_with('{') && after.starts_with('}'));
        is_name.then_some((start - doubled..start + inside.len() + 2 + doubled, name))
    })
}
