//! What a database says about its tables and their columns.

use std::cell::RefCell;
use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use rusqlite::Connection;

use super::tokens;

/// The schema's objects. Columns are read when a statement first needs them.
pub(super) struct SchemaObjects {
    /// Tables and views, by their name in lower case.
    entries: BTreeMap<String, SchemaObject>,
    tables: RefCell<HashMap<String, Option<Arc<SchemaTable>>>>,
    /// How many tokens the views and triggers have, into which a statement may expand.
    pub expansion: usize,
}

#[derive(Clone)]
struct SchemaObject {
    name: String,
    is_view: bool,
    sql: String,
}

pub(super) struct SchemaTable {
    pub name: String,
    pub form: TableForm,
    /// The statement that created it.
    pub sql: String,
    pub columns: Vec<TableColumn>,
}

#[derive(Debug, PartialEq)]
pub(super) enum TableForm {
    Stored {
        has_rowid: bool,
    },
    View,
    /// With its module's name in lower case. A table-valued function is its own module.
    Virtual(String),
}

pub(super) struct TableColumn {
    pub name: String,
    pub declared: String,
    pub not_null: bool,
    /// Whether it has a default other than NULL.
    pub has_default: bool,
    /// Whether it is another name for the rowid, the only primary key that keeps NULL out by itself.
    pub is_rowid: bool,
    /// Whether `*` leaves it out.
    pub hidden: bool,
    pub generated: bool,
    /// Whether a full-text table stores it without searching it.
    pub unindexed: bool,
}

impl SchemaObjects {
    pub fn read(connection: &Connection) -> rusqlite::Result<Self> {
        let mut catalog = Self {
            entries: BTreeMap::new(),
            tables: RefCell::default(),
            expansion: 0,
        };
        let mut statement = connection
            .prepare("SELECT type, name, sql FROM sqlite_schema WHERE type <> 'index'")?;
        let mut rows = statement.query([])?;
        while let Some(row) = rows.next()? {
            let (kind, name, sql): (String, String, String) =
                (row.get(0)?, row.get(1)?, row.get(2)?);
            if kind != "table" {
                catalog.expansion += tokens::from(&sql, 0).count();
            }
            if kind != "trigger" {
                catalog.entries.insert(
                    name.to_ascii_lowercase(),
                    SchemaObject {
                        name,
                        is_view: kind == "view",
                        sql,
                    },
                );
            }
        }
        Ok(catalog)
    }

    /// The names of the tables and views, without those that SQLite or a virtual table keeps for itself.
    pub fn names(&self) -> impl Iterator<Item = &str> {
        let is_virtual = |key| {
            self.entries
                .get(key)
                .is_some_and(|entry: &SchemaObject| entry.sql.starts_with("CREATE VIRTUAL"))
        };
        let is_internal = move |key| {
            str::starts_with(key, "sqlite_")
                || key
                    .rsplit_once('_')
                    .is_some_and(|(owner, _)| is_virtual(owner))
        };
        self.entries
            .iter()
            .filter(move |&(key, _)| !is_internal(key.as_str()))
            .map(|(_, entry)| entry.name.as_str())
    }

    /// A table, view or table-valued function.
    pub fn table(&self, connection: &Connection, name: &str) -> Option<Arc<SchemaTable>> {
        let mut tables = self.tables.borrow_mut();
        let entry = tables.entry(name.to_ascii_lowercase());
        entry
            .or_insert_with_key(|key| self.describe(connection, key).ok().flatten().map(Arc::new))
            .clone()
    }

