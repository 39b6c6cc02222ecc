//! Puts the checker's questions to the servers, and keeps the answers for the lock files.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use indicatif::ProgressBar;
use serde_json::Value;
use toolwright_check::Diagnostic;
use toolwright_check::engine::lock::{
    Answer, COMMAND, Entry, LockFile, LockedDatasource, LockedType, file_name, server_drift,
};
use toolwright_check::engine::server::process::Process;
use toolwright_check::engine::server::{Locker, Question, access_warnings, ask, describe_type};
use toolwright_check::input::tree::Text;
use toolwright_check::resources::scripts::fingerprints;
use toolwright_check::resources::{DatasourceEntry, McpServerEntry};
use toolwright_check::sql::SqlFault;
use toolwright_plan::{Driver, ServerVersion};

use super::connection::Connection;
use super::remote::Lists;
use super::scratch::{Answering, Scratch};
use super::{others, store};

/// A lock file as it is, and as this run would write it.
pub struct Versions {
    /// The path as the YAML gives it.
    pub path: PathBuf,
    /// Empty if there is no file, or a damaged one.
    pub old: LockFile,
    /// If a merge has damaged it, what each side had.
    pub conflict_sides: Vec<LockFile>,
    pub new: LockFile,
}

impl Versions {
    fn section(
        &mut self,
        datasource: &DatasourceEntry,
        driver: Driver,
        server: Option<ServerVersion>,
    ) -> &mut LockedDatasource {
        let empty = || LockedDatasource {
            server,
            ..LockedDatasource::new(driver, fingerprints(&datasource.scripts))
        };
        self.new
            .datasources
            .entry(name(datasource).to_owned())
            .or_insert_with(empty)
    }
}

/// What a run does with the answers.
#[derive(Clone, Copy, PartialEq)]
pub enum Purpose {
    /// Records them. An unchanged statement keeps its options.
    Write,
    /// Records them as they are.
    Upgrade,
    /// Makes a fault of each that differs from the recorded one.
    Check,
}

/// A tool and one of its columns.
pub type ToolColumn = (String, String);

/// The [`Locker`] of one run.
pub struct Recorder {
    purpose: Purpose,
    pub scratch: Scratch,
    /// The columns that the lock file has as options, though they are never NULL.
    needless_options: Mutex<BTreeSet<ToolColumn>>,
    /// Those that another combination of the tool's choices leaves options.
    true_options: Mutex<BTreeSet<ToolColumn>>,
    connections: Mutex<BTreeMap<String, Result<Answering, Diagnostic>>>,
    files: Mutex<BTreeMap<PathBuf, Versions>>,
    remote: Mutex<Lists>,
    progress: ProgressBar,
}

fn held<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

fn name(datasource: &DatasourceEntry) -> &str {
    datasource.name.as_deref().unwrap_or_default()
}

impl Recorder {
    /// Shows its progress if stderr is a terminal.
    pub fn new(purpose: Purpose, scratch: Scratch) -> Self {
        let progress = ProgressBar::new_spinner();
        progress.enable_steady_tick(Duration::from_millis(100));
        Self {
            purpose,
            scratch,
            needless_options: Mutex::default(),
            true_options: Mutex::default(),
            connections: Mutex::default(),
            files: Mutex::default(),
            remote: Mutex::default(),
            progress,
        }
    }

    /// Uses `connection` for the datasource `name`, in place of its URL. `process` is its throw-away server.
    pub fn connected(&self, name: &str, connection: Connection, process: Option<Process>) {
        held(&self.connections).insert(
            name.to_owned(),
            Ok(Answering::Connected(connection, process)),
        );
    }

    /// Ends the run, and gives each file for which there was a question.
    pub fn finish(&self) -> Vec<Versions> {
        self.progress.finish_and_clear();
        held(&self.connections).clear();
        std::mem::take(&mut *held(&self.files))
            .into_values()
            .collect()
    }

    /// The fields that `--upgrade` changes.
    pub fn needless_options(&self) -> Vec<ToolColumn> {
        held(&self.needless_options)
            .difference(&held(&self.true_options))
            .cloned()
            .collect()
    }

