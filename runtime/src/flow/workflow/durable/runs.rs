//! Finds durable runs, answers their questions, and cancels them.

use std::fmt;
use std::sync::Arc;

use futures_util::stream::BoxStream;
use futures_util::{StreamExt, TryStreamExt, future};
use serde_json::json;

use super::access::Viewer;
use super::answering::Which;
use super::engine::{Engine, RunRecord, engine_of};
use super::format::{self, Header, Progress};
use super::start::is_run_id;
use super::{RunState, RunStatus, tools};
use crate::core::call::{self, Via};
use crate::flow::workflow::Outcome;
use crate::flow::workflow::durable_source::no_engine;
use crate::types::Timestamp;
use crate::value::{ExactJson, clipped};
use crate::{Decision, Error, ErrorKind, Result, ToolContext};

/// The durable runs that a caller may see.
///
/// With claims, or inside a model's or a client's call, those are its own and those that it may approve. The
/// application's own code sees all of them, and may give any answer.
#[derive(Clone)]
pub struct Runs {
    pub(super) engine: Arc<dyn Engine>,
    pub(super) viewer: Viewer,
    pub(super) cx: ToolContext,
    /// If given, the only workflows whose runs are in reach.
    workflows: Option<Arc<[String]>>,
}

/// A run's record, with its texts read.
pub(crate) struct FoundRun {
    record: RunRecord,
    pub(super) header: Header,
    pub(super) progress: Progress,
}

impl FoundRun {
    pub(super) fn read(record: RunRecord) -> Result<Self> {
        let mut progress: Progress = format::read(&record.progress)?;
        if let Some(end) = record.end {
            progress.state = end;
            progress.waits.clear();
        }
        Ok(Self {
            header: format::read(&record.header)?,
            progress,
            record,
        })
    }

    fn into_status(self) -> RunStatus {
        let Self {
            record,
            header,
            progress,
        } = self;
        let time = |time| Timestamp::from_system_time(time).unwrap_or_else(Timestamp::now);
        RunStatus {
            id: record.id,
            workflow: header.workflow,
            state: progress.state,
            started_at: time(record.started_at),
            ended_at: record.ended_at.map(time),
            started_by: header.starter.subject,
            audit_run: format!("{:016x}", header.key.0 as u64),
            nodes: progress.nodes,
            waiting_for: progress.waits.into_iter().map(|open| open.wait).collect(),
            answers: progress
                .answers
                .into_iter()
                .map(|(_, answer)| answer)
                .collect(),
            outcome: progress.outcome.map(outcome_of),
            error: progress.error.map(|error| error.into_error()),
            lacks_worker: false,
        }
    }
}

pub(super) fn outcome_of(mut json: ExactJson) -> Outcome {
    let outputs = json.take("outputs");
    Outcome {
        answer: json.tree["answer"].as_str().unwrap_or_default().to_owned(),
        outputs: match outputs.tree {
            serde_json::Value::Object(outputs) => outputs,
            _ => Default::default(),
        },
        details: serde_json::from_value(json.tree["details"].take()).unwrap_or_default(),
        numerals: outputs.numerals,
        ..Outcome::default()
    }
}

/// The error of a run that was terminated, and so could not say what it had written.
pub(super) fn ended_from_outside() -> Error {
    Error::new(ErrorKind::Cancelled, "the run was ended in Temporal itself")
        .with_unknown_outcome("any of its writes may have been applied, so check its history there")
}

impl Runs {
    /// The runs of the caller in `cx`. It fails if the context's registry has no Temporal.
    pub fn new(cx: &ToolContext) -> Result<Self> {
        Ok(Self {
            engine: engine_of(cx.registry()).ok_or_else(no_engine)?,
            viewer: Viewer::of(cx),
            cx: cx.clone(),
            workflows: None,
        })
    }

    /// The runs of an MCP client, which reaches only those of the workflows that its server offers.
    pub(crate) fn of_client(cx: &ToolContext) -> Result<Self> {
        let tools = cx.registry().list();
        let durable = tools.iter().filter(|tool| tool.0.signature.is_durable);
        Ok(Self {
            workflows: Some(durable.map(|tool| tool.0.own_name.clone()).collect()),
            ..Self::new(cx)?
        })
    }

    /// The run as it is now. It is `NotFound` if there is none, or the caller may not see it.
    pub async fn status(&self, id: &str) -> Result<RunStatus> {
        let mut run = self.find(id).await?;
        // A worker stores the progress when the run begins to wait, and not after each node.
        if run.progress.state != RunState::Running {
            return self.stored_status(run).await;
        }
        let Some(latest) = self.engine.ask_worker(id).await else {
            return Ok(run.into_status().without_worker());
        };
        run.progress = format::read(&latest)?;
        if run.progress.state.has_ended() {
            return self.wait(id).await;
        }
        Ok(run.into_status())
    }

