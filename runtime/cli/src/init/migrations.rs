//! The files of a crate whose tools read the tables that a folder of migrations makes.

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use toolwright_check::engine::read_schema;
use toolwright_check::engine::server::Servers;
use toolwright_check::resources::DatasourceEntry;
use toolwright_check::resources::migrations::RUNNERS;
use toolwright_check::sql::definitions::Definitions;
use toolwright_check::{Diagnostic, Files, Input, Report, Source};
use toolwright_plan::Driver;

use super::Project;
use super::database::{check_and_lock, project_of, resources};
use super::tables::{self, Table};
use super::tools::scalar;
use crate::failure::{Failure, Outcome};
use crate::output::{self, ReportFormat};

/// Each of these becomes the datasource's key of the same name.
#[derive(clap::Args, Clone)]
#[command(next_help_heading = "With migrations")]
pub struct Options {
    /// The database that the migrations are for
    #[arg(long, value_enum, ignore_case = true, requires = "from")]
    driver: Option<DriverName>,

    /// The runner that applies them, where their folder does not show it
    #[arg(
        long,
        value_name = "RUNNER",
        requires = "driver",
        ignore_case = true,
        hide_possible_values = true
    )]
    #[arg(value_parser = clap::builder::PossibleValuesParser::new(RUNNERS.iter().map(|runner| runner.name)))]
    migrations: Option<String>,

    /// The value of a placeholder in them; may be repeated
    #[arg(long = "placeholder", value_name = "NAME=VALUE", requires = "driver", value_parser = placeholder)]
    placeholders: Vec<(String, String)>,

    /// The server's major, such as 16 or 8.4
    #[arg(long, value_name = "MAJOR", requires = "driver")]
    server_version: Option<String>,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum DriverName {
    Sqlite,
    #[value(alias = "postgres")]
    Postgresql,
    #[value(alias = "mariadb")]
    Mysql,
}

fn placeholder(text: &str) -> Result<(String, String), &'static str> {
    let (name, value) = text.split_once('=').ok_or("write NAME=VALUE")?;
    Ok((name.to_owned(), value.to_owned()))
}

impl Options {
    /// The driver, if `from` is a folder of migrations or a SQL file. Any other source shows its own.
    pub fn driver_for(&self, from: &str) -> Outcome<Option<Driver>> {
        let path = Path::new(from);
        let is_sql = path.is_dir()
            || path
                .extension()
                .is_some_and(|end| end.eq_ignore_ascii_case("sql"));
        match (self.driver, is_sql) {
            (None, false) => Ok(None),
            (None, true) => Err(Failure::usage(
                "say which database the migrations are for: `--driver postgresql`, `--driver mysql` or `--driver sqlite`",
            )),
            // The URL may hold a password, so it is not shown.
            (Some(_), false) => Err(Failure::usage(
                "--driver is for migrations, and --from names neither a folder that exists nor a `.sql` file",
            )),
            (Some(DriverName::Sqlite), true) => Ok(Some(Driver::Sqlite)),
            (Some(DriverName::Postgresql), true) => Ok(Some(Driver::Postgres)),
            (Some(DriverName::Mysql), true) => Ok(Some(Driver::Mysql)),
        }
    }

    /// The datasource's keys, a line for each.
    fn keys(&self, schema: &str, driver: Driver) -> Vec<String> {
        let mut keys = vec![format!("schema: {}", scalar(schema))];
        keys.extend(
            self.migrations
                .iter()
                .map(|runner| format!("migrations: {}", runner.to_lowercase())),
        );
        if !self.placeholders.is_empty() {
            keys.push("placeholders:".to_owned());
            keys.extend(
                self.placeholders
                    .iter()
                    .map(|(name, value)| format!("  {}: {}", scalar(name), scalar(value))),
            );
        }
        keys.extend(
            self.server_version
                .iter()
                .map(|major| format!("server_version: {}", scalar(major))),
        );
        if driver != Driver::Sqlite {
            keys.push("lock: toolwright.lock".to_owned());
        }
        keys
    }
}

