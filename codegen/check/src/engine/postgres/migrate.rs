//! Applies migrations, or the output of `pg_dump`, to an empty database.

use toolwright_plan::Driver;

use super::convert::quoted;
use super::link::{LinkError, ServerError};
use super::search_path::{self, SearchPath};
use super::session::Session;
use super::supabase::{self, Remedy};
use crate::Diagnostic;
use crate::engine::server::{Refusal, Server, signed};
use crate::resources::DatasourceEntry;
use crate::sql::script::{ScriptStatement, statements};

/// These are about other databases, or reach outside the server. No type of a column depends on them.
const NEVER_RUN: &str = "CREATE DATABASE, DROP DATABASE, ALTER SYSTEM, CREATE TABLESPACE, ALTER TABLESPACE, \
    DROP TABLESPACE, CREATE SUBSCRIPTION, ALTER SUBSCRIPTION, DROP SUBSCRIPTION, COMMENT ON SUBSCRIPTION";

/// Roles belong to the whole server, so these would outlast a scratch database.
const ABOUT_ROLES: &str = "CREATE ROLE, ALTER ROLE, DROP ROLE, CREATE USER, ALTER USER, DROP USER, CREATE GROUP, \
    ALTER GROUP, DROP GROUP, COMMENT ON ROLE, REASSIGN OWNED, DROP OWNED";

/// What cannot be done inside a transaction, or not in the one that added an enum's label.
const NEEDS_COMMIT: [&str; 3] = ["25001", "2D000", "55P04"];
const UNDEFINED_DATABASE: &str = "3D000";
const NO_PRIVILEGE: &str = "42501";

/// Why the scripts could not be applied.
pub struct Unapplied {
    /// The error, at its place in a script.
    pub fault: Diagnostic,
    /// Whether another installation of PostgreSQL might have what this one lacks, such as an extension.
    pub may_work_elsewhere: bool,
}

impl From<Diagnostic> for Unapplied {
    fn from(fault: Diagnostic) -> Self {
        Self {
            fault,
            may_work_elsewhere: false,
        }
    }
}

/// The database that is being filled.
pub struct Target<'a> {
    /// A connection to it. Take a new one afterwards, since a script may have changed the database's settings.
    pub session: Session,
    /// Its name.
    pub name: &'a str,
    /// Whether the whole server is ours, to be thrown away.
    pub owns_server: bool,
}

