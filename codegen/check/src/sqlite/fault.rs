//! Turns SQLite's errors into messages with a place and a help.

use std::ops::Range;
use std::sync::Arc;

use rusqlite::{Connection, Error, ErrorCode};

use super::catalog::{Catalog, Table};
use super::connection::MAX_STEPS;
use super::tokens::{self, Class, Token, unquote};
use crate::analysis::SqlFault;
use crate::suggest::did_you_mean;

const KEYWORDS: &str = "SELECT FROM WHERE GROUP ORDER HAVING LIMIT OFFSET JOIN LEFT RIGHT INNER OUTER CROSS \
    UNION EXCEPT INTERSECT DISTINCT INSERT INTO VALUES UPDATE DELETE RETURNING BETWEEN LIKE CASE WHEN THEN ELSE \
    DESC OVER PARTITION CONFLICT EXISTS CREATE TABLE INDEX PRIMARY REFERENCES DEFAULT";

/// What other databases call things, and SQLite's way to say it.
const DIALECTS: [(&str, &str); 12] = [
    ("ilike", "SQLite's `LIKE` ignores the case of ASCII letters"),
    ("interval", "SQLite shifts a date with a modifier: `date('now', '-7 days')`"),
    ("top", "SQLite writes `LIMIT n` at the end"),
    ("auto_increment", "SQLite numbers an `INTEGER PRIMARY KEY` by itself"),
    ("now", "SQLite writes `datetime('now')`"),
    ("getdate", "SQLite writes `datetime('now')`"),
    ("year", "SQLite writes `strftime('%Y', ..)`"),
    ("month", "SQLite writes `strftime('%m', ..)`"),
    ("date_trunc", "SQLite writes `date(.., 'start of month')`"),
    ("greatest", "SQLite's `max` takes several arguments"),
    ("least", "SQLite's `min` takes several arguments"),
    ("regexp", "SQLite has no regular expressions built in; use `LIKE` or `GLOB`"),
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
    between(message(error), "no such column: \"", "\" - should this be a string literal in single-quotes?")
}

/// SQLite would take a NUL for the end of the text.
pub(super) fn refuse_nul(sql: &str) -> Result<(), SqlFault> {
    sql.find('\0')
        .map_or(Ok(()), |at| Err(fault("SQL cannot hold a NUL character".into(), Some(at..at + 1), None)))
}

fn between<'a>(text: &'a str, prefix: &str, suffix: &str) -> Option<&'a str> {
    text.strip_prefix(prefix)?.strip_suffix(suffix)
}

fn fault(message: String, range: Option<Range<usize>>, help: Option<String>) -> SqlFault {
    SqlFault { message, range, help }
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
    pub catalog: &'a Catalog,
}

