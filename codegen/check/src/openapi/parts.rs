//! A schema as the flat list of the mappings that all hold for it: itself, its `$ref`, and its `allOf`.

use std::rc::Rc;
use std::sync::Arc;

use super::document::cycle;
use super::{Result, Schemas, entries, list, text};
use crate::input::tree::{Content, Node};
use crate::{Diagnostic, Span};

const MOST_PARTS: usize = 1000;
const DEEPEST: usize = 64;

/// Which mapping of which file.
pub(super) type Id = (usize, usize);

pub(super) fn id(node: &Node) -> Id {
    place(&node.span)
}

pub(super) fn place(span: &Span) -> Id {
    (Arc::as_ptr(span.source()).addr(), span.range().start)
}

#[derive(Clone)]
pub(super) struct Part {
    pub node: Node,
    /// The names of the schemas that it is, or is a part of; the innermost is last.
    pub owners: Vec<Rc<str>>,
    /// Whether it is from `overrides`.
    pub is_override: bool,
    /// Whether its `oneOf` and its `anyOf` have been decided on.
    pub is_chosen: [bool; 2],
}

const UNIONS: [&str; 2] = ["oneOf", "anyOf"];

impl Part {
    /// The members of its next open union, and which keyword that is.
    pub fn union(&self) -> Option<(usize, &[Node])> {
        let open = (0..2).filter(|which| !self.is_chosen[*which]);
        open.map(|which| (which, list(&self.node, UNIONS[which])))
            .find(|(_, members)| !members.is_empty())
    }

    /// Whether it says something of what a value holds, beyond describing or limiting it.
    pub fn is_structural(&self) -> bool {
        let has = |key| match self.node.get(key).map(|value| &value.content) {
            Some(Content::List(items)) => !items.is_empty(),
            Some(Content::Map(members)) => !members.is_empty(),
            _ => false,
        };
        [
            "properties",
            "patternProperties",
            "additionalProperties",
            "required",
            "items",
            "enum",
        ]
        .into_iter()
        .any(has)
            || self.node.get("const").is_some()
            || self.union().is_some()
    }
}

/// The parts of one schema. An earlier one has the say.
#[derive(Clone, Default)]
pub(super) struct Parts(pub Vec<Part>);

impl Parts {
    pub fn all<'a>(&'a self, key: &str) -> impl Iterator<Item = &'a Node> {
        self.0.iter().filter_map(move |part| part.node.get(key))
    }

    pub fn get(&self, key: &str) -> Option<&Node> {
        self.all(key).next()
    }

    pub fn text(&self, key: &str) -> Option<&str> {
        self.0.iter().find_map(|part| text(&part.node, key))
    }

    pub fn flag(&self, key: &str) -> bool {
        self.all(key).find_map(Node::as_flag) == Some(true)
    }

    /// What `type` lists.
    pub fn types(&self) -> Vec<&str> {
        let Some(node) = self.get("type") else {
            return Vec::new();
        };
        let names = node.as_list().unwrap_or(std::slice::from_ref(node)).iter();
        // YAML reads an unquoted `null` as no string.
        names
            .map(|name| name.as_text().map_or("null", |text| text.as_str()))
            .collect()
    }

    /// The name of the schema that has all of its structure, if there is one.
    pub fn name(&self) -> Option<&str> {
        let mut structural = self.0.iter().filter(|part| part.is_structural());
        let first = structural.next()?;
        let shared = |part: &Part| {
            first
                .owners
                .iter()
                .zip(&part.owners)
                .take_while(|(a, b)| Rc::ptr_eq(a, b))
                .count()
        };
        let depth = structural.map(shared).min().unwrap_or(first.owners.len());
        first.owners[..depth].last().map(|name| &**name)
    }

    /// The members of the first union that is still open, which is then no longer.
    pub fn take_union(&mut self) -> Option<(Node, Vec<Node>)> {
        self.0.iter_mut().find_map(|part| {
            let (which, members) = part
                .union()
                .map(|(which, members)| (which, members.to_vec()))?;
            part.is_chosen[which] = true;
            Some((part.node.clone(), members))
        })
    }
}

/// A property, with its schema in each part that has it.
pub(super) struct Property {
    pub name: String,
    pub schemas: Vec<Node>,
    /// The named schema that declares it, if only one does.
    pub owner: Option<Rc<str>>,
    /// The fewest `$ref`s on the way to one of `schemas`.
    depth: usize,
}

impl Schemas {
    /// The parts of a value for which all of `schemas` hold.
    pub(super) fn gather(&self, schemas: &[Node]) -> Result<Parts> {
        let mut parts = Parts::default();
        for schema in schemas {
            self.add_parts(schema, &mut Vec::new(), &mut Vec::new(), &mut parts)?;
        }
        // A child that inherits from the parent that lists it is that child, and not any of them.
        let ids: Vec<_> = parts.0.iter().map(|part| id(&part.node)).collect();
        for (at, part) in parts.0.iter_mut().enumerate().skip(1) {
            let is_earlier = |member: &Node| {
                member.get("$ref").is_some()
                    && self
                        .document
                        .resolved(member)
                        .is_ok_and(|member| ids[..at].contains(&id(&member)))
            };
            if let Some((which, _)) = part
                .union()
                .filter(|(_, members)| members.iter().any(is_earlier))
            {
                part.is_chosen[which] = true;
            }
        }
        Ok(parts)
    }

