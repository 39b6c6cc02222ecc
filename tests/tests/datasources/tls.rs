//! Encrypted connections to real servers, and whom they trust.

use std::os::unix::fs::PermissionsExt;

use serde_json::{Value, json};
use sqlx::{Executor, mysql::MySqlPoolOptions};
use toolwright::ErrorKind::Timeout;
use toolwright_tests::database::Driver;
use toolwright_tests::folder::{Folder, run};
use toolwright_tests::private_server::PrivateServer;
use toolwright_tests::toolwright;

use crate::subject::{Reach, Subject};
use crate::urls::{refusal_at, value_at};

const POSTGRES_ENCRYPTS: &str = "SELECT ssl FROM pg_stat_ssl WHERE pid = pg_backend_pid()";

/// The authorities `ca` and `other`; `signed`, by `ca` for 127.0.0.1; `own`, which signs itself; and `old`, of version 1.
fn certificates() -> Folder {
    let folder = Folder::with(&[("names", "subjectAltName = IP:127.0.0.1\n")]);
    let key = "-newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes";
    let script = format!(
        "openssl req -x509 {key} -subj /CN=ca -keyout ca.key -out ca.pem
         openssl req -x509 {key} -subj /CN=other -keyout other.key -out other.pem
         openssl req -x509 {key} -subj /CN=own -addext subjectAltName=IP:127.0.0.1 -keyout own.key -out own.pem
         openssl req {key} -subj /CN=server -keyout signed.key -out request.pem
         openssl x509 -req -in request.pem -CA ca.pem -CAkey ca.key -extfile names -out signed.pem
         cp signed.key old.key
         openssl req -x509v1 -subj /CN=old -key old.key -out old.pem || openssl x509 -req -in request.pem -key old.key -out old.pem
         openssl x509 -in old.pem -text | grep 'Version: 1'"
    );
    let made = run(folder.command("sh").args(["-ec", &script]));
    assert_eq!(made.code, 0, "{}", made.stderr);
    folder.share();
    folder
}

async fn postgres(files: &Folder, name: &str) -> PrivateServer {
    let (certificate, key) = (
        files.path(&format!("{name}.pem")),
        files.path(&format!("{name}.key")),
    );
    std::fs::set_permissions(&key, PermissionsExt::from_mode(0o600)).unwrap();
    // PostgreSQL wants to own its key. Under root it runs as `nobody`, and otherwise this fails and need not work.
    run(files.command("chown").arg("nobody").arg(&key));
    let (certificate, key) = (
        format!("ssl_cert_file={}", certificate.display()),
        format!("ssl_key_file={}", key.display()),
    );
    PrivateServer::new(
        Driver::Postgres,
        &["-c", "ssl=on", "-c", &certificate, "-c", &key],
    )
    .await
}

/// What a call says on a system whose only authority is `ca`.
fn call_on_a_system_that_trusts_ca(files: &Folder, url: &str) -> Result<(), String> {
    files.write(
        "tools.yaml",
        "tools: [{type: sql, name: one, description: One, url: '${APP_DB}', sql: SELECT 1}]",
    );
    let ran = run(toolwright!(files, "tools", "call", "one")
        .env("APP_DB", url)
        .env("SSL_CERT_FILE", "ca.pem")
        .env_remove("SSL_CERT_DIR"));
    if ran.code == 0 {
        Ok(())
    } else {
        Err(ran.stderr)
    }
}

