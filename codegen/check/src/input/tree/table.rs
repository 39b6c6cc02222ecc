//! A mapping with a fixed set of keys. The same [`Key`]s read a file and describe it to editors.

use super::{Entry, Node, Text};
use crate::report::suggest;
use crate::{Diagnostic, Report, Span, Spanned};

/// A key that a mapping may have.
#[derive(Debug)]
pub struct Key {
    /// Its name.
    pub name: &'static str,
    /// What its value looks like.
    pub shape: Shape,
    /// What it means, for editors.
    pub doc: &'static str,
    /// Whether it must be there.
    pub required: bool,
}

impl Key {
    /// Where a JSON file names its schema, for editors.
    pub const SCHEMA: Self = Self::optional(
        "$schema",
        Shape::Text,
        "The JSON Schema of this file, for editors.",
    );
    /// Where a file keeps what it only anchors.
    pub const ANCHORS: Self =
        Self::optional("x-*", Shape::Any, "Ignored; a place for YAML anchors.");

    /// For a name that ends in `*`, what the keys that it stands for start with.
    pub fn prefix(&self) -> Option<&'static str> {
        self.name.strip_suffix('*')
    }

    /// A key that may be left out.
    pub const fn optional(name: &'static str, shape: Shape, doc: &'static str) -> Self {
        Self {
            name,
            shape,
            doc,
            required: false,
        }
    }

    /// A key that must be there.
    pub const fn required(name: &'static str, shape: Shape, doc: &'static str) -> Self {
        Self {
            name,
            shape,
            doc,
            required: true,
        }
    }
}

/// What a key's value looks like.
#[derive(Clone, Copy, Debug)]
pub enum Shape {
    /// Anything.
    Any,
    /// A string.
    Text,
    /// A string or a list of strings.
    Texts,
    /// A boolean.
    Flag,
    /// A number.
    Number,
    /// A whole number from the first to the second.
    Count(u64, u64),
    /// One of these words, in any letter case.
    Keyword(&'static [&'static str]),
    /// A list.
    List(&'static Shape),
    /// A mapping with any keys.
    Map(&'static Shape),
    /// A mapping with the keys of these groups.
    Table(&'static [&'static [Key]]),
    /// A mapping whose `type` is one of these words, and which has the keys that go with it.
    Tagged(&'static [(&'static str, &'static [&'static [Key]])]),
    /// A type name, or a mapping with the keys of a type and these.
    Type(&'static [Key]),
    /// Any of these.
    Either(&'static [Shape]),
}

/// A mapping whose keys have been checked. A key whose value is null counts as left out.
#[derive(Debug)]
pub struct Table<'a> {
    /// Where the mapping starts.
    pub span: &'a Span,
    groups: Vec<&'static [Key]>,
    entries: Vec<(&'static str, &'a Entry)>,
    has_unknown_keys: bool,
}

impl Node {
    /// Reads a mapping with the keys of `groups`, and reports unknown and missing ones.
    ///
    /// `what` names it in a message: "an http tool". A misspelt key then stands for the one that was meant,
    /// so that it causes no second error.
    pub fn table(
        &self,
        what: &str,
        groups: &[&'static [Key]],
        report: &mut Report,
    ) -> Option<Table<'_>> {
        self.table_with(what, groups, &|_| None, report)
    }

