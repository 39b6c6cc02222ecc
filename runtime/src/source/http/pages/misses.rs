//! Tells a path that is wrong from one whose value a reply has left out.
//!
//! APIs leave out an empty list, and the cursor of a last page with its parents. So only what a reply has instead can tell.

use reqwest::header::HeaderMap;
use serde_json::Value;

use crate::value::is_truthy;

/// Whether `reply` has items somewhere. Lists of strings do not count, since an empty page may have those too:
/// SCIM's has `schemas`.
pub(super) fn has_items(reply: &Value) -> bool {
    match reply {
        Value::Array(items) => items.iter().any(|item| !item.is_string()),
        Value::Object(members) => members.values().any(has_items),
        _ => false,
    }
}

/// A member that has a value and nearly the name of the first of `keys` that `reply` lacks.
pub(super) fn near_name<'a>(reply: &'a Value, keys: &[String]) -> Option<&'a str> {
    let (key, rest) = keys.split_first()?;
    if let Some(inner) = reply.get(key) {
        return near_name(inner, rest);
    }
    let (name, _) = reply
        .as_object()?
        .iter()
        .find(|(name, value)| is_truthy(value) && is_near(name, key))?;
    Some(name)
}

/// A header that has a value and nearly the name `wanted`.
pub(super) fn near_header<'a>(headers: &'a HeaderMap, wanted: &str) -> Option<&'a str> {
    let (name, _) = headers
        .iter()
        .find(|(name, value)| !value.is_empty() && is_near(name.as_str(), wanted))?;
    Some(name.as_str())
}

/// Only one letter may differ, or `prev_page_token` would be near `next_page_token`.
fn is_near(name: &str, other: &str) -> bool {
    let plain = |name: &str| name.to_lowercase().replace(['_', '-'], "");
    strsim::osa_distance(&plain(name), &plain(other)) <= 1
}
