//! The manual's flags for each identity provider, with tokens that have the claims which the provider documents.

use serde_json::{Value, json};
use toolwright_tests::folder::{Folder, run};
use toolwright_tests::server::{Reply, Server};

use crate::oauth::{OwnIssuer, status};
use crate::peer::{Listening, STOCK, answer, call, http_client, post};

const MANUAL: &str = include_str!("../../../docs/reference/identity-providers.md");
const RESOURCE: &str = "https://tools.example.com/mcp";
const METADATA: &str = "/.well-known/oauth-protected-resource/mcp";

/// The flags under a heading of the manual. The second word is the issuer.
fn documented_flags(heading: &str) -> Vec<String> {
    let section = MANUAL.split_once(&format!("# {heading}\n")).unwrap().1;
    let block = section
        .split_once("```sh\n")
        .unwrap()
        .1
        .split_once("```")
        .unwrap()
        .0;
    block
        .split_whitespace()
        .filter(|word| *word != "\\")
        .map(str::to_owned)
        .collect()
}

fn with(mut claims: Value, changes: Value) -> Value {
    claims
        .as_object_mut()
        .unwrap()
        .extend(changes.as_object().unwrap().clone());
    claims
}

/// Both servers under the manual's flags, with a stand-in on loopback for the issuer's host.
struct Setup {
    issuer: String,
    sign: Box<dyn Fn(Value) -> String>,
    mcp: Listening,
    gateway: Listening,
    _kept: (OwnIssuer, Server, Folder),
}

impl Setup {
    /// The tool `write` needs `scope`.
    fn start(heading: &str, more_flags: &[&str], scope: &str) -> Self {
        let mut flags = documented_flags(heading);
        let host = OwnIssuer::ending_in(if flags[1].ends_with('/') { "/" } else { "" });
        let path = flags[1].splitn(4, '/').nth(3).unwrap();
        flags[1] = format!("{}/{path}", host.server.url());
        let api = Server::start(|_| Reply::json(json!({})));
        let tools = format!(
            "tools: [{{type: http, name: write, description: Writes., method: POST, url: '{}', scopes: ['{scope}']}}]",
            api.url()
        );
        let flow = "nodes: [{name: a, type: write}, {name: b, type: Answer, inputs: {text: done}}]";
        let folder = Folder::with(&[("tools.yaml", &tools), ("flow.yaml", flow)]);
        let serve = |command: &[&str]| {
            Listening::start(
                folder
                    .command(STOCK)
                    .args(command)
                    .args(&flags)
                    .args(more_flags),
            )
        };
        let (mcp, gateway) = (serve(&["mcp"]), serve(&["flow", "serve", "flow.yaml"]));
        let sign = Box::new(host.rotate("a"));
        Self {
            issuer: flags[1].clone(),
            sign,
            mcp,
            gateway,
            _kept: (host, api, folder),
        }
    }

    fn token(&self, claims: &Value) -> String {
        (self.sign)(with(
            json!({"iss": self.issuer, "aud": null}),
            claims.clone(),
        ))
    }

    /// Calls `write` through MCP, and through the gateway with and without a stream.
    async fn expect(&self, expected: u16, claims: &Value) {
        let chat = |stream: bool| {
            let body = json!({"messages": [{"role": "user", "content": "go"}], "stream": stream});
            http_client()
                .post(format!("{}/chat/completions", self.gateway.url))
                .json(&body)
        };
        for request in [
            post(&self.mcp.url, &call(1, "write", json!({}))),
            chat(false),
            chat(true),
        ] {
            let reply = request
                .bearer_auth(self.token(claims))
                .send()
                .await
                .unwrap();
            let (status, headers) = (reply.status(), reply.headers().clone());
            let body = reply.text().await.unwrap();
            assert_eq!(status, expected, "{claims}: {body}");
            if expected == 200 {
                assert!(!body.contains("denied"), "{claims}: {body}");
                continue;
            }
            let error = if expected == 403 {
                r#""insufficient_scope", scope="#
            } else {
                r#""invalid_token""#
            };
            let challenge = headers["www-authenticate"].to_str().unwrap();
            assert!(
                challenge.starts_with(&format!("Bearer error={error}")),
                "{challenge}"
            );
            assert!(
                challenge.ends_with(&format!("\"https://tools.example.com{METADATA}\"")),
                "{challenge}"
            );
        }
    }

    /// `good` gets in. With `lesser` it lacks the scope, and with each of `foreign` or from another tenant it stays out.
    async fn check(&self, good: &Value, lesser: Value, foreign: &[Value]) {
        self.expect(200, good).await;
        self.expect(403, &with(good.clone(), lesser)).await;
        let other_tenant =
            json!({"iss": format!("{}/other", self.issuer.rsplit_once('/').unwrap().0)});
        for changes in foreign.iter().chain([&other_tenant]) {
            self.expect(401, &with(good.clone(), changes.clone())).await;
        }
        let metadata =
            answer(http_client().get(format!("http://{}{METADATA}", self.mcp.address()))).await;
        assert_eq!(metadata["resource"], RESOURCE);
        assert_eq!(metadata["authorization_servers"], json!([self.issuer]));
    }
}

