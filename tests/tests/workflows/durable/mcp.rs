//! Durable runs over MCP: as ids and as tasks, and who may see and answer them.

use serde_json::{Value, json};
use tokio::task::JoinSet;
use toolwright::mcp::Server;
use toolwright::server::HttpOptions;
use toolwright::{ToolContext, Toolkit};
use toolwright_tests::client::http_client;
use toolwright_tests::server::{Reply, Server as Api};
use toolwright_tests::wait::eventually;

use super::{InProcessWorker, loaded};
use crate::waiting::claims;

const TASKS: &str = "io.modelcontextprotocol/tasks";

/// The `_meta` of a client with these capabilities.
pub fn meta(capabilities: Value) -> Value {
    json!({"io.modelcontextprotocol/protocolVersion": "2026-07-28", "io.modelcontextprotocol/clientCapabilities": capabilities})
}

/// A server of `reviewed`, which a manager must approve, and of `confirmed`, whose tool has a `confirm`.
struct Served {
    worker: InProcessWorker,
    api: Api,
    url: String,
    _serving: JoinSet<toolwright::Result<()>>,
}

impl Served {
    async fn start() -> Self {
        Self::without(None).await
    }

    /// The worker has the workflow `unserved`, and the server does not offer it.
    async fn without(unserved: Option<&str>) -> Self {
        let api = Api::replying([Reply::json(json!(1))]);
        let tool = format!(
            "type: http, description: d, method: POST, url: '{}', params: {{t: {{type: string, from: claims.tenant, default: none}}}}",
            api.url()
        );
        let reviewed = "name: reviewed\ndescription: d\ndurable: true
nodes:
  - {name: manager, type: Approval, inputs: {question: Pay?, scopes: [approve]}}
  - {name: pay, type: pay, when: '{{ manager.approved }}'}
outputs: {by: '{{ manager.by }}'}";
        let registry = loaded(&[
            (
                "tools.yaml",
                &format!(
                    "flows: [a.yaml, b.yaml]\ntools: [{{name: pay, {tool}}}, {{name: ask_and_pay, confirm: Sure?, {tool}}}]"
                ),
            ),
            ("a.yaml", reviewed),
            (
                "b.yaml",
                "name: confirmed\ndescription: d\ndurable: true\nnodes: [{name: pay, type: ask_and_pay}]\noutputs: {paid: '{{ pay }}'}",
            ),
        ]);
        let worker = InProcessWorker::start(&registry);
        let options = HttpOptions::new().context(async |head| {
            Ok(match head.header("x-claims").unwrap().parse().unwrap() {
                Value::Null => ToolContext::new(),
                own => ToolContext::new().with_claims(claims(own)),
            })
        });
        let listener = options
            .bind_until("127.0.0.1:0", std::future::pending())
            .await
            .unwrap();
        let url = format!("http://{}/mcp", listener.address());
        let mut serving = JoinSet::new();
        let mut tools = registry.list();
        tools.retain(|tool| Some(tool.name()) != unserved);
        let offered = registry.view(Toolkit::from_iter(tools));
        serving.spawn(Server::new(&offered).serve_http(listener));
        Self {
            worker,
            api,
            url,
            _serving: serving,
        }
    }

    fn client(&self, claims: Value, capabilities: Value) -> Client<'_> {
        Client {
            url: &self.url,
            claims,
            capabilities,
        }
    }
}

struct Client<'a> {
    url: &'a str,
    claims: Value,
    capabilities: Value,
}

impl Client<'_> {
    /// The whole response.
    async fn ask(&self, method: &str, mut params: Value) -> Value {
        params["_meta"] = meta(self.capabilities.clone());
        let name = params["name"]
            .as_str()
            .or(params["taskId"].as_str())
            .unwrap_or_default();
        let request = http_client()
            .post(self.url)
            .header("accept", "application/json, text/event-stream")
            .header("mcp-protocol-version", "2026-07-28")
            .header("mcp-method", method)
            .header("mcp-name", name)
            .header("x-claims", self.claims.to_string());
        let body = json!({"jsonrpc": "2.0", "id": 1, "method": method, "params": params});
        request
            .json(&body)
            .send()
            .await
            .unwrap()
            .json()
            .await
            .unwrap()
    }

    /// The structured result, or the message of the error.
    async fn call(&self, tool: &str, arguments: Value) -> Result<Value, String> {
        let mut response = self
            .ask("tools/call", json!({"name": tool, "arguments": arguments}))
            .await;
        match response["result"]["structuredContent"].take() {
            Value::Null => Err(response.to_string()),
            result => Ok(result),
        }
    }

    async fn start(&self, tool: &str) -> String {
        self.call(tool, json!({})).await.unwrap()["id"]
            .as_str()
            .unwrap()
            .to_owned()
    }

    /// The task once it has this status.
    async fn task(&self, id: &Value, status: &str) -> Value {
        let get = async || self.ask("tasks/get", json!({"taskId": id})).await["result"].take();
        eventually(status, async || get().await["status"] == status).await;
        get().await
    }
}

