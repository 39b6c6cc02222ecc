//! OpenAI's function tools, and the subset of JSON Schema that its strict mode takes.

use serde_json::{Value, json};
use toolwright_plan::InnerNull;

use super::schema::{self, Object, has_type, types};
use crate::Tool;

const KEYWORDS: [&str; 13] = [
    "enum",
    "anyOf",
    "properties",
    "required",
    "additionalProperties",
    "items",
    "minItems",
    "maxItems",
    "minimum",
    "maximum",
    "exclusiveMinimum",
    "exclusiveMaximum",
    "multipleOf",
];
const FORMATS: [&str; 9] = [
    "date-time",
    "time",
    "date",
    "duration",
    "email",
    "hostname",
    "ipv4",
    "ipv6",
    "uuid",
];

const MAX_DEPTH: usize = 10;
const MAX_PROPERTIES: usize = 5000;
const MAX_ENUM_VALUES: usize = 1000;
/// Of all property names and enum values.
const MAX_CHARACTERS: usize = 120_000;
/// One enum with more values than the first number may have no more characters than the second.
const LONG_ENUM: (usize, usize) = (250, 15_000);

/// Without `strict` the key is left out, which suits servers that do not know it.
pub(crate) fn chat(tool: &Tool, strict: bool) -> Value {
    json!({"type": "function", "function": function(tool, strict)})
}

pub(super) fn responses(tool: &Tool) -> Value {
    let mut definition = function(tool, true);
    definition.shift_insert(0, "type".into(), "function".into());
    definition.into()
}

fn function(tool: &Tool, try_strict: bool) -> Object {
    let mut function = Object::new();
    schema::introduce(tool, &mut function);
    let plain = schema::input(tool);
    // Strict mode writes null for each argument that is left out, which would clear a field.
    let mut types = tool.0.signature.visible().map(|field| &field.ty);
    let sends_null = types.any(|ty| {
        ty.sends_null || matches!(ty.inner_null, InnerNull::Meaningful | InnerNull::Data)
    });
    let strict = (try_strict && tool.0.open_input.is_none() && !sends_null)
        .then(|| strict(plain.clone()))
        .flatten();
    let is_strict = strict.is_some();
    function.insert("parameters".into(), strict.unwrap_or(plain).into());
    if try_strict {
        function.insert("strict".into(), is_strict.into());
    }
    function
}

/// `None` if strict mode would refuse the schema, or keep the model from a value that the tool takes.
fn strict(mut schema: Object) -> Option<Object> {
    let mut tally = Tally::default();
    tally.tighten(&mut schema, 1, false)?;
    let fits = tally.properties <= MAX_PROPERTIES
        && tally.enum_values <= MAX_ENUM_VALUES
        && tally.characters <= MAX_CHARACTERS;
    fits.then_some(schema)
}

#[derive(Default)]
struct Tally {
    properties: usize,
    enum_values: usize,
    characters: usize,
}

impl Tally {
    fn tighten(&mut self, schema: &mut Object, depth: usize, in_union: bool) -> Option<()> {
        // `pattern` is spelt out too: a regular expression that OpenAI cannot compile fails the whole request.
        schema::spell_out(schema, |keyword, value| match keyword {
            "format" => FORMATS.iter().any(|format| value == format),
            _ => KEYWORDS.contains(&keyword),
        });
        if let Some(Value::Array(options)) = schema.get_mut("anyOf") {
            (!options.is_empty()).then_some(())?;
            return options
                .iter_mut()
                .try_for_each(|one| self.tighten(one.as_object_mut()?, depth, true));
        }
        let nests = has_type(schema, "object") || has_type(schema, "array");
        if types(schema).is_empty() || nests && depth > MAX_DEPTH {
            return None;
        }
        if let Some(Value::Array(values)) = schema.get("enum") {
            let before = self.characters;
            values
                .iter()
                .filter_map(Value::as_str)
                .try_for_each(|value| self.literal(value))?;
            self.enum_values += values.len();
            (values.len() <= LONG_ENUM.0 || self.characters - before <= LONG_ENUM.1)
                .then_some(())?;
        }
        if let Some(items) = schema.get_mut("items") {
            self.tighten(items.as_object_mut()?, depth + 1, in_union)?;
        }
        if has_type(schema, "object") {
            self.close(schema, depth, in_union)
        } else {
            Some(())
        }
    }

    /// Makes every property required, with `null` for "left out", and allows no other.
    fn close(&mut self, schema: &mut Object, depth: usize, in_union: bool) -> Option<()> {
        (!schema.contains_key("additionalProperties")).then_some(())?;
        let required = schema
            .get("required")
            .and_then(Value::as_array)
            .cloned()
            .unwrap_or_default();
        let properties = schema.get_mut("properties")?.as_object_mut()?;
        for (name, property) in properties.iter_mut() {
            let property = property.as_object_mut()?;
            self.literal(name)?;
            self.properties += 1;
            if !required.iter().any(|key| key == name) {
                // A union reaches the tool unchecked, so nothing there turns a `null` back into "left out".
                if in_union && (!takes_null(property) || property.contains_key("default")) {
                    return None;
                }
                add_null(property);
            }
            self.tighten(property, depth + 1, in_union)?;
        }
        let names = properties.keys().cloned().collect();
        schema.insert("required".into(), names);
        schema.insert("additionalProperties".into(), false.into());
        Some(())
    }

    /// Counts a name or an enum value. Strict mode refuses one that JSON has to escape.
    fn literal(&mut self, text: &str) -> Option<()> {
        self.characters += text.chars().count();
        (!text.contains(|c: char| c.is_control() || c == '"' || c == '\\')).then_some(())
    }
}

fn takes_null(schema: &Object) -> bool {
    let options = schema
        .get("anyOf")
        .and_then(Value::as_array)
        .into_iter()
        .flatten();
    has_type(schema, "null") || options.filter_map(Value::as_object).any(takes_null)
}

fn add_null(schema: &mut Object) {
    if takes_null(schema) {
        return;
    }
    if let Some(Value::Array(options)) = schema.get_mut("anyOf") {
        options.push(json!({"type": "null"}));
    } else if schema.contains_key("type") {
        schema["type"] = types(schema).into_iter().chain(["null"]).collect();
        if let Some(Value::Array(values)) = schema.get_mut("enum") {
            values.push(Value::Null);
        }
    }
}
