//! Works out the types of parameters, of which MySQL says nothing.

use std::collections::BTreeMap;

use toolwright_plan::{Driver, Integer, Kind};

use super::types;
use crate::engine::lock::{LockedParam, ServerType};
use crate::engine::server::{
    Asking, Hints, Prepared, Question, Refusal, Server, hinted, is_operand,
};
use crate::sql::lexer::Class;
use crate::sql::outline::opening;
use crate::sql::usage::{Usage, usage};

pub(super) fn from_neighbours(
    server: &mut dyn Server,
    hints: &Hints,
) -> Result<BTreeMap<String, LockedParam>, Refusal> {
    let (tokens, mut meets_text) = (hints.tokens, Vec::new());
    let mut params = hinted(server, hints, |at, is_stored, mut hinted| {
        // JSON is sent as its text, which a comparison would take for one JSON string.
        let function = opening(tokens, at).and_then(|open| tokens[..open].last());
        let is_converted =
            is_stored || function.is_some_and(|name| name.is_any("CAST COALESCE IFNULL"));
        if hinted.ty.name == "json" && !is_converted {
            return None;
        }
        // What is added to a column need not fit in it: `stock + :change`.
        let is_whole = matches!(
            types::kind(&hinted.ty.name),
            Some(Kind::Integer(_) | Kind::Boolean)
        );
        if is_whole && is_operand(tokens, at) {
            hinted = LockedParam {
                ty: ServerType::named("bigint"),
                column: None,
                ..hinted
            };
        }
        if hinted.ty.name == "text" && hinted.column.is_none() {
            meets_text.push(tokens[at].name());
        }
        Some(hinted)
    })?;
    // In `:role = 'all' OR role = :role` it has a value that the enum lacks.
    for (name, param) in &mut params {
        if meets_text.contains(&name.as_str()) && !param.ty.values.is_empty() {
            param.ty = ServerType::named("text");
        }
    }
    Ok(params)
}

/// MySQL takes a bare marker for a float, so it is asked again with each number cast to the type that a call sends.
pub(super) fn with_typed_numbers(
    server: &mut dyn Server,
    asking: &Asking,
    params: &BTreeMap<String, LockedParam>,
) -> Result<Option<Prepared>, Refusal> {
    let Hints {
        text: written,
        tokens,
    } = asking.hints();
    let mut text = written.to_owned();
    for (at, token) in tokens
        .iter()
        .enumerate()
        .rev()
        .filter(|(_, token)| token.class == Class::Param)
    {
        let cast = match params
            .get(token.name())
            .and_then(|param| types::kind(&param.ty.name))
        {
            _ if usage(&tokens[..at], &[]) == Usage::Count => continue,
            Some(Kind::Integer(Integer::U64)) => "UNSIGNED",
            Some(Kind::Integer(_)) => "SIGNED",
            Some(Kind::Decimal) => "DECIMAL(40, 10)",
            _ => continue,
        };
        text.replace_range(token.range(), &format!(" CAST({} AS {cast})", token.text));
    }
    if text == written {
        return Ok(None);
    }
    let Ok(typed) = Asking::new(
        Question {
            text: &text,
            ..asking.question()
        },
        Driver::Mysql,
    ) else {
        return Ok(None);
    };
    match typed.describe(server) {
        Err(Refusal::Invalid { .. }) => Ok(None),
        described => described.map(Some),
    }
}
