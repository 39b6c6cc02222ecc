//! The rules for the types of a workflow's values.
//!
//! The checker applies them to every type that it can see, and the program to those of Rust functions.

use std::borrow::Cow;

use crate::{Kind, Type};

/// What is wrong with a value. Whoever applies the rule adds the place.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Complaint {
    /// What is wrong.
    pub message: String,
    /// What to do about it.
    pub help: Option<String>,
}

impl Complaint {
    /// A complaint with no help.
    pub fn new(message: impl Into<String>) -> Self {
        Self {
            message: message.into(),
            help: None,
        }
    }

    /// Says what to do.
    #[must_use]
    pub fn help(self, help: impl Into<String>) -> Self {
        Self {
            help: Some(help.into()),
            ..self
        }
    }
}

/// The kind that a template can rely on. A named type is what it names, and a union may be anything.
pub fn seen(kind: &Kind) -> Cow<'_, Kind> {
    match kind.resolved() {
        kind if matches!(*kind, Kind::Union(_)) => Cow::Owned(Kind::Any),
        kind => kind,
    }
}

/// The type of the field or the item that `key` names, and whether a value may lack it.
pub fn member<'a>(owner: &'a Kind, key: &str) -> Option<(&'a Type, bool)> {
    match owner {
        Kind::Object(fields) => {
            let field = fields
                .iter()
                .find(|field| field.name == key || field.ty.is_rest)?;
            if let (true, Kind::Map(value)) = (field.ty.is_rest, &field.ty.kind) {
                return Some((value, true));
            }
            Some((&field.ty, field.optional && field.default.is_none()))
        }
        Kind::Map(value) => Some((value, true)),
        Kind::Array(item) if key.parse::<i64>().is_ok() => Some((item, true)),
        _ => None,
    }
}

/// Whether `step.result` is another name for a step's whole `result`, as it is for a list or a scalar.
pub fn has_result_alias(result: &Type, has_for_each: bool) -> bool {
    let may_have_fields = matches!(
        *seen(&result.kind),
        Kind::Any | Kind::Object(_) | Kind::Map(_)
    );
    !has_for_each && !may_have_fields
}

/// The names of the outputs of a step whose value has the type `result`.
pub fn output_names(result: &Type, has_for_each: bool) -> Vec<String> {
    match &*result.kind.resolved() {
        Kind::Object(fields) => fields.iter().map(|field| field.name.clone()).collect(),
        _ if has_result_alias(result, has_for_each) => vec!["result".to_owned()],
        _ => Vec::new(),
    }
}

/// Complains if `kind` is an object that only wraps the value that `what` should be:
/// a query's rows, a node's one output, or a person's answer. Such an object is always true, and a loop over it gives its keys.
pub fn wrapper_fault(kind: &Kind, what: &str) -> Option<Complaint> {
    let Kind::Object(fields) = kind else {
        return None;
    };
    let has = |name: &str| fields.iter().any(|field| field.name == name);
    if fields.len() == 1 && has("result") {
        let message = format!("{what} is a node's outputs, not its value");
        return Some(Complaint::new(message).help("add `.result`, or in Rust `.result()`"));
    }
    if has("rows") && has("truncated") {
        let message = format!("{what} is a query's whole result, not its rows");
        return Some(Complaint::new(message).help("add `.rows`, or name another of its fields"));
    }
    if fields
        .iter()
        .map(|field| &field.name)
        .eq(["approved", "by", "comment"])
    {
        let message = format!("{what} is an `Approval`'s whole result, which a no has too");
        return Some(Complaint::new(message).help("add `.approved`"));
    }
    None
}

/// A help such as "the fields are `a`, `b`". It is cut short where there are many names.
pub fn listed<'n>(noun: &str, names: impl Iterator<Item = &'n str>) -> String {
    let plural = match noun.strip_suffix('y') {
        Some(stem) => format!("{stem}ies"),
        None => format!("{noun}s"),
    };
    match names.take(41).collect::<Vec<_>>().as_slice() {
        [] => format!("there are no {plural}"),
        [one] => format!("the only {noun} is `{one}`"),
        many if many.len() > 40 => format!("the {plural} include `{}`", many[..40].join("`, `")),
        all => format!("the {plural} are `{}`", all.join("`, `")),
    }
}

/// Says why no value of `have` can be one of `want`, in words that follow the value's name: "must be ..".
///
/// Nulls and bounds are left to the run, since some values of the type may pass.
pub fn misfit(have: &Kind, want: &Kind) -> Option<String> {
    let is_number = |kind: &Kind| matches!(kind, Kind::Integer(_) | Kind::Float | Kind::Float32);
    let is_container =
        |kind: &Kind| matches!(kind, Kind::Array(_) | Kind::Object(_) | Kind::Map(_));
    let is_text = |kind: &Kind| !is_number(kind) && !is_container(kind) && *kind != Kind::Boolean;
    // Two named types may each hold themselves, so they are left to the run.
    if let (Kind::Named(_), Kind::Named(_)) = (have, want) {
        return None;
    }
    let (have, want) = (&*seen(have), &*seen(want));
    let fits = match (have, want) {
        (Kind::Any, _) | (_, Kind::Any) => true,
        (Kind::Scalar, other) | (other, Kind::Scalar) => !is_container(other),
        (Kind::Array(have), Kind::Array(want)) => {
            return misfit(&have.kind, &want.kind)
                .map(|fault| format!("has items of which each {fault}"));
        }
        (Kind::Object(have), Kind::Object(want)) => {
            let lacking = want
                .iter()
                .find(|field| !field.optional && have.iter().all(|own| own.name != field.name));
            if let Some(field) = lacking {
                return Some(format!(
                    "needs the property `{}`, which this lacks",
                    field.name
                ));
            }
            return have.iter().find_map(|own| {
                match want.iter().find(|field| field.name == own.name) {
                    Some(field) => {
                        let fault = misfit(&own.ty.kind, &field.ty.kind)?;
                        Some(format!("has a property `{}` that {fault}", own.name))
                    }
                    None if own.optional || want.last().is_some_and(|last| last.ty.is_rest) => None,
                    None => Some(format!("takes no property `{}`, which this has", own.name)),
                }
            });
        }
        (Kind::Object(_) | Kind::Map(_), Kind::Object(_) | Kind::Map(_)) => true,
        (Kind::Integer(_), Kind::Integer(_)) => true,
        (have, Kind::Float | Kind::Float32 | Kind::Decimal)
            if is_number(have) || *have == Kind::Decimal =>
        {
            true
        }
        (have, Kind::String) | (Kind::String, have) => is_text(have),
        (Kind::Enum(have), Kind::Enum(want)) => have.iter().any(|value| want.contains(value)),
        (have, want) => have == want,
    };
    (!fits).then(|| format!("must be {want}, but this is {have}"))
}
