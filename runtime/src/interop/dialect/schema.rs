//! Edits of a tool's schema that several dialects make.

use serde_json::{Map, Value, json};

use crate::Tool;

pub(super) type Object = Map<String, Value>;

/// Puts the tool's name and description first.
pub(super) fn introduce(tool: &Tool, definition: &mut Object) {
    definition.shift_insert(0, "name".into(), tool.name().into());
    if !tool.description().is_empty() {
        definition.shift_insert(1, "description".into(), tool.description().into());
    }
}

/// The schema of the arguments, with the `properties` and `items` that providers insist on.
pub(super) fn input(tool: &Tool) -> Object {
    let Value::Object(mut root) = tool.input_schema() else {
        unreachable!("a schema is an object")
    };
    root.insert("type".into(), "object".into());
    root.entry("properties").or_insert_with(|| json!({}));
    // Given no type, some clients send an object as a string of JSON, which would be stored as that string.
    for field in tool
        .0
        .signature
        .visible()
        .filter(|field| field.ty.kind == toolwright_plan::Kind::Any)
    {
        if let Some(Value::Object(schema)) = root["properties"].get_mut(&field.name)
            && !["type", "anyOf", "enum"]
                .iter()
                .any(|keyword| schema.contains_key(*keyword))
        {
            schema.insert(
                "type".into(),
                json!(["object", "array", "string", "number", "boolean", "null"]),
            );
            add_note(
                schema,
                "any JSON value; give an object or an array as such, not as a string",
            );
        }
    }
    visit(&mut root, &mut |schema| {
        if has_type(schema, "array") {
            schema.entry("items").or_insert_with(|| json!({}));
        }
    });
    root
}

/// Edits each schema in `schema`, the inner ones first.
pub(super) fn visit(schema: &mut Object, edit: &mut impl FnMut(&mut Object)) {
    for (keyword, value) in schema.iter_mut() {
        let inner: Vec<_> = match (keyword.as_str(), value) {
            ("properties", Value::Object(properties)) => properties.values_mut().collect(),
            ("anyOf", Value::Array(options)) => options.iter_mut().collect(),
            ("items" | "additionalProperties", one) => vec![one],
            _ => continue,
        };
        inner
            .into_iter()
            .filter_map(Value::as_object_mut)
            .for_each(|inner| visit(inner, edit));
    }
    edit(schema);
}

pub(super) fn types(schema: &Object) -> Vec<&str> {
    match schema.get("type") {
        Some(Value::Array(names)) => names.iter().filter_map(Value::as_str).collect(),
        name => name.and_then(Value::as_str).into_iter().collect(),
    }
}

pub(super) fn has_type(schema: &Object, name: &str) -> bool {
    types(schema).contains(&name)
}

/// Moves the keywords that a provider does not take into the description, where the model still reads them.
pub(super) fn spell_out(schema: &mut Object, is_taken: impl Fn(&str, &Value) -> bool) {
    let mut notes = Vec::new();
    schema.retain(|keyword, value| {
        let stays = matches!(keyword.as_str(), "type" | "description") || is_taken(keyword, value);
        if !stays {
            notes.push(format!("{keyword}: {value}"));
        }
        stays
    });
    if !notes.is_empty() {
        add_note(schema, &notes.join(", "));
    }
}

pub(super) fn add_note(schema: &mut Object, note: &str) {
    let description = match schema.get("description").and_then(Value::as_str) {
        Some(description) => format!("{description} ({note})"),
        None => format!("({note})"),
    };
    schema.insert("description".into(), description.into());
}
