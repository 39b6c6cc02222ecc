//! What the runs of one `#[flow(transaction)]` have shown about it. No check can see into its Rust code.
//!
//! This decides how a run guards its reads, and so how likely it is to succeed.

#![cfg_attr(not(feature = "_sql-server"), allow(dead_code))]

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use tokio::time::{Instant, timeout_at};
use toolwright_plan::Isolation;

use super::Clock;

/// How long the runs take turns after a conflict, at least and at most.
const SHORTEST_QUEUE: Duration = Duration::from_millis(250);
const LONGEST_QUEUE: Duration = Duration::from_secs(10);
/// A conflict that comes within this time after a queue has ended makes the next one twice as long.
const RELAPSE: Duration = Duration::from_secs(1);

/// Each `#[flow(transaction)]` has one, in its outline.
pub(crate) struct FlowHabits {
    says_read_only: bool,
    has_succeeded: AtomicBool,
    has_written: AtomicBool,
    needs_serializable: AtomicBool,
    /// The strictest `isolation` that a call has asked for.
    isolation: Mutex<Option<Isolation>>,
    /// Held by the one run that locks whole tables, since it is too far on to become serializable.
    table_locks: tokio::sync::Mutex<()>,
    queue: Mutex<Option<Queue>>,
    turn: tokio::sync::Mutex<()>,
}

/// A time during which the runs take turns.
#[derive(Clone, Copy)]
struct Queue {
    ends: Instant,
    length: Duration,
}

impl FlowHabits {
    /// Those of a flow that has not run yet.
    pub const fn new(says_read_only: bool) -> Self {
        Self {
            says_read_only,
            has_succeeded: AtomicBool::new(false),
            has_written: AtomicBool::new(false),
            needs_serializable: AtomicBool::new(false),
            isolation: Mutex::new(None),
            table_locks: tokio::sync::Mutex::const_new(()),
            queue: Mutex::new(None),
            turn: tokio::sync::Mutex::const_new(()),
        }
    }

    /// Whether a run should lock what it reads. A flow that only reads would hold up others for nothing.
    pub(super) fn may_write(&self) -> bool {
        self.has_written.load(Relaxed) || !(self.says_read_only || self.has_succeeded())
    }

    pub(super) fn note_write(&self) {
        self.has_written.store(true, Relaxed);
    }

    /// Notes that a run has come to its end. Until one writes, that shows that the flow only reads.
    pub(super) fn note_success(&self) {
        self.has_succeeded.store(true, Relaxed);
    }

    pub(super) fn has_succeeded(&self) -> bool {
        self.has_succeeded.load(Relaxed)
    }

    pub(super) fn says_read_only(&self) -> bool {
        self.says_read_only
    }

    pub(super) fn isolation(&self) -> Option<Isolation> {
        *self
            .isolation
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
    }

    /// Notes what a call has asked for, so that later runs have it from their start.
    pub(super) fn note_isolation(&self, asked: Option<Isolation>) {
        let mut strictest = self
            .isolation
            .lock()
            .unwrap_or_else(PoisonError::into_inner);
        *strictest = asked.max(*strictest);
    }

    /// Whether a run should be serializable from its start, since one has failed to become so halfway.
    pub(super) fn needs_serializable(&self) -> bool {
        self.needs_serializable.load(Relaxed)
    }

    pub(super) fn note_need_of_serializable(&self) {
        self.needs_serializable.store(true, Relaxed);
    }

    /// Lets the first run that asks lock whole tables. That holds up all writers, so the later ones are serializable.
    pub(super) fn allow_table_locks(&self) -> Option<tokio::sync::MutexGuard<'_, ()>> {
        let permit = self.table_locks.try_lock().ok()?;
        (!self.needs_serializable.swap(true, Relaxed)).then_some(permit)
    }

    /// Waits for the end of that run. A serializable transaction that began earlier would not notice its inserts.
    pub(super) async fn outwait_table_locks(&self) {
        drop(self.table_locks.lock().await);
    }

    fn queue(&self) -> MutexGuard<'_, Option<Queue>> {
        self.queue.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Makes the runs take turns for a while, after a conflict that has cost one of them the time `lost`.
    ///
    /// Runs that lock the same rows in different orders would else go from one deadlock straight into the next.
    pub(super) fn note_conflict(&self, lost: Duration) {
        let (now, mut queue) = (Instant::now(), self.queue());
        let previous = match *queue {
            Some(queue) if now < queue.ends + RELAPSE => queue.length,
            _ => Duration::ZERO,
        };
        let length = (2 * previous.max(lost)).clamp(SHORTEST_QUEUE, LONGEST_QUEUE);
        *queue = Some(Queue {
            ends: now + length,
            length,
        });
    }

    /// Waits for this run's turn, but no longer than the runs take turns, or than half the time that `clock` has left.
    pub(super) async fn turn(&self, clock: &Clock) -> Option<tokio::sync::MutexGuard<'_, ()>> {
        let latest = Instant::now() + clock.longest_wait() / 2;
        let mut turn = std::pin::pin!(self.turn.lock());
        // Another conflict may move the end meanwhile.
        loop {
            let ends = self.queue().as_ref()?.ends.min(latest);
            if ends <= Instant::now() {
                return None;
            }
            if let Ok(turn) = timeout_at(ends, &mut turn).await {
                return Some(turn);
            }
        }
    }
}
