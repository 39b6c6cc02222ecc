//! The JSON Schema of a file format, made from the keys that the checker reads it with.

use serde_json::{Map, Value, json};
use toolwright_plan::names;

use crate::input::tree::{Key, Shape};
use crate::types;

/// The schema of a file with these keys. It is draft 7, which every editor knows.
pub fn of_file(title: &str, keys: &'static [Key]) -> Value {
    let mut schema = json!({"$schema": "http://json-schema.org/draft-07/schema#", "title": title});
    merge(&mut schema, or_null(table(&[keys])));
    schema["definitions"] = json!({"type": written_type(&[])});
    schema
}

fn merge(schema: &mut Value, more: Value) {
    if let (Value::Object(schema), Value::Object(more)) = (schema, more) {
        schema.extend(more);
    }
}

fn of(shape: &Shape) -> Value {
    let quoted = |pattern| json!({"type": "string", "pattern": pattern});
    match *shape {
        Shape::Any => json!({}),
        Shape::Text => json!({"type": ["string", "number", "boolean"]}),
        Shape::Texts => of(&Shape::Either(&[Shape::Text, Shape::List(&Shape::Text)])),
        Shape::Flag => {
            json!({"anyOf": [{"type": "boolean"}, any_case(&["true", "false", "yes", "no", "on", "off"])]})
        }
        Shape::Number => {
            json!({"anyOf": [{"type": "number"}, quoted(r"^-?[0-9]+(\.[0-9]+)?([eE][-+]?[0-9]+)?$")]})
        }
        Shape::Count(least, most) => {
            json!({"anyOf": [{"type": "integer", "minimum": least, "maximum": most}, quoted("^[0-9]+$")]})
        }
        Shape::Keyword(words) => json!({"anyOf": [{"enum": words}, any_case(words)]}),
        Shape::List(item) => json!({"type": "array", "items": of(item)}),
        Shape::Map(value) => json!({"type": "object", "additionalProperties": of(value)}),
        Shape::Table(groups) if groups.iter().copied().flatten().any(|key| key.required) => {
            table(groups)
        }
        Shape::Table(groups) => or_null(table(groups)),
        Shape::Tagged(variants) => {
            let names: Vec<_> = variants.iter().map(|(name, _)| *name).collect();
            let case = |(name, groups): &(&str, &[&[Key]])| json!({"if": {"properties": {"type": any_case(&[name])}, "required": ["type"]}, "then": table(groups)});
            json!({
                "type": "object",
                "properties": {"type": {"anyOf": [{"enum": names}, any_case(&names)]}},
                "required": ["type"],
                "allOf": variants.iter().map(case).collect::<Vec<_>>(),
            })
        }
        Shape::Type([]) => json!({"$ref": "#/definitions/type"}),
        Shape::Type(extra) => written_type(extra),
        Shape::Either(shapes) => json!({"anyOf": shapes.iter().map(of).collect::<Vec<_>>()}),
    }
}

fn written_type(extra: &'static [Key]) -> Value {
    or_null(json!({"anyOf": [of(&Shape::Keyword(names::TYPES)), table(&[&types::KEYS, extra])]}))
}

fn table(groups: &[&[Key]]) -> Value {
    let keys = || groups.iter().copied().flatten();
    let (mut properties, mut patterns) = (Map::new(), Map::new());
    for key in keys() {
        let mut schema = json!({"description": key.doc});
        merge(
            &mut schema,
            if key.required {
                of(&key.shape)
            } else {
                or_null(of(&key.shape))
            },
        );
        match key.prefix() {
            Some(prefix) => patterns.insert(format!("^{prefix}"), schema),
            None => properties.insert(key.name.to_owned(), schema),
        };
    }
    let mut schema =
        json!({"type": "object", "properties": properties, "additionalProperties": false});
    let required: Vec<_> = keys()
        .filter(|key| key.required)
        .map(|key| key.name)
        .collect();
    if !required.is_empty() {
        schema["required"] = required.into();
    }
    if !patterns.is_empty() {
        schema["patternProperties"] = patterns.into();
    }
    schema
}

/// A key with no value counts as left out.
fn or_null(mut schema: Value) -> Value {
    // In draft 7 a reference hides the keywords beside it, such as a description.
    if schema.get("$ref").is_some() {
        return json!({"allOf": [schema]});
    }
    if let Some(Value::Array(options)) = schema.get_mut("anyOf") {
        options.push(json!({"type": "null"}));
    }
    match schema.get_mut("type") {
        Some(Value::Array(names)) => names.push("null".into()),
        Some(name) => *name = json!([name, "null"]),
        None => {}
    }
    schema
}

/// JSON Schema's patterns have no flag to ignore case.
fn any_case(words: &[&str]) -> Value {
    let letter = |c: char| match c {
        _ if c.is_ascii_alphabetic() => {
            format!("[{}{}]", c.to_ascii_lowercase(), c.to_ascii_uppercase())
        }
        '.' => "[.]".to_owned(),
        _ => c.to_string(),
    };
    let words: Vec<String> = words
        .iter()
        .map(|word| word.chars().map(letter).collect())
        .collect();
    json!({"type": "string", "pattern": format!("^({})$", words.join("|"))})
}
