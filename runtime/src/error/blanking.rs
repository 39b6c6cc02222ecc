//! Takes secrets out of a text.

use std::ops::Range;

/// What stands in the place of a value that is left out.
pub(crate) const REDACTED: &str = "[redacted]";

/// A shorter text is a part of too many words to be blanked wherever it is found.
pub(super) const SHORTEST_SECRET: usize = 4;

/// `text` with the secrets at `places` blanked, or `None` if there is none. A short one counts only as a whole word.
pub(crate) fn blanked(text: &str, places: impl Iterator<Item = Range<usize>>) -> Option<String> {
    let (mut kept, mut done) = (String::new(), 0);
    for place in places.filter(|place| !place.is_empty()) {
        let is_in_word = text[..place.start].ends_with(char::is_alphanumeric)
            || text[place.end..].starts_with(char::is_alphanumeric);
        if place.len() >= SHORTEST_SECRET || !is_in_word {
            kept.extend([&text[done..place.start], REDACTED]);
            done = place.end;
        }
    }
    (done > 0).then(|| kept + &text[done..])
}
