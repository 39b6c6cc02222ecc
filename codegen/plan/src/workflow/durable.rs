//! What a durable workflow cannot have. The check asks this, and so does a program that settles a saved workflow.

use std::collections::HashSet;

use serde_json::Value;

use super::typing::Complaint;
use super::{Expression, Interface, Step};
use crate::{Field, Kind, Type, is_secret_name};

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
                "`{name}` needs the caller's `auth` or another secret of the context, which a durable run does not keep"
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
    } else if let Some(field) = secret_in(&interface.output) {
        (
            format!(
                "the result of `{name}` has `{field}`, which a durable run would store in Temporal's history"
            ),
            "leave that out of the result, with `fields` or by naming the columns",
        )
    } else {
        return Some(secret_fault(secret_among(
            &step.inputs,
            interface.inputs.as_deref().unwrap_or_default(),
        )?));
    };
    Some(Complaint {
        message,
        help: Some(help.to_owned()),
    })
}

/// The name of a field inside `result` that is named like a secret, and can hold text.
fn secret_in(result: &Type) -> Option<String> {
    let (mut to_visit, mut visited) = (vec![result.kind.clone()], HashSet::new());
    let is_secret = |field: &&Field| {
        is_secret_name(&field.name) && matches!(*field.ty.kind.resolved(), Kind::String | Kind::Any)
    };
    while let Some(kind) = to_visit.pop() {
        match &kind {
            // Named types can hold each other.
            Kind::Named(named) if visited.insert(named.path.clone()) => {
                to_visit.push(kind.resolved().into_owned())
            }
            Kind::Object(fields) if let Some(field) = fields.iter().find(is_secret) => {
                return Some(field.name.clone());
            }
            _ => to_visit.extend(kind.children().into_iter().map(|child| child.kind.clone())),
        }
    }
    None
}

/// The fault of a value for the input or member `name`, which holds a secret.
pub fn secret_fault(name: &str) -> Complaint {
    Complaint {
        message: format!(
            "`{name}` is sensitive, and a durable run would store it in Temporal's history"
        ),
        help: Some("pass an id instead, by which the tool finds the value itself".to_owned()),
    }
}

/// The first of the `given` members, at any depth, that may hold a secret. `fields` are those that are declared.
fn secret_among<'a>(given: &'a [(String, Expression)], fields: &'a [Field]) -> Option<&'a str> {
    given.iter().find_map(|(name, value)| {
        let field = fields.iter().find(|field| field.name == *name);
        if field.map_or_else(|| is_secret_name(name), Field::is_secret) {
            return Some(name.as_str());
        }
        let secret = match (value, field.map(|field| &field.ty.kind)) {
            (Expression::Object(members), Some(Kind::Object(inner))) => {
                return secret_among(members, inner);
            }
            (Expression::Constant(Value::Object(members)), Some(Kind::Object(inner))) => inner
                .iter()
                .find(|field| members.contains_key(&field.name) && field.holds_secrets()),
            (_, Some(Kind::Object(inner))) => inner.iter().find(|field| field.holds_secrets()),
            (Expression::Object(members), _) if let Some(name) = secret_among(members, &[]) => {
                return Some(name);
            }
            _ => field.filter(|field| field.holds_secrets()),
        };
        secret.map(|field| field.name.as_str())
    })
}
