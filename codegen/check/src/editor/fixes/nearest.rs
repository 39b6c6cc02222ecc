//! Finds the text that a correction is meant to replace.
//!
//! A diagnostic's place is often more or less than that: all of `$.data.itms` for `items`, or `email` for `u.email`.

use crate::Span;

/// Edit distance is quadratic, and a longer text is no misspelling.
const LONGEST: usize = 300;

/// The run of whole words in or around `span` that `text` replaces.
///
/// For a plain name, that is the part of `span` which the fault's `message` quotes. Otherwise it is the most alike.
pub(super) fn replaced(span: &Span, text: &str, message: &str) -> Option<Span> {
    let (source, own) = (span.source(), span.range());
    if own.len() > LONGEST || text.len() > LONGEST {
        return None;
    }
    let whole = source.text();
    // Punctuation beside the place goes only if `text` brings it back.
    let is_joined = |c: char| is_in_word(c) || ("{}.:$\"".contains(c) && text.contains(c));
    let near = source
        .span(own.start.saturating_sub(text.len())..own.end + text.len())
        .range();
    let before = &whole[near.start..own.start];
    // A filter is written with its bar, and never replaces the one before it.
    let kept = if text.starts_with('|') {
        before.trim_end_matches([' ', '|'])
    } else {
        before.trim_end_matches(is_joined)
    };
    let start = near.start + kept.len();
    let end = near.end - whole[own.end..near.end].trim_start_matches(is_joined).len();
    let is_edge = |at: &usize| {
        let Some((before, after)) = whole.split_at_checked(*at) else {
            return false;
        };
        // The letter of an escape belongs to no word.
        let follows_escape = ["\\n", "\\r", "\\t"]
            .iter()
            .any(|escape| before.ends_with(escape));
        let is_inside_word = before.ends_with(is_in_word) && after.starts_with(is_in_word);
        (follows_escape || !is_inside_word) && !before.ends_with('\\')
    };
    let edges: Vec<_> = (start..=end).filter(is_edge).collect();

    let quoted: Vec<_> = message.split(['`', '"']).skip(1).step_by(2).collect();
    let mut ranked = Vec::new();
    for (index, &from) in edges.iter().enumerate() {
        for &to in &edges[index + 1..] {
            let old = &whole[from..to];
            let is_around = from <= own.start && own.end <= to;
            let is_inside =
                !is_around && own.start <= from && to <= own.end && old.contains(is_in_word);
            let is_named = is_inside && quoted.contains(&old) && text.chars().all(is_in_word);
            let starts_alike = old.starts_with(is_in_word) == text.starts_with(is_in_word);
            let is_near = (from..to) == own
                || is_named
                || (starts_alike
                    && (is_around || (is_inside && old.len() <= 2 * text.len() + 2))
                    && is_balanced(old));
            if is_near && old != text && old.trim() == old {
                let distance = strsim::osa_distance(&old.to_lowercase(), &text.to_lowercase());
                ranked.push((
                    (!is_named, distance, old.len().abs_diff(own.len())),
                    from..to,
                ));
            }
        }
    }
    let (_, best) = ranked.into_iter().min_by_key(|(rank, _)| *rank)?;
    Some(source.span(best))
}

/// The value on the line of `span`: what follows its key or its dash, up to any comment.
pub(super) fn value_on_line(span: &Span) -> Option<Span> {
    let line = span.source().span(span.source().line_range(span.line()));
    let (key, value) = line
        .text()
        .split_once(": ")
        .or(line.text().split_once("- "))?;
    // Inside brackets, the rest of the line is more than the value.
    if key.contains(['{', '[']) {
        return None;
    }
    let start = line.range().end - value.trim_start().len();
    let length = value.split(" #").next()?.trim().len();
    Some(span.source().span(start..start + length))
}

/// The empty place after the last name in `span`.
pub(super) fn end_of_name(span: &Span) -> Span {
    let end = span.range().start + span.text().trim_end_matches(|c| !is_in_word(c)).len();
    span.source().span(end..end)
}

fn is_in_word(c: char) -> bool {
    c.is_alphanumeric() || c == '_'
}

/// Whether it closes each quote and bracket that it opens.
fn is_balanced(text: &str) -> bool {
    let count = |c: char| text.matches(c).count();
    count('"') % 2 == 0
        && [('{', '}'), ('(', ')'), ('[', ']')]
            .iter()
            .all(|&(open, close)| count(open) == count(close))
}
