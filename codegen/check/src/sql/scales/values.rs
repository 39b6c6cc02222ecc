//! Follows a value back to the parameters whose decimal places it keeps.
//!
//! A sum keeps the places of its terms, and so does a choice among values. A product does not, unless it only changes the sign.

use crate::sql::lexer::{Class, Token, Tokens};
use crate::sql::outline::{
    clause, inside, is_query, items, opening, path_length, same, skipping, split, top_level,
};

/// The functions that give one of their arguments, perhaps with another sign. Some give a list's items, or a list of them.
const PASSING: &str = "COALESCE IFNULL GREATEST LEAST MIN MAX ABS UNNEST ARRAY_APPEND ARRAY_PREPEND ARRAY_CAT ARRAY_AGG";

/// What can stand between the parts of one term. Any other symbol makes it a product, a comparison or the like.
const WITHIN_TERM: &str = "( ) [ ] . ::";
const OPERATOR_WORDS: &str = "DIV MOD IS AND OR NOT IN LIKE BETWEEN";

/// The values of one statement.
pub(super) struct Values<'t, 'a> {
    /// The columns of its subqueries and common tables, each with an expression that fills it.
    derived: Vec<(&'a str, Tokens<'t, 'a>)>,
}

impl<'t, 'a> Values<'t, 'a> {
    pub fn of(tokens: Tokens<'t, 'a>) -> Self {
        let mut derived = Vec::new();
        for open in (1..tokens.len()).filter(|at| tokens[*at].is("(")) {
            let is_unnest = tokens[open - 1].is("UNNEST");
            if !is_unnest && !is_query(&tokens[open + 1..]) {
                continue;
            }
            let inner = inside(&tokens[open..]);
            let after = tokens.get(open + inner.len() + 2..).unwrap_or_default();
            let rows = if is_unnest {
                vec![items(inner)]
            } else {
                rows(inner)
            };
            let names = names_before(&tokens[..open]).or_else(|| names_after(after, is_unnest));
            // The first row of a union names the columns of all.
            let own_names = || {
                rows.first()
                    .into_iter()
                    .flatten()
                    .map(|value| last_name(value))
                    .collect()
            };
            let names: Vec<_> = names.unwrap_or_else(own_names);
            for row in rows {
                derived.extend(names.iter().copied().zip(row));
            }
        }
        Self { derived }
    }

    /// The parameters whose places `expression` keeps. An alias may follow it.
    pub fn params_in(&self, expression: Tokens<'t, 'a>) -> Vec<&'a str> {
        let (mut params, mut pending) = (Vec::new(), terms(expression));
        // A recursive table leads back to itself.
        let mut is_followed = vec![false; self.derived.len()];
        while let Some(term) = pending.pop() {
            let mut factors = split(term, |at| term[at].is("*"));
            factors.retain(|factor| !is_sign(factor));
            let [term] = factors[..] else { continue };
            let term = skipping(term, "+ -");
            let Some(first) = term.first().filter(|_| is_one_value(term)) else {
                continue;
            };
            let path = path_length(term);
            let mut parts = Vec::new();
            if first.class == Class::Param {
                params.push(first.name());
            } else if first.is("(") && is_query(&term[1..]) {
                parts.extend(rows(inside(term)).iter().filter_map(|row| row.first()));
            } else if first.is("(") {
                parts.push(inside(term));
            } else if first.is("CASE") {
                parts = branches(&term[1..]);
            } else if path > 0
                && term
                    .get(path)
                    .is_some_and(|next| next.is("(") || first.is("ARRAY"))
            {
                parts = passed_arguments(&term[path - 1], items(inside(&term[path..])));
            } else if path > 0 {
                for ((name, value), is_followed) in self.derived.iter().zip(&mut is_followed) {
                    if same(name, term[path - 1].name()) && !std::mem::replace(is_followed, true) {
                        parts.push(value);
                    }
                }
            }
            pending.extend(parts.into_iter().flat_map(terms));
        }
        params
    }
}

/// The expressions of each row of a `VALUES`, or of each arm of a `SELECT`.
pub(super) fn rows<'t, 'a>(query: Tokens<'t, 'a>) -> Vec<Vec<Tokens<'t, 'a>>> {
    let (mut rows, mut pending) = (Vec::new(), vec![query]);
    while let Some(query) = pending.pop() {
        for arm in split(query, |at| query[at].is_any("UNION INTERSECT EXCEPT")) {
            let arm = skipping(arm, "ALL DISTINCT");
            let verb = top_level(arm).find(|at| arm[*at].is_any("SELECT VALUES VALUE"));
            match verb {
                None if arm.first().is_some_and(|first| first.is("(")) => pending.push(inside(arm)),
                None => {}
                Some(at) if arm[at].is("SELECT") => {
                    let list = skipping(clause(arm, "SELECT").unwrap_or_default(), "ALL DISTINCT");
                    let is_all = matches!(list, [star] if star.is("*"));
                    match clause(arm, "FROM").filter(|_| is_all) {
                        Some([function, rest @ ..]) if function.is("UNNEST") => {
                            rows.push(items(inside(rest)))
                        }
                        Some(from) => pending.push(from),
                        None => {
                            // Nothing tells the positions of what follows a `*`.
                            let is_counted =
                                |item: &Tokens| !item.last().is_some_and(|last| last.is("*"));
                            rows.push(items(list).into_iter().take_while(is_counted).collect());
                        }
                    }
                }
                Some(at) => {
                    let listed = items(&arm[at + 1..]).into_iter();
                    rows.extend(listed.map(|row| items(inside(skipping(row, "ROW")))));
                }
            }
        }
    }
    rows
}