    fn add_parts(
        &self,
        node: &Node,
        owners: &mut Vec<Rc<str>>,
        open: &mut Vec<Id>,
        parts: &mut Parts,
    ) -> Result<()> {
        // `true` takes any value.
        if node.as_map().is_none() || parts.0.iter().any(|part| id(&part.node) == id(node)) {
            return Ok(());
        }
        if open.len() == DEEPEST || parts.0.len() == MOST_PARTS {
            let limits = format!("{MOST_PARTS} schemas, or {DEEPEST} levels of them");
            return Err(
                Diagnostic::error(format!("`allOf` and `$ref` join more than {limits}"))
                    .at(&node.span),
            );
        }
        open.push(id(node));
        let mut is_replaced = false;
        if let Some(correction) = self.overrides.get(&id(node)) {
            let first = parts.0.len();
            self.add_parts(correction, owners, open, parts)?;
            parts
                .0
                .iter_mut()
                .skip(first)
                .take(1)
                .for_each(|part| part.is_override = true);
            is_replaced = ["type", "$ref", "oneOf", "anyOf"]
                .iter()
                .any(|key| correction.get(key).is_some());
        }
        if !is_replaced {
            let owners_now = owners.clone();
            parts.0.push(Part {
                node: node.clone(),
                owners: owners_now,
                is_override: false,
                is_chosen: [false; 2],
            });
            if let Some(reference) = node.get("$ref").and_then(Node::as_text) {
                let target = self.document.target(reference)?.node()?;
                if open.contains(&id(&target)) {
                    return Err(cycle(reference.span()));
                }
                owners.push(name_of(reference).into());
                self.add_parts(&target, owners, open, parts)?;
                owners.pop();
            }
            for member in list(node, "allOf") {
                self.add_parts(member, owners, open, parts)?;
            }
        }
        open.pop();
        Ok(())
    }

    /// The properties of all parts.
    pub(super) fn properties(&self, parts: &Parts) -> Result<Vec<Property>> {
        let (mut properties, mut places) =
            (Vec::<Property>::new(), std::collections::HashMap::new());
        for part in &parts.0 {
            let Some(mut holder) = part.node.get("properties").cloned() else {
                continue;
            };
            if holder.get("$ref").and_then(Node::as_text).is_some() {
                holder = self.document.resolved(&holder)?;
            }
            for entry in holder.as_map().unwrap_or_default() {
                let (name, schema) = (entry.key.to_string(), entry.value.clone());
                let Some(at) = places.get(&name) else {
                    places.insert(name.clone(), properties.len());
                    properties.push(Property {
                        name,
                        schemas: vec![schema],
                        owner: part.owners.last().cloned(),
                        depth: part.owners.len(),
                    });
                    continue;
                };
                let known: &mut Property = &mut properties[*at];
                known.owner = None;
                // In `allOf: [Base, {..}]` the one that is written in place refines the one that is named.
                let is_nearer = part.owners.len() < known.depth;
                known.depth = known.depth.min(part.owners.len());
                known
                    .schemas
                    .insert(if is_nearer { 0 } else { known.schemas.len() }, schema);
            }
        }
        Ok(properties)
    }
}

/// The name that a `$ref` gives a schema: `Pet`, or for a part of one `Pet owner`.
pub(super) fn name_of(reference: &str) -> String {
    let (file, pointer) = reference.split_once('#').unwrap_or((reference, ""));
    let pointer = percent_encoding::percent_decode_str(pointer)
        .decode_utf8_lossy()
        .replace("~1", " ");
    let mut segments: Vec<_> = pointer
        .split('/')
        .filter(|segment| !segment.is_empty())
        .collect();
    let section = match segments[..] {
        ["components", _, _, ..] => 2,
        [
            "definitions" | "$defs" | "schemas" | "responses" | "parameters" | "paths",
            _,
            ..,
        ] => 1,
        _ => 0,
    };
    let grammar = [
        "properties",
        "items",
        "schema",
        "content",
        "application json",
        "allOf",
        "oneOf",
        "anyOf",
    ];
    let mut words = segments.split_off(section).into_iter();
    let Some(first) = words.next() else {
        return std::path::Path::new(file)
            .file_stem()
            .unwrap_or_default()
            .to_string_lossy()
            .into_owned();
    };
    std::iter::once(first)
        .chain(words.filter(|word| !grammar.contains(word)))
        .collect::<Vec<_>>()
        .join(" ")
}

/// The entries of `key` in every part.
pub(super) fn all_entries<'a>(
    parts: &'a Parts,
    key: &'a str,
) -> impl Iterator<Item = &'a crate::input::tree::Entry> {
    parts
        .0
        .iter()
        .flat_map(move |part| entries(&part.node, key))
}
