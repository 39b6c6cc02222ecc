//! Writes a value in one of OpenAPI's styles.
//!
//! Each name and value goes through `escape`, so that only our own separators separate.

use percent_encoding::{AsciiSet, utf8_percent_encode};
use serde_json::Value;
use toolwright_plan::{Encoding, Style};

use crate::client::RESERVED;

/// What is escaped in spite of `allowReserved` in a path: all that ends it or one of its segments, and `%`.
const IN_SEGMENT: &AsciiSet = &RESERVED
    .remove(b':')
    .remove(b'@')
    .remove(b'!')
    .remove(b'$')
    .remove(b'(')
    .remove(b')')
    .remove(b'*')
    .remove(b',');
/// What is escaped in the value of a query's pair. `&`, `;` and `=` could make another pair, and `+` would be read as a space.
const IN_VALUE: &AsciiSet = &IN_SEGMENT.remove(b'/').remove(b'?');

pub(super) type Escape = fn(&str) -> String;

/// For a URL or a form.
pub(super) fn percent_encoded(text: &str) -> String {
    utf8_percent_encode(text, RESERVED).to_string()
}

/// For a pair's value under `allowReserved`, which also leaves what is percent-encoded already.
fn reserved_value(text: &str) -> String {
    let mut escaped = String::new();
    for (at, piece) in text.split('%').enumerate() {
        let is_encoded = piece
            .as_bytes()
            .get(..2)
            .is_some_and(|two| two.iter().all(u8::is_ascii_hexdigit));
        if at > 0 {
            escaped.push_str(if is_encoded { "%" } else { "%25" });
        }
        escaped.extend(utf8_percent_encode(piece, IN_VALUE));
    }
    escaped
}

/// Escapes one of several values that commas separate, as [`reserved_value`] does and its commas too.
fn reserved_item(text: &str) -> String {
    reserved_value(text).replace(',', "%2C")
}

fn reserved_segment(text: &str) -> String {
    utf8_percent_encode(text, IN_SEGMENT).to_string()
}

fn plain(value: &Value) -> String {
    match value {
        Value::String(text) => text.clone(),
        Value::Null => String::new(),
        other => other.to_string(),
    }
}

/// The items of a list, or the keys and values of an object with `between` them.
fn pieces(value: &Value, between: &str, escape: Escape) -> Vec<String> {
    match value {
        Value::Array(items) => items.iter().map(|item| escape(&plain(item))).collect(),
        Value::Object(members) => members
            .iter()
            .map(|(key, value)| [escape(key), escape(&plain(value))].join(between))
            .collect(),
        one => vec![escape(&plain(one))],
    }
}

/// The names and values that `value` is in a query, a form or cookies.
pub(super) fn pairs(encoding: &Encoding, value: &Value, escape: Escape) -> Vec<(String, String)> {
    let name = escape(&encoding.name);
    let [whole, item] = if encoding.keeps_reserved {
        [reserved_value, reserved_item]
    } else {
        [escape; 2]
    };
    match (encoding.style, value) {
        (Style::Json, _) => vec![(name, whole(&value.to_string()))],
        (Style::Deep, _) => {
            let mut pairs = Vec::new();
            deep(encoding.name.clone(), value, &mut |key, text| {
                pairs.push((escape(key), whole(text)))
            });
            pairs
        }
        (style, Value::Array(_)) if encoding.explode || style == Style::Plain => {
            pieces(value, "", whole)
                .into_iter()
                .map(|item| (name.clone(), item))
                .collect()
        }
        (Style::Plain, _) => vec![(name, whole(&plain(value)))],
        (_, Value::Object(members)) if encoding.explode => {
            let member = |(key, value): (&String, &Value)| {
                let usual = Encoding {
                    name: key.clone(),
                    explode: value.is_array(),
                    keeps_reserved: encoding.keeps_reserved,
                    ..Encoding::default()
                };
                pairs(
                    encoding
                        .members
                        .iter()
                        .find(|own| own.name == *key)
                        .unwrap_or(&usual),
                    value,
                    escape,
                )
            };
            members.iter().flat_map(member).collect()
        }
        (style, Value::Array(_) | Value::Object(_)) => {
            let separator = if let Style::Delimited(own) = style {
                escape(&own.to_string())
            } else {
                ",".into()
            };
            vec![(name, pieces(value, &separator, item).join(&separator))]
        }
        (_, scalar) => vec![(name, whole(&plain(scalar)))],
    }
}

/// `a[b][0]=c`. What is empty is sent as `a=`, which is how such APIs are told to clear it.
fn deep(key: String, value: &Value, add: &mut dyn FnMut(&str, &str)) {
    match value {
        Value::Array(items) if !items.is_empty() => {
            items
                .iter()
                .enumerate()
                .for_each(|(index, item)| deep(format!("{key}[{index}]"), item, add));
        }
        Value::Object(members) if !members.is_empty() => {
            members
                .iter()
                .for_each(|(name, member)| deep(format!("{key}[{name}]"), member, add));
        }
        Value::Array(_) | Value::Object(_) => add(&key, ""),
        scalar => add(&key, &plain(scalar)),
    }
}

/// Whether `value` has a key that `Style::Deep` would turn into a way to another field.
pub(super) fn has_ambiguous_key(encoding: &Encoding, value: &Value) -> bool {
    encoding.style == Style::Deep && has_bracket_in_key(value)
        || encoding
            .members
            .iter()
            .any(|member| has_ambiguous_key(member, &value[&member.name]))
}

fn has_bracket_in_key(value: &Value) -> bool {
    match value {
        Value::Array(items) => items.iter().any(has_bracket_in_key),
        Value::Object(members) => members
            .iter()
            .any(|(key, member)| key.contains(['[', ']']) || has_bracket_in_key(member)),
        _ => false,
    }
}

/// The text that `value` is in a path or a header, or as a whole query.
pub(super) fn text(encoding: &Encoding, value: &Value, escape: Escape) -> String {
    let all = pieces(value, if encoding.explode { "=" } else { "," }, escape);
    let name = escape(&encoding.name);
    match (encoding.style, encoding.explode) {
        (Style::Json, _) => escape(&value.to_string()),
        (Style::Segments, _) => {
            let escape = if encoding.keeps_reserved {
                reserved_segment
            } else {
                escape
            };
            plain(value)
                .split('/')
                .map(escape)
                .collect::<Vec<_>>()
                .join("/")
        }
        (Style::Label, explode) => format!(".{}", all.join(if explode { "." } else { "," })),
        (Style::Matrix, true) if value.is_object() => format!(";{}", all.join(";")),
        (Style::Matrix, true) => all.iter().map(|item| format!(";{name}={item}")).collect(),
        (Style::Matrix, false) => format!(";{name}={}", all.join(",")),
        (Style::Delimited(separator), _) => all.join(&escape(&separator.to_string())),
        (Style::Form | Style::Simple | Style::Deep | Style::Cookie | Style::Plain, _) => {
            all.join(",")
        }
    }
}
