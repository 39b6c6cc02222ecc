//! Wraps those of minijinja's filters that would write null as `None`, know no decimal, or do more work than they pay for.

use minijinja::value::{Kwargs, Rest, ValueKind, ValueOrKwargs, from_args};
use minijinja::{Environment, Error, State, Value};

use super::metering::pay_for;
use super::template::{as_text, is_null};
use super::{number_filters, numeral};
use crate::flow::workflow::engine::budget::BYTES_PER_FUEL;
use crate::value::unquote_numbers;

/// The wrappers' names. Each is a filter's name after a `#`, which no template can write.
const GUARDS: &str = "#upper #lower #title #capitalize #trim #replace #indent #string #safe #escape #e #format \
    #split #lines #join #default #d #first #last #reverse #items #tojson #pprint #batch #sum #map #select #reject \
    #selectattr #rejectattr #sort #dictsort #groupby #unique #min #max #int #float #decimal #round #abs";

/// The filter that runs in the place of `name`.
pub(super) fn guard_of(name: &str) -> Option<&'static str> {
    GUARDS.split(' ').find(|guard| guard[1..] == *name)
}

pub(super) fn add(environment: &mut Environment<'static>) {
    for guard in GUARDS.split(' ') {
        environment.add_filter(
            guard,
            move |state: &mut State<'_, '_>, arguments: Rest<ValueOrKwargs>| {
                apply(state, &guard[1..], arguments.into_values())
            },
        );
    }
}

fn apply(state: &mut State<'_, '_>, name: &str, mut arguments: Vec<Value>) -> Result<Value, Error> {
    let Some((input, rest)) = arguments.split_first_mut() else {
        return state.apply_filter(name, &[]);
    };
    pay_ahead(state, name, input, rest)?;
    match name {
        "upper" | "lower" | "title" | "capitalize" | "trim" | "replace" | "indent" | "string"
        | "safe" | "escape" | "e" | "format" | "split" | "lines" => {
            if is_null(input) {
                return Ok(().into());
            }
            *input = as_text(state, input)?;
            if name == "format" {
                format_arguments(state, input.as_str().unwrap_or_default(), rest)?;
            } else if name == "replace" {
                for argument in rest.iter_mut().take(2) {
                    *argument = as_text(state, argument)?;
                }
            }
        }
        "default" | "d" | "first" | "last" | "items" if is_null(input) => *input = Value::UNDEFINED,
        "int" | "float" | "decimal" => return number_filters::convert(state, name, arguments),
        "round" | "abs" if is_null(input) => return Ok(().into()),
        "round" => return number_filters::round(state, arguments),
        "abs" => return number_filters::abs(state, &arguments),
        "sum" => return number_filters::sum(state, &arguments),
        "sort" | "min" | "max" | "unique" => {
            return number_filters::by_value(state, name, arguments);
        }
        "dictsort" if numeral::occurs_in(input) && keyword(rest, "by") == Some("value".into()) => {
            return number_filters::pairs_by_value(state, &arguments);
        }
        "groupby" if numeral::occurs_in(input) => {
            return number_filters::group_by(state, &arguments);
        }
        // minijinja writes any object of ours as a string.
        "tojson" if numeral::occurs_in(input) => {
            let exact = as_text(state, input)?.to_string();
            let quoted = state.apply_filter(name, &arguments)?.to_string();
            return Ok(Value::from_safe_string(unquote_numbers(&quoted, &exact)));
        }
        "reverse" if is_null(input) => return Ok(().into()),
        "pprint" => return apply(state, "tojson", vec![input.clone(), 2.into()]),
        "join" => return join(state, input, rest),
        "map" => {
            if let Some(guard) = rest.first().and_then(Value::as_str).and_then(guard_of) {
                rest[0] = guard.into();
            } else if let Some(default) = keyword(rest, "default") {
                let items = state.apply_filter(name, &arguments)?.try_iter()?;
                return Ok(items
                    .map(|item| {
                        if is_null(&item) {
                            default.clone()
                        } else {
                            item
                        }
                    })
                    .collect());
            }
        }
        _ => {}
    }
    state.apply_filter(name, &arguments)
}

