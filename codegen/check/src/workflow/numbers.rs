//! Follows numbers through an expression, to keep decimals exact and to refuse a conversion that can lose a cent.

use minijinja::machinery::ast::{self, BinOpKind, CallArg, Expr};
use toolwright_plan::Kind;
use toolwright_plan::judge::{forms, may_be_rounded};
use toolwright_plan::workflow::deferred::Requirement;

use super::inference::{TemplateCheck, range_of};
use super::known::KnownType;
use crate::Diagnostic;

/// The longest template that a hint repeats.
const REPEATED_BYTES: usize = 200;

/// The sorts of number. Where a value may be either of two, it counts as the later one.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum NumberSort {
    /// An integer, or what comes of arithmetic on values of unknown type.
    Plain,
    Float,
    Decimal,
    /// A product of floats, which may be a little less than it should: 19.99 * 100 is 1998.9999999999998.
    Product,
}

impl NumberSort {
    pub fn of(kind: &Kind) -> Option<Self> {
        match kind {
            Kind::Integer(_) => Some(Self::Plain),
            Kind::Float | Kind::Float32 => Some(Self::Float),
            Kind::Decimal => Some(Self::Decimal),
            _ => None,
        }
    }

    /// The sort of a value that is `one` or `other`. A product is remembered even if the other is no number.
    pub fn either(one: Option<Self>, other: Option<Self>) -> Option<Self> {
        let later = one.max(other);
        later.filter(|later| *later == Self::Product || one.is_some() && other.is_some())
    }
}

/// The result of arithmetic that passed the check, and is not known to be on integers, texts or lists.
pub(super) fn arithmetic<'a>(
    op: BinOpKind,
    left: &KnownType<'a>,
    right: &KnownType<'a>,
) -> KnownType<'a> {
    let has = |number| left.number() == Some(number) || right.number() == Some(number);
    let joins_text = *left.kind == Kind::String || *right.kind == Kind::String;
    let mut result = match op {
        _ if joins_text => KnownType::any(),
        _ if has(NumberSort::Decimal) => Kind::Decimal.into(),
        _ if has(NumberSort::Product) => KnownType::any().with_number(Some(NumberSort::Product)),
        BinOpKind::Mul if has(NumberSort::Float) => {
            KnownType::any().with_number(Some(NumberSort::Product))
        }
        _ if has(NumberSort::Float) => KnownType::any().with_number(Some(NumberSort::Float)),
        BinOpKind::Div => KnownType::any().with_number(Some(NumberSort::Float)),
        // These two also join and repeat texts and lists.
        BinOpKind::Add if left.number().or(right.number()).is_none() => KnownType::any(),
        BinOpKind::Mul if left.number().and(right.number()).is_none() => KnownType::any(),
        _ => KnownType::any().with_number(Some(NumberSort::Plain)),
    };
    if matches!(op, BinOpKind::Mul) && !joins_text && !has(NumberSort::Decimal) {
        for operand in [left, right] {
            result
                .factors
                .extend(operand.origin.iter().chain(&operand.factors).cloned());
        }
    }
    // Arithmetic on null fails the run.
    result.certain(true)
}

/// A number of the same sort as `operand`, such as its negation.
pub(super) fn like<'a>(operand: &KnownType<'a>) -> KnownType<'a> {
    match operand.number() {
        Some(NumberSort::Decimal) => Kind::Decimal.into(),
        number => KnownType::any().with_number(number).certain(true),
    }
}

/// The fault of an operand that stands beside a decimal.
pub(super) fn beside_decimal(
    op: BinOpKind,
    operand: &Expr<'_>,
    known: &KnownType<'_>,
) -> Option<Diagnostic> {
    if let Expr::Const(constant) = operand
        && let Ok(serde_json::Value::Number(number)) = serde_json::to_value(&constant.value)
        && may_be_rounded(&number)
    {
        let fault = Diagnostic::error("a number with over 15 digits is rounded when it is read");
        return Some(fault.help("put it in quotes, as in `'0.1234567890123456789' | decimal`"));
    }
    let is_ambiguous =
        matches!(op, BinOpKind::Add) && *known.kind == Kind::String && !has_words(operand);
    is_ambiguous.then(|| {
        Diagnostic::error("`+` of a decimal and a string could add them or join them")
            .help("to add, convert the string with `| decimal`; to join, write `~`")
    })
}

