//! Each limit, just below it and far above it, in a process that has little memory and time.

#![cfg(target_os = "linux")]

use std::fs::File;
use std::process::Command;
use std::time::Duration;

use serde_json::{Value, json};
use toolwright_tests::folder::{Folder, Ran, run};
use toolwright_tests::scripted_model::{ScriptedModel, Turn};
use toolwright_tests::server::{Reply, Server};

const MIB: usize = 1 << 20;

const RESOURCES: &str = "datasources: {db: {url: 'sqlite::memory:', schema: schema.sql}}";
const TOOLS: &str = "
tools:
  - {type: sql, name: measure, description: d, datasource: db, returns: one, params: {text: string},
     sql: 'SELECT length(:text) AS n'}
  - {type: sql, name: rows, description: d, datasource: db, row_limit: none, params: {count: integer}, sql:
     'WITH RECURSIVE r(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM r WHERE n < :count) SELECT hex(zeroblob(500)) AS t FROM r'}
  - {type: sql, name: wide, description: d, datasource: db, row_limit: none, sql:
     'WITH RECURSIVE r(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM r WHERE n < 50000) SELECT n, n AS m FROM r'}
  - {type: sql, name: blob, description: d, datasource: db, returns: one, params: {bytes: integer},
     sql: 'SELECT zeroblob(:bytes) AS b'}
  - {type: sql, name: count_to, description: d, datasource: db, returns: one, timeout: 2, params: {last: integer}, sql:
     'WITH RECURSIVE r(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM r WHERE n < :last) SELECT count(*) AS n FROM r'}
  - {type: http, name: get, description: d, url: '${API:-http://127.0.0.1:9}/{what}'}
";

fn project() -> Folder {
    Folder::with(&[
        ("tools.yaml", TOOLS),
        ("resources.yaml", RESOURCES),
        ("schema.sql", "CREATE TABLE t (a);"),
    ])
}

/// The command, with 1 GiB of memory and two minutes of CPU. Past either it dies of a signal, which fails [`run`].
fn capped(folder: &Folder, arguments: &str) -> Command {
    let mut shell = folder.command("sh");
    shell.args([
        "-c",
        r#"ulimit -d 1048576 && ulimit -t 120 && exec "$0" "$@""#,
    ]);
    shell
        .arg(env!("CARGO_BIN_EXE_toolwright-under-test"))
        .args(arguments.split(' '));
    shell
}

#[track_caller]
fn assert_refused(ran: Ran, words: &str) {
    let said = &ran.stderr[..ran.stderr.floor_char_boundary(2000)];
    assert!(
        ran.code == 1 && said.contains(words),
        "{}: {said}",
        ran.code
    );
}

#[test]
fn a_config_file() {
    let folder = Folder::with(&[]);
    let validate = |text: String| {
        folder.write("tools.yaml", text);
        run(&mut capped(&folder, "tools validate"))
    };
    let spare = |value: String| format!("tools: []\nx-spare:\n{value}");
    let nested = |levels: usize| spare(format!("  {}{}", "[".repeat(levels), "]".repeat(levels)));
    let repeated = |times| {
        spare(format!(
            "- &a [{}]\n{}",
            "x,".repeat(999),
            "- *a\n".repeat(times)
        ))
    };
    for within in [
        nested(63),
        repeated(990),
        format!("tools: []\n#{}", " ".repeat(16 * MIB - 11)),
    ] {
        let ran = validate(within);
        assert_eq!(ran.code, 0, "{}", ran.stderr);
    }
    assert_refused(validate(nested(4_000_000)), "limit of 64 levels");
    assert_refused(validate(repeated(1_000_000)), "1,000,000 nodes");
    File::create(folder.path("tools.yaml"))
        .unwrap()
        .set_len(64 << 30)
        .unwrap();
    assert_refused(
        run(&mut capped(&folder, "tools validate")),
        "limit of 16 MiB",
    );
}

#[test]
fn a_call_s_arguments() {
    let folder = project();
    let call = || run(&mut capped(&folder, "tools call measure --args @args.json"));
    folder.write(
        "args.json",
        json!({"text": "a".repeat(4 * MIB - 100)}).to_string(),
    );
    assert_eq!(call().json()["n"], 4 * MIB - 100);
    folder.write(
        "args.json",
        json!({"text": "a".repeat(4 * MIB)}).to_string(),
    );
    assert_refused(call(), "limit of 4194304 bytes");
    // As a tree of values, this would take some gigabytes.
    folder.write(
        "args.json",
        format!("{{\"text\": [{}0]}}", "0,".repeat(40 * MIB)),
    );
    assert_refused(call(), "limit of 4194304 bytes");

    File::create(folder.path("line"))
        .unwrap()
        .set_len(1200 << 20)
        .unwrap();
    let served = run(capped(&folder, "mcp").stdin(File::open(folder.path("line")).unwrap())).json();
    assert!(
        served["error"]["message"]
            .as_str()
            .unwrap()
            .contains("over the limit"),
        "{served}"
    );
}

