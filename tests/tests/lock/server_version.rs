//! `server_version`, and the major that a lock file records.

use std::fs;

use toolwright_tests::database::{Database, Driver};
use toolwright_tests::folder::{Folder, Ran, run};

use crate::{majors, migrated, project, tools, tools_of, tools_without_programs, variable};

const SCHEMA: &str = "CREATE TABLE t (id int PRIMARY KEY)";
const OLD_STATEMENT: &str = "SELECT id FROM t";
/// PostgreSQL 16 brought this function.
const NEW_STATEMENT: &str = "SELECT any_value(id) AS id FROM t";

#[track_caller]
fn assert_says(ran: &Ran, code: i32, phrases: &[&str]) {
    assert!(
        ran.code == code && phrases.iter().all(|phrase| ran.stderr.contains(phrase)),
        "{ran:?}"
    );
}

fn edit(folder: &Folder, file: &str, old: &str, new: &str) {
    let text = fs::read_to_string(folder.path(file)).unwrap();
    assert!(text.contains(old), "{text}");
    folder.write(file, text.replace(old, new));
}

fn ask_for(folder: &Folder, version: &str) {
    edit(
        folder,
        "resources.yaml",
        "lock: ",
        &format!("server_version: {version}, lock: "),
    );
}

fn lock_text(folder: &Folder) -> String {
    fs::read_to_string(folder.path("toolwright.lock")).unwrap()
}

/// `toolwright tools ..` on a machine that has each major that is tested, and prefers the newest.
fn with_all_majors(folder: &Folder, arguments: &[&str]) -> Ran {
    let folders: Vec<_> = majors().into_iter().rev().collect();
    run(tools(folder, arguments).env("TOOLWRIGHT_POSTGRES_BIN", folders.join(":")))
}

#[test]
#[ignore = "needs PostgreSQL, and the programs of its older majors"]
fn it_picks_the_throw_away_server_whose_refusals_name_it() {
    let folder = migrated("postgresql", SCHEMA, &[NEW_STATEMENT]);
    assert_says(&with_all_majors(&folder, &["validate"]), 0, &[]);
    ask_for(&folder, "14");
    for command in ["validate", "lock"] {
        let refused = with_all_majors(&folder, &[command]);
        assert_says(
            &refused,
            1,
            &[
                "any_value(integer) does not exist (PostgreSQL 14)",
                "tools.yaml:2:",
            ],
        );
    }
    folder.write(
        "migrations/2_new.sql",
        "CREATE TABLE u (n int UNIQUE NULLS NOT DISTINCT)",
    );
    assert_says(
        &with_all_majors(&folder, &["lock"]),
        1,
        &["(PostgreSQL 14)", "2_new.sql:1:"],
    );

    for (wanted, recorded) in [("'14.2'", "PostgreSQL 14"), ("9.5", "PostgreSQL 9.5")] {
        let folder = migrated("postgresql", SCHEMA, &[OLD_STATEMENT]);
        ask_for(&folder, wanted);
        assert_says(&with_all_majors(&folder, &["lock"]), 0, &["wrote"]);
        assert!(lock_text(&folder).contains(&format!("\n    server: {recorded}\n")));
        assert_says(
            &tools_without_programs(&folder, &["validate", "--strict"]),
            0,
            &[],
        );
    }
}

#[test]
#[ignore = "needs PostgreSQL, and the programs of its older majors"]
fn no_other_major_answers_for_one_that_is_not_installed() {
    let folder = migrated("postgresql", SCHEMA, &[OLD_STATEMENT]);
    ask_for(&folder, "11");
    for command in ["validate", "lock"] {
        let advice = [
            "of version 11 (found: PostgreSQL 9.5, PostgreSQL 14, ",
            "--scratch-url",
        ];
        assert_says(&with_all_majors(&folder, &[command]), 1, &advice);
    }
}

#[test]
#[ignore = "needs PostgreSQL, and the programs of its older majors"]
fn a_lock_file_of_another_major_is_behind() {
    let folder = migrated("postgresql", SCHEMA, &[OLD_STATEMENT]);
    assert_says(&with_all_majors(&folder, &["lock"]), 0, &["wrote"]);
    // Without the key, a team's machines may have different majors.
    let checked =
        run(tools(&folder, &["lock", "--check"]).env("TOOLWRIGHT_POSTGRES_BIN", &majors()[1]));
    assert_says(&checked, 0, &["up to date"]);

    ask_for(&folder, "14");
    let behind = ["was made by PostgreSQL ", "and `server_version` is 14"];
    assert_says(&tools_without_programs(&folder, &["validate"]), 1, &behind);
    assert_says(&with_all_majors(&folder, &["validate"]), 0, &behind);
    assert_says(&with_all_majors(&folder, &["lock", "--check"]), 1, &behind);
}

#[test]
#[ignore = "needs PostgreSQL, and the programs of its older majors"]
fn the_entries_of_another_tools_file_keep_their_own_major() {
    let folder = migrated("postgresql", SCHEMA, &[OLD_STATEMENT]);
    folder.write(
        "more.yaml",
        tools_of(&[NEW_STATEMENT]).replace("t0", "more"),
    );
    assert_says(
        &with_all_majors(&folder, &["lock", "tools.yaml", "more.yaml"]),
        0,
        &["wrote"],
    );
    ask_for(&folder, "14");
    assert_says(&with_all_majors(&folder, &["lock"]), 0, &["wrote"]);
    assert_says(
        &tools_without_programs(&folder, &["validate", "--strict"]),
        0,
        &[],
    );
    assert_says(
        &tools_without_programs(&folder, &["validate", "more.yaml"]),
        1,
        &["was made by PostgreSQL "],
    );
}

