//! What stands beside a parameter, as a question that a server can answer.
//!
//! MySQL tells nothing about a parameter, and no server tells whether it may be NULL. But in `WHERE a.b = :x`
//! each tells the type of `SELECT a.b FROM ..`.

use crate::sql::lexer::{Class, Token};
use crate::sql::outline::{clause, closing, items, opening, outermost, path_length};
use crate::sql::usage::{Usage, past_casts, usage};

/// What one use of a parameter tells.
#[derive(Debug, PartialEq)]
pub enum UseHint {
    /// It has the MySQL type of this name.
    Named(&'static str),
    /// It is like a column of the first of these queries that is valid.
    Like {
        /// The queries, the innermost scope first.
        queries: Vec<String>,
        /// Which of the result's columns.
        column: usize,
        /// Whether the parameter is written to that column.
        stored: bool,
    },
}

/// A statement's text and tokens.
pub struct Hints<'t, 'a> {
    /// The statement.
    pub text: &'a str,
    /// Its tokens.
    pub tokens: &'t [Token<'a>],
}

impl<'t, 'a> Hints<'t, 'a> {
    /// What the use of the parameter at index `at` tells.
    pub fn of(&self, at: usize) -> Option<UseHint> {
        let (before, after) = (&self.tokens[..at], past_casts(&self.tokens[at + 1..]));
        let last = before.last()?;
        if usage(before, after) == Usage::Count || last.is("INTERVAL") {
            return Some(UseHint::Named("bigint"));
        }
        if last.is_any("LIKE REGEXP RLIKE ESCAPE") {
            return Some(UseHint::Named("text"));
        }
        let selected = items(clause(self.tokens, "SELECT").unwrap_or_default());
        let mut counted = selected
            .iter()
            .take_while(|item| !item.last().is_some_and(|last| last.is("*")));
        if let Some(position) = counted.position(|item| **item == self.tokens[at..=at]) {
            return self.inserted(position);
        }
        let alone = last.is_any("( ,") && after.first().is_some_and(|next| next.is_any(") , AS"));
        match opening(self.tokens, at).filter(|_| alone) {
            Some(open) => self.argument(open, at),
            None => self.operand(at),
        }
    }

    /// The parameter at `at` is one item of the list that opens at `open`.
    fn argument(&self, open: usize, at: usize) -> Option<UseHint> {
        let tokens = self.tokens;
        let inside = &tokens[open + 1..closing(tokens, open)];
        let position = items(&tokens[open + 1..at]).len() - 1;
        match &tokens[..open] {
            [earlier @ .., not, word] if not.is("NOT") && word.is("IN") => {
                self.like(last_operand(earlier)?, at)
            }
            [earlier @ .., word] if word.is("IN") => self.like(last_operand(earlier)?, at),
            [.., word] if word.is_any("CONCAT CONCAT_WS LOWER UPPER TRIM AGAINST INSTR") => {
                Some(UseHint::Named("text"))
            }
            [.., word]
                if word.is("NTILE")
                    || (position == 1 && word.is_any("LEFT RIGHT ROUND LAG LEAD")) =>
            {
                Some(UseHint::Named("bigint"))
            }
            [.., word] if word.is_any("CAST CONVERT") => {
                self.like(&tokens[open - 1..=open + inside.len() + 1], at)
            }
            [.., word] if word.is_any("COALESCE IFNULL NULLIF GREATEST LEAST") => self.like(
                items(inside)
                    .into_iter()
                    .find(|item| item.iter().all(|t| t.class != Class::Param))?,
                at,
            ),
            [.., word] if word.is_any("VALUES VALUE ,") => {
                let mut words = outermost(&tokens[..open]).map(|(_, token)| token);
                let in_values = opening(tokens, open).is_none()
                    && words.any(|word| word.is_any("VALUES VALUE"))
                    && words.all(|word| word.is_any("( ) ,"));
                self.inserted(position).filter(|_| in_values)
            }
            _ => None,
        }
    }

    /// The value at this position of a row that an `INSERT` writes.
    pub(super) fn inserted(&self, column: usize) -> Option<UseHint> {
        let (table, rest) = self.insert_target()?;
        let columns = if rest.first()?.is("(") {
            self.sql(rest.get(1..closing(rest, 0))?)
        } else {
            "*".into()
        };
        let queries = vec![format!("SELECT {columns} FROM {}", self.sql(table))];
        Some(UseHint::Like {
            queries,
            column,
            stored: true,
        })
    }

