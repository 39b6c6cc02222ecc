//! What version 2 of the lock file records, and what becomes of a file of version 1.

use std::fs;

use toolwright_check::engine::lock::{Answer, LockFile};
use toolwright_tests::database::{Database, Driver, SERVERS};
use toolwright_tests::folder::{Folder, run};

use crate::{lock, majors, migrated, project, tools};

fn text(folder: &Folder) -> String {
    fs::read_to_string(folder.path("toolwright.lock")).unwrap()
}

fn answer(folder: &Folder, tool: &str) -> Answer {
    LockFile::parse(&text(folder)).unwrap().datasources["db"].tools[tool][0]
        .answer
        .clone()
}

#[tokio::test]
#[ignore = "needs PostgreSQL and MariaDB"]
async fn it_records_the_scale_of_a_column_and_of_what_goes_into_one() {
    for driver in SERVERS {
        let schema = "CREATE TABLE accounts (id int, balance decimal(14, 2), rate decimal(9, 4))";
        let database = Database::create(driver, schema).await;
        let folder = project(&[
            "SELECT id, balance, rate FROM accounts WHERE balance > :least",
            "UPDATE accounts SET balance = balance - :amount, rate = :rate WHERE rate < :amount",
            "INSERT INTO accounts (rate, balance) VALUES (:both, :both)",
        ]);
        assert_eq!(lock(&folder, &database, &[]).code, 0);
        let scales: Vec<_> = answer(&folder, "t0")
            .columns
            .iter()
            .map(|column| column.scale)
            .collect();
        assert_eq!(scales, [None, Some(2), Some(4)]);
        for (tool, param, scale) in [
            ("t0", "least", None),
            ("t1", "amount", Some(2)),
            ("t1", "rate", Some(4)),
            ("t2", "both", Some(2)),
        ] {
            assert_eq!(
                answer(&folder, tool).params[param].scale,
                scale,
                "{driver} {param}"
            );
        }

        let change = if driver == Driver::Mysql {
            "MODIFY rate"
        } else {
            "ALTER rate TYPE"
        };
        database
            .run(&format!("ALTER TABLE accounts {change} decimal(9, 3)"))
            .await;
        let checked = lock(&folder, &database, &["--check"]);
        assert!(
            checked.code == 1 && checked.stderr.contains("of scale 3"),
            "{checked:?}"
        );
    }
}

#[test]
#[ignore = "needs PostgreSQL, and the programs of its older majors"]
fn every_major_records_the_same_names() {
    let schema = "
        CREATE SCHEMA app; CREATE DOMAIN app.money AS numeric(14, 2); CREATE TYPE app.mood AS ENUM ('ok');
        CREATE TABLE app.accounts (balance app.money, mood app.mood);
        CREATE TABLE memos (body text); ALTER TABLE memos ENABLE ROW LEVEL SECURITY;
        CREATE VIEW all_memos AS SELECT * FROM memos;
        CREATE FUNCTION total() RETURNS bigint LANGUAGE sql SECURITY DEFINER AS 'SELECT count(*) FROM memos'";
    let statements = [
        "UPDATE app.accounts SET balance = :balance, mood = :mood WHERE EXISTS (TABLE all_memos) RETURNING balance",
        "SELECT total()",
        "TRUNCATE memos",
    ];
    for programs in majors() {
        let folder = migrated("postgresql", schema, &statements);
        let locked = run(tools(&folder, &["lock"]).env("TOOLWRIGHT_POSTGRES_BIN", &programs));
        assert_eq!(locked.code, 0, "{programs}: {locked:?}");
        let text = text(&folder);
        let server = text
            .lines()
            .find(|line| line.starts_with("    server: PostgreSQL "))
            .unwrap();
        assert_eq!(
            text.replace(&format!("{server}\n"), ""),
            include_str!("../../formats/toolwright-2.lock"),
            "{programs}"
        );
    }
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn a_true_file_of_version_1_passes_the_check_and_is_rewritten_as_version_2() {
    let schema = "
        CREATE TYPE mood AS ENUM ('glad', 'sad');
        CREATE TABLE people (id serial PRIMARY KEY, mood mood, tags text[] NOT NULL DEFAULT '{}', born date)";
    let database = Database::create(Driver::Postgres, schema).await;
    let folder = project(&[
        "SELECT id, mood, tags FROM people WHERE id IN (:ids) AND born > :since",
        "INSERT INTO people (mood) VALUES (:mood)",
    ]);
    let released = include_str!("../../formats/toolwright-1.lock")
        .replace("find:", "t0:")
        .replace("remember:", "t1:")
        .replace("        left_out:\n        - tags\n", "")
        .replace(
            "type: date\n",
            "type: date\n            column: people.born\n",
        );
    folder.write("toolwright.lock", &released);
    let checked = lock(&folder, &database, &["--check"]);
    assert_eq!((checked.code, text(&folder)), (0, released), "{checked:?}");

    assert_eq!(lock(&folder, &database, &[]).code, 0);
    assert!(text(&folder).contains("\nversion: 2\n") && !answer(&folder, "t0").from_version_1);
    assert_eq!(
        answer(&folder, "t1").access.writes.unwrap(),
        ["public.people"]
    );
}
