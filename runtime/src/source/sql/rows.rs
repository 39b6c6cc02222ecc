//! Gathers a statement's rows into what its `returns` promises, within the limits.

use toolwright_plan::{Field, Returns};

use super::Request;
use super::column::fit;
use super::nested::NestedReader;
use super::rows_json::{RowsJson, unchecked_row};
use crate::core::call::{Via, require_success};
use crate::value::{Datum, clipped};
use crate::{Error, Result};

const DRIFT: &str = "the database differs from the schema that the tool was checked against";

/// Why a database's value gives no datum.
pub(super) enum Unreadable {
    /// It is over the limit, which its length showed before it was decoded.
    TooLarge,
    /// What it is, in words that leave the value itself out.
    Holds(String),
}

impl From<String> for Unreadable {
    fn from(what: String) -> Self {
        Self::Holds(what)
    }
}

pub(super) struct Collector<'a> {
    request: &'a Request,
    /// The keys of the rows of a statement that was not checked.
    keys: Vec<String>,
    /// Where each planned column is in the result, if `*` has brought in further ones.
    positions: Option<Vec<usize>>,
    /// How many rows have been taken. They are in `json` if there is one, and else in `rows`.
    count: u64,
    rows_to_read: u64,
    rows: Vec<Datum>,
    json: Option<RowsJson>,
    /// The values of the row that is being read, or of the last one if that goes on to later steps unchecked.
    values: Vec<Datum>,
    /// The size of the values so far, which is never more than that of their JSON.
    value_bytes: usize,
    /// The size of the JSON of the first so many rows.
    measured: (usize, usize),
    truncated: bool,
    /// In a stream, the size of the values of `rows`. `value_bytes` then starts anew with each row.
    held_bytes: usize,
}

impl<'a> Collector<'a> {
    pub fn new(request: &'a Request) -> Self {
        let sql = &request.statement.sql;
        let is_plain_list =
            sql.returns == Returns::Many && sql.columns.is_some() && sql.success.is_none();
        Self {
            request,
            keys: Vec::new(),
            positions: None,
            count: 0,
            rows_to_read: request.rows_to_read(),
            rows: Vec::new(),
            json: (request.via == Via::Server && is_plain_list).then(RowsJson::new),
            values: Vec::new(),
            value_bytes: 0,
            measured: (0, 0),
            truncated: false,
            held_bytes: 0,
        }
    }

