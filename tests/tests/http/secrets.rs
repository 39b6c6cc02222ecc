//! What errors and results leave out, even when the server repeats it.

use serde_json::json;
use toolwright::{ErrorKind, ToolContext};
use toolwright_tests::folder::run;
use toolwright_tests::server::{Reply, Server};

use crate::{assert_fails, call, folder, tool};

/// Repeats the request in a 400, or in a 200 that claims to be JSON.
fn echo(status: u16) -> Server {
    Server::start(move |request| {
        let own = request.headers.iter().filter(|(name, _)| {
            name.starts_with("x-") || name == "authorization" || name == "host"
        });
        let values: Vec<_> = own.map(|(_, value)| value).collect();
        let echo = format!(
            "bad {} {} {}",
            request.target,
            json!(values),
            String::from_utf8_lossy(&request.body)
        );
        Reply::bytes("application/json", echo).status(status)
    })
}

#[tokio::test]
async fn hidden_parameters_headers_and_the_query_string_are_in_no_error() {
    let keys = "url: 'BASE/{path}?q={q}', method: POST, forward_auth: true, headers: {X-Key: literal-SECRET, X-Own: '{own}'}, \
                params: {path: {type: string, from: baggage.a}, text: {type: string, from: baggage.b}, id: {type: int, from: baggage.c}}";
    let cx = ToolContext::new()
        .with_auth("Bearer auth-SECRET")
        .with_baggage("a", "é SECRET/1");
    let cx = cx.with_baggage("b", "\"SECRET\"\n2").with_baggage("c", 7);
    for status in [400, 200] {
        let result = tool(&echo(status), keys)
            .call("t", json!({"q": "query-SECRET", "own": "own-SECRET"}), &cx)
            .await;
        let error = assert_fails(
            result,
            ErrorKind::Failed,
            r#"{"text":"[redacted]","id":[redacted]}"#,
        );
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
        let registry = tool(
            &server,
            "url: BASE, response_path: a, params: {a: {type: string, from: baggage.a}}",
        );
        let error = registry
            .call(
                "t",
                json!({}),
                &ToolContext::new().with_baggage("a", secret),
            )
            .await
            .unwrap_err();
        assert!(
            error.kind() == ErrorKind::Failed && !error.message().contains("SECRET"),
            "{error}"
        );
    }
}

#[test]
fn the_values_of_variables_are_in_no_error() {
    let folder = folder(
        "url: '${API}/x?k=${A}', method: POST, headers: {X-Key: 'Key ${B}'}, body: {key: '${C}'}",
    );
    for server in [echo(401), Server::replying([Reply::reset()])] {
        let mut command = folder.command(env!("CARGO_BIN_EXE_toolwright-under-test"));
        command.args(["tools", "call", "t"]);
        command.env(
            "API",
            format!(
                "http://me:pass-SECRET@{}/hooks/path-SECRET-token",
                server.address()
            ),
        );
        let ran = run(command
            .env("A", "a+SECRET")
            .env("B", "b-SECRET")
            .env("C", "c\"SECRET"));
        assert!(
            ran.code == 1 && ran.stderr.contains("the server at ${API} "),
            "{ran:?}"
        );
        for secret in ["SECRET", "127.0.0.1", "bWU6"] {
            assert!(!ran.stderr.contains(secret), "{ran:?}");
        }
    }
}

