//! Checks statements with SQLite itself, and infers their types.

mod catalog;
mod connection;
mod constraints;
mod fault;
mod infer;
mod left_out;
mod math;
mod script;
#[cfg(test)]
mod tests;
mod tokens;

use std::path::Path;
use std::sync::{Mutex, PoisonError};

use toolwright_plan::{Destination, Driver, Script, scale_of_type};

use self::catalog::SchemaObjects;
use self::connection::GuardedConnection;
use self::tokens::{Class, Token};
use crate::engine::analysis::{Analysis, Column};
use crate::engine::lock::LockedType;
use crate::engine::shape::WantedShape;
use crate::sql::scales::destinations;
use crate::sql::{SqlFault, lexer};

/// The tables that statements are checked against.
pub struct Schema {
    /// Locked so that a deep statement can be checked on a thread with a larger stack.
    state: Mutex<(GuardedConnection, SchemaObjects)>,
    script: Script,
    /// A copy of [`SchemaObjects::expansion`].
    expansion: usize,
    /// A warning for each definition that could not be applied, with the index of its script.
    pub left_out: Vec<(usize, SqlFault)>,
}

impl Schema {
    /// Applies `scripts` in memory, and leaves in each the text that `execute_batch` can replay.
    ///
    /// A fault comes with the index of its script, whose text is then unchanged.
    pub fn from_scripts(scripts: &mut [Script]) -> Result<Self, (usize, SqlFault)> {
        let last = scripts.len().saturating_sub(1);
        let whole = |message: String| {
            (
                last,
                SqlFault {
                    message,
                    range: None,
                    help: None,
                },
            )
        };
        let size = scripts.iter().map(|script| script.sql.len()).sum();
        let build = || {
            let database =
                GuardedConnection::in_memory().map_err(|error| whole(error.to_string()))?;
            let (mut left_out, mut warnings) = (left_out::SkippedObjects::default(), Vec::new());
            for (index, script) in scripts.iter_mut().enumerate() {
                script.sql = script::apply(&database, &script.sql, &mut left_out)
                    .map_err(|fault| (index, fault))?;
                warnings.extend(left_out.warnings.drain(..).map(|warning| (index, warning)));
            }
            let schema = Self::new(database, "schema.sql".into())
                .map_err(|error| whole(error.to_string()))?;
            Ok(Self {
                left_out: warnings,
                ..schema
            })
        };
        with_stack_for(size, build).map_err(whole)?
    }

    /// Reads the schema of a database file, which is neither changed nor created.
    pub fn open(path: impl AsRef<Path>) -> Result<Self, String> {
        let path = path.as_ref();
        let name = path
            .file_name()
            .unwrap_or_default()
            .to_string_lossy()
            .into_owned();
        let read = || {
            Self::new(GuardedConnection::read_only(path)?, name).map_err(|error| error.to_string())
        };
        with_stack_for(1 << 16, read).flatten().map_err(|cause| {
            format!(
                "cannot read the SQLite database `{}`: {cause}",
                path.display()
            )
        })
    }

    fn new(database: GuardedConnection, name: String) -> rusqlite::Result<Self> {
        database.seal()?;
        let catalog = SchemaObjects::read(&database.connection)?;
        let script = Script {
            name,
            sql: catalog::definitions(&database.connection)?,
        };
        Ok(Self {
            expansion: catalog.expansion,
            state: Mutex::new((database, catalog)),
            script,
            left_out: Vec::new(),
        })
    }

    /// The statements that create the same tables, indexes, views and triggers, without their rows.
    pub fn script(&self) -> Script {
        self.script.clone()
    }

    /// Each column of each table and view: the table, the column, its declared type, and whether it takes NULL.
    pub fn columns(&self) -> Vec<(String, String, String, bool)> {
        let (database, catalog) = &*self.state.lock().unwrap_or_else(PoisonError::into_inner);
        let mut all = Vec::new();
        for table in catalog
            .names()
            .filter_map(|name| catalog.table(&database.connection, name))
        {
            for column in table.columns.iter().filter(|column| !column.hidden) {
                let nullable = !column.not_null && !column.is_rowid;
                all.push((
                    table.name.clone(),
                    column.name.clone(),
                    column.declared.clone(),
                    nullable,
                ));
            }
        }
        all
    }

    /// Checks one statement with `:name` parameters, and infers what it takes and gives.
    pub fn analyze(&self, sql: &str) -> Result<Analysis, SqlFault> {
        self.analyze_with_shapes(sql, &[])
    }

