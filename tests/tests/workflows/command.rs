//! `toolwright flow`.

use serde_json::{Value, json};
use toolwright_tests::folder::{Folder, Ran, run};
use toolwright_tests::toolwright;

const STORE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/fixtures/flows");

fn on_report(command: &str, more: &[&str]) -> Ran {
    run(toolwright!(
        Folder::with(&[]),
        "flow",
        command,
        "flows/customer_report.yaml"
    )
    .current_dir(STORE)
    .args(more))
}

#[test]
fn run_prints_the_outcome_or_its_events() {
    let outcome = on_report("run", &["--input", r#"{"customer_id": 1}"#]).json();
    assert_eq!(
        (&outcome["answer"], &outcome["outputs"]["lines"][0]["rows"]),
        (&json!("Hello Ada"), &json!([{"track": "Prelude"}]))
    );

    let streamed = on_report("run", &["--input", r#"{"customer_id": 1}"#, "--stream"]);
    let events: Vec<Value> = streamed
        .stdout
        .lines()
        .map(|line| line.parse().unwrap())
        .collect();
    assert!(events.contains(&json!({"event": "answer", "data": {"text": "Hello Ada"}})));
    assert_eq!(
        events.last(),
        Some(&json!({"event": "flowResponses", "data": outcome}))
    );

    let failed = on_report("run", &["--input", r#"{"customer_id": 99}"#]);
    assert!(
        failed.code == 1 && failed.stdout.is_empty() && failed.stderr.contains("node `customer`"),
        "{failed:?}"
    );

    let failed = on_report("run", &["--input", r#"{"customer_id": 99}"#, "--stream"]);
    let last: Value = failed.stdout.lines().last().unwrap().parse().unwrap();
    assert_eq!((failed.code, &last["event"]), (1, &json!("error")));
    assert!(
        last["data"]["message"]
            .as_str()
            .unwrap()
            .contains("node `customer`"),
        "{last}"
    );
}

#[test]
fn graph_prints_mermaid() {
    let expected = r#"flowchart TD
    n0["customer: get_customer"]
    n1["invoices: list_invoices"]
    n2["lines: invoice_lines, for each"]
    n3(["reply: Answer"])
    n1 --> n2
    n0 -.-> n3
    n1 -.-> n3
    n2 -.-> n3
"#;
    assert_eq!(on_report("graph", &[]).stdout, expected);
}

#[test]
fn check_reports_for_people_and_for_programs_and_needs_no_tools_file() {
    assert_eq!(on_report("check", &[]).code, 0);
    let folder = Folder::with(&[("flow.yaml", "nodes:\n  - {name: a, type: Anser}\n")]);
    let human = run(toolwright!(folder, "flow", "check", "flow.yaml"));
    assert!(
        human.code == 1 && human.stderr.contains("--> flow.yaml:2:21"),
        "{human:?}"
    );
    let machine = run(toolwright!(
        folder,
        "flow",
        "check",
        "flow.yaml",
        "--format",
        "json"
    ));
    let expected = json!({
        "level": "error", "message": "unknown node type `Anser`", "file": "flow.yaml",
        "line": 2, "column": 21, "help": "did you mean `Answer`?",
    });
    assert_eq!(
        (machine.code, machine.stdout.parse::<Value>().unwrap()),
        (1, expected)
    );
    assert_eq!(
        run(toolwright!(folder, "flow", "check", "absent.yaml")).code,
        1
    );
    assert_eq!(
        run(toolwright!(folder, "schema", "flow")).json()["required"],
        json!(["nodes"])
    );
}
