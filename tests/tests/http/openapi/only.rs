//! `only`: the parameters that a tool offers, whatever its document gains.

use serde_json::json;
use toolwright::{ErrorKind, Registry, ToolContext};
use toolwright_tests::folder::Folder;
use toolwright_tests::server::{Reply, Server};

use super::mistakes::assert_only;
use super::sizes::expanded;
use super::{DOCUMENT, loaded, one_operation, project, tracker};
use crate::{assert_fails, call};

/// The tool `t` of an operation with these further `parameters`, and these further `properties` and keys in its body.
fn version(url: &str, [parameters, properties, keys]: [&str; 3], tool: &str) -> Folder {
    let operation = format!(
        "parameters: [{{name: dry, in: query, schema: {{type: boolean}}}}, {parameters}], \
         requestBody: {{required: true, content: {{application/json: {{schema: {{\
         properties: {{amount: {{type: integer}}, charge: {{type: string}}, note: {{type: string}}, {properties}}}, {keys}}}}}}}}}"
    );
    let document = one_operation("3.1.0", &operation, "");
    project(
        &document,
        &format!("url: '{url}'"),
        &format!("operation: x, {tool}"),
    )
}

const FIRST: [&str; 3] = ["", "", ""];
const NOWHERE: &str = "http://api.test";

fn offered(registry: &Registry) -> Vec<String> {
    let schema = registry.get("t").unwrap().input_schema();
    schema["properties"]
        .as_object()
        .unwrap()
        .keys()
        .cloned()
        .collect()
}

#[tokio::test]
async fn a_new_version_adds_no_parameter_no_type_and_no_fault() {
    let server = Server::start(|_| Reply::empty(204));
    let second = [
        "{name: mode, in: query, schema: {enum: [a]}}, {name: odd, in: query, schema: {$ref: '#/gone'}}, {name: 'no header', in: header}",
        "payee: {properties: {iban: {type: string}}}, lost: {$ref: '#/gone'}",
        "additionalProperties: {type: string}",
    ];
    let [old, new] =
        [FIRST, second].map(|added| version(&server.url(), added, "only: [dry, amount, charge]"));
    assert_eq!(expanded(&old), expanded(&new));
    let registry = loaded(&new);
    assert_eq!(offered(&registry), ["dry", "amount", "charge"]);
    call(&registry, json!({"dry": true, "amount": 5}))
        .await
        .unwrap();
    for name in ["note", "mode", "payee"] {
        let words = format!("unknown argument `{name}`");
        assert_fails(
            call(&registry, json!({name: "a"})).await,
            ErrorKind::InvalidArguments,
            &words,
        );
    }
    let [sent] = &server.requests()[..] else {
        panic!("one request")
    };
    assert_eq!(
        (&*sent.target, sent.json()),
        ("/x?dry=true", json!({"amount": 5}))
    );

    let hidden = version(
        NOWHERE,
        second,
        "only: [dry], params: {payee: {hidden: true}, lost: {hidden: true}}",
    );
    assert!(!expanded(&hidden).contains("iban"));
    let listed = version(NOWHERE, second, "only: [odd]");
    assert_only(&listed, "error", "'#/gone", "gone");
    assert!(offered(&loaded(&version(NOWHERE, second, "only: []"))).is_empty());
    assert!(offered(&loaded(&version(NOWHERE, second, "only: null"))).is_empty());
}

#[tokio::test]
async fn a_parameter_that_becomes_required_needs_a_value() {
    let second = ["", "currency: {type: string}", "required: [currency]"];
    assert_only(
        &version(NOWHERE, second, "only: [amount]"),
        "error",
        "only",
        "requires `currency`",
    );
    let server = Server::start(|_| Reply::empty(204));
    for value in [
        "{default: eur}",
        "{default: eur, hidden: true}",
        "{from: baggage.currency}",
    ] {
        let tool = format!("only: [amount], params: {{currency: {value}}}");
        let registry = loaded(&version(&server.url(), second, &tool));
        assert_eq!(offered(&registry), ["amount"]);
        let cx = ToolContext::new().with_baggage("currency", "eur");
        registry.call("t", json!({"amount": 5}), &cx).await.unwrap();
        assert_eq!(
            server.requests().last().unwrap().json(),
            json!({"amount": 5, "currency": "eur"})
        );
    }
}

#[test]
fn a_new_parameter_cannot_take_over_a_listed_name() {
    let second = ["{name: amount, in: query, schema: {type: integer}}", "", ""];
    assert_only(
        &version(NOWHERE, second, "only: [amount]"),
        "error",
        "only",
        "`body_amount`",
    );
    for (tool, name) in [
        ("only: [body_amount]", "body_amount"),
        (
            "only: [amount], params: {body_amount: {hidden: true}}",
            "amount",
        ),
    ] {
        assert_eq!(offered(&loaded(&version(NOWHERE, second, tool))), [name]);
    }
}

