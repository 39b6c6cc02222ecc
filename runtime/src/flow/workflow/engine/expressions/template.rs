//! Runs a template in minijinja, with bounded fuel and no way out of its variables.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::LazyLock;

use minijinja::machinery::{CodeGenerator, eval, make_string_output, parse};
use minijinja::syntax::SyntaxConfig;
use minijinja::value::ValueKind;
use minijinja::{AutoEscape, Environment, ErrorKind, Output, State, UndefinedBehavior, Value};
use serde_json::Value as Json;
use toolwright_plan::Kind;
use toolwright_plan::workflow::{JinjaTemplate, RESULT};

use super::{decimal, filters, metering, numeral, operators, withheld};
use crate::flow::workflow::engine::budget::{BYTES_PER_FUEL, RunBudget, VALUE_DEPTH, too_deep};
use crate::value::{ExactJson, Numerals};
use crate::{Error, Result};

/// What one template may burn. minijinja charges for instructions, and for memory before it takes it.
const FUEL: u64 = 1_000_000;

static ENVIRONMENT: LazyLock<Environment<'static>> = LazyLock::new(|| {
    let mut environment = Environment::new();
    environment.set_fuel(Some(FUEL));
    environment.set_debug(false);
    environment.set_syntax(
        SyntaxConfig::builder()
            .keep_trailing_newline(true)
            .build()
            .unwrap_or_default(),
    );
    environment.remove_global("debug");
    // A join reads the fields of a branch that may have been skipped.
    environment.set_undefined_behavior(UndefinedBehavior::Chainable);
    for name in ["length", "count"] {
        environment.add_filter(name, |value: &Value| match value.kind() {
            ValueKind::None | ValueKind::Undefined => Ok(0),
            kind => value
                .len()
                .or(text_of(value).map(str::len))
                .ok_or_else(|| invalid(format!("a {kind} has no length"))),
        });
    }
    // The checker has put a node's error in the place of its name.
    environment.add_test("failed", |error: &Value| !is_null(error));
    environment.add_filter("error", |error: Value| error);
    environment.add_filter("fromjson", from_json);
    environment.add_global("null", ());
    for name in ["none", "null"] {
        environment.add_test(name, is_null);
    }
    environment.set_formatter(write);
    filters::add(&mut environment);
    operators::add(&mut environment);
    metering::add_filters(&mut environment);
    environment
});

fn from_json(state: &State<'_, '_>, text: &Value) -> Result<Value, minijinja::Error> {
    if is_null(text) {
        return Ok(().into());
    }
    let text = text
        .as_str()
        .ok_or_else(|| invalid(format!("`fromjson` takes a string, not a {}", text.kind())))?;
    // Every two bytes can be one more value.
    state.consume_fuel(text.len() as u64 / 2)?;
    let json =
        ExactJson::parse(text).map_err(|fault| invalid(format!("the text is no JSON: {fault}")))?;
    Ok(decimal::typed(&json.tree, &json.numerals, &Kind::Any))
}

pub(super) fn invalid(detail: String) -> minijinja::Error {
    minijinja::Error::new(ErrorKind::InvalidOperation, detail)
}

/// minijinja tells a missing value from null, and JSON does not.
pub(super) fn is_null(value: &Value) -> bool {
    value.is_none() || value.is_undefined()
}

/// The text of a string, a decimal or a numeral.
pub(super) fn text_of(value: &Value) -> Option<&str> {
    value
        .as_str()
        .or_else(|| Some(decimal::of(value)?.as_str()))
        .or_else(|| Some(&numeral::of(value)?.text))
}

/// A value as JSON would write it, not as Python would, and null as nothing. Strings, integers and floats stay as they are.
pub(super) fn as_text(state: &State<'_, '_>, value: &Value) -> Result<Value, minijinja::Error> {
    match value.kind() {
        ValueKind::None | ValueKind::Undefined => Ok("".into()),
        ValueKind::Bool | ValueKind::Seq | ValueKind::Map | ValueKind::Iterable
            if !value.is_kwargs() =>
        {
            let burn = |fuel| state.consume_fuel(fuel).map_err(Error::failed);
            match to_json(value, 0, &burn, |part| part) {
                Ok(json) => Ok(json.to_string().into()),
                Err(error) => state.consume_fuel(0).and(Err(invalid(error.to_string()))),
            }
        }
        ValueKind::Plain if let Some(digits) = text_of(value) => Ok(digits.into()),
        _ => Ok(value.clone()),
    }
}

