//! Inheritance by `allOf` under a discriminator, where a schema stands for all those that extend it.

use std::collections::HashSet;

use super::parts::{Parts, name_of};
use super::{Document, Schemas, text};

impl Schemas {
    /// Whether a value may be of a schema that extends that of `parts`, and so have more members than it names.
    pub(super) fn stands_for_heirs(&mut self, parts: &Parts) -> bool {
        // Once a member of its `oneOf` is chosen, a discriminator has done its work.
        let open = parts.0.iter().filter(|part| part.is_chosen == [false; 2]);
        let holders = open.filter(|part| part.node.get("discriminator").is_some());
        let Some(depth) = holders.map(|part| part.owners.len()).min() else {
            return false;
        };

        // The schema itself is the nearest named one that has properties. Those further away are its ancestors.
        let named = parts
            .0
            .iter()
            .filter(|part| !part.owners.is_empty() && part.node.get("properties").is_some());
        let Some(own) = named.min_by_key(|part| part.owners.len()) else {
            return true;
        };
        if depth <= own.owners.len() {
            return true;
        }
        let extended = self
            .extended
            .get_or_insert_with(|| extended_names(&self.document));
        own.owners
            .last()
            .is_some_and(|name| extended.contains(&**name))
    }
}

/// The names of the schemas that a named one has under `allOf`. One that cannot be read is no fault of this tool.
fn extended_names(document: &Document) -> HashSet<String> {
    let mut names = HashSet::new();
    let Ok(Some(all)) = document.at(document.schemas_path()) else {
        return names;
    };
    for (_, schema) in all.entries().unwrap_or_default() {
        let Ok(Some(parents)) = document
            .follow(schema)
            .and_then(|schema| schema.get("allOf"))
        else {
            continue;
        };
        let Ok(parents) = parents.node() else {
            continue;
        };
        let references = parents
            .as_list()
            .unwrap_or_default()
            .iter()
            .filter_map(|parent| text(parent, "$ref"));
        names.extend(references.map(name_of));
    }
    names
}
