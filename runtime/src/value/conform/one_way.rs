//! Drops the fields that only replies have from an object inside an argument.
//!
//! That lets what one call returns go into the next. But an object that has nothing else, such as `{"id": 7}`,
//! refers to something by those fields, and keeps them.

use serde_json::{Map, Value};
use toolwright_plan::Field;

use crate::value::Datum;

pub(super) fn drop_from_object(object: &mut Map<String, Value>, fields: &[Field]) {
    let for_replies = fields.iter().filter(|field| field.ty.is_for_replies());
    let dropped: Vec<_> = for_replies.map(|field| &field.name).collect();
    if !dropped.is_empty()
        && object
            .iter()
            .any(|(key, value)| !value.is_null() && !dropped.contains(&key))
    {
        object.retain(|key, _| !dropped.contains(&key));
    }
}

/// Drops the fields that only replies have from the record of a typed call.
pub(super) fn drop_from_record(values: &mut [Datum], fields: &[Field]) {
    let is_sent = |(value, field): (&Datum, &Field)| match value {
        Datum::Null => false,
        // The map of the members that no field names is there even if it is empty.
        Datum::List(entries) if field.ty.is_rest => !entries.is_empty(),
        Datum::Json(members) if field.ty.is_rest => {
            members.as_object().is_some_and(|all| !all.is_empty())
        }
        _ => !field.ty.is_for_replies(),
    };
    if !values.iter().zip(fields).any(is_sent) {
        return;
    }
    for (value, field) in values.iter_mut().zip(fields) {
        if field.ty.is_for_replies() {
            *value = Datum::Null;
        }
    }
}
