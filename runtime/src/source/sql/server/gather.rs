//! Reads a server's rows as they come, and no further than is needed.

use std::time::Duration;

use futures_util::stream::BoxStream;
use futures_util::{StreamExt, TryStreamExt};
use sqlx::{Column, Either, Row};
use tokio::task::coop::consume_budget;

use crate::Result;
use crate::source::sql::Request;
use crate::source::sql::rows::{Collector, Unreadable};
use crate::value::Datum;

/// Rows that nobody wants are read for this long, which is about what a new connection would cost.
pub(super) const DRAIN: Duration = Duration::from_millis(20);

pub(crate) struct Gathered {
    pub result: Result<Datum>,
    /// Whether the server has finished with the statement.
    pub is_over: bool,
}

/// `affected` counts what a finished statement changed, and `read` is as for [`Collector::row`].
pub(in crate::source::sql) async fn gather<Q: Send, R: Row>(
    mut stream: BoxStream<'_, sqlx::Result<Either<Q, R>>>,
    request: &Request,
    to_the_end: bool,
    affected: impl Fn(&Q) -> u64 + Send,
    read: impl Fn(&R, usize, usize) -> Result<Datum, Unreadable> + Send,
) -> sqlx::Result<Gathered> {
    let mut collector = Collector::new(request);
    let (mut changed, mut seen, mut wants_more) = (0, 0, true);
    let taken = loop {
        match stream.try_next().await? {
            None => {
                return Ok(Gathered {
                    result: collector.finish(u64::max(changed, seen)),
                    is_over: true,
                });
            }
            Some(Either::Left(done)) => {
                changed += affected(&done);
                // Of a procedure's results, only the first is the tool's.
                wants_more &= seen == 0;
            }
            Some(Either::Right(_)) if !wants_more => {}
            Some(Either::Right(row)) => {
                let named = if seen == 0 {
                    collector.columns(|| row.columns().iter().map(Column::name))
                } else {
                    Ok(())
                };
                seen += 1;
                match named.and_then(|()| collector.row(|index, room| read(&row, index, room))) {
                    Ok(more) if more || to_the_end => wants_more = more,
                    taken => break taken,
                }
                // A stream gets each row by itself. It may be dropped whenever it has given one, and sqlx loses its
                // place on a MySQL connection if it has by then begun to read the next.
                if request.is_stream() {
                    Box::pin(collector.hand_over()).await;
                }
            }
        }
        // sqlx does not yield while the socket has data, and a time-out needs it to.
        consume_budget().await;
    };
    if request.is_stream() {
        // For the same reason, what is left is not read under a time limit.
        return Ok(Gathered {
            result: taken.and_then(|_| collector.finish(0)),
            is_over: false,
        });
    }
    let drain = async {
        while let Some(item) = stream.next().await {
            item?;
            consume_budget().await;
        }
        Ok::<_, sqlx::Error>(())
    };
    let drained = Box::pin(tokio::time::timeout(
        DRAIN.min(request.clock.longest_wait()),
        drain,
    ))
    .await;
    let is_over = matches!(drained, Ok(Ok(())));
    Ok(Gathered {
        result: taken.and_then(|_| collector.finish(0)),
        is_over,
    })
}
