//! Reads a node as the sort of value that a key needs. Each reader reports what it refuses.
//!
//! `name` is the key, for the message.

use std::ops::RangeInclusive;

use serde_json::Number;

use super::{Content, Entry, Node, Text};
use crate::{Diagnostic, Report};

impl Node {
    /// The sort of value it is, for a message. It never shows a string, which may be a secret.
    pub fn sort(&self) -> String {
        match &self.content {
            Content::Null => "empty".to_owned(),
            Content::Bool(_, text) | Content::Number(_, text) => format!("`{text}`"),
            Content::String(_) => "a string".to_owned(),
            Content::List(_) => "a list".to_owned(),
            Content::Map(_) => "a mapping".to_owned(),
        }
    }

    /// The error "`name` must be {expected}, but it is ..".
    pub fn mismatch(&self, name: &str, expected: &str) -> Diagnostic {
        Diagnostic::error(format!(
            "`{name}` must be {expected}, but it is {}",
            self.sort()
        ))
        .at(&self.span)
    }

    fn or_report<T>(
        &self,
        value: Option<T>,
        name: &str,
        expected: &str,
        report: &mut Report,
    ) -> Option<T> {
        if value.is_none() {
            report.push(self.mismatch(name, expected));
        }
        value
    }

    /// A string. A number or a boolean counts as its text.
    pub fn text(&self, name: &str, report: &mut Report) -> Option<Text> {
        if self.as_text().is_none() {
            let braces = self.span.text().starts_with('{');
            let help = braces.then(|| "put quotes around a value that starts with `{`".to_owned());
            report.push(self.mismatch(name, "a string").maybe_help(help));
        }
        self.as_text().cloned()
    }

    /// One string, or a list of them.
    pub fn texts(&self, name: &str, report: &mut Report) -> Vec<Text> {
        let items = self.as_list().unwrap_or(std::slice::from_ref(self)).iter();
        let text = |item: &Node| {
            item.or_report(
                item.as_text().cloned(),
                name,
                "a string or a list of strings",
                report,
            )
        };
        items.filter_map(text).collect()
    }

    /// The boolean that it is or spells; `yes`, `no`, `on` and `off` count, as in YAML 1.1.
    pub fn as_flag(&self) -> Option<bool> {
        match self.as_text()?.trim().to_ascii_lowercase().as_str() {
            "true" | "yes" | "on" => Some(true),
            "false" | "no" | "off" => Some(false),
            _ => None,
        }
    }

    /// A boolean.
    pub fn flag(&self, name: &str, report: &mut Report) -> Option<bool> {
        self.or_report(self.as_flag(), name, "`true` or `false`", report)
    }

    /// The number that it is, or that it holds in quotes.
    pub fn as_number(&self) -> Option<Number> {
        match &self.content {
            Content::Number(number, _) => Some(number.clone()),
            Content::String(text) => text.trim().parse().ok(),
            _ => None,
        }
    }

    /// The whole number that it is or holds in quotes. `3.0` counts as whole.
    pub fn as_whole(&self) -> Option<i128> {
        let number = self.as_number()?;
        let exact = number
            .as_f64()
            .filter(|float| float.fract() == 0.0 && float.abs() < 9e15);
        number.as_i128().or(exact.map(|float| float as i128))
    }

    /// A number.
    pub fn number(&self, name: &str, report: &mut Report) -> Option<Number> {
        self.or_report(self.as_number(), name, "a number", report)
    }

    /// A whole number in this range.
    pub fn count(
        &self,
        name: &str,
        range: RangeInclusive<u64>,
        report: &mut Report,
    ) -> Option<u64> {
        let count = self.as_whole().and_then(|whole| u64::try_from(whole).ok());
        let expected = match count {
            Some(count) if count > *range.end() => format!("at most {}", range.end()),
            _ => format!("a whole number, {} or more", range.start()),
        };
        self.or_report(
            count.filter(|count| range.contains(count)),
            name,
            &expected,
            report,
        )
    }

    /// One of `words`, in any letter case.
    pub fn keyword(
        &self,
        name: &str,
        words: &[&'static str],
        report: &mut Report,
    ) -> Option<&'static str> {
        let text = self.text(name, report)?;
        let found = words
            .iter()
            .copied()
            .find(|word| word.eq_ignore_ascii_case(text.trim()));
        if found.is_none() {
            let message = match name {
                "type" => format!("unknown type `{text}`"),
                _ => format!("`{name}` cannot be `{text}`"),
            };
            report.push(
                Diagnostic::error(message)
                    .at(&self.span)
                    .help(format!("use one of `{}`", words.join("`, `")))
                    .suggest(&text, words.iter().copied()),
            );
        }
        found
    }

    /// A list's items. Null is an empty list, and so is what was refused.
    pub fn items(&self, name: &str, report: &mut Report) -> &[Node] {
        if self.as_list().is_none() && !self.is_null() {
            report.push(
                self.mismatch(name, "a list")
                    .help("start each item with `- `"),
            );
        }
        self.as_list().unwrap_or_default()
    }

    /// A mapping's entries. Null is an empty mapping, and so is what was refused.
    pub fn entries(&self, name: &str, report: &mut Report) -> &[Entry] {
        if self.as_map().is_none() && !self.is_null() {
            report.push(
                self.mismatch(name, "a mapping")
                    .help("write each entry as `name: value`, with no `- `"),
            );
        }
        self.as_map().unwrap_or_default()
    }
}
