//! The audit, and the log of calls.

use std::collections::HashSet;
use std::io::Write;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::{Arc, Mutex};

use serde_json::{Value, json};
use toolwright::{
    Approval, Approver, Audit, ErrorKind, Registry, Result, ToolContext, Toolkit, flow, tool,
};
use toolwright_tests::folder::{Folder, run};
use toolwright_tests::server::{Reply, Server};

use crate::peer::{Piped, STOCK, call, eventually};

const PIN: &str = "pin-73195";

const TOOLS: &str = "
flows: [pay_twice.yaml]
tools:
- {type: sql, name: pay, description: Pays., datasource: db, params: {pin: {type: string, sensitive: true, maxLength: 9}},
   sql: 'INSERT INTO payments VALUES (:id, length(:pin))'}
- {type: sql, name: count, description: Counts., datasource: db, returns: one, sql: \"SELECT count(*) AS n, 'a result' AS text FROM payments\"}
";

const PAY_TWICE: &str = "
name: pay_twice
description: Pays twice.
inputs: {code: string, first: integer}
nodes:
- {name: a, type: pay, inputs: {id: '{{ input.first }}', pin: '{{ input.code }}'}}
- {name: b, type: TOOL, inputs: {action: pay, params: {id: 100, pin: '{{ input.code }}'}}}
";

fn project() -> Folder {
    let resources = "datasources: {db: {url: 'sqlite:shop.db'}}";
    let folder = Folder::with(&[
        ("tools.yaml", TOOLS),
        ("resources.yaml", resources),
        ("pay_twice.yaml", PAY_TWICE),
    ]);
    let schema =
        "PRAGMA journal_mode = WAL; CREATE TABLE payments (id INTEGER PRIMARY KEY, digits INTEGER)";
    database(&folder).execute_batch(schema).unwrap();
    folder
}

fn database(folder: &Folder) -> rusqlite::Connection {
    rusqlite::Connection::open(folder.path("shop.db")).unwrap()
}

fn paid(folder: &Folder) -> HashSet<i64> {
    let connection = database(folder);
    let mut ids = connection.prepare("SELECT id FROM payments").unwrap();
    ids.query_map([], |row| row.get(0))
        .unwrap()
        .map(|id| id.unwrap())
        .collect()
}

fn lines_of(text: &str) -> Vec<Value> {
    text.lines()
        .map(|line| serde_json::from_str(line).unwrap())
        .collect()
}

fn audit(folder: &Folder, name: &str) -> Vec<Value> {
    lines_of(&std::fs::read_to_string(folder.path(name)).unwrap())
}

/// Each line's tool and outcome.
fn outline(lines: &[Value]) -> Vec<String> {
    let words = |line: &Value| format!("{} {}", line["tool"], line["outcome"]).replace('"', "");
    lines.iter().map(words).collect()
}

fn serve(folder: &Folder, more: &[&str]) -> Piped {
    let mut command = folder.command(STOCK);
    Piped::initialized(
        command
            .env("TOOLWRIGHT_LOG", "debug")
            .args(["mcp", "--audit", "logs/audit.jsonl"])
            .args(more),
    )
}

#[test]
fn every_call_has_its_line_and_no_way_takes_a_sensitive_value_there() {
    let folder = project();
    folder.write("logs/audit.jsonl", "");
    let mut server = serve(&folder, &["--search"]);
    server.call("count", json!({}));
    server.call("pay", json!({"id": 1, "pin": PIN}));
    server.call("pay", json!({"id": 1, "pin": PIN}));
    server.call(
        "tool_call",
        json!({"name": "pay", "arguments": {"id": 2, "pin": PIN}}),
    );
    server.call("pay_twice", json!({"first": 3, "code": PIN}));
    let lines = audit(&folder, "logs/audit.jsonl");
    assert_eq!(
        outline(&lines[..10]),
        [
            "count ok",
            "pay started",
            "pay ok",
            "pay started",
            "pay failed",
            "tool_call started",
            "pay started",
            "pay ok",
            "tool_call ok",
            "pay_twice started"
        ]
    );
    assert_eq!(lines[1]["arguments"], json!({"id": 1, "pin": "[redacted]"}));
    assert!(
        lines[1]["call"] == lines[2]["call"]
            && lines[1]["call"] != lines[3]["call"]
            && lines[2]["duration_ms"].is_f64()
    );
    assert_eq!(
        lines[9]["arguments"],
        json!({"code": "[redacted]", "first": 3})
    );
    assert!(
        lines[0]["run"].is_null()
            && lines[9]["run"].is_string()
            && lines[9]["run"] != lines[5]["run"]
    );
    assert!(lines.len() == 15 && lines[9..].iter().all(|line| line["run"] == lines[9]["run"]));

    let literal = format!("{{nodes: [{{name: a, type: pay, inputs: {{id: 4, pin: {PIN}}}}}]}}");
    let by_input = "{inputs: {x: string}, nodes: [{name: a, type: pay, inputs: {id: 5, pin: '{{ input.x }}'}}]}";
    server.call("flow_compile", json!({"source": literal}));
    server.call("flow_run", json!({"source": literal}));
    server.call("flow_run", json!({"source": literal.replace("pay", "pya")}));
    let traced = server.call(
        "flow_run",
        json!({"source": by_input, "input": {"x": PIN}, "trace": true}),
    );
    assert_eq!(
        traced["structuredContent"]["trace"][0]["inputs"],
        json!({"id": 5, "pin": "[redacted]"})
    );
    server.call("pay", json!({"id": 6, "pni": PIN}));
    server.call("pay", json!({"id": "six", "pin": [PIN]}));
    let refused = server.call("pay", json!({"id": 6, "pin": format!("{PIN}0")}));
    assert!(
        refused["isError"] == true && !refused.to_string().contains(PIN),
        "{refused}"
    );
    server.call(
        "tool_call",
        json!({"name": "pya", "arguments": {"pin": PIN}}),
    );
    assert_eq!(paid(&folder), [1, 2, 3, 4, 5, 100].into());

    let (_, log) = server.finish();
    let text = std::fs::read_to_string(folder.path("logs/audit.jsonl")).unwrap();
    assert!(!text.contains(PIN) && !text.contains("a result"), "{text}");
    assert!(
        log.contains(r#"call tool="pay" outcome="failed" duration_ms="#) && !log.contains(PIN),
        "{log}"
    );
}

#[test]
fn no_error_or_trace_repeats_a_sensitive_value() {
    let folder = project();
    folder.write("logs/audit.jsonl", "");
    folder.write(
        "pay_twice.yaml",
        PAY_TWICE.replace("input.code }}", "input.code | trim }}"),
    );
    let mut server = serve(&folder, &["--search"]);
    let source = "{inputs: {x: string}, nodes: [{name: a, type: pay, inputs: {id: 5, pin: '{{ input.x }}'}}]}";
    let mistakes = [
        ("pay", json!({"id": 1, "pin": 731})),
        ("pay_twice", json!({"first": 1, "code": 73195})),
        ("flow_run", json!({"source": source, "input": {"x": 73195}})),
        (
            "tool_call",
            json!({"name": "pay", "arguments": r#"{"pin": "73195"#}),
        ),
    ];
    for (tool, arguments) in mistakes {
        let refused = server.call(tool, arguments).to_string();
        assert!(
            refused.contains("[redacted]") && !refused.contains("731"),
            "{refused}"
        );
    }

    // The value comes from an input, and then from the document.
    let said = "{name: b, type: Answer, inputs: {text: 'with {{ input.x }}, and pin-42'}}";
    let literal = "{name: c, type: pay, inputs: {id: 6, pin: pin-42}}";
    let source = source.replace("}]}", &format!("}}, {said}, {literal}]}}"));
    let traced = server.call(
        "flow_run",
        json!({"source": source, "input": {"x": PIN}, "trace": true}),
    );
    let trace = &traced["structuredContent"]["trace"];
    assert_eq!(
        trace[1]["inputs"]["text"],
        "with [redacted], and [redacted]"
    );
    assert!(!trace.to_string().contains("pin-"), "{trace}");

    server.call("pay_twice", json!({"first": 3, "code": PIN}));
    let last = audit(&folder, "logs/audit.jsonl").pop().unwrap();
    assert_eq!(last["arguments"], json!({"code": "[redacted]", "first": 3}));
}

#[test]
fn a_read_that_times_out_inside_another_call_is_no_write_in_doubt() {
    let folder = project();
    let slow = "- {type: sql, name: slow, description: Never ends., datasource: db, timeout: 0.05,
   sql: 'WITH RECURSIVE n (i) AS (SELECT 1 UNION ALL SELECT i FROM n) SELECT count(*) AS n FROM n'}";
    folder.write("tools.yaml", format!("{TOOLS}{slow}"));
    let first_slow = "- {name: s, type: slow}\nedges: [[s, a], [s, b]]";
    folder.write("pay_twice.yaml", format!("{PAY_TWICE}{first_slow}"));
    folder.write("logs/audit.jsonl", "");
    let mut server = serve(&folder, &["--search"]);
    let after_a_write = "{nodes: [{name: a, type: pay, inputs: {id: 1, pin: x}}, {name: s, type: slow}], edges: [[a, s]]}";
    for (tool, arguments, is_in_doubt) in [
        ("tool_call", json!({"name": "slow"}), false),
        (
            "flow_run",
            json!({"source": "nodes: [{name: s, type: slow}]"}),
            false,
        ),
        ("pay_twice", json!({"first": 1, "code": PIN}), false),
        ("flow_run", json!({"source": after_a_write}), true),
    ] {
        let failed = server.call(tool, arguments);
        let meta = &failed["_meta"];
        assert_eq!(meta["toolwright/errorKind"], "timeout", "{failed}");
        assert_eq!(
            meta["toolwright/mayHaveBeenApplied"] == true,
            is_in_doubt,
            "{failed}"
        );
    }
}

#[test]
fn a_plugins_sensitive_parameter_stays_out_of_the_audit_in_front_of_it() {
    let (plugin, folder) = (project(), Folder::with(&[("logs/audit.jsonl", "")]));
    let command = format!(
        "{STOCK} mcp --tools {}",
        plugin.path("tools.yaml").display()
    );
    serve(&folder, &["--plugin", &command]).call("pay", json!({"id": 1, "pin": PIN}));
    assert_eq!(
        audit(&folder, "logs/audit.jsonl")[1]["arguments"],
        json!({"id": 1, "pin": "[redacted]"})
    );
}

#[test]
fn an_input_that_reaches_a_password_inside_an_api_s_type_stays_out() {
    let server = Server::replying([Reply::json(json!({}))]);
    let resources = format!(
        "apis: {{users: {{openapi: users.yaml, url: '{}'}}}}",
        server.url()
    );
    let folder = Folder::with(&[
        ("logs/audit.jsonl", ""),
        ("users.yaml", include_str!("../../fixtures/users-api.yaml")),
        ("resources.yaml", &resources),
        (
            "tools.yaml",
            "flows: [join.yaml]\ntools: [{type: http, name: sign_up, api: users, operation: signUp}]",
        ),
        (
            "join.yaml",
            "name: join\ndescription: d\ninputs: {code: string}
nodes: [{name: a, type: sign_up, inputs: {user: {login: {password: '{{ input.code }}'}}}}]",
        ),
    ]);
    serve(&folder, &[]).call("join", json!({"code": PIN}));
    assert_eq!(
        server.requests()[0].json()["user"]["login"]["password"],
        PIN
    );
    let lines = audit(&folder, "logs/audit.jsonl");
    assert_eq!(lines[0]["arguments"], json!({"code": "[redacted]"}));
    assert!(!json!(lines).to_string().contains(PIN), "{lines:?}");
}

#[test]
fn a_hangup_reopens_the_file_and_no_write_runs_while_that_fails() {
    let folder = project();
    folder.write("logs/audit.jsonl", "{\"cut off");
    let mut server = serve(&folder, &[]);
    let hang_up = |server: &Piped| {
        // SAFETY: it is a child of this test, which has not been waited for.
        assert_eq!(
            unsafe { libc::kill(server.process.0.id() as i32, libc::SIGHUP) },
            0
        );
    };
    server.call("count", json!({}));
    std::fs::rename(folder.path("logs"), folder.path("old")).unwrap();
    let old = std::fs::read_to_string(folder.path("old/audit.jsonl")).unwrap();
    assert_eq!(
        outline(&lines_of(old.strip_prefix("{\"cut off\n").unwrap())),
        ["count ok"]
    );

    hang_up(&server);
    server.wait_for_log("cannot reopen the audit file");
    let refused = server.call("pay", json!({"id": 1, "pin": PIN}));
    assert_eq!(
        refused["_meta"],
        json!({"toolwright/errorKind": "unavailable"})
    );
    assert_eq!(server.call("count", json!({}))["structuredContent"]["n"], 0);

    std::fs::create_dir(folder.path("logs")).unwrap();
    hang_up(&server);
    eventually("the file is there", || {
        folder.path("logs/audit.jsonl").exists()
    });
    server.call("pay", json!({"id": 1, "pin": PIN}));
    assert_eq!(
        outline(&audit(&folder, "logs/audit.jsonl")),
        ["pay started", "pay ok"]
    );

    std::fs::remove_file(folder.path("logs/audit.jsonl")).unwrap();
    server.call("pay", json!({"id": 2, "pin": PIN}));
    assert_eq!(
        outline(&audit(&folder, "logs/audit.jsonl")),
        ["pay started", "pay ok"]
    );
}

#[test]
fn after_a_kill_under_load_each_row_has_its_line() {
    let folder = project();
    std::fs::create_dir(folder.path("logs")).unwrap();
    let mut server = serve(&folder, &[]);
    for id in 0..100 {
        server.send(call(id, "pay", json!({"id": id, "pin": PIN})));
    }
    for id in 100..200 {
        server.receive();
        server.send(call(id, "pay", json!({"id": id, "pin": PIN})));
    }
    server.process.0.kill().unwrap();
    server.process.0.wait().unwrap();

    let lines = audit(&folder, "logs/audit.jsonl");
    let started = lines.iter().filter(|line| line["outcome"] == "started");
    let started: HashSet<_> = started
        .map(|line| line["arguments"]["id"].as_i64().unwrap())
        .collect();
    let paid = paid(&folder);
    assert!(
        paid.len() >= 100 && paid.is_subset(&started),
        "{paid:?} {started:?}"
    );
}

#[test]
fn the_other_commands_take_the_option_and_keep_the_format() {
    let folder = project();
    let globals = r#"{"claims": {"sub": "ada"}}"#;
    let arguments = [
        "tools",
        "call",
        "pay",
        "id=1",
        "pin=1234",
        "--globals",
        globals,
        "--audit",
        "-",
    ];
    let lines = lines_of(&run(folder.command(STOCK).args(arguments)).stderr);
    // The kept file has lines of the same call.
    let mut kept = lines_of(include_str!("../../formats/audit-1.jsonl"));
    for (kept, line) in kept.iter_mut().zip(&lines) {
        for key in ["time", "call", "duration_ms"] {
            assert_eq!(
                std::mem::discriminant(&kept[key]),
                std::mem::discriminant(&line[key]),
                "{key}"
            );
            kept[key] = line[key].clone();
        }
    }
    assert_eq!(lines, kept);

    let arguments = [
        "flow",
        "run",
        "pay_twice.yaml",
        "--input",
        r#"{"first": 2, "code": "x"}"#,
        "--audit",
    ];
    let unwritable = run(folder
        .command(STOCK)
        .args(arguments)
        .arg("missing/audit.jsonl"));
    assert!(
        unwritable.code == 1 && unwritable.stderr.contains("cannot open the audit file"),
        "{unwritable:?}"
    );
    assert_eq!(paid(&folder), [1].into());
    run(folder.command(STOCK).args(arguments).arg("audit.jsonl")).json();
    let lines = audit(&folder, "audit.jsonl");
    assert!(
        lines.len() == 4
            && lines
                .iter()
                .all(|line| line["run"].is_string() && line["run"] == lines[0]["run"])
    );
}

/// A writer that keeps its bytes, unless it is full.
#[derive(Clone, Default)]
struct Disk(Arc<Mutex<Vec<u8>>>, Arc<AtomicBool>);

impl Write for Disk {
    fn write(&mut self, bytes: &[u8]) -> std::io::Result<usize> {
        if self.1.load(SeqCst) {
            return Err(std::io::ErrorKind::StorageFull.into());
        }
        self.0.lock().unwrap().write(bytes)
    }

    fn flush(&mut self) -> std::io::Result<()> {
        Ok(())
    }
}

/// Charges a card.
#[tool]
async fn charge(#[tool(sensitive)] card: String, api_key: String, memo: String) -> Result<usize> {
    if card.len() > 16 {
        return Err(toolwright::Error::failed(format!("{card} is too long")));
    }
    Ok(api_key.len() + memo.len())
}

/// Charges if a person agrees.
#[flow(confirm = "Charge {amount}?")]
async fn checkout(amount: i64, cx: &ToolContext) -> Result<usize> {
    CHARGE()
        .card("4242")
        .api_key("k")
        .memo(format!("{amount} by abcdef"))
        .call(cx)
        .await
}

struct SmallAmounts;

impl Approver for SmallAmounts {
    async fn approve(&self, call: &Approval<'_>) -> Result<bool> {
        Ok(call.arguments()["amount"] == 1)
    }
}

#[tokio::test]
async fn in_rust_it_is_a_hook_that_records_callers_and_approvals() {
    let (registry, disk) = (Registry::new(), Disk::default());
    registry.register(Toolkit::new().with(CHARGE).with(CHECKOUT));
    registry.add_hook(Audit::to_writer(disk.clone()));
    let claims = json!({"sub": "ada"}).as_object().unwrap().clone();
    let cx = ToolContext::new()
        .with_claims(claims)
        .with_auth("Bearer abcdef");

    registry
        .call("checkout", json!({"amount": 1}), &cx)
        .await
        .unwrap_err();
    registry.set_approver(SmallAmounts);
    registry
        .call("checkout", json!({"amount": 2}), &cx)
        .await
        .unwrap_err();
    registry
        .call("checkout", json!({"amount": 1}), &cx)
        .await
        .unwrap();
    let lines = lines_of(str::from_utf8(&disk.0.lock().unwrap()).unwrap());
    assert_eq!(
        outline(&lines),
        [
            "checkout denied",
            "checkout denied",
            "checkout started",
            "charge started",
            "charge ok",
            "checkout ok"
        ]
    );
    let approvals: Vec<_> = lines
        .iter()
        .map(|line| line["approval"].as_str().unwrap())
        .collect();
    assert_eq!(
        approvals,
        [
            "unanswered",
            "declined",
            "approved",
            "inherited",
            "inherited",
            "approved"
        ]
    );
    assert!(
        lines.iter().all(|line| line["caller"] == "ada") && lines[3]["run"] == lines[2]["call"]
    );
    assert_eq!(
        lines[3]["arguments"],
        json!({"card": "[redacted]", "api_key": "[redacted]", "memo": "1 by [redacted]"})
    );

    let cx = cx.with_registry(&registry);
    let too_long = || {
        CHARGE()
            .card("4242 4242 4242 4242")
            .api_key("k")
            .memo("")
            .call(&cx)
    };
    assert_eq!(
        too_long().await.unwrap_err().message(),
        "[redacted] is too long"
    );
    disk.1.store(true, SeqCst);
    let refused = too_long().await.unwrap_err();
    assert!(
        refused.kind() == ErrorKind::Unavailable && !refused.may_have_been_applied(),
        "{refused}"
    );
}
