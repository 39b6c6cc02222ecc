//! `--watch`.

use std::os::unix::fs::symlink;

use serde_json::{Value, json};
use toolwright_tests::folder::Folder;

use crate::many_tools::{entry, project};
use crate::peer::{Piped, STOCK};

const ADD_AND_COUNT: &str = "tools:
- {type: sql, name: add, description: d, datasource: db, sql: INSERT INTO t (n) VALUES (1)}
- {type: sql, name: count, description: d, datasource: db, returns: one, sql: SELECT count(*) AS n FROM t}
";

fn watching(folder: &Folder) -> Piped {
    Piped::initialized(folder.command(STOCK).args(["mcp", "--watch", "--no-flows"]))
}

#[track_caller]
fn await_reload(server: &mut Piped) {
    assert_eq!(
        server.receive()["method"],
        "notifications/tools/list_changed"
    );
}

fn count(server: &mut Piped) -> Value {
    server.call("count", json!({}))["structuredContent"]["n"].take()
}

fn tools_file(name: &str) -> String {
    format!("tools:\n{}", entry(name, "d"))
}

#[test]
fn an_edit_changes_the_list_unless_it_is_wrong() {
    let folder = project(&entry("first", "d"));
    let mut server =
        Piped::initialized(folder.command(STOCK).args(["mcp", "--watch", "--no-flows"]));
    folder.write(
        "tools.yaml",
        format!(
            "tools:\n{}",
            entry("second", "d").replace("SELECT", "SELEKT")
        ),
    );
    server.wait_for_log("tools.yaml:2");
    assert_eq!(server.names(), ["first"]);
    folder.write("tools.yaml", format!("tools:\n{}", entry("second", "d")));
    assert_eq!(
        server.receive()["method"],
        "notifications/tools/list_changed"
    );
    assert_eq!(server.names(), ["second"]);
    assert_eq!(
        server.call("second", json!({}))["structuredContent"]["name"],
        "second"
    );
}

#[test]
fn an_edit_keeps_what_is_in_memory_and_a_missing_file_is_waited_for() {
    let add = "tools:\n- {type: sql, name: add, description: d, datasource: db, sql: INSERT INTO t VALUES (1)}\n";
    let folder = Folder::with(&[
        ("tools.yaml", add),
        (
            "resources.yaml",
            "datasources: {db: {url: 'sqlite::memory:', schema: schema.sql}}",
        ),
        ("schema.sql", "CREATE TABLE t (n INTEGER);"),
    ]);
    let mut server = Piped::initialized(folder.command(STOCK).args(["mcp", "--watch"]));
    server.call("add", json!({}));
    folder.write("tools.yaml", "");
    server.wait_for_log("stay as they were");
    folder.write(
        "tools.yaml",
        format!(
            "{add}- {{type: sql, name: all, description: d, datasource: db, sql_file: all.sql}}"
        ),
    );
    server.wait_for_log("all.sql");
    folder.write("all.sql", "SELECT n FROM t");
    assert_eq!(
        server.receive()["method"],
        "notifications/tools/list_changed"
    );
    assert_eq!(
        server.call("all", json!({}))["structuredContent"]["rows"],
        json!([{"n": 1}])
    );
}

#[test]
#[cfg(target_os = "linux")]
fn a_file_is_not_served_until_its_writer_has_closed_it() {
    use std::io::Write;

    let start = "tools:\n- type: sql\n  name: refund\n  description: d\n  datasource: db\n  sql: SELECT 1 AS n\n";
    for name in ["tools/old.yaml", "tools/new.yaml", "tools/more/new.yaml"] {
        let folder = Folder::with(&[
            ("tools/old.yaml", &tools_file("old")),
            ("tools/more/notes.txt", ""),
            (
                "resources.yaml",
                "datasources: {db: {url: 'sqlite::memory:'}}",
            ),
        ]);
        let mut server = Piped::initialized(folder.command(STOCK).args([
            "mcp",
            "--watch",
            "--no-flows",
            "--tools",
            "tools",
        ]));
        let mut file = std::fs::File::create(folder.path(name)).unwrap();
        file.write_all(start.as_bytes()).unwrap();
        server.wait_for_log(&format!("until the writer of `{name}` has closed it"));
        // Nor does the edit of another file bring the half in with it.
        folder.write(
            "resources.yaml",
            "datasources: {db: {url: 'sqlite::memory:'}} # edited",
        );
        assert_eq!(server.names(), ["old"]);

        file.write_all(b"  confirm: Refund it?\n").unwrap();
        drop(file);
        await_reload(&mut server);
        assert!(server.names().contains(&"refund".to_owned()));
        assert_eq!(
            server.call("refund", json!({}))["isError"],
            true,
            "nobody has approved it"
        );
    }
}

