//! A JSON Schema that the application hands in while it runs.

use serde_json::Value;
use toolwright_plan::Side;

use super::{Author, Keywords, vocabulary};

/// A schema that is well formed, and all of whose keywords are checked.
pub(crate) struct EnforcedSchema(Keywords);

impl EnforcedSchema {
    /// The schema of a tool's arguments or of its result. The error has each mistake, with its place in the schema.
    pub fn new(schema: &Value, side: Side) -> Result<Self, Vec<String>> {
        let Value::Object(root) = schema else {
            return Err(vec![
                r#"it must be a JSON object, such as {"type": "object"}"#.to_owned(),
            ]);
        };
        let mistakes = vocabulary::mistakes(root, side);
        if mistakes.is_empty() {
            Ok(Self(root.clone()))
        } else {
            Err(mistakes)
        }
    }

    /// The error says where `value` breaks the schema, and how. It does not repeat the value.
    pub fn check(&self, value: &Value) -> Result<(), String> {
        super::check(value, &self.0, Author::ToolSource, true).map_err(|fault| fault.describe(""))
    }
}
