//! Keeps updates from being lost in a transaction that is not serializable: the application's, or a flow's.
//!
//! A query locks its rows where it can. Where it cannot, that is noted, and a later write to the same table is stopped.

use toolwright_plan::policies::Name;
use toolwright_plan::{Access, Change, Reading, Returns};

use super::catalog::{Catalog, Resolved, Routine};
use super::{Dialect, Fault, Link, MOST_VALUES, Mode, Refusal, steps};
use crate::source::sql::Request;
use crate::value::Datum;
use crate::{Error, ErrorKind, Result};

/// What a transaction's isolation does for its reads.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Protection {
    /// Only a row that it locks stays as it was read.
    LockedRows,
    /// A lock also keeps others from adding a row that the query would have found.
    #[cfg_attr(not(feature = "mysql"), allow(dead_code))]
    LockedRanges,
    /// No update can be lost.
    Full,
}

/// What one transaction has read without a lock.
#[derive(Default)]
pub(super) struct Locks {
    /// Whether any result may come back in a later write, as in a flow.
    follows_results: bool,
    skips_locking: bool,
    /// Whether the current call's reads are left as they are, since its `isolation` asks for less.
    pub ignores_reads: bool,
    /// `None` until it matters, since the server must be asked.
    protection: Option<Protection>,
    catalog: Catalog,
    unlocked: Vec<Unlocked>,
    allows_inserts: bool,
    /// Whether the last error was that of a write which could have lost an update.
    has_stopped_write: bool,
}

#[derive(Clone, PartialEq)]
enum Unlocked {
    Table(Name),
    /// The rows that a query found are locked, but another may appear where it found none.
    Gaps(Name),
    Routine(Name),
}

impl Locks {
    /// For one call in the application's transaction.
    pub fn of_call(protection: Protection) -> Self {
        Self { protection: Some(protection), ..Self::default() }
    }

    /// Even a serializable flow locks, so that it meets a conflict before its Rust code has seen the value.
    pub fn of_flow(may_write: bool, is_serializable: bool) -> Self {
        let protection = is_serializable.then_some(Protection::Full);
        Self { follows_results: true, skips_locking: !may_write, protection, ..Self::default() }
    }

    /// Locks each read from now on. If that is new, it gives the state with which to make the earlier reads again.
    pub fn start_locking(&mut self) -> Option<Self> {
        let was_skipping = std::mem::take(&mut self.skips_locking);
        was_skipping.then(|| Self::of_flow(true, self.protection == Some(Protection::Full)))
    }

    pub fn take_stopped_write(&mut self) -> bool {
        std::mem::take(&mut self.has_stopped_write)
    }

    /// Runs one statement. After an error the caller must undo it, since a write is judged once it has run.
    pub async fn execute<D: Dialect>(
        &mut self,
        mut link: Link<'_, D>,
        request: &Request,
    ) -> Result<Datum, Fault> {
        let statement = &request.statement.sql;
        let (access, gives_rows) = (&statement.access, statement.returns != Returns::Affected);
        let may_feed_write = access.feeds_write || (self.follows_results && gives_rows);
        let result = if may_feed_write && !self.ignores_reads {
            self.read(link.reborrow(), request).await?
        } else {
            steps::execute(link.reborrow(), request, Mode::Write).await?
        }?;
        if let Some((read, written)) = self.endangered(link, access).await? {
            self.has_stopped_write = true;
            return Err(Error::failed(format_args!(
                "it writes `{written}` after a read of `{read}` that could not be locked, and so could lose an update"
            ))
            .into());
        }
        // An insert overwrites nothing, so it is left to a lock that the author has taken, such as that of a parent
        // row. It is also left alone once a flow knows a generated id, which another transaction would not repeat.
        self.allows_inserts |=
            access.locks || (self.follows_results && gives_rows && !access.writes.is_empty());
        Ok(result)
    }

    fn note(&mut self, unlocked: Unlocked) {
        if !self.unlocked.contains(&unlocked) {
            self.unlocked.push(unlocked);
        }
    }