    /// Lets `edit` add to the file that a `lock` key names. Every section is filled through this.
    pub fn record<T>(&self, lock: &Text, edit: impl FnOnce(&mut Versions) -> T) -> T {
        let path = lock.path();
        // Two entries may spell one file's path differently.
        let folder = path
            .parent()
            .unwrap_or(Path::new(""))
            .join(".")
            .canonicalize();
        let key = folder.map_or_else(
            |_| path.clone(),
            |folder| folder.join(path.file_name().unwrap_or_default()),
        );
        let mut files = held(&self.files);
        let read = || {
            let text = store::read(&path).unwrap_or_default();
            let (old, conflict_sides) = match LockFile::parse(&text) {
                Ok(old) => (old, Vec::new()),
                Err(_) => (LockFile::default(), others::conflict_sides(&text)),
            };
            Versions {
                path,
                old,
                conflict_sides,
                new: LockFile::default(),
            }
        };
        edit(files.entry(key).or_insert_with(read))
    }

    fn open(&self, datasource: &DatasourceEntry) -> Result<Answering, Diagnostic> {
        let name = name(datasource);
        if !datasource.scripts.is_empty() {
            self.progress
                .set_message(format!("applying the schema of `{name}`"));
            return self.scratch.open(datasource);
        }
        self.progress.set_message(format!("connecting to `{name}`"));
        let Some(url) = &datasource.url else {
            return Err(Diagnostic::error(format!("`{name}` has no `url`, so there is no server to ask"))
                .at(&datasource.span)
                .help("add `schema: FOLDER` or `url: ${DATABASE_URL}`; a datasource that the application registers still goes first"));
        };
        let refuse = |why: String| {
            Diagnostic::error(format!("cannot connect to `{name}`: {why}")).at(&url.span)
        };
        let url = url
            .resolve()
            .map_err(|missing| refuse(missing.to_string()))?;
        match (datasource.driver, Driver::of_url(&url)) {
            (Some(declared), Some(found)) if declared != found => Err(refuse(format!(
                "it is declared as {declared}, but its URL is for {found}"
            ))),
            _ => {
                let mut connection = Connection::open(&url).map_err(refuse)?;
                datasource.demand_version("the server at `url`", connection.server().version())?;
                Ok(Answering::Connected(connection, None))
            }
        }
    }

    fn version(&self, datasource: &DatasourceEntry) -> Result<Option<ServerVersion>, Diagnostic> {
        self.with(datasource, |connection| Ok(connection.server().version()))
    }

    fn with<T>(
        &self,
        datasource: &DatasourceEntry,
        work: impl FnOnce(&mut Answering) -> Result<T, String>,
    ) -> Result<T, Diagnostic> {
        let name = name(datasource);
        let mut connections = held(&self.connections);
        let slot = connections
            .entry(name.to_owned())
            .or_insert_with(|| self.open(datasource));
        work(slot.as_mut().map_err(|fault| fault.clone())?).map_err(|why| {
            let fault = Diagnostic::error(format!("the server of `{name}` failed: {why}"))
                .at(&datasource.span);
            *slot = Err(fault.clone());
            fault
        })
    }
}

impl Locker for Recorder {
    fn connect(&self, datasource: &DatasourceEntry) -> Result<Driver, Diagnostic> {
        self.with(datasource, |connection| Ok(connection.driver()))
    }

