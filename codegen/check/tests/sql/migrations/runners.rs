//! Each runner's folder: which files run, in what order, and which parts of them.

use toolwright_check::Level::Error;

use super::{NEVER, SECOND, START, THIRD, applied, assert_runs, checked};
use crate::Project;

#[test]
fn runners_with_a_file_for_each_direction() {
    let files = [
        ("m/1_a.up.sql", START),
        ("m/2_b.up.sql", SECOND),
        ("m/10_c.up.sql", THIRD),
        ("m/10_c.down.sql", NEVER),
        ("m/testdata/3_rows.up.sql", NEVER),
        ("m/dump.sql", NEVER),
    ];
    assert_runs("sqlx", 3, &files);
    assert_runs("golang-migrate", 3, &files);
    let diesel = [
        ("m/20160305101500_a/up.sql", START),
        ("m/2019-06-01-093000_b/up.sql", SECOND),
        ("m/20200101000000_c/up.sql", THIRD),
        ("m/20200101000000_c/down.sql", NEVER),
        ("m/20200101000000_c/notes.sql", NEVER),
    ];
    assert_runs("diesel", 3, &diesel);
    let prisma = [
        ("m/0_init/migration.sql", START),
        ("m/10_b/migration.sql", SECOND),
        ("m/2_c/migration.sql", THIRD),
        ("m/2_c/backfill.sql", NEVER),
    ];
    assert_runs("prisma", 3, &prisma);
}

#[test]
fn a_version_has_a_file_for_this_database_or_one_for_all() {
    let files = [
        ("m/1_a.sqlite3.up.sql", START),
        ("m/2_b.up.sql", SECOND),
        ("m/3_c.sqlite.autocommit.up.sql", THIRD),
        ("m/1_a.up.sql", NEVER),
        ("m/2_b.mysql.up.sql", NEVER),
        ("m/3_c.sqlite.down.sql", NEVER),
    ];
    assert_runs("pop", 3, &files);
}

#[test]
fn another_delimiter_ends_statements() {
    let statements = [START, SECOND, THIRD]
        .map(|sql| sql.replace(';', " |\n"))
        .concat();
    assert_runs(
        "mybatis",
        1,
        &[(
            "m/1_a.sql",
            &format!("-- @DELIMITER |\n{statements}-- //@UNDO\n{NEVER}"),
        )],
    );
    assert_runs(
        "atlas",
        1,
        &[(
            "m/1_a.sql",
            &format!("-- atlas:delimiter |\n\n{statements}"),
        )],
    );
}

#[test]
fn flyway_s_locations_make_one_sequence_unless_each_counts_by_itself() {
    let schema = "{schema: [m, n]}";
    let shared = [
        ("m/V1__a.sql", START),
        ("n/V2__b.sql", SECOND),
        ("m/V3__c.sql", THIRD),
    ];
    Project::new(schema, &shared)
        .check("SELECT c FROM t", "")
        .tool();
    let apart = [
        ("m/V1__a.sql", START),
        ("m/V2__b.sql", SECOND),
        ("n/V1__c.sql", THIRD),
    ];
    Project::new(schema, &apart)
        .check("SELECT c FROM t", "")
        .tool();
}

#[test]
fn runners_with_sections_that_undo() {
    let runners = [
        (
            "goose",
            "-- +goose Up",
            "--+goose down",
            ["m/1_a.sql", "m/2_b.sql", "m/10_c.sql"],
        ),
        (
            "dbmate",
            "-- migrate:up transaction:false",
            "-- migrate:down",
            ["m/10_a.sql", "m/1b.sql", "m/2_c.sql"],
        ),
        (
            "sql-migrate",
            "-- +migrate Up",
            "-- +migrate Down",
            ["m/2_a.sql", "m/10-b.sql", "m/c.sql"],
        ),
        (
            "tern",
            "",
            "---- create above / drop below ----",
            ["m/001_a.sql", "m/002_b.sql", "m/003_c.sql"],
        ),
        (
            "play",
            "# Adds it\n# --- !Ups",
            "# --- !Downs",
            ["m/1.sql", "m/02.sql", "m/3.sql"],
        ),
        (
            "mybatis",
            "-- // Adds it",
            "-- //@UNDO",
            ["m/bootstrap.sql", "m/2_b.sql", "m/10_c.sql"],
        ),
        (
            "atlas",
            "-- atlas:txtar\n\n-- migration.sql --",
            "-- down.sql --",
            ["m/10_a.sql", "m/2_b.sql", "m/c.sql"],
        ),
        (
            "plain",
            "-- Up Migration",
            "-- Down Migration",
            ["m/2_a.sql", "m/10_b.sql", "m/c/d.sql"],
        ),
    ];
    for (runner, up, down, names) in runners {
        let [a, b, c] = [START, SECOND, THIRD].map(|sql| format!("{up}\n{sql}\n{down}\n{NEVER}\n"));
        let mut files = vec![(names[0], a.as_str()), (names[1], &b), (names[2], &c)];
        files.extend((runner != "plain").then_some(("m/archive/0_old.sql", NEVER)));
        assert_runs(runner, 3, &files);

        let alone = Project::new("{schema: a.sql}", &[("a.sql", &a)]);
        alone.check("SELECT a FROM t", "").tool();
    }
}

