//! Where arguments go, and that each stays text.

use proptest::prelude::*;
use proptest::test_runner::TestRunner;
use serde_json::json;
use toolwright::{ErrorKind, ToolContext};
use toolwright_tests::folder::run;
use toolwright_tests::properties::seeded;
use toolwright_tests::server::{Reply, Server};

use crate::{assert_fails, call, folder, registry, tool};

fn server() -> Server {
    Server::replying([Reply::empty(204)])
}

#[tokio::test]
async fn arguments_are_encoded_for_their_place_in_the_url() {
    let optional = "params: {a: {type: string, required: false}, b: {type: bool, required: false}}";
    let in_query = format!("url: 'BASE/p?x=1&a={{a}}&y=2#end', {optional}");
    let cases = [
        (
            "url: 'BASE/p/{a}/q'",
            json!({"a": "a/b?x=1#%2e"}),
            "/p/a%2Fb%3Fx%3D1%23%252e/q",
        ),
        (
            "url: 'BASE//{a}/q'",
            json!({"a": "other.invalid"}),
            "//other.invalid/q",
        ),
        (
            "url: 'BASE/{a}/q'",
            json!({"a": "/other.invalid"}),
            "/%2Fother.invalid/q",
        ),
        (
            "url: 'BASE/p/{a}.json'",
            json!({"a": "../..\\"}),
            "/p/..%2F..%5C.json",
        ),
        (
            "url: 'BASE/p?q=is:{a}'",
            json!({"a": "a&b=c+d e"}),
            "/p?q=is:a%26b%3Dc%2Bd%20e",
        ),
        (&in_query, json!({}), "/p?x=1&y=2"),
        (
            &in_query,
            json!({"a": null, "b": false}),
            "/p?x=1&y=2&b=false",
        ),
        (&in_query, json!({"a": ""}), "/p?x=1&a=&y=2"),
        (&format!("url: BASE, {optional}"), json!({}), "/"),
        (
            "url: 'BASE/?id={a}', params: {a: {type: array, items: int}}",
            json!({"a": [1, 2]}),
            "/?id=1&id=2",
        ),
        (
            "url: 'BASE/?id=({a})', params: {a: {type: array, items: int}}",
            json!({"a": [1, 2]}),
            "/?id=(1%2C2)",
        ),
        (
            "url: BASE, params: {a: {type: array, required: false}}",
            json!({"a": []}),
            "/",
        ),
        (
            "url: BASE, params: {a: object}",
            json!({"a": {"k": 1}}),
            "/?a=%7B%22k%22%3A1%7D",
        ),
        (
            "url: BASE, params: {城市: number}",
            json!({"城市": 0.1}),
            "/?%E5%9F%8E%E5%B8%82=0.1",
        ),
        (
            "url: BASE, method: delete, params: {a: int}",
            json!({"a": i64::MIN}),
            "/?a=-9223372036854775808",
        ),
        (
            "url: BASE, method: post, params: {a: {type: int, in: query}, b: int}",
            json!({"a": 1, "b": 2}),
            "/?a=1",
        ),
    ];
    let server = server();
    for (keys, arguments, target) in cases {
        call(&tool(&server, keys), arguments).await.unwrap();
        assert_eq!(server.requests().pop().unwrap().target, target, "{keys}");
    }
}

#[tokio::test]
async fn an_argument_that_would_change_the_request_is_refused_before_it_is_sent() {
    let long = "a".repeat(64);
    let cases: [(&str, &[&str], &str); 5] = [
        (
            "url: 'BASE/p/{a}/q'",
            &["", ".", ".."],
            "`a` is in the URL's path",
        ),
        (
            "url: 'http://{a}.api.test/', addressing: local",
            &["", "a.b", "a/", "a@b", "a:1", "-a", "é", &long],
            "one DNS label",
        ),
        (
            "url: 'http://api.test:{a}/', addressing: local",
            &["", "1@b", "65536", "+1"],
            "the URL's port",
        ),
        (
            "url: BASE, headers: {X-A: 'v {a}'}",
            &["a\r\nX-B: 1", "a\n", "\0"],
            "`a` is sent in a header",
        ),
        (
            "url: 'BASE/{a}'",
            &[&"a".repeat(70_000)],
            "make the URL longer",
        ),
    ];
    let server = server();
    for (keys, values, words) in cases {
        let (registry, address) = (tool(&server, keys), server.address());
        registry.register_addressing("local", move |_: &str| address);
        for value in values {
            assert_fails(
                call(&registry, json!({"a": value})).await,
                ErrorKind::InvalidArguments,
                words,
            );
        }
    }
    let emptied = call(
        &tool(&server, "url: BASE, method: delete, params: {a: array}"),
        json!({"a": []}),
    )
    .await;
    assert_fails(
        emptied,
        ErrorKind::InvalidArguments,
        "cannot be an empty list",
    );
    assert_eq!(server.requests().len(), 0);
}

