//! Converts between the checker's bytes and the protocol's positions, which count lines and UTF-16 units.

use gen_lsp_types::Position;
use toolwright_check::Source;

/// The start of each line as the protocol has them: after `\n`, `\r\n` or a lone `\r`.
fn line_starts(text: &str) -> impl Iterator<Item = usize> {
    let ends = text.match_indices(['\n', '\r']);
    let ends = ends.filter(|(at, _)| !text[*at..].starts_with("\r\n"));
    std::iter::once(0).chain(ends.map(|(at, _)| at + 1))
}

/// The byte at `position`. One past the end of its line, or of the text, is that end.
pub fn offset(text: &str, position: Position) -> usize {
    let Some(start) = line_starts(text).nth(position.line as usize) else {
        return text.len();
    };
    let mut units = 0;
    for (at, c) in text[start..].char_indices() {
        units += c.len_utf16();
        if units > position.character as usize || c == '\n' || c == '\r' {
            return start + at;
        }
    }
    text.len()
}

pub fn position(source: &Source, offset: usize) -> Position {
    // A source keeps the starts of its own lines, which saves a search of all of an API's document for each place.
    let (line, start) = if source.has_carriage_returns() {
        line_starts(&source.text()[..offset])
            .enumerate()
            .last()
            .unwrap_or_default()
    } else {
        let number = source.line_of(offset);
        (number - 1, source.line_range(number).start)
    };
    let before = &source.text()[start..offset];
    // A minified document is one line of megabytes, and this test is far quicker than the count.
    let units = if before.is_ascii() {
        before.len()
    } else {
        before.encode_utf16().count()
    };
    Position::new(line as u32, units as u32)
}
