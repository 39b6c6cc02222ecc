//! Arithmetic and comparisons where a decimal or a numeral takes part. All others are left to minijinja.

use std::cmp::Ordering;

use minijinja::machinery::Instruction;
use minijinja::value::ValueKind;
use minijinja::{Environment, Error, State, Value, tests};

use super::decimal::{self, Operator};
use super::number_filters::without_noise;
use super::numeral;
use super::template::{as_text, invalid, is_null};
use crate::flow::workflow::engine::budget::BYTES_PER_FUEL;

/// A variable that is true in a template with `has_untyped_operands`. No template can name it.
pub(super) const UNTYPED: &str = "#untyped";

const NEGATE: &str = "#neg";
const POWER: &str = "#**";
const BINARY: [(&str, Operator); 6] = [
    ("#+", Operator::Add),
    ("#-", Operator::Subtract),
    ("#*", Operator::Multiply),
    ("#/", Operator::Divide),
    ("#//", Operator::DivideWhole),
    ("#%", Operator::Remainder),
];

/// How many operands an arithmetic instruction takes, and the filter that gets them first.
///
/// That filter gives a list for the stack: see [`on_stack`].
pub(super) fn exact_form(instruction: &Instruction<'_>) -> Option<(usize, &'static str)> {
    Some(match instruction {
        Instruction::Neg => (1, NEGATE),
        Instruction::Add => (2, "#+"),
        Instruction::Sub => (2, "#-"),
        Instruction::Mul => (2, "#*"),
        Instruction::Div => (2, "#/"),
        Instruction::IntDiv => (2, "#//"),
        Instruction::Rem => (2, "#%"),
        Instruction::Pow => (2, POWER),
        _ => return None,
    })
}

pub(super) fn add(environment: &mut Environment<'static>) {
    for (name, operator) in BINARY {
        environment.add_filter(
            name,
            move |state: &State<'_, '_>, left: Value, right: Value| {
                // `price * 100 // 1` cuts off as `int` does.
                let cuts = matches!(operator, Operator::DivideWhole | Operator::Remainder);
                let left = if cuts { without_noise(&left) } else { left };
                Ok::<_, Error>(on_stack(
                    binary(state, operator, &left, &right)?,
                    [left, right],
                ))
            },
        );
    }
    environment.add_filter(POWER, |base: Value, exponent: Value| {
        on_stack(None, [base, exponent])
    });
    environment.add_filter(NEGATE, |state: &State<'_, '_>, operand: Value| {
        Ok::<_, Error>(on_stack(
            binary(state, Operator::Subtract, &0.into(), &operand)?,
            [operand],
        ))
    });
    for (names, holds) in [
        ("lt lessthan <", Ordering::is_lt as fn(_) -> _),
        ("le <=", Ordering::is_le),
        ("gt greaterthan >", Ordering::is_gt),
        ("ge >=", Ordering::is_ge),
    ] {
        let test = move |a: Value, b: Value| {
            let mut both = [a, b];
            Ok::<_, Error>(have_order(&mut both)? && holds(both[0].cmp(&both[1])))
        };
        names
            .split(' ')
            .for_each(|name| environment.add_test(name, test));
    }
    for (names, wanted) in [("eq equalto ==", true), ("ne !=", false)] {
        let test = move |a: Value, b: Value| {
            let mut both = [a, b];
            align_for_equality(&mut both);
            (both[0] == both[1]) == wanted
        };
        names
            .split(' ')
            .for_each(|name| environment.add_test(name, test));
    }
    environment.add_test(
        "in",
        |state: &State<'_, '_>, mut part: Value, mut all: Value| {
            align_with_items(&mut part, &mut all);
            tests::is_in(state, &part, &all)
        },
    );
    environment.add_test("number", |value: &Value| {
        decimal::of(value).is_some() || tests::is_number(&numeral::nearest(value))
    });
    environment.add_test("float", |value: &Value| {
        tests::is_float(&numeral::nearest(value))
    });
    environment.add_test("odd", |value: &Value| {
        tests::is_odd(numeral::nearest(value))
    });
    environment.add_test("even", |value: &Value| {
        tests::is_even(numeral::nearest(value))
    });
    environment.add_test("divisibleby", |value: &Value, divisor: &Value| {
        tests::is_divisibleby(&numeral::nearest(value), &numeral::nearest(divisor))
    });
}

