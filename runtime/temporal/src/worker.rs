//! A process's worker, and the replay of a history.

use std::fmt;
use std::time::Duration;

use temporalio_client::{Client, WorkflowHistory};
use temporalio_common::worker::WorkerDeploymentOptions;
use temporalio_sdk::runtime::RuntimeOptions;
use temporalio_sdk::workflow_replayer::{WorkflowReplayer, WorkflowReplayerOptions};
use temporalio_sdk::{Runtime, WorkerOptions};
use tokio::runtime::Handle;
use tokio::sync::oneshot;
use tokio_util::sync::CancellationToken;
use toolwright::__private::durable::NodeRunner;
use toolwright::{Error, Registry, Result};

use crate::Temporal;
use crate::activity::{HEARTBEAT_INTERVAL, Nodes};
use crate::connection::innermost;
use crate::interpreter::Interpreter;

const GRACE: Duration = Duration::from_secs(60);
/// How long a worker that has cut its nodes off tries to tell Temporal so.
const LAST_WORD: Duration = Duration::from_secs(5);
/// How long Temporal keeps a run's next step for the worker that has the run in memory, which may have died.
const STICKY_TIME: Duration = Duration::from_secs(2);

/// Runs the nodes of durable runs. Any number can serve one task queue, and all need the same tools.
#[must_use = "a worker does nothing until it is run"]
pub struct Worker {
    temporal: Temporal,
    registry: Registry,
    grace: Duration,
}

impl Worker {
    pub(crate) fn new(temporal: Temporal, registry: Registry) -> Self {
        Self {
            temporal,
            registry,
            grace: GRACE,
        }
    }

    /// How long it waits for its running nodes when it stops: 60 s. A write that is cut off after that is in doubt.
    pub fn grace(self, grace: Duration) -> Self {
        Self { grace, ..self }
    }

    /// Works until `stop` is done. It then takes no further node, and waits for those that run.
    ///
    /// It fails at once if Temporal cannot be reached, or a durable workflow of the registry needs a function or a
    /// variable that this process lacks. Once it works, it waits for a Temporal that is down. Dropping it cuts its nodes off.
    pub async fn run_until(self, stop: impl Future<Output = ()>) -> Result<()> {
        let (draining, cut_off, abandoned) = (
            CancellationToken::new(),
            CancellationToken::new(),
            CancellationToken::new(),
        );
        let _on_drop = (cut_off.clone().drop_guard(), abandoned.clone().drop_guard());
        let nodes = Nodes {
            runner: NodeRunner::new(&self.registry)?,
            cut_off: cut_off.clone(),
        };
        toolwright::__private::vet(&self.registry).await?;
        let client = self.temporal.client().await?.clone();
        let (queue, drain) = (self.temporal.task_queue.clone(), draining.clone());
        let working = on_own_thread(async move || {
            let ended = abandoned
                .run_until_cancelled(work(client, queue, nodes, drain))
                .await;
            ended.unwrap_or(Ok(()))
        });
        let stopping = async {
            stop.await;
            draining.cancel();
            tokio::time::sleep(self.grace).await;
            tracing::error!("the nodes that still run are cut off, since the worker stops");
            cut_off.cancel();
            tokio::time::sleep(LAST_WORD).await;
        };
        tokio::select! {
            ended = working => ended,
            () = stopping => Ok(()),
        }
    }
}

async fn work(
    client: Client,
    queue: String,
    nodes: Nodes,
    draining: CancellationToken,
) -> Result<()> {
    // By default the SDK tells the service about this machine, and reads the whole executable for a build id.
    let settings = RuntimeOptions::builder()
        .disable_environment_info(true)
        .build()
        .map_err(Error::failed)?;
    let runtime = Runtime::from_current_tokio(settings).map_err(|fault| stopped_by(&fault))?;
    let build = WorkerDeploymentOptions::from_build_id(
        concat!("toolwright ", env!("CARGO_PKG_VERSION")).to_owned(),
    );
    let options = WorkerOptions::new(queue)
        .register_activities(nodes)
        .register_workflow::<Interpreter>()
        .map_err(|fault| stopped_by(&fault))?
        .deployment_options(build)
        .sticky_queue_schedule_to_start_timeout(STICKY_TIME)
        .max_heartbeat_throttle_interval(HEARTBEAT_INTERVAL)
        .build();
    let mut worker = temporalio_sdk::Worker::new(&runtime, client, options)
        .map_err(|fault| stopped_by(&fault))?;
    let shut_down = worker.shutdown_handle();
    let stopping = async {
        draining.cancelled().await;
        shut_down();
        std::future::pending().await
    };
    tokio::select! {
        ended = worker.run() => ended.map_err(|fault| stopped_by(&fault)),
        never = stopping => never,
    }
}

fn stopped_by(fault: &(dyn std::error::Error + 'static)) -> Error {
    let cause = innermost(fault);
    match cause.downcast_ref::<temporalio_client::tonic::Status>() {
        Some(status) => Error::failed(format_args!(
            "the worker cannot go on: {}",
            status.message()
        )),
        None => Error::failed(format_args!("the worker cannot go on: {cause}")),
    }
}

/// The SDK's workflows are not `Send`. On a thread of their own, they let the caller's future be.
async fn on_own_thread(work: impl AsyncFnOnce() -> Result<()> + Send + 'static) -> Result<()> {
    let (runtime, (tell, told)) = (Handle::current(), oneshot::channel());
    let thread = std::thread::Builder::new().name("toolwright-worker".into());
    thread
        .spawn(move || tell.send(runtime.block_on(work())))
        .map_err(Error::failed)?;
    told.await
        .unwrap_or_else(|_| Err(Error::failed("the worker has panicked")))
}

/// Fails if this release would not make the same decisions as those in a run's `history`. It runs no node.
///
/// `history` is the JSON of `temporal workflow show --workflow-id ID --output json`.
pub async fn replay(history: &[u8]) -> Result<()> {
    let history = WorkflowHistory::from_json(history).map_err(Error::invalid_arguments)?;
    on_own_thread(async move || {
        let options = WorkflowReplayerOptions::new()
            .register_workflow::<Interpreter>()
            .map_err(Error::failed)?;
        let replayer = WorkflowReplayer::new(options.build()).map_err(Error::failed)?;
        let replayed = replayer.replay_workflow(history).await;
        replayed
            .map_err(|fault| Error::failed(format_args!("the history does not replay: {fault}")))
    })
    .await
}

impl fmt::Debug for Worker {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Worker").field(&self.temporal).finish()
    }
}
