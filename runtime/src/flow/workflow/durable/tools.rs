//! The tools with which a client follows durable runs and answers them, and by which hooks see such calls.

use futures_util::future::BoxFuture;
use futures_util::{StreamExt, TryStreamExt};
use serde_json::json;
use toolwright_plan::{Field, Kind, Signature, Type};

use super::answering::Which;
use super::{RunStatus, Runs};
use crate::core::approval::{self, Asking};
use crate::value::ExactJson;
use crate::{Decision, Error, Result, Tool, ToolContext};

const APPROVE: &str = "flow_approve";

/// How many runs `flow_status` lists.
const MOST_LISTED: usize = 50;

/// `flow_status` and `flow_approve`.
#[allow(
    dead_code,
    reason = "only the MCP server, which is optional, offers them"
)]
pub(crate) fn for_clients() -> [Tool; 2] {
    [status_tool(), approve_tool()]
}

fn signature(name: &str, description: &str, read_only: bool) -> Signature {
    Signature {
        name: name.into(),
        description: description.into(),
        read_only,
        ..Signature::default()
    }
}

fn field(name: &str, kind: Kind, description: &str) -> Field {
    Field::new(name, Type::from(kind).described(description))
}

fn id_field() -> Field {
    field("id", Kind::String, "The run's id.")
}

fn answer_fields() -> Vec<Field> {
    vec![
        id_field(),
        field(
            "approved",
            Kind::Boolean,
            "False to reject; true by default.",
        )
        .optional(),
        field(
            "node",
            Kind::String,
            "The `node` under `waiting_for`, if the run waits for several.",
        )
        .optional(),
        field(
            "comment",
            Kind::String,
            "A reason, for the workflow and its record.",
        )
        .optional(),
    ]
}

fn status_tool() -> Tool {
    let about = "Gives a durable run's `state`, what it is `waiting_for`, and its `outputs` or `error` once it has ended. \
                 Without `id`, it lists the open runs that you have started or may approve.";
    let output = Some(Kind::any_object().into());
    Tool::relay(
        signature("flow_status", about, true),
        vec![id_field().optional()],
        output,
        |arguments, cx| {
            Box::pin(async move {
                let runs = Runs::of_client(cx)?;
                match arguments.tree["id"].as_str() {
                    Some(id) => Ok(runs.status(id).await?.to_exact_json()),
                    None => open_runs(&runs, cx).await,
                }
            })
        },
    )
}

async fn open_runs(runs: &Runs, cx: &ToolContext) -> Result<ExactJson> {
    // Callers without a token may all look alike, so only its id shows that a run is theirs.
    if cx.subject().is_none() {
        return Err(Error::invalid_arguments(
            "give the run's `id`; only a caller whose token has a `sub` can list runs",
        ));
    }
    let mut open: Vec<RunStatus> = runs.list_open().take(MOST_LISTED + 1).try_collect().await?;
    let has_more = open.len() > MOST_LISTED;
    open.truncate(MOST_LISTED);
    Ok(json!({"runs": open, "has_more": has_more}).into())
}

fn approve_tool() -> Tool {
    let about = "Approves or rejects what a durable run is waiting for. Call it only when your user has decided.";
    let output = Some(Kind::any_object().into());
    Tool::relay(
        signature(APPROVE, about, false),
        answer_fields(),
        output,
        |arguments, cx| {
            Box::pin(async move {
                let text = |name: &str| arguments.tree[name].as_str().map(str::to_owned);
                let (runs, id) = (Runs::of_client(cx)?, text("id").unwrap_or_default());
                let (run, question) = runs.open_question(&id, &Which::Node(text("node"))).await?;
                let mut decision = Decision::new(arguments.tree["approved"] != false);
                decision.comment = text("comment");
                // A model makes this call, and must not say yes in a person's place. Only a token that has been given the
                // question's scopes is authority enough where nobody can be asked.
                let needs_person =
                    question.wait.scopes.is_empty() || Asking::for_decision(cx) != Asking::Never;
                if decision.approved && needs_person {
                    let about =
                        json!({"id": id, "node": question.wait.node, "ticket": question.ticket});
                    let text = question.wait.question.clone().unwrap_or_default();
                    if !approval::decide(&approve_tool(), about, text, &[], cx)
                        .await?
                        .approved
                    {
                        return Err(Error::denied(
                            "the user did not approve it, so the run still waits; `approved: false` rejects it",
                        ));
                    }
                }
                Ok(runs
                    .send(&id, &run, &question, decision)
                    .await?
                    .to_exact_json())
            })
        },
    )
}

/// `flow_approve` as hooks see an answer that needs no asking, which `send` then gives.
pub(super) fn own_answer_tool(
    send: impl Fn() -> BoxFuture<'static, Result<ExactJson>> + Send + Sync + 'static,
) -> Tool {
    let mut fields = answer_fields();
    fields.push(Field::new("by", Kind::String).optional());
    Tool::relay(signature(APPROVE, "", false), fields, None, move |_, _| {
        send()
    })
}

/// `flow_cancel`, as hooks see a run being cancelled.
pub(super) fn cancel_tool(runs: Runs) -> Tool {
    Tool::relay(
        signature("flow_cancel", "", false),
        vec![id_field()],
        None,
        move |arguments, _| {
            let runs = runs.clone();
            Box::pin(async move {
                runs.cancel_now(arguments.tree["id"].as_str().unwrap_or_default())
                    .await?;
                Ok(ExactJson::default())
            })
        },
    )
}
