//! The ways to call a tool of the application.

use std::process::Command;

use serde_json::{Value, json};
use toolwright::gateway::Gateway;
use toolwright::mcp::{Remote, Server};
use toolwright::server::{HttpOptions, Listener};
use toolwright::{FotAgent, ReActAgent, Registry, Toolkit};
use toolwright_tests::scripted_model::{ScriptedModel, Turn, last_text};

use crate::app;
use crate::peer::{Piped, call, http_client, post, self_contained};

const APP: &str = env!("CARGO_BIN_EXE_guarded-app");

listed! {
    enum Path {
        /// A typed call that the application itself starts.
        Typed,
        ByName,
        Stdio,
        Http,
        /// In the protocol's version with no `initialize`.
        HttpSelfContained,
        Batch,
        ToolCall,
        SavedWorkflow,
        /// `TOOL` in a workflow of tools.yaml.
        ToolInSavedWorkflow,
        ClientWorkflow,
        ToolInClientWorkflow,
        ToolInFlow,
        TypedInFlow,
        TypedInFunction,
        TypedInNode,
        TypedInSource,
        TypedInClosure,
        ReActAgent,
        FotAgent,
        Plugin,
        TypedInPlugin,
        Gateway,
    }
}

impl Path {
    /// Whether it ends in a typed call, which only a tool with a placeholder can have.
    pub fn is_typed(self) -> bool {
        matches!(
            self,
            Self::Typed
                | Self::TypedInFlow
                | Self::TypedInFunction
                | Self::TypedInNode
                | Self::TypedInSource
                | Self::TypedInClosure
                | Self::TypedInPlugin
        )
    }
}

/// The text of a call's refusal, if it has one.
type Outcome = Result<(), String>;

/// The application, served in every way.
pub struct Served {
    registry: Registry,
    stdio: Piped,
    url: String,
    /// That of a server which has the application as its plugin.
    url_of_host: String,
}

/// A port whose every request is from the application's caller.
async fn listener() -> Listener {
    let options = HttpOptions::new().context(|_| async { Ok(app::caller()) });
    options
        .bind_until("127.0.0.1:0", std::future::pending())
        .await
        .unwrap()
}

async fn serve(server: Server) -> String {
    let listener = listener().await;
    let url = format!("http://{}/mcp", listener.address());
    tokio::spawn(server.serve_http(listener));
    url
}

fn outcome_of_reply(reply: &Value) -> Outcome {
    let has_succeeded = reply["result"].is_object() && reply["result"]["isError"] != true;
    if has_succeeded {
        Ok(())
    } else {
        Err(reply.to_string())
    }
}

async fn send(request: reqwest::RequestBuilder) -> Outcome {
    let reply: Value = request.send().await.unwrap().json().await.unwrap();
    outcome_of_reply(reply.get(0).unwrap_or(&reply))
}

fn document(node_type: &str, inputs: Value) -> Value {
    let answer = json!({"name": "reply", "type": "Answer", "inputs": {"text": "done"}});
    json!({"nodes": [{"name": "called", "type": node_type, "inputs": inputs}, answer]})
}

impl Served {
    pub async fn start(sqlite: &str, postgres: Option<&str>) -> Self {
        let registry = app::registry(sqlite, postgres);
        let stdio = Piped::initialized(Command::new(APP).args(["client", sqlite]).args(postgres));
        let host = Registry::new();
        let plugin = Remote::command(APP, ["plugin", sqlite].into_iter().chain(postgres));
        host.register(Toolkit::from_mcp(plugin).await.unwrap());
        let url = serve(Server::new(&registry).search(true)).await;
        Self {
            registry,
            stdio,
            url,
            url_of_host: serve(Server::new(&host)).await,
        }
    }

