//! Calls, and among them those that read many rows: aggregates and window functions.

use sqlite3_parser::ast::{
    Expr, FrameBound, FrameExclude, FunctionCallOrder, Over, SortedColumn, Window,
};
use toolwright_plan::Kind;

use super::narrow::Outcome;
use super::params::{Route, Term, Weight};
use super::scope::{Aggregated, NameScope};
use super::value::{INTEGERS, MAX_ROWS, Value};
use super::{Inference, json};
use crate::engine::sqlite::analyser::tokens::unquote;

fn is_aggregate(name: &str, arguments: usize) -> bool {
    matches!(
        name,
        "avg" | "count" | "group_concat" | "string_agg" | "sum" | "total" | "median"
    ) || ["json_group_", "jsonb_group_", "percentile"]
        .iter()
        .any(|family| name.starts_with(family))
        || matches!((name, arguments), ("min" | "max", 1))
}

impl<'a> Inference<'a> {
    pub fn call(&mut self, call: &'a Expr<'a>, scope: &NameScope<'_, 'a>) -> Term<'a> {
        let (name, arguments, order, tail): (_, &[Expr], &[SortedColumn], _) = match call {
            Expr::FunctionCall {
                name,
                args,
                order_by: Some(FunctionCallOrder::SortList(order)),
                filter_over,
                ..
            } => (name, args.unwrap_or_default(), order, filter_over),
            Expr::FunctionCall {
                name,
                args,
                filter_over,
                ..
            } => (name, args.unwrap_or_default(), &[], filter_over),
            Expr::FunctionCallStar { name, filter_over } => (name, &[], &[], filter_over),
            _ => return Value::UNKNOWN.into(),
        };
        let name = unquote(name.0).to_ascii_lowercase();
        let (filter, over) = tail
            .as_ref()
            .map_or((None, None), |tail| (tail.filter_clause, tail.over_clause));
        if over.is_none() && !is_aggregate(&name, arguments.len()) {
            return self.scalar(&name, arguments, scope);
        }

        // The arguments are read in other rows, of which an enclosing CASE has established nothing.
        let assumed: Vec<_> = scope.chain().map(|scope| scope.assumed.take()).collect();
        let uses: Vec<_> = scope.chain().map(|scope| scope.uses.get()).collect();
        let (bare_uses, may_be_empty) = (scope.bare_uses.get(), scope.group_may_be_empty.get());
        scope.group_may_be_empty.set(may_be_empty && over.is_some());
        if let Some(filter) = filter.filter(|_| self.follows_json) {
            let facts = self.facts(filter, Outcome::True, scope);
            scope.assumed.borrow_mut().extend(facts);
        }
        let terms: Vec<_> = arguments
            .iter()
            .map(|argument| self.expr(argument, scope))
            .collect();
        filter
            .into_iter()
            .for_each(|filter| _ = self.condition(filter, scope));
        order
            .iter()
            .for_each(|sorted| _ = self.expr(&sorted.expr, scope));
        scope.group_may_be_empty.set(may_be_empty);

