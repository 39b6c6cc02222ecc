//! Faults that are about a name: what the statement could have meant instead.

use std::ops::Range;
use std::sync::Arc;

use super::{KEYWORDS, Refused, dialect_help, fault, listed};
use crate::engine::sqlite::analyser::catalog::SchemaTable;
use crate::engine::sqlite::analyser::tokens::{self, Class, Token, unquote};
use crate::report::suggest::did_you_mean;
use crate::sql::SqlFault;

impl Refused<'_> {
    fn follows_table_keyword(&self, index: usize) -> bool {
        self.tokens[..index]
            .last()
            .is_some_and(|token| token.is_one_of(&["FROM", "JOIN", "INTO", "UPDATE"]))
    }

    /// The tables that the statement names, each with the name it goes by.
    pub(super) fn mentioned(&self) -> Vec<(Arc<SchemaTable>, String)> {
        let mut found = Vec::new();
        let mut in_from = vec![false];
        for (index, (depth, token)) in tokens::with_depth(self.tokens).enumerate() {
            in_from.resize(depth + 1, false);
            if token.is_one_of(&["FROM", "SELECT", "WHERE", "GROUP", "ORDER", "RETURNING"]) {
                in_from[depth] = token.is("FROM");
            }
            let listed = in_from[depth]
                && self.tokens[..index]
                    .last()
                    .is_some_and(|token| token.is(","));
            if (listed || self.follows_table_keyword(index))
                && let Some(table) = self.table(&unquote(token.text))
            {
                let alias = self.tokens[index + 1..]
                    .iter()
                    .find(|token| !token.is("AS"));
                let is_keyword = |word: &Token| {
                    word.is_one_of(&["ON", "USING", "SET", "NATURAL", "FULL"])
                        || KEYWORDS.split(' ').any(|keyword| word.is(keyword))
                };
                let alias =
                    alias.filter(|alias| alias.class != Class::Symbol && !is_keyword(alias));
                found.push((table, unquote(alias.unwrap_or(token).text).into_owned()));
            }
        }
        found
    }

    /// The tables of the innermost SELECT around byte `at`, unless it also reads a subquery or a WITH query.
    fn mentioned_around(&self, at: usize) -> Vec<(Arc<SchemaTable>, String)> {
        // The tokens of each parenthesis that is open, since its last SELECT; with whether `at` is among them.
        let mut open: Vec<(Vec<Token>, bool)> = vec![(Vec::new(), false)];
        for token in self.tokens {
            let is_nested = open.len() > 1;
            let Some((own, holds)) = open.last_mut() else {
                break;
            };
            if token.is_one_of(&[")", "SELECT"])
                && *holds
                && own.first().is_some_and(|first| first.is("SELECT"))
            {
                break;
            }
            if token.is(")") && is_nested {
                let held = *holds;
                open.pop();
                if let Some((outer, holds)) = open.last_mut() {
                    outer.push(*token);
                    *holds |= held;
                }
                continue;
            }
            if token.is("SELECT") && !*holds {
                own.clear();
            }
            own.push(*token);
            *holds |= token.start == at;
            if token.is("(") {
                open.push((Vec::new(), false));
            }
        }
        let Some((own, true)) = open.pop() else {
            return Vec::new();
        };
        let from = own.iter().skip_while(|token| !token.is("FROM"));
        let from: Vec<_> = from
            .take_while(|token| !token.is_one_of(&["WHERE", "GROUP", "ORDER"]))
            .collect();
        let reads_query = |pair: &[&Token]| {
            pair[0].is_one_of(&["FROM", "JOIN", ","])
                && self.table(&unquote(pair[1].text)).is_none()
        };
        if from.windows(2).any(reads_query) {
            return Vec::new();
        }
        Refused {
            tokens: &own,
            ..*self
        }
        .mentioned()
    }

    /// The names that the statement itself gives, before or after AS.
    fn beside_as(&self, side: usize) -> Vec<String> {
        let pairs = self
            .tokens
            .windows(2)
            .filter(|pair| pair[1 - side].is("AS") && pair[side].class != Class::Symbol);
        pairs
            .map(|pair| unquote(pair[side].text).into_owned())
            .collect()
    }

    pub(super) fn nearest_column(&self, name: &str) -> Option<String> {
        let tables = self.mentioned();
        let columns = tables
            .iter()
            .flat_map(|(table, _)| &table.columns)
            .map(|column| column.name.as_str());
        did_you_mean(
            name,
            columns.filter(|column| !column.eq_ignore_ascii_case(name)),
        )
    }

    pub(super) fn unknown_column(
        &self,
        written: &str,
        at: Option<usize>,
        quoted: bool,
    ) -> SqlFault {
        let is_assigned = |index: usize| {
            self.tokens
                .get(index + 1)
                .is_some_and(|token| token.is("="))
        };
        let Some(range) = self.find(written, at, is_assigned) else {
            return fault(
                format!("a view or trigger that this uses names the missing column `{written}`"),
                None,
                None,
            );
        };
        let parts: Vec<_> = self
            .tokens
            .iter()
            .filter(|token| range.contains(&token.start))
            .collect();
        let mentioned = self.mentioned();
        let near = self.mentioned_around(range.start);
        let mut tables: Vec<Arc<SchemaTable>> = Vec::new();
        let mut name = written.to_owned();
        let mut place = range.clone();
        if let [.., qualifier, _, column] = parts[..] {
            (name, place) = (unquote(column.text).into_owned(), column.range());
            let named = near
                .iter()
                .chain(&mentioned)
                .filter(|(_, alias)| qualifier.names(alias) || qualifier.is("excluded"));
            tables.extend(named.map(|(table, _)| Arc::clone(table)).take(1));
            let is_defined =
                |pair: &[Token]| pair[0].names(&unquote(qualifier.text)) && !pair[1].is(".");
            let renamed = mentioned
                .iter()
                .find(|(table, _)| qualifier.names(&table.name));
            if tables.is_empty()
                && (renamed.is_some()
                    || !self.tokens.windows(2).any(is_defined)
                        && !self
                            .tokens
                            .last()
                            .is_some_and(|last| last.is(qualifier.text)))
            {
                let aliases = || mentioned.iter().map(|(_, alias)| alias.as_str());
                let help = match renamed {
                    Some((_, alias)) => Some(format!("it is called `{alias}` here")),
                    None if mentioned.is_empty() => None,
                    None => did_you_mean(&unquote(qualifier.text), aliases()).or_else(|| {
                        Some(format!("the statement has {}", listed(aliases(), "and")))
                    }),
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
        let has_it = |table: &Arc<SchemaTable>| {
            table
                .columns
                .iter()
                .any(|column| column.name.eq_ignore_ascii_case(&name))
        };
        if let Some(table) = tables
            .iter()
            .chain(
                mentioned
                    .iter()
                    .map(|(table, _)| table)
                    .filter(|_| tables.is_empty()),
            )
            .find(|table| has_it(table))
        {
            if !near.is_empty() && !near.iter().any(|(table, _)| has_it(table)) && parts.len() == 1
            {
                let mut near: Vec<_> = near.into_iter().map(|(table, _)| table).collect();
                near.dedup_by(|a, b| Arc::ptr_eq(a, b));
                return no_column(&name, Some(place), &near, &[]);
            }
            let help = format!(
                "`{}` has it, but it does not reach this part of the statement",
                table.name
            );
            return fault(
                format!("no column `{written}` here"),
                Some(range),
                Some(help),
            );
        }
        let mut fault = no_column(&name, Some(place), &tables, &self.beside_as(1));
        let elsewhere = mentioned.iter().find(|(table, _)| has_it(table));
        if let Some((_, alias)) = elsewhere {
            fault.help = Some(format!("did you mean `{alias}.{name}`?"));
        } else if !fault
            .help
            .as_ref()
            .is_some_and(|help| help.starts_with("did you mean"))
        {
            let string =
                quoted.then(|| format!("a string is written in single quotes: `'{name}'`"));
            let nearest = || self.nearest_column(&name).filter(|_| tables.is_empty());
            fault.help = string.or_else(nearest).or(fault.help);
        }
        fault
    }

    pub(super) fn ambiguous_column(&self, name: &str, at: Option<usize>) -> SqlFault {
        let mentioned = self.mentioned().into_iter();
        let owners = mentioned.filter(|(table, _)| {
            table
                .columns
                .iter()
                .any(|column| column.name.eq_ignore_ascii_case(name))
        });
        let choices: Vec<_> = owners.map(|(_, alias)| format!("{alias}.{name}")).collect();
        let help = match choices.len() {
            0 | 1 => "give each table an alias, and write it before the column".to_owned(),
            _ => format!("write {}", listed(choices.iter().map(String::as_str), "or")),
        };
        fault(
            format!("the column `{name}` is ambiguous"),
            self.find(name, at, |_| true),
            Some(help),
        )
    }

    pub(super) fn unknown_table(&self, written: &str) -> SqlFault {
        let name = written.strip_prefix("main.").unwrap_or(written);
        let Some(range) = self.find(name, None, |index| self.follows_table_keyword(index)) else {
            let message = format!(
                "a view, trigger or foreign key that this uses names the missing table `{name}`"
            );
            return fault(message, None, did_you_mean(name, self.catalog.names()));
        };
        if self
            .tokens
            .windows(3)
            .any(|run| run[0].range() == range && run[1].is(".") && run[2].is("*"))
        {
            let aliases: Vec<_> = self
                .mentioned()
                .into_iter()
                .map(|(_, alias)| alias)
                .collect();
            let help = (!aliases.is_empty()).then(|| {
                format!(
                    "the statement has {}",
                    listed(aliases.iter().map(String::as_str), "and")
                )
            });
            return fault(
                format!("no table `{name}` in this statement"),
                Some(range),
                help,
            );
        }
        let own = self.beside_as(0);
        let known = self.catalog.names().chain(own.iter().map(String::as_str));
        let last = name.rsplit('.').next().unwrap_or(name);
        let help =
            did_you_mean(last, known.filter(|known| *known != name)).unwrap_or_else(
                || match listed(self.catalog.names(), "and") {
                    none if none.is_empty() => "the schema has no tables".into(),
                    names => format!("the schema has {names}"),
                },
            );
        fault(format!("no table `{name}`"), Some(range), Some(help))
    }

    pub(super) fn unknown_function(&self, name: &str, at: Option<usize>) -> SqlFault {
        let names = self
            .connection
            .prepare("SELECT DISTINCT name FROM pragma_function_list ORDER BY name");
        let names: Vec<String> = names
            .and_then(|mut names| names.query_map([], |row| row.get(0))?.collect())
            .unwrap_or_default();
        let help =
            dialect_help(name).or_else(|| did_you_mean(name, names.iter().map(String::as_str)));
        fault(
            format!("no function `{name}`"),
            self.find(name, at, |_| true),
            help,
        )
    }
}

pub(super) fn no_column(
    name: &str,
    range: Option<Range<usize>>,
    tables: &[Arc<SchemaTable>],
    aliases: &[String],
) -> SqlFault {
    let message = match tables {
        [] => format!("no column `{name}`"),
        _ => format!(
            "no column `{name}` in table {}",
            listed(tables.iter().map(|table| table.name.as_str()), "or")
        ),
    };
    let columns = || {
        tables
            .iter()
            .flat_map(|table| &table.columns)
            .map(|column| column.name.as_str())
    };
    let aliases = aliases
        .iter()
        .map(String::as_str)
        .filter(|alias| !alias.eq_ignore_ascii_case(name));
    let help = did_you_mean(name, columns().chain(aliases))
        .or_else(|| (tables.len() == 1).then(|| format!("it has {}", listed(columns(), "and"))));
    fault(message, range, help)
}
