//! Makes a template pay for the whole of each value that it compares, hashes, joins or hands to a filter.
//!
//! minijinja charges a comparison only for the outermost list. But `[a, a]`, nested sixty times, costs
//! nothing to make and for ever to compare, so each such instruction first has its operands weighed.
//! Lists that operators make are made whole at once, since a lazy one would do its work unpaid each time it is read.

use std::ops::Range;

use minijinja::machinery::{Instruction, Instructions, Token, tokenize};
use minijinja::value::{Object, ValueKind};
use minijinja::{Environment, Error, State, Value};

use super::filters::guard_of;
use super::template::{as_text, invalid, is_null, text_of};
use super::{decimal, numeral, operators, withheld};
use crate::flow::workflow::engine::budget::{BYTES_PER_FUEL, VALUE_DEPTH, too_deep};

// No template can name these, since they are no identifiers.
const WEIGH_ALL: &str = "#all";
const WEIGH_REST: &str = "#rest";
const COMPARE: &str = "#compare";
const LESS: &str = "#less";
const GREATER: &str = "#greater";
const CONCAT: &str = "#concat";
const CONTAINS: &str = "#contains";
const LOOK_UP: &str = "#look_up";
const SLICE: &str = "#slice";
const RANGE: &str = "#range";
const COUNTED: &str = "#counted";
const ASSIGN: &str = "#assign";
const WHOLE: &str = "#whole";
/// A filter that only the compiler sees.
const OPAQUE: &str = "_opaque";

/// Looking at a value is this much cheaper than an instruction.
const VALUES_PER_FUEL: usize = 4;

type Prepare = fn(&State<'_, '_>, &mut [Value]) -> Result<(), Error>;

pub(super) fn add_filters(environment: &mut Environment<'_>) {
    let filters: [(_, Prepare); 12] = [
        (WEIGH_ALL, |state, operands| {
            pay_for(state, operands).map(drop)
        }),
        (WEIGH_REST, |state, operands| weigh_rest(state, operands)),
        (COMPARE, compare),
        (LESS, |state, operands| order(state, operands, [1, 0])),
        (GREATER, |state, operands| order(state, operands, [0, 1])),
        (CONCAT, concat),
        (CONTAINS, contains),
        (LOOK_UP, look_up),
        (SLICE, slice),
        (RANGE, |state, operands| with_counts(state, operands, 0..3)),
        (COUNTED, |state, operands| {
            with_counts(state, operands, 1..2)
        }),
        (ASSIGN, |_, operands| assign(&operands[0])),
    ];
    for (name, prepare) in filters {
        environment.add_filter(
            name,
            move |state: &State<'_, '_>, operands: &Value| -> Result<Value, Error> {
                let mut operands: Vec<_> = operands.try_iter()?.collect();
                prepare(state, &mut operands)?;
                // Unpacking reverses them again.
                operands.reverse();
                Ok(operands.into())
            },
        );
    }
    environment.add_filter(WHOLE, whole);
}

/// Hides the operands of `*` and `~` from the compiler, which would work out constants with no fuel and by its own rules.
pub(super) fn without_folding(source: &str) -> String {
    let (mut text, mut copied) = (String::new(), 0);
    for (token, span) in tokenize(source, false, Default::default()).map_while(Result::ok) {
        if matches!(token, Token::Mul | Token::Tilde) {
            let start = span.start_offset as usize;
            text.extend([&source[copied..start], "|", OPAQUE, "()"]);
            copied = start;
        }
    }
    text + &source[copied..]
}

/// How many operands the instruction takes, and the filter that weighs those it may look into.
fn operands(instruction: &Instruction<'_>) -> Option<(usize, &'static str)> {
    use Instruction::*;
    Some(match *instruction {
        Lt | Lte => (2, LESS),
        Gt | Gte => (2, GREATER),
        // minijinja does not export the type of `op`, whose variants start `Eq, Ne, Lt, Lte, Gt, Gte`.
        CompareAndPreserve(op) if matches!(op as u8, 2 | 3) => (2, LESS),
        CompareAndPreserve(op) if matches!(op as u8, 4 | 5) => (2, GREATER),
        Eq | Ne | CompareAndPreserve(_) => (2, COMPARE),
        In => (2, CONTAINS),
        StringConcat => (2, CONCAT),
        SetAttr(_) => (2, ASSIGN),
        GetItem => (2, LOOK_UP),
        Slice => (4, SLICE),
        BuildMap(pairs) => (2 * pairs, WEIGH_ALL),
        PerformTest(_, Some(1), _) => (1, WEIGH_REST),
        ApplyFilter("length" | "count" | "first" | "last" | "default" | "d" | "attr", count, _) => {
            (count?.into(), WEIGH_REST)
        }
        CallFunction("range", count) => (count?.into(), RANGE),
        ApplyFilter("batch" | "slice" | "round" | "indent", count, _) => (count?.into(), COUNTED),
        // The checker refuses `*arguments`, whose count is not known.
        ApplyFilter(_, count, _)
        | PerformTest(_, count, _)
        | CallFunction(_, count)
        | CallMethod(_, count) => (count?.into(), WEIGH_ALL),
        _ => return None,
    })
}

