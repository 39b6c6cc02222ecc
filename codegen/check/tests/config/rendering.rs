//! How a diagnostic looks.

use serde_json::{Value, json};
use toolwright_check::{Input, Level, Source};

use crate::check;

const TOOLS: &str = "\
tools:
  - type: http
    name: get_user
    description: 查询用户
    url: https://api.example.com/用户/{id/profile
    method: GET
    method: POST
  - type: http
    name: getUser
    url: https://api.example.com/
";

#[test]
fn it_reads_as_rustc_s_do() {
    insta::assert_snapshot!(check(TOOLS, "").report.render(false));
}

#[test]
fn colour_is_added_only_when_asked_for() {
    let report = check(TOOLS, "").report;
    assert!(report.render(true).contains('\x1b') && !report.render(false).contains('\x1b'));
}

#[test]
fn the_json_form_counts_columns_in_characters() {
    let line = check(TOOLS, "").report.diagnostics()[0].to_json();
    let expected = json!({
        "level": "error", "message": "this placeholder has no closing `}`", "file": "tools.yaml", "line": 5, "column": 37,
        "help": "close it, or write a brace that is text as `%7B`",
    });
    assert_eq!(serde_json::from_str::<Value>(&line).unwrap(), expected);
}

#[test]
fn no_secret_is_quoted() {
    let cases = [
        "datasources:\n  a:\n    url: postgres://me:hunter2@db/app",
        "datasources:\n  a:\n    url: postgres://me:a/b@hunter2@db/app",
        "datasources:\n  a:\n    url: postgres://me:${A}hunter2@db/${B",
        "datasources:\n  a:\n    url: 'postgres://me:my hunter2@db/app'\n    driver: mysql",
        "datasources:\n  a:\n    url: ${URL:-mysql://me:hunter2@db/app}",
        "datasources:\n  a:\n    url: postgres://db/app?password=hunter2&x=1",
        "datasources:\n  a:\n    url: host=db password=hunter2",
        "datasources:\n  a:\n    url: me:hunter2@tcp(db)/app",
        "datasources:\n  a: oracle://me:hunter2@db/app",
        "datasources:\n  a:\n    password: hunter2",
        "models:\n  a:\n    model: m\n    api_key: hunter2 # ours",
        "models:\n  a:\n    model: m\n    api_key: ${KEY:-hunter2}",
        "models:\n  a:\n    model: m\n    api_key: >\n      hunter2",
        "models:\n  a:\n    model: m\n    api_key:\n      hunter2",
        "models:\n  a:\n    model: m\n    api_key:hunter2\n    base_url: x",
        "models: {a: {\"api_key\":\"hunter2\", \"modle\": \"m\"}}",
        "mcp_servers:\n  a:\n    url: https://a.test\n    headers:\n      Authorization: Bearer hunter2",
        "mcp_servers:\n  a:\n    url: https://a.test\n    headers:\n      X Api Key: hunter2",
        "mcp_servers:\n  a:\n    command: c\n    env: {GITHUB_TOKEN: hunter2}",
    ];
    for resources in cases {
        let checked = check("", resources);
        assert!(!checked.report.diagnostics().is_empty(), "{resources}");
        let shown = format!("{} {checked:?}", checked.report);
        assert!(!shown.contains("hunter2"), "{shown}");
    }
}

#[test]
fn what_is_no_secret_is_quoted_as_it_is() {
    let lines = [
        "url: postgres://me:${PASSWORD}@db/app",
        "url: https://a.test:8443/users/me@example.com?page_token={token}",
        "api_key: ${KEY}",
        "token: string",
        "Authorization: Bearer {token}",
    ];
    for line in lines {
        assert!(
            check(line, "").report.render(false).contains(line),
            "{line}"
        );
    }
}

#[test]
fn strict_makes_a_warning_an_error() {
    let tools_text = vec![Source::new(
        "tools.yaml",
        "tools: [{type: native, name: t, module: m, function: f}]",
    )];
    for (strict, level) in [(false, Level::Warning), (true, Level::Error)] {
        let checked = toolwright_check::check(&Input {
            tools_text: tools_text.clone(),
            strict,
            ..Input::default()
        });
        assert_eq!(
            (checked.report.count(level), checked.bundle().is_none()),
            (1, strict)
        );
    }
}
