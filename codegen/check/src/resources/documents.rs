//! Documents for a vector store, as JSON Lines: one document a line.

use std::collections::HashMap;
use std::sync::Arc;

use serde_json::Value;
use toolwright_plan::StoredDocument;

use crate::input::files::DATA_BYTES;
use crate::input::tree::{self, Key, Node, Shape, Text};
use crate::{Diagnostic, Files, Report, Source, Span};

/// A file in another format has a mistake on every line.
const MOST_FAULTY_LINES: usize = 10;

const KEYS: &[Key] = &[
    Key::optional(
        "id",
        Shape::Text,
        "Unique in the store; the document's number unless it is given.",
    ),
    Key::required("text", Shape::Text, "What is searched."),
    Key::optional("metadata", Shape::Map(&Shape::Any), "What filters see."),
];

pub(super) fn read(paths: &[Text], files: &mut Files, report: &mut Report) -> Vec<StoredDocument> {
    let mut documents = Vec::new();
    let mut ids = HashMap::new();
    for path in paths {
        if !super::is_path(path, report) {
            continue;
        }
        let Some(source) = files.read(&path.path(), DATA_BYTES, Some(path.span()), report) else {
            continue;
        };
        read_lines(&source, &mut ids, &mut documents, report);
    }
    documents.into_iter().map(|line| line.document).collect()
}

/// A line of a documents file.
pub struct DocumentLine {
    /// If the line has no `id`, the document's is its number.
    pub document: StoredDocument,
    /// Whether the line has an `id`.
    pub has_own_id: bool,
}

/// The documents of one JSON Lines file.
pub fn documents_in(source: &Arc<Source>, report: &mut Report) -> Vec<DocumentLine> {
    let mut documents = Vec::new();
    read_lines(source, &mut HashMap::new(), &mut documents, report);
    documents
}

fn read_lines(
    source: &Arc<Source>,
    ids: &mut HashMap<String, Span>,
    documents: &mut Vec<DocumentLine>,
    report: &mut Report,
) {
    let lines =
        (1..=source.line_of(source.text().len())).map(|line| source.span(source.line_range(line)));
    let mut faulty = 0;
    for line in lines.filter(|line| !line.text().trim().is_empty()) {
        if line.text().trim() == "{" || line.text().trim_start().starts_with('[') {
            let fault = Diagnostic::error("a documents file is JSON Lines").at(&line);
            report.push(fault.help(
                "write each document as one object on a line of its own, with no list around them",
            ));
            break;
        }
        let faults = report.faults();
        let number = documents.len() + 1;
        documents.extend(
            tree::parse_json(&line, report).and_then(|node| document(&node, number, ids, report)),
        );
        faulty += usize::from(report.faults() > faults);
        if faulty == MOST_FAULTY_LINES {
            break;
        }
    }
}

fn document(
    node: &Node,
    number: usize,
    ids: &mut HashMap<String, Span>,
    report: &mut Report,
) -> Option<DocumentLine> {
    let elsewhere = |key: &str| {
        let is_near =
            crate::report::suggest::nearest(key, KEYS.iter().map(|key| key.name)).is_some();
        (!is_near && node.get("text").is_some()).then(|| "put it under `metadata`".to_owned())
    };
    let table = node.table_with("a document", &[KEYS], &elsewhere, report)?;
    let (id, at) = match table.text("id", report) {
        Some(id) => (id.to_string(), id.span().clone()),
        None => (number.to_string(), node.span.clone()),
    };
    let metadata = table.entries("metadata", report).iter();
    let metadata = metadata
        .map(|entry| (entry.key.to_string(), entry.value.to_json()))
        .collect::<serde_json::Map<_, Value>>();
    let text = table.text("text", report)?;
    if text.trim().is_empty() {
        report.error(text.span(), "a document's `text` cannot be empty");
    }
    if let Some(first) = ids.insert(id.clone(), at.clone()) {
        let fault = Diagnostic::error(format!("two documents have the id `{id}`")).at(&at);
        report.push(fault.also(&first, "the other one"));
    }
    Some(DocumentLine {
        document: StoredDocument {
            id,
            text: text.to_string(),
            metadata,
        },
        has_own_id: table.get("id").is_some(),
    })
}