    /// Does what [`Self::analyze`] does, and gives the `wanted` columns their shapes.
    pub fn analyze_with_shapes(
        &self,
        sql: &str,
        wanted: &[WantedShape],
    ) -> Result<Analysis, SqlFault> {
        // SQLite takes no dot in a parameter's name, as `:item.sku` has. A `$` keeps every position as it is.
        let mut spelt = sql.to_owned();
        let mut dotted = tokens::all(sql);
        dotted.retain(|token| token.class == Class::Param && token.text.contains('.'));
        for token in &dotted {
            spelt.replace_range(token.range(), &token.text.replace('.', "$"));
        }
        let mut analysis = self.analyze_spelt(&spelt, wanted)?;
        for token in dotted {
            if let Some(told) = analysis.params.remove(&token.name().replace('.', "$")) {
                analysis.params.insert(token.name().to_owned(), told);
            }
        }
        let tokens = lexer::tokens(sql, Some(Driver::Sqlite))?;
        for (name, destination) in destinations(&tokens) {
            let fewest = analysis.scales.entry(name.to_owned()).or_default();
            *fewest = fewest
                .iter()
                .copied()
                .chain(self.scale_of(&destination))
                .min();
        }
        Ok(analysis)
    }

    /// The decimal places that a column declares. SQLite itself would store any number there.
    fn scale_of(&self, destination: &Destination) -> Option<i32> {
        let (database, catalog) = &*self.state.lock().unwrap_or_else(PoisonError::into_inner);
        let table = catalog.table(&database.connection, &destination.table.name)?;
        let stored: Vec<_> = table
            .columns
            .iter()
            .filter(|column| !column.hidden && !column.generated)
            .collect();
        let names: Vec<_> = stored.iter().map(|column| column.name.as_str()).collect();
        scale_of_type(&stored[destination.column.position(&names)?].declared)
    }

    /// The column that `key` names as `table.column`, and those that refer to it.
    pub(crate) fn describe_column(&self, key: &str) -> Option<LockedType> {
        const REFERENCES: &str = "
            SELECT t.name || '.' || k.\"from\", k.\"table\" || '.' ||
                   coalesce(k.\"to\", (SELECT name FROM pragma_table_info(k.\"table\") WHERE pk = k.seq + 1), '')
            FROM sqlite_schema t, pragma_foreign_key_list(t.name) k WHERE t.type = 'table'";
        let (database, catalog) = &*self.state.lock().unwrap_or_else(PoisonError::into_inner);
        let (table, column) = key.rsplit_once('.')?;
        let table = catalog.table(&database.connection, table)?;
        let column = table
            .columns
            .iter()
            .find(|known| known.name.eq_ignore_ascii_case(column))?;
        let mut query = database.connection.prepare(REFERENCES).ok()?;
        let references: Vec<_> = query
            .query_map([], |row| row.try_into())
            .ok()?
            .flatten()
            .collect();
        Some(LockedType::of_column(
            format!("{}.{}", table.name, column.name),
            Vec::new(),
            &references,
        ))
    }

    fn analyze_spelt(&self, sql: &str, wanted: &[WantedShape]) -> Result<Analysis, SqlFault> {
        let tokens = tokens::all(sql);
        admit(sql, &tokens)?;
        let check = || {
            let (database, catalog) = &*self.state.lock().unwrap_or_else(PoisonError::into_inner);
            let mut analysis = analyze(database, catalog, sql, &tokens)?;
            if !wanted.is_empty() {
                let columns = &mut analysis.columns;
                let shapes = infer::shapes(&database.connection, catalog, sql, columns.len());
                for (column, shape) in columns.iter_mut().zip(shapes) {
                    let is_wanted = wanted.iter().any(|wanted| wanted.column == column.name);
                    column.shape = is_wanted.then_some(shape);
                }
            }
            Ok(analysis)
        };
        with_stack_for(tokens.len() + self.expansion, check).map_err(|message| SqlFault {
            message,
            range: None,
            help: None,
        })?
    }
}

impl std::fmt::Debug for Schema {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Schema")
            .field("name", &self.script.name)
            .finish_non_exhaustive()
    }
}

