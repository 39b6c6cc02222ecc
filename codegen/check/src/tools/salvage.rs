//! Keeps the sound tools of a file whose YAML does not parse, by blanking out the entries that are to blame.

use std::ops::Range;
use std::sync::Arc;

use super::{FILE, Found, Scope, read_file};
use crate::engine::Mode;
use crate::input::tree::{self, Node, blanks};
use crate::{Diagnostic, Report, Source};

/// How often the whole file is parsed again. Each try after the first follows an alias whose anchor is missing.
const TRIES: usize = 8;

/// Reads what it can of a tools file whose syntax error has been reported.
pub(crate) fn salvage(source: &Arc<Source>, scope: &mut Scope, found: &mut Found) {
    found.refused.add_text(source.text());
    let mut text = source.text().to_owned();
    let faults = blank_unparsable_entries(source, &mut text);
    let root = without_blamed_entries(source, &mut text);
    if matches!(scope.mode, Mode::Editor(_)) {
        // One tool that is half typed must not hide the others' mistakes. Its own has been reported.
        faults
            .into_iter()
            .skip(1)
            .for_each(|fault| scope.report.push(fault));
        let root = root.or_else(|| tree::mend(&Source::new(source.name(), &text), None));
        if let Some(root) = root.filter(|root| root.as_map().is_some()) {
            read_file(&root, scope, found);
        }
    } else if let Some(root) = root {
        // Where an entry ends is a guess in such a file, so a further error could be a false one.
        let report = std::mem::take(&mut scope.report);
        read_file(&root, scope, found);
        scope.report = report;
    }
}

/// Gives the syntax error of each. A parser may notice an open quote only in a later entry, so each is tried alone.
fn blank_unparsable_entries(source: &Arc<Source>, text: &mut String) -> Vec<Diagnostic> {
    let mut faults = Vec::new();
    for entry in entries(source.text()) {
        if let Err(fault) = parse(source, &text[entry.clone()])
            && !fault.message().contains("unknown anchor")
        {
            let inside = fault.span().map(|span| span.range()).unwrap_or_default();
            faults
                .push(fault.at(&source.span(entry.start + inside.start..entry.start + inside.end)));
            blank(text, &entry);
        }
    }
    faults
}

fn without_blamed_entries(source: &Source, text: &mut String) -> Option<Node> {
    let entries = entries(source.text());
    for _ in 0..TRIES {
        match parse(source, text) {
            Ok(root) => return Some(root),
            Err(fault) => {
                let at = fault.span()?.range().start;
                blank(text, entries.iter().find(|entry| entry.contains(&at))?);
            }
        }
    }
    None
}

/// Parses `text` as if it were in the file of `source`.
fn parse(source: &Source, text: &str) -> Result<Node, Diagnostic> {
    let mut report = Report::default();
    let root = tree::parse(&Source::new(source.name(), text), &mut report);
    // The mistake that leaves no tree is the last to be reported.
    root.ok_or_else(|| report.diagnostics()[report.diagnostics().len() - 1].clone())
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
    text.replace_range(entry.clone(), &blanks(&text[entry.clone()]));
}
