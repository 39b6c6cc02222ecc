//! The OpenAI-compatible client, against servers that behave and servers that do not.

use std::time::Duration;

use futures_util::{StreamExt, TryStreamExt};
use serde_json::{Value, json};
use toolwright::model::{ChatEvent, ChatReply, ChatRequest, FinishReason, OpenAiModel, Usage};
use toolwright::{ChatModel, ErrorKind, Message, Registry, Result, ToolCall, Toolkit, tool};
use toolwright_tests::folder::Folder;
use toolwright_tests::scripted_model::{ScriptedModel, Turn, event_stream};
use toolwright_tests::server::Reply;

const KEY: &str = "sk-test-0123456789";

/// Adds one.
#[tool]
fn next(n: i64, step: Option<i64>) -> i64 {
    n + step.unwrap_or(1)
}

fn hello() -> ChatRequest {
    ChatRequest::new([Message::user("Hello")])
}

/// The reply, whole or streamed. A stream's pieces must add up to its last event.
pub async fn ask(
    model: &impl ChatModel,
    request: &ChatRequest,
    streamed: bool,
) -> Result<ChatReply> {
    if !streamed {
        return model.chat(request).await;
    }
    let mut events: Vec<_> = model.stream(request).try_collect().await?;
    let Some(ChatEvent::Done(reply)) = events.pop() else {
        panic!("the stream has no end")
    };
    let pieces = events.iter().map(|event| {
        if let ChatEvent::Text(text) = event {
            text.as_str()
        } else {
            "?"
        }
    });
    assert_eq!(pieces.collect::<String>(), reply.text());
    Ok(reply)
}

fn always(reply: Reply) -> ScriptedModel {
    ScriptedModel::answering(move |_, _| Turn::Raw(reply.clone()))
}

fn delta(delta: Value) -> String {
    json!({"choices": [{"index": 0, "delta": delta}]}).to_string()
}

