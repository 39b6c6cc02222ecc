//! Where each API's requests go, what they carry, and when they are sent again.

use serde_json::{Value, json};
use toolwright::model::ChatRequest;
use toolwright::{
    ChatModel, ErrorKind, Message, ReActAgent, Registry, ToolCall, ToolContext, Toolkit,
};
use toolwright_tests::scripted_model::{ScriptedModel, Turn, event_stream};
use toolwright_tests::server::{Reply, Request, Server};

use crate::providers::{KEY, agent, list, model};
use crate::streams::{STOCK, told};

/// The request that a model at this path sends for a conversation.
async fn sent(provider: &str, path: &str, options: &str, request: &ChatRequest) -> Request {
    let server = Server::replying([Reply::empty(400)]);
    model(provider, &(server.url() + path), options)
        .chat(request)
        .await
        .unwrap_err();
    server.requests().remove(0)
}

fn hello() -> ChatRequest {
    ChatRequest::new([Message::system("Be brief"), Message::user("Hello")])
}

#[tokio::test]
async fn a_base_url_keeps_its_query_and_its_version() {
    for (provider, base, target) in [
        ("openai-responses", "/openai/v1/", "/openai/v1/responses"),
        (
            "openai-responses",
            "/openai/v1/?api-version=preview",
            "/openai/v1/responses?api-version=preview",
        ),
        (
            "openai-responses",
            "/openai?api-version=1",
            "/openai/responses?api-version=1",
        ),
        (
            "openai-responses",
            "/openai/responses?api-version=1",
            "/openai/responses?api-version=1",
        ),
        (
            "openai",
            "/deployments/chat?api-version=1",
            "/deployments/chat/chat/completions?api-version=1",
        ),
        (
            "openai",
            "/m/chat/completions?api-version=1",
            "/m/chat/completions?api-version=1",
        ),
        (
            "anthropic",
            "/anthropic?team=a",
            "/anthropic/v1/messages?team=a",
        ),
        ("anthropic", "/v1/", "/v1/messages"),
        ("anthropic", "/v1/messages", "/v1/messages"),
        (
            "gemini",
            "/v1",
            "/v1/models/m:streamGenerateContent?alt=sse",
        ),
        (
            "gemini",
            "/v1beta/",
            "/v1beta/models/m:streamGenerateContent?alt=sse",
        ),
        (
            "gemini",
            "/v1alpha?team=a",
            "/v1alpha/models/m:streamGenerateContent?team=a&alt=sse",
        ),
        (
            "gemini",
            "/v1/proxy",
            "/v1/proxy/v1beta/models/m:streamGenerateContent?alt=sse",
        ),
    ] {
        let request = sent(provider, base, "{}", &hello()).await;
        assert_eq!(request.target, target);
        assert_eq!(
            request.header("api-key"),
            base.contains("api-version").then_some(KEY),
            "{base}"
        );
    }
}

#[tokio::test]
async fn a_token_of_entra_id_is_not_sent_to_azure_as_a_key() {
    let server = ScriptedModel::start([Turn::say("Hi")]);
    let model = server
        .client()
        .base_url(server.base_url() + "?api-version=1")
        .api_key("eyJ0.e30.c2ln");
    model.chat(&hello()).await.unwrap();
    let request = server.server().requests().remove(0);
    assert_eq!(
        (request.header("authorization"), request.header("api-key")),
        (Some("Bearer eyJ0.e30.c2ln"), None)
    );
}

#[tokio::test]
async fn a_failed_call_is_marked_where_the_api_has_a_mark() {
    let calls = Turn::calls([("stock", json!({})), ("stock", json!({"article": "tea"}))]);
    let server = ScriptedModel::start([calls, Turn::say("3")]);
    let agent = ReActAgent::new_in(server.client(), &Registry::new()).tools(STOCK);
    let run = agent.run("?", &ToolContext::new()).await.unwrap();
    assert!(!server.requests()[1].to_string().contains("is_error"));

    // The mark lasts in a conversation that is stored as JSON.
    let stored: Vec<Message> = serde_json::from_value(json!(run.messages[..4])).unwrap();
    let request = ChatRequest::new(stored).with_tools(Toolkit::from(STOCK).tools().to_vec());
    let body = sent("anthropic", "", "{}", &request).await.json();
    let marks: Vec<_> = list(&body["messages"][2]["content"])
        .iter()
        .map(|part| &part["is_error"])
        .collect();
    assert_eq!(marks, [&json!(true), &Value::Null]);
    let body = sent("gemini", "", "{}", &request).await.json();
    let is_error = |part: &Value| part["functionResponse"]["response"].get("error").is_some();
    assert_eq!(
        list(&body["contents"][2]["parts"])
            .iter()
            .map(is_error)
            .collect::<Vec<_>>(),
        [true, false]
    );
}

