//! An approval serves one call, on the server that asked or on its replica; and no workflow writes and is then denied.

use serde_json::{Value, json};
use toolwright::server::HttpOptions;
use toolwright::{Registry, Result, ToolContext, flow, mcp, tool};
use toolwright_tests::folder::{Folder, run};
use toolwright_tests::server::{Reply, Server};

use crate::peer::{Listening, Piped, STOCK, answer, call, post, self_contained};

/// A project whose tools post to the server. Only `refund` needs an approval.
fn shop() -> (Folder, Server) {
    let api = Server::start(|_| Reply::json(json!({"id": 7})));
    let tools = format!(
        "flows: refund_later.yaml
x-post: &post {{type: http, description: Posts., method: POST, idempotency_key: true, output: {{properties: {{id: integer}}}}}}
tools:
- {{<<: *post, name: refund, url: '{0}/refund', confirm: 'Refund?'}}
- {{<<: *post, name: note, url: '{0}/note'}}
- {{<<: *post, name: purge, url: '{0}/purge', scopes: [admin]}}
- {{<<: *post, name: look, url: '{0}/look', read_only: true}}",
        api.url()
    );
    let flow = "{name: refund_later, description: Refunds., nodes: [{name: a, type: refund}]}";
    (
        Folder::with(&[("tools.yaml", &tools), ("refund_later.yaml", flow)]),
        api,
    )
}

fn paths(api: &Server) -> Vec<String> {
    api.requests()
        .into_iter()
        .map(|request| request.target)
        .collect()
}

/// A call by a client that can be asked, with `action` as its answer to each question of an `earlier` result.
fn asking(tool: &str, arguments: Value, earlier: Option<(&Value, &str)>) -> Value {
    let mut message = self_contained(call(1, tool, arguments));
    message["params"]["_meta"]["io.modelcontextprotocol/clientCapabilities"] =
        json!({"elicitation": {}});
    if let Some((earlier, action)) = earlier {
        let keys = earlier["result"]["inputRequests"]
            .as_object()
            .unwrap_or_else(|| panic!("{earlier}"))
            .keys();
        message["params"]["inputResponses"] =
            keys.map(|key| (key, json!({"action": action}))).collect();
        message["params"]["requestState"] = earlier["result"]["requestState"].clone();
    }
    message
}

async fn send(url: &str, message: &Value) -> Value {
    let request = post(url, message)
        .header("mcp-protocol-version", "2026-07-28")
        .header("mcp-method", "tools/call");
    answer(request.header("mcp-name", message["params"]["name"].as_str().unwrap())).await
}

fn kind(reply: &Value) -> &str {
    reply["result"]["_meta"]["toolwright/errorKind"]
        .as_str()
        .unwrap_or("none")
}

fn replica(folder: &Folder, key: &str) -> Listening {
    Listening::start(
        folder
            .command(STOCK)
            .env("TOOLWRIGHT_STATE_KEY", key)
            .arg("mcp"),
    )
}

#[tokio::test]
async fn one_yes_sent_five_times_makes_one_refund() {
    let (folder, api) = shop();
    let server = replica(&folder, "");
    let question = send(&server.url, &asking("refund", json!({}), None)).await;
    let yes = asking("refund", json!({}), Some((&question, "accept")));
    let replies = futures_util::future::join_all((0..5).map(|_| send(&server.url, &yes))).await;
    let mut kinds: Vec<_> = replies.iter().map(kind).collect();
    kinds.sort();
    assert_eq!(kinds, ["denied", "denied", "denied", "denied", "none"]);
    assert_eq!(paths(&api), ["/refund"]);
}

#[tokio::test]
async fn the_state_of_another_deployment_is_refused() {
    let (folder, api) = shop();
    for [asks, answers] in [["", ""], ["one", "other"], ["", "one"]] {
        let question = send(
            &replica(&folder, asks).url,
            &asking("refund", json!({}), None),
        )
        .await;
        let yes = asking("refund", json!({}), Some((&question, "accept")));
        let reply = send(&replica(&folder, answers).url, &yes).await;
        assert!(
            reply["error"]["message"]
                .as_str()
                .unwrap()
                .contains("TOOLWRIGHT_STATE_KEY"),
            "{reply}"
        );
    }
    assert!(api.requests().is_empty());
}

