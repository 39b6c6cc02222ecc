//! Numbers on their way to an API and back.

use serde_json::json;
use toolwright::ErrorKind::InvalidArguments;
use toolwright::ToolContext;
use toolwright_tests::server::{Reply, Server};

use crate::{assert_fails, call, tool};

#[tokio::test]
async fn a_decimal_is_finite_unless_its_parameter_says_otherwise() {
    let server = Server::start(|_| Reply::empty(204));
    let lines = "items: {properties: {price: {format: decimal}}}";
    let arguments = json!({"lines": [{"price": "inf"}]});
    let strict = tool(&server, &format!("url: BASE, method: POST, params: {{lines: {{{lines}}}}}"));
    assert_fails(
        call(&strict, arguments.clone()).await,
        InvalidArguments,
        "`lines[0].price` must be a finite number",
    );
    let loose =
        tool(&server, &format!("url: BASE, method: POST, params: {{lines: {{{lines}, finite: false}}}}"));
    call(&loose, arguments).await.unwrap();
    assert_eq!(server.requests()[0].json(), json!({"lines": [{"price": "Infinity"}]}));
}

#[tokio::test]
async fn a_long_number_in_a_reply_is_not_rounded() {
    const BODY: &str = r#"{"n":[12345678901234567890.123456789,1.10]}"#;
    let server = Server::start(|_| Reply::bytes("application/json", BODY));
    let whole = tool(&server, "url: BASE");
    assert_eq!(whole.call_text("t", "", &ToolContext::new()).await.unwrap(), BODY);
    assert_eq!(call(&whole, json!({})).await.unwrap(), json!({"n": ["12345678901234567890.123456789", 1.1]}));
    for (output, expected) in [
        ("{format: decimal}", json!("12345678901234567890.123456789")),
        ("number", json!(1.234_567_890_123_456_7e19)),
    ] {
        let first = tool(&server, &format!("url: BASE, response_path: n.0, output: {output}"));
        assert_eq!(call(&first, json!({})).await.unwrap(), expected);
    }
}
