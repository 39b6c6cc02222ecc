//! Streams a query's rows through a cursor.
//!
//! While the stream's reader is busy, no statement runs. So `statement_timeout` holds for each wait and not for the
//! whole export, and a stream that is dropped leaves nothing to read on a connection of the application's.

use std::time::Duration;

use futures_util::TryStreamExt;
use sqlx::postgres::{PgArguments, PgConnection};
use sqlx::query::Query;
use sqlx::{Column, Either, Execute, Executor, Postgres, Row};
use tokio::time::Instant;

use super::execute::read;
use super::pooler::unnamed;
use crate::core::call::Outlet;
use crate::source::sql::Request;
use crate::source::sql::rows::Collector;
use crate::source::sql::server::Gathered;

/// How long the server should take for one batch, besides the network.
const BATCH_TIME: Duration = Duration::from_millis(100);
/// How many times larger than the last a batch may be.
const GROWTH: f64 = 4.0;

/// Runs `query` in the open transaction, and hands its rows to the request's outlet.
pub(super) async fn stream(
    connection: &mut PgConnection,
    mut query: Query<'_, Postgres, PgArguments>,
    request: &Request,
) -> sqlx::Result<Gathered> {
    let arguments = query.take_arguments().map_err(sqlx::Error::Encode)?;
    let declare = format!(
        "DECLARE toolwright_cursor NO SCROLL CURSOR FOR {}",
        query.sql().as_str()
    );
    let started = Instant::now();
    connection
        .execute(unnamed(declare, arguments.unwrap_or_default()))
        .await?;
    // A batch takes as many round trips as that did, which must not keep batches small on a slow network.
    let batch_time = (BATCH_TIME + 4 * started.elapsed()).min(request.clock.timeout / 4);

    let mut collector = Collector::new(request);
    // Nothing is known yet of how large and how slow the rows are.
    let mut size = 1;
    let taken = loop {
        let started = Instant::now();
        let batch = fetch(connection, size, &mut collector).await?;
        let took = started.elapsed();
        collector.hand_over().await;
        match batch.wants_more {
            Ok(true) if batch.rows == size => size = next_size(size, batch.bytes, took, batch_time),
            taken => break taken,
        }
    };
    connection.execute("CLOSE toolwright_cursor").await?;
    Ok(Gathered {
        result: taken.and_then(|_| collector.finish(0)),
        is_over: true,
    })
}

/// What one `FETCH` gave.
struct Batch {
    rows: usize,
    bytes: usize,
    /// What the collector said to the last row that it was given.
    wants_more: crate::Result<bool>,
}

/// Reads a `FETCH` to its end, so that the server's statement is over before the reader gets its rows.
async fn fetch(
    connection: &mut PgConnection,
    size: usize,
    collector: &mut Collector<'_>,
) -> sqlx::Result<Batch> {
    // It is not kept prepared, since its columns are those of whichever cursor has the name.
    let sql = format!("FETCH {size} FROM toolwright_cursor");
    let mut rows = connection.fetch_many(unnamed(sql, PgArguments::default()));
    let mut batch = Batch {
        rows: 0,
        bytes: 0,
        wants_more: Ok(true),
    };
    while let Some(item) = rows.try_next().await? {
        let Either::Right(row) = item else { continue };
        batch.rows += 1;
        if !matches!(batch.wants_more, Ok(true)) {
            continue;
        }
        let named = if collector.is_empty() {
            collector.columns(|| row.columns().iter().map(Column::name))
        } else {
            Ok(())
        };
        batch.wants_more =
            named.and_then(|()| collector.row(|index, room| read(&row, index, room)));
        // These rows are far larger than the last batch's were.
        if collector.held_bytes() >= Outlet::BYTES {
            batch.bytes += collector.held_bytes();
            collector.hand_over().await;
        }
    }
    batch.bytes += collector.held_bytes();
    Ok(batch)
}

/// How many rows to ask for next, when the last `size` rows had so many `bytes` and `took` so long.
fn next_size(size: usize, bytes: usize, took: Duration, batch_time: Duration) -> usize {
    let by_bytes = (Outlet::BYTES / 2) as f64 / bytes as f64;
    let by_time = batch_time.div_duration_f64(took);
    let next = size as f64 * GROWTH.min(by_bytes).min(by_time);
    (next as usize).clamp(1, Outlet::ROWS)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_batch_grows_only_while_its_rows_are_small_and_quick() {
        let next = |size, bytes, took| next_size(size, bytes, took, BATCH_TIME);
        assert_eq!(next(1, 50, Duration::ZERO), 4);
        assert_eq!(next(1000, 50_000, BATCH_TIME / 50), Outlet::ROWS);
        assert_eq!(next(100, Outlet::BYTES, BATCH_TIME / 50), 50);
        assert_eq!(next(100, 5000, BATCH_TIME * 4), 25);
        assert_eq!(next(1, 8 << 20, BATCH_TIME * 4), 1);
    }
}
