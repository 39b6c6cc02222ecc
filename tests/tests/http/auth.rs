//! `auth`, and `idempotency_key`.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use futures_util::future::join_all;
use serde_json::json;
use toolwright::ErrorKind::{Denied, Failed, Unavailable};
use toolwright_tests::server::{Reply, Server};

use crate::{assert_fails, call, tool};

#[tokio::test]
async fn each_kind_of_credential_is_sent_and_is_in_no_error() {
    let cases = [
        (
            "{bearer: s3cr3t-value}",
            "authorization",
            "Bearer s3cr3t-value",
        ),
        (
            "{basic: {user: u, password: s3cr3t-value}}",
            "authorization",
            "Basic dTpzM2NyM3QtdmFsdWU=",
        ),
        (
            "{api_key: {header: X-Key, value: s3cr3t-value}}",
            "x-key",
            "s3cr3t-value",
        ),
        (
            "{api_key: {in: query, name: key, value: s3cr3t-value}}",
            "",
            "/?key=s3cr3t-value",
        ),
    ];
    for (auth, header, expected) in cases {
        let server =
            Server::start(move |_| Reply::text(format!("no: s3cr3t-value {expected}")).status(400));
        let refused = call(
            &tool(&server, &format!("url: BASE, auth: {auth}")),
            json!({}),
        )
        .await;
        let message = assert_fails(refused, Failed, "[redacted]").to_string();
        assert!(
            !message.contains("s3cr3t") && !message.contains("dTpz"),
            "{message}"
        );
        let request = server.requests().remove(0);
        assert_eq!(request.header(header).unwrap_or(&request.target), expected);
    }
}

fn grant(issuer: &Server) -> String {
    let client = "client_id: a, client_secret: s3cr3t, scopes: [r, w]";
    format!(
        "url: BASE, auth: {{oauth2: {{token_url: '{}', {client}}}}}",
        issuer.url()
    )
}

fn issuer(seconds: u64) -> Server {
    Server::start(move |request| {
        let token =
            json!({"access_token": format!("token-{}", request.number), "expires_in": seconds});
        Reply::json(token).after(Duration::from_millis(20))
    })
}

#[tokio::test]
async fn a_write_is_not_sent_again_for_a_401_that_follows_its_redirect() {
    for keys in ["method: POST", "read_only: false"] {
        let issuer = issuer(3600);
        let api = Server::replying([
            Reply::empty(303).header("location", "/receipt"),
            Reply::empty(401),
        ]);
        let error = call(
            &tool(&api, &format!("{}, {keys}", grant(&issuer))),
            json!({}),
        )
        .await
        .unwrap_err();
        assert_eq!(
            (error.may_have_been_applied(), api.requests().len()),
            (true, 2),
            "{keys}"
        );
    }
}

#[tokio::test]
async fn concurrent_calls_share_one_token_and_one_renewal_and_no_model_sees_it() {
    let (issuer, revoked) = (issuer(3600), Arc::new(AtomicUsize::new(usize::MAX)));
    let known = Arc::clone(&revoked);
    let api = Server::start(
        move |request| match request.header("authorization").unwrap() {
            token if token == format!("Bearer token-{}", known.load(Ordering::SeqCst)) => {
                Reply::empty(401)
            }
            token => Reply::json(json!({"echo": token})),
        },
    );
    let registry = tool(&api, &format!("method: POST, {}", grant(&issuer)));
    for tokens in 1..=2 {
        for result in join_all((0..16).map(|_| call(&registry, json!({})))).await {
            assert_eq!(result.unwrap(), json!({"echo": "Bearer [redacted]"}));
        }
        assert_eq!(issuer.requests().len(), tokens);
        revoked.store(issuer.requests()[0].number, Ordering::SeqCst);
    }
    assert_eq!(
        issuer.requests()[0].body,
        b"grant_type=client_credentials&scope=r+w"
    );
}

#[tokio::test]
async fn a_token_is_replaced_when_it_ends_and_an_issuer_s_fault_is_its_own() {
    let (brief, api) = (issuer(0), Server::start(|_| Reply::empty(204)));
    let registry = tool(&api, &grant(&brief));
    for tokens in 1..=2 {
        call(&registry, json!({})).await.unwrap();
        assert_eq!(brief.requests().len(), tokens);
    }
    for (status, kind) in [(404, Denied), (503, Unavailable)] {
        let broken = Server::start(move |_| Reply::text("s3cr3t").status(status));
        let error = assert_fails(
            call(&tool(&api, &grant(&broken)), json!({})).await,
            kind,
            "the token endpoint",
        );
        assert!(
            error.status().is_none() && !error.message().contains("s3cr3t"),
            "{error:?}"
        );
    }
}

