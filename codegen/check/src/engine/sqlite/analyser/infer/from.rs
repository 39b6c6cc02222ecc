//! The tables of a FROM clause, and what its joins do to them.

use std::borrow::Cow;
use std::ops::Range;

use sqlite3_parser::ast::{
    As, Expr, FromClause, JoinConstraint, JoinOperator, JoinType, QualifiedName, SelectTable,
};
use toolwright_plan::Kind;

use super::Inference;
use super::narrow::{ColumnFact, Outcome};
use super::params::Weight;
use super::scope::{ColumnSort, Env, FromItem, NameScope, RowSet};
use crate::engine::sqlite::analyser::tokens::unquote;

/// A join of the sources `left` with the sources `right`, which follow them.
struct Join<'a> {
    left: Range<usize>,
    right: Range<usize>,
    keeps: (bool, bool),
    on: Option<&'a Expr<'a>>,
}

/// The joins of a clause, inner ones first.
#[derive(Default)]
pub(super) struct Joins<'a> {
    joins: Vec<Join<'a>>,
    is_nested: bool,
    /// Whether the clause certainly gives a row.
    pub has_row: bool,
}

impl<'a> Joins<'a> {
    pub fn conditions(&self) -> impl Iterator<Item = &'a Expr<'a>> {
        self.joins.iter().filter_map(|join| join.on)
    }
}

pub(super) fn alias<'a>(alias: &Option<As<'a>>) -> Option<Cow<'a, str>> {
    alias
        .as_ref()
        .map(|(As::As(name) | As::Elided(name))| unquote(name.0))
}

