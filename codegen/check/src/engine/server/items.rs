//! Finds the column that the items of an array parameter go with, as in `id = ANY(:ids)`.

use super::hints::{Hints, UseHint, last_operand};
use super::params::follow;
use super::{Refusal, Server};
use crate::engine::lock::LockedParam;
use crate::sql::lexer::{Class, Token};
use crate::sql::outline::{clause, closing, is_star, items, opening};
use crate::sql::usage::past_casts;

/// For each use of a parameter whose items are compared with a column or stored in one: its name, and what that column tells.
pub fn item_columns<'a>(
    server: &mut dyn Server,
    hints: &Hints<'_, 'a>,
) -> Result<Vec<(&'a str, LockedParam)>, Refusal> {
    let mut found = Vec::new();
    for (at, token) in hints.tokens.iter().enumerate() {
        if token.class == Class::Param
            && let Some(hint) = hint_of_items(hints, at)
            && let Some(told) = follow(server, hint)?
        {
            found.push((token.name(), told));
        }
    }
    Ok(found)
}

fn hint_of_items(hints: &Hints, at: usize) -> Option<UseHint> {
    let tokens = hints.tokens;
    let (start, after) = match (&tokens[..at], past_casts(&tokens[at + 1..])) {
        ([.., cast, open], [word, ..]) if cast.is("CAST") && open.is("(") && word.is("AS") => {
            (at - 2, tokens.get(closing(tokens, at - 1) + 1..)?)
        }
        (_, after) => (at, after),
    };
    if !tokens[..start].last()?.is_any("( ,") || !after.first()?.is_any(") ,") {
        return None;
    }
    let open = opening(tokens, start)?;
    if !tokens[..open].last()?.is("unnest") {
        return compared(hints, open);
    }
    let position = items(&tokens[open + 1..start]).len() - 1;
    let column = unnested_column(tokens, open, position)?;
    match opening(tokens, open) {
        Some(subquery) => compared(hints, subquery),
        None => hints.inserted(column),
    }
}

/// What stands before the `IN`, `= ANY` or `<> ALL` whose parenthesis is at `open`.
fn compared(hints: &Hints, open: usize) -> Option<UseHint> {
    let before = match &hints.tokens[..open] {
        [before @ .., not, word] if not.is("NOT") && word.is("IN") => before,
        [before @ .., word] if word.is("IN") => before,
        [before @ .., word] if word.is_any("ANY SOME ALL") => {
            &before[..=before.iter().rposition(|token| !token.is_any("= < > !"))?]
        }
        _ => return None,
    };
    let operand = last_operand(before)?;
    // In `a + b = ANY(..)` and `a::b = ANY(..)`, the items are not compared with `b`.
    let earlier = before[..before.len() - operand.len()].last()?;
    if earlier.class == Class::Symbol && !earlier.is_any("( ,") {
        return None;
    }
    hints.like(operand, open)
}

/// Which column of its query the argument at `position` of the `unnest` at `open` becomes, as in
/// `SELECT unnest(:a), unnest(:b)` and `SELECT * FROM unnest(:a, :b)`.
fn unnested_column(tokens: &[Token], open: usize, position: usize) -> Option<usize> {
    let query = match opening(tokens, open) {
        Some(outer) => &tokens[outer + 1..closing(tokens, outer)],
        None => tokens,
    };
    let call = tokens.get(open - 1..=closing(tokens, open))?;
    let selected = items(clause(query, "SELECT")?);
    if let [[star]] = selected[..]
        && star.is("*")
    {
        return clause(query, "FROM")?.starts_with(call).then_some(position);
    }
    let is_call = |item: &&[Token]| match item.strip_prefix(call) {
        Some([]) => true,
        Some([word, _]) => word.is("AS"),
        _ => false,
    };
    // What follows a `*` has no known position.
    selected
        .into_iter()
        .take_while(|item| !is_star(item))
        .position(|item| is_call(&item))
}
