//! Replies that were cut off or paused: none counts as an answer, and the conversation can go on.

use serde_json::{Value, json};
use toolwright::model::{ChatRequest, FinishReason};
use toolwright::{ChatModel, Message, ReActAgent, Registry, ToolCall, ToolContext};
use toolwright_tests::scripted_model::{self, ScriptedModel, Turn};
use toolwright_tests::server::{Reply, Server};

use crate::client::ask;
use crate::providers::{agent, anthropic_events, event_stream, list, model};
use crate::streams::STOCK;

#[tokio::test]
async fn each_servers_word_for_an_unfinished_completion_is_known() {
    for (word, expected) in [
        ("model_length", Some(FinishReason::Length)),
        ("MAX_TOKENS", Some(FinishReason::Length)),
        ("model_context_window_exceeded", Some(FinishReason::Length)),
        (
            "content_filter: RECITATION",
            Some(FinishReason::ContentFilter),
        ),
        ("sensitive", Some(FinishReason::ContentFilter)),
        ("pause_turn", None),
        ("network_error", None),
        ("eos_token", Some(FinishReason::Stop)),
    ] {
        let choice =
            |key: &str| json!({"choices": [{key: {"content": "Hi"}, "finish_reason": word}]});
        let replies = [
            Reply::json(choice("message")),
            scripted_model::event_stream([choice("delta")]),
        ];
        let server = ScriptedModel::start(replies.map(Turn::Raw));
        for streamed in [false, true] {
            let reply = ask(
                &server.client(),
                &ChatRequest::new([Message::user("?")]),
                streamed,
            )
            .await;
            assert_eq!(
                reply.as_ref().ok().map(|reply| reply.finish_reason()),
                expected,
                "{word}"
            );
            assert!(
                reply
                    .err()
                    .is_none_or(|error| error.message().contains(word)),
                "{word}"
            );
        }
    }
}

