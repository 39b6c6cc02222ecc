//! `toolwright mcp --plugin`.

use serde_json::json;
use toolwright_tests::folder::{Folder, run};

use crate::peer::{APP, Listening, Piped, STOCK, answer, call, post};

const TOOLS: &str = "tools:
- {type: native, name: plus, description: Sums., tags: [kept], module: app, function: add}
- {type: native, name: echo, description: Repeats., module: app, function: echo}
- {type: native, name: plus_ten, description: Adds ten., module: app, function: add, params: {a: integer, b: {type: integer, default: 10}}}
- {type: native, name: orphan, description: Has no function., module: app, function: absent}
";

#[test]
fn a_plugin_adds_its_tools_and_backs_native_entries() {
    let folder = Folder::with(&[("tools.yaml", TOOLS)]);
    let plugin = format!("'{APP}' mcp");
    let mut server = Piped::initialized(
        folder
            .command(STOCK)
            .envs([
                ("TOOLWRIGHT_TOKEN", "secret"),
                ("TOOLWRIGHT_STATE_KEY", "secret"),
            ])
            .args(["mcp", "--plugin", &plugin]),
    );
    let names = server.names();
    let count = |name: &str| names.iter().filter(|listed| *listed == name).count();
    assert_eq!(
        ["add", "plus", "echo", "plus_ten", "flow_run", "orphan"].map(count),
        [0, 1, 1, 1, 1, 0]
    );
    for (tool, arguments, result) in [
        ("plus", json!({"a": 1, "b": 2}), json!(3)),
        ("plus_ten", json!({"a": 1}), json!(11)),
        ("variable", json!({"name": "TOOLWRIGHT_TOKEN"}), json!(null)),
        (
            "variable",
            json!({"name": "TOOLWRIGHT_STATE_KEY"}),
            json!(null),
        ),
    ] {
        assert_eq!(
            server.call(tool, arguments)["structuredContent"],
            json!({"result": result}),
            "{tool}"
        );
    }
    // A tool that an entry wraps is reachable only through that entry.
    let sum = json!({"a": 1, "b": 2});
    assert_eq!(
        server.ask(call(1, "add", sum.clone()))["error"]["code"],
        -32602
    );
    for node in [
        json!({"type": "add", "inputs": sum}),
        json!({"type": "TOOL", "inputs": {"action": "{{ 'add' }}", "params": sum}}),
    ] {
        let source =
            json!({"nodes": [{"name": "a", "type": node["type"], "inputs": node["inputs"]}]});
        assert_eq!(
            server.call("flow_run", json!({"source": source.to_string()}))["isError"],
            true
        );
    }
    let stderr = server.finish().1;
    assert_eq!(stderr.lines().count(), 1, "{stderr}");
    assert!(
        stderr.contains("`orphan` is not served") && stderr.contains("`absent`"),
        "{stderr}"
    );

    let tagged = ["mcp", "--plugin", &plugin, "--tag", "kept", "--no-flows"];
    assert_eq!(
        Piped::initialized(folder.command(STOCK).args(tagged)).names(),
        ["plus"]
    );
}

#[tokio::test]
async fn an_entry_s_guards_hold_inside_the_plugin_s_other_tools() {
    for (guard, is_denied) in [
        ("tags: [plain]", false),
        ("scopes: [admin]", true),
        ("confirm: 'Add?'", true),
    ] {
        let entry = format!(
            "{{type: native, name: plus, description: Sums., module: app, function: add, {guard}}}"
        );
        let folder = Folder::with(&[("tools.yaml", &format!("tools: [{entry}]"))]);
        let server = Listening::start(folder.command(STOCK).args([
            "mcp",
            "--plugin",
            &format!("'{APP}' mcp"),
        ]));
        let reply = answer(post(&server.url, &call(1, "double", json!({"n": 2})))).await;
        assert_eq!(
            reply["result"]["_meta"]["toolwright/errorKind"] == "denied",
            is_denied,
            "{reply}"
        );
        assert_eq!(
            reply["result"]["structuredContent"]["result"] == 4,
            !is_denied,
            "{reply}"
        );
    }
}

