//! `errors: true`: an error's body with the type that the document gives it.

use serde_json::{Value, json};
use toolwright::{Error, Registry, ToolContext};
use toolwright_tests::data::shared;
use toolwright_tests::folder::Folder;
use toolwright_tests::server::{Reply, Server};

use self::tools::payments::{FailureErrorType, Problem};
use self::tools::*;
use super::mistakes::assert_only;
use super::sizes::expanded;
use super::{answering, one_operation, project};

mod tools {
    toolwright::include_tools!("payments");
}

/// A context in which each request gets this reply, and the server that gives it.
fn refusing(status: u16, body: Value) -> (ToolContext, Server) {
    let server = Server::start(move |_| Reply::json(body.clone()).status(status));
    let (registry, address) = (Registry::new(), server.address());
    registry.register_addressing("local", move |_: &str| address);
    (ToolContext::new().with_registry(&registry), server)
}

#[tokio::test]
async fn a_decline_code_is_a_field_and_a_large_part_is_json() {
    let (cx, server) = refusing(
        402,
        json!({"error": {
            "type": "card_error", "decline_code": "insufficient_funds", "attempt": 9_007_199_254_740_993_i64,
            "card": {"last4": "4242"}, "payment": {"f0": "not even an integer"}, "new": 1
        }}),
    );
    let error = CHARGE().amount(5).call(&cx).await.unwrap_err();
    assert_eq!(
        server.requests()[0].json(),
        json!({"amount": 5, "currency": "eur"})
    );
    let typed = ChargeErrorBody::of(&error).unwrap().error;
    assert_eq!(typed.r#type, FailureErrorType::CardError);
    assert_eq!(typed.decline_code.as_deref(), Some("insufficient_funds"));
    assert_eq!(typed.attempt, Some(9_007_199_254_740_993));
    assert_eq!(typed.card.unwrap().last4.as_deref(), Some("4242"));
    assert_eq!(typed.payment, Some(json!({"f0": "not even an integer"})));

    // The type follows the tool under another name, and takes no other tool's error.
    cx.registry().register(toolkit().prefix("eu_").unwrap());
    let by_name = cx
        .registry()
        .call("eu_charge", json!({"amount": 5}), &cx)
        .await;
    assert!(ChargeErrorBody::of(&by_name.unwrap_err()).is_some());
    let other = REFUND().call(&cx).await.unwrap_err();
    assert!(other.body().is_some() && ChargeErrorBody::of(&other).is_none());
    assert_eq!(ChargeErrorBody::of(&Error::failed("no")), None);
}

#[tokio::test]
async fn a_reply_that_does_not_fit_is_still_the_error() {
    let (cx, _server) = refusing(402, json!({"error": "a proxy's words"}));
    let error = CHARGE().amount(5).call(&cx).await.unwrap_err();
    assert_eq!(ChargeErrorBody::of(&error), None);
    assert_eq!(
        (error.status(), error.body()),
        (Some(402), Some(&json!({"error": "a proxy's words"})))
    );
    assert!(error.message().contains("a proxy's words"));
}

#[tokio::test]
async fn the_status_chooses_among_several_schemas() {
    let both = json!({"title": "No", "days": 3});
    let problem = RefundErrorBody::Problem(Problem::new("No"));
    let late = RefundErrorBody::Status409(payments::RefundErrorBody409::new(3));
    let cases = [
        (404, both.clone(), problem.clone()),
        (500, both.clone(), problem),
        (409, both.clone(), late),
        (
            422,
            json!(["a"]),
            RefundErrorBody::Status4Xx(vec!["a".into()]),
        ),
        (422, both.clone(), RefundErrorBody::Other(both.clone())),
        (503, both.clone(), RefundErrorBody::Other(both.clone())),
    ];
    for (status, body, expected) in cases {
        let (cx, _server) = refusing(status, body);
        let error = REFUND().call(&cx).await.unwrap_err();
        assert_eq!(RefundErrorBody::of(&error), Some(expected), "{status}");
    }
    let (cx, _server) = refusing(400, json!("No"));
    let error = PAYOUT().call(&cx).await.unwrap_err();
    assert_eq!(
        PayoutErrorBody::of(&error),
        Some(PayoutErrorBody::String("No".into()))
    );
}

#[test]
fn the_key_needs_an_error_reply_and_without_it_that_is_not_read() {
    let with = |keys: &str, tool: &str| {
        project(
            &one_operation("3.1.0", keys, ""),
            "url: 'http://api.test'",
            tool,
        )
    };
    let sole_default =
        "responses: {default: {content: {application/json: {schema: {properties: {a: {}}}}}}}";
    let no_schema =
        "responses: {204: {}, 404: {description: Gone}, 500: {content: {application/json: {}}}}";
    for keys in [&answering("{type: string}"), sole_default, no_schema] {
        assert_only(
            &with(keys, "operation: x, errors: true"),
            "error",
            "true",
            "no error reply",
        );
    }
    let written = with("", "url: /x, description: X., errors: true");
    assert_only(&written, "error", "errors", "needs an `operation`");

    let broken =
        "responses: {204: {}, 400: {content: {application/json: {schema: {$ref: '#/gone'}}}}}";
    assert_only(
        &with(broken, "operation: x, errors: true"),
        "error",
        "'#/gone",
        "gone",
    );
    assert!(!expanded(&with(broken, "operation: x, errors: false")).contains("ErrorBody"));
}

#[test]
fn an_error_that_holds_itself_in_large_lists_and_unions_is_cut() {
    let fields: Vec<_> = (0..200)
        .map(|n| format!("f{n}: {{type: string}}"))
        .collect();
    let own = "{$ref: '#/components/schemas/E'}";
    let schemas = format!(
        "E: {{oneOf: [{{items: {own}}}, {{additionalProperties: {own}}}, {{properties: {{{}}}}}]}}",
        fields.join(", ")
    );
    let keys = format!(
        "responses: {{204: {{}}, 400: {{content: {{application/json: {{schema: {own}}}}}}}}}"
    );
    let folder = project(
        &one_operation("3.1.0", &keys, &schemas),
        "url: 'http://api.test'",
        "operation: x, errors: true",
    );
    assert!(expanded(&folder).contains("pub enum TErrorBody {"));
}

#[test]
#[ignore = "needs ../shared/data/openapi"]
fn stripes_errors_take_few_lines() {
    let stripe = shared("data/openapi/stripe.yaml");
    let folder = Folder::with(&[(
        "resources.yaml",
        &format!("apis: {{api: {{openapi: {stripe:?}}}}}"),
    )]);
    let tool = "{type: http, name: t, api: api, operation: PostRefunds, only: [amount, charge], fields: [id], errors: true}";
    folder.write("tools.yaml", format!("tools: [{tool}]"));
    let code = expanded(&folder);
    assert!(code.contains("pub decline_code: Option<String>"));
    assert!(code.lines().count() < 1000, "{}", code.lines().count());
}
