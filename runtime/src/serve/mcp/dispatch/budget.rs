//! Bounds the memory of the replies that are being made, or that wait for their client to read them.
//!
//! A reply's size is known only after its call, so a call reserves as much as its tool's recent replies took, and waits
//! until there is room for that. If many replies then turn out far larger, the budget is overdrawn.

use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};

use tokio::sync::{Mutex, Notify, Semaphore, SemaphorePermit};

/// With this many bytes reserved, further calls wait.
const LIMIT: usize = 64 << 20;
/// With more than this many bytes reserved, the budget is overdrawn.
pub(super) const CEILING: usize = 2 * LIMIT;
/// A reply up to this size is not counted, so that a client which reads nothing cannot hold up quick look-ups.
const SMALL: usize = 32 << 10;
/// How many calls of a tool run at once until its first reply has shown a size.
const FIRST_CALLS: usize = 8;

#[derive(Default)]
pub(super) struct ReplyBudget {
    reserved: AtomicUsize,
    freed: Notify,
    /// Keeps the waiting calls in order.
    queue: Mutex<()>,
}

/// Bytes that count against the budget until this is dropped.
pub(super) struct Reservation {
    budget: Arc<ReplyBudget>,
    bytes: usize,
}

/// How large one tool's next reply is expected to be.
pub(super) struct SizeEstimate {
    bytes: AtomicUsize,
    /// Closed by the first reply.
    first_calls: Semaphore,
}

impl ReplyBudget {
    /// Waits until there is room for a reply of the estimated size, and reserves it.
    pub async fn reserve(self: &Arc<Self>, estimate: &SizeEstimate) -> Option<Reservation> {
        if estimate.bytes.load(Relaxed) <= SMALL {
            return None;
        }
        let _turn = self.queue.lock().await;
        loop {
            let freed = self.freed.notified();
            let reserved = self.reserved.load(SeqCst);
            let bytes = estimate.bytes.load(Relaxed);
            // A reply that is larger than the whole budget gets its turn when nothing else is reserved.
            if reserved == 0 || reserved + bytes <= LIMIT {
                return self.count(bytes);
            }
            freed.await;
        }
    }

    /// Counts `bytes` whether or not there is room for them.
    pub fn count(self: &Arc<Self>, bytes: usize) -> Option<Reservation> {
        if bytes <= SMALL {
            return None;
        }
        self.reserved.fetch_add(bytes, SeqCst);
        Some(Reservation {
            budget: self.clone(),
            bytes,
        })
    }
}

impl Reservation {
    /// Whether the other reservations alone take more than the [`CEILING`].
    pub fn is_past_ceiling(&self) -> bool {
        self.budget.reserved.load(SeqCst) - self.bytes > CEILING
    }
}

impl Drop for Reservation {
    fn drop(&mut self) {
        self.budget.reserved.fetch_sub(self.bytes, SeqCst);
        self.budget.freed.notify_waiters();
    }
}

impl SizeEstimate {
    pub fn new() -> Self {
        Self {
            bytes: AtomicUsize::new(0),
            first_calls: Semaphore::new(FIRST_CALLS),
        }
    }

    /// Lets the first few calls through, each with a permit. The others wait until there is an estimate.
    pub async fn admit(&self) -> Option<SemaphorePermit<'_>> {
        self.first_calls.acquire().await.ok()
    }

    /// The estimate rises at once but falls by halves, so that one small reply among large ones changes little.
    pub fn note(&self, bytes: usize) {
        let earlier = self.bytes.load(Relaxed);
        self.bytes.store(bytes.max(earlier / 2), Relaxed);
        if !self.first_calls.is_closed() {
            self.first_calls.close();
        }
    }
}
