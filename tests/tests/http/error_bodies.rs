//! `error.body()`: the JSON of a reply that failed.

use serde_json::{Value, json};
use toolwright::{Error, ToolContext};
use toolwright_tests::server::{Reply, Server};

use crate::{call, tool};

async fn failure(keys: &str, replies: impl IntoIterator<Item = Reply>) -> Error {
    let server = Server::replying(replies);
    let registry = tool(&server, &format!("url: 'BASE/x', {keys}"));
    call(&registry, json!({})).await.unwrap_err()
}

fn refusal(body: &str) -> Reply {
    Reply::bytes("application/problem+json", body).status(402)
}

#[tokio::test]
async fn an_error_has_the_json_of_its_reply_with_every_digit() {
    let sent =
        r#"{"id": 9007199254740993, "sum": 0.123456789012345678901234567890, "why": "caf\u00e9"}"#;
    let error = failure("", [refusal(sent)]).await;
    let body = error.body().unwrap();
    assert_eq!(
        (body["id"].as_u64(), body["why"].as_str()),
        (Some(9_007_199_254_740_993), Some("café"))
    );
    assert_eq!(error.body_text(), Some(&*sent.replace(r"\u00e9", "é")));
}

#[tokio::test]
async fn what_is_no_whole_json_is_no_body_and_leaves_the_message() {
    let cut = refusal(r#"{"a": 1}          "#).cut_at(10);
    for reply in [
        Reply::empty(402),
        refusal("<h1>No</h1>"),
        refusal(r#"{"a": "#),
        refusal(&"[".repeat(9999)),
        cut,
    ] {
        let error = failure("", [reply]).await;
        assert_eq!(
            (error.status(), error.body(), error.body_text()),
            (Some(402), None, None)
        );
    }
}

#[tokio::test]
async fn a_body_is_kept_up_to_the_limit() {
    let of_size = |bytes: usize| refusal(&json!({"a": "x".repeat(bytes - 8)}).to_string());
    let cases = [
        ("max_bytes: 100", 100, true),
        ("max_bytes: 100", 101, false),
        ("", 32 << 10, true),
        ("", (32 << 10) + 9, true),
        ("", 1 << 20, true),
        ("", (1 << 20) + 1, false),
    ];
    for (keys, bytes, is_kept) in cases {
        let error = failure(keys, [of_size(bytes)]).await;
        assert_eq!(error.body_text().map(str::len), is_kept.then_some(bytes));
        assert!(error.message().contains("xxx") && format!("{error:#?}").len() < 700);
    }
}

#[tokio::test]
async fn it_is_that_of_the_last_attempt_and_of_the_page_that_failed() {
    let busy = |n: u8| Reply::json(json!({"n": n})).status(503);
    let retried = failure("retries: 1", [busy(1), busy(2)]).await;
    assert_eq!(retried.body(), Some(&json!({"n": 2})));
    let unanswered = failure("retries: 1", [busy(1), Reply::reset(), Reply::reset()]).await;
    assert_eq!(unanswered.body(), None);

    let first = Reply::json(json!([1])).header("Link", "</next>; rel=\"next\"");
    let paged = failure("paginate: {next: link}", [first, busy(3).status(404)]).await;
    assert_eq!(paged.body(), Some(&json!({"n": 3})));
}

#[tokio::test]
async fn a_reply_that_fails_its_condition_is_the_body() {
    let keys = "success_condition: ok, error_message: refused, response_path: items, auth: {bearer: tok-12345}";
    for more in ["", ", paginate: {next: link}"] {
        let reply = Reply::json(json!({"ok": false, "error": "tok-12345 has ended"}));
        let error = failure(&format!("{keys}{more}"), [reply]).await;
        assert_eq!(
            error.body(),
            Some(&json!({"ok": false, "error": "[redacted] has ended"}))
        );
    }
    assert_eq!(failure(keys, [Reply::empty(204)]).await.body(), None);
}

async fn blanked(sent: &str, tenant: &str) -> Option<Value> {
    let server = Server::replying([refusal(sent)]);
    let keys = r#"url: 'BASE/x', headers: {X-Api-Key: 'k/e"y-42'}, params: {tenant: {type: string, from: baggage.tenant}}"#;
    let cx = ToolContext::new()
        .with_baggage("tenant", tenant)
        .with_auth("Bearer own/token");
    let error = tool(&server, keys)
        .call("t", json!({}), &cx)
        .await
        .unwrap_err();
    assert_eq!(error.status(), Some(402));
    error.body().cloned()
}

#[tokio::test]
async fn secrets_are_blanked_in_keys_and_values_however_they_are_escaped() {
    let sent = r#"{
        "k\/e\"y-42": ["\u006b/e\u0022y-42!", "k%2Fe%22y-42", "{\"key\": \"k\\/e\\\"y-42\"}", "K/E\"Y-42"],
        "tenant": 70012, "count": 7, "\u006fwn\/token": "is own\u002ftoken"
    }"#;
    let expected = json!({
        "[redacted]": "is [redacted]", "tenant": "[redacted]", "count": 7
    });
    assert_eq!(blanked(sent, "70012").await, Some(expected));
    let list = &sent[sent.find('[').unwrap()..=sent.find(']').unwrap()];
    let expected = json!([
        "[redacted]!",
        "[redacted]",
        r#"{"key": "[redacted]"}"#,
        "[redacted]"
    ]);
    assert_eq!(blanked(list, "70012").await, Some(expected));
    // No one value holds this secret.
    assert_eq!(
        blanked(r#"{"got": {"a": "b"}}"#, r#"{"a": "b"}"#).await,
        None
    );
}

#[tokio::test]
async fn the_token_endpoints_reply_is_not_the_tools() {
    let keys = "auth: {oauth2: {token_url: 'BASE/token', client_id: a, client_secret: secret-1}}";
    let refused = failure(
        keys,
        [Reply::json(json!({"error": "invalid_client"})).status(400)],
    )
    .await;
    assert!(refused.message().contains("invalid_client") && refused.body().is_none());

    let token = Reply::json(json!({"access_token": "fresh-token"}));
    let error = failure(keys, [token, refusal(r#"{"token": "fresh-token"}"#)]).await;
    assert_eq!(error.body(), Some(&json!({"token": "[redacted]"})));
}
