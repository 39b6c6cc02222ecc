//! What a tool's entry can refer to, and the tools that have been read.

use std::collections::BTreeMap;

use toolwright_plan::Tool;

use super::collisions::TakenNames;
use super::remote::RemoteTools;
use crate::engine::{Database, Mode};
use crate::input::tree::Text;
use crate::openapi::Api;
use crate::resources::ResourceEntries;
use crate::{Files, Report};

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
    pub remote_tools: RemoteTools,
}

/// What the files have given so far.
#[derive(Default)]
pub(crate) struct Found {
    pub names: TakenNames,
    /// The tools that passed.
    pub tools: Vec<Tool>,
    /// The names of those that did not, about which nothing more is to be said.
    pub refused: Vec<String>,
    /// The paths under `flows`.
    pub flows: Vec<Text>,
}