fn write(
    out: &mut Output<'_>,
    state: &mut State<'_, '_>,
    value: &Value,
) -> Result<(), minijinja::Error> {
    let text = as_text(state, value)?;
    minijinja::escape_formatter(out, state, &text)
}

/// The template's value as JSON, and as another template would read it, with its decimals.
///
/// A template may be hostile, so even a panic in minijinja fails only its run.
pub(super) fn evaluate(
    template: &JinjaTemplate,
    mut variables: Vec<(Value, Value)>,
    budget: &RunBudget,
) -> Result<(ExactJson, Value)> {
    variables.push((
        operators::UNTYPED.into(),
        template.has_untyped_operands.into(),
    ));
    let variables = Value::from_pairs(variables);
    let caught = catch_unwind(AssertUnwindSafe(|| run(template, variables, budget)));
    caught.unwrap_or_else(|payload| Err(Error::panicked(&*payload)))
}

fn run(
    template: &JinjaTemplate,
    variables: Value,
    budget: &RunBudget,
) -> Result<(ExactJson, Value)> {
    // It is compiled for each use, since a compiled template takes kilobytes however short it is.
    budget.burn(template.source.len() as u64 / 8)?;
    let source = metering::without_folding(&template.source);
    let mut generator = CodeGenerator::new("", &source);
    generator.compile_stmt(&parse(&source, "", ENVIRONMENT.syntax().clone()).map_err(explain)?);
    let (mut instructions, blocks) = generator.finish();
    metering::meter(&mut instructions);
    let mut text = String::new();
    let ran = eval(
        &ENVIRONMENT,
        &instructions,
        variables,
        &blocks,
        &mut make_string_output(&mut text),
        AutoEscape::None,
    );
    let (_, state) = ran.map_err(explain)?;
    budget.burn(state.fuel_levels().map_or(0, |(burnt, _)| burnt))?;
    if !template.keeps_type {
        let value = text.as_str().into();
        return Ok((Json::from(text).into(), value));
    }
    // A list may be lazy, or hold one part many times, so making it whole has a cost of its own.
    let burnt = std::cell::Cell::new(0);
    let burn = |fuel| match burnt.replace(burnt.get() + fuel) + fuel {
        ..=FUEL => budget.burn(fuel),
        _ => Err(explain(ErrorKind::OutOfFuel.into())),
    };
    let value = state.lookup(RESULT).unwrap_or_default();
    // A withheld secret that stays under its name is still known for one.
    Ok((to_json(&value, 0, &burn, withheld::unwatched)?, value))
}

fn explain(error: minijinja::Error) -> Error {
    match (error.kind(), error.detail()) {
        (ErrorKind::OutOfFuel, _) => Error::failed(format_args!(
            "the expression is past its limit of {FUEL} fuel: it does too much work or makes too large a value"
        )),
        (_, Some(detail)) => Error::failed(detail),
        (kind, None) => Error::failed(kind),
    }
}

/// Each part of `value` is read through `view`.
fn to_json(
    value: &Value,
    depth: usize,
    burn: &dyn Fn(u64) -> Result<()>,
    view: fn(&Value) -> &Value,
) -> Result<ExactJson> {
    let value = view(value);
    burn(1 + (text_of(value).map_or(0, str::len) / BYTES_PER_FUEL) as u64)?;
    match value.kind() {
        _ if depth > VALUE_DEPTH => Err(too_deep()),
        ValueKind::Seq | ValueKind::Iterable => value
            .try_iter()
            .map_err(explain)?
            .map(|item| to_json(&item, depth + 1, burn, view))
            .collect(),
        ValueKind::Map => {
            let member = |key: Value| {
                let name = to_json(&key, depth + 1, burn, view)?;
                let name = crate::flow::workflow::builtin::as_text(&name.tree, &name.numerals);
                Ok((
                    name,
                    to_json(
                        &value.get_item(&key).map_err(explain)?,
                        depth + 1,
                        burn,
                        view,
                    )?,
                ))
            };
            value.try_iter().map_err(explain)?.map(member).collect()
        }
        ValueKind::Invalid => Err(Error::failed(value)),
        ValueKind::Number => match serde_json::to_value(value) {
            Ok(number @ Json::Number(_)) => Ok(number.into()),
            _ => Err(Error::failed(format_args!("JSON has no number {value}"))),
        },
        ValueKind::Plain if let Some(number) = numeral::of(value) => Ok(ExactJson {
            tree: number.nearest.into(),
            numerals: Numerals::Number(number.text.clone()),
        }),
        _ => serde_json::to_value(value)
            .map(ExactJson::from)
            .map_err(Error::failed),
    }
}