#[tokio::test]
async fn keycloak() {
    let access = json!({
        "typ": "Bearer", "aud": [RESOURCE, "account"], "azp": "assistant", "scope": "openid profile orders:write",
        "realm_access": {"roles": ["clerk"]}, "nonce": "n", "preferred_username": "ada",
    });
    // The mapper can put the audience into ID tokens too.
    let id = json!({"typ": "ID", "aud": ["assistant", RESOURCE], "scope": null, "nonce": null});
    let (to_key, to_certificate) = (
        json!({"typ": "DPoP", "cnf": {"jkt": "k"}}),
        json!({"cnf": {"x5t#S256": "c"}}),
    );
    let foreign = [
        json!({"aud": "account"}),
        json!({"aud": null}),
        id,
        to_key,
        to_certificate,
    ];
    Setup::start("Keycloak", &[], "orders:write")
        .check(&access, json!({"scope": "openid"}), &foreign)
        .await;

    let by_role = Setup::start(
        "Keycloak",
        &["--oauth-scope-claim", "realm_access.roles"],
        "clerk",
    );
    by_role
        .check(
            &access,
            json!({"realm_access": {"roles": []}, "scope": "clerk"}),
            &[],
        )
        .await;
}

#[tokio::test]
async fn auth0() {
    let userinfo = "https://TENANT.auth0.com/userinfo";
    let access = json!({
        "sub": "auth0|1", "aud": [RESOURCE, userinfo], "azp": "assistant", "scope": "openid write:orders",
        "permissions": ["refund:orders"],
    });
    let id = json!({"aud": "assistant", "azp": null, "scope": null, "nonce": "n"});
    let foreign = [json!({"aud": ["https://other.example.com", userinfo]}), id];
    Setup::start("Auth0", &[], "write:orders")
        .check(&access, json!({"scope": "openid"}), &foreign)
        .await;

    let by_permission = Setup::start(
        "Auth0",
        &["--oauth-scope-claim", "permissions"],
        "refund:orders",
    );
    by_permission
        .check(&access, json!({"permissions": []}), &[])
        .await;
}

#[tokio::test]
async fn okta() {
    let access = json!({"ver": 1, "jti": "AT.1", "aud": "api://default", "cid": "0oa1", "uid": "00u1", "scp": ["orders.write"]});
    let id = json!({"jti": "ID.1", "aud": "0oa1", "cid": null, "scp": null, "amr": ["pwd"], "at_hash": "h"});
    let foreign = [
        json!({"aud": "api://other"}),
        json!({"aud": "api://default/"}),
        json!({"aud": RESOURCE}),
        id,
    ];
    Setup::start("Okta", &[], "orders.write")
        .check(&access, json!({"scp": ["openid"]}), &foreign)
        .await;
}

#[tokio::test]
async fn entra_id() {
    let id = json!({"aud": "CLIENT_ID", "tid": "TENANT_ID", "ver": "2.0", "oid": "o", "uti": "u", "aio": "a"});
    let user = with(
        id.clone(),
        json!({"azp": "assistant", "azpacr": "0", "scp": "orders.read orders.write"}),
    );
    let application = with(
        id.clone(),
        json!({"azp": "daemon", "azpacr": "1", "roles": ["orders.write"]}),
    );
    // An ID token has the same audience, may have roles, and need have no `nonce`.
    let id = with(id, json!({"name": "Ada", "roles": ["orders.write"]}));
    let foreign = [
        json!({"aud": "OTHER_CLIENT_ID"}),
        json!({"iss": "https://sts.windows.net/TENANT_ID/", "ver": "1.0"}),
    ];

    let for_users = Setup::start("Entra ID", &[], "orders.write");
    for_users
        .check(&user, json!({"scp": "orders.read"}), &foreign)
        .await;
    for_users.expect(403, &application).await;
    for_users.expect(401, &id).await;

    let heading = "Entra ID's application tokens";
    let for_applications = Setup::start(heading, &[], "orders.write");
    for_applications
        .check(&application, json!({"roles": null}), &foreign)
        .await;
    for_applications.expect(403, &user).await;
    for_applications.expect(401, &id).await;
    for_applications
        .expect(401, &with(id, json!({"nonce": "n", "uti": null})))
        .await;

    let for_both = Setup::start(heading, &["--oauth-scope-claim", "scp"], "orders.write");
    for_both.expect(200, &user).await;
    for_both.expect(200, &application).await;
}

