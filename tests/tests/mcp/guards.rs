//! What the HTTP server refuses.

use serde_json::json;
use toolwright_tests::folder::run;

use crate::peer::{Listening, app, call, http_client, post};

async fn status(server: &Listening, headers: &[(&str, &str)]) -> u16 {
    let request = post(&server.url, &call(1, "echo", json!({})));
    let request = headers.iter().fold(request, |request, (name, value)| {
        request.header(*name, *value)
    });
    request.send().await.unwrap().status().as_u16()
}

#[tokio::test]
async fn only_the_right_token_passes_but_the_health_check_needs_none() {
    let server = Listening::start(app().env("TOOLWRIGHT_TOKEN", "open-sesame\n"));
    for (value, expected) in [
        ("Bearer open-sesame", 200),
        ("bearer open-sesame", 200),
        ("Bearer open-sesam", 401),
        ("Bearer open-sesame2", 401),
        ("Bearer OPEN-SESAME", 401),
        ("Basic open-sesame", 401),
        ("open-sesame", 401),
        ("Bearer ", 401),
    ] {
        assert_eq!(
            status(&server, &[("authorization", value)]).await,
            expected,
            "{value}"
        );
    }
    let refused = post(&server.url, &json!({})).send().await.unwrap();
    assert_eq!(
        (
            refused.status().as_u16(),
            refused.headers()["www-authenticate"].as_bytes()
        ),
        (401, &b"Bearer"[..])
    );
    let health = http_client()
        .get(format!("http://{}/healthz", server.address()))
        .send()
        .await
        .unwrap();
    assert_eq!(health.status(), 200);
}

#[tokio::test]
async fn a_foreign_host_or_origin_is_refused_unless_it_was_allowed() {
    let allowed = [
        "--allow-host",
        "tools.test",
        "--allow-host",
        "one.test:8443",
        "--allow-origin",
        "https://app.test",
    ];
    let server = Listening::start(app().args(allowed));
    for (name, value, expected) in [
        ("host", "localhost:1", 200),
        ("host", "[::1]:1", 200),
        ("host", "Tools.Test:81", 200),
        ("host", "one.test:8443", 200),
        ("host", "one.test:8444", 403),
        ("host", "evil.test", 403),
        ("host", "localhost.evil.test", 403),
        ("host", "127.0.0.1.evil.test", 403),
        ("host", "evil.test@localhost", 403),
        ("origin", "http://localhost:3000", 200),
        ("origin", "https://app.test", 200),
        ("origin", "https://app.test:443", 200),
        ("origin", "http://app.test", 403),
        ("origin", "https://app.test:8443", 403),
        ("origin", "https://app.test.evil.test", 403),
        ("origin", "https://tools.test", 403),
        ("origin", "null", 403),
        ("origin", "", 403),
    ] {
        assert_eq!(
            status(&server, &[(name, value)]).await,
            expected,
            "{name}: {value}"
        );
    }
}

#[tokio::test]
async fn only_an_allowed_origin_gets_cors_headers() {
    let server = Listening::start(
        app()
            .env("TOOLWRIGHT_TOKEN", "secret")
            .args(["--allow-origin", "https://app.test"]),
    );
    for (origin, expected) in [
        ("https://app.test", 204),
        ("https://evil.test", 403),
        ("http://localhost:1", 401),
    ] {
        let preflight = http_client()
            .request(reqwest::Method::OPTIONS, &server.url)
            .header("origin", origin);
        let reply = preflight.send().await.unwrap();
        assert_eq!(reply.status(), expected);
        assert_eq!(
            reply.headers().contains_key("access-control-allow-origin"),
            expected == 204
        );
    }
}

#[tokio::test]
async fn a_body_over_the_limit_is_refused_whether_or_not_its_length_is_announced() {
    let message = |bytes| call(1, "echo", json!({"value": "x".repeat(bytes)}));
    let server = Listening::start(&mut app());
    for (bytes, expected) in [((4 << 20) - 100, 200), (5 << 20, 413)] {
        assert_eq!(
            post(&server.url, &message(bytes))
                .send()
                .await
                .unwrap()
                .status(),
            expected
        );
    }
    let server = Listening::start(app().args(["--max-body-bytes", "1000"]));
    for (bytes, expected) in [(800, 200), (1000, 413)] {
        let chunks = futures_util::stream::iter([std::io::Result::Ok(message(bytes).to_string())]);
        let request = post(&server.url, &json!({})).body(reqwest::Body::wrap_stream(chunks));
        assert_eq!(request.send().await.unwrap().status(), expected);
    }
}

#[test]
fn a_faulty_address_or_allowance_is_refused_before_anything_is_bound() {
    for (args, words) in [
        (
            &["--http", "0.0.0.0:0"][..],
            "Set TOOLWRIGHT_TOKEN or `--oauth-issuer`, or `--allow-unauthenticated`",
        ),
        (&["--http", "localhost"], "`localhost` is no address"),
        (
            &["--http", "0", "--allow-origin", "app.test"],
            "`app.test` is no origin",
        ),
        (
            &["--http", "0", "--allow-host", "https://tools.test"],
            "`https://tools.test` is no host",
        ),
    ] {
        let ran = run(app().args(args));
        assert!(ran.code == 1 && ran.stderr.contains(words), "{ran:?}");
    }
}
