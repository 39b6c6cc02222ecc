//! The columns of the schema's tables, views and virtual tables.

use sqlite3_parser::ast::{ColumnConstraint, CreateTableBody, Stmt};

use super::params::Term;
use super::scope::{ColumnSort, Env, FromItem, NameScope, RelationColumn, RowSet};
use super::value::{MAX_ROWS, Value};
use super::{Inference, declared};
use crate::engine::sqlite::analyser::catalog::{SchemaTable, TableColumn, TableForm};

impl<'a> Inference<'a> {
    pub fn table(&mut self, name: &str) -> RowSet<'a> {
        let Some(table) = self.catalog.table(self.connection, name) else {
            self.lost = true;
            return RowSet::default();
        };
        if let Some(known) = self.tables.get(&table.name) {
            return known.clone();
        }
        let relation = if table.form == TableForm::View {
            self.view(&table)
        } else {
            self.stored(&table)
        };
        self.tables.insert(table.name.clone(), relation.clone());
        relation
    }

    fn view(&mut self, view: &SchemaTable) -> RowSet<'a> {
        // A view that cannot be followed still has known names, so it need not spoil the rest.
        let lost_before = std::mem::take(&mut self.lost);
        let mut relation = match self.parse(&view.sql) {
            Some(Stmt::CreateView { select, .. }) => self.select(select, Env::default()),
            _ => RowSet::default(),
        };
        if std::mem::replace(&mut self.lost, lost_before)
            || relation.fields.len() != view.columns.len()
        {
            relation = RowSet {
                fields: vec![RelationColumn::new("", Value::UNKNOWN); view.columns.len()],
                has_row: false,
            };
        }
        for (field, column) in relation.fields.iter_mut().zip(&view.columns) {
            field.name = column.name.clone().into();
        }
        relation
    }

    fn stored(&mut self, table: &SchemaTable) -> RowSet<'a> {
        let field = |(index, column): (usize, &TableColumn)| {
            let mut term = Term::from(match &table.form {
                TableForm::Virtual(module) => virtual_column(module, index, column),
                _ => {
                    declared::column(&column.declared).or_null(!column.not_null && !column.is_rowid)
                }
            });
            term.origin = Some(format!("{}.{}", table.name, column.name).into());
            if let Some(hint) = &mut term.hint {
                hint.column = term.origin.clone();
                hint.is_date = declared::is_date(&column.declared);
                hint.is_day = column.declared.eq_ignore_ascii_case("DATE");
            }
            let sort = match column {
                TableColumn { hidden: true, .. } => ColumnSort::Hidden,
                TableColumn {
                    generated: true, ..
                } => ColumnSort::Generated,
                _ => ColumnSort::Plain,
            };
            RelationColumn {
                name: column.name.clone().into(),
                term,
                sort,
            }
        };
        let mut fields: Vec<_> = table.columns.iter().enumerate().map(field).collect();
        if table.columns.iter().any(|column| column.generated) {
            fields = self.generated(table, fields);
        }
        if table.form != (TableForm::Stored { has_rowid: false }) {
            fields.extend(["rowid", "oid", "_rowid_"].map(|name| RelationColumn {
                sort: ColumnSort::Rowid,
                ..RelationColumn::new(name, Value::INTEGER)
            }));
        }
        RowSet {
            fields,
            has_row: false,
        }
    }

    /// A generated column is NULL only if its expression can be, and has that type if it declares none.
    fn generated(
        &mut self,
        table: &SchemaTable,
        fields: Vec<RelationColumn<'a>>,
    ) -> Vec<RelationColumn<'a>> {
        let Some(Stmt::CreateTable {
            body: CreateTableBody::ColumnsAndConstraints { columns, .. },
            ..
        }) = self.parse(&table.sql)
        else {
            return fields;
        };
        let mut scope = NameScope {
            sources: vec![FromItem {
                fields,
                ..FromItem::default()
            }],
            ..NameScope::default()
        };
        for (index, (definition, column)) in columns.iter().zip(&table.columns).enumerate() {
            for constraint in definition.constraints {
                let ColumnConstraint::Generated { expr, .. } = &constraint.constraint else {
                    continue;
                };
                let computed = self.expr(expr, &scope).value;
                let term = &mut scope.sources[0].fields[index].term;
                if column.declared.is_empty() {
                    *term = computed.into();
                }
                term.value.null = computed.null && !column.not_null;
            }
        }
        scope.sources.swap_remove(0).fields
    }
}

/// Virtual tables enforce neither types nor NOT NULL, so only what a module is known to give counts.
fn virtual_column(module: &str, index: usize, column: &TableColumn) -> Value {
    let node = Value::integers(0, MAX_ROWS);
    match (module, column.name.as_str()) {
        ("json_each" | "json_tree" | "jsonb_each" | "jsonb_tree", name) => match name {
            "type" | "fullkey" | "path" => Value::TEXT,
            "id" => node,
            "parent" => node.or_null(true),
            _ => Value::UNKNOWN,
        },
        ("fts5", "rank") => Value::REAL.or_null(true),
        ("fts3" | "fts4", "docid") => Value::INTEGER,
        ("fts3" | "fts4" | "fts5", _) if column.hidden => Value::UNKNOWN,
        // A full-text table stores whatever it is given. Its unindexed columns commonly hold keys.
        ("fts3" | "fts4" | "fts5", _) if column.unindexed => Value::UNKNOWN,
        ("fts3" | "fts4" | "fts5", _) => Value::TEXT.or_null(true),
        ("rtree" | "rtree_i32", _) if index == 0 => Value::INTEGER,
        ("rtree", _) if column.declared == "REAL" => Value::REAL.or_null(true),
        ("rtree_i32", _) if column.declared == "INT" => Value::INTEGER,
        _ => Value::UNKNOWN,
    }
}
