//! `Toolkit::from_mcp`, with our own server and with scripted ones.

use std::time::Duration;

use serde_json::{Value, json};
use toolwright::mcp::Remote;
use toolwright::{Dialect, ErrorKind, Registry, Tool, ToolContext, Toolkit};
use toolwright_tests::server::{Reply, Server};

use crate::peer::{APP, Gate, Listening, app};

async fn imported(remote: Remote) -> Registry {
    let registry = Registry::new();
    registry.register(Toolkit::from_mcp(remote).await.unwrap());
    registry
}

async fn call(registry: &Registry, tool: &str, arguments: Value) -> toolwright::Result<Value> {
    registry.call(tool, arguments, &ToolContext::new()).await
}

/// A server whose result for each request but `initialize` is what `answer` makes of the method and the parameters.
pub fn scripted(answer: impl Fn(&str, &Value) -> Value + Send + Sync + 'static) -> Server {
    Server::start(move |request| {
        let message = request.json();
        let result = match message["method"].as_str() {
            None => return Reply::empty(405),
            _ if message["id"].is_null() => return Reply::empty(202),
            Some("initialize") => json!({
                "protocolVersion": "2025-06-18",
                "capabilities": {"tools": {}},
                "serverInfo": {"name": "scripted", "version": "1"},
            }),
            Some(method) => answer(method, &message["params"]),
        };
        Reply::json(json!({"jsonrpc": "2.0", "id": message["id"], "result": result}))
    })
}

fn listed(name: &str) -> Value {
    json!({"name": name, "inputSchema": {"type": "object"}})
}

#[tokio::test]
async fn schemas_results_and_error_kinds_survive_both_transports() {
    let server = Listening::start(app().env("TOOLWRIGHT_TOKEN", "secret"));
    let own = toolwright_tests::folder::run(
        std::process::Command::new(APP).args(["tools", "list", "--format", "mcp"]),
    )
    .json();
    for remote in [
        Remote::command(APP, ["mcp"]),
        Remote::url(&server.url).header("Authorization", "Bearer secret"),
    ] {
        let registry = imported(remote).await;
        assert_eq!(json!(registry.definitions(Dialect::Mcp)), own);
        for value in [
            json!(5),
            json!("{}"),
            json!([1]),
            json!({"a": 1}),
            json!({"result": 5}),
            Value::Null,
        ] {
            assert_eq!(
                call(&registry, "echo", json!({"value": value}))
                    .await
                    .unwrap(),
                value
            );
        }
        assert_eq!(
            call(&registry, "score", json!({})).await.unwrap(),
            json!({"result": 3})
        );
        let error = call(&registry, "test_error_handling", json!({}))
            .await
            .unwrap_err();
        assert_eq!(
            (error.kind(), error.message()),
            (ErrorKind::NotFound, "this tool always fails")
        );
    }
}

