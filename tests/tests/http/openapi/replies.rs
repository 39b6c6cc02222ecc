//! What a reply may be, and what of it a model is shown.

use serde_json::{Value, json};
use toolwright::ErrorKind::Failed;
use toolwright_tests::server::{Reply, Server};

use super::{DOCUMENT, answering, loaded, one_operation, project};
use crate::{assert_fails, call};

async fn result(document: &str, api: &str, tool: &str, reply: Value) -> toolwright::Result<Value> {
    let server = Server::replying([Reply::json(reply)]);
    let registry = loaded(&project(
        document,
        &format!("url: '{}', {api}", server.url()),
        tool,
    ));
    call(
        &registry,
        if tool.contains("issues") {
            json!({"id": 1})
        } else {
            json!({})
        },
    )
    .await
}

#[tokio::test]
async fn a_reply_may_outgrow_its_document() {
    let reply = json!({"id": 1, "title": "t", "state": "new", "labels": null, "user": null, "more": 1, "event": {"kind": "z"}});
    let expected =
        json!({"id": 1, "title": "t", "state": "new", "labels": [], "event": {"kind": "z"}});
    assert_eq!(
        result(DOCUMENT, "", "operation: issues/get", reply)
            .await
            .unwrap(),
        expected
    );
}

#[tokio::test]
async fn an_override_mends_what_a_document_gets_wrong() {
    let reply = json!({"id": "x1", "title": null, "labels": [], "more": 1});
    let unmended = result(DOCUMENT, "", "operation: issues/get", reply.clone()).await;
    assert_fails(
        unmended,
        Failed,
        "`title` must be a string, not null; `state` is missing",
    );
    let overrides = "overrides: {Issue.id: string, Issue.title: {nullable: true}, Issue.state: {required: false}, \
        Issue: {properties: {more: {type: integer}}}}";
    assert_eq!(
        result(DOCUMENT, overrides, "operation: issues/get", reply.clone())
            .await
            .unwrap(),
        reply
    );
}

#[tokio::test]
async fn null_has_several_spellings() {
    let spellings = [
        "{type: string, nullable: true}",
        "{type: string, x-nullable: true}",
        "{type: [string, 'null']}",
        "{anyOf: [{type: string}, {type: 'null'}]}",
        "{enum: [a, null]}",
        "{allOf: [{$ref: '#/components/schemas/S'}], nullable: true}",
    ];
    for schema in spellings {
        let document = one_operation(
            "3.1.0",
            &answering(&format!("{{required: [a], properties: {{a: {schema}}}}}")),
            "S: {type: string}",
        );
        assert_eq!(
            result(&document, "", "operation: x", json!({"a": null}))
                .await
                .unwrap(),
            json!({"a": null})
        );
        assert_fails(
            result(&document, "", "operation: x", json!({"a": []})).await,
            Failed,
            "not an array",
        );
    }
}

#[tokio::test]
async fn of_variants_that_overlap_the_fullest_is_taken() {
    let schemas = "A: {properties: {id: {type: integer}}}, B: {properties: {id: {type: integer}, more: {type: string}}}, \
        Tree: {oneOf: [{type: integer}, {type: array, items: {$ref: '#/components/schemas/Tree'}}]}";
    let union = "{oneOf: [{$ref: '#/components/schemas/A'}, {$ref: '#/components/schemas/B'}, {$ref: '#/components/schemas/Tree'}]}";
    let document = one_operation("3.0.0", &answering(union), schemas);
    let deep = (0..100).fold(json!(1), |inner, _| json!([inner, 2]));
    for reply in [json!({"id": 1, "more": "m"}), json!({"id": 1}), deep] {
        assert_eq!(
            result(&document, "", "operation: x", reply.clone())
                .await
                .unwrap(),
            reply
        );
    }
    let picked = result(
        &document,
        "",
        "operation: x, fields: [more]",
        json!({"id": 1, "more": "m"}),
    )
    .await;
    assert_eq!(picked.unwrap(), json!({"more": "m"}));
}

#[tokio::test]
async fn a_path_has_the_type_of_what_it_leads_to() {
    let reply = json!({"id": 1, "labels": [{"name": "a", "x": 1}]});
    for (path, expected) in [
        ("user.login", Value::Null),
        ("'labels[*].name'", json!(["a"])),
        ("labels.0", json!({"name": "a"})),
    ] {
        let tool = format!("operation: issues/get, response_path: {path}");
        assert_eq!(
            result(DOCUMENT, "", &tool, reply.clone()).await.unwrap(),
            expected
        );
    }
}

#[test]
fn a_large_schema_is_cut_to_fit_and_stands_alone() {
    let fields = |next: usize| {
        (0..12)
            .map(|n| format!("field_{n}: {{$ref: '#/components/schemas/S{next}'}}"))
            .collect::<Vec<_>>()
            .join(", ")
    };
    let schemas: Vec<_> = (0..30)
        .map(|n| {
            format!(
                "S{n}: {{description: {}, properties: {{{}}}}}",
                "word ".repeat(200),
                fields((n + 1) % 30)
            )
        })
        .collect();
    let first = "{$ref: '#/components/schemas/S0'}";
    let keys = format!(
        "requestBody: {{content: {{application/json: {{schema: {first}}}}}}}, {}",
        answering(first)
    );
    let folder = project(
        &one_operation("3.1.0", &keys, &schemas.join(", ")),
        "url: 'http://api.test'",
        "operation: x",
    );
    let tool = loaded(&folder).get("t").unwrap();
    let (input, output) = (
        tool.input_schema().to_string(),
        tool.output_schema().unwrap().to_string(),
    );
    assert!(
        input.len() <= 4096 && output.len() <= 2560,
        "{} {}",
        input.len(),
        output.len()
    );
    assert!(
        input.contains("field_11")
            && output.contains("field_11")
            && !(input + &output).contains("$ref")
    );
    let warned = super::mistakes::validate(&folder);
    assert!(
        warned.code == 0 && warned.stderr.contains("under `fields`"),
        "{warned:?}"
    );
}

#[tokio::test]
async fn a_reply_of_several_variants_or_of_none_loses_nothing_that_is_wanted() {
    let variants =
        "[{properties: {a: {type: string}}}, {properties: {b: {type: string}, c: {type: string}}}]";
    let cases = [
        (
            "anyOf",
            "",
            json!({"a": "1", "b": "2", "new": 3}),
            json!({"a": "1", "b": "2"}),
        ),
        (
            "anyOf",
            "fields: [a, b]",
            json!({"a": "1", "b": "2", "c": "3"}),
            json!({"a": "1", "b": "2"}),
        ),
        ("oneOf", "", json!({"new": "x"}), json!({"new": "x"})),
        (
            "oneOf",
            "",
            json!({"a": 5, "k": 1}),
            json!({"a": 5, "k": 1}),
        ),
        (
            "oneOf",
            "fields: [a, b]",
            json!({"a": [], "b": [], "new": "x"}),
            json!({}),
        ),
    ];
    for (keyword, fields, reply, expected) in cases {
        let document = one_operation(
            "3.1.0",
            &answering(&format!("{{{keyword}: {variants}}}")),
            "",
        );
        assert_eq!(
            result(&document, "", &format!("operation: x, {fields}"), reply)
                .await
                .unwrap(),
            expected
        );
    }
}
