//! Servers that misbehave, redirects, and the limits.

use std::time::Duration;

use serde_json::json;
use toolwright::ErrorKind;
use toolwright_tests::folder::run;
use toolwright_tests::server::{Reply, Server};

use crate::replies::gzip;
use crate::{assert_fails, call, eventually, folder, registry, tool};

const MIB: usize = 1 << 20;

#[tokio::test]
async fn a_fault_has_its_kind_the_post_is_not_repeated_and_the_next_call_works() {
    let elsewhere = Server::replying([Reply::empty(204)]);
    let slow = Reply::text("x".repeat(10_000)).drip(1, Duration::from_millis(20));
    let cases = [
        (Reply::hang(), ErrorKind::Timeout, "longer than 1s"),
        (slow.clone(), ErrorKind::Timeout, "longer than 1s"),
        (slow.status(500), ErrorKind::Failed, "answered 500"),
        (Reply::reset(), ErrorKind::Unavailable, "broke off"),
        (
            Reply::text("abcdef").cut_at(3),
            ErrorKind::Unavailable,
            "broke off",
        ),
        (
            Reply::empty(307).header("location", elsewhere.url()),
            ErrorKind::Failed,
            "leaves the origin",
        ),
        (
            Reply::empty(302).header("location", "http://["),
            ErrorKind::Failed,
            "invalid URL",
        ),
        (
            Reply::gzip_bomb(2048),
            ErrorKind::Failed,
            "over the limit of 8388608 bytes",
        ),
    ];
    for (fault, kind, words) in cases {
        let server = Server::replying([fault, Reply::json(json!("fine"))]);
        let registry = tool(&server, "url: BASE, method: POST, retries: 2");
        let mut limits = registry.limits();
        limits.http_timeout = Duration::from_millis(if kind == ErrorKind::Timeout {
            1000
        } else {
            60_000
        });
        registry.set_limits(limits);
        assert_fails(call(&registry, json!({})).await, kind, words);
        eventually(|| !server.requests().is_empty()).await;

        limits.http_timeout = Duration::from_secs(60);
        registry.set_limits(limits);
        assert_eq!(call(&registry, json!({})).await.unwrap(), "fine");
        assert_eq!(server.requests().len(), 2, "{words}");
    }
    assert_eq!(elsewhere.requests().len(), 0);
}

#[tokio::test]
async fn a_dead_server_is_unavailable() {
    // Bound but not listening, so that no other test's server can take the port.
    let socket = tokio::net::TcpSocket::new_v4().unwrap();
    socket.bind("127.0.0.1:0".parse().unwrap()).unwrap();
    let address = socket.local_addr().unwrap();
    let result = call(
        &registry(&format!("url: 'http://{address}/p?key=1'")),
        json!({}),
    )
    .await;
    let words = format!("the server at {address} cannot be reached: Connection refused");
    assert_fails(result, ErrorKind::Unavailable, &words);
}

#[tokio::test]
async fn a_dropped_call_closes_its_connection() {
    let server = Server::replying([Reply::hang()]);
    let registry = tool(&server, "url: BASE, timeout: 600");
    tokio::select! {
        result = call(&registry, json!({})) => panic!("{result:?}"),
        () = eventually(|| !server.requests().is_empty()) => {}
    }
    eventually(|| server.open_connections() == 0).await;
}

#[tokio::test]
async fn redirects_within_the_origin_are_followed() {
    for (status, method, body) in [
        (301, "GET", ""),
        (302, "GET", ""),
        (303, "GET", ""),
        (307, "POST", "[1]"),
        (308, "POST", "[1]"),
    ] {
        let hop = |to| Reply::empty(status).header("location", to);
        let server = Server::replying([hop("/a/b"), hop("c?d"), Reply::json(json!(1))]);
        let registry = tool(
            &server,
            "url: BASE, method: POST, body: [1], headers: {X-A: b}",
        );
        assert_eq!(call(&registry, json!({})).await.unwrap(), 1);
        let last = server.requests().pop().unwrap();
        assert_eq!(
            (
                &*last.method,
                &*last.target,
                &*last.body,
                last.header("x-a")
            ),
            (method, "/a/c?d", body.as_bytes(), Some("b"))
        );
    }
    let circle = Server::replying([Reply::empty(302).header("location", "/")]);
    assert_fails(
        call(&tool(&circle, "url: BASE"), json!({})).await,
        ErrorKind::Failed,
        "too many times",
    );
    assert_eq!(circle.requests().len(), 11);
}

