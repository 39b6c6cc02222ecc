//! Which requests are tried again, and when.

use std::time::{Duration, Instant};

use serde_json::json;
use toolwright::ErrorKind;
use toolwright_tests::server::{Reply, Server};

use crate::{assert_fails, call, tool};

#[tokio::test]
async fn an_idempotent_request_is_tried_again_after_a_passing_fault() {
    let old_date = Reply::empty(429).header("retry-after", "Sun, 06 Nov 1994 08:49:37 GMT");
    for (method, fault) in [
        ("GET", Reply::empty(503)),
        ("PUT", Reply::reset()),
        ("DELETE", old_date),
        ("GET", Reply::text("abc").cut_at(1)),
    ] {
        let server = Server::replying([fault, Reply::json(json!(1))]);
        let registry = tool(
            &server,
            &format!("url: BASE, method: {method}, retries: 3, params: {{a: int}}"),
        );
        assert_eq!(call(&registry, json!({"a": 1})).await.unwrap(), 1);
        let [first, second] = &server.requests()[..] else {
            panic!("{method} was not sent twice")
        };
        assert_eq!((&first.target, &first.body), (&second.target, &second.body));
    }
}

#[tokio::test]
async fn a_write_and_a_lasting_fault_get_one_attempt() {
    for (keys, fault) in [
        ("method: POST, retries: 3", Reply::empty(503)),
        ("method: POST, retries: 3", Reply::reset()),
        ("method: PATCH, retries: 3", Reply::text("abc").cut_at(1)),
        ("read_only: false, retries: 3", Reply::empty(503)),
        ("read_only: false, retries: 3", Reply::reset()),
        ("retries: 3", Reply::empty(404)),
        ("retries: 3, success_condition: ok", Reply::json(json!({}))),
        ("method: GET", Reply::empty(503)),
    ] {
        // The first call leaves a connection in the pool, which is where clients repeat requests unasked.
        let server = Server::replying([Reply::json(json!({"ok": true})), fault]);
        let registry = tool(&server, &format!("url: BASE, {keys}"));
        call(&registry, json!({})).await.unwrap();
        call(&registry, json!({})).await.unwrap_err();
        assert_eq!(server.requests().len(), 2, "{keys}");
    }
}

#[tokio::test]
async fn a_get_that_writes_is_in_doubt_as_a_post_is_and_is_retried_only_with_a_key() {
    let server = Server::replying([Reply::empty(504), Reply::empty(504), Reply::json(json!(1))]);
    let error = call(
        &tool(&server, "url: BASE, read_only: false, retries: 3"),
        json!({}),
    )
    .await
    .unwrap_err();
    assert_eq!(
        (error.may_have_been_applied(), server.requests().len()),
        (true, 1)
    );
    let keyed = tool(
        &server,
        "url: BASE, read_only: false, retries: 3, idempotency_key: true",
    );
    assert_eq!(call(&keyed, json!({})).await.unwrap(), 1);
}

#[tokio::test]
async fn the_last_fault_is_reported_when_the_retries_are_spent() {
    let server = Server::replying([Reply::reset(), Reply::text("busy").status(503)]);
    let result = call(&tool(&server, "url: BASE, retries: 2"), json!({})).await;
    assert!(
        assert_fails(result, ErrorKind::Unavailable, "after 3 attempts")
            .message()
            .ends_with("busy")
    );
    assert_eq!(server.requests().len(), 3);
}

#[tokio::test]
async fn retry_after_is_waited_for() {
    let server = Server::replying([
        Reply::empty(429).header("retry-after", "1"),
        Reply::empty(204),
    ]);
    let (registry, began) = (tool(&server, "url: BASE, retries: 1"), Instant::now());
    call(&registry, json!({})).await.unwrap();
    assert!(began.elapsed() >= Duration::from_secs(1));
}

#[tokio::test]
async fn a_wait_beyond_the_time_limit_is_not_begun() {
    for wait in ["3600", "1e300", "Fri, 31 Dec 9999 23:59:59 GMT"] {
        let server = Server::replying([Reply::empty(429).header("retry-after", wait)]);
        assert_fails(
            call(&tool(&server, "url: BASE, retries: 1"), json!({})).await,
            ErrorKind::Unavailable,
            "retry after",
        );
        assert_eq!(server.requests().len(), 1);
    }
}

#[tokio::test]
async fn a_write_with_no_answer_may_have_been_applied() {
    for (method, reply, in_doubt) in [
        ("POST", Reply::hang(), true),
        ("POST", Reply::reset(), true),
        ("POST", Reply::empty(400), false),
        ("GET", Reply::hang(), false),
    ] {
        let server = Server::replying([reply]);
        let registry = tool(&server, &format!("url: BASE, method: {method}, timeout: 2"));
        let error = call(&registry, json!({})).await.unwrap_err();
        assert_eq!(error.may_have_been_applied(), in_doubt, "{method}: {error}");
        assert_eq!(
            error.message().contains("may have been applied"),
            in_doubt,
            "{method}: {error}"
        );
    }
}