    /// The parameter at `at` stands beside an operator.
    fn operand(&self, at: usize) -> Option<UseHint> {
        let (before, after) = (&self.tokens[..at], past_casts(&self.tokens[at + 1..]));
        let between = |tokens: &'t [Token<'a>]| match tokens {
            [earlier @ .., not, word] if not.is("NOT") && word.is("BETWEEN") => Some(earlier),
            [earlier @ .., word] if word.is("BETWEEN") => Some(earlier),
            _ => None,
        };
        let upper_bound = || match before {
            [lower @ .., and] if and.is("AND") => {
                between(&lower[..lower.len() - last_operand(lower)?.len()])
            }
            _ => None,
        };
        if let Some(earlier) = between(before).or_else(upper_bound) {
            return self.like(last_operand(earlier)?, at);
        }
        if is_condition(before, after) {
            return Some(UseHint::Named("boolean"));
        }
        // A factor need not have the other's type: `count * :rate`.
        if before
            .last()
            .into_iter()
            .chain(after.first())
            .any(|token| token.is_any("* /"))
        {
            return Some(UseHint::Named("decimal"));
        }
        let is_operator = |token: &&Token| token.is_any("= < > ! + - %");
        let (left, right) = (
            before.iter().rev().take_while(is_operator).count(),
            after.iter().take_while(is_operator).count(),
        );
        if left == 0 {
            let skipped = if after.first()?.is("BETWEEN") {
                1
            } else {
                right
            };
            return self.like(
                first_operand(&after[skipped..]).filter(|_| skipped > 0)?,
                at,
            );
        }
        let operand = last_operand(&before[..at - left])?;
        let earlier = &before[..at - left - operand.len()];
        let ends = after
            .first()
            .is_none_or(|next| next.is_any(", WHERE FROM RETURNING ORDER LIMIT ON"));
        let keyword = outermost(earlier)
            .filter(|(_, token)| token.is_any("SET UPDATE WHERE SELECT RETURNING"))
            .last();
        let stored = ends
            && earlier
                .last()
                .is_some_and(|last| last.is_any("SET UPDATE ,"))
            && opening(self.tokens, at).is_none()
            && keyword.is_some_and(|(_, keyword)| keyword.is_any("SET UPDATE"));
        Some(UseHint::Like {
            queries: self.queries(operand, at),
            column: 0,
            stored,
        })
    }

    pub(super) fn like(&self, expression: &[Token], at: usize) -> Option<UseHint> {
        let is_parameter = matches!(expression, [only] if only.class == Class::Param);
        (!is_parameter).then(|| UseHint::Like {
            queries: self.queries(expression, at),
            column: 0,
            stored: false,
        })
    }

    /// Queries that select `expression` from each of the scopes around `at`.
    fn queries(&self, expression: &[Token], at: usize) -> Vec<String> {
        let tokens = self.tokens;
        let verb = outermost(tokens)
            .find(|(_, token)| token.is_any("SELECT INSERT REPLACE UPDATE DELETE"));
        let with = self.sql(&tokens[..verb.map_or(0, |(at, _)| at)]);
        let select = |list: &[Token], tables| {
            format!("{with} SELECT {} FROM {}", self.sql(list), self.sql(tables))
        };
        let mut queries = Vec::new();
        let opens = std::iter::successors(opening(tokens, at), |open| opening(tokens, *open));
        for scope in opens
            .map(|open| open + 1..closing(tokens, open))
            .chain(Some(0..tokens.len()))
        {
            let cuts = outermost(&tokens[scope.clone()])
                .filter(|(_, token)| token.is_any("UNION INTERSECT EXCEPT"));
            let cuts: Vec<_> = cuts.map(|(cut, _)| scope.start + cut).collect();
            let start = cuts
                .iter()
                .copied()
                .rfind(|cut| *cut < at)
                .unwrap_or(scope.start);
            let arm = &tokens[start
                ..cuts
                    .iter()
                    .copied()
                    .find(|cut| *cut > at)
                    .unwrap_or(scope.end)];
            for tables in ["UPDATE", "FROM"]
                .into_iter()
                .filter_map(|keyword| clause(arm, keyword))
            {
                queries.push(select(expression, tables));
                // `HAVING` can name a result column.
                let names_it = |item: &&[Token]| matches!((item, expression), ([_, .., alias], [name]) if alias.text.eq_ignore_ascii_case(name.text));
                let aliased =
                    clause(arm, "SELECT").and_then(|list| items(list).into_iter().find(names_it));
                queries.extend(aliased.map(|item| select(item, tables)));
            }
        }
        queries.extend(
            self.insert_target()
                .map(|(table, _)| select(expression, table)),
        );
        queries.push(format!("{with} SELECT {}", self.sql(expression)));
        queries
    }

    /// The query that gives the columns of a write's `RETURNING`, which MariaDB does not describe.
    pub fn returning(&self) -> Option<String> {
        let table = self
            .insert_target()
            .map(|(table, _)| table)
            .or_else(|| clause(self.tokens, "FROM"))?;
        Some(format!(
            "SELECT {} FROM {}",
            self.sql(clause(self.tokens, "RETURNING")?),
            self.sql(table)
        ))
    }

    /// The tables of a `TRUNCATE` or a `REFRESH`, which a server looks for only when it runs one.
    pub fn emptied(&self) -> Vec<String> {
        let rest = match self.tokens {
            [verb, rest @ ..] if verb.is("TRUNCATE") => rest,
            [verb, _, _, rest @ ..] if verb.is("REFRESH") => rest,
            _ => return Vec::new(),
        };
        let table = |item: &[Token]| {
            let item = &item[item
                .iter()
                .position(|token| !token.is_any("TABLE ONLY CONCURRENTLY"))?..];
            Some(self.sql(&item[..path_length(item)])).filter(|name| !name.is_empty())
        };
        items(rest).into_iter().filter_map(table).collect()
    }

    /// The table of an `INSERT`, and what follows it and its alias.
    fn insert_target(&self) -> Option<(&'t [Token<'a>], &'t [Token<'a>])> {
        let mut verbs = outermost(self.tokens)
            .filter(|(_, token)| token.is_any("INSERT REPLACE SELECT UPDATE DELETE MERGE"));
        let rest = &self.tokens[verbs
            .next()
            .filter(|(_, verb)| verb.is_any("INSERT REPLACE"))?
            .0
            + 1..];
        let rest = &rest[rest
            .iter()
            .position(|token| !token.is_any("INTO IGNORE LOW_PRIORITY HIGH_PRIORITY"))?..];
        Some(match rest.split_at(path_length(rest)) {
            (table, [word, _, rest @ ..]) if word.is("AS") => (table, rest),
            both => both,
        })
    }

    /// The text of `tokens`, with a constant for each parameter.
    pub fn sql(&self, tokens: &[Token]) -> String {
        let mut sql = String::new();
        let mut end = tokens.first().map_or(0, |first| first.start);
        for (at, token) in tokens.iter().enumerate() {
            sql += &self.text[std::mem::replace(&mut end, token.range().end)..token.start];
            sql += match token.class {
                Class::Param if usage(&tokens[..at], &[]) == Usage::Count => " 1",
                Class::Param => " NULL",
                _ => token.text,
            };
        }
        sql
    }
}

