//! What a statement reads without a lock and what it writes, from which a call sees to it that no update is lost.

use serde::{Deserialize, Serialize};

use crate::is_default;
use crate::policies::Name;

/// The tables that a statement uses, as far as its words tell. Any of them may be a view.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Access {
    /// The tables that it reads without an exclusive lock, each with the sort of query that reads it.
    #[serde(skip_serializing_if = "is_default")]
    pub reads: Vec<(Name, Reading)>,
    /// The tables that it reads with an exclusive lock, as with `FOR UPDATE`.
    #[serde(skip_serializing_if = "is_default")]
    pub locked: Vec<Name>,
    /// The functions that a query calls, as in `SELECT balance_of(1)`, or its procedure. Some may be built in.
    #[serde(skip_serializing_if = "is_default")]
    pub routines: Vec<Name>,
    /// The tables that it writes.
    #[serde(skip_serializing_if = "is_default")]
    pub writes: Vec<Name>,
    /// Those of them to which it may add rows.
    #[serde(skip_serializing_if = "is_default")]
    pub inserts: Vec<Name>,
    /// The most that it may do to them, or through a routine to any table.
    #[serde(skip_serializing_if = "is_default")]
    pub change: Option<Change>,
    /// Whether a new row could change its result even if that has a row: it sorts, or has several queries.
    #[serde(skip_serializing_if = "is_default")]
    pub minds_new_rows: bool,
    /// Whether it asks for a lock that only one transaction can hold, of rows or by a function.
    #[serde(skip_serializing_if = "is_default")]
    pub locks: bool,
    /// The tables that it locks as a whole against every other writer, with `LOCK TABLE`.
    #[serde(skip_serializing_if = "is_default")]
    pub locked_tables: Vec<Name>,
    /// Whether its tool, in this statement or a later one, may write on the strength of what it reads.
    #[serde(skip_serializing_if = "is_default")]
    pub feeds_write: bool,
}

/// How a query reads a table, which decides whether a database can lock the rows.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Reading {
    /// Each row of the result comes from one row of each table.
    Rows,
    /// Whole rows, under a share lock. Two calls can hold that at once, and then neither can write.
    Shared,
    /// With an aggregate, a window, `DISTINCT` or an outer join.
    Combined,
    /// Where no locking clause can be added, as in a `UNION` or in `UPDATE .. FROM`.
    Unlockable,
}

/// What a write does to the rows that are there, the least first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Change {
    /// Nothing: it only adds rows.
    Insert,
    /// It updates or deletes them.
    Update,
    /// It adds a row, or else overwrites one that may have appeared a moment ago.
    Upsert,
}
