//! A SQL tool: its statements, each cut at its placeholders.

use serde::{Deserialize, Serialize};

use crate::policies::Reach;
use crate::{
    Access, Datasource, Driver, Field, Kind, NullTest, Reading, Success, Type, is_default,
};

/// What a `sql` tool runs.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Sql {
    /// Where it runs.
    pub database: DatabaseRef,
    /// At least one. The last gives the tool's result.
    pub statements: Vec<Statement>,
    /// What its `isolation` key says.
    #[serde(default, skip_serializing_if = "is_default")]
    pub isolation: Option<Isolation>,
    /// The arguments whose decimal places only the database can judge.
    #[serde(default, skip_serializing_if = "is_default")]
    pub unknown_scales: Vec<crate::UnknownScale>,
    /// The codes of the errors that name a constraint.
    #[serde(default, skip_serializing_if = "is_default")]
    pub violations: Vec<crate::ViolationCode>,
    /// Whether it writes what it has read without a lock. Unless it has an `isolation`, it then runs serializable.
    #[serde(default, skip_serializing_if = "is_default")]
    pub writes_what_it_reads: bool,
    /// The name of its row's struct, if it shares that with other tools.
    #[serde(default, skip_serializing_if = "is_default")]
    pub row: Option<String>,
    /// Whether it may reach tables whose row-level security does not bind it.
    #[serde(default, skip_serializing_if = "is_default")]
    pub bypass_policies: bool,
}

/// How far a transaction is kept apart from others, the weakest first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[allow(missing_docs)]
pub enum Isolation {
    ReadCommitted,
    RepeatableRead,
    Serializable,
}

impl Isolation {
    /// Its words in SQL.
    pub fn sql(self) -> &'static str {
        ["READ COMMITTED", "REPEATABLE READ", "SERIALIZABLE"][self as usize]
    }
}

/// What makes a statement one of a tool's `steps`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct SqlStep {
    /// Its name, for messages.
    #[serde(default, skip_serializing_if = "is_default")]
    pub name: Option<String>,
    /// The tool's parameter for each of whose items it runs.
    #[serde(default, skip_serializing_if = "is_default")]
    pub for_each: Option<usize>,
    /// Its own parameters, each with where its value comes from.
    pub inputs: Vec<(Field, StepInput)>,
}

/// Where a step gets a value. Each number is an index.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum StepInput {
    /// A parameter of the tool.
    Param(usize),
    /// The current item of `for_each`.
    Item,
    /// A field of that item.
    ItemField(usize),
    /// An earlier step, and a field of its result.
    Column(usize, usize),
    /// An earlier step that is not checked, and a key of its row.
    Key(usize, String),
    /// The id that an earlier step has generated.
    InsertedId(usize),
}

/// One statement and the shape of its result.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Statement {
    /// The statement, with no closing semicolon.
    pub pieces: Vec<Piece>,
    /// Another form of it, for calls that give a date and time where the type is a plain string.
    #[serde(default, skip_serializing_if = "is_default")]
    pub dates_by_value: Option<DatesByValue>,
    /// What sort of statement it is.
    pub verb: Verb,
    /// The tables that it reads and writes.
    #[serde(default, skip_serializing_if = "is_default")]
    pub access: Access,
    /// What a call gives.
    pub returns: Returns,
    /// How many rows a call gives at most.
    #[serde(default, skip_serializing_if = "is_default")]
    pub row_limit: RowLimit,
    /// The result's columns in order, or `None` when the statement could not be checked.
    #[serde(default, skip_serializing_if = "is_default")]
    pub columns: Option<Vec<Field>>,
    /// Set if the tool or the step has `nested`.
    #[serde(default, skip_serializing_if = "is_default")]
    pub nested: Option<NestedColumns>,
    /// What the result's JSON must satisfy.
    #[serde(default, skip_serializing_if = "is_default")]
    pub success: Option<Success>,
    /// Set if it is a step. Its pieces then count its own inputs, and not the tool's parameters.
    #[serde(default, skip_serializing_if = "is_default")]
    pub step: Option<SqlStep>,
    /// What it names, where a call must stay within row-level security.
    #[serde(default, skip_serializing_if = "is_default")]
    pub reach: Option<Reach>,
    /// The types that PostgreSQL gave it, or `None` when it was not checked there.
    #[serde(default, skip_serializing_if = "is_default")]
    pub types: Option<CheckedTypes>,
}

/// The columns that are typed from the JSON which a statement builds.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct NestedColumns {
    /// The database that writes it. Each has its own forms of dates, numbers and bytes.
    pub driver: Driver,
    /// The indexes of the columns under `nested`, whose values are read from those forms.
    pub columns: Vec<usize>,
}

