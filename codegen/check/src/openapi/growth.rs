//! The limits that keep an API's types in proportion to its document.

use std::collections::{HashMap, HashSet};

use toolwright_plan::{Kind, Named};

use super::parts::{Id, Part, Parts, id};
use super::{Result, entries, list, text};
use crate::Diagnostic;

/// How deeply lists, maps and unions may nest with no object between them.
pub(super) const DEEPEST: usize = 48;
/// How much one tool's types may repeat, however small the document is.
const LEAST_ALLOWANCE: usize = 50_000;
/// How many times they may repeat what has been read of a larger one.
const TIMES: usize = 10;
/// How many such allowances all tools have together.
const ALLOWANCES: usize = 10;

/// The texts of any length that a type keeps.
const TEXTS: [&str; 2] = ["pattern", "default"];

/// Counts the schemas, properties and values that go into more than one type.
///
/// Inheritance copies them once for each child, but unions under an `allOf` copy them for each combination of members.
#[derive(Default)]
pub(super) struct Copies {
    seen: HashSet<Id>,
    /// What has gone into a type for the first time.
    originals: usize,
    pub of_tool: usize,
    of_all_tools: usize,
}

impl Copies {
    /// Counts a new type that is made of `parts`.
    pub fn count(&mut self, parts: &Parts) -> Result<()> {
        let mut copied = 0;
        for part in &parts.0 {
            if self.seen.insert(id(&part.node)) {
                self.originals += weight(part);
            } else {
                copied += weight(part);
            }
        }
        self.of_tool += copied;
        self.of_all_tools += copied;
        let Some(limit) = self.broken_limit().filter(|_| copied > 0) else {
            return Ok(());
        };
        let message = format!(
            "the schemas multiply: their types repeat more than the limit of {limit} schemas, properties and values"
        );
        let help = "the usual cause is several unions under one `allOf`; give the schema a simpler one under `overrides`";
        Err(Diagnostic::error(message)
            .at(&parts.0[0].node.span)
            .help(help))
    }

    /// Counts a number or a string. It has no name to share, so each use has its own values, pattern and default.
    pub fn count_scalar(&mut self, parts: &Parts) -> Result<()> {
        if parts.0.iter().all(|part| weight(part) == 1) {
            Ok(())
        } else {
            self.count(parts)
        }
    }

    pub fn broken_limit(&self) -> Option<usize> {
        let allowance = LEAST_ALLOWANCE.max(TIMES * self.originals);
        if self.of_tool > allowance {
            return Some(allowance);
        }
        (self.of_all_tools > ALLOWANCES * allowance).then_some(ALLOWANCES * allowance)
    }
}

fn weight(part: &Part) -> usize {
    let members = part.union().map_or(0, |(_, members)| members.len());
    let text_bytes: usize = TEXTS
        .iter()
        .filter_map(|key| text(&part.node, key))
        .map(str::len)
        .sum();
    let properties = entries(&part.node, "properties");
    let name_bytes: usize = properties.iter().map(|property| property.key.len()).sum();
    1 + members
        + properties.len()
        + list(&part.node, "enum").len()
        + (text_bytes + name_bytes) / 100
}

/// How many lists and maps are directly inside each other in `kind`.
pub(super) fn levels_of_lists(mut kind: &Kind) -> usize {
    let mut levels = 0;
    while let Kind::Array(inner) | Kind::Map(inner) = kind {
        (kind, levels) = (&inner.kind, levels + 1);
    }
    levels
}

/// How many unions are directly inside each other in each named type.
///
/// Reading does not find that out, since it stops at a type that it has read before.
#[derive(Default)]
pub(super) struct UnionLevels(HashMap<String, usize>);

impl UnionLevels {
    pub fn check(&mut self, named: &Named) -> Result<()> {
        if self.levels(named, DEEPEST).is_some() {
            return Ok(());
        }
        let name = named.name();
        Err(Diagnostic::error(format!(
            "the schema `{name}` has more than {DEEPEST} levels of unions"
        )))
    }

    /// `None` if it has more than `most`.
    fn levels(&mut self, named: &Named, most: usize) -> Option<usize> {
        if let Some(&levels) = self.0.get(&named.path) {
            return (levels <= most).then_some(levels);
        }
        let definition = named.definition();
        let Kind::Union(union) = &definition.ty().kind else {
            return Some(0);
        };
        let (most_inside, mut inside) = (most.checked_sub(1)?, 0);
        for variant in &union.variants {
            if let Kind::Named(inner) = &variant.ty.kind {
                inside = inside.max(self.levels(inner, most_inside)?);
            }
        }
        self.0.insert(named.path.clone(), inside + 1);
        Some(inside + 1)
    }
}
