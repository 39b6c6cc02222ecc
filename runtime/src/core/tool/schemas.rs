//! The JSON Schemas that models and clients are shown for a tool.

use serde_json::{Map, Value};
use toolwright_plan::{Field, Kind, Type};

use crate::Tool;

impl Tool {
    /// The JSON Schema of its arguments: always an object, with no references.
    pub fn input_schema(&self) -> Value {
        match &self.0.open_input {
            Some(input) => input.to_schema(),
            None => Field::object_schema(self.0.signature.visible()),
        }
    }

    /// The JSON Schema of its result, if anything is known of it.
    pub fn output_schema(&self) -> Option<Value> {
        let output = self.0.output.as_ref()?;
        if *output == Type::default() {
            return None;
        }
        let mut schema = if self.0.signature.is_durable {
            run_type(output).to_schema()
        } else {
            output.to_schema()
        };
        self.admit_all_results(&mut schema);
        Some(schema)
    }

    /// Widens a result's schema to the values that JSON Schema has no word for, since clients throw away a result
    /// that fails its schema.
    fn admit_all_results(&self, schema: &mut Value) {
        let Value::Object(schema) = schema else {
            return;
        };
        for (keyword, inner) in schema.iter_mut() {
            let subschemas: Vec<_> = match (keyword.as_str(), inner) {
                ("properties", Value::Object(properties)) => properties.values_mut().collect(),
                ("anyOf", Value::Array(options)) => options.iter_mut().collect(),
                ("items" | "additionalProperties", one) => vec![one],
                _ => continue,
            };
            for subschema in subschemas {
                self.admit_all_results(subschema);
            }
        }
        if self.is_database() {
            // A database's NaN and infinities come as strings.
            if admit_beside_numbers(schema, "string") {
                schema.insert("pattern".into(), "^(NaN|-?Infinity)$".into());
            }
        } else if self.planned().is_none() {
            // serde writes Rust's NaN and infinities as null.
            admit_beside_numbers(schema, "null");
        }
        admit_all_dates(schema);
    }
}

/// What a durable workflow gives by name: the id of its run. The fields of its `outcome` come only once that has ended.
fn run_type(outcome: &Type) -> Type {
    let id = Type::from(Kind::String).described("The id of the run, which goes on by itself.");
    let mut fields = vec![Field::new("id", id), Field::new("state", Kind::String)];
    if let Kind::Object(own) = &outcome.kind {
        fields.extend(own.iter().cloned().map(Field::optional));
    }
    Kind::Object(fields).into()
}

/// Adds the type `other` to a schema that takes numbers, and says whether that changed it.
fn admit_beside_numbers(schema: &mut Map<String, Value>, other: &str) -> bool {
    let mut names = match schema.get("type") {
        Some(Value::Array(names)) => names.clone(),
        Some(name) => vec![name.clone()],
        None => return false,
    };
    if !names.contains(&"number".into()) || names.contains(&other.into()) {
        return false;
    }
    names.push(other.into());
    schema.insert("type".into(), names.into());
    true
}

/// Puts words in the place of a date's `format`, since a date can be `infinity`, before the year 1, or after 9999.
fn admit_all_dates(schema: &mut Map<String, Value>) {
    let description = match schema.get("format").and_then(Value::as_str) {
        Some("date") => "A date.",
        Some("date-time") => "A date and time.",
        _ => return,
    };
    schema.shift_remove("format");
    schema.entry("description").or_insert(description.into());
}
