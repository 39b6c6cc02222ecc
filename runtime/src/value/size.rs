//! How large values are, for the limits.

use std::io;

use serde_json::Value;
use toolwright_plan::Type;

use super::{AsJson, Datum};

impl Datum {
    /// JSON takes at most this many times the [`size`](Self::size) of what has no keys: a byte can become `\u0000`.
    #[cfg_attr(not(feature = "_sql"), expect(dead_code))]
    pub(crate) const MOST_ESCAPED: usize = 6;

    /// The size of its values alone, which is quick to find, and never more than that of its JSON.
    pub(crate) fn size(&self) -> usize {
        match self {
            Self::Text(text) => text.len() + 2,
            Self::Bytes(bytes) => bytes.len() + 2,
            Self::List(items) | Self::Record(items) => {
                items.iter().map(|item| item.size() + 1).sum::<usize>() + 1
            }
            Self::Json(value) => json_size(value),
            Self::JsonText(text) => text.as_str().len(),
            Self::Int(number) => integer_size(number.unsigned_abs()),
            Self::Float(_) => FLOAT,
            Self::Null | Self::Bool(_) | Self::UInt(_) => 4,
        }
    }

    /// The length of its JSON.
    #[cfg_attr(not(feature = "_sql"), expect(dead_code))]
    pub(crate) fn json_length(&self, ty: &Type) -> usize {
        json_length(&AsJson(self, ty))
    }
}

/// As in `0.5`.
const FLOAT: usize = 3;

/// Its digits, up to four.
fn integer_size(magnitude: u64) -> usize {
    1 + usize::from(magnitude >= 10)
        + usize::from(magnitude >= 100)
        + usize::from(magnitude >= 1000)
}

/// The least that `value` can take as JSON, so that nothing within a limit is refused. It writes nothing.
pub(crate) fn json_size(value: &Value) -> usize {
    match value {
        Value::String(text) => text.len() + 2,
        Value::Array(items) => items.iter().map(|item| json_size(item) + 1).sum::<usize>() + 1,
        Value::Object(members) => {
            members
                .iter()
                .map(|(key, item)| key.len() + 4 + json_size(item))
                .sum::<usize>()
                + 1
        }
        Value::Number(number) => number
            .as_i64()
            .map_or(FLOAT, |whole| integer_size(whole.unsigned_abs())),
        Value::Null | Value::Bool(_) => 4,
    }
}

/// The length of the JSON of `value`.
pub(crate) fn json_length(value: &impl serde::Serialize) -> usize {
    struct Counter(usize);

    impl io::Write for Counter {
        fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
            self.0 += bytes.len();
            Ok(bytes.len())
        }

        fn flush(&mut self) -> io::Result<()> {
            Ok(())
        }
    }

    let mut counter = Counter(0);
    serde_json::to_writer(&mut counter, value)
        .expect("values can be serialized, and counting cannot fail");
    counter.0
}
