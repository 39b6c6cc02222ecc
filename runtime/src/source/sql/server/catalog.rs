//! What the names in a statement stand for on the server. Its words cannot tell a view from a table.

use std::collections::{BTreeMap, BTreeSet};

use toolwright_plan::policies::Name;

use super::{Link, SqlDialect};

/// What a server says of one table or view. The default is a plain table.
#[derive(Clone, Default)]
pub(crate) struct Relation {
    /// What it is a view or a partition of.
    pub behind: Vec<Name>,
    /// Whether it is a view whose query we may not see.
    pub is_opaque: bool,
    /// Whether a locking clause may leave some of what is behind it unlocked.
    pub escapes_locks: bool,
    /// Whether a locking clause may take rows out of a result, as a policy for `UPDATE` does.
    pub hides_locked_rows: bool,
}

/// What a function or procedure of the application's does, as far as its words tell.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Routine {
    Reads,
    /// It writes or locks. What it reads on the way is then its own affair.
    Writes,
}

impl Routine {
    pub fn that_writes(writes: bool) -> Self {
        if writes { Self::Writes } else { Self::Reads }
    }
}

/// A relation together with all that is behind it.
#[derive(Default)]
pub(super) struct Resolved {
    /// In lower case, and without their schemas: to take two tables for one is the safe mistake.
    tables: BTreeSet<String>,
    is_opaque: bool,
    pub escapes_locks: bool,
    pub hides_locked_rows: bool,
}

impl Resolved {
    /// What a routine may use.
    pub fn any_table() -> Self {
        Self {
            is_opaque: true,
            ..Self::default()
        }
    }

    pub fn overlaps(&self, other: &Self) -> bool {
        self.is_opaque || other.is_opaque || !self.tables.is_disjoint(&other.tables)
    }
}

/// The answers that one transaction has had.
#[derive(Default)]
pub(super) struct Catalog {
    relations: BTreeMap<Name, Relation>,
    routines: BTreeMap<Name, Option<Routine>>,
}

impl Catalog {
    pub async fn resolve<D: SqlDialect>(
        &mut self,
        mut link: Link<'_, D>,
        name: &Name,
    ) -> sqlx::Result<Resolved> {
        let mut resolved = Resolved::default();
        let (mut waiting, mut seen) = (vec![name.clone()], BTreeSet::new());
        while let Some(name) = waiting.pop() {
            if !seen.insert(name.clone()) {
                continue;
            }
            if !self.relations.contains_key(&name) {
                self.relations
                    .insert(name.clone(), D::relation(link.reborrow(), &name).await?);
            }
            let relation = &self.relations[&name];
            resolved.tables.insert(name.name.to_lowercase());
            resolved.is_opaque |= relation.is_opaque;
            resolved.escapes_locks |= relation.escapes_locks;
            resolved.hides_locked_rows |= relation.hides_locked_rows;
            waiting.extend_from_slice(&relation.behind);
        }
        Ok(resolved)
    }

    /// `None` for what is built in, or uses no table.
    pub async fn routine<D: SqlDialect>(
        &mut self,
        link: Link<'_, D>,
        name: &Name,
    ) -> sqlx::Result<Option<Routine>> {
        if !self.routines.contains_key(name) {
            self.routines
                .insert(name.clone(), D::routine(link, name).await?);
        }
        Ok(self.routines[name])
    }
}
