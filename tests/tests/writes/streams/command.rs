//! `tools call --format jsonl`.

use std::io::{BufRead, BufReader};
use std::process::Stdio;

use toolwright_tests::folder::{Folder, run};
use toolwright_tests::toolwright;

const TOOLS: &str = "
tools:
  - { type: sql, name: all, description: x, datasource: db, sql: SELECT n FROM numbers ORDER BY n }
  - { type: sql, name: two, description: x, datasource: db, sql: SELECT n FROM numbers ORDER BY n, row_limit: 2 }
  - { type: sql, name: one, description: x, datasource: db, sql: SELECT * FROM numbers WHERE n = :n }
  - { type: sql, name: failing, description: x, datasource: db, sql: SELECT abs(-9223372036854775807 - d / 2) AS a FROM digits }
  - { type: sql, name: endless, description: x, datasource: db, sql: 'SELECT a.n FROM numbers a, numbers b, numbers c' }
";

fn project() -> Folder {
    let resources = "datasources: {db: {url: 'sqlite::memory:', schema: schema.sql}}";
    Folder::with(&[
        ("tools.yaml", TOOLS),
        ("resources.yaml", resources),
        ("schema.sql", super::SCHEMA),
    ])
}

#[test]
fn each_row_is_a_line_and_a_failure_is_the_exit_code() {
    let folder = project();
    let call =
        |words: &[&str]| run(toolwright!(folder, "tools", "call", "--format", "jsonl").args(words));

    let all = call(&["all"]);
    let lines: String = (0..3000).map(|n| format!("{{\"n\":{n}}}\n")).collect();
    assert_eq!((all.code, all.stdout), (0, lines));

    let two = call(&["two"]);
    assert_eq!((two.code, two.stdout.lines().count()), (0, 2));
    assert!(two.stderr.contains("`row_limit`"), "{two:?}");

    assert_eq!(
        call(&["one", "n=7"]).stdout,
        "{\"n\":7,\"name\":\"a number\"}\n"
    );

    let failing = call(&["failing"]);
    assert_eq!((failing.code, failing.stdout.lines().count()), (1, 2));
    assert!(failing.stderr.contains("integer overflow"), "{failing:?}");
}

#[test]
fn a_closed_pipe_ends_the_command_quietly() {
    let folder = project();
    let mut child = toolwright!(folder, "tools", "call", "endless", "--format", "jsonl")
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn()
        .unwrap();
    let first = BufReader::new(child.stdout.take().unwrap()).lines().next();
    assert_eq!(first.unwrap().unwrap(), r#"{"n":0}"#);
    let ended = child.wait_with_output().unwrap();
    assert!(
        ended.status.success() && ended.stderr.is_empty(),
        "{ended:?}"
    );
}
