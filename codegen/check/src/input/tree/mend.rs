//! Gets a tree out of a file that is half typed, by leaving out the lines that do not parse.
//!
//! The parser stays the only judge of what does. This only tells it, by indentation, which lines belong together.

use std::sync::Arc;

use super::build::Scale;
use super::{Node, yaml};
use crate::{Diagnostic, Report, Source};

/// What may be missing at the end of the line that is being typed, the likeliest first.
const ENDINGS: [&str; 16] = [
    "", ":", "\"", "'", "]", "}", "\"]", "']", "\"}", "'}", "}}", "]}", "}]", "\"}}", "\"]}", "}}}",
];
/// Blocks that lie deeper are left out whole.
const DEEPEST: usize = 16;
/// How many lines are left out that are faulty only beside their neighbours.
const TRIES: usize = 8;

/// What can be read of `source`. All that is kept has its place, up to the end of the line that is being typed.
///
/// That line holds `marker`, if there is one. It is finished where it can be, and not left out.
pub(crate) fn mend(source: &Arc<Source>, marker: Option<&str>) -> Option<Node> {
    // JSON is YAML too, and YAML takes a key that has no value yet.
    if let Ok(root) = parse(source) {
        return Some(root);
    }
    // A source would drop some of the carriage returns that are left, and so move what follows them.
    let text = source.text().replace('\r', " ");
    let text = without_blamed_lines(mend_blocks(&text, marker, 0), parse_whole)?;
    parse(&Source::new(source.name(), &text)).ok()
}

/// Blanks each line that `parse` stops at, until it stops at none.
fn without_blamed_lines(
    mut text: String,
    parse: fn(&str) -> Result<Node, Diagnostic>,
) -> Option<String> {
    for _ in 0..TRIES {
        let Err(fault) = parse(&text) else {
            return Some(text);
        };
        let span = fault.span()?;
        let line = span.source().line_range(span.line());
        text.replace_range(line.clone(), &" ".repeat(line.len()));
    }
    None
}

/// As many blanks as `text` has bytes, with its line ends. In its place, they leave all else in a file where it was.
pub(crate) fn blanks(text: &str) -> String {
    text.bytes()
        .map(|byte| if byte == b'\n' { '\n' } else { ' ' })
        .collect()
}

fn parse(source: &Arc<Source>) -> Result<Node, Diagnostic> {
    yaml::parse(source, Scale::Config, &mut Report::default())
}

fn parse_whole(text: &str) -> Result<Node, Diagnostic> {
    parse(&Source::new("", text))
}

/// An alias is read as a word, since its anchor may be in another part.
fn parse_part(text: &str) -> Result<Node, Diagnostic> {
    parse_whole(&text.replace('*', "_"))
}

/// Whether `block` can stand by itself as entries of a mapping, or as items of a list.
fn is_sound(block: &str) -> bool {
    parse_part(block).is_ok_and(|root| root.as_text().is_none())
}

fn mend_blocks(text: &str, marker: Option<&str>, depth: usize) -> String {
    let mut mended = String::with_capacity(text.len());
    for block in blocks(text) {
        if is_sound(block) {
            mended += block;
        } else if depth < DEEPEST {
            mended += &mend_block(block, marker, depth);
        } else {
            mended += &blanks(block);
        }
    }
    mended
}

fn mend_block(block: &str, marker: Option<&str>, depth: usize) -> String {
    let indent = indentation(block);
    // Without its dash, an item's first key is a line like its others.
    if block[indent..].starts_with("- ") {
        let undashed = format!("{} {}", &block[..indent], &block[indent + 1..]);
        let mut mended = mend_blocks(&undashed, marker, depth + 1);
        mended.replace_range(indent..indent + 1, "-");
        return without_blamed_lines(mended, parse_part).unwrap_or_else(|| blanks(block));
    }
    let (head, body) = block.split_at(block.find('\n').unwrap_or(block.len()));
    let mended_body = without_blamed_lines(mend_blocks(body, marker, depth + 1), parse_part);
    let is_being_typed = marker.is_some_and(|marker| head.contains(marker));
    let endings = if is_being_typed { &ENDINGS[..] } else { &[""] };
    let finished = |body: &str| {
        let mut tries = endings.iter().map(|end| format!("{head}{end}{body}"));
        tries.find(|text| is_sound(text))
    };
    mended_body
        .and_then(|body| finished(&body))
        .or_else(|| finished(&blanks(body)))
        .unwrap_or_else(|| blanks(block))
}

fn indentation(line: &str) -> usize {
    line.len() - line.trim_start_matches(' ').len()
}

/// Each line with those under it that are indented further. Blank lines and comments go with the block above them.
fn blocks(text: &str) -> Vec<&str> {
    let (mut blocks, mut start, mut at) = (Vec::new(), 0, 0);
    let mut open_indent = None;
    for line in text.split_inclusive('\n') {
        let content = line.trim_start();
        let indent = indentation(line);
        let goes_on = content.is_empty()
            || content.starts_with('#')
            || open_indent.is_some_and(|open| indent > open)
            || (open_indent == Some(indent) && content.starts_with([']', '}']));
        if !goes_on {
            blocks.push(&text[start..at]);
            (start, open_indent) = (at, Some(indent));
        }
        at += line.len();
    }
    blocks.push(&text[start..]);
    blocks
}
