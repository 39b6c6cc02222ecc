//! What fills an input that a node leaves out.

use serde_json::{Value, json};
use toolwright::workflow::flow_tools;
use toolwright::{Loader, Registry, ToolContext, Workflow, node, tool};
use toolwright_tests::folder::{Folder, run};
use toolwright_tests::server::{Reply, Server};
use toolwright_tests::toolwright;

use crate::compile;

const TOOLS: &str = "tools:
- {type: sql, name: get, description: d, datasource: db, returns: one, sql: 'SELECT id, title, title AS text FROM tickets WHERE id = :id'}
- {type: sql, name: all, description: d, datasource: db, sql: 'SELECT title, state FROM tickets'}
- {type: sql, name: add, description: d, datasource: db, returns: one, sql: \"INSERT INTO tickets VALUES (NULL, :title, 'open') RETURNING id\"}
- {type: sql, name: remove, description: d, datasource: db, sql: 'DELETE FROM tickets WHERE id = :id'}
- {type: sql, name: set_note, description: d, datasource: db, params: {note: {type: string, nullable: true}}, sql: 'SELECT :note AS n'}
- type: sql
  name: edit
  description: d
  datasource: db
  sql: UPDATE tickets SET title = coalesce(:title, title), state = coalesce(:state, state) WHERE id = :id";

/// Two open tickets, and tools for them.
pub fn desk() -> (Folder, Registry) {
    let schema =
        "CREATE TABLE tickets (id INTEGER PRIMARY KEY, title TEXT NOT NULL UNIQUE, state TEXT NOT NULL);
        INSERT INTO tickets VALUES (1, 'first', 'open'), (2, 'second', 'open');";
    let resources = "datasources: {db: {url: 'sqlite::memory:', schema: schema.sql}}";
    let folder = Folder::with(&[
        ("tools.yaml", TOOLS),
        ("resources.yaml", resources),
        ("schema.sql", schema),
    ]);
    let registry = Registry::new();
    registry.register(
        Loader::new()
            .tools(folder.path("tools.yaml"))
            .load()
            .unwrap(),
    );
    (folder, registry)
}

async fn tickets(registry: &Registry) -> Value {
    registry
        .call("all", json!({}), &ToolContext::new())
        .await
        .unwrap()["rows"]
        .take()
}

#[tokio::test]
async fn an_optional_parameter_stays_absent_although_a_node_has_an_output_of_its_name() {
    let (_folder, registry) = desk();
    registry.register(flow_tools(&registry));
    let source = "nodes: [{name: a, type: get, inputs: {id: 1}}, {name: b, type: edit, inputs: {id: 2, state: closed}}]
edges: [[a, b]]";
    let ran = registry
        .call("flow_run", json!({"source": source}), &ToolContext::new())
        .await
        .unwrap();
    assert_eq!(ran.get("warnings"), None);
    assert_eq!(
        tickets(&registry).await[1],
        json!({"title": "second", "state": "closed"})
    );
}

#[tokio::test]
async fn a_parameter_takes_the_input_of_the_workflow_and_not_the_nearer_output() {
    let (_folder, registry) = desk();
    let document = "inputs: {id: integer}
nodes: [{name: a, type: get, inputs: {id: 1}}, {name: b, type: remove}]
edges: [[a, b]]";
    let workflow = compile(document, &registry);
    assert!(workflow.warnings().is_empty());
    workflow
        .run(json!({"id": 2}), &ToolContext::new())
        .await
        .unwrap();
    assert_eq!(
        tickets(&registry).await,
        json!([{"title": "first", "state": "open"}])
    );
}

#[test]
fn a_required_parameter_is_an_error_whose_help_has_the_line_to_write() {
    let (folder, registry) = desk();
    let document = "name: drop_it\nnodes: [{name: a, type: get, inputs: {id: 1}}, {name: b, type: remove}]\nedges: [[a, b]]";
    let in_rust = Workflow::parse(document)
        .unwrap()
        .compile(&registry)
        .unwrap_err()
        .to_string();
    folder.write("flow.yaml", document);
    folder.write("tools.yaml", format!("flows: flow.yaml\n{TOOLS}"));
    let under_flows = run(toolwright!(folder, "tools", "validate"));
    assert_eq!(under_flows.code, 1);
    for shown in [in_rust, under_flows.stderr] {
        assert!(
            shown.contains("needs the input `id`") && shown.contains(r#"`id: "{{ a.id }}"`"#),
            "{shown}"
        );
    }
}

#[test]
fn a_node_for_each_item_is_pointed_to_the_item_and_a_null_by_omission_is_warned_of() {
    let (_folder, registry) = desk();
    let each = Workflow::parse("nodes: [{name: a, type: remove, for_each: [{id: 1}]}]").unwrap();
    assert!(
        each.compile(&registry)
            .unwrap_err()
            .to_string()
            .contains("{{ item.id }}")
    );
    let omitted = compile(
        "inputs: {note: {required: false}}\nnodes: [{name: a, type: set_note}]",
        &registry,
    );
    assert!(
        omitted
            .warnings()
            .to_string()
            .contains("is null where that is left out")
    );
}

#[derive(Debug, serde::Deserialize, schemars::JsonSchema)]
struct Change {
    #[serde(default, deserialize_with = "present")]
    phone: Option<Option<String>>,
}

fn present<'de, D: serde::Deserializer<'de>>(
    reader: D,
) -> Result<Option<Option<String>>, D::Error> {
    serde::Deserialize::deserialize(reader).map(Some)
}

/// Shows what each change does to the phone.
#[tool]
fn patch(changes: Vec<Change>) -> String {
    format!(
        "{:?}",
        changes
            .iter()
            .map(|change| &change.phone)
            .collect::<Vec<_>>()
    )
}

#[tokio::test]
async fn a_null_that_is_written_clears_a_field_and_a_value_that_is_absent_does_not() {
    let registry = Registry::new();
    registry.register(PATCH);
    let document = "inputs: {phone: {required: false}}
nodes:
  - {name: constant, type: patch, inputs: {changes: [{phone: null}, {}]}}
  - {name: wired, type: patch, inputs: {changes: [{phone: '{{ input.phone }}'}, {phone: null}]}}
outputs: {all: '{{ [constant, wired] }}'}";
    let outcome = compile(document, &registry)
        .run(json!({}), &ToolContext::new())
        .await
        .unwrap();
    assert_eq!(
        outcome.outputs["all"],
        json!(["[Some(None), None]", "[None, Some(None)]"])
    );
}

#[tokio::test]
async fn an_input_that_the_caller_leaves_out_is_not_sent_as_null() {
    let server = Server::start(|_| Reply::json(json!({})));
    let tools = format!(
        "tools: [{{type: http, name: patch, description: d, method: PATCH, url: '{}',
            params: {{title: string, due: {{type: string, required: false, send_null: true}}}}}}]",
        server.url()
    );
    let (folder, registry) = (Folder::with(&[("tools.yaml", &tools)]), Registry::new());
    registry.register(
        Loader::new()
            .tools(folder.path("tools.yaml"))
            .load()
            .unwrap(),
    );
    let document = "inputs: {due: {required: false}}
