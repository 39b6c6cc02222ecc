//! `tools lock` records the exact answers, and lists the fields that change.

use toolwright_tests::database::{Database, Driver, SERVERS};
use toolwright_tests::folder::{Folder, Ran, run};

use crate::{built_in, claimed, lock, migrated, project, tools, tools_of};

/// The lines in which a run that succeeded tells of a tool's fields.
#[track_caller]
fn listed(ran: &Ran) -> Vec<&str> {
    assert_eq!(ran.code, 0, "{ran:?}");
    let lines = ran.stderr.lines();
    lines.filter(|line| line.starts_with("`t0`: ")).collect()
}

/// A project whose lock file is fresh, but has an option where today's answer has none.
fn with_a_needless_option() -> Folder {
    let folder = migrated(
        "postgresql",
        "CREATE TABLE t (n int NOT NULL)",
        &["SELECT n + 1 AS more FROM t"],
    );
    assert_eq!(listed(&run(&mut tools(&folder, &["lock"]))), [""; 0]);
    let exact = std::fs::read_to_string(folder.path("toolwright.lock")).unwrap();
    let as_released = exact
        .replace("version: 2", "version: 1")
        .replace("          not_null: true\n", "");
    folder.write("toolwright.lock", as_released);
    folder
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_build_takes_a_fresh_file_as_it_is_until_it_is_locked_again() {
    let folder = with_a_needless_option();
    assert_eq!(claimed(&built_in(&folder)[0]), "?");

    let checked = run(&mut tools(&folder, &["lock", "--check"]));
    let drift = "`more` was `integer` or NULL, and is now `integer` and never NULL";
    assert!(
        checked.code == 1 && checked.stderr.contains(drift),
        "{checked:?}"
    );
    assert_eq!(claimed(&built_in(&folder)[0]), "?");

    assert_eq!(
        listed(&run(&mut tools(&folder, &["lock"]))),
        ["`t0`: `more` changes from `Option<i32>` to `i32`"]
    );
    assert_eq!(claimed(&built_in(&folder)[0]), "!");
    assert_eq!(listed(&run(&mut tools(&folder, &["lock"]))), [""; 0]);
    assert_eq!(run(&mut tools(&folder, &["lock", "--check"])).code, 0);
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_file_that_is_behind_gives_a_build_none_of_its_options() {
    let folder = with_a_needless_option();
    folder.write("migrations/2_more.sql", "CREATE TABLE u ()");
    let expanded = run(&mut tools(&folder, &["expand"]));
    assert!(expanded.stdout.contains("pub more: i32"), "{expanded:?}");
}

#[tokio::test]
#[ignore = "needs PostgreSQL and MariaDB"]
async fn each_field_that_changes_is_listed_also_if_the_statement_has_changed() {
    for driver in SERVERS {
        let schema = "CREATE TABLE t (id int NOT NULL, name varchar(9), note varchar(9), old int)";
        let database = Database::create(driver, schema).await;
        let folder = project(&["SELECT * FROM t WHERE id = :id"]);
        assert_eq!(listed(&lock(&folder, &database, &[])), [""; 0]);

        let retype = if driver == Driver::Mysql {
            "MODIFY id bigint NOT NULL, MODIFY name text NOT NULL, MODIFY note text"
        } else {
            "ALTER id TYPE bigint, ALTER name SET NOT NULL, ALTER note TYPE text"
        };
        database
            .run(&format!("ALTER TABLE t {retype}, DROP old, ADD born date"))
            .await;
        folder.write("tools.yaml", tools_of(&["SELECT * FROM t WHERE id > :id"]));
        assert_eq!(
            listed(&lock(&folder, &database, &[])),
            [
                "`t0`: `:id` changes from `i32` to `i64`",
                "`t0`: `born` is new, as `Option<Date>`",
                "`t0`: `id` changes from `i32` to `i64`",
                "`t0`: `name` changes from `Option<String>` to `String`",
                "`t0`: `old` is gone, and was `Option<i32>`",
            ],
            "{driver}"
        );
    }
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn a_field_is_an_option_for_as_long_as_any_choice_makes_it_one() {
    let schema = "CREATE TABLE a (n int); CREATE TABLE b (n int)";
    let database = Database::create(Driver::Postgres, schema).await;
    let folder = project(&["SELECT 1"]);
    folder.write(
        "tools.yaml",
        "tools:
- type: sql
  name: t0
  description: A tool
  datasource: db
  sql: SELECT n FROM {source}
  params:
    source: {choices: {first: a, second: b}}
",
    );
    assert_eq!(listed(&lock(&folder, &database, &[])), [""; 0]);
    database.run("ALTER TABLE a ALTER n SET NOT NULL").await;
    assert_eq!(listed(&lock(&folder, &database, &[])), [""; 0]);
    database.run("ALTER TABLE b ALTER n SET NOT NULL").await;
    assert_eq!(
        listed(&lock(&folder, &database, &[])),
        ["`t0`: `n` changes from `Option<i32>` to `i32`"]
    );
}