    /// Takes the names of the result's columns, before any row.
    pub fn columns<'n, I: Iterator<Item = &'n str>>(
        &mut self,
        names: impl Fn() -> I,
    ) -> Result<()> {
        if self.request.has_given_rows() {
            return Err(Error::failed("the statement failed after its first rows"));
        }
        let sql = &self.request.statement.sql;
        if sql.returns == Returns::Affected {
            return Ok(());
        }
        let Some(planned) = &sql.columns else {
            for name in names() {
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
        let mut found = names();
        let in_order = planned.iter().all(|field| {
            found
                .next()
                .is_some_and(|name| is_same_column(&field.name, name))
        });
        if !in_order || found.next().is_some() {
            self.positions = Some(positions(planned, &names().collect::<Vec<_>>())?);
        }
        Ok(())
    }

    /// Takes a row, and returns whether more are wanted. `read` gives the value at an index, if it fits in so many bytes.
    #[inline]
    pub fn row(
        &mut self,
        mut read: impl FnMut(usize, usize) -> Result<Datum, Unreadable>,
    ) -> Result<bool> {
        let sql = &self.request.statement.sql;
        match sql.returns {
            Returns::Affected => return Ok(true),
            Returns::Many if self.count >= self.rows_to_read => {
                self.truncated = true;
                return Ok(false);
            }
            Returns::One | Returns::Optional if self.count > 0 => {
                return Err(Error::failed(
                    "the statement gave several rows, and the tool returns one",
                ));
            }
            _ => {}
        }
        self.count += 1;
        let (limit, mut bytes) = (self.request.max_bytes, self.value_bytes);
        let too_large = || too_large(self.request);
        let row = match &sql.columns {
            Some(fields) => {
                let values = &mut self.values;
                values.clear();
                values.reserve_exact(fields.len());
                for (index, field) in fields.iter().enumerate() {
                    let position = self
                        .positions
                        .as_ref()
                        .map_or(index, |positions| positions[index]);
                    let fit = |found| match &sql.nested {
                        Some(nested) if nested.columns.contains(&index) => {
                            NestedReader::of(nested.driver).column(found, &field.ty)
                        }
                        _ => fit(found, &field.ty),
                    };
                    let value = match read(position, limit.saturating_sub(bytes)) {
                        Ok(found) => fit(found).map_err(|what| misfit(field, &what))?,
                        Err(Unreadable::Holds(what)) => return Err(misfit(field, &what)),
                        Err(Unreadable::TooLarge) => return Err(too_large()),
                    };
                    bytes += value.size() + 1;
                    values.push(value);
                }
                self.value_bytes = with_separator(bytes, limit).ok_or_else(too_large)?;
                if let Some(json) = &mut self.json {
                    json.push(&self.request.statement, values);
                    return if json.bytes() > limit {
                        Err(too_large())
                    } else {
                        Ok(true)
                    };
                }
                Datum::Record(std::mem::take(values))
            }
            None => {
                let mut values = Vec::with_capacity(self.keys.len());
                for (index, key) in self.keys.iter().enumerate() {
                    let value =
                        read(index, limit.saturating_sub(bytes)).map_err(|fault| match fault {
                            Unreadable::Holds(what) => {
                                Error::failed(format_args!("the column `{key}` holds {what}"))
                            }
                            Unreadable::TooLarge => too_large(),
                        })?;
                    bytes += key.len() + value.size() + 4;
                    if bytes > limit {
                        return Err(too_large());
                    }
                    values.push(value);
                }
                self.value_bytes = with_separator(bytes, limit).ok_or_else(too_large)?;
                if self.request.is_passed_on {
                    self.values.clone_from(&values);
                }
                unchecked_row(&self.keys, values)
            }
        };
        self.rows.push(row);
        if self.request.is_stream() {
            self.held_bytes += std::mem::take(&mut self.value_bytes);
        }
        if self.request.via != Via::Program && self.json_is_too_large() {
            return Err(too_large());
        }
        Ok(true)
    }

    /// Measuring JSON costs as much as writing it, so that starts only once the limit is within reach.
    fn json_is_too_large(&mut self) -> bool {
        let limit = self.request.max_bytes;
        let most = |keys: usize| {
            self.value_bytes.saturating_mul(Datum::MOST_ESCAPED) + keys * self.rows.len()
        };
        if self
            .request
            .statement
            .key_bytes
            .is_some_and(|keys| most(keys) <= limit)
        {
            return false;
        }
        let (count, bytes) = self.measured;
        let more: usize = self.rows[count..]
            .iter()
            .map(|row| row.json_length(&self.request.statement.row) + 1)
            .sum();
        self.measured = (self.rows.len(), bytes + more);
        bytes + more > limit
    }

    /// The result, if it is what the tool promises.
    pub fn finish(mut self, rows_affected: u64) -> Result<Datum> {
        let statement = &self.request.statement;
        let max_rows = self.request.max_rows;
        let has_read_past_limit = statement.sql.returns == Returns::Many && self.count > max_rows;
        self.truncated |= has_read_past_limit;
        let mut result = match statement.sql.returns {
            Returns::Many if let Some(json) = self.json => json.finish(self.truncated),
            Returns::Many => {
                Datum::Record(vec![Datum::List(self.rows), Datum::Bool(self.truncated)])
            }
            Returns::One => self
                .rows
                .pop()
                .ok_or_else(|| Error::not_found("no row matches"))?,
            Returns::Optional => self.rows.pop().unwrap_or_default(),
            Returns::Affected => Datum::Record(vec![Datum::unsigned(rows_affected)]),
        };
        if let Some(success) = &statement.sql.success {
            let json = result.clone().into_json(&statement.output);
            require_success(Some(success), &json, &statement.output)?;
        }
        if has_read_past_limit
            && let Datum::Record(parts) = &mut result
            && let [Datum::List(rows), _] = &mut parts[..]
        {
            rows.truncate(max_rows as usize);
        }
        // In a JSON row, a later step could not tell a JSON column's `null` from NULL, nor its strings or bytes from text.
        if statement.sql.columns.is_none() && !self.values.is_empty() {
            let keys = self.keys.into_iter().map(Datum::Text).collect();
            return Ok(Datum::Record(vec![
                Datum::List(keys),
                Datum::List(self.values),
            ]));
        }
        Ok(result)
    }
}

/// For a request that is a stream. For any other, these leave the rows where they are.
impl Collector<'_> {
    /// Whether it has had no row yet.
    #[cfg(feature = "postgres")]
    pub fn is_empty(&self) -> bool {
        self.count == 0
    }

    /// The size of the rows that the stream has not been given yet.
    #[cfg(feature = "postgres")]
    pub fn held_bytes(&self) -> usize {
        self.held_bytes
    }

    /// Gives the stream the rows so far, and waits until its reader has had them all and wants more.
    #[cfg(feature = "_sqlx")]
    pub async fn hand_over(&mut self) {
        if let Some(outlet) = &self.request.outlet {
            outlet.put(&mut self.rows, std::mem::take(&mut self.held_bytes));
            outlet.drained().await;
        }
    }

    /// Gives the stream the rows so far, and blocks this thread while it is too far ahead of the reader.
    #[cfg(feature = "sqlite-standalone")]
    #[inline]
    pub fn blocking_hand_over(&mut self) {
        if let Some(outlet) = &self.request.outlet
            && outlet.put(&mut self.rows, std::mem::take(&mut self.held_bytes))
        {
            outlet.block_while_full();
        }
    }
}

/// The size so far with the comma after a row, if that is within the limit.
fn with_separator(bytes: usize, limit: usize) -> Option<usize> {
    (bytes < limit).then_some(bytes + 1)
}

/// Finds each planned column by its name, in a result that has gained columns since the tool was checked.
fn positions(planned: &[Field], found: &[&str]) -> Result<Vec<usize>> {
    let is_planned = |name: &str| {
        planned
            .iter()
            .any(|field| field.name.eq_ignore_ascii_case(name))
    };
    let mut expressions =
        (0..found.len()).filter(|at| is_expression(found[*at]) && !is_planned(found[*at]));
    let mut positions = Vec::new();
    for (index, Field { name, .. }) in planned.iter().enumerate() {
        let mut same = (0..found.len()).filter(|at| found[*at].eq_ignore_ascii_case(name));
        let position = same.next().or_else(|| {
            if is_expression(name) {
                expressions.next()
            } else {
                None
            }
        });
        match (position, found.get(index)) {
            _ if same.next().is_some() => {
                return Err(drift(format_args!("has two columns named `{name}`")));
            }
            (Some(position), _) => positions.push(position),
            (None, Some(other)) if !is_planned(other) => {
                return Err(drift(format_args!(
                    "has the column `{other}` in place of `{name}`"
                )));
            }
            (None, _) => return Err(drift(format_args!("lacks the column `{name}`"))),
        }
    }
    Ok(positions)
}

/// A column with no alias is named by its expression, whose text changes with its placeholders.
fn is_expression(name: &str) -> bool {
    name.contains(['?', ':', '{', '('])
}

fn is_same_column(planned: &str, found: &str) -> bool {
    planned == found
        || planned.eq_ignore_ascii_case(found)
        || is_expression(planned)
        || is_expression(found)
}

fn drift(fault: std::fmt::Arguments<'_>) -> Error {
    Error::failed(format_args!("the result {fault}: {DRIFT}"))
}

#[cold]
fn misfit(field: &Field, what: &str) -> Error {
    let name = &field.name;
    // A remedy has the word `column` in the name's place.
    let what = what
        .replace("(column", &format!("({name}"))
        .replace("AS column", &format!("AS {name}"));
    Error::failed(format_args!(
        "the column `{name}` should hold {}, but holds {what}",
        field.ty.kind
    ))
}

#[cold]
fn too_large(request: &Request) -> Error {
    let limit = request.max_bytes;
    if request.is_stream() {
        return Error::failed(format_args!(
            "a row is larger than the limit of {limit} bytes; ask for fewer columns"
        ));
    }
    Error::failed(format_args!(
        "the result is larger than the limit of {limit} bytes; ask for fewer rows or columns"
    ))
}
