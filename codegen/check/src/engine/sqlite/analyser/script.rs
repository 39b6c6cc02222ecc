//! Applies a schema or seed script, which may be the output of `.dump` or `.schema`.

use std::ops::Range;

use super::catalog::{self, SchemaObjects};
use super::connection::GuardedConnection;
use super::fault;
use super::left_out::SkippedObjects;
use super::tokens::{self, Token};
use crate::input::tree;
use crate::sql::SqlFault;

/// The pragmas that bear on what later statements do, or are stored. The others tune a connection or a file.
const KEPT_PRAGMAS: [&str; 7] = [
    "application_id",
    "defer_foreign_keys",
    "foreign_keys",
    "legacy_alter_table",
    "recursive_triggers",
    "user_version",
    "writable_schema",
];

/// A dump writes its virtual tables straight into the catalog, where a connection sees them only after this.
const RELOAD: &str = "\n;PRAGMA writable_schema = RESET;\n";

const COMMIT: &str = "\n;COMMIT;\n";

/// Runs `sql`, and gives it back with blanks for what must not be replayed.
pub(super) fn apply(
    database: &GuardedConnection,
    sql: &str,
    left_out: &mut SkippedObjects,
) -> Result<String, SqlFault> {
    fault::refuse_nul(sql)?;
    let mut blanks = Vec::new();
    let mut open_transaction = None;
    let mut reload = false;
    // Migration tools run each script inside a transaction, which a script may end, and then reopen for them.
    let mut ends_outer_transaction = false;
    let mut position = 0;
    while let Some(first) = tokens::from(sql, position).next() {
        if first.is(".") {
            position = sql[first.start..]
                .find('\n')
                .map_or(sql.len(), |at| first.start + at);
            check_dot_command(sql, first.start..position)?;
            blanks.push(first.start..position);
            continue;
        }
        let statement = statement_at(sql, first.start);
        position = statement.last().map_or(sql.len(), Token::end);
        let ends_outer = first.is_one_of(&["COMMIT", "END"]) && database.connection.is_autocommit();
        ends_outer_transaction |= ends_outer;
        if ends_outer
            || !is_replayed(&statement)?
            || !run(database, &sql[first.start..position], &statement, left_out)?
        {
            blanks.push(first.start..position);
        }
        reload |=
            first.is("PRAGMA") && statement.iter().any(|token| token.names("writable_schema"));
        open_transaction = open_transaction
            .or(Some(first))
            .filter(|_| !database.connection.is_autocommit());
    }
    if let Some(begin) = open_transaction.filter(|_| !ends_outer_transaction) {
        return Err(SqlFault {
            message: "this transaction is never committed".into(),
            range: Some(begin.range()),
            help: Some(
                "end the script with `COMMIT;`, or see whether the file was cut short".into(),
            ),
        });
    }

    let mut replay = String::with_capacity(sql.len());
    for blank in blanks {
        replay.push_str(&sql[replay.len()..blank.start]);
        replay.push_str(&tree::blanks(&sql[blank]));
    }
    replay.push_str(&sql[replay.len()..]);
    for (is_needed, ending) in [(open_transaction.is_some(), COMMIT), (reload, RELOAD)] {
        if is_needed {
            database.run(ending).map_err(|error| unplaced(&error))?;
            replay.push_str(ending);
        }
    }
    Ok(replay)
}

/// The tokens of the statement that starts at `start`, with its semicolon.
fn statement_at(sql: &str, start: usize) -> Vec<Token<'_>> {
    let mut statement: Vec<Token> = Vec::new();
    for token in tokens::from(sql, start) {
        statement.push(token);
        if !token.is(";") {
            continue;
        }
        let is_trigger = statement[0].is("CREATE")
            && statement[1..]
                .iter()
                .find(|word| !word.is_one_of(&["TEMP", "TEMPORARY"]))
                .is_some_and(|word| word.is("TRIGGER"));
        if !is_trigger
            || matches!(&statement[..], [.., before, end, _] if before.is(";") && end.is("END"))
        {
            break;
        }
    }
    statement
}

/// Most commands of the `sqlite3` program only format its output, but skipping these would lose tables or rows.
fn check_dot_command(sql: &str, line: Range<usize>) -> Result<(), SqlFault> {
    match sql[line.clone()].split_whitespace().next() {
        Some(command @ (".read" | ".import" | ".restore")) => Err(SqlFault {
            message: format!("a script cannot read another file with `{command}`"),
            range: Some(line.start..line.start + command.len()),
            help: Some("list each SQL file under `schema` or `seed`".into()),
        }),
        _ => Ok(()),
    }
}

fn is_replayed(statement: &[Token]) -> Result<bool, SqlFault> {
    let first = &statement[0];
    if first.is_one_of(&["ATTACH", "DETACH"])
        || first.is("VACUUM") && statement.iter().any(|token| token.is("INTO"))
    {
        return Err(SqlFault {
            message: format!(
                "a script cannot use another database file with `{}`",
                first.text.to_uppercase()
            ),
            range: Some(first.range()),
            help: Some("give each database a datasource of its own".into()),
        });
    }
    Ok(match statement {
        [_, _, dot, name, ..] if first.is("PRAGMA") && dot.is(".") => is_kept_pragma(name),
        [_, name, ..] if first.is("PRAGMA") => is_kept_pragma(name),
        [_, table, rest @ ..] if first.is("CREATE") && table.is("TABLE") => {
            let name = rest
                .iter()
                .find(|token| !token.is_one_of(&["IF", "NOT", "EXISTS"]));
            !name.is_some_and(|name| is_internal(&tokens::unquote(name.text)))
        }
        _ => !first.is_one_of(&["VACUUM", "EXPLAIN"]),
    })
}

fn is_kept_pragma(name: &Token) -> bool {
    KEPT_PRAGMAS.iter().any(|kept| name.names(kept))
}

/// Whether SQLite makes this table itself, when it has a use for it.
fn is_internal(table: &str) -> bool {
    let table = table.to_ascii_lowercase();
    table == "sqlite_sequence" || table.starts_with("sqlite_stat")
}

/// Runs a statement. `false` means that it failed only because of how SQLite keeps its own tables, or is left out.
fn run(
    database: &GuardedConnection,
    sql: &str,
    statement: &[Token],
    left_out: &mut SkippedObjects,
) -> Result<bool, SqlFault> {
    let Err(error) = database.run(sql) else {
        return Ok(true);
    };
    let message = fault::message(&error);
    let existing = message
        .strip_prefix("table ")
        .and_then(|rest| rest.strip_suffix(" already exists"));
    if message
        .strip_prefix("no such table: ")
        .is_some_and(is_internal)
        || existing
            .is_some_and(|table| catalog::is_shadow(&database.connection, &tokens::unquote(table)))
        || left_out.takes(statement, message)
    {
        return Ok(false);
    }
    let connection = &database.connection;
    let catalog = SchemaObjects::read(connection).map_err(|_| unplaced(&error))?;
    Err(fault::Refused {
        tokens: statement,
        start: statement[0].start,
        connection,
        catalog: &catalog,
    }
    .explain(&error))
}

fn unplaced(error: &rusqlite::Error) -> SqlFault {
    SqlFault {
        message: fault::message(error).to_owned(),
        range: None,
        help: None,
    }
}