#[tokio::test]
async fn reasoning_goes_back_under_the_name_that_it_came_with() {
    let call = ToolCall::new("a", "stock", r#"{"article": "tea"}"#);
    for names in [
        &["reasoning"][..],
        &["reasoning_content"],
        &["reasoning", "reasoning_content"],
    ] {
        let thought = |text: &str, mut message: Value| {
            for name in names {
                message[name] = text.into();
            }
            message
        };
        let whole =
            json!({"choices": [{"message": thought("Look it up", json!({"tool_calls": [call]}))}]});
        let pieces = [
            json!({"choices": [{"delta": thought("Look ", json!({}))}]}),
            json!({"choices": [{"delta": thought("it up", json!({"tool_calls": [call]})), "finish_reason": "tool_calls"}]}),
        ];
        let turns = [Reply::json(whole), event_stream(pieces)]
            .map(|first| [Turn::Raw(first), Turn::say("3")]);
        let server = ScriptedModel::start(turns.concat());
        let agent = ReActAgent::new_in(server.client(), &Registry::new()).tools(STOCK);
        let run = agent.run("?", &ToolContext::new()).await.unwrap();
        told(agent.stream(vec![Message::user("?")], &ToolContext::new())).await;
        let expected = thought(
            "Look it up",
            json!({"role": "assistant", "content": null, "tool_calls": [call]}),
        );
        for number in [1, 3] {
            assert_eq!(server.requests()[number]["messages"][2], expected);
        }

        let without_tools = sent("openai", "", "{}", &ChatRequest::new(run.messages))
            .await
            .json();
        assert!(!without_tools.to_string().contains("Look it up"));
    }
}

#[tokio::test]
async fn geminis_retry_delay_is_the_wait() {
    let exhausted = |delay: &str| {
        let details = json!([
            {"@type": "type.googleapis.com/google.rpc.QuotaFailure", "violations": []},
            {"@type": "type.googleapis.com/google.rpc.RetryInfo", "retryDelay": delay},
        ]);
        json!({"error": {"code": 429, "message": "quota ".repeat(200), "status": "RESOURCE_EXHAUSTED", "details": details}})
    };
    // A wait past the time limit is not begun.
    for (delay, requests) in [("3600.5s", 1), ("0.001s", 2), ("-1s", 2), ("soon", 2)] {
        for (provider, body) in [
            ("gemini", exhausted(delay)),
            ("openai", json!([exhausted(delay)])),
        ] {
            let server = Server::replying([Reply::json(body).status(429), Reply::empty(401)]);
            let error = agent(provider, &server.url(), "{}")
                .run("?", &ToolContext::new())
                .await
                .unwrap_err();
            assert_eq!(server.requests().len(), requests, "{provider} {delay}");
            let is_told = error.kind() == ErrorKind::Unavailable
                && error.to_string().contains("after 3601 s");
            assert_eq!(is_told, requests == 1, "{error}");
        }
    }
}

#[tokio::test]
async fn anthropic_caches_what_will_be_sent_again() {
    let with_tools = hello().with_tools(Toolkit::from(STOCK).tools().to_vec());
    let short = json!({"type": "ephemeral"});
    let long = json!({"type": "ephemeral", "ttl": "1h"});
    // The marks of the tools, the system message, the last message, and the whole request.
    for (request, options, expected) in [
        (&with_tools, "{}", json!([short, short, short, null])),
        (
            &hello(),
            "{}",
            json!([null, {"type": "ephemeral", "ttl": "5m"}, null, null]),
        ),
        (
            &with_tools,
            "{cache_control: {type: ephemeral, ttl: 1h}}",
            json!([long, long, null, long]),
        ),
    ] {
        let body = sent("anthropic", "", options, request).await.json();
        let places = [
            &body["tools"][0],
            &body["system"][0],
            &body["messages"][0]["content"][0],
            &body,
        ];
        assert_eq!(json!(places.map(|place| &place["cache_control"])), expected);
    }
    let body = sent("anthropic", "", "{cache_control: null}", &with_tools)
        .await
        .json();
    assert!(!body.to_string().contains("cache_control"), "{body}");
}
