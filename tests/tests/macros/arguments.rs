//! How the arguments of a call by name are checked and coerced.

use std::collections::BTreeMap;
use std::net::Ipv4Addr;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use toolwright::{ErrorKind, ToolContext, tool};

use crate::{call, registry_of};

#[derive(Deserialize, JsonSchema, Serialize)]
struct Line {
    sku: String,
    #[schemars(range(min = 1))]
    count: u32,
}

#[derive(Deserialize, JsonSchema, Serialize)]
enum Payment {
    Cash,
    Card { last_digits: String },
}

#[tool(inline)]
#[allow(clippy::too_many_arguments, clippy::needless_pass_by_value)]
fn echo(
    n: Option<i64>,
    big: Option<u64>,
    x: Option<f64>,
    flag: Option<bool>,
    text: Option<String>,
    lines: Option<Vec<Line>>,
    counts: Option<BTreeMap<String, i8>>,
    payment: Option<Payment>,
    host: Option<Ipv4Addr>,
    #[tool(default = 10)] limit: i64,
) -> Value {
    json!({
        "n": n, "big": big, "x": x, "flag": flag, "text": text, "lines": lines, "counts": counts,
        "payment": payment, "host": host, "limit": limit,
    })
}

#[tokio::test]
async fn what_models_send_is_coerced_by_the_declared_type() {
    let cases = [
        ("n", json!("5"), json!(5)),
        ("n", json!(5.0), json!(5)),
        (
            "n",
            json!("9007199254740993"),
            json!(9_007_199_254_740_993_i64),
        ),
        ("big", json!(u64::MAX), json!(u64::MAX)),
        ("x", json!("2.5"), json!(2.5)),
        ("flag", json!("True"), json!(true)),
        ("text", json!("[1, 2]"), json!("[1, 2]")),
        ("text", json!(" 5 "), json!(" 5 ")),
        ("text", json!("null"), json!("null")),
        (
            "lines",
            json!(r#"[{"sku": "a", "count": "2"}]"#),
            json!([{"sku": "a", "count": 2}]),
        ),
        ("counts", json!(r#"{"a": "1"}"#), json!({"a": 1})),
        (
            "payment",
            json!({"Card": {"last_digits": "42"}}),
            json!({"Card": {"last_digits": "42"}}),
        ),
        ("limit", json!(null), json!(10)),
    ];
    for (key, sent, expected) in cases {
        assert_eq!(
            call(ECHO, json!({key: sent})).await.unwrap()[key],
            expected,
            "{key}: {sent}"
        );
    }
}

#[tokio::test]
async fn a_wrong_argument_is_named_in_words_a_model_can_act_on() {
    let cases = [
        (json!({"n": 1.5}), "`n` must be an integer, not 1.5"),
        (json!({"n": "five"}), "`n` must be an integer, not \"five\""),
        (
            json!({"big": -1}),
            "`big` must be an integer from 0 to 18446744073709551615, not -1",
        ),
        (json!({"text": 5}), "`text` must be a string, not 5"),
        (json!({"x": "1e999"}), "`x` must be a number, not \"1e999\""),
        (json!({"x": "Infinity"}), "`x` must be a finite number"),
        (
            json!({"limt": 5}),
            "unknown argument `limt` (did you mean `limit`?)",
        ),
        (
            json!({"counts": {"a": 128}}),
            "`counts.a` must be an integer from -128 to 127, not 128",
        ),
        (json!({"host": "nowhere"}), "`host` must be an IPv4 address"),
        (json!([1]), "the arguments must be a JSON object"),
        (
            json!({"flag": 2, "lines": [{"sku": "a", "count": 0}, {"count": 1}]}),
            "`flag` must be a boolean, not 2; `lines[0].count` must be at least 1; \
             `lines[1].sku` is missing; it must be a string",
        ),
    ];
    for (arguments, message) in cases {
        let error = call(ECHO, arguments).await.unwrap_err();
        assert_eq!(
            (error.kind(), error.message()),
            (ErrorKind::InvalidArguments, message)
        );
    }
}

#[tokio::test]
async fn a_flood_of_faults_gives_a_short_message() {
    let error = call(ECHO, json!({"lines": vec![7; 100_000]}))
        .await
        .unwrap_err();
    assert!(
        error.message().ends_with("; and 99975 more") && error.message().len() < 2000,
        "{error}"
    );
}

#[tokio::test]
async fn arguments_have_a_size_limit_that_can_be_changed() {
    let (registry, cx) = (registry_of(ECHO), ToolContext::new());
    let of_size = |bytes: usize| json!({"text": "x".repeat(bytes)});
    assert!(
        registry
            .call("echo", of_size((4 << 20) - 20), &cx)
            .await
            .is_ok()
    );
    let error = registry
        .call("echo", of_size(64 << 20), &cx)
        .await
        .unwrap_err();
    assert_eq!(
        error.message(),
        "the arguments are over the limit of 4194304 bytes"
    );

    let mut limits = registry.limits();
    limits.argument_bytes = 8 << 20;
    registry.set_limits(limits);
    assert!(registry.call("echo", of_size(5 << 20), &cx).await.is_ok());
}