    /// Runs a statement whose reads matter, and notes those that stay without a lock.
    async fn read<D: Dialect>(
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

        // Where the lock may change the result, a query runs both ways. A write cannot.
        let can_lock = !lockable.is_empty() && (!may_hide_rows || access.change.is_none());
        let locked = if can_lock { run_locking(link.reborrow(), request).await? } else { None };
        let (result, is_locked) = match locked {
            Some(locked) if !may_hide_rows => (locked, true),
            locked => {
                let plain = steps::execute(link, request, Mode::Write).await?;
                let is_same = locked.is_some_and(|locked| locked.as_ref().ok() == plain.as_ref().ok());
                (plain, is_same)
            }
        };

        let has_its_row = matches!(statement.returns, Returns::One | Returns::Optional)
            && access.reads.iter().all(|(_, reading)| *reading == Reading::Rows)
            && access.writes.is_empty()
            && !access.has_subquery
            && result.as_ref().is_ok_and(|row| *row != Datum::Null);
        for table in lockable {
            if !is_locked {
                self.note(Unlocked::Table(table.clone()));
            } else if !has_its_row {
                self.note(Unlocked::Gaps(table.clone()));
            }
        }
        Ok(result)
    }

    /// What was read without a lock and what is now written, if they may be the same table.
    async fn endangered<D: Dialect>(
        &mut self,
        mut link: Link<'_, D>,
        access: &Access,
    ) -> sqlx::Result<Option<(String, String)>> {
        let Some(change) = access.change else { return Ok(None) };
        if self.protection == Some(Protection::Full) || (change == Change::Insert && self.allows_inserts) {
            return Ok(None);
        }
        for unlocked in self.unlocked.clone() {
            let (name, read) = match &unlocked {
                // Any other write would not find the new row's key free, or was not meant for that row.
                Unlocked::Gaps(_) if change != Change::Upsert => continue,
                Unlocked::Table(name) | Unlocked::Gaps(name) => {
                    (name, self.catalog.resolve(link.reborrow(), name).await?)
                }
                Unlocked::Routine(name) => match self.catalog.routine(link.reborrow(), name).await? {
                    Some(Routine::Reads) => (name, Resolved::any_table()),
                    Some(Routine::Writes) | None => continue,
                },
            };
            let Some(written) = self.written_among(link.reborrow(), access, &read).await? else { continue };
            let protection = match self.protection {
                Some(known) => known,
                None => *self.protection.insert(D::protection(link.connection).await?),
            };
            match (protection, &unlocked) {
                (Protection::Full, _) | (Protection::LockedRanges, Unlocked::Gaps(_)) => {}
                _ => return Ok(Some((name.name.clone(), written.name.clone()))),
            }
        }
        Ok(None)
    }

    /// The table or routine through which a statement may write what is behind `read`.
    async fn written_among<'a, D: Dialect>(
        &mut self,
        mut link: Link<'_, D>,
        access: &'a Access,
        read: &Resolved,
    ) -> sqlx::Result<Option<&'a Name>> {
        for table in &access.writes {
            if self.catalog.resolve(link.reborrow(), table).await?.overlaps(read) {
                return Ok(Some(table));
            }
        }
        for routine in &access.routines {
            if self.catalog.routine(link.reborrow(), routine).await? == Some(Routine::Writes) {
                return Ok(Some(routine));
            }
        }
        Ok(None)
    }
}

/// Runs the statement with locking clauses. `None` if the server does not take them, as from a role that may only read.
async fn run_locking<D: Dialect>(
    mut link: Link<'_, D>,
    request: &Request,
) -> Result<Option<Result<Datum>>, Fault> {
    let rendered = request.render_locking(D::DRIVER, MOST_VALUES, D::locking_clause)?;
    D::control(link.connection, "SAVEPOINT toolwright_lock").await?;
    let result = match D::execute(link.reborrow(), request, &rendered, Mode::Write).await {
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

/// If the cause is another, the statement fails again without the clause.
fn may_be_due_to_lock<D: Dialect>(error: &sqlx::Error) -> bool {
    let code = error.as_database_error().and_then(|refusal| refusal.code()).unwrap_or_default();
    // The classes of what is not supported, and of wrong syntax or a lack of rights.
    code.starts_with("0A") || code.starts_with("42") || Refusal::of::<D>(error).kind() == ErrorKind::Denied
}
