//! Results that fit a model's context, and what a model is told of the tools.

use serde_json::{Value, json};
use toolwright::mcp::Remote;
use toolwright::{Registry, ToolContext, Toolkit};
use toolwright_tests::folder::{Folder, run};
use toolwright_tests::server::{Reply, Server};

use crate::official::{CLIENTS, client};
use crate::peer::{Piped, STOCK, initialize};

const SCHEMA: &str = "
CREATE TABLE pages (id INTEGER PRIMARY KEY, body TEXT NOT NULL, state TEXT NOT NULL);
WITH RECURSIVE n (i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 150)
INSERT INTO pages SELECT i, printf('%.2000c', 'é'), 'open' FROM n;";

const TOOLS: &str = "
instructions: A page is a part of a book.
tools:
- {type: sql, name: read_pages, description: Some pages., datasource: db, params: {after: {type: integer, default: 0}},
   sql: 'SELECT id, body FROM pages WHERE id > :after ORDER BY id'}
- {type: sql, name: first_pages, description: The first pages., datasource: db, row_limit: 40, sql: 'SELECT id, body FROM pages'}
- {type: sql, name: list_ids, description: Ids., datasource: db, params: {shelf_state: {type: string, enum: [open, closed]}},
   sql: 'SELECT id, state FROM pages WHERE state = :shelf_state'}
