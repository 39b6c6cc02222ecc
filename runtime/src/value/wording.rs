//! The words of a fault in a value.

use std::fmt;

use serde_json::Value;
use toolwright_plan::Kind;
use toolwright_plan::judge::{may_be_rounded, whole_number};

/// "an integer, not the string "abc"": what was expected and what came.
pub(super) struct Shown<'a> {
    pub value: &'a Value,
    pub kind: &'a Kind,
    /// Whether a string's text is repeated. A reply's is not, since it may be a secret.
    pub quoted: bool,
}

impl fmt::Display for Shown<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}", self.kind)?;
        if let Kind::Integer(width) = self.kind
            && (whole_number(self.value).is_some()
                || self.value.as_f64().is_some_and(|n| n.fract() == 0.0))
        {
            write!(
                f,
                " from {} to {}",
                width.range().start(),
                width.range().end()
            )?;
        }
        match self.value {
            Value::String(_) if !self.quoted => f.write_str(", and this string is not"),
            Value::String(text) if clipped(text).len() < text.len() => {
                write!(f, ", not {:?}..", clipped(text))
            }
            Value::Number(number) if *self.kind == Kind::Decimal && may_be_rounded(number) => {
                f.write_str(", and one with over 15 digits must be rounded, or come as a string")
            }
            Value::Array(_) => f.write_str(", not an array"),
            Value::Object(_) => f.write_str(", not an object"),
            scalar => write!(f, ", not {scalar}"),
        }
    }
}

/// The start of a caller's text, short enough for a message.
pub(crate) fn clipped(text: &str) -> &str {
    &text[..text.floor_char_boundary(80)]
}

/// " (did you mean `limit`?)", if one of `candidates` is near `name`.
pub(crate) fn suggestion<'a>(
    name: &str,
    candidates: impl IntoIterator<Item = &'a str>,
) -> Option<String> {
    nearest(name, candidates).map(|best| format!(" (did you mean `{best}`?)"))
}

/// The one of `candidates` that `name` is most likely a misspelling of.
pub(crate) fn nearest<'a>(
    name: &str,
    candidates: impl IntoIterator<Item = &'a str>,
) -> Option<&'a str> {
    let name = clipped(name).to_lowercase();
    let scored = candidates
        .into_iter()
        .map(|other| (strsim::osa_distance(&name, &other.to_lowercase()), other));
    let (distance, best) = scored.min_by_key(|(distance, _)| *distance)?;
    (distance <= (name.chars().count() / 3).max(1)).then_some(best)
}
