//! Answers for a server's statements from the lock file, and from a throw-away server where that is behind.

use std::cell::{Cell, OnceCell, RefCell};

use toolwright_plan::{Driver, ServerVersion};

use super::database::Failure;
use super::lock::{
    Answer, COMMAND, LockFile, LockedDatasource, LockedType, file_name, server_drift,
};
use super::postgres::throwaway::{self, Throwaway};
use super::server::{Question, Server, ask, describe_type};
use crate::input::files::DATA_BYTES;
use crate::input::tree::Text;
use crate::resources::DatasourceEntry;
use crate::resources::scripts::fingerprints;
use crate::{Diagnostic, Files, Report, Span};

/// What a datasource's `lock` and `schema` can tell.
pub(crate) struct Recorded {
    entry: DatasourceEntry,
    /// Its part of the lock file, or what is wrong with that file.
    locked: Result<LockedDatasource, String>,
    /// How the schema has changed since the file was written.
    schema_drift: Option<String>,
    may_start_server: bool,
    /// `None` inside if there is none to start.
    server: OnceCell<Option<Result<RefCell<Throwaway>, Diagnostic>>>,
    /// What was first said of the lock file being behind. Saying the same again makes it one diagnostic.
    verdict: OnceCell<Diagnostic>,
    /// The newest server whose answer has been used.
    checked_on: Cell<Option<ServerVersion>>,
}

impl Recorded {
    /// Reads the lock file. `None` if a fault in that was reported.
    pub fn open(
        entry: &DatasourceEntry,
        may_start_server: bool,
        files: &mut Files,
        report: &mut Report,
    ) -> Option<Self> {
        let verdict = OnceCell::new();
        let locked = match &entry.lock {
            Some(lock) if lock.path().exists() => {
                let source = files.read(&lock.path(), DATA_BYTES, Some(lock.span()), report)?;
                let locked = section(entry, source.text());
                // The command would not replace such a file either, so it is not the remedy.
                if let (Err(why), Err(_)) = (&locked, LockFile::parse(source.text()))
                    && !LockFile::may_replace(source.text())
                {
                    verdict.get_or_init(|| {
                        Diagnostic::error(format!("the lock file `{lock}` {why}")).at(lock.span())
                    });
                }
                locked
            }
            _ => Err("does not exist".to_owned()),
        };
        let schema = fingerprints(&entry.scripts);
        let schema_drift = locked
            .as_ref()
            .ok()
            .filter(|_| !schema.is_empty())
            .and_then(|locked| {
                // A file has the origins of its columns only if `types` named a column when it was written.
                let mut keys = entry.types.iter().map(|(key, _)| key.as_str());
                let new_column =
                    keys.find(|key| key.contains('.') && !locked.types.contains_key(*key));
                locked
                    .schema_drift(&schema)
                    .or(new_column.map(|key| format!("`{key}` is new under `types`")))
            });
        Some(Self {
            entry: entry.clone(),
            locked,
            schema_drift,
            may_start_server,
            server: OnceCell::new(),
            verdict,
            checked_on: Cell::new(None),
        })
    }

    pub fn driver(&self) -> Option<Driver> {
        self.entry
            .driver
            .or(self.locked.as_ref().ok().map(|locked| locked.driver))
    }

    pub fn checked_on(&self) -> Option<ServerVersion> {
        self.checked_on.get()
    }

    fn note_answer_of(&self, server: Option<ServerVersion>) {
        self.checked_on.set(self.checked_on.get().max(server));
    }

    /// The lock file's part, or how that is behind as a whole.
    fn current(&self) -> Result<&LockedDatasource, String> {
        match &self.schema_drift {
            Some(drift) => Err(format!("is behind: {drift}")),
            None => self.locked.as_ref().map_err(Clone::clone),
        }
    }

