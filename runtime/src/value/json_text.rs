//! JSON that is kept as text until somebody needs its tree.

use serde::Serialize;
use serde_json::Value;
use serde_json::value::RawValue;

/// Valid JSON on one line.
#[derive(Clone, Debug, Serialize)]
pub struct JsonText(Box<RawValue>);

impl JsonText {
    /// Rewrites what `reader` has next, which checks all that making a tree would: depth, numbers and escapes.
    #[cfg(any(feature = "http", feature = "_sql"))]
    pub(crate) fn read<'de, D: serde::Deserializer<'de>>(reader: D) -> serde_json::Result<Self> {
        serde_json::value::to_raw_value(&serde_transcode::Transcoder::new(reader)).map(Self)
    }

    /// Takes JSON that we have written ourselves, without reading it again.
    ///
    /// # Safety
    /// `json` must be one valid value, with no space around it.
    #[cfg(feature = "_sql")]
    pub(crate) unsafe fn unchecked(json: String) -> Self {
        // SAFETY: the caller's promise.
        Self(unsafe { RawValue::from_string_unchecked(json) })
    }

    #[cfg(feature = "mcp-server")]
    pub(crate) fn into_string(self) -> String {
        Box::<str>::from(self.0).into()
    }

    pub(crate) fn as_str(&self) -> &str {
        self.0.get()
    }

    pub(crate) fn to_value(&self) -> Value {
        serde_json::from_str(self.as_str()).expect("it was checked when it was read")
    }
}

impl PartialEq for JsonText {
    fn eq(&self, other: &Self) -> bool {
        self.as_str() == other.as_str()
    }
}

#[cfg(any(feature = "http", feature = "_sql"))]
impl super::Datum {
    /// Up to this many bytes of JSON, the tree is made at once.
    pub(crate) const SMALL_JSON: usize = 16 << 10;

    /// A `Kind::Any` of a result.
    #[cfg(feature = "_sql")]
    pub(crate) fn parse_json(text: &str) -> serde_json::Result<Self> {
        if text.len() <= Self::SMALL_JSON {
            return serde_json::from_str(text).map(Self::json);
        }
        let mut reader = serde_json::Deserializer::from_str(text);
        let json = JsonText::read(&mut reader)?;
        reader.end().map(|()| Self::JsonText(json))
    }
}
