//! Real servers: Gitea and Chroma with their own documents, Prism as a judge of requests, and an OAuth issuer.

use std::path::Path;

use serde_json::json;
use toolwright_tests::folder::Folder;
use toolwright_tests::node::{Issuer, Listening};
use toolwright_tests::scratch::Scratch;
use toolwright_tests::server::{Reply, Server};

use super::documents::import_all;
use super::{DOCUMENT, loaded, project, tracker};
use crate::call;

async fn served_document(variable: &str, path: &str) -> (Folder, String) {
    let url = std::env::var(variable).unwrap();
    // Loading a tool is the simplest way to a client that is set up.
    let document = call(&crate::registry(&format!("url: '{url}{path}'")), json!({}))
        .await
        .unwrap();
    (
        Folder::with(&[("openapi.json", &document.to_string())]),
        url,
    )
}

#[tokio::test]
#[ignore = "needs Gitea"]
async fn all_of_gitea_compiles_without_warnings_and_typed_calls_work() {
    let (folder, url) = served_document("TOOLWRIGHT_TEST_GITEA", "/swagger.v1.json").await;
    let keys = format!(
        "url: '{url}/api/v1', auth: {{basic: {{user: admin, password: '${{GITEA_PASSWORD}}'}}}}"
    );
    assert!(import_all(&folder, Path::new("openapi.json"), &keys) > 400);
    let scratch = Scratch::new("all-of-gitea");
    for file in ["openapi.json", "resources.yaml"] {
        scratch.copy(file, folder.path(file));
    }
    let paged = "  - {type: http, name: titles, api: api, operation: issueListIssues, fields: [title, user.login], \
        paginate: {next: link}, params: {limit: {default: 2}}}\n";
    scratch.write(
        "tools.yaml",
        std::fs::read_to_string(folder.path("tools.yaml")).unwrap() + paged,
    );
    scratch.write("src/main.rs", include_str!("gitea.rs.txt"));
    let log = scratch
        .build()
        .unwrap_or_else(|log| panic!("{}", &log[log.find("\nerror").unwrap_or(0)..]));
    // Those of the build script, about deprecated operations and large schemas, name the package.
    assert!(
        log.lines()
            .all(|line| !line.starts_with("warning") || line.contains("all-of-gitea@")),
        "{log}"
    );
    let ran = toolwright_tests::folder::run(
        scratch
            .cargo()
            .args(["run", "--quiet"])
            .env("GITEA_PASSWORD", "test-password"),
    );
    assert_eq!(
        ran.stdout, "5 issues by admin, closed, hello, a.zip has 3 bytes, NotFound\n",
        "{}",
        ran.stderr
    );
}

#[tokio::test]
#[ignore = "needs Chroma"]
async fn all_of_chroma_imports_and_answers() {
    let (folder, url) = served_document("TOOLWRIGHT_TEST_CHROMA", "/openapi.json").await;
    assert!(import_all(&folder, Path::new("openapi.json"), &format!("url: '{url}'")) > 20);
    let (registry, cx) = (loaded(&folder), toolwright::ToolContext::new());
    let name = format!("c{}", fastrand::u64(..));
    let arguments = json!({"tenant": "default_tenant", "database": "default_database", "name": name, "metadata": {"n": 1}});
    let made = registry
        .call("create_collection", arguments, &cx)
        .await
        .unwrap();
    assert_eq!(
        (&made["name"], &made["metadata"]),
        (&json!(name), &json!({"n": 1}))
    );
}

#[tokio::test]
#[ignore = "needs Node"]
async fn prism_accepts_forms_multipart_and_deep_objects() {
    let folder = Folder::with(&[("openapi.yaml", DOCUMENT)]);
    let prism = Listening::prism(&folder.path("openapi.yaml")).await;
    // Of a key that a form repeats it reads only the last, so no list is sent in one.
    let cases = [
        (
            "charges/create",
            json!({"amount": 5, "card": {"number": "42", "holder": {"name": "A B"}}}),
        ),
        (
            "files/upload",
            json!({"file": "aGk=", "file_filename": "a.txt", "public": true}),
        ),
        (
            "issues/list, output: any",
            json!({"owner": "a", "labels": ["x", "y"], "filter": {"since": 3, "by": "b"}}),
        ),
    ];
    for (operation, arguments) in cases {
        call(
            &tracker(&prism.url, &format!("operation: {operation}")),
            arguments,
        )
        .await
        .unwrap();
    }
    // It does judge.
    let wrong = crate::registry(&format!(
        "url: '{}/repos/a/issues?filter[since]=soon'",
        prism.url
    ));
    assert_eq!(
        call(&wrong, json!({})).await.unwrap_err().status(),
        Some(422)
    );
}

#[tokio::test]
#[ignore = "needs Node"]
async fn a_real_issuer_gives_the_tokens() {
    let (issuer, server) = (Issuer::start().await, Server::start(|_| Reply::empty(204)));
    let with_secret = |secret: &str| {
        let grant = format!(
            "token_url: '{}/token', client_id: odd, client_secret: '{secret}', scopes: [read]",
            issuer.url()
        );
        let keys = format!("url: '{}', auth: {{oauth2: {{{grant}}}}}", server.url());
        loaded(&project(DOCUMENT, &keys, "operation: issues/edit"))
    };
    call(&with_secret(Issuer::ODD_SECRET), json!({"id": 1}))
        .await
        .unwrap();
    assert!(
        server.requests()[0]
            .header("authorization")
            .unwrap()
            .starts_with("Bearer ey")
    );
    let refused = call(&with_secret("wrong-secret"), json!({"id": 1})).await;
    crate::assert_fails(refused, toolwright::ErrorKind::Denied, "invalid_client");
}
