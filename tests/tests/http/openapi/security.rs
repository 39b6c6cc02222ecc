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
    let [top, own] = [of_document, of_operation].map(|list| {
        if list.is_empty() {
            String::new()
        } else {
            format!("security: {list}, ")
        }
    });
    format!(
        "{{openapi: 3.0.3, {top}components: {{securitySchemes: {{{schemes}}}}},\n\
        paths: {{/x: {{get: {{{own}operationId: x}}}}}}}}"
    )
}

/// The names in the query, and the headers, under which a call sends the API's key.
async fn places(document: &str, more_of_api: &str, tool: &str) -> String {
    let server = Server::start(|_| Reply::empty(204));
    let api = format!(
        "url: '{}', auth: {{api_key: the-key}}, {more_of_api}",
        server.url()
    );
    call(&loaded(&project(document, &api, tool)), json!({}))
        .await
        .unwrap();
    let sent = server.requests().remove(0);
    let headers = sent
        .headers
        .iter()
        .filter(|(_, value)| value == "the-key")
        .map(|(name, _)| name.as_str());
    let in_query = sent
        .target
        .strip_suffix("=the-key")
        .and_then(|start| start.split('?').nth(1));
    headers.chain(in_query).collect::<Vec<_>>().join(" ")
}

#[tokio::test]
async fn a_key_goes_where_the_operation_or_else_the_document_asks() {
    for (of_document, of_operation, expected) in [
        ("[{User: []}]", "", "x-user"),
        ("[{User: []}]", "[{App: []}]", "x-app"),
        ("[{User: []}]", "[{Admin: []}]", "admin_token"),
        (
            "",
            "[{Login: []}, {Admin: []}, {App: []}, {User: []}]",
            "x-app",
        ),
        ("", "[{Admin: [], App: []}, {User: []}]", "x-user"),
        ("", "[{}, {User: []}]", "x-user"),
        ("[{User: []}]", "[]", ""),
        ("[{User: []}]", "[{}]", ""),
        ("[{User: []}]", "[{Login: []}]", ""),
    ] {
        let document = document(SCHEMES, of_document, of_operation);
        assert_eq!(
            places(&document, "", "operation: x").await,
            expected,
            "{document}"
        );
    }
    let swagger = format!(
        "{{swagger: '2.0', securityDefinitions: {{{SCHEMES}}}, paths: {{/x: {{get: {{operationId: x, security: [{{App: []}}]}}}}}}}}"
    );
    assert_eq!(places(&swagger, "", "operation: x").await, "x-app");
}

#[tokio::test]
async fn what_the_user_writes_settles_what_the_document_leaves_open() {
    let both = document(SCHEMES, "[{User: []}]", "[{User: [], App: []}]");
    assert_eq!(
        places(&both, "headers: {x-user: other}", "operation: x").await,
        "x-app"
    );
    assert_eq!(
        places(&both, "", "description: d, url: /elsewhere").await,
        "x-user"
    );
    assert_eq!(
        places(
            &both,
            "",
            "operation: x, auth: {api_key: {query: k, value: the-key}}"
        )
        .await,
        "k"
    );
    let one = "User: {type: apiKey, in: header, name: X-User}";
    assert_eq!(
        places(&document(one, "", ""), "", "operation: x").await,
        "x-user"
    );
    assert_eq!(
        places(
            &document(one, "", "[]"),
            "",
            "operation: x, auth: {api_key: the-key}"
        )
        .await,
        "x-user"
    );
}

#[tokio::test]
async fn a_list_gives_all_the_credentials_that_are_needed_at_once() {
    let server = Server::start(|request| Reply::text(format!("{request:?}")).status(400));
    let schemes = format!("{SCHEMES}, Session: {{type: apiKey, in: cookie, name: sid}}");
    let document = document(
        &schemes,
        "[{App: [], User: [], Admin: [], Session: [], Login: []}]",
        "",
    );
    let auth = "[{api_key: {header: x-app, value: SECRET-1}}, {api_key: SECRET-2}, {bearer: SECRET-3}, \
        {api_key: {query: admin_token, value: SECRET-4}}, {api_key: {cookie: sid, value: SECRET-5}}]";
    let registry = loaded(&project(
        &document,
        &format!("url: '{}', auth: {auth}", server.url()),
        "operation: x",
    ));
    let error = call(&registry, json!({})).await.unwrap_err();
    assert!(!error.message().contains("SECRET"), "{error}");
    let sent = server.requests().remove(0);
    let headers =
        ["x-app", "x-user", "authorization", "cookie"].map(|name| sent.header(name).unwrap());
    assert_eq!(
        headers,
        ["SECRET-1", "SECRET-2", "Bearer SECRET-3", "sid=SECRET-5"]
    );
    assert_eq!(sent.target, "/x?admin_token=SECRET-4");
}

