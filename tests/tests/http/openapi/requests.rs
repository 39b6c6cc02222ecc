//! What is sent for an operation, and what is refused.

use serde_json::json;
use toolwright::ErrorKind::{Denied, InvalidArguments};
use toolwright_tests::server::{Reply, Server};

use super::{loaded, one_operation, project, tracker};
use crate::{assert_fails, call, tool};

fn server() -> Server {
    Server::start(|request| {
        if request.method == "GET" {
            Reply::json(json!([]))
        } else {
            Reply::empty(204)
        }
    })
}

fn body(server: &Server) -> String {
    String::from_utf8_lossy(&server.requests().pop().unwrap().body).into_owned()
}

#[tokio::test]
async fn each_parameter_goes_to_its_place_in_its_style() {
    let server = server();
    let arguments = json!({
        "owner": "a/b", "labels": ["x,y", "z"], "filter": {"since": 3, "by": "&"}, "X-Trace": "t", "session": "s; a=b"
    });
    call(&tracker(&server.url(), "operation: issues/list"), arguments)
        .await
        .unwrap();
    let request = server.requests().remove(0);
    assert_eq!(
        request.target,
        "/repos/a%2Fb/issues?labels=x%2Cy,z&filter%5Bsince%5D=3&filter%5Bby%5D=%26"
    );
    assert_eq!(
        (request.header("x-trace"), request.header("cookie")),
        (Some("t"), Some("session=s%3B%20a%3Db"))
    );
}

#[tokio::test]
async fn the_styles_are_those_of_the_specification() {
    let (list, object) = (json!(["a", "b"]), json!({"R": 1, "G": 2}));
    let cases = [
        ("path", "simple", false, "/a,b", "/R,1,G,2"),
        ("path", "simple", true, "/a,b", "/R=1,G=2"),
        ("path", "label", false, "/.a,b", "/.R,1,G,2"),
        ("path", "label", true, "/.a.b", "/.R=1.G=2"),
        ("path", "matrix", false, "/;c=a,b", "/;c=R,1,G,2"),
        ("path", "matrix", true, "/;c=a;c=b", "/;R=1;G=2"),
        ("query", "form", false, "/?c=a,b", "/?c=R,1,G,2"),
        ("query", "form", true, "/?c=a&c=b", "/?R=1&G=2"),
        (
            "query",
            "spaceDelimited",
            false,
            "/?c=a%20b",
            "/?c=R%201%20G%202",
        ),
        (
            "query",
            "pipeDelimited",
            false,
            "/?c=a%7Cb",
            "/?c=R%7C1%7CG%7C2",
        ),
        (
            "query",
            "deepObject",
            true,
            "/?c%5B0%5D=a&c%5B1%5D=b",
            "/?c%5BR%5D=1&c%5BG%5D=2",
        ),
    ];
    let server = server();
    for (place, style, explode, of_list, of_object) in cases {
        let keys = format!(
            "parameters: [{{name: c, in: {place}, style: {style}, explode: {explode}, schema: {{}}}}]"
        );
        let document = one_operation("3.1.0", &keys, "")
            .replace("/x:", if place == "path" { "/{c}:" } else { "/:" });
        let registry = loaded(&project(
            &document,
            &format!("url: '{}'", server.url()),
            "operation: x",
        ));
        for (value, expected) in [(&list, of_list), (&object, of_object)] {
            call(&registry, json!({"c": value})).await.unwrap();
            assert_eq!(
                server.requests().pop().unwrap().target,
                expected,
                "{style} {explode}"
            );
        }
    }
}

#[tokio::test]
async fn forms_nest_and_files_have_names() {
    let server = server();
    let charge = json!({"amount": 5, "tags": ["a", "b"], "card": {"number": "42", "holder": {"name": "A B"}}});
    call(&tracker(&server.url(), "operation: charges/create"), charge)
        .await
        .unwrap();
    assert_eq!(
        body(&server),
        "amount=5&tags=a&tags=b&card%5Bnumber%5D=42&card%5Bholder%5D%5Bname%5D=A%20B"
    );

    let written = "method: POST, url: BASE, content_type: multipart, \
        params: {file: {format: binary}, public: boolean, meta: object}";
    for registry in [
        tracker(&server.url(), "operation: files/upload"),
        tool(&server, written),
    ] {
        let upload = |name| json!({"file": "aGk=", "file_filename": name, "public": true, "meta": {"note": "n"}});
        call(&registry, upload("a\".png")).await.unwrap();
        let parts = [
            "name=\"file\"; filename=\"a\\\".png\"\r\nContent-Type: image/png\r\n\r\nhi\r\n",
            "name=\"public\"\r\n\r\ntrue\r\n",
            "name=\"meta\"\r\nContent-Type: application/json\r\n\r\n{\"note\":\"n\"}\r\n",
        ];
        assert!(
            parts.iter().all(|part| body(&server).contains(part)),
            "{}",
            body(&server)
        );
        let sent = server.requests().pop().unwrap();
        assert!(
            sent.header("content-type")
                .unwrap()
                .starts_with("multipart/form-data; boundary=")
        );
        assert_fails(
            call(&registry, upload("a\r\nb")).await,
            InvalidArguments,
            "control character",
        );
    }
}