/// Replaces each such instruction with a jump to a copy after the end, so that no other jump moves.
pub(super) fn meter(instructions: &mut Instructions<'_>) {
    let end = instructions.add(Instruction::Jump(u32::MAX));
    let mut last = end;
    for at in 0..end {
        let Some(place) = instructions.get_mut(at) else {
            continue;
        };
        if matches!(place, Instruction::ApplyFilter(OPAQUE, ..)) {
            *place = Instruction::Jump(at + 1);
        }
        let (before, exact) = (operands(place), operators::exact_form(place));
        let may_be_lazy = matches!(
            place,
            Instruction::Add
                | Instruction::Mul
                | Instruction::Slice
                | Instruction::ApplyFilter("chain", ..)
        );
        if before.is_none() && exact.is_none() && !may_be_lazy {
            continue;
        }
        let mut original = std::mem::replace(place, Instruction::Jump(last + 1));
        if let Instruction::ApplyFilter(name, ..) = &mut original {
            *name = guard_of(name).unwrap_or(*name);
        }
        if let Some((count, filter)) = before {
            instructions.add(Instruction::BuildList(Some(count)));
            instructions.add(Instruction::ApplyFilter(filter, Some(1), !0));
            instructions.add(Instruction::UnpackList(count));
        }
        if let Some((count, filter)) = exact {
            instructions.add(Instruction::ApplyFilter(filter, Some(count as u16), !0));
            let unpack = instructions.add(Instruction::UnpackList(count + 1));
            // Without an exact result, go on at the original. With one, keep one copy of it.
            instructions.add(Instruction::JumpIfFalse(unpack + count as u32 + 2));
            for _ in 1..count {
                instructions.add(Instruction::DiscardTop);
            }
            instructions.add(Instruction::Jump(at + 1));
        }
        instructions.add(original);
        if may_be_lazy {
            instructions.add(Instruction::ApplyFilter(WHOLE, Some(1), !0));
        }
        last = instructions.add(Instruction::Jump(at + 1));
    }
}

/// Pays for looking at all of `values`, and says what that cost.
pub(super) fn pay_for(state: &State<'_, '_>, values: &[Value]) -> Result<u64, Error> {
    let burnt = || state.fuel_levels().map_or(0, |(burnt, _)| burnt);
    let (before, mut seen) = (burnt(), 0);
    values
        .iter()
        .try_for_each(|value| visit(state, value, 0, &mut seen))?;
    Ok(burnt() - before)
}

fn weigh_rest(state: &State<'_, '_>, operands: &[Value]) -> Result<(), Error> {
    let skipped = operands
        .first()
        .is_some_and(|first| first.as_str().is_none());
    pay_for(state, &operands[skipped.into()..]).map(drop)
}

/// Weighs all operands. Those at `places` are counts, for which minijinja takes `2.0`, and so must take `2.00`.
fn with_counts(
    state: &State<'_, '_>,
    operands: &mut [Value],
    places: Range<usize>,
) -> Result<(), Error> {
    for count in operands.iter_mut().take(places.end).skip(places.start) {
        *count = numeral::nearest(count);
    }
    pay_for(state, operands).map(drop)
}

/// A missing field equals null.
fn nulls_for_missing(operands: &mut [Value]) {
    operands
        .iter_mut()
        .filter(|operand| operand.is_undefined())
        .for_each(|operand| *operand = ().into());
}

fn compare(state: &State<'_, '_>, operands: &mut [Value]) -> Result<(), Error> {
    nulls_for_missing(operands);
    pay_for(state, operands)?;
    operators::align_for_equality(operands);
    Ok(())
}

/// Where there is a null, the operands become two for which the comparison is `false`.
fn order(state: &State<'_, '_>, operands: &mut [Value], failing: [i64; 2]) -> Result<(), Error> {
    pay_for(state, operands)?;
    if !operators::have_order(operands)? {
        operands.clone_from_slice(&failing.map(Value::from));
    }
    Ok(())
}

