//! Starts, finds and signals runs through Temporal's client.

use std::sync::Arc;
use std::time::{Duration, SystemTime};

use futures_util::future::BoxFuture;
use futures_util::stream::BoxStream;
use futures_util::{StreamExt, TryFutureExt, TryStreamExt, future};
use temporalio_client::errors::{
    ClientError, WorkflowGetResultError, WorkflowInteractionError, WorkflowStartError,
};
use temporalio_client::tonic::Status;
use temporalio_client::{
    Client, Memo, WorkflowExecutionStatus, WorkflowHandle, WorkflowIdReusePolicy,
    WorkflowStartOptions,
};
use temporalio_common::MemoValues;
use temporalio_common::error::IncomingError;
use temporalio_common::protos::temporal::api::errordetails::v1::NamespaceNotFoundFailure;
use temporalio_common::protos::utilities::decode_status_detail;
use toolwright::__private::durable::{Engine, NewRun, RunRecord};
use toolwright::workflow::durable::RunState;
use toolwright::{Error, ErrorKind, Result};

use crate::Temporal;
use crate::interpreter::{Interpreter, WORKFLOW_TYPE};
use crate::payload::{HEADER, Json, PROGRESS};

/// How long a worker has to tell a run's progress. That covers Temporal's wait for a worker that has died.
const QUERY_TIME: Duration = Duration::from_secs(5);
/// The pause before a wait for a run's end asks an unreachable Temporal again.
const RECONNECT_PAUSE: Duration = Duration::from_secs(1);

pub(crate) struct TemporalEngine(pub Temporal);

impl TemporalEngine {
    async fn handle(&self, id: &str) -> Result<WorkflowHandle<Client, Interpreter>> {
        Ok(self.0.client().await?.get_workflow_handle(id))
    }

    /// What a request about one run gave, or `None` if there is no such run, or none that is open.
    fn found<T>(&self, result: Result<T, WorkflowInteractionError>) -> Result<Option<T>> {
        match result {
            Ok(found) => Ok(Some(found)),
            Err(WorkflowInteractionError::NotFound(status)) if !lacks_namespace(&status) => {
                Ok(None)
            }
            Err(
                WorkflowInteractionError::NotFound(status) | WorkflowInteractionError::Rpc(status),
            ) => Err(self.0.refusal(&status)),
            Err(other) => Err(Error::failed(other)),
        }
    }

    /// `None` for a workflow that is not ours.
    fn record(&self, listed: Listed<'_>) -> Option<RunRecord> {
        let entry = |key| {
            listed
                .memo
                .get::<Json>(key)
                .ok()
                .flatten()
                .map(|json| json.0)
        };
        Some(RunRecord {
            id: listed.id.to_owned(),
            header: entry(HEADER)?,
            progress: entry(PROGRESS)?,
            end: match listed.status {
                WorkflowExecutionStatus::Completed => Some(RunState::Completed),
                WorkflowExecutionStatus::Failed | WorkflowExecutionStatus::TimedOut => {
                    Some(RunState::Failed)
                }
                WorkflowExecutionStatus::Canceled | WorkflowExecutionStatus::Terminated => {
                    Some(RunState::Cancelled)
                }
                _ => None,
            },
            started_at: listed.started_at?,
            ended_at: listed.ended_at,
            is_own: listed.task_queue == self.0.task_queue,
        })
    }

    async fn ending_once(&self, id: &str) -> Result<Option<String>> {
        let ending = match self.handle(id).await?.get_result(Default::default()).await {
            Ok(ending) => Some(ending),
            Err(WorkflowGetResultError::Failed(failure)) => match *failure {
                IncomingError::Application(failure) => match failure.details::<Json>() {
                    Ok(Some(ending)) => Some(ending),
                    _ => return Err(Error::failed(failure)),
                },
                _ => None,
            },
            Err(WorkflowGetResultError::Cancelled { details }) => {
                details.deserialize::<Json>().ok()
            }
            Err(WorkflowGetResultError::NotFound(status) | WorkflowGetResultError::Rpc(status)) => {
                return Err(self.0.refusal(&status));
            }
            Err(other) if other.is_workflow_outcome() => None,
            Err(other) => return Err(Error::failed(other)),
        };
        Ok(ending.map(|json| json.0))
    }
}

/// What both a description and an entry of a list say of a workflow.
struct Listed<'a> {
    id: &'a str,
    memo: Memo,
    status: WorkflowExecutionStatus,
    task_queue: &'a str,
    started_at: Option<SystemTime>,
    ended_at: Option<SystemTime>,
}

/// Temporal gives the same code for a run and for a namespace that it lacks.
fn lacks_namespace(status: &Status) -> bool {
    decode_status_detail::<NamespaceNotFoundFailure>(status.details()).is_some()
        && status.message().starts_with("Namespace ")
}