#[tokio::test]
async fn swagger_has_its_own_words_for_the_same() {
    let document = "swagger: '2.0'\npaths:\n  /x:\n    post:\n      parameters:
        - {name: ids, in: query, type: array, items: {type: integer}}
        - {name: tag, in: query, type: array, items: {type: string}, collectionFormat: multi}
        - {name: Accept, in: header, type: string}
        - {name: note, in: formData, type: string, required: true}";
    let server = server();
    let registry = loaded(&project(
        document,
        &format!("url: '{}'", server.url()),
        "operation: POST /x",
    ));
    call(
        &registry,
        json!({"ids": [1, 2], "tag": ["a", "b"], "note": "n", "Accept": "a/b"}),
    )
    .await
    .unwrap();
    assert_eq!(server.requests()[0].header("accept"), Some("a/b"));
    assert_eq!(
        (&*server.requests()[0].target, &*body(&server)),
        ("/x?ids=1,2&tag=a&tag=b", "note=n")
    );
}

#[tokio::test]
async fn a_request_that_breaks_the_document_is_not_sent() {
    let server = server();
    let cases = [
        (
            "issues/list",
            json!({"owner": "a", "state": "opne"}),
            "one of `open`, `closed`",
        ),
        (
            "issues/list",
            json!({"owner": "a", "page": 0}),
            "at least 1",
        ),
        (
            "issues/list",
            json!({"owner": "a", "filter": {"sinse": 1}}),
            "did you mean `since`",
        ),
        (
            "issues/create",
            json!({"owner": "a", "title": ""}),
            "at least 1 characters",
        ),
        (
            "issues/create",
            json!({"owner": "a", "title": "t", "id": 1}),
            "unknown argument `id`",
        ),
        (
            "issues/create",
            json!({"owner": "a", "title": "t", "labels": [1]}),
            "a string, or an object",
        ),
        (
            "issues/create",
            json!({"owner": "a", "title": "t", "labels": [{}]}),
            "`labels[0].name` is missing",
        ),
        (
            "charges/create",
            json!({"amount": 1, "card": {"number": "x"}}),
            "match the pattern",
        ),
        (
            "files/get",
            json!({"path": "a/../b"}),
            "no part of it can be",
        ),
    ];
    for (operation, arguments, words) in cases {
        let registry = tracker(&server.url(), &format!("operation: {operation}"));
        assert_fails(call(&registry, arguments).await, InvalidArguments, words);
    }
    // The document lets it be left out, but a tenant's filter must not be.
    let filtered = tracker(
        &server.url(),
        "operation: issues/list, params: {X-Trace: {from: baggage.org}}",
    );
    assert_fails(
        call(&filtered, json!({"owner": "a"})).await,
        Denied,
        "baggage.org",
    );
    assert!(server.requests().is_empty());
}

