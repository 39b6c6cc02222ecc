//! A bounded set of connections, handed out in the order of asking.
//!
//! sqlx's pool would retry a refused connection in silence until its time-out, and has no room for
//! what we must remember about a connection in order to cancel its statement.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use super::Clock;
use crate::{Error, Result};

pub(super) struct Pool<C> {
    idle: Mutex<Vec<C>>,
    permits: Arc<Semaphore>,
    size: usize,
}

/// The right to hold one connection. Give the connection back before dropping it.
pub(super) type Permit = OwnedSemaphorePermit;

impl<C> Pool<C> {
    pub fn new(size: usize) -> Self {
        let size = size.min(Semaphore::MAX_PERMITS);
        Self {
            idle: Mutex::default(),
            permits: Arc::new(Semaphore::new(size)),
            size,
        }
    }

    fn free_permit(&self) -> Option<Permit> {
        self.permits.clone().try_acquire_owned().ok()
    }

    #[cfg(feature = "_sql-server")]
    pub fn free_permits(&self) -> usize {
        self.permits.available_permits()
    }

    pub async fn permit(&self, clock: &Clock) -> Result<Permit> {
        if let Some(permit) = self.free_permit() {
            return Ok(permit);
        }
        let waited =
            tokio::time::timeout(clock.longest_wait(), self.permits.clone().acquire_owned()).await;
        waited.ok().and_then(Result::ok).ok_or_else(|| {
            Error::unavailable(format_args!(
                "all its connections stayed busy (`max_connections` is {})",
                self.size
            ))
        })
    }

    /// The connections that nobody holds, the last used at the end.
    pub fn idle(&self) -> MutexGuard<'_, Vec<C>> {
        self.idle.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
