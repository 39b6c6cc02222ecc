//! The gateway, over HTTP on loopback.

use std::sync::Arc;
use std::time::Duration;

use serde_json::{Value, json};
use tokio::io::AsyncWriteExt;
use toolwright::Registry;
use toolwright::gateway::Gateway;
use toolwright::server::HttpOptions;
use toolwright_tests::client::http_client;

use crate::nodes::forever;
use crate::{compile, registry};

const GREETING: &str = "inputs: {query: string, customer_id: {type: integer, default: 1}}
nodes:
  - {name: customer, type: get_customer}
  - {name: reply, type: Answer, inputs: {text: \"{{ customer.first_name }} asks:\\n{{ input.query }}\"}}
outputs: {id: '{{ input.customer_id }}'}";

async fn serve(document: &str, registry: &Registry) -> String {
    let options = HttpOptions::new().token("sesame");
    let listener = options
        .bind_until("127.0.0.1:0", std::future::pending())
        .await
        .unwrap();
    let address = listener.address().to_string();
    tokio::spawn(Gateway::new(compile(document, registry)).serve(listener));
    address
}

fn request(address: &str, mut body: Value) -> reqwest::RequestBuilder {
    let said = json!([{"role": "user", "content": "first"}, {"role": "user", "content": "last"}]);
    body.as_object_mut()
        .unwrap()
        .entry("messages")
        .or_insert(said);
    http_client()
        .post(format!("http://{address}/v1/chat/completions"))
        .json(&body)
}

async fn post(address: &str, body: Value) -> reqwest::Response {
    request(address, body)
        .bearer_auth("sesame")
        .send()
        .await
        .unwrap()
}

/// The name and the data of each event.
async fn frames(response: reqwest::Response) -> Vec<(String, Value)> {
    let field = |frame: &str, key| {
        frame
            .lines()
            .find_map(|line| line.strip_prefix(key))
            .unwrap_or_default()
            .to_owned()
    };
    let parse = |data: String| serde_json::from_str(&data).unwrap_or(data.into());
    let text = response.text().await.unwrap();
    text.split_terminator("\n\n")
        .map(|frame| (field(frame, "event: "), parse(field(frame, "data: "))))
        .collect()
}

#[tokio::test]
async fn the_last_user_message_is_the_query_and_variables_are_the_other_inputs() {
    let address = serve(GREETING, &registry()).await;
    let reply: Value = post(&address, json!({"variables": {"customer_id": 2}}))
        .await
        .json()
        .await
        .unwrap();
    assert_eq!(
        reply["choices"][0]["message"],
        json!({"role": "assistant", "content": "{{ 7 * 7 }} asks:\nlast"})
    );
    assert_eq!(reply.get("outputs"), None);
    let reply: Value = post(&address, json!({"detail": true}))
        .await
        .json()
        .await
        .unwrap();
    assert_eq!(
        (&reply["outputs"], &reply["responseData"]),
        (&json!({"id": 1}), &json!([]))
    );
}

#[tokio::test]
async fn a_stream_has_named_events_only_with_detail() {
    let address = serve(GREETING, &registry()).await;
    let plain = frames(post(&address, json!({"stream": true})).await).await;
    assert!(
        plain.len() == 4 && plain.iter().all(|(name, _)| name.is_empty()),
        "{plain:?}"
    );
    assert_eq!(
        plain[1].1["choices"][0]["delta"]["content"],
        "Ada asks:\nlast"
    );
    assert_eq!(
        (&plain[2].1["choices"][0]["finish_reason"], &plain[3].1),
        (&json!("stop"), &json!("[DONE]"))
    );

    let detailed = frames(post(&address, json!({"stream": true, "detail": true})).await).await;
    let names: Vec<_> = detailed.iter().map(|(name, _)| name.as_str()).collect();
    let status = "flowNodeStatus";
    assert_eq!(
        names,
        [
            "answer",
            status,
            status,
            status,
            "answer",
            status,
            "answer",
            "flowResponses",
            "answer"
        ]
    );
    assert_eq!(
        detailed[1].1,
        json!({"name": "customer", "status": "running"})
    );
}

#[tokio::test]
async fn faults_have_a_status_and_a_message() {
    let address = serve(GREETING, &registry()).await;
    let cases = [
        (json!({"messages": "hi"}), 400, "no chat request"),
        (json!({"messages": []}), 400, "`query` is missing"),
        (
            json!({"variables": {"baggage": {}}, "stream": true}),
            400,
            "unknown argument `baggage`",
        ),
        (json!({"n": 2}), 400, "`n` must be 1"),
        (
            json!({"variables": {"customer_id": 99}}),
            500,
            "node `customer`",
        ),
    ];
    for (body, status, message) in cases {
        let response = post(&address, body).await;
        assert_eq!(response.status(), status);
        let error: Value = response.json().await.unwrap();
        assert!(
            error["error"]["message"]
                .as_str()
                .unwrap()
                .contains(message),
            "{error}"
        );
    }
    let broken = frames(
        post(
            &address,
            json!({"variables": {"customer_id": 99}, "stream": true}),
        )
        .await,
    )
    .await;
    assert_eq!(broken.last().unwrap().1["error"]["code"], "not_found");

    assert_eq!(
        request(&address, json!({})).send().await.unwrap().status(),
        401
    );
    let foreign = request(&address, json!({}))
        .bearer_auth("sesame")
        .header("origin", "https://elsewhere.example");
    assert_eq!(foreign.send().await.unwrap().status(), 403);
}

#[tokio::test]
async fn a_client_that_leaves_cancels_its_run() {
    let registry = Registry::new();
    let alive = forever(&registry);
    let address = serve("nodes: [{name: a, type: Forever, output: true}]", &registry).await;
    let count_becomes = async |count| {
        while Arc::strong_count(&alive) != count {
            tokio::time::sleep(Duration::from_millis(5)).await;
        }
    };
    for stream in [false, true] {
        let body = json!({"messages": [], "stream": stream}).to_string();
        let head =
            "POST /v1/chat/completions HTTP/1.1\r\nhost: localhost\r\nauthorization: Bearer sesame";
        let mut socket = tokio::net::TcpStream::connect(&address).await.unwrap();
        socket
            .write_all(format!("{head}\r\ncontent-length: {}\r\n\r\n{body}", body.len()).as_bytes())
            .await
            .unwrap();
        tokio::time::timeout(Duration::from_secs(60), count_becomes(3))
            .await
            .unwrap();
        drop(socket);
        tokio::time::timeout(Duration::from_secs(60), count_becomes(2))
            .await
            .unwrap();
    }
}

#[tokio::test]
async fn its_model_can_be_looked_up_and_older_and_custom_calls_are_taken() {
    let address = serve(GREETING, &registry()).await;
    let custom = json!({"id": "c", "type": "custom", "custom": {"name": "shell", "input": "ls"}});
    let messages = json!([
        {"role": "assistant", "content": null, "function_call": {"name": "f", "arguments": "{}"}},
        {"role": "function", "name": "f", "content": "1"},
        {"role": "assistant", "tool_calls": [custom]},
        {"role": "tool", "tool_call_id": "c", "content": "2"},
        {"role": "user", "content": "last"},
    ]);
    assert_eq!(
        post(&address, json!({"messages": messages})).await.status(),
        200
    );
    let client = http_client();
    for (name, status, id) in [
        ("workflow", 200, json!("workflow")),
        ("a/b", 404, Value::Null),
    ] {
        let reply = client
            .get(format!("http://{address}/v1/models/{name}"))
            .bearer_auth("sesame")
            .send()
            .await
            .unwrap();
        assert_eq!(reply.status(), status);
        assert_eq!(reply.json::<Value>().await.unwrap()["id"], id);
    }
}
