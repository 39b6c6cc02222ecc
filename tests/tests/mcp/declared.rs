//! `type: mcp`, and its entries in the lock file.

use serde_json::json;
use toolwright::{ErrorKind, Registry, ToolContext, Toolkit};
use toolwright_tests::folder::{Folder, Ran, run};

use crate::import::scripted;
use crate::peer::{APP, STOCK};

const RESOURCES: &str =
    "mcp_servers: {app: {command: '${APP}', args: [mcp], lock: toolwright.lock}}";
const TOOLS: &str = "tools:
- {type: mcp, name: plus, server: app, tool: add}
- {type: mcp, name: score, server: app}
- {type: mcp, name: plus_tenant, server: app, tool: add, params: {b: {from: baggage.tenant}}}
";

fn tools(folder: &Folder, args: &[&str]) -> Ran {
    run(folder
        .command(STOCK)
        .env("APP", APP)
        .arg("tools")
        .args(args))
}

#[track_caller]
fn fails(ran: Ran, words: &[&str]) {
    assert!(
        ran.code == 1 && words.iter().all(|words| ran.stderr.contains(words)),
        "{}",
        ran.stderr
    );
    assert!(ran.stderr.contains("found 1 error"), "{}", ran.stderr);
}

fn locked() -> Folder {
    let folder = Folder::with(&[("resources.yaml", RESOURCES), ("tools.yaml", TOOLS)]);
    let ran = tools(&folder, &["lock"]);
    assert_eq!(ran.code, 0, "{}", ran.stderr);
    folder
}

#[test]
fn the_lock_file_types_a_tool_with_no_server_in_reach() {
    let folder = locked();
    assert_eq!(
        run(folder
            .command(STOCK)
            .args(["tools", "validate", "--strict"]))
        .code,
        0
    );
    let list = run(folder
        .command(STOCK)
        .args(["tools", "list", "--format", "json"]))
    .json();
    assert_eq!(
        (&list[0]["description"], &list[0]["read_only"]),
        (&json!("Adds two numbers."), &json!(true))
    );
    assert_eq!(list[0]["input_schema"]["required"], json!(["a", "b"]));
    assert_eq!(list[0]["output_schema"], json!({"type": "integer"}));
    assert_eq!(
        list[2]["input_schema"]["properties"],
        json!({"a": {"type": "integer"}})
    );

    assert_eq!(tools(&folder, &["call", "plus", "a=1", "b=2"]).json(), 3);
    assert_eq!(
        tools(&folder, &["call", "score"]).json(),
        json!({"result": 3})
    );
    let globals = r#"{"baggage": {"tenant": 40}}"#;
    assert_eq!(
        tools(
            &folder,
            &["call", "plus_tenant", "a=2", "--globals", globals]
        )
        .json(),
        42
    );
}

#[test]
fn locking_one_file_keeps_the_tools_that_another_still_uses() {
    let folder = locked();
    let text = || std::fs::read_to_string(folder.path("toolwright.lock")).unwrap();
    let alone = text();
    folder.write(
        "more.yaml",
        "tools: [{type: mcp, name: echo, server: app}, {type: mcp, name: add, server: app}]",
    );
    assert_eq!(tools(&folder, &["lock", "more.yaml"]).code, 0);
    let whole = text();
    for released in [false, true] {
        if released {
            let unowned = whole.split("mcp_files:").next().unwrap();
            folder.write(
                "toolwright.lock",
                unowned.replace("version: 2", "version: 1"),
            );
        }
        for arguments in [
            &["lock"][..],
            &["lock"],
            &["lock", "--check"],
            &["validate", "more.yaml"],
        ] {
            assert_eq!(tools(&folder, arguments).code, 0, "{arguments:?}");
        }
        assert_eq!(tools(&folder, &["lock", "more.yaml"]).code, 0);
        assert_eq!(text(), whole);
    }
    folder.write("more.yaml", "tools: []");
    assert!(
        tools(&folder, &["lock"])
            .stderr
            .contains("dropped `echo` of `app`")
    );
    assert_eq!(text(), alone);
}

#[test]
fn a_missing_or_stale_entry_names_the_command() {
    let unlocked = Folder::with(&[("resources.yaml", RESOURCES), ("tools.yaml", TOOLS)]);
    fails(
        tools(&unlocked, &["validate"]),
        &["does not exist", "toolwright tools lock"],
    );

    let folder = locked();
    assert_eq!(tools(&folder, &["lock", "--check"]).code, 0);
    let lock = std::fs::read_to_string(folder.path("toolwright.lock")).unwrap();
    folder.write(
        "toolwright.lock",
        lock.replace("looks like", "once looked like"),
    );
    fails(
        tools(&folder, &["lock", "--check"]),
        &["out of date for `score`"],
    );

    folder.write(
        "tools.yaml",
        "tools: [{type: mcp, name: ecko, server: app}]",
    );
    fails(
        tools(&folder, &["validate"]),
        &["no entry for `ecko` of `app`", "toolwright tools lock"],
    );
    fails(
        tools(&folder, &["lock"]),
        &["has no tool `ecko`", "did you mean `echo`?"],
    );
    fails(
        run(folder.command(STOCK).args(["tools", "lock"])),
        &["`APP` is not set"],
    );
}

