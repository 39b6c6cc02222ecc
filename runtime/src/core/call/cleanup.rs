//! Work that outlives a dropped call, such as cancelling its statement, and that a process should finish before it exits.

#![allow(
    dead_code,
    reason = "only sources and servers, which are optional, have such work"
)]

use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::SeqCst;
use std::time::Duration;

use tokio::runtime::Handle;
use tokio::task::JoinHandle;
use tokio::time::{Instant, sleep};

use crate::core::task::erased;

static PENDING: AtomicUsize = AtomicUsize::new(0);

/// While it lives, [`finish`] waits.
pub(crate) struct Pending(());

impl Pending {
    pub(crate) fn new() -> Self {
        PENDING.fetch_add(1, SeqCst);
        Self(())
    }
}

impl Drop for Pending {
    fn drop(&mut self) {
        PENDING.fetch_sub(1, SeqCst);
    }
}

pub(crate) fn spawn(
    runtime: &Handle,
    work: impl Future<Output = ()> + Send + 'static,
) -> JoinHandle<()> {
    let pending = Pending::new();
    runtime.spawn(erased(async move {
        let _pending = pending;
        work.await;
    }))
}

/// Waits for that work, but not for a server that does not answer.
pub(crate) async fn finish() {
    let deadline = Instant::now() + Duration::from_secs(2);
    while PENDING.load(SeqCst) > 0 && Instant::now() < deadline {
        sleep(Duration::from_millis(5)).await;
    }
}
