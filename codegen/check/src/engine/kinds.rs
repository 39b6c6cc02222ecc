//! Whether a declared type can stand for the one that the database has.

use std::borrow::Cow;

use toolwright_plan::{Driver, Field, Kind, RustType, Type};

use crate::engine;

/// Whether the JSON form is a string that YAML may simply call `string`.
pub fn is_textual(kind: &Kind) -> bool {
    use Kind::*;
    matches!(
        kind,
        String
            | Enum(_)
            | Bytes
            | Decimal
            | Uuid
            | Date
            | Time
            | TimeTz
            | DateTime
            | Timestamp
            | Interval
    )
}

/// Whether it is a number of any sort.
pub fn is_number(kind: &Kind) -> bool {
    matches!(
        kind,
        Kind::Integer(_) | Kind::Float | Kind::Float32 | Kind::Decimal
    )
}

/// Whether it can count the time since some day.
pub fn can_be_epoch(kind: &Kind) -> bool {
    matches!(kind, Kind::Integer(_) | Kind::Float)
}

fn is_json(kind: &Kind) -> bool {
    matches!(
        kind,
        Kind::Any | Kind::Array(_) | Kind::Object(_) | Kind::Map(_)
    )
}

/// The database's kind, where it is the declared one said more exactly. YAML has no word for a width or a time.
pub fn refined(declared: &Kind, found: &Kind) -> Option<Kind> {
    let agrees = match (declared, found) {
        (Kind::Integer(_), Kind::Integer(_))
        | (Kind::Float, Kind::Float32)
        | (Kind::Timestamp, Kind::DateTime) => true,
        (Kind::String, found) => is_textual(found),
        _ => declared == found,
    };
    agrees.then(|| found.clone())
}

/// The kind of a parameter that is `declared` where the statement has `found`, unless they contradict.
pub fn param(declared: &Kind, found: &Kind, driver: Option<Driver>) -> Option<Kind> {
    let converts = !engine::of(driver).is_strictly_typed();
    let fits = match (declared, found) {
        (Kind::Array(ours), Kind::Array(theirs)) => {
            let kind = if ours.kind == Kind::Any {
                theirs.kind.clone()
            } else {
                param(&ours.kind, &theirs.kind, driver)?
            };
            return Some(Kind::array(Type {
                kind,
                ..(**ours).clone()
            }));
        }
        (Kind::Any, found) if !converts => return Some(found.clone()),
        (Kind::Any, _) => {
            return Some(if *found == Kind::Any {
                Kind::Any
            } else {
                Kind::Scalar
            });
        }
        (_, Kind::Scalar) => true,
        (declared, Kind::Any) => is_json(declared),
        (Kind::Enum(ours), Kind::Enum(theirs)) => ours.iter().all(|value| theirs.contains(value)),
        (Kind::String, _) => false,
        (declared, Kind::String) => is_textual(declared) || (converts && is_json(declared)),
        (Kind::Date, Kind::DateTime | Kind::Timestamp) => true,
        (Kind::Integer(_), Kind::Boolean) => converts,
        (Kind::Integer(_), Kind::Integer(_)) | (Kind::Float, Kind::Float32) => false,
        (declared, Kind::Integer(_)) => converts && is_number(declared),
        (declared, found) => is_number(declared) && is_number(found),
    };
    if fits {
        Some(declared.clone())
    } else {
        refined(declared, found)
    }
}

/// What an error calls `found` beside another declared kind. "A number" and "a decimal number" would read as the same.
pub fn in_contrast(found: &Kind) -> String {
    match found {
        Kind::Decimal => format!("{found}, which is declared with `format: decimal`"),
        _ => found.to_string(),
    }
}

/// The kind of a parameter that is declared as a string, or a list of them, where the statement has integers.
pub fn digits(declared: &Kind, found: &Kind) -> Option<Kind> {
    match (declared, found) {
        (Kind::String, Kind::Integer(_)) => Some(Kind::Digits),
        (Kind::Array(ours), Kind::Array(theirs)) => Some(Kind::array(Type {
            kind: digits(&ours.kind, &theirs.kind)?,
            ..(**ours).clone()
        })),
        _ => None,
    }
}