#[test]
fn a_file_that_is_renamed_over_the_old_one_is_loaded_each_time() {
    let folder = project(&entry("first", "d"));
    let mut server = watching(&folder);
    for name in ["other", "third"] {
        folder.write(".tools.yaml.swap", tools_file(name));
        std::fs::rename(folder.path(".tools.yaml.swap"), folder.path("tools.yaml")).unwrap();
        await_reload(&mut server);
        assert_eq!(server.names(), [name]);
    }
}

#[test]
fn a_link_that_is_swapped_as_kubernetes_does_is_followed_each_time() {
    let folder = project("");
    let publish = |name: &str| {
        folder.write(&format!("..{name}/tools.yaml"), tools_file(name));
        symlink(format!("..{name}"), folder.path("..data_tmp")).unwrap();
        std::fs::rename(folder.path("..data_tmp"), folder.path("..data")).unwrap();
    };
    publish("first");
    std::fs::remove_file(folder.path("tools.yaml")).unwrap();
    symlink("..data/tools.yaml", folder.path("tools.yaml")).unwrap();
    let mut server = watching(&folder);
    for (old, new) in [("first", "other"), ("other", "third")] {
        publish(new);
        std::fs::remove_dir_all(folder.path(&format!("..{old}"))).unwrap();
        await_reload(&mut server);
        assert_eq!(server.names(), [new]);
    }
}

#[test]
fn a_new_workflow_in_a_folder_is_served() {
    let flow = |name| format!("name: {name}\ndescription: d\nnodes: [{{name: a, type: first}}]");
    let folder = project(&format!("{}flows: flows\n", entry("first", "d")));
    folder.write("flows/one.yaml", flow("one"));
    let mut server = watching(&folder);
    folder.write("flows/two.yaml", flow("two"));
    await_reload(&mut server);
    assert!(server.names().contains(&"two".to_owned()));
}

#[test]
fn a_database_in_memory_is_kept_until_its_schema_changes_in_meaning() {
    let resources = "datasources:\n  db: {url: 'sqlite::memory:', schema: migrations}\n";
    let folder = Folder::with(&[
        ("tools.yaml", ADD_AND_COUNT),
        ("resources.yaml", resources),
        (
            "migrations/1_t/up.sql",
            "CREATE TABLE t (n INTEGER, note TEXT DEFAULT 'a');",
        ),
    ]);
    let mut server = watching(&folder);
    server.call("add", json!({}));
    let other = format!("{resources}  other: {{url: 'sqlite::memory:'}}\n");
    for (file, text, rows) in [
        (
            "migrations/1_t/up.sql",
            "-- Numbers.\r\ncreate table t(\r\n  n integer, /* ; */ note text default 'a'\r\n)",
            1,
        ),
        ("migrations/2_later/up.sql", "-- Nothing yet.", 1),
        ("resources.yaml", &other, 1),
        (
            "migrations/1_t/up.sql",
            "CREATE TABLE t (n INTEGER, note TEXT DEFAULT 'A');",
            0,
        ),
        (
            "migrations/3_rows/up.sql",
            "INSERT INTO t (n) VALUES (1), (2);",
            2,
        ),
        (
            "resources.yaml",
            &resources.replace("schema", "max_connections: 2, schema"),
            2,
        ),
    ] {
        folder.write(file, text);
        await_reload(&mut server);
        assert_eq!(count(&mut server), rows, "{text}");
    }
}
