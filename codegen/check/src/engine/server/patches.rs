//! `SET phone = CASE WHEN :phone.given THEN :phone ELSE phone END`, which stores `:phone` as a plain `SET` does.

use crate::sql::lexer::{Class, Token};
use crate::sql::outline::{closing, opening};
use crate::sql::usage::GIVEN;

/// If the parameter at `at` is a whole branch of a `CASE` or an `IF` that asks whether it is given: the statement
/// with the parameter in place of that expression, and its index there.
pub(super) fn without_test<'a>(tokens: &[Token<'a>], at: usize) -> Option<(Vec<Token<'a>>, usize)> {
    let (before, after) = (tokens[..at].last()?, tokens.get(at + 1)?);
    let (first, last) = if before.is_any("THEN ELSE") && after.is_any("WHEN ELSE END") {
        (
            unmatched(tokens, (0..at).rev(), "CASE", "END")?,
            unmatched(tokens, at..tokens.len(), "END", "CASE")?,
        )
    } else if before.is(",") && after.is_any(", )") {
        let open = opening(tokens, at)?;
        let function = open.checked_sub(1).filter(|at| tokens[*at].is("IF"))?;
        (function, closing(tokens, open))
    } else {
        return None;
    };
    let asks = |token: &Token| {
        token.class == Class::Param && token.name().strip_suffix(GIVEN) == Some(tokens[at].name())
    };
    if !tokens.get(first..=last)?.iter().any(asks) {
        return None;
    }
    let shortened = [&tokens[..first], &tokens[at..=at], &tokens[last + 1..]].concat();
    Some((shortened, first))
}

/// The first of `indexes` with the word `wanted` that pairs with no `other` on the way there.
fn unmatched(
    tokens: &[Token],
    mut indexes: impl Iterator<Item = usize>,
    wanted: &str,
    other: &str,
) -> Option<usize> {
    let mut depth = 0;
    indexes.find(|at| {
        depth += i32::from(tokens[*at].is(other)) - i32::from(tokens[*at].is(wanted));
        depth < 0
    })
}
