//! Reads the schemas of Rust types and of remote tools. What no [`Kind`] expresses stays as keywords.

use std::collections::HashSet;

use serde_json::{Map, Value};

use crate::{Field, Integer, Kind, Type};

/// Bounds on a schema whose references unfold without end, or exponentially.
const MAX_DEPTH: usize = 32;
const MAX_TYPES: usize = 20_000;
/// How much may be unfolded for a second time, as [`size`] counts it.
const MAX_REPEATED_BYTES: usize = 1 << 20;

/// Keywords that hold no schema, and so can be shown to a model as they are.
const PLAIN_KEYWORDS: [&str; 11] = [
    "pattern",
    "minLength",
    "maxLength",
    "minItems",
    "maxItems",
    "uniqueItems",
    "exclusiveMinimum",
    "exclusiveMaximum",
    "multipleOf",
    "examples",
    "deprecated",
];
const STANDARD_FORMATS: [&str; 10] = [
    "uuid",
    "date",
    "date-time",
    "time",
    "duration",
    "email",
    "hostname",
    "ipv4",
    "ipv6",
    "uri",
];

impl Type {
    /// The type that `schema` describes, with references unfolded; a recursive one becomes "any".
    ///
    /// A string stays [`Kind::String`] whatever its format, since its owner parses it.
    pub fn from_schema(schema: &Value) -> Self {
        SchemaReader::new(schema, false).read(schema)
    }

    /// The same for a Rust function's result. A decimal there is [`Kind::Decimal`], so that workflows compute with it.
    pub fn from_result_schema(schema: &Value) -> Self {
        SchemaReader::new(schema, true).read(schema)
    }
}

struct SchemaReader<'a> {
    root: &'a Value,
    /// The references being unfolded.
    open: Vec<&'a str>,
    /// The targets that have been unfolded. References that are spelt differently can have the same one.
    unfolded: HashSet<*const Value>,
    repeated_bytes: usize,
    depth: usize,
    types: usize,
    finds_decimals: bool,
}

impl<'a> SchemaReader<'a> {
    fn new(root: &'a Value, finds_decimals: bool) -> Self {
        let unfolded = HashSet::new();
        Self {
            root,
            open: vec!["#"],
            unfolded,
            repeated_bytes: 0,
            depth: 0,
            types: 0,
            finds_decimals,
        }
    }

    fn read(&mut self, schema: &'a Value) -> Type {
        self.types += 1;
        let Some(schema) = schema
            .as_object()
            .filter(|_| self.depth < MAX_DEPTH && self.types < MAX_TYPES)
        else {
            return Type::default();
        };
        self.depth += 1;
        let mut ty = self.shape(schema);
        self.depth -= 1;
        if let Some(description) = schema.get("description").and_then(Value::as_str) {
            ty.description = description.to_owned();
        }
        ty.nullable |= schema.get("nullable") == Some(&Value::Bool(true));
        for (key, bound) in [("minimum", &mut ty.minimum), ("maximum", &mut ty.maximum)] {
            *bound = schema
                .get(key)
                .and_then(Value::as_number)
                .cloned()
                .or(bound.take());
        }
        let kept = schema.iter().filter(|(key, value)| match key.as_str() {
            "format" => value
                .as_str()
                .is_some_and(|format| STANDARD_FORMATS.contains(&format)),
            key => PLAIN_KEYWORDS.contains(&key),
        });
        ty.keywords
            .extend(kept.map(|(key, value)| (key.clone(), value.clone())));
        ty
    }

