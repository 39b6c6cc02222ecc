//! Gives a saved workflow's inputs the application's types, from the parameters that they are passed to unchanged.

use toolwright_plan::workflow::{Expression, Graph, Root, Step};
use toolwright_plan::{Field, Kind, Param, RustType, Signature, Type};

use super::NodeCatalog;
use crate::engine::kinds;

/// In a path, the key that stands for each item of a list.
const EACH: &str = "0";

/// One place that a part of the inputs goes to.
#[derive(Clone)]
struct Destination<'a> {
    /// The keys that lead to that part.
    path: Vec<&'a str>,
    /// The type that the place takes.
    ty: &'a Type,
    /// Whether its node has a `when`.
    is_conditional: bool,
}

/// Changes only what callers see. Inside the graph, each input stays as it is declared.
pub(super) fn apply(signature: &mut Signature, graph: &Graph, catalog: &dyn NodeCatalog) {
    let params_of = |step: &Step| {
        Some(Type::from(Kind::Object(
            catalog.tool(step.callee())?.inputs?,
        )))
    };
    let params: Vec<_> = graph.steps.iter().map(params_of).collect();
    let mut destinations = Vec::new();
    for (step, params) in graph.steps.iter().zip(&params) {
        let Some(params) = params else { continue };
        for (name, expression) in &step.inputs {
            let ty = match step.calls {
                Some(_) => (name == "params").then_some(params),
                None => member(params, name),
            };
            if let Some(ty) = ty {
                note(step, expression, ty, &mut destinations);
            }
        }
    }
    for Param { field, .. } in &mut signature.params {
        let declared = field.ty.clone();
        adopt_field(field, &destinations);
        // A struct is changed in place, so there is no other one to take.
        if field.ty != declared && !declared.has(|ty| matches!(ty.kind, Kind::Object(_))) {
            field.ty.also_takes = Some(Box::new(declared.kind));
        }
    }
}

/// Adds each part of the inputs that `expression`, a value of `ty`, passes on.
fn note<'a>(
    step: &'a Step,
    expression: &'a Expression,
    ty: &'a Type,
    destinations: &mut Vec<Destination<'a>>,
) {
    match (expression, &ty.kind) {
        (Expression::List(items), Kind::Array(item)) => {
            for each in items {
                note(step, each, item, destinations);
            }
        }
        (Expression::Object(members), _) => {
            for (name, value) in members {
                if let Some(ty) = member(ty, name) {
                    note(step, value, ty, destinations);
                }
            }
        }
        _ => destinations.extend(
            path_in_inputs(expression, step.for_each.as_ref()).map(|path| Destination {
                path,
                ty,
                is_conditional: step.when.is_some(),
            }),
        ),
    }
}

/// The keys that lead from the inputs to the value of `expression`, if it is a part of them.
fn path_in_inputs<'a>(
    expression: &'a Expression,
    for_each: Option<&'a Expression>,
) -> Option<Vec<&'a str>> {
    let (Expression::Path(root, keys) | Expression::IfPresent(root, keys)) = expression else {
        return None;
    };
    let mut path = match root {
        Root::Input => Vec::new(),
        Root::Item => [path_in_inputs(for_each?, None)?, vec![EACH]].concat(),
        Root::Step(_) | Root::Failure(_) => return None,
    };
    path.extend(keys.iter().map(String::as_str));
    Some(path)
}

fn member<'a>(ty: &'a Type, name: &str) -> Option<&'a Type> {
    let Kind::Object(fields) = &ty.kind else {
        return None;
    };
    let field = fields.iter().find(|field| field.name == name)?;
    Some(&field.ty)
}

/// The destinations of the field `name` of a value that has `destinations`, or without a name those of its items.
fn of_part<'a>(destinations: &[Destination<'a>], name: Option<&str>) -> Vec<Destination<'a>> {
    let mut found = Vec::new();
    for whole in destinations {
        let (path, ty) = match (whole.path.split_first(), name, &whole.ty.kind) {
            (Some((key, _)), Some(name), _) if *key != name => continue,
            (Some((_, rest)), ..) => (rest.to_vec(), Some(whole.ty)),
            (None, Some(name), _) => (Vec::new(), member(whole.ty, name)),
            (None, None, Kind::Array(item)) => (Vec::new(), Some(&**item)),
            (None, None, _) => continue,
        };
        found.extend(ty.map(|ty| Destination { path, ty, ..*whole }));
    }
    found
}

fn adopt_field(field: &mut Field, of_owner: &[Destination]) {
    let mut destinations = of_part(of_owner, Some(&field.name));
    // A default such as 0 may be what keeps a node from running, and so need not be a value of its parameter's type.
    if field.default.is_some() {
        destinations.retain(|destination| !destination.is_conditional);
    }
    adopt(&mut field.ty, &destinations);
}

fn adopt(ty: &mut Type, destinations: &[Destination]) {
    match &mut ty.kind {
        Kind::Array(item) => adopt(item, &of_part(destinations, None)),
        Kind::Object(fields) => {
            for field in fields {
                adopt_field(field, destinations);
            }
        }
        declared => {
            let whole = destinations.iter().filter(|place| place.path.is_empty());
            let offers: Vec<_> = whole
                .filter_map(|place| offer(declared, place.ty))
                .collect();
            let agreed = offers
                .iter()
                .find(|(_, rust)| offers.iter().all(|(_, other)| is_or_wraps(rust, other)));
            if let Some((kind, rust)) = agreed {
                (ty.kind, ty.rust) = (kind.clone(), Some(Box::new((*rust).clone())));
            }
        }
    }
}

/// The kind and the application's type that a parameter of `ty` has for an input that is `declared`.
/// As under `params`, a declared `integer` or `string` is made more exact by its use.
fn offer<'a>(declared: &Kind, ty: &'a Type) -> Option<(Kind, &'a RustType)> {
    let rust = ty.rust.as_deref()?;
    let kind = match (declared, &ty.kind, rust) {
        // A narrower enum stays one of its own.
        (Kind::Enum(ours), _, RustType::Enum { values, .. }) => {
            let has_all = values.iter().all(|value| ours.contains(value));
            has_all.then(|| declared.clone())?
        }
        (Kind::Enum(_), Kind::Enum(_) | Kind::String, _) => declared.clone(),
        (Kind::String, Kind::Digits, _) => Kind::Digits,
        // A typed call could still give a string, and bytes are not held as text.
        (Kind::String, Kind::Bytes, _) => return None,
        (_, found, _) => kinds::refined(declared, found)?,
    };
    Some((kind, rust))
}

/// Whether `rust` is `other`, or a newtype on it.
fn is_or_wraps(rust: &RustType, other: &RustType) -> bool {
    match (rust, other) {
        (RustType::Paths { paths, .. }, RustType::Paths { paths: inner, .. }) => {
            paths.starts_with(inner)
        }
        _ => rust == other,
    }
}
