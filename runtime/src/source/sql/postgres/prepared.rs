//! The statements that a connection has prepared, with the limit on rows that goes around each.
//!
//! sqlx keeps them too, but to ask it takes the whole text, and costs about as much as to decode a row.

use std::collections::BTreeMap;

use sqlx::postgres::PgStatement;
use sqlx::{Connection, Postgres};

use crate::source::sql::server::Link;

/// How many statements sqlx keeps by default.
const CAPACITY: usize = 100;

/// Whether sqlx is sure to have dropped no statement. It would prepare that one again with the types that we remember,
/// which a column may have outgrown.
pub(super) fn are_all_kept(link: &Link<'_, Postgres>) -> bool {
    link.config.has_default_cache && link.connection.cached_statements_size() < CAPACITY
}

/// What keeps a server from sending more rows than a call takes. The protocol cannot stop a result short.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Limit {
    None,
    Rows(u64),
    /// The same in a session that we have made read-only. If a function has undone that, the limit is negative,
    /// which the server refuses before it works out any row.
    RowsIfReadOnly(u64),
}

impl Limit {
    pub fn around(self, sql: &str) -> String {
        if self == Self::None {
            return sql.to_owned();
        }
        format!("SELECT * FROM ({sql}) AS toolwright_rows{}", self.clause())
    }

    /// What ends the outer query, with a space before it.
    pub fn clause(self) -> String {
        match self {
            Self::None => String::new(),
            Self::Rows(rows) => format!(" LIMIT {rows}"),
            Self::RowsIfReadOnly(rows) => format!(
                " LIMIT CASE pg_catalog.current_setting('transaction_read_only') WHEN 'on' THEN {rows} ELSE -1 END"
            ),
        }
    }
}

/// By the text inside the limit.
#[derive(Default)]
pub(super) struct Prepared(BTreeMap<String, (Limit, PgStatement)>);

impl Prepared {
    pub fn get(&self, sql: &str, limit: Limit) -> Option<&PgStatement> {
        self.0
            .get(sql)
            .filter(|(own, _)| *own == limit)
            .map(|(_, statement)| statement)
    }

    pub fn insert(&mut self, sql: &str, limit: Limit, statement: PgStatement) {
        self.0.insert(sql.to_owned(), (limit, statement));
    }

    pub fn clear(&mut self) {
        self.0.clear();
    }
}
