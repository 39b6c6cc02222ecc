//! What `#[tool]` makes of a signature and its doc comment.

use std::thread::{self, ThreadId};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::json;
use toolwright::{Auth, ErrorKind, ToolContext, tool};

use crate::{call, registry_of, tool_of};

/// Generated code must not pick these up.
#[allow(dead_code)]
struct Result;
#[allow(dead_code)]
struct Box;

#[derive(Clone, Debug, Deserialize, JsonSchema, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
enum Unit {
    /// Metres.
    Metric,
    /// Feet.
    Imperial,
}

#[derive(Debug, JsonSchema, PartialEq, Serialize)]
struct Report {
    line: String,
    days: Option<u8>,
}

/// Reports the weather.
///
/// It is never wrong.
///
/// # Arguments
///
/// * `days` - how far ahead: at most a week,
///   counted from today
#[tool(tags = ["weather"], read_only)]
fn forecast(
    /// The city: its English name.
    ///
    /// Not a region.
    city: &str,
    days: Option<u8>,
    #[tool(default = Unit::Metric)] unit: &Unit,
    #[tool(default = "en")] language: &str,
) -> Report {
    Report {
        line: format!("{city} {unit:?} {language}"),
        days,
    }
}

#[test]
fn the_schemas_come_from_the_signature_and_the_comments() {
    let tool = tool_of(FORECAST);
    assert_eq!(
        tool.description(),
        "Reports the weather.\n\nIt is never wrong."
    );
    assert_eq!(
        (tool.tags(), tool.is_read_only()),
        (&["weather".to_owned()][..], true)
    );
    let days = "how far ahead: at most a week,\ncounted from today";
    let input = json!({
        "type": "object",
        "properties": {
            "city": {"type": "string", "description": "The city: its English name.\n\nNot a region."},
            "days": {"type": "integer", "description": days, "minimum": 0, "maximum": 255},
            "unit": {"type": "string", "enum": ["metric", "imperial"], "default": "metric"},
            "language": {"type": "string", "default": "en"},
        },
        "required": ["city"],
    });
    assert_eq!(tool.input_schema(), input);
    assert_eq!(
        tool.output_schema().unwrap()["properties"]["days"]["type"],
        json!(["integer", "null"])
    );
}

#[tokio::test]
async fn the_function_the_placeholder_and_the_name_give_one_result() {
    let direct = forecast("Oslo", Some(2), &Unit::Metric, "en");
    assert_eq!(
        FORECAST()
            .days(2)
            .city("Oslo")
            .call(&ToolContext::new())
            .await
            .unwrap(),
        direct
    );
    assert_eq!(
        call(FORECAST, json!({"city": "Oslo", "days": 2}))
            .await
            .unwrap(),
        json!(direct)
    );

    let city = String::from("Rome");
    let typed = FORECAST()
        .city(&city)
        .days(None)
        .unit(Unit::Imperial)
        .language("it");
    assert_eq!(
        typed.call(&ToolContext::new()).await.unwrap().line,
        "Rome Imperial it"
    );
}

#[tool]
fn nothing() {}

#[tokio::test]
async fn a_tool_without_parameters_has_an_object_schema_and_takes_absent_arguments() {
    assert_eq!(
        tool_of(NOTHING).input_schema(),
        json!({"type": "object", "properties": {}})
    );
    assert_eq!(call(NOTHING, json!(null)).await.unwrap(), json!(null));
}

type Outcome<T> = std::result::Result<T, String>;

#[tool]
async fn halve(n: i64) -> anyhow::Result<i64> {
    tokio::task::yield_now().await;
    anyhow::ensure!(
        n % 2 == 0,
        anyhow::anyhow!("{n} is odd").context("cannot halve")
    );
    Ok(n / 2)
}

#[tool]
fn first(words: &[String]) -> Outcome<String> {
    words.first().cloned().ok_or_else(|| "no words".to_owned())
}

