//! Anthropic's tools: any JSON Schema, but only plain names for the parameters.

use serde_json::Value;

use super::schema::{self, Object};
use crate::Tool;
use crate::core::alias::aliases;

pub(super) fn members(tool: &Tool) -> Object {
    Object::from_iter([("input_schema".into(), input(tool))])
}

/// The schema of the arguments, with an alias for each name that is not plain.
pub(crate) fn input(tool: &Tool) -> Value {
    let mut input = schema::input(tool);
    for (index, name, alias) in aliases(&input) {
        if let Some(Value::Object(properties)) = input.get_mut("properties")
            && let Some(Value::Object(mut property)) = properties.shift_remove(&name)
        {
            schema::add_note(&mut property, &format!("the parameter `{name}`"));
            properties.shift_insert(index, alias.clone(), property.into());
        }
        let required = input
            .get_mut("required")
            .and_then(Value::as_array_mut)
            .into_iter()
            .flatten();
        required
            .filter(|key| **key == name)
            .for_each(|key| *key = alias.as_str().into());
    }
    input.into()
}
