//! A datasource that is ready for checking, and the choice of what answers for it.

use std::cell::OnceCell;
use std::rc::Rc;
use std::sync::Arc;

use toolwright_plan::{Datasource, Driver, Script};

use super::analysis::Analysis;
use super::answerer::{Answerer, Failure, Listing, Question, Unchecked, Unusable};
use super::constraints::Constraints;
use super::kept::KeptDatabases;
use super::lock::COMMAND;
use super::locking::{Locker, Locking};
use super::own_types::OwnTypes;
use super::recorded::Recorded;
use super::sqlite::schema;
use crate::input::tree::Text;
use crate::resources::DatasourceEntry;
use crate::resources::scripts::Placed;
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
    /// As `Command`, with the databases of an editor's earlier checks.
    Editor(KeptDatabases),
    /// As `Load`, with the servers in place of the lock files.
    Lock(Arc<dyn Locker>),
}

/// A datasource, ready to check statements.
pub struct Database {
    entry: DatasourceEntry,
    driver: Option<Driver>,
    setup: Vec<Script>,
    declared_in: Option<String>,
    answerer: Rc<dyn Answerer>,
    /// They are read when the first tool has `violations`.
    constraints: OnceCell<Option<Constraints>>,
    pub(crate) types: OwnTypes,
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
            declared_in: entry.declared_in(matches!(mode, Mode::Load)),
            answerer: Rc::new(Unusable(None)),
            constraints: OnceCell::new(),
            types: OwnTypes::default(),
        };
        if entry.broken {
            return database;
        }
        match check_keys(entry) {
            Ok(()) => database.choose_answerer(mode, files, report),
            Err(fault) => report.push(fault),
        }
        if !entry.settings.is_empty() || !entry.types.is_empty() {
            database.read_settings_and_types(report);
        }
        database
    }

    fn choose_answerer(&mut self, mode: &Mode, files: &mut Files, report: &mut Report) {
        let entry = &self.entry;
        if is_sqlite_with_scripts(entry) {
            self.driver = Some(Driver::Sqlite);
            (self.answerer, self.setup) = schema::from_files(entry, mode, files, report);
        } else if has_scripts(entry) || entry.lock.is_some() {
            self.open_server(mode, files, report);
        } else if let Some(answerer) = schema::from_own_file(entry, mode, files) {
            self.driver = Some(Driver::Sqlite);
            self.answerer = answerer;
        } else {
            self.answerer = Rc::new(Unchecked(unchecked(entry)));
        }
    }

    /// Both keys depend on the driver, which may be known only once the server is reached.
    fn read_settings_and_types(&mut self, report: &mut Report) {
        let driver = self.driver(report);
        if let (Some((name, _)), Some(driver)) = (self.entry.settings.first(), driver)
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
        self.types = OwnTypes::read(
            &self.entry.types,
            driver,
            |key, report| self.answerer.describe_type(key, report),
            report,
        );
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
            self.answerer = Rc::new(Locking::new(&self.entry, locker));
        } else if let Some(recorded) = Recorded::open(&self.entry, mode, files, report) {
            self.driver = recorded.driver();
            self.answerer = Rc::new(recorded);
        }
    }

    /// The plan's datasource.
    pub fn plan(&self) -> Datasource {
        Datasource {
            driver: self.driver,
            checked_on: self.answerer.checked_on(),
            declared_in: self.declared_in.clone(),
            ..self.entry.plan(self.setup.clone())
        }
    }

    pub(crate) fn reference(&self) -> toolwright_plan::DatabaseRef {
        match &self.entry.name {
            Some(name) => toolwright_plan::DatabaseRef::Named(name.clone()),
            None => toolwright_plan::DatabaseRef::Inline(self.plan()),
        }
    }

    pub(crate) fn driver(&self, report: &mut Report) -> Option<Driver> {
        self.answerer.connected_driver(report).or(self.driver)
    }

    /// Its tables, if the database is at hand.
    pub(crate) fn outline(&self, files: &mut Files) -> Option<super::answerer::SchemaOutline> {
        let mut outline = self.answerer.outline()?;
        // The database itself has lost the comments between its statements. Any mistake in the files has been reported.
        if let Some(driver) = self.driver.filter(|_| !self.entry.schema.is_empty()) {
            outline.scripts =
                super::read_schema(&self.entry, driver, files, &mut Report::default()).scripts;
        }
        Some(outline)
    }

    /// The migrations of a server's datasource.
    pub(crate) fn server_scripts(&self) -> &[Placed] {
        &self.entry.scripts
    }

    /// Its columns with their types, if a database can be asked.
    pub(crate) fn listing(&self) -> Option<Listing> {
        self.answerer.listing()
    }

    /// The driver, if that is known without asking a server.
    pub(crate) fn known_driver(&self) -> Option<Driver> {
        self.driver
    }

    pub(crate) fn read_only(&self) -> Option<&Span> {
        self.entry.read_only.as_ref()
    }

    /// Whether row-level security is to keep its callers apart.
    pub(crate) fn has_tenants(&self) -> bool {
        self.entry.plan(Vec::new()).has_tenants()
    }

    /// Whether its `settings` choose the schemas in which a call finds its tables.
    pub(crate) fn sets_search_path(&self) -> bool {
        let mut names = self.entry.settings.iter().map(|(name, _)| name);
        names.any(|name| name.eq_ignore_ascii_case("search_path"))
    }

    /// The schema's constraints, for the entry of `violations` at `span`; `None` if it is not checked.
    pub(crate) fn constraints(
        &self,
        span: &Span,
        report: &mut Report,
    ) -> Result<Option<&Constraints>, Failure> {
        if let Some(known) = self.constraints.get() {
            return Ok(known.as_ref());
        }
        let read = self.answerer.constraints(span, report)?;
        Ok(self.constraints.get_or_init(|| read).as_ref())
    }

    /// Whether [`Self::analyze`] refuses the kinds of statement that a tool cannot run.
    pub(crate) fn judges_verbs(&self) -> bool {
        self.answerer.judges_verbs()
    }

    /// What the database says of one of `tool`'s statements, which starts at `span`; `None` if it is not checked.
    pub(crate) fn analyze(
        &self,
        tool: &Text,
        question: Question,
        span: &Span,
        report: &mut Report,
    ) -> Result<Option<Analysis>, Failure> {
        self.answerer.answer(tool, question, span, report)
    }
}

