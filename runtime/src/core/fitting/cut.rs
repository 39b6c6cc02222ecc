//! Cuts the lists of a result at a whole item, and says so in the result.

use std::ops::Range;

use serde_json::json;
use toolwright_plan::remote::WRAPPER;
use toolwright_plan::{Kind, Type};

use super::Fitted;
use super::members::{items, members};

/// How many objects deep a list may be.
const DEPTH: usize = 6;
/// How many of the lists that were cut the note names.
const NAMED_LISTS: usize = 3;

/// A list that can lose its last items.
struct List<'a> {
    /// The keys that lead to it, with dots between them.
    path: String,
    /// Where it is in the result's text.
    place: Range<usize>,
    items: Vec<&'a str>,
    kept: usize,
}

/// `json`, which has the type `ty`, in at most `max_bytes` as far as cutting its lists can do that.
///
/// `has_more_rows` says that a row limit has cut it already. It is `None` if there is nothing to cut or to note.
pub(super) fn within(
    json: &str,
    ty: &Type,
    max_bytes: usize,
    has_more_rows: bool,
    advice: &str,
) -> Option<Fitted> {
    let is_wrapped = json.starts_with('[');
    if !is_wrapped && !takes_more_keys(ty) {
        return None;
    }
    let mut lists = Vec::new();
    find_lists(json, json, ty, &mut Vec::new(), &mut lists);
    let other_bytes = json.len() - lists.iter().map(|list| list.place.len()).sum::<usize>();
    // If the rest is too large by itself, empty lists would not help either.
    let room = max_bytes.checked_sub(other_bytes).unwrap_or(max_bytes);

    // The note's size depends on what is cut, so the lists are cut again whenever it has grown.
    let mut note_bytes = 0;
    loop {
        share_out(room.saturating_sub(note_bytes), &mut lists);
        let note = format!("{} {advice}", what_is_shown(&lists, has_more_rows)?);
        let shortened = with_kept_items(json, &lists);
        let noted = with_note(&shortened, &note)?;
        let added = noted.len().saturating_sub(shortened.len());
        if added <= note_bytes {
            return Some(Fitted {
                json: noted,
                is_wrapped,
            });
        }
        note_bytes = added;
    }
}

/// Whether an object of this type still fits its schema with a note in it.
fn takes_more_keys(ty: &Type) -> bool {
    let is_open = match &*ty.kind.resolved() {
        Kind::Object(fields) => !fields
            .iter()
            .any(|field| field.ty.is_rest && field.ty.is_typed_map()),
        Kind::Map(value) => value.kind == Kind::Any,
        _ => true,
    };
    is_open && !ty.keywords.contains_key("additionalProperties")
}

/// Adds the lists in `part`, which is a slice of `whole`. A list inside another list is a part of an item, and stays whole.
fn find_lists<'a>(
    whole: &str,
    part: &'a str,
    ty: &Type,
    path: &mut Vec<String>,
    lists: &mut Vec<List<'a>>,
) {
    if part.starts_with('[') {
        // A tuple, or any list that must have so many items, would no longer fit its schema.
        let has_fixed_items = ["minItems", "prefixItems"]
            .iter()
            .any(|keyword| ty.keywords.contains_key(*keyword));
        // A table's rows mean nothing without all of its columns.
        if has_fixed_items || *path == ["columns"] {
            return;
        }
        let start = part.as_ptr().addr() - whole.as_ptr().addr();
        let items = items(part).unwrap_or_default();
        lists.push(List {
            path: path.join("."),
            place: start..start + part.len(),
            kept: items.len(),
            items,
        });
    } else if part.starts_with('{') && path.len() < DEPTH {
        let kind = ty.kind.resolved();
        for (key, value) in members(part).unwrap_or_default() {
            let inner = match &*kind {
                Kind::Object(fields) => fields
                    .iter()
                    .find(|field| field.name == key)
                    .map(|field| &field.ty),
                Kind::Map(value) => Some(&**value),
                _ => None,
            };
            path.push(key);
            find_lists(whole, value, inner.unwrap_or(Type::any()), path, lists);
            path.pop();
        }
    }
}

/// Gives each list an equal share of `room`. What a short list leaves goes to the longer ones.
fn share_out(mut room: usize, lists: &mut [List<'_>]) {
    let mut by_size: Vec<_> = lists.iter_mut().collect();
    by_size.sort_by_key(|list| list.place.len());
    let count = by_size.len();
    for (done, list) in by_size.into_iter().enumerate() {
        let share = room / (count - done);
        // Each item has a comma or the closing bracket after it.
        let mut bytes = "[".len();
        list.kept = 0;
        for item in &list.items {
            if bytes + item.len() + 1 > share {
                break;
            }
            bytes += item.len() + 1;
            list.kept += 1;
        }
        room = room.saturating_sub(bytes.max("[]".len()));
    }
}

/// The note's first sentence, or `None` if everything is shown.
fn what_is_shown(lists: &[List<'_>], has_more_rows: bool) -> Option<String> {
    let cut: Vec<_> = lists
        .iter()
        .filter(|list| list.kept < list.items.len())
        .collect();
    if cut.is_empty() {
        return has_more_rows.then(|| "There are more rows than these.".to_owned());
    }
    if let [List { kept: 0, .. }] = cut[..] {
        return Some(
            "Even its first item is too large, so ask for fewer or shorter fields.".to_owned(),
        );
    }
    let mut parts = Vec::new();
    for list in cut.iter().take(NAMED_LISTS) {
        let over = if has_more_rows { "over " } else { "" };
        let mut part = format!(
            "the first {} of {over}{} items",
            list.kept,
            list.items.len()
        );
        if !list.path.is_empty() {
            part += &format!(" of `{}`", list.path);
        }
        parts.push(part);
    }
    if cut.len() > NAMED_LISTS {
        parts.push(format!(
            "the start of {} more lists",
            cut.len() - NAMED_LISTS
        ));
    }
    Some(format!("Only {} fit.", parts.join(" and ")))
}

fn with_kept_items(json: &str, lists: &[List<'_>]) -> String {
    let (mut text, mut done) = (String::new(), 0);
    for list in lists {
        text += &json[done..list.place.start];
        text += &format!("[{}]", list.items[..list.kept].join(","));
        done = list.place.end;
        // Rows inside a workflow's outputs have a flag of their own.
        let flag = r#","truncated":false"#;
        if list.kept < list.items.len() && json[done..].starts_with(flag) {
            text += r#","truncated":true"#;
            done += flag.len();
        }
    }
    text + &json[done..]
}

/// The list or the object `json` with `truncated` and `note`. A key that the result has for something else gets a `_` before it.
fn with_note(json: &str, note: &str) -> Option<String> {
    let mut all = if json.starts_with('[') {
        vec![(WRAPPER.to_owned(), json)]
    } else {
        members(json)?
    };
    all.retain(|(key, value)| !(key == "truncated" && matches!(*value, "true" | "false")));
    let note = json!(note).to_string();
    for (key, value) in [("truncated", "true"), ("note", note.as_str())] {
        let mut key = key.to_owned();
        while all.iter().any(|(other, _)| *other == key) {
            key.insert(0, '_');
        }
        all.push((key, value));
    }
    let written: Vec<_> = all
        .iter()
        .map(|(key, value)| format!("{}:{value}", json!(key)))
        .collect();
    Some(format!("{{{}}}", written.join(",")))
}
