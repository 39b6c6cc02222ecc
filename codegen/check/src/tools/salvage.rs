//! Keeps the sound tools of a file whose YAML does not parse, by blanking out the entries that are to blame.

use std::ops::Range;
use std::sync::Arc;

use super::{FILE, Found, Scope, read_file};
use crate::input::tree::{self, Node};
use crate::{Report, Source};

/// How often the whole file is parsed again. Each try after the first follows an alias whose anchor is missing.
const TRIES: usize = 8;

/// Reads what it can of a tools file whose syntax error has been reported.
pub(crate) fn salvage(source: &Arc<Source>, scope: &mut Scope, found: &mut Found) {
    found.refused.add_text(source.text());
    let Some(root) = without_unparsable_entries(source) else {
        return;
    };
    // Where an entry ends is a guess in such a file, so a further error could be a false one.
    let report = std::mem::take(&mut scope.report);
    read_file(&root, scope, found);
    scope.report = report;
}

fn without_unparsable_entries(source: &Source) -> Option<Node> {
    let mut text = source.text().to_owned();
    let entries = entries(&text);
    // A parser may notice an open quote only in a later entry, so each is tried alone first.
    for entry in &entries {
        if let Err(fault) = parse(source, &text[entry.clone()])
            && !fault.to_string().contains("unknown anchor")
        {
            blank(&mut text, entry);
        }
    }
    for _ in 0..TRIES {
        match parse(source, &text) {
            Ok(root) => return Some(root),
            Err(report) => {
                let at = report.diagnostics().last()?.span()?.range().start;
                blank(&mut text, entries.iter().find(|entry| entry.contains(&at))?);
            }
        }
    }
    None
}

/// Parses `text` as if it were in the file of `source`.
fn parse(source: &Source, text: &str) -> Result<Node, Report> {
    let mut report = Report::default();
    tree::parse(&Source::new(source.name(), text), &mut report).ok_or(report)
}

/// The bytes of each item of the block list under `tools:`. A line that is indented wrongly stays with the item above it.
fn entries(text: &str) -> Vec<Range<usize>> {
    let mut entries: Vec<Range<usize>> = Vec::new();
    let mut is_under_tools = false;
    let mut list_indent = None;
    let mut end = 0;
    for line in text.split_inclusive('\n') {
        let start = end;
        end += line.len();
        if let Some(key) = key_of_file(line) {
            is_under_tools = key == "tools";
            continue;
        }
        if !is_under_tools {
            continue;
        }
        let content = line.trim_start_matches(' ');
        let indent = line.len() - content.len();
        let is_item = content.split_whitespace().next() == Some("-");
        if is_item && *list_indent.get_or_insert(indent) == indent {
            entries.push(start..end);
        } else if let Some(entry) = entries.last_mut() {
            entry.end = end;
        }
    }
    entries
}

/// The key at the top of a tools file with which `line` starts.
fn key_of_file(line: &str) -> Option<&str> {
    let (key, _) = line.split_once(':')?;
    let is_known = FILE.iter().any(|known| match known.prefix() {
        Some(prefix) => key.starts_with(prefix),
        None => key == known.name,
    });
    is_known.then_some(key)
}

/// Puts spaces in place of `entry`, so that all else keeps its position.
fn blank(text: &mut String, entry: &Range<usize>) {
    let spaces: String = text[entry.clone()]
        .bytes()
        .map(|byte| if byte == b'\n' { '\n' } else { ' ' })
        .collect();
    text.replace_range(entry.clone(), &spaces);
}
