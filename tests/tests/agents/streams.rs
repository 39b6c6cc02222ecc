//! Agents as streams, with search, and with plans that have warnings; and what a server wants back.

use futures_util::TryStreamExt;
use serde_json::{Value, json};
use toolwright::agent::{AgentEvent, AgentEvents};
use toolwright::{FotAgent, Message, ReActAgent, Registry, ToolContext, tool};
use toolwright_tests::folder::{Folder, run};
use toolwright_tests::scripted_model::{ScriptedModel, Turn, event_stream, last_text};
use toolwright_tests::server::Reply;
use toolwright_tests::toolwright;

/// The units of an article that are in stock.
#[tool(read_only)]
pub async fn stock(article: &str) -> String {
    format!("{} {article}", article.len())
}

/// The text in quotes, `>` before a call that starts, `<` before one that ends, and `=` before the answer.
pub async fn told(events: AgentEvents<'_>) -> Vec<String> {
    let line = |event| match event {
        AgentEvent::Text(text) => format!("{text:?}"),
        AgentEvent::CallStarted { tool, .. } => format!(">{tool}"),
        AgentEvent::CallEnded(call) => format!("<{}", call.tool),
        AgentEvent::Done(run) => format!("={}", run.answer),
        _ => unreachable!(),
    };
    events.map_ok(line).try_collect().await.unwrap()
}

#[tokio::test]
async fn an_agent_searches_for_its_tools_and_tells_what_it_does() {
    let model = ScriptedModel::start([
        Turn::call("tool_search", json!({"query": "articles"})),
        Turn::call(
            "tool_call",
            json!({"name": "stock", "arguments": {"article": "tea"}}),
        ),
        Turn::say("Three left"),
    ]);
    let agent = ReActAgent::new_in(model.client(), &Registry::new())
        .tools(STOCK)
        .search(true);
    let events = told(agent.stream(vec![Message::user("Tea?")], &ToolContext::new())).await;
    assert_eq!(
        events[..6],
        [
            ">tool_search",
            "<tool_search",
            ">tool_call",
            ">stock",
            "<stock",
            "<tool_call"
        ]
    );
    assert_eq!((events.len(), &*events[8]), (9, "=Three left"));
    let requests = model.requests();
    assert!(
        !requests[0].to_string().contains("in stock")
            && last_text(&requests[1]).contains("in stock")
    );
}

#[tokio::test]
async fn a_plan_with_a_warning_is_sent_back_and_runs_if_the_model_stands_by_it() {
    let plan = |fallback: &str| {
        format!(
            "nodes: [{{name: a, type: Answer, inputs: {{text: '!'}}}}, \
            {{name: b, type: stock, output: true, inputs: {{article: \"{{{{ 'tea' if a.text {fallback} }}}}\"}}}}]"
        )
    };
    for (second, answer) in [("== '' else 'rice'", "=!4 rice"), ("", "=!3 tea")] {
        let model = ScriptedModel::start([Turn::say(plan("")), Turn::say(plan(second))]);
        let agent = FotAgent::new_in(model.client(), &Registry::new()).tools(STOCK);
        let events = told(agent.stream(vec![Message::user("Tea?")], &ToolContext::new())).await;
        assert_eq!([&*events[0], &*events[events.len() - 1]], ["\"!\"", answer]);
        assert!(last_text(&model.requests()[1]).contains("`article` takes no null"));
    }
}

#[tokio::test]
async fn streamed_reasoning_details_go_back_whole() {
    let piece = |detail: Value| json!({"choices": [{"delta": {"reasoning_details": [detail]}}]});
    let call = json!({"index": 0, "id": "c", "function": {"name": "stock", "arguments": "{\"article\":\"tea\"}"}});
    let sealed = json!({"type": "reasoning.encrypted", "index": 1, "data": "x"});
    let first = event_stream([
        piece(json!({"type": "reasoning.text", "index": 0, "text": "Look ", "signature": null})),
        piece(json!({"type": "reasoning.text", "index": 0, "text": "it up", "signature": "s"})),
        piece(sealed.clone()),
        json!({"choices": [{"delta": {"tool_calls": [call]}, "finish_reason": "tool_calls"}]}),
    ]);
    let model = ScriptedModel::start([Turn::Raw(first), Turn::say("3")]);
    let agent = ReActAgent::new_in(model.client(), &Registry::new())
        .tools(STOCK)
        .flows(false);
    told(agent.stream(vec![Message::user("Tea?")], &ToolContext::new())).await;
    let whole =
        json!({"type": "reasoning.text", "index": 0, "text": "Look it up", "signature": "s"});
    assert_eq!(
        model.requests()[1]["messages"][1]["reasoning_details"],
        json!([whole, sealed])
    );
}

#[tokio::test]
async fn retry_after_ms_goes_before_retry_after() {
    let busy = |millis: &str, seconds: &str| {
        Turn::Raw(
            Reply::empty(429)
                .header("retry-after-ms", millis)
                .header("retry-after", seconds),
        )
    };
    for (first, is_answered) in [(busy("1", "9999"), true), (busy("9999000", "0"), false)] {
        let model = ScriptedModel::start([first, Turn::say("now")]);
        let run = ReActAgent::new_in(model.client(), &Registry::new())
            .run("?", &ToolContext::new())
            .await;
        assert_eq!(run.is_ok(), is_answered);
    }
}

#[test]
fn the_command_streams_and_sends_a_declared_models_options() {
    let model = ScriptedModel::start([Turn::call("missing", json!({})), Turn::say("Two words")]);
    let resources = format!(
        "models: {{chat: {{model: m, base_url: '{}', options: {{temperature: 0}}}}}}",
        model.base_url()
    );
    let folder = Folder::with(&[("tools.yaml", "tools: []"), ("resources.yaml", &resources)]);
    let ran = run(toolwright!(
        folder, "agent", "?", "--model", "chat", "--stream"
    ));
    assert_eq!(
        (ran.code, &*ran.stdout, ran.stderr.trim()),
        (0, "Two words\n", "missing {} -> unknown_tool")
    );
    assert!(
        model
            .requests()
            .iter()
            .all(|sent| sent["stream"] == true && sent["temperature"] == 0)
    );
}