/// Whether the text that `expr` gives is sure not to be a number, as in `'$' + name`.
fn has_words(expr: &Expr<'_>) -> bool {
    match expr {
        Expr::Const(constant) => constant
            .value
            .as_str()
            .is_some_and(|text| forms::decimal(text.trim()).is_none()),
        Expr::BinOp(binary) => {
            matches!(binary.op, BinOpKind::Add | BinOpKind::Concat)
                && (has_words(&binary.left) || has_words(&binary.right))
        }
        _ => false,
    }
}

impl<'s, 'a> TemplateCheck<'s, 'a, '_> {
    /// The result of `int`, `float` or `decimal`.
    pub fn conversion(&mut self, filter: &ast::Filter<'s>, input: &KnownType<'a>) -> KnownType<'a> {
        let place = self.place_of(filter.name);
        let is_product = input.number() == Some(NumberSort::Product);
        let result: KnownType<'_> = match filter.name {
            "int" if is_product => {
                let fault = Diagnostic::error(
                    "`int` cuts off a product of floats, so 19.99 * 100 can become 1998",
                );
                return self.fault(fault.help(self.exact_way()), place);
            }
            "int" => {
                if let Some((first, others)) = input.factors.split_first() {
                    let mut factor = KnownType::any();
                    factor.origin = Some(first.clone());
                    self.expect(&factor, place, || {
                        Requirement::ExactProduct(others.to_vec())
                    });
                }
                Kind::I64.into()
            }
            "decimal" => Kind::Decimal.into(),
            _ => {
                if input.number() == Some(NumberSort::Decimal) && filter.args.is_empty() {
                    let before = self.text[..place.start]
                        .trim_end()
                        .trim_end_matches('|')
                        .trim_end();
                    self.decimals_made_floats.push(before.len()..place.end);
                }
                KnownType::from(Kind::Float).with_number(is_product.then_some(NumberSort::Product))
            }
        };
        let has_default = matches!(filter.args.first(), Some(CallArg::Pos(_)))
            || filter
                .args
                .iter()
                .any(|argument| matches!(argument, CallArg::Kwarg("default", _)));
        result.or_null(input.may_be_null() && !has_default)
    }

    /// What to write in the place of `| int` of a product of floats.
    fn exact_way(&self) -> String {
        let round = "write `| round | int` for the nearest integer, or `| round(0, 'floor') | int` to round down";
        if self.decimals_made_floats.is_empty() {
            return round.to_owned();
        }
        if self.text.len() > REPEATED_BYTES {
            return format!("a decimal is exact without `| float`; else {round}");
        }
        let mut cuts = self.decimals_made_floats.clone();
        cuts.sort_by_key(|cut| std::cmp::Reverse(cut.start));
        let mut exact = self.text.to_string();
        for cut in cuts {
            exact.replace_range(cut, "");
        }
        format!(
            "a decimal is exact without `| float`, so write `{}`",
            exact.trim()
        )
    }

    /// Refuses a test that only an integer can pass, since it would be false of every decimal.
    pub fn integer_test(&mut self, test: &ast::Test<'s>, operand: &KnownType<'a>) {
        if operand.number() == Some(NumberSort::Decimal)
            && matches!(test.name, "odd" | "even" | "divisibleby")
        {
            let fault = Diagnostic::error(format!(
                "`{}` takes an integer, and this is a decimal",
                test.name
            ));
            self.fault(
                fault.help("use `%`, as in `amount % 2 == 0`"),
                range_of(&test.expr),
            );
        }
    }
}
