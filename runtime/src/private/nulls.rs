//! Finds out whether `null` means more than "left out" somewhere in an argument of the application's type.
//!
//! serde gets such a null either way. The answer decides what a model is told: OpenAI's strict mode has it write
//! `null` for every field that it does not mean to set, which would clear each field of a PATCH. A schema looks the
//! same for an `Option<T>` and for a field that tells the two apart, so the type's `Deserialize` is asked too.

use std::cell::Cell;
use std::collections::HashSet;

use schemars::JsonSchema;
use schemars::generate::Contract;
use serde::de::value::{Error, SeqDeserializer, StrDeserializer};
use serde::de::{
    DeserializeOwned, DeserializeSeed, Deserializer, Error as _, IntoDeserializer, MapAccess,
    Visitor,
};
use serde_json::Value;
use toolwright_plan::{InnerNull, Kind, Type};

/// Says in `ty`, which was read from `T`'s `schema`, what a null inside it means.
pub(super) fn settle<T: DeserializeOwned + JsonSchema>(ty: &mut Type, schema: &Value) {
    let as_written = || super::function::schema_of::<T>(Contract::Serialize).to_value();
    settle_with(ty, schema, as_written, |probe| drop(T::deserialize(probe)));
}

/// The part of [`settle`] that is compiled only once.
fn settle_with(
    ty: &mut Type,
    schema: &Value,
    as_written: fn() -> Value,
    deserialize: fn(Probe<'_>),
) {
    let fields = nullable_fields(schema);
    let is_meaningful = |field: &OptionalField<'_>| {
        let default = field.schema.get("default");
        if default.is_some_and(|default| !default.is_null()) {
            return true;
        }
        let read_as = Cell::new(None);
        deserialize(Probe {
            path: &field.path,
            read_as: &read_as,
        });
        match read_as.get() {
            Some(name) if name.starts_with(option_name()) => false,
            Some(name) if !is_of_serde(name) => true,
            // serde reads an enum or a flattened field through a buffer. There, a field that tells null from absent
            // shows by its `#[serde(default)]`, or by the `skip_serializing_if` that hides that from the schema.
            _ => {
                default.is_some()
                    || nullable_fields(&as_written())
                        .iter()
                        .any(|own| own.path == field.path)
            }
        }
    };
    if fields.iter().any(is_meaningful) {
        ty.inner_null = InnerNull::Meaningful;
    } else if ty.kind.is_nested() {
        ty.inner_null = InnerNull::Passed;
    }
    let meaning = ty.inner_null;
    leave_to_serde(ty, meaning);
}

/// `core::option::Option<`, however this compiler spells it.
fn option_name() -> &'static str {
    std::any::type_name::<Option<()>>().trim_end_matches("()>")
}

/// Whether it is serde's buffer, or the type with which serde skips a value.
fn is_of_serde(type_name: &str) -> bool {
    ["serde::", "serde_core::"]
        .iter()
        .any(|start| type_name.starts_with(start))
}

/// Makes the fields' defaults ones that are only shown, and lists `null` for them if it has a `meaning`.
///
/// A schema's default is not what serde would make: it has a null for each field that is left out, and it was
/// computed once, though it may be the time or a new id.
fn leave_to_serde(ty: &mut Type, meaning: InnerNull) {
    match &mut ty.kind {
        Kind::Array(item) | Kind::Map(item) => leave_to_serde(item, meaning),
        Kind::Object(fields) => {
            for field in fields {
                if let Some(default) = field.default.take() {
                    field.ty.keywords.insert("default".into(), default);
                }
                field.ty.sends_null =
                    meaning == InnerNull::Meaningful && field.optional && field.ty.nullable;
                leave_to_serde(&mut field.ty, meaning);
            }
        }
        _ => {}
    }
}

/// One step into a value.
#[derive(Clone, Copy, PartialEq)]
enum Step<'a> {
    Member(&'a str),
    Item,
}

struct OptionalField<'a> {
    path: Vec<Step<'a>>,
    schema: &'a Value,
}