#[test]
fn a_value_that_is_no_secret_stays_in_an_error() {
    let words = "amount 2.50 in 2, 2024-06-20, 2023-05-15-preview, eu-west-1, on";
    let server = Server::start(move |_| {
        Reply::text(format!("{words}; 4711 abc s3cr3t-value tiny 99")).status(400)
    });
    let settings =
        "X-Api-Version: '${V}', X-Dated: '2024-06-20', X-Where: '${AWS_REGION}', X-Debug: 'on'";
    let secrets =
        "X-Pin: '4711', X-Version: '${SHOP_KEY}', X-Shop: s3cr3t-value, X-Other: '${OTHER}'";
    let folder = folder(&format!(
        "url: '{}?api-version=2023-05-15-preview', headers: {{{settings}, {secrets}}}, \
        auth: {{api_key: {{header: X-Mode, value: '99'}}}}",
        server.url()
    ));
    let mut command = folder.command(env!("CARGO_BIN_EXE_toolwright-under-test"));
    command.envs([
        ("V", "2"),
        ("AWS_REGION", "eu-west-1"),
        ("SHOP_KEY", "abc"),
        ("OTHER", "tiny"),
    ]);
    let ran = run(command.args(["tools", "call", "t"]));
    assert!(
        ran.stderr
            .contains(&format!("{words};{}", " [redacted]".repeat(5))),
        "{ran:?}"
    );
}

#[test]
fn a_secret_with_the_name_of_a_setting_is_in_no_error() {
    let values = [
        "T0KenT0KenT0Ken1",
        "9f8a7b6c-1d2e",
        "xoxbsecretsecret",
        "pw1234",
        "pskpsk",
    ];
    let server = Server::start(move |_| Reply::text(values.join(" ")).status(404));
    let headers = "X-A: '${PAT_STAGE}', X-Mode: '${B}', X-Pw: pw1234, X-Psk: pskpsk";
    let folder = folder(&format!(
        "url: '{}/hooks/${{WEBHOOK_STAGE}}', headers: {{{headers}}}",
        server.url()
    ));
    let mut command = folder.command(env!("CARGO_BIN_EXE_toolwright-under-test"));
    command.envs(["WEBHOOK_STAGE", "PAT_STAGE", "B"].into_iter().zip(values));
    let ran = run(command.args(["tools", "call", "t"]));
    assert!(ran.stderr.contains(&" [redacted]".repeat(5)), "{ran:?}");
}

#[tokio::test]
async fn a_short_secret_is_not_found_inside_a_number() {
    let server = Server::start(|_| Reply::text("tenant 2. It owes 2.50, not 1.2").status(400));
    let registry = tool(
        &server,
        "url: BASE, params: {tenant: {from: baggage.tenant}}",
    );
    let result = registry
        .call(
            "t",
            json!({}),
            &ToolContext::new().with_baggage("tenant", "2"),
        )
        .await;
    assert_fails(
        result,
        ErrorKind::Failed,
        "tenant [redacted]. It owes 2.50, not 1.2",
    );
}

const TOKEN: &str = "SECRET/a+b=&c";
/// `TOKEN` as it may stand in a JSON string.
const SPELLINGS: [&str; 7] = [
    TOKEN,
    r"SECRET\/a+b=&c",
    r"\u0053ECRET\u002fa\u002Bb\u003d\u0026c",
    // JSON in a string, a URL, a URL in a URL, and HTML.
    r"SECRET\\\/a+b=\\u0026c",
    "SECRET%2fa%2Bb=%26c",
    "SECRET%252Fa%252Bb%253D%2526c",
    "SECRET&#x2F;a&#43;b=&amp;c",
];

