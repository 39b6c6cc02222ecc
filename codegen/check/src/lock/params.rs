//! Asks a server what the neighbours of each parameter tell of it.

use std::collections::BTreeMap;

use toolwright_plan::{Driver, Kind};

use super::hints::{Hint, Hints};
use super::outline::opening;
use super::{LockedParam, Refusal, Server, ServerType};
use crate::sql::lexer::{Class, Token};

/// The parameters of which some use tells anything.
pub fn hinted(
    server: &mut dyn Server,
    driver: Driver,
    hints: &Hints,
) -> Result<BTreeMap<String, LockedParam>, Refusal> {
    let (tokens, is_mysql) = (hints.tokens, driver == Driver::Mysql);
    let (mut params, mut meets_text) = (BTreeMap::new(), Vec::new());
    for (at, token) in tokens.iter().enumerate().filter(|(_, token)| token.class == Class::Param) {
        let Some(hint) = hints.of(at) else { continue };
        let is_stored = matches!(hint, Hint::Like { stored: true, .. });
        let Some(mut hinted) = follow(server, hint)? else { continue };
        // JSON is sent as its text, which a comparison would take for one JSON string.
        let function = opening(tokens, at).and_then(|open| tokens[..open].last());
        let is_converted = is_stored || function.is_some_and(|name| name.is_any("CAST COALESCE IFNULL"));
        if is_mysql && hinted.ty.name == "json" && !is_converted {
            continue;
        }
        // What is added to a column need not fit in it: `stock + :change`.
        let is_whole = matches!(hinted.ty.kind(driver), Some(Kind::Integer(_) | Kind::Boolean));
        if is_mysql && is_whole && is_operand(tokens, at) {
            hinted = LockedParam { ty: ServerType::named("bigint"), column: None, ..hinted };
        }
        if is_mysql && hinted.ty.name == "text" && hinted.column.is_none() {
            meets_text.push(token.name());
        }
        let known: &mut LockedParam = params.entry(token.name().to_owned()).or_insert_with(|| hinted.clone());
        if known.column.is_none() && hinted.column.is_some() {
            *known = hinted;
        } else {
            known.nullable &= hinted.nullable;
        }
    }
    // In `:role = 'all' OR role = :role` it has a value that the enum lacks.
    for (_, param) in params.iter_mut().filter(|(name, _)| meets_text.contains(&name.as_str())) {
        if !param.ty.values.is_empty() {
            param.ty = ServerType::named("text");
        }
    }
    Ok(params)
}

/// Whether the token at `at` stands beside an arithmetic operator.
pub fn is_operand(tokens: &[Token], at: usize) -> bool {
    tokens[..at].last().into_iter().chain(tokens.get(at + 1)).any(|token| token.is_any("+ - * / %"))
}

fn follow(server: &mut dyn Server, hint: Hint) -> Result<Option<LockedParam>, Refusal> {
    let (queries, column, stored) = match hint {
        Hint::Named(name) => {
            return Ok(Some(LockedParam { ty: ServerType::named(name), ..Default::default() }));
        }
        Hint::Like { queries, column, stored } => (queries, column, stored),
    };
    for query in queries {
        let found = match server.prepare(&query) {
            Ok(prepared) => prepared.columns.into_iter().nth(column),
            Err(Refusal::Invalid { .. }) => continue,
            Err(lost) => return Err(lost),
        };
        return Ok(found.filter(|found| found.ty.name != "null").map(|found| LockedParam {
            ty: found.ty,
            nullable: stored && found.origin.as_ref().is_some_and(|origin| !origin.not_null),
            column: found.origin.map(|origin| format!("{}.{}", origin.table, origin.column)),
        }));
    }
    Ok(None)
}
