//! Runs a query with a locking clause where it can take one, and notes what stays unlocked.

use std::collections::BTreeSet;

use toolwright_plan::{Reading, Returns};

use super::{Locks, Note, Unlocked, UnlockedRead};
use crate::source::sql::Request;
use crate::source::sql::server::{Fault, Link, MOST_VALUES, Mode, Refusal, SqlDialect, steps};
use crate::value::Datum;
use crate::{ErrorKind, Result};

impl Locks {
    fn note(&mut self, what: Unlocked) {
        let read = UnlockedRead {
            what,
            is_covered: self.has_own_lock,
            tables: self.tables.len(),
        };
        match self.notes.iter_mut().find(|note| note.read == read) {
            Some(note) => note.calls.extend([self.call]),
            None => self.notes.push(Note {
                read,
                calls: BTreeSet::from([self.call]),
            }),
        }
    }

    /// Runs a statement whose reads matter, and notes those that stay without a lock.
    pub(super) async fn read<D: SqlDialect>(
        &mut self,
        mut link: Link<'_, D>,
        request: &Request,
    ) -> Result<Result<Datum>, Fault> {
        let statement = &request.statement.sql;
        let access = &statement.access;
        for routine in &access.routines {
            self.note(Unlocked::Routine(routine.clone()));
        }
        let (mut lockable, mut may_hide_rows) = (Vec::new(), false);
        for (table, reading) in &access.reads {
            if self.skips_locking || D::locking_clause(*reading).is_none() {
                self.note(Unlocked::Table(table.clone()));
                continue;
            }
            let resolved = self.catalog.resolve(link.reborrow(), table).await?;
            if resolved.escapes_locks {
                self.note(Unlocked::Table(table.clone()));
            }
            may_hide_rows |= resolved.hides_locked_rows;
            lockable.push(table);
        }

        // A locking clause can hide rows. A query then runs with and without it, and the results are compared.
        // A write cannot run twice, so it goes without the clause.
        let can_lock = !lockable.is_empty() && (!may_hide_rows || access.change.is_none());
        let locked = if can_lock {
            run_locking(link.reborrow(), request).await?
        } else {
            None
        };
        let (result, is_locked) = match locked {
            Some(locked) if !may_hide_rows => (locked, true),
            locked => {
                let plain = steps::execute(link, request, Mode::Write).await?;
                let is_same =
                    locked.is_some_and(|locked| locked.as_ref().ok() == plain.as_ref().ok());
                (plain, is_same)
            }
        };

        let has_its_row = matches!(statement.returns, Returns::One | Returns::Optional)
            && access
                .reads
                .iter()
                .all(|(_, reading)| *reading <= Reading::Shared)
            && access.writes.is_empty()
            && !access.minds_new_rows
            && result.as_ref().is_ok_and(|row| *row != Datum::Null);
        if !is_locked {
            for table in lockable.drain(..) {
                self.note(Unlocked::Table(table.clone()));
            }
        }
        if !has_its_row {
            for table in lockable.into_iter().chain(&access.locked) {
                self.note(Unlocked::Gaps(table.clone()));
            }
        }
        Ok(result)
    }
}

/// Runs the statement with locking clauses. `None` if the server does not take them, as from a role that may only read.
async fn run_locking<D: SqlDialect>(
    mut link: Link<'_, D>,
    request: &Request,
) -> Result<Option<Result<Datum>>, Fault> {
    let rendered = request.render_locking(D::DRIVER, MOST_VALUES, D::locking_clause)?;
    D::control(link.connection, "SAVEPOINT toolwright_lock").await?;
    let mut executed = D::execute(link.reborrow(), request, &rendered, Mode::Write).await;
    // Types that were out of date are no reason to go without the lock.
    if matches!(executed, Err(Fault::Stale(_))) {
        D::control(link.connection, "ROLLBACK TO SAVEPOINT toolwright_lock").await?;
        executed = D::execute(link.reborrow(), request, &rendered, Mode::Write).await;
    }
    let result = match executed {
        Ok(gathered) => Some(gathered.result),
        Err(Fault::Driver(error) | Fault::Stale(error)) if may_be_due_to_lock::<D>(&error) => {
            D::control(link.connection, "ROLLBACK TO SAVEPOINT toolwright_lock").await?;
            None
        }
        Err(fault) => return Err(fault),
    };
    D::control(link.connection, "RELEASE SAVEPOINT toolwright_lock").await?;
    Ok(result)
}

/// Whether the server may have refused the locking clause. If it had another reason, the statement will fail again
/// without the clause.
fn may_be_due_to_lock<D: SqlDialect>(error: &sqlx::Error) -> bool {
    let code = error
        .as_database_error()
        .and_then(|refusal| refusal.code())
        .unwrap_or_default();
    // The classes of what is not supported, and of wrong syntax or a lack of rights.
    code.starts_with("0A")
        || code.starts_with("42")
        || Refusal::of::<D>(error).kind() == ErrorKind::Denied
}
