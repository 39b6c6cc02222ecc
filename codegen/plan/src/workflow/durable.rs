//! What a durable workflow cannot have. The check asks this, and so does a program that settles a saved workflow.

use serde_json::Value;

use super::typing::Complaint;
use super::{Expression, Interface, Step};
use crate::{Field, Kind};

/// The most calls and waits that a durable run may plan. Temporal ends a run whose history has 51,200 events.
pub const MOST_ACTIONS: usize = 5_000;

/// How many calls and waits one task of `step` may need, unless it fails.
pub fn actions_of_task(step: &Step) -> usize {
    match &step.repeat {
        Some(repeat) => 2 * repeat.max as usize - 1,
        None => 1,
    }
}

/// Why a durable workflow cannot have `step`, whose type has this `interface`.
pub fn step_fault(step: &Step, interface: &Interface) -> Option<Complaint> {
    let name = step.callee();
    let (message, help) = if interface.needs_credential {
        (
            format!(
                "`{name}` needs the caller's `auth` or another credential, which a durable run does not keep"
            ),
            "give the tool a credential of its own, or take out `durable`",
        )
    } else if interface.waits_inside {
        (
            format!(
                "`{name}` has an `Approval`, a `Sleep` or a `repeat`, which would not outlive its worker"
            ),
            "a workflow inside a durable one runs as a single call; move the nodes that wait into this one",
        )
    } else if interface.calls_by_name && step.calls.is_none() {
        (
            "in a durable workflow, `TOOL` needs a constant `action`".to_owned(),
            "write a node for each tool, and choose among them with `when`",
        )
    } else {
        return Some(secret_fault(secret_among(
            &step.inputs,
            interface.inputs.as_deref()?,
        )?));
    };
    Some(Complaint {
        message,
        help: Some(help.to_owned()),
    })
}

/// The fault of a value for `field`, which holds a secret.
pub fn secret_fault(field: &Field) -> Complaint {
    Complaint {
        message: format!(
            "`{}` is sensitive, and a durable run would store it in Temporal's history",
            field.name
        ),
        help: Some("pass an id instead, by which the tool finds the value itself".to_owned()),
    }
}

/// The first of `fields` that is `given` a value and may hold a secret.
fn secret_among<'a>(given: &[(String, Expression)], fields: &'a [Field]) -> Option<&'a Field> {
    given.iter().find_map(|(name, value)| {
        let field = fields.iter().find(|field| field.name == *name)?;
        match (value, &field.ty.kind) {
            _ if field.is_secret() => Some(field),
            (Expression::Object(members), Kind::Object(inner)) => secret_among(members, inner),
            (Expression::Constant(Value::Object(members)), Kind::Object(inner)) => inner
                .iter()
                .find(|field| members.contains_key(&field.name) && field.holds_secrets()),
            (_, Kind::Object(inner)) => inner.iter().find(|field| field.holds_secrets()),
            _ => field.holds_secrets().then_some(field),
        }
    })
}
