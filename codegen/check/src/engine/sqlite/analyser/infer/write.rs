//! INSERT, UPDATE and DELETE: what they store, and what they return.

use sqlite3_parser::ast::{
    Expr, InsertBody, Literal, OneSelect, QualifiedName, ResultColumn, Select, Set, Stmt, Upsert,
    UpsertDo,
};

use super::Inference;
use super::cte::Ctes;
use super::doubts::WrittenTable;
use super::params::Term;
use super::scope::{ColumnSort, Env, FromItem, NameScope, RelationColumn};
use super::value::Value;
use crate::engine::sqlite::analyser::catalog::TableForm;
use crate::engine::sqlite::analyser::tokens::unquote;

impl<'a> Inference<'a> {
    /// The returned columns, if it is a write.
    pub fn write(&mut self, statement: &'a Stmt<'a>) -> Option<Vec<RelationColumn<'a>>> {
        let (Stmt::Insert {
            with,
            tbl_name,
            returning,
            ..
        }
        | Stmt::Update {
            with,
            tbl_name,
            returning,
            ..
        }
        | Stmt::Delete {
            with,
            tbl_name,
            returning,
            ..
        }) = statement
        else {
            return None;
        };
        let ctes = Ctes::new(with, Env::default());
        let env = Env {
            scope: None,
            ctes: Some(&ctes),
        };
        let table = unquote(tbl_name.name.0);
        let fields = self.table(&table).fields;
        let target = match statement {
            Stmt::Insert { or_conflict, .. } | Stmt::Update { or_conflict, .. } => {
                self.target(&table, *or_conflict)
            }
            _ => None,
        };
        let target = target.as_ref();
        let mut scope = NameScope::inside(env);
        let name = tbl_name
            .alias
            .as_ref()
            .map_or(table.clone(), |alias| unquote(alias.0));
        scope.sources.push(FromItem {
            name,
            fields: fields.clone(),
            ..FromItem::default()
        });

        match statement {
            Stmt::Insert {
                or_conflict,
                columns,
                body: InsertBody::Select(select, upsert),
                ..
            } => {
                let given: Vec<_> = self
                    .select(select, env)
                    .fields
                    .into_iter()
                    .map(|field| field.term)
                    .collect();
                let names: Vec<_> = match columns {
                    Some(names) => names.iter().map(|name| unquote(name.0)).collect(),
                    None => {
                        let stored = fields
                            .iter()
                            .filter(|field| field.sort == ColumnSort::Plain);
                        stored.map(|field| field.name.clone()).collect()
                    }
                };
                for (index, (term, name)) in given.iter().zip(&names).enumerate() {
                    self.store(term, name, &fields);
                    if let Some(target) = target {
                        let null = Term::from(Value::NULL);
                        self.doubt_value(
                            target,
                            name,
                            if lists_null(select, index) {
                                &null
                            } else {
                                term
                            },
                            true,
                        );
                    }
                }
                if let Some(names) = columns {
                    self.doubt_omissions(&table, *or_conflict, names);
                }
                let excluded = FromItem {
                    name: "excluded".into(),
                    fields: fields.clone(),
                    qualified_only: true,
                    ..FromItem::default()
                };
                scope.sources.push(excluded);
                for upsert in std::iter::successors(*upsert, |upsert| upsert.next) {
                    self.upsert(upsert, &fields, target, &scope);
                }
            }
            Stmt::Insert {
                or_conflict,
                body: InsertBody::DefaultValues,
                ..
            } => self.doubt_omissions(&table, *or_conflict, &[]),
            Stmt::Update {
                sets,
                from,
                where_clause,
                ..
            } => {
                let joins = from.as_ref().map(|from| self.from(from, &mut scope));
                self.assign(sets, &fields, target, &scope);
                self.conditions(
                    joins
                        .iter()
                        .flat_map(|joins| joins.conditions())
                        .chain(where_clause),
                    &scope,
                );
            }
            Stmt::Delete { where_clause, .. } => self.conditions(where_clause, &scope),
            _ => {}
        }
        Some(self.returning(returning.unwrap_or_default(), tbl_name, fields, env))
    }

    fn conditions(
        &mut self,
        conditions: impl IntoIterator<Item = &'a Expr<'a>>,
        scope: &NameScope<'_, 'a>,
    ) {
        for condition in conditions {
            self.condition(condition, scope);
        }
    }

    fn upsert(
        &mut self,
        upsert: &'a Upsert<'a>,
        fields: &[RelationColumn<'a>],
        target: Option<&WrittenTable>,
        scope: &NameScope<'_, 'a>,
    ) {
        if let UpsertDo::Set { sets, where_clause } = &upsert.do_clause {
            self.assign(sets, fields, target, scope);
            self.conditions(where_clause, scope);
        }
    }

    fn assign(
        &mut self,
        sets: &'a [Set<'a>],
        fields: &[RelationColumn<'a>],
        target: Option<&WrittenTable>,
        scope: &NameScope<'_, 'a>,
    ) {
        for set in sets {
            let given = self.row(&set.expr, scope);
            for (term, name) in given.iter().zip(set.col_names.iter()) {
                let name = unquote(name.0);
                self.store(term, &name, fields);
                if let Some(target) = target {
                    self.doubt_value(target, &name, term, false);
                }
            }
        }
    }

    fn store(&mut self, term: &Term<'a>, name: &str, fields: &[RelationColumn<'a>]) {
        if let Some(field) = fields
            .iter()
            .find(|field| field.name.eq_ignore_ascii_case(name))
        {
            self.params.store(term, &field.term);
        }
    }

    fn returning(
        &mut self,
        columns: &'a [ResultColumn<'a>],
        table: &QualifiedName<'a>,
        mut fields: Vec<RelationColumn<'a>>,
        env: Env<'_, 'a>,
    ) -> Vec<RelationColumn<'a>> {
        let name = unquote(table.name.0);
        // A view or a virtual table returns what the statement gave it, which no constraint has seen.
        if !self
            .catalog
            .table(self.connection, &name)
            .is_some_and(|table| matches!(table.form, TableForm::Stored { .. }))
        {
            fields
                .iter_mut()
                .for_each(|field| field.term.value = Value::UNKNOWN);
        }
        let scope = NameScope {
            sources: vec![FromItem {
                name,
                fields,
                ..FromItem::default()
            }],
            ..NameScope::inside(env)
        };
        self.result(columns, &scope)
    }
}

/// Whether a row of VALUES has a plain NULL at `index`.
fn lists_null(select: &Select, index: usize) -> bool {
    let OneSelect::Values(rows) = &select.body.select else {
        return false;
    };
    select.body.compounds.is_none()
        && rows
            .iter()
            .any(|row| matches!(row.get(index), Some(Expr::Literal(Literal::Null))))
}
