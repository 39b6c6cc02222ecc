//! Databases that hold other things than their declarations say, or need code that we lack.

use serde_json::{Value, json};
use toolwright_tests::database::{Database, SERVERS};
use toolwright_tests::folder::{Folder, Ran, run};
use toolwright_tests::toolwright;

use crate::succeeded;

const LARGE_IDS: &str = "CREATE TABLE people (id BIGINT PRIMARY KEY, age INTEGER);
                         INSERT INTO people VALUES (9007199254740993, 1), (9007199254740992, 2);";

fn call(folder: &Folder, url: &str, tool: &str, arguments: Value) -> Ran {
    let mut command = toolwright!(folder);
    command.args([
        "tools",
        "call",
        "--tools",
        "app/tools.yaml",
        tool,
        "--args",
        &arguments.to_string(),
    ]);
    run(command.env("DATABASE_URL", url))
}

fn initialized(fill: impl FnOnce(&rusqlite::Connection)) -> (Folder, String) {
    let folder = Folder::with(&[]);
    fill(&rusqlite::Connection::open(folder.path("app.db")).unwrap());
    let ran = run(toolwright!(
        folder,
        "init",
        "app",
        "--from",
        "sqlite:app.db"
    ));
    assert_eq!(ran.code, 0, "{}", ran.stderr);
    (folder, ran.stderr)
}

#[test]
fn values_are_read_as_they_are_stored() {
    let script = "CREATE TABLE t (id TEXT PRIMARY KEY, done BOOLEAN, count INTEGER);
                  INSERT INTO t VALUES (x'0123456789abcdef0123456789abcdef', 'yes', '');";
    let (folder, _) = initialized(|db| db.execute_batch(script).unwrap());
    let row = json!({"id": "01234567-89ab-cdef-0123-456789abcdef", "done": "yes", "count": null});
    assert_eq!(
        call(&folder, "", "list_t", json!({})).json()["rows"],
        json!([row])
    );
    assert_eq!(
        call(&folder, "", "get_t", json!({"id": row["id"]})).json(),
        row
    );
}

#[test]
fn what_needs_an_application_s_own_code_is_left_out() {
    // Without that code, such objects can only be written straight into the catalog.
    let script = "CREATE TABLE notes (id INTEGER PRIMARY KEY, title TEXT); INSERT INTO notes VALUES (1, 'a');
        CREATE INDEX sorted ON notes (title COLLATE nocase); CREATE INDEX short ON notes (lower(title));
        PRAGMA writable_schema = 1;
        UPDATE sqlite_master SET sql = replace(replace(sql, 'nocase', 'natural_order'), 'lower', 'shorten');
        INSERT INTO sqlite_master VALUES ('table', 'near', 'near', 0, 'CREATE VIRTUAL TABLE near USING nearest(a)');";
    let (folder, said) = initialized(|db| db.execute_batch(script).unwrap());
    assert!(said.contains("left out \"near\""), "{said}");
    assert_eq!(
        call(&folder, "", "list_notes", json!({})).json()["rows"],
        json!([{"id": 1, "title": "a"}])
    );

    folder.write("app/db/schema.sql", "CREATE TABLE notes (id INTEGER PRIMARY KEY, title TEXT);
        CREATE INDEX sorted ON notes (title COLLATE natural_order); CREATE VIRTUAL TABLE near USING nearest(a);");
    let ran = run(toolwright!(folder, "tools", "validate", "app/tools.yaml"));
    assert!(
        ran.code == 0 && ran.stderr.contains("natural_order") && ran.stderr.contains("nearest"),
        "{ran:?}"
    );
}

fn assert_large_ids_are_strings(folder: &Folder, url: &str) {
    let rows = json!([{"id": "9007199254740992", "age": 2}, {"id": "9007199254740993", "age": 1}]);
    assert_eq!(
        call(folder, url, "list_people", json!({})).json()["rows"],
        rows
    );
    assert_eq!(
        call(folder, url, "get_people", json!({"id": "9007199254740993"})).json(),
        rows[1]
    );
    // A number this large may have been rounded on its way.
    for wrong in [json!(9_007_199_254_740_992_i64), json!("12 monkeys")] {
        let ran = call(folder, url, "get_people", json!({"id": wrong}));
        assert!(
            ran.code != 0 && ran.stderr.contains("a whole number as a string"),
            "{ran:?}"
        );
    }
}

#[test]
fn ids_that_javascript_would_round_are_strings() {
    assert_large_ids_are_strings(
        &initialized(|db| db.execute_batch(LARGE_IDS).unwrap()).0,
        "",
    );
}

#[tokio::test]
#[ignore = "needs PostgreSQL and MariaDB"]
async fn ids_that_javascript_would_round_are_strings_on_servers() {
    for driver in SERVERS {
        let (folder, database) = (Folder::with(&[]), Database::create(driver, LARGE_IDS).await);
        succeeded(run(toolwright!(
            folder,
            "init",
            "app",
            "--from",
            &database.url
        )));
        assert_large_ids_are_strings(&folder, &database.url);
    }
}
