//! A server's statements, checked from its migrations on a throw-away server.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::process::{Command, Stdio};

use toolwright_tests::database::{Database, Driver};
use toolwright_tests::folder::{Folder, Ran, run};
use toolwright_tests::scratch::Scratch;
use toolwright_tests::wait;

use crate::{majors, migrated, tools, tools_of, tools_without_programs, variable};

const SCHEMA: &str = "CREATE TABLE orders (\n  id int PRIMARY KEY,\n  status text NOT NULL\n);";
const STATEMENTS: [&str; 3] = [
    "SELECT status FROM orders",
    "SELECT id FROM orders",
    "SELECT 1 AS n FROM orders WHERE status = :s",
];

fn validate(folder: &Folder) -> Ran {
    run(&mut tools(folder, &["validate"]))
}

#[track_caller]
fn assert_says(ran: &Ran, code: i32, phrases: &[&str]) {
    assert!(
        ran.code == code && phrases.iter().all(|phrase| ran.stderr.contains(phrase)),
        "{ran:?}"
    );
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_new_migration_shows_which_tools_it_breaks() {
    let folder = migrated("postgresql", SCHEMA, &STATEMENTS);
    assert_says(
        &validate(&folder),
        0,
        &["`toolwright.lock` does not exist", "ok: 3 tools, 1 warning"],
    );
    assert!(!folder.path("toolwright.lock").exists());
    assert_says(&run(&mut tools(&folder, &["lock"])), 0, &["wrote"]);
    assert_eq!(
        tools_without_programs(&folder, &["validate", "--strict"]).code,
        0
    );

    folder.write(
        "migrations/1_start.sql",
        format!("\u{feff}{}  \r\n", SCHEMA.replace('\n', "\r\n")),
    );
    folder.write("migrations/2_rename.down.sql", "DROP TABLE orders");
    assert_eq!(
        tools_without_programs(&folder, &["validate", "--strict"]).code,
        0
    );

    folder.write(
        "migrations/2_rename.up.sql",
        "ALTER TABLE orders RENAME status TO state",
    );
    let broken = validate(&folder);
    assert_says(
        &broken,
        1,
        &[
            "tools.yaml:2:",
            "tools.yaml:4:",
            "`migrations/2_rename.up.sql` is new",
        ],
    );
    assert!(!broken.stderr.contains("tools.yaml:3:"), "{broken:?}");

    folder.write(
        "migrations/2_rename.up.sql",
        "CREATE INDEX ON orders (status)",
    );
    assert_says(
        &run(&mut tools(&folder, &["lock", "--check"])),
        1,
        &["`migrations/2_rename.up.sql` is new"],
    );
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_mistake_in_a_migration_is_one_error_on_its_line() {
    let cases = [
        (
            "SELECT 1;\nALTER TABLE order_s\n  ADD note text;",
            ["2_bad.sql:2:13", "did you mean `orders`?"],
        ),
        (
            "ALTER TABLE orders\n  ADD note txet;",
            ["2_bad.sql:2:12", "txet"],
        ),
        (
            "SELECT 'é';\nCREATE TABLE é (a int,);",
            ["2_bad.sql:2:23", "syntax error"],
        ),
        ("SELECT 'never closed;", ["2_bad.sql:1:8", "never closed"]),
        ("\\i other.sql", ["2_bad.sql:1:1", "list each SQL file"]),
        (
            "\nCREATE EXTENSION no_such;",
            ["2_bad.sql:2:18", "--scratch-url"],
        ),
    ];
    for (script, phrases) in cases {
        let folder = migrated("postgresql", SCHEMA, &STATEMENTS);
        folder.write("migrations/2_bad.sql", script);
        let ran = validate(&folder);
        assert_says(&ran, 1, &phrases);
        assert_eq!(ran.stderr.matches("-->").count(), 1, "{ran:?}");
    }
}

#[test]
#[ignore = "needs PostgreSQL"]
fn migrations_apply_as_their_tools_would_apply_them() {
    let script = "CREATE TYPE mood AS ENUM ('a'); CREATE SCHEMA app; ALTER DATABASE shop SET search_path = app, public;
        BEGIN; CREATE TABLE app.t (m mood NOT NULL); SAVEPOINT s; DROP TABLE app.t; ROLLBACK TO s; COMMIT;
        LOCK app.t; ALTER TYPE mood ADD VALUE 'b'; INSERT INTO app.t VALUES ('b');
        CREATE INDEX CONCURRENTLY ON app.t (m); GRANT SELECT ON app.t TO reader, \"Other Reader\";";
    for major in majors() {
        let folder = migrated("postgresql", script, &["SELECT m FROM t WHERE m = 'b'"]);
        assert_says(
            &run(tools(&folder, &["lock"]).env("TOOLWRIGHT_POSTGRES_BIN", major)),
            0,
            &["wrote"],
        );
    }
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn a_dump_serves_as_the_schema() {
    let script = r"CREATE EXTENSION vector; CREATE TABLE notes (id serial PRIMARY KEY, body text, v vector(2));
        INSERT INTO notes (body) VALUES (E'it''s;\n\\.'); CREATE VIEW ids AS SELECT id FROM notes;
        CREATE FUNCTION one() RETURNS int BEGIN ATOMIC SELECT 1; END;";
    let database = Database::create(Driver::Postgres, script).await;
    let program = format!("{}/pg_dump", variable("TOOLWRIGHT_TEST_POSTGRES_BIN"));
    let dump =
        run(Command::new(program).args(["--create", "--clean", "--if-exists", &database.url]));
    assert!(dump.stdout.contains("COPY public.notes"), "{dump:?}");
    let folder = migrated(
        "postgresql",
        &dump.stdout,
        &["SELECT one(), v, more FROM ids JOIN notes USING (id)"],
    );
    folder.write("migrations/2_later.sql", "ALTER TABLE notes ADD more int");
    assert_says(&run(&mut tools(&folder, &["lock"])), 0, &["wrote"]);
    let scratch = ["lock", "--check", "--scratch-url", &database.url];
    assert_says(
        &tools_without_programs(&folder, &scratch),
        0,
        &["up to date"],
    );
}

#[test]
fn with_no_programs_and_no_lock_there_is_one_error_that_says_what_to_do() {
    for driver in ["postgresql", "mysql"] {
        let folder = migrated(driver, SCHEMA, &STATEMENTS);
        for command in ["validate", "lock"] {
            let ran = tools_without_programs(&folder, &[command]);
            assert_says(&ran, 1, &["--scratch-url"]);
            let errors = ran
                .stderr
                .lines()
                .filter(|line| line.starts_with("error") && !line.contains("found 1"));
            assert_eq!(errors.count(), 1, "{ran:?}");
        }
    }
}

#[test]
#[ignore = "needs PostgreSQL"]
fn statements_are_checked_on_the_datasource_s_search_path() {
    let folder = migrated(
        "postgresql",
        "CREATE SCHEMA app; CREATE TABLE app.t (n int)",
        &["SELECT n FROM t"],
    );
    assert_says(&run(&mut tools(&folder, &["lock"])), 1, &["does not exist"]);
    let resources = fs::read_to_string(folder.path("resources.yaml")).unwrap();
    folder.write(
        "resources.yaml",
        resources.replace("lock: ", "settings: {search_path: app}, lock: "),
    );
    assert_says(&run(&mut tools(&folder, &["lock"])), 0, &["wrote"]);
}

/// The processes whose command line names `folder`.
fn processes_in(folder: &Folder) -> usize {
    let wanted = folder.path("").display().to_string();
    let lines = fs::read_dir("/proc")
        .unwrap()
        .filter_map(|entry| fs::read(entry.ok()?.path().join("cmdline")).ok());
    lines
        .filter(|line| String::from_utf8_lossy(line).contains(&wanted))
        .count()
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn servers_run_side_by_side_and_leave_nothing_even_when_the_command_is_killed() {
    let temporary = Folder::with(&[]);
    fs::set_permissions(temporary.path(""), fs::Permissions::from_mode(0o777)).unwrap();
    let start = |folder: &Folder| {
        tools(folder, &["validate"])
            .env("TMPDIR", temporary.path(""))
            .stderr(Stdio::null())
            .spawn()
            .unwrap()
    };
    let folders = || fs::read_dir(temporary.path("")).unwrap().count();
    let quick = migrated("postgresql", SCHEMA, &STATEMENTS);
    for mut command in [start(&quick), start(&quick), start(&quick)] {
        assert!(command.wait().unwrap().success());
    }
    assert_eq!((folders(), processes_in(&temporary)), (0, 0));

    let stuck = migrated("postgresql", "SELECT pg_sleep(50)", &STATEMENTS);
    let moments: [&dyn Fn() -> bool; 2] = [&|| folders() == 1, &|| processes_in(&temporary) > 0];
    for has_come in moments {
        let mut command = start(&stuck);
        wait::eventually("the server starts", async || has_come()).await;
        command.kill().unwrap();
        command.wait().unwrap();
        wait::eventually("all is gone", async || {
            folders() + processes_in(&temporary) == 0
        })
        .await;
    }
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_build_checks_against_the_migrations() {
    let project = Scratch::new("from-migrations");
    let resources = "datasources:\n  db: {driver: postgresql, url: '${APP_DB}', schema: migrations, lock: toolwright.lock}";
    let main = "mod tools { toolwright::include_tools!(); }\nuse tools::*;\n\
        fn main() { let _ = (T0(), |row: T0Row| -> String { row.status }); }";
    project
        .write("resources.yaml", resources)
        .write("migrations/1.sql", SCHEMA)
        .write("src/main.rs", main);
    let build = |programs: &str| {
        run(project
            .cargo()
            .arg("build")
            .env("TOOLWRIGHT_POSTGRES_BIN", programs))
    };
    let programs = variable("TOOLWRIGHT_TEST_POSTGRES_BIN");

    project.write("tools.yaml", tools_of(&["SELECT stauts FROM orders"]));
    let helpless = build("/no/such/folder");
    assert_says(
        &helpless,
        101,
        &["resources.yaml:2:", "install PostgreSQL's server programs"],
    );
    assert!(!helpless.stderr.contains("main.rs"), "{helpless:?}");
    assert_says(
        &build(&programs),
        101,
        &["tools.yaml:2:", "\"stauts\" does not exist"],
    );

    project.write("tools.yaml", tools_of(&STATEMENTS));
    assert_says(
        &build(&programs),
        0,
        &["warning", "run `toolwright tools lock`"],
    );
    assert!(
        !project.path("toolwright.lock").exists() && !build(&programs).stderr.contains("Compiling")
    );

    let mut lock = tools(&Folder::with(&[]), &["lock"]);
    assert_eq!(run(lock.current_dir(project.path(""))).code, 0);
    let fresh = build("/no/such/folder");
    assert!(
        fresh.code == 0 && !fresh.stderr.contains("toolwright.lock"),
        "{fresh:?}"
    );

    project.write(
        "migrations/2.sql",
        "ALTER TABLE orders RENAME status TO state",
    );
    assert_says(&build(&programs), 101, &["tools.yaml:2:", "tools.yaml:4:"]);
}