#[test]
fn declared_parameters_must_agree_with_the_server() {
    let folder = locked();
    for (params, words) in [
        ("{c: integer}", "the server's `add` has no parameter `c`"),
        (
            "{a: string}",
            "`a` is declared as a string, but the server takes an integer",
        ),
        ("{a: {required: false}}", "`a` cannot be left out"),
    ] {
        folder.write(
            "tools.yaml",
            format!("tools: [{{type: mcp, name: add, server: app, params: {params}}}]"),
        );
        fails(tools(&folder, &["validate"]), &[words]);
    }
}

#[test]
fn without_a_lock_file_the_entry_declares_the_types_and_json_in_text_is_read() {
    let server = scripted(
        |_, params| json!({"content": [{"type": "text", "text": params["arguments"].to_string()}]}),
    );
    let folder = Folder::with(&[
        ("resources.yaml", &format!("mcp_servers: {{far: {{url: '{}'}}}}", server.url())),
        (
            "tools.yaml",
            "tools:
- {type: mcp, name: bare, description: d, server: far}
- {type: mcp, name: typed, description: d, server: far, params: {ok: boolean}, output: {properties: {ok: boolean}}, success_condition: ok, error_message: not ok}",
        ),
    ]);
    assert_eq!(
        tools(&folder, &["call", "typed", "ok=true"]).json(),
        json!({"ok": true})
    );
    assert!(
        tools(&folder, &["call", "typed", "ok=false"])
            .stderr
            .contains("not ok")
    );
    assert_eq!(tools(&folder, &["call", "bare"]).json(), "{}");
    fails(
        tools(&folder, &["validate", "--strict"]),
        &["nothing is known of `bare`"],
    );
}

#[test]
fn a_locked_tool_that_takes_any_arguments_needs_params() {
    let server = scripted(|method, params| match method {
        "tools/list" => json!({"tools": [
            {"name": "open", "description": "d", "inputSchema": {"type": "object", "additionalProperties": true}},
            {"name": "bare", "description": "d", "inputSchema": {"type": "object"}},
        ]}),
        _ => json!({"content": [], "structuredContent": params["arguments"]}),
    });
    let entries = |rest: &str| {
        format!(
            "tools: [{{type: mcp, name: bare, server: far}}, {{type: mcp, name: open, server: far{rest}}}]"
        )
    };
    let folder = Folder::with(&[
        (
            "resources.yaml",
            &format!(
                "mcp_servers: {{far: {{url: '{}', lock: toolwright.lock}}}}",
                server.url()
            ),
        ),
        ("tools.yaml", &entries(", params: {a: integer}")),
    ]);
    assert_eq!(tools(&folder, &["lock"]).code, 0);
    assert_eq!(
        tools(&folder, &["call", "open", "a=1"]).json(),
        json!({"a": 1})
    );
    folder.write("tools.yaml", entries(""));
    fails(
        tools(&folder, &["validate"]),
        &["`open` takes any arguments", "`params`"],
    );
    folder.write("tools.yaml", entries(", params: {}"));
    assert_eq!(tools(&folder, &["validate"]).code, 0);
}

#[cfg(unix)]
#[tokio::test]
async fn a_server_that_starts_more_slowly_than_a_call_may_take_is_reached_by_a_later_call() {
    let resources = json!({"mcp_servers": {"slow": {"command": "sh", "args": ["-c", "sleep 1; exec \"$0\" mcp", APP]}}});
    let folder = Folder::with(&[
        ("resources.yaml", &resources.to_string()),
        (
            "tools.yaml",
            "tools: [{type: mcp, name: echo, server: slow, timeout: 0.5}]",
        ),
    ]);
    let (registry, cx) = (Registry::new(), ToolContext::new());
    registry.register(Toolkit::load(folder.path("tools.yaml"), None).unwrap());
    for attempt in 0..120 {
        match registry.call("echo", json!({}), &cx).await {
            Ok(_) => return assert!(attempt > 0),
            Err(error) => assert_eq!(error.kind(), ErrorKind::Timeout),
        }
    }
    panic!("the server never came up");
}
