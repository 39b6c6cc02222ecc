//! What the YAML says of a statement.

use toolwright_plan::{Returns, RowLimit, Type};

use crate::Spanned;
use crate::input::tree::Text;
use crate::types::{Declared, Written};

/// One of a tool's `steps`.
#[derive(Clone, Debug)]
pub struct StepEntry {
    /// `name`.
    pub name: Option<Text>,
    /// `for_each`.
    pub for_each: Option<Text>,
    /// Its statement, with all of the tool's `params`.
    pub statement: SqlEntry,
}

/// A statement as it was written, with the keys beside it.
#[derive(Clone, Debug)]
pub struct SqlEntry {
    /// The tool's name.
    pub name: Text,
    /// The statement. `sql.span_of(range)` finds its bytes in the file.
    pub sql: Text,
    /// `params`, with their `choices`.
    pub params: Vec<Declared>,
    /// `returns`.
    pub returns: Option<Spanned<Returns>>,
    /// `row_limit`.
    pub row_limit: Option<Spanned<RowLimit>>,
    /// `columns`.
    pub columns: Vec<Written>,
    /// `nested`.
    pub nested: Vec<Text>,
    /// For a step, all the tool's steps with this statement, itself included. A lock file has one answer for them.
    pub alike: Vec<SqlEntry>,
    /// The type of each `:step.column` in it, by that name.
    pub given: Vec<(String, Type)>,
    /// The tool's `bypass_policies`.
    pub bypass_policies: bool,
}
