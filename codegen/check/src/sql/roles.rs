//! Decides what a statement does with each argument, which the plan then carries to the runtime.

use toolwright_plan::BindRole;

use super::lexer::{Class, Token};
use super::usage::{Usage, tests_null, usage};

/// The role of each `:name` among the tokens of a whole statement.
pub fn of(tokens: &[Token]) -> Vec<BindRole> {
    let role = |at: usize| {
        let (before, after) = (&tokens[..at], &tokens[at + 1..]);
        let is_cast = after.first().is_some_and(|next| next.is("::"));
        if tests_null(after) && !is_cast && starts_operand(before) {
            BindRole::Presence
        } else if usage(before, after) == Usage::Count
            || is_computed(before, after)
            || is_stored(before)
        {
            BindRole::Number
        } else {
            BindRole::Value
        }
    };
    (0..tokens.len())
        .filter(|at| tokens[*at].class == Class::Param)
        .map(role)
        .collect()
}

/// Whether a test that follows is of the parameter alone. In `a + :b IS NULL` it is of the sum.
pub(crate) fn starts_operand(before: &[Token]) -> bool {
    let Some((last, earlier)) = before.split_last() else {
        return true;
    };
    if last.is("AND") {
        // The `AND` of `a BETWEEN b AND :c` joins no conditions.
        let mut depth = 0;
        let word = earlier.iter().rev().find(|token| {
            depth += i32::from(token.is(")") || token.is("END"))
                - i32::from(token.is("(") || token.is("CASE"));
            depth < 0 || (depth == 0 && token.is_any("AND BETWEEN"))
        });
        return !word.is_some_and(|word| word.is("BETWEEN"));
    }
    if last.is("NOT") {
        // SQLite compares with `a IS NOT :b`.
        return !earlier.last().is_some_and(|word| word.is("IS"));
    }
    last.is_any("( [ , OR XOR WHERE ON HAVING CASE WHEN THEN ELSE SELECT DISTINCT ALL BY RETURNING")
}

fn is_computed(before: &[Token], after: &[Token]) -> bool {
    let mut neighbours = before.last().into_iter().chain(after.first());
    neighbours.any(|token| token.is_any("+ - * / % DIV MOD"))
        || before.last().is_some_and(|last| last.is("INTERVAL"))
}

/// Whether it is a whole value of `VALUES` or `SET`. MySQL would take text for the bytes of a `BIT` column.
fn is_stored(before: &[Token]) -> bool {
    let has = |words| before.iter().any(|token| token.is_any(words));
    let count = |symbol| before.iter().filter(|token| token.is(symbol)).count();
    let depth = count("(").saturating_sub(count(")"));
    if has("WHERE SELECT ORDER RETURNING") {
        return false;
    }
    match before {
        [earlier @ .., _column, equals] if equals.is("=") => {
            let mut earlier = earlier;
            while let [rest @ .., _table, dot] = earlier
                && dot.is(".")
            {
                earlier = rest;
            }
            depth == 0
                && has("SET UPDATE")
                && earlier
                    .last()
                    .is_some_and(|start| start.is_any("SET UPDATE ,"))
        }
        [first, .., last] if first.is_any("INSERT REPLACE") && last.is_any("( ,") => {
            depth == 1 && has("VALUES VALUE") && !has("UPDATE")
        }
        _ => false,
    }
}

#[cfg(test)]
mod tests {
    use toolwright_plan::BindRole::{Number, Presence, Value};

    use crate::sql::lexer::tokens;

    #[test]
    fn the_words_around_a_parameter_decide_how_it_is_bound() {
        for (text, expected) in [
            (
                "SELECT DISTINCT :a IS NULL, '--' AND (:a /* b */ IS NOT NULL)",
                &[Presence, Presence][..],
            ),
            (
                "SELECT a BETWEEN (b AND c) AND :a IS NULL AND :b ISNULL",
                &[Value, Presence],
            ),
            (
                "SELECT a LIKE :a IS NULL, :b::text IS NULL, 1 + :c IS NULL",
                &[Value, Value, Number],
            ),
            (
                "UPDATE t SET t.a = :a, b = f(:b) WHERE c = :c LIMIT :d",
                &[Number, Value, Value, Number],
            ),
            ("INSERT INTO t VALUES (:a, f(:b))", &[Number, Value]),
        ] {
            assert_eq!(super::of(&tokens(text, None).unwrap()), expected, "{text}");
        }
    }
}
