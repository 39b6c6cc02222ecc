//! What a condition tells about columns: that they are not NULL, and between which numbers they lie.

use sqlite3_parser::ast::{Expr, LikeOperator, Literal, Operator, UnaryOperator};

use super::Inference;
use super::scope::{ColumnIndex, NameScope, Reference};
use super::value::{REALS, Value};

/// A column is not NULL, and within `bounds` if it is a number.
#[derive(Clone, Copy)]
pub(super) struct ColumnFact {
    pub place: ColumnIndex,
    bounds: (f64, f64),
    /// Whether it is also taken to show that the column's table has a row.
    pub shows_row: bool,
}

impl ColumnFact {
    pub fn present(place: ColumnIndex) -> Self {
        Self {
            place,
            bounds: REALS,
            shows_row: false,
        }
    }

    pub fn apply(&self, value: Value) -> Value {
        value.not_null().within(self.bounds.0, self.bounds.1)
    }
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Outcome {
    True,
    False,
    FalseOrNull,
}

impl<'a> Inference<'a> {
    /// What follows from `condition` having this outcome.
    pub fn facts(
        &self,
        condition: &Expr<'a>,
        outcome: Outcome,
        scope: &NameScope<'_, 'a>,
    ) -> Vec<ColumnFact> {
        // SQLite may compute a subquery's column anew at each use, so a random one differs from the one tested.
        if self.met_random {
            return Vec::new();
        }
        let mut facts = scope.facts(condition, outcome);
        // This is true outside nested rows too, but there it would change a released program's `Option<T>` to `T`.
        for fact in &mut facts {
            fact.shows_row = self.follows_json;
        }
        facts
    }
}

impl<'a> NameScope<'_, 'a> {
    /// Keeps only the rows for which `fact` holds. Its table is then present in all of them.
    pub fn establish(&mut self, fact: ColumnFact) {
        self.sources[fact.place.0].may_be_absent = false;
        let value = &mut self.sources[fact.place.0].fields[fact.place.1].term.value;
        *value = fact.apply(*value);
    }

    fn facts(&self, condition: &Expr<'a>, outcome: Outcome) -> Vec<ColumnFact> {
        use Outcome::{False, FalseOrNull, True};
        let both = |a, b| [self.facts(a, outcome), self.facts(b, outcome)].concat();
        match (condition, outcome) {
            (Expr::Parenthesized(inner), _) if inner.len() == 1 => self.facts(&inner[0], outcome),
            (Expr::Binary(a, Operator::And, b), True)
            | (Expr::Binary(a, Operator::Or, b), False | FalseOrNull) => both(a, b),
            (Expr::Binary(a, Operator::And | Operator::Or, b), _) => {
                let (a, b) = (self.facts(a, outcome), self.facts(b, outcome));
                let shared = a
                    .iter()
                    .filter(|fact| b.iter().any(|other| other.place == fact.place));
                shared.map(|fact| ColumnFact::present(fact.place)).collect()
            }
            (Expr::Unary(UnaryOperator::Not, inner), True) => self.facts(inner, False),
            (Expr::Unary(UnaryOperator::Not, inner), False) => self.facts(inner, True),
            (
                Expr::NotNull(tested)
                | Expr::Binary(tested, Operator::IsNot, Expr::Literal(Literal::Null)),
                True,
            )
            | (
                Expr::IsNull(tested)
                | Expr::Binary(tested, Operator::Is, Expr::Literal(Literal::Null)),
                False | FalseOrNull,
            ) => self.operands(tested),
            (_, FalseOrNull) => Vec::new(),
            // An empty list makes NOT IN true even of NULL, so only a match tells anything.
            (
                Expr::InList { lhs, not, .. }
                | Expr::InSelect { lhs, not, .. }
                | Expr::InTable { lhs, not, .. },
                _,
            ) => {
                if *not == (outcome == False) {
                    self.operands(lhs)
                } else {
                    Vec::new()
                }
            }
            (
                Expr::Between {
                    lhs,
                    not: false,
                    start,
                    end,
                },
                True,
            ) => [
                self.compared(lhs, Operator::GreaterEquals, start),
                self.compared(lhs, Operator::LessEquals, end),
            ]
            .concat(),
            (Expr::Binary(a, operator, b), True) if passes_null(*operator) => {
                self.compared(a, *operator, b)
            }
            _ => self.operands(condition),
        }
    }

    fn compared(&self, a: &Expr<'a>, operator: Operator, b: &Expr<'a>) -> Vec<ColumnFact> {
        let mut facts = [self.operands(a), self.operands(b)].concat();
        if let (Some(place), Expr::Literal(Literal::Numeric(number))) = (self.place(a), b)
            && let Ok(number) = number.parse::<i32>().map(f64::from)
        {
            let bounds = match operator {
                Operator::Equals => (number, number),
                Operator::Greater => (number.next_up(), REALS.1),
                Operator::GreaterEquals => (number, REALS.1),
                Operator::Less => (REALS.0, number.next_down()),
                Operator::LessEquals => (REALS.0, number),
                _ => REALS,
            };
            facts.push(ColumnFact {
                bounds,
                ..ColumnFact::present(place)
            });
        }
        facts
    }

    /// The one column of this scope that `expr` names.
    pub fn place(&self, expr: &Expr<'a>) -> Option<ColumnIndex> {
        match self.find(&Reference::of(expr)?)[..] {
            [place] => Some(place),
            _ => None,
        }
    }

    /// The columns without which `expr` is NULL.
    fn operands(&self, expr: &Expr<'a>) -> Vec<ColumnFact> {
        const PASS_NULL: [&str; 14] = [
            "abs",
            "date",
            "datetime",
            "instr",
            "julianday",
            "length",
            "lower",
            "ltrim",
            "replace",
            "round",
            "rtrim",
            "substr",
            "trim",
            "upper",
        ];
        match expr {
            Expr::Parenthesized(inner) if inner.len() == 1 => self.operands(&inner[0]),
            Expr::Binary(a, operator, b) if passes_null(*operator) => {
                [self.operands(a), self.operands(b)].concat()
            }
            Expr::Like {
                lhs,
                op: LikeOperator::Like | LikeOperator::Glob,
                rhs,
                ..
            } => [self.operands(lhs), self.operands(rhs)].concat(),
            Expr::Unary(_, inner)
            | Expr::Collate(inner, _)
            | Expr::Cast { expr: inner, .. }
            | Expr::Between { lhs: inner, .. } => self.operands(inner),
            Expr::FunctionCall {
                name,
                args: Some([first, rest @ ..]),
                ..
            } => match rest.first() {
                Some(time) if name.0.eq_ignore_ascii_case("strftime") => self.operands(time),
                _ if PASS_NULL
                    .iter()
                    .any(|known| name.0.eq_ignore_ascii_case(known)) =>
                {
                    self.operands(first)
                }
                _ => Vec::new(),
            },
            _ => self
                .place(expr)
                .map(ColumnFact::present)
                .into_iter()
                .collect(),
        }
    }
}

fn passes_null(operator: Operator) -> bool {
    !matches!(
        operator,
        Operator::And | Operator::Or | Operator::Is | Operator::IsNot
    )
}