fn concat(state: &State<'_, '_>, operands: &mut [Value]) -> Result<(), Error> {
    pay_for(state, operands)?;
    operands
        .iter_mut()
        .try_for_each(|operand| as_text(state, operand).map(|text| *operand = text))
}

/// Nothing is in null, and null is in no text.
fn contains(state: &State<'_, '_>, operands: &mut [Value]) -> Result<(), Error> {
    if let Some(text) = decimal::of(&operands[1]) {
        operands[1] = text.as_str().into();
    }
    nulls_for_missing(operands);
    pay_for(state, operands)?;
    let [part, all] = operands else { return Ok(()) };
    operators::align_with_items(part, all);
    if is_null(all) || is_null(part) && all.as_str().is_some() {
        *all = Value::UNDEFINED;
    } else if all.as_str().is_some() {
        *part = as_text(state, part)?;
    }
    Ok(())
}

/// The keys of a JSON object are strings, so a decimal finds its text there.
fn look_up(state: &State<'_, '_>, operands: &mut [Value]) -> Result<(), Error> {
    weigh_rest(state, operands)?;
    let [all, key] = operands else { return Ok(()) };
    if decimal::of(key).is_some() && all.get_item(key).unwrap_or_default().is_undefined() {
        *key = as_text(state, key)?;
    }
    *key = numeral::nearest(key);
    Ok(())
}

/// The one item of what stands for null in a slice, which would else give an empty list.
#[derive(Debug)]
struct Nothing;

impl Object for Nothing {}

/// A slice walks past the items that it leaves out.
fn slice(state: &State<'_, '_>, operands: &mut [Value]) -> Result<(), Error> {
    if is_null(&operands[0]) {
        operands.fill(().into());
        operands[0] = vec![Value::from_object(Nothing)].into();
        return Ok(());
    }
    if let Some(text) = decimal::of(&operands[0]) {
        operands[0] = text.as_str().into();
    }
    for bound in &mut operands[1..] {
        *bound = numeral::nearest(bound);
    }
    // minijinja negates the step, which overflows for the lowest integer. The next one up takes the same items.
    if i64::try_from(operands[3].clone()).is_ok_and(|step| step == i64::MIN) {
        operands[3] = (i64::MIN + 1).into();
    }
    let items = operands[0]
        .as_object()
        .and_then(|list| list.enumerator_len());
    match items {
        Some(items) => state.consume_fuel((items / (4 * VALUES_PER_FUEL)) as u64)?,
        None => drop(pay_for(state, &operands[..1])?),
    }
    pay_for(state, &operands[1..]).map(drop)
}

/// Only a namespace outlives a turn of a loop, so only there could a value be nested without end.
fn assign(value: &Value) -> Result<(), Error> {
    match value.as_object() {
        Some(_) if decimal::of(value).is_none() && numeral::of(value).is_none() => Err(invalid(
            "a namespace can only be given a number, a string or a boolean".into(),
        )),
        _ => Ok(()),
    }
}

fn whole(state: &State<'_, '_>, value: Value) -> Result<Value, Error> {
    if value.kind() != ValueKind::Iterable {
        return Ok(value);
    }
    match value.len() {
        Some(items) => state.consume_fuel((items / VALUES_PER_FUEL) as u64)?,
        None => drop(pay_for(state, std::slice::from_ref(&value))?),
    }
    let items: Vec<_> = value.try_iter()?.collect();
    let is_nothing = items
        .first()
        .is_some_and(|item| item.downcast_object_ref::<Nothing>().is_some());
    Ok(if is_nothing { ().into() } else { items.into() })
}

fn visit(
    state: &State<'_, '_>,
    value: &Value,
    depth: usize,
    seen: &mut usize,
) -> Result<(), Error> {
    let value = withheld::unwatched(value);
    *seen += 1 + text_of(value).map_or(0, str::len) * VALUES_PER_FUEL / BYTES_PER_FUEL;
    state.consume_fuel((*seen / VALUES_PER_FUEL) as u64)?;
    *seen %= VALUES_PER_FUEL;
    match value.kind() {
        _ if depth > VALUE_DEPTH => Err(invalid(too_deep().to_string())),
        ValueKind::Seq | ValueKind::Iterable => value
            .try_iter()?
            .try_for_each(|item| visit(state, &item, depth + 1, seen)),
        ValueKind::Map => {
            let pairs = value
                .as_object()
                .and_then(|map| map.try_iter_pairs())
                .into_iter()
                .flatten();
            pairs
                .flat_map(<[Value; 2]>::from)
                .try_for_each(|part| visit(state, &part, depth + 1, seen))
        }
        _ => Ok(()),
    }
}