/// Refuses a key that is for another kind of database.
fn check_keys(entry: &DatasourceEntry) -> Result<(), Diagnostic> {
    let is_server = is_server(entry);
    if let (Some(false), Some(lock)) = (is_server, &entry.lock) {
        let fault =
            Diagnostic::error("`lock` is for PostgreSQL and MySQL, and this datasource is SQLite");
        return Err(fault
            .at(lock.span())
            .help("name its `schema` instead, and SQLite itself checks the statements"));
    }
    if let Some(version) = &entry.server_version
        && (is_server == Some(false) || is_sqlite_with_scripts(entry))
    {
        let fault = Diagnostic::error(
            "`server_version` is for PostgreSQL and MySQL, and this datasource is SQLite",
        );
        return Err(fault.at(&version.span).help(
            "remove it, since SQLite is built into the program; for a server, name its `driver`",
        ));
    }
    if let (Some(true), Some(seed)) = (is_server, entry.seed.first()) {
        let fault = Diagnostic::error("`seed` is for SQLite, and this datasource is a server");
        return Err(fault
            .at(seed.span())
            .help("remove it; statements are checked without rows"));
    }
    entry.schema_driver()?;
    Ok(())
}

fn has_scripts(entry: &DatasourceEntry) -> bool {
    !entry.schema.is_empty() || !entry.seed.is_empty()
}

/// A datasource with a `schema` or a `seed` is SQLite, unless its driver or a `lock` says otherwise.
fn is_sqlite_with_scripts(entry: &DatasourceEntry) -> bool {
    has_scripts(entry) && entry.lock.is_none() && is_server(entry) != Some(true)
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
