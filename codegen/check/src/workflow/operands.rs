//! Operators and filters that can only fail, or give nonsense, on the types that they are given.

use minijinja::machinery::ast::BinOpKind;
use toolwright_plan::Kind;

use super::known::listed;
use crate::Diagnostic;

/// What a value is to a template.
#[derive(Clone, Copy, PartialEq)]
enum Form {
    Number,
    Text,
    List,
    Object,
}

fn form(kind: &Kind) -> Option<Form> {
    Some(match *kind.resolved() {
        Kind::Any | Kind::Scalar | Kind::Union(_) => return None,
        Kind::Boolean | Kind::Integer(_) | Kind::Float | Kind::Float32 | Kind::Decimal => {
            Form::Number
        }
        Kind::Array(_) => Form::List,
        Kind::Object(_) | Kind::Map(_) => Form::Object,
        _ => Form::Text,
    })
}

fn name_a_field(kind: &Kind) -> Option<String> {
    let Kind::Object(fields) = kind else {
        return None;
    };
    Some(format!(
        "name a field; {}",
        listed("field", fields.iter().map(|field| field.name.as_str()))
    ))
}

/// The fault of `left op right`. `key` is the left one, if that is a constant.
pub(super) fn of_operator(
    op: BinOpKind,
    left: &Kind,
    right: &Kind,
    key: Option<&str>,
) -> Option<Diagnostic> {
    use BinOpKind::*;
    let forms = form(left).zip(form(right));
    let has = |kind: Kind| *left == kind || *right == kind;
    match op {
        ScAnd | ScOr | Concat => None,
        In => match (key, right) {
            (Some(key), Kind::Object(fields)) if fields.iter().all(|field| field.name != key) => {
                Some(
                    Diagnostic::error(format!(
                        "`in` looks among an object's keys, and this has no `{key}`"
                    ))
                    .maybe_help(name_a_field(right)),
                )
            }
            (_, Kind::Array(item)) => of_operator(Eq, left, &item.kind, None),
            _ => None,
        },
        Eq | Ne if forms.is_none_or(|(left, right)| left == right) => None,
        // The string is read as a decimal, or for `+` joined to it.
        Eq | Ne | Lt | Lte | Gt | Gte | Add if has(Kind::Decimal) && has(Kind::String) => None,
        Pow if has(Kind::Decimal) => Some(
            Diagnostic::error("`**` takes no decimal")
                .help("multiply, or convert it with `| float`"),
        ),
        Eq | Ne | Lt | Lte | Gt | Gte => forms.filter(|(left, right)| left != right).map(|_| {
            Diagnostic::error(format!("this compares {left} with {right}"))
                .help("convert one with `| int`, `| decimal` or `| string`")
                .maybe_help(name_a_field(left).or_else(|| name_a_field(right)))
        }),
        Rem if form(left) == Some(Form::Text) => Some(
            Diagnostic::error("`%` takes numbers")
                .help("to format, write `'%.2f' | format(value)`"),
        ),
        _ => match (op, forms?) {
            (_, (Form::Number, Form::Number))
            | (Add, (Form::Text, Form::Text) | (Form::List, Form::List)) => None,
            (
                Mul,
                (Form::Number, Form::Text | Form::List) | (Form::Text | Form::List, Form::Number),
            ) if !has(Kind::Decimal) => None,
            _ => Some(
                Diagnostic::error(format!("there is no such arithmetic on {left} and {right}"))
                    .help("`~` joins any values as text, and `| int` or `| decimal` makes a number")
                    .maybe_help(name_a_field(left).or_else(|| name_a_field(right))),
            ),
        },
    }
}

/// The operator that a test such as `gt` stands for.
pub(super) fn operator_of(test: &str) -> Option<BinOpKind> {
    match test {
        "eq" | "equalto" | "==" | "ne" | "!=" => Some(BinOpKind::Eq),
        "lt" | "lessthan" | "<" | "le" | "<=" | "gt" | "greaterthan" | ">" | "ge" | ">=" => {
            Some(BinOpKind::Lt)
        }
        _ => None,
    }
}

/// The fault of the filter `name` on `input`. `item` is what it reads of each item, if that is a list.
pub(super) fn of_filter(name: &str, input: &Kind, item: &Kind) -> Option<Diagnostic> {
    match name {
        "length" | "count" if form(input) == Some(Form::Number) && *input != Kind::Decimal => {
            Some(Diagnostic::error(format!("{input} has no length")))
        }
        "sum" if form(item) == Some(Form::Object) => Some(
            Diagnostic::error("`sum` cannot add objects")
                .help("name their field, as in `sum(attribute='total')`"),
        ),
        _ => None,
    }
}
