//! `tools validate` and `tools expand`, and what all commands share: exit codes, colour and pipes.

use serde_json::{Value, json};
use toolwright_tests::folder::{Folder, run};
use toolwright_tests::toolwright;

use crate::project;

const FAULTY: &str = "tools:\n- type: http\n  name: fetch\n  url: https://a.test/\n  method: GTE\n";

#[test]
fn valid_files_print_nothing_to_stdout() {
    let ran = run(toolwright!(project(), "tools", "validate"));
    assert_eq!(
        (ran.code, &*ran.stdout, &*ran.stderr),
        (0, "", "ok: 3 tools\n")
    );
}

#[test]
fn every_command_reports_mistakes_as_the_build_and_the_loader_do() {
    let folder = Folder::with(&[("tools.yaml", FAULTY)]);
    let file = folder.path("tools.yaml");
    let loaded = toolwright::Toolkit::load(&file, None)
        .unwrap_err()
        .to_string();
    assert!(
        loaded.contains("tools.yaml:5:11") && loaded.contains("did you mean `GET`?"),
        "{loaded}"
    );
    assert_eq!(
        toolwright_codegen::Builder::new()
            .tools(&file)
            .generate()
            .unwrap_err()
            .to_string(),
        loaded
    );
    for command in [
        &["validate"][..],
        &["list"],
        &["expand"],
        &["call", "fetch"],
    ] {
        let ran = run(toolwright!(folder, "tools")
            .args(command)
            .arg("--tools")
            .arg(&file));
        assert_eq!(
            (ran.code, &*ran.stdout, ran.stderr),
            (1, "", format!("{loaded}\n\nerror: found 1 error\n"))
        );
    }
}

#[test]
fn json_diagnostics_are_one_object_a_line() {
    let folder = Folder::with(&[("tools.yaml", FAULTY)]);
    let ran = run(toolwright!(folder, "tools", "validate", "--format", "json"));
    let lines: Vec<Value> = ran
        .stdout
        .lines()
        .map(|line| serde_json::from_str(line).unwrap())
        .collect();
    let error = json!({
        "level": "error", "message": "`method` cannot be `GTE`", "file": "tools.yaml", "line": 5, "column": 11,
        "help": "did you mean `GET`?",
    });
    assert_eq!((ran.code, &*ran.stderr, lines.len()), (1, "", 2));
    assert_eq!((&lines[0]["level"], &lines[1]), (&json!("warning"), &error));
}

#[test]
fn a_warning_fails_only_under_strict() {
    let folder = Folder::with(&[("tools.yaml", &FAULTY.replace("GTE", "GET"))]);
    let ran = run(toolwright!(folder, "tools", "validate"));
    assert!(
        ran.code == 0 && ran.stderr.ends_with("ok: 1 tool, 1 warning\n"),
        "{ran:?}"
    );
    assert_eq!(
        run(toolwright!(folder, "tools", "validate", "--strict")).code,
        1
    );
}

#[test]
fn colour_needs_a_terminal_or_an_order_and_yields_to_no_color() {
    let folder = Folder::with(&[("tools.yaml", FAULTY)]);
    let cases: [(&[_], _); 3] = [
        (&[], false),
        (&[("CLICOLOR_FORCE", "1")], true),
        (&[("CLICOLOR_FORCE", "1"), ("NO_COLOR", "1")], false),
    ];
    for (variables, coloured) in cases {
        let ran = run(toolwright!(folder, "tools", "validate").envs(variables.iter().copied()));
        assert_eq!(ran.stderr.contains('\x1b'), coloured, "{variables:?}");
    }
}

#[test]
fn wrong_usage_exits_with_2() {
    let folder = project();
    for arguments in [
        &[][..],
        &["tools"],
        &["tools", "list", "--format", "xml"],
        &["tools", "call"],
        &["schema", "x"],
    ] {
        let ran = run(toolwright!(folder).args(arguments));
        assert_eq!((ran.code, &*ran.stdout), (2, ""), "{arguments:?}");
    }
    assert_eq!(run(toolwright!(folder, "--help")).code, 0);
}

