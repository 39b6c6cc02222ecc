//! `tools/call`.

use std::sync::Arc;

use futures_util::FutureExt;
use rmcp::model::RequestId;

use super::asking::{ByRequest, ByResult, RoundEnd};
use super::budget::{CEILING, ReplyBudget};
use super::lifecycle::{Lifecycle, declares_elicitation};
use super::message::{RequestMeta, bad_params};
use super::reply::ToolReply;
use super::served_tools::{ServedTool, ServedTools};
use super::{ClientPeer, ClientRequest, Dispatcher, Disposition, Outgoing, Rejection};
use crate::core::call::by_name_to_datum;
use crate::core::entries::ClosedTools;
use crate::core::fitting::Fit;
use crate::flow::search::answering_tool;
use crate::serve::runs::Runs;
use crate::value::ExactJson;
use crate::{Error, Tool, ToolContext};

/// A call whose tool has been found.
pub(super) struct ClientCall {
    id: RequestId,
    lifecycle: Lifecycle,
    prepared: PreparedCall,
    cx: ToolContext,
    confirmation: Confirmation,
    /// Whether it starts a durable run, for a client that has tasks.
    #[cfg(feature = "durable")]
    is_task: bool,
}

/// How the question of a `confirm` reaches the client's user.
enum Confirmation {
    /// No tool asks, or the client's session cannot be asked. A `confirm` is denied.
    Impossible,
    /// The request could have declared the capability, and did not. A `confirm` gets an error that says so.
    Undeclared,
    /// The caller lacks a scope of the tool, so the core denies the call before any question.
    LacksScopes,
    ByRequest(ByRequest),
    ByResult(Box<ByResult>),
}

/// All that it takes to run the tool, apart from a context.
struct PreparedCall {
    served: Arc<ServedTool>,
    arguments: ExactJson,
    /// For `tool_call`: the tool whose result it gives.
    answering: Option<Tool>,
    fit: Fit,
    budget: Arc<ReplyBudget>,
    runs: Runs,
}

impl ClientCall {
    pub fn new(
        dispatcher: &Dispatcher,
        tools: &ServedTools,
        request: ClientRequest<'_>,
        lifecycle: Lifecycle,
        peer: &ClientPeer<'_>,
    ) -> Result<Self, Rejection> {
        let params = &request.params;
        let Some(name) = &params.name else {
            return Err(bad_params("tools/call", "it has no `name`"));
        };
        let served = tools.find(name, &peer.cx)?;
        let arguments = match params.arguments {
            Some(json) => {
                ExactJson::parse(json.get()).map_err(|fault| bad_params("tools/call", fault))?
            }
            None => ExactJson::default(),
        };
        let cx = tools.context(narrowed(peer.cx.clone(), params.meta.as_ref()));

        let confirmation = if !served.tool.is_open_to(&cx) {
            Confirmation::LacksScopes
        } else if !tools.may_ask {
            Confirmation::Impossible
        } else if lifecycle == Lifecycle::Session {
            match ByRequest::new(dispatcher, peer) {
                Some(by_request) => Confirmation::ByRequest(by_request),
                None => Confirmation::Impossible,
            }
        } else if declares_elicitation(&request) {
            let by_result = ByResult::new(params, &arguments, &peer.cx, &dispatcher.held_calls)?;
            Confirmation::ByResult(Box::new(by_result))
        } else {
            Confirmation::Undeclared
        };
        let mut fit = tools.fit;
        if params.meta.as_ref().and_then(|meta| meta.is_uncut) == Some(true) {
            fit.max_bytes = None;
        }
        Ok(Self {
            #[cfg(feature = "durable")]
            is_task: served.tool.0.signature.is_durable
                && lifecycle == Lifecycle::SelfContained
                && super::lifecycle::declares_tasks(&request),
            id: request.id,
            lifecycle,
            prepared: PreparedCall {
                answering: answering_tool(&served.tool, &arguments.tree, &tools.registry),
                fit,
                served,
                arguments,
                budget: dispatcher.budget.clone(),
                runs: dispatcher.runs.clone(),
            },
            cx,
            confirmation,
        })
    }

