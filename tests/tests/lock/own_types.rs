//! What a lock file records so that `types` reach lists and composites, and a composite that changes after it.

use serde_json::json;
use sqlx::Executor;
use toolwright_check::engine::lock::LockFile;
use toolwright_tests::database::{Database, Driver};
use toolwright_tests::folder::{Folder, run};

use crate::{lock, project, tools, tools_of};

const SCHEMA: &str = r#"
    CREATE DOMAIN email AS text;
    CREATE TYPE "Line" AS (sku text, batch uuid, contact email);
    CREATE TABLE orders (id bigint PRIMARY KEY, n bigint, code varchar(9), line "Line", contact email);"#;

const TYPES: &str = "orders.id: crate::Id, orders.code: crate::Code, Line.sku: crate::Sku, email: crate::Email, uuid: uuid::Uuid";

fn with_types(tools: &str, types: &str) -> Folder {
    let datasource = format!("url: '${{APP_DB}}', lock: toolwright.lock, types: {{{types}}}");
    let resources = format!("datasources: {{db: {{{datasource}}}}}");
    Folder::with(&[("tools.yaml", tools), ("resources.yaml", &resources)])
}

/// The fields of the generated struct `name`, from the lock file alone.
#[track_caller]
fn fields(folder: &Folder, names: &[String]) -> Vec<String> {
    let expanded = run(&mut tools(folder, &["expand"]));
    assert_eq!(expanded.code, 0, "{}", expanded.stderr);
    let of_struct = |name: &String| {
        let start = format!("pub struct {name} {{");
        let lines = expanded.stdout.lines().map(str::trim);
        let body = lines.skip_while(|line| *line != start).skip(1);
        let members = body.take_while(|line| *line != "}");
        let members: Vec<_> = members
            .filter_map(|line| line.strip_prefix("pub "))
            .collect();
        members.join(" ")
    };
    names.iter().map(of_struct).collect()
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn a_list_has_the_type_of_the_column_that_its_items_meet() {
    let (typed, plain) = ("a: Vec<crate::Id>,", "a: Vec<i64>,");
    let both = "a: Vec<i64>, b: Vec<crate::Id>,";
    let cases = [
        ("DELETE FROM orders WHERE id = ANY(:a)", typed),
        (
            "DELETE FROM orders o WHERE o.id <> ALL (:a::bigint[])",
            typed,
        ),
        (
            "DELETE FROM orders WHERE id != all(CAST(:a AS int8[]))",
            typed,
        ),
        (
            "DELETE FROM orders WHERE :a::bigint[] IS NULL OR id = ANY(:a)",
            "a: Option<Vec<crate::Id>>,",
        ),
        (
            "DELETE FROM orders WHERE code = ANY(:a)",
            "a: Vec<crate::Code>,",
        ),
        (
            "DELETE FROM orders WHERE contact = ANY(:a)",
            "a: Vec<crate::Email>,",
        ),
        (
            "DELETE FROM orders WHERE id IN (SELECT unnest(:a::bigint[]))",
            typed,
        ),
        (
            "DELETE FROM orders WHERE id NOT IN (SELECT * FROM unnest(:a::bigint[]))",
            typed,
        ),
        (
            "INSERT INTO orders (n, id) SELECT * FROM unnest(:a::bigint[], :b::bigint[])",
            both,
        ),
        (
            "INSERT INTO orders (n, id) SELECT unnest(:a::bigint[]), unnest(:b::bigint[])",
            both,
        ),
        // The items are no ids here.
        ("DELETE FROM orders WHERE n = ANY(:a)", plain),
        ("DELETE FROM orders WHERE n + id = ANY(:a)", plain),
        (
            "DELETE FROM orders WHERE id IN (SELECT unnest(:a::bigint[]) + 1)",
            plain,
        ),
        (
            "DELETE FROM orders WHERE id = ANY(:a::int[])",
            "a: Vec<i32>,",
        ),
        (
            "DELETE FROM orders WHERE code LIKE ANY(:a)",
            "a: Vec<String>,",
        ),
    ];
    let database = Database::create(Driver::Postgres, SCHEMA).await;
    let folder = with_types(&tools_of(&cases.map(|(sql, _)| sql)), TYPES);
    let locked = lock(&folder, &database, &[]);
    assert_eq!(locked.code, 0, "{}", locked.stderr);
    let names: Vec<_> = (0..cases.len()).map(|n| format!("T{n}")).collect();
    for ((sql, expected), found) in cases.iter().zip(fields(&folder, &names)) {
        assert_eq!(found, *expected, "{sql}");
    }
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn an_entry_of_version_1_keeps_its_plain_types_until_it_is_locked_again() {
    let database = Database::create(Driver::Postgres, SCHEMA).await;
    let folder = with_types(
        &tools_of(&["SELECT line FROM orders WHERE id = ANY(:a)"]),
        TYPES,
    );
    let names = ["T0", "T0RowLine"].map(String::from);
    let typed = [
        "a: Vec<crate::Id>,",
        "sku: Option<crate::Sku>, batch: Option<uuid::Uuid>, contact: Option<crate::Email>,",
    ];
    assert_eq!(lock(&folder, &database, &[]).code, 0);
    assert_eq!(fields(&folder, &names), typed);

    let text = std::fs::read_to_string(folder.path("toolwright.lock")).unwrap();
    let mut file = LockFile::parse(&text).unwrap();
    let entries = file.datasources.get_mut("db").unwrap().tools.get_mut("t0");
    let answer = &mut entries.unwrap()[0].answer;
    answer.access = Default::default();
    for param in answer.params.values_mut() {
        (param.catalog_type, param.item_column) = (None, None);
    }
    folder.write(
        "toolwright.lock",
        file.text().replace("version: 2", "version: 1"),
    );
    let plain = [
        "a: Vec<i64>,",
        "sku: Option<String>, batch: Option<toolwright::types::Uuid>, contact: Option<String>,",
    ];
    assert_eq!(fields(&folder, &names), plain);
    let checked = lock(&folder, &database, &["--check"]);
    assert_eq!(checked.code, 0, "{}", checked.stderr);

    assert_eq!(lock(&folder, &database, &[]).code, 0);
    assert_eq!(fields(&folder, &names), typed);

    let misspelt = with_types(&tools_of(&["SELECT 1 AS n"]), "Line.skew: crate::Sku");
    let refused = lock(&misspelt, &database, &[]).stderr;
    assert!(
        refused.contains("the database has no column `Line.skew`"),
        "{refused}"
    );
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn a_composite_whose_fields_have_changed_places_is_refused() {
    let schema = r#"
        CREATE DOMAIN needed AS text NOT NULL;
        CREATE TYPE name AS (given text, family text);
        CREATE TYPE "Guest's" AS ("a\""'$1" needed, names public.name[]);
        CREATE TABLE t (one public.name, guest "Guest's");
        CREATE PROCEDURE put(n public.name) LANGUAGE sql AS 'INSERT INTO t (one) VALUES (n)'"#;
    let database = Database::create(Driver::Postgres, schema).await;
    let folder = project(&[
        "INSERT INTO t (one) VALUES (:a)",
        "INSERT INTO t (guest) VALUES (:a)",
        "CALL put(:a)",
    ]);
    let locked = lock(&folder, &database, &[]);
    assert_eq!(locked.code, 0, "{}", locked.stderr);
    let name = json!({"given": "Ada", "family": "Byron"});
    let guest = json!({r#"a\"'$1"#: "x", "names": [name]});
    let calls = || {
        [("t0", &name), ("t1", &guest), ("t2", &name)].map(|(tool, value)| {
            let arguments = json!({"a": value}).to_string();
            run(tools(&folder, &["call", tool, "--args", &arguments]).env("APP_DB", &database.url))
        })
    };
    for ran in calls() {
        assert_eq!(ran.code, 0, "{}", ran.stderr);
    }

    let mut connection = database.postgres().await;
    let reorder =
        "TRUNCATE t; ALTER TYPE public.name DROP ATTRIBUTE given, ADD ATTRIBUTE given text";
    connection.execute(reorder).await.unwrap();
    for ran in calls() {
        let told = "have changed since this tool was checked: run `toolwright tools lock`";
        assert!(ran.code != 0 && ran.stderr.contains(told), "{}", ran.stderr);
    }
    assert!(
        connection
            .fetch_all("SELECT 1 FROM t")
            .await
            .unwrap()
            .is_empty()
    );

    assert_eq!(lock(&folder, &database, &[]).code, 0);
    for ran in calls() {
        assert_eq!(ran.code, 0, "{}", ran.stderr);
    }
    let query = "SELECT coalesce((one).given, (guest).names[1].given) FROM t";
    let stored: Vec<String> = sqlx::query_scalar(query)
        .fetch_all(&mut connection)
        .await
        .unwrap();
    assert_eq!(stored, ["Ada"; 3]);
}
