//! The library leaves what a process has only one of to the application.
//!
//! Each test changes such a thing as an application would, so it runs itself again in a process of its own.

use std::process::Command;

use jsonwebtoken::crypto::{CryptoProvider, aws_lc, rust_crypto};
use jsonwebtoken::{DecodingKey, EncodingKey, Header, Validation};
use opentelemetry::global;
use opentelemetry::trace::{Span, Tracer};
use serde_json::{Value, json};
use tokio_rustls::rustls;
use toolwright::server::HttpOptions;
use toolwright::{Registry, mcp};
use toolwright_tests::folder::run;
use toolwright_tests::server::{Reply, Server};

use crate::oauth::{AUDIENCE, OwnIssuer};
use crate::peer::{post, request};

/// Set only in a test's own process.
const CASE: &str = "TEST_GUEST_CASE";

#[track_caller]
fn run_in_own_process(test: &str, variables: &[(&str, &str)]) {
    let mut command = Command::new(std::env::current_exe().unwrap());
    let ran = run(command.arg(test).envs(variables.iter().copied()));
    assert!(
        ran.code == 0 && ran.stdout.contains(" 1 passed"),
        "{variables:?}: {}",
        ran.stdout
    );
}

/// Signs a token with the process's provider, and reads it back.
fn application_signs() {
    let secret = [7; 32];
    let claims = json!({"sub": "a", "exp": jsonwebtoken::get_current_timestamp() + 600});
    let key = EncodingKey::from_secret(&secret).unwrap();
    let token = jsonwebtoken::encode(&Header::default(), &claims, &key).unwrap();
    let key = DecodingKey::from_secret(&secret).unwrap();
    let decoded = jsonwebtoken::decode::<Value>(token, &key, &Validation::default()).unwrap();
    assert_eq!(decoded.claims, claims);
}

/// Serves in this process, and sees that a good token gets in and one with another key's signature does not.
async fn toolwright_checks_tokens() {
    let issuer = OwnIssuer::start();
    let bad = issuer.rotate("a")(json!({}));
    let good = issuer.rotate("a")(json!({}));
    let listener = HttpOptions::new()
        .oauth(&issuer.server.url(), AUDIENCE)
        .unwrap()
        .bind_until("127.0.0.1:0", std::future::pending())
        .await
        .unwrap();
    let url = format!("http://{}/mcp", listener.address());
    tokio::spawn(mcp::Server::new(&Registry::new()).serve_http(listener));
    for (token, expected) in [(good, 200), (bad, 401)] {
        let list = post(&url, &request(1, "tools/list", json!({})));
        let reply = list.bearer_auth(token).send().await.unwrap();
        assert_eq!(reply.status(), expected);
    }
}

#[tokio::test]
async fn an_application_signs_under_either_provider_before_and_after_tokens_are_checked() {
    let Ok(case) = std::env::var(CASE) else {
        for provider in ["rust_crypto", "aws_lc_rs"] {
            for order in ["first", "last"] {
                run_in_own_process(
                    "an_application_signs_under_either_provider",
                    &[(CASE, &format!("{provider} {order}"))],
                );
            }
        }
        return;
    };
    let (provider, order) = case.split_once(' ').unwrap();
    let provider = match provider {
        "rust_crypto" => &rust_crypto::DEFAULT_PROVIDER,
        _ => &aws_lc::DEFAULT_PROVIDER,
    };

    if order == "last" {
        toolwright_checks_tokens().await;
        assert!(CryptoProvider::try_get_default().is_none());
    }
    provider.install_default().unwrap();
    application_signs();
    toolwright_checks_tokens().await;
    application_signs();

    // Fetching the issuer's keys has set up our HTTP client, with its TLS.
    assert!(rustls::crypto::CryptoProvider::get_default().is_none());
}

#[test]
fn exporting_our_telemetry_leaves_the_global_tracer_alone() {
    if std::env::var_os(CASE).is_none() {
        let collector = Server::start(|_| Reply::empty(200));
        return run_in_own_process(
            "exporting_our_telemetry_leaves_the_global_tracer_alone",
            &[
                (CASE, "exporting"),
                ("OTEL_EXPORTER_OTLP_ENDPOINT", &collector.url()),
            ],
        );
    }
    let _telemetry = toolwright::telemetry::from_env().unwrap();
    let span = global::tracer("application").start("its own work");
    assert!(!span.is_recording());
}
