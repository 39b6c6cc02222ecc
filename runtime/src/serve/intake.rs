//! Bounds the bytes of the requests that a server works on at once.

use std::sync::Arc;

use tokio::sync::{OwnedSemaphorePermit, Semaphore};

const LIMIT: usize = 32 << 20;

pub(crate) struct Intake(Arc<Semaphore>);

impl Default for Intake {
    fn default() -> Self {
        Self(Arc::new(Semaphore::new(LIMIT)))
    }
}

impl Intake {
    /// A request of this size takes no more memory than its connection does, and never waits.
    pub(crate) const SMALL: usize = 64 << 10;

    /// Waits for room, which lasts until the permit is dropped.
    pub(crate) async fn admit(&self, bytes: usize) -> Option<OwnedSemaphorePermit> {
        if bytes <= Self::SMALL {
            return None;
        }
        // A request that is larger than the limit takes all of it.
        let permits = bytes.min(LIMIT) as u32;
        self.0.clone().acquire_many_owned(permits).await.ok()
    }
}