#[tokio::test]
async fn a_host_takes_a_label_and_a_port_a_number() {
    let server = server();
    let (registry, address) = (
        registry("url: 'http://{a}.api.test:{b}/', addressing: local"),
        server.address(),
    );
    registry.register_addressing("local", move |_: &str| address);
    call(&registry, json!({"a": "eu-1", "b": "81"}))
        .await
        .unwrap();
    assert_eq!(
        server.requests()[0].header("host"),
        Some("eu-1.api.test:81")
    );
}

#[tokio::test]
async fn bodies_are_built_as_trees() {
    let params = "params: {a: any, b: {type: int, required: false}}";
    let (json, form) = (
        Some("application/json"),
        Some("application/x-www-form-urlencoded"),
    );
    let cases = [
        (
            params.to_owned(),
            json!({"a": "\"\n{b}"}),
            json,
            r#"{"a":"\"\n{b}"}"#,
        ),
        (
            params.to_owned(),
            json!({"a": null, "b": 1}),
            json,
            r#"{"a":null,"b":1}"#,
        ),
        (
            format!("{params}, body: ['{{a}}', '{{b}}', 'n{{b}}', 1]"),
            json!({"a": {"k": [1]}}),
            json,
            r#"[{"k":[1]},1]"#,
        ),
        (
            "params: {a: array}, body: '{a}'".into(),
            json!({"a": [1]}),
            json,
            "[1]",
        ),
        (
            format!("{params}, content_type: form"),
            json!({"a": ["x y", "&=é"], "b": 1}),
            form,
            "a=x+y&a=%26%3D%C3%A9&b=1",
        ),
        (
            "headers: {Content-Type: application/vnd.x+json}, body: {}".into(),
            json!({}),
            Some("application/vnd.x+json"),
            "{}",
        ),
        ("timeout: 30".into(), json!({}), None, ""),
    ];
    let server = server();
    for (keys, arguments, content_type, body) in cases {
        call(
            &tool(&server, &format!("url: BASE, method: POST, {keys}")),
            arguments,
        )
        .await
        .unwrap();
        let request = server.requests().pop().unwrap();
        assert_eq!(
            (
                request.header("content-type"),
                &*String::from_utf8_lossy(&request.body)
            ),
            (content_type, body)
        );
        assert_eq!(
            request.header("content-length"),
            Some(&*body.len().to_string())
        );
    }
}

#[tokio::test]
async fn the_context_sends_its_ids_and_only_when_asked_its_credential() {
    let server = server();
    let cx = ToolContext::new()
        .with_trace_id("trace")
        .with_request_id("request")
        .with_auth("Bearer key");
    for keys in ["url: BASE", "url: BASE, forward_auth: true"] {
        tool(&server, keys).call("t", json!({}), &cx).await.unwrap();
    }
    let sent = |at: usize| {
        ["x-trace-id", "x-request-id", "authorization"]
            .map(|name| server.requests()[at].header(name).map(str::to_owned))
    };
    assert_eq!(
        sent(0),
        [Some("trace".into()), Some("request".into()), None]
    );
    assert_eq!(sent(1)[2].as_deref(), Some("Bearer key"));

    let broken = tool(&server, "url: BASE")
        .call("t", json!({}), &cx.with_trace_id("a\nb"))
        .await;
    assert_fails(broken, ErrorKind::InvalidArguments, "x-trace-id");
}

#[test]
fn variables_are_read_when_the_tool_runs_and_encoded_for_their_place() {
    let server = server();
    let command = |keys: &str| {
        let folder = folder(keys);
        let mut command = folder.command(env!("CARGO_BIN_EXE_toolwright-under-test"));
        command.args(["tools", "call", "t", "id=a/b"]);
        command
            .env("API", format!("{}/v1/", server.url()))
            .env("KEY", "a+b/&@c")
            .env("PLAIN", "api.test");
        run(command
            .env("HOST", server.address().to_string())
            .env("KEYED", format!("{}/v1?key=1", server.url()))
            .env_remove("UNSET"))
    };
    command(
        "url: '${API}/users/{id}?key=${KEY}', headers: {X-Key: '${KEY}', X-Mode: '${UNSET:-live}'}",
    )
    .json();
    command("url: 'http://me:${KEY}@${HOST}/{id}'").json();
    let requests = server.requests();
    assert_eq!(requests[0].target, "/v1/users/a%2Fb?key=a%2Bb%2F%26%40c");
    assert_eq!(
        (requests[0].header("x-key"), requests[0].header("x-mode")),
        (Some("a+b/&@c"), Some("live"))
    );
    assert_eq!(
        (&*requests[1].target, requests[1].header("authorization")),
        ("/a%2Fb", Some("Basic bWU6YStiLyZAYw=="))
    );

    for (url, words) in [
        ("${UNSET}/{id}", "`UNSET` is not set"),
        ("${PLAIN}/{id}", "check the environment's `PLAIN`"),
        ("${KEYED}/{id}", "holds `?` or `#`"),
    ] {
        let ran = command(&format!("url: '{url}'"));
        assert!(ran.code == 1 && ran.stderr.contains(words), "{ran:?}");
    }
}