    /// What is known of one of `tool`'s statements, which starts at `span`.
    pub(super) fn answer(
        &self,
        tool: &Text,
        question: Question,
        span: &Span,
        report: &mut Report,
    ) -> Result<Answer, Failure> {
        let file = self
            .entry
            .lock
            .as_ref()
            .map(|lock| file_name(lock, tool))
            .unwrap_or_default();
        let entry = self
            .locked
            .as_ref()
            .ok()
            .and_then(|locked| locked.entry(&file, tool, question.text));
        let recorded = entry.map(|entry| &entry.answer);
        let answered = entry.and_then(|entry| self.locked.as_ref().ok()?.server_of(entry));
        let behind = match (self.current(), recorded) {
            (Err(why), _) => Behind::File(why),
            (Ok(_), _) if entry.is_some_and(|entry| entry.is_behind) => Behind::Entry(
                format!(
                    "the schema has changed since `{tool}` was locked, and `{file}` was not locked again"
                ),
                span,
            ),
            (Ok(locked), None) if locked.tools.contains_key(tool.as_str()) => Behind::Entry(
                format!("the statement of `{tool}` has changed since the lock file was written"),
                span,
            ),
            (Ok(_), None) => {
                Behind::Entry(format!("the lock file has no entry for `{tool}`"), span)
            }
            (Ok(_), Some(_)) if let Some(why) = self.other_server(answered, report) => {
                Behind::File(why)
            }
            (Ok(locked), Some(answer)) => {
                let unsuited = answer.unsuited(question, locked.driver);
                // A declared type that contradicts the server's is reported as that, unless a cast may mend it.
                if !unsuited.iter().any(|param| param.is_cast)
                    && (unsuited.is_empty() || self.server().is_none())
                {
                    self.note_answer_of(answered);
                    return Ok(answer.clone());
                }
                Behind::Entry(
                    format!(
                        "the `params` of `{tool}` have changed since the lock file was written"
                    ),
                    span,
                )
            }
        };
        let asked = self.ask(&behind, report, |server| {
            ask(server, Driver::Postgres, question)
        });
        let mut answer = asked.ok_or(Failure::Reported)??;
        if let Some(recorded) = recorded {
            answer.keep_options(recorded);
        }
        self.warn(&behind, report);
        Ok(answer)
    }

    /// Why an answer that the server `answered` gave does not count under `server_version`, if it does not.
    fn other_server(&self, answered: Option<ServerVersion>, report: &mut Report) -> Option<String> {
        let why = server_drift(answered, &self.entry)?;
        if answered.is_some() || self.server().is_some() {
            return Some(why);
        }
        // A file of version 1 may well be from the right server, and none is here to tell.
        let doubt = self.describe(&Behind::File(why), Diagnostic::warning);
        report.push(doubt.help(format!("run `{COMMAND}` with a server of that version")));
        None
    }

    /// What is known of a key under `types`. The outer `None` is a fault that was reported.
    pub fn describe_type(
        &self,
        key: &Text,
        what: &str,
        report: &mut Report,
    ) -> Option<Option<LockedType>> {
        let behind = match self.current().map(|locked| locked.types.get(key.as_str())) {
            Ok(Some(known)) => return Some(Some(known.clone())),
            Ok(None) => Behind::Entry(format!("the lock file has no {what} `{key}`"), key.span()),
            Err(why) => Behind::File(why),
        };
        let described = self.ask(&behind, report, |server| {
            describe_type(server, Driver::Postgres, key)
        })?;
        self.warn(&behind, report);
        Some(described)
    }

    fn server(&self) -> Option<&Result<RefCell<Throwaway>, Diagnostic>> {
        let can_start = self.may_start_server
            && self.driver() == Some(Driver::Postgres)
            && !self.entry.scripts.is_empty();
        let start = || Throwaway::start(&self.entry).map(|started| started.map(RefCell::new));
        self.server
            .get_or_init(|| can_start.then(start).flatten())
            .as_ref()
    }