/// The optional properties that take `null`, at any depth of `root`. A type that is used twice is looked at once.
fn nullable_fields(root: &Value) -> Vec<OptionalField<'_>> {
    let (mut found, mut followed) = (Vec::new(), HashSet::new());
    let mut open = vec![(root, Vec::new())];
    while let Some((schema, path)) = open.pop() {
        let under = |step| [&path[..], &[step]].concat();
        if schema["$ref"]
            .as_str()
            .is_some_and(|reference| followed.insert(reference))
        {
            open.push((referred(root, schema), path.clone()));
        }
        for keyword in ["anyOf", "oneOf", "allOf"] {
            open.extend(
                list(&schema[keyword])
                    .iter()
                    .map(|part| (part, path.clone())),
            );
        }
        for item in list(&schema["prefixItems"])
            .iter()
            .chain(schema.get("items"))
        {
            open.push((item, under(Step::Item)));
        }
        let by_pattern = schema["patternProperties"]
            .as_object()
            .into_iter()
            .flat_map(|all| all.values());
        for value in by_pattern.chain(schema.get("additionalProperties")) {
            open.push((value, under(Step::Member("0"))));
        }
        for (name, property) in schema["properties"].as_object().into_iter().flatten() {
            let is_required = list(&schema["required"]).iter().any(|key| key == name);
            if !is_required && (lists_null(property) || lists_null(referred(root, property))) {
                found.push(OptionalField {
                    path: under(Step::Member(name)),
                    schema: property,
                });
            }
            open.push((property, under(Step::Member(name))));
        }
    }
    found
}

fn referred<'a>(root: &'a Value, schema: &Value) -> &'a Value {
    let pointer = schema["$ref"]
        .as_str()
        .and_then(|reference| reference.strip_prefix('#'));
    pointer
        .and_then(|pointer| root.pointer(pointer))
        .unwrap_or_default()
}

fn lists_null(schema: &Value) -> bool {
    let mut variants = list(&schema["anyOf"]).iter().chain(list(&schema["oneOf"]));
    schema["type"] == "null"
        || list(&schema["type"]).contains(&"null".into())
        || variants.any(lists_null)
}

fn list(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

/// A value that holds nothing but the way to one field. It notes the type that the field is read as, and then fails.
#[derive(Clone, Copy)]
struct Probe<'a> {
    path: &'a [Step<'a>],
    read_as: &'a Cell<Option<&'static str>>,
}

impl<'de> Deserializer<'de> for Probe<'_> {
    type Error = Error;

    fn deserialize_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        match self.path {
            [Step::Member(_), ..] => visitor.visit_map(self),
            [Step::Item, path @ ..] => {
                visitor.visit_seq(SeqDeserializer::new([Self { path, ..self }].into_iter()))
            }
            [] => Err(Error::custom("the probe has ended")),
        }
    }

    fn deserialize_option<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        visitor.visit_some(self)
    }

    fn deserialize_newtype_struct<V: Visitor<'de>>(
        self,
        _: &str,
        visitor: V,
    ) -> Result<V::Value, Error> {
        visitor.visit_newtype_struct(self)
    }

    serde::forward_to_deserialize_any! {
        bool i8 i16 i32 i64 i128 u8 u16 u32 u64 u128 f32 f64 char str string bytes byte_buf unit unit_struct
        seq tuple tuple_struct map struct enum identifier ignored_any
    }
}

impl IntoDeserializer<'_, Error> for Probe<'_> {
    type Deserializer = Self;

    fn into_deserializer(self) -> Self {
        self
    }
}

impl<'de> MapAccess<'de> for Probe<'_> {
    type Error = Error;

    fn next_key_seed<S: DeserializeSeed<'de>>(
        &mut self,
        seed: S,
    ) -> Result<Option<S::Value>, Error> {
        let [Step::Member(name), path @ ..] = self.path else {
            return Ok(None);
        };
        self.path = path;
        seed.deserialize(StrDeserializer::new(name)).map(Some)
    }

    fn next_value_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Result<S::Value, Error> {
        if self.path.is_empty() {
            self.read_as.set(Some(std::any::type_name::<S::Value>()));
            return Err(Error::custom("the probe has ended"));
        }
        seed.deserialize(*self)
    }
}