#[test]
fn each_mistake_in_the_list_is_one_error() {
    let cases = [
        (
            "issues/create, only: [owner, titel]",
            "titel",
            "did you mean `title`?",
        ),
        ("issues/edit, only: [title]", "only", "requires `id`"),
        ("issues/edit, only: {id: 1}", "{id", "only"),
        (
            "issues/edit, only: [id], params: {due: {send_null: true}}",
            "only",
            "leaves out `due`",
        ),
        (
            "issues/edit, only: [id], params: {titel: {default: a}}",
            "titel",
            "did you mean `title`?",
        ),
        (
            "issues/edit, only: [id], idempotency_key: 'e-{title}'",
            "{title}",
            "`only` leaves it out",
        ),
        (
            "issues/edit, only: [id], headers: {X-Title: '{title}'}",
            "only",
            "leaves out `title`",
        ),
        (
            "issues/edit, only: [id, due], params: {due: {hidden: true}}",
            "due]",
            "which the tool hides",
        ),
        (
            "issues/list, only: [owner, X-Trace], headers: {X-Trace: a}",
            "X-Trace]",
            "fills it",
        ),
        (
            "issues/list, only: [owner, filter.by]",
            "filter",
            "list `filter`",
        ),
        (
            "issues/list, only: [owner], paginate: {next: page, param: pag}",
            "pag}",
            "did you mean `page`?",
        ),
    ];
    for (tool, place, words) in cases {
        assert_only(
            &project(DOCUMENT, "", &format!("operation: {tool}")),
            "error",
            place,
            words,
        );
    }
    let written = project(DOCUMENT, "", "url: /x, description: X., only: [a]");
    assert_only(&written, "error", "only", "needs an `operation`");
}

#[tokio::test]
async fn pages_turn_whether_or_not_their_parameter_is_offered() {
    let cases = [
        (
            "only: [owner], paginate: {next: page}",
            &["owner"][..],
            "?page=2",
        ),
        (
            "only: [owner, page], paginate: {next: page}",
            &["owner", "page"],
            "?page=2",
        ),
        (
            "only: [owner], paginate: {next: offset, param: filter.since}",
            &["owner"],
            "since%5D=1",
        ),
    ];
    for (keys, names, second) in cases {
        let server = Server::replying([json!([{"id": 1}]), json!([]), json!([])].map(Reply::json));
        let registry = tracker(
            &server.url(),
            &format!("operation: issues/list, fields: [id], {keys}"),
        );
        assert_eq!(offered(&registry), names);
        let listed = call(&registry, json!({"owner": "a"})).await.unwrap();
        assert_eq!(listed["items"], json!([{"id": 1}]));
        let target = &server.requests()[1].target;
        assert!(target.ends_with(second), "{target}");
    }
}

#[tokio::test]
async fn it_goes_with_nulls_keys_added_parameters_and_files() {
    let server = Server::start(|_| Reply::empty(204));
    let keys = "operation: issues/edit, only: [id, due], idempotency_key: 'e-{id}-{turn}', \
        params: {due: {send_null: true}, turn: string, debug: {type: boolean, in: query, required: false}}";
    let registry = tracker(&server.url(), keys);
    assert_eq!(offered(&registry), ["id", "due", "turn", "debug"]);
    call(&registry, json!({"id": 1, "due": null, "turn": "a"}))
        .await
        .unwrap();
    let sent = &server.requests()[0];
    assert_eq!(
        (sent.header("idempotency-key"), sent.json()),
        (Some("e-1-a"), json!({"due": null}))
    );

    let upload = tracker(NOWHERE, "operation: files/upload, only: [file]");
    assert_eq!(offered(&upload), ["file", "file_filename"]);
}

#[tokio::test]
async fn what_is_left_out_cannot_come_in_among_free_names() {
    let server = Server::start(|_| Reply::empty(204));
    let open = [
        "{name: more, in: query, schema: {type: object}}",
        "",
        "additionalProperties: true",
    ];
    let registry = loaded(&version(
        &server.url(),
        open,
        "only: [more, additional_properties]",
    ));
    assert_eq!(offered(&registry), ["more", "additional_properties"]);
    for (holder, name) in [("more", "dry"), ("additional_properties", "note")] {
        assert_fails(
            call(&registry, json!({holder: {name: "a"}})).await,
            ErrorKind::InvalidArguments,
            name,
        );
    }
    call(
        &registry,
        json!({"more": {"a": 1}, "additional_properties": {"b": 2}}),
    )
    .await
    .unwrap();
    let sent = &server.requests()[0];
    assert_eq!((&*sent.target, sent.json()), ("/x?a=1", json!({"b": 2})));
}

#[tokio::test]
async fn an_optional_body_is_sent_whole_or_not_at_all() {
    let server = Server::start(|_| Reply::empty(204));
    let with = |schema: &str, only: &str| {
        let body = format!(
            "requestBody: {{required: false, content: {{application/json: {{schema: {schema}}}}}}}"
        );
        project(
            &one_operation("3.1.0", &body, ""),
            &format!("url: '{}'", server.url()),
            &format!("operation: x, only: {only}"),
        )
    };
    let object = "{required: [a], properties: {a: {type: string}, b: {type: string}}}";
    assert_only(&with(object, "[b]"), "error", "only", "requires `a`");
    for schema in [object, "{items: {type: string}}"] {
        call(&loaded(&with(schema, "[]")), json!({})).await.unwrap();
        let sent = server.requests().pop().unwrap();
        assert!(sent.body.is_empty() && sent.header("content-type").is_none());
    }
}
