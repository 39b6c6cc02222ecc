//! Inputs that are likely to be wrong, and values that a node says or parses.

use serde_json::json;
use toolwright::{Loader, Registry};
use toolwright_tests::folder::Folder;

use crate::compile;

const TOOLS: &str = "tools:
- {type: sql, name: newest, description: d, datasource: db, returns: one, sql: 'SELECT * FROM orders ORDER BY id DESC LIMIT 1'}
- {type: sql, name: get_order, description: d, datasource: db, returns: one, sql: 'SELECT status AS text FROM orders WHERE id = :id'}";

fn shop() -> (Folder, Registry) {
    let schema =
        "CREATE TABLE orders (id INTEGER PRIMARY KEY, status TEXT NOT NULL, parent INTEGER);
        INSERT INTO orders VALUES (1, 'open', NULL), (2, 'paid', NULL);";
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

#[test]
fn a_value_that_can_be_null_is_warned_of_unless_something_guards_it() {
    let (_folder, registry) = shop();
    for (first, second, id, warning) in [
        ("", "", "a.parent", Some("can be null")),
        ("on_error: continue", "", "a.id", Some("when `a` fails")),
        ("when: false", "", "a.id", None),
        ("", "", "a.id", None),
        ("", "when: '{{ a.parent }}'", "a.parent", None),
        (
            "on_error: continue",
            "when: '{{ a is not failed }}'",
            "a.id",
            None,
        ),
        ("", "", "a.parent or 1", None),
        ("", "", "a.parent | default(1)", None),
    ] {
        let document = format!(
            "nodes: [{{name: a, type: newest, {first}}}, {{name: b, type: get_order, inputs: {{id: '{{{{ {id} }}}}'}}, {second}}}]"
        );
        let warnings = compile(&document, &registry).warnings().to_string();
        assert!(
            warning.map_or(warnings.is_empty(), |words| warnings.contains(words)),
            "{document}: {warnings}"
        );
    }
    let join = "nodes: [{name: a, type: newest, when: false}, {name: b, type: newest}, \
        {name: c, type: get_order, inputs: {id: '{{ a.id }}'}}]\nedges: [[b, c]]";
    assert!(
        compile(join, &registry)
            .warnings()
            .to_string()
            .contains("when `a` is skipped")
    );
}

#[tokio::test]
async fn fromjson_parses_a_text() {
    let document =
        "inputs: {text: string}\nnodes: []\noutputs: {n: '{{ (input.text | fromjson).a[1] }}'}";
    assert_eq!(
        crate::run(document, json!({"text": "{\"a\": [1, 2.5]}\n"}))
            .await
            .unwrap()
            .outputs["n"],
        2.5
    );
    for wrong in ["{a}".to_owned(), "[".repeat(100_000)] {
        assert!(
            crate::run(document, json!({"text": wrong}))
                .await
                .unwrap_err()
                .message()
                .contains("is no JSON")
        );
    }
}