/// Refuses all but one query or write, before SQLite sees it: some pragmas act as they are prepared.
fn admit(sql: &str, tokens: &[Token]) -> Result<(), SqlFault> {
    const KINDS: [&str; 7] = [
        "SELECT", "INSERT", "UPDATE", "DELETE", "REPLACE", "WITH", "VALUES",
    ];
    const OTHER_KINDS: [&str; 16] = [
        "ALTER",
        "ANALYZE",
        "ATTACH",
        "BEGIN",
        "COMMIT",
        "CREATE",
        "DETACH",
        "DROP",
        "END",
        "EXPLAIN",
        "PRAGMA",
        "REINDEX",
        "RELEASE",
        "ROLLBACK",
        "SAVEPOINT",
        "VACUUM",
    ];
    let refuse = |message: String, token: &Token, help: String| {
        Err(SqlFault {
            message,
            range: Some(token.range()),
            help: Some(help),
        })
    };
    let Some(first) = tokens.first() else {
        return Err(SqlFault {
            message: "the statement is empty".into(),
            range: None,
            help: None,
        });
    };
    fault::refuse_nul(sql)?;
    if !first.is_one_of(&KINDS) {
        let kinds =
            "a tool's statement is a SELECT, INSERT, UPDATE or DELETE, with or without WITH";
        return if first.is_one_of(&OTHER_KINDS) {
            refuse(
                format!("a tool cannot run `{}`", first.text.to_uppercase()),
                first,
                kinds.into(),
            )
        } else {
            let help = crate::report::suggest::did_you_mean(first.text, KINDS)
                .unwrap_or_else(|| kinds.into());
            refuse(format!("syntax error at `{}`", first.shown()), first, help)
        };
    }
    if let Some(second) = tokens
        .iter()
        .skip_while(|token| !token.is(";"))
        .find(|token| !token.is(";"))
    {
        return refuse(
            "a tool runs one statement".into(),
            second,
            "list the statements under `steps`".into(),
        );
    }
    match tokens.iter().find(|token| token.class == Class::Positional) {
        Some(other) => refuse(
            format!("`{}` is not a named parameter", other.shown()),
            other,
            "write one such as `:name`".into(),
        ),
        None => Ok(()),
    }
}

fn analyze(
    database: &GuardedConnection,
    catalog: &SchemaObjects,
    sql: &str,
    tokens: &[Token],
) -> Result<Analysis, SqlFault> {
    let refused = fault::Refused {
        tokens,
        start: 0,
        connection: &database.connection,
        catalog,
    };
    let statement = database
        .prepare(sql, tokens)
        .map_err(|error| refused.explain(&error))?;
    let ranges = tokens::result_columns(tokens, statement.column_count());
    let infer::Inferred {
        params,
        columns: types,
        doubts,
    } = infer::statement(&database.connection, catalog, sql, statement.column_count());
    // Of a union, SQLite names the origin in only one of its parts.
    let is_union = tokens.iter().any(|token| token.is("UNION"));
    let mut columns = Vec::new();
    for ((found, (ty, is_date)), range) in statement.columns_with_metadata().zip(types).zip(ranges)
    {
        let origin = found
            .table_name()
            .zip(found.origin_name())
            .filter(|_| !is_union);
        let origin = origin.map(|(table, column)| format!("{table}.{column}"));
        columns.push(Column {
            name: found.name().to_owned(),
            ty,
            is_date,
            origin,
            range,
            shape: None,
        });
    }
    let mut warnings = Vec::new();
    for doubt in doubts {
        if doubt.is_error {
            return Err(doubt.placed(tokens));
        }
        warnings.push(doubt.placed(tokens));
    }
    Ok(Analysis {
        access: Default::default(),
        conversions: Default::default(),
        params,
        scales: Default::default(),
        columns,
        read_only: statement.readonly(),
        warnings,
    })
}

/// Runs `work` on a stack that holds SQL of this many tokens, however they nest.
fn with_stack_for<T: Send>(tokens: usize, work: impl FnOnce() -> T + Send) -> Result<T, String> {
    if tokens <= 128 {
        return Ok(work());
    }
    let size = tokens.saturating_mul(1 << 10).clamp(32 << 20, 512 << 20);
    std::thread::scope(|scope| {
        let thread = std::thread::Builder::new()
            .stack_size(size)
            .spawn_scoped(scope, work);
        let thread =
            thread.map_err(|error| format!("cannot start a thread to check SQL: {error}"))?;
        Ok(thread
            .join()
            .unwrap_or_else(|panic| std::panic::resume_unwind(panic)))
    })
}
