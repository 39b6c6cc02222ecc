//! The same requests get the same answers, whichever way they take to the server.

use std::collections::VecDeque;

use base64::Engine;
use serde_json::{Value, json};
use toolwright_tests::folder::Folder;

use crate::peer::{Gate, Listening, Piped, app, call, initialize, post, request, self_contained};

/// A way to the server. A batch has each message as its only member.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Way {
    Stdio,
    BatchOnStdio,
    Http,
    /// A self-contained call then has its tool's name in Base64.
    HttpWithEncodedName,
    BatchOverHttp,
}

const WAYS: [Way; 5] = [
    Way::Stdio,
    Way::BatchOnStdio,
    Way::Http,
    Way::HttpWithEncodedName,
    Way::BatchOverHttp,
];

const TOOLS: &str = "tools:
- {type: sql, name: rows, description: d, datasource: db, sql: SELECT 'a\"b' AS t}
- {type: sql, name: pay, description: d, datasource: db, returns: one, confirm: 'Pay?', sql: SELECT 1 AS paid}";

/// A client that has said in `initialize` that it can ask its user.
struct Client {
    way: Way,
    connection: Connection,
    folder: Folder,
}

enum Connection {
    Piped(Piped),
    Http(HttpSession),
}

struct HttpSession {
    server: Listening,
    id: String,
    /// The responses that have not been read to their end, the latest last.
    responses: Vec<reqwest::Response>,
    unread: VecDeque<u8>,
}

impl Client {
    async fn start(way: Way, flags: &[&str]) -> Self {
        let folder = Folder::with(&[
            ("tools.yaml", TOOLS),
            (
                "resources.yaml",
                "datasources: {db: {url: 'sqlite::memory:'}}",
            ),
        ]);
        let mut command = app();
        command.current_dir(folder.path(""));
        command
            .args(["--tools", "tools.yaml", "--resources", "resources.yaml"])
            .args(flags);
        let mut hello = initialize("2025-03-26");
        hello["params"]["capabilities"] = json!({"elicitation": {}});
        let connection = if matches!(way, Way::Stdio | Way::BatchOnStdio) {
            let mut server = Piped::start(&mut command);
            server.ask(hello);
            Connection::Piped(server)
        } else {
            let server = Listening::start(&mut command);
            let response = post(&server.url, &hello).send().await.unwrap();
            let id = response.headers()["mcp-session-id"].to_str().unwrap();
            Connection::Http(HttpSession {
                id: id.to_owned(),
                server,
                responses: Vec::new(),
                unread: VecDeque::new(),
            })
        };
        Self {
            way,
            connection,
            folder,
        }
    }

    fn wrap(&self, message: &Value) -> Value {
        match self.way {
            Way::BatchOnStdio | Way::BatchOverHttp => json!([message]),
            Way::Stdio | Way::Http | Way::HttpWithEncodedName => message.clone(),
        }
    }

    async fn send(&mut self, message: &Value) {
        let message = self.wrap(message);
        match &mut self.connection {
            Connection::Piped(server) => server.send(message),
            Connection::Http(session) => {
                let response = session.post(self.way, &message).send().await.unwrap();
                if response.status() != 202 {
                    session.responses.push(response);
                }
            }
        }
    }

    async fn receive(&mut self) -> Value {
        let message = match &mut self.connection {
            Connection::Piped(server) => server.receive(),
            Connection::Http(session) => session.receive().await,
        };
        match message {
            Value::Array(mut answers) if answers.len() == 1 => answers.remove(0),
            message => message,
        }
    }

    async fn ask(&mut self, message: &Value) -> Value {
        self.send(message).await;
        self.receive().await
    }
}

impl HttpSession {
    fn post(&self, way: Way, message: &Value) -> reqwest::RequestBuilder {
        let request = post(&self.server.url, message);
        let meta = &message["params"]["_meta"];
        let Some(version) = meta["io.modelcontextprotocol/protocolVersion"].as_str() else {
            return request.header("mcp-session-id", &self.id);
        };
        let mut name = message["params"]["name"].as_str().unwrap_or("").to_owned();
        if way == Way::HttpWithEncodedName {
            let encoded = base64::engine::general_purpose::STANDARD.encode(name);
            name = format!("=?base64?{encoded}?=");
        }
        request
            .header("mcp-protocol-version", version)
            .header("mcp-method", message["method"].as_str().unwrap())
            .header("mcp-name", name)
    }