    /// Calls `tool` by way of `path`. A typed call and a saved workflow have only the argument `text`.
    pub async fn call(&mut self, path: Path, tool: &str, arguments: &Value) -> Outcome {
        let (cx, text) = (
            app::caller().with_registry(&self.registry),
            &arguments["text"],
        );
        let (direct, typed) = (
            call(1, tool, arguments.clone()),
            json!({"tool": tool, "text": text}),
        );
        let by_name = json!({"tool": tool, "arguments": arguments});
        let over_http =
            |tool: &str, arguments: Value| send(post(&self.url, &call(1, tool, arguments)));
        let flow_run =
            |document: Value| over_http("flow_run", json!({"source": document.to_string()}));
        match path {
            Path::Typed => app::typed(&cx, tool, text.as_str().unwrap())
                .await
                .map_err(|error| error.to_string()),
            Path::ByName => self
                .registry
                .call(tool, arguments.clone(), &cx)
                .await
                .map(drop)
                .map_err(|error| error.to_string()),
            Path::Stdio => outcome_of_reply(&self.stdio.ask(direct)),
            Path::Http => send(post(&self.url, &direct)).await,
            Path::HttpSelfContained => {
                let request = post(&self.url, &self_contained(direct))
                    .header("mcp-protocol-version", "2026-07-28");
                send(
                    request
                        .header("mcp-method", "tools/call")
                        .header("mcp-name", tool),
                )
                .await
            }
            Path::Batch => send(post(&self.url, &json!([direct]))).await,
            Path::ToolCall => {
                over_http("tool_call", json!({"name": tool, "arguments": arguments})).await
            }
            Path::SavedWorkflow => over_http(&format!("saved_{tool}"), json!({"text": text})).await,
            Path::ToolInSavedWorkflow => over_http("any_tool", by_name).await,
            Path::ClientWorkflow => flow_run(document(tool, arguments.clone())).await,
            Path::ToolInClientWorkflow => {
                let action = format!("{{{{ '{tool}' | lower }}}}");
                flow_run(document(
                    "TOOL",
                    json!({"action": action, "params": arguments}),
                ))
                .await
            }
            Path::ToolInFlow => over_http("by_name_in_flow", by_name).await,
            Path::TypedInFlow => over_http("in_flow", typed).await,
            Path::TypedInFunction => over_http("in_function", typed).await,
            Path::TypedInNode => flow_run(document("InNode", typed)).await,
            Path::TypedInSource => over_http("in_source", typed).await,
            Path::TypedInClosure => over_http("in_closure", typed).await,
            Path::ReActAgent => {
                let model =
                    ScriptedModel::start([Turn::call(tool, arguments.clone()), Turn::say("done")]);
                ReActAgent::new_in(model.client(), &self.registry)
                    .run("go", &cx)
                    .await
                    .unwrap();
                let read = last_text(&model.requests()[1]).to_owned();
                if read.starts_with("Error") {
                    Err(read)
                } else {
                    Ok(())
                }
            }
            Path::FotAgent => {
                let model = ScriptedModel::start([Turn::say(
                    document(tool, arguments.clone()).to_string(),
                )]);
                let agent = FotAgent::new_in(model.client(), &self.registry).max_steps(1);
                agent
                    .run("go", &cx)
                    .await
                    .map(drop)
                    .map_err(|error| error.to_string())
            }
            Path::Plugin => send(post(&self.url_of_host, &direct)).await,
            Path::TypedInPlugin => send(post(&self.url_of_host, &call(1, "in_flow", typed))).await,
            Path::Gateway => self.through_gateway(tool, text).await,
        }
    }

    async fn through_gateway(&self, tool: &str, text: &Value) -> Outcome {
        let listener = listener().await;
        let url = format!("http://{}/v1/chat/completions", listener.address());
        let gateway =
            tokio::spawn(Gateway::new(app::workflow_of(tool, &self.registry)).serve(listener));
        let chat =
            json!({"messages": [{"role": "user", "content": "go"}], "variables": {"text": text}});
        let reply = http_client().post(url).json(&chat).send().await.unwrap();
        let (status, body) = (reply.status(), reply.text().await.unwrap());
        gateway.abort();
        if status.is_success() {
            Ok(())
        } else {
            Err(body)
        }
    }
}