#[tokio::test]
async fn params_narrow_hide_and_add_and_no_key_of_a_map_undoes_that() {
    let server = server();
    let params = "{owner: {hidden: true, default: me}, state: {enum: [closed], default: closed}, \
        labels: {hidden: true}, extra: {in: query, default: 1}}";
    let registry = tracker(
        &server.url(),
        &format!("operation: issues/list, params: {params}"),
    );
    call(&registry, json!({})).await.unwrap();
    assert_eq!(
        server.requests()[0].target,
        "/repos/me/issues?state=closed&extra=1"
    );
    assert_fails(
        call(&registry, json!({"labels": []})).await,
        InvalidArguments,
        "unknown argument",
    );
    assert_fails(
        call(&registry, json!({"state": "open"})).await,
        InvalidArguments,
        "one of `closed`",
    );

    let keys = "parameters: [{name: org, in: query, schema: {type: string}}, {name: more, in: query, schema: {type: object}}], \
        requestBody: {content: {application/json: {schema: {properties: {user: {type: string}}, additionalProperties: true}}}}";
    let tool =
        "operation: x, params: {org: {hidden: true, default: a}, user: {hidden: true, default: b}}";
    let registry = loaded(&project(
        &one_operation("3.1.0", keys, ""),
        &format!("url: '{}'", server.url()),
        tool,
    ));
    assert_fails(
        call(&registry, json!({"more": {"org": "z"}})).await,
        InvalidArguments,
        "the key `org`",
    );
    let repeated = call(&registry, json!({"additional_properties": {"user": "z"}})).await;
    assert_fails(repeated, InvalidArguments, "the key `user`");
    call(&registry, json!({"additional_properties": {"n": 1}}))
        .await
        .unwrap();
    assert_eq!(body(&server), r#"{"user":"b","n":1}"#);
}

#[tokio::test]
async fn written_types_have_unions_patterns_and_lengths() {
    let server = server();
    let params = "{a: {oneOf: [integer, {type: string, pattern: '^#', maxLength: 3}]}, b: {items: string, maxItems: 1}}";
    let registry = tool(
        &server,
        &format!("method: POST, url: BASE, params: {params}"),
    );
    for a in [json!(5), json!("#5")] {
        call(&registry, json!({"a": a, "b": []})).await.unwrap();
        assert_eq!(server.requests().pop().unwrap().json()["a"], a);
    }
    let refused = [
        ("x", 0, "match the pattern `^#`"),
        ("#234", 0, "at most 3 characters"),
        ("#", 2, "at most 1 items"),
    ];
    for (a, count, words) in refused {
        assert_fails(
            call(&registry, json!({"a": a, "b": vec![""; count]})).await,
            InvalidArguments,
            words,
        );
    }
}

#[tokio::test]
async fn what_a_document_allows_is_sent_as_it_was_given() {
    let schema = "{required: [n], properties: {n: {type: number}, \
        v: {anyOf: [{required: [a], properties: {a: {type: string}}}, {required: [b], properties: {b: {type: string}}}]}, \
        o: {required: [unlisted], properties: {x: {type: string, nullable: true}}}}}";
    let keys = format!(
        "parameters: [{{name: '', in: header}}], \
        requestBody: {{required: false, content: {{application/json: {{schema: {schema}}}}}}}"
    );
    let (server, tool) = (server(), "operation: x, params: {o: {send_null: true}}");
    let registry = loaded(&project(
        &one_operation("3.0.0", &keys, ""),
        &format!("url: '{}'", server.url()),
        tool,
    ));
    for sent in [
        r#"{"n":9007199254740993}"#,
        r#"{"n":5,"v":{"a":"1","b":"2"}}"#,
        r#"{"n":5.5,"o":{"x":null,"unlisted":1}}"#,
    ] {
        call(&registry, serde_json::from_str(sent).unwrap())
            .await
            .unwrap();
        assert_eq!(body(&server), sent);
    }
    call(&registry, json!({})).await.unwrap();
    assert_eq!(body(&server), "");
    assert_fails(
        call(&registry, json!({"v": {"a": "1"}})).await,
        InvalidArguments,
        "`n` is missing",
    );
    assert_fails(
        call(&registry, json!({"n": 1, "v": {}})).await,
        InvalidArguments,
        "`v.a` is missing",
    );
}

#[tokio::test]
async fn a_number_is_held_to_the_multiple_of_its_document() {
    let server = server();
    let parameters =
        "parameters: [{name: price, in: query, schema: {type: number, multipleOf: 0.01}},
        {name: units, in: query, schema: {type: integer, multipleOf: 6}}]";
    let document = one_operation(
        "3.1.0",
        &format!("{parameters}, responses: {{204: {{}}}}"),
        "",
    );
    let folder = |params: &str| {
        project(
            &document,
            &format!("url: '{}'", server.url()),
            &format!("operation: x, {params}"),
        )
    };
    let documented = loaded(&folder(""));
    assert_fails(
        call(&documented, json!({"price": 0.015})).await,
        InvalidArguments,
        "must be a multiple of 0.01",
    );
    assert_fails(
        call(&documented, json!({"units": 7})).await,
        InvalidArguments,
        "must be a multiple of 6",
    );
    assert!(server.requests().is_empty());
    call(&documented, json!({"price": 19.99, "units": 18}))
        .await
        .unwrap();

    let narrowed = loaded(&folder("params: {units: {multipleOf: 12}}"));
    assert_fails(
        call(&narrowed, json!({"units": 18})).await,
        InvalidArguments,
        "must be a multiple of 12",
    );
    let widened = folder("params: {units: {multipleOf: 4}}");
    let error = toolwright::Loader::new()
        .tools(widened.path("tools.yaml"))
        .load()
        .unwrap_err();
    assert!(
        error
            .to_string()
            .contains("must be a multiple of 6 in the document"),
        "{error}"
    );
}
