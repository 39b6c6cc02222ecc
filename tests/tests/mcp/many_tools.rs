//! `--search` and `--watch`.

use serde_json::{Value, json};
use toolwright_tests::folder::Folder;

use crate::peer::{Piped, STOCK};

fn entry(name: &str, description: &str) -> String {
    format!(
        "- {{type: sql, name: {name}, description: {description}, datasource: db, returns: one, sql: SELECT '{name}' AS name}}\n"
    )
}

fn project(entries: &str) -> Folder {
    let resources = "datasources: {db: {url: 'sqlite::memory:'}}";
    Folder::with(&[("tools.yaml", &format!("tools:\n{entries}")), ("resources.yaml", resources)])
}

#[test]
fn a_thousand_tools_are_found_by_their_words() {
    let filler: String =
        (0..1000).map(|n| entry(&format!("get_report_{n}"), "Gets a report of orders.")).collect();
    let folder = project(
        &(filler + &entry("refundOrder", "Pays the money back.") + &entry("list_cities", "Lists towns.")),
    );
    let mut server = Piped::initialized(folder.command(STOCK).args(["mcp", "--search"]));
    let names = server.names();
    assert_eq!(names[..2], ["tool_search", "tool_call"]);
    assert!(names[2..].iter().all(|name| name.starts_with("flow_")));
    for (query, best) in
        [("refunding orders", json!("refundOrder")), ("city", json!("list_cities")), ("zebra", Value::Null)]
    {
        assert_eq!(
            server.call("tool_search", json!({"query": query}))["structuredContent"]["tools"][0]["name"],
            best
        );
    }
    let called = server.call("tool_call", json!({"name": "list_cities"}));
    assert_eq!(called["structuredContent"], json!({"name": "list_cities"}));

    let (_, stderr) = Piped::initialized(folder.command(STOCK).arg("mcp")).finish();
    assert!(stderr.contains("128") && stderr.contains("--search"), "{stderr}");
}

#[test]
fn an_edit_changes_the_list_unless_it_is_wrong() {
    let folder = project(&entry("first", "d"));
    let mut server = Piped::initialized(folder.command(STOCK).args(["mcp", "--watch", "--no-flows"]));
    folder.write("tools.yaml", format!("tools:\n{}", entry("second", "d").replace("SELECT", "SELEKT")));
    server.wait_for_log("tools.yaml:2");
    assert_eq!(server.names(), ["first"]);
    folder.write("tools.yaml", format!("tools:\n{}", entry("second", "d")));
    assert_eq!(server.receive()["method"], "notifications/tools/list_changed");
    assert_eq!(server.names(), ["second"]);
    assert_eq!(server.call("second", json!({}))["structuredContent"]["name"], "second");
}

#[test]
fn an_edit_keeps_what_is_in_memory_and_a_missing_file_is_waited_for() {
    let add =
        "tools:\n- {type: sql, name: add, description: d, datasource: db, sql: INSERT INTO t VALUES (1)}\n";
    let folder = Folder::with(&[
        ("tools.yaml", add),
        ("resources.yaml", "datasources: {db: {url: 'sqlite::memory:', schema: schema.sql}}"),
        ("schema.sql", "CREATE TABLE t (n INTEGER);"),
    ]);
    let mut server = Piped::initialized(folder.command(STOCK).args(["mcp", "--watch"]));
    server.call("add", json!({}));
    folder.write("tools.yaml", "");
    server.wait_for_log("stay as they were");
    folder.write(
        "tools.yaml",
        format!("{add}- {{type: sql, name: all, description: d, datasource: db, sql_file: all.sql}}"),
    );
    server.wait_for_log("all.sql");
    folder.write("all.sql", "SELECT n FROM t");
    assert_eq!(server.receive()["method"], "notifications/tools/list_changed");
    assert_eq!(server.call("all", json!({}))["structuredContent"]["rows"], json!([{"n": 1}]));
}
