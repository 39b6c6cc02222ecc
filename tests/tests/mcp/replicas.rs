//! Two servers behind nginx, on one PostgreSQL, set up as `docs/reference/deployment.md` says.

use std::sync::Arc;
use std::sync::atomic::{AtomicI64, Ordering};

use serde_json::json;
use toolwright::mcp::Remote;
use toolwright::{Registry, ToolContext, Toolkit};
use toolwright_tests::database::{Database, Driver};
use toolwright_tests::folder::Folder;

use crate::official::installed;
use crate::peer::{Listening, Process, STOCK, eventually};

const CALLS: i64 = 600;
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
    let documented = page.split("```nginx\n").nth(1).unwrap().split("```").next().unwrap();
    // nginx cannot tell which port it was given for 0.
    let address = std::net::TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().to_string();
    let site = documented
        .replace("127.0.0.1:8081", replicas[0].address())
        .replace("127.0.0.1:8082", replicas[1].address())
        .replace("127.0.0.1:8080", &address);
    let temporary =
        ["client_body", "proxy", "fastcgi", "uwsgi", "scgi"].map(|use_| format!("{use_}_temp_path {use_};"));
    let main = "daemon off; master_process off; pid nginx.pid; events {}";
    folder.write("nginx.conf", format!("{main} http {{ access_log off; {} {site} }}", temporary.concat()));
    let mut command = installed("TOOLWRIGHT_TEST_NGINX");
    let process = Process(
        command.arg("-p").arg(folder.path("")).args(["-c", "nginx.conf", "-e", "stderr"]).spawn().unwrap(),
    );
    eventually("nginx listens", || std::net::TcpStream::connect(&address).is_ok());
    (process, format!("http://{address}/mcp"))
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs nginx and PostgreSQL"]
async fn no_call_is_lost_or_repeated_when_a_replica_is_stopped_under_load() {
    let database = Database::create(Driver::Postgres, "CREATE TABLE calls (n bigint, replica text)").await;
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
        Toolkit::from_mcp(Remote::url(url).header("Authorization", "Bearer secret")).await.unwrap(),
    );

    let next = Arc::new(AtomicI64::new(0));
    let mut callers = tokio::task::JoinSet::new();
    for _ in 0..12 {
        let (registry, next) = (registry.clone(), next.clone());
        callers.spawn(async move {
            while let n @ ..CALLS = next.fetch_add(1, Ordering::Relaxed) {
                let reply = registry.call("record", json!({"n": n}), &ToolContext::new()).await;
                assert_eq!(reply.unwrap(), json!({"rows_affected": 1}));
            }
        });
    }
    eventually("a quarter of the calls are made", || next.load(Ordering::Relaxed) > CALLS / 4);
    replicas[0].process.terminate();
    callers.join_all().await;
    assert_eq!(replicas[0].process.exit_code(), Some(0));

    let query = sqlx::query_as::<_, (i64, String)>("SELECT n, replica FROM calls ORDER BY n");
    let rows = query.fetch_all(&mut database.postgres().await).await.unwrap();
    assert_eq!(rows.iter().map(|(n, _)| *n).collect::<Vec<_>>(), (0..CALLS).collect::<Vec<_>>());
    let by_first = rows.iter().filter(|(_, replica)| replica == "first").count() as i64;
    assert!((1..CALLS / 2).contains(&by_first), "the stopped replica took {by_first} calls");
}
