//! The one activity, which is an attempt at a node.

use std::sync::Arc;
use std::time::Duration;

use temporalio_macros::activities;
use temporalio_sdk::ApplicationFailure;
use temporalio_sdk::activities::{ActivityContext, ActivityError};
use tokio::task::JoinSet;
use tokio_util::sync::CancellationToken;
use toolwright::__private::durable::{Delivery, NodeRunner};

use crate::payload::Json;

/// A worker that has been silent for this long counts as lost.
pub(crate) const HEARTBEAT_TIMEOUT: Duration = Duration::from_secs(10);
pub(crate) const HEARTBEAT_INTERVAL: Duration = Duration::from_secs(2);
/// How long an attempt may go on once its run no longer wants it, so that a write is not cut in half.
const CANCEL_GRACE: Duration = Duration::from_secs(30);

pub(crate) struct Nodes {
    pub runner: NodeRunner,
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
        // In a task of its own, so that a node which blocks its thread is not taken for a lost worker.
        let mut heartbeats = JoinSet::new();
        heartbeats.spawn(beat(ctx.clone()));

        let delivery = Delivery {
            run_id: ctx.info().workflow_id.as_deref().unwrap_or_default(),
            is_repeated: ctx.info().attempt > 1,
        };
        let unwanted = async {
            ctx.cancelled().await;
            tokio::time::sleep(CANCEL_GRACE).await;
        };
        let why = tokio::select! {
            biased;
            report = self.runner.run(&attempt.0, delivery) => return Ok(Json(report)),
            () = unwanted => "the node was cut off, since its run has stopped",
            () = self.cut_off.cancelled() => "the node was cut off, since its worker has stopped",
        };
        // Never `Cancelled`, which tells the run that the node has not begun.
        Err(ApplicationFailure::new(why).into())
    }
}

/// A node that ends within the first interval sends none.
async fn beat(ctx: ActivityContext) {
    loop {
        tokio::time::sleep(HEARTBEAT_INTERVAL).await;
        ctx.record_heartbeat(())
            .await
            .expect("nothing is always a payload");
    }
}
