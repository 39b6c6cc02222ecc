//! What a datasource's statements are checked against: SQLite, a lock file, a server, or nothing.

use std::sync::Arc;

use toolwright_plan::{Datasource, Driver, Script};

use super::engine::server::{Locker, Question};
use super::engine::{self, sqlite::schema};
use super::own_types::OwnTypes;
use super::statement::Variant;
use crate::analysis::{Analysis, SqlFault};
use crate::files::DATA_BYTES;
use crate::lock::{COMMAND, LockFile, LockedDatasource, LockedType};
use crate::resources::DatasourceEntry;
use crate::tree::Text;
use crate::{Diagnostic, Files, Report, Span};

/// Why a check runs, which decides what it may look at.
#[derive(Clone, Debug, Default)]
pub enum Mode {
    /// A build: only the files that the YAML names.
    Build,
    /// A running program: also the environment, and a SQLite datasource's own file.
    #[default]
    Load,
    /// As `Load`, with the servers in place of the lock files.
    Lock(Arc<dyn Locker>),
}

/// A datasource, ready to check statements.
#[derive(Debug)]
pub struct Database {
    entry: DatasourceEntry,
    driver: Option<Driver>,
    setup: Vec<Script>,
    checker: Checker,
    pub(super) types: OwnTypes,
}

/// What answers for a datasource's statements.
#[derive(Debug)]
pub(crate) enum Checker {
    #[cfg(feature = "sqlite")]
    Sqlite(Box<crate::sqlite::Schema>),
    Locked(LockedDatasource),
    Live(Arc<dyn Locker>),
    /// With the warning, or the error, for a tool that uses it.
    Unchecked(Diagnostic),
    Unusable(Diagnostic),
    /// Its mistake is reported already.
    Broken,
}

/// Why a statement has no analysis.
pub(super) enum Failure {
    Fault(SqlFault),
    Reported,
}

impl From<SqlFault> for Failure {
    fn from(fault: SqlFault) -> Self {
        Self::Fault(fault)
    }
}

impl Database {
    /// Reads the files that `entry` names.
    pub fn open(entry: &DatasourceEntry, mode: &Mode, files: &mut Files, report: &mut Report) -> Self {
        let mut database = Self {
            entry: entry.clone(),
            driver: entry.driver,
            setup: Vec::new(),
            checker: Checker::Broken,
            types: OwnTypes::default(),
        };
        let script = entry.schema.first().or(entry.seed.first());
        match (is_server(entry), script, &entry.lock) {
            _ if entry.broken => {}
            (Some(false), _, Some(lock)) => report.push(
                Diagnostic::error("`lock` is for PostgreSQL and MySQL, and this datasource is SQLite")
                    .at(lock.span())
                    .help("name its `schema` instead, and SQLite itself checks the statements"),
            ),
            (Some(true), Some(script), _) | (None, Some(script), Some(_)) => report.push(
                Diagnostic::error("`schema` and `seed` are for SQLite, and this datasource is a server")
                    .at(script.span())
                    .help(format!("use `lock: toolwright.lock` instead, and run `{COMMAND}`")),
            ),
            (_, Some(_), None) => {
                database.driver = Some(Driver::Sqlite);
                (database.checker, database.setup) = schema::from_files(entry, files, report);
            }
            (_, None, Some(lock)) => {
                database.checker = match mode {
                    Mode::Lock(locker) => Checker::Live(Arc::clone(locker)),
                    _ => locked(entry, lock, files, report),
                };
                if let Checker::Locked(locked) = &database.checker {
                    database.driver = Some(locked.driver);
                }
            }
            (_, None, None) => match schema::from_own_file(entry, mode) {
                Some(checker) => (database.driver, database.checker) = (Some(Driver::Sqlite), checker),
                None => database.checker = Checker::Unchecked(unchecked(entry)),
            },
        }
        let depends_on_driver = !entry.settings.is_empty() || !entry.types.is_empty();
        if depends_on_driver && !entry.broken {
            let driver = database.driver(report);
            if let (Some((name, _)), Some(driver)) = (entry.settings.first(), driver)
                && !engine::of(Some(driver)).has_settings()
            {
                let fault = Diagnostic::error(format!(
                    "`settings` are for PostgreSQL, and this datasource is {driver}"
                ));
                report.push(fault.at(name.span()).help("filter by a parameter that has `from` instead"));
            }
            database.types = OwnTypes::read(
                &entry.types,
                driver,
                |key, report| database.describe_type(key, report),
                report,
            );
        }
        database
    }

    /// What the database says of a key under `types`. Without an answer, a fault has been reported.
    fn describe_type(&self, key: &Text, report: &mut Report) -> Option<LockedType> {
        let what = if key.contains('.') { "column" } else { "type" };
        let unknown = || {
            Diagnostic::error(format!("the database has no {what} `{key}`"))
                .at(key.span())
                .help("name a `table.column`, an enum, or a built-in type such as `uuid`, `numeric` or `timestamptz`")
        };
        let described = match &self.checker {
            #[cfg(feature = "sqlite")]
            Checker::Sqlite(schema) => schema.describe_column(key).ok_or_else(unknown),
            Checker::Locked(locked) => locked.types.get(key.as_str()).cloned().ok_or_else(|| {
                relock(Diagnostic::error(format!("the lock file has no {what} `{key}`")).at(key.span()))
            }),
            Checker::Live(locker) => {
                locker.describe_type(&self.entry, key).and_then(|found| found.ok_or_else(unknown))
            }
            Checker::Unchecked(_) => Err(Diagnostic::error(format!(
                "`{key}` cannot be looked up, since the datasource is not checked"
            ))
            .at(key.span())
            .help("give the datasource a `schema` or a `lock`")),
            Checker::Unusable(fault) => Err(fault.clone()),
            Checker::Broken => return None,
        };
        described.map_err(|fault| report.push(fault)).ok()
    }

