//! A datasource's tables. The database tells what they have, and its scripts tell where that is defined.

use std::collections::HashMap;
use std::path::Path;

use toolwright_plan::Driver;

use crate::Report;
use crate::editor::Analysis;
use crate::editor::candidate::{Candidate, Sort};
use crate::engine::{Listing, read_schema};
use crate::input::tree::Node;
use crate::resources::scripts::is_database;
use crate::sql::definitions::{ColumnDefinition, Definitions, TableDefinition};
use crate::sql::outline::same;
use crate::sql::syntax::Syntax;

/// The reserved words that people give their tables and columns most often.
const RESERVED: &str =
    "check default desc end from group limit order references select table to user where";

pub(super) struct Table {
    /// `None` if a statement need not name it.
    pub schema: Option<String>,
    /// With its name alone.
    pub itself: Candidate,
    pub columns: Vec<Candidate>,
}

#[derive(Default)]
pub(super) struct Tables {
    pub driver: Option<Driver>,
    pub all: Vec<Table>,
}

impl Tables {
    /// Those of the datasource that `tool` names.
    pub fn of(analysis: &mut Analysis, tool: &Node) -> Self {
        let scope = &mut analysis.scope;
        let name = tool
            .get("datasource")
            .and_then(Node::as_text)
            .map_or("", |name| name.as_str());
        let (Some(Some(entry)), Some(database)) = (
            scope.resources.datasources.get(name),
            scope.databases.get(name),
        ) else {
            return Self::default();
        };
        let mut tables = Self {
            driver: database.known_driver(),
            all: Vec::new(),
        };
        let Some(driver) = tables.driver else {
            return tables;
        };
        let mut scripts =
            read_schema(entry, driver, &mut scope.files, &mut Report::default()).scripts;
        // The script of a database file is in no text that an editor could open.
        scripts.retain(|placed| !is_database(Path::new(placed.source.name())));
        let definitions = Definitions::read(&scripts, driver);
        match database.listing() {
            Some(listing) => {
                tables.add_listed(&listing, &definitions, entry.first_schema().as_deref())
            }
            None => definitions
                .0
                .values()
                .for_each(|table| tables.add_defined(table)),
        }
        tables
    }

    /// The table with this name, and with this schema if one is named.
    pub fn find(&self, schema: Option<&str>, name: &str) -> Option<&Table> {
        let named = || {
            self.all
                .iter()
                .filter(|table| same(&table.itself.name, name))
        };
        let in_schema = |table: &&Table| match (&table.schema, schema) {
            (Some(own), Some(schema)) => same(own, schema),
            (own, schema) => own.is_none() && schema.is_none(),
        };
        named().find(in_schema).or_else(|| named().next())
    }

    fn add_listed(
        &mut self,
        listing: &Listing,
        definitions: &Definitions,
        first_schema: Option<&str>,
    ) {
        let mut comments = HashMap::new();
        for (table, column, comment) in &listing.comments {
            comments.insert((table.replace('"', ""), column.as_str()), comment);
        }
        for columns in listing.columns.chunk_by(|a, b| a.0 == b.0) {
            let path = &columns[0].0;
            let (schema, name) = split(path);
            let schema = schema.filter(|schema| *schema != first_schema.unwrap_or("public"));
            let short = if schema.is_some() { path } else { name };
            let defined = [path.as_str(), name]
                .iter()
                .find_map(|key| definitions.0.get(&key.to_lowercase()));
            let stored = |column| {
                [path, short]
                    .into_iter()
                    .find_map(|table| comments.get(&(table.to_owned(), column)).copied())
            };

            let mut table = self.table(schema, name, defined);
            if let Some(comment) = stored("") {
                table.itself.documentation.clone_from(comment);
            }
            for (_, column, ty, is_nullable) in columns {
                let written = defined.and_then(|table| table.column(column));
                let mut candidate = self.column(column, ty, *is_nullable, written);
                // A view's column is where the view is.
                candidate.definition = candidate.definition.or(table.itself.definition.clone());
                if let Some(comment) = stored(column) {
                    candidate.documentation.clone_from(comment);
                }
                table.columns.push(candidate);
            }
            self.push(table);
        }
    }

    /// With no database to ask, as for MySQL or while a migration is half typed.
    fn add_defined(&mut self, defined: &TableDefinition) {
        let (schema, name) = split(&defined.name);
        let mut table = self.table(schema, name, Some(defined));
        for column in &defined.columns {
            table.columns.push(self.column(
                &column.name,
                &column.declared,
                !column.is_not_null,
                Some(column),
            ));
        }
        // PostgreSQL folds a bare name to lower case, so each is offered with just the quotes that the script gives it.
        for candidate in table.columns.iter_mut().chain([&mut table.itself]) {
            if let Some(place) = &candidate.definition {
                place.text().clone_into(&mut candidate.written);
            }
        }
        self.push(table);
    }

    fn table(&self, schema: Option<&str>, name: &str, defined: Option<&TableDefinition>) -> Table {
        let comment = defined.and_then(|table| table.comment.as_deref());
        Table {
            schema: schema.map(str::to_owned),
            itself: self
                .named(name, Sort::Table)
                .documented(comment.unwrap_or_default())
                .defined(defined.map(|table| &table.span)),
            columns: Vec::new(),
        }
    }

    fn column(
        &self,
        name: &str,
        ty: &str,
        is_nullable: bool,
        defined: Option<&ColumnDefinition>,
    ) -> Candidate {
        let nulls = if is_nullable {
            "can be NULL"
        } else {
            "NOT NULL"
        };
        let ty = if ty.is_empty() { "any type" } else { ty };
        let comment = defined.and_then(|column| {
            column
                .stored_comment
                .as_deref()
                .or(column.comment.as_deref())
        });
        self.named(name, Sort::Field)
            .detail(format!("{ty}, {nulls}"))
            .documented(comment.unwrap_or_default())
            .defined(defined.map(|column| &column.span))
    }

    fn push(&mut self, mut table: Table) {
        let mut lines = format!("{}\n\n", table.itself.documentation);
        for column in &table.columns {
            lines += &format!("- `{}`: {}\n", column.name, column.detail);
        }
        lines.trim().clone_into(&mut table.itself.documentation);
        self.all.push(table);
    }

    /// A candidate that has quotes if the database needs them.
    fn named(&self, name: &str, sort: Sort) -> Candidate {
        let syntax = Syntax::of(self.driver);
        let needs_quotes = name.starts_with(|c: char| c.is_ascii_digit())
            || name.contains(|c: char| !c.is_alphanumeric() && c != '_')
            || (syntax.postgres_forms && name.contains(|c: char| c.is_ascii_uppercase()))
            || RESERVED
                .split(' ')
                .any(|word| word.eq_ignore_ascii_case(name));
        let mut candidate = Candidate::new(name, sort);
        if needs_quotes {
            let quote = if syntax.mysql_forms { "`" } else { "\"" };
            candidate.written = format!("{quote}{}{quote}", name.replace(quote, &quote.repeat(2)));
        }
        candidate
    }
}

/// The schema, if there is one, and the table.
fn split(path: &str) -> (Option<&str>, &str) {
    match path.split_once('.') {
        Some((schema, name)) => (Some(schema), name),
        None => (None, path),
    }
}
