//! The warning about a schema that is too large: whom it blames, and whether its advice works as it is printed.

use serde_json::{Value, json};
use toolwright_tests::data::shared;
use toolwright_tests::folder::{Folder, run};
use toolwright_tests::server::{Reply, Server};
use toolwright_tests::toolwright;

use super::mistakes::{assert_only, validate};
use super::{answering, loaded, one_operation, project};
use crate::call;

/// The Rust that a build generates.
pub(super) fn expanded(folder: &Folder) -> String {
    let ran = run(toolwright!(folder, "tools", "expand"));
    assert_eq!(ran.code, 0, "{}", ran.stderr);
    ran.stdout
}

/// The key and its list that the warning of `folder` advises.
fn advice(folder: &Folder) -> String {
    let said = validate(folder).stderr;
    let (_, rest) = said
        .split_once("as in `")
        .unwrap_or_else(|| panic!("{said}"));
    rest.split('`').next().unwrap().to_owned()
}

#[track_caller]
fn assert_silent(folder: &Folder) {
    let ran = validate(folder);
    assert!(ran.code == 0 && !ran.stderr.contains("warning"), "{ran:?}");
}

const BIG: &str = "{$ref: '#/components/schemas/Big'}";

fn with_big_schema(url: &str, operation: &str, tool: &str) -> Folder {
    let fields: Vec<_> = (0..200)
        .map(|n| format!("field_{n}: {{type: string}}"))
        .collect();
    let schemas = format!(
        "Big: {{properties: {{{}, id: {{type: string}}}}}}",
        fields.join(", ")
    );
    project(
        &one_operation("3.1.0", operation, &schemas),
        &format!("url: '{url}'"),
        &format!("operation: x, {tool}"),
    )
}

/// A refund's `charge` is an id, or an object if it was expanded.
async fn assert_decodes_both(server: &Server, folder: &Folder) {
    let registry = loaded(folder);
    for expected in [json!("ch_1"), json!({"id": "ch_1"})] {
        let refund = call(&registry, json!({})).await.unwrap();
        assert_eq!(refund, json!({"id": "re_1", "charge": expected}));
    }
    assert_eq!(server.requests().len(), 2);
}

fn refunds() -> Server {
    let refund = |charge: Value| {
        Reply::json(json!({"id": "re_1", "object": "refund", "amount": 5, "charge": charge}))
    };
    Server::replying(
        [
            json!("ch_1"),
            json!({"id": "ch_1", "object": "charge", "paid": true}),
        ]
        .map(refund),
    )
}

#[tokio::test]
async fn the_field_to_blame_is_named_with_the_dotted_form_that_mends_it() {
    let server = refunds();
    let reply = answering(&format!(
        "{{properties: {{id: {{type: string}}, charge: {{anyOf: [{{type: string}}, {BIG}]}}}}}}"
    ));
    let before = with_big_schema(&server.url(), &reply, "fields: [id, charge]");
    assert_only(&before, "warning", "charge]", "because of `charge`");
    assert_eq!(advice(&before), "fields: [id, charge.id]");
    let after = with_big_schema(&server.url(), &reply, &advice(&before));
    assert_silent(&after);
    assert!(expanded(&before).contains("field_7") && !expanded(&after).contains("field_7"));
    assert_decodes_both(&server, &after).await;
}

#[test]
fn the_advice_leads_through_lists_maps_and_wrappers_and_spares_small_fields() {
    let reply = answering(&format!(
        "{{items: {{properties: {{small: {{properties: {{a: {{type: string}}}}}}, by_id: {{additionalProperties: {BIG}}}, \
         page: {{properties: {{data: {{items: {BIG}}}}}}}, 'a b': {{properties: {{c: {BIG}}}}}}}}}}}"
    ));
    let with = |fields: &str| with_big_schema("http://api.test", &reply, fields);
    let advised = advice(&with("fields: [small, by_id, page, a b.c]"));
    assert_eq!(
        advised,
        r#"fields: [small, "by_id.*.id", page.data.id, "a b.c.id"]"#
    );
    assert_silent(&with(&advised));
    assert_only(
        &with(""),
        "warning",
        "x,",
        "name what it needs under `fields`",
    );
}

#[test]
fn large_parameters_are_named_with_the_list_that_leaves_them_out() {
    let with = |required: &str, tool: &str| {
        let properties = format!(
            "amount: {{type: integer}}, payee: {BIG}, tag: {{properties: {{a: {{type: string}}}}}}"
        );
        let schema = format!("{{required: [{required}], properties: {{{properties}}}}}");
        let operation =
            format!("requestBody: {{content: {{application/json: {{schema: {schema}}}}}}}");
        with_big_schema("http://api.test", &operation, tool)
    };
    assert_only(
        &with("amount", ""),
        "warning",
        "x,",
        "parameters, which is over 4096 bytes because of `payee`",
    );
    assert_eq!(advice(&with("amount", "")), "only: [amount, tag]");
    assert_silent(&with("amount", "only: [amount, tag]"));
    assert_only(
        &with("payee", ""),
        "warning",
        "x,",
        "cannot leave out `payee`, so narrow",
    );
    assert_silent(&with(
        "payee",
        "params: {payee: {properties: {id: string}}}",
    ));
}

#[tokio::test]
#[ignore = "needs ../shared/data/openapi"]
async fn the_advice_shrinks_tools_of_stripe() {
    let (server, stripe) = (refunds(), shared("data/openapi/stripe.yaml"));
    let with = |keys: &str| {
        Folder::with(&[
            (
                "resources.yaml",
                &format!(
                    "apis: {{api: {{openapi: {stripe:?}, url: '{}'}}}}",
                    server.url()
                ),
            ),
            (
                "tools.yaml",
                &format!("tools: [{{type: http, name: t, api: api, {keys}}}]"),
            ),
        ])
    };
    let advised = advice(&with("operation: PostRefunds, fields: [id, charge]"));
    assert_eq!(advised, "fields: [id, charge.id]");
    let after = with(&format!("operation: PostRefunds, {advised}"));
    assert!(expanded(&after).lines().count() < 1000);
    assert_decodes_both(&server, &after).await;

    let keys = "operation: PostPaymentIntents, fields: [id]";
    assert_silent(&with(&format!("{keys}, {}", advice(&with(keys)))));
}
