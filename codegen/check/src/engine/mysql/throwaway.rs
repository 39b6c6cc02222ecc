//! Starts a MariaDB or MySQL of our own from the machine's programs, with a datasource's `schema` in it.

use std::path::{Path, PathBuf};

use toolwright_plan::Driver;

use super::migrate;
use super::session::MysqlSession;
use crate::Diagnostic;
use crate::engine::server::process::{Process, Recipe};
use crate::engine::server::programs::{Programs, VersionedFolder, versions_in};
use crate::engine::server::{Dialer, LiveServer};
use crate::resources::DatasourceEntry;

/// Lists the only folders in which to look for the server's program.
const FOLDER_VARIABLE: &str = "TOOLWRIGHT_MYSQL_BIN";

const USUAL_FOLDERS: [&str; 4] = [
    "/usr/sbin",
    "/usr/libexec",
    "/usr/local/mysql/bin",
    "/opt/homebrew/bin",
];

/// Homebrew keeps each major but the newest off `PATH`.
const VERSIONED_FOLDERS: [VersionedFolder; 4] = [
    ("/opt/homebrew/opt", "mariadb@", "bin"),
    ("/opt/homebrew/opt", "mysql@", "bin"),
    ("/usr/local/opt", "mariadb@", "bin"),
    ("/usr/local/opt", "mysql@", "bin"),
];

/// MariaDB sets its folder up with a script, and MySQL by itself.
const SET_UP: &str = r#"
    if "$server" --version | grep -q MariaDB; then
        PATH=$bin/../bin:$bin/../scripts:$PATH
        mariadb-install-db --no-defaults --datadir="$folder/data" --innodb-log-file-size=8M \
            --auth-root-authentication-method=normal --skip-test-db
    else
        "$server" --no-defaults --datadir="$folder/data" --initialize-insecure
    fi"#;

const SERVE: &str = r#""$server" --no-defaults --datadir="$folder/data" --tmpdir="$folder" --socket="$folder/socket" \
    --pid-file="$folder/pid" --skip-networking --loose-mysqlx=off --skip-log-bin --innodb-flush-log-at-trx-commit=0 \
    --loose-innodb-log-file-size=8M --character-set-server=utf8mb4"#;

/// The machine's MariaDB and MySQL servers.
pub(super) fn programs() -> Programs {
    let usual = || {
        let versioned = VERSIONED_FOLDERS.into_iter().flat_map(versions_in);
        USUAL_FOLDERS
            .map(PathBuf::from)
            .into_iter()
            .chain(versioned)
            .collect()
    };
    Programs::find(
        Driver::Mysql,
        &["mariadbd", "mysqld"],
        FOLDER_VARIABLE,
        usual,
    )
}

/// `None` if the machine has neither server, or none of the datasource's `server_version`.
pub(super) fn start(
    datasource: &DatasourceEntry,
    dialer: &dyn Dialer,
) -> Option<Result<LiveServer, Diagnostic>> {
    let programs = programs();
    let program = programs.suiting(datasource).next()?;
    Some(start_from(program, datasource, dialer))
}

fn start_from(
    program: &Path,
    datasource: &DatasourceEntry,
    dialer: &dyn Dialer,
) -> Result<LiveServer, Diagnostic> {
    let recipe = Recipe {
        program,
        set_up: SET_UP,
        serve: SERVE,
        signals: "KILL",
    };
    let connect = |folder: &Path| {
        let socket = folder.join("socket");
        if !socket.exists() {
            return None;
        }
        let url = format!(
            "mysql://root@localhost/mysql?ssl-mode=disabled&socket={}",
            socket.display()
        );
        dialer.mysql(&url).ok()
    };
    let failed = |why| {
        Diagnostic::error(format!("cannot start `{}`: {why}", program.display()))
            .at(&datasource.span)
    };
    let (process, link) = Process::start(&recipe, connect).map_err(failed)?;
    let mut session = MysqlSession::new(link);
    migrate::apply(&mut session, "toolwright", datasource)?;
    Ok(LiveServer::new(session, Some(process)))
}
