//! Keeps the answers of one run, each in the lock file that its resource names.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use indicatif::ProgressBar;
use serde_json::Value;
use toolwright_check::Diagnostic;
use toolwright_check::engine::Locker;
use toolwright_check::engine::constraints::Constraints;
use toolwright_check::engine::lock::{Answer, COMMAND, LockedType, file_name};
use toolwright_check::engine::server::{LiveServer, Servers};
use toolwright_check::input::tree::Text;
use toolwright_check::resources::{DatasourceEntry, McpServerEntry};
use toolwright_check::sql::SqlFault;

use super::remote::RemoteLists;
use super::revision::Revision;

/// What a run does with the answers.
#[derive(Clone, Copy, PartialEq)]
pub enum Purpose {
    /// Records them.
    Write,
    /// Makes a fault of each that differs from the recorded one.
    Check,
}

/// The [`Locker`] of one run.
pub struct LockRecorder {
    purpose: Purpose,
    servers: Arc<Servers>,
    /// A server that is open already, for the first datasource that needs one.
    opened: Mutex<Option<LiveServer>>,
    /// By the lock file's real path.
    revisions: Mutex<BTreeMap<PathBuf, Revision>>,
    remote: Mutex<RemoteLists>,
    progress: ProgressBar,
}

fn locked<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

impl LockRecorder {
    /// Shows its progress if stderr is a terminal.
    pub fn new(purpose: Purpose, servers: Arc<Servers>) -> Self {
        let progress = ProgressBar::new_spinner();
        progress.enable_steady_tick(Duration::from_millis(100));
        Self {
            purpose,
            servers,
            opened: Mutex::default(),
            revisions: Mutex::default(),
            remote: Mutex::default(),
            progress,
        }
    }

    /// Has `server` answer for a project's only datasource, in place of a new connection.
    pub fn reuse(&self, server: LiveServer) {
        *locked(&self.opened) = Some(server);
    }

    /// Ends the run, and gives each file for which there was an answer.
    pub fn finish(&self) -> Vec<Revision> {
        self.progress.finish_and_clear();
        let revisions = std::mem::take(&mut *locked(&self.revisions));
        revisions.into_values().collect()
    }

    /// Lets `edit` add to the file that a `lock` key names, and say how the old file differs.
    /// Such a difference is passed on only if the purpose is to check.
    fn record(
        &self,
        lock: &Text,
        edit: impl FnOnce(&mut Revision) -> Option<String>,
    ) -> Option<String> {
        let path = lock.path();
        let mut revisions = locked(&self.revisions);
        let revision = revisions
            .entry(real_path(&path))
            .or_insert_with(|| Revision::read(path));
        edit(revision).filter(|_| self.purpose == Purpose::Check)
    }
}

/// One path for a file that two entries may spell differently, and that need not exist yet.
fn real_path(file: &Path) -> PathBuf {
    let folder = file.parent().unwrap_or(Path::new("")).join(".");
    match folder.canonicalize() {
        Ok(folder) => folder.join(file.file_name().unwrap_or_default()),
        Err(_) => file.to_owned(),
    }
}

fn relock() -> String {
    format!("run `{COMMAND}`")
}

impl Locker for LockRecorder {
    fn open(&self, datasource: &DatasourceEntry) -> Result<LiveServer, Diagnostic> {
        if let Some(server) = locked(&self.opened).take() {
            return Ok(server);
        }
        let name = datasource.name.as_deref().unwrap_or_default();
        self.progress.set_message(if datasource.scripts.is_empty() {
            format!("connecting to `{name}`")
        } else {
            format!("applying the schema of `{name}`")
        });
        self.servers.open(datasource)
    }

    fn show_progress(&self, resource: &str, tool: &str) {
        self.progress
            .set_message(format!("asking `{resource}` about `{tool}`"));
    }

    fn record_answer(
        &self,
        datasource: &DatasourceEntry,
        server: &LiveServer,
        tool: &Text,
        statement: &str,
        answer: &Answer,
    ) -> Result<(), SqlFault> {
        let Some(lock) = &datasource.lock else {
            return Ok(());
        };
        let file = file_name(lock, tool);
        let drift = self.record(lock, |revision| {
            let section = revision.section(datasource, server);
            section.record(&file, tool, statement, answer.clone());
            revision.answer_drift(datasource, server.driver(), &file, tool, statement, answer)
        });
        match drift {
            Some(drift) => Err(SqlFault {
                message: format!("the lock file is out of date for `{tool}`: {drift}"),
                range: None,
                help: Some(relock()),
            }),
            None => Ok(()),
        }
    }

    fn record_type(
        &self,
        datasource: &DatasourceEntry,
        server: &LiveServer,
        key: &Text,
        ty: &LockedType,
    ) -> Result<(), Diagnostic> {
        let Some(lock) = &datasource.lock else {
            return Ok(());
        };
        let drift = self.record(lock, |revision| {
            let section = revision.section(datasource, server);
            section.types.insert(key.to_string(), ty.clone());
            let is_new = revision.old_type(datasource, key) != Some(ty);
            is_new.then(|| format!("the lock file is out of date for `{key}`"))
        });
        match drift {
            Some(message) => Err(Diagnostic::error(message).at(key.span()).help(relock())),
            None => Ok(()),
        }
    }

    fn record_constraints(
        &self,
        datasource: &DatasourceEntry,
        server: &LiveServer,
        constraints: &Constraints,
    ) -> Result<(), Diagnostic> {
        let Some(lock) = &datasource.lock else {
            return Ok(());
        };
        let drift = self.record(lock, |revision| {
            revision.section(datasource, server).constraints = Some(constraints.clone());
            let is_new = revision.old_constraints(datasource) != Some(constraints);
            is_new.then(|| "the lock file is out of date for the schema's constraints".to_owned())
        });
        match drift {
            Some(message) => Err(Diagnostic::error(message).help(relock())),
            None => Ok(()),
        }
    }

    fn remote_tool(
        &self,
        server: &McpServerEntry,
        lock: &Text,
        tool: &Text,
    ) -> Result<Value, Diagnostic> {
        let name = server.name.as_str();
        self.show_progress(name, tool);
        let definition = locked(&self.remote).definition(server, tool)?;
        let file = file_name(lock, tool);
        let drift = self.record(lock, |revision| {
            let new = &mut revision.new;
            new.record_remote(name, tool, &definition, Some(&file));
            revision.remote_drift(name, tool, &definition)
        });
        match drift {
            Some(drift) => {
                let message = format!("the lock file is out of date for `{tool}`: {drift}");
                Err(Diagnostic::error(message).at(tool.span()).help(relock()))
            }
            None => Ok(definition),
        }
    }
}

impl std::fmt::Debug for LockRecorder {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("LockRecorder").finish_non_exhaustive()
    }
}
