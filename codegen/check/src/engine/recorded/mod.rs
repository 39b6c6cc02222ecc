//! The lock file's reader. Where the file is behind, it asks a throw-away server if it can start one.

mod behind;
mod throwaway;

use std::cell::{Cell, OnceCell, RefCell};
use std::rc::Rc;

use toolwright_plan::{Driver, ServerVersion};

use self::behind::Behind;
use self::throwaway::Throwaway;
use super::Mode;
use super::analysis::Analysis;
use super::answerer::{Answerer, Failure, Listing, Question, sort_of_key, unknown_key};
use super::constraints::Constraints;
use super::lock::{
    Answer, COMMAND, LockFile, LockedDatasource, LockedType, file_name, server_drift,
};
use super::server::{LiveServer, ServerEngine};
use crate::input::files::DATA_BYTES;
use crate::input::tree::Text;
use crate::resources::DatasourceEntry;
use crate::resources::scripts::fingerprints;
use crate::sql::outside;
use crate::{Diagnostic, Files, Report, Span};

/// The answerer of a server's datasource that has a `lock` or a `schema`.
pub(super) struct Recorded {
    datasource: DatasourceEntry,
    /// Its part of the lock file, or what is wrong with that file.
    locked: Result<LockedDatasource, String>,
    /// How the schema has changed since the file was written.
    schema_drift: Option<String>,
    may_start_server: bool,
    /// Whether migrations run only because a file is open, and so must stay inside their database.
    is_for_editor: bool,
    throwaway: Rc<Throwaway>,
    /// The first diagnostic about the lock file being behind. It is repeated for later statements,
    /// and the report shows equal diagnostics once.
    verdict: OnceCell<Diagnostic>,
    /// The newest server whose answer has been used.
    checked_on: Cell<Option<ServerVersion>>,
}

impl Recorded {
    /// Reads the lock file. `None` if a fault in that was reported.
    pub fn open(
        datasource: &DatasourceEntry,
        mode: &Mode,
        files: &mut Files,
        report: &mut Report,
    ) -> Option<Self> {
        let mut verdict = OnceCell::new();
        let locked = match &datasource.lock {
            Some(lock) if files.exists(&lock.path()) => {
                let source = files.read(&lock.path(), DATA_BYTES, Some(lock.span()), report)?;
                match LockFile::parse(source.text()) {
                    Ok(file) => section(datasource, file),
                    Err(why) => {
                        // The command would not replace such a file, so the error must not advise running it.
                        if !LockFile::may_replace(source.text()) {
                            let fault = Diagnostic::error(format!("the lock file `{lock}` {why}"));
                            verdict = OnceCell::from(fault.at(lock.span()));
                        }
                        Err(why)
                    }
                }
            }
            _ => Err("does not exist".to_owned()),
        };
        let schema_drift = match &locked {
            Ok(locked) => schema_drift(datasource, locked),
            Err(_) => None,
        };
        let throwaway = match mode {
            Mode::Editor(kept) => kept.get_or_make(
                datasource,
                &datasource.scripts,
                Throwaway::reuse,
                Throwaway::default,
            ),
            _ => Rc::default(),
        };
        Some(Self {
            datasource: datasource.clone(),
            locked,
            schema_drift,
            may_start_server: !matches!(mode, Mode::Load),
            is_for_editor: matches!(mode, Mode::Editor(_)),
            throwaway,
            verdict,
            checked_on: Cell::new(None),
        })
    }

    /// The datasource's driver, or else the one that the lock file names.
    pub fn driver(&self) -> Option<Driver> {
        let locked = self.locked.as_ref().ok();
        self.datasource
            .driver
            .or(locked.map(|locked| locked.driver))
    }

    fn note_answer_of(&self, server: Option<ServerVersion>) {
        self.checked_on.set(self.checked_on.get().max(server));
    }

