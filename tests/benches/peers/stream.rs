//! A long export through `stream`, beside sqlx's `fetch` into a struct.
//!
//! Each export has a process of its own, so that its peak memory is its own too.

use std::process::Command;

use anyhow::{Result, bail, ensure};
use futures_util::{Stream, StreamExt};
use sqlx::Row;
use toolwright::ToolContext;

use crate::measure::{cpu_seconds, interleaved, output, status};
use crate::ratio::{Ratio, Target};
use crate::{setting, tools};

const ROWS: i64 = 5_000_000;
const ROUNDS: usize = 5;
/// The most memory that an export may take, in MiB.
const MEMORY: f64 = 50.0;

pub fn compare() -> Result<Vec<Ratio>> {
    let mut ratios = Vec::new();
    for database in ["SQLite", "PostgreSQL"] {
        let [ours, theirs] = interleaved(
            ROUNDS,
            [&mut || export(database, "toolwright"), &mut || {
                export(database, "sqlx")
            }],
        )?;
        let work = format!("stream of five million rows, {database}");
        ratios.push(Ratio::new(
            &work,
            "sqlx's `fetch`",
            "s CPU",
            [ours[0], theirs[0]],
            Target::AtMost(1.25),
        ));
        ratios.push(Ratio::new(
            work + ", peak memory",
            "a fixed limit",
            "MiB",
            [ours[1], MEMORY],
            Target::AtMost(1.0),
        ));
    }
    Ok(ratios)
}

/// The figures that [`read_here`] prints.
fn export(database: &str, side: &str) -> Result<[f64; 2]> {
    let printed =
        output(Command::new(std::env::current_exe()?).args(["--stream", database, side]))?;
    Ok(serde_json::from_str(&printed)?)
}

/// Reads all rows, and prints the CPU seconds and the peak memory in MiB.
pub fn read_here(database: &str, side: &str) -> Result<()> {
    let runtime = tokio::runtime::Runtime::new()?;
    let (database, side) = (database.to_owned(), side.to_owned());
    let started = cpu_seconds(libc::RUSAGE_SELF);
    runtime.block_on(runtime.spawn(read(database, side)))??;
    let cpu = cpu_seconds(libc::RUSAGE_SELF) - started;
    println!("[{cpu}, {}]", status("VmHWM")? / 1024.0);
    Ok(())
}

/// A row, as one would declare it by hand.
#[expect(dead_code, reason = "the rows are only counted")]
struct Track<Integer> {
    track_id: Integer,
    name: String,
    composer: Option<String>,
    milliseconds: Integer,
}

/// Reads a [`Track`] by position, as `query_as!` does.
macro_rules! track {
    ($row:ident) => {
        Ok(Track {
            track_id: $row.try_get_unchecked(0)?,
            name: $row.try_get_unchecked(1)?,
            composer: $row.try_get_unchecked(2)?,
            milliseconds: $row.try_get_unchecked(3)?,
        })
    };
}

async fn read(database: String, side: String) -> Result<()> {
    let cx = ToolContext::new();
    match (database.as_str(), side.as_str()) {
        ("SQLite", "toolwright") => drain(tools::EXPORT_TRACKS().count(ROWS).stream(&cx)).await,
        ("SQLite", "sqlx") => {
            let url = format!("sqlite://{}", setting("CHINOOK_DB")?);
            let pool = sqlx::SqlitePool::connect(&url).await?;
            let sql = "SELECT t.TrackId, t.Name, t.Composer, t.Milliseconds FROM Track AS again CROSS JOIN Track AS t LIMIT ?";
            let query = sqlx::query(sql).bind(ROWS);
            let query = query.try_map(|row: sqlx::sqlite::SqliteRow| track!(row));
            drain::<Track<i64>, _>(query.fetch(&pool)).await
        }
        ("PostgreSQL", "toolwright") => {
            drain(tools::POSTGRES_EXPORT().count(ROWS).stream(&cx)).await
        }
        ("PostgreSQL", "sqlx") => {
            let pool = sqlx::PgPool::connect(&setting("CHINOOK_POSTGRES")?).await?;
            let sql = "SELECT t.track_id, t.name, t.composer, t.milliseconds FROM track AS again CROSS JOIN track AS t LIMIT $1";
            let query = sqlx::query(sql).bind(ROWS);
            let query = query.try_map(|row: sqlx::postgres::PgRow| track!(row));
            drain::<Track<i32>, _>(query.fetch(&pool)).await
        }
        _ => bail!("there is no export from {database} by {side}"),
    }
}

async fn drain<T, E: std::error::Error + Send + Sync + 'static>(
    mut rows: impl Stream<Item = Result<T, E>> + Unpin,
) -> Result<()> {
    let mut count = 0;
    while let Some(row) = rows.next().await {
        std::hint::black_box(row?);
        count += 1;
    }
    ensure!(count == ROWS, "{count} rows came");
    Ok(())
}
