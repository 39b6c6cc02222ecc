//! Writes rows as JSON while they come, for a caller that wants nothing else of them.
//!
//! A row's values are then freed before the next is read, which costs far less than keeping hundreds of small strings.

use serde::Serializer;
use toolwright_plan::Type;

use super::Statement;
use crate::value::{AsJson, Datum, JsonText, is_absent};

const START: &[u8] = br#"{"rows":["#;

/// The start of the result of a statement that returns `many`, with a comma after each row.
pub(super) struct RowsJson(Vec<u8>);

impl RowsJson {
    pub fn new() -> Self {
        // The most that glibc hands out without taking a lock.
        let mut json = Vec::with_capacity(1 << 10);
        json.extend_from_slice(START);
        Self(json)
    }

    /// The length of the rows so far.
    pub fn bytes(&self) -> usize {
        self.0.len() - START.len()
    }

    /// Takes the values of the statement's planned columns.
    pub fn push(&mut self, statement: &Statement, values: &[Datum]) {
        let json = &mut self.0;
        json.push(b'{');
        let fields = statement.sql.columns.as_deref().unwrap_or_default();
        for ((field, key), value) in fields.iter().zip(&statement.json_keys).zip(values) {
            if !is_absent(field, value) {
                json.extend_from_slice(key.as_bytes());
                serde_json::to_writer(&mut *json, &AsJson(value, &field.ty))
                    .expect("a datum can be serialized");
                json.push(b',');
            }
        }
        json.pop_if(|last| *last == b',');
        json.extend_from_slice(b"},");
    }

    pub fn finish(self, is_truncated: bool) -> Datum {
        let mut json = String::from_utf8(self.0).expect("JSON is UTF-8");
        json.truncate(json.trim_end_matches(',').len());
        json.push_str(if is_truncated {
            r#"],"truncated":true}"#
        } else {
            r#"],"truncated":false}"#
        });
        // SAFETY: serde_json wrote each key and value, and the code above closes what it opens.
        Datum::JsonText(unsafe { JsonText::unchecked(json) })
    }
}

/// The row of a statement that was not checked. It is text if one of its values is, so that their numbers stay.
pub(super) fn unchecked_row(keys: &[String], values: Vec<Datum>) -> Datum {
    if !values.iter().any(Datum::has_json_text) {
        let members = keys
            .iter()
            .zip(values)
            .map(|(key, value)| (key.clone(), value.into_json(Type::any())));
        return Datum::json(members.collect());
    }
    let mut json = Vec::new();
    let members = keys
        .iter()
        .zip(&values)
        .map(|(key, value)| (key, AsJson(value, Type::any())));
    serde_json::Serializer::new(&mut json)
        .collect_map(members)
        .expect("a datum can be serialized");
    // SAFETY: serde_json wrote it.
    Datum::JsonText(unsafe { JsonText::unchecked(String::from_utf8(json).expect("JSON is UTF-8")) })
}
