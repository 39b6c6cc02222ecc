//! The files of a crate whose tools read an existing database.

use std::path::Path;
use std::sync::Arc;

use toolwright_check::engine::sqlite::analyser::Schema;
use toolwright_check::{Input, Source};
use toolwright_plan::{Driver, SqliteLocation, names};

use super::tables::{self, Table};
use super::tools::{DATASOURCE, Writer, scalar};
use super::{Project, RESOURCES_HEAD, TOOLS_HEAD};
use crate::failure::{Failure, Outcome};
use crate::lock::connection::Connection;
use crate::lock::recorder::{Purpose, Recorder};
use crate::lock::scratch::Scratch;
use crate::output::{self, ReportFormat};

/// Looks at the database at `url`. It waits for a server, so call it off the executor.
pub fn project(url: &str, folder: &Path) -> Outcome<Project> {
    // What has no scheme is taken for the path of a SQLite database.
    let url = match Driver::of_url(url) {
        Some(_) => url.trim().to_owned(),
        None if Path::new(url).is_file() => return sqlite(Path::new(url)),
        None => {
            return Err(Failure::usage(
                "--from takes a `sqlite:`, `postgres://` or `mysql://` URL, an OpenAPI file, or a folder of migrations",
            ));
        }
    };
    if Driver::of_url(&url) != Some(Driver::Sqlite) {
        return server(&url, folder);
    }
    match SqliteLocation::find(&url, None).map_err(Failure::fault)? {
        SqliteLocation::File(path) => sqlite(&path),
        SqliteLocation::Memory => Err(Failure::fault(
            "an in-memory database has no tables; leave --from out",
        )),
    }
}

fn sqlite(path: &Path) -> Outcome<Project> {
    let path = path.canonicalize().map_err(Failure::fault)?;
    let Some(text) = path.to_str() else {
        return Err(Failure::fault(format_args!(
            "no URL can name `{}`; rename it",
            path.display()
        )));
    };
    let schema = Schema::open(&path).map_err(Failure::fault)?;
    // A build applies the definitions anew, and can do so only with those that need nothing of the application's.
    let replayed = Schema::from_scripts(&mut [schema.script()])
        .map_err(|(_, fault)| Failure::fault(fault.message))?;
    for (_, warning) in &replayed.left_out {
        output::note(format_args!(
            "warning: {}; {}",
            warning.message,
            warning.help.as_deref().unwrap_or_default()
        ));
    }
    let tables = tables::of_sqlite(&path, [&schema, &replayed]).map_err(Failure::fault)?;
    let url = format!(
        "sqlite:///{}",
        text.trim_start_matches(r"\\?\")
            .replace('%', "%25")
            .replace('?', "%3F")
    );
    let mut project = project_of(
        Driver::Sqlite,
        &tables,
        Some(&url),
        &["schema: db/schema.sql".to_owned()],
    )?;
    project
        .files
        .push(("db/schema.sql".into(), replayed.script().sql.into()));
    Ok(project)
}

fn server(url: &str, folder: &Path) -> Outcome<Project> {
    let mut connection = Connection::open(url)
        .map_err(|why| Failure::fault(format_args!("cannot connect: {why}")))?;
    let tables = tables::of_server(&mut connection);
    let tables =
        tables.map_err(|why| Failure::fault(format_args!("cannot list the tables: {why}")))?;
    let public = Some(url).filter(|url| !has_secret(url));
    let project = project_of(
        connection.driver(),
        &tables,
        public,
        &["lock: toolwright.lock".to_owned()],
    )?;
    let recorder = Arc::new(Recorder::new(Purpose::Write, Scratch::default()));
    recorder.connected(DATASOURCE, connection, None);
    check_and_lock(project, folder, &recorder)
}

/// Checks the tools as if the project were in `folder`, and adds its lock file if it has a server.
pub fn check_and_lock(
    mut project: Project,
    folder: &Path,
    recorder: &Arc<Recorder>,
) -> Outcome<Project> {
    let source = |name: &str| {
        project
            .files
            .iter()
            .find(|file| file.0 == name)
            .map(|(_, text)| Source::new(folder.join(name), &String::from_utf8_lossy(text)))
    };
    let checked = toolwright_check::check(&Input {
        tools_text: source("tools.yaml").into_iter().collect(),
        resources_text: source("resources.yaml"),
        locker: Some(recorder.clone()),
        ..Input::default()
    });
    project.files.extend(
        recorder
            .finish()
            .iter()
            .map(|file| ("toolwright.lock".into(), file.new.text().into())),
    );
    output::report(&checked.report, ReportFormat::Human)?;
    Ok(project)
}

/// Whether the URL has a password, or an option other than those that are known to hold none.
fn has_secret(url: &str) -> bool {
    const PUBLIC: [&str; 10] = [
        "application_name",
        "charset",
        "dbname",
        "host",
        "port",
        "socket",
        "ssl-mode",
        "sslmode",
        "timezone",
        "user",
    ];
    let rest = url.split_once("://").map_or(url, |(_, rest)| rest);
    let mut options = rest
        .split_once('?')
        .into_iter()
        .flat_map(|(_, query)| query.split('&'));
    rest.rsplit_once('@')
        .is_some_and(|(user, _)| user.contains(':'))
        || options.any(|option| !PUBLIC.contains(&option.split('=').next().unwrap_or_default()))
}

/// `url` is left out where it holds a secret. `keys` are the datasource's lines that type the statements.
pub fn project_of(
    driver: Driver,
    tables: &[Table],
    url: Option<&str>,
    keys: &[String],
) -> Outcome<Project> {
    let mut writer = Writer::new(driver);
    let (views, stored): (Vec<_>, Vec<_>) = tables.iter().partition(|table| table.is_view);
    for table in stored.into_iter().chain(views) {
        match table.columns.as_deref() {
            Ok([]) => output::note(format_args!("left out {:?}: it has no columns", table.name)),
            Ok(columns) => writer.add(table, columns),
            Err(why) => output::note(format_args!("left out {:?}: {why}", table.name)),
        }
    }
    let first = writer
        .lists
        .first()
        .ok_or_else(|| Failure::fault("the database has no table that can be read"))?;
    let resources = resources(driver, url, keys);
    let main =
        include_str!("templates/list.rs.txt").replace("LIST_TOOL", &names::placeholder(first));
    let tools = format!("{TOOLS_HEAD}{}", writer.yaml);
    let files = vec![
        ("tools.yaml", tools),
        ("resources.yaml", resources),
        ("src/main.rs", main),
    ];
    Ok(Project::of_database(files, driver, url.is_none()))
}

/// The text of resources.yaml.
pub fn resources(driver: Driver, url: Option<&str>, keys: &[String]) -> String {
    let setting = match url {
        // A variable's default ends at the first brace.
        Some(url) if url.contains(['{', '}']) => url.replace("${", "$${"),
        Some(url) => format!("${{DATABASE_URL:-{url}}}"),
        None => "${DATABASE_URL}".to_owned(),
    };
    format!(
        "{RESOURCES_HEAD}datasources:\n  {DATASOURCE}:\n    driver: {}\n    url: {}\n    {}\n    read_only: true\n",
        ["sqlite", "postgresql", "mysql"][driver as usize],
        scalar(&setting),
        keys.join("\n    ")
    )
}