    fn describe(
        &self,
        connection: &Connection,
        key: &str,
    ) -> rusqlite::Result<Option<SchemaTable>> {
        // A primary key that is not the rowid has an index.
        let mut statement = connection.prepare(
            "SELECT name, type, \"notnull\", hidden,
                    pk AND NOT EXISTS (SELECT 1 FROM pragma_index_list(?1) WHERE origin = 'pk'),
                    coalesce(upper(dflt_value), 'NULL') <> 'NULL'
             FROM pragma_table_xinfo(?1)",
        )?;
        let columns = statement.query_map([key], |row| {
            let hidden: i64 = row.get(3)?;
            Ok(TableColumn {
                name: row.get(0)?,
                declared: row.get(1)?,
                not_null: row.get(2)?,
                has_default: row.get(5)?,
                is_rowid: row.get(4)?,
                hidden: hidden == 1,
                generated: hidden > 1,
                unindexed: false,
            })
        })?;
        let mut columns = columns.collect::<rusqlite::Result<Vec<_>>>()?;
        if columns.is_empty() {
            return Ok(None);
        }
        let Some(SchemaObject { name, is_view, sql }) = self.entries.get(key).cloned() else {
            let form = TableForm::Virtual(key.to_owned());
            return Ok(Some(SchemaTable {
                name: key.to_owned(),
                form,
                sql: String::new(),
                columns,
            }));
        };
        let words = tokens::all(&sql);
        let form = if is_view {
            TableForm::View
        } else if words.get(1).is_some_and(|word| word.is("VIRTUAL")) {
            for column in &mut columns {
                column.unindexed = words.windows(3).any(|run| {
                    run[0].names(&column.name) && run[1].is("UNINDEXED")
                        || run[0].is("notindexed") && run[2].names(&column.name)
                });
            }
            let module = words.iter().skip_while(|word| !word.is("USING")).nth(1);
            TableForm::Virtual(
                module
                    .map(|word| tokens::unquote(word.text).to_ascii_lowercase())
                    .unwrap_or_default(),
            )
        } else {
            let mut options = words.iter().rev().take_while(|word| !word.is(")"));
            TableForm::Stored {
                has_rowid: !options.any(|word| word.is("WITHOUT")),
            }
        };
        Ok(Some(SchemaTable {
            name,
            form,
            sql,
            columns,
        }))
    }
}

/// The statements that create the schema anew, without the tables that SQLite makes itself.
pub(super) fn definitions(connection: &Connection) -> rusqlite::Result<String> {
    let mut statement = connection.prepare(
        "SELECT sql FROM sqlite_schema
         WHERE sql NOT NULL AND name NOT LIKE 'sqlite\\_%' ESCAPE '\\'
           AND tbl_name NOT IN (SELECT name FROM pragma_table_list WHERE type = 'shadow')
         ORDER BY type = 'trigger', type = 'view', type = 'index', rowid",
    )?;
    let definitions = statement.query_map([], |row| {
        let sql: String = row.get(0)?;
        // A closing comment would swallow the semicolon.
        let end = tokens::from(&sql, 0).last().map_or(0, |token| token.end());
        Ok(format!("{};\n", &sql[..end]))
    })?;
    definitions.collect()
}

/// Whether a virtual table keeps its data in `table`.
pub(super) fn is_shadow(connection: &Connection, table: &str) -> bool {
    connection
        .query_row(
            "SELECT 1 FROM pragma_table_list(?1) WHERE type = 'shadow'",
            [table],
            |_| Ok(()),
        )
        .is_ok()
}

/// Whether a trigger runs before a write to `table`, and so may take the row elsewhere.
pub(super) fn is_intercepted(connection: &Connection, table: &str) -> bool {
    has_trigger(connection, table, |sql| !heading_has(sql, "AFTER"))
}

/// Whether a trigger may end an `INSERT` into `table` before its constraints are checked. It cannot change the row.
pub(super) fn may_skip_insert(connection: &Connection, table: &str) -> bool {
    has_trigger(connection, table, |sql| {
        let ignores = tokens::all(sql)
            .windows(3)
            .any(|run| run[0].is("RAISE") && run[2].is("IGNORE"));
        ignores && heading_has(sql, "INSERT") && !heading_has(sql, "AFTER")
    })
}

/// Whether a trigger's definition has `word` before the name of its table.
fn heading_has(sql: &str, word: &str) -> bool {
    tokens::from(sql, 0)
        .take_while(|token| !token.is("ON"))
        .any(|token| token.is(word))
}

/// Whether `test` holds for the definition of a trigger on `table`, or the triggers cannot be read.
fn has_trigger(connection: &Connection, table: &str, test: impl Fn(&str) -> bool) -> bool {
    let triggers = connection.prepare(
        "SELECT sql FROM sqlite_schema WHERE type = 'trigger' AND tbl_name = ?1 COLLATE NOCASE",
    );
    let triggers: rusqlite::Result<Vec<String>> =
        triggers.and_then(|mut triggers| triggers.query_map([table], |row| row.get(0))?.collect());
    triggers
        .ok()
        .is_none_or(|triggers| triggers.iter().any(|sql| test(sql)))
}
