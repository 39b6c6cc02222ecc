//! Gathers a statement's rows into what its `returns` promises, within the limits.

use serde_json::Map;
use toolwright_plan::{Field, Returns, Type};

use super::Request;
use super::column::fit;
use crate::value::{Datum, clipped};
use crate::{Error, Result};

const DRIFT: &str = "the database differs from the schema that the tool was checked against";

pub(super) struct Collector<'a> {
    request: &'a Request,
    /// The keys of the rows of a statement that was not checked.
    keys: Vec<String>,
    rows: Vec<Datum>,
    bytes: usize,
    truncated: bool,
}

impl<'a> Collector<'a> {
    pub fn new(request: &'a Request) -> Self {
        Self { request, keys: Vec::new(), rows: Vec::new(), bytes: 0, truncated: false }
    }

    /// Takes the names of the result's columns, before any row.
    pub fn columns<'n>(&mut self, names: impl Iterator<Item = &'n str>) -> Result<()> {
        let sql = &self.request.statement.sql;
        if sql.returns == Returns::Affected {
            return Ok(());
        }
        let Some(planned) = &sql.columns else {
            for name in names {
                if self.keys.iter().any(|key| key == name) {
                    let name = clipped(name);
                    return Err(Error::failed(format_args!(
                        "two columns are named `{name}`; give one an alias"
                    )));
                }
                self.keys.push(name.to_owned());
            }
            return Ok(());
        };
        let mut planned = planned.iter();
        for name in names {
            match planned.next() {
                Some(field) if is_same_column(&field.name, name) => {}
                Some(field) => {
                    return Err(drift(format_args!("has the column `{name}` in place of `{}`", field.name)));
                }
                None => return Err(drift(format_args!("has a further column, `{name}`"))),
            }
        }
        planned.next().map_or(Ok(()), |field| Err(drift(format_args!("lacks the column `{}`", field.name))))
    }

    /// Takes a row, whose values `read` gives by index, or else describes. Returns whether more are wanted.
    #[inline]
    pub fn row(&mut self, mut read: impl FnMut(usize) -> Result<Datum, String>) -> Result<bool> {
        let sql = &self.request.statement.sql;
        match sql.returns {
            Returns::Affected => return Ok(true),
            Returns::Many if self.rows.len() as u64 >= self.request.max_rows => {
                self.truncated = true;
                return Ok(false);
            }
            Returns::One | Returns::Optional if !self.rows.is_empty() => {
                return Err(Error::failed("the statement gave several rows, and the tool returns one"));
            }
            _ => {}
        }
        let row = match &sql.columns {
            Some(fields) => {
                let mut values = Vec::with_capacity(fields.len());
                for (index, field) in fields.iter().enumerate() {
                    values.push(
                        read(index)
                            .and_then(|found| fit(found, &field.ty))
                            .map_err(|what| misfit(field, &what))?,
                    );
                }
                Datum::Record(values)
            }
            None => {
                let (mut object, any) = (Map::with_capacity(self.keys.len()), Type::default());
                for (index, key) in self.keys.iter().enumerate() {
                    let unreadable = |what| Error::failed(format_args!("the column `{key}` holds {what}"));
                    object.insert(key.clone(), read(index).map_err(unreadable)?.into_json(&any));
                }
                Datum::json(object.into())
            }
        };
        self.bytes += row.size();
        if self.bytes > self.request.max_bytes {
            return Err(Error::failed(format_args!(
                "the result is larger than the limit of {} bytes; ask for fewer rows or columns",
                self.request.max_bytes
            )));
        }
        self.rows.push(row);
        Ok(true)
    }

    pub fn finish(mut self, rows_affected: u64) -> Result<Datum> {
        match self.request.statement.sql.returns {
            Returns::Many => Ok(Datum::Record(vec![Datum::List(self.rows), Datum::Bool(self.truncated)])),
            Returns::One => self.rows.pop().ok_or_else(|| Error::not_found("no row matches")),
            Returns::Optional => Ok(self.rows.pop().unwrap_or_default()),
            Returns::Affected => Ok(Datum::Record(vec![Datum::unsigned(rows_affected)])),
        }
    }
}

/// A column with no alias is named by its expression, whose text changes with its placeholders.
fn is_same_column(planned: &str, found: &str) -> bool {
    let is_expression = |name: &str| name.contains(['?', ':', '{', '(']);
    planned.eq_ignore_ascii_case(found) || is_expression(planned) || is_expression(found)
}

fn drift(fault: std::fmt::Arguments<'_>) -> Error {
    Error::failed(format_args!("the result {fault}: {DRIFT}"))
}

#[cold]
fn misfit(field: &Field, what: &str) -> Error {
    Error::failed(format_args!("the column `{}` should hold {}, but holds {what}", field.name, field.ty.kind))
}
