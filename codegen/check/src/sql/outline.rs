//! Finds a statement's clauses, lists and parentheses, without parsing its expressions.

use std::ops::Range;

use super::lexer::{Class, Token};

/// The words that end a list of result columns or of tables.
const CLAUSES: &str = "FROM WHERE GROUP HAVING WINDOW ORDER LIMIT OFFSET FETCH FOR INTO UNION INTERSECT EXCEPT \
    SET RETURNING";

/// The tokens that no parenthesis or bracket encloses, with their indexes. The outermost pairs are among them.
pub fn outermost<'t, 'a>(tokens: &'t [Token<'a>]) -> impl Iterator<Item = (usize, &'t Token<'a>)> {
    let mut depth = 0_usize;
    tokens.iter().enumerate().filter(move |(_, token)| {
        let symbol = if token.class == Class::Symbol {
            token.text
        } else {
            ""
        };
        depth = depth.saturating_sub(usize::from(matches!(symbol, ")" | "]")));
        let outside = depth == 0;
        depth += usize::from(matches!(symbol, "(" | "["));
        outside
    })
}

/// Whether the token at `at` starts a clause, unlike the same word in `t.from` or `IS DISTINCT FROM`.
fn starts_clause(tokens: &[Token], at: usize) -> bool {
    tokens[at].is_any(CLAUSES) && !(at > 0 && tokens[at - 1].is_any(". AS DISTINCT WITHIN"))
}

/// What follows the outermost `keyword`, up to the next clause.
pub fn clause<'t, 'a>(tokens: &'t [Token<'a>], keyword: &str) -> Option<&'t [Token<'a>]> {
    let opens = |&(at, token): &(usize, &Token)| {
        token.is(keyword) && (!token.is_any(CLAUSES) || starts_clause(tokens, at))
    };
    let rest = &tokens[outermost(tokens).find(opens)?.0 + 1..];
    let end = outermost(rest).find(|(at, _)| starts_clause(rest, *at));
    Some(&rest[..end.map_or(rest.len(), |(at, _)| at)])
}

/// The parts between the outermost commas.
pub fn items<'t, 'a>(tokens: &'t [Token<'a>]) -> Vec<&'t [Token<'a>]> {
    let commas = outermost(tokens)
        .filter(|(_, token)| token.is(","))
        .map(|(at, _)| at);
    let mut start = 0;
    commas
        .chain([tokens.len()])
        .map(|end| &tokens[std::mem::replace(&mut start, end + 1)..end])
        .collect()
}

/// The expression that selects each of `count` columns, alias and all. Those that a `*` selects share it.
pub fn selected<'t, 'a>(tokens: &'t [Token<'a>], count: usize) -> Vec<Option<&'t [Token<'a>]>> {
    let mut list = clause(tokens, "RETURNING")
        .or_else(|| clause(tokens, "SELECT"))
        .unwrap_or_default();
    if list
        .first()
        .is_some_and(|first| first.is_any("DISTINCT ALL"))
    {
        let on = list.get(1).is_some_and(|second| second.is("ON"));
        list = &list[if on { closing(list, 2) + 1 } else { 1 }.min(list.len())..];
    }
    let items = items(list);
    let is_star = |item: &&[Token]| item.last().is_some_and(|last| last.is("*"));
    let (Some(first), Some(last)) = (
        items.iter().position(is_star),
        items.iter().rposition(is_star),
    ) else {
        return (0..count)
            .map(|at| items.get(at).copied().filter(|_| items.len() == count))
            .collect();
    };
    let item = |at: usize| match (at + items.len()).checked_sub(count) {
        _ if at < first => Some(items[at]),
        Some(from_end) if from_end > last => Some(items[from_end]),
        _ => (first == last).then_some(items[first]),
    };
    (0..count).map(item).collect()
}

/// The index of the parenthesis that closes the one at `open`.
pub fn closing(tokens: &[Token], open: usize) -> usize {
    outermost(tokens.get(open..).unwrap_or_default())
        .nth(1)
        .map_or(tokens.len(), |(at, _)| open + at)
}

/// The index of the innermost parenthesis that is open at `at`.
pub fn opening(tokens: &[Token], at: usize) -> Option<usize> {
    let mut depth = 0;
    (0..at).rev().find(|&index| {
        depth += i32::from(tokens[index].is(")")) - i32::from(tokens[index].is("("));
        depth < 0
    })
}

/// How many of the first tokens make a name such as `schema.table.column`.
pub fn path_length(tokens: &[Token]) -> usize {
    if !tokens.first().is_some_and(Token::is_name) {
        return 0;
    }
    1 + 2 * tokens[1..]
        .chunks_exact(2)
        .take_while(|pair| pair[0].is(".") && pair[1].is_name())
        .count()
}

/// The bytes that `tokens` cover.
pub fn extent(tokens: &[Token]) -> Option<Range<usize>> {
    Some(tokens.first()?.start..tokens.last()?.range().end)
}

/// Whether two names are the same but for their case.
pub fn same(a: &str, b: &str) -> bool {
    a.to_lowercase() == b.to_lowercase()
}
