//! Carries out the `flow` commands for durable runs.

use std::time::Duration;

use futures_util::{StreamExt, TryStreamExt, future};
use serde_json::json;
use toolwright::__private::durable::start_by_name;
use toolwright::__private::{indented, stop_signal};
use toolwright::workflow::durable::{RunStatus, Runs};
use toolwright::{Decision, Registry, ToolContext};

use super::durable::{AnswerArgs, Command, StartArgs, WorkerArgs};
use crate::failure::{Failure, Outcome};
use crate::signals::until_signal;
use crate::temporal::TemporalOptions;
use crate::{json_option, output, sources};

/// How long `flow cancel` waits for the run to end, before it prints the run as it is.
const CANCEL_TIME: Duration = Duration::from_secs(5);

impl Command {
    pub async fn run(self, registry: &Registry) -> Outcome {
        match self {
            Self::Worker(args) => work(args, registry).await,
            Self::Start(args) => start(args, registry).await,
            Self::Status { id, wait, temporal } => {
                let runs = runs(&temporal, registry)?;
                until_signal(async {
                    let status = if wait {
                        runs.wait(&id).await
                    } else {
                        runs.status(&id).await
                    };
                    print(&status?)
                })
                .await
            }
            Self::List {
                state,
                limit,
                temporal,
            } => list(&runs(&temporal, registry)?, state.as_deref(), limit).await,
            Self::Approve(args) => answer(args, true, registry).await,
            Self::Reject(args) => answer(args, false, registry).await,
            Self::Cancel {
                id,
                auditing,
                temporal,
            } => {
                let runs = runs(&temporal, registry)?;
                auditing.install(registry)?;
                cancel(&runs, &id).await
            }
        }
    }
}

/// Access to Temporal is the command's authority, so its context has no claims.
fn runs(temporal: &TemporalOptions, registry: &Registry) -> Outcome<Runs> {
    temporal.require(registry)?;
    Ok(Runs::new(&ToolContext::new().with_registry(registry))?)
}

/// As text, since a tree would round the long numbers of its outputs.
fn print(status: &RunStatus) -> Outcome {
    output::line(indented(
        &serde_json::to_string(status).map_err(Failure::fault)?,
    ))
}

async fn work(args: WorkerArgs, registry: &Registry) -> Outcome {
    let signal = stop_signal()
        .map_err(|error| Failure::fault(format_args!("cannot wait for signals: {error}")))?;
    let temporal = args.temporal.require(registry)?;
    args.sources.load(registry)?;
    sources::limit_sqlite_heap(registry);
    args.auditing.install(registry)?;
    let worker = temporal
        .worker(registry)
        .grace(Duration::from_secs(args.grace.into()));
    // The worker first looks at this once it has connected.
    let stop = async {
        output::note(format_args!("working for {temporal}"));
        signal.await;
    };
    Ok(worker.run_until(stop).await?)
}

async fn start(args: StartArgs, registry: &Registry) -> Outcome {
    let (_, input) = json_option::object_with_text("--input", args.input.as_deref(), registry)?;
    let cx = json_option::context(args.globals.as_deref(), registry)?;
    args.temporal.require(registry)?;
    args.sources.load(registry)?;
    if registry.get(&args.name).is_none() && std::path::Path::new(&args.name).is_file() {
        return Err(Failure::usage(
            "`flow start` takes a workflow's `name`, and not its file; list the file under `flows` in tools.yaml",
        ));
    }
    args.auditing.install(registry)?;
    let mut start = start_by_name(&args.name, &input, &cx)?;
    if let Some(id) = args.id {
        start = start.id(id);
    }
    output::json(&json!({"id": start.await?.id()}))
}

async fn list(runs: &Runs, state: Option<&str>, limit: Option<usize>) -> Outcome {
    let all = match state {
        Some("running" | "waiting") => runs.list_open(),
        _ => runs.list(),
    };
    let wanted =
        all.try_filter(|run| future::ready(state.is_none_or(|state| run.state.as_str() == state)));
    let listed: Vec<_> = wanted
        .take(limit.unwrap_or(usize::MAX))
        .try_collect()
        .await?;
    output::json(&json!(listed))
}

async fn answer(args: AnswerArgs, is_yes: bool, registry: &Registry) -> Outcome {
    let runs = runs(&args.temporal, registry)?;
    args.auditing.install(registry)?;
    let mut decision = Decision::new(is_yes);
    decision.by = args.by.or_else(|| whoami::username().ok());
    decision.comment = args.comment;
    print(
        &runs
            .answer(&args.id, args.node.as_deref(), decision)
            .await?,
    )
}

async fn cancel(runs: &Runs, id: &str) -> Outcome {
    runs.cancel(id).await?;
    let status = match tokio::time::timeout(CANCEL_TIME, runs.wait(id)).await {
        Ok(ended) => ended?,
        Err(_) => {
            output::note(
                "the run will end once a worker has seen this and its running writes have ended",
            );
            runs.status(id).await?
        }
    };
    print(&status)
}
