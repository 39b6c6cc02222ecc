//! When and how a transaction is tried again, after it has got in the way of another.

use std::time::Duration;

use tokio::sync::{Mutex, MutexGuard};
use tokio::time::{sleep, timeout};
use toolwright_plan::{Isolation, Verb};

use super::{Refusal, SqlDialect};
use crate::source::sql::transaction::{Settings, Transaction};
use crate::source::sql::{Clock, Request};

/// The pause before another try is random, up to a bound that doubles from the first of these to the second.
const PAUSES: [Duration; 2] = [Duration::from_millis(2), Duration::from_millis(200)];
/// The longest wait for a lock doubles from the first of these. Past the second, the server's own limit holds.
const LOCK_WAITS: [Duration; 2] = [Duration::from_millis(25), Duration::from_secs(1)];
/// After so many conflicts, a call queues with the others of its tool that have had as many.
const CONFLICTS_BEFORE_QUEUE: u32 = 2;
/// The longest wait in that queue, whose head may be stuck behind a lock that does not concern the others.
const QUEUE_WAIT: Duration = Duration::from_secs(2);

/// Whether a conflict has undone all of the statement. A procedure may have committed a part of its work.
pub(super) fn is_atomic(request: &Request) -> bool {
    matches!(request.statement.sql.verb, Verb::Query | Verb::Write) && !request.may_be_applied()
}

/// The tries of one call.
pub(super) struct Retries {
    conflicts: u32,
    pause: Duration,
    lock_wait: Option<Duration>,
}

impl Retries {
    pub fn new<D: SqlDialect>(transaction: &Transaction) -> Self {
        // PostgreSQL looks for a deadlock only after a second, which a few busy rows would cost again and again. And
        // a serializable write has little to wait for: it fails anyway, if the lock's holder commits.
        let is_impatient = D::LOCK_TIMEOUT_SETTING.is_some()
            && transaction.writes_what_it_reads
            && transaction.own_isolation() == Some(Isolation::Serializable);
        Self {
            lock_wait: is_impatient.then_some(LOCK_WAITS[0]),
            ..Self::of_statement()
        }
    }

    /// For a statement by itself, which can be a deadlock's victim too.
    pub fn of_statement() -> Self {
        Self {
            conflicts: 0,
            pause: PAUSES[0],
            lock_wait: None,
        }
    }

    /// `settings` with what the next try needs besides.
    pub fn settings<D: SqlDialect>(&self, settings: &Settings) -> Settings {
        let mut all = Vec::new();
        if let (Some(name), Some(wait)) = (D::LOCK_TIMEOUT_SETTING, self.lock_wait) {
            all.push((name.to_owned(), Some(wait.as_millis().to_string())));
        }
        all.extend_from_slice(settings);
        all
    }

    /// Whether to try again after `refusal`. If so, [`Self::pause`] comes first.
    pub fn allow(&mut self, refusal: Refusal, clock: &Clock) -> bool {
        match (refusal, self.lock_wait) {
            (Refusal::Conflict, _) => {}
            (Refusal::LockTimeout, Some(wait)) => {
                self.lock_wait = Some(2 * wait).filter(|wait| *wait < LOCK_WAITS[1])
            }
            // PostgreSQL can report our own short limit as a user's cancel: it forgets that the limit has run out if
            // the lock is granted at that moment and the statement waits for another. The next try has no limit of
            // ours, so a cancel of that one is real.
            (Refusal::Cancelled, Some(_)) => self.lock_wait = None,
            _ => return false,
        }
        self.conflicts += 1;
        self.pause < clock.longest_wait()
    }

    pub async fn pause(&mut self) {
        sleep(self.pause.mul_f64(fastrand::f64())).await;
        self.pause = PAUSES[1].min(self.pause * 2);
    }

    /// What to hold during the next try. Of many calls that want the same rows at once, only one can succeed.
    pub async fn turn<'a>(
        &self,
        queue: &'a Mutex<()>,
        clock: &Clock,
    ) -> Option<MutexGuard<'a, ()>> {
        if self.conflicts < CONFLICTS_BEFORE_QUEUE {
            return None;
        }
        let longest = QUEUE_WAIT.min(clock.longest_wait() / 2);
        // At random, so that those who give up do not all start together.
        timeout(longest.mul_f64(0.5 + fastrand::f64() / 2.0), queue.lock())
            .await
            .ok()
    }
}
