//! Keeps a model's statement to reading, and to the tables that its tool lists.

use std::collections::HashSet;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use rusqlite::Connection;
use rusqlite::hooks::{AuthAction, AuthContext, Authorization};

/// The table-valued functions that read nothing but their arguments. Others show pragmas, or the file's pages.
const TABLE_FUNCTIONS: [&str; 4] = ["json_each", "json_tree", "jsonb_each", "jsonb_tree"];

/// The functions that reach outside the statement: a library, a pointer, the log, or a table that is named in a string.
const FORBIDDEN_FUNCTIONS: [&str; 5] = [
    "load_extension",
    "fts3_tokenizer",
    "fts5",
    "sqlite_log",
    "rtreecheck",
];

/// A table or a view of the database.
pub(super) struct Relation {
    name: String,
    is_virtual: bool,
}

pub(super) fn relations(connection: &Connection) -> rusqlite::Result<Vec<Relation>> {
    let sql = "SELECT name, type = 'table' AND rootpage = 0 FROM sqlite_schema WHERE type IN ('table', 'view')";
    let mut statement = connection.prepare(sql)?;
    let relations = statement.query_map([], |row| {
        Ok(Relation {
            name: row.get(0)?,
            is_virtual: row.get(1)?,
        })
    })?;
    relations.collect()
}

/// An authorizer that is installed.
pub(super) struct Authorizer {
    is_running: Arc<AtomicBool>,
}

impl Authorizer {
    /// Lets `connection` compute, and read its `relations` and its schema. It denies all else.
    pub fn install(connection: &mut Connection, relations: &[Relation]) -> rusqlite::Result<Self> {
        // A virtual table reads the schema and tables of its own when it is first used, so that is done now.
        let virtual_tables = relations
            .iter()
            .filter(|one| one.is_virtual)
            .map(|one| &*one.name);
        for name in virtual_tables.chain(TABLE_FUNCTIONS) {
            // One whose module this build lacks fails again if the statement uses it.
            let _ = connection.prepare(&format!("SELECT * FROM {}", quoted(name)));
        }
        let names = relations.iter().map(|one| &*one.name);
        let names = names
            .chain(TABLE_FUNCTIONS)
            .chain(["sqlite_master", "sqlite_schema"]);
        let readable: HashSet<_> = names.map(str::to_ascii_lowercase).collect();

        let is_running = Arc::new(AtomicBool::new(false));
        let running = is_running.clone();
        connection.authorizer(Some(move |context: AuthContext<'_>| {
            let is_allowed = match context.action {
                AuthAction::Select | AuthAction::Recursive => true,
                AuthAction::Function { function_name } => {
                    !FORBIDDEN_FUNCTIONS.contains(&function_name)
                }
                // With no column it may be the name of a `WITH`, whose rows are only counted.
                AuthAction::Read {
                    table_name,
                    column_name,
                } => column_name.is_empty() || readable.contains(&table_name.to_ascii_lowercase()),
                // Full-text search asks this while it runs.
                AuthAction::Pragma { pragma_name, .. } => {
                    pragma_name == "data_version" && running.load(Relaxed)
                }
                _ => false,
            };
            if is_allowed {
                Authorization::Allow
            } else {
                Authorization::Deny
            }
        }))?;
        Ok(Self { is_running })
    }

    /// Says that the statement has been prepared.
    pub fn start_running(&self) {
        self.is_running.store(true, Relaxed);
    }
}

/// An empty database that has only the listed tables and views. A statement that is valid there names no other.
///
/// An authorizer cannot tell that. It is not asked about the columns of a `USING`, and it takes a `WITH` for the
/// view of the same name, whose own tables it must let through.
pub(super) struct StandIn(pub Connection);

impl StandIn {
    pub fn of(
        connection: &Connection,
        relations: &[Relation],
        listed: &[String],
    ) -> rusqlite::Result<Self> {
        let mut stand_in = Connection::open_in_memory()?;
        super::super::add_functions(&mut stand_in)?;
        // Every database has `dbstat`, which tells of all tables. This one cannot be used.
        stand_in.execute_batch("CREATE VIEW dbstat AS SELECT * FROM dbstat")?;
        let mut columns_of = connection.prepare("SELECT name FROM pragma_table_xinfo(?)")?;
        for Relation { name, .. } in relations {
            if listed.iter().any(|own| own.eq_ignore_ascii_case(name)) {
                let columns =
                    columns_of.query_map([name], |row| Ok(quoted(row.get_ref(0)?.as_str()?)))?;
                let columns = columns.collect::<rusqlite::Result<Vec<_>>>()?.join(", ");
                stand_in.execute_batch(&format!("CREATE TABLE {} ({columns})", quoted(name)))?;
            }
        }
        Authorizer::install(&mut stand_in, relations)?;
        Ok(Self(stand_in))
    }

    /// Whether the one query `sql` reads the table that every database has its schema in, which starts on page 1.
    pub fn reads_schema(&self, sql: &str) -> rusqlite::Result<bool> {
        let mut program = self.0.prepare(&format!("EXPLAIN {sql}"))?;
        let mut instructions = program.raw_query();
        while let Some(instruction) = instructions.next()? {
            if instruction.get_ref("opcode")?.as_str()? == "OpenRead"
                && instruction.get::<_, i64>("p2")? == 1
            {
                return Ok(true);
            }
        }
        Ok(false)
    }
}

fn quoted(name: &str) -> String {
    format!("\"{}\"", name.replace('"', "\"\""))
}
