//! `--search`.

use serde_json::{Value, json};
use toolwright_tests::folder::Folder;

use crate::peer::{Piped, STOCK};

pub fn entry(name: &str, description: &str) -> String {
    format!(
        "- {{type: sql, name: {name}, description: {description}, datasource: db, returns: one, sql: SELECT '{name}' AS name}}\n"
    )
}

pub fn project(entries: &str) -> Folder {
    let resources = "datasources: {db: {url: 'sqlite::memory:'}}";
    Folder::with(&[
        ("tools.yaml", &format!("tools:\n{entries}")),
        ("resources.yaml", resources),
    ])
}

#[test]
fn a_thousand_tools_are_found_by_their_words() {
    let filler: String = (0..1000)
        .map(|n| entry(&format!("get_report_{n}"), "Gets a report of orders."))
        .collect();
    let folder = project(
        &(filler
            + &entry("refundOrder", "Pays the money back.")
            + &entry("list_cities", "Lists towns.")),
    );
    let mut server = Piped::initialized(folder.command(STOCK).args(["mcp", "--search"]));
    let names = server.names();
    assert_eq!(names[..2], ["tool_search", "tool_call"]);
    assert!(names[2..].iter().all(|name| name.starts_with("flow_")));
    for (query, best) in [
        ("refunding orders", json!("refundOrder")),
        ("city", json!("list_cities")),
        ("zebra", Value::Null),
    ] {
        assert_eq!(
            server.call("tool_search", json!({"query": query}))["structuredContent"]["tools"][0]["name"],
            best
        );
    }
    let called = server.call("tool_call", json!({"name": "list_cities"}));
    assert_eq!(called["structuredContent"], json!({"name": "list_cities"}));

    let (_, stderr) = Piped::initialized(folder.command(STOCK).arg("mcp")).finish();
    assert!(
        stderr.contains("128") && stderr.contains("--search"),
        "{stderr}"
    );
}
