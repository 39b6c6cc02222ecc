//! What a statement's runs so far say about the next: whether it may run in place.

use std::sync::atomic::AtomicU8;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use tokio::sync::{Mutex, MutexGuard};

/// A read that ends within this is quick.
const QUICK: Duration = Duration::from_micros(500);
/// How many slow runs in a row end that. One may only mean that the system ran something else meanwhile.
const SLOW_RUNS: u8 = 3;
/// How many runs it takes to know. The first also pays for a connection and for reading pages.
const TRIALS: u8 = 2;
/// The longest wait for another call's trial.
const TRIAL_WAIT: Duration = Duration::from_millis(5);

#[derive(Default)]
pub(crate) struct Pace {
    /// How many slow runs it may still have in place.
    credit: AtomicU8,
    runs: AtomicU8,
    trial: Mutex<()>,
}

impl Pace {
    pub(super) fn is_quick(&self) -> bool {
        self.credit.load(Relaxed) > 0
    }

    /// Has the first runs take turns, so that a burst of quick reads does not get a thread and a connection for each.
    pub(super) async fn trial(&self) -> Option<MutexGuard<'_, ()>> {
        let is_unknown = || self.runs.load(Relaxed) < TRIALS && !self.is_quick();
        if !is_unknown() {
            return None;
        }
        Box::pin(tokio::time::timeout(TRIAL_WAIT, self.trial.lock()))
            .await
            .ok()
            .filter(|_| is_unknown())
    }

    pub(super) fn note_read(&self, took: Duration) {
        let _ = self
            .runs
            .fetch_update(Relaxed, Relaxed, |runs| (runs < TRIALS).then(|| runs + 1));
        let _ = self.credit.fetch_update(Relaxed, Relaxed, |credit| {
            if took <= QUICK {
                (credit < SLOW_RUNS).then_some(SLOW_RUNS)
            } else {
                credit.checked_sub(1)
            }
        });
    }

    pub(super) fn note_write(&self) {
        self.credit.store(0, Relaxed);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn only_a_read_that_stays_slow_leaves_its_place() {
        let (pace, slow) = (Pace::default(), QUICK * 2);
        assert!(pace.trial().await.is_some() && !pace.is_quick());
        pace.note_read(QUICK);
        assert!(pace.trial().await.is_none());
        for stays in [true, true, false] {
            pace.note_read(slow);
            assert_eq!(pace.is_quick(), stays);
        }
        assert!(pace.trial().await.is_none());
        pace.note_read(QUICK);
        pace.note_write();
        assert!(!pace.is_quick());
    }

    #[tokio::test]
    async fn a_trial_that_does_not_end_holds_nobody_up() {
        let pace = Pace::default();
        let _first = pace.trial().await.unwrap();
        assert!(pace.trial().await.is_none());
    }
}
