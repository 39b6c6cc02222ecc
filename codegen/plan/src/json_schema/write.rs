//! Writes the plain, inline schemas that every client accepts: no `$ref`, only standard formats.

use serde_json::{Map, Value, json};

use crate::{Field, Integer, Kind, Type};

impl Type {
    /// This type's JSON Schema, always an object.
    pub fn to_schema(&self) -> Value {
        let mut schema = Map::new();
        let mut names = self.kind.json_types().to_vec();
        if self.nullable && !self.kind.is_dynamic() {
            names.push("null");
        }
        match names.as_slice() {
            [] => {}
            [name] => drop(schema.insert("type".into(), json!(name))),
            _ => drop(schema.insert("type".into(), json!(names))),
        }
        if !self.description.is_empty() {
            schema.insert("description".into(), json!(self.description));
        }
        schema.extend(self.kind.keywords().into_iter().map(|(key, value)| (key.to_owned(), value)));
        if !self.allowed.is_empty() {
            schema.insert("enum".into(), json!(self.allowed));
        }
        if let (true, Some(Value::Array(values))) = (self.nullable, schema.get_mut("enum")) {
            values.push(Value::Null);
        }
        for (key, bound) in [("minimum", &self.minimum), ("maximum", &self.maximum)] {
            if let Some(bound) = bound {
                schema.insert(key.into(), json!(bound));
            }
        }
        schema.extend(self.keywords.clone());
        Value::Object(schema)
    }
}

impl Field {
    /// The schema of an object with these fields.
    pub fn object_schema<'a>(fields: impl IntoIterator<Item = &'a Field>) -> Value {
        Type::from(Kind::Object(fields.into_iter().cloned().collect())).to_schema()
    }

    fn to_schema(&self) -> Value {
        let mut schema = self.ty.to_schema();
        if let Some(default) = &self.default {
            schema["default"] = default.clone();
        }
        schema
    }
}

impl Kind {
    fn json_types(&self) -> &'static [&'static str] {
        match self {
            Self::Any => &[],
            Self::Scalar => &["string", "number", "boolean", "null"],
            Self::Boolean => &["boolean"],
            Self::Integer(_) => &["integer"],
            Self::Float32 | Self::Float => &["number"],
            Self::Array(_) => &["array"],
            Self::Object(_) | Self::Map(_) => &["object"],
            _ => &["string"],
        }
    }

    fn keywords(&self) -> Vec<(&'static str, Value)> {
        match self {
            Self::Enum(variants) => vec![("enum", json!(variants))],
            Self::Integer(Integer::I32 | Integer::I64) => vec![],
            Self::Integer(Integer::U32 | Integer::U64) => vec![("minimum", json!(0))],
            Self::Integer(narrow) => {
                vec![("minimum", json!(narrow.range().start())), ("maximum", json!(narrow.range().end()))]
            }
            Self::Digits => vec![("pattern", json!("^-?[0-9]+$"))],
            Self::Uuid => vec![("format", json!("uuid"))],
            Self::Date => vec![("format", json!("date"))],
            Self::Timestamp => vec![("format", json!("date-time"))],
            Self::Bytes => vec![("contentEncoding", json!("base64"))],
            Self::Array(item) => vec![("items", item.to_schema())],
            Self::Map(value) if **value == Type::default() => vec![],
            Self::Map(value) => vec![("additionalProperties", value.to_schema())],
            Self::Object(fields) => {
                let properties = fields.iter().map(|field| (field.name.clone(), field.to_schema())).collect();
                let required: Vec<_> = fields.iter().filter(|f| !f.optional).map(|f| &f.name).collect();
                let mut keywords = vec![("properties", Value::Object(properties))];
                if !required.is_empty() {
                    keywords.push(("required", json!(required)));
                }
                keywords
            }
            _ => vec![],
        }
    }
}
