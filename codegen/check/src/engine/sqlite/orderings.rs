//! Finds the terms of `ORDER BY` that sort what the statement compares by instant.
//!
//! A statement that filters in one order and sorts in another skips rows when it is used to page.

use std::ops::Range;

use crate::sql::lexer::{Token, Tokens};
use crate::sql::outline::{clause, closing, items, opening, outermost, same};

/// What can follow the expression of a term.
const AFTER_TERM: &str = "ASC DESC NULLS ROWS RANGE GROUPS";

/// The last token of each term that is one of the `compared` operands, or its alias or position.
pub fn find<'t, 'a>(tokens: Tokens<'t, 'a>, compared: &[Range<usize>]) -> Vec<&'t Token<'a>> {
    let mut dates: Vec<_> = compared
        .iter()
        .map(|operand| &tokens[operand.clone()])
        .collect();
    // A literal or a parameter is the same in every row.
    dates.retain(|date| date.iter().any(Token::is_name));
    let is_among = |dates: &[Tokens], term: Tokens| dates.iter().any(|date| are_alike(date, term));

    let mut aliases = Vec::new();
    for at in (0..tokens.len()).filter(|at| tokens[*at].is("SELECT")) {
        for item in items(clause(scope_from(tokens, at), "SELECT").unwrap_or_default()) {
            let (expression, alias) = split_alias(item);
            if is_among(&dates, expression) {
                aliases.push(alias);
            }
        }
    }
    dates.append(&mut aliases);

    let mut ends = Vec::new();
    for at in (1..tokens.len()).filter(|at| tokens[at - 1].is("ORDER") && tokens[*at].is("BY")) {
        let query = scope_from(tokens, opening(tokens, at).map_or(0, |open| open + 1));
        for item in items(clause(scope_from(tokens, at), "BY").unwrap_or_default()) {
            let end = outermost(item).find(|(at, token)| *at > 0 && token.is_any(AFTER_TERM));
            let term = &item[..end.map_or(item.len(), |(at, _)| at)];
            if is_among(&dates, at_position(query, term).unwrap_or(term)) {
                ends.extend(term.last());
            }
        }
    }
    ends
}

/// The tokens from `start` to the end of the parenthesis that it is in.
fn scope_from<'t, 'a>(tokens: Tokens<'t, 'a>, start: usize) -> Tokens<'t, 'a> {
    let end = opening(tokens, start).map_or(tokens.len(), |open| closing(tokens, open));
    &tokens[start..end]
}

/// The expression of an item of a `SELECT`, and its alias, which may be empty.
fn split_alias<'t, 'a>(item: Tokens<'t, 'a>) -> (Tokens<'t, 'a>, Tokens<'t, 'a>) {
    let item = &item[usize::from(
        item.first()
            .is_some_and(|first| first.is_any("DISTINCT ALL")),
    )..];
    let alias = &item[item.len().saturating_sub(1)..];
    match item {
        [expression @ .., word, _] if word.is("AS") => (expression, alias),
        [.., before, last] if last.is_name() && (before.is_name() || before.is(")")) => {
            (&item[..item.len() - 1], alias)
        }
        _ => (item, &[]),
    }
}

/// The expression that `term` stands for, if it is a position such as the 2 of `ORDER BY 2`.
fn at_position<'t, 'a>(query: Tokens<'t, 'a>, term: Tokens) -> Option<Tokens<'t, 'a>> {
    let [number] = term else { return None };
    let index = number.text.parse::<usize>().ok()?.checked_sub(1)?;
    Some(split_alias(items(clause(query, "SELECT")?).get(index)?).0)
}

/// Whether two expressions are the same but for the tables that they name before their columns.
fn are_alike(a: Tokens, b: Tokens) -> bool {
    let (a, b) = (unqualified(a), unqualified(b));
    !a.is_empty() && a.len() == b.len() && a.iter().zip(b).all(|(a, b)| same(a, b))
}

fn unqualified<'a>(tokens: Tokens<'_, 'a>) -> Vec<&'a str> {
    let mut words = Vec::new();
    for token in tokens {
        if token.is(".") {
            words.pop();
        } else {
            words.push(token.name());
        }
    }
    words
}
