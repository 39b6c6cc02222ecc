//! What a datasource's statements are checked against: SQLite, a lock file, a server, or nothing.

use std::sync::Arc;

use toolwright_plan::{Datasource, Driver, Script};

use super::schema;
use super::statement::Variant;
use crate::analysis::{Analysis, SqlFault};
use crate::files::DATA_BYTES;
use crate::lock::{COMMAND, LockFile, LockedDatasource, Locker};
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
    tier: Tier,
}

#[derive(Debug)]
pub(super) enum Tier {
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
        let mut database =
            Self { entry: entry.clone(), driver: entry.driver, setup: Vec::new(), tier: Tier::Broken };
        let script = entry.schema.first().or(entry.seed.first());
        match (entry.driver, script, &entry.lock) {
            _ if entry.broken => {}
            (Some(Driver::Sqlite), _, Some(lock)) => report.push(
                Diagnostic::error("`lock` is for PostgreSQL and MySQL, and this datasource is SQLite")
                    .at(lock.span())
                    .help("name its `schema` instead, and SQLite itself checks the statements"),
            ),
            (Some(Driver::Postgres | Driver::Mysql), Some(script), _) | (None, Some(script), Some(_)) => {
                report.push(
                    Diagnostic::error("`schema` and `seed` are for SQLite, and this datasource is a server")
                        .at(script.span())
                        .help(format!("use `lock: toolwright.lock` instead, and run `{COMMAND}`")),
                )
            }
            (_, Some(_), None) => {
                database.driver = Some(Driver::Sqlite);
                (database.tier, database.setup) = schema::from_files(entry, files, report);
            }
            (_, None, Some(lock)) => {
                database.tier = match mode {
                    Mode::Lock(locker) => Tier::Live(Arc::clone(locker)),
                    _ => locked(entry, lock, files, report),
                };
                if let Tier::Locked(locked) = &database.tier {
                    database.driver = Some(locked.driver);
                }
            }
            (_, None, None) => match schema::from_own_file(entry, mode) {
                Some(tier) => (database.driver, database.tier) = (Some(Driver::Sqlite), tier),
                None => database.tier = Tier::Unchecked(unchecked(entry)),
            },
        }
        database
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
        match &self.tier {
            Tier::Live(locker) => {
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
        !matches!(self.tier, Tier::Locked(_) | Tier::Live(_) | Tier::Unchecked(_))
    }

    /// What the database says of one of `tool`'s statements; `None` if it is not checked.
    pub(super) fn analyze(
        &self,
        tool: &str,
        variant: &Variant,
        report: &mut Report,
    ) -> Result<Option<Analysis>, Failure> {
        let text = &variant.text;
        let fault = match &self.tier {
            #[cfg(feature = "sqlite")]
            Tier::Sqlite(schema) => return Ok(Some(schema.analyze(text)?)),
            Tier::Locked(locked) => match locked.answer(tool, text) {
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
            Tier::Live(locker) => {
                match locker
                    .connect(&self.entry)
                    .and_then(|driver| Ok((driver, locker.answer(&self.entry, tool, text)?)))
                {
                    Ok((driver, answer)) => return Ok(Some(answer?.analysis(text, driver)?)),
                    Err(fault) => fault,
                }
            }
            Tier::Unchecked(warning) => {
                report.push(warning.clone());
                return Ok(None);
            }
            Tier::Unusable(fault) => fault.clone(),
            Tier::Broken => return Err(Failure::Reported),
        };
        report.push(fault);
        Err(Failure::Reported)
    }
}

fn relock(fault: Diagnostic) -> Diagnostic {
    fault.help(format!("run `{COMMAND}` with the database in reach"))
}

fn locked(entry: &DatasourceEntry, lock: &Text, files: &mut Files, report: &mut Report) -> Tier {
    let unusable = |why: String| {
        Tier::Unusable(relock(Diagnostic::error(format!("the lock file `{lock}` {why}")).at(lock.span())))
    };
    if !lock.path().exists() {
        return unusable("does not exist".to_owned());
    }
    let Some(source) = files.read(&lock.path(), DATA_BYTES, Some(lock.span()), report) else {
        return Tier::Broken;
    };
    let name = entry.name.as_deref().unwrap_or_default();
    match (LockFile::parse(source.text()).map(|mut file| file.datasources.remove(name)), entry.driver) {
        (Err(why), _) if LockFile::may_replace(source.text()) => unusable(why),
        (Err(why), _) => {
            Tier::Unusable(Diagnostic::error(format!("the lock file `{lock}` {why}")).at(lock.span()))
        }
        (Ok(None), _) => unusable(format!("has nothing for the datasource `{name}`")),
        (Ok(Some(locked)), Some(driver)) if driver != locked.driver => {
            unusable(format!("was written for {}, but `{name}` is {driver}", locked.driver))
        }
        (Ok(Some(locked)), _) => Tier::Locked(locked),
    }
}

/// The warning for a datasource that has nothing to check against.
fn unchecked(entry: &DatasourceEntry) -> Diagnostic {
    let lock = format!("`lock: toolwright.lock` and run `{COMMAND}`");
    let more = match entry.driver {
        Some(Driver::Sqlite) => "`schema: FILE`".to_owned(),
        Some(_) => lock,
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
