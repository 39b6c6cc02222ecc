//! What the words around a placeholder tell of its parameter: that it is a list, a row count, or may be NULL.

use std::ops::Range;

use super::lexer::{Class, Token};

/// What follows the name of a parameter with `send_null`, to ask whether the caller gave it.
pub const GIVEN: &str = ".given";

/// How a statement uses a placeholder.
#[derive(Clone, Debug, PartialEq)]
pub enum Usage {
    /// As any value.
    Value,
    /// After `LIMIT`, `OFFSET` or `FETCH FIRST`.
    Count,
    /// Before `IS NULL` or `IS NOT NULL`.
    NullTest,
    /// First in `COALESCE(..)`, or in a `CAST(..)` that stands there or before `IS NULL`.
    Fallback,
    /// On one side of `IS [NOT] DISTINCT FROM`.
    NullSafe,
    /// As `:name.given`, for a parameter with `send_null`.
    Given,
    /// In `IN (:name)`.
    List {
        /// The bytes from `NOT` or `IN` to the closing parenthesis.
        whole: Range<usize>,
        /// Whether it is `NOT IN`.
        negated: bool,
    },
    /// As `{name}`.
    Choice,
}

/// How the statement uses the parameter that stands between these tokens.
pub fn usage(before: &[Token], after: &[Token]) -> Usage {
    match (before, after) {
        ([earlier @ .., word, open], [close, ..])
            if word.is("IN") && open.is("(") && close.is(")") =>
        {
            let not = earlier.last().filter(|token| token.is("NOT"));
            Usage::List {
                whole: not.unwrap_or(word).start..close.range().end,
                negated: not.is_some(),
            }
        }
        ([.., word, open], _)
            if word.is_any("COALESCE IFNULL")
                && open.is("(")
                && past_casts(after).first().is_some_and(|next| next.is(",")) =>
        {
            Usage::Fallback
        }
        ([earlier @ .., word, open], [next, ..])
            if word.is("CAST") && open.is("(") && next.is("AS") =>
        {
            match usage(earlier, past_parenthesis(after)) {
                Usage::NullTest | Usage::Fallback => Usage::Fallback,
                Usage::NullSafe => Usage::NullSafe,
                _ => Usage::Value,
            }
        }
        ([.., last], _) if last.is_any("LIMIT OFFSET") => Usage::Count,
        ([.., fetch, _], _) if fetch.is("FETCH") => Usage::Count,
        ([.., limit, _, comma], _) if limit.is("LIMIT") && comma.is(",") => Usage::Count,
        ([.., is, distinct, from], _)
            if is.is_any("IS NOT") && distinct.is("DISTINCT") && from.is("FROM") =>
        {
            // In `a IS DISTINCT FROM :b + 1` it is the sum that is compared.
            let goes_on = |next: &Token| next.class == Class::Symbol && !next.is_any(") , ;");
            if past_casts(after).first().is_some_and(goes_on) {
                Usage::Value
            } else {
                Usage::NullSafe
            }
        }
        // In `a + :b IS NULL` it is the sum that is tested.
        ([.., last], _) if last.class == Class::Symbol && !last.is_any("( ,") => Usage::Value,
        _ if tests_null(after) => Usage::NullTest,
        _ if tests_distinctness(after) => Usage::NullSafe,
        _ => Usage::Value,
    }
}

/// Whether these tokens, which follow a value, start with `IS [NOT] DISTINCT`.
fn tests_distinctness(after: &[Token]) -> bool {
    match past_casts(after) {
        [is, not, distinct, ..] if not.is("NOT") => is.is("IS") && distinct.is("DISTINCT"),
        [is, distinct, ..] => is.is("IS") && distinct.is("DISTINCT"),
        _ => false,
    }
}

/// Whether these tokens, which follow a value, test it for NULL.
pub fn tests_null(after: &[Token]) -> bool {
    match past_casts(after) {
        [is, null, ..] if is.is("IS") && null.is("NULL") => true,
        [is, not, null, ..] if is.is("IS") && not.is("NOT") && null.is("NULL") => true,
        [word, ..] => word.is_any("ISNULL NOTNULL"),
        [] => false,
    }
}

/// What follows the `::type` casts with which `tokens` start.
pub fn past_casts<'t, 'a>(mut tokens: &'t [Token<'a>]) -> &'t [Token<'a>] {
    let mut is_in_type = false;
    loop {
        tokens = match tokens {
            [before, _, rest @ ..] if before.is("::") || is_in_type && before.is(".") => rest,
            [word, rest @ ..]
                if is_in_type && word.is_any("PRECISION VARYING WITH WITHOUT TIME ZONE") =>
            {
                rest
            }
            [open, rest @ ..] if is_in_type && open.is("(") => past_parenthesis(rest),
            [open, close, rest @ ..] if is_in_type && open.is("[") && close.is("]") => rest,
            _ => return tokens,
        };
        is_in_type = true;
    }
}

/// What follows the end of the parenthesis that `tokens` start in.
fn past_parenthesis<'t, 'a>(tokens: &'t [Token<'a>]) -> &'t [Token<'a>] {
    let mut depth = 1;
    let end = tokens.iter().position(|token| {
        depth += i32::from(token.is("(")) - i32::from(token.is(")"));
        depth == 0
    });
    end.map_or(&[], |end| &tokens[end + 1..])
}

#[cfg(test)]
mod tests {
    use super::Usage;
    use crate::sql::placeholders::statement;

    #[test]
    fn the_words_around_a_parameter_give_its_usage() {
        let text = "SELECT 1 WHERE (:a IS NULL OR x not /**/ in ( :a )) AND y IN (:b, :c) ORDER BY {d} LIMIT :e, :f";
        let usages: Vec<_> = statement(text, None)
            .unwrap()
            .holes
            .into_iter()
            .map(|hole| hole.usage)
            .collect();
        let list = Usage::List {
            whole: 32..50,
            negated: true,
        };
        assert_eq!(&text[32..50], "not /**/ in ( :a )");
        assert_eq!(
            usages,
            [
                Usage::NullTest,
                list,
                Usage::Value,
                Usage::Value,
                Usage::Choice,
                Usage::Count,
                Usage::Count
            ]
        );
    }
}
