//! An entry of `datasources`, or a sql tool's own `url`.

use std::path::PathBuf;

use toolwright_plan::{Datasource, Driver, Major, Script, Setting, Template};

use super::is_path;
use super::migrations::{self, Runner};
use super::scripts::Placed;
use crate::input::template;
use crate::input::tree::{Entry, Key, Node, Shape, Text};
use crate::{Diagnostic, Report, Span, Spanned};

const DRIVERS: &[&str] = &["sqlite", "postgresql", "mysql", "postgres", "mariadb"];

pub const KEYS: &[Key] = &[
    Key::optional(
        "url",
        Shape::Text,
        "The database; without it, the application registers the datasource.",
    ),
    Key::optional(
        "driver",
        Shape::Keyword(DRIVERS),
        "The kind of database, where the URL does not show it.",
    ),
    Key::optional(
        "schema",
        Shape::Texts,
        "SQL files or a migrations folder; for SQLite, also a database.",
    ),
    Key::optional(
        "migrations",
        Shape::Keyword(&migrations::NAMES),
        "The runner that applies the migrations, where their folder does not show it.",
    ),
    Key::optional(
        "placeholders",
        Shape::Map(&Shape::Either(&[Shape::Text, Shape::Number, Shape::Flag])),
        "The value of each placeholder in the migrations.",
    ),
    Key::optional(
        "seed",
        Shape::Texts,
        "SQL files that fill an in-memory database.",
    ),
    Key::optional(
        "lock",
        Shape::Text,
        "For PostgreSQL and MySQL: the file that `toolwright tools lock` writes.",
    ),
    Key::optional(
        "server_version",
        Shape::Either(&[Shape::Number, Shape::Text]),
        "For PostgreSQL and MySQL: the major that must check the statements, such as 16 or 8.4.",
    ),
    Key::optional(
        "read_only",
        Shape::Flag,
        "Refuses writes, when building and when running.",
    ),
    Key::optional(
        "max_connections",
        Shape::Count(1, 10_000),
        "The size of the pool.",
    ),
    Key::optional(
        "settings",
        Shape::Map(&Shape::Either(&[
            Shape::Text,
            Shape::Number,
            Shape::Flag,
            Shape::Table(&[FROM]),
        ])),
        "For PostgreSQL: settings that hold during each call, such as the role and the tenant.",
    ),
    Key::optional(
        "types",
        Shape::Map(&Shape::Text),
        "The application's Rust type for a database type or a `table.column`.",
    ),
];

const FROM: &[Key] = &[Key::required(
    "from",
    Shape::Text,
    "`baggage.KEY`, `auth`, `trace_id` or `request_id`.",
)];

/// A datasource as it was written. `Text::path` finds the files that it names.
#[derive(Clone, Debug)]
pub struct DatasourceEntry {
    /// Its key in `datasources`; `None` for a tool's own `url`.
    pub name: Option<String>,
    /// Where that key or `url` is.
    pub span: Span,
    /// `url`.
    pub url: Option<Spanned<Template>>,
    /// `driver`, or else what the URL's scheme (or that of its variable's default) says.
    pub driver: Option<Driver>,
    /// `schema`: files or folders.
    pub schema: Vec<Text>,
    /// `migrations`.
    pub migrations: Option<&'static Runner>,
    /// `placeholders`: each name with its value.
    pub placeholders: Vec<(Text, Text)>,
    /// What `schema` holds, once it has been read for a server.
    pub scripts: Vec<Placed>,
    /// `seed`.
    pub seed: Vec<Text>,
    /// `lock`.
    pub lock: Option<Text>,
    /// `server_version`.
    pub server_version: Option<Spanned<Major>>,
    /// Where `read_only: true` is, if it is.
    pub read_only: Option<Span>,
    /// `max_connections`.
    pub max_connections: Option<u32>,
    /// `settings`.
    pub settings: Vec<(Text, Setting)>,
    /// `types`: each key with its Rust type.
    pub types: Vec<(Text, Text)>,
    /// Whether a mistake in it was reported. Say nothing more about it then.
    pub broken: bool,
}