    fn shape(&mut self, schema: &'a Map<String, Value>) -> Type {
        let list = |key| schema.get(key).and_then(Value::as_array).map(Vec::as_slice);
        let mut names: Vec<_> = match schema.get("type") {
            Some(Value::Array(names)) => names.iter().filter_map(Value::as_str).collect(),
            name => name.and_then(Value::as_str).into_iter().collect(),
        };
        let nullable = names.contains(&"null");
        names.retain(|name| *name != "null");

        if let Some(reference) = schema.get("$ref").and_then(Value::as_str) {
            let mut target = self.follow(reference);
            // The tag of a variant that holds a struct stands beside the reference to that struct.
            if let Kind::Object(fields) = &mut target.kind
                && let Kind::Object(beside) = self.object(schema).kind
            {
                fields.retain(|field| beside.iter().all(|own| own.name != field.name));
                fields.splice(..0, beside);
            }
            return target;
        }
        if let Some(values) = list("enum").or(schema.get("const").map(std::slice::from_ref)) {
            return listed(values);
        }
        if let Some(options) = list("anyOf").or(list("oneOf")) {
            // Beside a union, `properties` tell only a part of what is allowed.
            let open_object = || Type::from(Kind::any_object()).nullable(nullable);
            return if schema.contains_key("properties") {
                open_object()
            } else {
                self.union(options)
            };
        }
        if let Some([only]) = list("allOf") {
            return self.read(only);
        }
        let kind = match names.as_slice() {
            ["boolean"] => Kind::Boolean,
            ["integer"] => Kind::Integer(width(schema.get("format").and_then(Value::as_str))),
            ["number"] => Kind::Float,
            ["string"] if self.finds_decimals && is_decimal(schema) => Kind::Decimal,
            ["string"] => Kind::String,
            ["array"] if list("prefixItems").is_some() => Kind::array(Kind::Any),
            ["array"] => Kind::array(
                schema
                    .get("items")
                    .map_or_else(Type::default, |item| self.read(item)),
            ),
            ["object"] => return self.object(schema).nullable(nullable),
            [] if schema.contains_key("properties") => return self.object(schema),
            _ => {
                return schema
                    .get("type")
                    .map_or_else(Type::default, |names| any_with("type", names.clone()));
            }
        };
        Type::from(kind).nullable(nullable)
    }

    fn follow(&mut self, reference: &'a str) -> Type {
        let target = reference
            .strip_prefix('#')
            .and_then(|pointer| self.root.pointer(pointer));
        let Some(target) = target.filter(|_| !self.open.contains(&reference)) else {
            return Type::default();
        };
        if !self.unfolded.insert(target) {
            if self.repeated_bytes > MAX_REPEATED_BYTES {
                return Type::default();
            }
            self.repeated_bytes += size(target);
        }
        self.open.push(reference);
        let ty = self.read(target);
        self.open.pop();
        ty
    }

    fn object(&mut self, schema: &'a Map<String, Value>) -> Type {
        let rest = schema
            .get("additionalProperties")
            .filter(|rest| **rest != Value::Bool(false));
        let Some(properties) = schema.get("properties").and_then(Value::as_object) else {
            return Kind::Map(Box::new(
                rest.map_or_else(Type::default, |rest| self.read(rest)),
            ))
            .into();
        };
        let required = schema
            .get("required")
            .and_then(Value::as_array)
            .map_or(&[][..], Vec::as_slice);
        let required: HashSet<_> = required.iter().filter_map(Value::as_str).collect();
        let fields = properties.iter().map(|(name, property)| {
            let optional = !required.contains(name.as_str());
            let default = property
                .get("default")
                .filter(|value| optional && !value.is_null())
                .cloned();
            Field {
                name: name.clone(),
                ty: self.read(property),
                optional,
                default,
            }
        });
        let fields: Vec<_> = fields.collect();
        if rest.is_none() {
            return Kind::Object(fields).into();
        }
        // It takes other keys too, which a struct would drop: a map, shown with the keys it knows.
        let mut ty = Type::from(Kind::any_object());
        if let Value::Object(keywords) = Field::object_schema(&fields) {
            ty.keywords
                .extend(keywords.into_iter().filter(|(key, _)| key != "type"));
        }
        ty.keywords
            .insert("additionalProperties".into(), Value::Bool(true));
        ty
    }

    fn union(&mut self, options: &'a [Value]) -> Type {
        let (nulls, others): (Vec<_>, Vec<_>) =
            options.iter().partition(|option| option["type"] == "null");
        let mut types: Vec<_> = others.into_iter().map(|option| self.read(option)).collect();
        let nullable = !nulls.is_empty() || types.iter().any(|ty| ty.nullable);
        if let [only] = types.as_mut_slice()
            && only.kind != Kind::Any
        {
            return std::mem::take(only).nullable(nullable);
        }
        let variants = types.iter().map(|ty| {
            if let Kind::Enum(v) = &ty.kind {
                Some(v.clone())
            } else {
                None
            }
        });
        if let Some(variants) = variants
            .collect::<Option<Vec<_>>>()
            .filter(|variants| !variants.is_empty())
        {
            return Type::from(Kind::Enum(variants.concat())).nullable(nullable);
        }
        let schemas = types
            .iter()
            .map(Type::to_schema)
            .chain(nulls.into_iter().cloned());
        any_with("anyOf", schemas.collect()).nullable(nullable)
    }
}

