//! The statement that is locked is the one that runs, but for a condition's tests for NULL, which a call answers itself.

use proptest::prelude::*;
use proptest::strategy::ValueTree;
use proptest::test_runner::TestRunner;
use serde_json::{Value, json};
use toolwright::{Registry, ToolContext, Toolkit};
use toolwright_tests::database::{Database, Driver, SERVERS};
use toolwright_tests::folder::{Folder, Ran, run};
use toolwright_tests::properties::seeded;
use toolwright_tests::proxy::Proxy;
use toolwright_tests::toolwright;

const SCHEMA: &str = "CREATE TABLE t (id int PRIMARY KEY, name varchar(9), at time);
                      INSERT INTO t VALUES (1, 'a', '10:00'), (2, 'b', '12:00'), (3, '--', NULL);";

/// Each has a space wherever a comment can stand, and `TEXT` wherever any string can.
const STATEMENTS: [&str; 5] = [
    "SELECT id FROM t WHERE name <> TEXT AND ( :n IS NULL OR name = :n ) ORDER BY id",
    "SELECT DISTINCT :n IS NULL AS everything , id FROM t WHERE name = :n OR name = TEXT OR id = 1 ORDER BY id",
    "SELECT id FROM t WHERE name <> TEXT AND :n IS NOT NULL AND name = :n",
    "SELECT id FROM t WHERE name <> TEXT AND id NOT IN ( :ids ) AND ( :n IS NULL OR name = :n ) ORDER BY id",
    "SELECT id FROM t WHERE name <> TEXT AND ( :ids IS NULL OR id IN ( :ids ) ) ORDER BY id LIMIT :most",
];

/// A folder with these tools, and what locking it said.
fn locked(url: &str, tools: impl IntoIterator<Item = Value>) -> (Folder, Ran) {
    let tools = tools.into_iter().enumerate().map(|(index, mut tool)| {
        let keys =
            json!({"type": "sql", "name": format!("t{index}"), "description": "d", "datasource": "db"});
        tool.as_object_mut().unwrap().extend(keys.as_object().unwrap().clone());
        tool
    });
    let folder = Folder::with(&[
        (
            "tools.json",
            &json!({"tools": tools.collect::<Vec<_>>()}).to_string(),
        ),
        (
            "resources.yaml",
            "datasources: {db: {url: '${APP_DB}', lock: toolwright.lock}}",
        ),
    ]);
    let ran = run(toolwright!(folder, "tools", "lock").env("APP_DB", url));
    (folder, ran)
}

fn registry(folder: &Folder, url: &str) -> Registry {
    let registry = Registry::new();
    registry
        .register(Toolkit::load(folder.path("tools.json"), folder.path("resources.yaml")).unwrap());
    registry.register_datasource("db", url);
    registry
}

