//! What a datasource's statements are checked against: SQLite, a lock file, a server, or nothing.

use std::sync::Arc;

use toolwright_plan::{Datasource, Driver, Script};

use super::analysis::Analysis;
use super::lock::{COMMAND, LockedType};
use super::own_types::OwnTypes;
use super::recorded::Recorded;
use super::server::{Locker, Question};
use super::sqlite::schema;
use crate::input::tree::Text;
use crate::resources::DatasourceEntry;
use crate::sql::SqlFault;
use crate::{Diagnostic, Files, Report, Span, engine};

/// Why a check runs, which decides what it may look at.
#[derive(Clone, Debug, Default)]
pub enum Mode {
    /// A build: only the files that the YAML names, and a throw-away server that is made of them.
    Build,
    /// A running program: also the environment, and a SQLite datasource's own file.
    #[default]
    Load,
    /// As `Load`, and like a build it may start a throw-away server.
    Command,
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
    pub(crate) types: OwnTypes,
}

/// What answers for a datasource's statements.
#[derive(Debug)]
pub(crate) enum Checker {
    #[cfg(feature = "sqlite")]
    Sqlite(Box<super::sqlite::analyser::Schema>),
    Locked(Box<Recorded>),
    Live(Arc<dyn Locker>),
    /// With the warning, or the error, for a tool that uses it.
    Unchecked(Diagnostic),
    Unusable(Diagnostic),
    /// Its mistake is reported already.
    Broken,
}

/// Why a statement has no analysis.
pub(crate) enum Failure {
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
    pub fn open(
        entry: &DatasourceEntry,
        mode: &Mode,
        files: &mut Files,
        report: &mut Report,
    ) -> Self {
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
            (Some(false), ..) | (None, Some(_), None) if let Some(version) = &entry.server_version => report
                .push(
                    Diagnostic::error(
                        "`server_version` is for PostgreSQL and MySQL, and this datasource is SQLite",
                    )
                    .at(&version.span)
                    .help(
                        "remove it, since SQLite is built into the program; for a server, name its `driver`",
                    ),
                ),
            (Some(true), ..) if let Some(seed) = entry.seed.first() => report.push(
                Diagnostic::error("`seed` is for SQLite, and this datasource is a server")
                    .at(seed.span())
                    .help("remove it; statements are checked without rows"),
            ),
            _ if let Err(fault) = entry.schema_driver() => report.push(fault),
            (None | Some(false), Some(_), None) => {
                database.driver = Some(Driver::Sqlite);
                (database.checker, database.setup) = schema::from_files(entry, files, report);
            }
            (_, Some(_), _) | (_, _, Some(_)) => database.open_server(mode, files, report),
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
                report.push(
                    fault
                        .at(name.span())
                        .help("filter by a parameter that has `from` instead"),
                );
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

    fn open_server(&mut self, mode: &Mode, files: &mut Files, report: &mut Report) {
        let faults = report.faults();
        // A server's `schema` without a driver has been refused.
        if let Some(driver) = self.entry.driver {
            self.entry.scripts = super::read_schema(&self.entry, driver, files, report).scripts;
        }
        if report.faults() > faults {
            return;
        }
        if let Mode::Lock(locker) = mode {
            self.checker = Checker::Live(Arc::clone(locker));
        } else if let Some(recorded) =
            Recorded::open(&self.entry, !matches!(mode, Mode::Load), files, report)
        {
            (self.driver, self.checker) = (recorded.driver(), Checker::Locked(Box::new(recorded)));
        }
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
            Checker::Locked(recorded) => recorded
                .describe_type(key, what, report)?
                .ok_or_else(unknown),
            Checker::Live(locker) => locker
                .describe_type(&self.entry, key)
                .and_then(|found| found.ok_or_else(unknown)),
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
        let checked_on = if let Checker::Locked(recorded) = &self.checker {
            recorded.checked_on()
        } else {
            None
        };
        Datasource {
            driver: self.driver,
            checked_on,
            ..self.entry.plan(self.setup.clone())
        }
    }

    pub(crate) fn reference(&self) -> toolwright_plan::Database {
        match &self.entry.name {
            Some(name) => toolwright_plan::Database::Named(name.clone()),
            None => toolwright_plan::Database::Inline(self.plan()),
        }
    }

    pub(crate) fn driver(&self, report: &mut Report) -> Option<Driver> {
        match &self.checker {
            Checker::Live(locker) => locker
                .connect(&self.entry)
                .map_err(|fault| report.push(fault))
                .ok()
                .or(self.driver),
            _ => self.driver,
        }
    }

    pub(crate) fn read_only(&self) -> Option<&Span> {
        self.entry.read_only.as_ref()
    }

    /// Whether row-level security is to keep its callers apart.
    pub(crate) fn has_tenants(&self) -> bool {
        self.entry.plan(Vec::new()).has_tenants()
    }

    /// Whether [`Self::analyze`] refuses the kinds of statement that a tool cannot run.
    pub(crate) fn judges_verbs(&self) -> bool {
        !matches!(
            self.checker,
            Checker::Locked(_) | Checker::Live(_) | Checker::Unchecked(_)
        )
    }

    /// What the database says of one of `tool`'s statements, which starts at `span`; `None` if it is not checked.
    pub(crate) fn analyze(
        &self,
        tool: &Text,
        question: Question,
        span: &Span,
        report: &mut Report,
    ) -> Result<Option<Analysis>, Failure> {
        let text = question.text;
        let fault = match &self.checker {
            #[cfg(feature = "sqlite")]
            Checker::Sqlite(schema) => return Ok(Some(schema.analyze(text)?)),
            Checker::Locked(recorded) => {
                let answer = recorded.answer(tool, question, span, report)?;
                return Ok(Some(
                    answer.analysis(text, self.driver.ok_or(Failure::Reported)?)?,
                ));
            }
            Checker::Live(locker) => {
                let driver = self.driver(report);
                match (locker.answer(&self.entry, tool, question), driver) {
                    (Ok(answer), Some(driver)) => {
                        let answer = answer?;
                        let mut analysis = answer.analysis(text, driver)?;
                        for message in locker
                            .access_warnings(&self.entry, question, &answer)
                            .unwrap_or_default()
                        {
                            analysis.warnings.push(SqlFault {
                                message,
                                range: None,
                                help: None,
                            });
                        }
                        return Ok(Some(analysis));
                    }
                    (Ok(_), None) => return Err(Failure::Reported),
                    (Err(fault), _) => fault,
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
    entry
        .driver
        .map(|driver| engine::of(Some(driver)).server().is_some())
}

/// The warning for a datasource that has nothing to check against.
fn unchecked(entry: &DatasourceEntry) -> Diagnostic {
    let lock = format!("`lock: toolwright.lock` and run `{COMMAND}`");
    let more = match is_server(entry) {
        Some(false) => "`schema: FILE`".to_owned(),
        Some(true) => format!("`schema: FOLDER` with its migrations, or {lock}"),
        None => format!("`schema: FILE` for SQLite, or for a server {lock}"),
    };
    let (subject, help) = match &entry.name {
        Some(name) => (format!("`{name}`"), format!("add {more}")),
        None => (
            "this `url`".to_owned(),
            format!("make it a datasource in resources.yaml, with {more}"),
        ),
    };
    Diagnostic::warning(format!(
        "the SQL for {subject} is not checked, and its rows are JSON objects"
    ))
    .at(&entry.span)
    .help(help)
}
