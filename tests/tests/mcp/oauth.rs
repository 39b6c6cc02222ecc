//! The server as an OAuth resource server: tokens, keys, claims and scopes.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex};

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use serde_json::{Value, json};
use toolwright_tests::database::{Database, Driver};
use toolwright_tests::folder::{Folder, run};
use toolwright_tests::node::Issuer;
use toolwright_tests::server::{Reply, Server};

use crate::official::{CLIENTS, client};
use crate::peer::{Listening, STOCK, answer, call, http_client, post, request};

pub const AUDIENCE: &str = "https://tools.test/mcp";

fn now() -> u64 {
    std::time::UNIX_EPOCH.elapsed().unwrap().as_secs()
}

/// An issuer whose keys a test holds.
pub struct OwnIssuer {
    pub server: Server,
    published: Arc<Mutex<Vec<Value>>>,
    /// How many requests have begun. Each then waits for the lock of `published`.
    asked: Arc<AtomicUsize>,
}

impl OwnIssuer {
    pub fn start() -> Self {
        Self::ending_in("")
    }

    /// One that has a tenant at every path, all with the same keys. Their names end in `slash`.
    pub fn ending_in(slash: &'static str) -> Self {
        let published = Arc::<Mutex<Vec<Value>>>::default();
        let asked = Arc::new(AtomicUsize::new(0));
        let (keys, count) = (published.clone(), asked.clone());
        let server = Server::start(move |request| {
            count.fetch_add(1, Ordering::SeqCst);
            let own = format!("http://{}", request.header("host").unwrap());
            match (request.path(), keys.lock().unwrap()) {
                (_, keys) if keys.is_empty() => Reply::empty(503),
                ("/keys", keys) => Reply::json(json!({"keys": *keys})),
                (path, _) => {
                    let tenant = path.trim_end_matches("/.well-known/openid-configuration");
                    Reply::json(
                        json!({"issuer": format!("{own}{tenant}{slash}"), "jwks_uri": format!("{own}/keys")}),
                    )
                }
            }
        });
        Self {
            server,
            published,
            asked,
        }
    }

    /// Publishes a new key in place of the last. Gives what signs the text of any header and claims.
    fn publish_key(&self, id: &str) -> impl Fn(&str, &str) -> String + use<> {
        let pair = rcgen::KeyPair::generate_for(&rcgen::PKCS_ED25519).unwrap();
        let public = json!({"kty": "OKP", "crv": "Ed25519", "kid": id, "x": URL_SAFE_NO_PAD.encode(pair.public_key_raw())});
        *self.published.lock().unwrap() = vec![public];
        move |header, claims| {
            let signed = [header, claims]
                .map(|part| URL_SAFE_NO_PAD.encode(part))
                .join(".");
            let signature = rcgen::SigningKey::sign(&pair, signed.as_bytes()).unwrap();
            format!("{signed}.{}", URL_SAFE_NO_PAD.encode(signature))
        }
    }

    /// Publishes a new key in place of the last. Gives what signs a good token with some claims changed.
    pub fn rotate(&self, id: &'static str) -> impl Fn(Value) -> String + use<> {
        let sign = self.publish_key(id);
        let issuer = self.server.url();
        move |changes| {
            let mut claims =
                json!({"iss": issuer, "aud": AUDIENCE, "exp": now() + 600, "sub": "a"});
            claims
                .as_object_mut()
                .unwrap()
                .extend(changes.as_object().unwrap().clone());
            claims
                .as_object_mut()
                .unwrap()
                .retain(|_, value| !value.is_null());
            let header = json!({"alg": "EdDSA", "kid": id});
            sign(&header.to_string(), &claims.to_string())
        }
    }

    fn guarding(&self, tools: &str, flags: &[&str]) -> Listening {
        let folder = Folder::with(&[("tools.yaml", tools)]);
        let oauth = [
            "mcp",
            "--oauth-issuer",
            &self.server.url(),
            "--oauth-audience",
            AUDIENCE,
        ];
        Listening::start(folder.command(STOCK).args(oauth).args(flags))
    }
}

pub async fn status(server: &Listening, token: &str) -> u16 {
    let list = post(&server.url, &request(1, "tools/list", json!({})));
    list.bearer_auth(token)
        .send()
        .await
        .unwrap()
        .status()
        .as_u16()
}