/// What goes back on the stack, from the top down: whether there is a `result`, and then the operands. A result
/// takes the place of them all. Without one, minijinja computes, with the floats of any numerals.
fn on_stack<const N: usize>(result: Option<Value>, operands: [Value; N]) -> Value {
    let has_result = Value::from(result.is_some());
    let operands = operands
        .into_iter()
        .rev()
        .map(|operand| result.clone().unwrap_or_else(|| numeral::nearest(&operand)));
    [has_result].into_iter().chain(operands).collect()
}

/// `left operator right`, if one of them is a decimal.
pub(super) fn binary(
    state: &State<'_, '_>,
    operator: Operator,
    left: &Value,
    right: &Value,
) -> Result<Option<Value>, Error> {
    if decimal::of(left).or(decimal::of(right)).is_none() {
        let is_spelled = |value| is_number_as_text(state, value);
        let is_mistaken = match operator {
            Operator::Add => {
                (is_spelled(left) || is_spelled(right))
                    && decimal::spelled(left)
                        .and(decimal::spelled(right))
                        .is_some()
            }
            Operator::Multiply => is_spelled(left) || is_spelled(right),
            _ => false,
        };
        // minijinja would make `"5" * 2` into `"55"`.
        if is_mistaken {
            return Err(invalid(
                "this number is a string: convert it with `| decimal`, or join texts with `~`"
                    .into(),
            ));
        }
        return Ok(None);
    }
    if let Some((a, b)) = decimal::converted(left).zip(decimal::converted(right)) {
        return Ok(Some(decimal::to_value(decimal::apply(
            state, operator, &a, &b,
        )?)));
    }
    let other = if decimal::of(left).is_some() {
        right
    } else {
        left
    };
    if operator == Operator::Add && other.as_str().is_some() {
        let joined = format!("{}{}", as_text(state, left)?, as_text(state, right)?);
        state.consume_fuel((joined.len() / BYTES_PER_FUEL) as u64)?;
        return Ok(Some(joined.into()));
    }
    Err(invalid(format!(
        "there is no arithmetic on a decimal and {}",
        noun(other)
    )))
}

/// Whether `value` is a string that is likely to stand for a number, as the amounts of many APIs do.
///
/// Where its type is unknown, any number counts. A declared string of digits alone may well be a code.
fn is_number_as_text(state: &State<'_, '_>, value: &Value) -> bool {
    decimal::spelled(value).is_some_and(|number| {
        number.scale() > 0 || state.lookup(UNTYPED).is_some_and(|flag| flag.is_true())
    })
}

/// If one of `values` is a decimal, makes decimals of all that are numbers or spell one, so that they compare by value.
pub(super) fn align(values: &mut [Value]) {
    if values.iter().any(|value| decimal::of(value).is_some()) {
        make_decimals(values);
    }
    align_numerals(values);
}

/// Makes the numerals among `values` fit to be compared with the rest, and says whether there were any.
///
/// Long ones compare by all of their digits with each other and with integers. Beside a float they are floats.
pub(super) fn align_numerals(values: &mut [Value]) -> bool {
    if values.iter().all(|value| numeral::of(value).is_none()) {
        return false;
    }
    if values
        .iter()
        .all(|value| is_null(value) || value.is_integer() || numeral::long(value).is_some())
    {
        return make_decimals(values);
    }
    for value in values {
        *value = numeral::nearest(value);
    }
    true
}

/// Prepares two values for `==`. minijinja would tell a list with `1.10` from one with `1.1`, so lists that are equal
/// by value are made identical.
pub(super) fn align_for_equality(both: &mut [Value]) {
    // Where its type is not known, the decimal `0.00` is a string. No one asks whether a string is the number 0.
    let is_amount =
        |value: &Value| decimal::spelled(value).is_some_and(|number| number.scale() > 0);
    if both.iter().any(Value::is_number) && both.iter().any(is_amount) {
        make_decimals(both);
    }
    align(both);
    if let [a, b] = both
        && (numeral::occurs_in(a) || numeral::occurs_in(b))
        && are_equal(a, b)
    {
        *a = b.clone();
    }
}

