//! A document of which only a small part may be needed.
//!
//! Of JSON, one quick pass notes where the values of the first levels start, and a value becomes a
//! tree when it is asked for. YAML has no such pass, since an alias can stand for anything before it.

use std::cell::OnceCell;
use std::fmt;
use std::rc::Rc;
use std::sync::Arc;

use serde::Deserialize;
use serde::de::{DeserializeSeed, Deserializer, Error, IgnoredAny, MapAccess, Visitor};
use serde_json::value::RawValue;

use super::build::Scale;
use super::{Node, json, yaml};
use crate::{Diagnostic, Report, Source, Span};

/// Down to `paths./pets.get.operationId`.
const LEVELS: usize = 4;

/// A value of such a document. Cloning one is cheap.
#[derive(Clone)]
pub(crate) enum Lazy {
    Unread(Arc<Source>, Rc<Outline>),
    Read(Node),
}

pub(crate) struct Outline {
    start: usize,
    /// An object's members, unless it lies deeper than the outline goes.
    members: Option<Vec<(String, Rc<Outline>)>>,
    node: OnceCell<Result<Node, Diagnostic>>,
}

impl Lazy {
    /// The root of a file. A key that is repeated, as in some real documents, has its first value.
    pub fn open(source: &Arc<Source>) -> Result<Self, Diagnostic> {
        let text = source.text();
        let is_json = source.name().to_ascii_lowercase().ends_with(".json")
            || text
                .trim_start()
                .strip_prefix('{')
                .is_some_and(|rest| rest.trim_start().starts_with('"'));
        if !is_json {
            return yaml::parse(source, Scale::Document, &mut Report::default()).map(Self::Read);
        }
        let mut reader = serde_json::Deserializer::from_str(text);
        let scan = ValueScan {
            text,
            start: text.len() - text.trim_start().len(),
            levels: LEVELS,
        };
        match scan
            .deserialize(&mut reader)
            .and_then(|outline| reader.end().map(|()| outline))
        {
            Ok(outline) => Ok(Self::Unread(Arc::clone(source), outline)),
            Err(error) => Err(json::invalid(&source.span(0..text.len()), &error)),
        }
    }

    /// Where it starts.
    pub fn span(&self) -> Span {
        match self {
            Self::Unread(source, outline) => source.span(outline.start..outline.start + 1),
            Self::Read(node) => node.span.clone(),
        }
    }

    /// All of it, as a tree.
    pub fn node(&self) -> Result<Node, Diagnostic> {
        let (source, outline) = match self {
            Self::Unread(source, outline) => (source, outline),
            Self::Read(node) => return Ok(node.clone()),
        };
        let read = || {
            let rest = source.span(outline.start..source.text().len());
            let raw =
                <&RawValue>::deserialize(&mut serde_json::Deserializer::from_str(rest.text()));
            let length = raw
                .map_err(|error| json::invalid(&rest, &error))?
                .get()
                .len();
            json::parse(
                source,
                outline.start..outline.start + length,
                &mut Report::default(),
            )
        };
        outline.node.get_or_init(read).clone()
    }

    /// The value of a mapping's key, or a list's item.
    pub fn get(&self, key: &str) -> Result<Option<Self>, Diagnostic> {
        if let Self::Unread(source, outline) = self
            && let Some(members) = &outline.members
        {
            let found = members.iter().find(|(own, _)| own == key);
            return Ok(found.map(|(_, value)| Self::Unread(Arc::clone(source), Rc::clone(value))));
        }
        let node = self.node()?;
        let item = || node.as_list()?.get(key.parse::<usize>().ok()?);
        Ok(node.get(key).or_else(item).cloned().map(Self::Read))
    }

    /// A mapping's keys and values. Any other value has none.
    pub fn entries(&self) -> Result<Vec<(String, Self)>, Diagnostic> {
        if let Self::Unread(source, outline) = self
            && let Some(members) = &outline.members
        {
            let unread = |value| Self::Unread(Arc::clone(source), Rc::clone(value));
            return Ok(members
                .iter()
                .map(|(key, value)| (key.clone(), unread(value)))
                .collect());
        }
        let node = self.node()?;
        let entries = node.as_map().unwrap_or_default().iter();
        Ok(entries
            .map(|entry| (entry.key.to_string(), Self::Read(entry.value.clone())))
            .collect())
    }
}

/// Outlines the value at `start` of `text`.
struct ValueScan<'a> {
    text: &'a str,
    start: usize,
    levels: usize,
}

impl<'de> DeserializeSeed<'de> for ValueScan<'de> {
    type Value = Rc<Outline>;

    fn deserialize<D: Deserializer<'de>>(self, reader: D) -> Result<Self::Value, D::Error> {
        let start = self.start;
        let members = if self.levels > 0 && self.text[start..].starts_with('{') {
            Some(reader.deserialize_map(self)?)
        } else {
            IgnoredAny::deserialize(reader).map(|_| None)?
        };
        Ok(Rc::new(Outline {
            start,
            members,
            node: OnceCell::new(),
        }))
    }
}

impl<'de> Visitor<'de> for ValueScan<'de> {
    type Value = Vec<(String, Rc<Outline>)>;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("an object")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Self::Value, A::Error> {
        let mut members = Vec::new();
        while let Some(key) = map.next_key::<&RawValue>()? {
            let quoted = key.get();
            // The key is a slice of the text, so the value starts after it and its colon.
            let after =
                &self.text[quoted.as_ptr().addr() - self.text.as_ptr().addr() + quoted.len()..];
            let start = self.text.len()
                - after
                    .trim_ascii_start()
                    .trim_start_matches(':')
                    .trim_ascii_start()
                    .len();
            let key = if quoted.contains('\\') {
                serde_json::from_str(quoted).map_err(A::Error::custom)?
            } else {
                quoted.trim_matches('"').to_owned()
            };
            members.push((
                key,
                map.next_value_seed(ValueScan {
                    start,
                    levels: self.levels - 1,
                    ..self
                })?,
            ));
        }
        Ok(members)
    }
}
