//! Keeps updates from being lost in a transaction that is not serializable: the application's, or a flow's.
//!
//! A query locks its rows where it can. Where it cannot, that is noted, and a later write to the same table is stopped.
//! A lock holds only the rows that were found, so the same goes for an insert that could have changed the result.

use std::collections::BTreeSet;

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
    /// A write fails if its row has changed since the first read. Rows that others add stay unseen.
    #[cfg_attr(not(feature = "postgres"), allow(dead_code))]
    Snapshot,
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
    notes: Vec<Note>,
    /// The number of the flow's current call.
    pub call: usize,
    /// Whether a statement has asked for an exclusive lock, such as that of a parent row.
    pub has_own_lock: bool,
    /// The tables that are locked as a whole.
    tables: Vec<Name>,
    /// Set if the last error was that of a write which could have lost an update.
    stopped: Option<Stopped>,
}

/// A read that a later write may make wrong, and the calls that have made it.
struct Note {
    read: Read,
    calls: BTreeSet<usize>,
}

#[derive(Clone, PartialEq)]
struct Read {
    what: Unlocked,
    /// Whether it came after a lock that the author asked for, which is taken to keep others from inserting.
    is_covered: bool,
    /// How many of [`Locks::tables`] were locked by then.
    tables: usize,
}

/// A write that could have lost an update.
#[derive(Clone)]
pub(super) struct Stopped {
    read: Read,
    written: Name,
    /// Whether it would have been let through, had an earlier step locked a parent row.
    pub lacks_parent_lock: bool,
}

#[derive(Clone, PartialEq)]
enum Unlocked {
    Table(Name),
    /// The rows that a query found are locked, but another may appear where it found none.
    Gaps(Name),
    Routine(Name),
}

impl Unlocked {
    fn name(&self) -> &Name {
        let (Self::Table(name) | Self::Gaps(name) | Self::Routine(name)) = self;
        name
    }
}

impl Locks {
    /// For one call in the application's transaction.
    pub fn of_call(protection: Protection) -> Self {
        Self {
            protection: Some(protection),
            ..Self::default()
        }
    }

    /// Even a serializable flow locks, so that it meets a conflict before its Rust code has seen the value.
    pub fn of_flow(may_write: bool, is_serializable: bool) -> Self {
        let protection = is_serializable.then_some(Protection::Full);
        Self {
            follows_results: true,
            skips_locking: !may_write,
            protection,
            ..Self::default()
        }
    }

    /// Locks each read from now on. If that is new, it gives the state with which to make the earlier reads again.
    pub fn start_locking(&mut self) -> Option<Self> {
        let was_skipping = std::mem::take(&mut self.skips_locking);
        was_skipping.then(|| Self::of_flow(true, self.protection == Some(Protection::Full)))
    }

    pub fn take_stopped_write(&mut self) -> Option<Stopped> {
        self.stopped.take()
    }

    /// Locks the tables of a stopped write, whose call has been undone. Gives the earlier calls whose reads must
    /// now be made again, or `None` if no lock was to be had.
    pub async fn lock_tables<D: Dialect>(
        &mut self,
        mut link: Link<'_, D>,
        stopped: Stopped,
    ) -> sqlx::Result<Option<BTreeSet<usize>>> {
        // At a stricter level, a read that is made again would see the same old snapshot.
        if self.protection != Some(Protection::LockedRows) {
            return Ok(None);
        }
        let mut calls = BTreeSet::from([self.call]);
        calls.extend(
            self.notes
                .iter()
                .filter(|note| note.read == stopped.read)
                .flat_map(|note| &note.calls),
        );
        // Those calls cannot be compared again after the write, so all that they read is locked now.
        let mut names = BTreeSet::from([stopped.written]);
        for note in self
            .notes
            .iter_mut()
            .filter(|note| !note.calls.is_disjoint(&calls))
        {
            names.insert(note.read.what.name().clone());
            note.calls.retain(|call| !calls.contains(call));
        }
        self.notes.retain(|note| !note.calls.is_empty());
        for name in names {
            if !self.tables.contains(&name) && D::lock_table(link.reborrow(), &name).await? {
                self.tables.push(name);
            }
        }
        calls.remove(&self.call);
        Ok((self.tables.len() > stopped.read.tables).then_some(calls))
    }

