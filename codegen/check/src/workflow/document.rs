//! Reads a workflow document into a draft.

use std::path::Path;
use std::sync::Arc;

use super::{NodeDraft, Word, WorkflowDraft, WrittenValue, failures, repeat};
use crate::input::tree::{self, Content, Entry, Key, Node, Shape};
use crate::input::version;
use crate::{Diagnostic, Report, Source, types};

const NODE: &[Key] = &[
    Key::required(
        "name",
        Shape::Text,
        "What expressions and edges call the node.",
    ),
    Key::required(
        "type",
        Shape::Text,
        "A tool, a registered node, `Answer`, `Approval`, `ChatLLM`, `Sleep` or `TOOL`.",
    ),
    Key::optional("description", Shape::Text, "A note for readers."),
    Key::optional(
        "inputs",
        Shape::Map(&Shape::Any),
        "Constants and `{{ }}` expressions, by input.",
    ),
    Key::optional(
        "when",
        Shape::Either(&[Shape::Text, Shape::Flag]),
        "Skips the node unless this is true.",
    ),
    Key::optional(
        "for_each",
        Shape::Any,
        "A list; the node runs for each `item` of it.",
    ),
    repeat::REPEAT,
    Key::optional(
        "output",
        Shape::Flag,
        "Whether the node's text reaches the answer.",
    ),
];

/// The keys of a workflow document.
pub const FILE: &[Key] = &[
    version::KEY,
    Key::optional(
        "name",
        Shape::Text,
        "Its name as a tool; by default the file's.",
    ),
    Key::optional("description", Shape::Text, "For the model and for rustdoc."),
    Key::optional("tags", Shape::Texts, "Its tags as a tool."),
    Key::optional(
        "inputs",
        Shape::Map(&Shape::Type(types::INPUT)),
        "What a run is given: names and types.",
    ),
    Key::optional(
        "durable",
        Shape::Flag,
        "Whether its runs go to Temporal, and so outlive a process.",
    ),
    Key::optional("timeout", Shape::Number, "The seconds that a run may take."),
    Key::required(
        "nodes",
        Shape::List(&Shape::Table(&[NODE, failures::KEYS])),
        "The steps.",
    ),
    Key::optional(
        "edges",
        Shape::List(&Shape::List(&Shape::Text)),
        "Pairs `[from, to]`, for an order that no reference implies.",
    ),
    Key::optional(
        "outputs",
        Shape::Map(&Shape::Any),
        "What a run gives beside its answer.",
    ),
    Key::SCHEMA,
    Key::ANCHORS,
];

/// The draft, with as much in it as could be read.
pub fn read(source: &Arc<Source>, report: &mut Report) -> Option<WorkflowDraft> {
    read_root(&tree::parse(source, report)?, report)
}

pub(crate) fn read_root(root: &Node, report: &mut Report) -> Option<WorkflowDraft> {
    if !version::is_supported(root, report) {
        return None;
    }
    let table = root.table("a workflow", &[FILE], report)?;
    let stem = Path::new(root.span.source().name())
        .file_stem()
        .unwrap_or_default()
        .to_string_lossy();
    let mut draft = WorkflowDraft::new(
        table
            .text("name", report)
            .map_or_else(|| Word::from(&*stem), Word::from),
    );
    draft.description = table
        .text("description", report)
        .map_or_else(String::new, |text| text.trim().into());
    draft.tags = table
        .texts("tags", report)
        .iter()
        .map(|tag| tag.to_string())
        .collect();
    draft.timeout = failures::duration(&table, "timeout", report);
    draft.is_durable = table.flag("durable", report).is_some_and(|flag| flag.value);
    let inputs = table.entries("inputs", report);
    draft.inputs = types::inputs(inputs, report);
    draft.input_names = inputs
        .iter()
        .map(|entry| entry.key.clone().into())
        .collect();
    draft.nodes = table
        .items("nodes", report)
        .iter()
        .filter_map(|node| read_node(node, report))
        .collect();
    for edge in table.items("edges", report) {
        let ends = edge
            .as_list()
            .unwrap_or_default()
            .iter()
            .map(|end| end.as_text().cloned());
        match ends
            .collect::<Option<Vec<_>>>()
            .filter(|ends| ends.len() >= 2)
        {
            Some(ends) => {
                draft.edges.extend(
                    ends.windows(2)
                        .map(|pair| (pair[0].clone().into(), pair[1].clone().into())),
                );
            }
            None => report.push(
                Diagnostic::error("an edge must be a list of two nodes' names")
                    .at(&edge.span)
                    .help("write `- [from, to]`"),
            ),
        }
    }
    let outputs = table.entries("outputs", report);
    types::distinct_members(outputs.iter().map(|entry| &entry.key), report);
    draft.outputs = members(outputs);
    Some(draft)
}

pub(crate) fn read_node(node: &Node, report: &mut Report) -> Option<NodeDraft> {
    let faults = report.faults();
    let elsewhere = |key: &str| {
        let help = match key {
            "params" | "args" | "arguments" | "with" => "did you mean `inputs`?",
            "retries" => "did you mean `retry: {times: ..}`?",
            "until" | "poll" | "while" => "did you mean `repeat: {until: .., every: .., max: ..}`?",
            "if" | "condition" => "did you mean `when`?",
            "depends_on" | "needs" | "after" => {
                "a reference implies an edge; for another, add `[from, to]` to `edges`"
            }
            _ => return None,
        };
        Some(help.to_owned())
    };
    let table = node.table_with("a node", &[NODE, failures::KEYS], &elsewhere, report)?;
    let word = |key, report: &mut Report| {
        table
            .text(key, report)
            .map_or_else(|| "".into(), Word::from)
    };
    Some(NodeDraft {
        name: word("name", report),
        type_name: word("type", report),
        inputs: members(table.entries("inputs", report)),
        when: table.get("when").map(given),
        for_each: table.get("for_each").map(given),
        repeat: table
            .get("repeat")
            .and_then(|repeat| repeat::read_repeat(repeat, report)),
        output: table.flag("output", report).map(|flag| flag.value),
        policy: failures::read(&table, report),
        broken: report.faults() > faults,
    })
}

fn members(entries: &[Entry]) -> Vec<(Word, WrittenValue)> {
    entries
        .iter()
        .map(|entry| (entry.key.clone().into(), given(&entry.value)))
        .collect()
}

pub(super) fn given(node: &Node) -> WrittenValue {
    let span = Some(node.span.clone());
    match &node.content {
        _ if !has_template(node) => WrittenValue::Literal(node.clone()),
        Content::List(items) => WrittenValue::List(items.iter().map(given).collect(), span),
        Content::Map(entries) => WrittenValue::Object(members(entries), span),
        Content::String(text) => WrittenValue::Template(text.clone().into()),
        _ => WrittenValue::Literal(node.clone()),
    }
}

fn has_template(node: &Node) -> bool {
    match &node.content {
        Content::String(text) => text.contains("{{") || text.contains("{%"),
        Content::List(items) => items.iter().any(has_template),
        Content::Map(entries) => entries.iter().any(|entry| has_template(&entry.value)),
        _ => false,
    }
}
