//! What a tool's entry can refer to, and the tools that have been read.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use toolwright_plan::Tool;

use super::collisions::TakenNames;
use super::refused::Refused;
use super::remote::RemoteTools;
use crate::engine::{Database, Mode};
use crate::input::Format;
use crate::input::tree::{Node, Text};
use crate::openapi::{Api, KeptDocuments};
use crate::resources::ResourceEntries;
use crate::{Files, Report, Source};

/// What reading one entry needs.
#[derive(Default)]
pub(crate) struct Scope {
    pub mode: Mode,
    /// Whether a tool may name a resource that is declared nowhere, for the application to register.
    pub takes_registered: bool,
    pub report: Report,
    pub files: Files,
    pub resources: ResourceEntries,
    pub databases: BTreeMap<String, Database>,
    /// The APIs whose document could be opened.
    pub apis: BTreeMap<String, Api>,
    /// Those documents as an editor's earlier checks have parsed them.
    pub kept_documents: KeptDocuments,
    /// Each file of ours that has been read.
    pub documents: Vec<(Format, Arc<Source>)>,
    pub remote_tools: RemoteTools,
    /// The datasources that were opened with a mistake, such as one under `types`.
    pub faulty_datasources: BTreeSet<String>,
    /// The APIs that were opened with a mistake, such as one under `overrides`.
    pub faulty_apis: BTreeSet<String>,
}

impl Scope {
    /// Whether a tool's `entry` names a faulty resource. The tool is still checked, but its types may not be the ones that are meant.
    pub fn uses_faulty_resource(&self, entry: &Node) -> bool {
        let names_one_of = |key: &str, faulty: &BTreeSet<String>| {
            let name = entry.get(key).and_then(Node::as_text);
            name.is_some_and(|name| faulty.contains(name.as_str()))
        };
        names_one_of("datasource", &self.faulty_datasources)
            || names_one_of("api", &self.faulty_apis)
    }
}

/// What the files have given so far.
#[derive(Default)]
pub(crate) struct Found {
    pub names: TakenNames,
    /// The tools that passed.
    pub tools: Vec<Tool>,
    /// Those that did not, about which nothing more is to be said.
    pub refused: Refused,
    /// The paths under `flows`.
    pub flows: Vec<Text>,
    /// Each file's `instructions`.
    pub instructions: Vec<String>,
}
