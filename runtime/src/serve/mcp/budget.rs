//! Bounds the memory of replies that are being made or wait to be read, by making further calls wait.
//!
//! A reply's size is known only afterwards, so a call reserves what its tool's recent replies took.

use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};

use tokio::sync::{Mutex, Notify};

use crate::Tool;
use crate::core::tool::Body;

/// With this many bytes reserved, calls wait.
const LIMIT: usize = 64 << 20;
/// A tool whose replies are no larger never waits, so a client that reads nothing cannot hold up quick look-ups.
const SMALL: usize = 32 << 10;
/// What a first call reserves, of a tool that reads a database or a server, and of a Rust function.
const FIRST_OF_SOURCE: usize = 1 << 20;
const FIRST_OF_FUNCTION: usize = 64 << 10;

#[derive(Default)]
pub(super) struct Budget {
    reserved: AtomicUsize,
    freed: Notify,
    /// Keeps the waiting calls in order.
    queue: Mutex<()>,
}

/// How large a tool's next reply is expected to be.
pub(super) struct Estimate(AtomicUsize);

impl Estimate {
    pub fn new(tool: &Tool) -> Self {
        Self(AtomicUsize::new(match tool.0.body {
            Body::Planned(_) => FIRST_OF_SOURCE,
            Body::Handler(_) | Body::Relay(_) => FIRST_OF_FUNCTION,
        }))
    }

    /// It rises at once and falls by halves, so that one small reply among large ones lets no crowd in.
    pub fn note(&self, bytes: usize) {
        self.0.store(bytes.max(self.0.load(Relaxed) / 2), Relaxed);
    }
}

/// Bytes that count against the budget until this is dropped.
pub(super) struct Reservation {
    budget: Arc<Budget>,
    bytes: usize,
}

impl Budget {
    pub fn nothing(self: &Arc<Self>) -> Reservation {
        Reservation {
            budget: self.clone(),
            bytes: 0,
        }
    }

    pub async fn reserve(self: &Arc<Self>, estimate: &Estimate) -> Reservation {
        let mut reservation = self.nothing();
        if estimate.0.load(Relaxed) <= SMALL {
            return reservation;
        }
        let _turn = self.queue.lock().await;
        loop {
            let freed = self.freed.notified();
            let (reserved, bytes) = (self.reserved.load(SeqCst), estimate.0.load(Relaxed));
            // One reply may be larger than all of the budget.
            if reserved == 0 || reserved + bytes <= LIMIT {
                reservation.resize(bytes);
                return reservation;
            }
            freed.await;
        }
    }
}

impl Reservation {
    /// Makes it the reply's real size, and says whether that has taken the server far past its budget.
    pub fn resize(&mut self, bytes: usize) -> bool {
        let bytes = if bytes <= SMALL { 0 } else { bytes };
        let before = std::mem::replace(&mut self.bytes, bytes);
        if bytes > before {
            return self.budget.reserved.fetch_add(bytes - before, SeqCst) > LIMIT + LIMIT / 2;
        }
        if bytes < before {
            self.budget.reserved.fetch_sub(before - bytes, SeqCst);
            self.budget.freed.notify_waiters();
        }
        false
    }
}

impl Drop for Reservation {
    fn drop(&mut self) {
        self.resize(0);
    }
}

/// A message on its way out, which counts against the budget until it is written.
pub(super) struct Outgoing {
    pub bytes: Vec<u8>,
    /// Whether HTTP must carry it with the status 400.
    pub is_bad_request: bool,
    pub _reservation: Option<Reservation>,
}

impl From<Vec<u8>> for Outgoing {
    fn from(bytes: Vec<u8>) -> Self {
        Self {
            bytes,
            is_bad_request: false,
            _reservation: None,
        }
    }
}

impl AsRef<[u8]> for Outgoing {
    fn as_ref(&self) -> &[u8] {
        &self.bytes
    }
}
