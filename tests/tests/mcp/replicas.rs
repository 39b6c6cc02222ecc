//! Two servers behind nginx, set up as `docs/reference/deployment.md` says.

use std::sync::Arc;
use std::sync::atomic::{AtomicI64, Ordering};

use serde_json::json;
use toolwright::mcp::Remote;
use toolwright::{Registry, ToolContext, Toolkit};
use toolwright_tests::database::{Database, Driver};
use toolwright_tests::folder::{Folder, run};
use toolwright_tests::server::{Reply, Server};

use crate::official::{CLIENTS, client, installed};
use crate::peer::{Listening, Process, STOCK, call, eventually, post};

const CALLS: i64 = 600;
const CALLERS: usize = 12;
const TOOLS: &str = "tools:
- type: sql
  name: record
  description: Records a number, slowly enough that calls are always running.
  datasource: db
  params: {n: integer}
  returns: affected
  sql: INSERT INTO calls SELECT :n, current_setting('application_name') FROM pg_sleep(0.02)
";

/// nginx with the documented configuration, and its URL.
fn nginx(folder: &Folder, replicas: &[Listening; 2]) -> (Process, String) {
    let page = include_str!("../../../docs/reference/deployment.md");
    let documented = page
        .split("```nginx\n")
        .nth(1)
        .unwrap()
        .split("```")
        .next()
        .unwrap();
    // nginx cannot tell which port it was given for 0.
    let address = std::net::TcpListener::bind("127.0.0.1:0")
        .unwrap()
        .local_addr()
        .unwrap()
        .to_string();
    let site = documented
        .replace("127.0.0.1:8081", replicas[0].address())
        .replace("127.0.0.1:8082", replicas[1].address())
        .replace("127.0.0.1:8080", &address);
    let temporary = ["client_body", "proxy", "fastcgi", "uwsgi", "scgi"]
        .map(|use_| format!("{use_}_temp_path {use_};"));
    let main = "daemon off; master_process off; pid nginx.pid; events {}";
    folder.write(
        "nginx.conf",
        format!(
            "{main} http {{ access_log off; {} {site} }}",
            temporary.concat()
        ),
    );
    let mut command = installed("TOOLWRIGHT_TEST_NGINX");
    let process = Process(
        command
            .arg("-p")
            .arg(folder.path(""))
            .args(["-c", "nginx.conf", "-e", "stderr"])
            .spawn()
            .unwrap(),
    );
    eventually("nginx listens", || {
        std::net::TcpStream::connect(&address).is_ok()
    });
    (process, format!("http://{address}/mcp"))
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs nginx and PostgreSQL"]
async fn each_answered_call_has_run_once_when_a_replica_is_stopped_under_load() {
    let database = Database::create(
        Driver::Postgres,
        "CREATE TABLE calls (n bigint, replica text)",
    )
    .await;
    let resources = "datasources: {db: {driver: postgresql, url: '${DATABASE_URL}'}}";
    let folder = Folder::with(&[("tools.yaml", TOOLS), ("resources.yaml", resources)]);
    let mut replicas = ["first", "second"].map(|name| {
        let mut url = reqwest::Url::parse(&database.url).unwrap();
        url.query_pairs_mut().append_pair("application_name", name);
        Listening::start(
            folder
                .command(STOCK)
                .env("DATABASE_URL", url.as_str())
                .env("TOOLWRIGHT_TOKEN", "secret")
                .arg("mcp"),
        )
    });
    let (_nginx, url) = nginx(&folder, &replicas);
    let registry = Registry::new();
    registry.register(
        Toolkit::from_mcp(Remote::url(url).header("Authorization", "Bearer secret"))
            .await
            .unwrap(),
    );

    let next = Arc::new(AtomicI64::new(0));
    let mut callers = tokio::task::JoinSet::new();
    for _ in 0..CALLERS {
        let (registry, next) = (registry.clone(), next.clone());
        callers.spawn(async move {
            let mut refused = Vec::new();
            while let n @ ..CALLS = next.fetch_add(1, Ordering::Relaxed) {
                match registry
                    .call("record", json!({"n": n}), &ToolContext::new())
                    .await
                {
                    Ok(reply) => assert_eq!(reply, json!({"rows_affected": 1})),
                    // It met the very moment at which the port closed.
                    Err(error) if error.message().contains("502") => refused.push(n),
                    Err(error) => panic!("{error}"),
                }
            }
            refused
        });
    }
    eventually("a quarter of the calls are made", || {
        next.load(Ordering::Relaxed) > CALLS / 4
    });
    replicas[0].process.terminate();
    let refused = callers.join_all().await.concat();
    assert!(refused.len() <= CALLERS, "{refused:?}");
    assert_eq!(replicas[0].process.exit_code(), Some(0));

    let query = sqlx::query_as::<_, (i64, String)>("SELECT n, replica FROM calls ORDER BY n");
    let rows = query
        .fetch_all(&mut database.postgres().await)
        .await
        .unwrap();
    let answered: Vec<_> = (0..CALLS).filter(|n| !refused.contains(n)).collect();
    assert_eq!(rows.iter().map(|(n, _)| *n).collect::<Vec<_>>(), answered);
    let by_first = rows
        .iter()
        .filter(|(_, replica)| replica == "first")
        .count() as i64;
    assert!(
        (1..CALLS / 2).contains(&by_first),
        "the stopped replica took {by_first} calls"
    );
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs nginx"]
async fn a_write_is_not_repeated_when_its_replica_dies_in_the_middle_of_it() {
    // The bank takes the first charge, and has not yet said so when the replica dies.
    let bank = Server::replying([Reply::hang(), Reply::empty(204)]);
    let tools = "tools: [{type: http, name: charge, description: d, method: POST, url: '${BANK}', timeout: 600}]";
    let folder = Folder::with(&[("tools.yaml", tools)]);
    let mut replicas = [0, 1].map(|index| {
        Listening::start(
            folder
                .command(STOCK)
                .env("BANK", format!("{}/{index}", bank.url()))
                .arg("mcp"),
        )
    });
    let (proxy, url) = nginx(&folder, &replicas);
    let charge = |url: &str| post(url, &call(1, "charge", json!({}))).send();

    let first = tokio::spawn(charge(&url));
    eventually("the bank is asked", || bank.requests().len() == 1);
    let dying: usize = bank.requests()[0].target[1..].parse().unwrap();
    replicas[dying].process.0.kill().unwrap();
    assert_eq!(first.await.unwrap().unwrap().status(), 502);
    assert_eq!(bank.requests().len(), 1);

    // A new nginx has not yet marked the dead replica, so one of these is tried there first. It never gets there, and goes on.
    drop(proxy);
    let (_nginx, url) = nginx(&folder, &replicas);
    for _ in 0..2 {
        assert_eq!(charge(&url).await.unwrap().status(), 200);
    }
    assert_eq!(bank.requests().len(), 3);
}

#[test]
#[ignore = "needs nginx, and Node and Python with the MCP clients"]
fn an_approval_works_behind_the_proxy_on_every_protocol_version() {
    let payments = Server::start(|_| Reply::json(json!({})));
    let tool = format!(
        "{{type: http, name: pay, description: Pays., method: POST, url: '{}', confirm: 'Pay?'}}",
        payments.url()
    );
    let folder = Folder::with(&[("tools.yaml", &format!("tools: [{tool}]"))]);
    let replicas = [(); 2].map(|()| {
        Listening::start(
            folder
                .command(STOCK)
                .env("TOOLWRIGHT_STATE_KEY", "shared")
                .arg("mcp"),
        )
    });
    let (_nginx, url) = nginx(&folder, &replicas);
    let calls =
        json!([{"name": "pay", "arguments": {}}, {"name": "pay", "arguments": {}}]).to_string();
    for official in CLIENTS {
        for mode in ["legacy", "auto"] {
            let before = payments.requests().len();
            let ran = run(client(official, &folder)
                .env("ANSWERS", "accept,accept")
                .args([mode, &calls, &url]));
            assert_eq!(
                payments.requests().len() - before,
                2,
                "{official:?} {mode}: {ran:?}"
            );
        }
    }
}
