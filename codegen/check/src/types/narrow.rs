//! A declared type beside the one that an API's document has. It may allow less, and never more.

use serde_json::Number;
use toolwright_plan::judge::{Digits, Magnitude};
use toolwright_plan::{Field, Kind, Type};

use super::{Written, conform};
use crate::{Diagnostic, Report};

impl Written {
    /// `documented`, with all that this says of it. Its named types have been read.
    pub(crate) fn narrow_field(&self, documented: &Field, report: &mut Report) -> Field {
        let mut field = documented.clone();
        if self.broken {
            return field;
        }
        let written = self.ty.clone().unwrap_or_else(|| self.partial.clone());
        match narrowed(&written, &documented.ty) {
            Ok(ty) => field.ty = ty,
            Err(fault) => {
                let message = format!("`{}` {}", self.name, fault.message());
                report.push(
                    Diagnostic::error(message)
                        .at(&self.span)
                        .help(fault.help_text().unwrap_or(OVERRIDE)),
                );
                return field;
            }
        }
        let kind = field.ty.kind.resolved();
        if let Some(at) = self
            .bounds_at
            .as_ref()
            .filter(|_| !matches!(*kind, Kind::Integer(_) | Kind::Float | Kind::Decimal))
        {
            report.error(
                at,
                format!(
                    "`{}` is for a number, but `{}` is {kind}",
                    at.text(),
                    self.name
                ),
            );
        }
        self.check_limits(&kind, report);
        let what = format!("the default of `{}`", self.name);
        field.default = self
            .default
            .as_ref()
            .and_then(|node| conform(node, &field.ty, &what, report));
        if self.required == Some(false) && !documented.optional && self.default.is_none() {
            let fault = Diagnostic::error(format!(
                "the document says that `{}` is required",
                self.name
            ));
            report.push(fault.at(self.name.span()).help("give it a `default`"));
        }
        field.optional = self.default.is_some()
            || self
                .required
                .map_or(documented.optional, |required| !required);
        field
    }
}

const OVERRIDE: &str = "if the document is wrong, correct it under the API's `overrides`";

/// The fault's message follows the parameter's name.
fn narrowed(written: &Type, documented: &Type) -> Result<Type, Diagnostic> {
    let mut ty = documented.clone();
    let against = |what: String| Diagnostic::error(format!("{what} in the document"));
    let resolved = documented.kind.resolved();
    ty.kind = match (&written.kind, &*resolved) {
        (Kind::Any, _)
        | (Kind::String, Kind::Enum(_) | Kind::Bytes)
        | (Kind::Integer(_), Kind::Integer(_)) => ty.kind,
        (Kind::Map(_), Kind::Object(_) | Kind::Map(_)) => ty.kind,
        (_, Kind::Any) => return Ok(written.clone()),
        (_, Kind::Union(union)) => {
            let fitting = union
                .variants
                .iter()
                .find_map(|variant| narrowed(written, &variant.ty).ok());
            let described = |ty: Type| {
                if ty.description.is_empty() {
                    ty.described(&documented.description)
                } else {
                    ty
                }
            };
            return fitting
                .map(described)
                .ok_or_else(|| against(format!("cannot be {}: it is {resolved}", written.kind)));
        }
        (Kind::Array(own), Kind::Array(item)) => Kind::array(narrowed(own, item)?),
        (Kind::Enum(own), Kind::Enum(values)) => {
            match own.iter().find(|value| !values.contains(value)) {
                Some(value) => {
                    let fault = against(format!("cannot be `{value}`: it is {resolved}"));
                    return Err(fault.suggest(value, values.iter().map(String::as_str)));
                }
                None => written.kind.clone(),
            }
        }
        (Kind::Object(own), Kind::Object(fields)) => Kind::Object(narrowed_fields(own, fields)?),
        (Kind::Object(_), Kind::Map(_))
        | (Kind::Integer(_), Kind::Float)
        | (
            Kind::Enum(_) | Kind::Uuid | Kind::Date | Kind::Timestamp | Kind::Decimal | Kind::Bytes,
            Kind::String,
        ) => written.kind.clone(),
        (own, theirs) if own == theirs => ty.kind,
        (own, theirs) => return Err(against(format!("cannot be {own}: it is {theirs}"))),
    };
    // What was written here is all that it can be.
    ty.is_open &= !matches!(ty.kind, Kind::Enum(_));
    if written.nullable && !documented.nullable {
        return Err(against("is not nullable".into()).help("to send null, write `send_null: true`"));
    }
    let breaks = |number: &Number| Magnitude::of_number(number).broken_bound(documented);
    if let Some(bound) = written
        .minimum
        .iter()
        .chain(&written.maximum)
        .chain(&written.allowed)
        .find_map(breaks)
    {
        return Err(against(format!("must be {bound}")));
    }
    let step = written.keywords.get("multipleOf").and_then(Digits::of_json);
    if let Some(limit) = step.and_then(|step| step.broken_step(&documented.keywords)) {
        return Err(against(format!("must {limit}")));
    }
    for (key, own) in &written.keywords {
        let theirs = ty
            .keywords
            .insert(key.clone(), own.clone())
            .and_then(|theirs| theirs.as_u64());
        if let Some((own, theirs)) = own.as_u64().zip(theirs)
            && key != "multipleOf"
            && (if key.starts_with("min") {
                own < theirs
            } else {
                own > theirs
            })
        {
            return Err(against(format!("has the `{key}` {theirs}")));
        }
    }
    ty.admits_non_finite = written.admits_non_finite;
    ty.minimum = written.minimum.clone().or(ty.minimum);
    ty.maximum = written.maximum.clone().or(ty.maximum);
    ty.pattern = written.pattern.clone().or(ty.pattern);
    if !written.allowed.is_empty() {
        ty.allowed = written.allowed.clone();
    }
    Ok(if written.description.is_empty() {
        ty
    } else {
        ty.described(&written.description)
    })
}

fn narrowed_fields(written: &[Field], documented: &[Field]) -> Result<Vec<Field>, Diagnostic> {
    let is_needed =
        |field: &&Field| !field.optional && !field.ty.is_rest || field.ty.is_required_to_send;
    if let Some(lacking) = documented
        .iter()
        .filter(is_needed)
        .find(|field| written.iter().all(|own| own.name != field.name))
    {
        return Err(Diagnostic::error(format!(
            "needs the property `{}` in the document",
            lacking.name
        )));
    }
    let field = |own: &Field| match documented.iter().find(|field| field.name == own.name) {
        Some(field) => Ok(Field {
            ty: narrowed(&own.ty, &field.ty)?,
            ..own.clone()
        }),
        None if documented.iter().any(|field| field.ty.is_rest) => Ok(own.clone()),
        None => Err(
            Diagnostic::error(format!("has no property `{}` in the document", own.name)).suggest(
                &own.name,
                documented.iter().map(|field| field.name.as_str()),
            ),
        ),
    };
    written.iter().map(field).collect()
}
