//! What the check refuses in a durable workflow, and what a program without Temporal says. None of it needs a server.

use serde_json::{Value, json};
use toolwright::workflow::flow_tools;
use toolwright::{Auth, ErrorKind, Registry, ToolContext, Toolkit, node, tool};
use toolwright_tests::folder::{Folder, run};
use toolwright_tests::toolwright;

use crate::compile;
use crate::waiting::mistakes;

/// Needs the caller's credential.
#[tool]
pub fn with_auth(auth: &Auth) -> usize {
    auth.expose().len()
}

/// Needs it too.
#[node]
fn node_with_auth(auth: &Auth) -> usize {
    auth.expose().len()
}

/// Gives a result of no declared type.
#[tool]
pub fn untyped() -> Value {
    Value::Null
}

/// Can do without it.
#[tool]
fn maybe_auth(auth: Option<&Auth>) -> bool {
    auth.is_some()
}

const TOOLS: &str = r#"
flows: [inner.yaml, waits.yaml, other.yaml, main.yaml]
tools:
  - {type: http, name: forwards, description: d, url: "https://api.example.com/a", forward_auth: true}
  - {type: http, name: from_auth, description: d, method: POST, url: "https://api.example.com/a", params: {t: {type: string, from: auth}}}
  - {type: http, name: from_baggage, description: d, method: POST, url: "https://api.example.com/a", params: {t: {type: string, from: baggage.api_key}}}
  - {type: http, name: from_claim, description: d, method: POST, url: "https://api.example.com/a", params: {t: {type: string, from: claims.ssn, sensitive: true}}}
  - {type: http, name: post, description: d, method: POST, url: "https://api.example.com/a", params: {body: any}, output: {properties: {next_page_token: string, has_token: boolean}}}
  - {type: http, name: session, description: d, url: "https://api.example.com/a", output: {properties: {keys: {items: {properties: {access_token: string}}}}}}
  - {type: http, name: charge, description: d, method: POST, url: "https://api.example.com/a", params: {card: {type: string, sensitive: true, required: false}}}
  - {type: http, name: log_in, description: d, method: POST, url: "https://api.example.com/a", params: {user: {properties: {password: string}}}}
  - {type: native, name: with_auth, description: d, module: workflows.durable.checking, function: with_auth}
  - {type: http, name: get_token, description: d, url: "https://api.example.com/a", response_path: "data.access_token[0].value"}
  - {type: http, name: by_token, description: d, url: "https://api.example.com/a", response_path: "$[?@.token=='ETH'].amount"}
  - {type: native, name: untyped, description: d, module: workflows.durable.checking, function: untyped}
  - {type: http, name: sign_up, api: users, operation: signUp}
"#;

fn folder(main: &str) -> Folder {
    Folder::with(&[
        ("tools.yaml", TOOLS),
        ("resources.yaml", "apis: {users: {openapi: users.yaml}}"),
        (
            "users.yaml",
            include_str!("../../../fixtures/users-api.yaml"),
        ),
        (
            "inner.yaml",
            "name: inner\ndescription: d\nnodes: [{name: a, type: forwards}]",
        ),
        (
            "waits.yaml",
            "name: waits\ndescription: d\nnodes: [{name: a, type: Sleep, inputs: {seconds: 1}}]",
        ),
        (
            "other.yaml",
            "name: other\ndescription: d\ndurable: true\nnodes: [{name: a, type: charge}]",
        ),
        (
            "main.yaml",
            &format!("name: main\ndescription: d\ndurable: true\n{main}"),
        ),
    ])
}

