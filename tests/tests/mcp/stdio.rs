//! The server on standard input and output.

use serde_json::{Value, json};
use toolwright_tests::folder::{Folder, run};

use crate::peer::{Gate, Piped, STOCK, app, call, initialize, request, self_contained};

#[test]
fn each_version_with_a_handshake_is_accepted_and_an_unknown_one_gets_the_latest() {
    for (asked, agreed) in [
        ("2025-03-26", "2025-03-26"),
        ("2025-06-18", "2025-06-18"),
        ("2025-11-25", "2025-11-25"),
        ("1999-01-01", "2025-11-25"),
    ] {
        let mut server = Piped::start(&mut app());
        let hello = server.ask(initialize(asked))["result"].take();
        assert_eq!(hello["protocolVersion"], agreed);
        assert!(
            hello["instructions"]
                .as_str()
                .unwrap()
                .contains("- add(a, b): Adds two numbers.")
        );
        assert_eq!(
            server.call("add", json!({"a": 1, "b": "2"})),
            json!({"content": [{"type": "text", "text": "{\"result\":3}"}], "structuredContent": {"result": 3}, "isError": false})
        );
    }
}

#[test]
fn the_version_without_a_handshake_needs_its_metadata_in_each_request() {
    let mut server = Piped::start(&mut app());
    let add = call(1, "add", json!({"a": 1, "b": 2}));
    assert!(server.ask(&add)["error"].is_object());
    let found = server.ask(self_contained(request(2, "server/discover", json!({}))));
    assert!(
        found["result"]["supportedVersions"]
            .as_array()
            .unwrap()
            .contains(&json!("2026-07-28"))
    );
    let result = server.ask(self_contained(add.clone()))["result"].take();
    assert_eq!(
        (&result["resultType"], &result["structuredContent"]),
        (&json!("complete"), &json!({"result": 3}))
    );

    let mut later = self_contained(add);
    later["params"]["_meta"]["io.modelcontextprotocol/protocolVersion"] = "2099-01-01".into();
    assert_eq!(
        server.ask(later)["error"]["data"]["requested"],
        "2099-01-01"
    );
}

#[test]
fn a_tool_is_listed_with_its_schemas_and_annotations() {
    let list = Piped::initialized(&mut app()).ask(request(1, "tools/list", json!({})));
    let add = &list["result"]["tools"][0];
    assert_eq!(add["inputSchema"]["required"], json!(["a", "b"]));
    assert_eq!(
        add["outputSchema"]["properties"],
        json!({"result": {"type": "integer"}})
    );
    assert_eq!(add["annotations"]["readOnlyHint"], true);
}

#[test]
fn rows_are_the_same_as_in_a_call_by_name() {
    let folder = Folder::with(&[
        (
            "resources.yaml",
            "datasources: {db: {url: 'sqlite::memory:', schema: schema.sql}}",
        ),
        (
            "schema.sql",
            r#"CREATE TABLE t (i INTEGER, r REAL, s TEXT, b BLOB, j JSON, f BOOLEAN);
               INSERT INTO t VALUES (-9007199254740993, 9e999, '"城市"' || char(10), x'00ff', '{"a": [null]}', 1);
               INSERT INTO t DEFAULT VALUES;"#,
        ),
        (
            "tools.yaml",
            "tools:
- {type: sql, name: all, datasource: db, sql: SELECT * FROM t}
- {type: sql, name: maybe, datasource: db, returns: optional, sql: SELECT s FROM t WHERE f}
- {type: sql, name: lookalike, datasource: db, returns: one, sql: SELECT 1 AS result}",
        ),
    ]);
    let by_name = |tool| run(folder.command(STOCK).args(["tools", "call", tool])).json();
    assert_eq!(by_name("all")["rows"][0]["b"], "AP8=");
    let mut server = Piped::initialized(folder.command(STOCK).arg("mcp"));
    for (tool, expected, is_marked) in [
        ("all", by_name("all"), false),
        ("maybe", json!({"result": by_name("maybe")}), false),
        ("lookalike", by_name("lookalike"), true),
    ] {
        let result = server.call(tool, json!({}));
        assert_eq!(result["content"][0]["text"], expected.to_string());
        assert_eq!(
            (&result["structuredContent"], result["_meta"].is_object()),
            (&expected, is_marked)
        );
    }
}

#[test]
fn a_failed_call_is_a_result_that_says_why_and_the_server_lives_on() {
    let mut server = Piped::initialized(&mut app());
    for (tool, arguments, kind, words) in [
        ("explode", json!({}), "failed", "panicked: boom"),
        (
            "test_error_handling",
            Value::Null,
            "not_found",
            "this tool always fails",
        ),
        ("add", json!({"a": "x"}), "invalid_arguments", "`b`"),
        (
            "add",
            json!([1, 2]),
            "invalid_arguments",
            "must be a JSON object",
        ),
    ] {
        let result = server.call(tool, arguments);
        assert_eq!(
            (&result["isError"], &result["_meta"]["toolwright/errorKind"]),
            (&json!(true), &json!(kind))
        );
        assert!(
            result["content"][0]["text"]
                .as_str()
                .unwrap()
                .contains(words),
            "{result}"
        );
    }
}