    /// The datasource's part of the lock file, unless that is behind as a whole.
    fn current(&self) -> Result<&LockedDatasource, Behind<'static>> {
        match (&self.locked, &self.schema_drift) {
            (Err(why), _) => Err(Behind::File(why.clone())),
            (Ok(_), Some(drift)) => Err(Behind::File(format!("is behind: {drift}"))),
            (Ok(locked), None) => Ok(locked),
        }
    }

    /// The lock file's answer for one of `tool`'s statements, if it is fresh. It is taken as it was written.
    fn fresh_answer<'s>(
        &self,
        tool: &Text,
        question: Question,
        span: &'s Span,
        report: &mut Report,
    ) -> Result<Answer, Behind<'s>> {
        let locked = self.current()?;
        let file = match &self.datasource.lock {
            Some(lock) => file_name(lock, tool),
            None => String::new(),
        };
        let Some(entry) = locked.entry(&file, tool, question.text) else {
            let why = if locked.tools.contains_key(tool.as_str()) {
                format!("the statement of `{tool}` has changed since the lock file was written")
            } else {
                format!("the lock file has no entry for `{tool}`")
            };
            return Err(Behind::Entry(why, span));
        };
        if entry.is_behind {
            let why = format!(
                "the schema has changed since `{tool}` was locked, and `{file}` was not locked again"
            );
            return Err(Behind::Entry(why, span));
        }
        let answered_by = locked.server_of(entry);
        if let Some(why) = self.other_server(answered_by, report) {
            return Err(Behind::File(why));
        }
        if let Some(column) = entry.answer.lacks_shape(question) {
            let why =
                format!("`{column}` of `{tool}` was not `nested` when the lock file was written");
            return Err(Behind::Entry(why, span));
        }
        // A cast may mend a declared type that contradicts the recorded one, so a server is asked if there is one.
        // Without one the answer stands, and the contradiction is reported as such.
        let unsuited = entry.answer.unsuited(question, locked.driver);
        let has_outdated_cast = unsuited.iter().any(|param| param.is_cast);
        if has_outdated_cast || (!unsuited.is_empty() && self.throwaway().is_some()) {
            let why =
                format!("the `params` of `{tool}` have changed since the lock file was written");
            return Err(Behind::Entry(why, span));
        }
        self.note_answer_of(answered_by);
        Ok(entry.answer.clone())
    }

    /// Why an answer of the server `answered_by` does not count under `server_version`, if it does not.
    fn other_server(
        &self,
        answered_by: Option<ServerVersion>,
        report: &mut Report,
    ) -> Option<String> {
        let why = server_drift(answered_by, &self.datasource)?;
        if answered_by.is_some() || self.throwaway().is_some() {
            return Some(why);
        }
        // A file of version 1 names no server. It may well be from the right one, and none is here to ask.
        let doubt = Behind::File(why).diagnostic(&self.datasource, Diagnostic::warning);
        report.push(doubt.help(format!("run `{COMMAND}` with a server of that version")));
        None
    }

    /// The engine whose throw-away server this check may start.
    fn startable(&self) -> Option<&'static dyn ServerEngine> {
        if !self.may_start_server || self.datasource.scripts.is_empty() {
            return None;
        }
        super::of(self.driver()).server()
    }

    fn throwaway(&self) -> Option<&Result<RefCell<LiveServer>, Diagnostic>> {
        let start = || {
            let engine = self.startable()?;
            if self.is_for_editor
                && let Some(warning) =
                    outside::first_reach(&self.datasource.scripts, self.driver()?)
            {
                return Some(Err(warning));
            }
            let started = engine.start_throwaway(&self.datasource, None)?;
            Some(started.map(RefCell::new))
        };
        self.throwaway.started.get_or_init(start).as_ref()
    }

    /// Puts a question to the throw-away server, or reports why there is none.
    fn ask<T>(
        &self,
        behind: &Behind,
        report: &mut Report,
        question: impl FnOnce(&mut LiveServer) -> Result<T, String>,
    ) -> Option<T> {
        let unanswerable = || behind.error(&self.datasource, self.startable());
        let fault = match self.throwaway() {
            Some(Ok(server)) => {
                let mut server = server.borrow_mut();
                self.note_answer_of(server.version());
                match question(&mut server) {
                    Ok(answer) => return Some(answer),
                    Err(why) => {
                        self.throwaway.is_lost.set(true);
                        Diagnostic::error(format!("the throw-away server failed: {why}"))
                            .at(&self.datasource.span)
                    }
                }
            }
            // An editor keeps the fault while resources.yaml changes.
            Some(Err(fault)) if fault.file() == Some(self.datasource.span.source().name()) => {
                fault.clone().at(&self.datasource.span)
            }
            Some(Err(fault)) => fault.clone(),
            // Without a schema, each statement that is missing gets an error of its own.
            None if self.datasource.scripts.is_empty() && matches!(behind, Behind::Entry(..)) => {
                unanswerable()
            }
            None => self.verdict.get_or_init(unanswerable).clone(),
        };
        report.push(fault);
        None
    }

    /// Warns that a throw-away server had to answer in the lock file's place.
    fn warn(&self, behind: &Behind, report: &mut Report) {
        if self.datasource.lock.is_some() {
            let warning = self
                .verdict
                .get_or_init(|| behind.warning(&self.datasource));
            report.push(warning.clone());
        }
    }
}