impl DatasourceEntry {
    /// A datasource about which nothing is known, named or written at `span`.
    pub(crate) fn bare(name: Option<&str>, span: &Span) -> Self {
        Self {
            name: name.map(str::to_owned),
            span: span.clone(),
            url: None,
            driver: None,
            schema: Vec::new(),
            migrations: None,
            placeholders: Vec::new(),
            scripts: Vec::new(),
            seed: Vec::new(),
            lock: None,
            server_version: None,
            read_only: None,
            max_connections: None,
            settings: Vec::new(),
            types: Vec::new(),
            broken: false,
        }
    }

    /// The datasource that is a tool's own `url`.
    pub(crate) fn inline(url: &Text, report: &mut Report) -> Self {
        let faults = report.faults();
        let mut entry = Self::bare(None, url.span());
        if let Some((template, driver)) = database_url(url, report) {
            (entry.url, entry.driver) = (Some(Spanned::new(template, url.span())), driver);
        }
        entry.broken = report.faults() > faults;
        entry
    }

    pub(super) fn read(Entry { key, value }: &Entry, report: &mut Report) -> Option<Self> {
        let faults = report.faults();
        if value.as_text().is_some() {
            report.push(
                value
                    .mismatch(key, "a mapping")
                    .help("put the URL under `url:`"),
            );
            return None;
        }
        let table = value.table("a datasource", &[KEYS], report)?;
        let mut entry = match table.text("url", report) {
            Some(url) => Self::inline(&url, report),
            None => Self::bare(None, key.span()),
        };
        (entry.name, entry.span) = (Some(key.to_string()), key.span().clone());
        if let Some(word) = table.keyword("driver", report) {
            let stated = Driver::of_url(&format!("{}:", word.value));
            if let (Some(stated), Some(shown), Some(url)) = (stated, entry.driver, &entry.url)
                && stated != shown
            {
                let fault = Diagnostic::error(format!(
                    "the driver is {stated}, but the URL is for {shown}"
                ));
                report.push(fault.at(&word.span).also(&url.span, "the URL"));
            }
            entry.driver = stated;
        }
        entry.schema = table.texts("schema", report);
        entry.migrations = table
            .keyword("migrations", report)
            .and_then(|name| Runner::named(name.value));
        for Entry { key, value } in table.entries("placeholders", report) {
            entry
                .placeholders
                .extend(placeholder(key, value, report).map(|value| (key.clone(), value)));
        }
        for key in ["migrations", "placeholders"] {
            if let (Some(span), None) = (table.key_span(key), table.get("schema")) {
                let fault = Diagnostic::error(format!(
                    "`{key}` tells how to read `schema`, and there is none"
                ));
                report.push(
                    fault
                        .at(span)
                        .help("name the folder of the migrations with `schema: FOLDER`"),
                );
            }
        }
        entry.seed = table.texts("seed", report);
        entry.lock = table.text("lock", report);
        entry.server_version = table
            .text("server_version", report)
            .and_then(|text| super::server_version::read(&text, report));
        entry.read_only = table
            .flag("read_only", report)
            .filter(|flag| flag.value)
            .map(|flag| flag.span);
        entry.max_connections = table
            .count("max_connections", report)
            .map(|count| count.value as u32);
        entry.settings = table
            .entries("settings", report)
            .iter()
            .filter_map(|entry| setting(entry, report))
            .collect();
        for Entry { key, value } in table.entries("types", report) {
            entry
                .types
                .extend(value.text(key, report).map(|rust| (key.clone(), rust)));
        }
        for path in entry.schema.iter().chain(&entry.seed).chain(&entry.lock) {
            is_path(path, report);
        }
        entry.broken = report.faults() > faults;
        Some(entry)
    }

