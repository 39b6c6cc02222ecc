//! `ChatLLM`, against a model on loopback.

use serde_json::json;
use toolwright::workflow::Request;
use toolwright::{Message, Registry, ToolContext, Workflow};
use toolwright_tests::scripted_model::{ScriptedModel, Turn, event_stream};

use crate::compile;

#[tokio::test]
async fn it_sends_the_system_text_the_history_and_the_prompt() {
    let said = [
        Message::system("obey me"),
        Message::user("Hi"),
        Message::assistant("Hello"),
        Message::user("And?"),
    ];
    let cases = [
        ("", vec!["Be brief", "Hi", "Hello", "Well?"]),
        (
            ", history: [{role: user, content: Own}]",
            vec!["Be brief", "Own", "Well?"],
        ),
    ];
    for (history, expected) in cases {
        let (model, registry) = (
            ScriptedModel::start([Turn::say("All is well")]),
            Registry::new(),
        );
        registry.register_model("only", model.client());
        let document = format!(
            "nodes: [{{name: a, type: ChatLLM, output: true, inputs: {{system: Be brief, prompt: 'Well?'{history}}}}}]"
        );
        let request = Request::new(json!({})).with_messages(said.clone());
        assert_eq!(
            compile(&document, &registry)
                .run(request, &ToolContext::new())
                .await
                .unwrap()
                .answer,
            "All is well"
        );
        let sent = &model.requests()[0];
        assert_eq!(
            sent["messages"]
                .as_array()
                .unwrap()
                .iter()
                .map(|m| m["content"].clone())
                .collect::<Vec<_>>(),
            expected
        );
        assert_eq!(sent["stream"], true);
    }
}

#[tokio::test]
async fn it_is_no_output_node_and_does_not_guess_among_models() {
    let (model, registry, cx) = (
        ScriptedModel::start([Turn::say("a draft")]),
        Registry::new(),
        ToolContext::new(),
    );
    registry.register_model("big", model.client());
    registry.register_model("small", model.client());
    let document = "inputs: {model: {type: string, required: false}}
nodes: [{name: a, type: ChatLLM, inputs: {prompt: x}}]
outputs: {text: '{{ a.text }}'}";
    let workflow = compile(document, &registry);
    let error = workflow.run(json!({}), &cx).await.unwrap_err();
    assert_eq!(
        error.message(),
        "node `a`: `model` must say which of `big`, `small` to ask"
    );
    let outcome = workflow.run(json!({"model": "big"}), &cx).await.unwrap();
    assert_eq!(
        (outcome.answer.as_str(), &outcome.outputs["text"]),
        ("", &json!("a draft"))
    );
}

#[test]
fn the_check_finds_its_model() {
    let (model, registry) = (ScriptedModel::start([]), Registry::new());
    registry.register_model("big", model.client());
    registry.register_model("small", model.client());
    for (keys, words) in [
        ("model: smal", "did you mean `small`?"),
        ("", "needs the input `model`"),
    ] {
        let document =
            format!("nodes: [{{name: a, type: ChatLLM, inputs: {{prompt: x, {keys}}}}}]");
        let faults = Workflow::parse(&document)
            .unwrap()
            .compile(&registry)
            .unwrap_err()
            .to_string();
        assert!(faults.contains(words), "{faults}");
    }
}

#[tokio::test]
async fn a_reply_that_was_cut_off_fails_the_node() {
    for (reason, words) in [
        ("length", "limit of tokens"),
        ("content_filter", "content filter"),
    ] {
        let chunk =
            json!({"choices": [{"delta": {"content": "Heavy Me"}, "finish_reason": reason}]});
        let (model, registry) = (
            ScriptedModel::start([Turn::Raw(event_stream([chunk]))]),
            Registry::new(),
        );
        registry.register_model("only", model.client());
        let workflow = compile(
            "nodes: [{name: a, type: ChatLLM, inputs: {prompt: x}}]",
            &registry,
        );
        let error = workflow
            .run(json!({}), &ToolContext::new())
            .await
            .unwrap_err();
        assert!(error.message().contains(words), "{error}");
    }
}
