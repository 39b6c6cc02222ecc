//! Lets the calls of one flow use its connection one at a time, in the order in which they came.
//!
//! A lock would not do. A call that held it and was not polled, as in a `buffered` stream whose loop makes another
//! call, would block the flow for ever. So here any waiting call starts whichever is next.

use std::collections::VecDeque;
use std::pin::pin;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use futures_util::future::{Either, select};
use tokio::sync::Notify;

#[derive(Clone, Default)]
pub(super) struct Turns(Arc<Mutex<Queue>>);

#[derive(Default)]
struct Queue {
    waiting: VecDeque<Waiting>,
    is_busy: bool,
}

struct Waiting {
    start: Box<dyn FnOnce(Turn) + Send>,
    wake: Arc<Notify>,
}

/// The use of the connection. Dropping it lets the next call start.
pub(super) struct Turn(Turns);

/// A place in the queue. Dropping it gives that up.
pub(super) struct Ticket {
    turns: Turns,
    wake: Arc<Notify>,
}

impl Queue {
    /// Wakes the call that is next, and the newest, which is the one that the flow surely polls.
    fn wake(&self) {
        if self.is_busy {
            return;
        }
        for waiting in self.waiting.front().into_iter().chain(self.waiting.back()) {
            waiting.wake.notify_one();
        }
    }
}

impl Turns {
    fn queue(&self) -> MutexGuard<'_, Queue> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Queues up. `start` runs when the turn has come.
    pub fn join(&self, start: impl FnOnce(Turn) + Send + 'static) -> Ticket {
        let wake = Arc::new(Notify::new());
        self.queue().waiting.push_back(Waiting {
            start: Box::new(start),
            wake: wake.clone(),
        });
        Ticket {
            turns: self.clone(),
            wake,
        }
    }

    fn start_next(&self) {
        let mut queue = self.queue();
        if queue.is_busy {
            return;
        }
        let Some(next) = queue.waiting.pop_front() else {
            return;
        };
        queue.is_busy = true;
        drop(queue);
        (next.start)(Turn(self.clone()));
    }
}

impl Ticket {
    /// Keeps the queue moving until `done`, which follows from this ticket's turn.
    pub async fn wait<T>(&self, done: impl Future<Output = T>) -> T {
        let mut done = pin!(done);
        loop {
            self.turns.start_next();
            if let Either::Left((value, _)) = select(&mut done, pin!(self.wake.notified())).await {
                return value;
            }
            // If the last call has failed, a `try_join!` gets to see that, and drops this one before it has begun.
            tokio::task::yield_now().await;
        }
    }

    /// Leaves the queue. Says whether that was in time, before its turn.
    pub fn withdraw(&self) -> bool {
        let mut queue = self.turns.queue();
        let is_own = |waiting: &Waiting| Arc::ptr_eq(&waiting.wake, &self.wake);
        let own = queue.waiting.iter().position(is_own);
        let withdrawn = own.and_then(|at| queue.waiting.remove(at));
        queue.wake();
        drop(queue);
        withdrawn.is_some()
    }
}

impl Drop for Ticket {
    fn drop(&mut self) {
        self.withdraw();
    }
}

impl Drop for Turn {
    fn drop(&mut self) {
        let mut queue = self.0.queue();
        queue.is_busy = false;
        queue.wake();
    }
}
