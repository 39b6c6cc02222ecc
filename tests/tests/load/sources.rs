//! The source builders.

use std::time::Duration;

use serde_json::{Value, json};
use toolwright::{
    ErrorKind, HttpToolSource, NativeToolSource, Registry, SqlToolSource, ToolContext,
    VectorToolSource, tool,
};
use toolwright_tests::server::{Reply, Server};

use crate::format_file;

fn orders(name: &str, sql: &str) -> SqlToolSource {
    let source = SqlToolSource::new(name, sql).url("sqlite::memory:");
    source
        .schema(format_file("shop/schema.sql"))
        .seed(format_file("shop/seed.sql"))
}

#[tokio::test]
async fn an_http_source_sends_what_its_keys_say() {
    let server = Server::start(|request| Reply::json(json!({"ok": true, "got": request.json()})));
    let source = HttpToolSource::new("note", format!("{}/users/{{id}}", server.url()))
        .method("post")
        .param("id", "integer")
        .param(
            "loud",
            json!({"type": "boolean", "default": false, "in": "query"}),
        )
        .header("X-User", "{id}")
        .body(json!({"text": "Dear {name}"}))
        .success_condition("ok")
        .response_path("got.text")
        .output("string")
        .timeout(Duration::from_secs(60));
    let registry = Registry::new();
    registry.register(source).unwrap();
    let reply = registry
        .call(
            "note",
            json!({"id": 7, "name": "\"Ada\""}),
            &ToolContext::new(),
        )
        .await
        .unwrap();
    let request = &server.requests()[0];
    assert_eq!(
        (reply, &*request.target, request.header("x-user")),
        (json!("Dear \"Ada\""), "/users/7?loud=false", Some("7"))
    );
}

#[tokio::test]
async fn a_sql_source_is_typed_by_its_schema_or_its_resources() {
    let sql = "SELECT status FROM orders WHERE user_id = :user ORDER BY id";
    let named = SqlToolSource::new("statuses", sql)
        .datasource("shop")
        .resources(format_file("resources-1.yaml"));
    for source in [orders("statuses", sql), named] {
        let registry = Registry::new();
        registry.register(source.row_limit(1)).unwrap();
        assert_eq!(registry.list_as_code(), "STATUSES(user: i64)");
        let rows = registry
            .call("statuses", json!({"user": 7}), &ToolContext::new())
            .await
            .unwrap();
        assert_eq!(
            rows,
            json!({"rows": [{"status": "paid"}], "truncated": true})
        );
    }
}

#[tokio::test]
async fn a_success_condition_applies_to_a_statement_s_result() {
    let source = orders(
        "cancel",
        "UPDATE orders SET status = 'cancelled' WHERE id = :id",
    );
    let (registry, cx) = (Registry::new(), ToolContext::new());
    registry
        .register(
            source
                .success_condition("rows_affected")
                .error_message("no such order"),
        )
        .unwrap();
    assert_eq!(
        registry
            .call("cancel", json!({"id": 1}), &cx)
            .await
            .unwrap(),
        json!({"rows_affected": 1})
    );
    assert!(
        registry
            .call("cancel", json!({"id": 9}), &cx)
            .await
            .unwrap_err()
            .message()
            .contains("no such order")
    );
}

#[test]
fn a_source_may_name_what_is_registered_later() {
    let search = VectorToolSource::new("search", "kb")
        .k(2)
        .search_type("mmr")
        .filter("lang", "{lang}");
    assert_eq!(
        search.build().unwrap().to_string(),
        "SEARCH(query: String, k: i64 = 2, lang: String)"
    );
    let count = SqlToolSource::new("count", "SELECT count(*) FROM t")
        .description("Counts.")
        .datasource("later");
    assert_eq!(count.clone().build().unwrap().name(), "count");
    assert!(
        count
            .strict(true)
            .build()
            .unwrap_err()
            .to_string()
            .contains("is not checked")
    );
}

/// Doubles a number.
#[tool]
fn double(number: i64) -> i64 {
    number * 2
}

#[tokio::test]
async fn a_native_source_runs_a_tool_function_or_a_closure() {
    let (registry, cx) = (
        Registry::new(),
        ToolContext::new().with_baggage("tenant", "acme"),
    );
    registry
        .register(NativeToolSource::new("twice", "crate::sources", "double"))
        .unwrap();
    assert_eq!(
        registry
            .call("twice", json!({"number": 4}), &cx)
            .await
            .unwrap(),
        8
    );

    let echo = NativeToolSource::from_fn("echo", |arguments: Value, _| async { Ok(arguments) });
    registry
        .register(
            echo.param("n", "int")
                .param("tenant", json!({"from": "baggage.tenant"})),
        )
        .unwrap();
    assert_eq!(
        registry.call("echo", json!({"n": "5"}), &cx).await.unwrap(),
        json!({"n": 5, "tenant": "acme"})
    );
    assert_eq!(
        registry
            .call("echo", json!({}), &cx)
            .await
            .unwrap_err()
            .kind(),
        ErrorKind::InvalidArguments
    );
}

#[test]
fn a_source_meets_the_checks_of_the_yaml() {
    let resources = format_file("resources-1.yaml");
    let cases = [
        (
            HttpToolSource::new("get user", "https://a.test/").build(),
            "a tool's name cannot hold ' '",
        ),
        (
            HttpToolSource::new("t", "https://a.test/{id").build(),
            "no closing `}`",
        ),
        (
            HttpToolSource::new("t", "https://a.test/")
                .timeout(Duration::ZERO)
                .build(),
            "`timeout` must be",
        ),
        (
            orders("t", "SELECT stauts FROM orders").build(),
            "did you mean `status`?",
        ),
        (
            orders("t", "SELECT 1").resources(&resources).build(),
            "not both",
        ),
        (
            SqlToolSource::new("t", "SELECT 1").build(),
            "needs `datasource` or `url`",
        ),
        (
            VectorToolSource::new("t", "hlep")
                .resources(&resources)
                .build(),
            "did you mean `help`?",
        ),
        (VectorToolSource::new("t", "kb").k(0).build(), "`k` must be"),
        (
            NativeToolSource::new("t", "crate::sources", "triple").build(),
            "no #[tool] function `triple`",
        ),
    ];
    for (built, cause) in cases {
        let error = built.unwrap_err().to_string();
        assert!(error.contains(cause), "{error}");
    }
}

#[test]
fn no_secret_of_a_source_is_shown() {
    let source = HttpToolSource::new("t", "https://me:hunter2@a.test/")
        .header("Authorization", "Bearer hunter2");
    let shown = format!(
        "{source:?} {:?}",
        source.clone().strict(true).build().unwrap_err()
    );
    assert!(
        shown.contains("Authorization") && !shown.contains("hunter2"),
        "{shown}"
    );
}

/// Does nothing.
#[tool]
fn idle() {}

#[test]
fn a_native_entry_can_declare_its_function_read_only() {
    let source = NativeToolSource::new("rest", module_path!(), "idle");
    assert!(!source.clone().build().unwrap().is_read_only());
    assert!(source.read_only(true).build().unwrap().is_read_only());
}
