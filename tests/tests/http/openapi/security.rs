//! Credentials go where the operation's `security` says.

use serde_json::json;
use toolwright_tests::folder::{Folder, run};
use toolwright_tests::server::{Reply, Server};
use toolwright_tests::toolwright;

use super::mistakes::{assert_only, validate};
use super::{loaded, project};
use crate::call;

const SCHEMES: &str = "Admin: {type: apiKey, in: query, name: admin_token}, User: {type: apiKey, in: header, name: X-User}, \
    App: {type: apiKey, in: header, name: X-App}, Login: {type: http, scheme: bearer}";
const API: &str = "url: 'http://api.test', auth: {api_key: '${KEY}'}";

/// A document with the operation `x`. An empty text stands for no `security` at all.
fn document(schemes: &str, of_document: &str, of_operation: &str) -> String {
    let [top, own] = [of_document, of_operation]
        .map(|list| if list.is_empty() { String::new() } else { format!("security: {list}, ") });
    format!(
        "{{openapi: 3.0.3, {top}components: {{securitySchemes: {{{schemes}}}}},\n\
        paths: {{/x: {{get: {{{own}operationId: x}}}}}}}}"
    )
}

/// The names in the query, and the headers, under which a call sends the API's key.
async fn places(document: &str, more_of_api: &str, tool: &str) -> String {
    let server = Server::start(|_| Reply::empty(204));
    let api = format!("url: '{}', auth: {{api_key: the-key}}, {more_of_api}", server.url());
    call(&loaded(&project(document, &api, tool)), json!({})).await.unwrap();
    let sent = server.requests().remove(0);
    let headers = sent.headers.iter().filter(|(_, value)| value == "the-key").map(|(name, _)| name.as_str());
    let in_query = sent.target.strip_suffix("=the-key").and_then(|start| start.split('?').nth(1));
    headers.chain(in_query).collect::<Vec<_>>().join(" ")
}

#[tokio::test]
async fn a_key_goes_where_the_operation_or_else_the_document_asks() {
    for (of_document, of_operation, expected) in [
        ("[{User: []}]", "", "x-user"),
        ("[{User: []}]", "[{App: []}]", "x-app"),
        ("[{User: []}]", "[{Admin: []}]", "admin_token"),
        ("", "[{Login: []}, {Admin: []}, {App: []}, {User: []}]", "x-app"),
        ("", "[{Admin: [], App: []}, {User: []}]", "x-user"),
        ("", "[{}, {User: []}]", "x-user"),
        ("[{User: []}]", "[]", ""),
        ("[{User: []}]", "[{}]", ""),
        ("[{User: []}]", "[{Login: []}]", ""),
    ] {
        let document = document(SCHEMES, of_document, of_operation);
        assert_eq!(places(&document, "", "operation: x").await, expected, "{document}");
    }
    let swagger = format!(
        "{{swagger: '2.0', securityDefinitions: {{{SCHEMES}}}, paths: {{/x: {{get: {{operationId: x, security: [{{App: []}}]}}}}}}}}"
    );
    assert_eq!(places(&swagger, "", "operation: x").await, "x-app");
}

#[tokio::test]
async fn what_the_user_writes_settles_what_the_document_leaves_open() {
    let both = document(SCHEMES, "[{User: []}]", "[{User: [], App: []}]");
    assert_eq!(places(&both, "headers: {x-user: other}", "operation: x").await, "x-app");
    assert_eq!(places(&both, "", "description: d, url: /elsewhere").await, "x-user");
    assert_eq!(places(&both, "", "operation: x, auth: {api_key: {query: k, value: the-key}}").await, "k");
    let one = "User: {type: apiKey, in: header, name: X-User}";
    assert_eq!(places(&document(one, "", ""), "", "operation: x").await, "x-user");
    assert_eq!(
        places(&document(one, "", "[]"), "", "operation: x, auth: {api_key: the-key}").await,
        "x-user"
    );
}

#[test]
fn a_key_s_place_is_never_guessed() {
    for of_operation in ["", "[{Admin: [], User: []}]"] {
        let folder = project(&document(SCHEMES, "", of_operation), API, "operation: x");
        assert_only(
            &folder,
            "error",
            "auth",
            "`{query: admin_token, value: ..}` or `{header: X-User, value: ..}`",
        );
    }
    let other = project(&document(SCHEMES, "", "[{Login: []}]"), API, "operation: x");
    assert_only(&other, "warning", "x}", "`api_key` is not sent, since this operation asks for `Login`");
}

#[tokio::test]
async fn a_client_s_secret_goes_to_the_token_endpoint_of_the_operation_s_scheme() {
    let server = Server::start(|_| Reply::json(json!({"access_token": "token"})));
    let grant = |name| {
        format!(
            "{name}: {{type: oauth2, flows: {{clientCredentials: {{tokenUrl: '{}/{name}'}}}}}}",
            server.url()
        )
    };
    let schemes = [grant("partner"), grant("own")].join(", ");
    let api = format!(
        "url: '{}', auth: {{oauth2: {{client_id: a, client_secret: '${{SECRET:-b}}'}}}}",
        server.url()
    );
    let folder = project(&document(&schemes, "", "[{own: []}]"), &api, "operation: x");
    call(&loaded(&folder), json!({})).await.unwrap();
    assert_eq!(server.requests()[0].target, "/own");
    let unsaid = validate(&project(&document(&schemes, "", ""), &api, "operation: x"));
    assert!(unsaid.code == 1 && unsaid.stderr.contains("`oauth2` needs `token_url`"), "{unsaid:?}");
}

#[test]
fn init_writes_credentials_that_pass_the_check() {
    let grant = "Own: {type: oauth2, flows: {clientCredentials: {tokenUrl: 'https://login.test/token'}}}";
    for (document, expected) in [
        (document(SCHEMES, "", "[{User: []}]"), r#"{api_key: "${API_KEY}"}"#),
        (document(SCHEMES, "", "[{Login: []}]"), "{bearer:"),
        (document(SCHEMES, "", "[{App: [], User: []}]"), r#"{header: "X-App", value:"#),
        (document(grant, "[{Own: []}]", ""), "${API_TOKEN_URL:-https://login.test/token}"),
    ] {
        let folder = Folder::with(&[("api.yaml", &document)]);
        assert_eq!(run(toolwright!(folder, "init", ".", "--from", "api.yaml")).code, 0);
        let resources = std::fs::read_to_string(folder.path("resources.yaml")).unwrap();
        assert!(resources.contains(expected), "{resources}");
        let ran = run(toolwright!(folder, "tools", "validate", "--strict"));
        assert_eq!(ran.code, 0, "{ran:?}");
    }
}
