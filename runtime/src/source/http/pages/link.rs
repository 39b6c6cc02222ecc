//! The `Link` header of RFC 8288.

use percent_encoding::{AsciiSet, CONTROLS, percent_encode};
use reqwest::header::{HeaderMap, LINK};

/// Beside all bytes past ASCII. A tab is a blank between the parts of a link.
const ENCODED: &AsciiSet = &CONTROLS.remove(b'\t');

/// The target of the link whose `rel` is `next`.
pub(super) fn next(headers: &HeaderMap) -> Option<String> {
    for header in headers.get_all(LINK) {
        // Servers put other bytes than ASCII into titles and into URLs. Encoded, they go back as they came.
        let text = percent_encode(header.as_bytes(), ENCODED).to_string();
        for link in split(&text, ',') {
            let parts = split(link, ';');
            if let [target, params @ ..] = &parts[..]
                && params.iter().any(|param| says_next(param))
            {
                return Some(
                    target
                        .trim()
                        .trim_start_matches('<')
                        .trim_end_matches('>')
                        .to_owned(),
                );
            }
        }
    }
    None
}

fn says_next(param: &str) -> bool {
    let Some((name, value)) = param.split_once('=') else {
        return false;
    };
    let mut relations = value.split([' ', '\t', '"', '\'', ',']);
    name.trim().eq_ignore_ascii_case("rel")
        && relations.any(|word| word.eq_ignore_ascii_case("next"))
}

/// Splits at each `separator` that is in no `<target>` and no `"string"`.
fn split(text: &str, separator: char) -> Vec<&str> {
    let (mut parts, mut start, mut closer) = (Vec::new(), 0, None);
    let mut characters = text.char_indices();
    while let Some((at, character)) = characters.next() {
        match (closer, character) {
            (Some('"'), '\\') => _ = characters.next(),
            (Some(expected), _) if character == expected => closer = None,
            (None, '<') => closer = Some('>'),
            (None, '"') => closer = Some('"'),
            (None, _) if character == separator => {
                parts.push(&text[start..at]);
                start = at + 1;
            }
            _ => {}
        }
    }
    parts.push(&text[start..]);
    parts
}
