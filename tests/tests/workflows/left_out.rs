//! What fills an input that a node leaves out.

use serde_json::{Value, json};
use toolwright::workflow::flow_tools;
use toolwright::{Loader, Registry, ToolContext, Workflow, node};
use toolwright_tests::folder::{Folder, run};
use toolwright_tests::toolwright;

use crate::compile;

const TOOLS: &str = "tools:
- {type: sql, name: get, description: d, datasource: db, returns: one, sql: 'SELECT id, title, title AS text FROM tickets WHERE id = :id'}
- {type: sql, name: all, description: d, datasource: db, sql: 'SELECT title, state FROM tickets'}
- {type: sql, name: add, description: d, datasource: db, returns: one, sql: \"INSERT INTO tickets VALUES (NULL, :title, 'open') RETURNING id\"}
- {type: sql, name: remove, description: d, datasource: db, sql: 'DELETE FROM tickets WHERE id = :id'}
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
    let folder =
        Folder::with(&[("tools.yaml", TOOLS), ("resources.yaml", resources), ("schema.sql", schema)]);
    let registry = Registry::new();
    registry.register(Loader::new().tools(folder.path("tools.yaml")).load().unwrap());
    (folder, registry)
}

async fn tickets(registry: &Registry) -> Value {
    registry.call("all", json!({}), &ToolContext::new()).await.unwrap()["rows"].take()
}

#[tokio::test]
async fn an_optional_parameter_stays_absent_although_a_node_has_an_output_of_its_name() {
    let (_folder, registry) = desk();
    registry.register(flow_tools(&registry));
    let source = "nodes: [{name: a, type: get, inputs: {id: 1}}, {name: b, type: edit, inputs: {id: 2, state: closed}}]
edges: [[a, b]]";
    let ran = registry.call("flow_run", json!({"source": source}), &ToolContext::new()).await.unwrap();
    assert_eq!(ran.get("warnings"), None);
    assert_eq!(tickets(&registry).await[1], json!({"title": "second", "state": "closed"}));
}

#[tokio::test]
async fn a_parameter_takes_the_input_of_the_workflow_and_not_the_nearer_output() {
    let (_folder, registry) = desk();
    let document = "inputs: {id: integer}
nodes: [{name: a, type: get, inputs: {id: 1}}, {name: b, type: remove}]
edges: [[a, b]]";
    let workflow = compile(document, &registry);
    assert!(workflow.warnings().is_empty());
    workflow.run(json!({"id": 2}), &ToolContext::new()).await.unwrap();
    assert_eq!(tickets(&registry).await, json!([{"title": "first", "state": "open"}]));
}

#[test]
fn a_required_parameter_is_an_error_whose_help_has_the_line_to_write() {
    let (folder, registry) = desk();
    let document = "name: drop_it\nnodes: [{name: a, type: get, inputs: {id: 1}}, {name: b, type: remove}]\nedges: [[a, b]]";
    let in_rust = Workflow::parse(document).unwrap().compile(&registry).unwrap_err().to_string();
    folder.write("flow.yaml", document);
    folder.write("tools.yaml", format!("flows: flow.yaml\n{TOOLS}"));
    let under_flows = run(toolwright!(folder, "tools", "validate"));
    assert_eq!(under_flows.code, 1);
    for shown in [in_rust, under_flows.stderr] {
        assert!(shown.contains("needs the input `id`") && shown.contains(r#"`id: "{{ a.id }}"`"#), "{shown}");
    }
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
    assert!(workflow.warnings().to_string().contains("the optional `id` is left out, and so takes `a.id`"));
    let outcome = workflow.run(json!({}), &ToolContext::new()).await.unwrap();
    assert_eq!((&*outcome.answer, &outcome.outputs["loud"]), ("first", &json!("FIRST Some(1)")));

    let hiding = compile(&format!("inputs: {{title: string}}\n{document}"), &registry);
    assert!(hiding.warnings().to_string().contains("hides the workflow's input"));
}