#[tokio::test]
async fn text_and_tool_calls_are_the_same_streamed_or_not() {
    let text = "Grüße aus 東京 🙂 ".repeat(9);
    for streamed in [false, true] {
        let calls = Turn::calls([("next", json!({"n": 1})), ("next", json!({"n": "二"}))]);
        let server = ScriptedModel::start([Turn::say(&text), calls]);
        let reply = ask(&server.client(), &hello(), streamed).await.unwrap();
        assert_eq!(
            reply,
            ChatReply::new(Message::assistant(&text)).with_usage(Usage::new(10, 5))
        );
        let reply = ask(&server.client(), &hello(), streamed).await.unwrap();
        let expected = [
            ToolCall::new("call_1_0", "next", r#"{"n":1}"#),
            ToolCall::new("call_1_1", "next", r#"{"n":"二"}"#),
        ];
        assert_eq!(
            (reply.message().tool_calls(), reply.finish_reason()),
            (&expected[..], FinishReason::ToolCalls)
        );
    }
}

#[tokio::test]
async fn a_request_has_the_key_the_options_and_the_tools() {
    let server = ScriptedModel::answering(|_, _| Turn::say("Hi"));
    let model = server
        .client()
        .base_url(server.base_url() + "/")
        .api_key(KEY)
        .option("temperature", 0);
    let request = hello().with_tools(Toolkit::from(NEXT).tools().to_vec());
    model.chat(&hello()).await.unwrap();
    model.chat(&request).await.unwrap();
    model.strict(true).api_key("").chat(&request).await.unwrap();

    let [bare, plain, strict] = &server.requests()[..] else {
        panic!()
    };
    let messages = json!([{"role": "user", "content": "Hello"}]);
    assert_eq!(
        *bare,
        json!({"temperature": 0, "model": "scripted", "messages": messages, "stream": false})
    );
    assert_eq!(
        plain["tools"][0]["function"]["parameters"]["required"],
        json!(["n"])
    );
    assert_eq!(plain["tools"][0]["function"].get("strict"), None);
    assert_eq!(
        strict["tools"][0]["function"]["parameters"]["required"],
        json!(["n", "step"])
    );
    let sent = server.server().requests();
    assert_eq!(
        sent[0].header("authorization"),
        Some(&*format!("Bearer {KEY}"))
    );
    assert_eq!(sent[2].header("authorization"), None);
}

#[tokio::test]
async fn tool_call_pieces_are_joined_however_a_server_numbers_them() {
    let piece = |index: Value, id: Value, name: Value, arguments: &str| {
        delta(
            json!({"tool_calls": [{"index": index, "id": id, "function": {"name": name, "arguments": arguments}}]}),
        )
    };
    let (none, zero, one) = (Value::default, || json!(0), || json!(1));
    let (a, b, f, g) = (|| json!("a"), || json!("b"), || json!("f"), || json!("g"));
    let servers = [
        vec![
            piece(zero(), a(), f(), "{"),
            piece(one(), b(), g(), "[]"),
            piece(zero(), none(), none(), "}"),
        ],
        vec![
            piece(zero(), a(), f(), "{"),
            piece(zero(), a(), f(), "}"),
            piece(zero(), b(), g(), "[]"),
        ],
        vec![
            piece(none(), a(), f(), "{}"),
            piece(none(), b(), g(), "["),
            piece(none(), none(), none(), "]"),
        ],
        vec![
            piece(zero(), none(), f(), "{}"),
            piece(one(), none(), g(), "[]"),
        ],
    ];
    for data in servers {
        let server = always(event_stream(
            data.iter().map(String::as_str).chain(["[DONE]"]),
        ));
        let reply = ask(&server.client(), &hello(), true).await.unwrap();
        let calls = reply.message().tool_calls();
        let found: Vec<_> = calls
            .iter()
            .map(|call| (call.name(), call.arguments()))
            .collect();
        assert_eq!(found, [("f", "{}"), ("g", "[]")], "{data:?}");
        assert!(!calls[0].id().is_empty() && calls[0].id() != calls[1].id());
    }
}

#[tokio::test]
async fn a_stream_may_have_comments_or_lack_its_last_line_or_be_plain_json() {
    let last = json!({"choices": [{"delta": {"content": "Hi"}, "finish_reason": "length"}]});
    let whole = json!({"choices": [{"message": {"content": "Hi"}, "finish_reason": "length"}]});
    let commented = format!(": waiting\r\n\r\ndata:{last}\r\n\r\ndata: [DONE]\r\n\r\n");
    for reply in [
        event_stream([last]),
        Reply::bytes("text/event-stream", commented),
        Reply::json(whole),
    ] {
        let reply = ask(&always(reply).client(), &hello(), true).await.unwrap();
        assert_eq!(
            (reply.text(), reply.finish_reason()),
            ("Hi", FinishReason::Length)
        );
    }
}

#[tokio::test]
async fn a_broken_stream_ends_in_an_error_after_its_text() {
    let start = delta(json!({"content": "Hi"}));
    let error = json!({"error": {"message": format!("overloaded, {KEY}")}}).to_string();
    for (reply, cause) in [
        (event_stream([&start]), "ended its stream before the reply"),
        (
            event_stream([&start, &start]).cut_at(start.len() + 20),
            "broke off",
        ),
        (
            event_stream([&start, &error, "[DONE]"]),
            "overloaded, [redacted]",
        ),
        (
            event_stream([&start, "{\"choi", "[DONE]"]),
            "no chat completion",
        ),
    ] {
        let server = always(reply);
        let events: Vec<_> = server
            .client()
            .api_key(KEY)
            .stream(&hello())
            .collect()
            .await;
        let (Some(Err(error)), before) = (events.last(), &events[..events.len() - 1]) else {
            panic!("{events:?}")
        };
        assert!(error.message().contains(cause), "{error}");
        assert!(
            before
                .iter()
                .all(|event| matches!(event, Ok(ChatEvent::Text(text)) if text == "Hi"))
        );
        assert_eq!(
            server.requests().len(),
            1,
            "text that was shown cannot be asked for again"
        );
    }
}

#[tokio::test]
async fn only_faults_that_may_pass_are_retried() {
    let status = |status| Reply::text("no").status(status);
    for (first, is_retried) in [
        (status(429).header("retry-after", "0"), true),
        (status(500), true),
        (status(507), true),
        (Reply::reset(), true),
        (status(429).header("retry-after", "3600"), false),
        (status(400), false),
        (status(401), false),
    ] {
        for streamed in [false, true] {
            let server = ScriptedModel::start([Turn::Raw(first.clone()), Turn::say("Hi")]);
            assert_eq!(
                ask(&server.client(), &hello(), streamed).await.is_ok(),
                is_retried,
                "{first:?}"
            );
        }
    }
    let server = always(status(503));
    let error = server.client().chat(&hello()).await.unwrap_err();
    assert_eq!(
        (error.kind(), server.requests().len()),
        (ErrorKind::Unavailable, 3)
    );
}

#[tokio::test]
async fn each_failure_has_its_kind_and_cause_and_no_key() {
    let long = json!({"choices": [{"message": {"content": "x".repeat(9000)}}]});
    let many = vec![delta(json!({"content": "x"})); 500];
    for (reply, kind, cause) in [
        (
            Reply::text(format!("wrong key {KEY}")).status(401),
            ErrorKind::Denied,
            "401",
        ),
        (
            Reply::json(json!({"error": KEY})),
            ErrorKind::Failed,
            "reported an error",
        ),
        (
            Reply::json(json!({"choices": []})),
            ErrorKind::Failed,
            "no message",
        ),
        (
            Reply::json(json!([KEY])),
            ErrorKind::Failed,
            "no chat completion",
        ),
        (
            Reply::bytes("text/html", "<html>\n\n"),
            ErrorKind::Failed,
            "sent something that is no",
        ),
        (Reply::json(long), ErrorKind::Failed, "limit of 8000 bytes"),
        (
            event_stream(many).drip(1000, Duration::ZERO),
            ErrorKind::Failed,
            "limit of 8000 bytes",
        ),
    ] {
        for streamed in [false, true] {
            let server = always(reply.clone());
            let model = server.client().api_key(KEY).max_bytes(8000);
            let error = ask(&model, &hello(), streamed).await.unwrap_err();
            assert!(
                error.kind() == kind && error.message().contains(cause),
                "{error:?}"
            );
            assert!(!format!("{error:?} {model:?}").contains(KEY), "{error}");
        }
    }
}

#[tokio::test]
async fn a_silent_server_is_given_up_on() {
    for reply in [
        Reply::hang(),
        event_stream(["[DONE]"]).drip(1, Duration::from_secs(3600)),
    ] {
        for streamed in [false, true] {
            let server = always(reply.clone());
            let model = server.client().timeout(Duration::from_millis(100));
            assert_eq!(
                ask(&model, &hello(), streamed).await.unwrap_err().kind(),
                ErrorKind::Timeout
            );
        }
    }
}

#[tokio::test]
async fn wrong_settings_are_named_before_anything_is_sent() {
    let server = ScriptedModel::start([]);
    for (model, cause) in [
        (
            OpenAiModel::new("m").base_url(server.base_url().replace("http://", "")),
            "`base_url`",
        ),
        (server.client().api_key("sk-one\nsk-two"), "`api_key`"),
    ] {
        let error = model.chat(&hello()).await.unwrap_err();
        assert!(
            error.message().contains(cause) && !error.message().contains("sk-"),
            "{error}"
        );
    }
    assert!(server.requests().is_empty());
}

struct Canned;

impl ChatModel for Canned {
    async fn chat(&self, _: &ChatRequest) -> Result<ChatReply> {
        Ok(ChatReply::new(Message::assistant("canned")))
    }
}

#[tokio::test]
async fn a_registered_model_goes_before_a_declared_one() {
    let server = ScriptedModel::start([Turn::say("declared")]);
    let entry = |key| {
        format!(
            "{{provider: openai, model: small, base_url: '{}', api_key: '{key}'}}",
            server.base_url()
        )
    };
    let resources = format!(
        "models:\n  chat: {}\n  keyed: {}\n",
        entry("${NO_SUCH_KEY:-}"),
        entry("${NO_SUCH_KEY}")
    );
    let folder = Folder::with(&[("tools.yaml", "tools: []"), ("resources.yaml", &resources)]);
    let registry = Registry::new();
    registry
        .register(Toolkit::load(folder.path("tools.yaml"), folder.path("resources.yaml")).unwrap());

    assert_eq!(
        ask(&registry.model("chat").unwrap(), &hello(), true)
            .await
            .unwrap()
            .text(),
        "declared"
    );
    assert_eq!(server.requests()[0]["model"], "small");
    let error = registry
        .model("keyed")
        .unwrap()
        .chat(&hello())
        .await
        .unwrap_err();
    assert!(error.message().contains("NO_SUCH_KEY"), "{error}");
    assert!(
        registry
            .model("caht")
            .unwrap_err()
            .message()
            .contains("`chat`")
    );

    registry.register_model("chat", Canned);
    assert_eq!(
        ask(&registry.model("chat").unwrap(), &hello(), true)
            .await
            .unwrap()
            .text(),
        "canned"
    );
}

#[tokio::test]
async fn what_a_server_wants_back_with_its_tool_calls_is_sent_back() {
    let signature = json!({"google": {"thought_signature": "c2ln"}});
    let call = json!({"id": "a", "function": {"name": "next", "arguments": "{\"n\": 1}"}, "extra_content": signature});
    let pieces = [
        json!({"reasoning_content": "So "}),
        json!({"reasoning_content": "be it", "tool_calls": [call]}),
    ];
    let streamed = always(event_stream(
        pieces.map(delta).into_iter().chain(["[DONE]".into()]),
    ));
    let message = ask(&streamed.client(), &hello(), true)
        .await
        .unwrap()
        .into_message();
    let first = Turn::Raw(Reply::json(json!({"choices": [{"message": message}]})));
    let server = ScriptedModel::start([first, Turn::say("2"), Turn::say("Yes")]);
    let registry = Registry::new();
    registry.register(NEXT);
    let agent = toolwright::ReActAgent::new_in(server.client(), &registry);
    let run = agent
        .run("One more than 1?", &toolwright::ToolContext::new())
        .await
        .unwrap();
    let repeated = server.requests()[1]["messages"][2].take();
    assert_eq!(
        (
            &repeated["reasoning_content"],
            &repeated["tool_calls"][0]["extra_content"]
        ),
        (&json!("So be it"), &signature)
    );

    server
        .client()
        .chat(&ChatRequest::new(run.messages))
        .await
        .unwrap();
    assert!(!server.requests()[2].to_string().contains("So be it"));
}
