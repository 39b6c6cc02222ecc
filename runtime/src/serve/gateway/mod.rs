//! Serves a workflow as OpenAI's `POST /v1/chat/completions`, so that any OpenAI client can talk to it.
//!
//! ```no_run
//! use toolwright::gateway::Gateway;
//! use toolwright::server::HttpOptions;
//! use toolwright::{Registry, Workflow};
//!
//! # #[tokio::main] async fn main() -> toolwright::Result<()> {
//! let workflow = Workflow::load("flow.yaml")?.compile(&Registry::global())?;
//! Gateway::new(workflow).serve(HttpOptions::new().bind("127.0.0.1:8080").await?).await
//! # }
//! ```

mod completion;
mod request;

use std::future::ready;
use std::pin::pin;
use std::sync::Arc;

use axum::body::Bytes;
use axum::extract::{DefaultBodyLimit, MatchedPath, Path, Request, State};
use axum::http::StatusCode;
use axum::middleware::{Next, from_fn_with_state};
use axum::response::{IntoResponse, Response};
use axum::routing::{get, post};
use axum::{Extension, Json, Router};
use futures_util::{FutureExt, StreamExt};
use serde_json::json;

use self::completion::{Completion, refusal};
use self::request::CompletionRequest;
use crate::error::Lack;
use crate::flow::workflow::{CompiledWorkflow, Events};
use crate::serve::runs::Runs;
use crate::serve::server::{Admitted, Guard, HttpOptions, Listener};
use crate::trace::{Operation, Sort, Span};
use crate::{Result, ToolContext};

/// A workflow behind OpenAI's chat API.
///
/// The request's messages are the nodes' `messages`, its last user message is the input `query`, and
/// its `variables` are the other inputs. A client that leaves cancels its run, unless that has written.
#[derive(Clone, Debug)]
pub struct Gateway {
    workflow: CompiledWorkflow,
}

impl Gateway {
    /// A gateway to `workflow`.
    pub fn new(workflow: CompiledWorkflow) -> Self {
        Self { workflow }
    }

    /// Serves until the listener is told to stop, and the running requests have finished.
    pub async fn serve(self, listener: Listener) -> Result<()> {
        let runs = Runs::default();
        listener
            .serve(runs.clone(), |options, _| self.routes(options, runs))
            .await
    }

    fn routes(&self, options: &HttpOptions, runs: Runs) -> Router {
        let registry = self.workflow.registry();
        let guard = Guard::new(options, &registry);
        let open = guard.open_routes(move || crate::core::claims::all_scopes(&registry));
        let model = json!({"id": self.workflow.name(), "object": "model", "created": 0, "owned_by": "toolwright"});
        let models = Json(json!({"object": "list", "data": [model]}));
        let one = move |Path(name): Path<String>| async move {
            if model["id"] == name {
                return Json(model).into_response();
            }
            let missing =
                crate::Error::invalid_arguments(format_args!("the only model is {}", model["id"]));
            (StatusCode::NOT_FOUND, refusal(&missing)).into_response()
        };
        Router::new()
            .route("/v1/chat/completions", post(complete))
            .route("/v1/models", get(move || async { models }))
            .route("/v1/models/{*name}", get(one))
            .route_layer(DefaultBodyLimit::disable())
            // Not `layer`, which would also guard the fallback of a router that this one is merged into.
            .route_layer(from_fn_with_state(guard.clone(), guarded))
            .with_state((self.workflow.clone(), runs, guard))
            .merge(open)
    }
}

/// A handler finds the request's context as `Extension<ToolContext>`, and a body that has been read whole.
async fn guarded(State(guard): State<Arc<Guard>>, request: Request, next: Next) -> Response {
    let route = request.extensions().get::<MatchedPath>().cloned();
    let serve = async |admitted: Admitted| {
        let mut span = Span::continuing(admitted.head.parent(), || {
            let (method, route) = (
                admitted.head.0.method.as_str(),
                route.as_ref().map_or("", MatchedPath::as_str),
            );
            let operation = Operation::new(Sort::HttpRequest, format!("{method} {route}"));
            operation
                .with("http.request.method", method)
                .with("http.route", route)
        });
        let response = span.around(pin!(next.run(admitted.into_request()))).await;
        let status = response.status();
        span.set_status_code(status.as_u16());
        span.end(status.is_server_error().then(|| status.as_str()));
        response
    };
    guard.pass(request, serve).await
}

async fn complete(
    State((workflow, runs, guard)): State<(CompiledWorkflow, Runs, Arc<Guard>)>,
    Extension(cx): Extension<ToolContext>,
    body: Bytes,
) -> Response {
    // With this caller, the run counts against the memory that served workflows share. Its nodes still see `Caller::Flow`.
    let cx = cx.with_caller(crate::Caller::Agent);
    let answered = async {
        let chat = CompletionRequest::parse(&body)?;
        let completion = Completion::new(
            chat.model.as_deref().unwrap_or(workflow.name()),
            chat.detail == Some(true),
        );
        let (is_streamed, request) = (chat.stream == Some(true), chat.for_workflow(&workflow));
        if is_streamed {
            // A stream's status goes out before its first node has run.
            workflow.require_certain_scopes(&cx)?;
            let start = |cx| workflow.stream(request, &cx);
            let rest = |events: Events| events.all(|event| ready(event.is_ok())).boxed();
            return completion
                .streamed(runs.start(workflow.name(), cx, start, rest))
                .await;
        }
        let own = workflow.clone();
        let start = |cx| async move { own.run(request, &cx).await }.boxed();
        let run = runs.start(workflow.name(), cx, start, |run| {
            run.map(|outcome| outcome.is_ok()).boxed()
        });
        Ok(Json(completion.whole(run.await?)).into_response())
    };
    answered.await.unwrap_or_else(|error| match error.lack() {
        Some(Lack::Scopes(scopes)) => guard.asking_for_scopes(refusal(&error), scopes),
        Some(Lack::Approver) | None => refusal(&error),
    })
}

/// The gateway as a part of an application's own axum 0.8 router.
pub mod axum_0_8 {
    use super::Gateway;
    use crate::serve::server::HttpOptions;

    /// A router with the routes under `/v1`, behind the guards of `options`, to `merge` or `nest`.
    ///
    /// Binding, health checks and shutdown are the application's.
    pub fn router<S: Clone + Send + Sync + 'static>(
        gateway: Gateway,
        options: &HttpOptions,
    ) -> axum::Router<S> {
        gateway.routes(options, Default::default()).with_state(())
    }
}
