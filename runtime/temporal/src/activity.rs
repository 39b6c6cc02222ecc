//! The one activity, which is an attempt at a node.

use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use temporalio_macros::activities;
use temporalio_sdk::ApplicationFailure;
use temporalio_sdk::activities::{ActivityContext, ActivityError};
use tokio::runtime::Handle;
use tokio_util::sync::CancellationToken;
use tokio_util::task::AbortOnDropHandle;
use toolwright::__private::durable::{Delivery, NodeRunner};

use crate::payload::Json;

/// A worker that has been silent for this long counts as lost.
pub(crate) const HEARTBEAT_TIMEOUT: Duration = Duration::from_secs(10);
pub(crate) const HEARTBEAT_INTERVAL: Duration = Duration::from_secs(2);
/// How long an attempt may go on once its run no longer wants it, so that a write is not cut in half.
const CANCEL_GRACE: Duration = Duration::from_secs(30);

pub(crate) struct Nodes {
    pub runner: Arc<NodeRunner>,
    /// Nodes run on the application's runtime, which has its connections and its other tasks.
    pub application: Handle,
    /// Cancelled when a worker that stops has waited long enough.
    pub cut_off: CancellationToken,
}

#[activities]
impl Nodes {
    /// A node's failure is in its report. The activity itself fails only if the node was cut off.
    #[activity(name = "toolwright_node")]
    pub(crate) async fn attempt(
        self: Arc<Self>,
        ctx: ActivityContext,
        attempt: Json,
    ) -> Result<Json, ActivityError> {
        let runner = self.runner.clone();
        let (run_id, is_repeated) = (
            ctx.info().workflow_id.clone().unwrap_or_default(),
            ctx.info().attempt > 1,
        );
        let node = async move {
            runner
                .run(
                    &attempt.0,
                    Delivery {
                        run_id: &run_id,
                        is_repeated,
                    },
                )
                .await
        };
        let node = AbortOnDropHandle::new(self.application.spawn(node));
        let unwanted = async {
            ctx.cancelled().await;
            tokio::time::sleep(CANCEL_GRACE).await;
        };
        let why = tokio::select! {
            biased;
            report = node => match report {
                Ok(report) => return Ok(Json(report)),
                Err(_) => "its program is ending",
            },
            () = unwanted => "its run has stopped",
            () = self.cut_off.cancelled() => "its worker has stopped",
            never = beat(&ctx) => match never {},
        };
        let message = format!(
            "a node of the run `{}` was cut off, since {why}",
            ctx.info().workflow_id.as_deref().unwrap_or_default()
        );
        tracing::error!("{message}");
        // Never `Cancelled`, which tells the run that the node has not begun.
        Err(ApplicationFailure::new(message).into())
    }
}

/// A node that ends within the first interval sends none.
async fn beat(ctx: &ActivityContext) -> Infallible {
    loop {
        tokio::time::sleep(HEARTBEAT_INTERVAL).await;
        ctx.record_heartbeat(())
            .await
            .expect("nothing is always a payload");
    }
}
