//! Gemini's function declarations. `parametersJsonSchema` takes maps and unions, which `parameters` cannot.

use serde_json::{Value, json};

use super::schema::{self, Object, types};
use crate::Tool;

const KEYWORDS: [&str; 10] = [
    "format",
    "items",
    "minItems",
    "maxItems",
    "minimum",
    "maximum",
    "anyOf",
    "properties",
    "additionalProperties",
    "required",
];

pub(super) fn members(tool: &Tool) -> Object {
    let mut input = schema::input(tool);
    schema::visit(&mut input, &mut |schema| {
        split_nullable_enum(schema);
        schema::spell_out(schema, |keyword, value| match (keyword, value) {
            ("enum", Value::Array(values)) => {
                values.iter().all(|one| one.is_string() || one.is_number())
            }
            _ => KEYWORDS.contains(&keyword),
        });
    });
    // A description is required; the tool's own replaces this one.
    Object::from_iter([
        ("description".into(), tool.name().into()),
        ("parametersJsonSchema".into(), input.into()),
    ])
}

/// An `enum` may hold only strings and numbers, so `null` becomes an option beside it.
fn split_nullable_enum(schema: &mut Object) {
    let ([name, "null"], Some(Value::Array(values))) = (&types(schema)[..], schema.get("enum"))
    else {
        return;
    };
    let values: Vec<_> = values.iter().filter(|value| !value.is_null()).collect();
    let options = json!([{"type": name, "enum": values}, {"type": "null"}]);
    schema.retain(|keyword, _| keyword != "type" && keyword != "enum");
    schema.insert("anyOf".into(), options);
}
