//! Stops a statement whose budget is spent or whose caller has left.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use rusqlite::Connection;

use crate::{Error, Result};

/// How many of SQLite's instructions run between two looks: some microseconds' worth.
const STEPS: i32 = 500;
/// The longest wait for a lock that another connection holds.
const LOCK_WAIT: Duration = Duration::from_secs(5);

/// Makes statements fail at `deadline`, and at once where they would wait for a lock.
pub(super) fn hurry(connection: &mut Connection, deadline: Instant) -> rusqlite::Result<()> {
    connection.busy_handler(None::<fn(i32) -> bool>)?;
    connection.progress_handler(STEPS, Some(move || Instant::now() >= deadline))
}

/// Says whether the caller has left.
#[derive(Clone, Default)]
pub(super) struct Stop(Arc<AtomicBool>);

impl Stop {
    pub fn is_set(&self) -> bool {
        self.0.load(Ordering::Relaxed)
    }

    /// Makes statements fail once the caller has left, and wait for a lock no longer than `patience`.
    pub fn watch(&self, connection: &mut Connection, patience: Duration) -> rusqlite::Result<()> {
        let (stop, until) = (self.clone(), Instant::now() + patience.min(LOCK_WAIT));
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
        self.0.0.store(true, Ordering::Relaxed);
    }
}

/// Runs `work` on the blocking pool. Dropping the future sets its [`Stop`].
pub(super) async fn on_thread<T: Send + 'static>(
    work: impl FnOnce(Stop) -> Result<T> + Send + 'static,
) -> Result<T> {
    let guard = SetOnDrop(Stop::default());
    let stop = guard.0.clone();
    tokio::task::spawn_blocking(move || work(stop)).await.unwrap_or_else(|error| {
        Err(error.try_into_panic().map_or_else(Error::unavailable, |payload| Error::panicked(&*payload)))
    })
}
