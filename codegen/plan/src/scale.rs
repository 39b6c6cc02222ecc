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
            Self::Named(own) => names.iter().position(|name| name == own).or_else(|| {
                names
                    .iter()
                    .position(|name| name.to_lowercase() == own.to_lowercase())
            }),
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

const INTEGERS: [&str; 9] = [
    "int",
    "integer",
    "tinyint",
    "smallint",
    "mediumint",
    "bigint",
    "int2",
    "int4",
    "int8",
];
const DECIMALS: [&str; 5] = ["numeric", "decimal", "dec", "number", "money"];
const FLOATS: [&str; 3] = ["float", "double", "real"];

/// Whether the first word of `type_name` is one of `words`.
fn is_among(type_name: &str, words: &[&str]) -> bool {
    let first = type_name.split([' ', '(', '[']).next().unwrap_or_default();
    words.iter().any(|word| first.eq_ignore_ascii_case(word))
}

/// Whether a column of this type holds numbers.
pub fn is_number_type(type_name: &str) -> bool {
    is_among(type_name, &INTEGERS) || is_among(type_name, &DECIMALS) || is_among(type_name, &FLOATS)
}

/// The decimal places that a type's name states, as `numeric(14,2)` does.
pub fn stated_scale(type_name: &str) -> Option<i32> {
    let (sizes, _) = type_name.split_once('(')?.1.split_once(')')?;
    match sizes.split_once(',') {
        // MySQL rounds a `double(7,2)` too.
        Some((_, scale)) if is_number_type(type_name) => scale.trim().parse().ok(),
        None if is_among(type_name, &DECIMALS) => Some(0),
        _ => None,
    }
}

/// The decimal places that a column of this type holds, if they are limited. An integer holds none.
pub fn scale_of_type(type_name: &str) -> Option<i32> {
    if is_among(type_name, &INTEGERS) {
        Some(0)
    } else {
        stated_scale(type_name)
    }
}
