//! Gives a datasource's `schema` a database of its own: on a throw-away server, or on the one of `--scratch-url`.

use std::sync::{Mutex, PoisonError};

use sqlx::{AssertSqlSafe, Executor};
use toolwright_check::Diagnostic;
use toolwright_check::engine::postgres::migrate::Target;
use toolwright_check::engine::postgres::throwaway::{self, Throwaway};
use toolwright_check::engine::server::Server;
use toolwright_check::engine::server::process::Process;
use toolwright_check::resources::DatasourceEntry;
use toolwright_plan::Driver;

use super::connection::{Connection, cause, wait};
use super::mysql_schema;
use crate::failure::{Failure, Outcome};

/// The option `--scratch-url`.
#[derive(clap::Args)]
pub struct ScratchOption {
    /// A server on which to make and drop a database for a `schema`, in place of a throw-away one; may be repeated
    #[arg(
        long,
        value_name = "URL",
        env = "TOOLWRIGHT_SCRATCH_URL",
        hide_env_values = true
    )]
    scratch_url: Vec<String>,
}

impl ScratchOption {
    pub fn servers(&self) -> Outcome<Scratch> {
        let mut urls = self.scratch_url.clone();
        urls.retain(|url| !url.is_empty());
        if !urls
            .iter()
            .all(|url| matches!(Driver::of_url(url), Some(Driver::Postgres | Driver::Mysql)))
        {
            return Err(Failure::usage(
                "--scratch-url takes a `postgres://` or `mysql://` URL",
            ));
        }
        Ok(Scratch::new(urls))
    }

    /// Runs `command`, and drops it at a signal: a throw-away server ends with this process, but a scratch database does not.
    pub async fn guard(&self, command: impl Future<Output = Outcome>) -> Outcome {
        if self.scratch_url.is_empty() {
            command.await
        } else {
            crate::signals::until_signal(command).await
        }
    }
}

/// What answers for one datasource.
pub enum Answering {
    /// With the throw-away server behind it, if it has one.
    Connected(Connection, Option<Process>),
    Throwaway(Throwaway),
}

impl Answering {
    /// The connection, and the throw-away server that must outlive it.
    pub fn into_connection(self) -> (Connection, Option<Process>) {
        match self {
            Self::Connected(connection, process) => (connection, process),
            Self::Throwaway(Throwaway { session, process }) => {
                (Connection::Postgres(session), Some(process))
            }
        }
    }

    pub fn driver(&self) -> Driver {
        match self {
            Self::Connected(connection, _) => connection.driver(),
            Self::Throwaway(_) => Driver::Postgres,
        }
    }

    pub fn server(&mut self) -> &mut dyn Server {
        match self {
            Self::Connected(connection, _) => connection.server(),
            Self::Throwaway(throwaway) => &mut throwaway.session,
        }
    }
}

/// The servers on which databases may be made, and those that were.
#[derive(Default)]
pub struct Scratch {
    urls: Vec<String>,
    /// Each server's URL, and the database's name.
    made: Mutex<Vec<(String, String)>>,
}

impl Scratch {
    pub fn new(urls: Vec<String>) -> Self {
        Self {
            urls,
            made: Mutex::default(),
        }
    }

    /// A database that has the datasource's schema.
    pub fn open(&self, datasource: &DatasourceEntry) -> Result<Answering, Diagnostic> {
        if let Some(url) = self.url_for(datasource)? {
            return self
                .open_on(url, datasource)
                .map(|connection| Answering::Connected(connection, None));
        }
        let started = match datasource.driver {
            Some(Driver::Postgres) => {
                Throwaway::start(datasource).map(|started| started.map(Answering::Throwaway))
            }
            _ => mysql_schema::throwaway(datasource),
        };
        started.unwrap_or_else(|| Err(no_programs(datasource)))
    }

    /// The first URL whose server is of the datasource's driver and version. `None` if none is for that driver.
    fn url_for(&self, datasource: &DatasourceEntry) -> Result<Option<&str>, Diagnostic> {
        let mut unsuited = Ok(None);
        for url in self
            .urls
            .iter()
            .filter(|url| Driver::of_url(url) == datasource.driver)
        {
            if datasource.server_version.is_none() {
                return Ok(Some(url));
            }
            let version = Connection::open(url)
                .map_err(|why| unusable(datasource, &why))?
                .server()
                .version();
            match datasource.demand_version("the server of `--scratch-url`", version) {
                Ok(()) => return Ok(Some(url)),
                Err(fault) => unsuited = Err(fault),
            }
        }
        unsuited
    }

