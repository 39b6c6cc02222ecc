//! The one form that arguments and results have inside the runtime.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use serde_json::{Map, Value};
use toolwright_plan::{Field, Kind, Type};

use super::JsonText;

/// A value of a known [`Type`]. Unlike JSON it is exact, and a record needs no keys.
#[derive(Clone, Debug, Default, PartialEq)]
pub enum Datum {
    /// NULL, or an absent optional.
    #[default]
    Null,
    /// A boolean.
    Bool(bool),
    /// An integer of any width that fits.
    Int(i64),
    /// An integer above `i64::MAX`.
    UInt(u64),
    /// A float of either width.
    Float(f64),
    /// A string or an enum, or the canonical text of a decimal, UUID, date, time or interval.
    Text(String),
    /// Binary data.
    Bytes(Vec<u8>),
    /// An array, or the entries of a map whose values have a Rust type.
    List(Vec<Datum>),
    /// A `Kind::Object`: one entry for each field, in their order. Also a union's [`variant`](Self::variant).
    Record(Vec<Datum>),
    /// A `Kind::Any` or a `Kind::Map`.
    Json(Box<Value>),
    /// A JSON value as compact text, where a tree would change a number or take much memory: fifty times as much, for small objects.
    JsonText(JsonText),
}

impl Datum {
    pub(crate) fn json(value: Value) -> Self {
        Self::Json(Box::new(value))
    }

    /// A value of a union's variant at `index`. The index after the last is for any JSON.
    pub fn variant(index: usize, value: Self) -> Self {
        Self::Record(vec![Self::Int(index as i64), value])
    }

    pub(crate) fn entry(key: String, value: Self) -> Self {
        Self::Record(vec![Self::Text(key), value])
    }

    /// A null that is sent, where [`Null`](Self::Null) would leave the argument out.
    pub(crate) fn sent_null() -> Self {
        Self::json(Value::Null)
    }

    /// Whether an argument of the type `ty` has no value: it is left out, or is a null that is sent.
    #[inline]
    pub(crate) fn is_null_for(&self, ty: &Type) -> bool {
        match self {
            Self::Null => true,
            Self::Json(value) => ty.sends_null && value.is_null(),
            _ => false,
        }
    }

    pub(crate) fn unsigned(value: u64) -> Self {
        i64::try_from(value).map_or(Self::UInt(value), Self::Int)
    }

    /// The JSON form. JSON has no number for NaN or an infinity, so those become strings.
    /// A long number inside a JSON value becomes the nearest that a tree has.
    #[inline]
    pub(crate) fn into_json(self, ty: &Type) -> Value {
        match (self, &ty.kind) {
            (Self::Null, _) => Value::Null,
            (Self::Bool(flag), _) => flag.into(),
            (Self::Int(number), _) => number.into(),
            (Self::UInt(number), _) => number.into(),
            (Self::Float(number), _) if number.is_nan() => "NaN".into(),
            (Self::Float(f64::INFINITY), _) => "Infinity".into(),
            (Self::Float(f64::NEG_INFINITY), _) => "-Infinity".into(),
            // Widened, 0.1 would show as 0.10000000149011612.
            (Self::Float(number), Kind::Float32) => {
                (number as f32).to_string().parse().unwrap_or(number).into()
            }
            (Self::Float(number), _) => number.into(),
            (Self::Text(text), _) => text.into(),
            (Self::Bytes(bytes), _) => STANDARD.encode(bytes).into(),
            (Self::Json(value), _) => *value,
            (Self::JsonText(text), _) => text.to_value(),
            (datum, Kind::Named(named)) => datum.into_json(named.definition().ty()),
            (Self::Record(mut parts), Kind::Union(union))
                if let [Self::Int(index), _] = parts[..] =>
            {
                let ty = union
                    .variants
                    .get(index as usize)
                    .map_or(Type::any(), |variant| &variant.ty);
                parts.swap_remove(1).into_json(ty)
            }
            (Self::List(entries), Kind::Map(value)) => {
                let member = |entry| {
                    let Self::Record(parts) = entry else {
                        return None;
                    };
                    let Ok([Self::Text(key), datum]) = <[_; 2]>::try_from(parts) else {
                        return None;
                    };
                    Some((key, datum.into_json(value)))
                };
                entries.into_iter().filter_map(member).collect()
            }
            (Self::Record(values), Kind::Object(fields)) => object_of(fields.iter().zip(values)),
            (Self::List(items), Kind::Array(item)) => {
                items.into_iter().map(|each| each.into_json(item)).collect()
            }
            (Self::List(items) | Self::Record(items), _) => items
                .into_iter()
                .map(|each| each.into_json(Type::any()))
                .collect(),
        }
    }
}

/// Serializes as what [`Datum::into_json`] gives, without building that, and with the numbers of JSON values as they are.
pub(crate) struct AsJson<'a>(pub &'a Datum, pub &'a Type);

impl serde::Serialize for AsJson<'_> {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match (self.0, &self.1.kind) {
            (Datum::Null, _) => serializer.serialize_unit(),
            (Datum::Int(number), _) => serializer.serialize_i64(*number),
            (Datum::Text(text), _) => serializer.serialize_str(text),
            (Datum::Json(value), _) => value.serialize(serializer),
            (Datum::JsonText(text), _) => text.serialize(serializer),
            (datum, Kind::Named(named)) => {
                AsJson(datum, named.definition().ty()).serialize(serializer)
            }
            (Datum::Record(values), Kind::Object(fields))
                if !fields.last().is_some_and(|last| last.ty.is_rest) =>
            {
                let members = fields
                    .iter()
                    .zip(values)
                    .filter(|(field, datum)| !is_absent(field, datum));
                serializer.collect_map(
                    members.map(|(field, datum)| (&field.name, AsJson(datum, &field.ty))),
                )
            }
            (Datum::List(items), Kind::Array(item)) => {
                serializer.collect_seq(items.iter().map(|each| AsJson(each, item)))
            }
            (Datum::List(items) | Datum::Record(items), Kind::Any) => {
                serializer.collect_seq(items.iter().map(|each| AsJson(each, self.1)))
            }
            (other, _) => other.clone().into_json(self.1).serialize(serializer),
        }
    }
}

pub(crate) fn is_absent(field: &Field, datum: &Datum) -> bool {
    field.optional && matches!(datum, Datum::Null)
}

/// A JSON object of these fields, without the absent optionals.
pub(crate) fn object_of<'a>(members: impl Iterator<Item = (&'a Field, Datum)>) -> Value {
    let mut object = Map::with_capacity(members.size_hint().0);
    for (field, datum) in members {
        if field.ty.is_rest {
            let Value::Object(others) = datum.into_json(&field.ty) else {
                continue;
            };
            others
                .into_iter()
                .for_each(|(key, value)| _ = object.entry(key).or_insert(value));
        } else if !is_absent(field, &datum) {
            object.insert(field.name.clone(), datum.into_json(&field.ty));
        }
    }
    Value::Object(object)
}