    /// Makes the call, and gives the message that answers it.
    pub async fn answer(self) -> Outgoing {
        let Self {
            id,
            lifecycle,
            prepared,
            cx,
            confirmation,
            #[cfg(feature = "durable")]
            is_task,
        } = self;
        let reply = match confirmation {
            Confirmation::Impossible => prepared.run(cx).await,
            Confirmation::Undeclared => {
                let reply = prepared.run(cx).await;
                if let Some(rejection) = reply.missing_elicitation() {
                    return Outgoing::error(&id, rejection);
                }
                reply
            }
            Confirmation::LacksScopes => {
                let scopes = prepared.served.tool.scopes().to_vec();
                let mut answer = prepared.run(cx).await.into_answer(&id, lifecycle);
                answer.disposition = Disposition::LacksScopes(scopes);
                return answer;
            }
            Confirmation::ByRequest(by_request) => prepared.run(by_request.attach(cx)).await,
            Confirmation::ByResult(by_result) => {
                let tool = prepared.served.tool.clone();
                match by_result.run(cx, |cx| prepared.run(cx).boxed()).await {
                    Ok(RoundEnd::Reply(reply)) => reply,
                    Ok(RoundEnd::Questions(result)) => return Outgoing::result(&id, &result),
                    Err(error) => ToolReply::failure(&tool, &error),
                }
            }
        };
        #[cfg(feature = "durable")]
        if is_task && let Some(task) = super::tasks::created(&id, &reply) {
            return task;
        }
        reply.into_answer(&id, lifecycle)
    }
}

/// When another toolwright calls this one as its plugin, it says in `_meta` which rights its own caller has.
/// This takes all other rights from `cx`. A request can gain none in this way.
fn narrowed(mut cx: ToolContext, meta: Option<&RequestMeta<'_>>) -> ToolContext {
    let Some(meta) = meta else {
        return cx;
    };
    if let Some(scopes) = &meta.scopes
        && cx.granted_scopes().is_none()
    {
        cx = cx.with_only_scopes(scopes.clone());
    }
    if let Some(closed) = &meta.closed_tools {
        cx = cx.with_extension(Arc::new(ClosedTools(closed.clone())));
    }
    cx
}

impl PreparedCall {
    /// Dropping this future stops the call, unless one of its steps has written.
    async fn run(self, cx: ToolContext) -> ToolReply {
        if !self.served.tool.has_steps() || self.served.tool.is_read_only() {
            return self.run_within_budget(cx).await;
        }
        let runs = self.runs.clone();
        let tool = self.served.tool.clone();
        let start = |cx| self.run_within_budget(cx).boxed();
        runs.start(tool.name(), cx, start, |rest| {
            rest.map(|reply| !reply.is_error()).boxed()
        })
        .await
    }

    /// Runs the tool, once, when there is room for its reply. Its time-out starts then.
    async fn run_within_budget(self, cx: ToolContext) -> ToolReply {
        let ServedTool { tool, reply_size } = &*self.served;
        // A call that waits for a person must not keep room that others wait for.
        let asks = tool.0.signature.confirm.is_some();
        // Code and workflows need not have a time-out, so their first calls could hold the others up for ever.
        let _first_call = if asks || self.served.tool.has_steps() {
            None
        } else {
            reply_size.admit().await
        };
        let expected = if asks {
            None
        } else {
            self.budget.reserve(reply_size).await
        };

        let mut reply = match by_name_to_datum(tool, self.arguments, &cx).await {
            Ok(result) => {
                let answering = self.answering.as_ref().unwrap_or(tool);
                ToolReply::success(tool, result, |json| self.fit.apply(answering, json))
            }
            Err(error) => ToolReply::failure(tool, &error),
        };
        reply_size.note(reply.size());
        reply.reservation = self.budget.count(reply.size());
        drop(expected);

        // The result of a write, or of a call that a person has approved, cannot be had again, so it is always kept.
        if tool.is_read_only()
            && !asks
            && let Some(reservation) = &reply.reservation
            && reservation.is_past_ceiling()
        {
            let error = Error::unavailable(format_args!(
                "the result was dropped, since over {} MiB of replies wait for their clients; call again",
                CEILING >> 20
            ));
            return ToolReply::failure(tool, &error);
        }
        reply
    }
}
