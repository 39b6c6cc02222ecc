//! The media types and the escapes that a document asks for.

use serde_json::{Value, json};
use toolwright::ErrorKind::InvalidArguments;
use toolwright::Registry;
use toolwright_tests::server::{Reply, Request, Server};

use super::{loaded, one_operation, project};
use crate::{assert_fails, call, tool};

fn registry(server: &Server, keys: &str, api: &str, tool: &str) -> Registry {
    let api = format!("url: '{}', {api}", server.url());
    loaded(&project(
        &one_operation("3.2.0", keys, ""),
        &api,
        &format!("operation: x, {tool}"),
    ))
}

/// The request of an operation with these keys.
async fn sent(keys: &str, arguments: Value) -> Request {
    let server = Server::start(|_| Reply::empty(204));
    call(&registry(&server, keys, "", ""), arguments)
        .await
        .unwrap();
    server.requests().remove(0)
}

#[tokio::test]
async fn accept_names_the_documented_json_unless_the_user_names_another() {
    let server = Server::start(|_| Reply::json(json!({})));
    let (vendor, usual) = ("application/vnd.shop+json", "application/json, */*");
    for (documented, api, tool, expected) in [
        (vendor, "", "", vendor),
        (vendor, "", "output: object", vendor),
        (
            "application/json; version=2",
            "",
            "",
            "application/json; version=2,",
        ),
        ("application/json; charset=utf-8", "", "", usual),
        ("application/*+json", "", "", usual),
        (vendor, "headers: {Accept: a/b}", "", "a/b"),
        (vendor, "", "headers: {accept: a/b}", "a/b"),
    ] {
        let keys = format!(
            "responses: {{200: {{content: {{'{documented}': {{schema: {{type: object}}}}}}}}}}"
        );
        call(&registry(&server, &keys, api, tool), json!({}))
            .await
            .unwrap();
        let request = server.requests().pop().unwrap();
        assert!(
            request.header("accept").unwrap().starts_with(expected),
            "{documented}: {request:?}"
        );
    }
}

#[tokio::test]
async fn each_object_of_a_multipart_body_is_a_part_of_json() {
    let schema = "{properties: {all: {items: {type: object}}, any: {}, \
        either: {oneOf: [{type: string}, {properties: {n: {}}}]}}, additionalProperties: true}";
    let keys = format!("requestBody: {{content: {{multipart/form-data: {{schema: {schema}}}}}}}");
    let arguments = json!({
        "all": [{"n": 1}, {"n": 2}], "any": {"n": 3}, "either": {"n": 4}, "additional_properties": {"more": "text"}
    });
    let part = |name, n| {
        format!("name=\"{name}\"\r\nContent-Type: application/json\r\n\r\n{{\"n\":{n}}}\r\n")
    };
    let body = String::from_utf8(sent(&keys, arguments).await.body).unwrap();
    let text = "name=\"more\"\r\n\r\ntext\r\n".to_owned();
    for expected in [
        part("all", 1),
        part("all", 2),
        part("any", 3),
        part("either", 4),
        text,
    ] {
        assert!(body.contains(&expected), "{expected} is not in {body}");
    }

    let server = Server::start(|_| Reply::empty(204));
    let written = tool(
        &server,
        "method: POST, url: BASE, content_type: multipart, params: {all: array}",
    );
    call(&written, json!({"all": [null, {"n": 1}]}))
        .await
        .unwrap();
    assert!(String::from_utf8_lossy(&server.requests()[0].body).contains(&part("all", 1)));
}

#[tokio::test]
async fn reserved_characters_stay_where_they_can_add_no_pair() {
    let query = |more| format!("parameters: [{{name: p, in: query, allowReserved: true, {more}}}]");
    for (more, value, expected) in [
        (
            "schema: {type: string}",
            json!("a/b:c@d,e?%2F"),
            "p=a/b:c@d,e?%2F",
        ),
        (
            "schema: {type: string}",
            json!("a&b=c;d#e+f 5%"),
            "p=a%26b%3Dc%3Bd%23e%2Bf%205%25",
        ),
        (
            "explode: false, schema: {}",
            json!(["a/b,c", "d"]),
            "p=a/b%2Cc,d",
        ),
        ("schema: {}", json!({"k&/": "a/b"}), "k%26%2F=a/b"),
    ] {
        assert_eq!(
            sent(&query(more), json!({"p": value})).await.target,
            format!("/x?{expected}")
        );
    }
    let form = "requestBody: {content: {application/x-www-form-urlencoded: \
        {schema: {properties: {p: {type: string}}}, encoding: {p: {allowReserved: true}}}}}";
    assert_eq!(sent(form, json!({"p": "a/b&c"})).await.body, b"p=a/b%26c");

    let server = Server::start(|_| Reply::empty(204));
    let keys = "parameters: [{name: p, in: path, allowReserved: true, schema: {type: string}}]";
    let document = one_operation("3.2.0", keys, "").replace("/x:", "/x/{p}:");
    let in_path = loaded(&project(
        &document,
        &format!("url: '{}'", server.url()),
        "operation: x",
    ));
    call(&in_path, json!({"p": "a:b/%2e%2e/c?d"}))
        .await
        .unwrap();
    assert_eq!(server.requests()[0].target, "/x/a:b/%252e%252e/c%3Fd");
}

#[tokio::test]
async fn a_querystring_is_written_as_its_media_type_says() {
    let form = "application/x-www-form-urlencoded: {schema: {properties: {a: {}, b: {}, c: {}}}, \
        encoding: {c: {style: deepObject}}}";
    for (content, value, expected) in [
        (
            "application/json: {schema: {type: object}}",
            json!({"n": [1]}),
            "%7B%22n%22%3A%5B1%5D%7D",
        ),
        (
            "application/jsonpath: {schema: {type: string}}",
            json!("$.a&b"),
            "%24.a%26b",
        ),
        (
            form,
            json!({"a": [1, 2], "b": {"n": 1}, "c": {"n": 2}}),
            "a=1&a=2&b=%7B%22n%22%3A1%7D&c%5Bn%5D=2",
        ),
    ] {
        let keys = format!("parameters: [{{name: q, in: querystring, content: {{{content}}}}}]");
        assert_eq!(
            sent(&keys, json!({"q": value})).await.target,
            format!("/x?{expected}")
        );
        assert_eq!(sent(&keys, json!({})).await.target, "/x");
    }
}

#[tokio::test]
async fn a_cookie_of_that_style_is_not_escaped_and_can_add_no_other() {
    let server = Server::start(|_| Reply::empty(204));
    let keys = "parameters: [{name: c, in: cookie, style: cookie, schema: {}}]";
    let registry = registry(
        &server,
        keys,
        "auth: {api_key: {cookie: sid, value: k}}",
        "",
    );
    for (value, expected) in [
        (json!("a%2C b!"), "c=a%2C b!"),
        (json!({"a": "1/=", "b": 2}), "a=1/=; b=2"),
    ] {
        call(&registry, json!({"c": value})).await.unwrap();
        assert_eq!(
            server.requests().pop().unwrap().header("cookie").unwrap(),
            format!("sid=k; {expected}")
        );
    }
    for value in [
        json!("a; sid=b"),
        json!("a sid=b"),
        json!("a\r\nb"),
        json!("é"),
        json!({"sid": 1}),
        json!({"a=1; b": 1}),
    ] {
        assert_fails(
            call(&registry, json!({"c": value})).await,
            InvalidArguments,
            "`c` ",
        );
    }
}