/// Pays for the work that grows faster than the filter's operands, which are paid for already.
fn pay_ahead(
    state: &State<'_, '_>,
    name: &str,
    input: &Value,
    rest: &[Value],
) -> Result<(), Error> {
    let argument = |index, key| argument(rest, index, key);
    let number = |index, key| argument(index, key).and_then(|value| u64::try_from(value).ok());
    let for_each_item = |fuel: u64| match fuel {
        0 => 0,
        _ => fuel.saturating_mul(
            input
                .len()
                .unwrap_or_else(|| input.try_iter().map_or(0, Iterator::count)) as u64,
        ),
    };
    state.consume_fuel(match name {
        "tojson" => argument(0, "indent").map_or(0, |_| {
            number(0, "indent")
                .unwrap_or(2)
                .max(2)
                .saturating_mul(indents(input, 1))
                / BYTES_PER_FUEL as u64
        }),
        // Room for a batch is taken before there are items for it, and a filler fills all of it.
        "batch" => {
            number(0, "count")
                .unwrap_or(0)
                .min(if rest.len() > 1 { u64::MAX } else { 1024 })
        }
        // A sum of lists or strings is copied again and again.
        "sum" if argument(1, "start").is_some_and(|start| !start.is_number()) => {
            for_each_item(pay_for(state, rest)? + pay_for(state, std::slice::from_ref(input))?) / 16
        }
        // Every two bytes of its `attribute` can be one more key.
        "sort" => for_each_item(pay_for(state, rest)?.saturating_sub(2) * 16),
        "map" | "select" | "reject" | "selectattr" | "rejectattr" | "groupby" | "unique"
        | "min" | "max" | "sum" | "join" | "trim" => {
            for_each_item(pay_for(state, rest)?.saturating_sub(1))
        }
        _ => 0,
    })
}

/// The argument at `index` after a filter's input, or the one named `key`, unless it is null.
pub(super) fn argument(rest: &[Value], index: usize, key: &str) -> Option<Value> {
    let by_place = rest
        .get(index)
        .filter(|value| !value.is_kwargs() && !is_null(value));
    by_place.cloned().or_else(|| keyword(rest, key))
}

pub(super) fn keyword(arguments: &[Value], key: &str) -> Option<Value> {
    arguments
        .last()
        .filter(|last| last.is_kwargs())?
        .get_attr(key)
        .ok()
        .filter(|value| !is_null(value))
}

/// How many levels of indentation the lines of `value` have in all, or a few more.
fn indents(value: &Value, depth: u64) -> u64 {
    let parts = value
        .as_object()
        .and_then(|object| object.try_iter())
        .into_iter()
        .flatten();
    let is_map = value.kind() == ValueKind::Map;
    let parts = parts.map(|part| {
        if is_map {
            value.get_item(&part).unwrap_or_default()
        } else {
            part
        }
    });
    depth + parts.map(|part| indents(&part, depth + 1)).sum::<u64>()
}

/// Gives each argument of `format` the form that its place in `text` takes.
fn format_arguments(
    state: &State<'_, '_>,
    text: &str,
    arguments: &mut [Value],
) -> Result<(), Error> {
    let specs = printf_specs(text);
    let ready = |spec: Option<&(&str, &str)>, value: &Value| {
        as_text(
            state,
            &number_filters::for_printf(state, spec.map_or("", |(_, spec)| spec), value)?,
        )
    };
    for (index, argument) in arguments.iter_mut().enumerate() {
        if !text.contains("%(") || argument.kind() != ValueKind::Map {
            *argument = ready(specs.get(index), argument)?;
            continue;
        }
        let member = |key: Value| {
            let name = key.to_string();
            state.consume_fuel((specs.len() / 16) as u64)?;
            let value = ready(
                specs.iter().find(|(own, _)| *own == name),
                &argument.get_item(&key)?,
            )?;
            Ok((name, value))
        };
        *argument = argument
            .try_iter()?
            .map(member)
            .collect::<Result<Kwargs, Error>>()?
            .into();
    }
    Ok(())
}

/// The name, if any, and the rest of each `%(name)8.2f` in `text`.
fn printf_specs(text: &str) -> Vec<(&str, &str)> {
    let (mut specs, mut rest) = (Vec::new(), text);
    while let Some((_, after)) = rest.split_once('%') {
        let named = after
            .strip_prefix('(')
            .map_or(Some(("", after)), |named| named.split_once(')'));
        let Some((name, after)) = named else { break };
        let Some(last) = after.find(|c: char| c.is_ascii_alphabetic() || c == '%') else {
            break;
        };
        let spec;
        (spec, rest) = after.split_at(last + 1);
        if spec != "%" {
            specs.push((name, spec));
        }
    }
    specs
}

fn join(state: &mut State<'_, '_>, list: &Value, rest: &[Value]) -> Result<Value, Error> {
    let (joiner, attribute, keywords): (Option<Value>, Option<Value>, Kwargs) = from_args(rest)?;
    let joiner = joiner
        .or(keywords.get::<Option<Value>>("d")?)
        .unwrap_or_default();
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
    let items = list
        .try_iter()?
        .map(|item| as_text(state, &item))
        .collect::<Result<Value, _>>()?;
    let joiner = as_text(state, &joiner)?;
    state.apply_filter("join", &[items, joiner])
}
