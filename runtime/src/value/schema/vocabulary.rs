//! Looks through a schema for what is malformed, and for what the validator would not check.

use std::collections::HashSet;

use serde_json::Value;
use toolwright_plan::Side;

use super::{Author, Keywords, check_part, definition, formats, list, patterns};
use crate::value::wording::{clipped, suggestion};

/// How many schemas may be written inside each other.
const MOST_LEVELS: usize = 64;

const TYPES: [&str; 7] = [
    "string", "number", "integer", "boolean", "array", "object", "null",
];

/// What a keyword's value must be.
#[derive(Clone, Copy)]
enum Expected {
    Anything,
    Text,
    Flag,
    Number,
    PositiveNumber,
    Count,
    Values,
    Names,
    TypeNames,
    Format,
    Pattern,
    Reference,
    Subschema,
    SubschemaList,
    SubschemasByName,
}

/// Every keyword that a schema may have. The validator enforces each one that is more than a note to the reader.
const KEYWORDS: &[(&str, Expected)] = &[
    ("type", Expected::TypeNames),
    ("enum", Expected::Values),
    ("const", Expected::Anything),
    ("format", Expected::Format),
    ("minimum", Expected::Number),
    ("maximum", Expected::Number),
    ("exclusiveMinimum", Expected::Number),
    ("exclusiveMaximum", Expected::Number),
    ("multipleOf", Expected::PositiveNumber),
    ("minLength", Expected::Count),
    ("maxLength", Expected::Count),
    ("pattern", Expected::Pattern),
    ("items", Expected::Subschema),
    ("prefixItems", Expected::SubschemaList),
    ("minItems", Expected::Count),
    ("maxItems", Expected::Count),
    ("uniqueItems", Expected::Flag),
    ("properties", Expected::SubschemasByName),
    ("required", Expected::Names),
    ("additionalProperties", Expected::Subschema),
    ("anyOf", Expected::SubschemaList),
    ("oneOf", Expected::SubschemaList),
    ("allOf", Expected::SubschemaList),
    ("$ref", Expected::Reference),
    ("$defs", Expected::SubschemasByName),
    ("definitions", Expected::SubschemasByName),
    // The rest are notes to the reader.
    ("$schema", Expected::Text),
    ("$id", Expected::Text),
    ("$comment", Expected::Text),
    ("title", Expected::Text),
    ("description", Expected::Text),
    ("default", Expected::Anything),
    ("examples", Expected::Anything),
    ("deprecated", Expected::Flag),
    ("readOnly", Expected::Flag),
    ("writeOnly", Expected::Flag),
    ("contentEncoding", Expected::Text),
    ("contentMediaType", Expected::Text),
    ("discriminator", Expected::Anything),
];

/// Each mistake in `root`, with a JSON pointer to its place.
pub(super) fn mistakes(root: &Keywords, side: Side) -> Vec<String> {
    let mut review = SchemaReview {
        root,
        side,
        seen: HashSet::new(),
        referenced: Vec::new(),
        with_defaults: Vec::new(),
        mistakes: Vec::new(),
    };
    if side == Side::Request {
        review.require_plain_object();
    }
    review.keywords(root, "#", 0);
    // A reference may point to a part that is no schema by its place, such as an example.
    while let Some((reference, schema)) = review.referenced.pop() {
        review.subschema(schema, reference, 0);
    }
    // Only a sound schema can judge its own defaults.
    if review.mistakes.is_empty() {
        review.check_defaults();
    }
    review.mistakes
}

struct SchemaReview<'a> {
    root: &'a Keywords,
    side: Side,
    /// The schemas that have been looked through.
    seen: HashSet<*const Keywords>,
    /// Each reference that has been met, with what it points to.
    referenced: Vec<(&'a str, &'a Value)>,
    /// The schemas that have a `default`, each with its place.
    with_defaults: Vec<(String, &'a Keywords)>,
    mistakes: Vec<String>,
}

impl<'a> SchemaReview<'a> {
    fn report(&mut self, place: &str, what: impl std::fmt::Display) {
        self.mistakes.push(format!("`{place}` {what}"));
    }

