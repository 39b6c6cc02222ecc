//! Servers that are gone, restart, are locked or are full.

use std::cell::Cell;

use futures_util::future::join_all;
use serde_json::{Value, json};
use sqlx::{Connection, Executor};
use toolwright::ErrorKind::*;
use toolwright_tests::database::Driver;
use toolwright_tests::private_server::PrivateServer;

use crate::subject::{Reach, Subject, eventually, on};

on!(servers: a_locked_row_times_out_and_the_write_is_never_applied);

on! {
    direct:
    calls_go_on_after_a_crash_and_no_write_is_applied_twice,
    a_user_who_is_out_of_connections_is_told_so,
    a_wrong_password_is_denied_and_not_shown,
}

const NONE: Value = Value::Null;
const LOG: &str = "CREATE TABLE entries (n INTEGER NOT NULL)";

async fn calls_go_on_after_a_crash_and_no_write_is_applied_twice(driver: Driver, reach: Reach) {
    let mut server = PrivateServer::new(driver, &[]).await;
    server.database.run(LOG).await;
    let db = Subject::at(&server.database.url, reach, 4);
    db.tool("add", "INSERT INTO entries VALUES (:n)", "").tool(
        "all",
        "SELECT n FROM entries",
        "row_limit: none",
    );

    let (next, confirmed) = (Cell::new(0), std::cell::RefCell::new(Vec::new()));
    let writer = async || loop {
        let n = next.replace(next.get() + 1);
        match db.try_call("add", json!({"n": n})).await {
            Ok(_) => confirmed.borrow_mut().push(n),
            Err(error) => break error,
        }
    };
    let crash = async {
        eventually("writes came through", async || {
            confirmed.borrow().len() > 20
        })
        .await;
        server.stop();
    };
    for error in tokio::join!(join_all((0..4).map(|_| writer())), crash).0 {
        assert!(
            error.kind() == Unavailable || error.message().contains("may or may not"),
            "{error:?}"
        );
    }
    let message = db.fails("all", NONE, Unavailable).await;
    assert!(
        message.contains("refused") && !message.contains("test-password"),
        "{message}"
    );

    server.start().await;
    let rows = db.call("all", NONE).await["rows"].take();
    let mut stored: Vec<_> = rows
        .as_array()
        .unwrap()
        .iter()
        .map(|row| row["n"].as_i64().unwrap())
        .collect();
    stored.sort_unstable();
    assert!(stored.is_sorted_by(|a, b| a < b), "{stored:?}");
    assert!(confirmed.borrow().iter().all(|n| stored.contains(n)));

    // This time no call sees the server down, so the pool is full of dead connections.
    join_all((0..4).map(|_| db.call("all", NONE))).await;
    server.stop();
    server.start().await;
    db.call("add", json!({"n": -1})).await;
    assert_eq!(
        db.value("SELECT count(*) FROM entries WHERE n = -1").await,
        1
    );
}

async fn a_locked_row_times_out_and_the_write_is_never_applied(driver: Driver, reach: Reach) {
    let db = Subject::new(
        driver,
        reach,
        1,
        &format!("{LOG}; INSERT INTO entries VALUES (0)"),
    )
    .await;
    db.tool("add", "UPDATE entries SET n = n + 1", "timeout: 1");
    db.tool("insist", "SELECT n FROM entries FOR UPDATE NOWAIT", "");
    assert_eq!(db.value("SELECT n FROM entries").await, 0);
    let lock = "BEGIN; UPDATE entries SET n = 100";
    let holder: Box<dyn std::any::Any> = match driver {
        Driver::Postgres => {
            let mut holder = db.database().postgres().await;
            holder.execute(lock).await.unwrap();
            Box::new(holder)
        }
        _ => {
            let mut holder = db.database().mysql().await;
            holder.execute(lock).await.unwrap();
            Box::new(holder)
        }
    };
    db.fails("insist", NONE, Unavailable).await;
    db.fails("add", NONE, Timeout).await;
    drop(holder);
    db.tool("add", "UPDATE entries SET n = n + 1", "")
        .call("add", NONE)
        .await;
    assert_eq!(db.value("SELECT n FROM entries").await, 1);
}

