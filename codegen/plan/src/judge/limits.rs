//! The limits on lengths, patterns, and the bounds that leave their own value out.

use std::cmp::Ordering::{Greater, Less};
use std::sync::{Arc, OnceLock};

use regex_lite::Regex;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::Magnitude;
use crate::Type;

/// A regular expression that a string must hold a match of. It is compiled when first used.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Pattern {
    text: String,
    #[serde(skip)]
    compiled: Arc<OnceLock<Result<Regex, regex_lite::Error>>>,
}

impl Pattern {
    /// The pattern that `text` spells.
    pub fn new(text: &str) -> Self {
        Self {
            text: text.to_owned(),
            compiled: Arc::default(),
        }
    }

    /// As it was written.
    pub fn as_str(&self) -> &str {
        &self.text
    }

    fn regex(&self) -> &Result<Regex, regex_lite::Error> {
        self.compiled.get_or_init(|| Regex::new(&self.text))
    }

    /// Whether `text` holds a match. A pattern with a [`fault`](Self::fault) takes every string.
    pub fn is_match(&self, text: &str) -> bool {
        self.regex()
            .as_ref()
            .ok()
            .is_none_or(|regex| regex.is_match(text))
    }

    /// Why it cannot be compiled here, as a look-ahead cannot.
    pub fn fault(&self) -> Option<String> {
        self.regex().as_ref().err().map(ToString::to_string)
    }
}

impl PartialEq for Pattern {
    fn eq(&self, other: &Self) -> bool {
        self.text == other.text
    }
}

/// What of a value the limits apply to.
#[derive(Clone, Copy)]
pub enum Measure<'a> {
    /// A string.
    Text(&'a str),
    /// The length of a list.
    Items(usize),
    /// A number.
    Number(Magnitude<'a>),
}

impl Measure<'_> {
    /// The limit of `ty` that it breaks, in words that follow "must".
    pub fn broken_limit(self, ty: &Type) -> Option<String> {
        match (self, &ty.pattern) {
            _ if let Some(limit) = self.broken_keyword(&ty.keywords) => Some(limit),
            (Self::Text(text), Some(pattern)) if !pattern.is_match(text) => {
                Some(format!("match the pattern `{}`", pattern.text))
            }
            _ => None,
        }
    }

    /// The length or exclusive bound among a schema's `keywords` that it breaks, in words that follow "must".
    pub fn broken_keyword(self, keywords: &Map<String, Value>) -> Option<String> {
        for (key, bound) in keywords
            .iter()
            .filter_map(|(key, bound)| Some((key, bound.as_number()?)))
        {
            let length = |length: usize| Magnitude::Whole(length as i128).compare(bound);
            let (order, wrong, rule, unit) = match (key.as_str(), self) {
                ("minLength", Self::Text(text)) => (
                    length(text.chars().count()),
                    Less,
                    "have at least",
                    " characters",
                ),
                ("maxLength", Self::Text(text)) => (
                    length(text.chars().count()),
                    Greater,
                    "have at most",
                    " characters",
                ),
                ("minItems", Self::Items(count)) => {
                    (length(count), Less, "have at least", " items")
                }
                ("maxItems", Self::Items(count)) => {
                    (length(count), Greater, "have at most", " items")
                }
                ("exclusiveMinimum", Self::Number(number)) => (
                    number.compare(bound).map(|order| order.then(Less)),
                    Less,
                    "be above",
                    "",
                ),
                ("exclusiveMaximum", Self::Number(number)) => (
                    number.compare(bound).map(|order| order.then(Greater)),
                    Greater,
                    "be below",
                    "",
                ),
                _ => continue,
            };
            if order == Some(wrong) {
                return Some(format!("{rule} {bound}{unit}"));
            }
        }
        None
    }
}