#[test]
fn nothing_that_a_history_must_not_hold_passes_the_check() {
    let needs_auth = "needs the caller's `auth` or another secret";
    for (main, words) in [
        ("nodes: [{name: n, type: forwards}]", needs_auth),
        ("nodes: [{name: n, type: from_auth}]", needs_auth),
        ("nodes: [{name: n, type: from_baggage}]", needs_auth),
        ("nodes: [{name: n, type: from_claim}]", needs_auth),
        ("nodes: [{name: n, type: inner}]", needs_auth),
        (
            "nodes: [{name: n, type: get_token}]",
            "the `response_path` of `get_token` picks",
        ),
        (
            "nodes: [{name: n, type: TOOL, inputs: {action: get_token}}]",
            "the `response_path` of `get_token` picks",
        ),
        (
            "nodes: [{name: n, type: session}]",
            "the result of `session` has `access_token`",
        ),
        (
            "inputs: {a: string}\nnodes: [{name: n, type: post, inputs: {body: {user: {password: '{{ input.a }}'}}}}]",
            "`password` is named like a secret",
        ),
        (
            "nodes: [{name: n, type: post, inputs: {body: {users: [{password: a}]}}}]",
            "`password` is named like a secret",
        ),
        (
            "nodes: [{name: n, type: charge}, {name: m, type: post, inputs: {body: '{{ n.keys[0].access_token }}'}}]",
            "`access_token` is named like a secret",
        ),
        (
            "nodes: [{name: n, type: charge}, {name: m, type: charge, when: \"{{ n['secret'] == 'a' }}\"}]",
            "`secret` is named like a secret",
        ),
        (
            "nodes: [{name: n, type: charge}]\noutputs: {all: \"{{ n.keys | map(attribute='token') | list }}\"}",
            "`token` is named like a secret",
        ),
        (
            "nodes: [{name: n, type: untyped}]\noutputs: {one: '{{ n.token }}'}",
            "`token` is named like a secret",
        ),
        (
            "inputs: {a: any}\nnodes: [{name: n, type: sign_up, inputs: {user: '{{ input.a }}'}}]",
            "`password` is named like a secret",
        ),
        (
            "nodes: [{name: n, type: sign_up, inputs: {user: {name: a, login: {password: b}}}}]",
            "`password` is named like a secret",
        ),
        (
            "nodes: [{name: n, type: TOOL, inputs: {action: forwards}}]",
            needs_auth,
        ),
        ("nodes: [{name: n, type: with_auth}]", needs_auth),
        (
            "nodes: [{name: n, type: charge, inputs: {card: '1'}}]",
            "`card` is sensitive",
        ),
        (
            "inputs: {card: string}\nnodes: [{name: n, type: charge}]",
            "`card` is sensitive",
        ),
        (
            "nodes: [{name: n, type: TOOL, inputs: {action: charge, params: {card: '1'}}}]",
            "`card` is sensitive",
        ),
        (
            "nodes: [{name: n, type: log_in, inputs: {user: {password: a}}}]",
            "`password` is named like a secret",
        ),
        (
            "inputs: {api_token: string}\nnodes: [{name: n, type: charge}]",
            "`api_token` is named like a secret",
        ),
        (
            "inputs: {a: string}\nnodes: [{name: n, type: TOOL, inputs: {action: '{{ input.a }}'}}]",
            "needs a constant `action`",
        ),
        (
            "nodes: [{name: n, type: waits}]",
            "would not outlive its worker",
        ),
        (
            "nodes: [{name: n, type: other}]",
            "is a durable workflow, which cannot be a node",
        ),
        (
            "nodes: [{name: n, type: charge, repeat: {until: '{{ n.ok }}', max: 2501}}]",
            "may need 5001 calls and waits",
        ),
    ] {
        let folder = folder(main);
        let found = Toolkit::load(folder.path("tools.yaml"), None)
            .unwrap_err()
            .to_string();
        assert!(
            found.contains(words) && found.contains("main.yaml:"),
            "{main}: {found}"
        );
    }
    for sound in [
        "nodes: [{name: n, type: charge}]",
        "nodes: [{name: n, type: by_token}]",
        "inputs: {a: string}\nnodes: [{name: n, type: sign_up, inputs: {user: {name: '{{ input.a }}'}}}]",
        "nodes: [{name: n, type: post, inputs: {body: 1}}]\noutputs: {a: '{{ n.next_page_token }}', b: '{{ n.has_token }}'}",
        "nodes: [{name: n, type: post, inputs: {body: {user: ann}}}]",
        "nodes: [{name: n, type: TOOL, inputs: {action: charge, params: {}}}]",
    ] {
        Toolkit::load(folder(sound).path("tools.yaml"), None).unwrap();
    }
}