    fn answer(
        &self,
        datasource: &DatasourceEntry,
        tool: &Text,
        question: Question,
    ) -> Result<Result<Answer, SqlFault>, Diagnostic> {
        let statement = question.text;
        let (name, driver) = (name(datasource), self.connect(datasource)?);
        self.progress
            .set_message(format!("asking `{name}` about `{tool}`"));
        let mut asked = self.with(datasource, |connection| {
            ask(connection.server(), driver, question)
        })?;
        let (Ok(answer), Some(lock)) = (&mut asked, &datasource.lock) else {
            return Ok(asked);
        };
        let of_tool = |column: String| (tool.to_string(), column);
        let options = answer.columns.iter().filter(|column| !column.not_null);
        held(&self.true_options).extend(options.map(|column| of_tool(column.name.clone())));
        let tools_file = file_name(lock, tool);
        let server = self.version(datasource)?;
        let drift = self.record(lock, |file| {
            let old = file
                .old
                .datasources
                .get(name)
                .filter(|old| old.driver == driver);
            let entry = old.and_then(|old| old.entry(&tools_file, tool, statement));
            let other_server = old
                .zip(entry)
                .and_then(|(old, entry)| server_drift(old.server_of(entry), datasource));
            let drift = match entry {
                Some(Entry {
                    answer: old,
                    is_behind,
                    ..
                }) => {
                    let mut kept = answer.clone();
                    held(&self.needless_options)
                        .extend(kept.keep_options(old).into_iter().map(of_tool));
                    // Unless `types` names a column, origins serve only rustdoc, and are no reason to rewrite a file.
                    let has_origins = old.columns.iter().any(|column| column.origin.is_some());
                    if !has_origins && !datasource.types.iter().any(|(key, _)| key.contains('.')) {
                        kept.columns
                            .iter_mut()
                            .for_each(|column| column.origin = None);
                    }
                    if self.purpose != Purpose::Upgrade {
                        *answer = kept;
                    }
                    old.drift(answer)
                        .or(is_behind.then(|| "it was locked with an earlier schema".to_owned()))
                }
                None => Some("this statement is not in it".to_owned()),
            };
            file.section(datasource, driver, server).record(
                &tools_file,
                tool,
                statement,
                answer.clone(),
            );
            other_server.map(|why| format!("it {why}")).or(drift)
        });
        Ok(match drift.filter(|_| self.purpose == Purpose::Check) {
            Some(drift) => Err(SqlFault {
                message: format!("the lock file is out of date for `{tool}`: {drift}"),
                range: None,
                help: Some(format!("run `{COMMAND}`")),
            }),
            None => asked,
        })
    }

    fn describe_type(
        &self,
        datasource: &DatasourceEntry,
        key: &Text,
    ) -> Result<Option<LockedType>, Diagnostic> {
        let (name, driver) = (name(datasource), self.connect(datasource)?);
        let described = self.with(datasource, |connection| {
            describe_type(connection.server(), driver, key)
        })?;
        let (Some(found), Some(lock)) = (&described, &datasource.lock) else {
            return Ok(described);
        };
        let server = self.version(datasource)?;
        let is_recorded = self.record(lock, |file| {
            file.section(datasource, driver, server)
                .types
                .insert(key.to_string(), found.clone());
            file.old
                .datasources
                .get(name)
                .and_then(|old| old.types.get(key.as_str()))
                == Some(found)
        });
        if self.purpose == Purpose::Check && !is_recorded {
            let fault = Diagnostic::error(format!("the lock file is out of date for `{key}`"))
                .at(key.span());
            return Err(fault.help(format!("run `{COMMAND}`")));
        }
        Ok(described)
    }

    fn access_warnings(
        &self,
        datasource: &DatasourceEntry,
        question: Question,
        answer: &Answer,
    ) -> Result<Vec<String>, Diagnostic> {
        let (driver, settings) = (
            self.connect(datasource)?,
            datasource.plan(Vec::new()).settings,
        );
        // Roles and their privileges are often set up outside the migrations.
        if !datasource.scripts.is_empty() && !settings.is_empty() {
            return Ok(Vec::new());
        }
        self.with(datasource, |connection| {
            access_warnings(connection.server(), driver, question, answer, &settings)
        })
    }

    fn remote_tool(
        &self,
        server: &McpServerEntry,
        lock: &Text,
        tool: &Text,
    ) -> Result<Value, Diagnostic> {
        let name = server.name.as_str();
        self.progress
            .set_message(format!("asking `{name}` about `{tool}`"));
        let definition = held(&self.remote).definition(server, tool)?;
        let drift = self.record(lock, |file| {
            file.new
                .record_remote(name, tool, &definition, Some(&file_name(lock, tool)));
            match file
                .old
                .mcp_servers
                .get(name)
                .and_then(|tools| tools.get(tool.as_str()))
            {
                Some(old) => (*old != definition).then_some("the server's definition has changed"),
                None => Some("it is not in it"),
            }
        });
        match drift.filter(|_| self.purpose == Purpose::Check) {
            Some(drift) => Err(Diagnostic::error(format!(
                "the lock file is out of date for `{tool}`: {drift}"
            ))
            .at(tool.span())
            .help(format!("run `{COMMAND}`"))),
            None => Ok(definition),
        }
    }
}

impl std::fmt::Debug for Recorder {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Recorder").finish_non_exhaustive()
    }
}