    /// The folder of the file that holds the entry.
    pub fn base(&self) -> PathBuf {
        let folder = self.span.source().folder();
        std::path::absolute(folder.join(".")).unwrap_or_else(|_| folder.to_owned())
    }

    /// The database that `schema` is written for. Without a sign of a server, that is SQLite.
    pub fn schema_driver(&self) -> Result<Driver, Diagnostic> {
        match (
            self.driver,
            self.schema.first().or(self.seed.first()),
            &self.lock,
        ) {
            (None, Some(script), Some(_)) => Err(Diagnostic::error(
                "the URL does not show which kind of server this schema is for",
            )
            .at(script.span())
            .help("add `driver: postgresql` or `driver: mysql`; for SQLite, remove `lock`")),
            (driver, ..) => Ok(driver.unwrap_or(Driver::Sqlite)),
        }
    }

    /// The plan's datasource, with the scripts that set up an in-memory database.
    pub fn plan(&self, setup: Vec<Script>) -> Datasource {
        Datasource {
            url: self.url.as_ref().map(|url| url.value.clone()),
            driver: self.driver,
            checked_on: None,
            setup,
            read_only: self.read_only.is_some(),
            max_connections: self.max_connections,
            settings: self
                .settings
                .iter()
                .map(|(name, value)| (name.to_string(), value.clone()))
                .collect(),
            declared_in: None,
            base: Some(self.base()),
        }
    }

    /// What tells its file from others, if the database may be in memory.
    pub(crate) fn declared_in(&self, is_running: bool) -> Option<String> {
        let is_server = self.driver.is_some_and(|driver| driver != Driver::Sqlite);
        if is_server || self.name.is_none() || self.url.is_none() {
            return None;
        }
        super::origin::fingerprint(self.span.source(), is_running)
    }
}

fn placeholder(name: &Text, value: &Node, report: &mut Report) -> Option<Text> {
    let value = value.text(name, report)?;
    if value.contains("${") {
        let fault =
            Diagnostic::error("a placeholder's value cannot hold a variable").at(value.span());
        report.push(
            fault.help(
                "it is used only to check statements, so any value of the right form will do",
            ),
        );
    }
    Some(value)
}

fn setting(Entry { key, value }: &Entry, report: &mut Report) -> Option<(Text, Setting)> {
    let is_word = |word: &str| {
        word.starts_with(|c: char| c.is_alphabetic() || c == '_')
            && word.chars().all(|c| c.is_alphanumeric() || c == '_')
    };
    if !key.split('.').all(is_word) {
        let fault =
            Diagnostic::error(format!("`{key}` is not the name of a setting")).at(key.span());
        report.push(fault.help(
            "use one of the server's, such as `role`, or one of your own with a dot, such as `app.tenant`",
        ));
        return None;
    }
    let setting = match value.as_map() {
        Some(_) => {
            let from = value
                .table("a setting", &[FROM], report)?
                .text("from", report)?;
            Setting::From(crate::types::context_field(&from, report)?)
        }
        None => Setting::Fixed(template::setting(&value.text(key, report)?, report)?),
    };
    Some((key.clone(), setting))
}

/// Parses a database's URL, and gives its driver if that is known before the program runs.
pub(super) fn database_url(text: &Text, report: &mut Report) -> Option<(Template, Option<Driver>)> {
    let url = template::setting(text, report)?;
    template::warn_of_password(&url, text.span(), report);
    let sample = template::sample(&url, "\0");
    let driver = Driver::of_url(&sample);
    let scheme = sample.split(':').next().unwrap_or_default();
    let is_from_variable = scheme.contains('\0') || (sample.is_empty() && !url.0.is_empty());
    if driver.is_none() && !is_from_variable {
        let help = if sample.starts_with('$') {
            "a variable is written `${NAME}`"
        } else {
            "start it with `sqlite:`, `postgresql://` or `mysql://`"
        };
        report.push(
            Diagnostic::error("this is not the URL of a supported database")
                .at(text.span())
                .help(help),
        );
        return None;
    }
    Some((url, driver))
}
