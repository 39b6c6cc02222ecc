//! A SQL statement, cut at its placeholders, and its text for each database.

use std::ops::Range;

use serde::{Deserialize, Serialize};

use crate::{Datasource, Driver, Field, Kind, Success, Type, is_default};

/// One statement and the shape of its result.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Sql {
    /// Where it runs.
    pub database: Database,
    /// The statement, with no closing semicolon.
    pub pieces: Vec<Piece>,
    /// What sort of statement it is.
    pub verb: Verb,
    /// What a call gives.
    pub returns: Returns,
    /// How many rows a call gives at most.
    #[serde(default, skip_serializing_if = "is_default")]
    pub row_limit: RowLimit,
    /// The result's columns in order, or `None` when the statement could not be checked.
    #[serde(default, skip_serializing_if = "is_default")]
    pub columns: Option<Vec<Field>>,
    /// What the result's JSON must satisfy.
    #[serde(default, skip_serializing_if = "is_default")]
    pub success: Option<Success>,
}

/// What sort of statement it is, as far as its words tell. A function that it calls may still write.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Verb {
    /// A query that neither writes nor locks, and so can stand as a subquery.
    Query,
    /// `INSERT`, `UPDATE`, `DELETE` and their like, or a query that holds one or locks rows.
    Write,
    /// `CALL`, whose procedure may commit.
    Call,
    /// Any other, such as `EXPLAIN` or `TRUNCATE`.
    Other,
}

/// Where a statement runs.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Database {
    /// A key of [`Resources::datasources`](crate::Resources::datasources), or a registered datasource's name.
    Named(String),
    /// The tool's own `url`.
    Inline(Datasource),
}

/// A piece of a statement. Each `param` is an index into the signature.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Piece {
    /// SQL as written.
    Text(String),
    /// `:name`. For a list that is also used in `IN`, as in `:ids IS NULL`, only its presence counts.
    Param(usize),
    /// The whole of `IN (:name)` or `NOT IN (:name)`.
    In {
        /// The list.
        param: usize,
        /// Whether it is `NOT IN`.
        negated: bool,
    },
    /// `{name}`.
    Choice {
        /// The enum that picks.
        param: usize,
        /// One fragment for each of its variants, in their order.
        fragments: Vec<Vec<Piece>>,
    },
}

/// What a call gives.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Returns {
    /// All rows.
    Many,
    /// Exactly one row.
    One,
    /// At most one row.
    Optional,
    /// The number of rows changed.
    Affected,
}

/// How many rows a call gives at most.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum RowLimit {
    /// The registry's limit for a call by name, and none otherwise.
    #[default]
    Default,
    /// No limit.
    None,
    /// This many, for every caller.
    Rows(u64),
}

/// A statement as a database takes it.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Rendered {
    /// The SQL.
    pub text: String,
    /// What to bind, in order.
    pub binds: Vec<Bind>,
    /// The bytes of each numbered marker in `text`, and its index in `binds`.
    numbered: Vec<(Range<usize>, usize)>,
}

/// What to bind to one marker of a [`Rendered`] statement.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Bind {
    /// The argument's index.
    pub param: usize,
    /// One item of it, where the database takes a list item by item.
    pub item: Option<usize>,
}

impl Rendered {
    /// Writes `pieces` for `driver`. `shape` gives a choice's variant, or a list's length, by parameter.
    pub fn new(pieces: &[Piece], driver: Driver, shape: &dyn Fn(usize) -> usize) -> Self {
        let mut rendered = Self::default();
        rendered.write(pieces, driver, shape);
        rendered
    }

    fn write(&mut self, pieces: &[Piece], driver: Driver, shape: &dyn Fn(usize) -> usize) {
        for piece in pieces {
            match *piece {
                Piece::Text(ref text) => self.text.push_str(text),
                Piece::Param(param) => self.mark(Bind { param, item: None }, driver),
                Piece::Choice { param, ref fragments } => self.write(&fragments[shape(param)], driver, shape),
                Piece::In { param, negated } if driver == Driver::Postgres => {
                    self.text.push_str(if negated { "<> ALL(" } else { "= ANY(" });
                    self.mark(Bind { param, item: None }, driver);
                    self.text.push(')');
                }
                Piece::In { param, negated } => {
                    self.text.push_str(if negated { "NOT IN (" } else { "IN (" });
                    for item in 0..shape(param) {
                        self.text.push_str(if item == 0 { "" } else { ", " });
                        self.mark(Bind { param, item: Some(item) }, driver);
                    }
                    if shape(param) == 0 && driver == Driver::Mysql {
                        self.text.push_str("SELECT NULL FROM DUAL WHERE FALSE");
                    }
                    self.text.push(')');
                }
            }
        }
    }

    fn mark(&mut self, bind: Bind, driver: Driver) {
        if driver != Driver::Postgres {
            self.binds.push(bind);
            return self.text.push('?');
        }
        let index = self.binds.iter().position(|earlier| *earlier == bind).unwrap_or_else(|| {
            self.binds.push(bind);
            self.binds.len() - 1
        });
        // `LIMIT$1` would be read as one name.
        if self.text.ends_with(|c: char| c.is_alphanumeric() || c == '_') {
            self.text.push(' ');
        }
        let start = self.text.len();
        self.text.push_str(&format!("${}", index + 1));
        self.numbered.push((start..self.text.len(), index));
    }

    /// PostgreSQL's text with SQL in place of the markers: one of `constants` for each of the binds.
    pub fn with_constants(&self, constants: &[String]) -> String {
        let mut text = self.text.clone();
        for (range, index) in self.numbered.iter().rev() {
            text.replace_range(range.clone(), &constants[*index]);
        }
        text
    }
}

impl Sql {
    /// The type of one row.
    pub fn row(&self) -> Type {
        self.columns.clone().map_or_else(Kind::any_object, Kind::Object).into()
    }

    /// The type of what a call gives.
    pub fn output(&self) -> Type {
        match self.returns {
            Returns::Many => Kind::Object(vec![
                Field::new("rows", Kind::array(self.row())),
                Field::new("truncated", Kind::Boolean),
            ])
            .into(),
            Returns::One => self.row(),
            Returns::Optional => self.row().nullable(true),
            Returns::Affected => {
                Kind::Object(vec![Field::new("rows_affected", Kind::Integer(crate::Integer::U64))]).into()
            }
        }
    }
}
