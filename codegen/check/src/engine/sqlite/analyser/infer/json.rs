//! The shape of the JSON that a call builds.
//!
//! SQLite marks a JSON function's text, so that another one embeds it and does not quote it. A subquery or a sort
//! may lose that mark. A call reads a list or an object either way, so only JSON of no known shape must keep it.

use std::rc::Rc;

use sqlite3_parser::ast::{Expr, Literal, Operator};
use toolwright_plan::Kind;

use super::functions::string;
use super::params::Term;
use super::value::{Meaning, Value};
use crate::engine::shape::{Form, Gap, Leaf, PlainValue, Shape};

/// The functions that give JSON whose shape is not followed, without their `json_` or `jsonb_`.
const OTHER_BUILDERS: &str =
    "array array_insert group_object insert patch quote remove replace set";

/// A plain value inside JSON.
#[derive(Clone, Debug, PartialEq)]
pub(super) struct Stored {
    value: Value,
    origin: Option<Rc<str>>,
    is_date: bool,
}

pub(super) type JsonForm = Form<Stored>;

impl PlainValue for Stored {
    fn either(self, other: Self) -> Option<Self> {
        let is_json = |stored: &Self| stored.value.meaning == Meaning::Json;
        (is_json(&self) == is_json(&other)).then(|| Self {
            value: self.value.union(other.value),
            is_date: self.is_date && other.is_date,
            origin: self.origin.filter(|own| Some(own) == other.origin.as_ref()),
        })
    }
}

/// JSON of any shape.
pub(super) fn any_json() -> JsonForm {
    Form::Value(Stored {
        value: Value {
            meaning: Meaning::Json,
            ..Value::TEXT
        },
        origin: None,
        is_date: false,
    })
}

/// The JSON of a term that is one of the two.
pub(super) fn either(ours: &Term, theirs: &Term) -> Option<Rc<JsonForm>> {
    let form = match (ours.json.as_deref(), theirs.json.as_deref()) {
        (None, None) => return None,
        _ if ours.value.is_only_null() => return theirs.json.clone(),
        _ if theirs.value.is_only_null() => return ours.json.clone(),
        (Some(Form::Value(_)), Some(Form::Value(_) | Form::EmptyList) | None)
        | (Some(Form::EmptyList) | None, Some(Form::Value(_))) => any_json(),
        // Beside plain text, `'[]'` is plain text too.
        (Some(Form::EmptyList), None) | (None, Some(Form::EmptyList)) => return None,
        (Some(ours), Some(theirs)) => ours.clone().either(theirs.clone()),
        (Some(_), None) | (None, Some(_)) => Gap::Alternatives.into(),
    };
    Some(Rc::new(form))
}

/// The JSON that a literal is, if it is `'[]'`.
pub(super) fn of_literal(literal: &Literal) -> Option<JsonForm> {
    let Literal::String(quoted) = literal else {
        return None;
    };
    let text = quoted.chars().filter(|c| !c.is_ascii_whitespace());
    text.eq("'[]'".chars()).then_some(Form::EmptyList)
}

/// The JSON that the function or aggregate `name` makes of its `arguments`, whose `terms` these are.
pub(super) fn of_call(name: &str, arguments: &[Expr], terms: &[Term]) -> Option<JsonForm> {
    let name = name.strip_prefix("jsonb").or(name.strip_prefix("json"))?;
    Some(match (name.trim_start_matches('_'), arguments, terms) {
        ("", _, [text]) => text.json.as_deref().cloned().unwrap_or_else(any_json),
        ("array", [], _) => Form::EmptyList,
        ("group_array", [argument], [term]) => Form::list(part(argument, term)),
        ("object", ..) => {
            let mut members = Vec::new();
            for (pair, terms) in arguments.chunks(2).zip(terms.chunks(2)) {
                let (Some(key), [_, value], [_, term]) = (string(&pair[0]), pair, terms) else {
                    return Some(Gap::ComputedKey.into());
                };
                members.push((key.into_owned(), part(value, term)));
            }
            Form::object(members)
        }
        (name, ..) if OTHER_BUILDERS.split(' ').any(|known| known == name) => any_json(),
        _ => return None,
    })
}

/// What `expr` becomes as an item or a member.
fn part(expr: &Expr, term: &Term) -> Shape<Stored> {
    let json = term.json.as_deref();
    let form = match json.filter(|_| !matches!(expr, Expr::Literal(_))) {
        Some(Form::Value(_)) if !keeps_mark(expr) => Gap::JsonText.into(),
        Some(form) => form.clone(),
        None if term.value.is_only_null() => Form::Null,
        None if term.value.kind() == Kind::Any => Gap::JsonText.into(),
        None if term.value.kind() == Kind::Bytes => Gap::Bytes.into(),
        None => Form::Value(Stored {
            value: term.value.not_null(),
            origin: term.origin.clone(),
            is_date: term.hint.as_ref().is_some_and(|hint| hint.is_date),
        }),
    };
    form.certain(!term.value.null)
}

/// Whether `expr`, which gives JSON, is itself the call that marks it.
fn keeps_mark(expr: &Expr) -> bool {
    match expr {
        Expr::Parenthesized(inner) if inner.len() == 1 => keeps_mark(&inner[0]),
        Expr::Binary(_, Operator::ArrowRight, _) => true,
        Expr::FunctionCall {
            name, filter_over, ..
        } => {
            let is_window = filter_over
                .as_ref()
                .is_some_and(|tail| tail.over_clause.is_some());
            name.0.to_ascii_lowercase().starts_with("json") && !is_window
        }
        _ => false,
    }
}

/// The shape of a column of the result.
pub(super) fn of_column(term: &Term) -> Shape<Leaf> {
    let form = match term.json.as_deref() {
        Some(_) if term.value.blob => Gap::BinaryJson.into(),
        Some(form) => form.clone(),
        None => any_json(),
    };
    form.certain(!term.value.null).map(|stored| {
        Form::Value(Leaf {
            ty: stored.value.kind().into(),
            origin: stored.origin.as_deref().map(str::to_owned),
            scale: None,
            is_date: stored.is_date,
        })
    })
}