    /// Whether a call can be made twice, since none of its statements or their routines write.
    pub async fn only_reads<D: Dialect>(
        &mut self,
        mut link: Link<'_, D>,
        request: &Request,
    ) -> sqlx::Result<bool> {
        let alone = std::slice::from_ref(&request.statement);
        for statement in request
            .transaction
            .as_ref()
            .map_or(alone, |own| &own.statements)
        {
            let access = &statement.sql.access;
            if !access.writes.is_empty()
                || self
                    .writer_among(link.reborrow(), &access.routines)
                    .await?
                    .is_some()
            {
                return Ok(false);
            }
        }
        Ok(true)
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
        self.stopped = self.endangered(link, access).await?;
        if let Some(Stopped { read, written, .. }) = &self.stopped {
            let (name, written) = (&read.what.name().name, &written.name);
            let why = match read.what {
                Unlocked::Gaps(_) => "whose lock does not keep others from adding rows",
                _ => "that could not be locked",
            };
            return Err(Error::failed(format_args!(
                "it writes `{written}` after a read of `{name}` {why}, and so could lose an update"
            ))
            .into());
        }
        self.has_own_lock |= access.locks;
        Ok(result)
    }

    fn note(&mut self, what: Unlocked) {
        let read = Read {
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

    /// The read without a lock that a statement's write may have made wrong, if there is one.
    async fn endangered<D: Dialect>(
        &mut self,
        mut link: Link<'_, D>,
        access: &Access,
    ) -> sqlx::Result<Option<Stopped>> {
        if access.change.is_none() || self.protection == Some(Protection::Full) {
            return Ok(None);
        }
        let only_inserts = access.change == Some(Change::Insert);
        for index in 0..self.notes.len() {
            let read = self.notes[index].read.clone();
            let Some(written) = self.written_among(link.reborrow(), access, &read).await? else {
                continue;
            };
            let protection = match self.protection {
                Some(known) => known,
                None => *self
                    .protection
                    .insert(D::protection(link.connection).await?),
            };
            // Only at this level does a read after the wait for a lock see what the last holder has added.
            let parent_lock_helps = only_inserts && protection == Protection::LockedRows;
            let is_safe = match protection {
                Protection::Full => true,
                Protection::Snapshot => {
                    access.change == Some(Change::Upsert) || !access.inserts.contains(written)
                }
                Protection::LockedRanges => matches!(read.what, Unlocked::Gaps(_)),
                Protection::LockedRows => parent_lock_helps && read.is_covered,
            };
            if !is_safe {
                return Ok(Some(Stopped {
                    read,
                    written: written.clone(),
                    lacks_parent_lock: parent_lock_helps,
                }));
            }
        }
        Ok(None)
    }

    /// The table or routine through which a statement may change what `read` would find.
    async fn written_among<'a, D: Dialect>(
        &mut self,
        mut link: Link<'_, D>,
        access: &'a Access,
        read: &Read,
    ) -> sqlx::Result<Option<&'a Name>> {
        let (tables, routines) = match read.what {
            Unlocked::Gaps(_) => (&access.inserts, &[][..]),
            Unlocked::Table(_) | Unlocked::Routine(_) => (&access.writes, &access.routines[..]),
        };
        let (name, locked) = (read.what.name(), &self.tables[..read.tables]);
        if (tables.is_empty() && routines.is_empty()) || locked.contains(name) {
            return Ok(None);
        }
        let resolved = match read.what {
            Unlocked::Table(_) | Unlocked::Gaps(_) => {
                self.catalog.resolve(link.reborrow(), name).await?
            }
            Unlocked::Routine(_) => match self.catalog.routine(link.reborrow(), name).await? {
                Some(Routine::Reads) => Resolved::any_table(),
                Some(Routine::Writes) | None => return Ok(None),
            },
        };
        for table in tables.iter().filter(|table| !locked.contains(table)) {
            if self
                .catalog
                .resolve(link.reborrow(), table)
                .await?
                .overlaps(&resolved)
            {
                return Ok(Some(table));
            }
        }
        self.writer_among(link, routines).await
    }

    async fn writer_among<'a, D: Dialect>(
        &mut self,
        mut link: Link<'_, D>,
        routines: &'a [Name],
    ) -> sqlx::Result<Option<&'a Name>> {
        for routine in routines {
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

/// If the cause is another, the statement fails again without the clause.
fn may_be_due_to_lock<D: Dialect>(error: &sqlx::Error) -> bool {
    let code = error
        .as_database_error()
        .and_then(|refusal| refusal.code())
        .unwrap_or_default();
    // The classes of what is not supported, and of wrong syntax or a lack of rights.
    code.starts_with("0A")
        || code.starts_with("42")
        || Refusal::of::<D>(error).kind() == ErrorKind::Denied
}
