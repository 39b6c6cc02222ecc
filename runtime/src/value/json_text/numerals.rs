//! How the numbers of a JSON value were written, where its tree would write them otherwise.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::tokens::{is_long_number, is_number, tokens, tree_keeps, tree_keeps_numbers};

/// It has the shape of the value that it belongs to, but only the branches that lead to such a number. Clones are cheap.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) enum Numerals {
    /// The tree says all. Nearly every value has this.
    #[default]
    None,
    /// The value is a number, and was written so.
    Number(Arc<str>),
    /// Those of an object's members by key, or of a list's items by index.
    Parts(Arc<BTreeMap<String, Numerals>>),
}

impl Numerals {
    /// Those of `json`, which is valid and not nested much deeper than a tree can be.
    pub fn of(json: &str) -> Self {
        if tree_keeps_numbers(json) {
            return Self::None;
        }
        let mut rest = tokens(json).filter(|token| !matches!(*token, "," | ":"));
        rest.next()
            .map_or(Self::None, |first| Self::read(first, &mut rest))
    }

    /// Those of the value that starts with the token `first`.
    fn read<'a>(first: &'a str, rest: &mut impl Iterator<Item = &'a str>) -> Self {
        let mut parts = Self::None;
        match first {
            "[" => {
                let mut index = 0;
                while let Some(token) = rest.next().filter(|token| *token != "]") {
                    parts.set_item(index, Self::read(token, rest));
                    index += 1;
                }
            }
            "{" => {
                while let Some(key) = rest.next().filter(|token| *token != "}") {
                    let Some(token) = rest.next() else { break };
                    let member = Self::read(token, rest);
                    if !member.is_none() || !parts.is_none() {
                        parts.set(
                            &serde_json::from_str::<String>(key).unwrap_or_default(),
                            member,
                        );
                    }
                }
            }
            _ if is_number(first) && !tree_keeps(first) => return Self::Number(first.into()),
            _ => {}
        }
        parts
    }

    pub fn is_none(&self) -> bool {
        matches!(self, Self::None)
    }

    /// The digits of the number that it belongs to, if that has another value in a tree. `1.10` has not.
    pub fn long_number(&self) -> Option<&str> {
        match self {
            Self::Number(text) if is_long_number(text) => Some(text),
            Self::None | Self::Number(_) | Self::Parts(_) => None,
        }
    }

    /// Those of an object's member.
    pub fn member(&self, key: &str) -> &Self {
        let Self::Parts(parts) = self else {
            return &Self::None;
        };
        parts.get(key).unwrap_or(&Self::None)
    }

    /// Those of a list's item.
    pub fn item(&self, index: usize) -> &Self {
        if self.is_none() {
            &Self::None
        } else {
            self.member(&index.to_string())
        }
    }

    /// Replaces those of an object's member.
    pub fn set(&mut self, key: &str, member: Self) {
        match self {
            Self::Parts(parts) if member.is_none() => drop(Arc::make_mut(parts).remove(key)),
            Self::Parts(parts) => drop(Arc::make_mut(parts).insert(key.to_owned(), member)),
            Self::None | Self::Number(_) if member.is_none() => {}
            Self::None | Self::Number(_) => {
                *self = Self::Parts(Arc::new([(key.to_owned(), member)].into()))
            }
        }
    }

    /// Adds those of a list's item.
    pub fn set_item(&mut self, index: usize, item: Self) {
        if !item.is_none() {
            self.set(&index.to_string(), item);
        }
    }

    /// How many numbers it has, and their length in all.
    pub fn size(&self) -> (usize, usize) {
        match self {
            Self::None => (0, 0),
            Self::Number(text) => (1, text.len()),
            Self::Parts(parts) => parts
                .values()
                .map(Self::size)
                .fold((0, 0), |all, part| (all.0 + part.0, all.1 + part.1)),
        }
    }
}
