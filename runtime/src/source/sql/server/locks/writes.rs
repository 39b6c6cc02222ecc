//! Judges whether a write could lose an update, given the reads that stayed unlocked.

use toolwright_plan::policies::Name;
use toolwright_plan::{Access, Change};

use super::{Locks, Protection, StoppedWrite, Unlocked, UnlockedRead};
use crate::source::sql::server::catalog::{Resolved, Routine};
use crate::source::sql::server::{Link, SqlDialect};

impl Locks {
    /// Looks for an unlocked read that this statement's write may have made wrong.
    pub(super) async fn find_lost_update<D: SqlDialect>(
        &mut self,
        mut link: Link<'_, D>,
        access: &Access,
    ) -> sqlx::Result<Option<StoppedWrite>> {
        if access.change.is_none() || self.protection == Some(Protection::Full) {
            return Ok(None);
        }
        let only_inserts = access.change == Some(Change::Insert);
        for index in 0..self.notes.len() {
            let read = self.notes[index].read.clone();
            let Some(written) = self.written_among(link.reborrow(), access, &read).await? else {
                continue;
            };
            let protection = self.protection(link.reborrow()).await?;
            // A parent row's lock helps only if a read, after waiting for it, sees the rows that its last holder
            // has added. Under a snapshot it does not.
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
                return Ok(Some(StoppedWrite {
                    read,
                    written: written.clone(),
                    lacks_parent_lock: parent_lock_helps,
                }));
            }
        }
        Ok(None)
    }

    /// The table or routine through which a statement may change what `read` would find.
    async fn written_among<'a, D: SqlDialect>(
        &mut self,
        mut link: Link<'_, D>,
        access: &'a Access,
        read: &UnlockedRead,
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

    /// The first of `routines` that may write.
    pub(super) async fn writer_among<'a, D: SqlDialect>(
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
