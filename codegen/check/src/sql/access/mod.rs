//! The tables that a statement reads, locks and writes, as far as its words tell.
//!
//! No database is asked, so the answer is the same for a statement that is not checked.

mod scan;
#[cfg(test)]
mod tests;

use toolwright_plan::policies::Name;
use toolwright_plan::{Access, Change, Reading};

use self::scan::Select;
use super::control::{self, Control};
use super::lexer::Token;
use super::{reach, verb};

/// How one statement uses tables.
#[derive(Default)]
pub struct TableUse {
    /// What it reads, locks and writes. `feeds_write` is not set, because that depends on the whole tool.
    pub access: Access,
    /// The byte at which each query without a lock could take a locking clause, in order.
    pub lock_places: Vec<(usize, Reading)>,
    /// Whether what it writes depends on what it reads itself, as in `SET n = (SELECT n ..) + 1`.
    pub feeds_itself: bool,
}

/// What the statement with these tokens reads and writes.
pub fn of(tokens: &[Token]) -> TableUse {
    let uses_no_rows = |first: &Token| first.is_any("SHOW EXPLAIN REFRESH SET");
    if tokens.first().is_none_or(uses_no_rows) {
        return TableUse::default();
    }
    if Control::of(tokens) == Some(Control::LockTable) {
        return TableUse {
            access: table_lock(tokens),
            ..TableUse::default()
        };
    }
    let (queries, access) = scan::run(tokens);
    let mut found = TableUse {
        access,
        ..TableUse::default()
    };
    found.access.minds_new_rows |= queries.len() > 1;
    for query in queries {
        found.add(query);
    }
    found.lock_places.sort_by_key(|(end, _)| *end);
    found.feeds_itself |= adds_to_locked(&found.access, &found.access);
    // Within a write, the words cannot tell the application's functions from the many that are built in.
    if found.access.writes.is_empty() {
        found.access.routines = routines(tokens);
    }
    found
}

/// What a `LOCK TABLE` holds. A mode that lets another writer in counts for nothing.
fn table_lock(tokens: &[Token]) -> Access {
    let mut access = Access::default();
    if control::is_exclusive(tokens) {
        access.locks = true;
        for table in control::locked_tables(tokens) {
            if !table.is_only {
                access.locked_tables.push(reach::path(table.name).0);
            }
        }
    }
    access
}

impl TableUse {
    /// Sorts the tables of `query` into those that it locks and those that it only reads.
    fn add(&mut self, query: Select) {
        let mut reading = query.reading;
        let mut unlocked = Vec::new();
        for table in query.tables {
            let is_locked = query.locked.as_ref().is_some_and(|names| {
                names.is_empty() || names.contains(&table.alias) || names.contains(&table.name.name)
            });
            if is_locked {
                self.access.locked.push(table.name);
            } else {
                unlocked.push(table.name);
            }
        }
        if query.locked.is_some() {
            self.access.minds_new_rows |= reading != Reading::Rows;
            // The statement's author has chosen what to lock here.
            reading = Reading::Unlockable;
        }
        if !unlocked.is_empty() && reading != Reading::Unlockable {
            match query.end {
                Some(end) => self.lock_places.push((end, reading)),
                None => reading = Reading::Unlockable,
            }
        }
        // A table of another name may be a view of the written one, so any read counts where a value is overwritten.
        let overwrites = self.access.change > Some(Change::Insert) && !query.is_filter;
        for name in unlocked {
            let is_written = self
                .access
                .writes
                .iter()
                .any(|table| table.name == name.name);
            self.feeds_itself |= is_written || overwrites;
            self.access.reads.push((name, reading));
        }
    }
}

/// Whether `writer` inserts into a table whose rows `reader` has locked. The lock holds no row that is yet to come.
pub fn adds_to_locked(reader: &Access, writer: &Access) -> bool {
    reader
        .locked
        .iter()
        .any(|locked| writer.inserts.iter().any(|table| table.name == locked.name))
}

/// The functions and procedures that are called, but for keywords and the common functions that use no table.
fn routines(tokens: &[Token]) -> Vec<Name> {
    let mut names = Vec::new();
    for (at, token) in tokens.iter().enumerate() {
        let follows = |words| at > 0 && tokens[at - 1].is_any(words);
        if !token.is_name() || follows(". ::") {
            continue;
        }
        let (name, length) = reach::path(&tokens[at..]);
        let has_arguments = tokens.get(at + length).is_some_and(|next| next.is("("));
        if (has_arguments || follows("CALL")) && !verb::is_harmless(&name.name) {
            names.push(name);
        }
    }
    names
}
