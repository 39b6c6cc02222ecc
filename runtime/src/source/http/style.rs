//! Writes a value in one of OpenAPI's styles.
//!
//! Each name and value goes through `escape`, so that only our own separators separate.

use serde_json::Value;
use toolwright_plan::{Encoding, Style};

pub(super) type Escape = fn(&str) -> String;

/// For a URL or a form.
pub(super) fn percent_encoded(text: &str) -> String {
    percent_encoding::utf8_percent_encode(text, crate::client::RESERVED).to_string()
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
        Value::Object(members) => {
            members.iter().map(|(key, value)| [escape(key), escape(&plain(value))].join(between)).collect()
        }
        one => vec![escape(&plain(one))],
    }
}

/// The names and values that `value` is in a query, a form or cookies.
pub(super) fn pairs(encoding: &Encoding, value: &Value, escape: Escape) -> Vec<(String, String)> {
    let name = escape(&encoding.name);
    match (encoding.style, value) {
        (Style::Json, _) => vec![(name, escape(&value.to_string()))],
        (Style::Deep, _) => {
            let mut pairs = Vec::new();
            deep(encoding.name.clone(), value, &mut |key, text| pairs.push((escape(key), escape(text))));
            pairs
        }
        (_, Value::Array(_)) if encoding.explode => {
            pieces(value, "", escape).into_iter().map(|item| (name.clone(), item)).collect()
        }
        (_, Value::Object(members)) if encoding.explode => {
            let member = |(key, value): (&String, &Value)| {
                pairs(
                    &Encoding { name: key.clone(), explode: value.is_array(), ..Encoding::default() },
                    value,
                    escape,
                )
            };
            members.iter().flat_map(member).collect()
        }
        (style, _) => {
            let separator =
                if let Style::Delimited(own) = style { escape(&own.to_string()) } else { ",".into() };
            vec![(name, pieces(value, &separator, escape).join(&separator))]
        }
    }
}

/// `a[b][0]=c`. What is empty is sent as `a=`, which is how such APIs are told to clear it.
fn deep(key: String, value: &Value, add: &mut dyn FnMut(&str, &str)) {
    match value {
        Value::Array(items) if !items.is_empty() => {
            items.iter().enumerate().for_each(|(index, item)| deep(format!("{key}[{index}]"), item, add));
        }
        Value::Object(members) if !members.is_empty() => {
            members.iter().for_each(|(name, member)| deep(format!("{key}[{name}]"), member, add));
        }
        Value::Array(_) | Value::Object(_) => add(&key, ""),
        scalar => add(&key, &plain(scalar)),
    }
}

/// A key of `value` that `Style::Deep` would turn into a way to another field.
pub(super) fn has_bracket_in_key(value: &Value) -> bool {
    match value {
        Value::Array(items) => items.iter().any(has_bracket_in_key),
        Value::Object(members) => {
            members.iter().any(|(key, member)| key.contains(['[', ']']) || has_bracket_in_key(member))
        }
        _ => false,
    }
}

/// The text that `value` is in a path or a header.
pub(super) fn text(encoding: &Encoding, value: &Value, escape: Escape) -> String {
    let all = pieces(value, if encoding.explode { "=" } else { "," }, escape);
    let name = escape(&encoding.name);
    match (encoding.style, encoding.explode) {
        (Style::Json, _) => escape(&value.to_string()),
        (Style::Segments, _) => plain(value).split('/').map(escape).collect::<Vec<_>>().join("/"),
        (Style::Label, explode) => format!(".{}", all.join(if explode { "." } else { "," })),
        (Style::Matrix, true) if value.is_object() => format!(";{}", all.join(";")),
        (Style::Matrix, true) => all.iter().map(|item| format!(";{name}={item}")).collect(),
        (Style::Matrix, false) => format!(";{name}={}", all.join(",")),
        (Style::Delimited(separator), _) => all.join(&escape(&separator.to_string())),
        (Style::Form | Style::Simple | Style::Deep, _) => all.join(","),
    }
}