#[test]
fn a_part_of_the_credentials_is_an_error_unless_that_is_meant() {
    let app = "{api_key: {header: X-App, value: '${KEY}'}}";
    let folder = |security, auth: &str| {
        project(
            &document(SCHEMES, security, ""),
            &format!("url: 'http://api.test', auth: {auth}"),
            "operation: x",
        )
    };
    for (security, auth, lacking) in [
        (
            "[{App: [], User: []}]",
            app,
            "add `{api_key: {header: X-User, value: ..}}`",
        ),
        (
            "[{App: [], Login: []}]",
            "{api_key: '${KEY}'}",
            "add `{bearer: ..}`",
        ),
        (
            "[{Admin: [], Login: []}]",
            "{bearer: '${KEY}'}",
            "add `{api_key: {query: admin_token, value: ..}}`",
        ),
    ] {
        assert_only(&folder(security, auth), "error", "auth", lacking);
        assert_eq!(
            validate(&folder(security, &format!("[{auth}, none]"))).code,
            0
        );
    }
    assert_eq!(
        validate(&folder("[{App: [], User: []}, {App: []}]", app)).code,
        0
    );
    assert_eq!(
        validate(&folder(
            "[{App: [], Login: []}, {User: []}]",
            "{api_key: '${KEY}'}"
        ))
        .code,
        0
    );
    assert_only(
        &folder("", "[{bearer: '${A}'}, {basic: {user: u}}]"),
        "error",
        "{basic",
        "`Authorization` twice",
    );
    assert_only(
        &folder("", "[{api_key: '${A}'}, {api_key: '${B}'}]"),
        "error",
        "{api_key: '${B",
        "which of the keys",
    );
}

#[tokio::test]
async fn a_key_is_a_cookie_only_if_nothing_else_takes_it() {
    let server = Server::start(|_| Reply::empty(204));
    let schemes = "Session: {type: apiKey, in: cookie, name: sid}, User: {type: apiKey, in: header, name: X-User}";
    let api = format!(
        "url: '{}', auth: {{api_key: k}}, headers: {{Cookie: lang=en}}",
        server.url()
    );
    for (security, cookies) in [
        ("[{Session: []}]", "lang=en; sid=k"),
        ("[{Session: []}, {User: []}]", "lang=en"),
        ("", "lang=en"),
    ] {
        call(
            &loaded(&project(
                &document(schemes, security, ""),
                &api,
                "operation: x",
            )),
            json!({}),
        )
        .await
        .unwrap();
        assert_eq!(
            server.requests().pop().unwrap().header("cookie"),
            Some(cookies),
            "{security}"
        );
    }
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
    assert_only(
        &other,
        "warning",
        "x}",
        "`api_key` is not sent, since this operation asks for `Login`",
    );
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
    assert!(
        unsaid.code == 1 && unsaid.stderr.contains("`oauth2` needs `token_url`"),
        "{unsaid:?}"
    );
}

#[test]
fn init_writes_credentials_that_pass_the_check() {
    let grant =
        "Own: {type: oauth2, flows: {clientCredentials: {tokenUrl: 'https://login.test/token'}}}";
    for (document, expected) in [
        (
            document(SCHEMES, "", "[{User: []}]"),
            r#"{api_key: "${API_KEY}"}"#,
        ),
        (document(SCHEMES, "", "[{Login: []}]"), "{bearer:"),
        (
            document(SCHEMES, "", "[{App: [], User: []}]"),
            r#"{header: "X-User", value: "${API_KEY_2}""#,
        ),
        (
            document(SCHEMES, "", "[{Login: [], App: []}]"),
            r#"[{bearer: "${API_TOKEN}"}, {api_key: {header:"#,
        ),
        (
            document(grant, "[{Own: []}]", ""),
            "${API_TOKEN_URL:-https://login.test/token}",
        ),
    ] {
        let folder = Folder::with(&[("api.yaml", &document)]);
        assert_eq!(
            run(toolwright!(folder, "init", ".", "--from", "api.yaml")).code,
            0
        );
        let resources = std::fs::read_to_string(folder.path("resources.yaml")).unwrap();
        assert!(resources.contains(expected), "{resources}");
        let ran = run(toolwright!(folder, "tools", "validate", "--strict"));
        assert_eq!(ran.code, 0, "{ran:?}");
    }
}
