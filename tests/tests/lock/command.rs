//! What the command writes, refuses and reports.

use std::fs;
use std::net::TcpListener;

use serde_json::Value;
use toolwright_tests::database::{Database, Driver, SERVERS};
use toolwright_tests::folder::{Folder, Ran, run};
use toolwright_tests::toolwright;

use crate::{lock, project, tools_of};

const SCHEMA: &str = "CREATE TABLE orders (id int PRIMARY KEY, status text NOT NULL, place point);
    INSERT INTO orders (id, status) VALUES (1, 'paid')";

fn text(folder: &Folder) -> String {
    fs::read_to_string(folder.path("toolwright.lock")).unwrap()
}

#[track_caller]
fn assert_ran(ran: Ran, code: i32, words: &str) {
    assert!(
        ran.code == code && ran.stderr.contains(words),
        "expected {code} and `{words}`: {ran:?}"
    );
}

#[tokio::test]
#[ignore = "needs PostgreSQL and MariaDB"]
async fn check_finds_drift_and_lock_mends_it() {
    for driver in SERVERS {
        let database = Database::create(driver, SCHEMA).await;
        let folder = project(&[
            "SELECT status FROM orders WHERE id = :id",
            "DELETE FROM orders",
        ]);
        let validate = || run(toolwright!(folder, "tools", "validate", "--strict"));
        assert_ran(validate(), 1, "toolwright tools lock");
        assert_ran(lock(&folder, &database, &["--check"]), 1, "out of date");
        assert!(!folder.path("toolwright.lock").exists());

        assert_ran(lock(&folder, &database, &[]), 0, "2 tools");
        assert_ran(validate(), 0, "ok");
        assert_ran(lock(&folder, &database, &["--check"]), 0, "up to date");
        let first = text(&folder);
        assert!(
            !first.contains("127.0.0.1") && !first.contains("test_"),
            "{first}"
        );

        database
            .run(match driver {
                Driver::Postgres => "ALTER TABLE orders ALTER status DROP NOT NULL",
                _ => "ALTER TABLE orders MODIFY status text",
            })
            .await;
        let drift = "`status` was `text` and never NULL, and is now `text` or NULL";
        assert_ran(lock(&folder, &database, &["--check"]), 1, drift);
        assert_eq!(text(&folder), first);
        assert_ran(lock(&folder, &database, &[]), 0, "wrote");

        folder.write(
            "tools.yaml",
            tools_of(&["SELECT status FROM orders WHERE id = :id"]),
        );
        assert_ran(
            lock(&folder, &database, &["--check"]),
            1,
            "`t1` of `db`, which no tool uses",
        );
        folder.write(
            "tools.yaml",
            tools_of(&["SELECT count(*) AS n FROM orders"]),
        );
        assert_ran(validate(), 1, "has changed");

        // The `DELETE` was prepared several times, and never run.
        assert_ran(lock(&folder, &database, &[]), 0, "1 tool");
        let counted = run(toolwright!(folder, "tools", "call", "t0").env("APP_DB", &database.url));
        assert_eq!(counted.json()["rows"][0]["n"], 1);
    }
}

