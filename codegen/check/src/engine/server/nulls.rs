//! Which columns of a result are never NULL, where the server does not show its parse tree.
//!
//! A server names the table column behind a result column even where an outer join or a grouping set puts NULL
//! in its place, so that column's `NOT NULL` counts only where the statement's words rule those out.

use super::ColumnOrigin;
use crate::sql::lexer::{Class, Token};
use crate::sql::outline::{clause, closing, items, outermost, path_length, same};

const AGGREGATES: &str = "COUNT SUM AVG MIN MAX GROUP_CONCAT JSON_ARRAYAGG JSON_OBJECTAGG BIT_AND BIT_OR BIT_XOR \
    STD STDDEV STDDEV_POP STDDEV_SAMP VARIANCE VAR_POP VAR_SAMP ST_COLLECT";

/// What a statement's words say about NULL.
pub struct Nulls<'t, 'a> {
    tokens: &'t [Token<'a>],
    /// Whether the outermost list of columns is the only source of rows, and no grouping set blanks it.
    single: bool,
    /// Whether nothing anywhere puts NULL in a column's place.
    plain: bool,
    /// The tables of the outermost `FROM` that have a row in every result row: the name and the alias of each.
    kept: Vec<(Token<'a>, Token<'a>)>,
    has_views: bool,
}

impl<'t, 'a> Nulls<'t, 'a> {
    /// `views` are those that the server sees through, and which may therefore hide an outer join.
    pub fn new(tokens: &'t [Token<'a>], views: &[String]) -> Self {
        let is_view =
            |token: &Token| token.is_name() && views.iter().any(|view| same(view, token.name()));
        let has_views = tokens.iter().any(is_view);
        let single = !blanks(tokens, outermost(tokens).map(|(at, _)| at))
            && !outermost(tokens).any(|(_, token)| token.is_any("UNION INTERSECT EXCEPT"));
        let plain = !has_views
            && !blanks(tokens, 0..tokens.len())
            && !tokens
                .iter()
                .any(|token| token.is_any("UNION INTERSECT EXCEPT"))
            && !(0..tokens.len()).any(|at| joins(tokens, at, "LEFT RIGHT FULL"))
            && !(0..tokens.len()).any(|at| is_lone_aggregate_table(tokens, at));
        let mut kept = kept_tables(tokens);
        kept.retain(|(name, _)| !is_view(name) && !is_cte(tokens, name));
        Self {
            tokens,
            single,
            plain,
            kept,
            has_views,
        }
    }

    /// Whether a column of a kept table reaches the result as it is.
    pub fn passes_columns(&self) -> bool {
        self.single && !is_lone_aggregate(self.tokens)
    }

    /// Whether the column that `item` selects, which the server traces to `origin`, is never NULL.
    pub fn never(&self, item: Option<&[Token]>, origin: Option<&ColumnOrigin>) -> bool {
        if !self.single {
            return false;
        }
        let Some(origin) = origin else {
            return item.is_some_and(|item| has_value(without_alias(item)));
        };
        if !origin.not_null || is_lone_aggregate(self.tokens) {
            return false;
        }
        let is_table = |token: &Token| token.is_name() && same(token.name(), &origin.table);
        let kept = self.kept.iter().filter(|(name, _)| is_table(name));
        let mentions = self.tokens.iter().enumerate().filter(|&(at, token)| {
            is_table(token) && !self.tokens.get(at + 1).is_some_and(|next| next.is("."))
        });
        let by_alias = matches!(item.map(without_alias), Some([table, dot, _])
            if dot.is(".") && kept.clone().any(|(_, alias)| alias.text == table.text));
        let always_kept = !self.has_views && kept.clone().count() == mentions.count().max(1);
        by_alias || always_kept || (self.plain && !is_cte_named(self.tokens, &origin.table))
    }
}

/// Whether one of the tokens `at` these indexes starts a grouping set, or returns a row that may not exist.
fn blanks(tokens: &[Token], mut at: impl Iterator<Item = usize>) -> bool {
    let returning = tokens
        .iter()
        .position(|token| token.is("RETURNING"))
        .unwrap_or(tokens.len());
    at.any(|at| {
        tokens[at].is_any("ROLLUP CUBE SETS MERGE")
            || (at > returning && tokens[at].is_any("OLD NEW"))
    })
}

/// Whether a join of one of these `kinds` starts at `at`. `LEFT(` is a function.
fn joins(tokens: &[Token], at: usize, kinds: &str) -> bool {
    tokens[at].is_any(kinds)
        && tokens
            .get(at + 1)
            .is_some_and(|next| next.is_any("JOIN OUTER"))
}

fn is_cte(tokens: &[Token], name: &Token) -> bool {
    is_cte_named(tokens, name.name())
}

fn is_cte_named(tokens: &[Token], name: &str) -> bool {
    tokens.windows(3).enumerate().any(|(at, three)| {
        let next = if three[2].is("(") {
            closing(tokens, at + 2) + 1
        } else {
            at + 2
        };
        three[0].is_any("WITH RECURSIVE ,")
            && same(three[1].name(), name)
            && matches!(tokens.get(next..), Some([word, body, ..])
                if word.is("AS") && body.is_any("( NOT MATERIALIZED"))
    })
}

