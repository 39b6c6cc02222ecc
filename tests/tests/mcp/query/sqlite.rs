//! A model's SQL on SQLite.

use serde_json::json;
use toolwright::{ErrorKind, ToolContext};
use toolwright_tests::folder::Folder;

use super::{Asker, SHOP};

fn asker(more_schema: &str, keys: &str) -> Asker {
    let folder = Folder::with(&[]);
    let connection = rusqlite::Connection::open(folder.path("shop.db")).unwrap();
    connection
        .execute_batch(&format!("BEGIN; {SHOP}{more_schema}; COMMIT"))
        .unwrap();
    Asker::at("sqlite:shop.db", keys, folder)
}

#[tokio::test]
async fn it_answers_and_explains_mistakes() {
    asker("", "tables: [customers, Orders]")
        .answers_and_explains()
        .await;
}

#[tokio::test]
async fn nothing_but_one_query_runs() {
    let asker = asker("", "");
    let before = std::fs::read(asker.folder.path("shop.db")).unwrap();
    let other = asker.folder.path("other.db");
    let chain: String = (1..2500)
        .map(|n| format!(",a{n} AS(SELECT*FROM a{})", n - 1))
        .collect();
    asker
        .refuses(&[
            "DELETE FROM orders",
            "DELETE FROM orders RETURNING id",
            "WITH gone AS (SELECT 1) DELETE FROM orders",
            "WITH gone AS (DELETE FROM orders RETURNING id) SELECT * FROM gone",
            "SELECT * INTO copy FROM orders",
            "CREATE TEMP TABLE copy AS SELECT * FROM orders",
            "SELECT 1; DELETE FROM orders",
            &"SELECT 1;".repeat(7000),
            &format!("SELECT {}1{}", "(".repeat(30_000), ")".repeat(30_000)),
            &format!("WITH a0 AS(SELECT nope){chain} SELECT*FROM a2499"),
            &format!("SELECT '{}'", "x".repeat(70_000)),
            "/*! DELETE FROM orders */",
            &format!("ATTACH '{}' AS other", other.display()),
            &format!("VACUUM INTO '{}'", other.display()),
            "PRAGMA query_only = OFF",
            "PRAGMA journal_mode = WAL",
            "PRAGMA hard_heap_limit = 1",
            "SELECT 1; PRAGMA hard_heap_limit = 1",
            "SELECT * FROM pragma_database_list",
            "SELECT count(*) FROM pragma_optimize",
            "SELECT load_extension('x')",
            "SELECT fts3_tokenizer('simple')",
            "SELECT readfile('shop.db')",
            "SELECT zeroblob(1000000000)",
            "SELECT \"nope\" FROM orders",
            "COMMIT",
            "EXPLAIN SELECT 1",
        ])
        .await;
    assert_eq!(std::fs::read(asker.folder.path("shop.db")).unwrap(), before);
    assert!(!other.exists());
}

#[tokio::test]
async fn endless_recursion_is_stopped() {
    asker("", "timeout: 0.5").outlives_endless_recursion().await;
}

#[tokio::test]
async fn no_way_leads_to_a_table_that_is_not_listed() {
    let view = "CREATE VIEW staff AS SELECT name FROM salaries";
    let asker = asker(view, "tables: [orders, staff]");
    assert_eq!(asker.rows("SELECT * FROM staff").await, json!([["Ada"]]));
    let ways = [
        "SELECT count(*) FROM salaries",
        "SELECT amount FROM main.salaries",
        "WITH staff AS (SELECT amount FROM salaries) SELECT * FROM staff",
        "SELECT amount FROM (SELECT NULL AS amount) FULL JOIN salaries USING (amount)",
        "SELECT sql FROM sqlite_master",
        "SELECT sql FROM (SELECT NULL AS sql) FULL JOIN sqlite_master USING (sql)",
        "SELECT name FROM (SELECT NULL AS name) FULL JOIN dbstat USING (name)",
        "SELECT name FROM (SELECT NULL AS name) FULL JOIN pragma_table_list USING (name)",
    ];
    asker.refuses(&ways).await;
    let schema = asker.schema("").await.to_string();
    assert!(
        schema.contains("view staff(name") && !schema.contains("customers"),
        "{schema}"
    );
}

#[tokio::test]
async fn json_functions_and_full_text_search_work() {
    let notes = "CREATE VIRTUAL TABLE notes USING fts5(body); INSERT INTO notes VALUES ('red apple'), ('sea')";
    for keys in ["", "tables: [notes]"] {
        let asker = asker(notes, keys);
        let found = asker
            .rows("SELECT body FROM notes WHERE notes MATCH 'apple' ORDER BY bm25(notes)")
            .await;
        assert_eq!(found, json!([["red apple"]]));
        assert_eq!(
            asker
                .rows("SELECT sum(value) FROM json_each('[1, 2]')")
                .await,
            json!([[3]])
        );
        let schema = asker.schema("").await.to_string();
        assert!(
            schema.contains("notes(body)") && !schema.contains("notes_data"),
            "{schema}"
        );
    }
}

#[tokio::test]
async fn many_tables_are_ranked_by_words() {
    let tables: String = (0..400).map(|n| format!("CREATE TABLE log_{n} (id INTEGER PRIMARY KEY, entry TEXT, written_at TEXT, level TEXT);")).collect();
    let commented = "CREATE TABLE x9 (\n  amt INTEGER -- What was refunded\n)";
    let asker = asker(&format!("{tables}{commented}"), "");
    let first = |schema: &serde_json::Value, index: usize| {
        schema["tables"][index].as_str().unwrap().to_owned()
    };

    let found = asker.schema("totals placed").await;
    assert!(
        first(&found, 0).starts_with("orders(") && first(&found, 1).starts_with("customers("),
        "{found}"
    );
    assert_eq!(found["tables"].as_array().unwrap().len(), 2);
    assert_eq!(found["other_tables"].as_array().unwrap().len(), 402);
    assert_eq!(
        first(&asker.schema("refunds").await, 0),
        "x9(amt INTEGER null /* What was refunded */)"
    );
    assert!(first(&asker.schema("log_217").await, 0).starts_with("log_217("));
    let all = asker.schema("").await;
    assert!(all.to_string().len() < 36 << 10 && all["note"].as_str().unwrap().contains("`search`"));
}

mod compiled {
    toolwright::include_tools!("query");
}

#[tokio::test]
async fn a_compiled_tool_reads_what_other_tools_write_in_memory() {
    let cx = ToolContext::new().with_registry(&toolwright::Registry::new());
    compiled::ADD_NOTE().body("kept").call(&cx).await.unwrap();
    let answer = compiled::ASK_NOTES()
        .sql("SELECT body, 9007199254740993 FROM notes")
        .call(&cx)
        .await
        .unwrap();
    assert_eq!(
        answer.rows,
        [[json!("kept"), json!(9_007_199_254_740_993_i64)]]
    );
    let schema = compiled::ASK_NOTES_SCHEMA().call(&cx).await.unwrap();
    assert_eq!(
        schema.tables,
        ["notes(body TEXT) /* What people jot down */"]
    );
    let write = compiled::ASK_NOTES()
        .sql("DELETE FROM notes")
        .call(&cx)
        .await;
    assert_eq!(write.unwrap_err().kind(), ErrorKind::Denied);
}