impl Target<'_> {
    /// Runs each of the datasource's scripts in a transaction, as migration tools do.
    pub fn apply(mut self, datasource: &DatasourceEntry) -> Result<(), Unapplied> {
        // A refusal names the version, which cannot be asked for in a transaction that has failed.
        self.session.version();
        let failed = |why| {
            Diagnostic::error(format!("cannot set `search_path`: {why}")).at(&datasource.span)
        };
        let mut path = SearchPath::new(datasource, &mut self.session).map_err(failed)?;
        let is_supabase = datasource.has_supabase_stand_ins();
        for placed in &datasource.scripts {
            let statements = statements(placed, Driver::Postgres)?;
            let Some(last) = statements.last() else {
                continue;
            };
            let reset = self
                .session
                .link
                .execute("RESET SESSION AUTHORIZATION; RESET ALL");
            reset.map_err(|error| self.fault(&statements[0], error))?;
            path.begin(placed, &mut self.session).map_err(failed)?;
            path.refuse_guess(placed, &statements)?;
            self.session
                .link
                .execute("BEGIN")
                .map_err(|error| self.fault(&statements[0], error))?;
            let has_savepoints = statements
                .iter()
                .any(|statement| statement.starts_with("SAVEPOINT"));
            for statement in &statements {
                self.run(statement, has_savepoints, is_supabase)
                    .map_err(|error| self.fault(statement, error))?;
            }
            self.session
                .link
                .execute("COMMIT")
                .map_err(|error| self.fault(last, error))?;
            path.end(placed, &mut self.session).map_err(failed)?;
        }
        Ok(
            search_path::keep_for_calls(datasource, self.name, &mut self.session)
                .map_err(failed)?,
        )
    }

    fn run(
        &mut self,
        statement: &ScriptStatement,
        has_savepoints: bool,
        is_supabase: bool,
    ) -> Result<(), LinkError> {
        let link = &mut self.session.link;
        let gives_role = statement.starts_with("GRANT, REVOKE") && !statement.has("ON");
        let is_shared =
            gives_role || statement.starts_with(ABOUT_ROLES) || statement.has("ON DATABASE");
        if statement.starts_with(NEVER_RUN) || (is_shared && !self.owns_server) {
            return Ok(());
        }
        if statement.starts_with("ALTER DATABASE") && !statement.has("SET SEARCH_PATH") {
            return Ok(());
        }
        if statement.starts_with("BEGIN, START TRANSACTION, COMMIT, END") {
            return link.execute("COMMIT; BEGIN");
        }
        if statement.starts_with("ROLLBACK, ABORT") && !statement.has("TO") {
            return link.execute("ROLLBACK; BEGIN");
        }
        if statement.starts_with("SAVEPOINT, RELEASE, ROLLBACK") {
            return link.execute(statement.text());
        }
        if let Some(data) = statement.data {
            return link.copy_in(statement.text(), data);
        }
        let sql = match statement.starts_with("ALTER DATABASE") {
            true => statement.renamed(2, &quoted(self.name)),
            false => statement.text().to_owned(),
        };
        link.execute("SAVEPOINT toolwright")?;
        while let Err(error) = link.execute(&sql) {
            let LinkError::Refused(refusal) = &error else {
                return Err(error);
            };
            link.execute("ROLLBACK TO toolwright")?;
            match missing_role(refusal) {
                _ if NEEDS_COMMIT.contains(&refusal.code.as_str()) => {
                    link.execute("COMMIT")?;
                    return link.execute(&sql).and_then(|()| link.execute("BEGIN"));
                }
                // A dump names roles that it does not make.
                Some(role) if self.owns_server => {
                    link.execute(&format!(
                        "CREATE ROLE {}; SAVEPOINT toolwright",
                        quoted(role)
                    ))
                    .map_err(|_| error)?;
                }
                Some(_) if is_about_access(statement) => break,
                None if is_about_access(statement)
                    && matches!(&*refusal.code, UNDEFINED_DATABASE | NO_PRIVILEGE) =>
                {
                    break;
                }
                _ if is_supabase => match supabase::remedy(&mut **link, statement, refusal)? {
                    Remedy::GoOn => break,
                    Remedy::TryAgain => link.execute("SAVEPOINT toolwright")?,
                    Remedy::None => return Err(error),
                },
                _ => return Err(error),
            }
        }
        // Releasing ours would release a later one of the script's.
        if has_savepoints {
            Ok(())
        } else {
            link.execute("RELEASE toolwright")
        }
    }

    fn fault(&mut self, statement: &ScriptStatement, error: LinkError) -> Unapplied {
        let may_work_elsewhere = statement.starts_with("CREATE EXTENSION")
            || matches!(&error, LinkError::Refused(refusal) if supabase::blame(&mut *self.session.link, refusal).is_some());
        let fault = match self.session.refusal(statement.text(), error) {
            Refusal::Invalid {
                message,
                offset,
                hint,
            } => statement.fault(signed(message, &mut self.session), offset, hint),
            Refusal::Lost(why) => {
                statement.fault(format!("the server failed here: {why}"), None, None)
            }
        };
        Unapplied {
            fault,
            may_work_elsewhere,
        }
    }
}

fn missing_role(error: &ServerError) -> Option<&str> {
    error
        .message
        .strip_prefix("role \"")?
        .strip_suffix("\" does not exist")
}

/// Whether it only says who owns a thing or may use it.
fn is_about_access(statement: &ScriptStatement) -> bool {
    const STARTS: &str = "GRANT, REVOKE, ALTER DEFAULT PRIVILEGES, CREATE POLICY, ALTER POLICY, SET ROLE, \
        SET SESSION AUTHORIZATION, COMMENT ON";
    statement.starts_with(STARTS) || statement.has("OWNER TO")
}
