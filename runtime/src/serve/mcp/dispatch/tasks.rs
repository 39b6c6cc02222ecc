//! The extension for tasks: to a client that declares it, a durable run is a task with the run's id.

use rmcp::ErrorData;
use rmcp::model::{ErrorCode, RequestId, TASKS_EXTENSION_ID};
use serde::Serialize;
use serde_json::{Map, Value, json};

use super::asking::elicitation;
use super::lifecycle::{declares_elicitation, declares_tasks};
use super::message::bad_params;
use super::reply::ToolReply;
use super::served_tools::ServedTools;
use super::{ClientPeer, ClientRequest, DeferredAnswer, Outgoing, Rejection, RpcMethod};
use crate::flow::workflow::durable::answering::Which;
use crate::flow::workflow::durable::status::with_outcome;
use crate::flow::workflow::durable::{RunState, RunStatus, Runs, Wait, WaitKind};
use crate::types::Timestamp;
use crate::{Decision, Error, ErrorKind, Result};

/// How often a client should ask about a run that is running, and about one that waits.
const POLL_MILLISECONDS: (u32, u32) = (1000, 5000);

/// The result that takes the place of `reply`, which tells the id of a run that has just started.
pub(super) fn created(id: &RequestId, reply: &ToolReply) -> Option<Outgoing> {
    let started: Value = serde_json::from_str(reply.structured()?.get()).ok()?;
    let now = Timestamp::now();
    let mut task = task(
        started["id"].as_str()?,
        "working",
        now,
        now,
        POLL_MILLISECONDS.0,
    );
    task["resultType"] = "task".into();
    Some(Outgoing::result(id, &task))
}

/// How long Temporal keeps a run that has ended is its own setting, so a task has no `ttlMs`.
fn task(id: &str, status: &str, created: Timestamp, updated: Timestamp, poll: u32) -> Value {
    json!({"taskId": id, "status": status, "createdAt": created, "lastUpdatedAt": updated, "ttlMs": null, "pollIntervalMs": poll})
}

/// Answers `tasks/get`, `tasks/update` or `tasks/cancel`.
pub(super) fn answer(
    request: ClientRequest<'_>,
    peer: &ClientPeer<'_>,
    tools: &ServedTools,
) -> Result<DeferredAnswer, Rejection> {
    if !declares_tasks(&request) {
        return Err(Rejection::bad_request(ErrorData::new(
            ErrorCode::MISSING_REQUIRED_CLIENT_CAPABILITY,
            format!("the client has not declared the extension `{TASKS_EXTENSION_ID}`"),
            Some(json!({"requiredCapabilities": {"extensions": {TASKS_EXTENSION_ID: {}}}})),
        )));
    }
    let can_elicit = declares_elicitation(&request);
    let Some(run) = request.params.task_id else {
        return Err(bad_params(&request.method_name, "it has no `taskId`"));
    };
    let runs = Runs::of_client(&tools.context(peer.cx.clone())).map_err(rejection)?;
    let (id, method, responses) = (request.id, request.method, request.params.input_responses);
    Ok(Box::pin(async move {
        let acknowledge = |()| Outgoing::result(&id, &json!({"resultType": "complete"}));
        let answer = match method {
            RpcMethod::UpdateTask => update(&runs, &run, responses).await.map(acknowledge),
            RpcMethod::CancelTask => runs.cancel(&run).await.map(acknowledge),
            _ => get(&runs, &run, can_elicit, &id).await,
        };
        Some(answer.unwrap_or_else(|error| Outgoing::error(&id, rejection(error))))
    }))
}

fn rejection(error: Error) -> Rejection {
    let message = error.message().to_owned();
    match error.kind() {
        ErrorKind::NotFound | ErrorKind::InvalidArguments | ErrorKind::Denied => {
            ErrorData::invalid_params(message, None).into()
        }
        _ => ErrorData::internal_error(message, None).into(),
    }
}

#[derive(Serialize)]
struct EndedTask<T> {
    #[serde(flatten)]
    task: Value,
    result: T,
}

async fn get(runs: &Runs, run: &str, can_elicit: bool, id: &RequestId) -> Result<Outgoing> {
    let found = runs.find(run).await?;
    let questions = runs.questions_for_caller(&found);
    let status = runs.stored_status(found).await?;
    let must_ask = can_elicit && !questions.is_empty();
    let state = match status.state {
        // The protocol's `failed` is for faults of the protocol. A tool's failure is a result.
        RunState::Completed | RunState::Failed => "completed",
        RunState::Cancelled => "cancelled",
        RunState::Running | RunState::Waiting if must_ask => "input_required",
        RunState::Running | RunState::Waiting => "working",
    };
    let poll = if status.state == RunState::Waiting {
        POLL_MILLISECONDS.1
    } else {
        POLL_MILLISECONDS.0
    };
    let mut task = task(
        run,
        state,
        status.started_at,
        status.ended_at.unwrap_or(status.started_at),
        poll,
    );
    task["resultType"] = "complete".into();
    if let Some(message) = message_of(&status) {
        task["statusMessage"] = message.into();
    }
    if must_ask {
        let ask = |(ticket, wait): (u64, Wait)| {
            (
                ticket.to_string(),
                elicitation(&wait.question.unwrap_or_default()),
            )
        };
        task["inputRequests"] = questions.into_iter().map(ask).collect::<Map<_, _>>().into();
    }
    let reply = match (status.state, status.error) {
        (RunState::Completed, _) => ToolReply::of_object(&with_outcome(
            json!({"id": run, "state": status.state}),
            status.outcome,
        )),
        (RunState::Failed, Some(error)) => ToolReply::of_error(error.to_string(), &error),
        _ => return Ok(Outgoing::result(id, &task)),
    };
    Ok(Outgoing::result(
        id,
        &EndedTask {
            task,
            result: reply.as_result(true),
        },
    ))
}

/// What the run waits for, or what a cancelled one has written.
fn message_of(status: &RunStatus) -> Option<String> {
    if status.state == RunState::Cancelled {
        return status.error.as_ref().map(Error::to_string);
    }
    let mut waits = status.waiting_for.iter();
    let wait = waits
        .clone()
        .find(|wait| wait.kind == WaitKind::Approval)
        .or(waits.next())?;
    Some(match (&wait.question, wait.until) {
        (Some(question), _) if wait.scopes.is_empty() => {
            format!("`{}` waits for an approval: {question}", wait.node)
        }
        (Some(question), _) => format!(
            "`{}` waits for someone with the scope `{}`: {question}",
            wait.node,
            wait.scopes.join(" ")
        ),
        (None, until) => format!("`{}` waits until {}", wait.node, until?),
    })
}

/// Takes the answers of the client's user. One to a question that is no longer open is ignored, as the protocol says.
async fn update(runs: &Runs, run: &str, responses: Option<Value>) -> Result<()> {
    let responses = responses.unwrap_or_default();
    for (ticket, _) in runs.questions_for_caller(&runs.find(run).await?) {
        // A user who has closed the form has not decided, and the run can wait.
        let is_yes = match responses[ticket.to_string()]["action"].as_str() {
            Some("accept") => true,
            Some("decline") => false,
            _ => continue,
        };
        runs.answer_through_gate(run, Which::Ticket(ticket), Decision::new(is_yes))
            .await?;
    }
    Ok(())
}