#[test]
fn a_statement_s_result_and_time() {
    let folder = project();
    let call = |arguments: &str| run(&mut capped(&folder, &format!("tools call {arguments}")));
    assert_eq!(
        call("rows count=8300").json()["rows"]
            .as_array()
            .unwrap()
            .len(),
        8300
    );
    assert_refused(call("rows count=1000000000000"), "limit of 8388608 bytes");
    // What is sent is base64, which takes four bytes for three.
    assert!(call("blob bytes=6291000").json()["b"].is_string());
    assert_refused(call("blob bytes=6292000"), "limit of 8388608 bytes");
    assert_refused(call("blob bytes=700000000"), "limit of 8388608 bytes");
    assert_eq!(call("count_to last=1000").json()["n"], 1000);
    assert_refused(call("count_to last=1000000000000"), "longer than 2s");
}

#[test]
fn a_reply_s_size_and_time() {
    let server = Server::start(|request| match request.path() {
        "/full" => Reply::text("a".repeat(8 * MIB)),
        "/bomb" => Reply::gzip_bomb(8192),
        _ => Reply::text("a".repeat(100_000)).drip(1, Duration::from_secs(1)),
    });
    let folder = project();
    let get = |what: &str| {
        run(capped(&folder, &format!("tools call get what={what}")).env("API", server.url()))
    };
    assert_eq!(get("full").json().as_str().unwrap().len(), 8 * MIB);
    assert_refused(get("bomb"), "limit of 8388608 bytes");
    assert_refused(get("drip"), "longer than 10s");
}

#[test]
fn a_workflow_s_nodes_and_items() {
    let folder = project();
    let flow = |nodes: Value| {
        folder.write("flow.json", json!({"nodes": nodes}).to_string());
        run(&mut capped(&folder, "flow run flow.json"))
    };
    let node = |n| json!({"name": format!("n{n}"), "type": "Answer", "inputs": {"text": "a"}});
    let each = |items: usize| json!([{"name": "a", "type": "Answer", "for_each": vec![0; items], "inputs": {"text": "a"}}]);
    assert_eq!(
        flow((0..10_000).map(node).collect()).json()["answer"],
        "a".repeat(10_000)
    );
    assert_refused(flow((0..100_000).map(node).collect()), "limit of 10000");
    assert_eq!(flow(each(10_000)).json()["answer"], "a".repeat(10_000));
    assert_refused(flow(each(900_000)), "limit of 10000");
}

#[test]
fn eight_large_workflows_at_once_leave_the_server_serving() {
    let folder = project();
    let each = "nodes: [{name: a, type: wide, for_each: '{{ range(100) | list }}'}]";
    let hello = json!({"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": {"name": "a", "version": "1"}});
    let runs = (1..=8).map(|_| {
        (
            "tools/call",
            json!({"name": "flow_run", "arguments": {"source": each}}),
        )
    });
    let requests = [("initialize", hello)].into_iter().chain(runs).enumerate();
    let lines = requests.map(
        |(id, (method, params))| json!({"jsonrpc": "2.0", "id": id, "method": method, "params": params}),
    );
    folder.write(
        "requests",
        lines.map(|line| format!("{line}\n")).collect::<String>(),
    );
    let ran = run(capped(&folder, "mcp").stdin(File::open(folder.path("requests")).unwrap()));
    assert_eq!(
        (ran.code, ran.stdout.lines().count()),
        (0, 9),
        "{}",
        ran.stderr
    );
    assert!(
        ran.stdout.contains("limit of 268435456 bytes"),
        "{}",
        ran.stdout
    );
}

#[test]
fn a_model_gets_the_first_few_mistakes_of_a_workflow_and_a_count() {
    let folder = project();
    let nodes = (0..10_000).map(|n| json!({"name": format!("n{n}"), "type": "Anwser"}));
    let source = json!({"nodes": nodes.collect::<Vec<_>>()}).to_string();
    let hello = json!({"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": {"name": "a", "version": "1"}});
    for tool in ["flow_compile", "flow_run"] {
        let call = json!({"name": tool, "arguments": {"source": source}});
        let requests = [("initialize", &hello), ("tools/call", &call)].map(
            |(method, params)| json!({"jsonrpc": "2.0", "id": method, "method": method, "params": params}),
        );
        folder.write("requests", format!("{}\n{}\n", requests[0], requests[1]));
        let ran = run(capped(&folder, "mcp").stdin(File::open(folder.path("requests")).unwrap()));
        assert!(
            ran.stdout.len() < 20_000 && ran.stdout.contains("9990"),
            "{tool}: {}",
            ran.stdout.len()
        );
    }
}

#[test]
fn an_agent_s_steps() {
    let folder = project();
    let ask = |steps: usize| {
        let model = ScriptedModel::answering(move |at, _| {
            if at + 1 == steps {
                Turn::say("Done.")
            } else {
                Turn::call("measure", json!({"text": "a"}))
            }
        });
        let ran = run(&mut capped(
            &folder,
            &format!("agent Go --model m --base-url {}", model.base_url()),
        ));
        assert_eq!(model.requests().len(), 20);
        ran
    };
    assert_eq!(ask(20).stdout, "Done.\n");
    assert_refused(ask(usize::MAX), "limit of 20 steps");
}
