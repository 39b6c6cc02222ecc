//! The tables that a statement reads, locks and writes, as far as its words tell.
//!
//! No database is asked, so the answer is the same for a statement that is not checked.

use toolwright_plan::policies::Name;
use toolwright_plan::{Access, Change, Reading};

use crate::sql::lexer::{Class, Token};
use crate::sql::{reach, verb};

/// The words that end a list of tables.
const AFTER_TABLES: &str = "WHERE GROUP HAVING WINDOW ORDER LIMIT OFFSET FETCH FOR SET VALUES WHEN";
/// The words that may stand between a keyword and its table.
const MODIFIERS: &str =
    "INTO ONLY LATERAL IGNORE LOW_PRIORITY HIGH_PRIORITY DELAYED QUICK OR TABLE";
/// The aggregates whose names do not end in `agg`. One that is missing here shows when the server refuses the lock.
const AGGREGATES: &str =
    "COUNT SUM AVG MIN MAX EVERY BOOL_AND BOOL_OR BIT_AND BIT_OR STDDEV VARIANCE GROUP_CONCAT";
/// The functions that take an exclusive lock of the application's own.
const LOCKING_FUNCTIONS: &str = "PG_ADVISORY_LOCK PG_ADVISORY_XACT_LOCK PG_TRY_ADVISORY_LOCK PG_TRY_ADVISORY_XACT_LOCK GET_LOCK";

/// What one statement's words tell.
#[derive(Default)]
pub struct Found {
    /// All of it but `feeds_write`, which depends on the whole tool.
    pub access: Access,
    /// The byte at which each query without a lock could take a locking clause, in order.
    pub lock_places: Vec<(usize, Reading)>,
    /// Whether it writes on the strength of what it reads itself, as in `SET n = (SELECT n ..) + 1`.
    pub feeds_itself: bool,
}

/// A table that is read.
struct Table {
    name: Name,
    /// What a locking clause would call it.
    alias: String,
}

/// One `SELECT`, without its subqueries. The tables of an `UPDATE .. FROM` count as one too.
struct Query {
    tables: Vec<Table>,
    reading: Reading,
    /// Set if it has an exclusive locking clause: the names after `OF`, where none means all.
    locked: Option<Vec<String>>,
    /// Whether it only helps a write to pick its rows.
    is_filter: bool,
    /// The byte after its last token. A statement that is not checked may lack a closing parenthesis.
    end: Option<usize>,
}

/// What a name would be, if one came next.
#[derive(Clone, Copy, PartialEq)]
enum Slot {
    Read,
    Written,
}

/// The state inside one pair of parentheses, or outside all.
#[derive(Default)]
struct Level {
    /// The last of `SELECT`, `UPDATE` and their like at this level. Without one, `FROM` is that of `extract(..)`.
    verb: Option<String>,
    /// The query that the tokens here belong to, which may have begun further out.
    query: Option<usize>,
    /// Set within a list of tables.
    list: Option<Slot>,
    is_filter: bool,
    has_union: bool,
    /// The common tables that are declared here, and the one whose body is being read.
    common: Vec<String>,
    declaring: Option<String>,
}

struct Scan<'t, 'a> {
    tokens: &'t [Token<'a>],
    level: Level,
    outer: Vec<Level>,
    expects: Option<Slot>,
    queries: Vec<Query>,
    access: Access,
}

/// What the statement with these tokens reads and writes.
pub fn of(tokens: &[Token]) -> Found {
    if tokens
        .first()
        .is_none_or(|first| first.is_any("SHOW EXPLAIN REFRESH"))
    {
        return Found::default();
    }
    let mut scan = Scan {
        tokens,
        level: Level::default(),
        outer: Vec::new(),
        expects: None,
        queries: Vec::new(),
        access: Access::default(),
    };
    for at in 0..tokens.len() {
        scan.token(at);
    }
    scan.end_query(tokens.len());
    scan.finish()
}

impl Scan<'_, '_> {
    fn is_at(&self, at: usize, words: &str) -> bool {
        self.tokens.get(at).is_some_and(|token| token.is_any(words))
    }

    fn follows(&self, at: usize, words: &str) -> bool {
        at > 0 && self.is_at(at - 1, words)
    }

