//! A server's URL means what it means to psql and mysql.

use serde_json::{Value, json};
use toolwright::ErrorKind::*;
use toolwright_tests::database::Driver;
use toolwright_tests::folder::Folder;
use toolwright_tests::private_server::{PrivateServer, free_port};

use crate::subject::{Reach, Subject};

const NONE: Value = Value::Null;

pub async fn value_at(url: &str, sql: &str) -> Value {
    Subject::at(url, Reach::Url, 1).value(sql).await
}

pub async fn refusal_at(url: &str) -> String {
    let message = Subject::at(url, Reach::Url, 1)
        .tool("one", "SELECT 1", "")
        .fails("one", NONE, Unavailable)
        .await;
    assert!(!message.contains("test-password"), "{message}");
    message
}

pub fn port_of(url: &str) -> u16 {
    reqwest::Url::parse(url).unwrap().port().unwrap()
}

#[tokio::test]
async fn an_option_that_cannot_be_obeyed_is_refused_by_name() {
    for (query, named) in [
        ("service=prod", "`service`"),
        ("gssencmode=require", "`gssencmode`"),
        ("requirepeer=postgres", "`requirepeer`"),
        ("channel_binding=required", "`channel_binding`"),
        (
            "channel_binding=require&sslmode=disable",
            "`channel_binding=require`",
        ),
        ("require_auth=md5,!password", "`require_auth`"),
        ("target_session_attrs=writable", "`target_session_attrs`"),
        ("sslrootcert=system&sslmode=require", "`sslrootcert=system`"),
        ("host=127.0.0.1,127.0.0.1&port=1,2,3", "`port`"),
        ("hostaddr=nowhere", "`hostaddr`"),
    ] {
        let message = refusal_at(&format!(
            "postgres://me:test-password@127.0.0.1:9/a?{query}"
        ))
        .await;
        assert!(message.contains(named), "{message}");
    }
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn a_schema_or_a_role_in_the_url_is_used() {
    let schema = r#"CREATE TABLE t AS SELECT 'public' AS s; CREATE SCHEMA "My app"; CREATE TABLE "My app".t AS SELECT 'app' AS s"#;
    let url = Subject::new(Driver::Postgres, Reach::Url, 1, schema)
        .await
        .url;
    for (query, sql, expected) in [
        (
            "schema=My%20app&connection_limit=5",
            "SELECT s FROM t",
            "app",
        ),
        ("schema=public", "SELECT s FROM t", "public"),
        (
            "currentSchema=%22My%20app%22,public",
            "SELECT s FROM t",
            "app",
        ),
        (
            "options=-csearch_path%3D%22My%5C%20app%22",
            "SELECT s FROM t",
            "app",
        ),
        ("role=pg_monitor", "SELECT current_user", "pg_monitor"),
        (
            "default_transaction_read_only=on",
            "SHOW transaction_read_only",
            "on",
        ),
        (
            "pgbouncer=true&gssencmode=disable&connect_timeout=10",
            "SELECT s FROM t",
            "public",
        ),
    ] {
        assert_eq!(
            value_at(&format!("{url}?{query}"), sql).await,
            expected,
            "{query}"
        );
    }
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn the_first_host_that_suits_is_used() {
    let shared = Subject::new(Driver::Postgres, Reach::Url, 1, "").await;
    let read_only = PrivateServer::new(
        Driver::Postgres,
        &["-c", "default_transaction_read_only=on", "-k", "/tmp"],
    )
    .await;
    let (down, writable, other) = (
        free_port(),
        port_of(&shared.url),
        port_of(&read_only.database.url),
    );
    let all = format!(
        "postgres://admin:test-password@127.0.0.1:{down},127.0.0.1:{other},127.0.0.1:{writable}/postgres"
    );
    for (url, port) in [
        (all.clone(), other),
        (format!("{all}?target_session_attrs=read-write"), writable),
        (format!("{all}?target_session_attrs=read-only"), other),
        (format!("{all}?target_session_attrs=prefer-standby"), other),
        (
            format!("postgres://admin:test-password@/postgres?host=127.0.0.1&port={writable}"),
            writable,
        ),
        (
            format!(
                "postgres://admin:test-password@/postgres?host=/tmp&port={other}&sslmode=require"
            ),
            other,
        ),
        (
            format!(
                "postgres://admin:test-password@%2Ftmp:{other}/postgres?require_auth=scram-sha-256"
            ),
            other,
        ),
        (
            format!(
                "postgres:///?user=admin&password=test-password&dbname=postgres&host=127.0.0.1,127.0.0.1&port={down},{other}"
            ),
            other,
        ),
    ] {
        assert_eq!(value_at(&url, "SHOW port").await, port.to_string(), "{url}");
    }
    assert!(
        refusal_at(&format!("{all}?target_session_attrs=standby"))
            .await
            .contains("it is a primary")
    );
    assert!(
        refusal_at(&format!(
            "{}?target_session_attrs=read-write",
            read_only.database.url
        ))
        .await
        .contains("it is read-only")
    );
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn no_password_is_sent_by_a_method_that_the_url_rules_out() {
    let rules = "host template1 all 127.0.0.1/32 trust\nhost template0 all 127.0.0.1/32 password\nhost all all 127.0.0.1/32 scram-sha-256";
    let folder = Folder::with(&[("hba.conf", rules)]);
    folder.share();
    let server = PrivateServer::new(
        Driver::Postgres,
        &[
            "-c",
            &format!("hba_file={}", folder.path("hba.conf").display()),
        ],
    )
    .await;
    let url = |database, methods| {
        format!(
            "{}?dbname={database}&require_auth={methods}",
            server.database.url
        )
    };
    for (database, methods) in [
        ("postgres", "scram-sha-256"),
        ("postgres", "!password,!none"),
        ("template1", "md5,none"),
    ] {
        assert_eq!(
            value_at(&url(database, methods), "SELECT current_database()").await,
            database
        );
    }
    for (database, methods, asked) in [
        ("postgres", "md5", "`scram-sha-256`"),
        ("template0", "!password", "`password`"),
        ("template1", "scram-sha-256", "`none`"),
    ] {
        let message = refusal_at(&url(database, methods)).await;
        assert!(
            message.contains(asked) && message.contains("`require_auth`"),
            "{message}"
        );
    }
}

#[tokio::test]
#[ignore = "needs MariaDB"]
async fn mysql_takes_its_place_from_options_too() {
    let port = port_of(&Subject::new(Driver::Mysql, Reach::Url, 1, "DO 0").await.url);
    for url in [
        format!(
            "mysql://admin:test-password@127.0.0.1:{},127.0.0.1:{port}/mysql",
            free_port()
        ),
        format!(
            "mysql://127.0.0.1:9/sys?port={port}&user=admin&password=test-password&database=mysql"
        ),
    ] {
        assert_eq!(value_at(&url, "SELECT DATABASE()").await, json!("mysql"));
    }
}