        let has_row = match over {
            Some(Over::Window(window)) => self.window(window, scope),
            Some(Over::Name(name)) => {
                let mut named = scope
                    .windows
                    .iter()
                    .filter(|named| unquote(named.name.0).eq_ignore_ascii_case(&unquote(name.0)));
                named.all(|named| holds_current_row(&named.window))
            }
            None => {
                // An aggregate belongs to the innermost query whose columns it names.
                let owner = scope
                    .chain()
                    .zip(uses)
                    .position(|(scope, before)| scope.uses.get() > before)
                    .unwrap_or(0);
                let certainty = if owner == 0 {
                    Aggregated::Yes
                } else {
                    Aggregated::Perhaps
                };
                for scope in scope.chain().take(owner + 1) {
                    scope.aggregated.set(scope.aggregated.get().max(certainty));
                }
                scope.bare_uses.set(bare_uses);
                owner == 0 && scope.grouped
            }
        };
        scope
            .chain()
            .zip(assumed)
            .for_each(|(scope, assumed)| *scope.assumed.borrow_mut() = assumed);
        let json = self.json(|| json::of_call(&name, arguments, &terms));
        let mut term = self.over_rows(&name, terms, has_row && filter.is_none());
        term.json = json.or(term.json);
        term.origin = None;
        term
    }

    /// Follows a window's expressions, and tells whether its frame always has a row.
    pub fn window(&mut self, window: &'a Window<'a>, scope: &NameScope<'_, 'a>) -> bool {
        let order = window
            .order_by
            .unwrap_or_default()
            .iter()
            .map(|sorted| &sorted.expr);
        for key in window.partition_by.unwrap_or_default().iter().chain(order) {
            self.expr(key, scope);
        }
        for bound in window
            .frame_clause
            .iter()
            .flat_map(|frame| std::iter::once(&frame.start).chain(&frame.end))
        {
            if let FrameBound::Preceding(offset) | FrameBound::Following(offset) = bound {
                self.operand(offset, Kind::I64, Weight::Context, scope);
            }
        }
        holds_current_row(window)
    }

    fn over_rows(&mut self, name: &str, terms: Vec<Term<'a>>, has_row: bool) -> Term<'a> {
        let mut terms = terms.into_iter();
        let first = terms.next().unwrap_or(Value::INTEGER.into());
        let second = terms.next();
        let has_value = has_row && !first.value.null;
        let expected = match name {
            "ntile" => Some((&first, Kind::I64)),
            "sum" | "total" | "avg" => Some((&first, Kind::Float)),
            "lag" | "lead" | "nth_value" => second.as_ref().zip(Some(Kind::I64)),
            "group_concat" | "string_agg" => second.as_ref().zip(Some(Kind::String)),
            _ => None,
        };
        if let Some((term, kind)) = expected {
            let weight = if kind == Kind::Float {
                Weight::Guess
            } else {
                Weight::Firm
            };
            self.params.expect(term, kind, weight);
        }
        let value = match name {
            "count" => Value::integers(has_value.into(), MAX_ROWS),
            "row_number" | "rank" | "dense_rank" | "ntile" => Value::integers(1, MAX_ROWS),
            "percent_rank" | "cume_dist" => Value::reals(0.0, 1.0),
            "sum" => sum(first.value).or_null(!has_value),
            "total" => real_sum(first.value),
            "avg" => real_sum(first.value).or_null(!has_value),
            "group_concat" | "string_agg" => Value::TEXT.or_null(!has_value),
            "json_group_array" | "json_group_object" => Value::TEXT,
            "jsonb_group_array" | "jsonb_group_object" => Value::BLOB,
            "min" | "max" | "first_value" | "last_value" => {
                return first.routed(Route::Alternative).or_null(!has_row);
            }
            "nth_value" => return first.routed(Route::Alternative).or_null(true),
            "lag" | "lead" => {
                return self.any_of(vec![first, terms.next().unwrap_or(Value::NULL.into())]);
            }
            _ => Value::UNKNOWN,
        };
        Term {
            rounded: matches!(name, "sum" | "total") && first.is_whole(),
            ..value.into()
        }
    }
}

fn holds_current_row(window: &Window) -> bool {
    window.frame_clause.as_ref().is_none_or(|frame| {
        !matches!(frame.start, FrameBound::Following(_))
            && !matches!(frame.end, Some(FrameBound::Preceding(_)))
            && !matches!(
                frame.exclude,
                Some(FrameExclude::CurrentRow | FrameExclude::Group)
            )
    })
}

/// A sum of integers is an integer, since SQLite fails the statement when it overflows.
fn sum(value: Value) -> Value {
    let number = value.numeric();
    let integer = number.integer.map(|(least, greatest)| {
        (
            (least * MAX_ROWS).clamp(INTEGERS.0, least),
            (greatest * MAX_ROWS).clamp(greatest, INTEGERS.1),
        )
    });
    let integers = Value {
        integer,
        ..Value::NONE
    };
    if number.real.is_some() {
        integers.union(real_sum(value).real_by_overflow(number.real_is_overflow))
    } else {
        integers
    }
}

/// Infinities can cancel, which gives NaN.
fn real_sum(value: Value) -> Value {
    let limit = value.magnitude() * MAX_ROWS as f64;
    Value::reals(-limit, limit).or_null(value.magnitude().is_infinite())
}
