//! Hover, definitions and symbols.

use serde_json::{Value, json};
use toolwright_tests::editor::Editor;

use crate::{FLOW, RESOURCES, TOOLS, editor_in, hover, shop, with_node, with_sql, with_tool};

const FLOW_FILE: &str = "flows/report.yaml";

fn says(text: &str) -> String {
    with_node(&format!("type: Answer\ninputs: {{text: '{text}'}}"))
}

#[test]
fn hover_tells_what_a_name_means() {
    let folder = shop();
    let mut editor = editor_in(&folder);
    let in_tools = [
        (
            TOOLS.replace("datasource", "data‸source"),
            "The name of an entry of `datasources`.",
        ),
        (
            with_sql("SELECT u.em‸ail FROM users u"),
            "`email`: TEXT, NOT NULL\n\nWhere we write to.",
        ),
        (
            with_sql("SELECT ‸NOTE FROM orders"),
            "`note`: TEXT, can be NULL\n\nWhat the buyer wrote.",
        ),
        (
            with_sql("SELECT m‸ FROM (SELECT email AS m FROM users)"),
            "`m`: TEXT, NOT NULL\n\nWhere we write to.",
        ),
        (
            with_sql("SELECT id FROM us‸ers"),
            "People who have an account.\n\n- `id`: INTEGER, NOT NULL\n- `email`: TEXT, NOT NULL",
        ),
        (
            TOOLS.replace(":user_id", ":user‸_id"),
            "`user_id`: an integer",
        ),
        (
            TOOLS.replace("getParcel", "get‸Parcel"),
            "`getParcel`: GET /parcels/{order}\n\nWhere an order's parcel is",
        ),
        (
            format!("{TOOLS}    only: [order, lang‸uage]"),
            "`language`: a string; optional; in the query\n\nOf the place's name",
        ),
        (with_sql("SEL‸ECT 1"), ""),
        (with_sql("SELECT ema‸il(id) FROM users"), ""),
        (
            with_sql("SELECT id AS email FROM users ORDER BY em‸ail"),
            "`email`: INTEGER, NOT NULL",
        ),
        (with_sql("SELECT \"other em‸ail\" FROM users"), ""),
    ];
    for (text, expected) in in_tools {
        assert_eq!(hover(&mut editor, "tools.yaml", &text), expected, "{text}");
    }
    let in_flow = [
        (
            says("{{ orders.rows[0].sta‸tus }}"),
            "`status`: a string, or null",
        ),
        (
            says("{{ orders.ro‸ws }}"),
            "`rows`: an array (each item an object)\n\n- `id`: an integer\n- `status`: a string\n- `note`: a string, or null",
        ),
        (says("{{ orders.rows | len‸gth }}"), "an integer"),
        (says("{{ input.user ‸> 1 }}"), "a boolean"),
        (
            says("{{ wa‸it is failed }}") + "  - {name: wait, type: Sleep}",
            "`wait`: an object",
        ),
    ];
    editor.set("tools.yaml", TOOLS);
    for (text, expected) in in_flow {
        assert_eq!(hover(&mut editor, FLOW_FILE, &text), expected, "{text}");
    }
}

