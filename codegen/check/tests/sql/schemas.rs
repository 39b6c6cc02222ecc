//! `schema`, `seed`, and a datasource's own file.

use toolwright_check::Level::{Error, Warning};

use crate::{Outcome, Project, SCHEMA};

const CREATE: &str = "CREATE TABLE t (a TEXT);";
const ALTER: &str = "ALTER TABLE t ADD b TEXT;";
const DROP: &str = "DROP TABLE t;";

fn setup(outcome: &Outcome) -> Vec<&str> {
    outcome.tool();
    let setup = &outcome.0.bundle().unwrap().resources.datasources["db"].setup;
    setup.iter().map(|script| script.name.as_str()).collect()
}

#[test]
fn migrations_apply_in_the_order_of_their_versions_and_are_not_undone() {
    let goose = |sql| format!("-- +goose Up\r\n{sql}\r\n\r\n--  +goose down\r\n{DROP} -- é\r\n");
    let dbmate = |sql| format!("-- migrate:up\n{sql}\n-- migrate:down\n{DROP}\n");
    let layouts: [&[(&str, &str)]; 10] = [
        &[
            ("m/9_a.sql", CREATE),
            ("m/10_b.sql", ALTER),
            ("m/README.md", "Notes"),
        ],
        &[
            ("m/01_a.up.sql", CREATE),
            ("m/2_b.up.sql", ALTER),
            ("m/2_b.down.sql", DROP),
        ],
        &[
            ("m/2024-01-09-1_a/up.sql", CREATE),
            ("m/2024-01-10-1_b/up.sql", ALTER),
            ("m/2024-01-10-1_b/down.sql", DROP),
        ],
        &[
            ("m/00001_a.sql", &goose(CREATE)),
            ("m/00002_b.sql", &goose(ALTER)),
        ],
        &[
            ("m/1_a.sql", &dbmate(CREATE)),
            ("m/2_b.sql", &dbmate(ALTER)),
        ],
        &[
            ("m/V1__a.sql", CREATE),
            ("m/V1.1__b.sql", ALTER),
            ("m/U1__a.sql", DROP),
        ],
        &[("m/V1__a.sql", CREATE), ("m/R__b.sql", ALTER)],
        &[
            ("m/1.do.sql", CREATE),
            ("m/2.do.b.sql", ALTER),
            ("m/2.undo.b.sql", DROP),
        ],
        &[
            ("m/1_a-up.sql", CREATE),
            ("m/2_drill_down.sql", ALTER),
            ("m/1_a-down.sql", DROP),
        ],
        &[
            ("m/1.sql", &format!("-- Up\n{CREATE}\n-- Down\n{DROP}")),
            ("m/2.sql", &format!("-- down\n{ALTER}")),
        ],
    ];
    for files in layouts {
        let outcome = Project::new("{url: 'sqlite::memory:', schema: m}", files)
            .check("SELECT a, b FROM t", "");
        assert_eq!(setup(&outcome), [files[0].0, files[1].0]);
    }
}

#[test]
fn dropping_a_column_that_is_not_there_is_a_fault_at_its_name() {
    let project = Project::new(
        "{schema: s.sql}",
        &[("s.sql", &format!("{CREATE} {ALTER} ALTER TABLE t DROP c;"))],
    );
    project
        .check("SELECT a FROM t", "")
        .assert_only(Error, "c", "no column `c`");
}

#[test]
fn scripts_are_embedded_only_for_a_url_that_can_be_in_memory() {
    let urls = [
        ("sqlite::memory:", true),
        ("${APP_DB}", true),
        ("${APP_DB:-sqlite:app.db}", true),
        ("sqlite:${APP_DB}", true),
        ("sqlite:app.db", false),
        ("sqlite:data/${APP_DB}.db", false),
    ];
    for (url, embedded) in urls {
        let files = [
            ("a.sql", CREATE),
            ("b.sql", ALTER),
            ("seed.sql", "INSERT INTO t VALUES ('a', 'b')"),
        ];
        let project = Project::new(
            &format!("{{url: '{url}', schema: [a.sql, b.sql], seed: seed.sql}}"),
            &files,
        );
        let outcome = project.check("SELECT b FROM t", "");
        assert_eq!(
            setup(&outcome),
            if embedded {
                &["a.sql", "b.sql", "seed.sql"][..]
            } else {
                &[]
            },
            "{url}"
        );
    }
}

#[test]
fn a_fault_in_a_script_is_shown_there_and_causes_no_other() {
    let files = [
        ("a.sql", CREATE),
        ("seed.sql", "-- rows\nINSERT INTO t (z) VALUES (1);"),
    ];
    let project = Project::new(
        "{url: 'sqlite::memory:', schema: a.sql, seed: seed.sql}",
        &files,
    );
    project
        .check("SELECT b FROM t", "")
        .assert_only(Error, "z", "`z`");
    Project::new("{schema: b.sql}", &files)
        .check("SELECT b FROM t", "")
        .assert_only(Error, "b.sql", "no file");
}

#[test]
fn a_build_reads_a_database_only_if_it_is_named_as_the_schema() {
    let sql = "SELECT status FROM orders";
    let with_file = |datasource| {
        let project = Project::new(datasource, &[]);
        rusqlite::Connection::open(project.0.path().join("app.db"))
            .unwrap()
            .execute_batch(SCHEMA)
            .unwrap();
        project
    };
    assert!(
        with_file("{url: 'sqlite:app.db', schema: app.db}")
            .check(sql, "")
            .tool()
            .1
            .last()
            .columns
            .is_some()
    );

    let project = with_file("{url: 'sqlite:app.db'}");
    project
        .check(sql, "")
        .assert_only(Warning, "db", "`schema: FILE`");
    assert!(
        project
            .check_as(false, sql, "")
            .tool()
            .1
            .last()
            .columns
            .is_some()
    );

    let missing = with_file("{url: sqlite:gone.db}").check_as(false, sql, "");
    missing.assert_only(Error, "sqlite:gone.db", "gone.db");
}
