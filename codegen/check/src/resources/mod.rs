//! Reads resources.yaml.

mod api;
pub(crate) mod auth;
mod datasource;
pub mod documents;
mod mcp_server;
pub mod migrations;
mod model;
mod origin;
pub mod scripts;
mod search_path;
mod server_version;
mod vectorstore;

use std::collections::BTreeMap;

use toolwright_plan::{Model, Template, VectorStore};

pub use api::ApiEntry;
pub(crate) use api::{OVERRIDE, base_url};
pub use datasource::DatasourceEntry;
pub use mcp_server::McpServerEntry;
pub(crate) use search_path::first_schema_of;

use crate::input::tree::{Entry, Key, Node, Shape, Text};
use crate::input::{template, version};
use crate::{Diagnostic, Files, Report};

/// The keys of resources.yaml.
pub const FILE: &[Key] = &[
    version::KEY,
    Key::optional(
        "datasources",
        Shape::Map(&Shape::Table(&[datasource::KEYS])),
        "SQL databases, by name.",
    ),
    Key::optional(
        "apis",
        Shape::Map(&Shape::Table(&[api::KEYS])),
        "HTTP APIs, by name.",
    ),
    Key::optional(
        "vectorstores",
        Shape::Map(&Shape::Table(&[vectorstore::KEYS])),
        "Vector stores, by name.",
    ),
    Key::optional(
        "models",
        Shape::Map(&Shape::Table(&[model::KEYS])),
        "Chat and embedding models, by name.",
    ),
    Key::optional(
        "mcp_servers",
        Shape::Map(&Shape::Table(&[mcp_server::KEYS])),
        "Remote MCP servers, by name.",
    ),
    Key::SCHEMA,
    Key::ANCHORS,
];

/// The entries of a section, by name. One that could not be read is `None`.
pub type Section<T> = BTreeMap<String, Option<T>>;

/// What resources.yaml declares.
#[derive(Debug, Default)]
pub struct ResourceEntries {
    /// `datasources`.
    pub datasources: Section<DatasourceEntry>,
    /// `apis`.
    pub apis: Section<ApiEntry>,
    /// `vectorstores`.
    pub vectorstores: Section<VectorStore>,
    /// `models`.
    pub models: Section<Model>,
    /// `mcp_servers`.
    pub mcp_servers: Section<McpServerEntry>,
    /// The file, if there is one.
    pub file: Option<String>,
    /// Whether a name that is not here may still be right: the file could not be read whole,
    /// or the application registers resources itself.
    pub is_open: bool,
}

impl ResourceEntries {
    pub(crate) fn read(&mut self, root: &Node, files: &mut Files, report: &mut Report) {
        let faults = report.faults();
        let elsewhere = |key: &str| {
            matches!(key, "tools" | "flows").then(|| "it belongs in tools.yaml".to_owned())
        };
        let table = if version::is_supported(root, report) {
            root.table_with("a resources file", &[FILE], &elsewhere, report)
        } else {
            None
        };
        let [datasources, apis, vectorstores, models, mcp_servers] = [
            "datasources",
            "apis",
            "vectorstores",
            "models",
            "mcp_servers",
        ]
        .map(|name| {
            table
                .as_ref()
                .map(|table| table.entries(name, report))
                .unwrap_or_default()
        });
        self.is_open |= report.faults() > faults;
        self.datasources = section(datasources, |entry| DatasourceEntry::read(entry, report));
        self.apis = section(apis, |entry| ApiEntry::read(entry, report));
        crate::types::distinct_members(apis.iter().map(|entry| &entry.key), report);
        self.models = section(models, |entry| model::read(entry, report));
        self.vectorstores = section(vectorstores, |entry| {
            vectorstore::read(entry, self, files, report)
        });
        self.mcp_servers = section(mcp_servers, |entry| McpServerEntry::read(entry, report));
    }

    /// The entry that `name` refers to in `section`, whose key is `title`. Reports a name that is not there.
    pub fn find<'a, T>(
        &self,
        section: &'a Section<T>,
        title: &str,
        name: &Text,
        report: &mut Report,
    ) -> Option<&'a T> {
        let found = section.get(name.as_str());
        if found.is_none() && !self.is_open {
            let help = match &self.file {
                Some(file) => format!("declare it in {file}"),
                None => "declare it in a resources.yaml beside this file".to_owned(),
            };
            let fault = Diagnostic::error(format!("there is no `{name}` under `{title}`"))
                .at(name.span())
                .help(help);
            // Searching a huge section for each of many tools would take quadratic time.
            report.push(fault.suggest(name, section.keys().take(200).map(String::as_str)));
        }
        found?.as_ref()
    }
}

fn section<T>(entries: &[Entry], mut read: impl FnMut(&Entry) -> Option<T>) -> Section<T> {
    entries
        .iter()
        .map(|entry| (entry.key.to_string(), read(entry)))
        .collect()
}

/// Whether `text` can name a file that a build reads; reports it if not.
fn is_path(text: &Text, report: &mut Report) -> bool {
    let fault = match text.trim() {
        "" => Diagnostic::error("a path cannot be empty"),
        path if path.contains("${") => Diagnostic::error("a path cannot hold a variable")
            .help("the file is read when the program is built, and variables only when it runs"),
        _ => return true,
    };
    report.push(fault.at(text.span()));
    false
}

/// A mapping of names to text that may hold variables.
fn settings(entries: &[Entry], report: &mut Report) -> Vec<(String, Template)> {
    let setting = |Entry { key, value }: &Entry| {
        let text = template::variables(&value.text(key, report)?, report)?;
        template::warn_of_secret(key, &text, &value.span, report);
        Some((key.to_string(), text))
    };
    entries.iter().filter_map(setting).collect()
}
