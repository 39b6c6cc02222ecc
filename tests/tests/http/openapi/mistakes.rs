//! Build errors, each at its place.

use toolwright_tests::folder::{Folder, Ran, run};
use toolwright_tests::toolwright;

use super::{DOCUMENT, answering, one_operation, project};

pub(super) fn validate(folder: &Folder) -> Ran {
    run(toolwright!(folder, "tools", "validate"))
}

/// The one diagnostic of `folder` is where `place` starts, and has `words`.
#[track_caller]
pub(super) fn assert_only(folder: &Folder, level: &str, place: &str, words: &str) {
    let ran = run(toolwright!(folder, "tools", "validate", "--format", "json"));
    assert_eq!(ran.stdout.lines().count(), 1, "{ran:?}");
    let found: serde_json::Value = serde_json::from_str(&ran.stdout).unwrap();
    let text = std::fs::read_to_string(folder.path(found["file"].as_str().unwrap())).unwrap();
    let [line, column] = ["line", "column"].map(|key| found[key].as_u64().unwrap() as usize - 1);
    let there = &text.lines().nth(line).unwrap()[column..];
    assert!(
        found["level"] == level && there.starts_with(place) && ran.stdout.contains(words),
        "{there}: {found}"
    );
}

#[test]
fn a_tool_that_breaks_with_its_document_is_an_error() {
    let cases = [
        ("issues/lst", "issues/lst", "did you mean `issues/list`?"),
        (
            "'GET /issue/{id}'",
            "'GET",
            "did you mean `GET /issues/{id}`?",
        ),
        ("'PUT /issues/{id}'", "'PUT", "it has GET, PATCH, DELETE"),
        (
            "issues/list, params: {ownr: string}",
            "ownr",
            "did you mean `owner`?",
        ),
        (
            "issues/list, params: {page: string}",
            "string",
            "it is an integer in the document",
        ),
        (
            "issues/list, params: {page: {maximum: 900}}",
            "page",
            "at most 500",
        ),
        (
            "issues/list, params: {page: {default: 0}}",
            "0",
            "at least 1",
        ),
        (
            "issues/list, params: {state: {default: opne}}",
            "opne",
            "did you mean `open`?",
        ),
        (
            "issues/list, params: {state: {enum: [shut]}}",
            "state",
            "cannot be `shut`",
        ),
        (
            "issues/list, params: {owner: {required: false}}",
            "owner",
            "is required",
        ),
        (
            "issues/list, params: {owner: {hidden: true}}",
            "owner",
            "give it a `default`",
        ),
        (
            "issues/list, params: {page: {send_null: true}}",
            "send_null",
            "only a member of the body",
        ),
        (
            "issues/list, fields: [id, user.login, parent.titel]",
            "titel",
            "did you mean `title`?",
        ),
        (
            "issues/list, fields: [labels.nmae]",
            "nmae",
            "did you mean `name`?",
        ),
        ("issues/list, fields: [id.x]", "x", "an integer here"),
        (
            "issues/list, response_path: '$[?@.titel == 1].id'",
            "'$",
            "did you mean `title`?",
        ),
        (
            "issues/list, response_path: '$[?match(@.parent.titel, \"a\")]'",
            "'$",
            "did you mean `title`?",
        ),
        (
            "issues/list, success_condition: '$[?$[0].titel != 1]'",
            "'$",
            "did you mean `title`?",
        ),
        (
            "issues/list, response_path: '[?@.id == 1].id x'",
            "'[",
            "starts with `$`",
        ),
        ("issues/list, response_path: items", "items", "a list here"),
        (
            "issues/get, response_path: reactions.up",
            "reactions.up",
            "no field `up`",
        ),
        (
            "issues/get, success_condition: okay",
            "okay",
            "no field `okay`",
        ),
        (
            "issues/get, paginate: {next: link}",
            "{next",
            "response_path: labels",
        ),
        (
            "issues/list, paginate: {next: page, param: pge}",
            "pge",
            "did you mean `page`?",
        ),
        (
            "issues/list, method: POST",
            "method",
            "comes from the operation",
        ),
        (
            "issues/create, content_type: form",
            "form",
            "it takes `application/json`",
        ),
    ];
    for (keys, place, words) in cases {
        assert_only(
            &project(DOCUMENT, "", &format!("operation: {keys}")),
            "error",
            place,
            words,
        );
    }
    assert_only(
        &project(DOCUMENT, "", "operation: issues/delete"),
        "warning",
        "issues/delete",
        "deprecated",
    );
    let wrong = project(
        DOCUMENT,
        "overrides: {Issue.titel: string}",
        "operation: issues/get",
    );
    assert_only(&wrong, "error", "Issue.titel", "did you mean `title`?");
}

#[test]
fn a_fault_of_the_document_is_at_its_place_and_only_for_tools_that_meet_it() {
    let schemas = "A: {$ref: '#/components/schemas/B'}, B: {$ref: '#/components/schemas/A'}";
    let cases = [
        ("'#/components/schemas/C'", "leads nowhere"),
        ("'https://example.com/a.json'", "fetches nothing"),
        ("'gone.yaml#/A'", "there is no file"),
        ("'.'", "is not a file"),
        ("'#/components/schemas/A'", "leads back to itself"),
    ];
    for (reference, words) in cases {
        let reply = answering(&format!(
            "{{properties: {{good: {{type: string}}, bad: {{$ref: {reference}}}}}}}"
        ));
        let document = one_operation("3.1.0", &reply, schemas)
            .replace("paths:\n", "paths:\n  /y: {get: {}}\n");
        let with = |tool| project(&document, "url: 'http://api.test'", tool);
        assert_only(
            &with("operation: x"),
            "error",
            reference,
            if reference == "'.'" { "file" } else { words },
        );
        for fine in ["operation: GET /y", "operation: x, fields: [good]"] {
            assert_eq!(validate(&with(fine)).code, 0, "{fine}");
        }
    }
    let with = |document: &str| project(document, "", "operation: x");
    assert_only(
        &with("name: a package"),
        "error",
        "openapi.yaml",
        "not an OpenAPI document",
    );
    assert_only(&with("openapi: 4.0.0"), "error", "4.0.0", "3.0 to 3.2");
    assert_only(
        &with("{\"openapi\": \"3.1.0\", \"paths\": {\"/x\": [1,]}}"),
        "error",
        "]",
        "JSON",
    );
    assert_only(
        &with(&one_operation("3.1.0", "", "")),
        "error",
        "api",
        "needs `url`",
    );
    let large = with("");
    std::fs::File::create(large.path("openapi.yaml"))
        .unwrap()
        .set_len(65 << 20)
        .unwrap();
    assert_only(&large, "error", "openapi.yaml", "limit of 64 MiB");
}
