//! A builder's keys, written out as the document that the checker reads, so that no check exists twice.

use std::fmt;
use std::path::PathBuf;

use serde_json::{Map, Value, json};
use toolwright_check::{Input, Report, Source};
use toolwright_plan::Bundle;

use super::LoadError;
use crate::Diagnostic;

/// One entry of `tools`, and what it is checked with.
#[derive(Clone)]
pub struct Entry {
    builder: &'static str,
    pub keys: Map<String, Value>,
    /// The keys of a datasource that is the tool's alone.
    pub datasource: Map<String, Value>,
    pub resources: Option<PathBuf>,
    pub strict: bool,
}

impl Entry {
    pub fn new(builder: &'static str, kind: &str, name: String) -> Self {
        let keys = Map::from_iter([("type".into(), kind.into()), ("name".into(), name.into())]);
        Self {
            builder,
            keys,
            datasource: Map::new(),
            resources: None,
            strict: false,
        }
    }

    pub fn set(&mut self, key: &str, value: impl Into<Value>) {
        self.keys.insert(key.to_owned(), value.into());
    }

    /// Sets one entry of the mapping under `key`.
    pub fn set_in(&mut self, key: &str, name: String, value: Value) {
        self.keys.entry(key).or_insert_with(|| json!({}))[name] = value;
    }

    pub fn check(mut self) -> Result<Bundle, LoadError> {
        if !self.datasource.is_empty() && self.resources.is_some() {
            return Err(refusal(
                "a tool has `resources`, or its own `schema` and `seed`, not both".into(),
            ));
        }
        let resources_text = (!self.datasource.is_empty()).then(|| {
            let name = self
                .keys
                .get("datasource")
                .unwrap_or(&self.keys["name"])
                .clone();
            // With both `datasource` and `url`, the checker is left to say so.
            if !self.keys.contains_key("datasource")
                && let Some(url) = self.keys.shift_remove("url")
            {
                self.datasource.insert("url".into(), url);
                self.set("datasource", name.clone());
            }
            let document =
                json!({"datasources": {name.as_str().unwrap_or_default(): self.datasource}});
            Source::new(
                format!("<{} datasource>.json", self.builder),
                &format!("{document:#}"),
            )
        });
        let document = json!({"tools": [self.keys]});
        super::loader::checked(&Input {
            tools_text: vec![Source::new(
                format!("<{}>.json", self.builder),
                &format!("{document:#}"),
            )],
            registered: self.resources.is_none(),
            resources: self.resources,
            resources_text,
            strict: self.strict,
            ..Input::default()
        })
    }
}

/// An error that is about the builder, and so has no place in the document.
pub fn refusal(message: String) -> LoadError {
    let mut report = Report::default();
    report.push(toolwright_check::Diagnostic::error(message));
    LoadError {
        diagnostics: Diagnostic::all_of(&report),
    }
}

/// The keys may hold a secret, so only the name is shown.
impl fmt::Debug for Entry {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}({})", self.builder, self.keys["name"])
    }
}