#[tokio::test]
#[ignore = "needs PostgreSQL and MariaDB"]
async fn each_complaint_of_a_server_is_at_its_place_and_nothing_is_written() {
    let cases = [
        (
            "SELECT '城市' AS c FROM orders WHERE id IN (:ids) AND stauts = :status",
            "stauts",
            "status",
        ),
        ("SELECT o.id FROM orders o WHERE o.di = 1", "o.di", "di"),
        ("SELECT id FROM ordres", "ordres", "did you mean `orders`?"),
        (
            "SELECT id FROM orders WHERE id = :id AND AND 1",
            "AND 1",
            "syntax error",
        ),
        ("SELECT lenght(status) FROM orders", "lenght", "lenght"),
        ("SELECT id, place FROM orders", "place", "cast it"),
        ("DROP TABLE orders", "DROP", "cannot start"),
    ];
    for driver in SERVERS {
        // PostgreSQL gives a `point` as text.
        let cases = cases
            .iter()
            .filter(|case| driver == Driver::Mysql || case.1 != "place");
        let cases: Vec<_> = cases.copied().collect();
        let statements: Vec<_> = cases.iter().map(|case| case.0).collect();
        let folder = project(&statements);
        let ran = lock(
            &folder,
            &Database::create(driver, SCHEMA).await,
            &["--format", "json"],
        );
        assert_eq!(
            (ran.code, ran.stdout.lines().count()),
            (1, cases.len()),
            "{ran:?}"
        );
        let yaml = tools_of(&statements);
        for ((found, line), (_, place, words)) in
            ran.stdout.lines().zip(yaml.lines().skip(1)).zip(cases)
        {
            let column = serde_json::from_str::<Value>(found).unwrap()["column"]
                .as_u64()
                .unwrap();
            let there: String = line.chars().skip(column as usize - 1).collect();
            assert!(
                there.starts_with(place) && found.contains(words),
                "{driver}: {found}"
            );
        }
        assert!(!folder.path("toolwright.lock").exists());
    }
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn what_postgres_refuses_only_when_it_plans_is_found_and_nothing_runs() {
    let schema = "CREATE TABLE a (id int PRIMARY KEY, name text UNIQUE, tag text); CREATE MATERIALIZED VIEW m AS SELECT 1 n;
                  INSERT INTO a VALUES (1)";
    let database = Database::create(Driver::Postgres, schema).await;
    for (sql, words) in [
        (
            "INSERT INTO a VALUES (2, :n) ON CONFLICT (tag) DO NOTHING",
            "no unique or exclusion constraint",
        ),
        (
            "SELECT a.id FROM a LEFT JOIN a b ON b.tag = a.tag FOR UPDATE",
            "nullable side",
        ),
        (
            "SELECT a.id FROM a FULL JOIN a b ON b.id < a.id",
            "FULL JOIN",
        ),
        ("UPDATE m SET n = :n", "materialized view"),
        ("TRUNCATE TABLE a, ONLY nope CASCADE", "nope"),
        ("REFRESH MATERIALIZED VIEW nope", "nope"),
    ] {
        assert_ran(lock(&project(&[sql]), &database, &[]), 1, words);
    }
    let folder = project(&[
        "SELECT count(*) AS n FROM a",
        "INSERT INTO a VALUES (2, :n) ON CONFLICT (name) DO NOTHING",
        "SELECT id FROM a WHERE id = current_setting('app.unset')::int",
        "SELECT a.id FROM a LEFT JOIN a b ON b.tag = a.tag WHERE b.id = :id FOR UPDATE; -- an inner join, in effect",
        "TRUNCATE a RESTART IDENTITY",
        "REFRESH MATERIALIZED VIEW m",
        "EXPLAIN ANALYZE DELETE FROM a",
    ]);
    assert_ran(lock(&folder, &database, &[]), 0, "7 tools");
    assert_eq!(
        run(toolwright!(folder, "tools", "call", "t0").env("APP_DB", &database.url)).json()["rows"]
            [0]["n"],
        1
    );
    database
        .run("ALTER TABLE a DROP CONSTRAINT a_name_key")
        .await;
    assert_ran(
        lock(&folder, &database, &["--check"]),
        1,
        "no unique or exclusion constraint",
    );
}

#[tokio::test]
#[ignore = "needs PostgreSQL and MariaDB"]
async fn an_insert_that_leaves_out_a_column_that_needs_a_value_is_refused() {
    for driver in SERVERS {
        let schema =
            "CREATE TABLE a (id serial, Name text NOT NULL, n int NOT NULL DEFAULT 0, note text)";
        let database = Database::create(driver, schema).await;
        let folder = project(&["INSERT INTO a (NAME) VALUES (:name)"]);
        let validate = || run(toolwright!(folder, "tools", "validate", "--strict"));
        assert_ran(lock(&folder, &database, &[]), 0, "wrote");
        assert_ran(validate(), 0, "ok");
        database.run("ALTER TABLE a ADD owner int NOT NULL").await;
        assert_ran(
            lock(&folder, &database, &["--check"]),
            1,
            "`owner`, which it leaves out, now needs a value",
        );
        assert_ran(
            lock(&folder, &database, &[]),
            1,
            "`owner` is NOT NULL, has no default and is left out",
        );
        assert!(!text(&folder).contains("owner"));
    }
}

#[tokio::test]
#[ignore = "needs PostgreSQL and MariaDB"]
async fn datasources_share_a_file_and_other_files_are_never_replaced() {
    let (db, other) = (
        Database::create(Driver::Postgres, SCHEMA).await,
        Database::create(Driver::Mysql, SCHEMA).await,
    );
    let folder = project(&["SELECT id FROM orders"]);
    let entry = format!(
        "  other: {{url: '{}', lock: ./toolwright.lock}}\n",
        other.url
    );
    folder.write("resources.yaml", format!("{}{entry}", crate::RESOURCES));
    folder.write(
        "more.yaml",
        tools_of(&["SELECT status FROM orders"])
            .replace(": db", ": other")
            .replace("t0", "u0"),
    );
    assert_ran(
        lock(&folder, &db, &["more.yaml", "tools.yaml"]),
        0,
        "2 tools",
    );
    let whole = text(&folder);
    assert_ran(lock(&folder, &db, &[]), 0, "up to date");

    folder.write(
        "toolwright.lock",
        whole.replace("  db:", "<<<<<<< HEAD\n  db:"),
    );
    assert_ran(lock(&folder, &db, &["tools.yaml", "more.yaml"]), 0, "wrote");
    assert_eq!(text(&folder), whole);
    for foreign in [
        "my notes\n".to_owned(),
        whole.replace("version: 2", "version: 3"),
    ] {
        folder.write("toolwright.lock", &foreign);
        assert_ran(lock(&folder, &db, &[]), 1, "left alone");
        assert_eq!(text(&folder), foreign);
    }
}

#[test]
fn a_server_out_of_reach_is_one_error_without_the_password() {
    let folder = project(&["SELECT 1 AS a", "SELECT 2 AS b"]);
    assert_ran(
        run(toolwright!(folder, "tools", "lock")),
        1,
        "`APP_DB` is not set",
    );
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = listener.local_addr().unwrap();
    std::thread::spawn(move || listener.incoming().for_each(drop));
    for url in [
        format!("postgres://u:hunter2@{address}/db"),
        format!("mysql://u:hunter2@{address}/db"),
        "hunter2".into(),
    ] {
        let ran = run(toolwright!(folder, "tools", "lock").env("APP_DB", url));
        assert!(
            ran.stderr.contains("found 1 error") && !ran.stderr.contains("hunter2"),
            "{ran:?}"
        );
        assert_ran(ran, 1, "cannot connect to `db`");
    }
}
