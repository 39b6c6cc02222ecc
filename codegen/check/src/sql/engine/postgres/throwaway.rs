//! Starts a PostgreSQL of our own from the machine's programs, with a datasource's `schema` in it.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use super::migrate::Unapplied;
use super::session::Session;
use crate::Diagnostic;
use crate::resources::DatasourceEntry;
use crate::sql::engine::server::process::{Process, find_programs, path_folders};

/// Names the one folder in which to look for the programs.
pub const FOLDER_VARIABLE: &str = "TOOLWRIGHT_POSTGRES_BIN";

/// Where packages put them: a folder, how the name of each version's folder in it starts, and the rest of the path.
const USUAL_FOLDERS: [(&str, &str, &str); 9] = [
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
    _process: Process,
}

impl Throwaway {
    /// `None` if the machine has no PostgreSQL.
    pub fn start(datasource: &DatasourceEntry) -> Option<Result<Self, Diagnostic>> {
        if !cfg!(all(unix, feature = "postgres")) {
            return None;
        }
        let mut first_fault = None;
        for program in programs() {
            match Self::start_from(&program, datasource) {
                Ok(server) => return Some(Ok(server)),
                Err(Unapplied { fault, may_work_elsewhere: false }) => return Some(Err(fault)),
                Err(Unapplied { fault, .. }) => first_fault = first_fault.or(Some(fault)),
            }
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
        use crate::sql::engine::server::process::Recipe;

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
        let connect = |folder: &Path| Socket::connect(&folder.join(".s.PGSQL.5432"), "postgres", "postgres");
        let failed = |why: String| {
            let fault = Diagnostic::error(format!("cannot start `{}`: {why}", program.display()));
            Unapplied { fault: fault.at(&datasource.span), may_work_elsewhere: true }
        };
        let (process, socket) = Process::start(&recipe, |folder| connect(folder).ok()).map_err(failed)?;
        Target { session: Session::new(socket), name: "postgres", owns_server: true }.apply(datasource)?;
        let socket = connect(process.folder()).map_err(|error| failed(error.into_message()))?;
        Ok(Self { session: Session::new(socket), _process: process })
    }

    #[cfg(not(all(unix, feature = "postgres")))]
    fn start_from(_: &Path, _: &DatasourceEntry) -> Result<Self, Unapplied> {
        unreachable!("`start` has found that this build cannot")
    }
}

/// Each `postgres` that has an `initdb` beside it: by `PATH`, by `pg_config`, and then in the usual folders.
fn programs() -> Vec<PathBuf> {
    let folders = match env::var_os(FOLDER_VARIABLE).filter(|folder| !folder.is_empty()) {
        Some(folder) => vec![folder.into()],
        None => {
            let configured = Command::new("pg_config").arg("--bindir").output().ok();
            let configured =
                configured.map(|said| PathBuf::from(String::from_utf8_lossy(&said.stdout).trim()));
            let usual = USUAL_FOLDERS.into_iter().flat_map(versions_in);
            path_folders().into_iter().chain(configured).chain(usual).collect()
        }
    };
    let mut programs = find_programs(&["postgres"], folders);
    programs.retain(|program| program.with_file_name("initdb").is_file());
    programs
}

/// The newest first.
fn versions_in((parent, prefix, rest): (&str, &str, &str)) -> Vec<PathBuf> {
    let entries = fs::read_dir(parent).into_iter().flatten().flatten();
    let mut names: Vec<_> = entries.filter_map(|entry| entry.file_name().into_string().ok()).collect();
    names.retain(|name| name.starts_with(prefix));
    names.sort_by_key(|name| {
        let major = name.split(|c: char| !c.is_ascii_digit()).find_map(|digits| digits.parse::<u32>().ok());
        std::cmp::Reverse(major)
    });
    names.into_iter().map(|name| Path::new(parent).join(name).join(rest)).collect()
}
