//! The documents that tools.yaml names under `flows`.

use serde_json::json;
use toolwright::{Registry, ToolContext, Toolkit, tool};
use toolwright_tests::folder::Folder;

use crate::store;

#[tokio::test]
async fn a_typed_call_needs_no_tool_to_be_registered() {
    let cx = ToolContext::new().with_registry(&Registry::new());
    let report = store::CUSTOMER_REPORT()
        .customer_id(1)
        .call(&cx)
        .await
        .unwrap();
    assert_eq!(
        (report.answer.as_str(), report.outputs.said.as_deref()),
        ("Hello Ada", Some("Hello Ada"))
    );
    assert_eq!(report.outputs.lines[1].rows[1].track, "Toccata");

    let audit = store::AUDIT().call(&cx).await.unwrap();
    assert_eq!(
        (audit.outputs.greeting.as_str(), audit.outputs.count),
        ("Hello Ada", 250)
    );
}

#[tokio::test]
async fn compiled_and_loaded_flows_agree() {
    let (compiled, loaded, cx) = (Registry::new(), Registry::new(), ToolContext::new());
    compiled.register(store::toolkit());
    loaded.register(Toolkit::load("fixtures/flows/tools.yaml", None).unwrap());
    for registry in [&compiled, &loaded] {
        let skipped = registry
            .call("customer_report", json!({"customer_id": 2}), &cx)
            .await
            .unwrap();
        assert_eq!(
            skipped,
            json!({"answer": "", "outputs": {"lines": [], "said": null}, "details": []})
        );
        assert_eq!(
            registry.call("audit", json!({}), &cx).await.unwrap()["outputs"]["count"],
            250
        );
        assert!(registry.get("customer_report").unwrap().is_read_only());
        let error = registry
            .call("audit", json!({"also": "audit"}), &cx)
            .await
            .unwrap_err();
        assert!(
            error
                .message()
                .contains("the workflow `audit` calls itself"),
            "{error}"
        );
    }
}

/// Doubles a number.
#[tool]
fn double(n: i64) -> i64 {
    n * 2
}

fn load(flows: &[&str]) -> Result<Toolkit, Vec<String>> {
    let tools = "flows: flows\ntools: [{type: native, name: double, description: x, module: crate.bundled, function: double}]";
    let folder = Folder::with(&[("tools.yaml", tools)]);
    flows
        .iter()
        .enumerate()
        .for_each(|(index, flow)| folder.write(&format!("flows/{index}.yaml"), flow));
    let loaded = Toolkit::load(folder.path("tools.yaml"), None);
    loaded.map_err(|error| {
        error
            .diagnostics()
            .iter()
            .map(|fault| fault.message().to_owned())
            .collect()
    })
}

#[test]
fn a_wrong_flow_fails_the_check_of_its_tools_file() {
    let cases: [(&[&str], &str); 6] = [
        (
            &["name: a\nnodes: [{name: x, type: dubble}]"],
            "unknown node type `dubble`",
        ),
        (
            &["name: a\nnodes: [{name: x, type: a}]"],
            "the workflow `a` calls itself",
        ),
        (
            &[
                "name: a\nnodes: [{name: x, type: b}]",
                "name: b\nnodes: [{name: x, type: TOOL, inputs: {action: a}}]",
            ],
            "the workflow `a` calls itself, through `b`",
        ),
        (
            &["name: double\nnodes: []"],
            "there are two tools named `double`",
        ),
        (&["nodes: []"], "a workflow under `flows` needs `name`"),
        (
            &["name: a\nnodes: [{name: x, type: double, inputs: {m: 1}}]"],
            "`double` has no input `m`",
        ),
    ];
    for (flows, expected) in cases {
        assert_eq!(load(flows).unwrap_err(), [expected]);
    }
}

#[tokio::test]
async fn a_rust_function_s_channels_are_found_once_its_signature_is_known() {
    let registry = Registry::new();
    registry.register(
        load(&["name: a\ninputs: {n: integer}\nnodes: [{name: x, type: double, output: true}]"])
            .unwrap(),
    );
    assert_eq!(
        registry
            .call("a", json!({"n": 21}), &ToolContext::new())
            .await
            .unwrap()["answer"],
        "42"
    );
}