fn with_part(token: &str, index: usize, part: Value) -> String {
    let mut parts: Vec<_> = token.split('.').map(str::to_owned).collect();
    parts[index] = URL_SAFE_NO_PAD.encode(part.to_string());
    parts.join(".")
}

/// The token with another tenant, and with no signature.
fn forgeries(token: &str) -> [String; 2] {
    let claims = URL_SAFE_NO_PAD
        .decode(token.split('.').nth(1).unwrap())
        .unwrap();
    let mut claims: Value = serde_json::from_slice(&claims).unwrap();
    claims["tenant"] = "other".into();
    let unsigned = with_part(token, 0, json!({"alg": "none"}));
    [
        with_part(token, 1, claims),
        unsigned[..=unsigned.rfind('.').unwrap()].to_owned(),
    ]
}

#[tokio::test]
async fn only_a_current_token_of_the_issuer_for_this_audience_gets_in() {
    let issuer = OwnIssuer::start();
    let (sign, server) = (issuer.rotate("a"), issuer.guarding("tools: []", &[]));
    let good = sign(json!({}));
    assert_eq!(status(&server, &good).await, 200);
    let now = now();
    let wrong = [
        json!({"exp": now - 300}),
        json!({"exp": null}),
        json!({"nbf": now + 300}),
    ];
    let wrong = wrong.into_iter().chain([
        json!({"aud": "https://other.test"}),
        json!({"iss": "https://other.test"}),
    ]);
    let symmetric = with_part(&good, 0, json!({"alg": "HS256", "kid": "a"}));
    for token in wrong
        .map(&sign)
        .chain(forgeries(&good))
        .chain([symmetric, "words".into()])
    {
        assert_eq!(status(&server, &token).await, 401, "{token}");
    }
    let refused = post(&server.url, &json!({})).send().await.unwrap();
    let metadata = "/.well-known/oauth-protected-resource/mcp";
    assert!(
        refused.headers()["www-authenticate"]
            .to_str()
            .unwrap()
            .contains(metadata)
    );
    let described =
        answer(http_client().get(format!("http://{}{metadata}", server.address()))).await;
    assert_eq!(described["resource"], AUDIENCE);
}

#[tokio::test]
async fn the_issuer_and_the_times_are_read_strictly() {
    let issuer = OwnIssuer::start();
    let (sign, server) = (issuer.rotate("a"), issuer.guarding("tools: []", &[]));
    let (own, now) = (issuer.server.url(), now());
    for (changes, expected) in [
        (json!({"exp": now as f64 + 600.5}), 200),
        (json!({"exp": now - 5}), 401),
        (json!({"exp": -1}), 401),
        (json!({"exp": 1e30}), 401),
        (json!({"exp": (now + 600).to_string()}), 401),
        // The issuer's clock may be a little ahead.
        (json!({"nbf": now + 20}), 200),
        (json!({"nbf": -1}), 401),
        (json!({"nbf": "now"}), 401),
        (json!({"iss": ["https://other.test", own]}), 200),
        (json!({"iss": ["https://other.test"]}), 401),
        (json!({"iss": format!("{own}/other")}), 401),
        (json!({"iss": 1}), 401),
        (json!({"iss": null}), 401),
    ] {
        let token = sign(changes.clone());
        assert_eq!(status(&server, &token).await, expected, "{changes}");
    }
}

