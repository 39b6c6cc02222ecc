//! Stops a statement whose budget is spent or whose caller has left.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use rusqlite::Connection;
use rusqlite::limits::Limit;

use crate::source::sql::Request;
use crate::{Error, Result};

/// How many of SQLite's instructions run between two looks: some microseconds' worth.
const STEPS: i32 = 500;
/// How many instructions run between two looks on the async executor's thread, where a few slow rows must not add up.
const HURRIED_STEPS: i32 = 200;
/// The longest wait for a lock that another connection holds.
pub(super) const LOCK_WAIT: Duration = Duration::from_secs(5);

/// SQLite cannot be stopped inside a function, and the time of `LIKE` is the product of these two lengths.
const HURRIED: [(Limit, i32); 2] = [
    (Limit::SQLITE_LIMIT_LENGTH, 16 << 10),
    (Limit::SQLITE_LIMIT_LIKE_PATTERN_LENGTH, 64),
];

/// Makes statements fail at `deadline`, and at once where they would wait for a lock or meet a large value.
pub(super) fn hurry(connection: &mut Connection, deadline: Instant) -> rusqlite::Result<()> {
    for (limit, value) in HURRIED {
        connection.set_limit(limit, value)?;
    }
    connection.busy_handler(None::<fn(i32) -> bool>)?;
    connection.progress_handler(HURRIED_STEPS, Some(move || Instant::now() >= deadline))
}

/// Lifts the limits that [`hurry`] has set. SQLite lowers each to the most that it was built for.
pub(super) fn lift_limits(connection: &mut Connection) -> rusqlite::Result<()> {
    HURRIED
        .into_iter()
        .try_for_each(|(limit, _)| connection.set_limit(limit, i32::MAX).map(drop))
}

/// Says whether the caller has left.
#[derive(Clone, Default)]
pub(super) struct Stop(Arc<AtomicBool>);

impl Stop {
    pub fn is_set(&self) -> bool {
        self.0.load(Ordering::SeqCst)
    }

    /// Makes statements fail once the caller has left, and wait for a lock no longer than `request` may.
    pub fn watch(&self, connection: &mut Connection, request: &Request) -> rusqlite::Result<()> {
        let mut longest_wait = request.clock.longest_wait();
        // On a server too, a tool that writes what it reads keeps trying until its time is up.
        if !request
            .transaction
            .as_ref()
            .is_some_and(|transaction| transaction.writes_what_it_reads)
        {
            longest_wait = longest_wait.min(LOCK_WAIT);
        }
        self.watch_for(connection, longest_wait)
    }

    /// Makes statements fail once the caller has left, and wait for a lock no longer than `longest_wait`.
    pub fn watch_for(
        &self,
        connection: &mut Connection,
        longest_wait: Duration,
    ) -> rusqlite::Result<()> {
        let (stop, until) = (self.clone(), Instant::now() + longest_wait);
        let wait = move |tries: i32| {
            let pause = Duration::from_micros(100 << tries.clamp(0, 7));
            std::thread::sleep(pause.min(until.saturating_duration_since(Instant::now())));
            !stop.is_set() && Instant::now() < until
        };
        connection.busy_handler(Some(wait))?;
        let stop = self.clone();
        connection.progress_handler(STEPS, Some(move || stop.is_set()))
    }
}

struct SetOnDrop(Stop);

impl Drop for SetOnDrop {
    fn drop(&mut self) {
        self.0.0.store(true, Ordering::SeqCst);
    }
}

/// Runs `work` on the blocking pool. Dropping the future sets its [`Stop`].
pub(super) async fn on_thread<T: Send + 'static>(
    work: impl FnOnce(Stop) -> Result<T> + Send + 'static,
) -> Result<T> {
    let guard = SetOnDrop(Stop::default());
    let stop = guard.0.clone();
    tokio::task::spawn_blocking(move || work(stop))
        .await
        .unwrap_or_else(|error| {
            Err(error
                .try_into_panic()
                .map_or_else(Error::unavailable, |payload| Error::panicked(&*payload)))
        })
}
