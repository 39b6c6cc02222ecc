//! Walks a statement's tokens once, and notes each query with its tables, and each write.

use toolwright_plan::policies::Name;
use toolwright_plan::{Access, Change, Reading};

use crate::sql::lexer::{Class, Token};
use crate::sql::reach;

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

/// A table that is read.
pub(super) struct ReadTable {
    pub name: Name,
    /// The word after its name, by which a locking clause may refer to it.
    pub alias: String,
}

/// One `SELECT`, without its subqueries. The tables of an `UPDATE .. FROM` count as one too.
pub(super) struct Select {
    pub tables: Vec<ReadTable>,
    pub reading: Reading,
    /// Set if it has an exclusive locking clause: the names after `OF`, where none means all.
    pub locked: Option<Vec<String>>,
    /// Whether it only helps a write to pick its rows.
    pub is_filter: bool,
    /// The byte after its last token. A statement that is not checked may lack a closing parenthesis.
    pub end: Option<usize>,
}

/// What the statement does with a table whose name comes next.
#[derive(Clone, Copy, PartialEq)]
enum Slot {
    Read,
    Written,
}

/// The state inside one pair of parentheses, or outside all.
#[derive(Default)]
struct Nesting {
    /// The last of `SELECT`, `UPDATE` and their like at this level. Without one, `FROM` is that of `extract(..)`.
    verb: Option<String>,
    /// The query that the tokens here belong to, which may have begun further out.
    query: Option<usize>,
    /// Within a list of tables, what the statement does with them.
    list: Option<Slot>,
    /// Whether the tokens here are in the `WHERE` of a write.
    is_filter: bool,
    has_union: bool,
    /// The common table expressions that are declared here.
    common: Vec<String>,
    /// The common table expression whose body is being read.
    declaring: Option<String>,
}

struct AccessScan<'t, 'a> {
    tokens: &'t [Token<'a>],
    level: Nesting,
    outer: Vec<Nesting>,
    expects: Option<Slot>,
    queries: Vec<Select>,
    access: Access,
}

/// The statement's queries, and what the walk has found of its writes and locks.
pub(super) fn run(tokens: &[Token]) -> (Vec<Select>, Access) {
    let mut scan = AccessScan {
        tokens,
        level: Nesting::default(),
        outer: Vec::new(),
        expects: None,
        queries: Vec::new(),
        access: Access::default(),
    };
    for at in 0..tokens.len() {
        scan.token(at);
    }
    scan.end_query(tokens.len());
    (scan.queries, scan.access)
}

impl AccessScan<'_, '_> {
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
        let inner = Nesting {
            query: self.level.query,
            // As in `FROM (a JOIN b)`.
            list: expects,
            is_filter: self.level.is_filter,
            ..Nesting::default()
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
                self.read(ReadTable {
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
        let declares = |level: &Nesting| level.common.contains(&name.name);
        let is_common =
            name.schema.is_none() && (declares(&self.level) || self.outer.iter().any(declares));
        if !self.is_at(after, "(") && !is_common {
            let alias = self
                .tokens
                .get(after + usize::from(self.is_at(after, "AS")));
            self.read(ReadTable {
                name,
                alias: alias.map(reach::spelling).unwrap_or_default(),
            });
        }
    }

    fn read(&mut self, table: ReadTable) {
        if let Some(query) = self.query() {
            query.tables.push(table);
        }
    }

    fn query(&mut self) -> Option<&mut Select> {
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
        self.queries.push(Select {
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

    /// Handles a word that starts a query or a write.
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

    /// Handles a word within a query or a write.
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
}
