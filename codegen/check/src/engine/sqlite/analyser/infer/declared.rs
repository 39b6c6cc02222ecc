//! What a type name says: of a column's values, and of the result of a cast.

use super::value::{Meaning, Value};

/// The values that a column declared so is trusted to hold. A name that promises nothing gives any value.
pub(super) fn column(declared: &str) -> Value {
    const INTEGERS: [&str; 16] = [
        "INT",
        "INTEGER",
        "TINYINT",
        "SMALLINT",
        "MEDIUMINT",
        "BIGINT",
        "INT2",
        "INT4",
        "INT8",
        "INT16",
        "INT32",
        "INT64",
        "UINT",
        "SERIAL",
        "SMALLSERIAL",
        "BIGSERIAL",
    ];
    let declared = declared.to_ascii_uppercase();
    let has = |words: &[&str]| has_word(&declared, words);
    let any = Value::UNKNOWN.not_null();
    let decimal = |limit: f64| Value {
        real: Some((-limit, limit)),
        ..Value::INTEGER
    };
    match affinity(&declared) {
        Affinity::Integer | Affinity::Numeric if has(&INTEGERS) => Value::INTEGER,
        Affinity::Text => Value::TEXT,
        Affinity::Blob => Value::BLOB,
        Affinity::Real => Value::reals(f64::MIN, f64::MAX),
        Affinity::Numeric if has(&["BOOLEAN", "BOOL"]) => Value::BOOLEAN,
        Affinity::Numeric if has(&["NUMERIC", "DECIMAL", "DEC", "NUMBER", "MONEY"]) => {
            // SQLite does not enforce a precision, so it is taken only to rule out the astronomical.
            let precision = declared
                .split(['(', ',', ')'])
                .nth(1)
                .and_then(|digits| digits.trim().parse().ok());
            decimal(precision.map_or(f64::MAX, |digits: i32| {
                10f64.powi(digits.max(38)).min(f64::MAX)
            }))
        }
        Affinity::Numeric if is_date(&declared) => Value::TEXT,
        Affinity::Numeric if has(&["BYTEA", "BINARY", "VARBINARY"]) => Value::BLOB,
        Affinity::Numeric if has(&["JSON", "JSONB"]) => Value {
            meaning: Meaning::Json,
            ..any
        },
        Affinity::Integer | Affinity::Numeric => any,
    }
}

/// Whether it names a date or a time, for which SQLite has no type of its own.
pub(super) fn is_date(declared: &str) -> bool {
    has_word(
        &declared.to_ascii_uppercase(),
        &["DATE", "DATETIME", "TIME", "TIMESTAMP", "TIMESTAMPTZ"],
    )
}

fn has_word(upper_case: &str, words: &[&str]) -> bool {
    upper_case
        .split([' ', '(', '_', '\t', '\n'])
        .any(|word| words.contains(&word))
}

pub(super) fn cast(value: Value, name: &str) -> Value {
    // Even a cast of NULL names its class, for it has an affinity that a compound select can pass on.
    let known = if value.is_only_null() {
        Value::integers(0, 0)
    } else {
        value
    };
    let converted = match affinity(&name.to_ascii_uppercase()) {
        Affinity::Integer => known.truncated(),
        Affinity::Text => Value::TEXT,
        Affinity::Blob => Value::BLOB,
        Affinity::Real => Value {
            real: known.as_real(),
            ..Value::NONE
        },
        Affinity::Numeric => known.numeric().union(known.truncated()),
    };
    converted.or_null(value.null)
}

enum Affinity {
    Integer,
    Text,
    Blob,
    Real,
    Numeric,
}

/// SQLite goes by parts of the name, in this order.
fn affinity(upper_case: &str) -> Affinity {
    let has = |parts: &[&str]| parts.iter().any(|part| upper_case.contains(part));
    if has(&["INT"]) {
        Affinity::Integer
    } else if has(&["CHAR", "CLOB", "TEXT"]) {
        Affinity::Text
    } else if has(&["BLOB"]) {
        Affinity::Blob
    } else if has(&["REAL", "FLOA", "DOUB"]) {
        Affinity::Real
    } else {
        Affinity::Numeric
    }
}
