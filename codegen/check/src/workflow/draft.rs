//! A workflow as it was written, before anything in it is looked up.

use std::fmt;
use std::ops::{Deref, Range};
use std::time::Duration;

use serde_json::Value;
use toolwright_plan::Field;
use toolwright_plan::workflow::Policy;

use super::probe::Probe;
use crate::Span;
use crate::input::tree::{Node, Text};

/// A string, with its place if it comes from a document.
#[derive(Clone, Debug)]
pub enum Word {
    /// From a document.
    Written(Text),
    /// From Rust code.
    Plain(String),
}

impl Word {
    pub(super) fn span(&self) -> Option<Span> {
        if let Self::Written(text) = self {
            Some(text.span().clone())
        } else {
            None
        }
    }

    /// Whether a document has it as a `|` or `>` block.
    pub(super) fn is_block(&self) -> bool {
        matches!(self, Self::Written(text) if text.is_block())
    }

    pub(super) fn span_of(&self, range: Range<usize>) -> Option<Span> {
        if let Self::Written(text) = self {
            Some(text.span_of(range))
        } else {
            None
        }
    }
}

impl Deref for Word {
    type Target = str;

    fn deref(&self) -> &str {
        match self {
            Self::Written(text) => text,
            Self::Plain(text) => text,
        }
    }
}

impl fmt::Display for Word {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self)
    }
}

impl From<&str> for Word {
    fn from(text: &str) -> Self {
        Self::Plain(text.to_owned())
    }
}

impl From<Text> for Word {
    fn from(text: Text) -> Self {
        Self::Written(text)
    }
}

/// A value as it was written.
#[derive(Clone, Debug)]
pub enum WrittenValue {
    /// A constant from Rust code.
    Constant(Value),
    /// A constant in a document.
    Literal(Node),
    /// A name, and the keys and indexes after it.
    Reference(Vec<String>),
    /// Text that may hold `{{ }}` and `{% %}`.
    Template(Word),
    /// A list, and its place.
    List(Vec<WrittenValue>, Option<Span>),
    /// An object, and its place.
    Object(Vec<(Word, WrittenValue)>, Option<Span>),
}

impl WrittenValue {
    pub(super) fn span(&self) -> Option<Span> {
        match self {
            Self::Constant(_) | Self::Reference(_) => None,
            Self::Literal(node) => Some(node.span.clone()),
            Self::Template(text) => text.span(),
            Self::List(_, span) | Self::Object(_, span) => span.clone(),
        }
    }

    /// The string that it is, if it is a constant one.
    pub(super) fn as_str(&self) -> Option<&str> {
        match self {
            Self::Constant(value) => value.as_str(),
            Self::Literal(node) => node.as_text().map(Text::as_str),
            _ => None,
        }
    }
}

/// A workflow that has not been checked.
#[derive(Clone, Debug)]
#[allow(missing_docs)]
pub struct WorkflowDraft {
    pub name: Word,
    pub description: String,
    pub tags: Vec<String>,
    pub is_durable: bool,
    pub timeout: Option<Duration>,
    pub inputs: Vec<Field>,
    /// The names of the `inputs` as a document has them, with their places.
    pub(super) input_names: Vec<Word>,
    pub nodes: Vec<NodeDraft>,
    pub edges: Vec<(Word, Word)>,
    pub outputs: Vec<(Word, WrittenValue)>,
    /// The place that an editor asks about.
    pub(crate) probe: Option<Box<Probe>>,
}

impl WorkflowDraft {
    /// A workflow with nothing in it.
    pub fn new(name: Word) -> Self {
        Self {
            name,
            description: String::new(),
            tags: Vec::new(),
            is_durable: false,
            timeout: None,
            inputs: Vec::new(),
            input_names: Vec::new(),
            nodes: Vec::new(),
            edges: Vec::new(),
            outputs: Vec::new(),
            probe: None,
        }
    }
}

/// A node of a [`WorkflowDraft`].
#[derive(Clone, Debug)]
#[allow(missing_docs)]
pub struct NodeDraft {
    pub name: Word,
    pub type_name: Word,
    pub inputs: Vec<(Word, WrittenValue)>,
    pub when: Option<WrittenValue>,
    pub for_each: Option<WrittenValue>,
    pub repeat: Option<RepeatDraft>,
    pub output: Option<bool>,
    pub policy: Policy,
    /// Whether a mistake in its own keys was reported, which may explain what it lacks.
    pub(super) broken: bool,
}

impl NodeDraft {
    /// A node of this type, with no name yet.
    pub fn new(type_name: Word) -> Self {
        let (name, inputs) = ("".into(), Vec::new());
        Self {
            name,
            type_name,
            inputs,
            when: None,
            for_each: None,
            repeat: None,
            output: None,
            policy: Policy::default(),
            broken: false,
        }
    }

    pub(super) fn input(&self, name: &str) -> Option<&WrittenValue> {
        self.inputs
            .iter()
            .find(|(key, _)| **key == *name)
            .map(|(_, given)| given)
    }
}

/// The `repeat` of a [`NodeDraft`].
#[derive(Clone, Debug)]
#[allow(missing_docs)]
pub struct RepeatDraft {
    pub until: WrittenValue,
    pub every: Duration,
    pub max: u32,
}
