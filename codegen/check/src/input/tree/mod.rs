//! A YAML or JSON document as a tree that knows where each piece was written.
//!
//! Aliases and `<<` are already resolved, and a mapping holds each key once.

mod build;
mod json;
mod lazy;
mod mend;
mod read;
mod syntax;
mod table;
mod text;
mod yaml;

use std::path::Path;
use std::sync::Arc;

use serde_json::{Number, Value};

pub(crate) use lazy::Lazy;
pub(crate) use mend::{blanks, mend};
pub use table::{Key, Shape, Table};
pub use text::Text;

use crate::{Report, Source, Span};

/// The extensions of the files that [`parse`] reads.
pub const EXTENSIONS: [&str; 3] = ["yaml", "yml", "json"];

/// Parses JSON if the source's name ends in `.json`, and else YAML. An empty file is null.
///
/// A repeated key is reported and left out; after any other mistake there is no tree.
pub fn parse(source: &Arc<Source>, report: &mut Report) -> Option<Node> {
    let is_json = Path::new(source.name())
        .extension()
        .is_some_and(|e| e.eq_ignore_ascii_case("json"));
    let parsed = match build::within_size(source) {
        Ok(()) if is_json => json::parse(source, 0..source.text().len(), report),
        Ok(()) => yaml::parse(source, build::Scale::Config, report),
        Err(fault) => Err(fault),
    };
    parsed.map_err(|fault| report.push(fault)).ok()
}

/// Parses the JSON value that is all of `span`, such as a line of a JSON Lines file.
pub fn parse_json(span: &Span, report: &mut Report) -> Option<Node> {
    json::parse(span.source(), span.range(), report)
        .map_err(|fault| report.push(fault))
        .ok()
}

/// A value of the document. Cloning one is cheap.
#[derive(Clone, Debug)]
pub struct Node {
    /// Where it is. A list or a mapping is at its first item or key, or at its bracket.
    pub span: Span,
    /// What it is.
    pub content: Content,
}

/// What a [`Node`] holds. A scalar keeps its text, so `1.10` can still be read as a string.
#[derive(Clone, Debug)]
pub enum Content {
    /// `null`, `~` or nothing.
    Null,
    /// `true` or `false`.
    Bool(bool, Text),
    /// A finite number.
    Number(Number, Text),
    /// Any other scalar.
    String(Text),
    /// A list.
    List(Arc<[Node]>),
    /// A mapping, in the order of the file.
    Map(Arc<[Entry]>),
}

/// A key of a mapping, and its value.
#[derive(Clone, Debug)]
pub struct Entry {
    /// The key.
    pub key: Text,
    /// The value. One that was left empty has the key's place.
    pub value: Node,
}

impl Node {
    /// Whether it is null.
    pub fn is_null(&self) -> bool {
        matches!(self.content, Content::Null)
    }

    /// The text of a string, number or boolean.
    pub fn as_text(&self) -> Option<&Text> {
        match &self.content {
            Content::Bool(_, text) | Content::Number(_, text) | Content::String(text) => Some(text),
            _ => None,
        }
    }

    /// The items of a list.
    pub fn as_list(&self) -> Option<&[Node]> {
        if let Content::List(items) = &self.content {
            Some(items)
        } else {
            None
        }
    }

    /// The entries of a mapping.
    pub fn as_map(&self) -> Option<&[Entry]> {
        if let Content::Map(entries) = &self.content {
            Some(entries)
        } else {
            None
        }
    }

    /// The value of a mapping's key.
    pub fn get(&self, key: &str) -> Option<&Node> {
        self.as_map()?
            .iter()
            .find(|entry| *entry.key == *key)
            .map(|entry| &entry.value)
    }

    /// Whether it is a list or a mapping in brackets.
    pub(crate) fn is_bracketed(&self) -> bool {
        // A list without brackets is at its first item, which may have them.
        let is_at_item = |items: &[Node]| {
            items
                .first()
                .is_some_and(|first| first.span.range() == self.span.range())
        };
        match &self.content {
            Content::List(items) => self.span.text() == "[" && !is_at_item(items),
            Content::Map(_) => self.span.text() == "{",
            _ => false,
        }
    }

    /// The byte after the last one that is written inside its brackets, or after all of it if it has none.
    pub(crate) fn inner_end(&self) -> usize {
        let ends = match &self.content {
            Content::List(items) => items.iter().map(Self::end).max(),
            Content::Map(entries) => entries
                .iter()
                .map(|entry| entry.key.span().range().end.max(entry.value.end()))
                .max(),
            _ => None,
        };
        ends.unwrap_or(0).max(self.span.range().end)
    }

    /// The byte after its last one. An alias counts as being at its anchor.
    pub(crate) fn end(&self) -> usize {
        let end = self.inner_end();
        let bracket = || self.span.source().text()[end..].find([']', '}']);
        match self.is_bracketed().then(bracket).flatten() {
            Some(at) => end + at + 1,
            None => end,
        }
    }

    /// The value as JSON, which keeps no places.
    pub fn to_json(&self) -> Value {
        match &self.content {
            Content::Null => Value::Null,
            Content::Bool(value, _) => Value::Bool(*value),
            Content::Number(number, _) => Value::Number(number.clone()),
            Content::String(text) => Value::String(text.to_string()),
            Content::List(items) => items.iter().map(Self::to_json).collect(),
            Content::Map(entries) => entries
                .iter()
                .map(|e| (e.key.to_string(), e.value.to_json()))
                .collect(),
        }
    }
}
