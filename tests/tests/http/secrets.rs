//! What errors leave out, even when the server repeats it.

use serde_json::json;
use toolwright::{ErrorKind, ToolContext};
use toolwright_tests::folder::run;
use toolwright_tests::server::{Reply, Server};

use crate::{assert_fails, folder, tool};

/// Repeats the request in a 400, or in a 200 that claims to be JSON.
fn echo(status: u16) -> Server {
    Server::start(move |request| {
        let own = request
            .headers
            .iter()
            .filter(|(name, _)| name.starts_with("x-") || name == "authorization" || name == "host");
        let values: Vec<_> = own.map(|(_, value)| value).collect();
        let echo =
            format!("bad {} {} {}", request.target, json!(values), String::from_utf8_lossy(&request.body));
        Reply::bytes("application/json", echo).status(status)
    })
}

#[tokio::test]
async fn hidden_parameters_headers_and_the_query_string_are_in_no_error() {
    let keys = "url: 'BASE/{path}?q={q}', method: POST, forward_auth: true, headers: {X-Key: literal-SECRET, X-Own: '{own}'}, \
                params: {path: {type: string, from: baggage.a}, text: {type: string, from: baggage.b}, id: {type: int, from: baggage.c}}";
    let cx = ToolContext::new().with_auth("Bearer auth-SECRET").with_baggage("a", "é SECRET/1");
    let cx = cx.with_baggage("b", "\"SECRET\"\n2").with_baggage("c", 7);
    for status in [400, 200] {
        let result =
            tool(&echo(status), keys).call("t", json!({"q": "query-SECRET", "own": "own-SECRET"}), &cx).await;
        let error = assert_fails(result, ErrorKind::Failed, r#"{"text":"[redacted]","id":[redacted]}"#);
        assert!(!format!("{error} {error:?}").contains("SECRET"), "{error}");
    }
}

#[tokio::test]
async fn a_secret_that_is_cut_off_or_is_a_key_of_the_reply_is_left_out_too() {
    let secret = "SECRET-0123456789";
    let replies = [
        Reply::text(format!("{}{secret}", "x".repeat(490))).status(500),
        Reply::text(secret).status(500).cut_at(10),
        Reply::json(json!({secret: 1})),
        Reply::text("a").header("content-encoding", format!("br, {secret}")),
        Reply::empty(302).header("location", format!("other://{secret}/")),
    ];
    for reply in replies {
        let server = Server::replying([reply]);
        let registry =
            tool(&server, "url: BASE, response_path: a, params: {a: {type: string, from: baggage.a}}");
        let error =
            registry.call("t", json!({}), &ToolContext::new().with_baggage("a", secret)).await.unwrap_err();
        assert!(error.kind() == ErrorKind::Failed && !error.message().contains("SECRET"), "{error}");
    }
}

#[test]
fn the_values_of_variables_are_in_no_error() {
    let folder =
        folder("url: '${API}/x?k=${A}', method: POST, headers: {X-Key: 'Key ${B}'}, body: {key: '${C}'}");
    for server in [echo(401), Server::replying([Reply::reset()])] {
        let mut command = folder.command(env!("CARGO_BIN_EXE_toolwright-under-test"));
        command.args(["tools", "call", "t"]);
        command.env("API", format!("http://me:pass-SECRET@{}/hooks/path-SECRET-token", server.address()));
        let ran = run(command.env("A", "a+SECRET").env("B", "b-SECRET").env("C", "c\"SECRET"));
        assert!(ran.code == 1 && ran.stderr.contains("the server at ${API} "), "{ran:?}");
        for secret in ["SECRET", "127.0.0.1", "bWU6"] {
            assert!(!ran.stderr.contains(secret), "{ran:?}");
        }
    }
}
