//! Applies migrations, or the output of `mysqldump`, to a new database.

use toolwright_plan::Driver;

use super::definer;
use super::refusal::refusal;
use super::session::MysqlSession;
use crate::Diagnostic;
use crate::engine::server::LinkError;
use crate::resources::DatasourceEntry;
use crate::sql::script::{ScriptStatement, statements};

/// These are about other databases, or about the whole server. No type of a column depends on them.
const NEVER_RUN: &str = "USE, CREATE DATABASE, CREATE OR REPLACE DATABASE, ALTER DATABASE, DROP DATABASE, \
    CREATE SCHEMA, CREATE OR REPLACE SCHEMA, ALTER SCHEMA, DROP SCHEMA, CREATE USER, CREATE OR REPLACE USER, ALTER USER, \
    RENAME USER, DROP USER, CREATE ROLE, DROP ROLE, GRANT, REVOKE, FLUSH, SET GLOBAL, SET PERSIST, SET PERSIST_ONLY, \
    SET PASSWORD, SET DEFAULT ROLE, SET SESSION SQL_LOG_BIN, CHANGE, RESET, INSTALL, UNINSTALL";

const OTHER_DATABASES: &str = "\
    SELECT CAST(SCHEMA_NAME AS CHAR) FROM information_schema.SCHEMATA
    WHERE SCHEMA_NAME NOT IN (DATABASE(), 'information_schema', 'performance_schema')";

/// Makes the database `name`, applies the datasource's `schema`, and leaves `session` using it.
pub(super) fn apply(
    session: &mut MysqlSession,
    name: &str,
    datasource: &DatasourceEntry,
) -> Result<(), Diagnostic> {
    let failed = |error: LinkError| {
        Diagnostic::error(format!("cannot make a database: {}", error.into_message()))
            .at(&datasource.span)
    };
    let create = format!(
        "CREATE DATABASE {name} CHARACTER SET utf8mb4; USE {name}; SET @toolwright_mode = @@sql_mode"
    );
    session.link.execute(&create).map_err(failed)?;
    let other_databases = session.texts(OTHER_DATABASES, &[]).map_err(failed)?;
    for placed in &datasource.scripts {
        for statement in statements(placed, Driver::Mysql)? {
            run(session, &statement, &other_databases)?;
        }
    }
    // A tool's statement is read as a call's would be, whatever the scripts have set.
    let restore = "UNLOCK TABLES; COMMIT; SET NAMES utf8mb4; SET sql_mode = @toolwright_mode";
    session.link.execute(restore).map_err(failed)
}

fn run(
    session: &mut MysqlSession,
    statement: &ScriptStatement,
    other_databases: &[String],
) -> Result<(), Diagnostic> {
    if statement.starts_with(NEVER_RUN) {
        return Ok(());
    }
    let Some(sql) = definer::runnable(statement) else {
        return Ok(());
    };
    for (offset, qualifier) in statement.qualifiers() {
        let is_other = |other: &String| other.eq_ignore_ascii_case(qualifier);
        if other_databases.iter().any(is_other) {
            let message = format!(
                "`{qualifier}` is another database of the server, which a schema must leave alone"
            );
            let help = "name the table alone".to_owned();
            return Err(statement.fault(message, Some(offset), Some(help)));
        }
    }
    match session.link.execute(&sql) {
        Ok(()) => Ok(()),
        Err(error) => Err(refusal(session, &sql, error).in_script(statement, session)),
    }
}
