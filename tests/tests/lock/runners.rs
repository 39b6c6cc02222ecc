//! What migrations find on a server, what a lock file records of them, and `tools schema`.

use std::fs;

use serde_json::{Value, json};
use toolwright_check::resources::migrations::RUNNERS;
use toolwright_tests::folder::{Folder, Ran, run};

use crate::{majors, project, tools, tools_without_programs};

type Files<'a> = &'a [(&'a str, &'a str)];

fn folder_of(keys: &str, files: Files, statement: &str) -> Folder {
    let folder = project(&[statement]);
    folder.write(
        "resources.yaml",
        format!("datasources:\n  db: {{schema: m, {keys}}}\n"),
    );
    for (name, text) in files {
        folder.write(name, text);
    }
    folder
}

#[track_caller]
fn succeeds(ran: Ran) -> Ran {
    assert_eq!(ran.code, 0, "{ran:?}");
    ran
}

#[track_caller]
fn tables(keys: &str, files: Files, programs: &str) -> Vec<String> {
    let folder = folder_of(
        &format!("driver: postgresql, {keys}"),
        files,
        "SELECT 1 AS n",
    );
    let ran =
        run(tools(&folder, &["schema", "--format", "json"])
            .env("TOOLWRIGHT_POSTGRES_BIN", programs));
    let shown: Value = serde_json::from_str(&succeeds(ran).stdout).unwrap();
    shown[0]["tables"]
        .as_array()
        .unwrap()
        .iter()
        .map(|table| table["name"].as_str().unwrap().to_owned())
        .collect()
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_search_path_holds_for_later_migrations() {
    let majors = majors();
    let later = ("m/2_b.sql", "CREATE TABLE t (n int);");
    let cases = [
        (
            "",
            "CREATE SCHEMA app; SET search_path TO app, public;",
            "app.t",
        ),
        (
            "",
            "CREATE SCHEMA app; ALTER DATABASE shop SET search_path TO app;",
            "app.t",
        ),
        (
            "",
            "CREATE SCHEMA app; ALTER ROLE CURRENT_USER SET search_path TO app;",
            "app.t",
        ),
        (
            "",
            "CREATE SCHEMA app; SET LOCAL search_path TO app;",
            "public.t",
        ),
        (
            "",
            "-- PostgreSQL database dump\nCREATE SCHEMA app; SET search_path = app, pg_catalog;",
            "public.t",
        ),
        (
            "settings: {search_path: app}",
            "CREATE SCHEMA app;",
            "app.t",
        ),
        (
            "settings: {search_path: '\"It''s\", public'}",
            "SELECT 1;",
            "It's.t",
        ),
        (
            "url: 'postgres:///a?options=-c%20search_path%3Dapp'",
            "SELECT 1;",
            "app.t",
        ),
    ];
    for (index, (keys, first, table)) in cases.into_iter().enumerate() {
        let programs = if index % 2 == 0 {
            majors.first()
        } else {
            majors.last()
        };
        assert_eq!(
            tables(keys, &[("m/1_a.sql", first), later], programs.unwrap()),
            [table],
            "{first}"
        );
    }

    // Flyway starts each file on its own path.
    let flyway = [
        (
            "m/V1__a.sql",
            "CREATE SCHEMA app; SET search_path TO app; CREATE TABLE a (n int);",
        ),
        ("m/V2.0__b.sql", "CREATE TABLE b (LIKE a);"),
    ];
    assert_eq!(
        tables("", &flyway, majors.last().unwrap()),
        ["app.a", "public.b"]
    );
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_table_whose_schema_depends_on_the_runner_is_an_error_until_that_is_named() {
    let first = ("m/V1__a.sql", "CREATE SCHEMA app; SET search_path TO app;");
    let files = [first, ("m/V2__b.sql", "CREATE TABLE t (n int);")];
    let ran = run(&mut tools(
        &folder_of("driver: postgresql", &files, "SELECT 1 AS n"),
        &["validate"],
    ));
    assert!(
        ran.code == 1
            && ran
                .stderr
                .contains("`migrations: refinery` or `migrations: flyway`"),
        "{ran:?}"
    );

    let programs = majors().pop().unwrap();
    assert_eq!(
        tables("migrations: flyway", &files, &programs),
        ["public.flyway_schema_history", "public.t"]
    );
    assert_eq!(
        tables("migrations: refinery", &files, &programs),
        ["app.t", "public.refinery_schema_history"]
    );
    for certain in [
        "CREATE TABLE app.t (n int);",
        "SET search_path TO app; CREATE TABLE t (n int);",
    ] {
        assert_eq!(
            tables("", &[first, ("m/V2__b.sql", certain)], &programs),
            ["app.t"]
        );
    }
}

#[test]
#[ignore = "needs PostgreSQL"]
fn each_runner_s_own_table_can_be_made() {
    for (driver, runner) in RUNNERS
        .iter()
        .flat_map(|runner| ["postgresql", "sqlite"].map(|driver| (driver, runner)))
    {
        let Some(path) = runner.history_table() else {
            continue;
        };
        let table = if driver == "sqlite" {
            path.rsplit('.').next().unwrap()
        } else {
            path
        };
        let folder = project(&[format!("SELECT count(*) AS n FROM {table}")]);
        let entry = format!(
            "{{driver: {driver}, schema: a.sql, migrations: {}}}",
            runner.name
        );
        folder.write("resources.yaml", format!("datasources:\n  db: {entry}\n"));
        folder.write("a.sql", "SELECT 1;");
        succeeds(run(&mut tools(&folder, &["validate"])));
    }
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_placeholder_in_a_block_is_named_when_the_block_fails() {
    let files = [(
        "m/V1__a.sql",
        "CREATE TABLE t (n int); DO $$ BEGIN GRANT SELECT ON t TO ${reader}; END $$;",
    )];
    let ran = run(&mut tools(
        &folder_of("driver: postgresql", &files, "SELECT n FROM t"),
        &["validate"],
    ));
    assert!(
        ran.code == 1 && ran.stderr.contains("the placeholder `reader` has no value"),
        "{ran:?}"
    );
    let filled = folder_of(
        "driver: postgresql, placeholders: {reader: app}",
        &files,
        "SELECT n FROM t",
    );
    succeeds(run(&mut tools(&filled, &["validate"])));
}

/// A lock file as release 25b0dd5 writes it for these fingerprints.
fn released_lock(schema: &[(&str, &str)]) -> String {
    let schema: String = schema
        .iter()
        .map(|(name, hash)| format!("      {name}: {hash}\n"))
        .collect();
    RELEASED.replace("SCHEMA\n", &schema)
}

const RELEASED: &str = "version: 1
datasources:
  db:
    driver: postgresql
    schema:
SCHEMA
    tools:
      t0:
      - statements: [SELECT n FROM t]
        read_only: true
        columns: [{name: n, type: integer}]
";

#[test]
fn a_released_lock_file_is_fresh_only_if_its_schema_was_read_rightly() {
    let is_fresh = |files: Files, schema: Files| {
        let folder = folder_of(
            "driver: postgresql, lock: toolwright.lock",
            files,
            "SELECT n FROM t",
        );
        folder.write("toolwright.lock", released_lock(schema));
        let ran = tools_without_programs(&folder, &["validate", "--strict"]);
        assert!(ran.code == 0 || ran.stderr.contains("is behind"), "{ran:?}");
        ran.code == 0
    };
    let goose = "-- +goose Up\nCREATE TABLE t (n int);\n-- +goose Down\nDROP TABLE t;\n";
    assert!(is_fresh(
        &[("m/1_a.sql", goose)],
        &[("m/1_a.sql", "6b641ed61cfcc857")]
    ));

    let (table, index) = ("CREATE TABLE t (n int);", "SELECT '${kept}';");
    let in_order = [
        ("m/V1__a.sql", table),
        ("m/V2__b.sql", index),
        ("m/U2__b.sql", "SELECT 2;"),
    ];
    assert!(is_fresh(
        &in_order,
        &[
            ("m/V1__a.sql", "5e8c9f16853c04ea"),
            ("m/V2__b.sql", "064293aa1f66e81c")
        ]
    ));
    // The release went by the folders' names.
    let reordered = [("m/b/V1__a.sql", table), ("m/a/V2__b.sql", index)];
    assert!(!is_fresh(
        &reordered,
        &[
            ("m/a/V2__b.sql", "064293aa1f66e81c"),
            ("m/b/V1__a.sql", "5e8c9f16853c04ea")
        ]
    ));
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_new_order_or_placeholder_makes_the_lock_file_stale() {
    let journal =
        |tags: [&str; 2]| json!({"entries": tags.map(|tag| json!({"tag": tag}))}).to_string();
    let files = [
        ("m/a.sql", "CREATE TABLE t (n int);"),
        ("m/b.sql", "SELECT 1;"),
        ("m/meta/_journal.json", &journal(["a", "b"])),
    ];
    let folder = folder_of(
        "driver: postgresql, lock: toolwright.lock",
        &files,
        "SELECT n FROM t",
    );
    succeeds(run(&mut tools(&folder, &["lock"])));
    succeeds(tools_without_programs(&folder, &["validate"]));
    folder.write("m/meta/_journal.json", journal(["b", "a"]));
    assert!(
        tools_without_programs(&folder, &["validate"])
            .stderr
            .contains("has changed")
    );

    let keys = "driver: postgresql, lock: toolwright.lock, placeholders: {kind: int}";
    let folder = folder_of(
        keys,
        &[("m/V1__a.sql", "CREATE TABLE t (n ${kind});")],
        "SELECT n FROM t",
    );
    succeeds(run(&mut tools(&folder, &["lock"])));
    folder.write(
        "resources.yaml",
        fs::read_to_string(folder.path("resources.yaml"))
            .unwrap()
            .replace("int", "text"),
    );
    assert!(
        tools_without_programs(&folder, &["validate"])
            .stderr
            .contains("has changed")
    );
}

const DIESEL: Files = &[
    (
        "m/20160305_a/up.sql",
        "CREATE TABLE t (id integer PRIMARY KEY);",
    ),
    ("m/2019-06-01_b/up.sql", "ALTER TABLE t ADD mail text;"),
    ("m/2019-06-01_b/down.sql", "ALTER TABLE t DROP mail;"),
];

const FILES_SHOWN: &str = "datasource db, read as diesel\n\n\
    applied\n  m/20160305_a/up.sql\n  m/2019-06-01_b/up.sql\n\nnot applied\n  m/2019-06-01_b/down.sql\n";

#[test]
fn tools_schema_shows_the_order_and_the_tables() {
    let folder = folder_of("driver: sqlite", DIESEL, "SELECT mail FROM t");
    let shown = succeeds(tools_without_programs(&folder, &["schema", "db"])).stdout;
    assert_eq!(
        shown,
        format!("{FILES_SHOWN}\nt\n  id    INTEGER  not null\n  mail  TEXT\n")
    );

    let unknown = tools_without_programs(&folder, &["schema", "dc"]);
    assert!(
        unknown.code == 1 && unknown.stderr.contains("no datasource `dc`"),
        "{unknown:?}"
    );

    folder.write("m/2019-06-01_b/up.sql", "ALTER TABLE u ADD mail text;");
    let failed = tools_without_programs(&folder, &["schema"]);
    assert!(
        failed.code == 1 && failed.stdout == FILES_SHOWN && failed.stderr.contains("up.sql:1:13"),
        "{failed:?}"
    );
}

#[test]
#[ignore = "needs PostgreSQL and MariaDB"]
fn tools_schema_asks_a_throw_away_server() {
    let tables = [
        (
            "postgresql",
            "public.t\n  id    integer  not null\n  mail  text\n",
        ),
        ("mysql", "t\n  id    int(11)  not null\n  mail  text\n"),
    ];
    for (driver, table) in tables {
        let folder = folder_of(&format!("driver: {driver}"), DIESEL, "SELECT mail FROM t");
        assert_eq!(
            succeeds(run(&mut tools(&folder, &["schema"]))).stdout,
            format!("{FILES_SHOWN}\n{table}")
        );
    }
}