#[tool]
fn missing() -> toolwright::Result<i64> {
    Err(toolwright::Error::not_found("no such thing"))
}

#[tokio::test]
async fn any_alias_of_result_is_unwrapped() {
    let cx = ToolContext::new();
    let half: i64 = HALVE().n(8).call(&cx).await.unwrap();
    assert_eq!(half, 4);
    assert_eq!(
        tool_of(HALVE).output_schema(),
        Some(json!({"type": "integer"}))
    );
    assert_eq!(
        HALVE().n(3).call(&cx).await.unwrap_err().to_string(),
        "tool `halve`: cannot halve: 3 is odd"
    );
    assert_eq!(FIRST().words(["a", "b"]).call(&cx).await.unwrap(), "a");
    assert_eq!(
        call(FIRST, json!({"words": []})).await.unwrap_err().kind(),
        ErrorKind::Failed
    );
    assert_eq!(
        call(MISSING, json!({})).await.unwrap_err().kind(),
        ErrorKind::NotFound
    );
}

#[tool]
fn whoami(cx: &ToolContext, auth: &Auth, fail: bool) -> Outcome<String> {
    if fail {
        Err(format!("rejected {}", auth.expose()))
    } else {
        Ok(format!("{:?}", cx.trace_id()))
    }
}

#[tokio::test]
async fn the_context_is_injected_and_its_credential_never_shown() {
    let registry = registry_of(WHOAMI);
    assert_eq!(registry.list_as_code(), "WHOAMI(fail: bool)");
    let cx = ToolContext::from_globals(json!({"trace_id": "t1", "auth_context": "Bearer s3cret"}))
        .unwrap();
    assert_eq!(
        registry
            .call("whoami", json!({"fail": false}), &cx)
            .await
            .unwrap(),
        "Some(\"t1\")"
    );

    let error = registry
        .call("whoami", json!({"fail": true}), &cx)
        .await
        .unwrap_err();
    assert_eq!(error.message(), "rejected [redacted]");
    assert!(!format!("{cx:?}").contains("s3cret"));
    assert_eq!(
        call(WHOAMI, json!({"fail": false}))
            .await
            .unwrap_err()
            .kind(),
        ErrorKind::Denied
    );
}

fn here() -> String {
    format!("{:?}", thread::current().id())
}

#[tool]
fn pooled() -> String {
    here()
}

#[tool(inline)]
fn in_place() -> String {
    here()
}

#[tokio::test]
async fn by_name_a_sync_function_leaves_the_executor_unless_it_is_inline() {
    let executor: ThreadId = thread::current().id();
    assert_ne!(
        call(POOLED, json!({})).await.unwrap(),
        format!("{executor:?}")
    );
    assert_eq!(
        call(IN_PLACE, json!({})).await.unwrap(),
        format!("{executor:?}")
    );
}

#[tool(name = "wait-forever", timeout = 0.02)]
async fn hang() {
    std::future::pending::<()>().await;
}

#[tool]
fn explode(reason: &str) {
    panic!("{reason}");
}

#[tokio::test]
async fn a_hang_and_a_panic_are_errors() {
    let cx = ToolContext::new();
    assert_eq!(
        WAIT_FOREVER().call(&cx).await.unwrap_err().kind(),
        ErrorKind::Timeout
    );
    assert_eq!(
        call(WAIT_FOREVER, json!({})).await.unwrap_err().kind(),
        ErrorKind::Timeout
    );
    assert_eq!(
        EXPLODE()
            .reason("boom")
            .call(&cx)
            .await
            .unwrap_err()
            .message(),
        "panicked: boom; a write that it made may have been applied"
    );
    assert_eq!(
        call(EXPLODE, json!({"reason": "boom"}))
            .await
            .unwrap_err()
            .message(),
        "panicked: boom; a write that it made may have been applied"
    );
}