#[tokio::test]
async fn a_call_that_is_dropped_does_not_cancel_the_fetch_of_a_token() {
    let (release, released) = std::sync::mpsc::channel::<()>();
    let (released, asked) = (
        std::sync::Mutex::new(released),
        Arc::new(AtomicUsize::new(0)),
    );
    let count = Arc::clone(&asked);
    let issuer = Server::start(move |_| {
        count.fetch_add(1, Ordering::SeqCst);
        let _ = released.lock().unwrap().recv();
        Reply::json(json!({"access_token": "token"}))
    });
    let api = Server::start(|_| Reply::empty(204));
    let registry = tool(&api, &grant(&issuer));
    tokio::select! {
        result = call(&registry, json!({})) => panic!("{result:?}"),
        () = crate::eventually(|| asked.load(Ordering::SeqCst) == 1) => {}
    }
    drop(release);
    call(&registry, json!({})).await.unwrap();
    assert_eq!(issuer.requests().len(), 1);
}

#[tokio::test]
async fn a_post_with_an_idempotency_key_is_retried_with_the_same_key() {
    let server = Server::replying([
        Reply::reset(),
        Reply::empty(503),
        Reply::empty(204),
        Reply::empty(204),
        Reply::empty(204),
    ]);
    let registry = tool(
        &server,
        "method: POST, url: BASE, retries: 2, idempotency_key: true",
    );
    call(&registry, json!({})).await.unwrap();
    call(&registry, json!({})).await.unwrap();
    let own = tool(
        &server,
        "method: POST, url: BASE, params: {id: integer}, idempotency_key: 'refund-{id}'",
    );
    call(&own, json!({"id": 7})).await.unwrap();
    let requests = server.requests();
    let keys: Vec<_> = requests
        .iter()
        .map(|request| request.header("idempotency-key").unwrap())
        .collect();
    assert!(
        keys[0].len() == 36 && keys[1..3] == [keys[0]; 2] && keys[3] != keys[0],
        "{keys:?}"
    );
    assert_eq!(
        (keys[4], requests[4].json()),
        ("refund-7", json!({"id": 7}))
    );
}

#[tokio::test]
async fn a_403_renews_only_a_token_whose_end_is_unknown_and_only_once() {
    let ageless = || {
        Server::start(|request| {
            Reply::json(json!({"access_token": format!("token-{}", request.number)}))
        })
    };
    for (issuer, later, expected) in [
        (ageless(), 204, (true, 2)),
        (ageless(), 403, (false, 2)),
        (issuer(3600), 204, (false, 1)),
    ] {
        let api = Server::replying([Reply::empty(403), Reply::empty(later)]);
        let result = call(
            &tool(&api, &format!("method: POST, {}", grant(&issuer))),
            json!({}),
        )
        .await;
        assert_eq!(
            (result.is_ok(), issuer.requests().len()),
            expected,
            "{result:?}"
        );
    }
}

#[tokio::test]
async fn a_409_for_a_key_that_is_still_running_is_waited_out_or_leaves_the_write_in_doubt() {
    let (lost, conflict) = (
        || Reply::empty(504),
        |words: &str| Reply::text(words).status(409),
    );
    // The key, the replies, and then the requests that are made and whether a failure is in doubt.
    for (key, replies, requests, is_in_doubt) in [
        (
            "true",
            vec![lost(), conflict(""), Reply::empty(204)],
            3,
            None,
        ),
        ("true", vec![lost(), conflict("")], 3, Some(true)),
        (
            "true",
            vec![lost(), conflict(""), Reply::empty(429)],
            3,
            Some(true),
        ),
        ("true", vec![lost(), Reply::empty(400)], 2, Some(true)),
        (
            "true",
            vec![conflict("idempotency_key_in_use")],
            3,
            Some(true),
        ),
        (
            "'order-{id}'",
            vec![conflict("").header("retry-after", "0")],
            3,
            Some(true),
        ),
        ("true", vec![conflict("the name is taken")], 1, Some(false)),
        (
            "'order-{id}'",
            vec![conflict("the name is taken")],
            1,
            Some(false),
        ),
    ] {
        let server = Server::replying(replies);
        let keys = format!(
            "method: POST, url: BASE, retries: 2, params: {{id: integer}}, idempotency_key: {key}"
        );
        let error = call(&tool(&server, &keys), json!({"id": 1})).await.err();
        let is_marked = error.as_ref().map(|error| error.may_have_been_applied());
        assert_eq!(
            (server.requests().len(), is_marked),
            (requests, is_in_doubt),
            "{error:?}"
        );
        assert_eq!(
            error.map(|error| error.message().contains("may have been applied")),
            is_in_doubt
        );
    }
}

#[tokio::test]
async fn a_token_that_was_refused_stays_a_secret() {
    for status in [200, 400] {
        let issuer = Server::start(|request| {
            Reply::json(json!({"access_token": format!("token-{}", request.number)}))
        });
        let api = Server::replying([
            Reply::empty(403),
            Reply::text("had token-0 and token-1").status(status),
        ]);
        let shown = format!("{:?}", call(&tool(&api, &grant(&issuer)), json!({})).await);
        assert!(shown.contains("had [redacted] and [redacted]"), "{shown}");
    }
}
