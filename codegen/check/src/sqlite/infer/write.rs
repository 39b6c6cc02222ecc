//! INSERT, UPDATE and DELETE: what they store, and what they return.

use sqlite3_parser::ast::{Expr, InsertBody, Name, QualifiedName, ResultColumn, Set, Stmt, Upsert, UpsertDo};

use super::Walk;
use super::cte::Ctes;
use super::params::Term;
use super::scope::{Env, Field, Role, Scope, Source};
use super::value::Value;
use crate::sqlite::catalog::Form;
use crate::sqlite::tokens::unquote;

impl<'a> Walk<'a> {
    /// The returned columns, if it is a write.
    pub fn write(&mut self, statement: &'a Stmt<'a>) -> Option<Vec<Field<'a>>> {
        let (Stmt::Insert { with, tbl_name, returning, .. }
        | Stmt::Update { with, tbl_name, returning, .. }
        | Stmt::Delete { with, tbl_name, returning, .. }) = statement
        else {
            return None;
        };
        let ctes = Ctes::new(with, Env::default());
        let env = Env { scope: None, ctes: Some(&ctes) };
        let table = unquote(tbl_name.name.0);
        let fields = self.table(&table).fields;
        let mut scope = Scope::inside(env);
        let name = tbl_name.alias.as_ref().map_or(table, |alias| unquote(alias.0));
        scope.sources.push(Source { name, fields: fields.clone(), ..Source::default() });

        match statement {
            Stmt::Insert { columns, body: InsertBody::Select(select, upsert), .. } => {
                let given: Vec<_> =
                    self.select(select, env).fields.into_iter().map(|field| field.term).collect();
                match columns {
                    Some(names) => self.store(&given, names, &fields),
                    None => {
                        let stored = fields.iter().filter(|field| field.role == Role::Plain);
                        given
                            .iter()
                            .zip(stored)
                            .for_each(|(term, field)| self.params.store(term, &field.term));
                    }
                }
                let excluded = Source {
                    name: "excluded".into(),
                    fields: fields.clone(),
                    qualified_only: true,
                    ..Source::default()
                };
                scope.sources.push(excluded);
                for upsert in std::iter::successors(*upsert, |upsert| upsert.next) {
                    self.upsert(upsert, &fields, &scope);
                }
            }
            Stmt::Update { sets, from, where_clause, .. } => {
                let joins = from.as_ref().map(|from| self.from(from, &mut scope));
                self.assign(sets, &fields, &scope);
                self.conditions(
                    joins.iter().flat_map(|joins| joins.conditions()).chain(where_clause),
                    &scope,
                );
            }
            Stmt::Delete { where_clause, .. } => self.conditions(where_clause, &scope),
            _ => {}
        }
        Some(self.returning(returning.unwrap_or_default(), tbl_name, fields, env))
    }

    fn conditions(&mut self, conditions: impl IntoIterator<Item = &'a Expr<'a>>, scope: &Scope<'_, 'a>) {
        for condition in conditions {
            self.condition(condition, scope);
        }
    }

    fn upsert(&mut self, upsert: &'a Upsert<'a>, fields: &[Field<'a>], scope: &Scope<'_, 'a>) {
        if let UpsertDo::Set { sets, where_clause } = &upsert.do_clause {
            self.assign(sets, fields, scope);
            self.conditions(where_clause, scope);
        }
    }

    fn assign(&mut self, sets: &'a [Set<'a>], fields: &[Field<'a>], scope: &Scope<'_, 'a>) {
        for set in sets {
            let given = self.row(&set.expr, scope);
            self.store(&given, &set.col_names, fields);
        }
    }

    fn store(&mut self, given: &[Term<'a>], names: &[Name], fields: &[Field<'a>]) {
        for (term, name) in given.iter().zip(names) {
            if let Some(field) = fields.iter().find(|field| field.name.eq_ignore_ascii_case(&unquote(name.0)))
            {
                self.params.store(term, &field.term);
            }
        }
    }

    fn returning(
        &mut self,
        columns: &'a [ResultColumn<'a>],
        table: &QualifiedName<'a>,
        mut fields: Vec<Field<'a>>,
        env: Env<'_, 'a>,
    ) -> Vec<Field<'a>> {
        let name = unquote(table.name.0);
        // A view or a virtual table returns what the statement gave it, which no constraint has seen.
        if !self
            .catalog
            .table(self.connection, &name)
            .is_some_and(|table| matches!(table.form, Form::Stored { .. }))
        {
            fields.iter_mut().for_each(|field| field.term.value = Value::UNKNOWN);
        }
        let scope =
            Scope { sources: vec![Source { name, fields, ..Source::default() }], ..Scope::inside(env) };
        self.result(columns, &scope)
    }
}
