//! What a durable workflow cannot have. The check asks this, and so does a program that settles a saved workflow.

use serde_json::Value;

use super::typing::{Complaint, seen};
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
    } else if interface.picks_secret {
        (
            format!(
                "the `response_path` of `{name}` picks what is named like a secret, which a durable run would store in Temporal's history"
            ),
            "get it and use it inside one tool or inner workflow",
        )
    } else if let Some(field) = interface.output.find_field(is_secret_text) {
        (
            format!(
                "the result of `{name}` has `{field}`, which a durable run would store in Temporal's history"
            ),
            "leave that out of the result, with `fields` or by naming the columns. If it is no secret, rename it, with `AS` or in an inner workflow",
        )
    } else {
        let fields = interface.inputs.as_deref().unwrap_or_default();
        return Some(secret_fault(&secret_among(&step.inputs, fields)?));
    };
    Some(Complaint {
        message,
        help: Some(help.to_owned()),
    })
}

fn is_secret_text(field: &Field) -> bool {
    is_secret_name(&field.name) && matches!(*field.ty.kind.resolved(), Kind::String | Kind::Any)
}

/// Why a durable workflow cannot read the member `key` of a value, if that member is of this `kind`.
pub fn read_fault(key: &str, kind: &Kind) -> Option<Complaint> {
    (is_secret_name(key) && may_be_text(kind)).then(|| {
        Complaint::new(format!(
            "`{key}` is named like a secret, which a durable run does not keep"
        ))
        .help("get it and use it inside one tool or inner workflow. If it is no secret, have an inner workflow give it under another name")
    })
}

/// Whether a value of `kind` may be free text, or a list or a map of that.
pub(crate) fn may_be_text(kind: &Kind) -> bool {
    match &*seen(kind) {
        Kind::Array(item) | Kind::Map(item) => is_free_text(&item.kind),
        kind => is_free_text(kind),
    }
}

/// Whether a value of `kind` may be any text. A date, a decimal or an enum's value is no secret, whatever its name.
pub fn is_free_text(kind: &Kind) -> bool {
    matches!(*seen(kind), Kind::String | Kind::Any | Kind::Scalar)
}

/// The fault of a value for the input or member `name`, which holds a secret.
pub fn secret_fault(name: &str) -> Complaint {
    let help = "pass an id instead, by which the tool finds the value itself";
    let (what, help) = if is_secret_name(name) {
        (
            "named like a secret",
            format!("{help}. If it is no secret, rename it"),
        )
    } else {
        ("sensitive", help.to_owned())
    };
    Complaint::new(format!(
        "`{name}` is {what}, and a durable run would store it in Temporal's history"
    ))
    .help(help)
}

/// The first of the `given` members, at any depth, that may hold a secret. `fields` are those that are declared.
fn secret_among(given: &[(String, Expression)], fields: &[Field]) -> Option<String> {
    given.iter().find_map(|(name, value)| {
        let field = fields.iter().find(|field| field.name == *name);
        if field.map_or_else(|| is_secret_name(name), Field::is_secret) {
            return Some(name.clone());
        }
        secret_inside(value, field.map_or(Type::any(), |field| &field.ty))
    })
}

/// A member of `value`, which fills something of the type `ty`, that may hold a secret.
fn secret_inside(value: &Expression, ty: &Type) -> Option<String> {
    let kind = seen(&ty.kind);
    let (fields, item) = match &*kind {
        Kind::Object(fields) => (&fields[..], Type::any()),
        Kind::Array(item) => (&[][..], &**item),
        _ => (&[][..], Type::any()),
    };
    let constant = |value: &Value| Expression::Constant(value.clone());
    match value {
        Expression::Object(members) => secret_among(members, fields),
        Expression::List(items) => items.iter().find_map(|one| secret_inside(one, item)),
        Expression::Constant(Value::Object(members)) => {
            let given = members.iter().filter(|(_, value)| !value.is_null());
            let given = given.map(|(name, value)| (name.clone(), constant(value)));
            secret_among(&given.collect::<Vec<_>>(), fields)
        }
        Expression::Constant(Value::Array(items)) => items
            .iter()
            .find_map(|one| secret_inside(&constant(one), item)),
        Expression::Constant(_) => None,
        // It may have any field that the type allows.
        Expression::Path(..) | Expression::IfPresent(..) | Expression::Template(_) => {
            ty.find_field(Field::is_secret)
        }
    }
}