#[track_caller]
fn assert_verdicts(files: &Folder, url: &str, cases: &[(&str, &str, Option<&str>)]) {
    for (host, query, fault) in cases {
        let called = call_on_a_system_that_trusts_ca(
            files,
            &format!("{}?{query}", url.replace("127.0.0.1", host)),
        );
        match fault {
            None => assert_eq!(called, Ok(()), "{query}"),
            Some(fault) => {
                assert!(
                    called.as_ref().is_err_and(|said| said.contains(fault)),
                    "{query}: {called:?}"
                )
            }
        }
    }
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn postgres_trusts_only_the_authority_that_the_url_names() {
    let files = certificates();
    let server = postgres(&files, "signed").await;
    let (unknown, wrong_name) = (Some("UnknownIssuer"), Some("not valid for name"));
    assert_verdicts(
        &files,
        &server.database.url,
        &[
            ("127.0.0.1", "sslmode=verify-full&sslrootcert=ca.pem", None),
            ("localhost", "sslmode=verify-ca&sslrootcert=ca.pem", None),
            (
                "localhost",
                "sslmode=verify-full&sslrootcert=ca.pem",
                wrong_name,
            ),
            (
                "127.0.0.1",
                "sslmode=verify-ca&sslrootcert=other.pem",
                unknown,
            ),
            (
                "127.0.0.1",
                "sslmode=verify-full&sslrootcert=other.pem",
                unknown,
            ),
            (
                "127.0.0.1",
                "sslmode=require&sslrootcert=other.pem",
                unknown,
            ),
            ("127.0.0.1", "sslrootcert=system", None),
            ("localhost", "sslrootcert=system", wrong_name),
            ("127.0.0.1", "sslmode=require&channel_binding=require", None),
            (
                "localhost",
                "sslmode=require&channel_binding=require",
                wrong_name,
            ),
            (
                "127.0.0.1",
                "sslmode=verify-full&require_auth=scram-sha-256",
                None,
            ),
        ],
    );
    assert!(
        refusal_at(&format!("{}?channel_binding=require", server.database.url))
            .await
            .contains("UnknownIssuer")
    );

    let url = format!(
        "{}?sslmode=verify-full&sslrootcert={}",
        server.database.url,
        files.path("ca.pem").display()
    );
    let db = Subject::at(&url, Reach::Url, 1);
    db.tool("slow", "SELECT pg_sleep(600)", "timeout: 1")
        .fails("slow", Value::Null, Timeout)
        .await;
    assert_eq!(
        db.value("SELECT length(repeat('x', 3000000)) || repeat('x', 3000000)")
            .await
            .as_str()
            .unwrap()
            .len(),
        3_000_007
    );
    assert_eq!(db.value(POSTGRES_ENCRYPTS).await, true);
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn postgres_takes_the_certificates_that_openssl_makes_by_default() {
    let files = certificates();
    let old = postgres(&files, "old").await;
    for query in ["", "?sslmode=require"] {
        assert_eq!(
            value_at(&format!("{}{query}", old.database.url), POSTGRES_ENCRYPTS).await,
            true
        );
    }
    let own = postgres(&files, "own").await;
    assert_verdicts(
        &files,
        &own.database.url,
        &[
            ("127.0.0.1", "sslmode=verify-full&sslrootcert=own.pem", None),
            ("localhost", "sslmode=require&sslrootcert=own.pem", None),
            (
                "127.0.0.1",
                "sslmode=verify-ca&sslrootcert=ca.pem",
                Some("certificate"),
            ),
        ],
    );
}

fn tls_options(files: &Folder, name: &str) -> [String; 2] {
    [("cert", "pem"), ("key", "key")].map(|(option, end)| {
        format!(
            "--ssl-{option}={}",
            files.path(&format!("{name}.{end}")).display()
        )
    })
}

#[tokio::test]
#[ignore = "needs MariaDB"]
async fn mariadb_is_reached_with_a_certificate_of_version_1() {
    let files = certificates();
    let [certificate, key] = tls_options(&files, "old");
    let server = PrivateServer::new(Driver::Mysql, &[&certificate, &key]).await;
    let cipher = "SELECT VARIABLE_VALUE FROM information_schema.SESSION_STATUS WHERE VARIABLE_NAME = 'Ssl_cipher'";
    assert_ne!(value_at(&server.database.url, cipher).await, "");
}

/// One test, since MySQL takes long to set up.
#[tokio::test]
#[ignore = "needs MySQL"]
async fn mysql_itself_logs_in_and_runs_tools() {
    let files = certificates();
    let [certificate, key] = tls_options(&files, "signed");
    let server = PrivateServer::mysql(&[&certificate, &key]).await;
    let url = &server.database.url;
    for query in [
        "ssl-mode=disabled",
        "ssl-mode=required",
        "ssl-mode=verify_identity&ssl-ca=ca.pem",
    ] {
        // The server then wants the password itself, and after that only its hash.
        server.database.run("FLUSH PRIVILEGES").await;
        assert_verdicts(
            &files,
            url,
            &[("127.0.0.1", query, None), ("127.0.0.1", query, None)],
        );
    }
    assert_verdicts(
        &files,
        url,
        &[
            ("localhost", "ssl-ca=ca.pem", None),
            (
                "localhost",
                "ssl-mode=verify_identity&ssl-ca=ca.pem",
                Some("not valid for name"),
            ),
            (
                "127.0.0.1",
                "ssl-mode=verify_ca&ssl-ca=other.pem",
                Some("UnknownIssuer"),
            ),
            ("127.0.0.1", "ssl-ca=other.pem", Some("UnknownIssuer")),
            (
                "127.0.0.1",
                "ssl-ca=ca.pem&password=wrong",
                Some("Access denied"),
            ),
        ],
    );

    let database = server
        .database
        .create_beside("CREATE TABLE t (n INT); INSERT INTO t VALUES (1), (2), (3)")
        .await;
    let pool = MySqlPoolOptions::new()
        .max_connections(1)
        .connect(&database.url)
        .await
        .unwrap();
    let (own, borrowed) = (
        Subject::at(&database.url, Reach::Url, 1),
        Subject::at(&database.url, Reach::Url, 1),
    );
    borrowed.registry.register_datasource("db", pool.clone());
    for db in [&own, &borrowed] {
        db.tool("cut", "SELECT n FROM t ORDER BY n", "row_limit: 1")
            .tool("whole", "SELECT n FROM t ORDER BY n", "");
        assert_eq!(
            db.call("cut", Value::Null).await,
            json!({"rows": [{"n": 1}], "truncated": true})
        );
        assert_eq!(
            db.call("whole", Value::Null).await["rows"]
                .as_array()
                .unwrap()
                .len(),
            3
        );
        // By default the server would cut this at 1,024 bytes.
        let joined = db.value("SELECT group_concat(repeat(n, 1000) ORDER BY n) FROM t");
        assert_eq!(joined.await.as_str().map(str::len), Some(3002));
        db.tool("slow", "SELECT SLEEP(600)", "timeout: 1")
            .fails("slow", Value::Null, Timeout)
            .await;
    }
    pool.execute("BEGIN; INSERT INTO t VALUES (4)")
        .await
        .unwrap();
    borrowed
        .tool("add", "INSERT INTO t VALUES (:n)", "")
        .call("add", json!({"n": 5}))
        .await;
    assert_eq!(
        own.value("SELECT group_concat(n ORDER BY n) FROM t").await,
        "1,2,3,5"
    );
}
