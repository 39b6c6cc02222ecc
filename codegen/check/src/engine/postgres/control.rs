//! Has the server look up what a `LOCK TABLE` or a `SET CONSTRAINTS` names, which it does only when it runs one.

use toolwright_plan::Driver;

use super::refusal::refusal;
use super::session::PostgresSession;
use crate::engine::server::{LinkError, Refusal};
use crate::report::suggest::did_you_mean;
use crate::sql::control::{Control, locked_tables};
use crate::sql::lexer::tokens;
use crate::sql::outline::extent;

const NO_PRIVILEGE: &str = "42501";
const UNDEFINED_OBJECT: &str = "42704";

const DEFERRABLE: &str = "SELECT conname::text FROM pg_constraint WHERE condeferrable ORDER BY 1";

/// Runs a harmless form of `sql` in a transaction that is undone, if it is one of the two.
pub(super) fn check_names(session: &mut PostgresSession, sql: &str) -> Result<(), Refusal> {
    let tokens = tokens(sql, Some(Driver::Postgres)).unwrap_or_default();
    let mut trials = Vec::new();
    match Control::of(&tokens) {
        None => {}
        Some(Control::SetConstraints) => trials.push(sql.to_owned()),
        Some(Control::LockTable) => {
            for table in locked_tables(&tokens) {
                let name = &sql[extent(table.name).unwrap_or_default()];
                // To prepare a query of the table takes this lock too.
                trials.push(format!("LOCK TABLE {name} IN ACCESS SHARE MODE"));
            }
        }
    }
    for trial in trials {
        match session.in_transaction(|link| link.execute(&trial)) {
            Ok(()) => {}
            // A call may well have another role.
            Err(LinkError::Refused(error)) if error.code == NO_PRIVILEGE => {}
            Err(LinkError::Refused(error)) if error.code == UNDEFINED_OBJECT => {
                let known = session.texts(DEFERRABLE, &[])?;
                let name = error.message.split('"').nth(1).unwrap_or_default();
                return Err(Refusal::Invalid {
                    hint: did_you_mean(name, known.iter().map(String::as_str)),
                    message: error.message,
                    offset: None,
                });
            }
            Err(error) => return Err(refusal(session, &trial, error)),
        }
    }
    Ok(())
}