    /// The next message of the latest response.
    async fn receive(&mut self) -> Value {
        let mut response = self.responses.pop().expect("a response is open");
        if response.headers()["content-type"] == "application/json" {
            return response.json().await.unwrap();
        }
        loop {
            let Some(end) = self.unread.iter().position(|byte| *byte == b'\n') else {
                self.unread.extend(response.chunk().await.unwrap().unwrap());
                continue;
            };
            let line: Vec<u8> = self.unread.drain(..=end).collect();
            if let Some(data) = line.strip_prefix(b"data: ") {
                self.responses.push(response);
                return serde_json::from_slice(data).unwrap();
            }
        }
    }
}

fn with_meta(message: Value, key: &str, value: Value) -> Value {
    let mut message = self_contained(message);
    message["params"]["_meta"][format!("io.modelcontextprotocol/{key}")] = value;
    message
}

/// Each request, with a place in its answer and what must be there.
fn table() -> Vec<(Value, &'static str, Value)> {
    const CODE: &str = "/error/code";
    const CONTENT: &str = "/result/structuredContent";
    const KIND: &str = "/result/_meta/toolwright~1errorKind";
    let bare = |method| request(1, method, json!({}));
    let add = || call("a", "add", json!({"a": 1, "b": 2}));
    let mut table = Vec::new();
    let in_both_lifecycles = [
        (bare("tools/list"), "/result/tools/0/name", json!("add")),
        (
            request(1, "tools/list", json!({"cursor": "2"})),
            CODE,
            json!(-32602),
        ),
        (add(), CONTENT, json!({"result": 3})),
        (
            call(1, "rows", json!({})),
            "/result/structuredContent/rows/0/t",
            json!("a\"b"),
        ),
        (
            call(1, "add", json!({"a": "x"})),
            KIND,
            json!("invalid_arguments"),
        ),
        (
            call(1, "test_error_handling", json!({})),
            KIND,
            json!("not_found"),
        ),
        (call(1, "explode", json!({})), KIND, json!("failed")),
        (call(1, "missing", json!({})), CODE, json!(-32602)),
        (bare("tools/call"), CODE, json!(-32602)),
        (
            request(1, "tools/call", json!({"name": 5})),
            CODE,
            json!(-32602),
        ),
        (bare("resources/list"), CODE, json!(-32601)),
        (bare("no/such"), CODE, json!(-32601)),
    ];
    for (message, place, expected) in in_both_lifecycles {
        table.push((self_contained(message.clone()), place, expected.clone()));
        table.push((message, place, expected));
    }
    table.extend([
        (bare("ping"), "/result", json!({})),
        (self_contained(bare("ping")), CODE, json!(-32601)),
        (bare("server/discover"), CODE, json!(-32602)),
        (
            self_contained(bare("server/discover")),
            "/result/supportedVersions/4",
            json!("2026-07-28"),
        ),
        (
            self_contained(bare("tools/list")),
            "/result/cacheScope",
            json!("private"),
        ),
        (
            self_contained(add()),
            "/result/resultType",
            json!("complete"),
        ),
        (
            self_contained(call(1, "pay", json!({}))),
            CODE,
            json!(-32021),
        ),
        (
            with_meta(add(), "protocolVersion", json!("2099-01-01")),
            CODE,
            json!(-32022),
        ),
        (
            with_meta(add(), "clientCapabilities", json!(null)),
            CODE,
            json!(-32602),
        ),
        (
            json!({"jsonrpc": "1.0", "id": 7, "method": "ping"}),
            CODE,
            json!(-32600),
        ),
        (
            json!({"jsonrpc": "2.0", "id": null, "method": "ping"}),
            CODE,
            json!(-32600),
        ),
        (json!({"jsonrpc": "2.0", "id": 7}), CODE, json!(-32600)),
        (json!(42), CODE, json!(-32600)),
    ]);
    table
}

#[tokio::test]
async fn a_table_of_requests_gets_the_same_answers() {
    let mut clients = Vec::new();
    for way in WAYS {
        clients.push(Client::start(way, &[]).await);
    }
    for (message, place, expected) in table() {
        let first = clients[0].ask(&message).await;
        assert_eq!(first.pointer(place), Some(&expected), "{message}: {first}");
        assert_eq!(first["id"], message["id"]);
        for client in &mut clients[1..] {
            let answer = client.ask(&message).await;
            assert_eq!(answer, first, "{:?}: {message}", client.way);
        }
    }
}

