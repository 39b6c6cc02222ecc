//! The official OpenAI client against `toolwright flow serve`.

use std::process::Stdio;

use serde_json::json;
use tokio::io::{AsyncBufReadExt, BufReader};
use toolwright_tests::folder::{Folder, run};
use toolwright_tests::scripted_model::{ScriptedModel, Turn};
use toolwright_tests::toolwright;

const FLOW: &str = "name: chat
inputs: {query: string, name: {type: string, default: you}}
nodes:
  - {name: opening, type: Answer, inputs: {text: 'For {{ input.name }}: '}}
  - {name: reply, type: ChatLLM, output: true, inputs: {prompt: '{{ input.query }}'}}";

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs Python with the openai package"]
async fn the_python_client_talks_to_flow_serve() {
    let python = std::env::var("TOOLWRIGHT_TEST_PYTHON").expect("run this with tests/services/run");
    let model = ScriptedModel::start([Turn::say("It is sunny"), Turn::say("It is still sunny")]);
    let resources = format!(
        "models: {{chat: {{model: scripted, base_url: '{}'}}}}",
        model.base_url()
    );
    let folder = Folder::with(&[("flow.yaml", FLOW), ("resources.yaml", &resources)]);
    let mut server = tokio::process::Command::from(toolwright!(folder))
        .args(["flow", "serve", "flow.yaml", "--http", "127.0.0.1:0"])
        .env("TOOLWRIGHT_TOKEN", "sesame")
        .stderr(Stdio::piped())
        .kill_on_drop(true)
        .spawn()
        .unwrap();
    let mut notes = BufReader::new(server.stderr.take().unwrap()).lines();
    let note = notes.next_line().await.unwrap().unwrap();
    let url = note.strip_prefix("listening on ").expect(&note);

    let script = concat!(
        env!("CARGO_MANIFEST_DIR"),
        "/tests/workflows/openai_client.py"
    );
    let expected = json!({
        "model": "chat", "whole": "For Ada: It is sunny", "streamed": "For you: It is still sunny",
        "failed": "failed", "failed_in_stream": "failed", "refused": "401",
    });
    assert_eq!(
        run(folder.command(&python).args([script, url])).json(),
        expected
    );
    assert_eq!(
        model.requests().len(),
        4,
        "the client must not repeat a run that failed"
    );
}