#[tokio::test]
async fn a_signed_token_that_could_be_misread_is_refused() {
    let issuer = OwnIssuer::start();
    let (sign, server) = (issuer.publish_key("a"), issuer.guarding("tools: []", &[]));
    let claims = json!({"iss": issuer.server.url(), "aud": AUDIENCE, "exp": now() + 600, "nbf": 0, "sub": "a"});
    let text = claims.to_string();
    for (header, expected) in [
        (r#"{"alg": "EdDSA"}"#, 200),
        (r#"{"alg": "EdDSA", "b64": true, "crit": ["b64"]}"#, 200),
        (r#"{"alg": "EdDSA", "b64": false, "crit": ["b64"]}"#, 401),
        (r#"{"alg": "EdDSA", "b64": "true"}"#, 401),
        (
            r#"{"alg": "EdDSA", "b64": true, "crit": ["b64", "x"]}"#,
            401,
        ),
        (r#"{"alg": "EdDSA", "crit": ["b64"]}"#, 401),
        (r#"{"alg": "EdDSA", "x": 1, "crit": ["x"]}"#, 401),
        (r#"{"alg": "EdDSA", "crit": []}"#, 401),
        (r#"{"alg": "ES256"}"#, 401),
        (r#"{"alg": "RS256"}"#, 401),
    ] {
        let token = sign(header, &text);
        assert_eq!(status(&server, &token).await, expected, "{header}");
    }
    for (name, value) in claims.as_object().unwrap() {
        let repeating = text.replacen('{', &format!("{{\"{name}\":{value},"), 1);
        let token = sign(r#"{"alg": "EdDSA"}"#, &repeating);
        assert_eq!(status(&server, &token).await, 401, "{repeating}");
    }
}

#[tokio::test]
#[ignore = "needs Node"]
async fn each_algorithm_of_a_public_key_is_checked() {
    let issuer = OwnIssuer::start();
    let claims = json!({"iss": issuer.server.url(), "aud": AUDIENCE, "exp": now() + 600});
    let folder = Folder::with(&[]);
    let signed =
        run(client(("TOOLWRIGHT_TEST_NODE", "sign.cjs"), &folder).arg(claims.to_string())).json();
    let [good, bad] = ["good", "bad"].map(|sort| signed[sort].as_array().unwrap());
    assert_eq!((good.len(), bad.len()), (10, 4));
    *issuer.published.lock().unwrap() = good
        .iter()
        .chain(bad)
        .map(|each| each["key"].clone())
        .collect();
    let server = issuer.guarding("tools: []", &[]);
    for (all, expected) in [(good, 200), (bad, 401)] {
        for each in all {
            let (id, token) = (&each["key"]["kid"], each["token"].as_str().unwrap());
            assert_eq!(status(&server, token).await, expected, "{id}");
            for forged in forgeries(token) {
                assert_eq!(status(&server, &forged).await, 401, "{id}");
            }
        }
    }
}

#[tokio::test]
async fn keys_rotate_and_unknown_ones_do_not_reach_the_issuer() {
    let issuer = OwnIssuer::start();
    let (old, server) = (
        issuer.rotate("a")(json!({})),
        issuer.guarding("tools: []", &[]),
    );
    assert_eq!(status(&server, &old).await, 200);
    assert_eq!(status(&server, &issuer.rotate("b")(json!({}))).await, 200);
    assert_eq!(status(&server, &old).await, 401);
    let asked = issuer.server.requests().len();
    for id in 0..30 {
        let unknown = with_part(&old, 0, json!({"alg": "EdDSA", "kid": id.to_string()}));
        assert_eq!(status(&server, &unknown).await, 401);
    }
    assert!(issuer.server.requests().len() <= asked + 4);
}

#[tokio::test]
async fn an_issuer_that_is_down_lets_nobody_new_in() {
    let issuer = OwnIssuer::start();
    let token = issuer.rotate("a")(json!({}));
    issuer.published.lock().unwrap().clear();
    assert_eq!(
        status(&issuer.guarding("tools: []", &[]), &token).await,
        503
    );
}

#[tokio::test]
async fn a_client_that_hangs_up_while_the_keys_are_fetched_locks_nobody_out() {
    use std::io::{Read, Write};

    let issuer = OwnIssuer::start();
    let (token, server) = (
        issuer.rotate("a")(json!({})),
        issuer.guarding("tools: []", &[]),
    );
    {
        let _the_issuer_waits = issuer.published.lock().unwrap();
        let mut client = std::net::TcpStream::connect(server.address()).unwrap();
        let head = format!(
            "POST /mcp HTTP/1.1\r\nHost: localhost\r\nAuthorization: Bearer {token}\r\n\r\n"
        );
        client.write_all(head.as_bytes()).unwrap();
        crate::peer::eventually("the issuer is asked", || {
            issuer.asked.load(Ordering::SeqCst) == 1
        });
        client.shutdown(std::net::Shutdown::Write).unwrap();
        // The server closes its side once it has dropped the request.
        assert_eq!(client.read(&mut [0]).unwrap(), 0);
    }
    assert_eq!(status(&server, &token).await, 200);
    assert_eq!(
        issuer.server.requests().len(),
        2,
        "the metadata and the keys, once each"
    );
}

#[tokio::test]
async fn scopes_hold_through_workflows_and_search_and_the_token_goes_no_further() {
    let (issuer, api) = (
        OwnIssuer::start(),
        Server::start(|_| Reply::json(json!({}))),
    );
    let tools = format!(
        "tools: [{{type: http, name: purge, description: Purges., url: '{}/{{tenant}}', forward_auth: true, \
        params: {{tenant: {{from: claims.tenant}}}}, scopes: [admin]}}]",
        api.url()
    );
    let sign = issuer.rotate("a");
    let (plain, searching) = (
        issuer.guarding(&tools, &[]),
        issuer.guarding(&tools, &["--search"]),
    );
    let flow = json!({"source": "nodes: [{name: a, type: purge}]"});
    for (scope, may) in [("read", false), ("read admin", true)] {
        let token = sign(json!({"scope": scope, "tenant": "acme"}));
        let ask = |server: &Listening, message| post(&server.url, &message).bearer_auth(&token);
        for (server, listing) in [
            (&plain, request(1, "tools/list", json!({}))),
            (&plain, call(1, "flow_list_tools", json!({}))),
            (
                &searching,
                call(1, "tool_search", json!({"query": "purge"})),
            ),
        ] {
            assert_eq!(
                answer(ask(server, listing))
                    .await
                    .to_string()
                    .contains("purge"),
                may
            );
        }
        let direct = ask(&plain, call(1, "purge", json!({})))
            .send()
            .await
            .unwrap();
        assert_eq!(direct.status(), if may { 200 } else { 403 });
        answer(ask(&plain, call(1, "flow_run", flow.clone()))).await;
        answer(ask(
            &searching,
            call(1, "tool_call", json!({"name": "purge"})),
        ))
        .await;
        assert_eq!(api.requests().len(), if may { 3 } else { 0 });
    }
    assert!(
        api.requests()
            .iter()
            .all(|sent| sent.target == "/acme" && sent.header("authorization").is_none())
    );
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs PostgreSQL, and Node with oidc-provider and the MCP client"]
async fn the_typescript_client_finds_the_issuer_and_sees_only_its_tenant() {
    let role = format!("tenant_{:x}", fastrand::u64(..));
    let schema = format!(
        "CREATE TABLE notes (tenant text, body text); INSERT INTO notes VALUES ('acme', 'a'), ('globex', 'g');
        CREATE ROLE {role}; GRANT SELECT ON notes TO {role}; ALTER TABLE notes ENABLE ROW LEVEL SECURITY;
        CREATE POLICY own ON notes USING (tenant = current_setting('app.tenant'))"
    );
    let (database, issuer) = (
        Database::create(Driver::Postgres, &schema).await,
        Issuer::start().await,
    );
    let settings = format!("{{app.tenant: {{from: claims.tenant}}, role: {role}}}");
    let folder = Folder::with(&[
        (
            "resources.yaml",
            &format!(
                "datasources: {{db: {{url: '{}', settings: {settings}}}}}",
                database.url
            ),
        ),
        (
            "tools.yaml",
            "tools: [{type: sql, name: notes, description: Notes., datasource: db, sql: SELECT body FROM notes}]",
        ),
    ]);
    let address = format!(
        "127.0.0.1:{}",
        toolwright_tests::private_server::free_port()
    );
    let audience = format!("http://{address}/mcp");
    let oauth = [
        "mcp",
        "--oauth-issuer",
        issuer.url(),
        "--oauth-audience",
        &audience,
    ];
    let server = Listening::at(folder.command(STOCK).args(oauth), &address);
    for (tenant, body, mode) in [("acme", "a", "legacy"), ("globex", "g", "auto")] {
        let mut client = client(CLIENTS[0], &folder);
        client
            .env("CLIENT_ID", tenant)
            .env("CLIENT_SECRET", Issuer::SECRET);
        let got = run(client.args([mode, r#"[{"name": "notes"}]"#, &server.url])).json();
        assert_eq!(got["results"][0]["rows"], json!([{"body": body}]));
    }
    let good = issuer.token("acme", &audience);
    assert_eq!(status(&server, &good).await, 200);
    for token in forgeries(&good)
        .into_iter()
        .chain([issuer.token("acme", "https://other.test")])
    {
        assert_eq!(status(&server, &token).await, 401);
    }
    let brief = "https://tools.test/brief";
    let server = Listening::start(folder.command(STOCK).args(&oauth[..4]).arg(brief));
    let token = issuer.token("acme", brief);
    toolwright_tests::wait::eventually("it has expired", async || {
        status(&server, &token).await == 401
    })
    .await;
}
