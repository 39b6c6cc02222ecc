//! A type as the lock file records it.

use serde::{Deserialize, Serialize};

use crate::engine::server::ColumnOrigin;
use crate::engine::shape::PlainValue;

/// A type as a server names it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct ServerType {
    /// Such as `bigint` or `text[]`. A domain is named by the type that it restricts.
    #[serde(rename = "type")]
    pub name: String,
    /// The labels of an enum, or of an array's enum.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub values: Vec<String>,
    /// The fields of a composite, or of an array's composite.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub fields: Vec<ServerField>,
}

/// A field of a composite type.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ServerField {
    /// Its name.
    pub name: String,
    /// Its type.
    #[serde(flatten)]
    pub ty: ServerType,
}

impl ServerType {
    /// A type that is no enum and no composite.
    pub fn named(name: impl Into<String>) -> Self {
        Self {
            name: name.into(),
            ..Self::default()
        }
    }

    /// The type of its items, if it is an array.
    pub fn item(&self) -> Option<Self> {
        Some(Self {
            name: self.name.strip_suffix("[]")?.to_owned(),
            ..self.clone()
        })
    }
}

/// A plain value inside the JSON that a statement builds.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct LockedValue {
    /// Its type.
    #[serde(flatten)]
    pub ty: ServerType,
    /// The table column that it shows.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub origin: Option<String>,
    /// The decimal places of that column, if it declares them.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub scale: Option<i32>,
}

impl LockedValue {
    pub(crate) fn new(ty: ServerType, origin: Option<&ColumnOrigin>) -> Self {
        Self {
            ty,
            origin: origin.map(ColumnOrigin::path),
            scale: origin.and_then(|origin| origin.scale),
        }
    }
}

impl PlainValue for LockedValue {
    fn either(self, other: Self) -> Option<Self> {
        if self == other {
            return Some(self);
        }
        (self.ty == other.ty).then(|| Self::new(self.ty, None))
    }
}
