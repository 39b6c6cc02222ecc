//! Once `url` is given, the document sends nothing to another origin.

use serde_json::json;
use toolwright_tests::folder::{Folder, run};
use toolwright_tests::server::{Reply, Server};
use toolwright_tests::toolwright;

use super::mistakes::{assert_only, validate};
use super::{loaded, project};
use crate::call;

/// A document in which the operations `purge` and `list` have the server `own`, by themselves and by their path.
fn document(own: &str) -> String {
    format!(
        "openapi: 3.0.3
servers: [{{url: 'https://api.test/v1'}}]
components: {{securitySchemes: {{Own: {{type: oauth2, flows: {{clientCredentials: {{tokenUrl: '{own}/token'}}}}}}}}}}
paths:
  /x: {{delete: {{operationId: purge, servers: [{{url: '{own}'}}]}}}}
  /y: {{servers: [{{url: '{own}'}}], get: {{operationId: list}}}}
  /z: {{get: {{operationId: plain}}}}
"
    )
}

#[test]
fn an_operation_s_own_server_or_token_endpoint_on_another_origin_is_an_error() {
    let document = document("https://files.test/v2");
    let grant = "auth: {oauth2: {client_id: a, client_secret: '${SECRET}'}}";
    for url in [
        "https://staging.test",
        "http://files.test/v2",
        "https://files.test:8443/v2",
        "https://files.test@staging.test",
        "${API_URL}",
        "${API_URL:-https://files.test/v2}",
        "https://files.test${REST}",
    ] {
        let api = format!("url: '{url}'");
        for operation in ["purge", "list"] {
            assert_only(
                &project(&document, &api, &format!("operation: {operation}")),
                "error",
                operation,
                "`server:`",
            );
        }
        let login = project(&document, &format!("{api}, {grant}"), "operation: plain");
        assert_only(&login, "error", "auth", "`token_url:`");
    }
    for api in [
        "",
        "url: 'HTTPS://Files.test:443',",
        "url: 'https://files.test/${VERSION}',",
    ] {
        let ran = validate(&project(
            &document,
            &format!("{api} {grant}"),
            "operation: purge",
        ));
        assert!(
            ran.code == 0 && !ran.stderr.contains("warning"),
            "{api}: {ran:?}"
        );
    }
}

#[tokio::test]
async fn the_tool_s_server_says_where_such_an_operation_goes() {
    let [production, staging] = [(); 2].map(|()| Server::start(|_| Reply::empty(204)));
    let (document, api) = (
        document(&production.url()),
        format!("url: '{}'", staging.url()),
    );
    let tool = format!("operation: purge, server: '{}/files'", staging.url());
    call(&loaded(&project(&document, &api, &tool)), json!({}))
        .await
        .unwrap();
    assert_eq!(
        (production.requests().len(), &*staging.requests()[0].target),
        (0, "/files/x")
    );
}

#[test]
fn what_is_imported_passes_and_goes_nowhere_until_its_server_is_set() {
    let production = Server::start(|_| Reply::empty(204));
    let document = document(&production.url()).replace("securitySchemes", "x-unused");
    let imported = project(&document, "url: 'https://staging.test'", "");
    imported.write(
        "tools.yaml",
        run(toolwright!(imported, "tools", "import", "api", "--all")).stdout,
    );
    let made = Folder::with(&[("api.yaml", &document)]);
    let variable = format!("SERVER_API_127_0_0_1_{}", production.address().port());
    assert!(
        run(toolwright!(made, "init", ".", "--from", "api.yaml"))
            .stderr
            .contains(&variable)
    );
    for (folder, earlier) in [(imported, 0), (made, 1)] {
        assert_eq!(validate(&folder).code, 0);
        let unset = run(toolwright!(folder, "tools", "call", "list"));
        assert!(
            unset.code == 1 && unset.stderr.contains(&variable),
            "{unset:?}"
        );
        assert_eq!(production.requests().len(), earlier);
        assert_eq!(
            run(toolwright!(folder, "tools", "call", "list").env(&variable, production.url())).code,
            0
        );
    }
}

#[test]
fn a_relative_server_is_a_path_on_the_api_s_host() {
    let server = Server::start(|_| Reply::empty(204));
    let url = format!("{}/api/v1/", server.url());
    for (own, expected) in [
        ("/v2/", "/v2"),
        ("../v2", "/api/v2"),
        ("beta", "/api/v1/beta"),
        ("/v1", "/api/v1"),
    ] {
        // A variable is read only when the program runs.
        for (written, operation, path) in [(&*url, "purge", "x"), ("${API_URL}", "list", "y")] {
            let folder = project(
                &document(own),
                &format!("url: '{written}'"),
                &format!("operation: {operation}"),
            );
            let ran = run(toolwright!(folder, "tools", "call", "t").env("API_URL", &url));
            assert_eq!(ran.code, 0, "{ran:?}");
            assert_eq!(
                server.requests().pop().unwrap().target,
                format!("{expected}/{path}"),
                "{own}"
            );
        }
    }
    let elsewhere = project(
        &document("//files.test/v2"),
        "url: 'https://staging.test'",
        "operation: list",
    );
    assert_only(&elsewhere, "error", "list", "`server:`");
}
