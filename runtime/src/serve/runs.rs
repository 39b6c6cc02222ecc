//! Lets a run that has written go on to its end when its client leaves.
//!
//! Otherwise a client's time-out could come between a payment and the step that records it.

use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, ready};
use std::time::Duration;

use futures_util::future::BoxFuture;
use futures_util::{FutureExt, Stream, StreamExt};
use tokio::runtime::Handle;
use tokio_util::task::TaskTracker;
use tokio_util::task::task_tracker::TaskTrackerToken;

use crate::ToolContext;
use crate::core::call::StepWrites;
use crate::core::task::erased;

/// How long a server that stops waits for its calls, unless it is told otherwise.
pub const GRACE: Duration = Duration::from_secs(60);

/// How long a server that stops waits for its runs before it logs that it does.
const QUIET: Duration = Duration::from_millis(500);

/// The runs of one server: its calls that have steps.
#[derive(Clone, Debug, Default)]
pub struct Runs(TaskTracker);

impl Runs {
    /// Has `start` make a future or a stream with the context. If that is dropped after a write, `rest` takes
    /// it to its end, in a task of its own, and tells whether it succeeded.
    pub(crate) fn start<T>(
        &self,
        name: &str,
        cx: ToolContext,
        start: impl FnOnce(ToolContext) -> T,
        rest: fn(T) -> BoxFuture<'static, bool>,
    ) -> TrackedRun<T> {
        let writes = StepWrites::of_request();
        let work = start(cx.with_step_writes(Some(writes.clone())));
        TrackedRun {
            name: name.to_owned(),
            work: Some(work),
            rest,
            writes,
            tracked: self.0.token(),
        }
    }

    /// Waits for the runs to end, and says whether they did so within `grace`.
    pub async fn finish(&self, grace: Duration) -> bool {
        self.0.close();
        // Calls that have just been dropped end at once.
        if tokio::time::timeout(QUIET.min(grace), self.0.wait())
            .await
            .is_ok()
        {
            return true;
        }
        tracing::warn!("waiting up to {grace:?} for runs that have written to end");
        let is_in_time = tokio::time::timeout(grace.saturating_sub(QUIET), self.0.wait())
            .await
            .is_ok();
        if !is_in_time {
            tracing::error!("a run that has written is cut off, since the server stops");
        }
        is_in_time
    }
}

/// A future or a stream that goes on in a task of its own if it is dropped after a write.
pub(crate) struct TrackedRun<T> {
    name: String,
    /// `None` once it has ended.
    work: Option<T>,
    rest: fn(T) -> BoxFuture<'static, bool>,
    writes: Arc<StepWrites>,
    tracked: TaskTrackerToken,
}

impl<T: Future + Unpin> Future for TrackedRun<T> {
    type Output = T::Output;

    fn poll(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<T::Output> {
        let output = ready!(
            self.work
                .as_mut()
                .expect("it is not polled after its end")
                .poll_unpin(cx)
        );
        self.work = None;
        Poll::Ready(output)
    }
}

impl<T: Stream + Unpin> Stream for TrackedRun<T> {
    type Item = T::Item;

    fn poll_next(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Option<T::Item>> {
        let Some(work) = &mut self.work else {
            return Poll::Ready(None);
        };
        let item = ready!(work.poll_next_unpin(cx));
        if item.is_none() {
            self.work = None;
        }
        Poll::Ready(item)
    }
}

impl<T> Drop for TrackedRun<T> {
    fn drop(&mut self) {
        let Some(work) = self.work.take() else {
            return;
        };
        if !self.writes.any() {
            return;
        }
        let Ok(runtime) = Handle::try_current() else {
            return;
        };
        let rest = (self.rest)(work);
        let name = std::mem::take(&mut self.name);
        let tracked = self.tracked.clone();
        tracing::info!("the client of `{name}` has left after a write, so the run goes on");
        runtime.spawn(erased(async move {
            // No client will see this failure, so it is logged. The error may hold users' data, so only hooks get that.
            if !rest.await {
                tracing::warn!("`{name}` failed after a write, and its client had left");
            }
            drop(tracked);
        }));
    }
}
