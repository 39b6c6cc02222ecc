//! What a run keeps of a result's type: where its decimals are, and enough to see that a tool has changed.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use toolwright_plan::{Definition, Definitions, Field, Kind, Named};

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
    /// A key of the graph's [`NamedShapes`]. The types of an API may hold each other.
    Named(String),
}

pub(crate) type NamedShapes = BTreeMap<String, Shape>;

impl Shape {
    /// The shape of `kind`. It adds the named types that it reaches to `named`.
    pub fn of(kind: &Kind, named: &mut NamedShapes) -> Self {
        let mut reached = Vec::new();
        let shape = Self::up_to_names(kind, &mut reached);
        while let Some(next) = reached.pop() {
            if !named.contains_key(&next.path) {
                let own = Self::up_to_names(&next.definition().ty().kind, &mut reached);
                named.insert(next.path, own);
            }
        }
        shape
    }

    fn up_to_names(kind: &Kind, reached: &mut Vec<Named>) -> Self {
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
            Kind::Array(item) => Self::List(Box::new(Self::up_to_names(&item.kind, reached))),
            Kind::Map(value) => Self::Map(Box::new(Self::up_to_names(&value.kind, reached))),
            Kind::Object(fields) => {
                let each = |field: &Field| {
                    (
                        field.name.clone(),
                        Self::up_to_names(&field.ty.kind, reached),
                    )
                };
                Self::Object(fields.iter().map(each).collect())
            }
            Kind::Named(name) => {
                reached.push(name.clone());
                Self::Named(name.path.clone())
            }
        }
    }

    /// The types that the kinds of [`to_kind`](Self::to_kind) point at. They must outlive those.
    pub fn definitions(named: &NamedShapes) -> Definitions {
        let empty = named
            .keys()
            .map(|path| (path.clone(), Definition::new(false)));
        let definitions = Definitions(empty.collect());
        for (path, shape) in named {
            definitions.0[path].fill(shape.to_kind(&definitions).into());
        }
        definitions
    }

    pub fn to_kind(&self, definitions: &Definitions) -> Kind {
        match self {
            Self::Any => Kind::Any,
            Self::Boolean => Kind::Boolean,
            Self::Integer => Kind::I64,
            Self::Float => Kind::Float,
            Self::Decimal => Kind::Decimal,
            Self::Text => Kind::String,
            Self::List(item) => Kind::array(item.to_kind(definitions)),
            Self::Map(value) => Kind::Map(Box::new(value.to_kind(definitions).into())),
            Self::Object(fields) => {
                let each =
                    |(name, shape): (&String, &Self)| Field::new(name, shape.to_kind(definitions));
                Kind::Object(fields.iter().map(each).collect())
            }
            Self::Named(path) => match definitions.0.get(path) {
                Some(definition) => Kind::Named(Named::new(path.clone(), definition)),
                None => Kind::Any,
            },
        }
    }

    /// Itself with the outermost named types written out, and `Any` for those inside them, so that it stays small.
    pub fn standalone(&self, named: &NamedShapes) -> Self {
        match self {
            Self::Named(path) => match named.get(path) {
                Some(shape) => shape.standalone(&NamedShapes::new()),
                None => Self::Any,
            },
            Self::List(item) => Self::List(Box::new(item.standalone(named))),
            Self::Map(value) => Self::Map(Box::new(value.standalone(named))),
            Self::Object(fields) => {
                let each =
                    |(name, shape): (&String, &Self)| (name.clone(), shape.standalone(named));
                Self::Object(fields.iter().map(each).collect())
            }
            Self::Any
            | Self::Boolean
            | Self::Integer
            | Self::Float
            | Self::Decimal
            | Self::Text => self.clone(),
        }
    }

    /// How a value of `kind` is no longer one of this shape, if it is not. It may have gained fields. `path` names the value.
    pub fn change_in(&self, kind: &Kind, path: &str) -> Option<String> {
        match (self, &*kind.resolved()) {
            (Self::Any | Self::Named(_), _) | (Self::Float, Kind::Integer(_)) => None,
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
            (_, now) if *self == Self::up_to_names(now, &mut Vec::new()) => None,
            (_, now) => Some(format!("`{path}` is now {now}")),
        }
    }
}
