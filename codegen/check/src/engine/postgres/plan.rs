//! Has the server plan a statement, since it finds some faults only then.

use super::session::PostgresSession;
use crate::engine::server::{LinkError, Refusal};

/// A conflict target with no index, a join or a lock that cannot be done, and a relation that cannot be changed.
/// Planning can also fail for reasons of this session's, such as its privileges or a setting that it lacks.
const UNPLANNABLE: [&str; 3] = ["42P10", "0A000", "42809"];

/// Explains `sql` with a NULL for each of its `markers`.
pub(super) fn explain(
    session: &mut PostgresSession,
    sql: &str,
    markers: usize,
) -> Result<(), Refusal> {
    // Planning may call a stable function, which the transaction keeps from writing.
    let planned = session.in_transaction(|link| {
        // A plan for these very NULLs could fail where one for any arguments does not.
        link.execute("SET LOCAL plan_cache_mode = force_generic_plan")?;
        link.execute(&format!("PREPARE toolwright_plan AS {sql}"))?;
        let explain = format!(
            "SAVEPOINT s; EXPLAIN EXECUTE toolwright_plan{}",
            null_arguments(markers)
        );
        let explained = link.execute(&explain);
        link.execute("ROLLBACK TO s; DEALLOCATE toolwright_plan")?;
        Ok(explained)
    });
    match planned {
        Ok(Err(LinkError::Refused(error))) if UNPLANNABLE.contains(&error.code.as_str()) => {
            Err(Refusal::Invalid {
                message: error.message,
                offset: None,
                hint: None,
            })
        }
        Ok(Err(LinkError::Lost(why))) | Err(LinkError::Lost(why)) => Err(Refusal::Lost(why)),
        _ => Ok(()),
    }
}

/// The arguments of an `EXECUTE` that has NULL for each marker.
pub(super) fn null_arguments(markers: usize) -> String {
    if markers == 0 {
        String::new()
    } else {
        format!("({})", vec!["NULL"; markers].join(", "))
    }
}
