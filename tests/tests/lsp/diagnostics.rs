//! Diagnostics follow the text in the editor, and the files on the disk.

use serde_json::{Value, json};
use toolwright_tests::folder::{Folder, run};
use toolwright_tests::scratch::repository;
use toolwright_tests::toolwright;

use crate::{
    CARRIER, FLOW, LATER_MIGRATION, RESOURCES, TOOLS, editor_in, shop, with_sql, with_tool,
};

#[test]
fn they_are_those_of_validate_for_every_pinned_mistake() {
    let cases = repository().join("tests/mistakes");
    let read = |name: &str| std::fs::read_to_string(cases.join(name)).unwrap();
    let folder = Folder::with(&[
        ("resources.yaml", &read("resources.yaml")),
        ("schema.sql", &read("schema.sql")),
        ("tools.yaml", ""),
    ]);
    let mut editor = editor_in(&folder);
    let mut compared = 0;
    for entry in cases.read_dir().unwrap() {
        let name = entry.unwrap().file_name().into_string().unwrap();
        if name == "resources.yaml" || name == "schema.sql" {
            continue;
        }
        editor.set("tools.yaml", &read(&name));
        let place = |found: &Value, key: &str| found["range"]["start"][key].as_u64().unwrap() + 1;
        let shown = |found: &Value| {
            json!([
                place(found, "line"),
                place(found, "character"),
                found["severity"],
                found["message"]
            ])
        };
        let in_editor: Vec<_> = editor.diagnostics("tools.yaml").iter().map(shown).collect();

        folder.write("saved.yaml", read(&name));
        let ran = run(toolwright!(folder, "tools", "validate", "--format", "json")
            .arg(folder.path("saved.yaml")));
        let mut expected = Vec::new();
        for found in ran
            .stdout
            .lines()
            .map(|line| serde_json::from_str::<Value>(line).unwrap())
        {
            let help = found["help"].as_str().map(|help| format!("\nhelp: {help}"));
            let message = found["message"].as_str().unwrap().to_owned() + &help.unwrap_or_default();
            let severity = if found["level"] == "error" { 1 } else { 2 };
            if found["file"].as_str().unwrap().ends_with("saved.yaml") {
                expected.push(json!([found["line"], found["column"], severity, message]));
            }
        }
        assert_eq!(in_editor, expected, "{name}");
        compared += expected.len();
    }
    assert!(compared > 40);
}

#[test]
fn each_kind_of_file_is_checked_unsaved_and_as_saved_once_it_is_closed() {
    let folder = shop();
    folder.write(
        "tools.yaml",
        with_tool("sql", "datasource: shop\nsql_file: one.sql"),
    );
    folder.write("one.sql", "SELECT email FROM users");
    let mut editor = editor_in(&folder);
    let cases = [
        ("tools.yaml", TOOLS.replace("status", "stauts"), "stauts"),
        ("resources.yaml", RESOURCES.replace("url", "ulr"), "ulr"),
        (
            "flows/report.yaml",
            FLOW.replace("input.user", "input.usr"),
            "usr",
        ),
        (
            "flows/never_saved.yaml",
            FLOW.replace("report", "other")
                .replace("list_orders", "lost"),
            "lost",
        ),
        ("one.sql", "SELECT emial FROM users".to_owned(), "emial"),
        (
            "migrations/2_notes.sql",
            LATER_MIGRATION.replace("orders ADD", "odrers ADD"),
            "odrers",
        ),
        (
            "carrier.yaml",
            CARRIER.replace("schemas/Stop", "schemas/Stp"),
            "'#/components/schemas/Stp'",
        ),
    ];
    for (name, text, underlined) in cases {
        editor.set(name, &text);
        assert_eq!(editor.underlined(name), [underlined]);
        editor.close(name);
        while !editor.told(name).is_empty() {
            editor.open("tools.yaml");
            editor.diagnostics("tools.yaml");
        }
    }
}

#[test]
fn an_edit_to_a_migration_or_a_document_updates_the_tools_that_it_breaks() {
    let folder = shop();
    let mut editor = editor_in(&folder);
    editor.set(
        "migrations/2_notes.sql",
        &LATER_MIGRATION.replace("COLUMN note", "COLUMN remark"),
    );
    editor.wait_for("tools.yaml", &["note"]);
    editor.set("carrier.yaml", &CARRIER.replace("getParcel", "findParcel"));
    editor.wait_for("tools.yaml", &["note", "getParcel"]);
    editor.set("migrations/3_new.sql", "ALTER TABLE orders ADD note TEXT;");
    editor.wait_for("tools.yaml", &["getParcel"]);
    editor.close("carrier.yaml");
    editor.wait_for("tools.yaml", &[]);
}

