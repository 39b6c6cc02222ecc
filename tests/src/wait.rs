//! Waits for a condition, where a fixed sleep would be too short on one machine and too long on the next.

use std::time::{Duration, Instant};

const LONGEST: Duration = Duration::from_secs(60);
const PAUSE: Duration = Duration::from_millis(20);

/// Waits until `check` holds.
pub async fn eventually(what: &str, check: impl AsyncFn() -> bool) {
    let started = Instant::now();
    while !check().await {
        assert!(
            started.elapsed() < LONGEST,
            "it never came about that {what}"
        );
        tokio::time::sleep(PAUSE).await;
    }
}

/// Blocks until `check` holds, in a test that is not async.
pub fn until(what: &str, mut check: impl FnMut() -> bool) {
    let started = Instant::now();
    while !check() {
        assert!(
            started.elapsed() < LONGEST,
            "it never came about that {what}"
        );
        std::thread::sleep(PAUSE);
    }
}