#[tokio::test]
async fn a_call_that_a_filter_cut_off_is_not_made() {
    let call =
        json!({"id": "a", "function": {"name": "stock", "arguments": r#"{"article": "t"}"#}});
    let cut = json!({"choices": [{"message": {"tool_calls": [call]}, "finish_reason": "content_filter"}]});
    let server = ScriptedModel::start([Turn::Raw(Reply::json(cut)), Turn::say("Sorry")]);
    let agent = ReActAgent::new_in(server.client(), &Registry::new()).tools(STOCK);
    let run = agent.run("?", &ToolContext::new()).await.unwrap();
    assert!(
        run.messages[2].text().contains("content filter"),
        "{:?}",
        run.messages
    );
}

#[tokio::test]
async fn a_loop_of_ones_own_can_send_a_broken_call_back() {
    let server = ScriptedModel::start([Turn::say("Sorry")]);
    let cut = Message::assistant("").with_tool_calls([ToolCall::new("a", "stock", r#"{"art"#)]);
    let request = ChatRequest::new([Message::user("?"), cut, Message::tool_error("a", "cut off")]);
    assert_eq!(
        server.client().chat(&request).await.unwrap().text(),
        "Sorry"
    );
}

/// The stream of a response with these items. `rest` has its `status` and other members.
fn response(output: Value, mut rest: Value) -> Reply {
    let mut events = Vec::new();
    for (index, item) in list(&output).iter().enumerate() {
        for name in ["response.output_item.added", "response.output_item.done"] {
            events.push(json!({"type": name, "output_index": index, "item": item}));
        }
    }
    rest["output"] = output;
    events.push(
        json!({"type": format!("response.{}", rest["status"].as_str().unwrap()), "response": rest}),
    );
    event_stream(events)
}

fn said(text: &str) -> Value {
    json!([{"type": "message", "id": "msg_1", "role": "assistant", "content": [{"type": "output_text", "text": text}]}])
}

#[tokio::test]
async fn a_broken_call_goes_back_to_the_responses_api_mended_and_with_its_reasoning() {
    let incomplete =
        json!({"status": "incomplete", "incomplete_details": {"reason": "max_output_tokens"}});
    let completed = json!({"status": "completed"});
    for (name, arguments) in [
        ("stock", r#"{"article": "te"#),
        ("stock", ""),
        ("stock", "[]"),
        ("a.b", "{}"),
    ] {
        for ending in [&incomplete, &completed] {
            let output = json!([
                {"type": "reasoning", "id": "rs_1", "summary": [], "encrypted_content": "sealed"},
                {"type": "function_call", "id": "fc_1", "call_id": "c", "name": name, "arguments": arguments, "status": ending["status"]},
            ]);
            let server = Server::replying([
                response(output, ending.clone()),
                response(said("Sorry"), completed.clone()),
            ]);
            let run = agent("openai-responses", &server.url(), "{}")
                .run("?", &ToolContext::new())
                .await
                .unwrap();
            assert!(
                run.answer == "Sorry" && run.messages[2].is_error(),
                "{:?}",
                run.messages
            );

            let body = server.requests()[1].json();
            let [_, reasoning, call, result] = list(&body["input"]) else {
                panic!("{body}")
            };
            assert!(
                reasoning["encrypted_content"] == "sealed" && call["id"] == "fc_1",
                "{body}"
            );
            assert!(
                call["arguments"] == "{}" && call["name"] == name.replace('.', "_"),
                "{body}"
            );
            assert_eq!(call["call_id"], result["call_id"]);
        }
    }
}

#[tokio::test]
async fn a_response_that_fills_its_limit_was_cut_off_unless_its_server_would_say_so() {
    let usage = |tokens: u32| json!({"input_tokens": 5, "output_tokens": tokens, "total_tokens": 5 + tokens});
    for (rest, expected) in [
        (
            json!({"status": "completed", "usage": usage(16)}),
            FinishReason::Length,
        ),
        (
            json!({"status": "completed", "usage": usage(15)}),
            FinishReason::Stop,
        ),
        (
            json!({"status": "completed", "usage": usage(16), "incomplete_details": null}),
            FinishReason::Stop,
        ),
    ] {
        let server = Server::replying([response(said("Hi"), rest)]);
        let model = model("openai-responses", &server.url(), "{max_output_tokens: 16}");
        let reply = model
            .chat(&ChatRequest::new([Message::user("?")]))
            .await
            .unwrap();
        assert_eq!(reply.finish_reason(), expected);
    }
}

fn text_block(text: &str) -> (Value, Vec<Value>) {
    (
        json!({"type": "text", "text": ""}),
        vec![json!({"type": "text_delta", "text": text})],
    )
}

#[tokio::test]
async fn a_paused_turn_is_resumed_and_goes_back_whole() {
    let search = json!({"type": "server_tool_use", "id": "srvtoolu_1", "name": "web_search", "input": {"query": "tea"}});
    let found =
        json!({"type": "web_search_tool_result", "tool_use_id": "srvtoolu_1", "content": []});
    let call =
        json!({"type": "tool_use", "id": "toolu_1", "name": "stock", "input": {"article": "tea"}});
    let replies = [
        (
            vec![text_block("Searching. "), (search.clone(), vec![])],
            "pause_turn",
        ),
        (
            vec![(found.clone(), vec![]), text_block("Found.")],
            "pause_turn",
        ),
        (vec![(call.clone(), vec![])], "tool_use"),
        (vec![text_block("Three")], "end_turn"),
    ];
    let replies = replies.map(|(blocks, stop)| event_stream(anthropic_events(blocks, stop)));
    let options = "{tools: [{type: web_search_20250305, name: web_search}]}";

    for streamed in [false, true] {
        let server = Server::replying(replies.clone());
        let model = model("anthropic", &server.url(), options);
        let reply = ask(&model, &ChatRequest::new([Message::user("?")]), streamed)
            .await
            .unwrap();
        assert_eq!(
            (reply.text(), reply.finish_reason()),
            ("Searching. Found.", FinishReason::ToolCalls)
        );
        assert_eq!(reply.usage().unwrap().output_tokens(), 6);
    }

    let server = Server::replying(replies);
    let run = agent("anthropic", &server.url(), options)
        .run("?", &ToolContext::new())
        .await
        .unwrap();
    assert_eq!(run.answer, "Three");
    let text = |text| json!({"type": "text", "text": text});
    let turn = [text("Searching. "), search, found, text("Found."), call];
    for (number, blocks, messages) in [(1, 2, 2), (2, 4, 2), (3, 5, 3)] {
        let body = server.requests()[number].json();
        assert_eq!(list(&body["messages"][1]["content"]), &turn[..blocks]);
        assert_eq!(list(&body["messages"]).len(), messages);
    }
}

#[tokio::test]
async fn a_turn_that_pauses_for_ever_is_an_error() {
    let server = Server::replying([event_stream(anthropic_events(
        vec![text_block("So. ")],
        "pause_turn",
    ))]);
    let error = agent("anthropic", &server.url(), "{}")
        .run("?", &ToolContext::new())
        .await
        .unwrap_err();
    assert!(error.to_string().contains("after 10 pauses"), "{error}");
    assert_eq!(server.requests().len(), 11);
}
