//! Work that outlives a dropped call, such as cancelling its statement, and that a process should finish before it exits.

use std::time::Duration;

use tokio::runtime::Handle;
use tokio::sync::RwLock;
use tokio::task::JoinHandle;

/// Each task holds it for reading.
static RUNNING: RwLock<()> = RwLock::const_new(());

#[allow(dead_code, reason = "only servers, which are optional, need cleaning up after")]
pub(crate) fn spawn(runtime: &Handle, work: impl Future<Output = ()> + Send + 'static) -> JoinHandle<()> {
    let running = RUNNING.try_read();
    runtime.spawn(async move {
        let _running = running;
        work.await;
    })
}

/// Waits a moment for that work.
#[allow(dead_code, reason = "only servers, which are optional, end with calls running")]
pub(crate) async fn finish() {
    let _ = tokio::time::timeout(Duration::from_secs(2), RUNNING.write()).await;
}
