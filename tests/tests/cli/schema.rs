//! `schema`.

use serde_json::Value;
use toolwright::Loader;
use toolwright_tests::folder::{Folder, run};
use toolwright_tests::toolwright;

/// The keys of an object's schema, as the checker lists them.
fn listed(schema: &Value) -> String {
    assert_eq!(schema["additionalProperties"], false);
    let keys: Vec<_> = schema["properties"]
        .as_object()
        .unwrap()
        .keys()
        .cloned()
        .collect();
    format!("the keys are `{}`", keys.join("`, `"))
}

/// What the checker says of the key `zzzzzz`.
fn help(loader: Loader) -> String {
    let diagnostics = loader.diagnostics();
    diagnostics
        .iter()
        .find(|fault| fault.message().contains("zzzzzz"))
        .unwrap()
        .help()
        .unwrap()
        .to_owned()
}

#[test]
fn each_type_of_tool_has_the_keys_that_the_checker_takes() {
    let schema = run(toolwright!(Folder::with(&[]), "schema", "tools")).json();
    let tool = &schema["properties"]["tools"]["items"];
    let types = tool["properties"]["type"]["anyOf"][0]["enum"]
        .as_array()
        .unwrap();
    assert_eq!(types.len(), 6);
    for (kind, case) in types.iter().zip(tool["allOf"].as_array().unwrap()) {
        assert_eq!(
            listed(&case["then"]),
            help(Loader::new().tools_text(&format!("tools: [{{type: {kind}, zzzzzz: 1}}]")))
        );
    }
}

#[test]
fn each_sort_of_resource_has_the_keys_that_the_checker_takes() {
    let schema = run(toolwright!(Folder::with(&[]), "schema", "resources")).json();
    for section in ["datasources", "vectorstores", "models", "mcp_servers"] {
        let loader = Loader::new().resources_text(&format!("{section}: {{a: {{zzzzzz: 1}}}}"));
        assert_eq!(
            listed(&schema["properties"][section]["additionalProperties"]),
            help(loader)
        );
    }
}

#[test]
fn a_workflow_s_node_has_the_keys_that_the_checker_takes() {
    let flow = "{name: f, nodes: [{name: a, type: Answer, zzzzzz: 1}]}";
    let folder = Folder::with(&[("tools.yaml", "flows: f.yaml"), ("f.yaml", flow)]);
    let schema = run(toolwright!(folder, "schema", "flow")).json();
    let loader = Loader::new().tools(folder.path("tools.yaml"));
    assert_eq!(
        listed(&schema["properties"]["nodes"]["items"]),
        help(loader)
    );
}