/// Applies the migrations at `from` as a build would. It waits for a server, so call it off the executor.
///
/// The crate refers to them where they are, so that each later migration is checked against the tools.
pub fn project(
    from: &Path,
    driver: Driver,
    options: &Options,
    folder: &Path,
    servers: Arc<Servers>,
) -> Outcome<Project> {
    // The path from the crate to the migrations leads nowhere until the crate's folder exists.
    let _made = MadeFolders::up_to(folder)?;
    let keys = options.keys(&path_between(folder, from)?, driver);
    let url = (driver == Driver::Sqlite).then_some("sqlite::memory:");
    let entry = read(&resources(driver, url, &keys), driver, folder)?;

    let (mut tables, server) = if driver == Driver::Sqlite {
        let mut report = Report::default();
        let applied = toolwright_check::engine::sqlite::schema::from_scripts(
            entry.scripts.clone(),
            &mut report,
        );
        let (schema, _) = applied.ok_or_else(|| failure(&report))?;
        (
            tables::of_sqlite_schema(&schema).map_err(Failure::fault)?,
            None,
        )
    } else {
        let mut server = servers.with_schema(&entry).map_err(failure_of)?;
        let mut tables = tables::of_server(&mut server)
            .map_err(|why| Failure::fault(format_args!("cannot list the tables: {why}")))?;
        // A platform's own tables hold passwords and secrets, and are not the project's.
        tables.retain(|table| !server.is_stand_in(&entry, &table.name));
        (tables, Some(server))
    };
    add_comments(&mut tables, &Definitions::read(&entry.scripts, driver));
    check_and_lock(
        project_of(driver, &tables, url, &keys)?,
        folder,
        servers,
        server,
    )
}

/// The datasource of `resources`, with its scripts.
fn read(resources: &str, driver: Driver, folder: &Path) -> Outcome<DatasourceEntry> {
    let source = Source::new(folder.join("resources.yaml"), resources);
    let (mut entries, mut report) = toolwright_check::datasources(&Input {
        resources_text: Some(source),
        ..Input::default()
    });
    let mut entry = entries.pop().ok_or_else(|| failure(&report))?;
    entry.scripts = read_schema(&entry, driver, &mut Files::default(), &mut report).scripts;
    // The warnings come again when the tools are checked.
    if report.has_errors() {
        Err(failure(&report))
    } else {
        Ok(entry)
    }
}

/// Prints the errors. Their advice is about resources.yaml, which does not exist yet, so it adds the options for that.
fn failure(report: &Report) -> Failure {
    let failure = output::report(report, ReportFormat::Human)
        .err()
        .unwrap_or(Failure::Reported);
    for (key, option) in [
        ("`migrations: ", "--migrations RUNNER"),
        ("`placeholders: ", "--placeholder NAME=VALUE"),
    ] {
        if report
            .diagnostics()
            .iter()
            .any(|fault| fault.help_text().is_some_and(|help| help.contains(key)))
        {
            output::note(format_args!(
                "note: `init` writes that key if you give it `{option}`"
            ));
        }
    }
    failure
}

fn failure_of(fault: Diagnostic) -> Failure {
    let mut report = Report::default();
    report.push(fault);
    failure(&report)
}

/// A comment that the database keeps goes before one that is only in a script.
fn add_comments(tables: &mut [Table], written: &Definitions) {
    for table in tables {
        let columns = table
            .columns
            .iter()
            .flatten()
            .map(|column| column.name.as_str());
        for name in columns.chain([""]) {
            if let Some(text) = written.comment(&table.name, name) {
                table
                    .comments
                    .entry(name.to_owned())
                    .or_insert_with(|| text.clone());
            }
        }
    }
}

/// How a file in `folder` names `target`.
fn path_between(folder: &Path, target: &Path) -> Outcome<String> {
    let real = |path: &Path| {
        path.canonicalize()
            .map_err(|why| Failure::fault(format_args!("cannot read `{}`: {why}", path.display())))
    };
    let (from, to) = (real(folder)?, real(target)?);
    if from.starts_with(&to) {
        return Err(Failure::usage(
            "the crate cannot be inside the folder of its migrations; name another DIR",
        ));
    }
    let shared = from.iter().zip(&to).take_while(|(a, b)| a == b).count();
    // On Windows, no path leads from one drive to another.
    let up = if shared == 0 {
        0
    } else {
        from.iter().count() - shared
    };
    let down = to
        .iter()
        .skip(shared)
        .map(|part| part.to_string_lossy().into_owned());
    Ok(std::iter::repeat_n("..".to_owned(), up)
        .chain(down)
        .collect::<Vec<_>>()
        .join("/"))
}

/// Folders that were missing, the innermost first. Dropping it removes them again.
struct MadeFolders(Vec<PathBuf>);

impl MadeFolders {
    fn up_to(folder: &Path) -> Outcome<Self> {
        let made = Self(
            folder
                .ancestors()
                .take_while(|path| !path.exists())
                .map(Path::to_owned)
                .collect(),
        );
        fs::create_dir_all(folder).map_err(|why| {
            Failure::fault(format_args!("cannot make `{}`: {why}", folder.display()))
        })?;
        Ok(made)
    }
}

impl Drop for MadeFolders {
    fn drop(&mut self) {
        for folder in &self.0 {
            // It fails for one that is not empty, which is then not ours to remove.
            let _ = fs::remove_dir(folder);
        }
    }
}
