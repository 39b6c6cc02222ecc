//! Applies a datasource's `schema` on MySQL or MariaDB, and starts a throw-away one for that.

use std::path::{Path, PathBuf};

use sqlx::{AssertSqlSafe, Executor};
use toolwright_check::Diagnostic;
use toolwright_check::engine::mysql::definer;
use toolwright_check::engine::server::process::{Process, Recipe};
use toolwright_check::engine::server::programs::{Programs, VersionedFolder, versions_in};
use toolwright_check::engine::server::{Refusal, signed};
use toolwright_check::resources::DatasourceEntry;
use toolwright_check::sql::script::statements;
use toolwright_plan::Driver;

use super::connection::{Connection, cause, wait};
use super::mysql::Mysql;
use super::scratch::Answering;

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

/// These are about other databases, or about the whole server. No type of a column depends on them.
const NEVER_RUN: &str = "USE, CREATE DATABASE, CREATE OR REPLACE DATABASE, ALTER DATABASE, DROP DATABASE, \
    CREATE SCHEMA, CREATE OR REPLACE SCHEMA, ALTER SCHEMA, DROP SCHEMA, CREATE USER, CREATE OR REPLACE USER, ALTER USER, \
    RENAME USER, DROP USER, CREATE ROLE, DROP ROLE, GRANT, REVOKE, FLUSH, SET GLOBAL, SET PERSIST, SET PERSIST_ONLY, \
    SET PASSWORD, SET DEFAULT ROLE, SET SESSION SQL_LOG_BIN, CHANGE, RESET, INSTALL, UNINSTALL";

const OTHER_DATABASES: &str = "\
    SELECT CAST(SCHEMA_NAME AS CHAR) FROM information_schema.SCHEMATA
    WHERE SCHEMA_NAME NOT IN (DATABASE(), 'information_schema', 'performance_schema')";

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
pub fn programs() -> Programs {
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
pub fn throwaway(datasource: &DatasourceEntry) -> Option<Result<Answering, Diagnostic>> {
    let program = programs().suiting(datasource).next()?.to_owned();
    let recipe = Recipe {
        program: &program,
        set_up: SET_UP,
        serve: SERVE,
        signals: "KILL",
    };
    let connect = |folder: &Path| {
        let socket = folder.join("socket");
        let url = format!(
            "mysql://root@localhost/mysql?ssl-mode=disabled&socket={}",
            socket.display()
        );
        socket.exists().then(|| Connection::open(&url).ok())?
    };
    let failed = |why| {
        Diagnostic::error(format!("cannot start `{}`: {why}", program.display()))
            .at(&datasource.span)
    };
    Some(
        Process::start(&recipe, connect)
            .map_err(failed)
            .and_then(|(process, mut connection)| {
                if let Connection::Mysql(server) = &mut connection {
                    apply(server, "toolwright", datasource)?;
                }
                Ok(Answering::Connected(connection, Some(process)))
            }),
    )
}

/// Makes the database `name`, applies the schema, and leaves `server` using it.
pub fn apply(
    server: &mut Mysql,
    name: &str,
    datasource: &DatasourceEntry,
) -> Result<(), Diagnostic> {
    let failed = |error| {
        Diagnostic::error(format!("cannot make a database: {}", cause(&error))).at(&datasource.span)
    };
    let create = format!(
        "CREATE DATABASE {name} CHARACTER SET utf8mb4; USE {name}; SET @toolwright_mode = @@sql_mode"
    );
    wait(server.connection.execute(AssertSqlSafe(create))).map_err(failed)?;
    let others: Vec<String> =
        wait(sqlx::query_scalar(OTHER_DATABASES).fetch_all(&mut server.connection))
            .map_err(failed)?;
    for placed in &datasource.scripts {
        for statement in statements(placed, Driver::Mysql)?
            .iter()
            .filter(|statement| !statement.starts_with(NEVER_RUN))
        {
            let Some(sql) = definer::runnable(statement) else {
                continue;
            };
            let is_other = |(_, qualifier): &(usize, &str)| {
                others
                    .iter()
                    .any(|other| other.eq_ignore_ascii_case(qualifier))
            };
            if let Some((offset, other)) = statement.qualifiers().find(is_other) {
                let message = format!(
                    "`{other}` is another database of the server, which a schema must leave alone"
                );
                return Err(statement.fault(
                    message,
                    Some(offset),
                    Some("name the table alone".to_owned()),
                ));
            }
            if let Err(error) = wait(server.connection.execute(AssertSqlSafe(sql.as_str()))) {
                return Err(match server.refusal(&sql, error) {
                    Refusal::Invalid {
                        message,
                        offset,
                        hint,
                    } => statement.fault(signed(message, server), offset, hint),
                    Refusal::Lost(why) => {
                        statement.fault(format!("the server failed here: {why}"), None, None)
                    }
                });
            }
        }
    }
    // A tool's statement is read as a call's would be, whatever the scripts have set.
    let restore = "UNLOCK TABLES; COMMIT; SET NAMES utf8mb4; SET sql_mode = @toolwright_mode";
    wait(server.connection.execute(restore))
        .map(drop)
        .map_err(failed)
}
