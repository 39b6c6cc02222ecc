//! Asks a server what the neighbours of each parameter tell of it.

use std::collections::BTreeMap;

use super::hints::{Hints, UseHint};
use super::{Refusal, Server, patches};
use crate::engine::lock::{LockedParam, ServerType};
use crate::sql::lexer::{Class, Token};

/// The parameters of which some use tells anything.
///
/// `revise` may correct or drop what one use tells. It gets the token's index, and whether the value is stored there.
pub fn hinted(
    server: &mut dyn Server,
    hints: &Hints,
    mut revise: impl FnMut(usize, bool, LockedParam) -> Option<LockedParam>,
) -> Result<BTreeMap<String, LockedParam>, Refusal> {
    let mut params = BTreeMap::new();
    for (at, token) in hints
        .tokens
        .iter()
        .enumerate()
        .filter(|(_, token)| token.class == Class::Param)
    {
        let patch = patches::without_test(hints.tokens, at);
        let hint = match &patch {
            Some((tokens, at)) => Hints {
                text: hints.text,
                tokens,
            }
            .of(*at),
            None => hints.of(at),
        };
        let Some(hint) = hint else { continue };
        let is_stored = matches!(hint, UseHint::Like { stored: true, .. });
        let Some(hinted) = follow(server, hint)?.and_then(|hinted| revise(at, is_stored, hinted))
        else {
            continue;
        };
        let needs_value =
            patch.is_some() && is_stored && hinted.column.is_some() && !hinted.nullable;
        let known: &mut LockedParam = params
            .entry(token.name().to_owned())
            .or_insert_with(|| hinted.clone());
        if known.column.is_none() && hinted.column.is_some() {
            *known = hinted;
        } else {
            known.nullable &= hinted.nullable;
        }
        known.needs_value |= needs_value;
    }
    Ok(params)
}

/// Whether the token at `at` stands beside an arithmetic operator.
pub fn is_operand(tokens: &[Token], at: usize) -> bool {
    tokens[..at]
        .last()
        .into_iter()
        .chain(tokens.get(at + 1))
        .any(|token| token.is_any("+ - * / %"))
}

pub(super) fn follow(
    server: &mut dyn Server,
    hint: UseHint,
) -> Result<Option<LockedParam>, Refusal> {
    let (queries, column, stored) = match hint {
        UseHint::Named(name) => {
            return Ok(Some(LockedParam {
                ty: ServerType::named(name),
                ..Default::default()
            }));
        }
        UseHint::Like {
            queries,
            column,
            stored,
        } => (queries, column, stored),
    };
    for query in queries {
        let found = match server.prepare(&query) {
            Ok(prepared) => prepared.columns.into_iter().nth(column),
            Err(Refusal::Invalid { .. }) => continue,
            Err(lost) => return Err(lost),
        };
        return Ok(found
            .filter(|found| found.ty.name != "null")
            .map(|found| LockedParam {
                ty: found.ty,
                nullable: stored && found.origin.as_ref().is_some_and(|origin| !origin.not_null),
                column: found.origin.map(|origin| origin.path()),
                ..LockedParam::default()
            }));
    }
    Ok(None)
}
