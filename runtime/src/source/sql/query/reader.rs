//! What a database does for a `query` tool.

use futures_util::future::BoxFuture;
use toolwright_plan::Driver;

use super::{Complaint, Login};
use crate::source::sql::Clock;
use crate::source::sql::rows::Unreadable;
use crate::source::sql::transaction::Settings;
use crate::value::{Datum, clipped};
use crate::{Error, Result};

/// Runs any text as one query that changes nothing, on connections that no other tool uses.
pub(crate) trait Reader: Send + Sync {
    fn driver(&self) -> Driver;

    /// The two queries of which a [`Schema`](super::Schema) is made: for the columns, and for the keys.
    fn catalog_queries(&self) -> [&'static str; 2];

    /// It keeps to the time-out itself, and stops the statement when it is dropped.
    fn ask<'a>(&'a self, question: &'a Question) -> BoxFuture<'a, Result<Table, Complaint>>;

    /// Its login, if it is a server's.
    fn login(&self) -> Option<Login> {
        None
    }

    fn powers(&self, _: Clock) -> BoxFuture<'_, Result<Powers>> {
        Box::pin(async { Ok(Powers::default()) })
    }
}

/// What a login can do besides reading.
#[derive(Default)]
pub(crate) struct Powers {
    /// Each as words that follow "it". There are none if it can only read.
    pub excess: Vec<String>,
    /// The SQL that makes a fit login.
    pub remedy: String,
}

/// A statement, and what it runs under.
#[derive(Clone)]
#[allow(dead_code, reason = "which parts are read depends on the databases")]
pub(crate) struct Question {
    pub sql: String,
    /// Whether it is one of [`Reader::catalog_queries`], and not a model's.
    pub is_ours: bool,
    pub tables: Option<Vec<String>>,
    pub settings: Settings,
    pub max_rows: u64,
    pub max_bytes: usize,
    pub clock: Clock,
}

/// A query's result. Two columns may have one name.
pub(crate) struct Table {
    columns: Vec<String>,
    pub rows: Vec<Vec<Datum>>,
    is_truncated: bool,
    bytes: usize,
}

impl Table {
    pub fn new<'a>(columns: impl Iterator<Item = &'a str>) -> Self {
        Self {
            columns: columns.map(String::from).collect(),
            rows: Vec::new(),
            is_truncated: false,
            bytes: 0,
        }
    }

    /// Takes a row, and returns whether more are wanted. `read` gives the value at an index, if it fits in so many bytes.
    pub(in crate::source::sql) fn push(
        &mut self,
        question: &Question,
        read: impl Fn(usize, usize) -> Result<Datum, Unreadable>,
    ) -> Result<bool> {
        if self.rows.len() as u64 >= question.max_rows {
            self.is_truncated = true;
            return Ok(false);
        }
        let limit = question.max_bytes;
        let too_large = || {
            Error::failed(format_args!(
                "the result is larger than the limit of {limit} bytes; ask for fewer rows or columns"
            ))
        };
        let mut row = Vec::with_capacity(self.columns.len());
        for (index, name) in self.columns.iter().enumerate() {
            let value = match read(index, limit.saturating_sub(self.bytes)) {
                Ok(value) => value,
                Err(Unreadable::TooLarge) => return Err(too_large()),
                Err(Unreadable::Holds(what)) => {
                    let name = clipped(name);
                    return Err(Error::failed(format_args!(
                        "the column `{name}` holds {what}"
                    )));
                }
            };
            self.bytes += value.size() + 1;
            row.push(value);
        }
        self.bytes += "[]".len();
        if self.bytes > limit {
            return Err(too_large());
        }
        self.rows.push(row);
        Ok(true)
    }

    /// Each row as text, with nothing for NULL.
    pub fn into_texts(self) -> impl Iterator<Item = Vec<String>> {
        let text = |value| match value {
            Datum::Text(text) => text,
            _ => String::new(),
        };
        let rows = self.rows.into_iter();
        rows.map(move |row| row.into_iter().map(text).collect())
    }

    /// As the tool's result.
    pub(super) fn into_datum(self) -> Datum {
        Datum::Record(vec![
            Datum::List(self.columns.into_iter().map(Datum::Text).collect()),
            Datum::List(self.rows.into_iter().map(Datum::List).collect()),
            Datum::Bool(self.is_truncated),
        ])
    }
}