    fn open_on(&self, url: &str, datasource: &DatasourceEntry) -> Result<Connection, Diagnostic> {
        let failed = |why: String| unusable(datasource, &why);
        let name = format!("toolwright_scratch_{:x}", fastrand::u64(..));
        let mut admin = Connection::open(url).map_err(failed)?;
        // Noted first, so that it is dropped even if a signal comes while it is being made.
        self.made
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
            .push((url.to_owned(), name.clone()));
        if let Connection::Mysql(server) = &mut admin {
            mysql_schema::apply(server, &name, datasource)?;
            return Ok(admin);
        }
        execute(&mut admin, &format!("CREATE DATABASE {name}")).map_err(failed)?;
        let own = format!(
            "{url}{}dbname={name}",
            if url.contains('?') { '&' } else { '?' }
        );
        if let Connection::Postgres(mut session) = Connection::open(&own).map_err(failed)? {
            // A pooler can send every name to one database.
            if session
                .tuples::<(String,)>("SELECT current_database()", &[])
                .map_err(failed)?
                != [(name.clone(),)]
            {
                return Err(failed(
                    "its URL always leads to the same database".to_owned(),
                ));
            }
            Target {
                session,
                name: &name,
                owns_server: false,
            }
            .apply(datasource)
            .map_err(|failed| failed.fault)?;
        }
        Connection::open(&own).map_err(failed)
    }

    /// Drops the databases that were made. It has a thread and a runtime of its own, so a destructor can call it.
    pub fn drop_databases(&self) {
        let made = std::mem::take(&mut *self.made.lock().unwrap_or_else(PoisonError::into_inner));
        if made.is_empty() {
            return;
        }
        let dropping = std::thread::spawn(move || {
            let runtime = tokio::runtime::Builder::new_multi_thread()
                .worker_threads(1)
                .enable_all()
                .build();
            let _entered = runtime.as_ref().map(|runtime| runtime.enter());
            for (url, name) in made {
                if let Err(why) = drop_database(&url, &name) {
                    crate::output::note(format_args!(
                        "warning: cannot drop the database `{name}`: {why}"
                    ));
                }
            }
        });
        let _ = dropping.join();
    }
}

fn unusable(datasource: &DatasourceEntry, why: &str) -> Diagnostic {
    Diagnostic::error(format!(
        "cannot make a database on the server of `--scratch-url`: {why}"
    ))
    .at(&datasource.span)
}

fn no_programs(datasource: &DatasourceEntry) -> Diagnostic {
    let (driver, programs) = match datasource.driver {
        Some(Driver::Mysql) => (Driver::Mysql, mysql_schema::programs()),
        _ => (Driver::Postgres, throwaway::programs()),
    };
    let (server, span) = match &datasource.server_version {
        Some(wanted) => (format!("{driver} {}", wanted.value), &wanted.span),
        None => (driver.to_string(), &datasource.span),
    };
    let install = programs
        .how_to_install(datasource)
        .unwrap_or_else(|| "install them".to_owned());
    Diagnostic::error(format!("the server programs of {server} were not found"))
        .at(span)
        .help(format!(
            "{install}, or give `--scratch-url` a {server} server on which it may make a database"
        ))
}

fn drop_database(url: &str, name: &str) -> Result<(), String> {
    let mut admin = Connection::open(url)?;
    if admin.driver() == Driver::Postgres {
        execute(
            &mut admin,
            &format!(
                "SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE datname = '{name}'"
            ),
        )?;
    }
    execute(&mut admin, &format!("DROP DATABASE IF EXISTS {name}"))
}

fn execute(connection: &mut Connection, sql: &str) -> Result<(), String> {
    match connection {
        Connection::Postgres(session) => session.execute(sql),
        Connection::Mysql(server) => wait(server.connection.execute(AssertSqlSafe(sql)))
            .map(drop)
            .map_err(|error| cause(&error)),
    }
}
