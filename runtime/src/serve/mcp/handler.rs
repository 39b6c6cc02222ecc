//! Our answers to rmcp, which has all requests but a well-formed `tools/call`, on either transport.

use std::sync::Arc;

use axum::http::request::Parts;
use rmcp::model::{
    self, CallToolRequestParams, CallToolResponse, ListToolsResult, PaginatedRequestParams,
    ServerConfig, ServerNotification, SubscriptionFilter,
};
use rmcp::service::{RequestContext, SubscriptionContext};
use rmcp::{ErrorData, RoleServer, ServerHandler};
use serde_json::Value;
use toolwright_plan::remote::SCOPES_KEY;

use super::served::Served;
use crate::{Dialect, Tool, ToolContext};

#[derive(Clone)]
pub(super) struct Handler {
    pub served: Arc<Served>,
    /// The context of a call that came in no HTTP request.
    pub cx: ToolContext,
}

impl Handler {
    fn context<'a>(&'a self, request: &'a RequestContext<RoleServer>) -> &'a ToolContext {
        request
            .extensions
            .get::<Parts>()
            .and_then(|parts| parts.extensions.get())
            .unwrap_or(&self.cx)
    }
}

fn definition(tool: &Tool, cx: &ToolContext) -> Result<model::Tool, ErrorData> {
    let mut definition = tool.definition(Dialect::Mcp);
    // No scope binds this client. If it serves the tool on to others, it is the one that can check theirs.
    if !tool.scopes().is_empty() && cx.granted_scopes().is_none() {
        definition["_meta"][SCOPES_KEY] = tool.scopes().into();
    }
    serde_json::from_value(definition).map_err(|error| {
        ErrorData::internal_error(format!("cannot list `{}`: {error}", tool.name()), None)
    })
}

impl ServerHandler for Handler {
    fn get_info(&self) -> ServerConfig {
        self.served.catalog().info.clone()
    }

    async fn list_tools(
        &self,
        page: Option<PaginatedRequestParams>,
        request: RequestContext<RoleServer>,
    ) -> Result<ListToolsResult, ErrorData> {
        if page
            .and_then(|page| page.cursor)
            .is_some_and(|cursor| !cursor.is_empty())
        {
            return Err(ErrorData::invalid_params(
                "the list has one page, and so no cursor",
                None,
            ));
        }
        let (catalog, cx) = (self.served.catalog(), self.context(&request));
        let tools = catalog.listed(cx).map(|tool| definition(tool, cx));
        tools
            .collect::<Result<_, _>>()
            .map(ListToolsResult::with_all_items)
    }

    /// For a call that is valid in a way that our own reading leaves to rmcp. Nobody is asked to `confirm`.
    async fn call_tool(
        &self,
        params: CallToolRequestParams,
        request: RequestContext<RoleServer>,
    ) -> Result<CallToolResponse, ErrorData> {
        let catalog = self.served.catalog();
        let cx = catalog.context(self.context(&request).clone());
        let tool = catalog.find(&params.name, &cx)?;
        let arguments = params.arguments.map_or(Value::Null, Value::Object).into();
        let (budget, runs) = (self.served.budget.clone(), self.served.runs().clone());
        let reply = super::call::reply(budget, runs, catalog, tool, arguments, cx);
        let reply = request.ct.run_until_cancelled(reply).await;
        Ok(reply
            .ok_or_else(|| ErrorData::internal_error("the call was cancelled", None))?
            .into_result()
            .into())
    }

    fn accepted_subscription_filter(&self, _: &SubscriptionFilter) -> Option<SubscriptionFilter> {
        self.served
            .reloads()
            .then(|| SubscriptionFilter::builder().tools_list_changed().build())
    }

    async fn listen(&self, subscription: SubscriptionContext) -> Result<(), ErrorData> {
        let mut changes = self.served.changes();
        loop {
            tokio::select! {
                Ok(()) = changes.changed() => {}
                () = subscription.cancelled() => return Ok(()),
                () = self.served.closing.cancelled() => return Ok(()),
            }
            // It is refused if the client did not ask for it.
            let _ = subscription
                .sink()
                .send(ServerNotification::ToolListChangedNotification(
                    Default::default(),
                ))
                .await;
        }
    }
}