#[track_caller]
fn refused(result: Result<Value, String>, words: &str) {
    let message = result.unwrap_err();
    assert!(message.contains(words), "{message}");
}

#[tokio::test]
#[ignore = "needs Temporal"]
async fn a_caller_sees_only_its_own_runs_and_those_that_it_may_approve() {
    let served = Served::start().await;
    let person = |name, tenant: Value, scope| {
        served.client(
            json!({"iss": "idp", "sub": name, "tenant": tenant, "scope": scope}),
            json!({}),
        )
    };
    let (ann, maria) = (
        person("ann", json!("acme"), "approve"),
        person("maria", json!("acme"), "approve"),
    );
    let (id, for_staff) = (ann.start("reviewed").await, ann.start("reviewed").await);
    served.worker.waiting(&id, 1).await;
    let about = json!({"id": id});

    for stranger in [
        person("bob", json!("acme"), "read"),
        person("maria", json!("globex"), "approve"),
        person("ann", json!("globex"), "approve"),
        served.client(
            json!({"iss": "other", "sub": "maria", "tenant": "acme", "scope": "approve"}),
            json!({}),
        ),
        served.client(
            json!({"iss": "idp", "tenant": "acme", "scope": "approve"}),
            json!({}),
        ),
        served.client(Value::Null, json!({})),
    ] {
        refused(
            stranger.call("flow_status", about.clone()).await,
            "there is no run",
        );
        refused(
            stranger.call("flow_approve", about.clone()).await,
            "there is no run",
        );
    }
    eventually("both are listed", async || {
        maria.call("flow_status", json!({})).await.unwrap()["runs"]
            .as_array()
            .unwrap()
            .len()
            == 2
    })
    .await;
    assert_eq!(
        person("bob", json!("acme"), "read")
            .call("flow_status", json!({}))
            .await
            .unwrap()["runs"],
        json!([])
    );
    refused(
        served
            .client(Value::Null, json!({}))
            .call("flow_status", json!({}))
            .await,
        "give the run's `id`",
    );

    assert_eq!(
        ann.call("flow_status", about.clone()).await.unwrap()["state"],
        "waiting"
    );
    refused(
        ann.call("flow_approve", about.clone()).await,
        "whoever started a run cannot",
    );
    assert!(served.api.requests().is_empty());
    maria.call("flow_approve", about.clone()).await.unwrap();
    served.worker.runs().wait(&id).await.unwrap();
    for client in [&ann, &maria] {
        assert_eq!(
            client.call("flow_status", about.clone()).await.unwrap()["outputs"]["by"],
            "maria"
        );
    }
    refused(
        person("olga", json!("acme"), "approve")
            .call("flow_status", about)
            .await,
        "there is no run",
    );

    served.worker.waiting(&for_staff, 1).await;
    person("staff", Value::Null, "approve")
        .call("flow_approve", json!({"id": for_staff, "approved": false}))
        .await
        .unwrap();
    assert_eq!(
        served
            .worker
            .runs()
            .wait(&for_staff)
            .await
            .unwrap()
            .outcome
            .unwrap()
            .outputs["by"],
        "staff"
    );
    assert_eq!(
        served
            .api
            .requests()
            .iter()
            .map(|request| request.json())
            .collect::<Vec<_>>(),
        [json!({"t": "acme"})]
    );
}

#[tokio::test]
#[ignore = "needs Temporal"]
async fn a_model_cannot_say_yes_in_its_user_s_place() {
    let served = Served::start().await;
    let (plain, asking) = (
        served.client(Value::Null, json!({})),
        served.client(Value::Null, json!({"elicitation": {}})),
    );
    let (id, reviewed) = (
        plain.start("confirmed").await,
        plain.start("reviewed").await,
    );
    served.worker.waiting(&id, 1).await;
    served.worker.waiting(&reviewed, 1).await;
    refused(
        plain.call("flow_approve", json!({"id": id})).await,
        "needs a person's approval",
    );
    refused(
        asking.call("flow_approve", json!({"id": reviewed})).await,
        "whoever started a run cannot",
    );

    for (action, is_error) in [("decline", true), ("accept", false)] {
        assert!(served.api.requests().is_empty());
        let mut call = json!({"name": "flow_approve", "arguments": {"id": id}});
        let asked = asking.ask("tools/call", call.clone()).await["result"].take();
        assert_eq!(
            asked["inputRequests"]["confirm"]["params"]["message"],
            "Sure?"
        );
        call["requestState"] = asked["requestState"].clone();
        call["inputResponses"] = json!({"confirm": {"action": action}});
        assert_eq!(
            asking.ask("tools/call", call).await["result"]["isError"],
            is_error
        );
    }
    served.worker.runs().wait(&id).await.unwrap();
    assert_eq!(served.api.requests().len(), 1);
}