/// What a call behind a pooler needs to send a statement without first asking about it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct CheckedTypes {
    /// By parameter. `None` if its value is not used, if it has no binary form, or if a choice decides its type.
    pub params: Vec<Option<MarkerType>>,
    /// Whether the statement has a result, even if the tool returns only a count.
    pub gives_rows: bool,
}

/// The type that PostgreSQL infers for a `$n`. A domain counts as the type that it restricts.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct MarkerType {
    /// Its name in a cast; for an array, that of its items.
    pub name: String,
    /// The number of that type, if it is built in. The others, enums and `citext`, travel as text.
    #[serde(default, skip_serializing_if = "is_default")]
    pub oid: Option<u32>,
    /// Whether it is an array.
    #[serde(default, skip_serializing_if = "is_default")]
    pub is_array: bool,
}

impl MarkerType {
    /// PostgreSQL's `text`.
    pub fn text() -> Self {
        Self {
            name: "text".to_owned(),
            oid: Some(25),
            is_array: false,
        }
    }
}

/// A statement for SQLite that compares parameters with no declared type to date columns as instants.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct DatesByValue {
    /// Those parameters. It is used if the argument of one is a date with a time.
    pub params: Vec<usize>,
    /// The statement.
    pub pieces: Vec<Piece>,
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
pub enum DatabaseRef {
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
    /// `:name`.
    Param(usize, BindRole),
    /// The whole of `IN (:name)` or `NOT IN (:name)`.
    In {
        /// The list.
        param: usize,
        /// Whether it is `NOT IN`.
        negated: bool,
        /// Whether the parameter is declared as one value, which then makes a list of one.
        #[serde(default, skip_serializing_if = "is_default")]
        single: bool,
        /// Whether SQLite compares each item as an instant.
        #[serde(default, skip_serializing_if = "is_default")]
        by_instant: bool,
    },
    /// The start of an operand that SQLite compares as an instant. Other databases do that unasked.
    InstantStart,
    /// The end of that operand.
    InstantEnd,
    /// The end of a term of `ORDER BY` that SQLite sorts by instant.
    InstantOrder,
    /// A `Param` or an `In` whose marker is cast.
    Cast(Box<Piece>, Cast),
    /// The end of a query, where a call that must lock the rows adds the clause for that.
    Lock(Reading),
    /// The end of the `WITH` that a write starts with, where a call can add a common table of its own.
    AfterWith,
    /// A test for NULL that a call writes as a constant, and its pieces as they were written.
    NullTest(NullTest, Vec<Piece>),
    /// The `OR` that goes with such a test. A call writes `AND` if the test fails.
    Or(NullTest),
    /// A condition that is true if this test in it is. A call then leaves the rest of it out.
    Filter(NullTest, Vec<Piece>),
    /// `{name}`.
    Choice {
        /// The enum that picks.
        param: usize,
        /// One fragment for each of its variants, in their order.
        fragments: Vec<Vec<Piece>>,
    },
}

/// How PostgreSQL gets from what is sent to the type that a statement takes.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Cast {
    /// What goes before the marker.
    #[serde(default, skip_serializing_if = "is_default")]
    pub prefix: String,
    /// What follows the marker, such as `::text::inet`.
    pub sql: String,
    /// [`BindRole::Literal`] or [`BindRole::Value`].
    pub role: BindRole,
}

/// What a statement does with an argument in one place, which decides how it is bound there.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum BindRole {
    /// It uses the value.
    Value,
    /// It only tests whether there is one, as in `:x IS NULL`. So any argument can be bound as `true`.
    Presence,
    /// It asks whether the caller gave it, even as null: `:x.given`. A boolean is bound.
    Given,
    /// It computes with the value, counts rows by it or stores it, so a number must not be sent as text.
    Number,
    /// It reads the value from PostgreSQL's text form: `{a,b}` for a list, `(a,b)` for a record, `a=>b` for a map.
    Literal,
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

impl Sql {
    /// The statement that gives the tool's result.
    pub fn last(&self) -> &Statement {
        self.statements
            .last()
            .expect("the checker makes no tool without a statement")
    }
}

impl Statement {
    /// The type of one row.
    pub fn row(&self) -> Type {
        self.columns
            .clone()
            .map_or_else(Kind::any_object, Kind::Object)
            .into()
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
            Returns::Affected => Kind::Object(vec![Field::new(
                "rows_affected",
                Kind::Integer(crate::Integer::U64),
            )])
            .into(),
        }
    }
}
