//! Starts a PostgreSQL of our own from the machine's programs, with a datasource's `schema` in it.

use std::path::{Path, PathBuf};
use std::process::Command;

use toolwright_plan::Driver;

use super::migrate::Unapplied;
use super::session::PostgresSession;
use super::supabase::partial_stand_ins;
use crate::Diagnostic;
use crate::engine::server::LiveServer;
use crate::engine::server::process::Process;
use crate::engine::server::programs::{Programs, VersionedFolder, versions_in};
use crate::resources::DatasourceEntry;

/// Lists the only folders in which to look for the programs.
const FOLDER_VARIABLE: &str = "TOOLWRIGHT_POSTGRES_BIN";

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

/// Tries each installation in turn, since one may lack an extension that a migration creates.
///
/// `None` if the machine has no PostgreSQL, or none of the datasource's `server_version`.
pub(super) fn start(datasource: &DatasourceEntry) -> Option<Result<LiveServer, Diagnostic>> {
    if !cfg!(all(unix, feature = "postgres")) {
        return None;
    }
    let mut first_fault = None;
    // The first server that took the schema, but only with stand-ins for some extensions.
    let mut makeshift = None;
    for program in programs().suiting(datasource) {
        match start_from(program, datasource) {
            Ok((mut session, process)) => {
                let is_complete = partial_stand_ins(&mut *session.link).is_empty();
                let server = LiveServer::new(session, Some(process));
                if is_complete {
                    return Some(Ok(server));
                }
                makeshift = makeshift.or(Some(server));
            }
            Err(unapplied) if unapplied.may_work_elsewhere => {
                first_fault = first_fault.or(Some(unapplied.fault));
            }
            Err(unapplied) => return Some(makeshift.ok_or(unapplied.fault)),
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

/// What to install so that a build can start one. `None` if the generator was built without the feature for that.
pub(super) fn advice(datasource: &DatasourceEntry) -> Option<String> {
    if !cfg!(feature = "postgres") {
        return None;
    }
    let any = "install PostgreSQL's server programs (`initdb` and `postgres` were not found)";
    let of_version = programs().how_to_install(datasource);
    Some(of_version.unwrap_or_else(|| any.to_owned()))
}

#[cfg(all(unix, feature = "postgres"))]
fn start_from(
    program: &Path,
    datasource: &DatasourceEntry,
) -> Result<(PostgresSession, Process), Unapplied> {
    use super::migrate::Migrator;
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
    Migrator {
        session: PostgresSession::new(Box::new(socket)),
        database: "postgres",
        owns_server: true,
    }
    .apply(datasource)?;
    let socket = connect(process.folder()).map_err(|error| failed(error.into_message()))?;
    Ok((PostgresSession::new(Box::new(socket)), process))
}

#[cfg(not(all(unix, feature = "postgres")))]
fn start_from(_: &Path, _: &DatasourceEntry) -> Result<(PostgresSession, Process), Unapplied> {
    unreachable!("`start` has found that this build cannot")
}

/// Each `postgres` that has an `initdb` beside it: by `PATH`, by `pg_config`, and then in the usual folders.
pub(super) fn programs() -> Programs {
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