#[tokio::test]
#[ignore = "needs Temporal"]
async fn to_a_client_with_tasks_a_run_is_a_task() {
    let served = Served::start().await;
    let capabilities = json!({"extensions": {TASKS: {}}, "elicitation": {}});
    let ann = served.client(json!({"sub": "ann"}), capabilities.clone());
    let discovered = ann.ask("server/discover", json!({})).await;
    assert_eq!(
        discovered["result"]["capabilities"]["extensions"],
        json!({TASKS: {}})
    );
    let create = async |tool: &str| {
        let mut created = ann.ask("tools/call", json!({"name": tool})).await["result"].take();
        assert_eq!(
            json!([created["resultType"], created["status"]]),
            json!(["task", "working"]),
            "{created}"
        );
        created["taskId"].take()
    };

    for (action, is_error) in [("accept", false), ("decline", true)] {
        let id = create("confirmed").await;
        let asking = ann.task(&id, "input_required").await;
        let (key, request) = asking["inputRequests"]
            .as_object()
            .unwrap()
            .iter()
            .next()
            .unwrap();
        assert_eq!(request["params"]["message"], "Sure?");
        let update = |action| json!({"taskId": id, "inputResponses": {key: {"action": action}}});
        let bob = served.client(json!({"sub": "bob"}), capabilities.clone());
        assert_eq!(
            bob.ask("tasks/update", update("accept")).await["error"]["code"],
            -32602
        );
        ann.ask("tasks/update", update("cancel")).await;
        ann.task(&id, "input_required").await;
        assert_eq!(
            ann.ask("tasks/update", update(action)).await["result"],
            json!({"resultType": "complete"})
        );
        let result = ann.task(&id, "completed").await["result"].take();
        assert_eq!(result["isError"], is_error, "{result}");
        if !is_error {
            assert_eq!(
                result["structuredContent"],
                json!({"id": id, "state": "completed", "answer": "", "outputs": {"paid": 1}, "details": []})
            );
        }
    }
    assert_eq!(served.api.requests().len(), 1);

    let id = create("reviewed").await;
    served.worker.waiting(id.as_str().unwrap(), 1).await;
    assert_eq!(
        ann.task(&id, "working").await["statusMessage"],
        "`manager` waits for someone with the scope `approve`: Pay?"
    );
    let maria = served.client(json!({"sub": "maria", "scope": "approve"}), capabilities);
    assert_eq!(
        maria.ask("tasks/cancel", json!({"taskId": id})).await["error"]["code"],
        -32602
    );
    let undeclared = served
        .client(json!({"sub": "ann"}), json!({}))
        .ask("tasks/get", json!({"taskId": id}))
        .await;
    assert!(
        undeclared["error"]["data"]["requiredCapabilities"]["extensions"][TASKS].is_object(),
        "{undeclared}"
    );
    ann.ask("tasks/cancel", json!({"taskId": id})).await;
    ann.task(&id, "cancelled").await;
}

#[tokio::test]
#[ignore = "needs Temporal"]
async fn a_client_reaches_no_run_of_a_workflow_that_is_not_served() {
    let served = Served::without(Some("reviewed")).await;
    let ann = served.worker.as_caller(json!({"sub": "ann"}));
    let started = ann
        .registry()
        .call("reviewed", json!({}), &ann)
        .await
        .unwrap();
    let id = started["id"].as_str().unwrap();
    served.worker.waiting(id, 1).await;

    for claims in [
        json!({"sub": "ann"}),
        json!({"sub": "maria", "scope": "approve"}),
    ] {
        let client = served.client(claims, json!({"extensions": {TASKS: {}}}));
        for tool in ["flow_status", "flow_approve"] {
            refused(
                client.call(tool, json!({"id": id})).await,
                "there is no run",
            );
        }
        for method in ["tasks/get", "tasks/cancel"] {
            let response = client.ask(method, json!({"taskId": id})).await;
            assert!(
                response["error"].to_string().contains("there is no run"),
                "{response}"
            );
        }
    }
    served.worker.waiting(id, 1).await;
    assert!(served.api.requests().is_empty());
}
