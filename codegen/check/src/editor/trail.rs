//! The way from a file's root to one of its scalars, with the shape that our `Key` tables give each step.

use crate::input::Format;
use crate::input::tree::{Content, Key, Node, Shape, Text};
use crate::{resources, tools, types, workflow};

/// A mapping on the way, and the key by which the way leaves it.
#[derive(Clone)]
pub(super) struct Level {
    pub mapping: Node,
    pub shape: Shape,
    pub key: Text,
}

#[derive(Clone)]
pub(super) struct Trail {
    /// From the root down. Lists have no level.
    pub levels: Vec<Level>,
    /// The scalar.
    pub text: Text,
    /// Whether that is the last level's key, and not its value or an item of that.
    pub is_key: bool,
    /// The shape of the value that the scalar is.
    pub shape: Shape,
}

impl Trail {
    /// The way to the first scalar that `is_wanted`. Of one that is anchored under `x-`, a use is preferred.
    pub fn find(root: &Node, format: Format, is_wanted: &dyn Fn(&Text) -> bool) -> Option<Self> {
        let shape = match format {
            Format::Tools => Shape::Table(&[tools::FILE]),
            Format::Resources => Shape::Table(&[resources::FILE]),
            Format::Workflow => Shape::Table(&[workflow::FILE]),
        };
        descend(root, shape, &mut Vec::new(), is_wanted)
    }

    /// The keys on the way, from the root down.
    pub fn keys(&self) -> Vec<&str> {
        self.levels.iter().map(|level| level.key.as_str()).collect()
    }

    /// The mapping under the top key: a tool, a node, or a section of resources.
    pub fn entry(&self) -> Option<&Node> {
        Some(&self.levels.get(1)?.mapping)
    }

    /// The text under `key` of [`Self::entry`].
    pub fn entry_text(&self, key: &str) -> Option<&Text> {
        self.entry()?.get(key)?.as_text()
    }
}

fn descend(
    node: &Node,
    shape: Shape,
    levels: &mut Vec<Level>,
    is_wanted: &dyn Fn(&Text) -> bool,
) -> Option<Trail> {
    let arrive = |levels: &[Level], text: &Text, is_key| Trail {
        levels: levels.to_vec(),
        text: text.clone(),
        is_key,
        shape,
    };
    match &node.content {
        Content::List(items) => {
            let shape = shape_of_items(shape).unwrap_or(Shape::Any);
            items
                .iter()
                .find_map(|item| descend(item, shape, levels, is_wanted))
        }
        Content::Map(entries) => {
            let (anchors, others): (Vec<_>, Vec<_>) = entries
                .iter()
                .partition(|entry| levels.is_empty() && entry.key.starts_with("x-"));
            for entry in others.into_iter().chain(anchors) {
                levels.push(Level {
                    mapping: node.clone(),
                    shape,
                    key: entry.key.clone(),
                });
                if is_wanted(&entry.key) {
                    return Some(arrive(levels, &entry.key, true));
                }
                let inner = shape_under(shape, node, &entry.key).unwrap_or(Shape::Any);
                if let Some(trail) = descend(&entry.value, inner, levels, is_wanted) {
                    return Some(trail);
                }
                levels.pop();
            }
            None
        }
        _ => {
            let text = node.as_text().filter(|text| is_wanted(text))?;
            Some(arrive(levels, text, false))
        }
    }
}

/// The fixed keys that a `mapping` of this shape may have.
pub(super) fn keys_of(shape: Shape, mapping: &Node) -> Vec<&'static Key> {
    let all = |groups: &[&'static [Key]]| groups.iter().copied().flatten().collect();
    match shape {
        Shape::Table(groups) => all(groups),
        Shape::Type(extra) => all(&[&types::KEYS, extra]),
        Shape::Tagged(variants) => {
            let tag = mapping.get("type").and_then(Node::as_text);
            let is_tagged = |name: &str| tag.is_some_and(|tag| tag.eq_ignore_ascii_case(name));
            match variants.iter().find(|(name, _)| is_tagged(name)) {
                Some((_, groups)) => all(groups),
                // Each variant's first group is the one that they share.
                None => all(&variants[0].1[..1]),
            }
        }
        Shape::Either(shapes) => shapes
            .iter()
            .flat_map(|shape| keys_of(*shape, mapping))
            .collect(),
        _ => Vec::new(),
    }
}

/// The shape of the value under `key` of a `mapping`.
pub(super) fn shape_under(shape: Shape, mapping: &Node, key: &str) -> Option<Shape> {
    match shape {
        Shape::Map(value) => Some(*value),
        Shape::Either(shapes) => shapes
            .iter()
            .find_map(|shape| shape_under(*shape, mapping, key)),
        _ => Some(
            keys_of(shape, mapping)
                .iter()
                .find(|known| known.name == key)?
                .shape,
        ),
    }
}

fn shape_of_items(shape: Shape) -> Option<Shape> {
    match shape {
        Shape::List(item) => Some(*item),
        Shape::Texts => Some(Shape::Text),
        Shape::Either(shapes) => shapes.iter().copied().find_map(shape_of_items),
        _ => None,
    }
}

/// Whether a value of this shape can be a mapping.
pub(super) fn takes_mapping(shape: Shape) -> bool {
    match shape {
        Shape::Any | Shape::Map(_) | Shape::Table(_) | Shape::Tagged(_) | Shape::Type(_) => true,
        Shape::Either(shapes) => shapes.iter().copied().any(takes_mapping),
        _ => false,
    }
}

/// The fixed words that a value of this shape can be.
pub(super) fn words_of(shape: Shape) -> Vec<&'static str> {
    match shape {
        Shape::Flag => vec!["true", "false"],
        Shape::Keyword(words) => words.to_vec(),
        Shape::Type(_) => toolwright_plan::names::TYPES.to_vec(),
        Shape::Either(shapes) => shapes.iter().copied().flat_map(words_of).collect(),
        _ => Vec::new(),
    }
}
