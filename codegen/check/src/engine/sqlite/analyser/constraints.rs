//! Lists a schema's constraints, each with the words by which SQLite's errors name it.
//!
//! SQLite keeps the names of a table's constraints only in the text of its `CREATE TABLE`.

use std::sync::PoisonError;

use rusqlite::Connection;
use toolwright_plan::{ConstraintName, ConstraintSort};

use super::Schema;
use super::catalog::{SchemaTable, TableForm};
use super::tokens::{self, Token, unquote};
use crate::engine::constraints::{Constraint, Constraints};

impl Schema {
    /// The keys, unique indexes and checks of all tables.
    pub(crate) fn list_constraints(&self) -> rusqlite::Result<Constraints> {
        let (database, catalog) = &*self.state.lock().unwrap_or_else(PoisonError::into_inner);
        let mut all = Vec::new();
        for name in catalog.names() {
            if let Some(table) = catalog.table(&database.connection, name)
                && matches!(table.form, TableForm::Stored { .. })
            {
                all.extend(declared(&table));
                all.extend(unique_indexes(&database.connection, &table)?);
            }
        }
        Ok(Constraints::new(all))
    }
}

fn constraint(table: &SchemaTable, sort: ConstraintSort, name: &str, reported: &str) -> Constraint {
    Constraint {
        reported_as: vec![ConstraintName::new(sort, reported)],
        is_never_named: sort == ConstraintSort::ForeignKey,
        ..Constraint::new(ConstraintName::new(sort, name).on(&table.name))
    }
}

/// What an error says for a key on these columns, such as `t.a, t.b`.
fn key_text(table: &SchemaTable, columns: &[impl AsRef<str>]) -> String {
    let mut parts = Vec::new();
    for written in columns.iter().map(AsRef::as_ref) {
        let mut declared = table.columns.iter().map(|column| column.name.as_str());
        let name = declared.find(|name| name.eq_ignore_ascii_case(written));
        parts.push(format!("{}.{}", table.name, name.unwrap_or(written)));
    }
    parts.join(", ")
}

/// Those that `CREATE UNIQUE INDEX` has made.
fn unique_indexes(
    connection: &Connection,
    table: &SchemaTable,
) -> rusqlite::Result<Vec<Constraint>> {
    let mut indexes = connection
        .prepare("SELECT name FROM pragma_index_list(?1) WHERE \"unique\" AND origin = 'c'")?;
    let mut columns =
        connection.prepare("SELECT name FROM pragma_index_info(?1) ORDER BY seqno")?;
    let mut all = Vec::new();
    for name in indexes.query_map([&table.name], |row| row.get::<_, String>(0))? {
        let name = name?;
        // An expression has no name.
        let names = columns.query_map([&name], |row| row.get::<_, Option<String>>(0))?;
        let reported = match names.collect::<rusqlite::Result<Option<Vec<_>>>>()? {
            Some(names) => key_text(table, &names),
            None => format!("index '{}'", name.replace('\'', "''")),
        };
        all.push(constraint(table, ConstraintSort::Key, &name, &reported));
    }
    Ok(all)
}

/// Those in the table's own definition.
fn declared(table: &SchemaTable) -> Vec<Constraint> {
    let words = tokens::all(&table.sql);
    let mut all = Vec::new();
    // SQLite gives a check the last name that it has read, whatever that was written for. It forgets the name
    // at a new column and between two of the table's constraints, but not between the last column and the first of those.
    let mut last_name = None;
    let mut follows_column = false;
    for item in list_after(&words) {
        let is_column =
            !item[0].is_one_of(&["CONSTRAINT", "PRIMARY", "UNIQUE", "CHECK", "FOREIGN"]);
        if is_column || !follows_column {
            last_name = None;
        }
        follows_column = is_column;
        for (at, (depth, word)) in tokens::with_depth(item).enumerate() {
            let is_named = at >= 2 && item[at - 2].is("CONSTRAINT");
            let name = if is_named {
                unquote(item[at - 1].text)
            } else {
                "".into()
            };
            if depth > 0 {
                continue;
            } else if word.is("CONSTRAINT") {
                last_name = item.get(at + 1).map(|name| unquote(name.text));
            } else if word.is("CHECK") {
                let reported = match &last_name {
                    Some(name) => name.to_string(),
                    None => check_text(&table.sql, &item[at..]),
                };
                all.push(constraint(table, ConstraintSort::Check, &name, &reported));
            } else if word.is_one_of(&["FOREIGN", "REFERENCES"]) && is_named {
                all.push(constraint(table, ConstraintSort::ForeignKey, &name, ""));
            } else if word.is_one_of(&["PRIMARY", "UNIQUE"]) {
                let terms = if is_column {
                    vec![item]
                } else {
                    list_after(&item[at..])
                };
                let first_words = terms
                    .iter()
                    .filter_map(|term| term.iter().find(|word| !word.is("(")));
                let columns: Vec<_> = first_words.map(|word| unquote(word.text)).collect();
                let reported = key_text(table, &columns);
                // A key without a name goes by what errors call it.
                let name = if is_named { &*name } else { &reported };
                all.push(constraint(table, ConstraintSort::Key, name, &reported));
            }
        }
    }
    all
}

/// What an error says for a check that has no name: its expression, or only the first word if that is in quotes.
fn check_text(sql: &str, check: &[Token]) -> String {
    let items = list_after(check);
    let Some((first, last)) = items.first().and_then(|own| own.first().zip(own.last())) else {
        return String::new();
    };
    match unquote(first.text) {
        bare if bare == first.text => sql[first.start..last.end()].to_owned(),
        quoted => quoted.into_owned(),
    }
}

/// The items of the first list in parentheses among `words`. None is empty.
fn list_after<'t, 'a>(words: &'t [Token<'a>]) -> Vec<&'t [Token<'a>]> {
    let (mut items, mut start) = (Vec::new(), 0);
    for (at, (depth, word)) in tokens::with_depth(words).enumerate() {
        let is_end = depth == 0 && word.is(")");
        if depth == 0 && word.is("(") {
            start = at + 1;
        } else if is_end || (depth == 1 && word.is(",")) {
            items.push(&words[start..at]);
            start = at + 1;
        }
        if is_end {
            break;
        }
    }
    items.retain(|item| !item.is_empty());
    items
}
