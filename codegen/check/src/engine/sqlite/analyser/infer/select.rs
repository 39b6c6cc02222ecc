//! The result of a SELECT: its arms, its clauses, and whether it aggregates.

use std::borrow::Cow;

use sqlite3_parser::ast::{
    CompoundOperator, Expr, Limit, Literal, OneSelect, Operator, ResultColumn, Select, SortedColumn,
};
use toolwright_plan::Kind;

use super::cte::{Ctes, MAX_STEP};
use super::narrow::Outcome;
use super::params::Weight;
use super::scope::{Aggregated, ColumnSort, Env, NameScope, Reference, RelationColumn, RowSet};
use super::{Inference, from};
use crate::engine::sqlite::analyser::tokens::unquote;

impl<'a> Inference<'a> {
    pub fn select(&mut self, select: &'a Select<'a>, env: Env<'_, 'a>) -> RowSet<'a> {
        self.nested(RowSet::default(), |walk| {
            let ctes = Ctes::new(&select.with, env);
            let env = Env {
                ctes: Some(&ctes),
                ..env
            };
            let mut result = walk.first_arm(select, env);
            for arm in select.body.compounds.iter().flatten() {
                let given = walk.arm(&arm.select, &[], env);
                result = walk.compound(result, arm.operator, given);
            }
            walk.limited(result, select, env)
        })
    }

    pub fn first_arm(&mut self, select: &'a Select<'a>, env: Env<'_, 'a>) -> RowSet<'a> {
        // The ORDER BY of a compound only repeats result columns.
        let order = select.order_by.filter(|_| select.body.compounds.is_none());
        self.arm(&select.body.select, order.unwrap_or_default(), env)
    }

    pub fn compound(
        &mut self,
        mut left: RowSet<'a>,
        operator: CompoundOperator,
        right: RowSet<'a>,
    ) -> RowSet<'a> {
        self.lost |= left.fields.len() != right.fields.len();
        for (ours, theirs) in left.fields.iter_mut().zip(right.fields) {
            self.params.suggest(&ours.term, theirs.term.hint.as_ref());
            self.params.suggest(&theirs.term, ours.term.hint.as_ref());
            let null = match operator {
                CompoundOperator::Union | CompoundOperator::UnionAll => {
                    ours.term.value.null || theirs.term.value.null
                }
                CompoundOperator::Except => ours.term.value.null,
                CompoundOperator::Intersect => ours.term.value.null && theirs.term.value.null,
            };
            // Even an arm that only removes rows can lend the column its affinity.
            ours.term = ours.term.clone().union(theirs.term);
            ours.term.value = ours.term.value.blended().not_null().or_null(null);
        }
        left.has_row = matches!(
            operator,
            CompoundOperator::Union | CompoundOperator::UnionAll
        ) && (left.has_row || right.has_row);
        left
    }

    /// Applies LIMIT, and gives the result as a query around it sees it.
    pub fn limited(
        &mut self,
        mut result: RowSet<'a>,
        select: &'a Select<'a>,
        env: Env<'_, 'a>,
    ) -> RowSet<'a> {
        if let Some(limit) = select.limit {
            self.limit(limit, env);
            result.has_row &= matches!(
                limit,
                Limit {
                    expr: Expr::Literal(Literal::Numeric("1")),
                    offset: None
                }
            );
        }
        for (index, field) in result.fields.iter_mut().enumerate() {
            field.sort = ColumnSort::Plain;
            if ["true", "false"]
                .iter()
                .any(|word| field.name.eq_ignore_ascii_case(word))
            {
                field.name = format!("column{}", index + 1).into();
            }
        }
        result
    }

    pub fn limit(&mut self, limit: &'a Limit<'a>, env: Env<'_, 'a>) {
        for count in std::iter::once(&limit.expr).chain(&limit.offset) {
            let term = self.expr(count, &NameScope::inside(Env { scope: None, ..env }));
            self.params.expect(&term, Kind::I64, Weight::Firm);
        }
    }

    pub fn arm(
        &mut self,
        arm: &'a OneSelect<'a>,
        order: &'a [SortedColumn<'a>],
        env: Env<'_, 'a>,
    ) -> RowSet<'a> {
        let mut scope = NameScope::inside(env);
        let (columns, from, filter, group_by, having) = match arm {
            OneSelect::Values(rows) => return self.values(rows.iter().map(|row| &row[..]), &scope),
            OneSelect::Select {
                columns,
                from,
                where_clause,
                group_by,
                having,
                window_clause,
                ..
            } => {
                scope.windows = window_clause.unwrap_or_default();
                scope.grouped = group_by.is_some();
                (
                    *columns,
                    from,
                    *where_clause,
                    group_by.unwrap_or_default(),
                    *having,
                )
            }
        };
        let joins = from.as_ref().map(|from| self.from(from, &mut scope));
        for fact in filter
            .map(|filter| self.facts(filter, Outcome::True, &scope))
            .unwrap_or_default()
        {
            scope.establish(fact);
        }
        let input_has_row = filter.is_none() && joins.as_ref().is_none_or(|joins| joins.has_row);

        scope.bare_uses.set(0);
        let mut fields = self.result(columns, &scope);
        let has_bare_column = scope.bare_uses.get() > 0;
        let is_one_row = scope.aggregated.get() == Aggregated::Yes && !scope.grouped;

        scope.aliases = fields.clone();
        for condition in joins
            .iter()
            .flat_map(|joins| joins.conditions())
            .chain(filter)
            .chain(having)
        {
            self.condition(condition, &scope);
        }
        for key in group_by
            .iter()
            .chain(order.iter().map(|sorted| &sorted.expr))
        {
            self.expr(key, &scope);
        }
        for named in scope.windows {
            self.window(&named.window, &scope);
        }
        scope.aliases.clear();

        // Without GROUP BY an aggregate gives a row even for no input, with NULL in every other column.
        let aggregates = scope.aggregated.get() != Aggregated::No || having.is_some();
        if aggregates && !scope.grouped && has_bare_column {
            scope.group_may_be_empty.set(true);
            fields = self.result(columns, &scope);
        }
        RowSet {
            fields,
            has_row: having.is_none() && (is_one_row || input_has_row),
        }
    }

    fn values(
        &mut self,
        rows: impl Iterator<Item = &'a [Expr<'a>]>,
        scope: &NameScope<'_, 'a>,
    ) -> RowSet<'a> {
        let mut all: Option<RowSet> = None;
        for row in rows {
            let field = |(index, expr)| {
                RelationColumn::new(format!("column{}", index + 1), self.expr(expr, scope))
            };
            let row = RowSet {
                fields: row.iter().enumerate().map(field).collect(),
                has_row: true,
            };
            all = Some(match all {
                Some(all) => self.compound(all, CompoundOperator::UnionAll, row),
                None => row,
            });
        }
        all.unwrap_or_default()
    }

    /// The columns after SELECT or RETURNING.
    pub fn result(
        &mut self,
        columns: &'a [ResultColumn<'a>],
        scope: &NameScope<'_, 'a>,
    ) -> Vec<RelationColumn<'a>> {
        let mut fields = Vec::new();
        for column in columns {
            match column {
                ResultColumn::Star => fields.extend(scope.star(None)),
                ResultColumn::TableStar(table) => {
                    fields.extend(scope.star(Some(&unquote(table.0))))
                }
                ResultColumn::Expr(expr, alias) => {
                    let name = from::alias(alias).unwrap_or_else(|| own_name(expr));
                    fields.push(match counted(expr, fields.len(), scope) {
                        Some(previous) => RelationColumn {
                            sort: ColumnSort::Counted,
                            ..RelationColumn::new(name, self.expr(previous, scope))
                        },
                        None => RelationColumn::new(name, self.expr(expr, scope)),
                    });
                }
            }
        }
        fields
    }
}

fn own_name<'a>(expr: &Expr<'a>) -> Cow<'a, str> {
    match expr {
        Expr::Collate(inner, _) => own_name(inner),
        Expr::Parenthesized(inner) if inner.len() == 1 => own_name(&inner[0]),
        _ => Reference::of(expr)
            .map(|reference| reference.column)
            .unwrap_or_default(),
    }
}

/// For `depth + 1` as the new `depth` of a recursive query, the column. It cannot overflow in any real run.
fn counted<'a>(
    expr: &'a Expr<'a>,
    position: usize,
    scope: &NameScope<'_, 'a>,
) -> Option<&'a Expr<'a>> {
    let Expr::Binary(
        column,
        Operator::Add | Operator::Subtract,
        Expr::Literal(Literal::Numeric(step)),
    ) = expr
    else {
        return None;
    };
    let (source, index) = scope.place(column)?;
    let field = &scope.sources[source].fields[index];
    let is_small = step.parse().is_ok_and(|step: i128| step <= MAX_STEP);
    (is_small
        && index == position
        && field.sort == ColumnSort::Previous
        && field.term.value.is_numeric())
    .then_some(column)
}