#[test]
fn a_faulty_line_gets_an_error_with_its_id_if_it_has_one_and_the_server_lives_on() {
    let huge = "x".repeat(5 << 20);
    let deep = format!("{}{}", "[".repeat(5000), "]".repeat(5000));
    let id_last = |arguments: &str| {
        format!(
            r#"{{"method":"tools/call","params":{{"name":"echo","arguments":{arguments}}},"jsonrpc":"2.0","id":7}}"#
        )
    };
    let lines = [
        ("not json".to_owned(), -32700, Value::Null),
        (
            r#"{"jsonrpc":"2.0","id":7,"method":"#.into(),
            -32700,
            json!(7),
        ),
        ("42".into(), -32600, Value::Null),
        ("[]".into(), -32600, Value::Null),
        (
            r#"{"jsonrpc":"1.0","id":7,"method":"ping"}"#.into(),
            -32600,
            json!(7),
        ),
        (
            r#"{"jsonrpc":"2.0","id":null,"method":"ping"}"#.into(),
            -32600,
            Value::Null,
        ),
        (r#"{"jsonrpc":"2.0","id":7}"#.into(), -32600, json!(7)),
        (
            request("seven", "no/such", json!({})).to_string(),
            -32601,
            json!("seven"),
        ),
        (
            request(7, "initialize", json!({})).to_string(),
            -32602,
            json!(7),
        ),
        (
            request(7, "tools/call", json!({})).to_string(),
            -32602,
            json!(7),
        ),
        (call(7, "ad", json!({})).to_string(), -32602, json!(7)),
        (id_last(&deep), -32602, json!(7)),
        (
            call(7, "echo", json!({"value": huge})).to_string(),
            -32600,
            json!(7),
        ),
        (
            id_last(&json!({"value": huge, "id": 8}).to_string()),
            -32600,
            json!(7),
        ),
    ];
    let mut server = Piped::initialized(&mut app());
    for (line, code, id) in lines {
        let reply = server.ask(&line);
        assert_eq!(
            (&reply["error"]["code"], &reply["id"]),
            (&json!(code), &id),
            "{line:.80}: {reply}"
        );
        assert_eq!(
            server.ask(request(8, "ping", json!({}))),
            json!({"jsonrpc": "2.0", "id": 8, "result": {}})
        );
    }
    let large = "x".repeat((4 << 20) - 100);
    assert!(server.call("echo", json!({"value": large}))["structuredContent"]["result"] == large);
}

#[test]
fn a_response_or_a_notification_is_never_answered() {
    let mut server = Piped::start(&mut app());
    server.send(json!({"jsonrpc": "2.0", "id": 1, "result": {}}));
    server.send(json!({"jsonrpc": "2.0", "id": null, "error": {"code": -32700, "message": "?"}}));
    server.send(json!({"jsonrpc": "2.0", "method": "tools/call", "params": {"name": "die"}}));
    server.send(json!({"jsonrpc": "2.0", "method": "notifications/cancelled"}));
    server.send(initialize("2025-06-18"));
    assert_eq!(
        server
            .finish()
            .0
            .iter()
            .map(|reply| &reply["id"])
            .collect::<Vec<_>>(),
        [0]
    );
}

#[test]
fn what_a_tool_prints_goes_to_stderr() {
    let mut server = Piped::initialized(&mut app());
    assert_eq!(server.call("chatter", json!({}))["isError"], false);
    assert_eq!(server.finish(), (vec![], "a stray line".into()));
}

#[test]
fn a_running_call_blocks_nothing_and_a_cancelled_one_stops_unanswered() {
    let (mut server, gate) = (Piped::initialized(&mut app()), Gate::new());
    server.send(call("slow", "gate", gate.arguments()));
    gate.wait_until("started");
    assert_eq!(server.ask(request(2, "ping", json!({})))["id"], 2);
    assert_eq!(
        server.call("add", json!({"a": 1, "b": 1}))["structuredContent"]["result"],
        2
    );
    server.send(
        json!({"jsonrpc": "2.0", "method": "notifications/cancelled", "params": {"requestId": "slow", "_meta": 5}}),
    );
    gate.wait_until("ended");
    assert!(server.finish().0.is_empty());
}

#[cfg(unix)]
#[test]
fn a_cancelled_run_that_has_written_goes_on_even_after_sigterm() {
    let (mut server, pay, record) = (Piped::initialized(&mut app()), Gate::new(), Gate::new());
    let node =
        |name: &str, gate: &Gate| json!({"name": name, "type": "gate", "inputs": gate.arguments()});
    let source = json!({"nodes": [node("pay", &pay), node("record", &record)], "edges": [["pay", "record"]]});
    server.send(call(5, "flow_run", json!({"source": source.to_string()})));
    pay.wait_until("started");
    server.send(
        json!({"jsonrpc": "2.0", "method": "notifications/cancelled", "params": {"requestId": 5}}),
    );
    // Lines are read in order, so the call has been cancelled once this is answered.
    assert_eq!(server.ask(request(2, "ping", json!({})))["id"], 2);
    // This is how the official clients end a server.
    server.close_input();
    server.process.terminate();
    server.wait_for_log("waiting");
    pay.open();
    record.wait_until("started");
    record.open();
    server.process.exit_code();
}

#[test]
fn cancelling_an_endless_query_frees_its_connection() {
    let folder = Folder::with(&[
        ("resources.yaml", "datasources: {db: {url: 'sqlite::memory:', max_connections: 1}}"),
        (
            "tools.yaml",
            "tools:
- {type: sql, name: endless, datasource: db, timeout: 600, sql: 'WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n) SELECT max(i) AS m FROM n'}
- {type: sql, name: one, datasource: db, timeout: 600, returns: one, sql: SELECT 1 AS n}",
        ),
    ]);
    let mut server = Piped::initialized(folder.command(STOCK).arg("mcp"));
    assert_eq!(
        server.call("one", json!({}))["structuredContent"],
        json!({"n": 1})
    );
    server.send(call(5, "endless", json!({})));
    // Requests are started in order, so the call is under way once this is answered.
    assert_eq!(server.ask(request(2, "ping", json!({})))["id"], 2);
    server.send(
        json!({"jsonrpc": "2.0", "method": "notifications/cancelled", "params": {"requestId": 5}}),
    );
    assert_eq!(
        server.call("one", json!({}))["structuredContent"],
        json!({"n": 1})
    );
}

#[test]
fn calls_in_flight_are_answered_after_the_input_has_ended() {
    let (mut server, gate) = (Piped::initialized(&mut app()), Gate::new());
    server.send(call(1, "gate", gate.arguments()));
    gate.wait_until("started");
    // A last line with no line break is answered only once the server has met the end of its input.
    server.send_last(request(2, "ping", json!({})));
    assert_eq!(server.receive()["id"], 2);
    gate.open();
    assert_eq!(
        server.finish().0[0]["result"]["structuredContent"]["result"],
        "passed"
    );
}

#[test]
fn thousands_of_calls_from_a_file_are_each_answered_once() {
    let calls = (1..=3000).map(|n| call(n, "add", json!({"a": n, "b": n})));
    let lines: Vec<_> = [initialize("2025-06-18")]
        .into_iter()
        .chain(calls)
        .map(|line| line.to_string())
        .collect();
    let folder = Folder::with(&[("input", &lines.join("\r\n"))]);
    let ran = run(app().stdin(std::fs::File::open(folder.path("input")).unwrap()));
    let replies: Vec<Value> = ran
        .stdout
        .lines()
        .map(|line| serde_json::from_str(line).unwrap())
        .collect();
    assert_eq!((ran.code, &replies[0]["id"]), (0, &json!(0)));
    let pair = |reply: &Value| {
        (
            reply["id"].as_i64(),
            reply["result"]["structuredContent"]["result"].as_i64(),
        )
    };
    let mut sums: Vec<_> = replies[1..].iter().map(pair).collect();
    sums.sort();
    assert_eq!(
        sums,
        (1..=3000)
            .map(|n| (Some(n), Some(2 * n)))
            .collect::<Vec<_>>()
    );
}

#[test]
fn a_tag_limits_what_is_served_and_what_workflows_reach() {
    let mut server = Piped::initialized(app().args(["--tag", "math"]));
    assert_eq!(
        server.names(),
        [
            "add",
            "flow_list_tools",
            "flow_list_nodes",
            "flow_compile",
            "flow_run"
        ]
    );
    assert_eq!(
        server.ask(call(1, "echo", json!({})))["error"]["code"],
        -32602
    );
    let mut flow = |node: &str| {
        let source = format!("name: f\nnodes: [{node}]\noutputs: {{n: '{{{{ n }}}}'}}");
        server.call("flow_run", json!({"source": source}))
    };
    assert_eq!(
        flow("{name: n, type: add, inputs: {a: 1, b: 2}}")["structuredContent"]["outputs"],
        json!({"n": 3})
    );
    for node in [
        "{name: n, type: echo}",
        "{name: n, type: TOOL, inputs: {action: \"{{ 'ec' ~ 'ho' }}\"}}",
    ] {
        let result = flow(node);
        assert_eq!(result["isError"], true, "{result}");
        assert!(
            result["content"][0]["text"]
                .as_str()
                .unwrap()
                .contains("`echo`"),
            "{result}"
        );
    }

    assert_eq!(
        Piped::initialized(app().args(["--tag", "math", "--no-flows"])).names(),
        ["add"]
    );
    let misspelt = run(app().args(["--tag", "maths"]));
    assert_eq!(
        (misspelt.code, misspelt.stderr.trim()),
        (1, "error: no tool has the tag `maths`")
    );
}