#[tokio::test]
async fn a_token_is_blanked_however_it_is_escaped_and_whichever_way_the_reply_is_read() {
    let issuer = Server::start(|_| Reply::json(json!({"access_token": TOKEN})));
    let auth = format!(
        "auth: {{oauth2: {{token_url: '{}', client_id: a, client_secret: b}}}}",
        issuer.url()
    );
    let typed = "{type: array, items: {type: object, properties: {echo: string}}}";
    for spelling in SPELLINGS {
        let server = Server::start(move |request| {
            let padding = if request.path() == "/large" {
                "x".repeat(20_000)
            } else {
                String::new()
            };
            let item = format!(
                r#"{{"echo": "a {spelling} z", "{spelling}": [{{"deep": "{spelling}"}}]}}"#
            );
            let body = format!(r#"{{"items": [{item}], "padding": "{padding}"}}"#);
            let reply = Reply::bytes(
                if request.path() == "/text" {
                    "text/plain"
                } else {
                    "application/json"
                },
                body,
            );
            reply
                .header("x-echo", TOKEN)
                .status(if request.path() == "/error" { 400 } else { 200 })
        });
        for keys in [
            "url: BASE",
            "url: BASE/large",
            "url: BASE/text",
            "url: BASE/error",
            "url: BASE, success_condition: items",
            "url: BASE, response_path: '$..echo'",
            "url: BASE, response_headers: [x-echo]",
            "url: BASE, response_path: items, paginate: {next: link}, response_headers: [x-echo]",
            &format!("url: BASE, response_path: items, output: {typed}"),
        ] {
            let shown = match call(&tool(&server, &format!("{keys}, {auth}")), json!({})).await {
                Ok(result) => result.to_string(),
                Err(error) => error.to_string(),
            };
            assert!(
                shown.contains("a [redacted] z") && !shown.contains("ECRET"),
                "{spelling}, {keys}: {shown}"
            );
        }
        let file = call(
            &tool(
                &server,
                &format!("url: BASE, output: {{format: binary}}, {auth}"),
            ),
            json!({}),
        )
        .await;
        let file = base64::Engine::decode(
            &base64::prelude::BASE64_STANDARD,
            file.unwrap().as_str().unwrap(),
        );
        let file = String::from_utf8(file.unwrap()).unwrap();
        assert!(
            file.contains("a [redacted] z") && !file.contains("ECRET"),
            "{file}"
        );
    }
}

#[tokio::test]
async fn no_result_has_a_credential_and_all_else_stays() {
    let server = Server::start(|request| {
        let body =
            json!({"target": request.target, "headers": request.headers, "body": request.json()});
        Reply::bytes("application/json", body.to_string().replace('/', "\\/"))
    });
    let cx = ToolContext::new()
        .with_auth("Bearer SECRET/of-caller")
        .with_baggage("key", "SECRET/of-tenant");
    let cx = cx.with_baggage("tenant", "acme-corporation");
    for keys in [
        "url: BASE, auth: {bearer: SECRET/value}",
        "url: BASE, auth: {api_key: {header: X-Pass, value: SECRET/value}}",
        "url: BASE, auth: {api_key: {query: pass, value: SECRET/value}}",
        "url: BASE, auth: {basic: {user: u, password: SECRET/value}}",
        "url: BASE, headers: {X-Api-Key: SECRET/value}",
        "url: 'BASE?access_token=SECRET/value'",
        "url: BASE, method: POST, body: {login: {password: SECRET/value}}",
        "url: BASE, forward_auth: true",
        "url: BASE, headers: {Authorization: 'Token {key}'}, params: {key: {type: string, from: baggage.key}}",
    ] {
        let result = tool(&server, keys)
            .call("t", json!({}), &cx)
            .await
            .unwrap()
            .to_string();
        assert!(result.contains("[redacted]"), "{keys}: {result}");
        assert!(
            !result.contains("SECRET") && !result.contains("dTpTRUNSRVQ"),
            "{keys}: {result}"
        );
    }
    let data = "url: 'BASE/{tenant}', params: {tenant: {type: string, from: baggage.tenant}}, \
        headers: {X-Version: '2024-06-20'}, auth: {basic: {user: u, password: acme}}, response_path: target";
    assert_eq!(
        tool(&server, data).call("t", json!({}), &cx).await.unwrap(),
        "/acme-corporation"
    );
}

#[tokio::test]
async fn a_next_link_keeps_the_key_that_the_result_loses() {
    let server = Server::start(|request| {
        let next = (request.number == 0).then_some("/?page=2&key=SECRET-value");
        Reply::json(json!({"items": [request.target], "next": next}))
    });
    let keys = "url: BASE, auth: {api_key: {query: key, value: SECRET-value}}, response_path: items, \
        paginate: {next: link, path: next}";
    let result = call(&tool(&server, keys), json!({})).await.unwrap();
    assert_eq!(
        result["items"],
        json!(["/?key=[redacted]", "/?page=2&key=[redacted]"])
    );
    assert_eq!(server.requests()[1].target, "/?page=2&key=SECRET-value");
}
