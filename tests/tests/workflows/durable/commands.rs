//! `flow worker`, `start`, `status`, `list`, `approve`, `reject` and `cancel`.

use std::time::Duration;

use serde_json::{Value, json};
use toolwright_tests::folder::run;
use toolwright_tests::temporal::{address, unique};
use toolwright_tests::wait::until;

use super::shop::Shop;

#[test]
#[ignore = "needs Temporal"]
fn runs_are_started_followed_answered_and_cancelled() {
    let shop = Shop::new(&address(), |_| Duration::ZERO);
    let _worker = shop.worker(&[]);
    let id = unique("refund");
    let start = [
        "start",
        "large_refund",
        "--input",
        r#"{"order": 1}"#,
        "--id",
        &id,
        "--globals",
        r#"{"claims": {"sub": "ann"}}"#,
    ];
    assert_eq!(shop.flow(&start).json(), json!({"id": id}));
    let (rejected, cancelled) = (shop.start("large_refund", 2), shop.start("large_refund", 3));

    let status = shop.waiting(&id);
    assert_eq!(
        status["nodes"],
        json!({"order": "completed", "manager": "waiting", "pay": "pending", "settled": "pending"})
    );
    let wait = &status["waiting_for"][0];
    assert_eq!(
        json!([
            wait["node"],
            wait["kind"],
            wait["question"],
            wait["scopes"],
            status["started_by"]
        ]),
        json!([
            "manager",
            "approval",
            "Refund 1250.00?",
            ["refunds:approve"],
            "ann"
        ])
    );
    let own = shop.flow(&["approve", &id, "--by", "ann"]);
    assert!(
        own.code == 1 && own.stderr.contains("whoever started a run cannot"),
        "{own:?}"
    );
    shop.flow(&[
        "approve",
        &id,
        "--node",
        "manager",
        "--comment",
        "fine",
        "--audit",
        "audit.jsonl",
    ])
    .json();
    let login = run(std::process::Command::new("id").arg("-un")).stdout;
    let done = shop.flow(&["status", &id, "--wait"]).json();
    assert_eq!(
        done["outputs"],
        json!({"state": "settled", "by": login.trim(), "comment": "fine"})
    );
    let audit = std::fs::read_to_string(shop.folder.path("audit.jsonl")).unwrap();
    let last: Value = audit.lines().last().unwrap().parse().unwrap();
    assert_eq!(
        json!([last["tool"], last["arguments"]["by"], last["outcome"]]),
        json!(["flow_approve", login.trim(), "ok"])
    );

    let again = shop.flow(&start);
    assert!(
        again.json() == json!({"id": id}) && again.stderr.contains("exists already"),
        "{again:?}"
    );
    shop.waiting(&rejected);
    shop.flow(&["reject", &rejected]).json();
    let done = shop.flow(&["status", &rejected, "--wait"]).json();
    assert_eq!(
        json!([
            done["state"],
            done["nodes"]["pay"],
            done["nodes"]["settled"]
        ]),
        json!(["completed", "skipped", "skipped"])
    );
    shop.waiting(&cancelled);
    shop.flow(&["cancel", &cancelled]).json();
    assert_eq!(
        shop.flow(&["status", &cancelled, "--wait"]).json()["state"],
        "cancelled"
    );
    assert_eq!(
        shop.writes("/refunds")
            .iter()
            .map(|(order, all)| (*order, all.len()))
            .collect::<Vec<_>>(),
        [(1, 1)]
    );

    let listed = |more: &[&str]| {
        let runs = shop.flow(&[&["list"], more].concat()).json();
        runs.as_array()
            .unwrap()
            .iter()
            .map(|run| run["id"].as_str().unwrap().to_owned())
            .collect::<Vec<_>>()
    };
    until("the list has caught up", || {
        listed(&["--state", "cancelled"]) == [&*cancelled]
            && listed(&["--state", "completed"]).len() == 2
    });
    assert_eq!(
        (
            listed(&[]).len(),
            listed(&["--limit", "1"]).len(),
            listed(&["--state", "waiting"]).len()
        ),
        (3, 1, 0)
    );

    for (arguments, code, words) in [
        (&["status", "nothing"][..], 1, "there is no run `nothing`"),
        (&["start", "get_order"], 1, "is no durable workflow"),
        (&["start", "large_refnud"], 1, "did you mean `large_refund`"),
        (&["start", "refund.yaml"], 2, "takes a workflow's `name`"),
        (
            &["start", "refund", "--input", r#"{"order": "x"}"#],
            1,
            "`order`",
        ),
    ] {
        let ran = shop.flow(arguments);
        assert!(ran.code == code && ran.stderr.contains(words), "{ran:?}");
    }
}

#[test]
#[ignore = "needs Temporal"]
fn a_worker_drains_on_sigterm_and_cuts_off_only_after_its_grace() {
    let shop = Shop::new(&address(), |request| match request.path() {
        "/refunds" => Duration::from_secs(request.json()["order"].as_u64().unwrap()),
        _ => Duration::ZERO,
    });
    for (seconds, grace, state) in [(2, "60", "completed"), (90, "0", "failed")] {
        let mut worker = shop.worker(&["--grace", grace]);
        let id = shop.start("refund", seconds);
        until("the payment is under way", || {
            shop.writes("/refunds").contains_key(&seconds)
        });
        worker.terminate();
        assert_eq!(worker.exit_code(), Some(0));
        assert!(!shop.writes("/books").contains_key(&seconds));

        let _next = shop.worker(&[]);
        let done = shop.flow(&["status", &id, "--wait"]).json();
        assert_eq!(done["state"], state, "{done}");
        if state == "failed" {
            assert_eq!(
                done["error"]["writes"],
                json!([{"node": "pay", "tool": "refund_payment", "status": "in_doubt"}])
            );
        }
        assert_eq!(shop.writes("/refunds")[&seconds].len(), 1);
    }
}

#[test]
#[ignore = "needs Temporal"]
fn a_worker_that_lacks_a_function_or_a_variable_does_not_start() {
    let shop = Shop::new(&address(), |_| Duration::ZERO);
    shop.folder.write(
        "flow.yaml",
        "name: main\ndescription: d\ndurable: true\nnodes: [{name: a, type: own}]",
    );
    for (tool, words) in [
        (
            "type: native, module: app, function: own",
            "native function `own`",
        ),
        (
            "type: http, url: '${NOT_SET_ANYWHERE}/a'",
            "NOT_SET_ANYWHERE",
        ),
    ] {
        shop.folder.write(
            "tools.yaml",
            format!("flows: flow.yaml\ntools: [{{name: own, description: d, {tool}}}]"),
        );
        let worker = shop.flow(&["worker"]);
        assert!(
            worker.code == 1 && worker.stderr.contains(words),
            "{worker:?}"
        );
    }
}
