//! Operators and filters that can only fail, or give nonsense, on the types that they are given.

use serde::{Deserialize, Serialize};

use super::typing::{Complaint, listed};
use crate::Kind;

/// The binary operators of a template, as far as they differ in the types that they take.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum OperatorClass {
    /// `==` and `!=`.
    Equality,
    /// `<`, `<=`, `>` and `>=`.
    Order,
    /// `in`.
    In,
    /// `+`.
    Add,
    /// `*`.
    Multiply,
    /// `%`.
    Remainder,
    /// `**`.
    Power,
    /// `-`, `/` and `//`.
    OtherArithmetic,
}

/// What a value is to the operators of a template.
#[derive(Clone, Copy, Debug, PartialEq)]
enum OperandSort {
    Number,
    Text,
    List,
    Object,
}

/// What a value of `kind` is to an operator, if that is known.
fn operand_sort(kind: &Kind) -> Option<OperandSort> {
    Some(match *kind.resolved() {
        Kind::Any | Kind::Scalar | Kind::Union(_) => return None,
        Kind::Boolean | Kind::Integer(_) | Kind::Float | Kind::Float32 | Kind::Decimal => {
            OperandSort::Number
        }
        Kind::Array(_) => OperandSort::List,
        Kind::Object(_) | Kind::Map(_) => OperandSort::Object,
        _ => OperandSort::Text,
    })
}

fn name_a_field(kind: &Kind) -> Option<String> {
    let Kind::Object(fields) = kind else {
        return None;
    };
    let names = fields.iter().map(|field| field.name.as_str());
    Some(format!("name a field; {}", listed("field", names)))
}

/// What is wrong with `left operator right`. `key` is the left operand, if that is a constant.
pub fn operator_fault(
    operator: OperatorClass,
    left: &Kind,
    right: &Kind,
    key: Option<&str>,
) -> Option<Complaint> {
    use OperandSort::{List, Number, Text};
    use OperatorClass::{Add, Equality, In, Multiply, Order, Power, Remainder};

    let has = |kind: Kind| *left == kind || *right == kind;
    match operator {
        In => return membership_fault(left, right, key),
        // The string is read as a decimal, or for `+` joined to it.
        Equality | Order | Add if has(Kind::Decimal) && has(Kind::String) => return None,
        Power if has(Kind::Decimal) => {
            return Some(
                Complaint::new("`**` takes no decimal")
                    .help("multiply, or convert it with `| float`"),
            );
        }
        Remainder if operand_sort(left) == Some(Text) => {
            return Some(
                Complaint::new("`%` takes numbers")
                    .help("to format, write `'%.2f' | format(value)`"),
            );
        }
        _ => {}
    }
    let (message, help) = match (operator, operand_sort(left)?, operand_sort(right)?) {
        (Equality | Order, one, other) if one == other => return None,
        (Equality | Order, ..) => (
            format!("this compares {left} with {right}"),
            "convert one with `| int`, `| decimal` or `| string`",
        ),
        (_, Number, Number) | (Add, Text, Text) | (Add, List, List) => return None,
        (Multiply, Number, Text | List) | (Multiply, Text | List, Number)
            if !has(Kind::Decimal) =>
        {
            return None;
        }
        _ => (
            format!("there is no such arithmetic on {left} and {right}"),
            "`~` joins any values as text, and `| int` or `| decimal` makes a number",
        ),
    };
    let field_help = name_a_field(left).or_else(|| name_a_field(right));
    Some(Complaint::new(message).help(field_help.unwrap_or_else(|| help.to_owned())))
}

fn membership_fault(member: &Kind, whole: &Kind, key: Option<&str>) -> Option<Complaint> {
    match (key, whole) {
        (Some(key), Kind::Object(fields)) if fields.iter().all(|field| field.name != key) => {
            Some(Complaint {
                message: format!("`in` looks among an object's keys, and this has no `{key}`"),
                help: name_a_field(whole),
            })
        }
        (_, Kind::Array(item)) => operator_fault(OperatorClass::Equality, member, &item.kind, None),
        _ => None,
    }
}

/// What is wrong with the filter `name` on `input`. `item` is what it reads of each item, if that is a list.
pub fn filter_fault(name: &str, input: &Kind, item: &Kind) -> Option<Complaint> {
    match name {
        "length" | "count"
            if operand_sort(input) == Some(OperandSort::Number) && *input != Kind::Decimal =>
        {
            Some(Complaint::new(format!("{input} has no length")))
        }
        "sum" if operand_sort(item) == Some(OperandSort::Object) => Some(
            Complaint::new("`sum` cannot add objects")
                .help("name their field, as in `sum(attribute='total')`"),
        ),
        _ => None,
    }
}
