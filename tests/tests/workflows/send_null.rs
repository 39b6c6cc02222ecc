//! An input with `send_null`, which sets a field, clears it or leaves it.

use serde_json::{Value, json};
use toolwright::{Dialect, Loader, Registry, ToolContext, Workflow};
use toolwright_tests::folder::Folder;

use crate::{compile, store};

const TOOLS: &str = "tools:
- type: sql
  name: patch
  description: d
  datasource: db
  returns: one
  params: {phone: {send_null: true}}
  sql: UPDATE people SET phone = CASE WHEN :phone.given THEN :phone ELSE phone END RETURNING phone";

/// The ways in which the input `phone` reaches `patch`.
const NODES: [&str; 4] = [
    "type: patch",
    "type: patch, inputs: {phone: '{{ input.phone }}'}",
    "type: TOOL, inputs: {action: patch, params: {phone: '{{ input.phone }}'}}",
    "type: inner",
];

fn document(name: &str, input: &str, node: &str) -> String {
    format!(
        "name: {name}\ninputs: {{phone: {{type: string, {input}}}}}\nnodes: [{{name: a, {node}}}]"
    )
}

/// One person, `patch`, and the workflow `inner`, which calls it.
fn people() -> (Folder, Registry) {
    let folder = Folder::with(&[
        ("tools.yaml", TOOLS),
        (
            "resources.yaml",
            "datasources: {db: {url: 'sqlite::memory:', schema: schema.sql}}",
        ),
        (
            "schema.sql",
            "CREATE TABLE people (phone TEXT); INSERT INTO people VALUES (NULL);",
        ),
    ]);
    let registry = Registry::new();
    registry.register(
        Loader::new()
            .tools(folder.path("tools.yaml"))
            .load()
            .unwrap(),
    );
    let inner = compile(&document("inner", "send_null: true", NODES[0]), &registry);
    registry.register(inner).unwrap();
    (folder, registry)
}

#[tokio::test]
async fn one_input_sets_leaves_or_clears() {
    let ((_folder, registry), cx) = (people(), ToolContext::new());
    let computed = "type: TOOL, inputs: {action: '{{ \"pat\" ~ \"ch\" }}', params: {phone: '{{ input.phone }}'}}";
    for node in NODES.into_iter().chain([computed]) {
        let workflow = compile(&document("outer", "send_null: true", node), &registry);
        assert!(workflow.warnings().is_empty(), "{}", workflow.warnings());
        registry.register(workflow).unwrap();
        for (input, phone) in [
            (json!({"phone": "555"}), json!("555")),
            (json!({}), json!("555")),
            (json!({"phone": null}), Value::Null),
        ] {
            registry.call("outer", input, &cx).await.unwrap();
            let stored = registry.call("patch", json!({}), &cx).await.unwrap();
            assert_eq!(stored["phone"], phone, "{node}");
        }
    }
}

#[tokio::test]
async fn a_typed_call_tells_null_from_left_out() {
    let (echo, cx) = (store::ECHO_COMPANY, ToolContext::new());
    let answers = [
        echo().call(&cx).await,
        echo().company(None).call(&cx).await,
        echo().company("Acme").call(&cx).await,
    ];
    assert_eq!(
        answers.map(|outcome| outcome.unwrap().answer.parse::<Value>().unwrap()),
        [
            json!({}),
            json!({"company": null}),
            json!({"company": "Acme"})
        ]
    );
}

#[test]
fn its_schema_takes_null_and_is_not_strict() {
    let (_folder, registry) = people();
    let definitions = registry.definitions(Dialect::OpenAi);
    let mut functions = definitions.iter().map(|tool| &tool["function"]);
    let inner = functions.find(|tool| tool["name"] == "inner").unwrap();
    assert_eq!(inner["strict"], false);
    let own = compile(&document("outer", "send_null: true", NODES[0]), &registry).input_schema();
    for schema in [&inner["parameters"], &own] {
        assert_eq!(
            schema["properties"]["phone"]["type"],
            json!(["string", "null"])
        );
        assert!(schema["required"].as_array().is_none_or(Vec::is_empty));
    }
}

#[test]
fn an_input_that_drops_its_null_is_warned_of() {
    let (_folder, registry) = people();
    for node in NODES {
        let warnings = |input| {
            compile(&document("outer", input, node), &registry)
                .warnings()
                .to_string()
        };
        let said = warnings("required: false, nullable: true");
        assert!(said.contains("write `send_null: true`"), "{node}: {said}");
        assert_eq!(
            warnings("required: false") + &warnings("nullable: true"),
            ""
        );
    }
}

#[test]
fn it_cannot_be_required_and_may_be_null_despite_a_default() {
    let (_folder, registry) = people();
    let required = document("outer", "send_null: true, required: true", NODES[0]);
    let refused = Workflow::parse(&required).and_then(|workflow| workflow.compile(&registry));
    assert!(
        refused
            .unwrap_err()
            .to_string()
            .contains("cannot be left out")
    );

    let node = "type: TOOL, inputs: {action: '{{ input.phone }}'}";
    let workflow = compile(
        &document("outer", "send_null: true, default: patch", node),
        &registry,
    );
    assert!(workflow.warnings().to_string().contains("takes no null"));
}
