//! A search with ten optional filters on a million rows, beside the statement that has only the filter that is given.

use anyhow::{Result, ensure};
use serde_json::{Value, json};
use sqlx::{AssertSqlSafe, Connection, Executor};
use tokio::runtime::Runtime;
use toolwright::{Loader, Registry, ToolContext};

use crate::measure::{interleaved, load};
use crate::ratio::{Ratio, Target};
use crate::setting;

const ROWS: usize = 1_000_000;
const FILTERS: usize = 10;
const ROUNDS: usize = 21;
const CALLS: usize = 1000;

pub fn compare(runtime: &Runtime) -> Result<Vec<Ratio>> {
    let folder = tempfile::tempdir()?;
    let columns: String = (0..FILTERS)
        .map(|n| format!(", c{n} INTEGER NOT NULL"))
        .collect();
    // Each value is in ten rows.
    let values: String = (0..FILTERS)
        .map(|n| format!(", (n + {n}) % {}", ROWS / 10))
        .collect();
    let indexes: String = (0..FILTERS)
        .map(|n| format!("CREATE INDEX events_{n} ON events (c{n});"))
        .collect();
    let script = format!(
        "CREATE TABLE events (id INTEGER PRIMARY KEY{columns});
        WITH RECURSIVE numbers (n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM numbers WHERE n < {ROWS})
        INSERT INTO events SELECT n{values} FROM numbers;
        {indexes} ANALYZE events;"
    );

    let file = folder.path().join("events.db");
    rusqlite::Connection::open(&file)?.execute_batch(&script)?;
    let sqlite = measure(runtime, "SQLite", &format!("sqlite://{}", file.display()))?;

    let url = setting("CHINOOK_POSTGRES")?;
    let mut server = runtime.block_on(sqlx::PgConnection::connect(&url))?;
    runtime.block_on(server.execute(AssertSqlSafe(script)))?;
    runtime.block_on(server.execute("VACUUM events"))?;
    let postgres = measure(runtime, "PostgreSQL", &url)?;
    runtime.block_on(server.execute("DROP TABLE events"))?;
    Ok(vec![sqlite, postgres])
}

/// Each call gives one of the filters, and the next call another.
fn measure(runtime: &Runtime, database: &str, url: &str) -> Result<Ratio> {
    let tool = |name: &str, condition: &str| {
        let sql = format!("SELECT id FROM events WHERE {condition}");
        json!({"type": "sql", "name": name, "description": "Finds events", "url": url, "sql": sql})
    };
    let filters: Vec<_> = (0..FILTERS)
        .map(|n| format!("(:c{n} IS NULL OR c{n} = :c{n})"))
        .collect();
    let mut tools = vec![tool("search", &filters.join(" AND "))];
    tools.extend((0..FILTERS).map(|n| tool(&format!("by_c{n}"), &format!("c{n} = :c{n}"))));
    let registry = Registry::new();
    registry.register(
        Loader::new()
            .tools_text(&json!({"tools": tools}).to_string())
            .load()?,
    );

    let round = |name: fn(&str) -> String| {
        let registry = registry.clone();
        let call = move |index: usize| {
            let (registry, column) = (registry.clone(), format!("c{}", index % FILTERS));
            async move {
                let (name, arguments) = (name(&column), json!({column: index * 97}));
                let found: Value = registry.call(&name, arguments, &ToolContext::new()).await?;
                ensure!(found["rows"].as_array().map(Vec::len) == Some(10));
                Ok(())
            }
        };
        let [rate, _] = load(runtime, CALLS, 1, &call)?;
        Ok([1e6 / rate])
    };
    let [[ours], [plain]] = interleaved(
        ROUNDS,
        [&mut || round(|_| "search".to_owned()), &mut || {
            round(|column| format!("by_{column}"))
        }],
    )?;
    Ok(Ratio::new(
        format!("{database}, one of ten optional filters, a million rows"),
        "a tool with only that filter",
        "µs",
        [ours, plain],
        Target::AtMost(2.0),
    ))
}
