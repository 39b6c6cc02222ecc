//! Keeps updates from being lost in a transaction that is not serializable: the application's, or a flow's.
//!
//! A query locks its rows where it can. Where it cannot, that is noted, and a later write to the same table is stopped.
//! A lock holds only the rows that were found, so the same goes for an insert that could have changed the result.

mod reads;
mod writes;

use std::collections::BTreeSet;

use toolwright_plan::policies::Name;
use toolwright_plan::{Isolation, Returns};

use super::catalog::Catalog;
use super::{Fault, Link, Mode, SqlDialect, steps};
use crate::source::sql::Request;
use crate::value::Datum;
use crate::{Error, Result};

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

impl Protection {
    pub(super) fn at<D: SqlDialect>(isolation: Option<Isolation>) -> Self {
        match isolation {
            Some(Isolation::Serializable) => Self::Full,
            Some(Isolation::RepeatableRead) => D::REPEATABLE_READ,
            Some(Isolation::ReadCommitted) | None => Self::LockedRows,
        }
    }
}

/// Locks one transaction's reads, and remembers those that could not be locked.
#[derive(Default)]
pub(super) struct Locks {
    /// Whether any result may come back in a later write, as in a flow.
    follows_results: bool,
    skips_locking: bool,
    /// Whether the current call's reads are left as they are, since its `isolation` asks for less.
    pub ignores_reads: bool,
    /// What the isolation protects. It is `None` until that matters, since the server must be asked.
    protection: Option<Protection>,
    catalog: Catalog,
    notes: Vec<Note>,
    /// The number of the flow's current call.
    pub call: usize,
    /// Whether a statement has asked for an exclusive lock, such as that of a parent row.
    has_own_lock: bool,
    /// The tables that are locked as a whole.
    tables: Vec<Name>,
    /// Set if the last error was that of a write which could have lost an update.
    stopped: Option<StoppedWrite>,
}

/// What [`Locks::held`] gives.
#[derive(Clone, Copy)]
pub(super) struct HeldLocks {
    has_own_lock: bool,
    tables: usize,
}

/// A read that a later write may make wrong, and the calls that have made it.
struct Note {
    read: UnlockedRead,
    calls: BTreeSet<usize>,
}

#[derive(Clone, PartialEq)]
struct UnlockedRead {
    what: Unlocked,
    /// Whether it came after a lock that the author asked for, which is taken to keep others from inserting.
    is_covered: bool,
    /// How many of [`Locks::tables`] were locked by then.
    tables: usize,
}

/// A write that could have lost an update.
#[derive(Clone)]
pub(super) struct StoppedWrite {
    read: UnlockedRead,
    written: Name,
    /// Whether it would have been let through, had an earlier step locked a parent row.
    pub lacks_parent_lock: bool,
}

/// What a read has left without a lock.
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
    /// The locks of one call in the application's transaction.
    pub fn of_call(protection: Protection) -> Self {
        Self {
            protection: Some(protection),
            ..Self::default()
        }
    }

    /// The locks of a flow's transaction.
    ///
    /// Even a serializable flow locks, so that it meets a conflict before its Rust code has seen the value.
    pub fn of_flow(may_write: bool, protection: Option<Protection>) -> Self {
        Self {
            follows_results: true,
            skips_locking: !may_write,
            protection,
            ..Self::default()
        }
    }

    /// Locks each read from now on.
    ///
    /// If reads were not locked so far, it returns fresh locks under which to repeat them.
    pub fn start_locking(&mut self) -> Option<Self> {
        if !self.skips_locking {
            return None;
        }
        self.skips_locking = false;
        Some(Self::of_flow(true, self.protection))
    }

    pub fn take_stopped_write(&mut self) -> Option<StoppedWrite> {
        self.stopped.take()
    }

    /// Locks the tables of a stopped write, whose call has been undone. Gives the earlier calls whose reads must
    /// now be made again, or `None` if no lock was to be had.
    pub async fn lock_tables<D: SqlDialect>(
        &mut self,
        mut link: Link<'_, D>,
        stopped: StoppedWrite,
    ) -> sqlx::Result<Option<BTreeSet<usize>>> {
        // At a stricter level, a read that is made again would see the same old snapshot.
        if self.protection != Some(Protection::LockedRows) {
            return Ok(None);
        }
        let mut calls = BTreeSet::from([self.call]);
        for note in &self.notes {
            if note.read == stopped.read {
                calls.extend(&note.calls);
            }
        }
        // Those calls cannot be compared again after the write, so all that they read is locked now.
        let mut names = BTreeSet::from([stopped.written]);
        for note in &mut self.notes {
            if note.calls.is_disjoint(&calls) {
                continue;
            }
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
    pub async fn only_reads<D: SqlDialect>(
        &mut self,
        mut link: Link<'_, D>,
        request: &Request,
    ) -> sqlx::Result<bool> {
        let statements = match &request.transaction {
            Some(transaction) => &transaction.statements[..],
            None => std::slice::from_ref(&request.statement),
        };
        for statement in statements {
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
    pub async fn execute<D: SqlDialect>(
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
        self.stopped = self.find_lost_update(link.reborrow(), access).await?;
        if let Some(StoppedWrite { read, written, .. }) = &self.stopped {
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
        // At a stricter level, a read may see a snapshot from before the wait for the lock.
        if !access.locked_tables.is_empty()
            && self.protection(link).await? == Protection::LockedRows
        {
            self.tables.extend(access.locked_tables.iter().cloned());
        }
        Ok(result)
    }

    /// What the transaction's isolation protects. The server is asked once.
    async fn protection<D: SqlDialect>(&mut self, link: Link<'_, D>) -> sqlx::Result<Protection> {
        match self.protection {
            Some(known) => Ok(known),
            None => Ok(*self
                .protection
                .insert(D::protection(link.connection).await?)),
        }
    }

    /// The locks that are held now, before a call that may be undone.
    pub fn held(&self) -> HeldLocks {
        HeldLocks {
            has_own_lock: self.has_own_lock,
            tables: self.tables.len(),
        }
    }

    /// Forgets the locks that were taken since `held`. To undo a call frees them.
    pub fn release_to(&mut self, held: HeldLocks) {
        self.has_own_lock = held.has_own_lock;
        self.tables.truncate(held.tables);
        for note in &mut self.notes {
            note.read.tables = note.read.tables.min(held.tables);
        }
    }
}