- {type: sql, name: reopen, description: Cancelling a closure., datasource: db, sql: \"UPDATE pages SET state = 'open' RETURNING body\"}
- {type: http, name: fetch, description: What an API gives., url: '${API:-http://127.0.0.1:1}/{what}'}
";

fn project() -> Folder {
    let resources = "datasources: {db: {url: 'sqlite::memory:', schema: schema.sql}}";
    Folder::with(&[
        ("tools.yaml", TOOLS),
        ("resources.yaml", resources),
        ("schema.sql", SCHEMA),
    ])
}

/// The result, and the size of its text.
fn sized(result: &Value) -> (&Value, usize) {
    let text = result["content"][0]["text"].as_str().unwrap();
    assert_eq!(
        serde_json::from_str::<Value>(text).unwrap(),
        result["structuredContent"]
    );
    (&result["structuredContent"], text.len())
}

fn note(result: &Value) -> &str {
    result["note"]
        .as_str()
        .unwrap_or_else(|| panic!("{result}"))
}

#[test]
fn a_list_is_cut_at_a_whole_item_unless_its_tool_has_a_limit() {
    let folder = project();
    let mut server = Piped::initialized(folder.command(STOCK).arg("mcp"));

    let reply = server.call("read_pages", json!({}));
    let (cut, bytes) = sized(&reply);
    assert!((60_000..=65_536).contains(&bytes), "{bytes}");
    assert_eq!(
        (cut["rows"].as_array().unwrap().len(), &cut["truncated"]),
        (16, &json!(true))
    );
    assert_eq!(cut["rows"][15]["body"], "é".repeat(2000));
    assert!(
        note(cut).contains("first 16 of over 100") && note(cut).contains("`after`"),
        "{}",
        note(cut)
    );

    let whole = server.call("read_pages", json!({"after": 148}));
    assert_eq!(whole["structuredContent"].get("note"), None);
    let own_limit = server.call("first_pages", json!({}));
    assert_eq!(sized(&own_limit).0["rows"].as_array().unwrap().len(), 40);
    let by_rows = server.call("list_ids", json!({"shelf_state": "open"}));
    assert!(note(sized(&by_rows).0).contains("more rows"));
    let written = server.call("reopen", json!({}));
    assert!(note(sized(&written).0).contains("do not repeat"));

    // A node gets the whole list, and only what goes to the model is cut.
    let source = "{nodes: [{name: all, type: read_pages}], outputs: {count: '{{ all.rows | length }}', rows: '{{ all.rows }}'}}";
    let reply = server.call("flow_run", json!({"source": source}));
    let (outcome, bytes) = sized(&reply);
    assert!(
        bytes <= 65_536
            && outcome["outputs"]["count"] == 150
            && note(outcome).contains("`outputs.rows`")
    );
    let source = "{nodes: [{name: all, type: read_pages}], outputs: {all: '{{ all }}'}}";
    let reply = server.call("flow_run", json!({"source": source}));
    assert_eq!(sized(&reply).0["outputs"]["all"]["truncated"], true);

    let mut small =
        Piped::initialized(
            folder
                .command(STOCK)
                .args(["mcp", "--max-result-bytes", "500"]),
        );
    assert!(note(sized(&small.call("read_pages", json!({}))).0).contains("Even its first item"));
}

#[test]
fn an_apis_lists_are_cut_with_their_numbers_and_keys_as_they_were() {
    let item = r#"{"n":1.000000000000000000001}"#;
    let list = format!("[{}]", [item; 200].join(","));
    let api = Server::start(move |request| {
        let body = match request.path() {
            "/list" => list.clone(),
            "/text" => json!({"text": "x".repeat(5000), "tags": [1, 2]}).to_string(),
            _ => format!(r#"{{"note":"mine","a":{list},"page":{{"b":{list}}},"tags":[1,2]}}"#),
        };
        Reply::bytes("application/json", body)
    });
    let folder = project();
    let mut command = folder.command(STOCK);
    let mut server = Piped::initialized(command.env("API", api.url()).args([
        "mcp",
        "--max-result-bytes",
        "1000",
    ]));

    let reply = server.call("fetch", json!({"what": "list"}));
    let (cut, bytes) = sized(&reply);
    assert!(
        bytes <= 1000 && cut["truncated"] == true && note(cut).contains("of 200 items"),
        "{cut}"
    );
    let kept = cut["result"].as_array().unwrap().len();
    assert!(
        kept > 20
            && reply["content"][0]["text"]
                .as_str()
                .unwrap()
                .matches(item)
                .count()
                == kept
    );

    let reply = server.call("fetch", json!({"what": "object"}));
    let (cut, bytes) = sized(&reply);
    assert!(
        bytes <= 1000 && cut["note"] == "mine" && cut["tags"] == json!([1, 2]),
        "{cut}"
    );
    assert!(cut["a"][5].is_object() && cut["page"]["b"][5].is_object());
    assert!(cut["_note"].as_str().unwrap().contains("`page.b`"));

    let reply = server.call("fetch", json!({"what": "text"}));
    assert_eq!(
        sized(&reply).0,
        &json!({"text": "x".repeat(5000), "tags": [1, 2]})
    );
}

#[tokio::test]
async fn a_program_that_imports_the_tool_gets_it_uncut() {
    let folder = project();
    let tools = folder.path("tools.yaml").display().to_string();
    let remote = Remote::command(STOCK, ["mcp", "--tools", &tools]);
    let registry = Registry::new();
    registry.register(Toolkit::from_mcp(remote).await.unwrap());
    let result = registry
        .call("read_pages", json!({"after": 100}), &ToolContext::new())
        .await
        .unwrap();
    assert_eq!(result["rows"].as_array().unwrap().len(), 50);
}

#[test]
fn rows_come_as_a_table_directly_through_tool_call_and_from_the_command() {
    let folder = project();
    let empty = json!({"columns": ["id", "state"], "rows": [], "truncated": false});
    let mut server = Piped::initialized(
        folder
            .command(STOCK)
            .args(["mcp", "--rows", "table", "--search"]),
    );
    assert_eq!(
        server.call("list_ids", json!({"shelf_state": "closed"}))["structuredContent"],
        empty
    );
    let reply = server.call(
        "tool_call",
        json!({"name": "read_pages", "arguments": {"after": 1}}),
    );
    let (cut, bytes) = sized(&reply);
    assert!(
        bytes <= 65_536
            && cut["columns"] == json!(["id", "body"])
            && cut["rows"][0][0] == 2
            && note(cut).contains("`after`")
    );

    let call = [
        "tools",
        "call",
        "list_ids",
        "shelf_state=closed",
        "--rows",
        "table",
    ];
    assert_eq!(run(folder.command(STOCK).args(call)).json(), empty);
    let uncut = run(folder.command(STOCK).args(["tools", "call", "read_pages"])).json();
    assert_eq!(
        (uncut["rows"].as_array().unwrap().len(), uncut.get("note")),
        (100, None)
    );
}

#[test]
#[ignore = "needs Node and Python"]
fn the_official_clients_find_that_tables_and_cut_lists_fit_their_schemas() {
    let folder = project();
    let calls =
        json!([{"name": "read_pages"}, {"name": "list_ids", "arguments": {"shelf_state": "open"}}])
            .to_string();
    for official in CLIENTS {
        for (rows, first) in [
            ("objects", json!({"id": 1, "state": "open"})),
            ("table", json!([1, "open"])),
        ] {
            let arguments = ["auto", &calls, STOCK, "mcp", "--rows", rows];
            let results = run(client(official, &folder).args(arguments)).json()["results"].take();
            assert_eq!(
                (&results[0]["truncated"], &results[1]["rows"][0]),
                (&json!(true), &first)
            );
        }
    }
}

#[test]
fn the_files_instructions_come_first_and_search_reads_stems_and_parameters() {
    let folder = project();
    let mut server = Piped::start(folder.command(STOCK).args(["mcp", "--search"]));
    let info = server.ask(initialize("2025-06-18"));
    assert!(
        info["result"]["instructions"]
            .as_str()
            .unwrap()
            .starts_with("A page is a part of a book.\n\nThis server")
    );
    for (query, tool) in [("cancellation", "reopen"), ("shelf", "list_ids")] {
        let found = server.call("tool_search", json!({"query": query}));
        assert_eq!(found["structuredContent"]["tools"][0]["name"], tool);
    }
}

#[test]
fn the_list_of_nodes_is_the_guide_alone_or_all_about_the_names_asked() {
    let folder = project();
    let mut server = Piped::initialized(folder.command(STOCK).arg("mcp"));
    let reply = server.call("flow_list_nodes", json!({}));
    let (alone, _) = sized(&reply);
    assert!(
        alone["guide"]
            .as_str()
            .unwrap()
            .contains("`Answer`, `Approval`, `Sleep`, `TOOL`")
            && alone["nodes"] == json!([])
    );

    let reply = server.call("flow_list_nodes", json!({"names": ["list_ids", "Answer"]}));
    let (nodes, _) = sized(&reply);
    let [ids, answer] = [&nodes["nodes"][0], &nodes["nodes"][1]];
    assert_eq!(
        ids["input_schema"]["properties"]["shelf_state"]["enum"],
        json!(["open", "closed"])
    );
    assert_eq!(
        ids["output_schema"]["properties"]["rows"]["items"]["required"],
        json!(["id", "state"])
    );
    assert!(
        answer["input_schema"]["properties"]["text"].is_object() && nodes.get("guide").is_none()
    );
    let misspelt = server.call("flow_list_nodes", json!({"names": ["list_id"]}));
    assert!(
        misspelt["content"][0]["text"]
            .as_str()
            .unwrap()
            .contains("did you mean `list_ids`?")
    );
}
