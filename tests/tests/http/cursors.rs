//! Cursors that are in a header, or deep in a body.

use serde_json::{Value, json};
use toolwright::ErrorKind::Failed;
use toolwright_tests::server::{Reply, Server};

use crate::openapi::{loaded, project};
use crate::{assert_fails, call, tool};

fn whole(items: Value) -> Value {
    json!({"items": items, "truncated": false})
}

#[tokio::test]
async fn a_cursor_or_a_link_comes_in_a_header_and_a_cursor_goes_in_one() {
    let by_header = "paginate: {next: cursor, header: X-Next}";
    for (keys, target, header) in [
        (by_header, "/?cursor=two", None),
        (
            &format!("{by_header}, headers: {{X-From: '{{cursor}}'}}"),
            "/",
            Some("two"),
        ),
        ("paginate: {next: link, header: X-Next}", "/two", None),
    ] {
        let server = Server::replying([
            Reply::json(json!([1])).header("x-next", "two"),
            Reply::json(json!([2])).header("x-next", ""),
        ]);
        let result = call(&tool(&server, &format!("url: BASE, {keys}")), json!({})).await;
        assert_eq!(result.unwrap(), whole(json!([1, 2])));
        let [first, second] = &server.requests()[..] else {
            panic!("{keys} did not fetch two pages")
        };
        assert_eq!(
            (
                first.header("x-from"),
                &*second.target,
                second.header("x-from")
            ),
            (None, target, header)
        );
    }
    let server = Server::replying([Reply::json(json!([1])).header("xnext", "two")]);
    let misspelt = call(
        &tool(&server, &format!("url: BASE, {by_header}")),
        json!({}),
    )
    .await;
    assert_fails(
        misspelt,
        Failed,
        "sent no `X-Next`, the `header` of `paginate`, but has `xnext`",
    );
}

#[tokio::test]
async fn a_placeholder_deep_in_a_body_gets_the_cursor_as_it_came() {
    let server = Server::replying([
        Reply::json(json!({"rows": [1], "info": {"end": {"id": 1}}})),
        Reply::json(json!({"rows": [2]})),
    ]);
    let keys = "url: BASE, method: POST, body: {variables: {after: '{cursor}'}}, response_path: rows, \
        paginate: {next: cursor, path: info.end}";
    assert_eq!(
        call(&tool(&server, keys), json!({})).await.unwrap(),
        whole(json!([1, 2]))
    );
    let sent: Vec<_> = server
        .requests()
        .iter()
        .map(|request| request.json()["variables"].take())
        .collect();
    assert_eq!(sent, [json!({}), json!({"after": {"id": 1}})]);
}

const DOCUMENT: &str = "openapi: 3.1.0
paths:
  /x:
    post:
      operationId: x
      parameters:
        - {name: X-From, in: header, schema: {type: string}}
        - {name: page, in: query, style: deepObject, schema: {properties: {number: {type: integer, default: 1}}}}
      requestBody:
        content:
          application/json:
            schema: {properties: {query: {properties: {text: {}, at: {properties: {after: {type: string}}}}}}}
";

#[tokio::test]
async fn an_operation_takes_it_in_a_header_or_as_a_member_of_a_parameter() {
    let pages = async |paginate: &str, arguments| {
        let server = Server::replying([
            Reply::json(json!([1])).header("x-next", "two"),
            Reply::json(json!([])),
        ]);
        let tool = format!("operation: x, paginate: {{{paginate}}}");
        let registry = loaded(&project(
            DOCUMENT,
            &format!("url: '{}'", server.url()),
            &tool,
        ));
        assert_eq!(call(&registry, arguments).await.unwrap(), whole(json!([1])));
        server.requests()
    };
    let sent = pages("next: cursor, header: x-next, param: X-From", json!({})).await;
    assert_eq!(
        (sent[0].header("x-from"), sent[1].header("x-from")),
        (None, Some("two"))
    );

    let nested = "next: cursor, header: x-next, param: query.at.after";
    let sent = pages(nested, json!({})).await;
    assert_eq!(
        [sent[0].json(), sent[1].json()],
        [json!({}), json!({"query": {"at": {"after": "two"}}})]
    );
    let from = |after| json!({"query": {"text": "a", "at": {"after": after}}});
    let sent = pages(nested, from("one")).await;
    assert_eq!([sent[0].json(), sent[1].json()], [from("one"), from("two")]);

    for (arguments, first) in [(json!({}), 1), (json!({"page": {"number": 4}}), 4)] {
        let sent = pages("next: page, param: page.number", arguments).await;
        let targets: Vec<_> = sent.into_iter().map(|request| request.target).collect();
        assert_eq!(
            targets,
            [first, first + 1].map(|number| format!("/x?page%5Bnumber%5D={number}"))
        );
    }
}

#[test]
fn a_place_that_a_request_or_a_reply_cannot_have_is_an_error() {
    for (paginate, words) in [
        (
            "next: cursor, header: a, param: query.at.aftr",
            "did you mean `after`?",
        ),
        ("next: cursor, header: a, param: X-From.a", "it is a string"),
        (
            "next: cursor, header: a, path: b, param: X-From",
            "one of `path` and `header`",
        ),
        (
            "next: page, header: a, param: page.number",
            "`header` means nothing",
        ),
    ] {
        let folder = project(
            DOCUMENT,
            "url: 'http://api.test'",
            &format!("operation: x, paginate: {{{paginate}}}"),
        );
        let error = toolwright::Loader::new()
            .tools(folder.path("tools.yaml"))
            .load()
            .unwrap_err();
        assert!(error.to_string().contains(words), "{error}");
    }
}

#[test]
fn a_header_that_the_document_contradicts_is_an_error() {
    let document =
        format!("{DOCUMENT}      responses: {{200: {{headers: {{X-Continuation: {{}}}}}}}}\n");
    let load = |header: &str| {
        let tool =
            format!("operation: x, paginate: {{next: cursor, header: {header}, param: X-From}}");
        let folder = project(&document, "url: 'http://api.test'", &tool);
        toolwright::Loader::new()
            .tools(folder.path("tools.yaml"))
            .load()
    };
    load("x-continuation").unwrap();
    assert!(
        load("X-Next")
            .unwrap_err()
            .to_string()
            .contains("it has `X-Continuation`")
    );
}
