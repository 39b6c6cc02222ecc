//! Makes a template pay for the whole of each value that it compares, hashes, joins or hands to a filter.
//!
//! minijinja charges a comparison only for the outermost list. But `[a, a]`, nested sixty times, costs
//! nothing to make and for ever to compare, so each such instruction first has its operands weighed.

use minijinja::machinery::{Instruction, Instructions};
use minijinja::value::ValueKind;
use minijinja::{Environment, Error, ErrorKind, State, Value};

use super::budget::{BYTES_PER_FUEL, VALUE_DEPTH, too_deep};

// No template can name these, since they are no identifiers.
const WEIGH_ALL: &str = "#all";
const WEIGH_REST: &str = "#rest";

/// Looking at a value is this much cheaper than an instruction.
const VALUES_PER_FUEL: usize = 4;

pub(super) fn add_filters(environment: &mut Environment<'_>) {
    environment.add_filter(WEIGH_ALL, |state: &State<'_, '_>, operands: &Value| weigh(state, operands, true));
    environment
        .add_filter(WEIGH_REST, |state: &State<'_, '_>, operands: &Value| weigh(state, operands, false));
}

/// How many operands the instruction takes, and the filter that weighs those it may look into.
fn operands(instruction: &Instruction<'_>) -> Option<(usize, &'static str)> {
    use Instruction::*;
    Some(match *instruction {
        Eq | Ne | Lt | Lte | Gt | Gte | In | CompareAndPreserve(_) | StringConcat => (2, WEIGH_ALL),
        GetItem => (2, WEIGH_REST),
        Slice => (4, WEIGH_REST),
        BuildMap(pairs) => (2 * pairs, WEIGH_ALL),
        PerformTest(_, Some(1), _) => (1, WEIGH_REST),
        ApplyFilter("length" | "count" | "first" | "last" | "default" | "d" | "attr", count, _) => {
            (count?.into(), WEIGH_REST)
        }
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
    for at in 0..end {
        let Some((count, filter)) = instructions.get(at).and_then(operands) else { continue };
        let detour = instructions.add(Instruction::BuildList(Some(count)));
        instructions.add(Instruction::ApplyFilter(filter, Some(1), !0));
        instructions.add(Instruction::UnpackList(count));
        let original =
            instructions.get_mut(at).map(|place| std::mem::replace(place, Instruction::Jump(detour)));
        for instruction in original.into_iter().chain([Instruction::Jump(at + 1)]) {
            instructions.add(instruction);
        }
    }
}

/// Gives the operands back in reverse, since unpacking reverses them again.
fn weigh(state: &State<'_, '_>, operands: &Value, looks_into_first: bool) -> Result<Value, Error> {
    let (mut operands, mut seen): (Vec<_>, _) = (operands.try_iter()?.collect(), 0);
    for (index, operand) in operands.iter().enumerate() {
        if index > 0 || looks_into_first || operand.as_str().is_some() {
            visit(state, operand, 0, &mut seen)?;
        }
    }
    operands.reverse();
    Ok(operands.into())
}

fn visit(state: &State<'_, '_>, value: &Value, depth: usize, seen: &mut usize) -> Result<(), Error> {
    *seen += 1 + value.as_str().map_or(0, str::len) * VALUES_PER_FUEL / BYTES_PER_FUEL;
    state.consume_fuel((*seen / VALUES_PER_FUEL) as u64)?;
    *seen %= VALUES_PER_FUEL;
    match value.kind() {
        _ if depth > VALUE_DEPTH => Err(Error::new(ErrorKind::InvalidOperation, too_deep().to_string())),
        ValueKind::Seq | ValueKind::Iterable => {
            value.try_iter()?.try_for_each(|item| visit(state, &item, depth + 1, seen))
        }
        ValueKind::Map => {
            let pairs = value.as_object().and_then(|map| map.try_iter_pairs()).into_iter().flatten();
            pairs.flat_map(<[Value; 2]>::from).try_for_each(|part| visit(state, &part, depth + 1, seen))
        }
        _ => Ok(()),
    }
}
