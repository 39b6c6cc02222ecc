//! The numbers in a JSON value stay as they are written.

use std::io::Write;
use std::process::Stdio;

use serde_json::{Value, json};
use toolwright::mcp::Server;
use toolwright::server::HttpOptions;
use toolwright::{Hook, ReActAgent, ToolContext};
use toolwright_tests::client::http_client;
use toolwright_tests::database::Driver;
use toolwright_tests::folder::{Folder, run};
use toolwright_tests::scripted_model::{ScriptedModel, Turn, last_text};
use toolwright_tests::toolwright;

use crate::subject::{Check, Reach, Subject, on};

on!(all:
    a_step_stores_what_another_has_read,
    a_client_gets_and_gives_them_unchanged,
    a_tree_has_the_nearest_number_and_a_decimal_every_digit,
);

pub const NUMBERS: &str = "[12345678901234567890.123456789,123456789012345678901234567890,1.10,7]";

/// Row 1 has the numbers, row 2 is empty, and row 3 has them in a value that is too large for a tree.
pub fn schema(driver: Driver) -> String {
    let (ty, filler) = (
        if driver == Driver::Postgres {
            "JSONB"
        } else {
            "JSON"
        },
        "x".repeat(20_000),
    );
    format!(
        r#"CREATE TABLE docs (id INTEGER PRIMARY KEY, doc {ty} NOT NULL);
        INSERT INTO docs VALUES (1, '{{"n": {NUMBERS}}}'), (2, '{{}}'), (3, '{{"n": {NUMBERS}, "more": "{filler}"}}');"#
    )
}

/// Whether row 2 has the numbers, as the database itself writes it. It is emptied again.
pub async fn has_arrived(db: &Subject) -> bool {
    let text = db.pick(["CAST(doc AS TEXT)", "doc::text", "concat(doc, '')"]);
    let stored = db
        .value(&format!("SELECT {text} AS stored FROM docs WHERE id = 2"))
        .await;
    db.tool("empty", "UPDATE docs SET doc = '{}' WHERE id = 2", "")
        .call("empty", Value::Null)
        .await;
    stored.as_str().unwrap().replace(' ', "").contains(NUMBERS)
}

async fn a_step_stores_what_another_has_read(driver: Driver, reach: Reach) {
    let db = Subject::new(driver, reach, 1, &schema(driver)).await;
    for (check, columns) in [
        (Check::Lock, ""),
        (Check::Lock, "columns: {doc: object}"),
        (Check::Lock, "columns: {doc: {properties: {n: array}}}"),
        (Check::None, ""),
    ] {
        let steps = format!(
            "params: {{id: integer}}, steps: [
                {{name: old, sql: 'SELECT doc FROM docs WHERE id = :id', returns: one, {columns}}},
                {{sql: 'UPDATE docs SET doc = :old.doc WHERE id = 2'}}]"
        );
        db.checked_by(check, "copy", &steps);
        for id in [1, 3] {
            db.call("copy", json!({"id": id})).await;
            assert!(has_arrived(&db).await, "{check:?} {columns} {id}");
        }
    }
}

pub fn call_of(tool: &str, arguments: &str) -> String {
    format!(
        r#"{{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{{"name":"{tool}","arguments":{arguments}}}}}"#
    )
}

struct Audit;

impl Hook for Audit {}