/// The results of a tool, with its optional arguments and without them.
async fn results(registry: &Registry, index: usize) -> Vec<Value> {
    let (name, mut results) = (format!("t{index}"), Vec::new());
    let schema = registry.get(&name).unwrap().input_schema();
    for mut arguments in [
        json!({"n": "b", "ids": [3], "most": 2}),
        json!({"ids": [], "most": 9}),
    ] {
        arguments
            .as_object_mut()
            .unwrap()
            .retain(|key, _| schema["properties"].get(key).is_some());
        results.push(
            registry
                .call(&name, arguments, &ToolContext::new())
                .await
                .unwrap(),
        );
    }
    results
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs PostgreSQL and MariaDB"]
async fn a_call_sends_the_text_that_was_locked() {
    for driver in SERVERS {
        let proxy = Proxy::recording(&Database::create(driver, SCHEMA).await.url).await;
        let sql = "SELECT 'from here' AS a, :n /**/ IS NULL AS b FROM t WHERE name = :n AND id not in( :ids ) \
                   AND id in (:one) AND {test} AND name = 'to here'";
        let params =
            json!({"one": "integer", "test": {"choices": {"any": "name = coalesce(:m, name)"}}});
        let (folder, ran) = locked(&proxy.url, [json!({"sql": sql, "params": params})]);
        assert_eq!(ran.code, 0, "{}", ran.stderr);
        let asked = proxy.take_sent();
        let arguments = json!({"n": "a", "ids": [1], "one": 2, "test": "any"});
        registry(&folder, &proxy.url)
            .call("t0", arguments, &ToolContext::new())
            .await
            .unwrap();
        let sent = proxy.take_sent();
        let sent = &sent[sent.find("SELECT 'from here'").unwrap()..];
        let sent = &sent[..sent.find("'to here'").unwrap()];
        assert!(asked.contains(sent), "{driver} was not asked about {sent}");
    }
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs PostgreSQL and MariaDB"]
async fn comments_strings_and_line_breaks_change_no_result() {
    let gap = prop::sample::select(vec![
        " ",
        " ",
        "\n",
        "\r\n\t",
        " /* :x IS NULL ' */ ",
        " -- AND ( '\n",
        "/**/",
    ]);
    let text = prop::sample::select(vec![
        "'-- x'",
        "'/*'",
        "'*/'",
        "':n'",
        "'it''s ('",
        "'? $1'",
        "'\n'",
    ]);
    let sprinkled = (0..STATEMENTS.len(), prop::collection::vec(gap, 40), text).prop_map(
        |(index, gaps, text)| {
            let words = STATEMENTS[index]
                .split(' ')
                .zip(gaps)
                .map(|(word, gap)| [word, gap].concat());
            (index, words.collect::<String>().replace("TEXT", text))
        },
    );
    let mut runner = TestRunner::new(ProptestConfig {
        cases: 60,
        ..seeded()
    });
    let cases: Vec<_> = (0..runner.config().cases)
        .map(|_| sprinkled.new_tree(&mut runner).unwrap().current())
        .collect();
    for driver in SERVERS {
        let database = Database::create(driver, SCHEMA).await;
        let plain = STATEMENTS.map(|sql| sql.replace("TEXT", "'z'"));
        let all = plain.iter().chain(cases.iter().map(|(_, sql)| sql));
        let (folder, ran) = locked(&database.url, all.map(|sql| json!({"sql": sql})));
        assert_eq!(ran.code, 0, "{}", ran.stderr);
        let registry = registry(&folder, &database.url);
        assert_eq!(results(&registry, 0).await[0]["rows"], json!([{"id": 2}]));
        for (at, (index, sql)) in cases.iter().enumerate() {
            assert_eq!(
                results(&registry, plain.len() + at).await,
                results(&registry, *index).await,
                "{sql}"
            );
        }
    }
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn a_default_that_a_call_would_refuse_is_a_build_error() {
    let database = Database::create(Driver::Postgres, SCHEMA).await;
    for (ty, wrong, right) in [
        ("interval", "7 days", "P7D"),
        ("time", "noon", "12:00"),
        ("bytea", "a!", "YQ=="),
    ] {
        let tool = |default| json!({"sql": format!("SELECT :a::{ty} AS a"), "params": {"a": {"default": default}}});
        let (_, ran) = locked(&database.url, [tool(wrong)]);
        assert!(
            ran.code == 1 && ran.stderr.contains("the default of `a` must be"),
            "{ran:?}"
        );
        let (folder, _) = locked(&database.url, [tool(right)]);
        assert!(results(&registry(&folder, &database.url), 0).await[0]["rows"][0]["a"].is_string());
    }
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn a_choice_can_change_what_a_statement_does_with_a_parameter() {
    let database = Database::create(Driver::Postgres, SCHEMA).await;
    let params = json!({"test": {"choices": {"absent": "IS NULL", "other": "= 'z'"}}});
    let (folder, _) = locked(
        &database.url,
        [json!({"sql": "SELECT id FROM t WHERE :n {test} OR name = :n", "params": params})],
    );
    let registry = registry(&folder, &database.url);
    for test in ["absent", "other"] {
        let found = registry
            .call("t0", json!({"n": "a", "test": test}), &ToolContext::new())
            .await
            .unwrap();
        assert_eq!(found["rows"], json!([{"id": 1}]), "{test}");
    }
}
