//! `confirm`: a call waits for a person's yes, and is denied where nobody can be asked.

use serde_json::{Value, json};
use toolwright::ErrorKind::Denied;
use toolwright::{Approval, Approver, Registry, ToolContext, tool};
use toolwright_tests::folder::{Folder, run};
use toolwright_tests::server::{Reply, Server};

use crate::official::{CLIENTS, client};
use crate::peer::{Listening, Piped, STOCK, answer, call, post, self_contained};

const FLOW: &str = "nodes: [{name: pay, type: refund, inputs: {id: 9, amount: 1}}]";

/// A project whose tool `refund` posts to the server.
fn shop() -> (Folder, Server) {
    let payments = Server::start(|_| Reply::json(json!({"ok": true})));
    let tools = format!(
        "tools: [{{type: http, name: refund, description: Refunds., method: POST, url: '{}/{{id}}', \
        params: {{id: integer, amount: integer}}, output: {{properties: {{ok: boolean}}}}, \
        confirm: 'Refund {{amount}} on order {{{{ id }}}}?'}}]",
        payments.url()
    );
    (Folder::with(&[("tools.yaml", &tools)]), payments)
}

#[test]
#[ignore = "needs Node and Python with the MCP clients"]
fn both_official_clients_accept_and_decline() {
    let (folder, payments) = shop();
    let refund = |id| json!({"name": "refund", "arguments": {"id": id, "amount": 5}});
    let calls = json!([refund(1), refund(2), {"name": "flow_run", "arguments": {"source": FLOW}}])
        .to_string();
    let server = Listening::start(folder.command(STOCK).arg("mcp"));
    for official in CLIENTS {
        for target in [&[STOCK, "mcp"][..], &[&server.url]] {
            for mode in ["legacy", "auto"] {
                let before = payments.requests().len();
                let mut client = client(official, &folder);
                let got = run(client
                    .env("ANSWERS", "accept,decline,accept")
                    .args([mode, &calls])
                    .args(target))
                .json();
                let questions = [
                    "Refund 5 on order 1?",
                    "Refund 5 on order 2?",
                    "Refund 1 on order 9?",
                ];
                assert_eq!(
                    got["questions"],
                    json!(questions),
                    "{official:?} {target:?} {mode}: {got}"
                );
                assert_eq!(
                    [&got["results"][0], &got["results"][1]],
                    [&json!({"ok": true}), &json!("error")]
                );
                let paid: Vec<_> = payments
                    .requests()
                    .into_iter()
                    .skip(before)
                    .map(|sent| sent.target)
                    .collect();
                assert_eq!(paid, ["/1", "/9"]);
            }
        }
    }
}

#[tokio::test]
async fn an_answer_holds_on_another_replica_but_not_for_other_arguments() {
    let (folder, payments) = shop();
    let replicas = [(); 2].map(|()| {
        Listening::start(
            folder
                .command(STOCK)
                .env("TOOLWRIGHT_STATE_KEY", "shared")
                .arg("mcp"),
        )
    });
    let send = async |replica: usize, amount: i64, earlier: Option<&Value>| {
        let mut message = self_contained(call(1, "refund", json!({"id": 1, "amount": amount})));
        message["params"]["_meta"]["io.modelcontextprotocol/clientCapabilities"] =
            json!({"elicitation": {}});
        if let Some(earlier) = earlier {
            let key = earlier["inputRequests"]
                .as_object()
                .unwrap()
                .keys()
                .next()
                .unwrap();
            message["params"]["inputResponses"] = json!({key: {"action": "accept", "content": {}}});
            message["params"]["requestState"] = earlier["requestState"].clone();
        }
        let request =
            post(&replicas[replica].url, &message).header("mcp-protocol-version", "2026-07-28");
        answer(
            request
                .header("mcp-method", "tools/call")
                .header("mcp-name", "refund"),
        )
        .await["result"]
            .take()
    };
    let question = send(0, 5, None).await;
    assert_eq!(question["resultType"], "input_required");
    assert_eq!(
        send(1, 5000, Some(&question)).await["structuredContent"],
        Value::Null
    );
    assert!(payments.requests().is_empty());
    assert_eq!(
        send(1, 5, Some(&question)).await["structuredContent"],
        json!({"ok": true})
    );
}

