//! The outline of a file: its tools with their steps, its nodes, or its resources.

use std::sync::Arc;

use super::Sort;
use crate::input::Format;
use crate::input::files::CONFIG_BYTES;
use crate::input::tree::{Entry, Node, mend};
use crate::{Source, Span};

/// A named entry of a file.
pub struct Symbol {
    /// Its name.
    pub name: String,
    /// Its `type`, or its section.
    pub detail: String,
    /// What it is.
    pub sort: Sort,
    /// Where its name is.
    pub name_span: Span,
    /// Where all of it is.
    pub span: Span,
    /// A tool's steps.
    pub children: Vec<Symbol>,
}

/// Those that can be read, even of a file that is half typed.
pub fn symbols(source: &Arc<Source>, format: Format) -> Vec<Symbol> {
    let is_within_limit = source.text().len() as u64 <= CONFIG_BYTES;
    let Some(root) = is_within_limit.then(|| mend(source, None)).flatten() else {
        return Vec::new();
    };
    match format {
        Format::Tools => named_items(&root, "tools", Sort::Tool),
        Format::Workflow => named_items(&root, "nodes", Sort::Variable),
        Format::Resources => {
            let mut symbols = Vec::new();
            for section in root
                .as_map()
                .unwrap_or_default()
                .iter()
                .filter(|entry| !entry.key.starts_with("x-"))
            {
                for Entry { key, value } in section.value.as_map().unwrap_or_default() {
                    symbols.push(symbol(key, key.span(), value, &section.key, Sort::Resource));
                }
            }
            symbols
        }
    }
}

fn named_items(holder: &Node, key: &str, sort: Sort) -> Vec<Symbol> {
    let mut symbols = Vec::new();
    for item in holder.get(key).and_then(Node::as_list).unwrap_or_default() {
        let Some(name) = item.get("name").and_then(Node::as_text) else {
            continue;
        };
        let detail = item
            .get("type")
            .and_then(Node::as_text)
            .map_or("", |text| text.as_str());
        symbols.push(Symbol {
            children: named_items(item, "steps", Sort::Variable),
            ..symbol(name, name.span(), item, detail, sort)
        });
    }
    // Editors refuse a symbol without a name.
    symbols.retain(|symbol| !symbol.name.trim().is_empty());
    symbols
}

fn symbol(name: &str, name_span: &Span, value: &Node, detail: &str, sort: Sort) -> Symbol {
    let start = name_span.range().start.min(value.span.range().start);
    let end = name_span.range().end.max(value.end());
    Symbol {
        name: name.to_owned(),
        detail: detail.to_owned(),
        sort,
        name_span: name_span.clone(),
        span: name_span.source().span(start..end),
        children: Vec::new(),
    }
}