    /// Puts a question to the throw-away server, or reports why there is none.
    fn ask<T>(
        &self,
        behind: &Behind,
        report: &mut Report,
        question: impl FnOnce(&mut dyn Server) -> Result<T, String>,
    ) -> Option<T> {
        let fault = match self.server() {
            Some(Ok(server)) => {
                let session = &mut server.borrow_mut().session;
                self.note_answer_of(session.version());
                match question(session) {
                    Ok(answer) => return Some(answer),
                    Err(why) => Diagnostic::error(format!("the throw-away server failed: {why}"))
                        .at(&self.entry.span),
                }
            }
            Some(Err(fault)) => fault.clone(),
            // Without a schema, each statement that is missing is worth pointing at.
            None if self.entry.scripts.is_empty() && matches!(behind, Behind::Entry(..)) => {
                self.unanswerable(behind)
            }
            None => self
                .verdict
                .get_or_init(|| self.unanswerable(behind))
                .clone(),
        };
        report.push(fault);
        None
    }

    fn unanswerable(&self, behind: &Behind) -> Diagnostic {
        let scratch =
            format!("`{COMMAND} --scratch-url URL`, with a server on which it may make a database");
        let help = match self.driver() {
            _ if self.entry.scripts.is_empty() => {
                return self
                    .describe(behind, Diagnostic::error)
                    .help(format!("run `{COMMAND}` with the database in reach"));
            }
            Some(Driver::Postgres) if self.may_start_server && cfg!(feature = "postgres") => {
                let any =
                    "install PostgreSQL's server programs (`initdb` and `postgres` were not found)";
                let install = throwaway::programs().how_to_install(&self.entry);
                format!("{}, or run {scratch}", install.as_deref().unwrap_or(any))
            }
            _ => format!("run `{COMMAND}` where the server's programs are installed, or {scratch}"),
        };
        let help = if self.entry.lock.is_some() {
            help
        } else {
            format!("add `lock: toolwright.lock`; then {help}")
        };
        self.describe(behind, Diagnostic::error)
            .help(help)
            .about_the_machine()
    }

    fn warn(&self, behind: &Behind, report: &mut Report) {
        if self.entry.lock.is_some() {
            let help = format!(
                "a throw-away server has checked the statements; run `{COMMAND}` and commit the file"
            );
            report.push(
                self.verdict
                    .get_or_init(|| self.describe(behind, Diagnostic::warning).help(help))
                    .clone(),
            );
        }
    }

    fn describe(&self, behind: &Behind, level: fn(String) -> Diagnostic) -> Diagnostic {
        let name = self.entry.name.as_deref().unwrap_or_default();
        match (behind, &self.entry.lock) {
            (_, None) => level(format!("there is no server to check the SQL for `{name}`"))
                .at(&self.entry.span),
            (Behind::File(why), Some(lock)) => {
                level(format!("the lock file `{lock}` {why}")).at(lock.span())
            }
            (Behind::Entry(message, span), Some(_)) if self.entry.scripts.is_empty() => {
                level(message.clone()).at(span)
            }
            (Behind::Entry(message, span), Some(lock)) => {
                level(format!("`{lock}` is behind: {message}")).at(span)
            }
        }
    }
}

/// Why the lock file has no answer.
enum Behind<'a> {
    /// This completes "the lock file ..".
    File(String),
    Entry(String, &'a Span),
}

impl std::fmt::Debug for Recorded {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Recorded")
            .field("locked", &self.locked)
            .finish_non_exhaustive()
    }
}

/// The datasource's part of a lock file. The error completes "the lock file ..".
fn section(entry: &DatasourceEntry, text: &str) -> Result<LockedDatasource, String> {
    let name = entry.name.as_deref().unwrap_or_default();
    match (
        LockFile::parse(text)?.datasources.remove(name),
        entry.driver,
    ) {
        (None, _) => Err(format!("has nothing for the datasource `{name}`")),
        (Some(locked), Some(driver)) if driver != locked.driver => Err(format!(
            "was written for {}, but `{name}` is {driver}",
            locked.driver
        )),
        (Some(locked), _) => Ok(locked),
    }
}
