//! Reads JSON with serde_json. Each piece is a slice of the source, which gives its place.

use std::fmt;
use std::ops::Range;
use std::sync::Arc;

use serde::de::{Deserializer, MapAccess, Visitor};
use serde_json::Value;
use serde_json::value::RawValue;

use super::build::{Scale, Size, mapping, within_depth};
use super::text::Quoting;
use super::{Content, Entry, Node, Text};
use crate::{Diagnostic, Report, Source, Span};

pub fn parse(
    source: &Arc<Source>,
    range: Range<usize>,
    report: &mut Report,
) -> Result<Node, Diagnostic> {
    let whole = source.span(range.clone());
    let text = &source.text()[range];
    if text.trim().is_empty() {
        return Ok(Node {
            span: whole,
            content: Content::Null,
        });
    }
    let root = serde_json::from_str(text).map_err(|error| {
        // Parsing in full words the same mistake better, a trailing comma above all.
        let worded = serde_json::from_str::<Value>(text)
            .err()
            .filter(|other| other.line() == error.line());
        invalid(&whole, &worded.unwrap_or(error))
    })?;
    JsonReader {
        source,
        report,
        size: Size::default(),
    }
    .node(root, 0)
}

pub(crate) fn invalid(piece: &Span, error: &serde_json::Error) -> Diagnostic {
    let lines = piece
        .text()
        .split_inclusive('\n')
        .take(error.line().saturating_sub(1));
    let offset = lines.map(str::len).sum::<usize>() + error.column().saturating_sub(1);
    let at = piece.range().start + offset.min(piece.text().trim_end().len().saturating_sub(1));
    let message = error.to_string();
    let message = message
        .rsplit_once(" at line ")
        .map_or(&*message, |(message, _)| message);
    super::syntax::invalid_json(message, &piece.source().span(at..at + 1))
}

struct JsonReader<'a> {
    source: &'a Arc<Source>,
    report: &'a mut Report,
    size: Size,
}

impl JsonReader<'_> {
    fn node(&mut self, raw: &RawValue, depth: usize) -> Result<Node, Diagnostic> {
        let json = raw.get();
        let start = json.as_ptr().addr() - self.source.text().as_ptr().addr();
        let span = self.source.span(start..start + json.len());
        let bracket = self.source.span(start..start + 1);
        let fault = |error| invalid(&span, &error);
        self.size
            .grow(Size { nodes: 1, bytes: 0 }, Scale::Config, &bracket)?;
        if json.starts_with('[') {
            within_depth(depth + 1, &bracket)?;
            let items: Vec<&RawValue> = serde_json::from_str(json).map_err(fault)?;
            let items = items
                .into_iter()
                .map(|item| self.node(item, depth + 1))
                .collect::<Result<_, _>>()?;
            return Ok(Node {
                span: bracket,
                content: Content::List(items),
            });
        }
        if json.starts_with('{') {
            within_depth(depth + 1, &bracket)?;
            let mut entries = Vec::new();
            for (key, value) in serde_json::Deserializer::from_str(json)
                .deserialize_map(Members)
                .map_err(fault)?
            {
                if let Content::String(key) = self.node(key, depth + 1)?.content {
                    entries.push(Entry {
                        key,
                        value: self.node(value, depth + 1)?,
                    });
                }
            }
            return Ok(mapping(bracket, entries, &[], self.report));
        }
        let written = || Text::new(json, span.clone(), Quoting::Bare);
        let content = match serde_json::from_str(json).map_err(fault)? {
            Value::Bool(value) => Content::Bool(value, written()),
            Value::Number(number) => Content::Number(number, written()),
            Value::String(value) => {
                Content::String(Text::new(&value, span.clone(), Quoting::DoubleQuoted))
            }
            _ => Content::Null,
        };
        Ok(Node { span, content })
    }
}

/// An object's members in order, repeated keys included.
struct Members;

impl<'de> Visitor<'de> for Members {
    type Value = Vec<(&'de RawValue, &'de RawValue)>;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("an object")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Self::Value, A::Error> {
        std::iter::from_fn(|| map.next_entry().transpose()).collect()
    }
}
