//! Common table expressions. As in SQLite, each is followed anew wherever it is used.

use sqlite3_parser::ast::{CommonTableExpr, With};

use super::scope::{ColumnSort, Env, RowSet};
use super::value::{MAX_ROWS, Value};
use super::{Inference, arithmetic};
use crate::engine::sqlite::analyser::tokens::unquote;

/// The largest step by which a column counts as a counter, such as the depth in a tree.
pub(super) const MAX_STEP: i128 = 16;

/// One WITH clause.
pub(super) struct Ctes<'s, 'a> {
    outer: Option<&'s Ctes<'s, 'a>>,
    definitions: &'a [CommonTableExpr<'a>],
}

impl<'s, 'a> Ctes<'s, 'a> {
    pub fn new(with: &Option<With<'a>>, env: Env<'s, 'a>) -> Self {
        Self {
            outer: env.ctes,
            definitions: with.as_ref().map_or(&[], |with| with.ctes),
        }
    }
}

/// A definition that is being followed, and the rows that it has given so far.
pub(super) struct Recursion<'a> {
    definition: &'a CommonTableExpr<'a>,
    rows: RowSet<'a>,
    is_read: bool,
}

impl<'a> Inference<'a> {
    pub fn cte(&mut self, name: &str, env: Env<'_, 'a>) -> Option<RowSet<'a>> {
        let (clause, definition) = std::iter::successors(env.ctes, |clause| clause.outer)
            .find_map(|clause| {
                let mut definitions = clause.definitions.iter();
                Some((
                    clause,
                    definitions.find(|cte| unquote(cte.tbl_name.0).eq_ignore_ascii_case(name))?,
                ))
            })?;
        if let Some(open) = self
            .recursions
            .iter_mut()
            .find(|open| std::ptr::eq(open.definition, definition))
        {
            open.is_read = true;
            let mut rows = RowSet {
                has_row: false,
                ..open.rows.clone()
            };
            rows.fields
                .iter_mut()
                .for_each(|field| field.sort = ColumnSort::Previous);
            return Some(rows);
        }
        Some(self.nested(RowSet::default(), |walk| {
            walk.follow(
                definition,
                Env {
                    ctes: Some(clause),
                    ..env
                },
            )
        }))
    }

    /// Repeats the arms after the first until they give nothing new.
    fn follow(&mut self, definition: &'a CommonTableExpr<'a>, env: Env<'_, 'a>) -> RowSet<'a> {
        let select = definition.select;
        let own = Ctes::new(&select.with, env);
        let env = Env {
            ctes: Some(&own),
            ..env
        };
        let mut seeds = self.first_arm(select, env);
        for (field, column) in seeds
            .fields
            .iter_mut()
            .zip(definition.columns.unwrap_or_default())
        {
            field.name = unquote(column.col_name.0);
        }
        let mut counters = vec![false; seeds.fields.len()];
        let mut rows = seeds.clone();
        for round in 0.. {
            self.recursions.push(Recursion {
                definition,
                rows: rows.clone(),
                is_read: false,
            });
            let before = seeds.clone();
            for arm in select.body.compounds.iter().flatten() {
                let mut given = self.arm(&arm.select, &[], env);
                for (field, is_counter) in given.fields.iter_mut().zip(&mut counters) {
                    if field.sort == ColumnSort::Counted {
                        *is_counter = true;
                        field.term.value = Value::NONE.or_null(field.term.value.null);
                    }
                }
                seeds = self.compound(seeds, arm.operator, given);
            }
            if !self
                .recursions
                .pop()
                .is_some_and(|recursion| recursion.is_read)
            {
                return self.limited(seeds, select, env);
            }
            let mut is_settled = true;
            for (index, (seed, row)) in seeds.fields.iter_mut().zip(&mut rows.fields).enumerate() {
                let earlier = before.fields[index].term.value;
                let grown = seed.term.value.union(earlier);
                seed.term.value = if round < 2 {
                    grown
                } else {
                    grown.widened(earlier)
                };
                let mut value = seed.term.value;
                if counters[index] {
                    let distance = MAX_ROWS * MAX_STEP;
                    value = value
                        .union(arithmetic::add(value, Value::integers(-distance, distance)))
                        .blended();
                }
                is_settled &= value == row.term.value && seed.term.json == row.term.json;
                row.term = seed.term.clone().valued(value);
            }
            self.lost |= round > 64;
            if is_settled || self.lost {
                break;
            }
        }
        self.limited(rows, select, env)
    }
}
