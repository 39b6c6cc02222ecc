//! Keeps out of a run's history the secrets that no declared type shows, and that the check therefore cannot refuse.

use serde_json::Value;
use toolwright_plan::workflow::durable::is_free_text;
use toolwright_plan::workflow::typing::{member, seen};
use toolwright_plan::{Kind, is_secret_name};

use super::format::{AttemptEnd, AttemptReport, StoredAttempt};
use crate::error::REDACTED;
use crate::flow::workflow::engine::expressions::withheld::{WITHHELD, has_withheld};
use crate::{Error, Result};

/// Fails if a run's `input`, which is of this `kind`, has a secret.
pub(super) fn require_none_in(input: &Value, kind: &Kind) -> Result<()> {
    match withhold(&mut input.clone(), kind) {
        Some(name) => Err(Error::invalid_arguments(format_args!(
            "nothing was started, since the input has `{name}`, which is named like a secret and would be stored in Temporal's history"
        ))),
        None => Ok(()),
    }
}

/// `report` as it may be stored. The node's result is of this `kind`.
pub(super) fn without_secrets(mut report: AttemptReport, kind: &Kind) -> Result<AttemptReport> {
    // Rust code reads a variable, and would take our placeholder for its value.
    let variables = report.variables.clone().into_iter().collect();
    if let Some(name) = withhold(&mut Value::Object(variables), &Kind::Any) {
        return Err(Error::failed(format_args!(
            "its variables have `{name}`, which is named like a secret and would be stored in Temporal's history"
        )));
    }
    match &mut report.end {
        AttemptEnd::Result(result) => _ = withhold(&mut result.tree, kind),
        AttemptEnd::Error(error) => {
            error.message = without_quoted_secrets(&error.message);
            // A workflow inside the node lists its writes when it fails.
            for result in error.results_mut() {
                withhold(result, &Kind::Any);
            }
        }
        AttemptEnd::Question { .. } => {}
    }
    for detail in &mut report.details {
        withhold(detail, &Kind::Any);
    }
    Ok(report)
}

/// Fails if a node would be given our placeholder, as when a result is passed on whole.
pub(super) fn require_whole_inputs(attempt: &StoredAttempt) -> Result<()> {
    let mut inputs = attempt.inputs.tree.as_object().into_iter().flatten();
    match inputs.find(|(_, value)| has_withheld(value)) {
        Some((name, _)) => Err(Error::failed(format_args!(
            "it was not run, since its input `{name}` has a part of an earlier result that is named like a secret, \
             which a durable run does not keep; pass only the fields that it needs"
        ))),
        None => Ok(()),
    }
}

/// Replaces the text of each member of `value` that is named like a secret, and gives the name of the first.
fn withhold(value: &mut Value, kind: &Kind) -> Option<String> {
    let mut first = None;
    withhold_inside(value, kind, None, &mut first);
    first
}

/// `secret` names the member that `value` is, or is in, if that is named like a secret.
fn withhold_inside(
    value: &mut Value,
    kind: &Kind,
    secret: Option<&str>,
    first: &mut Option<String>,
) {
    match (value, secret) {
        (Value::String(text), Some(name)) if !text.is_empty() && is_free_text(kind) => {
            WITHHELD.clone_into(text);
            first.get_or_insert_with(|| name.to_owned());
        }
        (Value::Array(items), _) => {
            let kind = seen(kind);
            for item in items {
                withhold_inside(item, kind.of_item(), secret, first);
            }
        }
        (Value::Object(members), _) => {
            let kind = seen(kind);
            // A declared field is judged by its own name, as the check judges a read of it.
            let around = secret.filter(|_| !matches!(*kind, Kind::Object(_)));
            for (name, value) in members {
                let own = member(&kind, name).map_or(&Kind::Any, |(ty, _)| &ty.kind);
                let secret = is_secret_name(name).then_some(name.as_str()).or(around);
                withhold_inside(value, own, secret, first);
            }
        }
        _ => {}
    }
}

/// `message` without the secrets of any JSON that it quotes, as that of an HTTP error does. The JSON may be cut short.
fn without_quoted_secrets(message: &str) -> String {
    let (mut kept, mut rest) = (String::new(), message);
    while let Some((before, after)) = rest.split_once("\":") {
        kept.extend([before, "\":"]);
        rest = after;
        let name = before.rsplit('"').next().unwrap_or_default();
        if is_secret_name(name) && after.trim_start().starts_with('"') {
            let mut values = serde_json::Deserializer::from_str(after).into_iter::<String>();
            rest = match values.next() {
                Some(Ok(_)) => &after[values.byte_offset()..],
                _ => after.find('\n').map_or("", |end| &after[end..]),
            };
            kept.extend(["\"", REDACTED, "\""]);
        }
    }
    kept + rest
}