#[test]
fn a_closed_pipe_changes_no_exit_code() {
    let folder = project();
    folder.write("faulty.yaml", FAULTY);
    let cases: [(&[_], _); 6] = [
        (&["tools", "list"], 0),
        (&["tools", "expand"], 0),
        (&["completions", "zsh"], 0),
        (&["--help"], 0),
        (&["tools", "validate", "faulty.yaml"], 1),
        (&["tools", "validate", "faulty.yaml", "--format", "json"], 1),
    ];
    for (arguments, code) in cases {
        let closed = || std::io::pipe().unwrap().1;
        let status = toolwright!(folder)
            .args(arguments)
            .stdout(closed())
            .stderr(closed())
            .status()
            .unwrap();
        assert_eq!(status.code(), Some(code), "{arguments:?}");
    }
}

#[test]
fn expand_prints_what_a_build_generates() {
    let folder = project();
    let built = toolwright_codegen::Builder::new()
        .tools(folder.path("tools.yaml"))
        .generate()
        .unwrap();
    assert!(built.contains("pub fn GET_WEATHER()"));
    assert_eq!(run(toolwright!(folder, "tools", "expand")).stdout, built);
}

#[test]
fn a_struct_within_an_api_s_reply_is_described_as_a_result() {
    let reply = json!({"properties": {"courier": {"properties": {"name": {"type": "string"}}}}});
    let operation =
        json!({"responses": {"200": {"content": {"application/json": {"schema": reply}}}}});
    let document = json!({"openapi": "3.1.0", "paths": {"/parcel": {"get": operation}}});
    let tool = "type: http, name: track, description: d, api: a, operation: GET /parcel, fields: [courier.name]";
    let folder = Folder::with(&[
        ("tools.yaml", &format!("tools: [{{{tool}}}]")),
        (
            "resources.yaml",
            "apis: {a: {openapi: api.json, url: 'https://a.test'}}",
        ),
        ("api.json", &document.to_string()),
    ]);
    let ran = run(toolwright!(folder, "tools", "expand"));
    assert!(
        ran.stdout.contains("pub struct TrackOutputCourier"),
        "{ran:?}"
    );
    assert!(
        !ran.stdout.contains("An argument of `track`"),
        "{}",
        ran.stdout
    );
}

#[test]
fn each_shell_s_completions_know_the_commands() {
    let folder = project();
    for shell in ["bash", "zsh", "fish", "powershell", "elvish"] {
        let ran = run(toolwright!(folder, "completions", shell));
        assert!(
            ran.code == 0 && ran.stdout.contains("validate") && ran.stdout.contains("strict"),
            "{shell}"
        );
    }
}

#[test]
fn a_condition_is_checked_against_the_statements_columns() {
    for (condition, level, words) in [
        ("rows.0.stauts", "error", "did you mean `status`?"),
        ("rows[*].stauts", "error", "did you mean `status`?"),
        ("$.rows[?@.stauts != 1]", "error", "did you mean `status`?"),
        ("$[?$.rws[0].status != 1]", "error", "did you mean `rows`?"),
        (
            r#"$.rows[?match(@.status, "[a")]"#,
            "error",
            "is no regular expression",
        ),
        (
            r#"$.rows[?match(@.status, "[a]") && $.truncated == false]"#,
            "",
            "",
        ),
        ("$[?@.any]", "", ""),
        (
            "$[?!$.rows[?@.stauts < 0]]",
            "error",
            "did you mean `status`?",
        ),
        ("$.rows[?(@.status)]", "error", "`@.status != null`"),
        (
            "$[?$.rows[0] && !$.truncated]",
            "error",
            "`$.truncated == true`",
        ),
        ("$[?$.rows[0].status]", "", ""),
        ("$.rows[?length(@.status) > 1 || 1 == @.status]", "", ""),
    ] {
        let tool = "type: sql, name: a, description: d, datasource: db, sql: SELECT status FROM t";
        let tools = format!("tools: [{{{tool}, success_condition: '{condition}'}}]");
        let folder = Folder::with(&[
            ("tools.yaml", &tools),
            (
                "resources.yaml",
                "datasources: {db: {url: 'sqlite::memory:', schema: a.sql}}",
            ),
            ("a.sql", "CREATE TABLE t (status TEXT)"),
        ]);
        let ran = run(toolwright!(folder, "tools", "validate", "--format", "json"));
        let found: Value = serde_json::from_str(&ran.stdout).unwrap_or_default();
        assert_eq!(
            found["level"].as_str().unwrap_or_default(),
            level,
            "{condition}: {ran:?}"
        );
        assert_eq!(
            ran.stdout.is_empty(),
            level.is_empty(),
            "{condition}: {ran:?}"
        );
        assert!(
            ran.stdout.contains(words) && ran.code == i32::from(level == "error"),
            "{condition}: {ran:?}"
        );
    }
}