async fn a_user_who_is_out_of_connections_is_told_so(driver: Driver, reach: Reach) {
    let admin = Subject::new(driver, Reach::Url, 1, LOG).await;
    let user = format!("user_{:x}", fastrand::u32(..));
    let create = admin.pick([
        "",
        "CREATE USER NAME PASSWORD 'test-password' CONNECTION LIMIT 1",
        "GRANT SELECT ON *.* TO NAME@'127.0.0.1' IDENTIFIED BY 'test-password' WITH MAX_USER_CONNECTIONS 1",
    ]);
    admin.database().run(&create.replace("NAME", &user)).await;
    let db = Subject::at(&admin.url.replace("admin", &user), reach, 1);
    db.tool("one", "SELECT 1 AS n", "timeout: 2")
        .tool("add", "INSERT INTO entries VALUES (1)", "");
    let holder = db.database();
    let message = if driver == Driver::Postgres {
        let holder = holder.postgres().await;
        (
            db.fails("one", NONE, Unavailable).await,
            holder.close().await,
        )
            .0
    } else {
        let holder = holder.mysql().await;
        (
            db.fails("one", NONE, Unavailable).await,
            holder.close().await,
        )
            .0
    };
    assert!(message.contains("connection"), "{message}");
    eventually("a call worked", async || {
        db.try_call("one", NONE).await.is_ok()
    })
    .await;
    db.fails("add", NONE, Denied).await;
}

async fn a_wrong_password_is_denied_and_not_shown(driver: Driver, reach: Reach) {
    let url = Subject::new(driver, Reach::Url, 1, LOG)
        .await
        .url
        .replace("test-password", "hunter2");
    let db = Subject::at(&url, reach, 1);
    let message = db
        .tool("one", "SELECT 1", "")
        .fails("one", NONE, Denied)
        .await;
    assert!(
        message.contains("admin") && !message.contains("hunter2"),
        "{message}"
    );
}

#[tokio::test]
async fn a_server_that_is_gone_or_silent_is_unavailable_and_no_password_is_shown() {
    let silent = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    // Bound, so that nobody else gets the port, but not listening.
    let closed = tokio::net::TcpSocket::new_v4().unwrap();
    closed.bind("127.0.0.1:0".parse().unwrap()).unwrap();
    let (silent, closed) = (silent.local_addr().unwrap(), closed.local_addr().unwrap());
    for scheme in ["postgres", "postgresql+psycopg", "mysql"] {
        for (rest, timeout, expected) in [
            (format!("hunter2@{closed}/app"), "", "refused"),
            (
                format!("hunter2@{silent}/app"),
                "timeout: 0.3",
                "did not answer",
            ),
            (format!("hunter2/x@{closed}/app"), "", "percent-encoded"),
            (
                format!("hunter2@{closed}/app?sslmode=hunter2"),
                "",
                "not a valid",
            ),
        ] {
            let db = Subject::at(&format!("{scheme}://ada:{rest}"), Reach::Url, 1);
            let message = db
                .tool("one", "SELECT 1", timeout)
                .fails("one", NONE, Unavailable)
                .await;
            assert!(
                message.starts_with("the datasource `db`: ") && message.contains(expected),
                "{message}"
            );
            assert!(!message.contains("hunter2"), "{message}");
        }
    }
}

#[tokio::test]
async fn a_tls_option_that_cannot_work_is_refused_before_connecting() {
    for (url, words) in [
        (
            "postgres://me@127.0.0.1:9/a?ssl_mode=verify-full",
            "no option `ssl_mode`",
        ),
        (
            "mysql://me@127.0.0.1:9/a?sslMode=VERIFY_IDENTITY",
            "no option `sslMode`",
        ),
        (
            "mysql://me@127.0.0.1:9/a?sslrootcert=ca.pem",
            "no option `sslrootcert`",
        ),
        (
            "postgres://me@127.0.0.1:9/a?sslmode=verify-full&sslrootcert=none.pem",
            "the file of `sslrootcert`",
        ),
    ] {
        let db = Subject::at(url, Reach::Url, 1);
        let message = db
            .tool("one", "SELECT 1", "")
            .fails("one", NONE, Unavailable)
            .await;
        assert!(message.contains(words), "{message}");
    }
}
