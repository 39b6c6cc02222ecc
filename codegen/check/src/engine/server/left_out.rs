//! The columns that an `INSERT` leaves out, though they need a value.

use super::{Hints, PreparedColumn, Refusal, Server};
use crate::engine::lock::Answer;
use crate::sql::SqlFault;
use crate::sql::insertions::{Given, Insertion, insertions};
use crate::sql::lexer::Tokens;
use crate::sql::outline::same;

/// Columns that are `NOT NULL`, and that nothing in the catalog fills.
#[derive(Default)]
pub(crate) struct RequiredColumns {
    /// Their names.
    pub names: Vec<String>,
    /// Whether the server may write a row without them all the same.
    pub may_be_filled: bool,
}

/// The required columns that an `INSERT` of the statement leaves out. Only the first such `INSERT` is reported.
pub(super) fn find(server: &mut dyn Server, hints: &Hints) -> Result<RequiredColumns, Refusal> {
    for insertion in insertions(hints.tokens) {
        let Some(given) = given_columns(server, hints, &insertion)? else {
            continue;
        };
        let mut required = server.required_columns(&hints.sql(insertion.table))?;
        required.names.retain(|name| !given.contains(name));
        if !required.names.is_empty() {
            return Ok(required);
        }
    }
    Ok(RequiredColumns::default())
}

/// The columns that get a value, as the catalog spells them. Only the server knows how it folds and cuts names,
/// so they are selected. `None` if they cannot be.
fn given_columns(
    server: &mut dyn Server,
    hints: &Hints,
    insertion: &Insertion,
) -> Result<Option<Vec<String>>, Refusal> {
    let (list, positions) = match &insertion.given {
        Given::Named(names) if !names.is_empty() => {
            let written: Vec<_> = names.iter().map(|name| hints.sql(name)).collect();
            (written.join(", "), (0..names.len()).collect())
        }
        Given::Named(_) => ("*".to_owned(), Vec::new()),
        Given::At(positions) => ("*".to_owned(), positions.clone()),
    };
    let table = hints.sql(insertion.table);
    let columns = match server.prepare(&format!("SELECT {list} FROM {table}")) {
        Ok(prepared) => prepared.columns,
        Err(Refusal::Invalid { .. }) => return Ok(None),
        Err(lost) => return Err(lost),
    };
    let name = |column: &PreparedColumn| match &column.origin {
        Some(origin) => origin.column.clone(),
        None => column.name.clone(),
    };
    let given = positions.into_iter().filter_map(|at| columns.get(at));
    Ok(Some(given.map(name).collect()))
}

impl Answer {
    /// The warning for the columns that the statement of these `tokens` leaves out, or the error if it can never succeed.
    pub(super) fn judge_left_out(&self, tokens: Tokens) -> Result<Option<SqlFault>, SqlFault> {
        let Some(first) = self.left_out.first() else {
            return Ok(None);
        };
        let names_it = |insertion: &Insertion| match &insertion.given {
            Given::Named(names) => names.concat().iter().any(|name| same(name.name(), first)),
            Given::At(_) => false,
        };
        let insertions = insertions(tokens);
        let culprit = insertions.iter().find(|insertion| !names_it(insertion));
        let range = culprit
            .or(insertions.first())
            .map(|culprit| culprit.verb.range());
        // MariaDB lets such an upsert pass. Version 1 did not ask about `sql_mode` or hidden triggers.
        let is_upsert = tokens
            .windows(2)
            .any(|pair| pair[0].is("DUPLICATE") && pair[1].is("KEY"));
        if self.may_be_filled || is_upsert || self.from_version_1 {
            let outcome = "the server may refuse the row, or make up a value";
            return Ok(Some(SqlFault::left_out(&self.left_out, outcome, range)));
        }
        Err(SqlFault::left_out(
            &self.left_out,
            "the row cannot be written",
            range,
        ))
    }
}