    /// Model providers and MCP take only an object as a tool's arguments, and no union of objects.
    fn require_plain_object(&mut self) {
        if self.root.get("type").is_none_or(|name| name != "object") {
            self.report(
                "#/type",
                r#"must be "object", since a tool's arguments have names"#,
            );
        }
        for keyword in ["anyOf", "oneOf", "allOf", "$ref", "enum", "const"] {
            if self.root.contains_key(keyword) {
                self.report(&format!("#/{keyword}"), "cannot be shown to a model at the top of the arguments; move it into a property");
            }
        }
    }

    fn subschema(&mut self, schema: &'a Value, place: &str, level: usize) {
        match schema {
            Value::Object(keywords) => self.keywords(keywords, place, level + 1),
            Value::Bool(_) => {}
            _ => self.report(place, r#"must be a schema, such as {"type": "string"}"#),
        }
    }

    fn keywords(&mut self, schema: &'a Keywords, place: &str, level: usize) {
        if !self.seen.insert(schema) {
            return;
        }
        if level > MOST_LEVELS {
            return self.report(
                place,
                format_args!("is more than {MOST_LEVELS} levels deep"),
            );
        }
        for (keyword, value) in schema {
            let here = format!("{place}/{}", clipped(keyword));
            match KEYWORDS.iter().find(|(known, _)| known == keyword) {
                Some((_, expected)) => self.keyword(*expected, value, &here, level),
                None if keyword.starts_with("x-") => {}
                None => self.report(&here, unknown_keyword(keyword)),
            }
        }
        self.combinations(schema, place);
        // pydantic and schemars write `"default": null` for "left out".
        if schema.get("default").is_some_and(|value| !value.is_null()) {
            self.with_defaults.push((place.to_owned(), schema));
        }
    }

    fn keyword(&mut self, expected: Expected, value: &'a Value, place: &str, level: usize) {
        match (expected, value) {
            (Expected::Subschema, _) => self.subschema(value, place, level),
            (Expected::SubschemaList, Value::Array(schemas)) if !schemas.is_empty() => {
                for (index, schema) in schemas.iter().enumerate() {
                    self.subschema(schema, &format!("{place}/{index}"), level);
                }
            }
            (Expected::SubschemasByName, Value::Object(schemas)) => {
                for (name, schema) in schemas {
                    self.subschema(schema, &format!("{place}/{}", clipped(name)), level);
                }
            }
            (Expected::Reference, Value::String(reference)) => self.reference(reference, place),
            (Expected::Pattern, Value::String(pattern)) => {
                if let Some(why) = patterns::fault(pattern) {
                    self.report(place, format_args!("cannot be compiled: {why}"));
                }
            }
            (Expected::Format, Value::String(format)) => {
                if !formats::is_enforced(format) {
                    let known = formats::OF_STRINGS.join("`, `");
                    self.report(
                        place,
                        format_args!("cannot be enforced; write a `pattern`, or one of `{known}`"),
                    );
                }
            }
            _ => {
                if let Some(wanted) = expected.unmet_by(value) {
                    self.report(place, format_args!("must be {wanted}"));
                }
            }
        }
    }

    fn reference(&mut self, reference: &'a str, place: &str) {
        if reference == "#" {
            return;
        }
        match definition(self.root, reference) {
            Some(schema) => self.referenced.push((reference, schema)),
            None => self.report(
                place,
                r##"points to nothing in this schema; write one such as "#/$defs/Name""##,
            ),
        }
    }

    /// Looks for keywords that are each well formed, but that cannot work where they are.
    fn combinations(&mut self, schema: &'a Keywords, place: &str) {
        let has = |keyword| schema.contains_key(keyword);
        if has("$id") && !std::ptr::eq(schema, self.root) {
            self.report(
                &format!("{place}/$id"),
                "would change what references mean; keep it only at the top",
            );
        }
        let parts = list(schema, "allOf").len() + usize::from(has("properties"));
        if has("allOf") && parts > 1 {
            self.report(
                &format!("{place}/allOf"),
                "cannot be shown to a model; merge its parts into one schema",
            );
        }
        if self.leads_back_to_itself(schema) {
            self.report(place, "refers to itself with no property or item in between, so no value could be checked");
        }

        // An object among the arguments takes only the keys that it names, unless it says otherwise.
        let takes_others = schema
            .get("additionalProperties")
            .is_some_and(|others| others != false);
        let is_whole = has("type") && !has("$ref") && !has("anyOf") && !has("oneOf");
        if self.side == Side::Request
            && is_whole
            && !takes_others
            && let Some(Value::Object(properties)) = schema.get("properties")
        {
            for name in list(schema, "required").iter().filter_map(Value::as_str) {
                if !properties.contains_key(name) {
                    let help =
                        suggestion(name, properties.keys().map(String::as_str)).unwrap_or_default();
                    self.report(
                        &format!("{place}/required"),
                        format_args!(
                            "names `{}`, which is not among the `properties`{help}",
                            clipped(name)
                        ),
                    );
                }
            }
        }
    }

    /// Whether checking a value against `start` would come to checking that same value against it again.
    fn leads_back_to_itself(&self, start: &'a Keywords) -> bool {
        let mut visited = HashSet::new();
        let mut pending = self.applied_to_same_value(start);
        while let Some(schema) = pending.pop() {
            if std::ptr::eq(schema, start) {
                return true;
            }
            if visited.insert(std::ptr::from_ref(schema)) {
                pending.extend(self.applied_to_same_value(schema));
            }
        }
        false
    }

    /// The schemas that `schema` applies to the value itself, and not to a member or an item of it.
    fn applied_to_same_value(&self, schema: &'a Keywords) -> Vec<&'a Keywords> {
        let mut applied = Vec::new();
        match schema.get("$ref").and_then(Value::as_str) {
            Some("#") => applied.push(self.root),
            Some(reference) => {
                applied.extend(definition(self.root, reference).and_then(Value::as_object))
            }
            None => {}
        }
        for keyword in ["anyOf", "oneOf", "allOf"] {
            applied.extend(list(schema, keyword).iter().filter_map(Value::as_object));
        }
        applied
    }

    fn check_defaults(&mut self) {
        for (place, schema) in std::mem::take(&mut self.with_defaults) {
            let checked = check_part(
                &schema["default"],
                schema,
                self.root,
                Author::ToolSource,
                true,
            );
            if let Err(fault) = checked {
                self.report(
                    &format!("{place}/default"),
                    format_args!("breaks its own schema: {}", fault.describe("")),
                );
            }
        }
    }
}

impl Expected {
    /// What `value` should be, if it is of another shape.
    fn unmet_by(self, value: &Value) -> Option<String> {
        let is_filled_list = value.as_array().is_some_and(|items| !items.is_empty());
        let is_list_of =
            |test: fn(&Value) -> bool| value.as_array().is_some_and(|items| items.iter().all(test));
        let (fits, wanted) = match self {
            Self::Anything | Self::Subschema => return None,
            Self::Text | Self::Format | Self::Pattern | Self::Reference => {
                (value.is_string(), "a string")
            }
            Self::Flag => (value.is_boolean(), "true or false"),
            Self::Number => (value.is_number(), "a number"),
            Self::PositiveNumber => (
                value.as_f64().is_some_and(|number| number > 0.0),
                "a number above zero",
            ),
            Self::Count => (value.is_u64(), "a whole number, zero or more"),
            Self::Values => (is_filled_list, "a list of one or more values"),
            Self::Names => (
                is_list_of(Value::is_string),
                "a list of the names of properties",
            ),
            Self::SubschemaList => (is_filled_list, "a list of one or more schemas"),
            Self::SubschemasByName => (value.is_object(), "an object with a schema for each name"),
            Self::TypeNames => {
                if is_type_name(value) || is_filled_list && is_list_of(is_type_name) {
                    return None;
                }
                return Some(format!(
                    "one of `{}`, or a list of those",
                    TYPES.join("`, `")
                ));
            }
        };
        if fits { None } else { Some(wanted.to_owned()) }
    }
}

fn is_type_name(value: &Value) -> bool {
    TYPES.iter().any(|name| value == name)
}

fn unknown_keyword(keyword: &str) -> String {
    if keyword == "nullable" {
        return r#"is OpenAPI's keyword; write a type such as ["string", "null"]"#.to_owned();
    }
    let known = KEYWORDS.iter().map(|(known, _)| *known);
    let help = suggestion(keyword, known).unwrap_or_default();
    format!(
        "is no keyword that can be enforced{help}; remove it, and check that in the tool's own code"
    )
}