/// Only a request with a token makes the server ask its issuer, so this one can have the real name.
#[tokio::test]
async fn clients_of_entra_id_are_told_the_scopes_in_full() {
    let scoped = "tools: [{type: http, name: a, description: A., url: 'http://127.0.0.1:9', scopes: [orders.write]}]";
    for (heading, tools, scope) in [
        ("Entra ID", scoped, "orders.write"),
        ("Entra ID", "tools: []", ".default"),
        ("Entra ID's application tokens", scoped, ".default"),
    ] {
        let folder = Folder::with(&[("tools.yaml", tools)]);
        let server = Listening::start(
            folder
                .command(STOCK)
                .arg("mcp")
                .args(documented_flags(heading)),
        );
        let metadata =
            answer(http_client().get(format!("http://{}{METADATA}", server.address()))).await;
        assert_eq!(
            metadata["scopes_supported"],
            json!([format!("{RESOURCE}/{scope}")])
        );
    }
}

#[tokio::test]
async fn cognito() {
    let access = json!({"token_use": "access", "client_id": "APP_CLIENT_ID", "version": 2, "scope": "openid orders/write"});
    let id = json!({"token_use": "id", "aud": "APP_CLIENT_ID", "client_id": null, "scope": null});
    let foreign = [
        json!({"client_id": "OTHER"}),
        json!({"client_id": "OTHER", "aud": "APP_CLIENT_ID"}),
        json!({"aud": "https://other.example.com/api"}),
        // A trigger can add claims to an ID token.
        with(id.clone(), json!({"client_id": "APP_CLIENT_ID"})),
        id,
    ];
    let setup = Setup::start("Cognito", &["--oauth-audience", "SECOND"], "orders/write");
    setup
        .check(
            &access,
            json!({"scope": "aws.cognito.signin.user.admin"}),
            &foreign,
        )
        .await;
    assert_eq!(
        status(
            &setup.mcp,
            &setup.token(&with(
                access,
                json!({"client_id": "SECOND", "aud": RESOURCE})
            ))
        )
        .await,
        200
    );
}

#[tokio::test]
async fn the_gateway_asks_only_for_scopes_that_the_run_needs() {
    let (issuer, api) = (
        OwnIssuer::start(),
        Server::start(|_| Reply::json(json!({}))),
    );
    let tool = |name| {
        format!(
            "{{type: http, name: {name}, description: A., url: '{}', scopes: [{name}]}}",
            api.url()
        )
    };
    let flow = "inputs: {query: string}
nodes: [{name: a, type: read}, {name: b, type: admin, when: '{{ input.query == \"all\" }}'}, {name: c, type: Answer, inputs: {text: done}}]";
    let tools = format!("tools: [{}, {}]", tool("read"), tool("admin"));
    let folder = Folder::with(&[("tools.yaml", &tools), ("flow.yaml", flow)]);
    let flags = [
        "flow",
        "serve",
        "flow.yaml",
        "--oauth-issuer",
        &issuer.server.url(),
        "--oauth-audience",
        RESOURCE,
    ];
    let gateway = Listening::start(folder.command(STOCK).args(flags));
    let token = issuer.rotate("a")(json!({"aud": RESOURCE, "scope": "read"}));
    let chat = async |query: &str, stream: bool| {
        let body = json!({"messages": [{"role": "user", "content": query}], "stream": stream});
        let request = http_client().post(format!("{}/chat/completions", gateway.url));
        request
            .json(&body)
            .bearer_auth(&token)
            .send()
            .await
            .unwrap()
    };
    assert_eq!(chat("some", false).await.status(), 200);
    assert!(
        chat("some", true)
            .await
            .text()
            .await
            .unwrap()
            .contains("[DONE]")
    );
    let refused = chat("all", false).await;
    assert!(
        refused.headers()["www-authenticate"]
            .to_str()
            .unwrap()
            .contains(r#"scope="admin""#)
    );
    assert!(
        chat("all", true)
            .await
            .text()
            .await
            .unwrap()
            .contains("insufficient_scope")
    );
}

#[test]
fn settings_that_let_no_client_in_stop_the_server() {
    let folder = Folder::with(&[("tools.yaml", "tools: []")]);
    for (flags, words) in [
        (&["api://default"][..], "`--oauth-resource`"),
        (
            &["id", "--oauth-resource", "api://default"],
            "resource must be the server's URL",
        ),
        (&[RESOURCE, "--oauth-audience", " "], "audience is empty"),
        (
            &[RESOURCE, "--oauth-scope-claim", ""],
            "scope claim is empty",
        ),
    ] {
        let start = [
            "mcp",
            "--http",
            "127.0.0.1:0",
            "--oauth-issuer",
            "http://127.0.0.1:9",
            "--oauth-audience",
        ];
        let ran = run(folder.command(STOCK).args(start).args(flags));
        assert!(ran.code != 0 && ran.stderr.contains(words), "{ran:?}");
    }
}
