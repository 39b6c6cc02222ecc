//! Finds the tests for NULL that a call can answer itself, as in `WHERE :who IS NULL OR who = :who`.
//!
//! Replacing a test with a constant changes the statement's text. That could rename a result column, or make an
//! expression differ from its copy under `GROUP BY`. So only the tests in a `WHERE` or an `ON` are taken.

use std::ops::Range;

use toolwright_plan::Driver;

use super::lexer::{Class, Token};
use super::outline::{closing, opening, outermost, starts_one_of};
use super::roles::starts_operand;
use super::usage::{GIVEN, past_casts};

/// The words after which a test can be a whole operand of `OR`, and those before which it can.
const STARTS: &str = "( OR WHERE ON WHEN";
const ENDS: &str = ") , OR THEN WHERE GROUP HAVING WINDOW ORDER LIMIT OFFSET FETCH FOR UNION INTERSECT EXCEPT \
    RETURNING JOIN INNER LEFT RIGHT FULL CROSS";
/// The words that start a clause.
const CLAUSES: &str =
    "SELECT FROM JOIN ON WHERE GROUP HAVING WINDOW ORDER PARTITION LIMIT RETURNING SET VALUES";

/// One test. Each number is the index of a token.
pub struct FoundTest {
    /// The parameter.
    pub param: usize,
    /// The whole test, with any parentheses around it alone.
    pub tokens: Range<usize>,
    /// Whether it is `:name.given`, with or without `NOT`.
    pub asks_given: bool,
    /// Whether it is `IS NOT NULL`, or `:name.given` with no `NOT`.
    pub negated: bool,
    /// Whether the parameter is cast.
    pub is_cast: bool,
    /// The `OR` that goes with it, if it is a whole operand of one.
    pub or: Option<usize>,
    /// What the parentheses around that `OR` hold, if that is true whenever the test is.
    pub filter: Option<Range<usize>>,
}

/// The tests among the tokens of a whole statement.
pub fn find(tokens: &[Token], driver: Option<Driver>) -> Vec<FoundTest> {
    let mut found: Vec<FoundTest> = Vec::new();
    for at in (0..tokens.len()).filter(|at| tokens[*at].class == Class::Param) {
        let Some(mut test) = test_of(tokens, at, driver) else {
            continue;
        };
        let Range { start, end } = test.tokens;
        let (before, after) = (&tokens[start - 1], tokens.get(end));
        let is_whole = starts_operand(&tokens[..start])
            && (before.is_any(STARTS) || before.is("AND"))
            && after.is_none_or(|after| after.is_any(ENDS) || after.is("AND"));
        if !is_whole || !is_in_condition(tokens, start) {
            continue;
        }
        if !before.is("AND") && !after.is_some_and(|after| after.is("AND")) {
            // In `:a IS NULL OR :b IS NULL OR ..`, the first test has taken the word between the two.
            let last_taken = found.last().and_then(|last| last.or);
            if before.is("OR") && last_taken != Some(start - 1) {
                test.or = Some(start - 1);
            } else if after.is_some_and(|after| after.is("OR")) {
                test.or = Some(end);
            }
        }
        if test.or.is_some() {
            test.filter = filter_around(tokens, start);
        }
        found.push(test);
    }
    found
}

