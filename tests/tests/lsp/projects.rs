//! The server finds each project's files by itself.

use serde_json::{Value, json};
use toolwright_tests::editor::Editor;
use toolwright_tests::folder::Folder;
use toolwright_tests::toolwright;

use crate::{FLOW, editor_in, labels, shop};

/// A tool that selects `column` from the one table.
fn selecting(column: &str) -> String {
    format!(
        "tools:\n  - {{type: sql, name: get_{column}, description: d, datasource: db, sql: SELECT {column} FROM t}}\n"
    )
}

/// Writes a resources file, and beside it a schema whose table has `column`.
fn write_database(folder: &Folder, resources: &str, column: &str) {
    folder.write(
        resources,
        format!("datasources:\n  db: {{url: 'sqlite::memory:', schema: {column}.sql}}\n"),
    );
    let schema = folder
        .path(resources)
        .with_file_name(format!("{column}.sql"));
    std::fs::write(schema, format!("CREATE TABLE t ({column} TEXT);")).unwrap();
}

#[test]
fn several_in_one_workspace_are_checked_each_against_its_own_files_with_none_open() {
    let folder = Folder::with(&[]);
    write_database(&folder, "shop 商店/resources.yaml", "price");
    folder.write("shop 商店/tools.yaml", selecting("salary"));
    write_database(&folder, "apps/staff/resources.yaml", "salary");
    folder.write("apps/staff/tools/one.yaml", selecting("salary"));
    folder.write("apps/staff/tools/two.yaml", selecting("price"));
    write_database(&folder, "deep/resources.yaml", "depth");
    folder.write("deep/tools/sales/one.yaml", selecting("width"));
    folder.write("node_modules/other/tools.yaml", selecting("x"));

    let mut editor = editor_in(&folder);
    editor.wait_for("shop 商店/tools.yaml", &["salary"]);
    editor.wait_for("deep/tools/sales/one.yaml", &["width"]);
    editor.wait_for("apps/staff/tools/two.yaml", &["price"]);
    assert_eq!(
        labels(
            &mut editor,
            "shop 商店/tools.yaml",
            &selecting("t.‸").replace("get_t.‸", "a")
        ),
        ["price"]
    );
    for clean in ["apps/staff/tools/one.yaml", "node_modules/other/tools.yaml"] {
        assert_eq!(editor.told(clean), [Value::Null; 0]);
    }
}

#[test]
fn a_build_script_names_the_files_and_makes_warnings_errors() {
    let script = r#"fn main() {
        use toolwright_codegen::Builder;
        Builder::new().tools("config/admin.yaml").resources("db/all.yaml").strict(true).name("admin").build();
        Builder::new().resources("db/all.yaml").build();
    }"#;
    let folder = Folder::with(&[("build.rs", script), ("tools.yaml", &selecting("nothing"))]);
    write_database(&folder, "db/all.yaml", "price");
    folder.write(
        "config/admin.yaml",
        selecting("price").replace("description: d, ", ""),
    );
    let mut editor = editor_in(&folder);
    editor.wait_for("tools.yaml", &["nothing"]);
    editor.wait_for("config/admin.yaml", &["get_price"]);
    assert_eq!(editor.told("config/admin.yaml")[0]["severity"], 1);

    // Both projects find this mistake, and it is shown once.
    editor.set(
        "db/all.yaml",
        &editor.text("db/all.yaml").replace("url", "ulr"),
    );
    assert_eq!(editor.underlined("db/all.yaml"), ["ulr"]);
}

#[test]
fn an_open_file_that_no_project_names_is_checked_by_what_it_holds() {
    let folder = shop();
    let mut editor = editor_in(&folder);
    editor.set("admin.yaml", "tools:\n  - {type: sql, name: a, description: d, datasource: shop, sql: SELECT emial FROM users}");
    assert_eq!(editor.underlined("admin.yaml"), ["emial"]);
    editor.set(
        "drafts/nameless.yaml",
        &FLOW
            .replace("name: report\n", "")
            .replace("user_id", "userid"),
    );
    assert_eq!(editor.underlined("drafts/nameless.yaml"), ["userid"]);
    editor.set(
        "resources.local.yaml",
        "models:\n  a: {provider: opnai, model: m}",
    );
    assert_eq!(editor.underlined("resources.local.yaml"), ["opnai"]);
    assert!(labels(&mut editor, "new/tools.yaml", "too‸").contains(&"tools".to_owned()));
}

#[test]
fn a_file_outside_the_workspace_finds_the_project_around_it() {
    let (empty, folder) = (Folder::with(&[]), shop());
    let mut editor = editor_in(&empty);
    let flow = folder.path("flows/report.yaml").display().to_string();
    editor.set(&flow, &FLOW.replace("user_id", "userid"));
    assert_eq!(editor.underlined(&flow), ["userid"]);
}

#[test]
fn a_folder_can_be_added_and_removed_and_keeps_the_name_that_the_editor_has_for_it() {
    let folder = Folder::with(&[("first/.keep", ""), ("real/tools.yaml", &selecting("x"))]);
    std::os::unix::fs::symlink(folder.path("real"), folder.path("link")).unwrap();
    let mut editor = Editor::start(&mut toolwright!(folder), &folder.path("first"));
    let name = folder.path("link/tools.yaml").display().to_string();
    let linked =
        [json!({"uri": editor.uri(folder.path("link").to_str().unwrap()), "name": "link"})];
    editor.notify(
        "workspace/didChangeWorkspaceFolders",
        json!({"event": {"added": linked, "removed": []}}),
    );
    editor.wait_for(&name, &["db"]);
    editor.notify(
        "workspace/didChangeWorkspaceFolders",
        json!({"event": {"added": [], "removed": linked}}),
    );
    editor.wait_for(&name, &[]);
}

#[test]
fn other_programs_files_are_left_alone() {
    let foreign = [
        (
            "toolbox/tools.yaml",
            "sources:\n  db: {kind: postgres}\ntools:\n  a: {kind: postgres-sql, source: db}\n",
        ),
        (
            "openai/tools.json",
            r#"[{"type": "function", "name": "a"}]"#,
        ),
        (
            "k8s/resources.yaml",
            "apiVersion: v1\nkind: ResourceQuota\n",
        ),
        (
            "kind.yaml",
            "kind: Cluster\nnodes:\n  - {name: a, type: worker}\n",
        ),
        ("grafana.yaml", "datasources:\n  - {name: a}\n"),
        ("query.sql", "SELECT nonsense FROM"),
    ];
    let folder = shop();
    foreign
        .iter()
        .for_each(|(name, text)| folder.write(name, text));
    let mut editor = editor_in(&folder);
    for (name, text) in foreign {
        assert_eq!(labels(&mut editor, name, &format!("{text}‸")), [""; 0]);
    }
    editor.open("tools.yaml");
    editor.diagnostics("tools.yaml");
    for (name, _) in foreign {
        assert_eq!(editor.told(name), [Value::Null; 0], "{name}");
    }
}
