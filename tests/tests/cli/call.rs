//! `tools call`.

use std::process::ExitCode;
use std::sync::Mutex;

use serde_json::json;
use toolwright::{Caller, Registry, ToolContext, tool};
use toolwright_tests::folder::run;
use toolwright_tests::server::{Reply, Server};
use toolwright_tests::toolwright;

use crate::project;

#[tokio::test(flavor = "multi_thread")]
async fn each_value_is_read_as_its_parameter_s_type() {
    let server = Server::start(|request| Reply::json(request.json()));
    let folder = project();
    folder.write("args.json", "\u{feff}{\"count\": 4}\r\n");
    let cases: [(&[_], _); 9] = [
        (
            &["text=5", "count=5", "loud=true"],
            json!({"text": "5", "count": 5, "loud": true}),
        ),
        (
            &["text={\"a\": 1}=", "ids=[1, 2]"],
            json!({"text": "{\"a\": 1}=", "count": 1, "ids": [1, 2]}),
        ),
        (
            &["text=", "ids=1"],
            json!({"text": "", "count": 1, "ids": [1]}),
        ),
        (
            &["ids=1", "ids=2", "text=null"],
            json!({"text": "null", "count": 1, "ids": [1, 2]}),
        ),
        (&["any=7"], json!({"count": 1, "any": 7})),
        (&["any=1.10"], json!({"count": 1, "any": "1.10"})),
        (
            &["--args", r#"{"text": "a", "count": 2}"#, "count=3"],
            json!({"text": "a", "count": 3}),
        ),
        (&["--args", "@args.json"], json!({"count": 4})),
        (
            &["--globals", r#"{"baggage": {"tenant": "acme"}}"#],
            json!({"count": 1, "tenant": "acme"}),
        ),
    ];
    for (arguments, sent) in cases {
        let ran = run(toolwright!(folder, "tools", "call", "echo")
            .args(arguments)
            .env("API", server.url()));
        assert_eq!(ran.json(), sent, "{arguments:?}");
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_failure_names_its_cause_on_stderr() {
    let server = Server::start(|_| Reply::text("no such \x1b[2Jcity").status(404));
    let folder = project();
    let cases: [(&[_], _, _); 9] = [
        (&["get_wether"], 1, "did you mean `get_weather`"),
        (&["get_weather"], 1, "`city`"),
        (&["get_weather", "city=Oz"], 1, "404"),
        (&["echo", "tenant=other"], 1, "`tenant`"),
        (&["report"], 1, "toolwright_cli::run"),
        (
            &["echo", "--args", "@none.json"],
            1,
            "cannot read `none.json`",
        ),
        (&["echo", "hunter2"], 2, "argument 1 has no `=`"),
        (&["echo", "count=1", "count=2"], 2, "`count` is given twice"),
        (
            &["echo", "--globals", r#"{"auth": "hunter2""#],
            2,
            "--globals is not valid JSON",
        ),
    ];
    for (arguments, code, cause) in cases {
        let ran = run(toolwright!(folder, "tools", "call")
            .args(arguments)
            .env("API", server.url())
            .env("CLICOLOR_FORCE", "1"));
        assert_eq!((ran.code, &*ran.stdout), (code, ""), "{ran:?}");
        assert!(
            ran.stderr.contains(cause)
                && !ran.stderr.contains("hunter2")
                && !ran.stderr.contains("\x1b[2J"),
            "{ran:?}"
        );
    }
}

static CALLS: Mutex<Vec<(i64, Caller)>> = Mutex::new(Vec::new());

/// Notes a number.
#[tool]
fn note(number: i64, cx: &ToolContext) {
    CALLS.lock().unwrap().push((number, cx.caller()));
}

#[tokio::test]
async fn an_application_s_own_tools_need_no_file_and_back_a_file_s_native_entries() {
    let registry = Registry::new();
    registry.register(NOTE);
    let code =
        toolwright_cli::run_with_args(&registry, ["app", "tools", "call", "note", "number=1"])
            .await;
    assert_eq!(code, ExitCode::SUCCESS);

    let folder = project();
    folder.write(
        "own.yaml",
        "tools: [{type: native, name: jot, module: crate::call, function: note}]",
    );
    let file = folder.path("own.yaml");
    let arguments = [
        "app",
        "tools",
        "call",
        "jot",
        "number=2",
        "--tools",
        file.to_str().unwrap(),
    ];
    assert_eq!(
        toolwright_cli::run_with_args(&registry, arguments).await,
        ExitCode::SUCCESS
    );
    assert_eq!(*CALLS.lock().unwrap(), [(1, Caller::Cli), (2, Caller::Cli)]);
}
