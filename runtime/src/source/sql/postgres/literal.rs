//! Arguments in PostgreSQL's text form, for the types whose binary form we do not write.

use std::fmt::Write;

use serde_json::Value;
use toolwright_plan::{Kind, Type};

use crate::value::Datum;

/// The text from which the server reads `datum`. `None` is NULL.
pub(super) fn text_form(datum: &Datum, ty: &Type) -> Option<String> {
    Some(match (datum, &ty.kind) {
        (Datum::Null, _) => return None,
        (json, Kind::Any) => json.to_json_text(ty),
        // Inside a parameter with `send_null`, a field's null comes in this form.
        (Datum::Json(value), _) if value.is_null() => return None,
        (Datum::List(items), Kind::Array(item)) => {
            let items: Vec<_> = items
                .iter()
                .map(|each| member(text_form(each, item), "NULL"))
                .collect();
            format!("{{{}}}", items.join(","))
        }
        (Datum::Record(values), Kind::Object(fields)) => {
            let fields = values.iter().zip(fields);
            let values: Vec<_> = fields
                .map(|(value, field)| member(text_form(value, &field.ty), ""))
                .collect();
            format!("({})", values.join(","))
        }
        (Datum::Bytes(bytes), _) => {
            let mut hex = String::from("\\x");
            for byte in bytes {
                let _ = write!(hex, "{byte:02x}");
            }
            hex
        }
        (other, _) => match other.clone().into_json(ty) {
            Value::String(text) => text,
            Value::Object(pairs) => {
                let pair = |(key, value): (String, Value)| {
                    let value = value.as_str().map(str::to_owned);
                    format!("{}=>{}", member(Some(key), ""), member(value, "NULL"))
                };
                pairs.into_iter().map(pair).collect::<Vec<_>>().join(",")
            }
            scalar => scalar.to_string(),
        },
    })
}

/// A part of an array, a record or an `hstore`. All three read the same quotes and escapes.
fn member(text: Option<String>, null: &str) -> String {
    match text {
        Some(text) => format!("\"{}\"", text.replace('\\', "\\\\").replace('"', "\\\"")),
        None => null.to_owned(),
    }
}