    fn token(&mut self, at: usize) {
        let (token, expects) = (self.tokens[at], self.expects.take());
        // After a dot or `AS`, even a reserved word is a name.
        let is_plain_name =
            self.follows(at, ".") || (self.follows(at, "AS") && !token.is_any("SELECT"));
        let is_table = (token.is_name() || token.class == Class::Choice)
            && !token.is_any("SELECT WITH VALUES DUAL")
            && !(token.is("TABLE") && expects == Some(Slot::Read));
        if token.is("(") {
            self.open(at, expects);
        } else if token.is(")") {
            self.close(at);
        } else if token.is(",") {
            self.expects = self.level.list;
        } else if let Some(slot) = expects.filter(|_| is_table) {
            // SQLite has `UPDATE OR REPLACE t`.
            if token.is_any(MODIFIERS) || self.follows(at, "OR") {
                self.expects = expects;
            } else {
                self.table(at, slot);
            }
        } else if token.class == Class::Word && !is_plain_name {
            self.verb(at);
            self.clause(at);
        }
    }

    fn open(&mut self, at: usize, expects: Option<Slot>) {
        self.level.declaring = self.common_table_before(at);
        let inner = Level {
            query: self.level.query,
            // As in `FROM (a JOIN b)`.
            list: expects,
            is_filter: self.level.is_filter,
            ..Level::default()
        };
        self.outer.push(std::mem::replace(&mut self.level, inner));
        self.expects = expects;
    }

    fn close(&mut self, at: usize) {
        self.end_query(at);
        self.level = self.outer.pop().unwrap_or_default();
        // Only now does the name hide a table's. In a recursive body it counts as a table, which does no harm.
        self.level.common.extend(self.level.declaring.take());
    }

    /// The name in `name [(columns)] AS [[NOT] MATERIALIZED]`, if that stands before the parenthesis at `at`.
    fn common_table_before(&self, mut at: usize) -> Option<String> {
        while self.follows(at, "NOT MATERIALIZED") {
            at -= 1;
        }
        if !self.follows(at, "AS") {
            return None;
        }
        at -= 1;
        if self.follows(at, ")") {
            at = self.tokens[..at].iter().rposition(|token| token.is("("))?;
        }
        self.tokens[..at].last().map(reach::spelling)
    }

    fn table(&mut self, at: usize, slot: Slot) {
        let (name, length) = reach::path(&self.tokens[at..]);
        let after = at + length;
        if slot == Slot::Written {
            // MySQL's `UPDATE t a JOIN t b` takes values from other rows of the table that it writes.
            if self.access.writes.contains(&name) && self.follows(at, "JOIN ,") {
                self.begin_query(Reading::Unlockable);
                self.read(Table {
                    alias: name.name.clone(),
                    name: name.clone(),
                });
            }
            if matches!(
                self.level.verb.as_deref(),
                Some("INSERT" | "REPLACE" | "MERGE")
            ) {
                self.access.inserts.push(name.clone());
            }
            self.access.writes.push(name);
            return;
        }
        let declares = |level: &Level| level.common.contains(&name.name);
        let is_common =
            name.schema.is_none() && (declares(&self.level) || self.outer.iter().any(declares));
        if !self.is_at(after, "(") && !is_common {
            let alias = self
                .tokens
                .get(after + usize::from(self.is_at(after, "AS")));
            self.read(Table {
                name,
                alias: alias.map(reach::spelling).unwrap_or_default(),
            });
        }
    }

    fn read(&mut self, table: Table) {
        if let Some(query) = self.query() {
            query.tables.push(table);
        }
    }

    fn query(&mut self) -> Option<&mut Query> {
        self.queries.get_mut(self.level.query?)
    }

    fn begin_query(&mut self, reading: Reading) {
        let reading = if self.level.has_union {
            Reading::Unlockable
        } else {
            reading
        };
        let is_filter = self.level.is_filter;
        self.level.query = Some(self.queries.len());
        self.queries.push(Query {
            tables: Vec::new(),
            reading,
            locked: None,
            is_filter,
            end: None,
        });
    }

    /// Ends the query of this level, if it has one of its own, before the token at `at`.
    fn end_query(&mut self, at: usize) {
        let end = self.tokens[..at].last().map_or(0, |last| last.range().end);
        if self.level.verb.take().is_some()
            && let Some(query) = self.query()
        {
            query.end = Some(end);
        }
        (self.level.query, self.level.list) = (None, None);
    }

