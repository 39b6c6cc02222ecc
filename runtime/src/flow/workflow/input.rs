//! Where a value in a workflow comes from.

use serde_json::Value;
use toolwright_check::workflow::{Word, WrittenValue};

/// A node's input, a condition, a list to go through, or an output of the workflow.
///
/// Strings, numbers, booleans and JSON convert to constants.
#[derive(Clone, Debug)]
pub struct Input(pub(crate) WrittenValue);

impl Input {
    /// This very value. A string in it is never rendered, whatever it holds.
    pub fn constant(value: impl Into<Value>) -> Self {
        Self(WrittenValue::Constant(value.into()))
    }

    /// A node's result or a part of it (`mine.result`, `orders.rows[0].id`), an input of the workflow
    /// (`input.query`), or the `item` of a `for_each`. `compile` checks it.
    pub fn reference(path: &str) -> Self {
        Self::path(path.trim().replace('[', ".").replace(']', "").split('.'))
    }

    /// A [`reference`](Self::reference) in pieces, for keys that hold a dot or a bracket.
    pub fn path(segments: impl IntoIterator<Item = impl Into<String>>) -> Self {
        Self(WrittenValue::Reference(
            segments.into_iter().map(Into::into).collect(),
        ))
    }

    /// Text with `{{ }}` and `{% %}`, as in a document. One `{{ }}` alone keeps its value's type.
    pub fn template(text: &str) -> Self {
        Self(WrittenValue::Template(text.into()))
    }

    /// A list of other inputs.
    pub fn list(items: impl IntoIterator<Item = impl Into<Input>>) -> Self {
        Self(WrittenValue::List(
            items.into_iter().map(|item| item.into().0).collect(),
            None,
        ))
    }

    /// An object of other inputs.
    pub fn object(members: impl IntoIterator<Item = (impl AsRef<str>, impl Into<Input>)>) -> Self {
        let members = members
            .into_iter()
            .map(|(key, value)| (Word::from(key.as_ref()), value.into().0));
        Self(WrittenValue::Object(members.collect(), None))
    }
}

macro_rules! constants {
    ($($ty:ty),+) => {$(
        impl From<$ty> for Input {
            fn from(value: $ty) -> Self {
                Self::constant(value)
            }
        }
    )+};
}

constants!(Value, &str, String, bool, i32, i64, u32, u64, usize, f64);