    /// As [`table`](Self::table), where `elsewhere` gives the help for a key that belongs in another place.
    pub fn table_with(
        &self,
        what: &str,
        groups: &[&'static [Key]],
        elsewhere: &dyn Fn(&str) -> Option<String>,
        report: &mut Report,
    ) -> Option<Table<'_>> {
        if self.as_map().is_none() && !self.is_null() {
            report.error(
                &self.span,
                format!("{what} must be a mapping, but this is {}", self.sort()),
            );
            return None;
        }
        let keys = || groups.iter().copied().flatten();
        let names = || keys().map(|key| key.name);
        let mut table = Table {
            span: &self.span,
            groups: groups.to_vec(),
            entries: Vec::new(),
            has_unknown_keys: false,
        };
        let mut unknown = Vec::new();
        for entry in self.as_map().unwrap_or_default() {
            match names().find(|name| **name == *entry.key) {
                Some(name) => table.entries.push((name, entry)),
                None if keys()
                    .filter_map(Key::prefix)
                    .any(|prefix| entry.key.starts_with(prefix)) => {}
                None => unknown.push(entry),
            }
        }
        let mut unexplained = false;
        for entry in unknown {
            let fault = Diagnostic::error(format!("unknown key `{}` in {what}", entry.key))
                .at(entry.key.span());
            let help = elsewhere(&entry.key).unwrap_or_else(|| {
                match suggest::nearest(&entry.key, names()) {
                    Some(meant) => {
                        if table.entry(meant).is_none() {
                            table.entries.push((meant, entry));
                        }
                        format!("did you mean `{meant}`?")
                    }
                    None => {
                        unexplained = true;
                        format!(
                            "the keys are `{}`",
                            names().collect::<Vec<_>>().join("`, `")
                        )
                    }
                }
            });
            report.push(fault.help(help));
        }
        for key in keys().filter(|key| key.required && table.get(key.name).is_none()) {
            let fault = match table.entry(key.name) {
                Some(entry) => {
                    Diagnostic::error(format!("`{}` has no value", key.name)).at(entry.key.span())
                }
                // The unknown key is most likely this one under another name.
                None if unexplained => continue,
                None => Diagnostic::error(format!("{what} needs `{}`", key.name)).at(&self.span),
            };
            report.push(fault.help(format!("`{}`: {}", key.name, key.doc)));
        }
        table.has_unknown_keys = unexplained;
        Some(table)
    }
}

impl<'a> Table<'a> {
    /// Whether a key was reported that is like no known one, and so may be a missing one under another name.
    pub fn has_unknown_keys(&self) -> bool {
        self.has_unknown_keys
    }

    /// A key and its value, even a null one.
    pub fn entry(&self, name: &str) -> Option<&'a Entry> {
        self.entries
            .iter()
            .find(|(own, _)| *own == name)
            .map(|(_, entry)| *entry)
    }

    /// A key's value.
    pub fn get(&self, name: &str) -> Option<&'a Node> {
        self.entry(name)
            .map(|entry| &entry.value)
            .filter(|value| !value.is_null())
    }

    /// Where a key that has a value is written.
    pub fn key_span(&self, name: &str) -> Option<&'a Span> {
        self.get(name)
            .and(self.entry(name))
            .map(|entry| entry.key.span())
    }

    fn shape(&self, name: &str) -> Option<Shape> {
        self.groups
            .iter()
            .copied()
            .flatten()
            .find(|key| key.name == name)
            .map(|key| key.shape)
    }

    /// A string.
    pub fn text(&self, name: &str, report: &mut Report) -> Option<Text> {
        self.get(name)?.text(name, report)
    }

    /// A string or a list of them.
    pub fn texts(&self, name: &str, report: &mut Report) -> Vec<Text> {
        self.get(name)
            .map(|node| node.texts(name, report))
            .unwrap_or_default()
    }

    /// A boolean.
    pub fn flag(&self, name: &str, report: &mut Report) -> Option<Spanned<bool>> {
        let node = self.get(name)?;
        Some(Spanned::new(node.flag(name, report)?, &node.span))
    }

    /// A whole number, in the range of the key's [`Shape::Count`].
    pub fn count(&self, name: &str, report: &mut Report) -> Option<Spanned<u64>> {
        let node = self.get(name)?;
        let Shape::Count(least, most) = self.shape(name)? else {
            unreachable!("`{name}` is not a count")
        };
        Some(Spanned::new(
            node.count(name, least..=most, report)?,
            &node.span,
        ))
    }

    /// One of the words of the key's [`Shape::Keyword`].
    pub fn keyword(&self, name: &str, report: &mut Report) -> Option<Spanned<&'static str>> {
        let node = self.get(name)?;
        let Shape::Keyword(words) = self.shape(name)? else {
            unreachable!("`{name}` is not a keyword")
        };
        Some(Spanned::new(node.keyword(name, words, report)?, &node.span))
    }

    /// A list's items.
    pub fn items(&self, name: &str, report: &mut Report) -> &'a [Node] {
        self.get(name)
            .map(|node| node.items(name, report))
            .unwrap_or_default()
    }

    /// A mapping's entries.
    pub fn entries(&self, name: &str, report: &mut Report) -> &'a [Entry] {
        self.get(name)
            .map(|node| node.entries(name, report))
            .unwrap_or_default()
    }
}