#[tokio::test]
async fn a_result_does_not_repeat_the_server_s_credentials() {
    let server = Listening::start(app().env("TOOLWRIGHT_TOKEN", "SECRET/value"));
    for remote in [
        Remote::command(APP, ["mcp"]).env("SHOP_TOKEN", "SECRET/value"),
        Remote::url(&server.url).header("Authorization", "Bearer SECRET/value"),
    ] {
        let value = json!({"SECRET/value": [r#"{"token": "SECRET\/value"}"#]});
        let echoed = call(&imported(remote).await, "echo", json!({"value": value}))
            .await
            .unwrap();
        assert_eq!(
            echoed,
            json!({"[redacted]": [r#"{"token": "[redacted]"}"#]})
        );
    }
}

#[tokio::test]
async fn a_server_that_dies_fails_its_call_and_is_started_again() {
    let registry = imported(Remote::command(APP, ["mcp"]).env("COLOUR", "green")).await;
    for _ in 0..2 {
        assert_eq!(
            call(&registry, "die", json!({})).await.unwrap_err().kind(),
            ErrorKind::Unavailable
        );
        assert_eq!(
            call(&registry, "variable", json!({"name": "COLOUR"}))
                .await
                .unwrap(),
            "green"
        );
    }
}

#[tokio::test]
async fn a_server_that_has_gone_is_unavailable() {
    let server = Listening::start(&mut app());
    let registry = imported(Remote::url(&server.url)).await;
    drop(server);
    assert_eq!(
        call(&registry, "score", json!({}))
            .await
            .unwrap_err()
            .kind(),
        ErrorKind::Unavailable
    );
}

#[tokio::test(flavor = "multi_thread")]
async fn a_call_that_hangs_times_out_and_is_cancelled_on_the_server() {
    let server = Listening::start(&mut app());
    for remote in [Remote::command(APP, ["mcp"]), Remote::url(&server.url)] {
        let (registry, gate) = (
            imported(remote.timeout(Duration::from_secs(3))).await,
            Gate::new(),
        );
        assert_eq!(
            call(&registry, "gate", gate.arguments())
                .await
                .unwrap_err()
                .kind(),
            ErrorKind::Timeout
        );
        gate.wait_until("ended");
        assert_eq!(
            call(&registry, "add", json!({"a": 1, "b": 2}))
                .await
                .unwrap(),
            3
        );
    }
}

#[tokio::test]
async fn a_server_that_never_answers_times_out() {
    let server = Server::replying([Reply::hang()]);
    for remote in [Remote::url(server.url()), Remote::command("sleep", ["60"])] {
        let error = Toolkit::from_mcp(remote.start_timeout(Duration::from_millis(200)))
            .await
            .unwrap_err();
        assert_eq!(error.kind(), ErrorKind::Timeout, "{error}");
    }
}

#[tokio::test]
async fn every_page_is_read_and_names_are_made_valid() {
    let server = scripted(|method, params| match (method, params["cursor"].as_str()) {
        ("tools/call", _) => json!({"content": [{"type": "text", "text": params["name"]}]}),
        (_, None) => json!({"tools": [listed("a.b"), listed("files/read")], "nextCursor": "2"}),
        (_, Some("2")) => json!({"tools": [], "nextCursor": "3"}),
        _ => json!({"tools": [listed("a_b"), listed("2fa"), listed("flow_run")]}),
    });
    let registry = imported(Remote::url(server.url())).await;
    assert_eq!(
        registry.list().iter().map(Tool::name).collect::<Vec<_>>(),
        ["files_read", "a_b", "_2fa"]
    );
    assert_eq!(
        call(&registry, "files_read", json!({"any": 1}))
            .await
            .unwrap(),
        "files/read"
    );
}

#[tokio::test]
async fn an_endless_list_is_an_error() {
    let circle = scripted(|_, _| json!({"tools": [listed("a")], "nextCursor": "again"}));
    let growing = scripted(
        |_, _| json!({"tools": [listed("a")], "nextCursor": fastrand::u64(..).to_string()}),
    );
    for server in [circle, growing] {
        let error = Toolkit::from_mcp(Remote::url(server.url()).max_message_bytes(2000))
            .await
            .unwrap_err();
        assert!(
            error
                .message()
                .contains("a list of tools that does not end"),
            "{error}"
        );
    }
}

#[tokio::test]
async fn content_without_structure_is_text_or_blocks() {
    let server = scripted(|method, params| match method {
        "tools/list" => json!({"tools": [listed("give")]}),
        _ => params["arguments"].clone(),
    });
    let registry = imported(Remote::url(server.url())).await;
    let text = |text| json!({"type": "text", "text": text});
    let image = json!({"type": "image", "data": "AA==", "mimeType": "image/png"});
    for (content, expected) in [
        (json!([]), Value::Null),
        (json!([text("{\"a\": 1}")]), json!("{\"a\": 1}")),
        (json!([text("a"), text("b")]), json!("a\nb")),
        (json!([text("a"), image]), json!([text("a"), image])),
    ] {
        assert_eq!(
            call(&registry, "give", json!({"content": content}))
                .await
                .unwrap(),
            expected
        );
    }
    let mut limits = registry.limits();
    limits.result_bytes = 10;
    registry.set_limits(limits);
    let error = call(
        &registry,
        "give",
        json!({"content": [text("more than ten bytes")]}),
    )
    .await
    .unwrap_err();
    assert!(
        error.message().contains("over the limit of 10 bytes"),
        "{error}"
    );
}

#[tokio::test]
async fn a_server_with_only_the_newest_version_is_reached() {
    let server = Server::start(|request| {
        let message = request.json();
        let (key, status, body) = match message["method"].as_str() {
            Some("initialize") => (
                "error",
                400,
                json!({"code": -32022, "message": "unsupported version"}),
            ),
            Some("server/discover") => (
                "result",
                200,
                json!({"resultType": "complete", "supportedVersions": ["2026-07-28"], "capabilities": {}, "ttlMs": 0, "cacheScope": "private"}),
            ),
            _ => (
                "result",
                200,
                json!({"resultType": "complete", "tools": [listed("new")], "ttlMs": 0, "cacheScope": "private"}),
            ),
        };
        Reply::json(json!({"jsonrpc": "2.0", "id": message["id"], key: body})).status(status)
    });
    assert!(
        imported(Remote::url(server.url()))
            .await
            .get("new")
            .is_some()
    );
}

#[tokio::test]
async fn a_refusal_has_its_kind_and_shows_no_secret() {
    for (status, kind) in [
        (401, ErrorKind::Denied),
        (403, ErrorKind::Denied),
        (503, ErrorKind::Unavailable),
        (400, ErrorKind::Failed),
    ] {
        let server =
            Server::start(move |request| Reply::text(format!("{request:?}")).status(status));
        let remote = Remote::url(format!("{}/mcp?key=hunter2-a", server.url()))
            .header("Authorization", "Bearer hunter2-b");
        assert!(!format!("{remote:?}").contains("hunter2"));
        let error = Toolkit::from_mcp(remote).await.unwrap_err();
        assert!(
            error.kind() == kind && !error.message().contains("hunter2"),
            "{error:?}"
        );
    }
}
