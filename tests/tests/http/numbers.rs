//! Numbers on their way to an API and back.

use serde_json::json;
use toolwright::ErrorKind::{Failed, InvalidArguments};
use toolwright::ToolContext;
use toolwright_tests::server::{Reply, Server};

use crate::{assert_fails, call, tool};

#[tokio::test]
async fn a_decimal_is_finite_unless_its_parameter_says_otherwise() {
    let server = Server::start(|_| Reply::empty(204));
    let lines = "items: {properties: {price: {format: decimal}}}";
    let arguments = json!({"lines": [{"price": "inf"}]});
    let strict = tool(
        &server,
        &format!("url: BASE, method: POST, params: {{lines: {{{lines}}}}}"),
    );
    assert_fails(
        call(&strict, arguments.clone()).await,
        InvalidArguments,
        "`lines[0].price` must be a finite number",
    );
    let loose = tool(
        &server,
        &format!("url: BASE, method: POST, params: {{lines: {{{lines}, finite: false}}}}"),
    );
    call(&loose, arguments).await.unwrap();
    assert_eq!(
        server.requests()[0].json(),
        json!({"lines": [{"price": "Infinity"}]})
    );
}

#[tokio::test]
async fn a_long_number_in_a_reply_is_rounded_only_in_a_tree() {
    const BODY: &str = r#"{"n":[12345678901234567890.123456789,1.10]}"#;
    let server = Server::start(|_| Reply::bytes("application/json", BODY));
    let whole = tool(&server, "url: BASE");
    assert_eq!(
        whole.call_text("t", "", &ToolContext::new()).await.unwrap(),
        BODY
    );
    assert_eq!(
        call(&whole, json!({})).await.unwrap(),
        json!({"n": [1.234_567_890_123_456_7e19, 1.1]})
    );
    let picked = tool(&server, "url: BASE, response_path: '$.n[*]'");
    assert_eq!(
        format!(
            r#"{{"n":{}}}"#,
            picked
                .call_text("t", "", &ToolContext::new())
                .await
                .unwrap()
        ),
        BODY
    );
    for (output, expected) in [
        ("{format: decimal}", json!("12345678901234567890.123456789")),
        ("number", json!(1.234_567_890_123_456_7e19)),
    ] {
        let first = tool(
            &server,
            &format!("url: BASE, response_path: n.0, output: {output}"),
        );
        assert_eq!(call(&first, json!({})).await.unwrap(), expected);
    }
    let decimals = tool(
        &server,
        "url: BASE, output: {properties: {n: {items: {format: decimal}}}}",
    );
    assert_eq!(
        call(&decimals, json!({})).await.unwrap(),
        json!({"n": ["12345678901234567890.123456789", "1.1"]})
    );
}

#[tokio::test]
async fn a_long_cursor_goes_back_with_all_of_its_digits() {
    let pages = [
        r#"{"data":[1.10],"next":123456789012345678901234567890}"#,
        r#"{"data":[2]}"#,
    ];
    let server = Server::replying(pages.map(|page| Reply::bytes("application/json", page)));
    let list = tool(
        &server,
        "url: BASE, response_path: data, paginate: {next: cursor, path: next}",
    );
    assert!(
        list.call_text("t", "", &ToolContext::new())
            .await
            .unwrap()
            .contains("[1.10,2]")
    );
    assert!(
        server.requests()[1]
            .target
            .ends_with("=123456789012345678901234567890")
    );
}

#[tokio::test]
async fn a_number_beyond_the_range_of_a_float_is_an_error() {
    let server = Server::start(|_| Reply::bytes("application/json", r#"{"n":1e999}"#));
    assert_fails(
        call(&tool(&server, "url: BASE"), json!({})).await,
        Failed,
        "number out of range",
    );
}