#[test]
fn any_text_arrives_as_it_was_given() {
    let server = server();
    let registry = tool(
        &server,
        "url: 'BASE/p/{a}/q?x={a}&y=1', method: POST, body: {a: '{a}', b: '<{a}>'}",
    );
    let runtime = tokio::runtime::Builder::new_current_thread()
        .enable_all()
        .build()
        .unwrap();
    let texts = "([./\\\\%?#&=+{}$\"' \t\r\n\\x00]|2e|\\PC){1,8}"
        .prop_filter("is a segment", |text| !matches!(&**text, "." | ".."));
    let outcome = TestRunner::new(seeded()).run(&texts, |text| {
        runtime
            .block_on(call(&registry, json!({"a": text})))
            .unwrap();
        let request = server.requests().pop().unwrap();
        let pairs = |query: &str| -> Vec<(String, String)> {
            reqwest::Url::parse(&format!("http://api.test/?{query}"))
                .unwrap()
                .query_pairs()
                .into_owned()
                .collect()
        };
        let ["", "p", segment, "q"] = request.path().split('/').collect::<Vec<_>>()[..] else {
            panic!("{request:?}")
        };
        prop_assert_eq!(&pairs(&format!("x={segment}"))[0].1, &text);
        let query = pairs(request.target.split_once('?').unwrap().1);
        prop_assert_eq!(
            query,
            [("x".to_owned(), text.clone()), ("y".into(), "1".into())]
        );
        prop_assert_eq!(request.json(), json!({"a": text, "b": format!("<{text}>")}));
        Ok(())
    });
    outcome.unwrap();
}

#[tokio::test]
async fn a_missing_argument_that_may_be_null_says_so() {
    let registry = tool(
        &server(),
        "url: BASE, method: post, params: {a: {type: int, nullable: true}}",
    );
    let words = "`a` is missing; it must be an integer, or null";
    assert_fails(
        call(&registry, json!({})).await,
        ErrorKind::InvalidArguments,
        words,
    );
}

#[test]
fn no_proxy_with_a_star_covers_addresses_too() {
    let (server, proxy) = (
        Server::replying([Reply::text("direct")]),
        Server::replying([Reply::text("proxied")]),
    );
    let folder = folder(&format!("url: '{}'", server.url()));
    for (hosts, reply) in [("other.test", "proxied"), ("other.test, *", "direct")] {
        let mut command = folder.command(env!("CARGO_BIN_EXE_toolwright-under-test"));
        command
            .args(["tools", "call", "t"])
            .env("HTTP_PROXY", proxy.url())
            .env("NO_PROXY", hosts);
        assert_eq!(run(&mut command).json(), reply);
    }
}

#[tokio::test]
async fn an_argument_stays_in_its_own_part_of_a_header() {
    let server = Server::start(|_| Reply::json(json!(1)));
    let keys = r#"url: BASE, params: {org: {from: baggage.org}},
                  headers: {Cookie: "org={org}; lang={lang}", Prefer: 'org="{org}", note="{note}"'}"#;
    let registry = tool(&server, keys);
    let cx = toolwright::ToolContext::new().with_baggage("org", "own");
    for (lang, note) in [
        ("en; org=other", "a"),
        ("en, org=other", "a"),
        ("en org=other", "a"),
        ("en", "a\", org=\"other"),
    ] {
        let refused = registry
            .call("t", json!({"lang": lang, "note": note}), &cx)
            .await;
        assert_fails(
            refused,
            ErrorKind::InvalidArguments,
            "is one part of the header",
        );
    }
    registry
        .call("t", json!({"lang": "ZW4=", "note": "a, b=c"}), &cx)
        .await
        .unwrap();
    let [request] = &server.requests()[..] else {
        panic!("a refused call was sent")
    };
    assert_eq!(request.header("cookie"), Some("org=own; lang=ZW4="));
}
