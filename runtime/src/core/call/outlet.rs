//! Where a source puts the rows of a streamed call, and the stream takes them from.
//!
//! The stream polls the call only when it has no row left to give. So a source that is a part of the call's future
//! needs no waker to wait for its reader. One that works on a thread blocks while the outlet is full.

#![allow(dead_code, reason = "only SQL sources, which are optional, stream")]

use std::future::poll_fn;
use std::pin::pin;
use std::sync::{Condvar, Mutex, MutexGuard, PoisonError};
use std::task::{Poll, Waker};
use std::time::Duration;

use crate::value::Datum;
use crate::{Error, Result};

#[derive(Default)]
pub(crate) struct Outlet {
    state: Mutex<State>,
    has_room: Condvar,
}

#[derive(Default)]
struct State {
    rows: Vec<Datum>,
    /// The size of their values.
    bytes: usize,
    /// How many rows have been put in so far.
    count: u64,
    /// Set while the stream waits for a row.
    reader: Option<Waker>,
    is_closed: bool,
    /// Why the stream has given up, until the call has been told.
    refusal: Option<Error>,
}

impl State {
    fn is_full(&self) -> bool {
        self.rows.len() >= Outlet::ROWS || self.bytes >= Outlet::BYTES
    }
}

impl Outlet {
    /// How many rows a source reads ahead of the stream.
    pub const ROWS: usize = 1000;
    /// It stops earlier once their values are this large.
    pub const BYTES: usize = 1 << 20;

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// How many rows the source has given.
    pub fn count(&self) -> u64 {
        self.state().count
    }

    /// Moves `rows` in, whose values take `bytes`. Returns whether the outlet is now full.
    pub fn put(&self, rows: &mut Vec<Datum>, bytes: usize) -> bool {
        let mut state = self.state();
        if state.is_closed {
            rows.clear();
            return false;
        }
        state.count += rows.len() as u64;
        state.bytes += bytes;
        state.rows.append(rows);
        let (reader, is_full) = (state.reader.take(), state.is_full());
        drop(state);
        if let Some(reader) = reader {
            reader.wake();
        }
        is_full
    }

    /// Blocks the source's thread while the outlet is full.
    pub fn block_while_full(&self) {
        drop(
            self.has_room
                .wait_while(self.state(), |state| state.is_full()),
        );
    }

    /// Waits, in the call's future, until the stream has given all rows so far and is asked for another.
    /// Returns how many those are.
    pub async fn drained(&self) -> u64 {
        poll_fn(|_| {
            let state = self.state();
            if state.rows.is_empty() {
                Poll::Ready(state.count)
            } else {
                Poll::Pending
            }
        })
        .await
    }

    /// Runs the source's `work`, and drops it if the stream waits longer than `limit` for a row. Then it gives `None`.
    pub async fn each_wait_within<T>(
        &self,
        limit: Duration,
        work: impl Future<Output = Result<T>>,
    ) -> Option<Result<T>> {
        let mut work = pin!(work);
        let mut ended = None;
        loop {
            let given = self.drained().await;
            if let Some(refusal) = self.state().refusal.take() {
                return Some(Err(refusal));
            }
            if ended.is_some() {
                return ended;
            }
            let more_rows_or_end = poll_fn(|cx| match work.as_mut().poll(cx) {
                Poll::Ready(result) => Poll::Ready(Some(result)),
                Poll::Pending if self.count() > given => Poll::Ready(None),
                Poll::Pending => Poll::Pending,
            });
            ended = tokio::time::timeout(limit, more_rows_or_end).await.ok()?;
        }
    }

    /// Takes the rows that are there. If there are none, `reader` is woken when some come.
    pub(super) fn take(&self, reader: Option<&Waker>) -> Vec<Datum> {
        let mut state = self.state();
        if state.is_full() {
            self.has_room.notify_one();
        }
        state.reader = reader.filter(|_| state.rows.is_empty()).cloned();
        state.bytes = 0;
        std::mem::take(&mut state.rows)
    }

    /// Drops the rows that are there and all later ones. With a `refusal`, the call fails with that when next polled.
    pub(super) fn close(&self, refusal: Option<Error>) {
        let mut state = self.state();
        *state = State {
            count: state.count,
            is_closed: true,
            refusal,
            ..State::default()
        };
        self.has_room.notify_one();
    }
}
