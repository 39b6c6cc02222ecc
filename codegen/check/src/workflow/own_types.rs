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
    /// The type that the place takes. A condition, a template or an input of unknown type has none.
    ty: Option<&'a Type>,
    /// Whether a run can succeed with a value that the place would refuse.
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
    for ((step, params), may_be_skipped) in graph.steps.iter().zip(&params).zip(skippable(graph)) {
        let mut reader = Reader {
            for_each: step.for_each.as_ref(),
            is_conditional: may_be_skipped || step.policy.continues,
            destinations: &mut destinations,
        };
        for (name, expression) in &step.inputs {
            let ty = params.as_ref().and_then(|params| match step.calls {
                Some(_) => (name == "params").then_some(params),
                None => member(params, name),
            });
            reader.note(expression, ty);
        }
        if let Some(condition) = &step.when {
            reader.note(condition, None);
        }
        if let Some(repeat) = &step.repeat {
            reader.note(&repeat.until, None);
        }
        // A plain path is followed through the items, wherever they go.
        if let Some(list @ (Expression::Template(_) | Expression::List(_))) = &step.for_each {
            reader.note(list, None);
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

/// For each step, whether it has a `when`, or waits only for steps that may be skipped.
fn skippable(graph: &Graph) -> Vec<bool> {
    let steps = &graph.steps;
    let mut found: Vec<_> = steps.iter().map(|step| step.when.is_some()).collect();
    let mut certain: Vec<_> = steps.iter().map(|step| step.predecessors.len()).collect();
    let mut waiting: Vec<_> = (0..steps.len()).filter(|index| found[*index]).collect();
    while let Some(index) = waiting.pop() {
        for &next in &steps[index].successors {
            certain[next] -= 1;
            if certain[next] == 0 && !found[next] {
                found[next] = true;
                waiting.push(next);
            }
        }
    }
    found
}

/// Finds the destinations in the expressions of one step.
struct Reader<'a, 'b> {
    for_each: Option<&'a Expression>,
    is_conditional: bool,
    destinations: &'b mut Vec<Destination<'a>>,
}

impl<'a> Reader<'a, '_> {
    /// Adds each part of the inputs that `expression`, a value of `ty`, reads.
    fn note(&mut self, expression: &'a Expression, ty: Option<&'a Type>) {
        match expression {
            Expression::List(items) => {
                for item in items {
                    self.note(item, ty.and_then(item_of));
                }
            }
            Expression::Object(members) => {
                for (name, value) in members {
                    self.note(value, ty.and_then(|ty| member(ty, name)));
                }
            }
            Expression::Template(template) => {
                // The plan does not say which inputs a template reads, so any of its words may name one.
                if template.roots.contains(&Root::Input) {
                    let ends_word = |c: char| !c.is_alphanumeric() && c != '_';
                    for word in template
                        .source
                        .split(ends_word)
                        .filter(|word| !word.is_empty())
                    {
                        self.add(Some(vec![word]), None);
                    }
                }
                if let Some(list) = self
                    .for_each
                    .filter(|_| template.roots.contains(&Root::Item))
                {
                    self.add(path_in_inputs(list, None), None);
                }
            }
            _ => self.add(path_in_inputs(expression, self.for_each), ty),
        }
    }

    fn add(&mut self, path: Option<Vec<&'a str>>, ty: Option<&'a Type>) {
        self.destinations.extend(path.map(|path| Destination {
            path,
            ty,
            is_conditional: self.is_conditional,
        }));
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
        Root::Loop | Root::Step(_) | Root::Failure(_) => return None,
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

fn item_of(ty: &Type) -> Option<&Type> {
    match &ty.kind {
        Kind::Array(item) => Some(item),
        _ => None,
    }
}

/// The destinations of the field `name` of a value that has `destinations`, or without a name those of its items.
fn of_part<'a>(destinations: &[Destination<'a>], name: Option<&str>) -> Vec<Destination<'a>> {
    let mut found = Vec::new();
    for whole in destinations {
        let (path, ty) = match (whole.path.split_first(), name) {
            (Some((key, _)), Some(name)) if *key != name => continue,
            (Some((_, rest)), _) => (rest.to_vec(), whole.ty),
            (None, Some(name)) => (Vec::new(), whole.ty.and_then(|ty| member(ty, name))),
            (None, None) => (Vec::new(), whole.ty.and_then(item_of)),
        };
        found.push(Destination { path, ty, ..*whole });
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
            if let Some((kind, rust)) = agreed(declared, destinations) {
                (ty.kind, ty.rust) = (kind, Some(Box::new(rust.clone())));
            }
        }
    }
}

/// The kind and the application's type of a single value that is `declared`, if its `destinations` give it one.
fn agreed<'a>(declared: &Kind, destinations: &[Destination<'a>]) -> Option<(Kind, &'a RustType)> {
    let mut places = destinations.iter().filter(|place| place.path.is_empty());
    let offer_of = |place: &Destination<'a>| offer(declared, place.ty?);
    let offers: Vec<_> = places.clone().filter_map(offer_of).collect();
    let (kind, rust) = offers
        .iter()
        .find(|(_, rust)| offers.iter().all(|(_, other)| is_or_wraps(rust, other)))?;

    // If no run needs the type, a value that it refuses may be meant for a place that lacks it.
    let has_it = |place: &Destination<'a>| offer_of(place).is_some_and(|(_, own)| own == *rust);
    let is_needed = places
        .clone()
        .any(|place| !place.is_conditional && has_it(place));
    (is_needed || places.all(has_it)).then(|| (kind.clone(), *rust))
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