#[test]
fn a_client_that_starts_over_is_refused_a_workflow_that_it_could_only_half_approve() {
    let (folder, payments) = shop();
    let mut server = Piped::start(folder.command(STOCK).arg("mcp"));
    let node = |name| format!("{{name: {name}, type: refund, inputs: {{id: 1, amount: 1}}");
    for source in [
        format!("nodes: [{}}}, {}}}]\nedges: [[a, b]]", node("a"), node("b")),
        format!("nodes: [{}, for_each: '{{{{ range(20) }}}}'}}]", node("a")),
    ] {
        let mut message = self_contained(call(1, "flow_run", json!({"source": source})));
        message["params"]["_meta"]["io.modelcontextprotocol/clientCapabilities"] =
            json!({"elicitation": {}});
        assert_eq!(
            server.ask(message)["result"]["_meta"]["toolwright/errorKind"],
            "denied"
        );
    }
    assert!(payments.requests().is_empty());
}

#[test]
fn where_nobody_can_be_asked_the_call_is_denied() {
    let (folder, payments) = shop();
    let mut server = Piped::initialized(folder.command(STOCK).args(["mcp", "--search"]));
    let arguments = json!({"id": 1, "amount": 5});
    for result in [
        server.call(
            "tool_call",
            json!({"name": "refund", "arguments": arguments}),
        ),
        server.call("flow_run", json!({"source": FLOW})),
    ] {
        assert_eq!(
            result["_meta"]["toolwright/errorKind"], "denied",
            "{result}"
        );
    }
    assert!(payments.requests().is_empty());
}

#[tokio::test]
async fn a_self_contained_request_without_elicitation_is_told_which_capability_it_lacks() {
    let (folder, payments) = shop();
    let server = Listening::start(folder.command(STOCK).arg("mcp"));
    let mut piped = Piped::start(folder.command(STOCK).arg("mcp"));
    let arguments = json!({"id": 1, "amount": 5});
    for (tool, arguments) in [
        ("refund", &arguments),
        ("flow_run", &json!({"source": FLOW})),
    ] {
        for capabilities in [json!({}), json!({"elicitation": {"url": {}}})] {
            let mut message = self_contained(call(1, tool, arguments.clone()));
            message["params"]["_meta"]["io.modelcontextprotocol/clientCapabilities"] = capabilities;
            let request = post(&server.url, &message).header("mcp-protocol-version", "2026-07-28");
            let reply = request
                .header("mcp-method", "tools/call")
                .header("mcp-name", tool)
                .send()
                .await
                .unwrap();
            assert_eq!(reply.status(), 400);
            for reply in [reply.json::<Value>().await.unwrap(), piped.ask(message)] {
                assert_eq!(
                    (&reply["id"], &reply["error"]["code"]),
                    (&json!(1), &json!(-32021)),
                    "{reply}"
                );
                assert_eq!(
                    reply["error"]["data"]["requiredCapabilities"],
                    json!({"elicitation": {"form": {}}})
                );
            }
        }
    }
    // Our own client has nobody to ask either.
    let resources = format!("mcp_servers: {{shop: {{url: '{}'}}}}", server.url);
    let tools = "tools: [{type: mcp, name: refund, description: Refunds., server: shop, params: {id: integer, amount: integer}}]";
    let client = Folder::with(&[("tools.yaml", tools), ("resources.yaml", &resources)]);
    let result = Piped::initialized(client.command(STOCK).arg("mcp")).call("refund", arguments);
    assert_eq!(
        result["_meta"]["toolwright/errorKind"], "denied",
        "{result}"
    );
    assert!(payments.requests().is_empty());
}

/// Sends a letter.
#[tool(confirm = "Write to {to}?")]
fn send(to: String) -> String {
    to
}

struct Only(&'static str);

impl Approver for Only {
    async fn approve(&self, call: &Approval<'_>) -> toolwright::Result<bool> {
        Ok(call.question() == self.0)
    }
}

#[tokio::test]
async fn an_application_approves_calls_by_name_and_its_own_are_not_asked() {
    let (registry, cx) = (Registry::new(), ToolContext::new());
    registry.register(SEND);
    let to = async |to: &str| {
        registry
            .call("send", json!({"to": to}), &cx)
            .await
            .map_err(|error| error.kind())
    };
    assert_eq!(to("a").await, Err(Denied));
    assert_eq!(SEND().to("a").call(&cx).await.unwrap(), "a");
    registry.set_approver(Only("Write to a b?"));
    assert_eq!(to("a\nb").await, Ok(json!("a\nb")));
    assert_eq!(to("c").await, Err(Denied));
}
