//! Turns what a caller passed, and the context, into one checked value for each parameter.

use serde_json::{Map, Value};
use toolwright_plan::{ContextField, Field, Param};

use crate::core::tool::OwnType;
use crate::value::{Conformer, Datum, ExactJson, json_size};
use crate::{Error, ErrorKind, Limits, Result, Tool, ToolContext};

#[inline]
pub(super) fn from_json(
    tool: &Tool,
    mut arguments: ExactJson,
    cx: &ToolContext,
    limits: &Limits,
) -> Result<Vec<Datum>> {
    // A tree counts any number as a few bytes.
    require_size(
        json_size(&arguments.tree) + arguments.numerals.size().1,
        limits,
    )?;
    crate::core::alias::restore_names(tool, &mut arguments);
    arguments.spell_decimal_fields(tool.0.signature.visible());
    // A tool source gets its arguments as a tree, and must not get another number than the caller wrote.
    let mut conformer = Conformer::for_arguments()
        .keeping_numbers(tool.keeps_numbers())
        .refusing_rounding(tool.0.enforced_input.is_some());
    conformer.refuse_rounded_arguments(&arguments);
    let object = match arguments.tree {
        Value::Object(object) => object,
        Value::Null => Map::new(),
        _ => {
            return Err(Error::invalid_arguments(
                "the arguments must be a JSON object",
            ));
        }
    };
    let visible = tool
        .0
        .signature
        .params
        .iter()
        .map(|param| param.from.is_none().then_some(&param.field));
    let mut values = match &tool.0.open_input {
        Some(input) => vec![conformer.whole(object.into(), input)],
        None => conformer.arguments(object, visible),
    };
    conformer.finish()?;
    if let Some(schema) = &tool.0.enforced_input {
        let conformed = tool.arguments_json(values.clone(), true);
        schema.check(&conformed).map_err(Error::invalid_arguments)?;
    }
    if !arguments.numerals.is_none() && tool.keeps_numbers() {
        for (value, Param { field, .. }) in values.iter_mut().zip(&tool.0.signature.params) {
            value.restore_numbers(&field.ty, arguments.numerals.member(&field.name));
        }
    }
    fill_hidden(tool, &mut values, cx)?;
    apply_own_types(tool, &mut values, tool.0.own_types)?;
    Ok(values)
}

pub(super) fn from_rust(
    tool: &Tool,
    mut values: Vec<Datum>,
    cx: &ToolContext,
    limits: &Limits,
) -> Result<Vec<Datum>> {
    let params = &tool.0.signature.params;
    values.resize(params.len(), Datum::Null);
    require_size(values.iter().map(Datum::size).sum(), limits)?;
    // What the caller gave is of the application's type already, unless the parameter takes another too.
    // A default or a hidden value is not.
    let mut unchecked = tool.0.own_types.to_vec();
    unchecked.retain(|own| own.takes_other || values[own.index] == Datum::Null);
    // The application may give a database NaN on purpose. Any other source would have to write it as JSON.
    let mut conformer = Conformer::for_arguments().finite(!tool.is_database());
    for (value, param) in values.iter_mut().zip(params) {
        conformer.typed(value, &param.field);
    }
    conformer.finish()?;
    fill_hidden(tool, &mut values, cx)?;
    apply_own_types(tool, &mut values, &unchecked)?;
    Ok(values)
}

/// Puts each value through the application's type, so that the source gets what a typed call would give it.
#[inline]
fn apply_own_types(tool: &Tool, values: &mut [Datum], own_types: &[OwnType]) -> Result<()> {
    let mut faults = Vec::new();
    for &OwnType { index, convert, .. } in own_types {
        let param = &tool.0.signature.params[index];
        if values[index].is_null_for(&param.field.ty) {
            continue;
        }
        match (convert(std::mem::take(&mut values[index])), &param.from) {
            (Ok(value), _) => values[index] = value,
            (Err(refusal), None) => faults.push(refusal.message().to_owned()),
            // The type's own words may repeat the value, which the caller must not see.
            (Err(_), Some(from)) => {
                return Err(Error::denied(format_args!(
                    "the context's `{from}` does not fit the application's type for `{}`",
                    param.field.name
                )));
            }
        }
    }
    if faults.is_empty() {
        Ok(())
    } else {
        Err(Error::invalid_arguments(faults.join("; ")))
    }
}

pub(crate) fn require_size(bytes: usize, limits: &Limits) -> Result<()> {
    match limits.argument_bytes {
        limit if bytes <= limit => Ok(()),
        limit => Err(Error::invalid_arguments(format_args!(
            "the arguments are over the limit of {limit} bytes"
        ))),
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

impl Tool {
    /// Fails as each call would, if `cx` lacks what a hidden parameter takes from it.
    #[allow(dead_code, reason = "durable runs are optional")]
    pub(crate) fn require_context(&self, cx: &ToolContext) -> Result<()> {
        for param in &self.0.signature.params {
            if let Some(from) = &param.from {
                hidden(&param.field, from, cx)?;
            }
        }
        Ok(())
    }
}

/// The caller cannot mend these faults, so they are no invalid arguments, and they repeat no value.
fn hidden(field: &Field, from: &ContextField, cx: &ToolContext) -> Result<Datum> {
    let Some(value) = cx.field(from).or_else(|| field.default.clone()) else {
        let lacks = || {
            Error::denied(format_args!(
                "the context has no `{from}`, which this tool needs"
            ))
        };
        return if field.optional {
            Ok(Datum::Null)
        } else {
            Err(lacks())
        };
    };
    let mut conformer = Conformer::for_arguments();
    let datum = conformer.whole(value, &field.ty);
    conformer.finish().map(|()| datum).map_err(|_| {
        let expected = &field.ty.kind;
        Error::new(
            ErrorKind::Denied,
            format_args!(
                "the context's `{from}` does not fit `{}`, {expected}",
                field.name
            ),
        )
    })
}