#[test]
fn flyway_goes_by_version_from_the_last_baseline_with_its_callbacks() {
    let files = [
        ("m/z/beforeMigrate.sql", "CREATE TABLE first (n INT);"),
        (
            "m/B1.5__start.sql",
            "DROP TABLE first; CREATE TABLE t (a TEXT);",
        ),
        ("m/tables/V1_10__b.sql", SECOND),
        ("m/changes/V2.sql", THIRD),
        ("m/b/R__1_view.sql", "CREATE VIEW v AS SELECT c FROM t;"),
        ("m/a/R__2_view.sql", "DROP VIEW v;"),
        ("m/afterMigrate__grants.sql", "SELECT c FROM t;"),
        ("m/B1__older.sql", NEVER),
        ("m/V1.5.0__a.sql", NEVER),
        ("m/U2__c.sql", NEVER),
        ("m/afterClean.sql", NEVER),
    ];
    assert_runs("flyway", 7, &files);

    let each = [
        ("m/V1__a.sql", START),
        ("m/V2__b.sql", SECOND),
        ("m/afterEachMigrate.sql", "SELECT 1;"),
    ];
    let ran = [
        "V1__a.sql",
        "afterEachMigrate.sql",
        "V2__b.sql",
        "afterEachMigrate.sql",
    ];
    assert_eq!(applied(&checked("", &each, "SELECT b FROM t")), ran);
}

#[test]
fn runners_that_list_their_files_or_start_late() {
    let journal = r#"{"entries": [{"tag": "0001_a"}, {"tag": "0000_b"}]}"#;
    let unended = format!("ALTER TABLE t ADD b TEXT\n--> statement-breakpoint\n{THIRD}");
    let drizzle = [
        ("m/0001_a.sql", START),
        ("m/0000_b.sql", &unended),
        ("m/0002_c.sql", NEVER),
        ("m/meta/_journal.json", journal),
    ];
    assert_runs("drizzle", 2, &drizzle);

    let plan = "%project=p\n\n# Notes\nt 2024 A <a@b>\n@v1 2024 A <a@b>\n+ more/b [t] 2024 A <a@b>\nt [t@v1] 2024 A <a@b>\n";
    let sqitch = [
        ("m/deploy/t@v1.sql", START),
        ("m/deploy/more/b.sql", SECOND),
        ("m/deploy/t.sql", THIRD),
        ("m/deploy/unplanned.sql", NEVER),
        ("m/revert/t.sql", NEVER),
        ("m/sqitch.plan", plan),
    ];
    assert_runs("sqitch", 3, &sqitch);

    let checkpoint = format!("-- atlas:checkpoint\n\n{START}{SECOND}");
    assert_runs(
        "atlas",
        2,
        &[
            ("m/2_all.sql", &checkpoint),
            ("m/3_c.sql", THIRD),
            ("m/1_a.sql", NEVER),
        ],
    );

    let committed = format!("--! Previous: -\n\n{START}{SECOND}{THIRD}");
    assert_runs(
        "graphile-migrate",
        1,
        &[
            ("m/committed/000001.sql", &committed),
            ("m/current.sql", NEVER),
        ],
    );

    let trigger = format!(
        "-- !Ups\n{START}{SECOND}{THIRD} CREATE TRIGGER x AFTER INSERT ON t BEGIN SELECT 1;; END;"
    );
    assert_runs("play", 1, &[("m/1.sql", &trigger), ("m/3.sql", NEVER)]);
}

#[test]
fn text_that_a_runner_skips_does_not_run() {
    let all = format!("{START}\n{SECOND}\n{THIRD}\n");
    assert_runs(
        "sql-migrate",
        1,
        &[("m/1_a.sql", &format!("{NEVER}\n-- +migrate Up\n{all}"))],
    );
    assert_runs(
        "mybatis",
        1,
        &[(
            "m/1_a.sql",
            &format!("// A comment\n{all}-- //@UNDO\n{NEVER}"),
        )],
    );
}

#[test]
fn a_runner_s_own_table_is_there_unless_a_migration_makes_it() {
    let uses = [(
        "m/1_a.sql",
        "-- migrate:up\nCREATE VIEW v AS SELECT version FROM schema_migrations;",
    )];
    checked("", &uses, "SELECT version FROM v").tool();
    let makes = [(
        "m/1_a.sql",
        "-- migrate:up\nCREATE TABLE \"schema_migrations\" (own TEXT);",
    )];
    checked(
        "migrations: dbmate",
        &makes,
        "SELECT own FROM schema_migrations",
    )
    .tool();

    let silent = [("m/1_a.sql", "CREATE TABLE t (schema_version TEXT);")];
    checked(
        "migrations: sqlx",
        &silent,
        "SELECT success FROM _sqlx_migrations",
    )
    .tool();
    checked("", &silent, "SELECT 1 AS n FROM schema_version").assert_only(
        Error,
        "schema_version",
        "schema_version",
    );
}
