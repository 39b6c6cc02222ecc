//! The tables that a statement writes, itself and by way of triggers, views and routines.

use std::collections::BTreeSet;

use toolwright_plan::policies::Name;
use toolwright_plan::{Driver, Piece, Statement};

use crate::engine::constraints::{ANY_TABLE, Constraint, Constraints};
use crate::sql::{access, lexer, reach};

/// What the words of one statement tell.
pub(super) struct Targets {
    tables: Vec<Name>,
    /// In lower case, the names that may be those of routines.
    called: Vec<String>,
}

/// In lower case, the names of all that a statement may write or run.
pub(super) struct WriteReach(BTreeSet<String>);

impl Targets {
    pub fn of(statement: &Statement, driver: Option<Driver>) -> Self {
        let mut text = String::new();
        write_words(&statement.pieces, &mut text);
        let tokens = lexer::tokens(&text, driver).unwrap_or_default();
        // The plan has the tables of every choice, but only where a lock may need them.
        let mut tables = statement.access.writes.clone();
        tables.extend(access::of(&tokens).access.writes);

        let is_call = tokens.first().is_some_and(|first| first.is("CALL"));
        let mut called = Vec::new();
        for (at, token) in tokens.iter().enumerate() {
            let has_arguments = tokens.get(at + 1).is_some_and(|next| next.is("("));
            if token.is_name() && (is_call || has_arguments) {
                called.push(reach::spelling(token).to_lowercase());
            }
        }
        Self { tables, called }
    }

    /// Whether the statement itself writes the table of `constraint`.
    pub fn writes(&self, constraint: &Constraint) -> bool {
        self.tables.iter().any(|table| {
            let is_in_schema = match (&table.schema, &constraint.id.schema) {
                (Some(written), Some(own)) => written == own,
                _ => !constraint.is_off_path,
            };
            is_in_schema && constraint.id.is_on(&table.name)
        })
    }

    pub fn reach(&self, catalog: &Constraints) -> WriteReach {
        let mut open = self.called.clone();
        open.retain(|name| catalog.leads_to.contains_key(name));
        open.extend(self.tables.iter().map(|table| table.name.to_lowercase()));
        let mut reached = BTreeSet::new();
        while let Some(name) = open.pop() {
            let next = catalog.leads_to.get(&name);
            if reached.insert(name) {
                open.extend(next.into_iter().flatten().cloned());
            }
        }
        WriteReach(reached)
    }
}

impl WriteReach {
    /// Whether it has the table of `constraint`.
    pub fn has(&self, constraint: &Constraint) -> bool {
        let table = constraint.id.table.as_deref().unwrap_or_default();
        self.0.contains(ANY_TABLE) || self.0.contains(&table.to_lowercase())
    }
}

/// Adds the SQL of `pieces` to `text`, with every fragment of each choice and without the parameters.
fn write_words(pieces: &[Piece], text: &mut String) {
    for piece in pieces {
        if let Piece::Text(words) = piece {
            text.push_str(words);
        } else if let Piece::Choice { fragments, .. } = piece {
            for fragment in fragments {
                write_words(fragment, text);
                text.push('\n');
            }
        } else {
            text.push(' ');
        }
    }
}