#[test]
fn a_workflow_that_is_compiled_in_the_program_is_checked_in_the_same_way() {
    let registry = Registry::new();
    registry.register(Toolkit::from_iter([]).with(WITH_AUTH).with(MAYBE_AUTH));
    registry.register_node(NODE_WITH_AUTH);
    for name in ["with_auth", "NodeWithAuth"] {
        let found = mistakes(
            &format!("durable: true\nnodes: [{{name: n, type: {name}}}]"),
            &registry,
        );
        assert!(found.contains("needs the caller's `auth`"), "{found}");
    }
    let tools = Toolkit::load(
        folder("nodes: [{name: n, type: charge}]").path("tools.yaml"),
        None,
    );
    registry.register(tools.unwrap());
    let found = mistakes(
        "durable: true\nnodes: [{name: n, type: get_token}]",
        &registry,
    );
    assert!(
        found.contains("the `response_path` of `get_token` picks"),
        "{found}"
    );
    assert!(
        compile(
            "durable: true\nnodes: [{name: n, type: maybe_auth}]",
            &registry
        )
        .is_durable()
    );
}

#[tokio::test]
async fn a_model_cannot_write_a_durable_workflow() {
    let registry = Registry::new();
    registry.register(flow_tools(&registry));
    let source = "durable: true\nnodes: [{name: n, type: Answer, inputs: {text: a}}]";
    let error = registry
        .call("flow_run", json!({"source": source}), &ToolContext::new())
        .await
        .unwrap_err();
    assert_eq!(error.kind(), ErrorKind::InvalidArguments);
    assert!(error.message().contains("can be `durable`"), "{error}");
}

#[test]
fn without_an_address_nothing_starts_and_nothing_runs_in_its_place() {
    let folder = folder("nodes: [{name: n, type: Answer, inputs: {text: a}}]");
    let called = run(toolwright!(folder, "tools", "call", "main"));
    assert!(
        called.code == 1 && called.stderr.contains("needs a Temporal address"),
        "{called:?}"
    );
    let started = run(toolwright!(folder, "flow", "start", "main"));
    assert!(
        started.code == 2 && started.stderr.contains("there is no Temporal address"),
        "{started:?}"
    );
    let served = run(toolwright!(
        folder,
        "flow",
        "serve",
        "main.yaml",
        "--http",
        "127.0.0.1:0"
    ));
    assert!(
        served.code == 1 && served.stderr.contains("cannot serve a durable one"),
        "{served:?}"
    );

    let in_process = run(toolwright!(folder, "flow", "run", "main.yaml"));
    assert_eq!(in_process.json()["answer"], "a");
    assert!(
        in_process
            .stderr
            .contains("is durable, but this run is in this process"),
        "{in_process:?}"
    );

    let list = json!({"jsonrpc": "2.0", "id": 1, "method": "tools/list", "params": {"_meta": super::mcp::meta(json!({}))}});
    folder.write("list.json", format!("{list}\n"));
    let listed =
        run(toolwright!(folder, "mcp")
            .stdin(std::fs::File::open(folder.path("list.json")).unwrap()));
    let tools = listed.json()["result"]["tools"].take();
    let names: Vec<_> = tools
        .as_array()
        .unwrap()
        .iter()
        .map(|tool| tool["name"].as_str().unwrap())
        .collect();
    assert!(
        names.contains(&"charge") && !names.contains(&"main") && !names.contains(&"flow_status"),
        "{names:?}"
    );
    assert!(
        listed
            .stderr
            .contains("`main` is not served: a durable workflow needs a Temporal address"),
        "{listed:?}"
    );
}
