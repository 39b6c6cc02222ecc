//! Checks a `sql` tool, whatever its database.
//!
//! So far this is only the interface that the rest of the checker calls: every statement is refused.

use toolwright_plan::{Datasource, Param, Sql};

use crate::resources::DatasourceEntry;
use crate::tools::SqlEntry;
use crate::{Files, Report};

/// Why a check runs, which decides what it may look at.
#[derive(Clone, Debug, Default)]
pub enum Mode {
    /// A build: only the files that the YAML names.
    Build,
    /// A running program.
    #[default]
    Load,
}

/// A datasource, ready to check statements.
#[derive(Debug)]
pub struct Database(DatasourceEntry);

impl Database {
    /// Takes the entry.
    pub fn open(entry: &DatasourceEntry, _: &Mode, _: &mut Files, _: &mut Report) -> Self {
        Self(entry.clone())
    }

    /// The plan's datasource.
    pub fn plan(&self) -> Datasource {
        self.0.plan(Vec::new())
    }
}

/// What a correct `sql` tool adds to the keys that all tools have.
#[derive(Debug)]
pub struct Checked {
    /// The signature's parameters.
    pub params: Vec<Param>,
    /// Whether a call is known to change nothing.
    pub read_only: bool,
    /// The action.
    pub sql: Sql,
}

/// Checks `tool`.
pub fn check(tool: &SqlEntry, _: Option<&Database>, report: &mut Report) -> Option<Checked> {
    report.error(tool.sql.span(), "statements cannot be checked yet");
    None
}
