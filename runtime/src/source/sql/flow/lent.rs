//! Runs a flow on the connection that the application has passed to `call_in`.
//!
//! A context may outlive the call, so it cannot hold that borrowed connection. The flow's calls send their
//! statements to a second future, which has it and is polled beside the flow's body.

#![cfg_attr(not(feature = "_sqlx"), allow(dead_code))]

use std::time::Duration;

use futures_util::future::{BoxFuture, join};
use tokio::sync::oneshot;
use toolwright_plan::Driver;

use super::shared::is_over;
use super::{FlowOutline, FlowTransaction, SharedTransaction};
use crate::source::sql::transaction::FlowCalls;
use crate::source::sql::{Clock, Request};
use crate::{Result, ToolContext};

/// A connection of the application's, on which a flow can run.
pub(in crate::source::sql) trait FlowConnection: Send {
    fn driver(&self) -> Driver;

    /// Makes the `calls` of the flow that `request` stands for, under a savepoint if a transaction is open.
    fn serve<'a>(
        &'a mut self,
        request: &'a Request,
        calls: &'a FlowCalls,
    ) -> BoxFuture<'a, Result<()>>;
}

/// The connection that the application has passed to a flow's `call_in`, whichever database it leads to.
pub struct FlowConnectionRef<'a>(pub(in crate::source::sql) &'a mut (dyn FlowConnection + 'static));

/// The flow's way to the future that has the connection.
pub(super) struct Lender {
    pub driver: Driver,
    /// The flow's own time limit.
    pub clock: Option<Clock>,
    begin: oneshot::Sender<Request>,
    outcome: oneshot::Receiver<Result<()>>,
}

impl Lender {
    /// Begins the transaction at once. The future tells how it has ended.
    pub fn begin(self, request: Request) -> impl Future<Output = Result<()>> {
        let Self { begin, outcome, .. } = self;
        let _ = begin.send(request);
        async { outcome.await.unwrap_or_else(|_| Err(is_over())) }
    }
}

/// Runs `flow`, whose time limit is `timeout`, with a context whose SQL calls go to `connection`.
///
/// The transaction ends here and not in the flow's body, so that the time limit cannot cut off a commit.
pub(crate) async fn run_flow_in<T, F: Future<Output = Result<T>>>(
    FlowConnectionRef(connection): FlowConnectionRef<'_>,
    outline: &'static FlowOutline,
    cx: &ToolContext,
    timeout: Option<Duration>,
    flow: impl FnOnce(ToolContext) -> F,
) -> Result<T> {
    let ((begin, begun), (tell, outcome)) = (oneshot::channel(), oneshot::channel());
    let lender = Lender {
        driver: connection.driver(),
        clock: timeout.map(Clock::start),
        begin,
        outcome,
    };
    let (transaction, cx) =
        FlowTransaction::outermost(cx, SharedTransaction::new(outline, Some(lender)));
    let run = async {
        let result = flow(cx).await;
        transaction.end(result).await
    };
    let serve = async {
        // A flow may end without any SQL.
        if let Ok(request) = begun.await
            && let Some(calls) = request.flow_calls()
        {
            let _ = tell.send(connection.serve(&request, calls).await);
        }
    };
    join(run, serve).await.0
}