    fn change(&mut self, change: Change) {
        self.access.change = self.access.change.max(Some(change));
    }

    /// Takes a word that starts a query or a write.
    fn verb(&mut self, at: usize) {
        let token = self.tokens[at];
        // `replace(..)` is a function, and `delete` can be a column's name.
        let starts_write = self.level.verb.is_none()
            && (at == 0 || self.follows(at, "( )"))
            && self
                .tokens
                .get(at + 1)
                .is_some_and(|next| next.is_name() || next.class == Class::Choice);
        match token.text.to_ascii_uppercase().as_str() {
            "SELECT" => {
                self.begin_query(Reading::Rows);
                self.level.list = None;
            }
            "TABLE" => {
                self.begin_query(Reading::Unlockable);
                self.expects = Some(Slot::Read);
            }
            "INSERT" if starts_write => self.begin_write(Change::Insert, None),
            "REPLACE" | "MERGE" if starts_write => self.begin_write(Change::Upsert, None),
            "UPDATE" | "TRUNCATE" if starts_write => {
                self.begin_write(Change::Update, Some(Slot::Written))
            }
            "DELETE" if starts_write => {
                self.begin_write(Change::Update, None);
                // Its tables come after `FROM`.
                self.expects = None;
            }
            "UPDATE"
                if self.follows(at, "DO")
                    || (self.follows(at, "KEY") && self.follows(at - 1, "DUPLICATE")) =>
            {
                return self.change(Change::Upsert);
            }
            _ => return,
        }
        self.level.verb = Some(token.text.to_ascii_uppercase());
    }

    fn begin_write(&mut self, change: Change, list: Option<Slot>) {
        self.change(change);
        (self.level.query, self.level.list, self.expects) = (None, list, Some(Slot::Written));
    }

    /// Takes a word within a query or a write.
    fn clause(&mut self, at: usize) {
        let token = self.tokens[at];
        let verb = self.level.verb.clone().unwrap_or_default();
        if token.is_any("UNION INTERSECT EXCEPT") {
            if !verb.is_empty() {
                self.demote(Reading::Unlockable);
            }
            self.end_query(at);
            self.level.has_union = true;
        } else if token.is("RETURNING")
            || (token.is("ON") && self.is_at(at + 1, "CONFLICT DUPLICATE"))
        {
            // Within a function's parentheses, `RETURNING` names a type.
            if !verb.is_empty() {
                self.end_query(at);
            }
        } else if token.is("FROM") && !verb.is_empty() && !self.follows(at, "DISTINCT") {
            if verb == "UPDATE" {
                self.begin_query(Reading::Unlockable);
            }
            self.begin_list(if verb == "DELETE" {
                Slot::Written
            } else {
                Slot::Read
            });
        } else if token.is("USING")
            && matches!(verb.as_str(), "DELETE" | "MERGE")
            && !self.lists_columns(at + 1)
        {
            self.begin_query(Reading::Unlockable);
            self.begin_list(Slot::Read);
        } else if token.is_any("JOIN STRAIGHT_JOIN") {
            if self.follows(at, "LEFT RIGHT FULL OUTER") {
                self.demote(Reading::Combined);
            }
            self.expects = self.level.list;
        } else if token.is("FOR") || (token.is("LOCK") && self.is_at(at + 1, "IN")) {
            self.locking_clause(at);
        }
        // `CASE WHEN` can stand in the condition of a join.
        let ends_list = token.is_any(AFTER_TABLES) && (!token.is("WHEN") || verb == "MERGE");
        if ends_list || (token.is("WITH") && self.follows(at, "(")) {
            self.level.list = None;
        }
        if token.is("WHERE") && matches!(verb.as_str(), "UPDATE" | "DELETE") {
            self.level.is_filter = true;
        }
        let name = token.text.to_ascii_lowercase();
        let is_call = self.is_at(at + 1, "(");
        let is_aggregate = is_call && (token.is_any(AGGREGATES) || name.ends_with("agg"));
        if is_aggregate
            || token.is_any("GROUP HAVING OVER")
            || (token.is("DISTINCT") && self.follows(at, "SELECT"))
        {
            self.demote(Reading::Combined);
        }
        self.access.locks |= is_call && token.is_any(LOCKING_FUNCTIONS);
        self.access.minds_new_rows |= token.is("ORDER");
    }