#[tokio::test]
async fn a_confirm_is_put_to_the_user_in_both_lifecycles() {
    for way in WAYS {
        let mut client = Client::start(way, &[]).await;
        for (action, paid) in [("accept", json!({"paid": 1})), ("decline", Value::Null)] {
            let pay = call(1, "pay", json!({}));
            let question = client.ask(&pay).await;
            assert_eq!(question["params"]["message"], "Pay?", "{way:?}: {question}");
            let response =
                json!({"jsonrpc": "2.0", "id": question["id"], "result": {"action": action}});
            let answer = client.ask(&response).await;
            assert_eq!(answer["result"]["structuredContent"], paid, "{way:?}");
            assert_eq!(answer["result"]["isError"], paid.is_null(), "{way:?}");

            let mut pay = with_meta(pay, "clientCapabilities", json!({"elicitation": {}}));
            let asked = client.ask(&pay).await["result"].take();
            let question = &asked["inputRequests"]["confirm"];
            assert_eq!(question["params"]["message"], "Pay?", "{way:?}: {asked}");
            pay["params"]["requestState"] = asked["requestState"].clone();
            pay["params"]["inputResponses"] = json!({"confirm": {"action": action}});
            assert_eq!(client.ask(&pay).await["result"]["structuredContent"], paid);
        }
        // An error is no yes, whatever it holds.
        let question = client.ask(&call(1, "pay", json!({}))).await;
        let error = json!({"jsonrpc": "2.0", "id": question["id"], "error": {"action": "accept"}});
        assert_eq!(client.ask(&error).await["result"]["isError"], true);
    }
}

#[tokio::test]
async fn a_server_that_is_full_of_questions_still_reads_their_answers() {
    for way in [Way::Stdio, Way::BatchOnStdio] {
        let mut client = Client::start(way, &[]).await;
        for id in 0..1026 {
            client.send(&call(id, "pay", json!({}))).await;
        }
        let (mut questions, mut refused) = (Vec::new(), Vec::new());
        for _ in 0..1026 {
            let mut message = client.receive().await;
            if message["method"] == "elicitation/create" {
                questions.push(message["id"].take());
            } else {
                let why = message["error"]["message"].as_str().unwrap();
                assert!(why.contains("was not run"), "{way:?}: {why}");
                refused.push(message["id"].take());
            }
        }
        assert_eq!(refused, [1024, 1025], "{way:?}");
        let yes = json!({"jsonrpc": "2.0", "id": questions[0], "result": {"action": "accept"}});
        let answer = client.ask(&yes).await;
        assert_eq!(answer["result"]["structuredContent"], json!({"paid": 1}));
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_cancelled_call_stops_and_gets_no_answer() {
    for way in WAYS {
        let mut client = Client::start(way, &[]).await;
        let gate = Gate::new();
        let slow = call("slow", "gate", gate.arguments());
        if let Connection::Http(session) = &client.connection {
            let waiting = tokio::spawn(session.post(way, &client.wrap(&slow)).send());
            gate.wait_until("started");
            waiting.abort();
        } else {
            client.send(&slow).await;
            gate.wait_until("started");
            let params = json!({"requestId": "slow"});
            let cancel =
                json!({"jsonrpc": "2.0", "method": "notifications/cancelled", "params": params});
            client.send(&cancel).await;
        }
        gate.wait_until("ended");
        assert_eq!(client.ask(&request(2, "ping", json!({}))).await["id"], 2);
    }
}

#[tokio::test]
async fn a_subscription_hears_of_a_reload() {
    const SUBSCRIPTION: &str = "io.modelcontextprotocol/subscriptionId";
    let filter = json!({"notifications": {"toolsListChanged": true, "promptsListChanged": true}});
    let listen = self_contained(request("s", "subscriptions/listen", filter));
    for way in [Way::Stdio, Way::Http] {
        let mut client = Client::start(way, &["--watch"]).await;
        let acknowledged = client.ask(&listen).await;
        assert_eq!(
            acknowledged["params"],
            json!({"_meta": {SUBSCRIPTION: "s"}, "notifications": {"toolsListChanged": true}})
        );
        client
            .folder
            .write("tools.yaml", TOOLS.replace("rows", "lines"));
        let mut changed = client.receive().await;
        // On stdio, the client's session hears of it too.
        if changed["params"].is_null() {
            changed = client.receive().await;
        }
        assert_eq!(changed["method"], "notifications/tools/list_changed");
        assert_eq!(changed["params"]["_meta"][SUBSCRIPTION], "s");
    }
    // Its answer would hold back the batch's others.
    let mut client = Client::start(Way::BatchOnStdio, &["--watch"]).await;
    assert_eq!(client.ask(&listen).await["error"]["code"], -32600);
}