/// The kind of a column that is `declared` where the result has `found`, unless they contradict.
pub fn column(declared: &Kind, found: &Kind, driver: Option<Driver>) -> Option<Kind> {
    let is_dynamic = engine::of(driver).is_dynamically_typed();
    let converts = !engine::of(driver).is_strictly_typed();
    let fits = match (declared, found) {
        (Kind::Array(ours), Kind::Array(theirs)) => {
            let kind = column(&ours.kind, &theirs.kind, driver)?;
            return Some(Kind::array(Type {
                kind,
                ..(**ours).clone()
            }));
        }
        (Kind::Any, Kind::Scalar) => return Some(Kind::Scalar),
        (Kind::String, Kind::Integer(_)) => return Some(Kind::Digits),
        (_, Kind::Scalar) | (Kind::Enum(_), Kind::String) => true,
        (declared, Kind::Any) => is_json(declared),
        (declared, Kind::String) if is_json(declared) => converts,
        (Kind::Any, found) => return Some(found.clone()),
        (Kind::Boolean, Kind::Integer(_)) => converts,
        (declared, Kind::String) => is_dynamic && is_textual(declared),
        (Kind::Integer(_), Kind::Boolean) => converts,
        // A call refuses a real in an integer column, even a whole one.
        (Kind::Integer(_), Kind::Float) => false,
        (declared, found) => is_dynamic && is_number(declared) && is_number(found),
    };
    if fits {
        Some(declared.clone())
    } else {
        refined(declared, found)
    }
}

/// The kind of a parameter that two choices use differently.
pub fn shared_param(a: &Kind, b: &Kind) -> Kind {
    match (a, b) {
        (Kind::Integer(_), Kind::Integer(_)) => Kind::I64,
        (a, b) if is_number(a) && is_number(b) => Kind::Float,
        _ => Kind::Scalar,
    }
}

/// The kind that `ty` has in the database. In a result, a generated enum is a string, so that it can hold a later label.
pub fn labelled(ty: &Type) -> Cow<'_, Kind> {
    match ty.rust.as_deref() {
        Some(RustType::Enum { values, .. }) => Cow::Owned(Kind::Enum(values.clone())),
        _ => Cow::Borrowed(&ty.kind),
    }
}

/// Whether every value of the kind `have` can be passed where a statement takes `want`.
pub fn passes_as(have: &Kind, want: &Kind, driver: Option<Driver>) -> bool {
    let converts = !engine::of(driver).is_strictly_typed();
    match (have, want) {
        (_, Kind::Scalar | Kind::Any) => true,
        (Kind::Array(have), Kind::Array(want)) => passes_as(&labelled(have), &want.kind, driver),
        (Kind::Object(have), Kind::Object(want)) => {
            let passes = |(have, want): (&Field, &Field)| {
                have.name == want.name && passes_as(&labelled(&have.ty), &want.ty.kind, driver)
            };
            have.len() == want.len() && have.iter().zip(want).all(passes)
        }
        (Kind::Integer(have), Kind::Integer(want)) => {
            want.range().contains(have.range().start()) && want.range().contains(have.range().end())
        }
        (Kind::Digits, Kind::Integer(_)) => true,
        (Kind::Integer(_) | Kind::Float32 | Kind::Decimal, Kind::Float)
        | (Kind::Integer(_), Kind::Float32 | Kind::Decimal) => true,
        (Kind::Boolean, Kind::Integer(_)) => converts,
        (Kind::Enum(have), Kind::Enum(want)) => have.iter().all(|value| want.contains(value)),
        (Kind::Date, Kind::DateTime | Kind::Timestamp)
        | (Kind::DateTime, Kind::Timestamp)
        | (Kind::Timestamp, Kind::DateTime) => true,
        (have, Kind::String) => *have != Kind::Bytes && is_textual(have),
        (have, want) => have == want,
    }
}