    fn begin_list(&mut self, slot: Slot) {
        (self.level.list, self.expects) = (Some(slot), Some(slot));
    }

    /// Whether what follows a `USING` is the columns of a join, and neither a table nor a subquery.
    fn lists_columns(&self, at: usize) -> bool {
        self.is_at(at, "(") && self.is_at(at + 2, ", )")
    }

    /// Notes that the query is no easier to lock than `reading`.
    fn demote(&mut self, reading: Reading) {
        if let Some(query) = self.query() {
            query.reading = query.reading.max(reading);
        }
    }

    fn locking_clause(&mut self, at: usize) {
        if !self.is_at(at + 1, "UPDATE NO SHARE KEY IN") || self.level.verb.is_none() {
            return;
        }
        let mut next = at + 1;
        while self.is_at(next, "UPDATE SHARE NO KEY") {
            next += 1;
        }
        let mut names = Vec::new();
        while self.is_at(next, "OF ,") && next + 1 < self.tokens.len() {
            names.push(reach::spelling(&self.tokens[next + 1]));
            next += 2;
        }
        if self.is_at(at + 1, "SHARE KEY IN") {
            let is_simple = names.is_empty()
                && self
                    .query()
                    .is_some_and(|query| query.reading == Reading::Rows);
            return self.demote(if is_simple {
                Reading::Shared
            } else {
                Reading::Unlockable
            });
        }
        self.access.locks = true;
        if let Some(query) = self.query() {
            query.locked.get_or_insert_default().extend(names);
        }
    }

    fn finish(self) -> Found {
        let mut found = Found {
            access: self.access,
            ..Found::default()
        };
        found.access.minds_new_rows |= self.queries.len() > 1;
        for Query {
            mut tables,
            mut reading,
            locked,
            is_filter,
            end,
        } in self.queries
        {
            if let Some(names) = locked {
                let is_locked = |table: &mut Table| {
                    names.is_empty()
                        || names.contains(&table.alias)
                        || names.contains(&table.name.name)
                };
                found
                    .access
                    .locked
                    .extend(tables.extract_if(.., is_locked).map(|table| table.name));
                found.access.minds_new_rows |= reading != Reading::Rows;
                // The statement's author has chosen what to lock here.
                reading = Reading::Unlockable;
            }
            match end {
                _ if tables.is_empty() || reading == Reading::Unlockable => {}
                Some(end) => found.lock_places.push((end, reading)),
                None => reading = Reading::Unlockable,
            }
            for Table { name, .. } in tables {
                // Another name may be that of a view, so any value that overwrites one counts.
                let is_written = found
                    .access
                    .writes
                    .iter()
                    .any(|written| written.name == name.name);
                let overwrites = found.access.change > Some(Change::Insert) && !is_filter;
                found.feeds_itself |= is_written || overwrites;
                found.access.reads.push((name, reading));
            }
        }
        found.lock_places.sort_by_key(|(end, _)| *end);
        found.feeds_itself |= adds_to_locked(&found.access, &found.access);
        // Within a write, the words cannot tell the application's functions from the many that are built in.
        found.access.routines = if found.access.writes.is_empty() {
            routines(self.tokens)
        } else {
            Vec::new()
        };
        found
    }
}

/// Whether `writer` inserts into a table whose rows `reader` has locked. The lock holds no row that is yet to come.
pub fn adds_to_locked(reader: &Access, writer: &Access) -> bool {
    reader
        .locked
        .iter()
        .any(|locked| writer.inserts.iter().any(|table| table.name == locked.name))
}

/// Everything that is called, but for the keywords and the common functions that use no table.
fn routines(tokens: &[Token]) -> Vec<Name> {
    let mut names = Vec::new();
    for (at, token) in tokens.iter().enumerate() {
        if !token.is_name()
            || tokens[..at]
                .last()
                .is_some_and(|before| before.is_any(". ::"))
        {
            continue;
        }
        let (name, length) = reach::path(&tokens[at..]);
        let is_called = tokens.get(at + length).is_some_and(|next| next.is("("))
            || tokens[..at].last().is_some_and(|before| before.is("CALL"));
        if is_called && !verb::is_harmless(&name.name) {
            names.push(name);
        }
    }
    names
}
