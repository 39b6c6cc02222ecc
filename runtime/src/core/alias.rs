//! Plain names for the parameters whose own names some providers refuse. A call takes either.

use serde_json::{Map, Value};

use crate::Tool;
use crate::value::ExactJson;

type Object = Map<String, Value>;

const ALIAS_PREFIX: &str = "_arg";

/// Gives arguments that came under an alias their own names back.
#[inline]
pub(crate) fn restore_names(tool: &Tool, given: &mut ExactJson) {
    let ExactJson {
        tree: Value::Object(arguments),
        numerals,
    } = given
    else {
        return;
    };
    if !arguments.keys().any(|key| key.starts_with(ALIAS_PREFIX)) {
        return;
    }
    for (_, name, alias) in aliases(tool.input_schema().as_object().unwrap_or(&Object::new())) {
        if !arguments.contains_key(&name)
            && let Some(value) = arguments.shift_remove(&alias)
        {
            numerals.set(&name, numerals.member(&alias).clone());
            arguments.insert(name, value);
        }
    }
}

/// The position, name and alias of each parameter whose name would fail the whole request.
pub(crate) fn aliases(input: &Object) -> Vec<(usize, String, String)> {
    let Some(Value::Object(properties)) = input.get("properties") else {
        return Vec::new();
    };
    let is_plain = |name: &str| {
        (1..=64).contains(&name.len())
            && name
                .bytes()
                .all(|c| c.is_ascii_alphanumeric() || b"_.-".contains(&c))
    };
    let odd = properties
        .keys()
        .enumerate()
        .filter(|(_, name)| !is_plain(name));
    odd.map(|(index, name)| {
        let mut alias = format!("{ALIAS_PREFIX}{}", index + 1);
        while properties.contains_key(&alias) {
            alias.push('_');
        }
        (index, name.clone(), alias)
    })
    .collect()
}
