//! Turns what a caller passed, and the context, into one checked value for each parameter.

use serde_json::{Map, Value};
use toolwright_plan::{ContextField, Field};

use crate::value::{Conformer, Datum, json_size};
use crate::{Error, ErrorKind, Limits, Result, Tool, ToolContext};

#[inline]
pub(super) fn from_json(
    tool: &Tool,
    arguments: Value,
    cx: &ToolContext,
    limits: &Limits,
) -> Result<Vec<Datum>> {
    require_size(json_size(&arguments), limits)?;
    let mut object = match arguments {
        Value::Object(object) => object,
        Value::Null => Map::new(),
        _ => return Err(Error::invalid_arguments("the arguments must be a JSON object")),
    };
    crate::core::alias::restore_names(tool, &mut object);
    let mut conformer = conformer(tool);
    let visible = tool.0.signature.params.iter().map(|param| param.from.is_none().then_some(&param.field));
    let mut values = match &tool.0.open_input {
        Some(input) => vec![conformer.whole(object.into(), input)],
        None => conformer.arguments(object, visible),
    };
    conformer.finish()?;
    fill_hidden(tool, &mut values, cx)?;
    Ok(values)
}

pub(super) fn from_rust(
    tool: &Tool,
    values: &mut Vec<Datum>,
    cx: &ToolContext,
    limits: &Limits,
) -> Result<()> {
    let params = &tool.0.signature.params;
    values.resize(params.len(), Datum::Null);
    require_size(values.iter().map(Datum::size).sum(), limits)?;
    let mut conformer = conformer(tool);
    for (value, param) in values.iter_mut().zip(params) {
        conformer.typed(value, &param.field);
    }
    conformer.finish()?;
    fill_hidden(tool, values, cx)
}

fn conformer(tool: &Tool) -> Conformer {
    let takes_any = tool.planned().is_some_and(|planned| planned.source.takes_non_finite_numbers());
    Conformer::for_arguments().finite(!takes_any)
}

fn require_size(bytes: usize, limits: &Limits) -> Result<()> {
    match limits.argument_bytes {
        limit if bytes <= limit => Ok(()),
        limit => {
            Err(Error::invalid_arguments(format_args!("the arguments are over the limit of {limit} bytes")))
        }
    }
}

fn fill_hidden(tool: &Tool, values: &mut [Datum], cx: &ToolContext) -> Result<()> {
    for (value, param) in values.iter_mut().zip(&tool.0.signature.params) {
        if let Some(from) = &param.from {
            *value = hidden(&param.field, from, cx)?;
        }
    }
    Ok(())
}

/// The caller cannot mend these faults, so they are no invalid arguments, and they repeat no value.
fn hidden(field: &Field, from: &ContextField, cx: &ToolContext) -> Result<Datum> {
    let Some(value) = cx.field(from).or_else(|| field.default.clone()) else {
        let lacks = || Error::denied(format_args!("the context has no `{from}`, which this tool needs"));
        return if field.optional { Ok(Datum::Null) } else { Err(lacks()) };
    };
    let mut conformer = Conformer::for_arguments();
    let datum = conformer.whole(value, &field.ty);
    conformer.finish().map(|()| datum).map_err(|_| {
        let expected = &field.ty.kind;
        Error::new(
            ErrorKind::Denied,
            format_args!("the context's `{from}` does not fit `{}`, {expected}", field.name),
        )
    })
}
