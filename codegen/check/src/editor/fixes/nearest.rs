//! Finds the text that a correction is meant to replace.
//!
//! A diagnostic's place is often more or less than that: all of `$.data.itms` for `items`, or `email` for `u.email`.

use crate::Span;

/// Edit distance is quadratic, and a longer text is no misspelling.
const LONGEST: usize = 300;

/// The runs of whole words in and around `span` that `text` could replace.
///
/// A part of `span` that the fault's `message` quotes comes first, and then the most alike.
pub(super) fn places(span: &Span, text: &str, message: &str) -> Vec<Span> {
    let (source, own) = (span.source(), span.range());
    if own.len() > LONGEST || text.len() > LONGEST {
        return Vec::new();
    }
    let whole = source.text();
    let is_joined = |c: char| is_in_word(c) || "{}.:$\"".contains(c);
    let near = source
        .span(own.start.saturating_sub(text.len())..own.end + text.len())
        .range();
    let start = near.start
        + whole[near.start..own.start]
            .trim_end_matches(is_joined)
            .len();
    let end = near.end - whole[own.end..near.end].trim_start_matches(is_joined).len();
    let is_edge = |at: &usize| {
        whole.is_char_boundary(*at)
            && !(whole[..*at].ends_with(is_in_word) && whole[*at..].starts_with(is_in_word))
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
            let is_named = is_inside && quoted.contains(&old);
            let is_near = is_around || is_named || (is_inside && old.len() <= 2 * text.len() + 2);
            if is_near && old != text && old.trim() == old && old.matches('"').count() % 2 == 0 {
                let distance = strsim::osa_distance(&old.to_lowercase(), &text.to_lowercase());
                ranked.push((
                    (!is_named, distance, old.len().abs_diff(own.len())),
                    from..to,
                ));
            }
        }
    }
    ranked.sort_by_key(|(rank, _)| *rank);
    ranked
        .into_iter()
        .map(|(_, range)| source.span(range))
        .collect()
}

/// The empty place after the last name in `span`.
pub(super) fn end_of_name(span: &Span) -> Span {
    let end = span.range().start + span.text().trim_end_matches(|c| !is_in_word(c)).len();
    span.source().span(end..end)
}

fn is_in_word(c: char) -> bool {
    c.is_alphanumeric() || c == '_'
}