/// Whether `select` aggregates with no `GROUP BY`. MySQL then gives a row even for no input, with NULL for a bare column.
fn is_lone_aggregate(select: &[Token]) -> bool {
    let aggregates = |part: &[Token]| {
        let mut at = 0;
        while let Some([token, next, ..]) = part.get(at..) {
            if token.is("(") && next.is_any("SELECT WITH") {
                at = closing(part, at);
            } else if token.is_any(AGGREGATES) && next.is("(") {
                let after = part.get(closing(part, at + 1) + 1);
                if !after.is_some_and(|after| after.is_any("OVER FILTER")) {
                    return true;
                }
            }
            at += 1;
        }
        false
    };
    clause(select, "GROUP").is_none()
        && ["SELECT", "HAVING", "ORDER"]
            .iter()
            .any(|keyword| clause(select, keyword).is_some_and(aggregates))
}

/// Whether a subquery that is used as a table starts at `at`, and is such an aggregate.
fn is_lone_aggregate_table(tokens: &[Token], at: usize) -> bool {
    matches!(&tokens[at..], [before, open, ..] if before.is_any("FROM JOIN AS LATERAL") && open.is("("))
        && is_lone_aggregate(&tokens[at + 2..closing(tokens, at + 1)])
}

fn kept_tables<'a>(tokens: &[Token<'a>]) -> Vec<(Token<'a>, Token<'a>)> {
    let named = |source: &[Token<'a>]| {
        let (path, rest) = source.split_at(path_length(source));
        let name = path
            .last()
            .filter(|_| !rest.first().is_some_and(|open| open.is("(")))?;
        Some((*name, *alias(rest).unwrap_or(name)))
    };
    kept_sources(tokens).into_iter().filter_map(named).collect()
}

/// The alias with which `tokens`, those after a table, start.
pub fn alias<'t, 'a>(tokens: &'t [Token<'a>]) -> Option<&'t Token<'a>> {
    match tokens {
        [word, alias, ..] if word.is("AS") => Some(alias),
        [word, ..] if word.is_any("JOIN LEFT INNER CROSS NATURAL ON USING") => None,
        rest => rest.first(),
    }
}

/// The outermost `FROM`, from the start of each table or subquery that has a row in every result row.
pub(super) fn kept_sources<'t, 'a>(tokens: &'t [Token<'a>]) -> Vec<&'t [Token<'a>]> {
    let from = clause(tokens, "FROM")
        .filter(|_| clause(tokens, "RETURNING").is_none())
        .unwrap_or_default();
    let mut kept = Vec::new();
    for list in items(from) {
        let words: Vec<_> = outermost(list).collect();
        if words.iter().any(|(at, _)| joins(list, *at, "RIGHT FULL")) {
            continue;
        }
        // In `a LEFT JOIN b JOIN c ON .. ON ..` the inner join is itself on the outer side.
        let (mut starts, mut open_outer_join) = (vec![0], false);
        for (at, token) in words {
            if joins(list, at, "LEFT") {
                if open_outer_join {
                    break;
                }
                open_outer_join = true;
            } else if token.is_any("ON USING") {
                open_outer_join = false;
            } else if token.is("JOIN") && at > 0 && !list[at - 1].is_any("LEFT OUTER") {
                if open_outer_join {
                    break;
                }
                starts.push(at + 1);
            }
        }
        kept.extend(starts.into_iter().map(|start| &list[start..]));
    }
    kept
}

pub fn without_alias<'t, 'a>(item: &'t [Token<'a>]) -> &'t [Token<'a>] {
    match item {
        [expression @ .., word, _] if word.is("AS") => expression,
        [constant, alias]
            if alias.is_name() && matches!(constant.class, Class::Number | Class::String) =>
        {
            &item[..1]
        }
        [.., last, alias]
            if alias.is_name() && (last.is(")") || last.is_name()) && !last.is("OVER") =>
        {
            &item[..item.len() - 1]
        }
        _ => item,
    }
}

/// Whether an expression has a value whatever the data.
fn has_value(expression: &[Token]) -> bool {
    match expression {
        [only] => {
            matches!(only.class, Class::Number | Class::String)
                || only.is_any("TRUE FALSE CURRENT_DATE CURRENT_TIMESTAMP")
        }
        [whole, dot, fraction] if dot.is(".") => [whole, fraction]
            .iter()
            .all(|part| part.class == Class::Number),
        [value @ .., cast, _]
            if cast.is("::") && !value.iter().any(|token| token.is_any("JSON JSONB")) =>
        {
            // Only a JSON `null` turns into NULL by a cast, and the other forms here cannot be that.
            has_value(value) && !value.first().is_some_and(|first| first.is("COALESCE"))
        }
        [function, open, ..] if open.is("(") => {
            let close = closing(expression, 1);
            let Some(rest) = expression.get(close + 1..) else {
                return false;
            };
            if function.is_any("COALESCE IFNULL") {
                return rest.is_empty() && items(&expression[2..close]).into_iter().any(has_value);
            }
            let rest: Vec<_> = outermost(rest).map(|(_, token)| token).collect();
            let only_a_window = rest.iter().enumerate().all(|(at, token)| {
                token.is_any("FILTER OVER ( )") || (at > 0 && rest[at - 1].is("OVER"))
            });
            only_a_window && function.is_any("COUNT ROW_NUMBER RANK DENSE_RANK EXISTS NOW")
        }
        _ => false,
    }
}
