//! Writes that SQLite prepares, but that break a constraint or a column's type when they run.

use std::sync::Arc;

use sqlite3_parser::ast::{Name, ResolveType};

use super::params::Term;
use super::value::Value;
use super::{Inference, declared};
use crate::engine::sqlite::analyser::catalog::{self, SchemaTable, TableColumn, TableForm};
use crate::engine::sqlite::analyser::tokens::{self, Token, unquote};
use crate::sql::SqlFault;

/// A fault of the column or the table called `name`.
pub(in crate::engine::sqlite) struct Doubt {
    name: String,
    fault: SqlFault,
    /// Whether the statement can never succeed. Otherwise it is a warning.
    pub is_error: bool,
}

impl Doubt {
    /// Points at the name where the write has it, or else at the write's verb.
    pub fn placed(self, tokens: &[Token]) -> SqlFault {
        let mut write = tokens::with_depth(tokens)
            .skip_while(|(depth, token)| {
                *depth > 0 || !token.is_one_of(&["INSERT", "REPLACE", "UPDATE"])
            })
            .map(|(_, token)| token);
        let verb = write.next();
        let range = write
            .find(|token| token.names(&self.name))
            .or(verb)
            .map(Token::range);
        SqlFault {
            range,
            ..self.fault
        }
    }
}

/// The stored table that a statement writes to.
pub(super) struct WrittenTable {
    table: Arc<SchemaTable>,
    on_conflict: Option<ResolveType>,
}

impl WrittenTable {
    fn column(&self, name: &str) -> Option<&TableColumn> {
        self.table
            .columns
            .iter()
            .find(|column| column.name.eq_ignore_ascii_case(name))
    }

    /// Whether REPLACE, in the statement or in the table's definition, may put the default in place of a NULL.
    fn falls_back(&self, column: &TableColumn) -> bool {
        column.has_default
            && (self.on_conflict == Some(ResolveType::Replace)
                || tokens::from(&self.table.sql, 0).any(|token| token.is("REPLACE")))
    }
}

impl<'a> Inference<'a> {
    /// Nothing for a view, a virtual table, or a table whose trigger may handle the row itself.
    pub fn target(&self, name: &str, on_conflict: Option<ResolveType>) -> Option<WrittenTable> {
        let table = self.catalog.table(self.connection, name)?;
        let is_plain = matches!(table.form, TableForm::Stored { .. })
            && !catalog::is_intercepted(self.connection, &table.name);
        is_plain.then_some(WrittenTable { table, on_conflict })
    }

    /// An INSERT into the table `name` gives values to the columns in `given` alone.
    pub fn doubt_omissions(
        &mut self,
        name: &str,
        on_conflict: Option<ResolveType>,
        given: &[Name],
    ) {
        let Some(table) = self.catalog.table(self.connection, name) else {
            return;
        };
        let is_given = |name: &str| {
            given
                .iter()
                .any(|given| unquote(given.0).eq_ignore_ascii_case(name))
        };
        let mut left_out = Vec::new();
        for column in &table.columns {
            let is_filled = column.has_default || column.is_rowid || column.generated;
            if column.not_null && !is_filled && !is_given(&column.name) {
                left_out.push(format!("{}.{}", table.name, column.name));
            }
        }
        if left_out.is_empty()
            || !matches!(table.form, TableForm::Stored { .. })
            || catalog::may_skip_insert(self.connection, &table.name)
        {
            return;
        }
        // The statement's `OR ..` goes before a column's `ON CONFLICT ..`.
        let column_may_skip = on_conflict.is_none()
            && tokens::all(&table.sql)
                .windows(4)
                .any(|run| run[0].is("NULL") && run[2].is("CONFLICT") && run[3].is("IGNORE"));
        let outcome = if column_may_skip {
            "no row is written"
        } else {
            outcome(on_conflict)
        };
        self.doubts.push(Doubt {
            name: table.name.clone(),
            fault: SqlFault::left_out(&left_out, outcome, None),
            is_error: !column_may_skip && on_conflict != Some(ResolveType::Ignore),
        });
    }

    /// `term` goes to the column `name`, of a row that `is_new` or not.
    pub fn doubt_value(
        &mut self,
        target: &WrittenTable,
        name: &str,
        term: &Term<'a>,
        is_new: bool,
    ) {
        let Some(column) = target.column(name) else {
            return;
        };
        let (full, value) = (format!("{}.{}", target.table.name, column.name), term.value);
        let refuses_null = if column.is_rowid {
            !is_new
        } else {
            column.not_null && !target.falls_back(column)
        };
        if refuses_null {
            self.params.require(term);
        }
        let is_real = value.is_numeric() && value.integer.is_none() && !term.is_whole();
        let (message, help) = if value.null && value.is_only_null() && refuses_null {
            (
                format!(
                    "`{full}` is NOT NULL and is given NULL, so {}",
                    outcome(target.on_conflict)
                ),
                "give it a value",
            )
        } else if is_real && declared::column(&column.declared) == Value::INTEGER {
            (
                format!("`{full}` is an integer, but this stores a real in it"),
                "SQLite does not round it, and a fraction fails the tools that read it: write `round(..)`",
            )
        } else {
            return;
        };
        self.doubts.push(Doubt {
            name: column.name.clone(),
            fault: SqlFault {
                message,
                range: None,
                help: Some(help.to_owned()),
            },
            is_error: false,
        });
    }
}

/// What becomes of a row that has no value for a `NOT NULL` column.
fn outcome(on_conflict: Option<ResolveType>) -> &'static str {
    match on_conflict {
        Some(ResolveType::Ignore) => "`OR IGNORE` skips the row",
        _ => "the row cannot be written",
    }
}