#[tokio::test]
async fn a_second_replica_sends_the_same_idempotency_keys() {
    let (folder, api) = shop();
    let replicas = [replica(&folder, "shared"), replica(&folder, "shared")];
    let source =
        "nodes: [{name: a, type: refund}, {name: b, type: note, for_each: '{{ [a.id, a.id] }}'}]";
    for _approval in 0..2 {
        let question = send(
            &replicas[0].url,
            &asking("flow_run", json!({"source": source}), None),
        )
        .await;
        let yes = asking(
            "flow_run",
            json!({"source": source}),
            Some((&question, "accept")),
        );
        for replica in &replicas {
            assert_eq!(kind(&send(&replica.url, &yes).await), "none");
        }
    }
    let requests = api.requests();
    let keys = |run: &[toolwright_tests::server::Request]| -> std::collections::BTreeSet<_> {
        run.iter()
            .map(|request| request.header("idempotency-key").unwrap().to_owned())
            .collect()
    };
    let runs: Vec<_> = requests.chunks(3).map(keys).collect();
    assert_eq!(
        runs.iter().map(|keys| keys.len()).collect::<Vec<_>>(),
        [3; 4]
    );
    assert!(
        runs[0] == runs[1] && runs[2] == runs[3] && runs[0].is_disjoint(&runs[2]),
        "{runs:?}"
    );
}

/// Workflows in which `refund` comes, or may come, after a write.
const WRITING_FIRST: [&str; 6] = [
    "{nodes: [{name: a, type: note}, {name: b, type: refund}], edges: [[a, b]]}",
    "{nodes: [{name: a, type: note}, {name: b, type: refund}]}",
    "{nodes: [{name: a, type: note}, {name: b, type: refund_later}], edges: [[a, b]]}",
    "{nodes: [{name: a, type: note}, {name: b, type: refund, when: '{{ a.id > 1 }}'}]}",
    "{nodes: [{name: a, type: note}, {name: b, type: TOOL, inputs: {action: \"{{ 'refund' if a.id else 'look' }}\"}}]}",
    "{nodes: [{name: a, type: TOOL, for_each: \"{{ ['note', 'refund'] }}\", inputs: {action: '{{ item }}'}}]}",
];

#[test]
fn a_workflow_that_cannot_be_approved_is_refused_before_its_first_write() {
    let (folder, api) = shop();
    for source in WRITING_FIRST {
        let flow_run = call(1, "flow_run", json!({"source": source}));
        let mut replies = Vec::new();
        for version in ["2025-03-26", "2025-06-18", "2025-11-25"] {
            let mut server = Piped::start(folder.command(STOCK).arg("mcp"));
            server.ask(crate::peer::initialize(version));
            replies.push(server.ask(&flow_run));
            replies.push(server.ask(json!([flow_run]))[0].take());
        }
        let mut server = Piped::start(folder.command(STOCK).arg("mcp"));
        assert_eq!(
            server.ask(self_contained(flow_run))["error"]["code"],
            -32021,
            "{source}"
        );
        replies.push(server.ask(asking("flow_run", json!({"source": source}), None)));
        assert!(
            replies.iter().all(|reply| kind(reply) == "denied"),
            "{source}: {replies:?}"
        );

        folder.write("flow.yaml", source);
        let ran = run(folder.command(STOCK).args(["flow", "run", "flow.yaml"]));
        assert!(
            ran.code == 1 && ran.stderr.contains("`--yes` gives it"),
            "{ran:?}"
        );
        assert!(api.requests().is_empty(), "{source}");
    }
}

#[test]
fn items_that_nobody_can_approve_leave_no_write_in_doubt() {
    let mut server = Piped::initialized(shop().0.command(STOCK).arg("mcp"));
    let result = server.call(
        "flow_run",
        json!({"source": "nodes: [{name: a, type: refund, for_each: [1, 2]}]"}),
    );
    assert_eq!(
        result["_meta"],
        json!({"toolwright/errorKind": "denied"}),
        "{result}"
    );
}

