//! `--flow-model`: a client's workflow spends the operator's money only with the operator's leave.

use serde_json::json;
use toolwright_tests::folder::{Folder, run};
use toolwright_tests::scripted_model::{ScriptedModel, Turn};

use crate::peer::{Piped, STOCK};

fn project() -> (Folder, ScriptedModel) {
    let model = ScriptedModel::answering(|_, _| Turn::say("hello"));
    let entry = |name| {
        format!(
            "{name}: {{provider: openai, model: {name}, base_url: '{}'}}",
            model.base_url()
        )
    };
    let saved = "{name: saved, description: Asks., nodes: [{name: a, type: ChatLLM, inputs: {model: large, prompt: hi}}]}";
    let folder = Folder::with(&[
        (
            "resources.yaml",
            &format!("models: {{{}, {}}}", entry("small"), entry("large")),
        ),
        ("tools.yaml", "{tools: [], flows: saved.yaml}"),
        ("saved.yaml", saved),
    ]);
    (folder, model)
}

#[test]
fn a_client_s_workflow_asks_only_the_named_models_and_a_saved_one_keeps_its_own() {
    let nodes = [
        "type: ChatLLM, inputs: {prompt: hi}",
        "type: ChatLLM, inputs: {prompt: hi, model: small}",
        "type: ChatLLM, inputs: {prompt: hi, model: large}",
        "type: ChatLLM, inputs: {prompt: hi, model: \"{{ 'LARGE' | lower }}\"}",
        "type: saved",
    ];
    for (flags, expected) in [
        (&[][..], &["large"][..]),
        (&["--flow-model", "small"], &["small", "small", "large"]),
    ] {
        let (folder, model) = project();
        let mut server = Piped::initialized(folder.command(STOCK).arg("mcp").args(flags));
        for node in nodes {
            let result = server.call(
                "flow_run",
                json!({"source": format!("nodes: [{{name: a, {node}}}]")}),
            );
            assert!(
                result["isError"] == false || result.to_string().contains("--flow-model"),
                "{result}"
            );
        }
        let asked: Vec<_> = model
            .requests()
            .iter()
            .map(|request| request["model"].clone())
            .collect();
        assert_eq!(asked, expected);
    }
}

#[test]
fn a_misspelt_model_stops_the_server() {
    let ran = run(project()
        .0
        .command(STOCK)
        .args(["mcp", "--flow-model", "smal"]));
    assert!(
        ran.code == 1 && ran.stderr.contains("did you mean `small`"),
        "{ran:?}"
    );
}
