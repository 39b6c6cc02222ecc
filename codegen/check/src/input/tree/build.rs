//! What both formats share while a tree is built: the limits, and the making of a mapping.

use std::collections::HashMap;
use std::sync::Arc;

use super::{Content, Entry, Node};
use crate::input::files::CONFIG_BYTES;
use crate::{Diagnostic, Report, Source, Span};

const DEPTH: usize = 64;
const NODES: usize = 1_000_000;
/// A few aliases of a long string are few nodes, and yet more than fits in memory.
const TEXT_BYTES: usize = 64 << 20;

/// Which limits apply.
#[derive(Clone, Copy)]
pub enum Scale {
    /// The limits for our own files.
    Config,
    /// The limits for an API's document.
    Document,
}

/// How much of a document there is once its aliases are expanded.
#[derive(Clone, Copy, Default)]
pub struct Size {
    pub nodes: usize,
    pub bytes: usize,
}

impl Size {
    pub fn grow(&mut self, more: Size, scale: Scale, at: &Span) -> Result<(), Diagnostic> {
        self.nodes += more.nodes;
        self.bytes += more.bytes;
        let limit = match (*self, scale) {
            (Self { nodes, .. }, Scale::Config) if nodes > NODES => "1,000,000 nodes",
            (Self { nodes, .. }, Scale::Document) if nodes > 5 * NODES => "5,000,000 nodes",
            (Self { bytes, .. }, _) if bytes > TEXT_BYTES => "64 MiB of text",
            _ => return Ok(()),
        };
        Err(Diagnostic::error(format!(
            "the file has more than the limit of {limit}, counting each use of an alias"
        ))
        .at(at)
        .help("split it into several files"))
    }
}

pub fn within_depth(depth: usize, at: &Span) -> Result<(), Diagnostic> {
    if depth <= DEPTH {
        return Ok(());
    }
    Err(Diagnostic::error(format!(
        "the file is nested deeper than the limit of {DEPTH} levels"
    ))
    .at(at))
}

pub fn within_size(source: &Arc<Source>) -> Result<(), Diagnostic> {
    if source.text().len() as u64 <= CONFIG_BYTES {
        return Ok(());
    }
    let message = format!(
        "`{}` is larger than the limit of {} MiB",
        source.name(),
        CONFIG_BYTES >> 20
    );
    Err(Diagnostic::error(message).in_file(source.name().as_ref()))
}

/// A mapping of the `own` entries, and of those `merged` ones whose key is not yet in it.
pub fn mapping(span: Span, own: Vec<Entry>, merged: &[Entry], report: &mut Report) -> Node {
    let mut places: HashMap<&str, &Span> = HashMap::new();
    let mut entries = Vec::with_capacity(own.len());
    for entry in &own {
        if let Some(first) = places.get(&*entry.key) {
            report.push(
                Diagnostic::error(format!("the key `{}` is given twice", entry.key))
                    .at(entry.key.span())
                    .also(first, "first given here")
                    .help("remove one of them"),
            );
        } else {
            places.insert(&entry.key, entry.key.span());
            entries.push(entry.clone());
        }
    }
    // What is inherited comes first, which matters where order does: a native tool's `params`.
    let inherited = merged.iter().filter(|entry| {
        !places.contains_key(&*entry.key) && places.insert(&entry.key, entry.key.span()).is_none()
    });
    let mut all: Vec<_> = inherited.cloned().collect();
    all.append(&mut entries);
    Node {
        span,
        content: Content::Map(all.into()),
    }
}
