//! Finds a statement's clauses, lists and parentheses, without parsing its expressions.

use std::ops::Range;

use super::lexer::{Class, Token, Tokens};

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

/// Whether the token at `at` is one of `words` and starts a clause, unlike the same word in `t.from` or `IS DISTINCT FROM`.
pub fn starts_one_of(words: &str, tokens: &[Token], at: usize) -> bool {
    tokens[at].is_any(words) && !(at > 0 && tokens[at - 1].is_any(". AS DISTINCT WITHIN"))
}

/// What follows the outermost `keyword`, up to the next clause.
pub fn clause<'t, 'a>(tokens: &'t [Token<'a>], keyword: &str) -> Option<&'t [Token<'a>]> {
    let opens = |&(at, token): &(usize, &Token)| {
        token.is(keyword) && (!token.is_any(CLAUSES) || starts_one_of(CLAUSES, tokens, at))
    };
    let rest = &tokens[outermost(tokens).find(opens)?.0 + 1..];
    let end = outermost(rest).find(|(at, _)| starts_one_of(CLAUSES, rest, *at));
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

/// The items of a statement's `RETURNING`, or else of its `SELECT`.
pub fn result_items<'t, 'a>(tokens: &'t [Token<'a>]) -> Vec<&'t [Token<'a>]> {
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
    items(list)
}

/// The expression that selects each of `count` columns, alias and all. Those that a `*` selects share it.
pub fn selected<'t, 'a>(tokens: &'t [Token<'a>], count: usize) -> Vec<Option<&'t [Token<'a>]>> {
    let items = result_items(tokens);
    let (Some(first), Some(last)) = (
        items.iter().position(|item| is_star(item)),
        items.iter().rposition(|item| is_star(item)),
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

/// The indexes of the tokens that no parenthesis, bracket or `CASE` encloses. The outermost pairs are among them.
pub fn top_level(tokens: Tokens) -> impl Iterator<Item = usize> {
    let mut depth = 0_usize;
    (0..tokens.len()).filter(move |&at| {
        // `t.end` is a column.
        if at > 0 && tokens[at - 1].is(".") {
            return depth == 0;
        }
        depth = depth.saturating_sub(usize::from(tokens[at].is_any(") ] END")));
        let is_outside = depth == 0;
        depth += usize::from(tokens[at].is_any("( [ CASE"));
        is_outside
    })
}

/// The parts between the top-level tokens at whose index `is_cut` holds.
pub fn split<'t, 'a>(
    tokens: Tokens<'t, 'a>,
    is_cut: impl Fn(usize) -> bool,
) -> Vec<Tokens<'t, 'a>> {
    let (mut parts, mut start) = (Vec::new(), 0);
    for end in top_level(tokens)
        .filter(|at| is_cut(*at))
        .chain([tokens.len()])
    {
        parts.push(&tokens[start..end]);
        start = end + 1;
    }
    parts
}

/// What the parenthesis or bracket with which `tokens` start encloses. Nothing, if they start otherwise.
pub fn inside<'t, 'a>(tokens: Tokens<'t, 'a>) -> Tokens<'t, 'a> {
    match tokens.first() {
        Some(first) if first.is_any("( [") => &tokens[1..closing(tokens, 0)],
        _ => &[],
    }
}

/// `tokens` without those of the `words` that they start with.
pub fn skipping<'t, 'a>(tokens: Tokens<'t, 'a>, words: &str) -> Tokens<'t, 'a> {
    &tokens[tokens
        .iter()
        .take_while(|token| token.is_any(words))
        .count()..]
}

/// Whether `tokens` start as a query does.
pub fn is_query(tokens: Tokens) -> bool {
    tokens
        .first()
        .is_some_and(|first| first.is_any("SELECT VALUES WITH"))
}

/// Whether an item of a `SELECT` is `*` or `table.*`.
pub fn is_star(item: Tokens) -> bool {
    item.last().is_some_and(|last| last.is("*"))
}

/// The tokens of a `FROM` list, from the start of each of its outermost tables and subqueries.
pub fn table_starts<'t, 'a>(from: Tokens<'t, 'a>) -> impl Iterator<Item = Tokens<'t, 'a>> {
    let joins = outermost(from).filter(|(_, token)| token.is_any(", JOIN STRAIGHT_JOIN"));
    std::iter::once(from).chain(joins.map(move |(at, _)| &from[at + 1..]))
}

/// The bytes that `tokens` cover.
pub fn extent(tokens: &[Token]) -> Option<Range<usize>> {
    Some(tokens.first()?.start..tokens.last()?.range().end)
}

/// Whether two names are the same but for their case.
pub fn same(a: &str, b: &str) -> bool {
    a.to_lowercase() == b.to_lowercase()
}
