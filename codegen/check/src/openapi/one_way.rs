//! Tells the `readOnly` fields by which a request refers to an object from those that only replies have.

use std::collections::HashSet;

use toolwright_plan::Field;

use super::parts::Parts;
use super::{entries, list};
use crate::input::tree::Node;

/// Marks those of the `fields` of `parts` that are sent though they are `readOnly`.
pub(super) fn mark_references(fields: &mut [Field], parts: &Parts) {
    if !fields.iter().any(|field| field.ty.is_read_only) {
        return;
    }
    // `allOf: [Thing, {required: [id]}]` asks for the id on purpose, where a thing's own `required` is about replies.
    let mut asked_for = HashSet::new();
    for part in &parts.0 {
        let own: HashSet<_> = entries(&part.node, "properties")
            .iter()
            .map(|entry| entry.key.as_str())
            .collect();
        let required = list(&part.node, "required")
            .iter()
            .filter_map(Node::as_text);
        asked_for.extend(
            required
                .map(|name| name.as_str())
                .filter(|name| !own.contains(name)),
        );
    }
    let has_nothing_else = fields.iter().all(|field| field.ty.is_read_only);
    for field in fields.iter_mut().filter(|field| field.ty.is_read_only) {
        let is_asked_for = asked_for.contains(field.name.as_str());
        field.ty.is_reference = is_asked_for || has_nothing_else;
        // Else a body that is such a reference would have no parameter at all.
        field.ty.is_read_only = !(is_asked_for && has_nothing_else);
    }
}
