//! The decimal places of the columns that arguments are stored in.

use serde::{Deserialize, Serialize};

use crate::is_default;

/// A column that a statement writes to.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Destination {
    /// Its table.
    pub table: TableName,
    /// Which of that table's columns.
    pub column: ColumnName,
}

/// A table, as a statement names it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct TableName {
    /// With its schema and its quotes.
    pub written: String,
    /// The schema alone, without quotes.
    #[serde(default, skip_serializing_if = "is_default")]
    pub schema: Option<String>,
    /// The name alone, without quotes.
    pub name: String,
}

/// A column, as a statement names it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ColumnName {
    /// By a name, here without quotes.
    Named(String),
    /// By its index, in an `INSERT` that lists no columns.
    At(usize),
}

impl ColumnName {
    /// Its index among the `names` of a table's columns.
    pub fn position(&self, names: &[&str]) -> Option<usize> {
        match self {
            Self::At(index) => (*index < names.len()).then_some(*index),
            Self::Named(own) => names
                .iter()
                .position(|name| name == own)
                .or_else(|| names.iter().position(|name| name.to_lowercase() == own.to_lowercase())),
        }
    }
}

/// An argument that is stored in a column whose scale the check could not learn, so that a call must ask for it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct UnknownScale {
    /// The index of the tool's parameter.
    pub param: usize,
    /// For a list of objects, the index of the items' field.
    #[serde(default, skip_serializing_if = "is_default")]
    pub field: Option<usize>,
    /// Where it goes.
    pub destination: Destination,
}

/// The decimal places that a type's name states, as `numeric(14,2)` does.
pub fn stated_scale(type_name: &str) -> Option<i32> {
    let type_name = type_name.to_ascii_lowercase();
    let (name, rest) = type_name.split_once('(')?;
    let (sizes, _) = rest.split_once(')')?;
    let is_exact = matches!(name.trim(), "numeric" | "decimal" | "dec" | "number" | "money");
    match sizes.split_once(',') {
        // MySQL rounds these too.
        Some((_, scale)) if is_exact || matches!(name.trim(), "float" | "double") => {
            scale.trim().parse().ok()
        }
        None if is_exact => Some(0),
        _ => None,
    }
}

/// The decimal places that a column of this type holds, if they are limited. An integer holds none.
pub fn scale_of_type(type_name: &str) -> Option<i32> {
    const INTEGERS: [&str; 9] =
        ["int", "integer", "tinyint", "smallint", "mediumint", "bigint", "int2", "int4", "int8"];
    let first_word = type_name.split([' ', '(', '[']).next().unwrap_or_default();
    let is_integer = INTEGERS.iter().any(|integer| first_word.eq_ignore_ascii_case(integer));
    if is_integer { Some(0) } else { stated_scale(type_name) }
}
