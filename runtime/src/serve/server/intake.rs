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
    /// A request of this size takes no more than its connection does, and never waits.
    pub(crate) const SMALL: usize = 64 << 10;

    /// Waits for room, which lasts until the permit is dropped.
    pub(crate) async fn admit(&self, bytes: usize) -> Option<OwnedSemaphorePermit> {
        if bytes <= Self::SMALL {
            return None;
        }
        self.0
            .clone()
            .acquire_many_owned(bytes.min(LIMIT) as u32)
            .await
            .ok()
    }
}
