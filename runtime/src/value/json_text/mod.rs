//! JSON that is kept as text: a tree takes far more memory, and has only 64-bit integers and floats for its numbers.

mod tokens;

use std::collections::HashMap;

use serde::{Deserialize, Deserializer, Serialize};
use serde_json::Value;
use serde_json::value::RawValue;
use toolwright_plan::{Kind, Type};

pub use self::tokens::indented;
pub(crate) use self::tokens::{tree_keeps_numbers, unrounded_tree};
use super::{AsJson, Datum};

/// Valid JSON on one line, with each number as it was written.
#[derive(Clone, Debug, Serialize)]
pub struct JsonText(Box<RawValue>);

impl JsonText {
    pub(crate) fn new(json: &str) -> serde_json::Result<Self> {
        // SAFETY: `compact` has checked it, and has left no space.
        tokens::compact(json).map(|json| unsafe { Self::unchecked(json) })
    }

    /// Takes JSON that we have written ourselves, without reading it again.
    ///
    /// # Safety
    /// `json` must be one valid value, with no space around it.
    pub(crate) unsafe fn unchecked(json: String) -> Self {
        // SAFETY: the caller's promise.
        Self(unsafe { RawValue::from_string_unchecked(json) })
    }

    pub(crate) fn as_str(&self) -> &str {
        self.0.get()
    }

    /// The text of each member. There are none unless it is an object.
    pub(crate) fn members(&self) -> HashMap<String, &RawValue> {
        serde_json::from_str(self.as_str()).unwrap_or_default()
    }

    /// Its tree, in which a number that would be rounded is a string.
    pub(crate) fn to_value(&self) -> Value {
        // A value that is as deep as a tree can be is too deep once it is in a row.
        unrounded_tree(self.as_str()).unwrap_or_else(|_| self.as_str().into())
    }
}

impl PartialEq for JsonText {
    fn eq(&self, other: &Self) -> bool {
        self.as_str() == other.as_str()
    }
}

impl Datum {
    /// Up to this many bytes of JSON, the tree is made at once.
    #[cfg(any(feature = "http", feature = "_sql"))]
    pub(crate) const SMALL_JSON: usize = 16 << 10;

    /// A `Kind::Any` of a result.
    #[cfg(feature = "_sql")]
    pub(crate) fn parse_json(text: &str) -> serde_json::Result<Self> {
        if text.len() <= Self::SMALL_JSON && tree_keeps_numbers(text) {
            return serde_json::from_str(text).map(Self::json);
        }
        JsonText::new(text).map(Self::JsonText)
    }

    /// Its JSON, with the numbers of any JSON value in it as they were written.
    pub(crate) fn to_json_text(&self, ty: &Type) -> String {
        serde_json::to_string(&AsJson(self, ty)).expect("a datum can be serialized")
    }

    /// The same, with no copy of what is text already.
    pub(crate) fn into_json_text(self, ty: &Type) -> String {
        match self {
            Self::JsonText(json) => Box::<str>::from(json.0).into(),
            other => other.to_json_text(ty),
        }
    }

    /// Having been made of the tree of `json`, takes that text back wherever `ty` says nothing of a value's shape.
    pub(crate) fn restore_numbers(&mut self, ty: &Type, json: &str) {
        match (&mut *self, &ty.kind) {
            (Self::Json(_), kind) if kind.takes_any_json() && !tree_keeps_numbers(json) => {
                if let Ok(text) = JsonText::new(json) {
                    *self = Self::JsonText(text);
                }
            }
            (Self::List(items), Kind::Array(item)) => {
                let texts: Vec<&RawValue> = serde_json::from_str(json).unwrap_or_default();
                for (each, text) in items.iter_mut().zip(texts) {
                    each.restore_numbers(item, text.get());
                }
            }
            (Self::Record(values), Kind::Object(fields)) => {
                let texts: HashMap<String, &RawValue> = serde_json::from_str(json).unwrap_or_default();
                for (value, field) in values.iter_mut().zip(fields) {
                    if let Some(text) = texts.get(&field.name) {
                        value.restore_numbers(&field.ty, text.get());
                    }
                }
            }
            _ => {}
        }
    }
}

/// The arguments of a call that came as text.
#[derive(Clone, Default)]
pub(crate) struct JsonArguments {
    pub tree: Value,
    /// The text, if the tree has changed one of its numbers.
    pub text: Option<JsonText>,
}

impl JsonArguments {
    pub fn parse(json: &str) -> serde_json::Result<Self> {
        let tree = serde_json::from_str(json)?;
        Ok(Self { tree, text: if tree_keeps_numbers(json) { None } else { Some(JsonText::new(json)?) } })
    }
}

impl From<Value> for JsonArguments {
    fn from(tree: Value) -> Self {
        Self { tree, text: None }
    }
}

impl<'de> Deserialize<'de> for JsonArguments {
    fn deserialize<D: Deserializer<'de>>(reader: D) -> Result<Self, D::Error> {
        Self::parse(<&RawValue>::deserialize(reader)?.get()).map_err(serde::de::Error::custom)
    }
}
