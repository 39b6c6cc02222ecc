//! Anthropic's tools: any JSON Schema, but only plain names for the parameters.

use serde_json::Value;

use super::schema::{self, Object};
use crate::Tool;

const ALIAS_PREFIX: &str = "_arg";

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
        let required = input.get_mut("required").and_then(Value::as_array_mut).into_iter().flatten();
        required.filter(|key| **key == name).for_each(|key| *key = alias.as_str().into());
    }
    input.into()
}

/// Gives arguments that came under an alias their own names back.
#[inline]
pub(crate) fn restore_names(tool: &Tool, arguments: &mut Object) {
    if !arguments.keys().any(|key| key.starts_with(ALIAS_PREFIX)) {
        return;
    }
    for (_, name, alias) in aliases(&schema::input(tool)) {
        if !arguments.contains_key(&name)
            && let Some(value) = arguments.shift_remove(&alias)
        {
            arguments.insert(name, value);
        }
    }
}

/// The position, name and alias of each parameter whose name would fail the whole request.
fn aliases(input: &Object) -> Vec<(usize, String, String)> {
    let Some(Value::Object(properties)) = input.get("properties") else { return Vec::new() };
    let is_plain = |name: &str| {
        (1..=64).contains(&name.len())
            && name.bytes().all(|c| c.is_ascii_alphanumeric() || b"_.-".contains(&c))
    };
    let odd = properties.keys().enumerate().filter(|(_, name)| !is_plain(name));
    odd.map(|(index, name)| {
        let mut alias = format!("{ALIAS_PREFIX}{}", index + 1);
        while properties.contains_key(&alias) {
            alias.push('_');
        }
        (index, name.clone(), alias)
    })
    .collect()
}
