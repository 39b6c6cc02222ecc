//! Turns SQLite's errors into messages with a place and a help.

mod names;
mod syntax;

use std::ops::Range;
use std::sync::Arc;

use rusqlite::{Connection, Error, ErrorCode};

use self::names::no_column;
use super::catalog::{SchemaObjects, SchemaTable};
use super::connection::MAX_STEPS;
use super::tokens::{self, Class, Token, unquote};
use crate::sql::SqlFault;

const KEYWORDS: &str = "SELECT FROM WHERE GROUP ORDER HAVING LIMIT OFFSET JOIN LEFT RIGHT INNER OUTER CROSS \
    UNION EXCEPT INTERSECT DISTINCT INSERT INTO VALUES UPDATE DELETE RETURNING BETWEEN LIKE CASE WHEN THEN ELSE \
    DESC OVER PARTITION CONFLICT EXISTS CREATE TABLE INDEX PRIMARY REFERENCES DEFAULT";

/// What other databases call things, and SQLite's way to say it.
const DIALECTS: [(&str, &str); 12] = [
    ("ilike", "SQLite's `LIKE` ignores the case of ASCII letters"),
    (
        "interval",
        "SQLite shifts a date with a modifier: `date('now', '-7 days')`",
    ),
    ("top", "SQLite writes `LIMIT n` at the end"),
    (
        "auto_increment",
        "SQLite numbers an `INTEGER PRIMARY KEY` by itself",
    ),
    ("now", "SQLite writes `datetime('now')`"),
    ("getdate", "SQLite writes `datetime('now')`"),
    ("year", "SQLite writes `strftime('%Y', ..)`"),
    ("month", "SQLite writes `strftime('%m', ..)`"),
    ("date_trunc", "SQLite writes `date(.., 'start of month')`"),
    ("greatest", "SQLite's `max` takes several arguments"),
    ("least", "SQLite's `min` takes several arguments"),
    (
        "regexp",
        "SQLite has no regular expressions built in; use `LIKE` or `GLOB`",
    ),
];

/// SQLite's own words, without what rusqlite adds.
pub(super) fn message(error: &Error) -> &str {
    match error {
        Error::SqlInputError { msg, .. } | Error::SqliteFailure(_, Some(msg)) => msg,
        _ => "SQLite cannot prepare the statement",
    }
}

/// The double-quoted word that names no column, if that is the error.
pub(super) fn quoted_string(error: &Error) -> Option<&str> {
    between(
        message(error),
        "no such column: \"",
        "\" - should this be a string literal in single-quotes?",
    )
}

/// SQLite would take a NUL for the end of the text.
pub(super) fn refuse_nul(sql: &str) -> Result<(), SqlFault> {
    sql.find('\0').map_or(Ok(()), |at| {
        Err(fault(
            "SQL cannot hold a NUL character".into(),
            Some(at..at + 1),
            None,
        ))
    })
}

fn between<'a>(text: &'a str, prefix: &str, suffix: &str) -> Option<&'a str> {
    text.strip_prefix(prefix)?.strip_suffix(suffix)
}

fn fault(message: String, range: Option<Range<usize>>, help: Option<String>) -> SqlFault {
    SqlFault {
        message,
        range,
        help,
    }
}

fn dialect_help(word: &str) -> Option<String> {
    DIALECTS
        .iter()
        .find(|(foreign, _)| word.eq_ignore_ascii_case(foreign))
        .map(|(_, help)| (*help).to_owned())
}

/// "`a`, `b` or `c`", cut short where there are many.
fn listed<'a>(names: impl IntoIterator<Item = &'a str>, conjunction: &str) -> String {
    let mut names: Vec<_> = names.into_iter().map(|name| format!("`{name}`")).collect();
    if names.len() > 13 {
        let more = format!("{} more", names.len() - 12);
        names.splice(12.., [more]);
    }
    match names.split_last() {
        Some((last, rest @ [_, ..])) => format!("{} {conjunction} {last}", rest.join(", ")),
        _ => names.concat(),
    }
}

/// A statement that SQLite refused.
pub(super) struct Refused<'a> {
    pub tokens: &'a [Token<'a>],
    /// Where in the whole text the part that SQLite was given starts.
    pub start: usize,
    pub connection: &'a Connection,
    pub catalog: &'a SchemaObjects,
}

