//! Starts a PostgreSQL of our own from the machine's programs, with a datasource's `schema` in it.

use std::path::{Path, PathBuf};
use std::process::Command;

use toolwright_plan::Driver;

use super::migrate::Unapplied;
use super::session::Session;
use super::supabase::partial_stand_ins;
use crate::Diagnostic;
use crate::engine::server::process::Process;
use crate::engine::server::programs::{Programs, VersionedFolder, versions_in};
use crate::resources::DatasourceEntry;

/// Lists the only folders in which to look for the programs.
pub const FOLDER_VARIABLE: &str = "TOOLWRIGHT_POSTGRES_BIN";

const USUAL_FOLDERS: [VersionedFolder; 9] = [
    ("/usr/lib/postgresql", "", "bin"),
    ("/usr", "pgsql", "bin"),
    ("/usr/lib", "postgresql", "bin"),
    ("/usr/libexec", "postgresql", ""),
    ("/usr/local", "pgsql", "bin"),
    ("/opt/homebrew/opt", "postgresql", "bin"),
    ("/usr/local/opt", "postgresql", "bin"),
    ("/opt/local/lib", "postgresql", "bin"),
    ("/Applications/Postgres.app/Contents/Versions", "", "bin"),
];

/// A running server. Dropping it removes all of it.
pub struct Throwaway {
    /// A connection to the database that has the schema.
    pub session: Session,
    /// The server.
    pub process: Process,
}

impl Throwaway {
    /// `None` if the machine has no PostgreSQL, or none of the datasource's `server_version`.
    pub fn start(datasource: &DatasourceEntry) -> Option<Result<Self, Diagnostic>> {
        if !cfg!(all(unix, feature = "postgres")) {
            return None;
        }
        let (mut first_fault, mut makeshift) = (None, None);
        for program in programs().suiting(datasource) {
            match Self::start_from(program, datasource) {
                Ok(mut server) => {
                    if partial_stand_ins(&mut *server.session.link).is_empty() {
                        return Some(Ok(server));
                    }
                    // A later installation may have the real extensions.
                    makeshift = makeshift.or(Some(server));
                }
                Err(Unapplied {
                    fault,
                    may_work_elsewhere: false,
                }) => return Some(makeshift.ok_or(fault)),
                Err(Unapplied { fault, .. }) => first_fault = first_fault.or(Some(fault)),
            }
        }
        if let Some(server) = makeshift {
            return Some(Ok(server));
        }
        let help = format!(
            "set {FOLDER_VARIABLE} to the programs of a PostgreSQL that can do this, or give `tools lock` a `--scratch-url`"
        );
        Some(Err(first_fault?.help(help)))
    }

    #[cfg(all(unix, feature = "postgres"))]
    fn start_from(program: &Path, datasource: &DatasourceEntry) -> Result<Self, Unapplied> {
        use super::migrate::Target;
        use super::socket::Socket;
        use crate::engine::server::process::Recipe;

        let recipe = Recipe {
            program,
            set_up: r#""$bin/initdb" -D data -U postgres -A trust -E UTF8 --no-locale -N"#,
            // It listens on no port, and a dump may lock thousands of tables in one transaction.
            serve: r#""$bin/postgres" -D data -k "$folder" -p 5432 -h '' -F -B 2048 -N 10 \
                -c autovacuum=off -c max_locks_per_transaction=4096 -c max_wal_senders=0 \
                -c dynamic_shared_memory_type=mmap -c log_min_messages=fatal -c log_min_error_statement=panic"#,
            // `QUIT` is the immediate shutdown, but a shell's background job ignores it until it has a handler.
            signals: "TERM QUIT",
        };
        let connect =
            |folder: &Path| Socket::connect(&folder.join(".s.PGSQL.5432"), "postgres", "postgres");
        let failed = |why: String| {
            let fault = Diagnostic::error(format!("cannot start `{}`: {why}", program.display()));
            Unapplied {
                fault: fault.at(&datasource.span),
                may_work_elsewhere: true,
            }
        };
        let (process, socket) =
            Process::start(&recipe, |folder| connect(folder).ok()).map_err(failed)?;
        Target {
            session: Session::new(socket),
            name: "postgres",
            owns_server: true,
        }
        .apply(datasource)?;
        let socket = connect(process.folder()).map_err(|error| failed(error.into_message()))?;
        Ok(Self {
            session: Session::new(socket),
            process,
        })
    }

    #[cfg(not(all(unix, feature = "postgres")))]
    fn start_from(_: &Path, _: &DatasourceEntry) -> Result<Self, Unapplied> {
        unreachable!("`start` has found that this build cannot")
    }
}

/// Each `postgres` that has an `initdb` beside it: by `PATH`, by `pg_config`, and then in the usual folders.
pub fn programs() -> Programs {
    let usual = || {
        let configured = Command::new("pg_config").arg("--bindir").output().ok();
        let configured =
            configured.map(|said| PathBuf::from(String::from_utf8_lossy(&said.stdout).trim()));
        configured
            .into_iter()
            .chain(USUAL_FOLDERS.into_iter().flat_map(versions_in))
            .collect()
    };
    let mut programs = Programs::find(Driver::Postgres, &["postgres"], FOLDER_VARIABLE, usual);
    programs
        .paths
        .retain(|program| program.with_file_name("initdb").is_file());
    programs
}