/// `error`, which a request to change something has met. Unless Temporal has refused, that may have been done.
fn in_doubt(error: Error) -> Error {
    if error.kind() == ErrorKind::Unavailable {
        error.maybe_applied()
    } else {
        error
    }
}

impl Engine for TemporalEngine {
    fn start(&self, run: NewRun) -> BoxFuture<'_, Result<bool>> {
        Box::pin(async move {
            let mut memo = MemoValues::new();
            memo.insert(HEADER, Json(run.header))
                .insert(PROGRESS, Json(run.progress));
            let options = WorkflowStartOptions::new(&self.0.task_queue, &run.id)
                // By default the id of a run that has ended is free again, and a second `start` would pay twice.
                .id_reuse_policy(WorkflowIdReusePolicy::RejectDuplicate)
                .memo(memo)
                .static_summary(run.workflow)
                .build();
            match self
                .0
                .client()
                .await?
                .start_workflow(Interpreter::run, Json(run.run), options)
                .await
            {
                Ok(_) => Ok(true),
                Err(WorkflowStartError::AlreadyStarted { .. }) => Ok(false),
                Err(WorkflowStartError::Rpc(status)) => {
                    let error = self.0.refusal(&status);
                    Err(in_doubt(Error::new(
                        error.kind(),
                        format_args!("the run `{}`: {error}", run.id),
                    )))
                }
                Err(other) => Err(Error::failed(other)),
            }
        })
    }

    fn find<'a>(&'a self, id: &'a str) -> BoxFuture<'a, Result<Option<RunRecord>>> {
        Box::pin(async move {
            let described =
                self.found(self.handle(id).await?.describe(Default::default()).await)?;
            Ok(described.and_then(|run| {
                self.record(Listed {
                    id: run.id(),
                    memo: run.memo(),
                    status: run.status(),
                    task_queue: run.task_queue(),
                    started_at: run.start_time(),
                    ended_at: run.close_time(),
                })
            }))
        })
    }

    fn list(self: Arc<Self>, only_open: bool) -> BoxStream<'static, Result<RunRecord>> {
        // The queue's name is compared here, so that no text of a user's goes into the query.
        let open = if only_open {
            " AND ExecutionStatus = 'Running'"
        } else {
            ""
        };
        let query = format!("WorkflowType = '{WORKFLOW_TYPE}'{open}");
        let all = async move {
            let listed = self
                .0
                .client()
                .await?
                .list_workflows(query, Default::default());
            Ok(listed.map(move |run| match run {
                Ok(run) => Ok(self.record(Listed {
                    id: run.id(),
                    memo: run.memo(),
                    status: run.status(),
                    task_queue: run.task_queue(),
                    started_at: run.start_time(),
                    ended_at: run.close_time(),
                })),
                Err(ClientError::Rpc(status)) => Err(self.0.refusal(&status)),
                Err(other) => Err(Error::failed(other)),
            }))
        };
        let own = |record: Option<RunRecord>| future::ok(record.filter(|record| record.is_own));
        all.try_flatten_stream().try_filter_map(own).boxed()
    }

    fn ask_worker<'a>(&'a self, id: &'a str) -> BoxFuture<'a, Option<String>> {
        Box::pin(async move {
            let handle = self.handle(id).await.ok()?;
            let query = handle.query(Interpreter::progress, (), Default::default());
            let Json(progress) = tokio::time::timeout(QUERY_TIME, query).await.ok()?.ok()?;
            Some(progress).filter(|progress| progress != "null")
        })
    }

    fn ending<'a>(&'a self, id: &'a str) -> BoxFuture<'a, Result<Option<String>>> {
        Box::pin(async move {
            // A run may last for days, and so may outlast a restart of Temporal.
            loop {
                match self.ending_once(id).await {
                    Err(error) if error.kind() == ErrorKind::Unavailable => {
                        tracing::warn!(
                            "still waiting for the run `{}`: {error}",
                            id.escape_debug()
                        );
                        tokio::time::sleep(RECONNECT_PAUSE).await;
                    }
                    ended => return ended,
                }
            }
        })
    }

    fn send_answer<'a>(&'a self, id: &'a str, answer: String) -> BoxFuture<'a, Result<bool>> {
        Box::pin(async move {
            let handle = self.handle(id).await?;
            let sent = handle
                .signal(Interpreter::answer, Json(answer), Default::default())
                .await;
            Ok(self.found(sent).map_err(in_doubt)?.is_some())
        })
    }

    fn cancel<'a>(&'a self, id: &'a str) -> BoxFuture<'a, Result<()>> {
        Box::pin(async move {
            let sent = self.handle(id).await?.cancel(Default::default()).await;
            self.found(sent).map(drop).map_err(in_doubt)
        })
    }
}
