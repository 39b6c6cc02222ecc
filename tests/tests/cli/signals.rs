//! A command that is told to stop.

#![cfg(unix)]

use std::io::{Read, Write};
use std::process::{Child, Stdio};

use serde_json::json;
use toolwright_tests::database::{Database, Driver, SERVERS};
use toolwright_tests::folder::Folder;
use toolwright_tests::scripted_model::{ScriptedModel, Turn};
use toolwright_tests::server::{Reply, Server};
use toolwright_tests::toolwright;

fn exit_code_after(signal: libc::c_int, child: &mut Child) -> Option<i32> {
    // SAFETY: it takes no pointer, and the child has not been waited for, so the id is still its own.
    assert_eq!(
        unsafe { libc::kill(child.id().try_into().unwrap(), signal) },
        0
    );
    // `wait` would close its input, which ends a server by itself.
    let _input = child.stdin.take();
    child.wait().unwrap().code()
}

/// What an MCP client sends to call the tool `slow`.
fn calling_slow() -> [serde_json::Value; 2] {
    let hello = json!({"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": {"name": "a", "version": "1"}});
    [
        json!({"jsonrpc": "2.0", "id": 1, "method": "initialize", "params": hello}),
        json!({"jsonrpc": "2.0", "id": 2, "method": "tools/call", "params": {"name": "slow"}}),
    ]
}

async fn wait_until_running(database: &Database, statements: i64) {
    const POSTGRES: &str = "SELECT count(*) FROM pg_stat_activity WHERE datname = current_database() AND wait_event = 'PgSleep'";
    const MYSQL: &str = "SELECT count(*) FROM information_schema.processlist WHERE db = DATABASE() AND info LIKE 'SELECT BENCH%'";
    let is_so = async || {
        let running: sqlx::Result<i64> = match database.driver {
            Driver::Postgres => {
                sqlx::query_scalar(POSTGRES)
                    .fetch_one(&mut database.postgres().await)
                    .await
            }
            _ => {
                sqlx::query_scalar(MYSQL)
                    .fetch_one(&mut database.mysql().await)
                    .await
            }
        };
        running.unwrap() == statements
    };
    toolwright_tests::wait::eventually(
        &format!("{} runs {statements} statements", database.driver),
        is_so,
    )
    .await;
}

#[tokio::test]
#[ignore = "needs PostgreSQL and MariaDB"]
async fn no_statement_outlives_the_command() {
    let model = ScriptedModel::answering(|_, _| Turn::call("slow", json!({})));
    let agent = format!("agent Go --model m --base-url {}", model.base_url());
    let requests = calling_slow();
    for driver in SERVERS {
        let database = Database::create(driver, "SELECT 1").await;
        let sql = match driver {
            Driver::Postgres => "SELECT 1 AS n FROM pg_sleep(600)",
            _ => "SELECT BENCHMARK(100000000000, MD5(1)) AS n",
        };
        let tool = json!({"type": "sql", "name": "slow", "description": "d", "datasource": "db", "timeout": 600, "sql": sql});
        let folder = Folder::with(&[
            ("tools.json", &json!({"tools": [tool]}).to_string()),
            ("resources.yaml", "datasources: {db: {url: '${APP_DB}'}}"),
            ("flow.yaml", "nodes: [{name: a, type: slow}]"),
        ]);
        for (command, signal) in [
            ("tools call slow", libc::SIGINT),
            ("tools call slow", libc::SIGTERM),
            ("flow run flow.yaml", libc::SIGTERM),
            (&agent, libc::SIGTERM),
            ("mcp", libc::SIGTERM),
        ] {
            let mut program = toolwright!(folder);
            program
                .args(command.split(' '))
                .env("APP_DB", &database.url);
            let mut child = program
                .stdin(Stdio::piped())
                .stdout(Stdio::null())
                .stderr(Stdio::null())
                .spawn()
                .unwrap();
            requests
                .iter()
                .for_each(|line| writeln!(child.stdin.as_ref().unwrap(), "{line}").unwrap());
            wait_until_running(&database, 1).await;
            assert_eq!(
                exit_code_after(signal, &mut child),
                Some(128 + signal),
                "{command}"
            );
            wait_until_running(&database, 0).await;
        }
    }
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn no_statement_outlives_the_client_of_a_server_on_stdio() {
    let database = Database::create(Driver::Postgres, "SELECT 1").await;
    let tool = "{type: sql, name: slow, description: d, datasource: db, timeout: 600, sql: SELECT pg_sleep(600)}";
    let folder = Folder::with(&[
        ("tools.yaml", &format!("tools: [{tool}]")),
        ("resources.yaml", "datasources: {db: {url: '${APP_DB}'}}"),
    ]);
    let mut program = toolwright!(folder);
    program
        .arg("mcp")
        .env("APP_DB", &database.url)
        .stderr(Stdio::null());
    let mut child = program
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .spawn()
        .unwrap();
    calling_slow()
        .iter()
        .for_each(|line| writeln!(child.stdin.as_ref().unwrap(), "{line}").unwrap());
    wait_until_running(&database, 1).await;
    // A client that dies closes both of its pipes.
    drop((child.stdin.take(), child.stdout.take()));
    wait_until_running(&database, 0).await;
    child.wait().unwrap();
}

#[test]
fn a_command_whose_output_nobody_reads_still_ends() {
    let server = Server::replying([Reply::text("a".repeat(4 << 20))]);
    let folder = crate::project();
    let mut command = toolwright!(folder);
    command
        .args(["tools", "call", "echo"])
        .env("API", server.url());
    let mut child = command.stdout(Stdio::piped()).spawn().unwrap();
    child.stdout.as_mut().unwrap().read_exact(&mut [0]).unwrap();
    assert_eq!(exit_code_after(libc::SIGTERM, &mut child), Some(143));
}
