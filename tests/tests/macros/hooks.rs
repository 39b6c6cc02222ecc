//! Hooks see every call, however it is made and however it ends.

use std::sync::{Arc, Mutex};

use futures_util::FutureExt;
use serde_json::{Value, json};
use toolwright::{CallInfo, Error, ErrorKind, Hook, Registry, Result, ToolContext, tool, tools_in};

use crate::registry_of;

#[tool]
fn pay(amount: i64) -> i64 {
    assert!(amount <= 100, "the hook should have denied this");
    amount
}

#[tool]
async fn pay_twice(cx: &ToolContext, amount: i64) -> Result<i64> {
    PAY().amount(amount * 2).call(cx).await
}

#[tool]
async fn stall() {
    std::future::pending::<()>().await;
}

#[derive(Default)]
struct Audit(Mutex<Vec<String>>);

impl Hook for Audit {
    async fn before(&self, call: &CallInfo<'_>) -> Result<()> {
        if call.arguments()["amount"].as_i64() > Some(100) {
            Err(Error::denied("too much"))
        } else {
            Ok(())
        }
    }

    fn after(&self, call: &CallInfo<'_>, result: Result<&Value, &Error>) {
        let result = result.map_or_else(|error| error.kind().as_str().to_owned(), Value::to_string);
        self.0.lock().unwrap().push(format!(
            "{} {} {result}",
            call.tool().name(),
            call.arguments()
        ));
    }
}

fn audited() -> (Registry, Arc<Audit>) {
    let (registry, audit) = (registry_of(tools_in!(self)), Arc::<Audit>::default());
    registry.add_hook(audit.clone());
    (registry, audit)
}

#[tokio::test]
async fn a_hook_sees_and_can_deny_typed_calls_calls_by_name_and_calls_within_calls() {
    let (registry, audit) = audited();
    let (plain, bound) = (
        ToolContext::new(),
        ToolContext::new().with_registry(&registry),
    );
    assert_eq!(PAY().amount(5).call(&bound).await.unwrap(), 5);
    assert_eq!(
        PAY().amount(500).call(&bound).await.unwrap_err().kind(),
        ErrorKind::Denied
    );
    for (name, amount) in [
        ("pay", json!("500")),
        ("pay", json!("x")),
        ("pay_twice", json!(60)),
    ] {
        assert!(
            registry
                .call(name, json!({"amount": amount}), &plain)
                .await
                .is_err()
        );
    }
    assert!(STALL().call(&bound).now_or_never().is_none());
    let expected = [
        r#"pay {"amount":5} 5"#,
        r#"pay {"amount":500} denied"#,
        r#"pay {"amount":500} denied"#,
        r#"pay {"amount":"x"} invalid_arguments"#,
        r#"pay {"amount":120} denied"#,
        r#"pay_twice {"amount":60} denied"#,
        "stall {} cancelled",
    ];
    assert_eq!(*audit.0.lock().unwrap(), expected);
}

struct Faulty;

impl Hook for Faulty {
    fn after(&self, _: &CallInfo<'_>, _: Result<&Value, &Error>) {
        panic!("the audit log is full");
    }
}

#[tokio::test]
async fn a_hook_that_panics_afterwards_does_not_hide_that_the_call_happened() {
    let registry = registry_of(PAY);
    registry.add_hook(Faulty);
    assert_eq!(
        registry
            .call("pay", json!({"amount": 1}), &ToolContext::new())
            .await
            .unwrap(),
        1
    );
}

#[tokio::test]
async fn each_call_is_a_span_that_holds_no_credential() {
    let log = tempfile::NamedTempFile::new().unwrap();
    let closes = tracing_subscriber::fmt::format::FmtSpan::CLOSE;
    let subscriber = tracing_subscriber::fmt()
        .with_ansi(false)
        .with_span_events(closes)
        .with_writer(log.reopen().unwrap())
        .finish();
    // Global, since a call site's interest is cached across the threads of the other tests.
    tracing::subscriber::set_global_default(subscriber).unwrap();
    let cx = ToolContext::new().with_trace_id("t-77").with_auth("s3cret");
    PAY().amount(1).call(&cx).await.unwrap();
    let log = std::fs::read_to_string(log.path()).unwrap();
    assert!(
        log.contains(r#"tool{name="pay" caller="other" trace_id="t-77"}"#)
            && !log.contains("s3cret"),
        "{log}"
    );
}