#[tokio::test]
async fn a_reply_may_be_as_large_as_the_limit_and_no_larger() {
    let text = |bytes| Reply::text("a".repeat(bytes));
    let chunked = |bytes| text(bytes).drip(bytes / 3, Duration::ZERO);
    let zipped = |bytes| {
        Reply::bytes("text/plain", gzip(&vec![b'a'; bytes])).header("content-encoding", "gzip")
    };
    let forms: [(&dyn Fn(usize) -> Reply, _, _); 5] = [
        (&text, "", 8 * MIB),
        (&text, "max_bytes: 9000000", 9_000_000),
        (&text, "max_bytes: 100", 100),
        (&chunked, "max_bytes: 100", 100),
        (&zipped, "max_bytes: 100000", 100_000),
    ];
    for (form, keys, limit) in forms {
        let server = Server::replying([form(limit), form(limit + 1), form(limit * 5)]);
        let registry = tool(&server, &format!("url: BASE, timeout: 60, {keys}"));
        assert_eq!(
            call(&registry, json!({}))
                .await
                .unwrap()
                .as_str()
                .map(str::len),
            Some(limit)
        );
        for _ in 0..2 {
            assert_fails(
                call(&registry, json!({})).await,
                ErrorKind::Failed,
                &format!("limit of {limit} bytes"),
            );
        }
    }
}

#[tokio::test]
async fn arguments_just_below_the_limit_are_sent_and_those_far_above_are_not() {
    let server = Server::replying([Reply::empty(204)]);
    let registry = tool(
        &server,
        "url: BASE, timeout: 60, method: POST, params: {a: string}",
    );
    call(&registry, json!({"a": "a".repeat(4 * MIB - 16)}))
        .await
        .unwrap();
    assert_fails(
        call(&registry, json!({"a": "a".repeat(64 * MIB)})).await,
        ErrorKind::InvalidArguments,
        "over the limit",
    );
    assert_eq!(
        server
            .requests()
            .iter()
            .map(|request| request.body.len())
            .collect::<Vec<_>>(),
        [4 * MIB - 8]
    );
}

#[test]
fn a_tool_works_from_one_runtime_after_another_and_keeps_its_connection_in_each() {
    let server = Server::replying([Reply::empty(204)]);
    let registry = tool(&server, "url: BASE");
    let runtimes = [(); 2].map(|()| {
        tokio::runtime::Builder::new_current_thread()
            .enable_all()
            .build()
            .unwrap()
    });
    // The first runtime lives on unpolled, so a connection of its own would never answer the second.
    for runtime in [&runtimes[0], &runtimes[1], &runtimes[0]] {
        runtime.block_on(call(&registry, json!({}))).unwrap();
    }
    assert_eq!(
        server
            .requests()
            .iter()
            .map(|request| request.connection)
            .collect::<Vec<_>>(),
        [0, 1, 0]
    );
}

#[test]
fn plain_http_needs_no_root_certificates() {
    let server = Server::replying([Reply::json(json!(1))]);
    let folder = folder(&format!("url: '{}'", server.url()));
    let mut command = folder.command(env!("CARGO_BIN_EXE_toolwright-under-test"));
    command.args(["tools", "call", "t"]);
    assert_eq!(
        run(command
            .env("SSL_CERT_FILE", folder.path("none"))
            .env("SSL_CERT_DIR", folder.path("none")))
        .json(),
        1
    );
}
