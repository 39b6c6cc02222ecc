//! The protocol's own clients and conformance suite against our server.

use std::path::Path;
use std::process::Command;

use serde_json::json;
use toolwright_tests::data::shared;
use toolwright_tests::folder::{Folder, run};

use crate::peer::{Listening, STOCK, app};

const TOOLS: &str = "tools:
- {type: sql, name: get_track, description: One track., datasource: chinook, returns: one,
   sql: 'SELECT Name, Composer, AlbumId FROM Track WHERE TrackId = :track_id'}
- {type: sql, name: find_album, description: An album if there is one., datasource: chinook, returns: optional,
   sql: 'SELECT Title FROM Album WHERE AlbumId = :album_id'}
- {type: sql, name: list_genres, description: Some genres., datasource: chinook, row_limit: 2,
   sql: 'SELECT Name FROM Genre ORDER BY GenreId'}
";

const FLOW: &str = "name: album_of
inputs: {track_id: integer}
nodes:
  - {name: track, type: get_track}
  - {name: album, type: find_album, inputs: {album_id: '{{ track.AlbumId }}'}}
  - {name: reply, type: Answer, inputs: {text: '{{ track.Name }} is on {{ album.Title }}'}}
";

/// A program that `tests/services/run` installed.
pub fn installed(variable: &str) -> Command {
    Command::new(
        std::env::var(variable).unwrap_or_else(|_| panic!("tests/services/run sets {variable}")),
    )
}

/// The official clients: the variable that names the interpreter, and the script.
pub const CLIENTS: [(&str, &str); 2] = [
    ("TOOLWRIGHT_TEST_NODE", "client.cjs"),
    ("TOOLWRIGHT_TEST_PYTHON", "client.py"),
];

/// One of [`CLIENTS`], which still needs its arguments.
pub fn client((interpreter, script): (&str, &str), folder: &Folder) -> Command {
    let mut client = installed(interpreter);
    client.current_dir(folder.path("")).arg(
        Path::new(env!("CARGO_MANIFEST_DIR"))
            .join("tests/mcp/scripts")
            .join(script),
    );
    client
}

fn lists_calls_and_runs_a_workflow(interpreter: &str, script: &str) {
    let resources = "datasources: {chinook: {url: 'sqlite:chinook.db', read_only: true}}";
    let folder = Folder::with(&[("tools.yaml", TOOLS), ("resources.yaml", resources)]);
    let chinook = std::fs::read_to_string(shared("data/chinook/Chinook_Sqlite.sql")).unwrap();
    rusqlite::Connection::open(folder.path("chinook.db"))
        .unwrap()
        .execute_batch(&chinook)
        .unwrap();

    let calls = json!([
        {"name": "get_track", "arguments": {"track_id": 63}},
        {"name": "get_track", "arguments": {"track_id": 0}},
        {"name": "find_album", "arguments": {"album_id": 0}},
        {"name": "list_genres"},
        {"name": "flow_list_tools"},
        {"name": "flow_list_nodes"},
        {"name": "flow_compile", "arguments": {"source": FLOW}},
        {"name": "flow_run", "arguments": {"source": FLOW, "input": {"track_id": 63}}},
    ]);
    let server = Listening::start(folder.command(STOCK).arg("mcp"));
    for target in [&[STOCK, "mcp"][..], &[&server.url]] {
        for (mode, version) in [("legacy", "2025-11-25"), ("auto", "2026-07-28")] {
            let mut client = client((interpreter, script), &folder);
            let got = run(client.args([mode, &calls.to_string()]).args(target)).json();
            assert_eq!(got["version"], version);
            assert_eq!(
                got["tools"],
                json!([
                    "get_track",
                    "find_album",
                    "list_genres",
                    "flow_list_tools",
                    "flow_list_nodes",
                    "flow_compile",
                    "flow_run"
                ])
            );
            let results = got["results"].as_array().unwrap();
            let note = "There are more rows than these. For the rest, call it in `flow_run`, and filter or slice its result there.";
            assert_eq!(
                results[..4],
                [
                    json!({"Name": "Desafinado", "Composer": null, "AlbumId": 8}),
                    json!("error"),
                    json!({"result": null}),
                    json!({"rows": [{"Name": "Rock"}, {"Name": "Jazz"}], "truncated": true, "note": note}),
                ]
            );
            assert!(
                results[4].to_string().contains("find_album")
                    && results[5].to_string().contains("Answer")
            );
            assert_ne!(results[6], "error");
            assert_eq!(results[7]["answer"], "Desafinado is on Warner 25 Anos");
        }
    }
}

#[test]
#[ignore = "needs Python with the mcp package, and ../shared/data/chinook"]
fn the_python_client_works_on_both_transports() {
    lists_calls_and_runs_a_workflow("TOOLWRIGHT_TEST_PYTHON", "client.py");
}

#[test]
#[ignore = "needs Node with the MCP client, and ../shared/data/chinook"]
fn the_typescript_client_works_on_both_transports() {
    lists_calls_and_runs_a_workflow("TOOLWRIGHT_TEST_NODE", "client.cjs");
}

#[test]
#[ignore = "needs Node with the conformance suite"]
fn the_conformance_scenarios_for_a_server_of_tools_pass() {
    let (server, folder) = (Listening::start(&mut app()), Folder::with(&[]));
    let suite = Path::new(&std::env::var("NODE_PATH").unwrap()).join(".bin/conformance");
    let both = [
        "tools-list",
        "dns-rebinding-protection",
        "tools-call-simple-text",
        "tools-call-error",
    ];
    let old = both
        .into_iter()
        .chain(["server-initialize", "ping"])
        .map(|scenario| ("2025-11-25", scenario));
    let new = both
        .into_iter()
        .chain(["http-header-validation"])
        .map(|scenario| ("2026-07-28", scenario));
    for (version, scenario) in old.chain(new) {
        let mut node = installed("TOOLWRIGHT_TEST_NODE");
        node.current_dir(folder.path(""))
            .arg(&suite)
            .args(["server", "--url", &server.url]);
        let ran = run(node.args(["--scenario", scenario, "--spec-version", version]));
        let passed = ran.stdout.contains(", 0 failed") && !ran.stdout.contains("Passed: 0/");
        assert!(
            ran.code == 0 && passed,
            "{scenario}: {}{}",
            ran.stdout,
            ran.stderr
        );
    }
}