impl Refused<'_> {
    pub fn explain(&self, error: &Error) -> SqlFault {
        let at = match error {
            Error::SqlInputError { offset, .. } => usize::try_from(*offset).ok().and_then(|offset| {
                self.tokens.iter().position(|token| token.range().contains(&(self.start + offset)))
            }),
            _ => None,
        };
        let said = message(error);
        let mut fault = if error.sqlite_error_code() == Some(ErrorCode::OperationInterrupted) {
            let help = "give a recursive query a condition that ends it";
            fault(format!("the statement is still running after {MAX_STEPS} steps"), None, Some(help.into()))
        } else if let Some(name) = quoted_string(error) {
            self.unknown_column(name, at, true)
        } else if let Some(name) = said.strip_prefix("no such column: ") {
            self.unknown_column(name, at, false)
        } else if let Some(name) = said.strip_prefix("no such table: ") {
            self.unknown_table(name)
        } else if let Some(name) = said.strip_prefix("no such function: ") {
            self.unknown_function(name, at)
        } else if let Some(name) = said.strip_prefix("ambiguous column name: ") {
            self.ambiguous_column(name, at)
        } else if let Some((table, name)) =
            said.strip_prefix("table ").and_then(|rest| rest.split_once(" has no column named "))
        {
            let range = self.find(name, None, |index| {
                self.tokens[..index].last().is_some_and(|token| token.is_any(&["(", ","]))
            });
            no_column(name, range, self.table(table.trim_start_matches("main.")).as_slice(), &[])
        } else if let Some(name) =
            between(said, "cannot join using column ", " - column not present in both tables")
        {
            let range =
                self.find(name, None, |index| self.tokens[..index].iter().any(|token| token.is("USING")));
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
            fault(said.to_owned(), at.map(|at| self.tokens[at].range()).or_else(|| self.subject(said)), None)
        };
        fault.range = fault.range.or_else(|| self.tokens.first().map(Token::range));
        fault
    }

    fn table(&self, name: &str) -> Option<Arc<Table>> {
        self.catalog.table(self.connection, name)
    }

    /// Where the dotted `name` is written: at SQLite's offset, unless that is one in a view's text, or else the
    /// first place that is `likely`, or else the first.
    fn find(&self, name: &str, at: Option<usize>, likely: impl Fn(usize) -> bool) -> Option<Range<usize>> {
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
        let mut places = (0..self.tokens.len()).filter(|index| self.tokens[*index].class != Class::String);
        at.and_then(spelt_at)
            .or_else(|| places.clone().find_map(|index| spelt_at(index).filter(|_| likely(index))))
            .or_else(|| places.find_map(spelt_at))
    }

    fn follows_table_keyword(&self, index: usize) -> bool {
        self.tokens[..index].last().is_some_and(|token| token.is_any(&["FROM", "JOIN", "INTO", "UPDATE"]))
    }

    /// The tables that the statement names, each with the name it goes by.
    fn mentioned(&self) -> Vec<(Arc<Table>, String)> {
        let mut found = Vec::new();
        let mut in_from = vec![false];
        for (index, (depth, token)) in tokens::with_depth(self.tokens).enumerate() {
            in_from.resize(depth + 1, false);
            if token.is_any(&["FROM", "SELECT", "WHERE", "GROUP", "ORDER", "RETURNING"]) {
                in_from[depth] = token.is("FROM");
            }
            let listed = in_from[depth] && self.tokens[..index].last().is_some_and(|token| token.is(","));
            if (listed || self.follows_table_keyword(index))
                && let Some(table) = self.table(&unquote(token.text))
            {
                let alias = self.tokens[index + 1..].iter().find(|token| !token.is("AS"));
                let is_keyword = |word: &Token| {
                    word.is_any(&["ON", "USING", "SET", "NATURAL", "FULL"])
                        || KEYWORDS.split(' ').any(|keyword| word.is(keyword))
                };
                let alias = alias.filter(|alias| alias.class != Class::Symbol && !is_keyword(alias));
                found.push((table, unquote(alias.unwrap_or(token).text).into_owned()));
            }
        }
        found
    }

    /// The names that the statement itself gives, before or after AS.
    fn beside_as(&self, side: usize) -> Vec<String> {
        let pairs = self
            .tokens
            .windows(2)
            .filter(|pair| pair[1 - side].is("AS") && pair[side].class != Class::Symbol);
        pairs.map(|pair| unquote(pair[side].text).into_owned()).collect()
    }

    fn nearest_column(&self, name: &str) -> Option<String> {
        let tables = self.mentioned();
        let columns = tables.iter().flat_map(|(table, _)| &table.columns).map(|column| column.name.as_str());
        did_you_mean(name, columns.filter(|column| !column.eq_ignore_ascii_case(name)))
    }

    fn unknown_column(&self, written: &str, at: Option<usize>, quoted: bool) -> SqlFault {
        let is_assigned = |index: usize| self.tokens.get(index + 1).is_some_and(|token| token.is("="));
        let Some(range) = self.find(written, at, is_assigned) else {
            return fault(
                format!("a view or trigger that this uses names the missing column `{written}`"),
                None,
                None,
            );
        };
        let parts: Vec<_> = self.tokens.iter().filter(|token| range.contains(&token.start)).collect();
        let mentioned = self.mentioned();
        let mut tables: Vec<Arc<Table>> = Vec::new();
        let mut name = written.to_owned();
        let mut place = range.clone();
        if let [.., qualifier, _, column] = parts[..] {
            (name, place) = (unquote(column.text).into_owned(), column.range());
            let named =
                mentioned.iter().filter(|(_, alias)| qualifier.names(alias) || qualifier.is("excluded"));
            tables.extend(named.map(|(table, _)| Arc::clone(table)).take(1));
            let is_defined = |pair: &[Token]| pair[0].names(&unquote(qualifier.text)) && !pair[1].is(".");
            let renamed = mentioned.iter().find(|(table, _)| qualifier.names(&table.name));
            if tables.is_empty()
                && (renamed.is_some()
                    || !self.tokens.windows(2).any(is_defined)
                        && !self.tokens.last().is_some_and(|last| last.is(qualifier.text)))
            {
                let aliases = || mentioned.iter().map(|(_, alias)| alias.as_str());
                let help = match renamed {
                    Some((_, alias)) => Some(format!("it is called `{alias}` here")),
                    None if mentioned.is_empty() => None,
                    None => did_you_mean(&unquote(qualifier.text), aliases())
                        .or_else(|| Some(format!("the statement has {}", listed(aliases(), "and")))),
                };
                return fault(
                    format!("no table `{}` in this statement", unquote(qualifier.text)),
                    Some(qualifier.range()),
                    help,
                );
            }
        } else {
            for (table, _) in &mentioned {
                if !tables.iter().any(|earlier| Arc::ptr_eq(earlier, table)) {
                    tables.push(Arc::clone(table));
                }
            }
        }
        let has_it =
            |table: &Arc<Table>| table.columns.iter().any(|column| column.name.eq_ignore_ascii_case(&name));
        if let Some(table) = tables
            .iter()
            .chain(mentioned.iter().map(|(table, _)| table).filter(|_| tables.is_empty()))
            .find(|table| has_it(table))
        {
            let help = format!("`{}` has it, but it does not reach this part of the statement", table.name);
            return fault(format!("no column `{written}` here"), Some(range), Some(help));
        }
        let mut fault = no_column(&name, Some(place), &tables, &self.beside_as(1));
        let elsewhere = mentioned.iter().find(|(table, _)| has_it(table));
        if let Some((_, alias)) = elsewhere {
            fault.help = Some(format!("did you mean `{alias}.{name}`?"));
        } else if !fault.help.as_ref().is_some_and(|help| help.starts_with("did you mean")) {
            let string = quoted.then(|| format!("a string is written in single quotes: `'{name}'`"));
            let nearest = || self.nearest_column(&name).filter(|_| tables.is_empty());
            fault.help = string.or_else(nearest).or(fault.help);
        }
        fault
    }

    fn ambiguous_column(&self, name: &str, at: Option<usize>) -> SqlFault {
        let mentioned = self.mentioned().into_iter();
        let owners = mentioned
            .filter(|(table, _)| table.columns.iter().any(|column| column.name.eq_ignore_ascii_case(name)));
        let choices: Vec<_> = owners.map(|(_, alias)| format!("{alias}.{name}")).collect();
        let help = match choices.len() {
            0 | 1 => "give each table an alias, and write it before the column".to_owned(),
            _ => format!("write {}", listed(choices.iter().map(String::as_str), "or")),
        };
        fault(format!("the column `{name}` is ambiguous"), self.find(name, at, |_| true), Some(help))
    }

    fn unknown_table(&self, written: &str) -> SqlFault {
        let name = written.strip_prefix("main.").unwrap_or(written);
        let Some(range) = self.find(name, None, |index| self.follows_table_keyword(index)) else {
            let message =
                format!("a view, trigger or foreign key that this uses names the missing table `{name}`");
            return fault(message, None, did_you_mean(name, self.catalog.names()));
        };
        let own = self.beside_as(0);
        let known = self.catalog.names().chain(own.iter().map(String::as_str));
        let last = name.rsplit('.').next().unwrap_or(name);
        let help = did_you_mean(last, known.filter(|known| *known != name)).unwrap_or_else(|| {
            match listed(self.catalog.names(), "and") {
                none if none.is_empty() => "the schema has no tables".into(),
                names => format!("the schema has {names}"),
            }
        });
        fault(format!("no table `{name}`"), Some(range), Some(help))
    }

    fn unknown_function(&self, name: &str, at: Option<usize>) -> SqlFault {
        let names = self.connection.prepare("SELECT DISTINCT name FROM pragma_function_list ORDER BY name");
        let names: Vec<String> =
            names.and_then(|mut names| names.query_map([], |row| row.get(0))?.collect()).unwrap_or_default();
        let help = dialect_help(name).or_else(|| did_you_mean(name, names.iter().map(String::as_str)));
        fault(format!("no function `{name}`"), self.find(name, at, |_| true), help)
    }

    fn syntax(&self, said: &str, at: Option<usize>) -> SqlFault {
        let Some(at) = at else { return fault(said.to_owned(), None, None) };
        let token = &self.tokens[at];
        if matches!(token.class, Class::String | Class::Quoted) && said.starts_with("unrecognized token") {
            return fault("this quote is never closed".into(), Some(token.start..token.start + 1), None);
        }
        // A misspelt keyword passes for an alias, so that SQLite stumbles only over the word after it.
        let words =
            self.tokens[at.saturating_sub(1)..=at].iter().rev().filter(|word| word.class == Class::Word);
        for word in words {
            let is_known = KEYWORDS.split(' ').any(|keyword| word.is(keyword))
                || self.mentioned().iter().any(|(table, _)| {
                    word.names(&table.name) || table.columns.iter().any(|column| word.names(&column.name))
                });
            let misspelt = || did_you_mean(word.text, KEYWORDS.split(' ')).filter(|_| word.text.len() > 3);
            if let Some(help) = dialect_help(word.text).or_else(misspelt).filter(|_| !is_known) {
                return fault(format!("syntax error at `{}`", word.shown()), Some(word.range()), Some(help));
            }
        }
        let help = if token.text.starts_with(':') && token.text.len() == 1 {
            Some("SQLite writes a cast as `CAST(x AS type)`".to_owned())
        } else if at > 0 && self.tokens[at - 1].is(",") && token.is_any(&["FROM", "WHERE", ")"]) {
            Some("remove the comma before it".to_owned())
        } else {
            None
        };
        fault(format!("syntax error at `{}`", token.shown()), Some(token.range()), help)
    }

    fn incomplete(&self) -> SqlFault {
        let mut open = Vec::new();
        for token in self.tokens {
            if token.is("(") {
                open.push(token);
            } else if token.is(")") {
                open.pop();
            }
        }
        match open.last() {
            Some(token) => fault("this parenthesis is never closed".into(), Some(token.range()), None),
            None => fault("the statement ends too early".into(), self.tokens.last().map(Token::range), None),
        }
    }

    /// For an error without an offset: the last keyword or name of the statement that its message repeats.
    fn subject(&self, said: &str) -> Option<Range<usize>> {
        let words = tokens::all(said);
        let telling = words.iter().filter(|word| {
            word.class != Class::Symbol
                && !word.is_any(&["a", "in", "on", "to", "not", "and", "or", "is", "BY", "of"])
        });
        let mut places =
            telling.filter(|word| !word.text.starts_with(|c: char| c.is_ascii_digit())).filter_map(|word| {
                self.tokens
                    .iter()
                    .find(|token| token.class != Class::String && token.names(&unquote(word.text)))
            });
        places.next_back().map(Token::range)
    }
}

fn no_column(name: &str, range: Option<Range<usize>>, tables: &[Arc<Table>], aliases: &[String]) -> SqlFault {
    let message = match tables {
        [] => format!("no column `{name}`"),
        _ => format!(
            "no column `{name}` in table {}",
            listed(tables.iter().map(|table| table.name.as_str()), "or")
        ),
    };
    let columns = || tables.iter().flat_map(|table| &table.columns).map(|column| column.name.as_str());
    let aliases = aliases.iter().map(String::as_str).filter(|alias| !alias.eq_ignore_ascii_case(name));
    let help = did_you_mean(name, columns().chain(aliases))
        .or_else(|| (tables.len() == 1).then(|| format!("it has {}", listed(columns(), "and"))));
    fault(message, range, help)
}