    /// Waits for the run to end, however long that takes, and gives its status then.
    pub async fn wait(&self, id: &str) -> Result<RunStatus> {
        self.find(id).await?;
        let ending = self.engine.ending(id).await?;
        let record = self.engine.find(id).await?.ok_or_else(|| no_run(id))?;
        ended(FoundRun::read(record)?, ending)
    }

    /// All runs that Temporal keeps, the newest first. One that has just changed may show as it was a moment ago.
    pub fn list(&self) -> BoxStream<'static, Result<RunStatus>> {
        self.list_of(false)
    }

    /// As [`list`](Self::list), without the runs that have ended.
    pub fn list_open(&self) -> BoxStream<'static, Result<RunStatus>> {
        self.list_of(true)
    }

    /// Answers a question of the run: that of `node`, or else its only one. For an item, `node` is `NAME[ITEM]`.
    ///
    /// It passes the registry's hooks as a call of `flow_approve`, and gives the status after that. With claims, `by` is
    /// their `sub`. If no worker runs, the answer is stored and the status [`lacks_worker`](RunStatus::lacks_worker).
    pub async fn answer(
        &self,
        id: &str,
        node: Option<&str>,
        decision: Decision,
    ) -> Result<RunStatus> {
        self.answer_through_gate(id, Which::Node(node.map(str::to_owned)), decision)
            .await
    }

    /// Cancels the run, which only its starter and the application may. Its running writes get 30 seconds to end.
    ///
    /// [`wait`](Self::wait) then tells what it has written. Nothing is undone.
    pub async fn cancel(&self, id: &str) -> Result<()> {
        let tool = tools::cancel_tool(self.clone());
        call::by_name(&tool, json!({"id": id}), &self.cx, Via::Program).await?;
        Ok(())
    }

    pub(super) async fn cancel_now(&self, id: &str) -> Result<()> {
        let run = self.find(id).await?;
        if !self.viewer.owns(&run.header.starter) {
            return Err(Error::denied("only whoever started a run can cancel it"));
        }
        self.engine.cancel(id).await
    }

    pub(crate) async fn find(&self, id: &str) -> Result<FoundRun> {
        if !is_run_id(id) {
            return Err(no_run(id));
        }
        let Some(record) = self.engine.find(id).await? else {
            return Err(no_run(id));
        };
        let run = FoundRun::read(record)?;
        if !self.may_see(&run) {
            return Err(no_run(id));
        }
        Ok(run)
    }

    fn may_see(&self, run: &FoundRun) -> bool {
        let is_in_reach = run.record.is_own || matches!(self.viewer, Viewer::Operator);
        let is_served = self
            .workflows
            .as_ref()
            .is_none_or(|names| names.contains(&run.header.workflow));
        is_in_reach && is_served && self.viewer.may_see(&run.header.starter, &run.progress)
    }

    /// The status without asking a worker. The nodes of a run that is running may be behind.
    pub(crate) async fn stored_status(&self, run: FoundRun) -> Result<RunStatus> {
        if run.record.end.is_none() {
            return Ok(run.into_status());
        }
        let ending = self.engine.ending(&run.record.id).await?;
        ended(run, ending)
    }

    /// The status of a run that the caller was found to see, and may have stopped seeing by its own answer.
    pub(super) async fn unchecked_status(&self, id: &str) -> Result<RunStatus> {
        let record = self.engine.find(id).await?.ok_or_else(|| no_run(id))?;
        self.stored_status(FoundRun::read(record)?).await
    }

    fn list_of(&self, only_open: bool) -> BoxStream<'static, Result<RunStatus>> {
        let runs = self.clone();
        let visible = move |record| {
            let run = FoundRun::read(record).map(|mut run| {
                run.progress.nodes.clear();
                runs.may_see(&run).then(|| run.into_status())
            });
            future::ready(run)
        };
        self.engine
            .clone()
            .list(only_open)
            .try_filter_map(visible)
            .boxed()
    }
}

fn ended(mut run: FoundRun, ending: Option<String>) -> Result<RunStatus> {
    let Some(ending) = ending else {
        return Ok(RunStatus {
            error: Some(ended_from_outside()),
            ..run.into_status()
        });
    };
    run.progress = format::read(&ending)?;
    Ok(run.into_status())
}

fn no_run(id: &str) -> Error {
    Error::not_found(format_args!("there is no run `{}`", clipped(id)))
}

impl fmt::Debug for Runs {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Runs(..)")
    }
}
