//! What a run keeps of a result's type: where its decimals are, and enough to see that a tool has changed.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use toolwright_plan::{Field, Kind, Type};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Shape {
    Any,
    Boolean,
    Integer,
    Float,
    Decimal,
    /// Any other type whose JSON is a string.
    Text,
    List(Box<Shape>),
    Map(Box<Shape>),
    Object(BTreeMap<String, Shape>),
}

impl Shape {
    pub fn of(kind: &Kind) -> Self {
        Self::within(kind, false)
    }

    /// The named types of an API hold each other and never have a decimal, so only the outermost is written out.
    fn within(kind: &Kind, is_in_named: bool) -> Self {
        let inner = |ty: &Type| Self::within(&ty.kind, is_in_named);
        match kind {
            Kind::Any | Kind::Scalar | Kind::Union(_) => Self::Any,
            Kind::Boolean => Self::Boolean,
            Kind::Integer(_) => Self::Integer,
            Kind::Float | Kind::Float32 => Self::Float,
            Kind::Decimal => Self::Decimal,
            Kind::String
            | Kind::Enum(_)
            | Kind::Digits
            | Kind::Bytes
            | Kind::Uuid
            | Kind::Date
            | Kind::Time
            | Kind::TimeTz
            | Kind::DateTime
            | Kind::Timestamp
            | Kind::Interval => Self::Text,
            Kind::Array(item) => Self::List(Box::new(inner(item))),
            Kind::Map(value) => Self::Map(Box::new(inner(value))),
            Kind::Object(fields) => Self::Object(
                fields
                    .iter()
                    .map(|field| (field.name.clone(), inner(&field.ty)))
                    .collect(),
            ),
            Kind::Named(_) if is_in_named => Self::Any,
            Kind::Named(named) => Self::within(&named.definition().ty().kind, true),
        }
    }

    pub fn to_kind(&self) -> Kind {
        match self {
            Self::Any => Kind::Any,
            Self::Boolean => Kind::Boolean,
            Self::Integer => Kind::I64,
            Self::Float => Kind::Float,
            Self::Decimal => Kind::Decimal,
            Self::Text => Kind::String,
            Self::List(item) => Kind::array(item.to_kind()),
            Self::Map(value) => Kind::Map(Box::new(value.to_kind().into())),
            Self::Object(fields) => Kind::Object(
                fields
                    .iter()
                    .map(|(name, shape)| Field::new(name, shape.to_kind()))
                    .collect(),
            ),
        }
    }

    /// How a value of `kind` is no longer one of this shape, if it is not. It may have gained fields. `path` names the value.
    pub fn change_in(&self, kind: &Kind, path: &str) -> Option<String> {
        match (self, &*kind.resolved()) {
            (Self::Any, _) | (Self::Float, Kind::Integer(_)) => None,
            (Self::List(item), Kind::Array(now)) | (Self::Map(item), Kind::Map(now)) => {
                item.change_in(&now.kind, &format!("{path}[]"))
            }
            (Self::Object(fields), Kind::Object(now)) => fields.iter().find_map(|(name, shape)| {
                let path = format!("{path}.{name}");
                match now.iter().find(|field| field.name == *name) {
                    Some(field) => shape.change_in(&field.ty.kind, &path),
                    None => Some(format!("`{path}` is gone")),
                }
            }),
            (_, now) if *self == Self::of(now) => None,
            (_, now) => Some(format!("`{path}` is now {now}")),
        }
    }
}