#[test]
fn a_confirm_on_a_branch_that_is_not_taken_refuses_nothing() {
    let (folder, api) = shop();
    let source = "nodes:
  - {name: order, type: look}
  - {name: small, type: note, when: '{{ order.id < 100 }}'}
  - {name: check, type: look, when: '{{ order.id >= 100 }}'}
  - {name: large, type: refund}
edges: [[check, large]]";
    let mut server = Piped::initialized(folder.command(STOCK).arg("mcp"));
    assert_eq!(
        server.call("flow_run", json!({"source": source}))["isError"],
        false
    );
    assert_eq!(paths(&api), ["/look", "/note"]);
}

#[tokio::test]
async fn the_shared_token_has_no_scopes() {
    let (folder, api) = shop();
    let server = Listening::start(
        folder
            .command(STOCK)
            .env("TOOLWRIGHT_TOKEN", "shared")
            .arg("mcp"),
    );
    let with_token = |message: Value| post(&server.url, &message).bearer_auth("shared");
    assert_eq!(
        with_token(call(1, "purge", json!({})))
            .send()
            .await
            .unwrap()
            .status(),
        403
    );
    let mut claiming = call(1, "purge", json!({}));
    claiming["params"]["_meta"] = json!({"toolwright/scopes": ["admin"]});
    assert_eq!(with_token(claiming).send().await.unwrap().status(), 403);
    let listed = answer(with_token(crate::peer::request(1, "tools/list", json!({}))))
        .await
        .to_string();
    assert!(
        listed.contains("note") && !listed.contains("purge"),
        "{listed}"
    );

    folder.write(
        "flow.yaml",
        "{nodes: [{name: a, type: note}, {name: b, type: purge}], edges: [[a, b]]}",
    );
    let gateway = Listening::start(folder.command(STOCK).args(["flow", "serve", "flow.yaml"]));
    let chat = json!({"messages": [{"role": "user", "content": "go"}]});
    assert_eq!(
        post(&format!("{}/chat/completions", gateway.url), &chat)
            .send()
            .await
            .unwrap()
            .status(),
        403
    );
    assert!(api.requests().is_empty());

    // The user who starts a server on stdio has them all.
    assert_eq!(
        Piped::initialized(folder.command(STOCK).arg("mcp")).call("purge", json!({}))["isError"],
        false
    );
}

static DONE: std::sync::Mutex<Vec<String>> = std::sync::Mutex::new(Vec::new());

#[tool(confirm = "Pay {amount}?")]
fn pay(amount: u32) {
    DONE.lock().unwrap().push(format!("paid {amount}"));
}

/// Writes by means of its own, which toolwright cannot see, and then pays twice.
#[flow]
async fn settle(cx: &ToolContext) -> Result<()> {
    DONE.lock().unwrap().push("wrote".into());
    PAY(amount = 1).await?;
    PAY(amount = 2).await
}

#[tokio::test]
async fn rust_code_that_comes_to_a_question_waits_for_the_answer_and_is_not_run_again() {
    let registry = Registry::new();
    registry.register(SETTLE);
    let listener = HttpOptions::new()
        .bind_until("127.0.0.1:0", std::future::pending())
        .await
        .unwrap();
    let url = format!("http://{}/mcp", listener.address());
    tokio::spawn(mcp::Server::new(&registry).serve_http(listener));
    let settle = async |earlier| send(&url, &asking("settle", json!({}), earlier)).await;
    let question =
        |reply: &Value| reply["result"]["inputRequests"]["confirm"]["params"]["message"].clone();

    let first = settle(None).await;
    let second = settle(Some((&first, "accept"))).await;
    assert_eq!([question(&first), question(&second)], ["Pay 1?", "Pay 2?"]);
    // The first yes does not answer the second question.
    assert_eq!(kind(&settle(Some((&first, "accept"))).await), "denied");
    let declined = settle(Some((&second, "decline"))).await;
    assert!(
        kind(&declined) == "denied" && declined.to_string().contains("did not approve"),
        "{declined}"
    );
    assert_eq!(*DONE.lock().unwrap(), ["wrote", "paid 1"]);
}
