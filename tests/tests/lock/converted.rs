//! The types that PostgreSQL converts for us, and parameters whose declared type it is told.

use serde_json::{Value, json};
use toolwright_plan::Kind;
use toolwright_tests::database::{Database, Driver};
use toolwright_tests::folder::{Folder, Ran, run};

use crate::{RESOURCES, built_in, lock, migrated, project, tools, tools_of};

const TYPES: &str = "
    CREATE EXTENSION vector; CREATE EXTENSION hstore; CREATE EXTENSION ltree;
    CREATE TYPE mood AS ENUM ('sad', 'ok');
    CREATE DOMAIN age AS int;
    CREATE TYPE spot AS (x numeric, host inet);
    CREATE TYPE visit AS (\"Who\" text, age age, mood mood, at timestamptz, took interval, raw bytea, doc jsonb,
                          tags text[], spot spot, trail spot[], extra hstore, ok boolean);";

fn call(folder: &Folder, database: &Database, tool: &str, arguments: Value) -> Ran {
    run(
        tools(folder, &["call", tool, "--args", &arguments.to_string()])
            .env("APP_DB", &database.url),
    )
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn each_type_comes_back_as_it_was_stored_with_no_cast() {
    let awkward = r#"a "b", (c) \ {d} => NULL"#;
    let visit = json!({
        "Who": awkward, "age": 7, "mood": "ok", "at": "2024-01-31T13:30:00Z", "took": "P1DT2H", "raw": "AP8=",
        "doc": {"a": [awkward]}, "tags": [awkward, null, ""], "spot": {"x": "0.10000000000000000000001", "host": "::1"},
        "trail": [{"x": null, "host": null}, null], "extra": {"a": awkward}, "ok": false
    });
    let cases = [
        ("vector(3)", json!([0.1, -2.0, 3e-7])),
        ("halfvec(2)", json!([0.5, 2.0])),
        ("inet", json!("192.0.2.1")),
        ("inet[]", json!(["192.0.2.1", "192.0.2.1/24"])),
        ("cidr", json!("192.0.2.0/24")),
        ("macaddr", json!("08:00:2b:01:02:03")),
        ("ltree", json!("a.b")),
        ("bit(4)", json!("1011")),
        ("varbit", json!("101")),
        ("hstore", json!({awkward: awkward, "none": null})),
        ("int4range", json!("[1,5)")),
        ("datemultirange", json!("{[2024-01-01,2024-02-01)}")),
        ("int4multirange[]", json!(["{[1,2),[4,5)}"])),
        ("point", json!("(1,2)")),
        ("tsvector", json!("'a' 'b'")),
        ("visit", visit.clone()),
        ("visit[]", json!([visit])),
    ];
    let each =
        |text: &dyn Fn(usize) -> String| (0..cases.len()).map(text).collect::<Vec<_>>().join(", ");
    let schema = format!(
        "{TYPES} CREATE TABLE t ({})",
        each(&|n| format!("c{n} {}", cases[n].0))
    );
    let insert = format!(
        "INSERT INTO t VALUES ({}) RETURNING *",
        each(&|n| format!(":c{n}"))
    );
    let statements = [
        &insert,
        "SELECT * FROM t WHERE c2 IN (:hosts) ORDER BY c0 <-> :near",
        "WITH gone AS (DELETE FROM t WHERE c11 @> :days::datemultirange RETURNING c2) SELECT * FROM gone",
    ];
    let row: Value = cases
        .iter()
        .enumerate()
        .map(|(n, (_, value))| (format!("c{n}"), value.clone()))
        .collect();
    let nulls: Value = (0..cases.len())
        .map(|n| (format!("c{n}"), Value::Null))
        .collect();

    let (by_url, by_schema) = (
        project(&statements),
        migrated("postgresql", &schema, &statements),
    );
    for folder in [&by_url, &by_schema] {
        let database = Database::create(Driver::Postgres, &schema).await;
        let locked = run(tools(folder, &["lock"]).env("APP_DB", &database.url));
        assert_eq!(locked.code, 0, "{}", locked.stderr);
        for stored in [&row, &nulls] {
            assert_eq!(
                call(folder, &database, "t0", stored.clone()).json()["rows"],
                json!([stored])
            );
        }
        let found = call(
            folder,
            &database,
            "t1",
            json!({"hosts": ["192.0.2.1", "::2"], "near": [1, 2, 3]}),
        );
        assert_eq!(found.json()["rows"], json!([row]));
        let gone = call(
            folder,
            &database,
            "t2",
            json!({"days": "{[2024-01-05,2024-01-06)}"}),
        );
        assert_eq!(gone.json()["rows"], json!([{"c2": "192.0.2.1"}]));
        let refused = call(
            folder,
            &database,
            "t1",
            json!({"hosts": ["1'); --"], "near": [1, 2, 3]}),
        );
        assert!(
            refused
                .stderr
                .contains("invalid input syntax for type inet"),
            "{}",
            refused.stderr
        );
    }
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn a_multirange_does_not_hide_another_tool_s_typo() {
    let database = Database::create(
        Driver::Postgres,
        "CREATE TABLE rooms (id int, booked datemultirange)",
    )
    .await;
    let folder = project(&["SELECT id, booked FROM rooms", "SELECT idd FROM rooms"]);
    let Ran { stderr, .. } = lock(&folder, &database, &[]);
    assert!(
        stderr.contains("found 1 error") && stderr.contains("tools.yaml:3:"),
        "{stderr}"
    );
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn a_composite_is_compared_as_its_column_s_type_and_a_merge_is_no_insert() {
    let schema = "CREATE TYPE addr AS (town text, zip int); CREATE TABLE t (id int, a addr);
        INSERT INTO t VALUES (1, ('Oslo', 150)), (2, ('Bern', 3000))";
    let database = Database::create(Driver::Postgres, schema).await;
    let folder = project(&[
        "SELECT id FROM t WHERE a = :a",
        "SELECT id FROM t WHERE a IN (:all)",
        "MERGE INTO t USING (SELECT 3 AS k) s ON id = k WHEN NOT MATCHED THEN INSERT VALUES (3, NULL)",
    ]);
    let locked = lock(&folder, &database, &[]);
    assert_eq!(locked.code, 0, "{}", locked.stderr);
    let bern = json!({"town": "Bern", "zip": 3000});
    for (tool, arguments) in [("t0", json!({"a": bern})), ("t1", json!({"all": [bern]}))] {
        assert_eq!(
            call(&folder, &database, tool, arguments).json()["rows"],
            json!([{"id": 2}])
        );
    }
}

fn declaring(sql: &str, params: &str) -> Folder {
    let tools = tools_of(&[sql]).replace("}\n", &format!(", params: {params}}}\n"));
    Folder::with(&[("tools.yaml", &tools), ("resources.yaml", RESOURCES)])
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn a_declared_type_reaches_the_server() {
    let schema = "CREATE TABLE t (n smallint NOT NULL, day date, name text); INSERT INTO t VALUES (3, '2024-01-31', 'ab')";
    let database = Database::create(Driver::Postgres, schema).await;
    let cases = [
        (
            "SELECT day - :a AS x FROM t",
            "{a: integer}",
            json!({"a": 1}),
            json!("2024-01-30"),
        ),
        (
            "SELECT name AS x FROM t WHERE day > day - :a",
            "{a: integer}",
            json!({"a": 1}),
            json!("ab"),
        ),
        (
            "SELECT concat(:a, name, :b) AS x FROM t",
            "{a: string, b: integer}",
            json!({"a": "<", "b": 2}),
            json!("<ab2"),
        ),
        (
            "SELECT n * :a AS x FROM t",
            "{a: number}",
            json!({"a": 0.5}),
            json!(1.5),
        ),
        (
            "SELECT :a + :b AS x",
            "{a: integer, b: integer}",
            json!({"a": 5_000_000_000_i64, "b": 1}),
            json!(5_000_000_001_i64),
        ),
        (
            "SELECT sum(u)::int AS x FROM unnest(:a) u",
            "{a: {items: integer}}",
            json!({"a": [1, 2]}),
            json!(3),
        ),
        (
            "SELECT :a AS x",
            "{a: boolean}",
            json!({"a": true}),
            json!(true),
        ),
    ];
    for (sql, params, arguments, expected) in cases {
        let folder = declaring(sql, params);
        let locked = lock(&folder, &database, &[]);
        assert_eq!(locked.code, 0, "{sql}: {}", locked.stderr);
        assert_eq!(
            call(&folder, &database, "t0", arguments).json()["rows"][0]["x"],
            expected,
            "{sql}"
        );
    }

    let narrow = declaring("SELECT name FROM t WHERE n = :a", "{a: integer}");
    lock(&narrow, &database, &[]);
    let kind = built_in(&narrow)[0]
        .signature
        .visible()
        .next()
        .unwrap()
        .ty
        .kind
        .clone();
    assert_eq!(kind, Kind::Integer(toolwright_plan::Integer::I16));
    let wrong = lock(
        &declaring("INSERT INTO t (n) VALUES (:a)", "{a: number}"),
        &database,
        &[],
    );
    assert!(
        wrong
            .stderr
            .contains("`a` is declared as a number, but `t.n` is an integer"),
        "{}",
        wrong.stderr
    );

    let changed = declaring("SELECT n * :a AS x FROM t", "{a: number}");
    lock(&changed, &database, &[]);
    changed.write("tools.yaml", tools_of(&["SELECT n * :a AS x FROM t"]));
    let stale = run(&mut tools(&changed, &["validate"]));
    assert!(
        stale.stderr.contains("the `params` of `t0` have changed"),
        "{}",
        stale.stderr
    );
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn a_null_on_its_way_to_a_column_that_refuses_it_draws_a_warning() {
    let database = Database::create(
        Driver::Postgres,
        "CREATE TABLE t (name text NOT NULL, note text)",
    )
    .await;
    let cases = [
        (
            "INSERT INTO t SELECT :a, note FROM t",
            "may be NULL, but is stored",
        ),
        (
            "INSERT INTO t VALUES ('x', NULL), (upper(:a), NULL)",
            "may be NULL, but is stored",
        ),
        ("UPDATE t SET name = :a", "may be NULL, but is stored"),
        (
            "UPDATE t SET name = NULL, note = :a",
            "`name` is NOT NULL and is given NULL",
        ),
        ("INSERT INTO t SELECT coalesce(:a, name), :a FROM t", ""),
        ("INSERT INTO t SELECT :a WHERE :a IS NOT NULL", ""),
    ];
    for (sql, warning) in cases {
        let Ran { code, stderr, .. } = lock(
            &declaring(sql, "{a: {type: string, required: false}}"),
            &database,
            &[],
        );
        assert!(code == 0 && stderr.contains(warning), "{sql}: {stderr}");
        assert_eq!(
            stderr.contains("warning"),
            !warning.is_empty(),
            "{sql}: {stderr}"
        );
    }
}

#[tokio::test]
#[ignore = "needs MariaDB"]
async fn an_insert_that_selects_too_many_columns_is_refused_and_a_valid_one_is_not_run() {
    let database = Database::create(Driver::Mysql, "CREATE TABLE tags (label text)").await;
    let refused = lock(
        &project(&["INSERT INTO tags (label) SELECT 'a', :b"]),
        &database,
        &[],
    );
    assert!(
        refused.stderr.contains("Column count") && refused.stderr.contains("tools.yaml:2:"),
        "{}",
        refused.stderr
    );
    assert_eq!(
        lock(
            &project(&["INSERT INTO tags (label) SELECT :a"]),
            &database,
            &[]
        )
        .code,
        0
    );
    assert!(
        sqlx::query("SELECT 1 FROM tags")
            .fetch_all(&mut database.mysql().await)
            .await
            .unwrap()
            .is_empty()
    );
}