#[test]
#[ignore = "needs PostgreSQL, and the programs of its older majors"]
fn a_lock_file_of_version_1_is_checked_again_where_that_major_is_at_hand() {
    let folder = migrated("postgresql", SCHEMA, &[NEW_STATEMENT]);
    assert_says(&with_all_majors(&folder, &["lock"]), 0, &["wrote"]);
    let text = lock_text(&folder).replace("version: 2", "version: 1");
    let lines: Vec<_> = text
        .lines()
        .filter(|line| !line.starts_with("    server: "))
        .collect();
    folder.write("toolwright.lock", lines.join("\n"));
    assert_says(
        &tools_without_programs(&folder, &["validate", "--strict"]),
        0,
        &[],
    );

    ask_for(&folder, "14");
    assert_says(
        &tools_without_programs(&folder, &["validate"]),
        0,
        &["does not say which server made it"],
    );
    assert_says(
        &with_all_majors(&folder, &["validate"]),
        1,
        &["does not exist (PostgreSQL 14)"],
    );
}

#[tokio::test]
#[ignore = "needs PostgreSQL and MariaDB"]
async fn a_running_server_of_another_major_is_not_asked() {
    for (driver, product) in [
        (Driver::Postgres, "is PostgreSQL "),
        (Driver::Mysql, "is MariaDB "),
    ] {
        let database = Database::create(driver, SCHEMA).await;
        let live = project(&[OLD_STATEMENT]);
        ask_for(&live, "7");
        let refused = crate::lock(&live, &database, &[]);
        assert_says(
            &refused,
            1,
            &["`server_version` is 7, but the server at `url`", product],
        );

        let scratch = migrated(driver.feature(), SCHEMA, &[OLD_STATEMENT]);
        ask_for(&scratch, "7");
        let refused = tools_without_programs(&scratch, &["lock", "--scratch-url", &database.url]);
        assert_says(&refused, 1, &["but the server of `--scratch-url`", product]);
    }
}

#[test]
#[ignore = "needs MariaDB and MySQL"]
fn it_picks_between_mariadb_and_mysql() {
    let mysqld = variable("TOOLWRIGHT_TEST_MYSQLD");
    let folders = format!("{}:/usr/sbin", mysqld.trim_end_matches("/mysqld"));
    let lock =
        |folder: &Folder| run(tools(folder, &["lock"]).env("TOOLWRIGHT_MYSQL_BIN", &folders));
    let folder = migrated("mysql", SCHEMA, &["SELECT nope FROM t"]);
    ask_for(&folder, "5.7");
    let missing = lock(&folder);
    assert_says(
        &missing,
        1,
        &[
            "programs of MySQL 5.7 were not found",
            "(found: MySQL ",
            ", MariaDB ",
        ],
    );

    let mariadb = missing
        .stderr
        .split(", MariaDB ")
        .nth(1)
        .unwrap()
        .split(')')
        .next()
        .unwrap();
    edit(&folder, "resources.yaml", "5.7", mariadb);
    assert_says(
        &lock(&folder),
        1,
        &["Unknown column 'nope'", &format!("(MariaDB {mariadb})")],
    );
}

#[tokio::test]
#[ignore = "needs PostgreSQL and MariaDB"]
async fn a_call_that_fails_on_an_older_server_says_so() {
    for (driver, newer) in [
        (Driver::Postgres, "PostgreSQL 99"),
        (Driver::Mysql, "MariaDB 99.1"),
    ] {
        let schema = format!("{SCHEMA}; INSERT INTO t VALUES (1); CREATE TABLE new (id int)");
        let database = Database::create(driver, &schema).await;
        let folder = project(&[
            "SELECT id FROM new",
            "INSERT INTO t VALUES (1)",
            "DELETE FROM new",
        ]);
        // With an isolation, a call is a transaction of its own.
        edit(
            &folder,
            "tools.yaml",
            "name: t2,",
            "name: t2, isolation: serializable,",
        );
        assert_says(&crate::lock(&folder, &database, &[]), 0, &["wrote"]);
        database.run("DROP TABLE new").await;
        let call = |tool: &str| run(tools(&folder, &["call", tool]).env("APP_DB", &database.url));
        let same = call("t0");
        assert!(
            same.code == 1 && !same.stderr.contains("server_version"),
            "{same:?}"
        );

        let text = lock_text(&folder);
        let own = text
            .lines()
            .find_map(|line| line.strip_prefix("    server: "))
            .unwrap();
        edit(&folder, "toolwright.lock", own, newer);
        for tool in ["t0", "t2"] {
            assert_says(
                &call(tool),
                1,
                &[&format!(
                    "the server is {own}, which is older than the {newer}"
                )],
            );
        }
        let duplicate = call("t1");
        assert!(
            duplicate.code == 1 && !duplicate.stderr.contains("older"),
            "{duplicate:?}"
        );
    }
}

#[test]
fn it_is_a_version_and_for_a_server() {
    for (entry, words) in [
        (
            "driver: postgresql, server_version: latest",
            "`latest` is not a server's version",
        ),
        (
            "driver: postgresql, server_version: 16.x",
            "`16.x` is not a server's version",
        ),
        (
            "url: 'sqlite::memory:', server_version: 3",
            "this datasource is SQLite",
        ),
    ] {
        let folder = project(&["SELECT 1 AS n"]);
        folder.write(
            "resources.yaml",
            format!("datasources:\n  db: {{{entry}}}\n"),
        );
        assert_says(&tools_without_programs(&folder, &["validate"]), 1, &[words]);
    }
}
