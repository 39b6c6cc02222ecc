//! Stands before those of minijinja's filters that would write null as `None`, or do more work than they pay for.

use minijinja::value::{Kwargs, Rest, ValueKind, ValueOrKwargs, from_args};
use minijinja::{Environment, Error, State, Value};

use super::budget::BYTES_PER_FUEL;
use super::metering::pay_for;
use super::template::{as_text, is_null};

/// Each is a filter's name behind a `#`, which no template can write.
const GUARDS: &str = "#upper #lower #title #capitalize #trim #replace #indent #string #safe #escape #e #format \
    #split #lines #join #default #d #first #last #reverse #items #tojson #pprint #batch #sum #map #select #reject \
    #selectattr #rejectattr #sort #groupby #unique #min #max #int #float";

/// The filter that runs in the place of `name`.
pub(super) fn guard_of(name: &str) -> Option<&'static str> {
    GUARDS.split(' ').find(|guard| guard[1..] == *name)
}

pub(super) fn add(environment: &mut Environment<'static>) {
    for guard in GUARDS.split(' ') {
        environment.add_filter(guard, move |state: &mut State<'_, '_>, arguments: Rest<ValueOrKwargs>| {
            apply(state, &guard[1..], arguments.into_values())
        });
    }
}

fn apply(state: &mut State<'_, '_>, name: &str, mut arguments: Vec<Value>) -> Result<Value, Error> {
    let Some((input, rest)) = arguments.split_first_mut() else { return state.apply_filter(name, &[]) };
    pay_ahead(state, name, input, rest)?;
    match name {
        "upper" | "lower" | "title" | "capitalize" | "trim" | "replace" | "indent" | "string" | "safe"
        | "escape" | "e" | "format" | "split" | "lines" => {
            if is_null(input) {
                return Ok(().into());
            }
            *input = as_text(state, input)?;
            let has_names = input.as_str().is_some_and(|text| text.contains("%("));
            for (index, argument) in rest.iter_mut().enumerate() {
                *argument = match name {
                    "format" if has_names && argument.kind() == ValueKind::Map => {
                        members_as_text(state, argument)?
                    }
                    "format" => as_text(state, argument)?,
                    "replace" if index < 2 => as_text(state, argument)?,
                    _ => continue,
                };
            }
        }
        "default" | "d" | "first" | "last" | "items" if is_null(input) => *input = Value::UNDEFINED,
        // A model ends its reply with a line break.
        "int" | "float" => *input = input.as_str().map_or_else(|| input.clone(), |text| text.trim().into()),
        "reverse" if is_null(input) => return Ok(().into()),
        "pprint" => return apply(state, "tojson", vec![input.clone(), 2.into()]),
        "join" => return join(state, input, rest),
        "map" => {
            if let Some(guard) = rest.first().and_then(Value::as_str).and_then(guard_of) {
                rest[0] = guard.into();
            } else if let Some(default) = keyword(rest, "default") {
                let items = state.apply_filter(name, &arguments)?.try_iter()?;
                return Ok(items.map(|item| if is_null(&item) { default.clone() } else { item }).collect());
            }
        }
        _ => {}
    }
    state.apply_filter(name, &arguments)
}

/// Pays for the work that grows faster than the filter's operands, which are paid for already.
fn pay_ahead(state: &State<'_, '_>, name: &str, input: &Value, rest: &[Value]) -> Result<(), Error> {
    let argument = |index: usize, key: &str| {
        rest.get(index)
            .filter(|value| !value.is_kwargs() && !is_null(value))
            .cloned()
            .or_else(|| keyword(rest, key))
    };
    let number = |index, key| argument(index, key).and_then(|value| u64::try_from(value).ok());
    let for_each_item =
        |fuel: u64| match fuel {
            0 => 0,
            _ => fuel.saturating_mul(
                input.len().unwrap_or_else(|| input.try_iter().map_or(0, Iterator::count)) as u64,
            ),
        };
    state.consume_fuel(match name {
        "tojson" => argument(0, "indent").map_or(0, |_| {
            number(0, "indent").unwrap_or(2).max(2).saturating_mul(indents(input, 1)) / BYTES_PER_FUEL as u64
        }),
        // Room for a batch is taken before there are items for it, and a filler fills all of it.
        "batch" => number(0, "count").unwrap_or(0).min(if rest.len() > 1 { u64::MAX } else { 1024 }),
        // A sum of lists or strings is copied again and again.
        "sum" if argument(1, "start").is_some_and(|start| !start.is_number()) => {
            for_each_item(pay_for(state, rest)? + pay_for(state, std::slice::from_ref(input))?) / 16
        }
        // Every two bytes of its `attribute` can be one more key.
        "sort" => for_each_item(pay_for(state, rest)?.saturating_sub(2) * 16),
        "map" | "select" | "reject" | "selectattr" | "rejectattr" | "groupby" | "unique" | "min" | "max"
        | "sum" | "join" | "trim" => for_each_item(pay_for(state, rest)?.saturating_sub(1)),
        _ => 0,
    })
}

fn keyword(arguments: &[Value], key: &str) -> Option<Value> {
    arguments.last().filter(|last| last.is_kwargs())?.get_attr(key).ok().filter(|value| !is_null(value))
}

/// How many levels of indentation the lines of `value` have in all, or a few more.
fn indents(value: &Value, depth: u64) -> u64 {
    let parts = value.as_object().and_then(|object| object.try_iter()).into_iter().flatten();
    let is_map = value.kind() == ValueKind::Map;
    let parts = parts.map(|part| if is_map { value.get_item(&part).unwrap_or_default() } else { part });
    depth + parts.map(|part| indents(&part, depth + 1)).sum::<u64>()
}

fn members_as_text(state: &State<'_, '_>, map: &Value) -> Result<Value, Error> {
    let member = |key: Value| Ok((key.to_string(), as_text(state, &map.get_item(&key)?)?));
    Ok(map.try_iter()?.map(member).collect::<Result<Kwargs, Error>>()?.into())
}

fn join(state: &mut State<'_, '_>, list: &Value, rest: &[Value]) -> Result<Value, Error> {
    let (joiner, attribute, keywords): (Option<Value>, Option<Value>, Kwargs) = from_args(rest)?;
    let joiner = joiner.or(keywords.get::<Option<Value>>("d")?).unwrap_or_default();
    let attribute = attribute.or(keywords.get::<Option<Value>>("attribute")?);
    keywords.assert_all_used()?;
    let list = match attribute {
        _ if is_null(list) => return Ok("".into()),
        Some(attribute) => {
            let keywords = Kwargs::from_iter([("attribute", attribute), ("default", "".into())]);
            state.apply_filter("map", &[list.clone(), keywords.into()])?
        }
        None => list.clone(),
    };
    let items = list.try_iter()?.map(|item| as_text(state, &item)).collect::<Result<Value, _>>()?;
    let joiner = as_text(state, &joiner)?;
    state.apply_filter("join", &[items, joiner])
}
