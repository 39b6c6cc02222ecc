//! A stream passes the gate as a call does.

use std::sync::{Arc, Mutex};

use futures_util::TryStreamExt;
use serde_json::{Value, json};
use toolwright::{CallInfo, Error, ErrorKind, Hook, Registry, Result, ToolContext, tool};
use toolwright_tests::database::Driver;

use super::tools::{ECHO, EXPORT, Echo, NAMED, Named, NamedRow};
use super::{by_name, numbers, until_error};
use crate::subject::Reach;
use crate::types::AccountId;

/// Writes down what it is told, and denies the bound 13.
#[derive(Default)]
struct Audit(Mutex<Vec<Value>>);

impl Audit {
    fn take(&self) -> Value {
        std::mem::take(&mut *self.0.lock().unwrap()).into()
    }
}

impl Hook for Audit {
    async fn before(&self, call: &CallInfo<'_>) -> Result<()> {
        self.0.lock().unwrap().push("before".into());
        if call.arguments()["below"] == 13 {
            return Err(Error::denied("unlucky"));
        }
        Ok(())
    }

    fn after(&self, _: &CallInfo<'_>, result: Result<&Value, &Error>) {
        let outcome = result.map_or_else(|error| error.kind().as_str().into(), Value::clone);
        self.0.lock().unwrap().push(outcome);
    }
}

#[tokio::test]
async fn hooks_run_once_however_a_stream_ends() {
    let (db, cx) = numbers(Driver::Sqlite, Reach::Url).await;
    let audit = Arc::new(Audit::default());
    db.registry.add_hook(audit.clone());

    drop(EXPORT().below(2).stream(&cx));
    assert_eq!(audit.take(), json!([]));

    let mut rows = EXPORT().below(2).stream(&cx);
    for _ in 0..2 {
        rows.next().await.unwrap().unwrap();
    }
    assert_eq!(audit.take(), json!(["before"]));
    assert!(rows.next().await.is_none());
    drop(rows);
    assert_eq!(
        audit.take(),
        json!([{"rows": [], "truncated": false, "streamed": 2}])
    );

    EXPORT().below(2).stream(&cx).next().await.unwrap().unwrap();
    assert_eq!(audit.take(), json!(["before", "cancelled"]));

    assert_eq!(until_error(EXPORT().below(13).stream(&cx)).await.0, 0);
    assert_eq!(audit.take(), json!(["before", "denied"]));

    assert_eq!(until_error(EXPORT().below(-1).stream(&cx)).await.0, 0);
    assert_eq!(audit.take(), json!([ErrorKind::InvalidArguments.as_str()]));

    let (count, error) = until_error(NAMED().name("a number").stream(&cx)).await;
    assert!(
        count == 256 && error.message().contains("AccountId"),
        "{count}: {error}"
    );
    assert_eq!(audit.take(), json!(["before", "failed"]));
}

#[tokio::test]
async fn a_mock_answers_a_stream() {
    let registry = Registry::new();
    let row = |name| NamedRow {
        n: AccountId(7),
        name,
    };
    registry.mock(NAMED, move |named: Named| Ok(vec![row(named.name)].into()));
    let cx = ToolContext::new().with_registry(&registry);
    let rows: Vec<_> = NAMED()
        .name("seven")
        .stream(&cx)
        .try_collect()
        .await
        .unwrap();
    assert_eq!(rows, [row("seven".into())]);
}

#[tokio::test]
async fn an_argument_named_stream_keeps_its_method() {
    let cx = ToolContext::new().with_registry(&Registry::new());
    let called = ECHO().stream(true).stream_in("x").call(&cx).await.unwrap();
    let node = Echo {
        stream: true,
        stream_in: "x".into(),
    };
    let streamed: Vec<_> = node.stream(&cx).try_collect().await.unwrap();
    assert_eq!(streamed, called.into_vec());
}

/// Makes a stream with a context of its own, and has another task read it.
#[tool]
async fn read_elsewhere(cx: &ToolContext) -> Result<bool> {
    let own = ToolContext::new().with_registry(cx.registry());
    let mut rows = super::tools::SECRETS().stream(&own);
    let first = tokio::spawn(async move { rows.next().await });
    first.await.unwrap().transpose().map(|row| row.is_some())
}

#[tokio::test]
async fn a_model_s_stream_needs_approval() {
    let (db, cx) = numbers(Driver::Sqlite, Reach::Url).await;
    db.registry.register(super::tools::SECRETS);
    db.registry.register(READ_ELSEWHERE);
    assert!(READ_ELSEWHERE().call(&cx).await.unwrap());
    db.fails("read_elsewhere", json!({}), ErrorKind::Denied)
        .await;
    let (count, error) = until_error(by_name(&db, "secrets", json!({}))).await;
    assert_eq!((count, error.kind()), (0, ErrorKind::Denied));
}
