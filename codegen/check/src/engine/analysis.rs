//! What a database says about one statement: SQLite in process, or a server through the lock file.

use std::collections::BTreeMap;
use std::ops::Range;

use serde::{Deserialize, Serialize};
use toolwright_plan::policies::Leak;
use toolwright_plan::{Cast, Type};

use super::shape::{Leaf, Shape};
use crate::sql::SqlFault;

/// A valid statement's parameters and result.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Analysis {
    /// What each use tells about a parameter, by name. One that is missing or has no type is unknown.
    pub params: BTreeMap<String, ParamUse>,
    /// By a parameter's name, the fewest decimal places among the columns that it is stored in; `None` if they have no
    /// limit. For one that is missing, that is not known.
    pub scales: BTreeMap<String, Option<i32>>,
    /// The result's columns, in order.
    pub columns: Vec<Column>,
    /// Whether the statement changes nothing.
    pub read_only: bool,
    /// What is valid, but can hardly be meant.
    pub warnings: Vec<SqlFault>,
    /// What must be added to it.
    pub conversions: Conversions,
    /// What it uses, on PostgreSQL.
    pub access: RelationAccess,
}

/// The relations that a statement uses, and its ways past their row-level security. A lock file records it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct RelationAccess {
    /// The tables and views that it names, as `schema.name`. `None` if that is not known.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub relations: Option<Vec<String>>,
    /// Those that are the target of an `INSERT`, `UPDATE`, `DELETE` or `MERGE`. `None` if that is not known.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub writes: Option<Vec<String>>,
    /// The ways past policies that the schema has, whatever the role is.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub leaks: Vec<Leak>,
    /// The `SECURITY DEFINER` functions that it calls, if some table has policies.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub definer_functions: Vec<String>,
}

/// What a server must convert, so that a call can send and read a statement's values.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Conversions {
    /// By the parameter's name.
    pub casts: BTreeMap<String, Cast>,
    /// What an outer query selects from the result.
    pub select_list: Option<String>,
    /// The type of each parameter's marker, inside its cast, where the server tells that.
    pub markers: BTreeMap<String, Option<toolwright_plan::MarkerType>>,
}

/// What a statement tells about a parameter.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct ParamUse {
    /// Its type; for `IN (:ids)`, the type of one item.
    pub ty: Option<Type>,
    /// The column that gave the type, such as `Track.TrackId`. A declared type must not contradict it.
    pub column: Option<String>,
    /// The column that each item of an array goes with, as in `= ANY(:ids)`.
    pub item_column: Option<String>,
    /// Whether the statement provides for NULL, as `:x IS NULL OR ..` does.
    pub optional: bool,
    /// Whether it is stored in a column that refuses NULL.
    pub needs_value: bool,
    /// Whether its type is that of a date column of SQLite's; see [`Column::is_date`].
    pub is_date: bool,
    /// On SQLite, whether its value reaches a comparison as it is.
    pub is_compared: bool,
    /// Whether something else that is made of it, such as `trim(:at)`, is compared with a date that has another form.
    pub is_compared_converted: bool,
    /// Whether the other side of either sort of comparison is a date column, or comes from `datetime`.
    pub meets_date: bool,
    /// Whether that side may have a time of day, which a `DATE` column has not.
    pub meets_time: bool,
    /// Whether it is compared with text in a place where SQLite converts neither side.
    pub meets_text: bool,
    /// Whether it is compared with a number in a place where SQLite converts neither side.
    pub meets_number: bool,
}

/// A column of the result.
#[derive(Clone, Debug, PartialEq)]
pub struct Column {
    /// Its name as the database reports it.
    pub name: String,
    /// Its type, which is `Kind::Scalar` when unknown. `nullable` is false only when that is certain.
    pub ty: Type,
    /// Whether it shows a date column of SQLite's. That is taken for text, but some programs store numbers there.
    pub is_date: bool,
    /// The table column that it shows, such as `orders.id`, where that is known.
    pub origin: Option<String>,
    /// The bytes of the statement that select it.
    pub range: Option<Range<usize>>,
    /// What the statement builds there, if that was asked for.
    pub shape: Option<Shape<Leaf>>,
}
