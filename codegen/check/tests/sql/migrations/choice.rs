//! Folders that fit no runner or several, and files that look like migrations and do not run.

use toolwright_check::Level::{Error, Warning};

use super::{Files, NEVER, SECOND, START, THIRD, applied, assert_runs, checked};
use crate::Project;

#[test]
fn a_folder_whose_readings_differ_is_an_error_that_names_the_choices() {
    let unversioned = [("m/V1__a.sql", START), ("m/U2__b.sql", SECOND)];
    let outcome = checked("", &unversioned, "SELECT a FROM t");
    outcome.assert_only(
        Error,
        "m",
        "`refinery` runs `U2__b.sql`, and `flyway` does not",
    );
    outcome.assert_only(Error, "m", "`migrations: refinery` or `migrations: flyway`");
    assert_eq!(
        applied(&checked(
            "migrations: refinery",
            &unversioned,
            "SELECT b FROM t"
        ))
        .len(),
        2
    );
    assert_eq!(
        applied(&checked(
            "migrations: Flyway",
            &unversioned,
            "SELECT a FROM t"
        ))
        .len(),
        1
    );

    for stray in [
        "m/views.sql",
        "m/old/0_a.sql",
        "m/old/V1__a.sql",
        "m/0_a/up.sql",
    ] {
        let files = [("m/1_a.sql", START), (stray, SECOND)];
        checked("", &files, "SELECT a FROM t").assert_only(Error, "m", "`migrations: sqlx` or");
        assert_eq!(
            applied(&checked("migrations: sqlx", &files, "SELECT a FROM t")),
            ["1_a.sql"]
        );
    }
}

#[test]
fn a_folder_that_its_runner_would_refuse_is_an_error() {
    let cases: [(&str, Files, &str); 5] = [
        (
            "",
            &[("m/h2/V1__a.sql", START), ("m/pg/V1.0__a.sql", START)],
            "have the same version",
        ),
        (
            "",
            &[("m/0_a.sql", START), ("m/meta/_journal.json", "{")],
            "is damaged",
        ),
        (
            "",
            &[("m/deploy/a.sql", START), ("m/sqitch.plan", "b 2024")],
            "`deploy/b.sql`, which is not there",
        ),
        (
            "migrations: diesel",
            &[("m/1_a.sql", START)],
            "`diesel` finds no migration",
        ),
        (
            "",
            &[("m/1_a.down.sql", START)],
            "only migrations that undo",
        ),
    ];
    for (keys, files, words) in cases {
        checked(keys, files, "SELECT 1 AS n").assert_only(Error, "m", words);
    }
    checked("migrations: deisel", &[("m/1.sql", START)], "SELECT 1 AS n")
        .assert_only(Error, "deisel", "`diesel`");
}

#[test]
fn a_migration_that_is_a_program_draws_a_warning_until_the_runner_is_named() {
    let files = [
        ("m/1_a.sql", "-- +goose Up\nCREATE TABLE t (a TEXT);"),
        ("m/2_b.go", "package migrations"),
    ];
    checked("", &files, "SELECT a FROM t").assert_only(Warning, "m", "`2_b.go` is a program");
    assert!(
        checked("migrations: goose", &files, "SELECT a FROM t")
            .0
            .report
            .diagnostics()
            .is_empty()
    );
}

#[test]
fn a_file_that_is_nearly_named_as_a_version_draws_a_warning() {
    for name in ["m/V2_b.sql", "m/v2__b.sql"] {
        let files = [("m/V1__a.sql", START), (name, SECOND)];
        checked("", &files, "SELECT a FROM t").assert_only(
            Warning,
            "m",
            "does not run, for its name",
        );
        assert!(
            checked("migrations: flyway", &files, "SELECT a FROM t")
                .0
                .report
                .diagnostics()
                .is_empty()
        );
    }
}

#[test]
fn names_that_no_runner_takes_are_read_as_they_sort() {
    assert_runs(
        "plain",
        3,
        &[
            ("m/001_a.sql", START),
            ("m/001a_b.sql", SECOND),
            ("m/002_c.sql", THIRD),
        ],
    );
    let others = [
        ("m/1_a.up.pgsql", START),
        ("m/2_b.up.psql", SECOND),
        ("m/3_c.up.sql", THIRD),
        ("m/4_d.psql", NEVER),
    ];
    assert_runs("golang-migrate", 3, &others);
    checked("", &[("m/notes.psql", NEVER)], "SELECT 1 AS n").assert_only(
        Error,
        "m",
        "holds no `.sql` file",
    );
}

#[test]
fn a_file_that_does_not_run_may_be_unreadable() {
    let project = Project::new("{schema: m}", &[("m/1_a.up.sql", START)]);
    for name in ["m/1_a.down.sql", "config.toml", "flyway.conf"] {
        std::fs::write(project.0.path().join(name), b"-- caf\xe9\n").unwrap();
    }
    project.check("SELECT a FROM t", "").tool();
}
