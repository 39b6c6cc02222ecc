//! The term of an expression.

use sqlite3_parser::ast::{Expr, LikeOperator, Literal, Operator, UnaryOperator};
use toolwright_plan::Kind;

use super::narrow::Outcome;
use super::params::{ParamHint, Route, Term, Weight};
use super::scope::{NameScope, Reference, RelationColumn};
use super::value::Value;
use super::{Inference, arithmetic, declared, json};

impl<'a> Inference<'a> {
    pub fn expr(&mut self, expr: &'a Expr<'a>, scope: &NameScope<'_, 'a>) -> Term<'a> {
        let mut term = self.nested(Value::UNKNOWN.into(), |walk| walk.term(expr, scope));
        // Only a table's column and a cast have an affinity, and only these forms pass one on.
        term.lacks_affinity |= !matches!(
            expr,
            Expr::Id(_)
                | Expr::Name(_)
                | Expr::Qualified(..)
                | Expr::DoublyQualified(..)
                | Expr::Parenthesized(_)
                | Expr::Subquery(_)
                | Expr::Collate(..)
                | Expr::Cast { .. }
        );
        term
    }

    /// An expression that is taken as true or false.
    pub fn condition(&mut self, expr: &'a Expr<'a>, scope: &NameScope<'_, 'a>) -> Value {
        self.operand(expr, Kind::Boolean, Weight::Guess, scope)
    }

    /// An expression in a place that wants `kind`.
    pub fn operand(
        &mut self,
        expr: &'a Expr<'a>,
        kind: Kind,
        weight: Weight,
        scope: &NameScope<'_, 'a>,
    ) -> Value {
        let term = self.expr(expr, scope);
        self.params.expect(&term, kind, weight);
        term.value
    }

    /// The parts of a row value, or the one of any other expression.
    pub fn row(&mut self, expr: &'a Expr<'a>, scope: &NameScope<'_, 'a>) -> Vec<Term<'a>> {
        match expr {
            Expr::Parenthesized(inner) if inner.len() == 1 => self.row(&inner[0], scope),
            Expr::Parenthesized(parts) => parts.iter().map(|part| self.expr(part, scope)).collect(),
            Expr::Subquery(select) => {
                let result = self.select(select, scope.env());
                result
                    .fields
                    .into_iter()
                    .map(|field| field.term.or_null(!result.has_row))
                    .collect()
            }
            _ => vec![self.expr(expr, scope)],
        }
    }

    fn term(&mut self, expr: &'a Expr<'a>, scope: &NameScope<'_, 'a>) -> Term<'a> {
        match expr {
            Expr::Literal(literal) => {
                let rounded = matches!(literal, Literal::Numeric(text) if text.parse().is_ok_and(|real: f64| real.fract() == 0.0));
                Term {
                    rounded,
                    json: self.json(|| json::of_literal(literal)),
                    ..Term::weighted(constant(literal), Weight::Guess)
                }
            }
            Expr::Variable(name) => Term::parameter(name.trim_start_matches(':')),
            Expr::Id(_) | Expr::Name(_) | Expr::Qualified(..) | Expr::DoublyQualified(..) => {
                self.column(expr, scope)
            }
            Expr::Parenthesized(_) | Expr::Subquery(_) => {
                self.row(expr, scope).pop().unwrap_or(Value::UNKNOWN.into())
            }
            Expr::Collate(inner, _) | Expr::Unary(UnaryOperator::Positive, inner) => {
                self.expr(inner, scope)
            }
            Expr::Unary(UnaryOperator::Not, inner) => truth(self.condition(inner, scope).null),
            Expr::Unary(UnaryOperator::BitwiseNot, inner) => Value::INTEGER
                .or_null(self.operand(inner, Kind::I64, Weight::Firm, scope).null)
                .into(),
            Expr::Unary(UnaryOperator::Negative, inner) => {
                let (zero, term) = (
                    Term::weighted(Value::integers(0, 0), Weight::Guess),
                    self.expr(inner, scope),
                );
                self.calculate(zero, Operator::Subtract, arithmetic::subtract, term)
            }
            Expr::Binary(a, operator, b) => self.binary(a, *operator, b, scope),
            Expr::IsNull(tested) | Expr::NotNull(tested) => {
                let term = self.expr(tested, scope);
                self.params.provide_for(&term);
                truth(false)
            }
            Expr::Between {
                lhs, start, end, ..
            } => {
                let [tested, start, end] = [lhs, start, end].map(|part| self.row(part, scope));
                truth(self.compare(&tested, &start) | self.compare(&tested, &end))
            }
            Expr::InList { .. } | Expr::InSelect { .. } | Expr::InTable { .. } => {
                self.membership(expr, scope)
            }
            Expr::Like {
                lhs,
                op,
                rhs,
                escape,
                ..
            } => {
                let mut null = matches!(op, LikeOperator::Match | LikeOperator::Regexp);
                for part in [lhs, rhs].into_iter().chain(escape) {
                    null |= self.operand(part, Kind::String, Weight::Firm, scope).null;
                }
                truth(null)
            }
            Expr::Exists(select) => {
                self.select(select, scope.env());
                truth(false)
            }
            Expr::Case {
                base,
                when_then_pairs,
                else_expr,
            } => self.case(
                *base,
                when_then_pairs.iter().map(|(when, then)| (when, then)),
                *else_expr,
                scope,
            ),
            Expr::Cast { expr, type_name } => {
                let term = self.expr(expr, scope);
                let Some(name) = type_name else {
                    return Value::UNKNOWN.into();
                };
                let cast = Term {
                    rounded: term.is_whole(),
                    ..declared::cast(term.value, name.name).into()
                };
                self.params.suggest(
                    &term,
                    cast.hint
                        .as_ref()
                        .map(|hint| ParamHint::new(hint.kind.clone(), Weight::Guess))
                        .as_ref(),
                );
                cast.converted_from(&[term])
            }
            Expr::FunctionCall { .. } | Expr::FunctionCallStar { .. } => self.call(expr, scope),
            Expr::Raise(..) => Value::UNKNOWN.into(),
        }
    }

    fn column(&mut self, expr: &'a Expr<'a>, scope: &NameScope<'_, 'a>) -> Term<'a> {
        Reference::of(expr)
            .and_then(|reference| scope.resolve(&reference))
            .unwrap_or_else(|| match expr {
                Expr::Id(id)
                    if ["true", "false"]
                        .iter()
                        .any(|word| id.0.eq_ignore_ascii_case(word)) =>
                {
                    truth(false)
                }
                _ => Value::UNKNOWN.into(),
            })
    }

    fn binary(
        &mut self,
        a: &'a Expr<'a>,
        operator: Operator,
        b: &'a Expr<'a>,
        scope: &NameScope<'_, 'a>,
    ) -> Term<'a> {
        use Operator::*;
        let mut either_null = |kind: Kind, weight| {
            self.operand(a, kind.clone(), weight, scope).null
                | self.operand(b, kind, weight, scope).null
        };
        let operation = match operator {
            Add => arithmetic::add,
            Subtract => arithmetic::subtract,
            Multiply => arithmetic::multiply,
            Divide => arithmetic::divide,
            Modulus => arithmetic::remainder,
            And | Or => return truth(either_null(Kind::Boolean, Weight::Guess)),
            Concat => {
                let parts = [a, b].map(|part| {
                    let term = self.expr(part, scope);
                    self.params.expect(&term, Kind::String, Weight::Guess);
                    term
                });
                let null = parts.iter().any(|part| part.value.null);
                return Term::from(Value::TEXT.or_null(null)).converted_from(&parts);
            }
            BitwiseAnd | BitwiseOr | LeftShift | RightShift => {
                return Value::INTEGER
                    .or_null(either_null(Kind::I64, Weight::Firm))
                    .into();
            }
            ArrowRight | ArrowRightShift => {
                either_null(Kind::String, Weight::Guess);
                if operator == ArrowRightShift {
                    return Value::UNKNOWN.into();
                }
                return Term {
                    json: self.json(|| Some(json::any_json())),
                    ..Value::TEXT.or_null(true).into()
                };
            }
            Is | IsNot => {
                for (a, b) in self.row(a, scope).iter().zip(&self.row(b, scope)) {
                    self.params.compare_with_nulls(a, b);
                }
                return truth(false);
            }
            Equals | NotEquals | Less | LessEquals | Greater | GreaterEquals => {
                let (a, b) = (self.row(a, scope), self.row(b, scope));
                return truth(self.compare(&a, &b));
            }
        };
        let (a, b) = (self.expr(a, scope), self.expr(b, scope));
        if operator == Modulus {
            [&a, &b]
                .into_iter()
                .for_each(|term| self.params.expect(term, Kind::I64, Weight::Context));
        }
        self.calculate(a, operator, operation, b)
    }

    fn calculate(
        &mut self,
        a: Term<'a>,
        operator: Operator,
        operation: fn(Value, Value) -> Value,
        b: Term<'a>,
    ) -> Term<'a> {
        let value = operation(a.value, b.value);
        let scales = matches!(operator, Operator::Multiply | Operator::Divide);
        let is = |term: &Term, kind: Kind| term.hint.as_ref().is_some_and(|hint| hint.kind == kind);
        for (term, other) in [(&a, &b), (&b, &a)] {
            // An integer literal is no reason to refuse a fraction, but an integer column that it is added to is.
            let is_whole = !scales
                && is(other, Kind::I64)
                && other
                    .hint
                    .as_ref()
                    .is_some_and(|hint| hint.weight == Weight::Firm);
            self.params.expect(
                term,
                if is_whole { Kind::I64 } else { Kind::Float },
                Weight::Guess,
            );
        }
        // A factor's own fraction is still open: the place that the result goes to may rule it out.
        let has_fraction = [&a, &b]
            .into_iter()
            .any(|term| is(term, Kind::Float) && !term.is_scaled());
        let has_integer = is(&a, Kind::I64) || is(&b, Kind::I64);
        let mut both = a.union(b).routed(if scales {
            Route::Scaled
        } else {
            Route::Calculated
        });
        let is_whole = has_integer && !has_fraction && !both.is_scaled();
        both.carried
            .retain(|(_, route)| !has_fraction || *route == Route::Converted);
        let weight = both.hint.map_or(Weight::Guess, |hint| hint.weight);
        Term {
            value,
            hint: Some(ParamHint::new(
                if is_whole { Kind::I64 } else { Kind::Float },
                weight,
            )),
            carried: both.carried,
            lacks_affinity: true,
            rounded: both.rounded && operator != Operator::Divide,
            origin: None,
            json: None,
        }
    }

    /// Compares two rows, and tells whether the outcome can be NULL.
    fn compare(&mut self, a: &[Term<'a>], b: &[Term<'a>]) -> bool {
        a.iter().zip(b).for_each(|(a, b)| self.params.compare(a, b));
        a.iter().chain(b).any(|term| term.value.null)
    }

    fn membership(&mut self, expr: &'a Expr<'a>, scope: &NameScope<'_, 'a>) -> Term<'a> {
        let terms = |fields: Vec<RelationColumn<'a>>| {
            fields
                .into_iter()
                .filter(RelationColumn::is_visible)
                .map(|field| field.term)
                .collect()
        };
        let (tested, candidates): (_, Vec<Vec<Term>>) = match expr {
            Expr::InList { lhs, rhs, .. } => (
                lhs,
                rhs.unwrap_or_default()
                    .iter()
                    .map(|item| self.row(item, scope))
                    .collect(),
            ),
            Expr::InSelect { lhs, rhs, .. } => {
                (lhs, vec![terms(self.select(rhs, scope.env()).fields)])
            }
            Expr::InTable { lhs, rhs, args, .. } => (
                lhs,
                vec![terms(
                    self.table_call(rhs, args.unwrap_or_default(), scope).fields,
                )],
            ),
            _ => return Value::UNKNOWN.into(),
        };
        let tested = self.row(tested, scope);
        truth(candidates.iter().fold(false, |null, candidate| {
            self.compare(&tested, candidate) | null
        }))
    }

    /// CASE and `iif`. Each branch is taken with what the conditions before it have established.
    pub fn case(
        &mut self,
        base: Option<&'a Expr<'a>>,
        branches: impl Iterator<Item = (&'a Expr<'a>, &'a Expr<'a>)>,
        otherwise: Option<&'a Expr<'a>>,
        scope: &NameScope<'_, 'a>,
    ) -> Term<'a> {
        let base = base.map(|base| self.row(base, scope));
        let assume = |walk: &Self, when, outcome| {
            let facts = if base.is_none() {
                walk.facts(when, outcome, scope)
            } else {
                Vec::new()
            };
            let mut assumed = scope.assumed.borrow_mut();
            let before = assumed.len();
            assumed.extend(facts);
            before
        };
        let outside = scope.assumed.borrow().len();
        let mut results = Vec::new();
        for (when, then) in branches {
            if let Some(base) = &base {
                let when = self.row(when, scope);
                self.compare(base, &when);
            } else {
                self.condition(when, scope);
            }
            let before = assume(self, when, Outcome::True);
            results.push(self.expr(then, scope));
            scope.assumed.borrow_mut().truncate(before);
            assume(self, when, Outcome::FalseOrNull);
        }
        results.push(otherwise.map_or(Value::NULL.into(), |otherwise| self.expr(otherwise, scope)));
        scope.assumed.borrow_mut().truncate(outside);
        self.any_of(results)
    }

    /// One of several terms. A parameter among them is like the others.
    pub fn any_of(&mut self, terms: Vec<Term<'a>>) -> Term<'a> {
        let any = terms
            .into_iter()
            .fold(Term::from(Value::NONE), Term::union)
            .routed(Route::Alternative);
        self.params.suggest(&any, any.hint.as_ref());
        any
    }
}

fn truth<'a>(null: bool) -> Term<'a> {
    Value::BOOLEAN.or_null(null).into()
}

fn constant(literal: &Literal) -> Value {
    match literal {
        Literal::Numeric(text) => arithmetic::literal(text),
        Literal::String(_)
        | Literal::CurrentDate
        | Literal::CurrentTime
        | Literal::CurrentTimestamp => Value::TEXT,
        Literal::Blob(_) => Value::BLOB,
        Literal::Null => Value::NULL,
        Literal::Keyword(_) => Value::UNKNOWN,
    }
}