impl Answerer for Recorded {
    fn answer(
        &self,
        tool: &Text,
        question: Question,
        span: &Span,
        report: &mut Report,
    ) -> Result<Option<Analysis>, Failure> {
        let answer = match self.fresh_answer(tool, question, span, report) {
            Ok(answer) => answer,
            Err(behind) => {
                let asked = self.ask(&behind, report, |server| {
                    self.throwaway.answer(server, question)
                });
                let answer = asked.ok_or(Failure::Reported)??;
                self.warn(&behind, report);
                answer
            }
        };
        let driver = self.driver().ok_or(Failure::Reported)?;
        Ok(Some(answer.analysis(question.text, driver)?))
    }

    fn describe_type(&self, key: &Text, report: &mut Report) -> Option<LockedType> {
        let behind = match self.current() {
            Ok(locked) => {
                if let Some(known) = locked.types.get(key.as_str()) {
                    return Some(known.clone());
                }
                let why = format!("the lock file has no {} `{key}`", sort_of_key(key));
                Behind::Entry(why, key.span())
            }
            Err(behind) => behind,
        };
        let described = self.ask(&behind, report, |server| server.describe_type(key))?;
        self.warn(&behind, report);
        if described.is_none() {
            report.push(unknown_key(key));
        }
        described
    }

    fn constraints(
        &self,
        span: &Span,
        report: &mut Report,
    ) -> Result<Option<Constraints>, Failure> {
        let behind = match self.current() {
            Ok(locked) if locked.constraints.is_some() => return Ok(locked.constraints.clone()),
            Ok(_) => {
                let why = "the lock file lacks the constraints, which `violations` needs";
                Behind::Entry(why.to_owned(), span)
            }
            Err(behind) => behind,
        };
        let asked = self.ask(&behind, report, LiveServer::constraints);
        let constraints = asked.ok_or(Failure::Reported)?;
        self.warn(&behind, report);
        Ok(Some(constraints))
    }

    fn listing(&self) -> Option<Listing> {
        let server = self.throwaway()?.as_ref().ok()?;
        self.throwaway.listing(|| {
            let mut server = server.borrow_mut();
            Some(Listing {
                columns: server.every_column().ok()?,
                comments: server.comments().ok()?,
            })
        })
    }

    fn checked_on(&self) -> Option<ServerVersion> {
        self.checked_on.get()
    }
}

/// The datasource's part of a lock file. The error completes "the lock file ..".
fn section(datasource: &DatasourceEntry, mut file: LockFile) -> Result<LockedDatasource, String> {
    let name = datasource.name.as_deref().unwrap_or_default();
    let Some(locked) = file.datasources.remove(name) else {
        return Err(format!("has nothing for the datasource `{name}`"));
    };
    match datasource.driver {
        Some(driver) if driver != locked.driver => Err(format!(
            "was written for {}, but `{name}` is {driver}",
            locked.driver
        )),
        _ => Ok(locked),
    }
}

/// How the datasource's `schema` differs from the one that `locked` was made from.
fn schema_drift(datasource: &DatasourceEntry, locked: &LockedDatasource) -> Option<String> {
    let schema = fingerprints(&datasource.scripts);
    if schema.is_empty() {
        return None;
    }
    if let Some(drift) = locked.schema_drift(&schema) {
        return Some(drift);
    }
    // An old file may lack the origins of its columns, which a `table.column` under `types` needs.
    let mut keys = datasource.types.iter().map(|(key, _)| key.as_str());
    let new_column = keys.find(|key| key.contains('.') && !locked.types.contains_key(*key))?;
    Some(format!("`{new_column}` is new under `types`"))
}
