//! What a reply becomes.

use std::io::Write;

use flate2::Compression;
use flate2::write::{GzEncoder, ZlibEncoder};
use serde_json::{Value, json};
use toolwright::{ErrorKind, Result};
use toolwright_tests::server::{Reply, Server};

use crate::{assert_fails, call, tool};

pub fn gzip(bytes: &[u8]) -> Vec<u8> {
    let mut encoder = GzEncoder::new(Vec::new(), Compression::fast());
    encoder.write_all(bytes).unwrap();
    encoder.finish().unwrap()
}

async fn answer(reply: Reply, keys: &str) -> Result<Value> {
    call(
        &tool(&Server::replying([reply]), &format!("url: BASE, {keys}")),
        json!({}),
    )
    .await
}

#[tokio::test]
async fn json_is_parsed_and_other_content_is_a_string() {
    let cases = [
        (
            Reply::json(json!({"id": u64::MAX})).status(201),
            "",
            json!({"id": u64::MAX}),
        ),
        (
            Reply::bytes("Application/Problem+JSON; charset=UTF-8", "\u{feff}[1]"),
            "",
            json!([1]),
        ),
        (Reply::empty(204), "", Value::Null),
        (Reply::empty(204), "response_path: a", Value::Null),
        (Reply::bytes("application/json", "\n"), "", Value::Null),
        (Reply::json(json!([1])), "method: HEAD", Value::Null),
        (Reply::text("123"), "", json!("123")),
        (Reply::text("123"), "output: integer", json!(123)),
        (
            Reply::json(json!(1234567890123.45)),
            "output: {format: decimal}",
            json!("1234567890123.45"),
        ),
        (Reply::text(r#"{"a": 1}"#), "response_path: a", json!(1)),
        (
            Reply::bytes("application/x-ndjson", "1\n2"),
            "",
            json!("1\n2"),
        ),
        (
            Reply::bytes("text/html; charset=\"iso-8859-1\"", *b"caf\xe9"),
            "",
            json!("café"),
        ),
        (
            Reply::bytes("application/json;charset=gbk", *b"\"\xb3\xc7\xca\xd0\""),
            "",
            json!("城市"),
        ),
        (
            Reply::bytes("application/json", gzip(b"[2]")).header("content-encoding", "gzip"),
            "",
            json!([2]),
        ),
        (
            Reply::json(json!({"a": "é"})).drip(1, Default::default()),
            "",
            json!({"a": "é"}),
        ),
    ];
    for (reply, keys, result) in cases {
        assert_eq!(
            answer(reply.clone(), keys).await.unwrap(),
            result,
            "{reply:?}"
        );
    }
}

#[tokio::test]
async fn a_compressed_reply_is_read_whole_or_not_at_all() {
    let text = "one line of many\n".repeat(5000);
    let (start, end) = text.as_bytes().split_at(100);
    let mut zlib = ZlibEncoder::new(Vec::new(), Compression::fast());
    zlib.write_all(text.as_bytes()).unwrap();
    for (name, packed) in [
        ("gzip", gzip(text.as_bytes())),
        ("X-GZIP", [gzip(start), gzip(end)].concat()),
        ("identity, deflate", zlib.finish().unwrap()),
    ] {
        let reply = |body: &[u8]| Reply::bytes("text/plain", body).header("content-encoding", name);
        assert!(answer(reply(&packed), "").await.unwrap() == text, "{name}");
        assert_eq!(
            answer(reply(&packed), "method: HEAD").await.unwrap(),
            Value::Null,
            "{name}"
        );
        assert_fails(
            answer(reply(&packed).status(400), "").await,
            ErrorKind::Failed,
            ": one line of many",
        );
        for damaged in [&packed[..packed.len() / 2], &packed[..packed.len() - 2]] {
            assert_fails(
                answer(reply(damaged), "").await,
                ErrorKind::Failed,
                "cannot be decoded",
            );
        }
    }
}

#[tokio::test]
async fn paths_pick_from_the_reply() {
    let reply =
        || Reply::json(json!({"ok": 1, "empty": [], "items": [{"n": 1}, {"n": 2}], "none": null}));
    for (keys, result) in [
        ("response_path: items.1.n", json!(2)),
        ("response_path: none", Value::Null),
        ("response_path: '$.items[*].n'", json!([1, 2])),
        ("response_path: '$.items[?@.n > 5]'", json!([])),
        (
            "response_path: items.0, success_condition: ok",
            json!({"n": 1}),
        ),
    ] {
        assert_eq!(answer(reply(), keys).await.unwrap(), result, "{keys}");
    }
    for (keys, words) in [
        ("response_path: item", "nothing at"),
        (
            "success_condition: empty",
            "does not say it succeeded: it is []",
        ),
        (
            "success_condition: absent",
            "does not say it succeeded: it is missing",
        ),
        (
            "success_condition: '$.items[?@.n > 5]'",
            "does not say it succeeded: nothing matches",
        ),
        (
            "success_condition: absent, error_message: out of stock",
            "out of stock",
        ),
        (
            "output: {type: object, properties: {items: integer}}",
            "`items` must be an integer",
        ),
    ] {
        assert_fails(answer(reply(), keys).await, ErrorKind::Failed, words);
    }
}

#[tokio::test]
async fn a_condition_reads_a_decimal_as_a_number_unless_it_asks_for_text() {
    let reply = || Reply::json(json!({"left": "0.00", "paid": "10.50"}));
    for (condition, output, holds) in [
        ("left", "any", false),
        ("left", "{properties: {left: {format: decimal}}}", false),
        ("left", "{properties: {left: string}}", true),
        ("$[?$.paid > 9]", "any", true),
        (r#"$[?$.paid == "10.50"]"#, "any", true),
        (r#"$[?$.left != "0.00"]"#, "any", false),
        (r#"$[?match($.paid, "10.*")]"#, "any", true),
        ("$[?length($.paid) == 5]", "any", true),
        (r#"$[?$.paid < "9"]"#, "any", false),
        ("$[?$.paid > 9 && length($.paid) == 5]", "any", true),
        ("$[?$.paid > 9]", "{properties: {paid: string}}", true),
        // That one value is taken as text changes nothing for another, or for another use of it.
        (r#"$[?match($.left, "0.*") && $.paid > 9]"#, "any", true),
        (r#"$[?search($.left, "0") && !($.paid > 9)]"#, "any", false),
        (r#"$[?$.left != "10.50" && $.paid > 9]"#, "any", true),
        (r#"$[?$.paid != "0.00" && $.paid > 9]"#, "any", true),
    ] {
        let keys = format!("success_condition: '{condition}', output: {output}");
        let result = answer(reply(), &keys).await;
        assert_eq!(result.is_ok(), holds, "{keys}: {result:?}");
    }
}

#[tokio::test]
async fn a_condition_that_tests_holds_whatever_else_the_reply_has() {
    for (reply, condition, holds) in [
        (json!({"code": 0}), "$[?$.code == 0]", true),
        (json!({"code": 0, "data": []}), "$[?!$.error]", true),
        (json!({"code": 1}), "$[?$.code == 0]", false),
        (json!({"left": [0, -1]}), "$.left[?@ >= 0]", true),
        (json!([{"id": 1, "ok": false}]), "$[?@.id == 1].ok", false),
        (json!({"ok": false}), "$[?$.ok]", false),
        (json!({"left": "0.000000000000000000"}), "left", false),
        (json!({"error": "none"}), "$[?$.spent <= $.cap]", false),
    ] {
        let keys = format!("success_condition: '{condition}'");
        let result = answer(Reply::json(reply), &keys).await;
        assert_eq!(result.is_ok(), holds, "{keys}: {result:?}");
    }
}

#[tokio::test]
async fn a_response_path_compares_decimals_by_value() {
    let reply = Reply::json(json!(["9.50", "10.50", 11, "free"]));
    let found = answer(reply, "response_path: '$[?@ > 10]'").await;
    assert_eq!(found.unwrap(), json!(["10.50", 11]));
}

#[tokio::test]
async fn a_filter_takes_regular_expressions() {
    let reply = || Reply::json(json!(["ab", "abc", "Éa", "a\rb", 1]));
    for (filter, found) in [
        ("match(@, \"a.\")", json!(["ab"])),
        ("match(@, \"a|abc\")", json!(["abc"])),
        ("search(@, \"a.\")", json!(["ab", "abc"])),
        (r#"search(@, "\\p{Lu}")"#, json!(["Éa"])),
        ("search(@, \"1\")", json!([])),
    ] {
        assert_eq!(
            answer(reply(), &format!("response_path: '$[?{filter}]'"))
                .await
                .unwrap(),
            found,
            "{filter}"
        );
    }
}

#[tokio::test]
async fn a_reply_that_cannot_be_read_is_an_error() {
    for (reply, keys, words) in [
        (
            Reply::bytes("application/json", "{\"a\":"),
            "",
            "did not send the JSON",
        ),
        (
            Reply::bytes("application/json", "[".repeat(100_000)),
            "",
            "recursion limit",
        ),
        (
            Reply::bytes("text/html", "<h1>Log in</h1>"),
            "response_path: a",
            "<h1>Log in</h1>",
        ),
        (
            Reply::bytes("application/json", "0.30000000000000004"),
            "output: {format: decimal}",
            "come as a string",
        ),
        (
            Reply::bytes("image/png", *b"\x89PNG\xff"),
            "",
            "binary data",
        ),
        (
            Reply::text("any bytes").header("content-encoding", "br"),
            "",
            "in the encoding `br`",
        ),
        (
            Reply::text("any bytes").header("content-encoding", "gzip, gzip"),
            "",
            "encoding `gzip, gzip`",
        ),
        (
            Reply::bytes("text/plain; charset=utf-32", *b"a\0\0\0"),
            "",
            "another charset",
        ),
        (
            Reply::text("not compressed at all").header("content-encoding", "gzip"),
            "",
            "cannot be decoded",
        ),
    ] {
        assert_fails(answer(reply, keys).await, ErrorKind::Failed, words);
    }
}

#[tokio::test]
async fn a_status_decides_the_kind_and_the_error_has_the_start_of_the_body() {
    use ErrorKind::{Denied, Failed, NotFound, Unavailable};
    let statuses = [
        (400, Failed),
        (401, Denied),
        (403, Denied),
        (404, NotFound),
        (429, Unavailable),
        (500, Failed),
        (503, Unavailable),
    ];
    for (status, kind) in statuses {
        let reply = Reply::text(format!("no\n\x1b way {}", "é".repeat(100_000))).status(status);
        let error = assert_fails(
            answer(reply, "").await,
            kind,
            &format!("answered {status} "),
        );
        assert!(
            error.message().contains(": no way éé") && error.message().len() < 700,
            "{error}"
        );
    }
}

/// A `success_condition` makes the runtime build the whole reply as a tree, which it otherwise avoids.
#[tokio::test]
async fn a_typed_reply_is_the_same_whether_or_not_it_is_read_as_a_tree() {
    let row = "{type: object, properties: {id: {type: int, minimum: 0}, tags: {type: array, items: string, required: false}, \
               unit: {type: string, enum: [a, b], default: a}, note: {type: string, nullable: true}, more: any}}";
    let members = [
        ("id", &["1", "1", "1", "2.0", "\"3\"", "-1", "null"][..]),
        ("t\\u0061gs", &["[]", "[\"x\"]", "null", "\"[]\"", "[null]"]),
        ("unit", &["\"b\"", "\"a\"", "null", "\"c\""]),
        ("note", &["\"é\\n\"", "null"]),
        ("more", &["null", "{\"a\": [1]}"]),
        ("unknown", &["[{}]"]),
        ("unit", &["\"b\"", "null"]),
    ];
    let server = Server::start(move |request| {
        let mut random = fastrand::Rng::with_seed(request.number as u64 / 2);
        let member = |(key, values): &(&str, &[&str])| {
            (random.u8(..8) > 0)
                .then(|| format!("\"{key}\": {}", values[random.usize(..values.len())]))
        };
        let row = members
            .iter()
            .filter_map(member)
            .collect::<Vec<_>>()
            .join(", ");
        let end = if random.u8(..20) == 0 { "]" } else { "" };
        Reply::bytes(
            "application/json",
            format!(r#"{{"ok": 1, "a": {{"b-c": [{{{row}}}], "d": 1}}}}{end}"#),
        )
    });
    let keys = format!("url: BASE, response_path: a.b-c, output: {{type: array, items: {row}}}");
    let (direct, tree) = (
        tool(&server, &keys),
        tool(&server, &format!("{keys}, success_condition: ok")),
    );
    let mut accepted = 0;
    for _ in 0..300 {
        let first = call(&direct, json!({}))
            .await
            .map_err(|error| error.to_string());
        assert_eq!(
            first,
            call(&tree, json!({}))
                .await
                .map_err(|error| error.to_string())
        );
        accepted += usize::from(first.is_ok());
    }
    assert!((30..270).contains(&accepted), "{accepted}");
}