/// The name of the column that an item of a `SELECT` makes: its alias, or that of the column which it shows.
pub(super) fn last_name<'a>(item: Tokens<'_, 'a>) -> &'a str {
    item.last()
        .filter(|last| last.is_name())
        .map_or("", Token::name)
}

/// The terms of a sum, without their signs, or the lists that `||` joins.
fn terms<'t, 'a>(sum: Tokens<'t, 'a>) -> Vec<Tokens<'t, 'a>> {
    // The minus of `a * -b` is a sign.
    let follows_value =
        |at: usize| at > 0 && (sum[at - 1].class != Class::Symbol || sum[at - 1].is_any(") ]"));
    let parts = split(sum, |at| {
        sum[at].is("|") || sum[at].is_any("+ -") && follows_value(at)
    });
    parts
        .into_iter()
        .map(|term| skipping(term, "+ -"))
        .collect()
}

/// Whether a factor can only be 1, -1 or 0.
fn is_sign(factor: Tokens) -> bool {
    let mut pending = vec![factor];
    while let Some(factor) = pending.pop() {
        let factor = skipping(factor, "+ -");
        match factor {
            _ if !is_one_value(factor) => return false,
            [number, ..]
                if number
                    .text
                    .parse()
                    .is_ok_and(|number: f64| number == 1.0 || number == 0.0) => {}
            [open, ..] if open.is("(") => pending.push(inside(factor)),
            [word, body @ ..] if word.is("CASE") => pending.extend(branches(body)),
            [function, open, ..] if function.is("SIGN") && open.is("(") => {}
            [function, open, ..] if function.is_any("IF IIF CAST") && open.is("(") => {
                pending.extend(passed_arguments(function, items(inside(&factor[1..]))));
            }
            _ => return false,
        }
    }
    true
}

/// Whether a term is one value, perhaps with casts and an alias.
fn is_one_value(term: Tokens) -> bool {
    top_level(term).all(|at| match term[at].class {
        Class::Symbol => term[at].is_any(WITHIN_TERM),
        _ => !term[at].is_any(OPERATOR_WORDS),
    })
}

/// What follows each `THEN` and the `ELSE`, given what follows the `CASE`.
fn branches<'t, 'a>(body: Tokens<'t, 'a>) -> Vec<Tokens<'t, 'a>> {
    let words: Vec<_> = top_level(body)
        .filter(|at| body[*at].is_any("WHEN THEN ELSE END"))
        .collect();
    let results = words
        .windows(2)
        .filter(|pair| body[pair[0]].is_any("THEN ELSE"));
    results.map(|pair| &body[pair[0] + 1..pair[1]]).collect()
}

/// The arguments whose places a call of `function` keeps, or should.
fn passed_arguments<'t, 'a>(
    function: &Token,
    mut arguments: Vec<Tokens<'t, 'a>>,
) -> Vec<Tokens<'t, 'a>> {
    if function.is_any("IF IIF") {
        arguments.remove(0);
    } else if function.is_any("CAST CONVERT NULLIF ARRAY_REMOVE ARRAY_FILL TRIM_ARRAY") {
        arguments.truncate(1);
    } else if function.is("ARRAY_REPLACE") && arguments.len() == 3 {
        arguments.remove(1);
    } else if function.is("ROUND") {
        // `round(:x, 2)` says that the argument may be rounded. `round(balance + :x, 2)` would make a cent of half a one.
        let is_sum = terms(arguments[0]).len() > 1;
        arguments.truncate(usize::from(is_sum));
    } else if !function.is_any(PASSING) && !function.is("ARRAY") {
        arguments.clear();
    }
    arguments
}

/// The columns of `name (a, b) AS`, with which `before` ends for a common table.
fn names_before<'a>(before: Tokens<'_, 'a>) -> Option<Vec<&'a str>> {
    let word = before
        .iter()
        .rposition(|token| !token.is_any("NOT MATERIALIZED"))?;
    let close = word
        .checked_sub(1)
        .filter(|close| before[word].is("AS") && before[*close].is(")"))?;
    Some(
        items(&before[opening(before, close)? + 1..close])
            .into_iter()
            .map(last_name)
            .collect(),
    )
}

/// The columns of `AS name (a, b)`. Without a list, the name is that of a function's one column.
fn names_after<'a>(after: Tokens<'_, 'a>, is_function: bool) -> Option<Vec<&'a str>> {
    match skipping(after, "WITH ORDINALITY AS") {
        [alias, rest @ ..] if alias.is_name() && !inside(rest).is_empty() => {
            Some(items(inside(rest)).into_iter().map(last_name).collect())
        }
        [alias, ..] if alias.is_name() && is_function => Some(vec![alias.name()]),
        _ => None,
    }
}