/// The bytes of its texts, and 16 for each value.
fn size(value: &Value) -> usize {
    16 + match value {
        Value::String(text) => text.len(),
        Value::Array(items) => items.iter().map(size).sum(),
        Value::Object(members) => members
            .iter()
            .map(|(key, member)| key.len() + size(member))
            .sum(),
        _ => 0,
    }
}

/// Our own decimal has this `format`, and schemars gives those of rust_decimal and bigdecimal this `pattern`.
fn is_decimal(schema: &Map<String, Value>) -> bool {
    let text = |key| schema.get(key).and_then(Value::as_str);
    text("format") == Some("decimal") || text("pattern") == Some(r"^-?\d+(\.\d+)?$")
}

fn any_with(keyword: &str, value: Value) -> Type {
    Type {
        keywords: Map::from_iter([(keyword.to_owned(), value)]),
        ..Type::default()
    }
}

fn listed(values: &[Value]) -> Type {
    let others = || values.iter().filter(|value| !value.is_null());
    let nullable = others().count() < values.len();
    let strings: Option<Vec<_>> = others()
        .map(|value| value.as_str().map(str::to_owned))
        .collect();
    let numbers: Option<Vec<_>> = others().map(|value| value.as_number().cloned()).collect();
    match (strings, numbers) {
        (Some(variants), None) => Type::from(Kind::Enum(variants)).nullable(nullable),
        (None, Some(allowed)) => {
            let kind = if allowed.iter().all(|number| number.is_i64()) {
                Kind::I64
            } else {
                Kind::Float
            };
            Type {
                kind,
                nullable,
                allowed,
                ..Type::default()
            }
        }
        _ => any_with("enum", values.into()),
    }
}

fn width(format: Option<&str>) -> Integer {
    match format {
        Some("int8") => Integer::I8,
        Some("int16") => Integer::I16,
        Some("int32") => Integer::I32,
        Some("uint8") => Integer::U8,
        Some("uint16") => Integer::U16,
        Some("uint32") => Integer::U32,
        Some("uint" | "uint64" | "uint128") => Integer::U64,
        _ => Integer::I64,
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use crate::{Kind, Type};

    #[test]
    fn the_schema_of_rust_decimal_is_a_decimal_only_in_a_result() {
        let schema = json!({"type": "string", "pattern": r"^-?\d+(\.\d+)?$"});
        assert_eq!(Type::from_result_schema(&schema).kind, Kind::Decimal);
        assert_eq!(Type::from_schema(&schema).kind, Kind::String);
    }

    #[test]
    fn what_clients_reject_is_rewritten_plainly() {
        let cases = [
            (json!(true), json!({})),
            (
                json!({"type": "integer", "format": "uint64"}),
                json!({"type": "integer", "minimum": 0}),
            ),
            (
                json!({"type": "string", "nullable": true}),
                json!({"type": ["string", "null"]}),
            ),
            (
                json!({"oneOf": [{"const": "a", "description": "A"}, {"enum": ["b"]}]}),
                json!({"type": "string", "enum": ["a", "b"]}),
            ),
            (
                json!({"anyOf": [{"$ref": "#/$defs/U"}, {"type": "null"}], "$defs": {"U": {"enum": ["c"]}}}),
                json!({"type": ["string", "null"], "enum": ["c", null]}),
            ),
            (
                json!({"type": "object", "properties": {"next": {"$ref": "#"}}}),
                json!({"type": "object", "properties": {"next": {}}}),
            ),
            (
                json!({"oneOf": [{"type": "string"}, {"type": "array", "items": true}]}),
                json!({"anyOf": [{"type": "string"}, {"type": "array", "items": {}}]}),
            ),
        ];
        for (given, plain) in cases {
            assert_eq!(Type::from_schema(&given).to_schema(), plain, "{given}");
        }
    }
}
