//! A process's worker, and the replay of a history.

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use temporalio_client::Client;
use temporalio_common::protos::temporal::api::history::v1::History;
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
        let (draining, cut_off) = (CancellationToken::new(), CancellationToken::new());
        let _on_drop = (draining.clone().drop_guard(), cut_off.clone().drop_guard());
        let nodes = Nodes {
            runner: Arc::new(NodeRunner::new(&self.registry)?),
            application: Handle::current(),
            cut_off: cut_off.clone(),
        };
        toolwright::__private::vet(&self.registry).await?;
        let (temporal, drain) = (self.temporal, draining.clone());
        let (connected, is_connected) = oneshot::channel();
        let working = on_own_thread(async move || {
            let client = temporal.connect().await?;
            let _ = connected.send(());
            work(client, temporal.task_queue, nodes, drain).await
        });
        let stopping = async {
            if is_connected.await.is_err() {
                // `working` is about to say why.
                return std::future::pending().await;
            }
            stop.await;
            draining.cancel();
            tokio::time::sleep(self.grace).await;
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

/// Does `work` on a thread and a runtime of its own.
///
/// The SDK's workflows are not `Send`, and its worker must not be dropped while it runs. And however busy the
/// application's runtime is, the heartbeats go on.
async fn on_own_thread(work: impl AsyncFnOnce() -> Result<()> + Send + 'static) -> Result<()> {
    let (tell, told) = oneshot::channel();
    let run = move || {
        let runtime = tokio::runtime::Builder::new_current_thread()
            .enable_all()
            .build();
        tell.send(
            runtime
                .map_err(Error::failed)
                .and_then(|runtime| runtime.block_on(work())),
        )
    };
    std::thread::Builder::new()
        .name("toolwright-worker".into())
        .spawn(run)
        .map_err(Error::failed)?;
    told.await
        .unwrap_or_else(|_| Err(Error::failed("the worker has panicked")))
}

/// Fails if this release would not make the decisions that a run's `history` has. It is for our tests.
pub async fn replay(history: History) -> Result<()> {
    on_own_thread(async move || {
        let options = WorkflowReplayerOptions::new()
            .register_workflow::<Interpreter>()
            .map_err(Error::failed)?;
        let replayer = WorkflowReplayer::new(options.build()).map_err(Error::failed)?;
        let replayed = replayer.replay_workflow(history.into()).await;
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
