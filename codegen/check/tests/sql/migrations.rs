//! Each runner's folder: which files run, in what order, and which parts of them.

use toolwright_check::Level::{Error, Warning};

use crate::{Outcome, Project};

const START: &str = "CREATE TABLE t (a TEXT);";
const SECOND: &str = "ALTER TABLE t ADD b TEXT;";
const THIRD: &str = "ALTER TABLE t RENAME b TO c;";
/// It fails, so it must not run.
const NEVER: &str = "DROP TABLE never;";

type Files<'a> = &'a [(&'a str, &'a str)];

fn checked(keys: &str, files: Files, sql: &str) -> Outcome {
    Project::new(
        &format!("{{url: 'sqlite::memory:', schema: m, {keys}}}"),
        files,
    )
    .check(sql, "")
}

/// The files that ran, without the folder.
#[track_caller]
fn applied(outcome: &Outcome) -> Vec<&str> {
    outcome.tool();
    let setup = &outcome.0.bundle.as_ref().unwrap().resources.datasources["db"].setup;
    setup
        .iter()
        .filter_map(|script| script.name.strip_prefix("m/"))
        .collect()
}

/// The first `count` of `files` run in that order, whether the runner is named or not.
#[track_caller]
fn assert_runs(runner: &str, count: usize, files: Files) {
    let expected: Vec<_> = files[..count].iter().map(|(name, _)| &name[2..]).collect();
    for keys in [String::new(), format!("migrations: {runner}")] {
        let outcome = checked(&keys, files, "SELECT a, c FROM t");
        assert_eq!(applied(&outcome), expected, "{runner} with `{keys}`");
        assert!(
            outcome.0.report.diagnostics().is_empty(),
            "{}",
            outcome.0.report
        );
    }
}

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
fn so_does_one_that_is_nearly_named_as_a_version() {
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
fn placeholders_are_filled_and_one_without_a_value_is_named() {
    let header = "--! Previous: -\n";
    for (name, head, written) in [
        ("m/V1__a.sql", "", "${column}"),
        ("m/001_a.sql", "", "{{ .column }}"),
        ("m/committed/000001.sql", header, ":COLUMN"),
    ] {
        let sql = format!(
            "{head}-- {written}\nCREATE TABLE t (n TEXT DEFAULT '${{a}} {{{{.b}}}} :C', {written} TEXT);"
        );
        checked(
            "placeholders: {column: nick}",
            &[(name, &sql)],
            "SELECT nick FROM t",
        )
        .tool();
        checked("", &[(name, &sql)], "SELECT n FROM t").assert_only(Error, written, "has no value");

        // What follows a value is still shown at its own place in the file.
        let later = format!("{sql}\nALTER TABLE t DROP missing;");
        let outcome = checked(
            "placeholders: {column: a_much_longer_name}",
            &[(name, &later)],
            "SELECT n FROM t",
        );
        outcome.assert_only(Error, "missing", "`missing`");
    }
}

#[test]
fn a_template_includes_others_but_not_without_end() {
    let include = "{{ template \"shared/t.sql\" . }}";
    let files = [
        ("m/001_a.sql", include),
        (
            "m/shared/t.sql",
            "{{/* A table */}} CREATE TABLE t ({{.a}} TEXT);",
        ),
    ];
    assert_eq!(
        applied(&checked(
            "placeholders: {a: nick}",
            &files,
            "SELECT nick FROM t"
        )),
        ["001_a.sql"]
    );
    checked("", &files, "SELECT 1 AS n").assert_only(Error, include, "`a` has no value");

    let endless = [
        ("m/001_a.sql", include),
        ("m/shared/t.sql", &include.repeat(3)),
    ];
    checked("", &endless, "SELECT 1 AS n").assert_only(Error, include, "includes itself");
    let action = [("m/001_a.sql", "{{ range .all }} SELECT 1; {{ end }}")];
    checked("", &action, "SELECT 1 AS n").assert_only(
        Error,
        "{{ range .all }}",
        "only by its runner",
    );
}

#[test]
fn a_template_may_include_many_files() {
    let all = "{{ template \"shared/nothing.sql\" }}".repeat(300) + START;
    checked(
        "",
        &[("m/001_a.sql", &all), ("m/shared/nothing.sql", "")],
        "SELECT a FROM t",
    )
    .tool();
}

#[test]
fn a_template_s_condition_picks_a_branch() {
    let sql = r#"CREATE TABLE t ({{ if eq .kind "x" }} {{ if .wide }} a {{ else }} b {{ end }} {{ else }} c {{ end }} TEXT
        {{- if ne .kind "y" }} DEFAULT '' {{ end -}});"#;
    let files = [("m/001_a.sql", sql)];
    for (values, column) in [
        ("kind: x, wide: w", "a"),
        ("kind: x, wide: ''", "b"),
        ("kind: z", "c"),
    ] {
        checked(
            &format!("placeholders: {{{values}}}"),
            &files,
            &format!("SELECT {column} FROM t"),
        )
        .tool();
    }
    checked("", &files, "SELECT 1 AS n").assert_only(
        Error,
        r#"{{ if eq .kind "x" }}"#,
        "`kind` has no value",
    );

    for unread in [
        "{{ if .a }} SELECT 1;",
        "{{ if .a }} SELECT 1; {{ else if .b }} SELECT 2; {{ end }}",
    ] {
        let outcome = checked(
            "placeholders: {a: x}",
            &[("m/001_a.sql", unread)],
            "SELECT 1 AS n",
        );
        outcome.assert_only(Error, "{{ if .a }}", "only by its runner");
    }
}

#[test]
fn goose_and_pop_have_placeholders_of_their_own() {
    let goose = "-- +goose Up\n-- +goose ENVSUB ON\nCREATE TABLE t ($NICK TEXT);";
    let pop = r#"CREATE TABLE t ({{ index .Options "NICK" }} TEXT);"#;
    for file in [("m/1_a.sql", goose), ("m/1_a.sqlite3.up.sql", pop)] {
        checked("placeholders: {NICK: b}", &[file], "SELECT b FROM t").tool();
    }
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

#[test]
fn a_file_that_does_not_run_may_be_unreadable() {
    let project = Project::new("{schema: m}", &[("m/1_a.up.sql", START)]);
    for name in ["m/1_a.down.sql", "config.toml", "flyway.conf"] {
        std::fs::write(project.0.path().join(name), b"-- caf\xe9\n").unwrap();
    }
    project.check("SELECT a FROM t", "").tool();
}
