//! The one path of a `tools/call`, on both transports.
//!
//! It bypasses rmcp, whose own path costs several times what a quick tool does.

use std::pin::pin;
use std::sync::Arc;

use futures_util::FutureExt;
use rmcp::ErrorData;
use serde_json::value::RawValue;

use super::asking::{ByRequest, ByResult, Ending};
use super::budget::{Budget, Outgoing};
use super::catalog::Catalog;
use super::message::{Params, bad_params};
use super::reply::Reply;
use super::served::Served;
use crate::core::approval::ClientUser;
use crate::core::call::by_name_to_datum;
use crate::serve::server::runs::Runs;
use crate::trace::{Parent, Span};
use crate::value::ExactJson;
use crate::{Tool, ToolContext};

/// A call whose tool has been found.
pub(super) struct Call {
    catalog: Arc<Catalog>,
    budget: Arc<Budget>,
    runs: Runs,
    tool: usize,
    id: Box<RawValue>,
    arguments: ExactJson,
    cx: ToolContext,
    /// Whether its version has `resultType`.
    is_typed: bool,
    by_result: Option<Box<ByResult>>,
    span: Span,
}

impl Call {
    /// `http` has the trace of the request that brought it, if it came in one.
    pub fn new(
        served: &Served,
        id: &RawValue,
        mut params: Params<'_>,
        cx: ToolContext,
        http: Option<Parent<'_>>,
    ) -> Result<Self, ErrorData> {
        let catalog = served.catalog();
        let name = params
            .name
            .as_deref()
            .ok_or_else(|| bad_params("tools/call", "it has no `name`"))?;
        let (tool, is_typed) = (catalog.find(name, &cx)?, params.has_version());
        let span = params.span("tools/call", Some(name), http);
        let mut by_result = None;
        if is_typed && catalog.may_ask && params.can_elicit() {
            by_result = Some(Box::new(ByResult::new(&params, &cx, &served.held)?));
        }
        let cx = params.narrow(cx);
        let (budget, cx, arguments) =
            (served.budget.clone(), catalog.context(cx), params.arguments);
        let runs = served.runs().clone();
        Ok(Self {
            catalog,
            budget,
            runs,
            tool,
            id: id.to_owned(),
            arguments,
            cx,
            is_typed,
            by_result,
            span,
        })
    }

    pub fn tool(&self) -> &Tool {
        &self.catalog.tools[self.tool]
    }

    pub fn is_open_to_its_caller(&self) -> bool {
        self.tool().is_open_to(&self.cx)
    }

    /// Whether it is of a version in which the server asks by a request of its own, and may have to.
    pub fn may_send_requests(&self) -> bool {
        !self.is_typed && self.catalog.may_ask
    }

    /// Has its questions put to the client by `asker`.
    pub fn asking(mut self, asker: ByRequest) -> Self {
        let user = ClientUser {
            approver: Arc::new(asker),
            has_written: false.into(),
            starts_over: false,
        };
        self.cx = self.cx.with_extension(Arc::new(user));
        self
    }

    /// Makes the call, and gives the line that answers it.
    pub async fn answer(self) -> Outgoing {
        let Self {
            catalog,
            budget,
            runs,
            tool,
            id,
            arguments,
            cx,
            is_typed,
            by_result,
            mut span,
        } = self;
        let could_declare_elicitation = is_typed && catalog.may_ask && by_result.is_none();
        let outcome = match by_result {
            None => Ending::Reply(
                span.around(pin!(reply(budget, runs, catalog, tool, arguments, cx)))
                    .await,
            ),
            Some(asker) => {
                let called = catalog.tools[tool].clone();
                let call = |cx| reply(budget, runs, catalog, tool, arguments, cx).boxed();
                let outcome = span.around(Box::pin(asker.run(cx, call))).await;
                outcome.unwrap_or_else(|refusal| Ending::Reply(Reply::new(&called, Err(refusal))))
            }
        };
        span.end(
            matches!(&outcome, Ending::Reply(reply) if reply.is_error).then_some("tool_error"),
        );
        match outcome {
            Ending::Reply(reply) if reply.lacks_approver && could_declare_elicitation => {
                reply.into_missing_elicitation(&id)
            }
            Ending::Reply(reply) => reply.into_line(&id, is_typed),
            Ending::Questions(questions) => super::reply::line(&id, &questions).into(),
        }
    }
}

/// Calls the tool at `index`. Dropping this stops the call, unless one of its steps has written.
pub(super) async fn reply(
    budget: Arc<Budget>,
    runs: Runs,
    catalog: Arc<Catalog>,
    index: usize,
    arguments: ExactJson,
    cx: ToolContext,
) -> Reply {
    let tool = &catalog.tools[index];
    let has_steps = tool.0.only_calls_others || tool.runs_code();
    if !has_steps || tool.is_read_only() {
        return within_budget(&budget, &catalog, index, arguments, &cx).await;
    }
    let own = catalog.clone();
    let call =
        |cx| async move { within_budget(&budget, &own, index, arguments, &cx).await }.boxed();
    runs.start(tool.name(), cx, call, |call| {
        call.map(|reply| !reply.is_error).boxed()
    })
    .await
}

/// Calls the tool at `index` once there is room for its reply. Its time-out starts then.
async fn within_budget(
    budget: &Arc<Budget>,
    catalog: &Catalog,
    index: usize,
    mut arguments: ExactJson,
    cx: &ToolContext,
) -> Reply {
    let (tool, estimate) = (&catalog.tools[index], &catalog.estimates[index]);
    // A call that waits for a person must hold up no other, and must not ask twice.
    let asks = tool.0.signature.confirm.is_some();
    let mut again = (tool.is_read_only() && !asks).then(|| arguments.clone());
    loop {
        let mut reservation = if asks {
            budget.nothing()
        } else {
            budget.reserve(estimate).await
        };
        let mut reply = Reply::new(tool, by_name_to_datum(tool, arguments, cx).await);
        estimate.note(reply.size());
        // Many replies at once were larger than expected. A read can give its own up and wait for its turn.
        if reservation.resize(reply.size())
            && let Some(same) = again.take()
        {
            arguments = same;
            continue;
        }
        reply.reservation = Some(reservation);
        return reply;
    }
}