/// The test of the parameter at `at`, if there is one and it is not the start of the statement.
fn test_of(tokens: &[Token], at: usize, driver: Option<Driver>) -> Option<FoundTest> {
    let is = |at: usize, words: &str| tokens.get(at).is_some_and(|token| token.is_any(words));
    let (mut start, mut end) = (at, tokens.len() - past_casts(&tokens[at + 1..]).len());
    // MySQL's cast gives NULL for a value that it cannot read.
    let cast_keeps_null = matches!(driver, Some(Driver::Sqlite | Driver::Postgres));
    if cast_keeps_null && at >= 2 && is(at - 2, "CAST") && is(at - 1, "(") && is(at + 1, "AS") {
        (start, end) = (at - 2, closing(tokens, at - 1) + 1);
    }
    // Through two casts, text can become a record, which counts as NULL if all its fields are.
    let casts = tokens.get(at..end)?.iter();
    if casts.filter(|token| token.is("::")).count() > 1 {
        return None;
    }
    let is_cast = end > at + 1;
    let (negated, length) = match &tokens[end..] {
        [word, ..] if word.is_any("ISNULL NOTNULL") => (word.is("NOTNULL"), 1),
        [word, null, ..] if word.is("IS") && null.is("NULL") => (false, 2),
        [word, not, null, ..] if word.is("IS") && not.is("NOT") && null.is("NULL") => (true, 3),
        _ if !is_cast && tokens[at].name().ends_with(GIVEN) => (at == 0 || !is(at - 1, "NOT"), 0),
        _ => return None,
    };
    let asks_given = length == 0;
    if asks_given && !negated {
        start -= 1;
    }
    end += length;
    while start >= 2
        && is(start - 1, "(")
        && is(end, ")")
        && is(start - 2, "( OR AND WHERE ON WHEN")
        && starts_operand(&tokens[..start - 1])
        && (end + 1 == tokens.len() || is(end + 1, ") OR AND THEN"))
    {
        (start, end) = (start - 1, end + 1);
    }
    (start > 0).then_some(FoundTest {
        param: at,
        tokens: start..end,
        asks_given,
        negated,
        is_cast,
        or: None,
        filter: None,
    })
}

/// Whether the token at `at` is in a `WHERE` or an `ON`, and nothing around that depends on its text.
fn is_in_condition(tokens: &[Token], mut at: usize) -> bool {
    let mut is_inside = false;
    loop {
        let open = opening(tokens, at);
        let scope = open.map_or(0..tokens.len(), |open| open + 1..closing(tokens, open));
        let (level, place) = (&tokens[scope.clone()], at - scope.start);
        let clause = outermost(&level[..place])
            .filter(|(index, _)| starts_clause(level, *index))
            .last();
        match clause {
            None => {}
            Some((_, word)) if word.is_any("WHERE ON") => is_inside = true,
            Some((_, word)) if is_inside && word.is_any("FROM JOIN SET VALUES") => {}
            Some((_, word))
                if is_inside && word.is_any("SELECT RETURNING") && is_free_column(level, place) => {
            }
            Some(_) => return false,
        }
        match open {
            Some(open) => at = open,
            None => return is_inside,
        }
    }
}

/// Whether the token at `at` starts a clause. `SELECT` always does, as in `UNION DISTINCT SELECT`.
fn starts_clause(tokens: &[Token], at: usize) -> bool {
    tokens[at].is("SELECT") || starts_one_of(CLAUSES, tokens, at)
}

/// Whether the result column of `query` that has the token at `at` is named with `AS`, and no other clause must repeat it.
fn is_free_column(query: &[Token], at: usize) -> bool {
    let is_repeated = outermost(query).any(|(_, token)| token.is_any("GROUP DISTINCT"));
    let has_alias = outermost(query)
        .skip_while(|(index, _)| *index < at)
        .take_while(|(index, token)| !token.is(",") && !starts_clause(query, *index))
        .any(|(_, token)| token.is("AS"));
    has_alias && !is_repeated
}

/// What the parentheses around the token at `at` hold, if that is one condition with no `CASE` at its top.
fn filter_around(tokens: &[Token], at: usize) -> Option<Range<usize>> {
    let open = opening(tokens, at)?;
    let inside = open + 1..closing(tokens, open);
    let starts_condition = tokens[..open].last()?.is_any("( WHERE ON AND OR NOT");
    let has_more = outermost(&tokens[inside.clone()])
        .any(|(_, token)| token.is_any(CLAUSES) || token.is_any(", CASE"));
    (starts_condition && !has_more && inside.end < tokens.len()).then_some(inside)
}
