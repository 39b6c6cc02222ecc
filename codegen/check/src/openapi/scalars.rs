//! The keywords of a schema that list, limit or describe its values.

use serde_json::Value;
use toolwright_plan::judge::Pattern;
use toolwright_plan::{Integer, Kind, Type};

use super::parts::Parts;
use crate::input::tree::{Content, Node};

/// The formats that clients know, and the one that marks a file.
const FORMATS: [&str; 8] = [
    "uuid",
    "date",
    "date-time",
    "email",
    "hostname",
    "ipv4",
    "ipv6",
    "binary",
];

/// The values that `enum` or `const` allows. An empty `enum` says nothing.
pub(super) fn listed(parts: &Parts) -> Option<Vec<&Node>> {
    let of = |node| match Node::get(node, "const") {
        Some(only) => Some(vec![only]),
        None => Some(super::list(node, "enum").iter().collect::<Vec<_>>())
            .filter(|values| !values.is_empty()),
    };
    parts.0.iter().find_map(|part| of(&part.node))
}

/// The name of the type of `values`, for a schema that does not state it.
pub(super) fn type_of(values: &[&Node]) -> &'static str {
    let all = |is: fn(&Content) -> bool| {
        values
            .iter()
            .all(|value| value.is_null() || is(&value.content))
    };
    match () {
        () if all(|_| false) => "null",
        () if all(|value| matches!(value, Content::String(_))) => "string",
        () if all(|value| matches!(value, Content::Bool(..))) => "boolean",
        () if all(|value| matches!(value, Content::Number(number, _) if number.is_i64())) => {
            "integer"
        }
        () if all(|value| matches!(value, Content::Number(..))) => "number",
        () => "any",
    }
}

/// A number of the type `name`, with its bounds.
pub(super) fn number(name: &str, parts: &Parts) -> Type {
    let mut ty = Type::open(match (name, parts.text("format")) {
        ("integer", Some("uint64")) => Kind::Integer(Integer::U64),
        ("integer", _) => Kind::I64,
        _ => Kind::Float,
    });
    ty.allowed = listed(parts)
        .unwrap_or_default()
        .into_iter()
        .filter_map(Node::as_number)
        .collect();
    let bounds = [
        ("minimum", "exclusiveMinimum", &mut ty.minimum),
        ("maximum", "exclusiveMaximum", &mut ty.maximum),
    ];
    for (key, exclusive_key, bound) in bounds {
        *bound = parts.get(key).and_then(Node::as_number);
        // Up to OpenAPI 3.0 it is a flag, and later a bound of its own.
        let exclusive = if parts.flag(exclusive_key) {
            bound.take()
        } else {
            parts.get(exclusive_key).and_then(Node::as_number)
        };
        ty.keywords
            .extend(exclusive.map(|bound| (exclusive_key.to_owned(), bound.into())));
    }
    let step = parts.get("multipleOf").and_then(Node::as_number);
    let step = step.filter(|step| step.as_f64().is_some_and(|step| step > 0.0));
    ty.keywords
        .extend(step.map(|step| ("multipleOf".to_owned(), step.into())));
    ty
}

/// A string with its limits. A format does not change its Rust type, since servers are loose with them.
pub(super) fn string(name: &str, parts: &Parts) -> Type {
    let mut ty = with_lengths(Kind::String, ["minLength", "maxLength"], parts);
    let is_file = name == "file"
        || parts.get("contentEncoding").is_none()
            && parts
                .text("contentMediaType")
                .is_some_and(|media_type| !super::reply::is_text(media_type));
    let format = if is_file {
        Some("binary")
    } else {
        parts.text("format").filter(|own| FORMATS.contains(own))
    };
    ty.keywords
        .extend(format.map(|format| ("format".to_owned(), format.into())));
    ty.pattern = parts.text("pattern").map(Pattern::new);
    ty
}

pub(super) fn with_lengths(kind: Kind, keys: [&str; 2], parts: &Parts) -> Type {
    let length = |key: &str| {
        u64::try_from(parts.get(key)?.as_whole()?)
            .ok()
            .filter(|length| *length > 0)
    };
    let keywords = keys
        .into_iter()
        .filter_map(|key| Some((key.to_owned(), Value::from(length(key)?))));
    Type {
        keywords: keywords.collect(),
        ..Type::open(kind)
    }
}

/// Whether `ty` is a string that stands for a file's bytes.
pub(super) fn is_binary(ty: &Type) -> bool {
    ty.keywords
        .get("format")
        .is_some_and(|format| format == "binary")
}
