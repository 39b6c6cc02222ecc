//! What typed calls of SQL and vector tools return.

use std::ops::{Deref, DerefMut};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use crate::Result;
use crate::value::{Datum, Fields, FromDatum};

/// The rows of a statement. It derefs to a slice.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Rows<T> {
    rows: Vec<T>,
    truncated: bool,
}

impl<T> Rows<T> {
    /// Whether the statement had more rows than its `row_limit`.
    pub fn truncated(&self) -> bool {
        self.truncated
    }

    /// The rows.
    pub fn into_vec(self) -> Vec<T> {
        self.rows
    }
}

impl<T> Deref for Rows<T> {
    type Target = [T];

    fn deref(&self) -> &[T] {
        &self.rows
    }
}

impl<T> DerefMut for Rows<T> {
    fn deref_mut(&mut self) -> &mut [T] {
        &mut self.rows
    }
}

impl<T> From<Vec<T>> for Rows<T> {
    fn from(rows: Vec<T>) -> Self {
        Self {
            rows,
            truncated: false,
        }
    }
}

impl<T> IntoIterator for Rows<T> {
    type Item = T;
    type IntoIter = std::vec::IntoIter<T>;

    fn into_iter(self) -> Self::IntoIter {
        self.rows.into_iter()
    }
}

impl<'a, T> IntoIterator for &'a Rows<T> {
    type Item = &'a T;
    type IntoIter = std::slice::Iter<'a, T>;

    fn into_iter(self) -> Self::IntoIter {
        self.rows.iter()
    }
}

impl<T: FromDatum> FromDatum for Rows<T> {
    fn from_datum(datum: Datum) -> Result<Self> {
        let mut fields = Fields::of(datum)?;
        Ok(Self {
            rows: fields.take()?,
            truncated: fields.take()?,
        })
    }
}

/// The result of a statement that writes and returns no rows.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct Affected {
    /// How many rows it inserted, updated or deleted.
    pub rows_affected: u64,
}

impl Affected {
    /// The result of a statement that changed this many rows, as a mock gives it.
    pub fn new(rows_affected: u64) -> Self {
        Self { rows_affected }
    }
}

impl FromDatum for Affected {
    fn from_datum(datum: Datum) -> Result<Self> {
        Ok(Self {
            rows_affected: Fields::of(datum)?.take()?,
        })
    }
}

/// A document that a vector search found.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct Match {
    /// The document's id.
    pub id: String,
    /// Its text.
    pub text: String,
    /// How near it is to the query; higher is nearer.
    pub score: f64,
    /// Its metadata.
    pub metadata: Map<String, Value>,
}

impl Match {
    /// A match with no metadata.
    pub fn new(id: impl Into<String>, text: impl Into<String>, score: f64) -> Self {
        Self {
            id: id.into(),
            text: text.into(),
            score,
            metadata: Map::new(),
        }
    }
}

impl FromDatum for Match {
    fn from_datum(datum: Datum) -> Result<Self> {
        let mut fields = Fields::of(datum)?;
        Ok(Self {
            id: fields.take()?,
            text: fields.take()?,
            score: fields.take()?,
            metadata: fields.take()?,
        })
    }
}
