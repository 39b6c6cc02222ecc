//! The server on HTTP: alone, in an application's router, and as it stops.

use serde_json::{Value, json};
use toolwright::mcp::{Server, axum_0_8};
use toolwright::server::HttpOptions;
use toolwright::{Error, Registry, ToolContext, tool};

use crate::peer::{
    Gate, Listening, Piped, answer, app, call, eventually, http_client, initialize, post, request,
    self_contained,
};

#[tokio::test]
async fn both_transports_give_the_same_replies_in_old_and_new_versions() {
    let (server, mut piped) = (Listening::start(&mut app()), Piped::initialized(&mut app()));
    let hello = post(&server.url, &initialize("2025-06-18"))
        .send()
        .await
        .unwrap();
    assert!(!hello.headers().contains_key("mcp-session-id"));
    for (tool, arguments) in [
        (
            "echo",
            json!({"value": {"text": "\"quoted\"\n城市\u{2028}", "n": [1.5, u64::MAX]}}),
        ),
        ("echo", json!({"value": [1]})),
        ("echo", json!({})),
        ("score", json!({})),
        ("explode", json!({})),
        ("missing", json!({})),
    ] {
        let old = call("a", tool, arguments);
        assert_eq!(
            answer(post(&server.url, &old).header("mcp-protocol-version", "2025-06-18")).await,
            piped.ask(&old)
        );
        let new = self_contained(old);
        let request = post(&server.url, &new).header("mcp-protocol-version", "2026-07-28");
        assert_eq!(
            answer(
                request
                    .header("mcp-method", "tools/call")
                    .header("mcp-name", tool)
            )
            .await,
            piped.ask(&new)
        );
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_client_that_leaves_cancels_its_call() {
    let (server, gate) = (Listening::start(&mut app()), Gate::new());
    let waiting = tokio::spawn(answer(post(
        &server.url,
        &call(1, "gate", gate.arguments()),
    )));
    gate.wait_until("started");
    waiting.abort();
    gate.wait_until("ended");
}

#[cfg(unix)]
#[tokio::test(flavor = "multi_thread")]
async fn sigterm_closes_the_port_and_finishes_the_running_calls() {
    let (mut server, gate) = (Listening::start(&mut app()), Gate::new());
    let waiting = tokio::spawn(answer(post(
        &server.url,
        &call(1, "gate", gate.arguments()),
    )));
    gate.wait_until("started");
    let mut idle = std::net::TcpStream::connect(server.address()).unwrap();
    server.process.terminate();
    eventually("the port closes", || {
        std::net::TcpStream::connect(server.address()).is_err()
    });
    // This returns when the server gives up its idle connections, which is the last step before it waits for calls.
    let _ = std::io::Read::read(&mut idle, &mut [0]);
    gate.open();
    assert_eq!(
        waiting.await.unwrap()["result"]["structuredContent"]["result"],
        "passed"
    );
    assert_eq!(server.process.exit_code(), Some(0));
}

#[cfg(unix)]
#[tokio::test(flavor = "multi_thread")]
async fn a_call_that_outlasts_the_grace_does_not_keep_the_server_alive() {
    let (mut server, gate) = (Listening::start(app().args(["--grace", "0"])), Gate::new());
    let waiting = tokio::spawn(post(&server.url, &call(1, "gate", gate.arguments())).send());
    gate.wait_until("started");
    server.process.terminate();
    assert_eq!(server.process.exit_code(), Some(1));
    waiting.abort();
}

/// Shows the context.
#[tool]
fn whoami(cx: &ToolContext) -> Value {
    json!({"baggage": cx.baggage(), "caller": cx.caller().as_str(), "has_auth": cx.auth().is_some()})
}

fn server() -> Server {
    let registry = Registry::new();
    registry.register(WHOAMI);
    Server::new(&registry)
}

#[tokio::test]
async fn a_client_cannot_set_the_context() {
    let (stop, stopped) = tokio::sync::oneshot::channel::<()>();
    let listener = HttpOptions::new()
        .token("secret")
        .bind_until("0", async { _ = stopped.await })
        .await
        .unwrap();
    assert_eq!(listener.address().ip().to_string(), "127.0.0.1");
    let url = format!("http://{}/mcp", listener.address());
    let serving = tokio::spawn(server().serve_http(listener));

    let mut message = call(1, "whoami", json!({}));
    message["params"]["_meta"] = json!({"baggage": "tenant=other"});
    let reply = answer(
        post(&url, &message)
            .bearer_auth("secret")
            .header("baggage", "tenant=other"),
    )
    .await;
    assert_eq!(
        reply["result"]["structuredContent"],
        json!({"baggage": {}, "caller": "mcp", "has_auth": false})
    );
    drop(stop);
    serving.await.unwrap().unwrap();
}

#[tokio::test]
async fn mounted_in_a_router_it_guards_only_its_route_and_asks_the_application_for_the_context() {
    #[derive(Clone)]
    struct Plan(&'static str);

    let options = HttpOptions::new()
        .token("secret")
        .context(|request| async move {
            let tenant = request
                .header("X-Tenant")
                .ok_or_else(|| Error::denied("no tenant"))?;
            let plan = request.extension::<Plan>().unwrap().0;
            Ok(ToolContext::new()
                .with_baggage("tenant", tenant)
                .with_baggage("plan", plan))
        });
    let router = axum::Router::new()
        .route("/api/own", axum::routing::get(async || "own"))
        .nest("/api", axum_0_8::router(server(), &options))
        .layer(axum::Extension(Plan("gold")));
    let socket = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let base = format!("http://{}/api", socket.local_addr().unwrap());
    tokio::spawn(async { axum::serve(socket, router).await });

    for (path, status) in [("own", 200), ("other", 404), ("mcp", 401)] {
        assert_eq!(
            http_client()
                .get(format!("{base}/{path}"))
                .send()
                .await
                .unwrap()
                .status(),
            status
        );
    }
    let request =
        || post(&format!("{base}/mcp"), &call(1, "whoami", json!({}))).bearer_auth("secret");
    let reply = answer(request().header("x-tenant", "acme")).await;
    assert_eq!(
        reply["result"]["structuredContent"]["baggage"],
        json!({"tenant": "acme", "plan": "gold"})
    );
    assert_eq!(request().send().await.unwrap().status(), 403);
    assert_eq!(
        request()
            .header("x-tenant", "other")
            .header("x-tenant", "acme")
            .send()
            .await
            .unwrap()
            .status(),
        403
    );
}

#[tokio::test]
async fn plain_accept_headers_a_trailing_slash_and_batches_are_served() {
    let (server, mut piped) = (Listening::start(&mut app()), Piped::initialized(&mut app()));
    let sum = |id| call(id, "add", json!({"a": id, "b": 1}));
    for (accept, suffix) in [("application/json", ""), ("*/*", "/")] {
        let request = || {
            http_client()
                .post(format!("{}{suffix}", server.url))
                .header("accept", accept)
        };
        assert_eq!(
            answer(request().json(&sum(1))).await["result"]["structuredContent"]["result"],
            2
        );
        assert!(answer(request().json(&initialize("2025-03-26"))).await["result"].is_object());
    }
    let batch = json!([sum(1), {"jsonrpc": "2.0", "method": "notifications/initialized"}, sum(2)]);
    let expected = json!([piped.ask(sum(1)), piped.ask(sum(2))]);
    for mut answers in [answer(post(&server.url, &batch)).await, piped.ask(&batch)] {
        // They come in the order in which the calls end.
        answers
            .as_array_mut()
            .unwrap()
            .sort_by_key(|answer| answer["id"].as_i64());
        assert_eq!(answers, expected);
    }
}

#[tokio::test]
async fn headers_that_disagree_with_the_body_are_refused() {
    const VERSION: (&str, &str) = ("mcp-protocol-version", "2026-07-28");
    const METHOD: (&str, &str) = ("mcp-method", "tools/call");
    const NAME: (&str, &str) = ("mcp-name", "score");
    let server = Listening::start(&mut app());
    let old = call(1, "score", json!({}));
    let new = self_contained(old.clone());
    let unknown = self_contained(request(1, "no/such", json!({})));
    let removed = self_contained(request(1, "initialize", json!({})));
    let (batch, hello) = (json!([old]), initialize("2025-06-18"));
    let cases: [(_, &[_], u16, _); 15] = [
        (&new, &[VERSION, METHOD, NAME], 200, None),
        (&new, &[METHOD, NAME], 400, Some(-32020)),
        (&new, &[VERSION, VERSION, METHOD, NAME], 400, Some(-32020)),
        (
            &new,
            &[(VERSION.0, "2025-11-25"), METHOD, NAME],
            400,
            Some(-32020),
        ),
        (&new, &[VERSION, NAME], 400, Some(-32020)),
        (
            &new,
            &[VERSION, (METHOD.0, "tools/list"), NAME],
            400,
            Some(-32020),
        ),
        (&new, &[VERSION, METHOD, (NAME.0, "add")], 400, Some(-32020)),
        (
            &new,
            &[VERSION, METHOD, (NAME.0, "=?base64?YWRk?=")],
            400,
            Some(-32020),
        ),
        (
            &new,
            &[VERSION, METHOD, NAME, (NAME.0, "add")],
            400,
            Some(-32020),
        ),
        (&old, &[VERSION, METHOD, NAME], 400, Some(-32602)),
        (&old, &[(VERSION.0, "1999-01-01")], 400, Some(-32022)),
        (&batch, &[VERSION, METHOD, NAME], 400, Some(-32600)),
        (&hello, &[(VERSION.0, "2025-11-25")], 400, Some(-32020)),
        (
            &unknown,
            &[VERSION, (METHOD.0, "no/such")],
            404,
            Some(-32601),
        ),
        (
            &removed,
            &[VERSION, (METHOD.0, "initialize")],
            404,
            Some(-32601),
        ),
    ];
    for (message, headers, status, code) in cases {
        let mut request = post(&server.url, message);
        for (name, value) in headers {
            request = request.header(*name, *value);
        }
        let response = request.send().await.unwrap();
        assert_eq!(response.status(), status, "{headers:?}");
        let answer: Value = response.json().await.unwrap();
        assert_eq!(answer["error"]["code"], json!(code), "{headers:?}");
    }

    let client = http_client();
    let plain = || client.post(&server.url).body(old.to_string());
    let json = || plain().header("content-type", "application/json");
    for (request, status) in [
        (client.get(&server.url), 405),
        (client.delete(&server.url), 405),
        (plain().header("content-type", "text/plain"), 415),
        (json().header("accept", "text/html"), 406),
        (json().body("{"), 400),
    ] {
        assert_eq!(request.send().await.unwrap().status(), status);
    }
}
