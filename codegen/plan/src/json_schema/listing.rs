//! Fits the schemas of an API's types into a model's context.
//!
//! Written out, a type of a large API reaches most of its document. So descriptions get shorter and
//! fewer levels are shown until the schema fits. What is left out is only shown as "an object": calls
//! are still checked against all of it.

use std::borrow::Cow;

use serde_json::Value;

use super::write::{Detail, Writer};
use crate::Type;

/// Which way a value travels.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Side {
    /// From a caller.
    Request,
    /// To a caller.
    Reply,
}

/// A schema as models and clients see it.
pub struct Listing {
    /// The schema.
    pub schema: Value,
    /// Whether fields were left out of it.
    pub is_cut: bool,
}

const fn detail(levels: usize, words: usize, inner_words: usize) -> Detail {
    Detail {
        levels,
        words,
        inner_words,
    }
}

/// What to try, in order. The last is taken whatever its size: a model needs the name of every parameter.
const REQUEST: &[Detail] = &[
    detail(8, 400, 200),
    detail(8, 120, 0),
    detail(3, 120, 0),
    detail(2, 120, 0),
    detail(1, 120, 0),
    detail(1, 50, 0),
    detail(1, 0, 0),
];
const REPLY: &[Detail] = &[
    detail(8, 100, 100),
    detail(8, 0, 0),
    detail(3, 0, 0),
    detail(2, 0, 0),
    detail(1, 0, 0),
    detail(0, 0, 0),
];

impl Side {
    /// The most bytes of a schema.
    pub const fn cap(self) -> usize {
        match self {
            Self::Request => 4096,
            Self::Reply => 2560,
        }
    }
}

impl Listing {
    /// The schema of `ty`: all of it, unless it has a part from an API's document.
    pub fn of(ty: &Type, side: Side) -> Self {
        let details = match side {
            _ if !ty.has(|ty| ty.is_open) => &[Detail::ALL],
            Side::Request => REQUEST,
            Side::Reply => REPLY,
        };
        for (index, detail) in details.iter().enumerate() {
            let is_last = index + 1 == details.len();
            let mut writer =
                Writer::new(side, *detail, if is_last { usize::MAX } else { side.cap() });
            if let Some(schema) = writer.write(ty, 0)
                && (is_last || schema.to_string().len() <= side.cap())
            {
                return Self {
                    schema,
                    is_cut: writer.is_cut,
                };
            }
        }
        unreachable!("the last detail has no cap")
    }
}

/// At most about `bytes` of `text`, cut after a sentence or a word.
pub fn shortened(text: &str, bytes: usize) -> Cow<'_, str> {
    if text.len() <= bytes {
        return text.into();
    }
    let start = &text[..text.floor_char_boundary(bytes)];
    let sentence = [". ", ".\n", "\n\n"]
        .iter()
        .filter_map(|end| start.rfind(end))
        .max();
    match sentence.filter(|end| *end >= bytes / 4) {
        Some(end) => start[..=end].trim_end().into(),
        None if start.is_empty() => "".into(),
        None => format!(
            "{}..",
            start.rsplit_once(' ').map_or(start, |(words, _)| words)
        )
        .into(),
    }
}
