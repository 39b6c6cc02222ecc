//! When an input of a saved workflow has the application's type of a parameter that it goes to.

use serde_json::json;
use toolwright::{ErrorKind, Loader, Registry, Result, ToolContext};
use toolwright_tests::folder::Folder;

const RESOURCES: &str =
    "datasources: {db: {url: 'sqlite::memory:', schema: schema.sql, types: {uuid: uuid::Uuid}}}";

const TOOLS: &str = "flows: find.yaml
tools:
- {type: sql, name: all, description: d, datasource: db, sql: 'SELECT email FROM users'}
- {type: sql, name: by_email, description: d, datasource: db, sql: 'SELECT token FROM users WHERE email = :key'}
- type: sql
  name: by_token
  description: d
  datasource: db
  params: {key: {type: string, format: uuid}}
  sql: SELECT email FROM users WHERE token = :key";

const BY_EMAIL: &str = "{name: other, type: by_email}";
const IF_TOKEN: &str = "{name: typed, type: by_token, when: '{{ input.is_token }}'}";

/// Calls a workflow of `nodes` with a `key` that is no UUID.
async fn find(nodes: &str, edges: &str) -> Result<()> {
    let document = format!(
        "name: find\ninputs: {{key: string, is_token: boolean}}\nnodes: [{nodes}]\nedges: [{edges}]"
    );
    let schema = "CREATE TABLE users (token TEXT NOT NULL, email TEXT NOT NULL)";
    let folder = Folder::with(&[
        ("tools.yaml", TOOLS),
        ("resources.yaml", RESOURCES),
        ("schema.sql", schema),
        ("find.yaml", &document),
    ]);
    let loader = Loader::new().tools(folder.path("tools.yaml"));
    let registry = Registry::new();
    registry.register(loader.load().unwrap());
    let arguments = json!({"key": "ada@example.com", "is_token": false});
    registry
        .call("find", arguments, &ToolContext::new())
        .await?;
    Ok(())
}

#[tokio::test]
async fn a_node_that_need_not_succeed_does_not_refuse_what_is_meant_for_another() {
    let after_skipped = format!(
        "{{name: first, type: all, when: '{{{{ input.is_token }}}}'}}, {{name: typed, type: by_token}}, {BY_EMAIL}"
    );
    let in_template = "{name: other, type: by_email, inputs: {key: '{{ input.key | lower }}'}}";
    let cases = [
        (format!("{IF_TOKEN}, {BY_EMAIL}"), ""),
        (format!("{IF_TOKEN}, {in_template}"), ""),
        (after_skipped, "[first, typed]"),
        (
            format!("{{name: typed, type: by_token, on_error: continue}}, {BY_EMAIL}"),
            "",
        ),
        (
            "{name: typed, type: by_token, when: '{{ input.key | length == 36 }}'}".to_owned(),
            "",
        ),
    ];
    for (nodes, edges) in cases {
        if let Err(error) = find(&nodes, edges).await {
            panic!("{nodes}: {error}");
        }
    }
}

#[tokio::test]
async fn a_node_that_always_runs_or_alone_reads_an_input_gives_it_its_type() {
    let always = format!("{{name: typed, type: by_token}}, {BY_EMAIL}");
    for nodes in [&always, IF_TOKEN] {
        let error = find(nodes, "").await.unwrap_err();
        assert_eq!(
            error.kind(),
            ErrorKind::InvalidArguments,
            "{nodes}: {error}"
        );
    }
}