    /// The plan's datasource.
    pub fn plan(&self) -> Datasource {
        Datasource { driver: self.driver, ..self.entry.plan(self.setup.clone()) }
    }

    pub(super) fn reference(&self) -> toolwright_plan::Database {
        match &self.entry.name {
            Some(name) => toolwright_plan::Database::Named(name.clone()),
            None => toolwright_plan::Database::Inline(self.plan()),
        }
    }

    pub(super) fn driver(&self, report: &mut Report) -> Option<Driver> {
        match &self.checker {
            Checker::Live(locker) => {
                locker.connect(&self.entry).map_err(|fault| report.push(fault)).ok().or(self.driver)
            }
            _ => self.driver,
        }
    }

    pub(super) fn read_only(&self) -> Option<&Span> {
        self.entry.read_only.as_ref()
    }

    /// Whether [`Self::analyze`] refuses the kinds of statement that a tool cannot run.
    pub(super) fn judges_verbs(&self) -> bool {
        !matches!(self.checker, Checker::Locked(_) | Checker::Live(_) | Checker::Unchecked(_))
    }

    /// What the database says of one of `tool`'s statements; `None` if it is not checked.
    pub(super) fn analyze(
        &self,
        tool: &str,
        variant: &Variant,
        roles: &[toolwright_plan::Role],
        report: &mut Report,
    ) -> Result<Option<Analysis>, Failure> {
        let text = &variant.text;
        let fault = match &self.checker {
            #[cfg(feature = "sqlite")]
            Checker::Sqlite(schema) => return Ok(Some(schema.analyze(text)?)),
            Checker::Locked(locked) => match locked.answer(tool, text) {
                Some(answer) => return Ok(Some(answer.analysis(text, locked.driver)?)),
                None => {
                    let message = match locked.tools.contains_key(tool) {
                        true => {
                            format!("the statement of `{tool}` has changed since the lock file was written")
                        }
                        false => format!("the lock file has no entry for `{tool}`"),
                    };
                    relock(Diagnostic::error(message).at(&variant.span(None)))
                }
            },
            Checker::Live(locker) => {
                match locker.connect(&self.entry).and_then(|driver| {
                    Ok((driver, locker.answer(&self.entry, tool, Question { text, roles })?))
                }) {
                    Ok((driver, answer)) => {
                        let mut analysis = answer?.analysis(text, driver)?;
                        let warnings =
                            locker.access_warnings(&self.entry, Question { text, roles }).unwrap_or_default();
                        analysis.warnings.extend(warnings.into_iter().map(|message| SqlFault {
                            message,
                            range: None,
                            help: None,
                        }));
                        return Ok(Some(analysis));
                    }
                    Err(fault) => fault,
                }
            }
            Checker::Unchecked(warning) => {
                report.push(warning.clone());
                return Ok(None);
            }
            Checker::Unusable(fault) => fault.clone(),
            Checker::Broken => return Err(Failure::Reported),
        };
        report.push(fault);
        Err(Failure::Reported)
    }
}

/// `None` if its URL does not tell yet.
fn is_server(entry: &DatasourceEntry) -> Option<bool> {
    entry.driver.map(|driver| engine::of(Some(driver)).server().is_some())
}

fn relock(fault: Diagnostic) -> Diagnostic {
    fault.help(format!("run `{COMMAND}` with the database in reach"))
}

fn locked(entry: &DatasourceEntry, lock: &Text, files: &mut Files, report: &mut Report) -> Checker {
    let unusable = |why: String| {
        Checker::Unusable(relock(Diagnostic::error(format!("the lock file `{lock}` {why}")).at(lock.span())))
    };
    if !lock.path().exists() {
        return unusable("does not exist".to_owned());
    }
    let Some(source) = files.read(&lock.path(), DATA_BYTES, Some(lock.span()), report) else {
        return Checker::Broken;
    };
    let name = entry.name.as_deref().unwrap_or_default();
    match (LockFile::parse(source.text()).map(|mut file| file.datasources.remove(name)), entry.driver) {
        (Err(why), _) if LockFile::may_replace(source.text()) => unusable(why),
        (Err(why), _) => {
            Checker::Unusable(Diagnostic::error(format!("the lock file `{lock}` {why}")).at(lock.span()))
        }
        (Ok(None), _) => unusable(format!("has nothing for the datasource `{name}`")),
        (Ok(Some(locked)), Some(driver)) if driver != locked.driver => {
            unusable(format!("was written for {}, but `{name}` is {driver}", locked.driver))
        }
        (Ok(Some(locked)), _) => Checker::Locked(locked),
    }
}

/// The warning for a datasource that has nothing to check against.
fn unchecked(entry: &DatasourceEntry) -> Diagnostic {
    let lock = format!("`lock: toolwright.lock` and run `{COMMAND}`");
    let more = match is_server(entry) {
        Some(false) => "`schema: FILE`".to_owned(),
        Some(true) => lock,
        None => format!("`schema: FILE` for SQLite, or for a server {lock}"),
    };
    let (subject, help) = match &entry.name {
        Some(name) => (format!("`{name}`"), format!("add {more}")),
        None => ("this `url`".to_owned(), format!("make it a datasource in resources.yaml, with {more}")),
    };
    Diagnostic::warning(format!("the SQL for {subject} is not checked, and its rows are JSON objects"))
        .at(&entry.span)
        .help(help)
}
