//! An MCP server has rows written as JSON while they come. It must give just what a call by name does.

use serde_json::{Value, json};
use toolwright::mcp::Server;
use toolwright::server::HttpOptions;
use toolwright_tests::client::http_client;
use toolwright_tests::database::Driver;

use crate::subject::{Reach, Subject, on};

on!(all: a_server_gives_the_rows_of_a_call_by_name, a_server_has_the_limit_on_bytes_of_a_call_by_name);

const SCHEMA: &str = r#"
    CREATE TABLE t (id INTEGER NOT NULL, words TEXT, price DECIMAL(8, 2), share DOUBLE PRECISION, doc JSON);
    INSERT INTO t VALUES (1, 'a "b", 城市,', 1.50, 0.1, '{"a": [1, null]}'), (2, NULL, NULL, NULL, NULL), (3, '', -7, 1e300, '[]');"#;
const ROWS: &str = "SELECT id, words, price, share, doc FROM t WHERE id >= :least ORDER BY id";

/// The `result` with which a server of the subject's tools answers a call.
pub async fn served(db: &Subject, name: &str, arguments: &Value) -> Value {
    let listener = HttpOptions::new()
        .bind_until("0", std::future::pending())
        .await
        .unwrap();
    let url = format!("http://{}/mcp", listener.address());
    let server = tokio::spawn(Server::new(&db.registry).serve_http(listener));
    let call = json!({"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": {"name": name, "arguments": arguments}});
    let mut reply: Value = http_client()
        .post(url)
        .json(&call)
        .send()
        .await
        .unwrap()
        .json()
        .await
        .unwrap();
    server.abort();
    reply["result"].take()
}

async fn a_server_gives_the_rows_of_a_call_by_name(driver: Driver, reach: Reach) {
    let db = Subject::new(driver, reach, 1, SCHEMA).await;
    let least = "params: {least: integer}";
    // One text under two limits, on one connection.
    db.locked_tool("whole", ROWS, least).locked_tool(
        "cut",
        ROWS,
        &format!("{least}, row_limit: 2"),
    );
    for (name, least, rows, is_cut) in [
        ("cut", 1, 2, true),
        ("whole", 1, 3, false),
        ("cut", 2, 2, false),
        ("whole", 4, 0, false),
    ] {
        let arguments = json!({"least": least});
        let (result, mut by_name) = (
            served(&db, name, &arguments).await,
            db.call(name, arguments).await,
        );
        assert_eq!(
            (
                by_name["rows"].as_array().unwrap().len(),
                &by_name["truncated"]
            ),
            (rows, &json!(is_cut))
        );
        if is_cut {
            by_name["note"] = "There are more rows than these. For the rest, ask for less or for another part with `least`, or call it in `flow_run`, and filter or slice its result there.".into();
        }
        assert_eq!(result["structuredContent"], by_name);
        assert_eq!(result["content"][0]["text"], by_name.to_string());
    }
}

async fn a_server_has_the_limit_on_bytes_of_a_call_by_name(driver: Driver, reach: Reach) {
    let (db, all) = (
        Subject::new(driver, reach, 1, SCHEMA).await,
        json!({"least": 1}),
    );
    db.locked_tool("whole", ROWS, "params: {least: integer}");
    let bytes = db.call("whole", all.clone()).await["rows"]
        .to_string()
        .len();
    for (limit, is_refused) in [(bytes - 1, false), (bytes - 2, true), (20, true)] {
        db.set_result_bytes(limit);
        assert_eq!(
            db.try_call("whole", all.clone()).await.is_err(),
            is_refused,
            "{limit}"
        );
        let text = served(&db, "whole", &all).await["content"][0]["text"].take();
        assert_eq!(
            text.as_str().unwrap().contains("larger than the limit"),
            is_refused,
            "{limit}: {text}"
        );
    }
}
