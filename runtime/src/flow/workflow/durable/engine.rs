//! What the runtime needs of the service that stores durable runs.

use std::any::Any;
use std::sync::Arc;
use std::time::SystemTime;

use futures_util::future::BoxFuture;
use futures_util::stream::BoxStream;

use super::RunState;
use crate::{Registry, Result};

/// Stores runs. Each text is JSON of ours, which it only keeps and passes on.
pub trait Engine: Any + Send + Sync {
    /// Stores a run for a worker's [`Driver`](super::driver::Driver). It gives false if a run has the id already.
    fn start(&self, run: NewRun) -> BoxFuture<'_, Result<bool>>;

    /// What is stored of a run. It needs no worker.
    fn find<'a>(&'a self, id: &'a str) -> BoxFuture<'a, Result<Option<RunRecord>>>;

    /// The runs of its task queue, the newest first.
    fn list(self: Arc<Self>, only_open: bool) -> BoxStream<'static, Result<RunRecord>>;

    /// The driver's progress at this moment, or `None` if no worker answers.
    fn ask_worker<'a>(&'a self, id: &'a str) -> BoxFuture<'a, Option<String>>;

    /// Waits for a run to end, and gives its driver's last word. There is none if it was ended from outside.
    fn ending<'a>(&'a self, id: &'a str) -> BoxFuture<'a, Result<Option<String>>>;

    /// Stores a person's answer for the driver. It gives false if the run has ended.
    fn send_answer<'a>(&'a self, id: &'a str, answer: String) -> BoxFuture<'a, Result<bool>>;

    /// Has the driver told that the run is cancelled, unless it has ended.
    fn cancel<'a>(&'a self, id: &'a str) -> BoxFuture<'a, Result<()>>;
}

/// A run to store.
pub struct NewRun {
    /// Its id.
    pub id: String,
    /// The name of its workflow, for people.
    pub workflow: String,
    /// What its driver starts from.
    pub run: String,
    /// Its first [`RunRecord::header`].
    pub header: String,
    /// Its first [`RunRecord::progress`].
    pub progress: String,
}

/// What is stored of a run.
pub struct RunRecord {
    /// Its id.
    pub id: String,
    /// Which workflow it is of, and whose it is.
    pub header: String,
    /// The progress that its driver has last published.
    pub progress: String,
    /// How it has ended, if it has.
    pub end: Option<RunState>,
    /// When it was started.
    pub started_at: SystemTime,
    /// When it has ended.
    pub ended_at: Option<SystemTime>,
    /// Whether it is of this engine's task queue, and so of this application.
    pub is_own: bool,
}

/// Has the registry's durable workflows, and those of its views, start their runs on `engine`.
pub fn set_engine(registry: &Registry, engine: Arc<dyn Engine>) {
    registry.registered().insert("", engine);
}

/// The engine that was set for `registry`.
pub fn engine_of(registry: &Registry) -> Option<Arc<dyn Engine>> {
    let engine = registry.registered().get::<Arc<dyn Engine>>("")?;
    Some(Arc::clone(&*engine))
}