impl<'a> Inference<'a> {
    /// Adds the tables of `from` to `scope`.
    pub fn from(&mut self, from: &'a FromClause<'a>, scope: &mut NameScope<'_, 'a>) -> Joins<'a> {
        let mut joins = Joins::default();
        joins.has_row = self.gather(from, scope, &mut joins);
        // SQLite names the columns of a parenthesized join by rules of its own, which only USING can observe.
        self.lost |= joins.is_nested && scope.sources.iter().any(|source| !source.using.is_empty());
        for join in &joins.joins {
            self.join(join, scope);
        }
        joins
    }

    fn gather(
        &mut self,
        from: &'a FromClause<'a>,
        scope: &mut NameScope<'_, 'a>,
        joins: &mut Joins<'a>,
    ) -> bool {
        let start = scope.sources.len();
        let mut has_row = from
            .select
            .is_some_and(|first| self.source(first, scope, joins));
        for joined in from.joins.iter().flatten() {
            let middle = scope.sources.len();
            let right_has_row = self.source(&joined.table, scope, joins);
            let flags = match joined.operator {
                JoinOperator::TypedJoin(Some(flags)) => flags,
                _ => JoinType::INNER,
            };
            let keeps = (
                flags.contains(JoinType::LEFT),
                flags.contains(JoinType::RIGHT),
            );
            let (left, [right, ..]) = scope.sources[start..].split_at_mut(middle - start) else {
                continue;
            };
            right.keeps = keeps;
            let mut on = None;
            match &joined.constraint {
                Some(JoinConstraint::On(condition)) => on = Some(condition),
                Some(JoinConstraint::Using(names)) => {
                    right.using = names.iter().map(|name| unquote(name.0)).collect()
                }
                None if flags.contains(JoinType::NATURAL) => {
                    let on_the_left = |name: &str| {
                        let mut fields = left.iter().flat_map(|source| &source.fields);
                        fields.any(|field| {
                            field.is_visible() && field.name.eq_ignore_ascii_case(name)
                        })
                    };
                    let shared = right
                        .fields
                        .iter()
                        .filter(|field| field.is_visible() && on_the_left(&field.name));
                    right.using = shared.map(|field| field.name.clone()).collect();
                    self.lost |= right.shares("") || joins.is_nested;
                }
                None => {}
            }
            let is_product = on.is_none() && right.using.is_empty();
            has_row = has_row && (keeps.0 || is_product && right_has_row);
            joins.joins.push(Join {
                left: start..middle,
                right: middle..scope.sources.len(),
                keeps,
                on,
            });
        }
        has_row
    }

    fn source(
        &mut self,
        table: &'a SelectTable<'a>,
        scope: &mut NameScope<'_, 'a>,
        joins: &mut Joins<'a>,
    ) -> bool {
        let (name, relation) = match table {
            SelectTable::Table(name, given, _) => (
                alias(given).unwrap_or(unquote(name.name.0)),
                self.named(name, scope.outer),
            ),
            SelectTable::TableCall(name, arguments, given) => {
                let relation = self.table_call(name, arguments.unwrap_or_default(), scope);
                (alias(given).unwrap_or(unquote(name.name.0)), relation)
            }
            SelectTable::Select(select, given) => (
                alias(given).unwrap_or_default(),
                self.select(select, scope.outer),
            ),
            SelectTable::Sub(inner, given) => {
                joins.is_nested = true;
                self.lost |= given.is_some();
                return self.gather(inner, scope, joins);
            }
        };
        let mut fields = relation.fields;
        // SQLite renames the later of two columns with one name.
        if !matches!(table, SelectTable::TableCall(..)) {
            let mut seen = std::collections::HashSet::new();
            for field in fields
                .iter_mut()
                .filter(|field| !seen.insert(field.name.to_ascii_lowercase()))
            {
                field.name = "".into();
            }
        }
        scope.sources.push(FromItem {
            name,
            fields,
            ..FromItem::default()
        });
        relation.has_row
    }

    /// A common table expression, or else a table of the schema.
    pub fn named(&mut self, name: &QualifiedName<'a>, env: Env<'_, 'a>) -> RowSet<'a> {
        let table = unquote(name.name.0);
        let common = if name.db_name.is_none() {
            self.cte(&table, env)
        } else {
            None
        };
        common.unwrap_or_else(|| self.table(&table))
    }

    /// The arguments of a table-valued function fill its hidden columns.
    pub fn table_call(
        &mut self,
        name: &QualifiedName<'a>,
        arguments: &'a [Expr<'a>],
        scope: &NameScope<'_, 'a>,
    ) -> RowSet<'a> {
        let relation = self.named(name, scope.outer);
        let mut hidden = relation
            .fields
            .iter()
            .filter(|field| field.sort == ColumnSort::Hidden);
        for argument in arguments {
            let term = self.expr(argument, scope);
            self.params.suggest(
                &term,
                hidden.next().and_then(|field| field.term.hint.as_ref()),
            );
            self.params.expect(&term, Kind::String, Weight::Guess);
        }
        relation
    }

    fn join(&mut self, join: &Join<'a>, scope: &mut NameScope<'_, 'a>) {
        let mut facts = join
            .on
            .map(|on| self.facts(on, Outcome::True, scope))
            .unwrap_or_default();
        let right = &scope.sources[join.right.start];
        for name in right.using.iter().filter(|_| !self.met_random) {
            facts.extend(
                right
                    .position(name)
                    .map(|field| ColumnFact::present((join.right.start, field))),
            );
            let mut left = join
                .left
                .clone()
                .filter_map(|index| Some((index, scope.sources[index].position(name)?)));
            if let (Some(only), None) = (left.next(), left.next()) {
                facts.push(ColumnFact::present(only));
            }
        }
        // The condition holds in each row that has a side whose unmatched rows are dropped.
        for (side, is_kept, is_padded) in [
            (&join.left, join.keeps.0, join.keeps.1),
            (&join.right, join.keeps.1, join.keeps.0),
        ] {
            for fact in facts
                .iter()
                .filter(|fact| !is_kept && side.contains(&fact.place.0))
            {
                scope.establish(*fact);
            }
            scope.sources[side.clone()]
                .iter_mut()
                .for_each(|source| source.may_be_absent |= is_padded);
        }
    }
}