nodes:
  - {name: a, type: patch, inputs: {title: a}}
  - {name: b, type: TOOL, inputs: {action: patch, params: {title: b, due: null}}}
edges: [[a, b]]";
    compile(document, &registry)
        .run(json!({}), &ToolContext::new())
        .await
        .unwrap();
    let bodies: Value = server
        .requests()
        .iter()
        .map(|request| request.json())
        .collect();
    assert_eq!(bodies, json!([{"title": "a"}, {"title": "b", "due": null}]));
}

/// Puts a title in capitals.
#[node]
async fn shout(title: String, id: Option<i64>) -> String {
    format!("{} {id:?}", title.to_uppercase())
}

#[tokio::test]
async fn a_rust_node_and_a_built_in_one_take_channels() {
    let (_folder, registry) = desk();
    registry.register(SHOUT);
    let document = "nodes:
  - {name: a, type: get, inputs: {id: 1}}
  - {name: b, type: Answer}
  - {name: c, type: Shout}
edges: [[a, b, c]]
outputs: {loud: '{{ c.result }}'}";
    let workflow = compile(document, &registry);
    assert!(
        workflow
            .warnings()
            .to_string()
            .contains("the optional `id` is left out, and so takes `a.id`")
    );
    let outcome = workflow.run(json!({}), &ToolContext::new()).await.unwrap();
    assert_eq!(
        (&*outcome.answer, &outcome.outputs["loud"]),
        ("first", &json!("FIRST Some(1)"))
    );

    let hiding = compile(&format!("inputs: {{title: string}}\n{document}"), &registry);
    assert!(
        hiding
            .warnings()
            .to_string()
            .contains("hides the workflow's input")
    );
}