#[test]
fn hover_gives_a_tool_s_rust_signature_and_row() {
    let expected = "\
```rust
pub fn LIST_ORDERS() -> ListOrdersCall;

pub struct ListOrders {
    pub user_id: i64,
}

impl ListOrders {
    pub fn call(self, cx: &ToolContext) -> Call<'_, toolwright::Rows<ListOrdersRow>>;
}

pub struct ListOrdersRow {
    pub id: i64,
    pub status: String,
    pub note: Option<String>,
}
```

Orders of one user";
    let folder = shop();
    let mut editor = editor_in(&folder);
    assert_eq!(
        hover(&mut editor, "tools.yaml", &TOOLS.replace("list_", "list‸_")),
        expected
    );
    assert_eq!(
        hover(&mut editor, FLOW_FILE, &FLOW.replace("list_", "list‸_")),
        expected
    );
}

/// `file:line text`, with lines from 1.
fn definition(editor: &mut Editor, name: &str, marked: &str) -> String {
    let found = editor.ask("definition", name, marked);
    let Some(uri) = found["uri"].as_str() else {
        return String::new();
    };
    let (file, line) = (
        editor.name(uri),
        found["range"]["start"]["line"].as_u64().unwrap() + 1,
    );
    format!("{file}:{line} {}", editor.text_at(&file, &found["range"]))
}

#[test]
fn a_name_leads_to_its_definition() {
    let folder = shop();
    let mut editor = editor_in(&folder);
    let cases = [
        (
            "tools.yaml",
            with_sql("SELECT u.i‸d FROM orders o, users u"),
            "migrations/1_start.sql:3 id",
        ),
        (
            "tools.yaml",
            with_sql("SELECT o.i‸d FROM orders o, users u"),
            "migrations/1_start.sql:7 id",
        ),
        (
            "tools.yaml",
            with_sql("SELECT sta‸tus FROM orders"),
            "migrations/2_notes.sql:1 status",
        ),
        (
            "tools.yaml",
            with_sql("SELECT note‸ FROM orders"),
            "migrations/2_notes.sql:2 note",
        ),
        (
            "tools.yaml",
            with_sql("SELECT 1 FROM ‸orders"),
            "migrations/1_start.sql:6 orders",
        ),
        ("tools.yaml", with_sql("SELECT not‸hing FROM orders"), ""),
        (
            "tools.yaml",
            with_sql("SELECT :o‸ne AS a\nparams: {one: string}"),
            "tools.yaml:17 one",
        ),
        (
            "tools.yaml",
            with_tool("vector", "store: he‸lp"),
            "resources.yaml:9 help",
        ),
        (
            "tools.yaml",
            TOOLS.replace("shop", "sh‸op"),
            "resources.yaml:2 shop",
        ),
        (
            "tools.yaml",
            TOOLS.replace("carrier", "car‸rier"),
            "resources.yaml:4 carrier",
        ),
        (
            "tools.yaml",
            TOOLS.replace("getParcel", "get‸Parcel"),
            "carrier.yaml:6 operationId",
        ),
        (
            "resources.yaml",
            RESOURCES.replace("g: embedder", "g: em‸bedder"),
            "resources.yaml:7 embedder",
        ),
        (
            "resources.yaml",
            RESOURCES.replace("carrier.yaml", "carrier.‸yaml"),
            "carrier.yaml:1 ",
        ),
        (
            FLOW_FILE,
            FLOW.replace("list_", "list‸_"),
            "tools.yaml:4 list_orders",
        ),
        (
            FLOW_FILE,
            with_node("type: TOOL\ninputs: {action: tr‸ack}"),
            "tools.yaml:9 track",
        ),
        (
            FLOW_FILE,
            says("{{ ord‸ers.rows }}"),
            "flows/report.yaml:5 orders",
        ),
        (
            FLOW_FILE,
            "{outputs: {a: '{{ ‸b.text }}'}, nodes: [{name: b, type: Answer}]}".into(),
            "flows/report.yaml:1 b",
        ),
    ];
    for (name, text, expected) in cases {
        assert_eq!(definition(&mut editor, name, &text), expected, "{text}");
    }
}

#[test]
fn the_symbols_of_a_file_are_its_tools_nodes_or_resources_even_while_one_is_half_typed() {
    let folder = shop();
    let mut editor = editor_in(&folder);
    let mut symbols = |name: &str, text: &str| {
        editor.set(name, text);
        let found = editor.request(
            "textDocument/documentSymbol",
            json!({"textDocument": {"uri": editor.uri(name)}}),
        );
        let shown = |symbol: &Value| {
            let lines =
                ["start", "end"].map(|end| symbol["range"][end]["line"].as_u64().unwrap() + 1);
            let (name, detail) = (
                editor.text_at(name, &symbol["selectionRange"]),
                &symbol["detail"],
            );
            format!(
                "{name} {detail} {lines:?} {}",
                symbol["children"][0]["name"]
            )
        };
        found
            .as_array()
            .unwrap()
            .iter()
            .map(shown)
            .collect::<Vec<_>>()
    };
    assert_eq!(
        symbols(
            "tools.yaml",
            &with_tool("sql", "tags: [a,\nsteps:\n  - name: first")
        ),
        [
            r#"list_orders "sql" [3, 7] null"#,
            r#"track "http" [8, 11] null"#,
            r#"new "sql" [12, 17] "first""#,
        ]
    );
    assert_eq!(
        symbols(FLOW_FILE, FLOW),
        [r#"orders "list_orders" [5, 7] null"#]
    );
    assert_eq!(
        symbols("resources.yaml", RESOURCES)[0],
        r#"shop "datasources" [2, 2] null"#
    );
}
