//! Durable workflows, on Temporal's development server.

mod checking;
mod commands;
mod connection;
mod crashes;
mod edits;
mod formats;
mod guards;
mod mcp;
mod running;
mod secrets;
mod shop;
mod sizes;

use futures_util::FutureExt;
use serde_json::Value;
use tokio::sync::oneshot;
use tokio::task::JoinSet;
use toolwright::workflow::CompiledWorkflow;
use toolwright::workflow::durable::{RunState, RunStatus, Runs};
use toolwright::{Registry, Result, ToolContext, Toolkit};
use toolwright_temporal::Temporal;
use toolwright_tests::folder::Folder;
use toolwright_tests::temporal::{address, unique};
use toolwright_tests::wait::eventually;

use crate::compile;
use crate::waiting::claims;

/// A worker for a task queue of the test's own. It stops when it is dropped.
pub struct InProcessWorker {
    /// The application's own context, with the registry.
    pub cx: ToolContext,
    temporal: Temporal,
    tasks: JoinSet<Result<()>>,
    stop: oneshot::Sender<()>,
}

impl InProcessWorker {
    pub fn start(registry: &Registry) -> Self {
        Self::on(
            Temporal::at(&address())
                .unwrap()
                .task_queue(unique("queue")),
            registry,
        )
    }

    pub fn on(temporal: Temporal, registry: &Registry) -> Self {
        registry.register(temporal.clone());
        let mut tasks = JoinSet::new();
        let (stop, stopped) = oneshot::channel();
        tasks.spawn(temporal.worker(registry).run_until(stopped.map(drop)));
        Self {
            cx: ToolContext::new().with_registry(registry),
            temporal,
            tasks,
            stop,
        }
    }

    /// Lets it drain, and gives its task queue for the next worker.
    pub async fn stop(self) -> Temporal {
        drop(self.stop);
        for ended in self.tasks.join_all().await {
            ended.unwrap();
        }
        self.temporal
    }

    pub fn runs(&self) -> Runs {
        Runs::new(&self.cx).unwrap()
    }

    /// The context of a caller with these claims.
    pub fn as_caller(&self, own: Value) -> ToolContext {
        self.cx.clone().with_claims(claims(own))
    }

    /// The status once the run waits for `count` things, and nothing runs.
    pub async fn waiting(&self, id: &str, count: usize) -> RunStatus {
        let runs = self.runs();
        eventually("the run waits", async || {
            let status = runs.status(id).await.unwrap();
            assert!(!status.state.has_ended(), "{status:?}");
            status.state == RunState::Waiting && status.waiting_for.len() == count
        })
        .await;
        runs.status(id).await.unwrap()
    }

    /// `document` with `durable: true`.
    #[track_caller]
    pub fn compile(&self, document: &str) -> CompiledWorkflow {
        compile(&format!("durable: true\n{document}"), self.cx.registry())
    }
}

/// A registry with the tools of these files, the first of which is tools.yaml.
#[track_caller]
pub fn loaded(files: &[(&str, &str)]) -> Registry {
    let (registry, folder) = (Registry::new(), Folder::with(files));
    registry.register(Toolkit::load(folder.path("tools.yaml"), None).unwrap());
    registry
}