impl Refused<'_> {
    pub fn explain(&self, error: &Error) -> SqlFault {
        let at = match error {
            Error::SqlInputError { offset, .. } => {
                usize::try_from(*offset).ok().and_then(|offset| {
                    self.tokens
                        .iter()
                        .position(|token| token.range().contains(&(self.start + offset)))
                })
            }
            _ => None,
        };
        let said = message(error);
        let mut fault = if error.sqlite_error_code() == Some(ErrorCode::OperationInterrupted) {
            let help = "give a recursive query a condition that ends it";
            fault(
                format!("the statement is still running after {MAX_STEPS} steps"),
                None,
                Some(help.into()),
            )
        } else if let Some(name) = quoted_string(error) {
            self.unknown_column(name, at, true)
        } else if let Some(name) = said.strip_prefix("no such column: ") {
            // `ALTER TABLE` puts the name in quotes.
            self.unknown_column(between(name, "\"", "\"").unwrap_or(name), at, false)
        } else if let Some(name) = said.strip_prefix("no such table: ") {
            self.unknown_table(name)
        } else if let Some(name) = said.strip_prefix("no such function: ") {
            self.unknown_function(name, at)
        } else if let Some(name) = said.strip_prefix("ambiguous column name: ") {
            self.ambiguous_column(name, at)
        } else if let Some((table, name)) = said
            .strip_prefix("table ")
            .and_then(|rest| rest.split_once(" has no column named "))
        {
            let range = self.find(name, None, |index| {
                self.tokens[..index]
                    .last()
                    .is_some_and(|token| token.is_one_of(&["(", ","]))
            });
            no_column(
                name,
                range,
                self.table(table.trim_start_matches("main.")).as_slice(),
                &[],
            )
        } else if let Some(name) = between(
            said,
            "cannot join using column ",
            " - column not present in both tables",
        ) {
            let range = self.find(name, None, |index| {
                self.tokens[..index].iter().any(|token| token.is("USING"))
            });
            fault(
                format!("the column `{name}` is not in both tables of the join"),
                range,
                self.nearest_column(name),
            )
        } else if said.ends_with(": syntax error") || said.starts_with("unrecognized token") {
            self.syntax(said, at)
        } else if said == "incomplete input" {
            self.incomplete()
        } else {
            fault(
                said.to_owned(),
                at.map(|at| self.tokens[at].range())
                    .or_else(|| self.subject(said)),
                None,
            )
        };
        fault.range = fault
            .range
            .or_else(|| self.tokens.first().map(Token::range));
        fault
    }

    fn table(&self, name: &str) -> Option<Arc<SchemaTable>> {
        self.catalog.table(self.connection, name)
    }

    /// Where the dotted `name` is written: at SQLite's offset, unless that is one in a view's text, or else the
    /// first place that is `likely`, or else the first.
    fn find(
        &self,
        name: &str,
        at: Option<usize>,
        likely: impl Fn(usize) -> bool,
    ) -> Option<Range<usize>> {
        let spelt_at = |index: usize| {
            let mut spelt = String::new();
            for (step, token) in self.tokens[index..].iter().take(5).enumerate() {
                spelt.push_str(&unquote(token.text));
                if step % 2 == 0 && spelt.eq_ignore_ascii_case(name) {
                    return Some(self.tokens[index].start..token.end());
                }
            }
            None
        };
        let mut places =
            (0..self.tokens.len()).filter(|index| self.tokens[*index].class != Class::String);
        at.and_then(spelt_at)
            .or_else(|| {
                places
                    .clone()
                    .find_map(|index| spelt_at(index).filter(|_| likely(index)))
            })
            .or_else(|| places.find_map(spelt_at))
    }

    /// For an error without an offset: the last keyword or name of the statement that its message repeats.
    fn subject(&self, said: &str) -> Option<Range<usize>> {
        let words = tokens::all(said);
        let telling = words.iter().filter(|word| {
            word.class != Class::Symbol
                && !word.is_one_of(&["a", "in", "on", "to", "not", "and", "or", "is", "BY", "of"])
        });
        let mut places = telling
            .filter(|word| !word.text.starts_with(|c: char| c.is_ascii_digit()))
            .filter_map(|word| {
                self.tokens
                    .iter()
                    .find(|token| token.class != Class::String && token.names(&unquote(word.text)))
            });
        places.next_back().map(Token::range)
    }
}
