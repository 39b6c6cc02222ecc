//! Holds each parameter to the decimal places of the columns that it is stored in, added to or taken from.
//!
//! A database would round the rest away, and a transfer of half a cent would then make a whole one.

mod values;
pub(super) mod writes;

use std::collections::BTreeMap;

use serde_json::Value;
use toolwright_plan::judge::Digits;
use toolwright_plan::{Destination, Field, Kind, Param, Statement, StepInput, Type, UnknownScale};

pub(crate) use self::writes::destinations;
use super::lexer::Token;
use crate::types::Declared;
use crate::{Diagnostic, Report};

/// What one statement does with its parameters' places.
#[derive(Default)]
pub struct Scales {
    /// By the parameter's name in the statement.
    limits: Vec<(String, Limit)>,
    /// The name of a column of the result, and a parameter whose places it keeps. A later step may store it.
    shown: Vec<(String, String)>,
}

/// The decimal places that a parameter may have.
#[derive(Clone, PartialEq)]
enum Limit {
    Known(i32),
    /// As many as this column has, which a call must ask the database for.
    Unknown(Destination),
}

impl Scales {
    /// `answered` has each parameter's decimal places as the database gave them, if one was asked.
    pub fn of(tokens: &[Token], answered: Option<&BTreeMap<String, Option<i32>>>) -> Self {
        let mut scales = Self::default();
        for (param, destination) in destinations(tokens) {
            let limit = match answered.and_then(|answered| answered.get(param)) {
                Some(Some(scale)) => Limit::Known(*scale),
                Some(None) => continue,
                None => Limit::Unknown(destination),
            };
            scales.limits.push((param.to_owned(), limit));
        }
        let shown = writes::shown(tokens).into_iter();
        scales.shown = shown
            .map(|(column, param)| (column.to_owned(), param.to_owned()))
            .collect();
        scales
    }

    /// Adds what another combination of choices does.
    pub fn join(&mut self, mut other: Self) {
        other.limits.retain(|limit| !self.limits.contains(limit));
        other.shown.retain(|shown| !self.shown.contains(shown));
        self.limits.append(&mut other.limits);
        self.shown.append(&mut other.shown);
    }
}

/// Gives a tool's `params` the scales that are known, and returns the others. `scales` has an entry for each statement.
pub fn apply(
    params: &mut [Param],
    statements: &[Statement],
    scales: Vec<Scales>,
    declared: &[Declared],
    report: &mut Report,
) -> Vec<UnknownScale> {
    let mut unknown = Vec::new();
    for (param, field, limit) in limits_of_arguments(params, statements, scales) {
        let declared = declared
            .iter()
            .find(|declared| *declared.name == *params[param].field.name);
        let mut stored = &mut params[param].field;
        if let Some(index) = field {
            let Kind::Object(fields) = &mut item_type(&mut stored.ty).kind else {
                continue;
            };
            stored = &mut fields[index];
        }
        let ty = item_type(&mut stored.ty);
        let can_have_fraction = matches!(
            ty.kind,
            Kind::Decimal | Kind::Float | Kind::Float32 | Kind::Scalar | Kind::String
        );
        match limit {
            _ if ty.keywords.contains_key("multipleOf") => {}
            Limit::Known(scale)
                if can_have_fraction || (scale < 0 && matches!(ty.kind, Kind::Integer(_))) =>
            {
                ty.scale = Some(ty.scale.map_or(scale, |other| other.min(scale)));
                check_default(stored, scale, declared, report);
            }
            Limit::Unknown(destination) if can_have_fraction => {
                let question = UnknownScale {
                    param,
                    field,
                    destination,
                };
                if !unknown.contains(&question) {
                    unknown.push(question);
                }
            }
            Limit::Known(_) | Limit::Unknown(_) => {}
        }
    }
    unknown
}

/// Each limit with the index of the tool's parameter that it is for, and that of the field of its items.
fn limits_of_arguments(
    params: &[Param],
    statements: &[Statement],
    mut scales: Vec<Scales>,
) -> Vec<(usize, Option<usize>, Limit)> {
    let mut found = Vec::new();
    // The last step comes first, since a step hands limits back to those whose results it stores.
    for (index, statement) in statements.iter().enumerate().rev() {
        for (name, limit) in std::mem::take(&mut scales[index].limits) {
            let Some(step) = &statement.step else {
                let param = params.iter().position(|param| param.field.name == name);
                found.extend(param.map(|param| (param, None, limit)));
                continue;
            };
            let Some((_, input)) = step.inputs.iter().find(|(field, _)| field.name == name) else {
                continue;
            };
            match input {
                StepInput::Param(param) => found.push((*param, None, limit)),
                StepInput::Item => found.extend(step.for_each.map(|list| (list, None, limit))),
                StepInput::ItemField(field) => {
                    found.extend(step.for_each.map(|list| (list, Some(*field), limit)))
                }
                StepInput::Column(earlier, _) | StepInput::Key(earlier, _) => {
                    let wanted = name.split_once('.').map_or("", |(_, column)| column);
                    let Scales { limits, shown } = &mut scales[*earlier];
                    for (_, param) in shown
                        .iter()
                        .filter(|(column, _)| column.eq_ignore_ascii_case(wanted))
                    {
                        limits.push((param.clone(), limit.clone()));
                    }
                }
                StepInput::InsertedId(_) => {}
            }
        }
    }
    found
}

/// The type itself, or for a list that of its items.
fn item_type(ty: &mut Type) -> &mut Type {
    if !matches!(ty.kind, Kind::Array(_)) {
        return ty;
    }
    let Kind::Array(item) = &mut ty.kind else {
        unreachable!("it was just found to be a list")
    };
    item_type(item)
}

/// Reports a default for which every call would be refused.
fn check_default(field: &Field, scale: i32, declared: Option<&Declared>, report: &mut Report) {
    let (Some(default), Some(declared)) = (&field.default, declared) else {
        return;
    };
    let values = default
        .as_array()
        .map_or(std::slice::from_ref(default), Vec::as_slice);
    let broken = |value: &Value| Digits::of_json(value)?.broken_scale(scale);
    if let Some(limit) = values.iter().find_map(broken) {
        let message = format!(
            "the default of `{}` must {limit}, as the column that it goes to does",
            field.name
        );
        let help = "round the default, or say with `multipleOf` what the parameter may be";
        report.push(
            Diagnostic::error(message)
                .at(declared.name.span())
                .help(help),
        );
    }
}