#[test]
fn a_change_that_another_program_makes_is_noticed() {
    let folder = shop();
    folder.write(
        "tools.yaml",
        with_tool("sql", "datasource: shop\nsql_file: later.sql"),
    );
    let mut editor = editor_in(&folder);
    editor.wait_for("tools.yaml", &["later.sql"]);
    folder.write("later.sql", "SELECT 1 AS one");
    folder.write("migrations/3_drop.sql", "ALTER TABLE orders DROP note;");
    folder.write("carrier.yaml", CARRIER.replace("getParcel", "findParcel"));
    editor.wait_for("tools.yaml", &["note", "getParcel"]);
    std::fs::remove_file(folder.path("tools.yaml")).unwrap();
    editor.set("flows/report.yaml", FLOW);
    editor.wait_for("flows/report.yaml", &["list_orders"]);
    editor.ask("hover", "flows/report.yaml", &format!("‸{FLOW}"));
    assert_eq!(editor.told("tools.yaml"), [Value::Null; 0]);
}

#[test]
fn a_tool_that_does_not_parse_hides_nothing_of_the_others() {
    let folder = shop();
    let mut editor = editor_in(&folder);
    let mistaken = with_sql("SELECT emial FROM users");
    let lines = |editor: &mut toolwright_tests::editor::Editor, text: &str| {
        editor.set("tools.yaml", text);
        let found = editor.diagnostics("tools.yaml");
        found
            .iter()
            .map(|found| found["range"]["start"]["line"].as_u64().unwrap() + 1)
            .collect::<Vec<_>>()
    };
    let one_broken = mistaken.replace("description: Orders of", "description: Orders: of");
    assert_eq!(lines(&mut editor, &one_broken), [5, 16]);
    assert_eq!(
        lines(
            &mut editor,
            &one_broken.replace("api: carrier", "api:carrier")
        ),
        [5, 10, 16]
    );
    assert_eq!(
        lines(
            &mut editor,
            &mistaken.replace("flows: flows", "flows: a: b")
        ),
        [1, 16]
    );
}

#[test]
fn positions_are_right_after_any_text_and_with_any_line_ends() {
    let folder = shop();
    let mut editor = editor_in(&folder);
    let flat = "tools: [{type: sql, name: a, description: 订单 🦀 é, datasource: shop, sql: \"SELECT '🦀' AS 蟹, stauts FROM orders\"}]\n";
    let block = with_sql("|\n  SELECT '🦀🦀' AS 蟹, -- 注释\n    'é' AS e, stauts FROM orders");
    for text in [flat, &block] {
        for saved in [
            text.to_owned(),
            text.replace('\n', "\r\n"),
            format!("\u{feff}{text}"),
        ] {
            editor.set("tools.yaml", &saved);
            assert_eq!(editor.underlined("tools.yaml"), ["stauts"]);
            let hovered = editor.ask("hover", "tools.yaml", &saved.replace("stauts", "sta‸tus"));
            assert_eq!(editor.text_at("tools.yaml", &hovered["range"]), "status");
        }
    }
}

#[test]
fn the_second_place_of_a_mistake_is_a_link() {
    let folder = shop();
    let mut editor = editor_in(&folder);
    editor.set(
        "tools.yaml",
        &TOOLS.replace("name: track", "name: list_orders"),
    );
    let related = &editor.diagnostics("tools.yaml")[0]["relatedInformation"][0]["location"];
    assert_eq!(related["uri"], editor.uri("tools.yaml"));
    assert_eq!(
        related["range"]["start"],
        json!({"line": 3, "character": 10})
    );
}

#[test]
fn a_lone_carriage_return_ends_a_line_as_it_does_in_the_editor() {
    let folder = shop();
    let mut editor = editor_in(&folder);
    editor.set(
        "migrations/3_wrong.sql",
        "-- one\r-- two\nDELETE FROM odrers;",
    );
    let start = &editor.diagnostics("migrations/3_wrong.sql")[0]["range"]["start"];
    assert_eq!(*start, json!({"line": 2, "character": 12}));
}