#[tool]
fn awkward(
    r#type: &str,
    call: i64,
    value: Option<&str>,
    cx: bool,
    _ignored: u8,
    城市: &str,
) -> String {
    format!("{type} {call} {value:?} {cx} {城市}")
}

#[tokio::test]
async fn awkward_names_work() {
    let typed = AWKWARD()
        .r#type("t")
        .call_(1)
        .value("v")
        .cx(true)
        .ignored(0)
        .城市("北京");
    let arguments =
        json!({"type": "t", "call": 1, "value": "v", "cx": true, "ignored": 0, "城市": "北京"});
    assert_eq!(
        typed.call(&ToolContext::new()).await.unwrap(),
        "t 1 Some(\"v\") true 北京"
    );
    assert_eq!(
        call(AWKWARD, arguments).await.unwrap(),
        "t 1 Some(\"v\") true 北京"
    );
}

#[tokio::test]
async fn a_tool_can_be_declared_inside_a_function() {
    #[derive(Deserialize, JsonSchema)]
    struct Local(i64);

    #[derive(Serialize)]
    struct NoSchema(i64);

    #[tool]
    fn inner(local: &Local) -> NoSchema {
        NoSchema(local.0)
    }
    assert_eq!(call(INNER, json!({"local": 3})).await.unwrap(), 3);
    assert_eq!(tool_of(INNER).output_schema(), None);
}

#[tokio::test]
async fn an_error_keeps_its_kind_inside_anyhow_s() {
    #[tool]
    fn find(has_context: bool) -> anyhow::Result<i64> {
        let error = anyhow::Error::from(toolwright::Error::not_found("no user"));
        Err(if has_context {
            error.context("cannot greet")
        } else {
            error
        })
    }
    for (has_context, message) in [(false, "no user"), (true, "cannot greet: no user")] {
        let error = FIND()
            .has_context(has_context)
            .call(&ToolContext::new())
            .await
            .unwrap_err();
        assert_eq!(
            (json!(error.kind()), error.message()),
            (json!("not_found"), message)
        );
    }
}

#[tokio::test]
async fn the_lengths_and_bounds_of_a_schema_are_enforced() {
    #[derive(serde::Deserialize, serde::Serialize, schemars::JsonSchema)]
    struct Form {
        #[schemars(length(min = 2, max = 3))]
        code: String,
        #[schemars(length(min = 1, max = 2))]
        ids: Vec<i64>,
        #[schemars(extend("exclusiveMinimum" = 0, "exclusiveMaximum" = 1))]
        rate: f64,
    }
    #[tool]
    fn submit(form: Form) -> Form {
        form
    }
    let (registry, cx) = (crate::registry_of(SUBMIT), ToolContext::new());
    let call =
        async |form: &serde_json::Value| registry.call("submit", json!({"form": form}), &cx).await;
    let form = json!({"code": "城市城", "ids": [1, 2], "rate": 0.5});
    assert_eq!(call(&form).await.unwrap(), form);
    for (form, faults) in [
        (
            json!({"code": "a", "ids": [], "rate": 0}),
            ["at least 2 characters", "at least 1 items", "above 0"],
        ),
        (
            json!({"code": "abcd", "ids": [1, 2, 3], "rate": 1}),
            ["at most 3 characters", "at most 2 items", "below 1"],
        ),
    ] {
        let error = call(&form).await.unwrap_err();
        assert!(
            faults.iter().all(|fault| error.message().contains(fault)),
            "{error}"
        );
    }
}

#[tokio::test]
async fn the_text_above_a_function_does_not_decide_whether_it_is_free() {
    #[rustfmt::skip]
    mod laid_out_by_hand {
    /*
    impl Calculator {
        */
        #[toolwright::tool]
        pub fn double(n: i64) -> i64 { n * 2 }
    }

    let doubled = call(laid_out_by_hand::DOUBLE, json!({"n": 2})).await;
    assert_eq!(doubled.unwrap(), 4);
}