async fn a_client_gets_and_gives_them_unchanged(driver: Driver, reach: Reach) {
    let db = Subject::new(driver, reach, 1, &schema(driver)).await;
    db.locked_tool("many", "SELECT doc FROM docs WHERE id = 1", "")
        .locked_tool("large", "SELECT doc FROM docs WHERE id = 3", "returns: one")
        .locked_tool(
            "put",
            "UPDATE docs SET doc = :doc WHERE id = 2",
            "params: {doc: object}",
        )
        .tool("plain", "SELECT doc FROM docs WHERE id = 1", "");
    for has_hook in [false, true] {
        if has_hook {
            db.registry.add_hook(Audit);
        }
        let listener = HttpOptions::new()
            .bind_until("0", std::future::pending())
            .await
            .unwrap();
        let url = format!("http://{}/mcp", listener.address());
        let server = tokio::spawn(Server::new(&db.registry).serve_http(listener));
        let post = async |body: String| {
            let request = http_client()
                .post(&url)
                .header("content-type", "application/json");
            request
                .body(body)
                .send()
                .await
                .unwrap()
                .text()
                .await
                .unwrap()
        };
        for tool in ["many", "large", "plain"] {
            // Once as text, and once as structured content.
            assert_eq!(
                post(call_of(tool, "{}")).await.matches(NUMBERS).count(),
                2,
                "{tool}"
            );
        }
        post(call_of("put", &format!(r#"{{"doc": {{"n": {NUMBERS}}}}}"#))).await;
        assert!(has_arrived(&db).await);
        server.abort();
    }

    let model = ScriptedModel::answering(|at, body| {
        if at == 0 {
            Turn::call("many", json!({}))
        } else {
            Turn::say(last_text(body))
        }
    });
    let run = ReActAgent::new_in(model.client(), &db.registry)
        .run("What is there?", &ToolContext::new())
        .await;
    assert!(run.unwrap().answer.contains(NUMBERS));

    // Models often send an object as a string.
    db.call("put", json!({"doc": format!(r#"{{"n": {NUMBERS}}}"#)}))
        .await;
    assert!(has_arrived(&db).await);
}

async fn a_tree_has_the_nearest_number_and_a_decimal_every_digit(driver: Driver, reach: Reach) {
    let db = Subject::new(driver, reach, 1, &schema(driver)).await;
    let nearest: Value = serde_json::from_str(NUMBERS).unwrap();
    for id in [1, 3] {
        let sql = format!("SELECT doc FROM docs WHERE id = {id}");
        db.locked_tool("get", &sql, "returns: one");
        assert_eq!(db.call("get", Value::Null).await["doc"]["n"], nearest);
        db.locked_tool(
            "get",
            &sql,
            "returns: one, columns: {doc: {properties: {n: {items: {format: decimal}}}}}",
        );
        let digits = json!([
            "12345678901234567890.123456789",
            "123456789012345678901234567890",
            "1.1",
            "7"
        ]);
        assert_eq!(db.call("get", Value::Null).await["doc"]["n"], digits);
    }
}

#[test]
fn the_command_keeps_them_in_a_call_and_on_standard_output() {
    let tools = "tools: [{type: sql, name: put, description: x, datasource: db, returns: one,
        sql: 'UPDATE docs SET doc = :doc WHERE id = 2 RETURNING doc', params: {doc: array}}]";
    let folder = Folder::with(&[
        ("tools.yaml", tools),
        ("schema.sql", &schema(Driver::Sqlite)),
        (
            "resources.yaml",
            "datasources: {db: {url: 'sqlite::memory:', schema: schema.sql}}",
        ),
    ]);
    let arguments = format!(r#"{{"doc": {NUMBERS}}}"#);
    for given in [
        &["--args", &arguments][..],
        &["--args", r#"{"doc": []}"#, &format!("doc={NUMBERS}")],
    ] {
        let called = run(toolwright!(folder, "tools", "call", "put").args(given));
        assert_eq!(
            called.stdout.replace([' ', '\n'], ""),
            format!(r#"{{"doc":{NUMBERS}}}"#),
            "{called:?}"
        );
    }

    let mut server = toolwright!(folder, "mcp")
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .spawn()
        .unwrap();
    let hello = json!({"jsonrpc": "2.0", "id": 0, "method": "initialize", "params": {
        "protocolVersion": "2025-11-25", "capabilities": {}, "clientInfo": {"name": "test", "version": "1"}}});
    writeln!(
        server.stdin.take().unwrap(),
        "{hello}\n{}",
        call_of("put", &arguments)
    )
    .unwrap();
    let replies = String::from_utf8(server.wait_with_output().unwrap().stdout).unwrap();
    assert_eq!(replies.matches(NUMBERS).count(), 2, "{replies}");
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn a_json_value_that_is_no_object_is_stored_as_it_was_read() {
    let schema = r#"CREATE TABLE docs (id int PRIMARY KEY, doc jsonb, copy jsonb);
        INSERT INTO docs VALUES (1, 'null', '0'), (2, NULL, '0'), (3, '"12"', '0'), (4, '"[1]"', '0'), (5, '1.10', '0'), (6, 'true', '0')"#;
    let column = ("doc", ":old.doc");
    for (check, (read, written)) in [
        (Check::Lock, column),
        (Check::None, column),
        (Check::Lock, ("docs AS whole", "(:old.whole::docs).doc")),
    ] {
        let db = Subject::new(Driver::Postgres, Reach::Url, 1, schema).await;
        let steps = format!(
            "params: {{id: integer}}, steps: [
                {{name: old, sql: 'SELECT {read} FROM docs WHERE id = :id', returns: one}},
                {{sql: 'UPDATE docs SET copy = {written} WHERE id = :id'}}]"
        );
        db.checked_by(check, "copy", &steps);
        for id in 1..=6 {
            db.call("copy", json!({"id": id})).await;
        }
        let wrong = db
            .value(
                "SELECT array_agg(id) AS ids FROM docs WHERE copy::text IS DISTINCT FROM doc::text",
            )
            .await;
        assert_eq!(wrong, Value::Null, "{check:?} {read}");
    }
}

#[tokio::test]
async fn an_unchecked_step_passes_bytes_on_as_bytes() {
    let db = Subject::new(
        Driver::Sqlite,
        Reach::Url,
        1,
        "CREATE TABLE files (data BLOB)",
    )
    .await;
    let steps = r#"steps: [{name: old, sql: "SELECT x'00ff' AS data", returns: one}, {sql: 'INSERT INTO files VALUES (:old.data)'}]"#;
    db.checked_by(Check::None, "copy", steps)
        .call("copy", Value::Null)
        .await;
    assert_eq!(
        db.value("SELECT hex(data) AS stored FROM files").await,
        "00FF"
    );
}