#[cfg(unix)]
#[test]
fn a_plugin_s_tool_with_a_reserved_name_is_left_out_with_a_warning() {
    let folder = Folder::with(&[(
        "rename.sh",
        r#""$1" mcp --tag math | while read -r line; do
  printf '%s\n' "$line" | sed 's/"name":"add"/"name":"tool"/'
done"#,
    )]);
    let plugin = format!("sh rename.sh '{APP}'");
    let server = Piped::initialized(folder.command(STOCK).args(["mcp", "--plugin", &plugin]));
    let stderr = server.finish().1;
    assert!(
        stderr.contains("\"tool\" is left out") && !stderr.contains("flow_run"),
        "{stderr}"
    );
}

#[test]
fn a_saved_workflow_is_held_to_the_signature_of_a_plugin_s_function() {
    let flow = "name: sum\ninputs: {a: integer}\nnodes: [{name: x, type: plus, inputs: {b: 2}}]\noutputs: {sum: '{{ x.result }}'}";
    let folder = Folder::with(&[
        ("tools.yaml", &format!("flows: sum.yaml\n{TOOLS}")),
        ("sum.yaml", flow),
    ]);
    let arguments = ["mcp", "--plugin", &format!("'{APP}' mcp")];
    let mut server = Piped::initialized(folder.command(STOCK).args(arguments));
    let reply = server.call("sum", json!({"a": 1}));
    assert_eq!(reply["structuredContent"]["outputs"]["sum"], 3, "{reply}");

    folder.write("sum.yaml", flow.replace("b: 2", "c: 2"));
    let ran = run(folder.command(STOCK).args(arguments));
    assert_ne!(ran.code, 0);
    assert!(
        ran.stderr.contains("`plus` has no input `c`") && ran.stderr.contains("sum.yaml:3:"),
        "{}",
        ran.stderr
    );
}

#[test]
fn plugins_need_no_tools_file() {
    let folder = Folder::with(&[]);
    let plugin = format!("'{APP}' mcp --tag math");
    assert_eq!(
        Piped::initialized(
            folder
                .command(STOCK)
                .args(["mcp", "--no-flows", "--plugin", &plugin])
        )
        .names(),
        ["add"]
    );
}

#[test]
fn a_plugin_that_cannot_start_stops_the_server() {
    let folder = Folder::with(&[("tools.yaml", TOOLS)]);
    for (plugin, code, words) in [
        (
            "./no-such-program",
            1,
            "the MCP server `./no-such-program` cannot be started",
        ),
        (
            &format!("'{APP}' --no-such-flag"),
            1,
            "ended the connection before it answered",
        ),
        ("'open", 2, "a quote is not closed"),
    ] {
        let ran = run(folder.command(STOCK).args(["mcp", "--plugin", plugin]));
        assert!(
            ran.code == code && ran.stderr.contains(words) && ran.stdout.is_empty(),
            "{ran:?}"
        );
    }
}

#[test]
fn a_tool_that_lacks_its_datasource_or_a_variable_is_not_advertised() {
    let folder = Folder::with(&[
        (
            "resources.yaml",
            "datasources: {waiting: {driver: sqlite}, unset: {url: '${NO_SUCH_URL}'}, ready: {url: 'sqlite::memory:'}}",
        ),
        (
            "tools.yaml",
            "tools:
- {type: sql, name: a, datasource: waiting, sql: SELECT 1}
- {type: sql, name: b, datasource: unset, sql: SELECT 1}
- {type: sql, name: c, datasource: ready, sql: SELECT 1}
- {type: http, name: d, url: 'http://127.0.0.1:1/', headers: {Authorization: 'Bearer ${NO_SUCH_KEY}'}}",
        ),
    ]);
    let mut server = Piped::initialized(folder.command(STOCK).args(["mcp", "--no-flows"]));
    assert_eq!(server.names(), ["c"]);
    let stderr = server.finish().1;
    assert!(
        ["`waiting`", "`NO_SUCH_URL`", "`NO_SUCH_KEY`"]
            .iter()
            .all(|cause| stderr.contains(cause)),
        "{stderr}"
    );
}