/// `a == b`, with numerals compared by value at any depth.
fn are_equal(a: &Value, b: &Value) -> bool {
    match (a.kind(), b.kind()) {
        (ValueKind::Seq, ValueKind::Seq) | (ValueKind::Map, ValueKind::Map)
            if a.len() == b.len() =>
        {
            let pairs = a.as_object().and_then(|parts| parts.try_iter_pairs());
            pairs.into_iter().flatten().all(|(key, ours)| {
                b.get_item(&key)
                    .is_ok_and(|theirs| are_equal(&ours, &theirs))
            })
        }
        _ => {
            let mut both = [a.clone(), b.clone()];
            align_numerals(&mut both);
            both[0] == both[1]
        }
    }
}

/// Prepares values to be ordered by their numeric value, and says whether it has changed any. Strings count as numbers
/// if all of them spell one, and one has a decimal point.
pub(super) fn align_for_order(values: &mut [Value]) -> bool {
    let known = || values.iter().filter(|value| !is_null(value));
    let are_amounts = known().all(|value| decimal::spelled(value).is_some())
        && known().any(|value| value.as_str().is_some_and(|text| text.contains('.')));
    if are_amounts || known().any(|value| decimal::of(value).is_some()) {
        return make_decimals(values);
    }
    align_numerals(values)
}

fn make_decimals(values: &mut [Value]) -> bool {
    let mut is_changed = false;
    for value in values
        .iter_mut()
        .filter(|value| decimal::of(value).is_none())
    {
        if let Some(number) = decimal::converted(value) {
            *value = decimal::to_value(number);
            is_changed = true;
        }
    }
    is_changed
}

/// Prepares the operands of `part in all`, so that numbers are found by their value.
pub(super) fn align_with_items(part: &mut Value, all: &mut Value) {
    if !matches!(all.kind(), ValueKind::Seq | ValueKind::Iterable) {
        return;
    }
    let items = || all.try_iter().into_iter().flatten();
    if decimal::of(part).is_none() && items().all(|item| decimal::of(&item).is_none()) {
        if (numeral::occurs_in(part) || numeral::occurs_in(all))
            && let Some(same) = items().find(|item| are_equal(item, part))
        {
            *part = same;
        }
        return;
    }
    let mut values: Vec<_> = items().chain([part.clone()]).collect();
    align(&mut values);
    *part = values.pop().unwrap_or_default();
    *all = values.into();
}

/// Whether `<` and `>` can be true of the two, as they cannot of null. It makes them ready to be compared.
pub(super) fn have_order(both: &mut [Value]) -> Result<bool, Error> {
    align_for_order(both);
    let [a, b] = &*both else { return Ok(false) };
    if is_null(a) || is_null(b) {
        return Ok(false);
    }
    // minijinja would put any number before any string.
    if form(a) != form(b) {
        let (a, b) = (noun(a), noun(b));
        return Err(invalid(format!(
            "{a} and {b} have no order; convert one with `| decimal` or `| string`"
        )));
    }
    // A decimal's own order has it above every number, so such a balance would cover any amount.
    if [a, b]
        .into_iter()
        .filter_map(decimal::of)
        .any(|number| number.as_str() == "NaN")
    {
        return Err(invalid("NaN has no order".into()));
    }
    Ok(true)
}

/// Values have an order only within one form. A decimal's is `Plain`.
fn form(value: &Value) -> ValueKind {
    match value.kind() {
        ValueKind::Bool => ValueKind::Number,
        ValueKind::Iterable => ValueKind::Seq,
        kind => kind,
    }
}

/// The name of a value's type, for an error message.
fn noun(value: &Value) -> String {
    match value.kind() {
        _ if is_null(value) => "null".to_owned(),
        _ if decimal::of(value).is_some() => "a decimal".to_owned(),
        kind => format!("a {kind}"),
    }
}