/// Whether what stands between these tokens is a whole condition, as in `WHERE :all OR ..`.
fn is_condition(before: &[Token], after: &[Token]) -> bool {
    let [earlier @ .., last] = before else {
        return false;
    };
    let is_bound = last.is("AND")
        && earlier
            .iter()
            .rfind(|token| token.is_any("AND BETWEEN"))
            .is_some_and(|token| token.is("BETWEEN"));
    let ends = after
        .first()
        .is_none_or(|next| next.is_any("AND OR ) ; THEN GROUP ORDER LIMIT"));
    (last.is_any("WHERE HAVING AND OR NOT") && ends && !is_bound)
        || (last.is_any("( WHEN") && after.first().is_some_and(|next| next.is_any("AND OR")))
}

const KEYWORDS: &str = "SELECT WHERE AND OR NOT ON HAVING WHEN THEN ELSE BY SET BETWEEN";

/// The name, call, parenthesis or constant with which `tokens` end.
pub(super) fn last_operand<'t, 'a>(tokens: &'t [Token<'a>]) -> Option<&'t [Token<'a>]> {
    let mut start = tokens.len().checked_sub(1)?;
    if tokens[start].is(")") {
        start = opening(tokens, start)?;
        start -= usize::from(
            start > 0 && tokens[start - 1].is_name() && !tokens[start - 1].is_any(KEYWORDS),
        );
    }
    // `doc -> 'key'` and `doc ->> 'key'` are one operand.
    let arrow = tokens[..start]
        .iter()
        .rev()
        .take_while(|token| token.is(">"))
        .count();
    if arrow > 0 && start >= arrow + 2 && tokens[start - arrow - 1].is("-") {
        start -= arrow + 2;
    }
    while start >= 2 && tokens[start - 1].is(".") {
        start -= 2;
    }
    Some(&tokens[start..])
}

/// The name, call or parenthesis with which `tokens` start.
fn first_operand<'t, 'a>(tokens: &'t [Token<'a>]) -> Option<&'t [Token<'a>]> {
    let path = path_length(tokens);
    let end = if tokens.get(path).is_some_and(|next| next.is("(")) {
        closing(tokens, path) + 1
    } else {
        path
    };
    tokens.get(..end.max(1))
}
