//! JSON that is kept as text: a tree takes far more memory, and has only 64-bit integers and floats for its numbers.

mod exact;
mod numerals;
mod tokens;

use serde::Serialize;
use serde_json::Value;
use serde_json::value::{RawValue, to_raw_value};
use toolwright_plan::Type;

pub(crate) use self::exact::{ExactJson, exact_object_of};
pub(crate) use self::numerals::Numerals;
pub use self::tokens::indented;
pub(super) use self::tokens::is_long_number;
#[cfg(feature = "flows")]
pub(crate) use self::tokens::unquote_numbers;
pub(crate) use self::tokens::{rewrite_scalars, tree_keeps_numbers};
use super::{AsJson, Datum};

/// Valid JSON on one line, with each number as it was written.
#[derive(Clone, Debug, Serialize)]
pub struct JsonText(Box<RawValue>);

impl JsonText {
    #[cfg(any(feature = "http", feature = "_sql"))]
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

    /// Its tree, which has the nearest numbers.
    pub(crate) fn to_value(&self) -> Value {
        // A value that is as deep as a tree can be is too deep once it is in a row.
        serde_json::from_str(self.as_str()).unwrap_or_else(|_| self.as_str().into())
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

    /// Its JSON, with no copy of what is text already.
    pub(crate) fn into_raw_json(self, ty: &Type) -> Box<RawValue> {
        match self {
            Self::JsonText(json) => json.0,
            other => to_raw_value(&AsJson(&other, ty)).expect("a datum can be serialized"),
        }
    }

    /// What [`into_raw_json`](Self::into_raw_json) gives, as a string.
    pub(crate) fn into_json_text(self, ty: &Type) -> String {
        Box::<str>::from(self.into_raw_json(ty)).into()
    }
}
