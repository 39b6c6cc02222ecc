//! The Responses, Anthropic and Gemini APIs, each as a server that refuses what the real one is documented to refuse.
//!
//! Each first reasons and makes two calls, and answers once both results and the signed reasoning have come back.

use serde_json::{Value, json};
use toolwright::model::SharedModel;
use toolwright::{ErrorKind, Loader, Message, ReActAgent, Registry, ToolContext};
use toolwright_tests::folder::Folder;
use toolwright_tests::server::{Reply, Request, Server};

use crate::streams::{STOCK, told};

pub const KEY: &str = "sk-very-secret";
const ARTICLES: [&str; 2] = ["tea", "cups"];
const RESULTS: [&str; 2] = ["3 tea", "4 cups"];

/// The events of a reply, or the rule that the request breaks.
type Api = fn(&Request) -> Result<Vec<Value>, &'static str>;

fn rule(holds: bool, words: &'static str) -> Result<(), &'static str> {
    holds.then_some(()).ok_or(words)
}

pub fn list(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

fn arguments(call: usize) -> Value {
    json!({"article": ARTICLES[call]})
}

fn anthropic(request: &Request) -> Result<Vec<Value>, &'static str> {
    let body = request.json();
    rule(
        request.path() == "/v1/messages" && request.header("x-api-key") == Some(KEY),
        "path and key",
    )?;
    rule(
        request.header("anthropic-version").is_some() && body["max_tokens"] == 2048,
        "version and max_tokens",
    )?;
    rule(
        body["stream"] == true && body["system"].to_string().contains("Be brief"),
        "system is no message",
    )?;
    rule(
        body["tools"][0]["input_schema"]["type"] == "object",
        "tools",
    )?;
    let thinking = json!({"type": "thinking", "thinking": "Two lookups", "signature": "signed"});
    let calls = [0, 1].map(
        |n| json!({"type": "tool_use", "id": format!("toolu_{n}"), "name": "stock", "input": arguments(n)}),
    );
    let (blocks, stop) = match list(&body["messages"]) {
        [_] => {
            let mut blocks = vec![(
                json!({"type": "thinking", "thinking": "", "signature": ""}),
                vec![
                    json!({"type": "thinking_delta", "thinking": "Two lookups"}),
                    json!({"type": "signature_delta", "signature": "signed"}),
                ],
            )];
            for mut call in calls {
                let input = std::mem::replace(&mut call["input"], json!({})).to_string();
                let pieces = [&input[..5], &input[5..]]
                    .map(|piece| json!({"type": "input_json_delta", "partial_json": piece}));
                blocks.push((call, pieces.into()));
            }
            (blocks, "tool_use")
        }
        [_, turn, results] => {
            rule(
                turn["content"] == json!([thinking, calls[0], calls[1]]),
                "thinking comes back unchanged, and first",
            )?;
            let answers = |n: usize| {
                let result = &results["content"][n];
                result["tool_use_id"] == calls[n]["id"]
                    && result["content"].to_string().contains(RESULTS[n])
            };
            rule(
                results["role"] == "user" && answers(0) && answers(1),
                "each tool_use has its result in the next message",
            )?;
            let pieces = ["All ", "there"].map(|text| json!({"type": "text_delta", "text": text}));
            (
                vec![(json!({"type": "text", "text": ""}), pieces.into())],
                "end_turn",
            )
        }
        _ => return Err("roles alternate"),
    };
    Ok(anthropic_events(blocks, stop))
}

/// The stream of a message with these blocks, each as it starts and with its deltas.
pub fn anthropic_events(blocks: Vec<(Value, Vec<Value>)>, stop: &str) -> Vec<Value> {
    let usage = json!({"input_tokens": 2, "cache_read_input_tokens": 3, "output_tokens": 1});
    let message = json!({"id": "msg_1", "type": "message", "role": "assistant", "model": "m", "content": [], "usage": usage});
    let mut events = vec![json!({"type": "message_start", "message": message})];
    for (index, (block, deltas)) in blocks.into_iter().enumerate() {
        events.push(json!({"type": "content_block_start", "index": index, "content_block": block}));
        events.extend(
            deltas.iter().map(
                |delta| json!({"type": "content_block_delta", "index": index, "delta": delta}),
            ),
        );
        events.push(json!({"type": "content_block_stop", "index": index}));
    }
    events.push(
        json!({"type": "message_delta", "delta": {"stop_reason": stop}, "usage": {"output_tokens": 2}}),
    );
    events.push(json!({"type": "message_stop"}));
    events
}

fn gemini(request: &Request) -> Result<Vec<Value>, &'static str> {
    let body = request.json();
    rule(
        request.target == "/v1beta/models/m:streamGenerateContent?alt=sse",
        "path",
    )?;
    rule(
        request.header("x-goog-api-key") == Some(KEY) && body["generationConfig"]["topK"] == 3,
        "key and options",
    )?;
    rule(
        body["systemInstruction"].to_string().contains("Be brief"),
        "system is no content",
    )?;
    rule(
        body["tools"][0]["functionDeclarations"][0]["name"] == "stock",
        "tools",
    )?;
    let chunk = |parts: Value, finish: Value| {
        let usage = json!({"promptTokenCount": 5, "candidatesTokenCount": 2, "totalTokenCount": 7});
        json!({"candidates": [{"content": {"role": "model", "parts": parts}, "finishReason": finish}], "usageMetadata": usage})
    };
    match list(&body["contents"]) {
        [_] => {
            let mut calls = json!(
                [0, 1].map(|n| json!({"functionCall": {"name": "stock", "args": arguments(n)}}))
            );
            calls[0]["thoughtSignature"] = "c2lnbmVk".into();
            Ok(vec![chunk(calls, "STOP".into())])
        }
        [_, turn, results] => {
            rule(
                turn["role"] == "model" && turn["parts"][0]["thoughtSignature"] == "c2lnbmVk",
                "the first call is signed",
            )?;
            let answers = |n: usize| {
                let result = &results["parts"][n]["functionResponse"];
                result["name"] == "stock"
                    && result["response"].is_object()
                    && result.to_string().contains(RESULTS[n])
            };
            rule(
                answers(0) && answers(1),
                "as many responses as calls, in their order",
            )?;
            Ok(vec![
                chunk(json!([{"text": "All "}]), Value::Null),
                chunk(json!([{"text": "there"}]), "STOP".into()),
            ])
        }
        _ => Err("the responses are one turn"),
    }
}

fn responses(request: &Request) -> Result<Vec<Value>, &'static str> {
    let body = request.json();
    rule(
        request.path() == "/v1/responses"
            && request.header("authorization") == Some(&format!("Bearer {KEY}")),
        "path and key",
    )?;
    rule(body["stream"] == true && body["store"] == false, "options")?;
    rule(
        list(&body["include"]).contains(&json!("reasoning.encrypted_content")),
        "what is not stored must be asked for",
    )?;
    rule(
        body["tools"][0]["name"] == "stock" && body["tools"][0]["type"] == "function",
        "tools are flat",
    )?;
    let of_type = |name: &str| {
        list(&body["input"])
            .iter()
            .filter(|item| item["type"] == name)
            .collect::<Vec<_>>()
    };
    let (calls, results) = (of_type("function_call"), of_type("function_call_output"));
    let output = if calls.is_empty() {
        let call = |n| {
            let (id, call_id, arguments) = (
                format!("fc_{n}"),
                format!("call_{n}"),
                arguments(n).to_string(),
            );
            json!({"type": "function_call", "id": id, "call_id": call_id, "name": "stock", "arguments": arguments, "status": "completed"})
        };
        vec![
            json!({"type": "reasoning", "id": "rs_1", "summary": [], "encrypted_content": "sealed"}),
            call(0),
            call(1),
        ]
    } else {
        rule(
            of_type("reasoning")
                .iter()
                .any(|item| item["encrypted_content"] == "sealed"),
            "a call comes with its reasoning",
        )?;
        let answers = |n: usize| {
            results[n]["call_id"] == calls[n]["call_id"]
                && results[n].to_string().contains(RESULTS[n])
        };
        rule(
            calls.len() == 2 && results.len() == 2 && answers(0) && answers(1),
            "each call has its output",
        )?;
        let content = json!([{"type": "output_text", "text": "All there", "annotations": []}]);
        vec![
            json!({"type": "message", "id": "msg_1", "role": "assistant", "status": "completed", "content": content}),
        ]
    };
    let mut events = Vec::new();
    for (index, item) in output.iter().enumerate() {
        let mut begun = item.clone();
        let texts = begun
            .get_mut("content")
            .map(|content| *content = json!([]))
            .map_or(&[][..], |()| &["All ", "there"]);
        events.push(
            json!({"type": "response.output_item.added", "output_index": index, "item": begun}),
        );
        events.extend(texts.iter().map(|text| {
            json!({"type": "response.output_text.delta", "item_id": item["id"], "output_index": index, "content_index": 0, "delta": text})
        }));
        events.push(
            json!({"type": "response.output_item.done", "output_index": index, "item": item}),
        );
    }
    let usage = json!({"input_tokens": 5, "output_tokens": 2, "total_tokens": 7});
    let response = json!({"id": "resp_1", "object": "response", "model": "m", "status": "completed", "output": output, "usage": usage});
    events.push(json!({"type": "response.completed", "response": response}));
    Ok(events)
}

const PROVIDERS: [(&str, &str, &str, Api); 3] = [
    ("anthropic", "", "{max_tokens: 2048}", anthropic),
    ("gemini", "", "{generationConfig: {topK: 3}}", gemini),
    ("openai-responses", "/v1", "{store: false}", responses),
];

pub fn event_stream(events: Vec<Value>) -> Reply {
    let name = |event: &Value| {
        event["type"]
            .as_str()
            .map(|name| format!("event: {name}\n"))
            .unwrap_or_default()
    };
    let events: Vec<_> = events
        .iter()
        .map(|event| format!("{}data: {event}\n\n", name(event)))
        .collect();
    Reply::bytes("text/event-stream", events.concat())
}

/// An entry of `models`.
pub fn model(provider: &str, url: &str, options: &str) -> SharedModel {
    let model = format!(
        "{{provider: {provider}, model: m, base_url: '{url}', api_key: {KEY}, options: {options}}}"
    );
    let folder = Folder::with(&[
        ("tools.yaml", "tools: []"),
        ("resources.yaml", &format!("models: {{chat: {model}}}")),
    ]);
    let registry = Registry::new();
    registry.register(
        Loader::new()
            .tools(folder.path("tools.yaml"))
            .load()
            .unwrap(),
    );
    registry.model("chat").unwrap()
}

pub fn agent(provider: &str, url: &str, options: &str) -> ReActAgent {
    ReActAgent::new_in(model(provider, url, options), &Registry::new())
        .tools(STOCK)
        .flows(false)
        .instructions("Be brief")
}

#[tokio::test]
async fn each_provider_completes_a_streamed_conversation_with_two_calls() {
    for (provider, path, options, api) in PROVIDERS {
        let server = Server::start(move |request| match api(request) {
            _ if request.number == 0 => Reply::empty(429),
            Ok(events) => event_stream(events),
            Err(rule) => Reply::text(format!("{rule}: {}", request.json())).status(400),
        });
        let (agent, cx) = (
            agent(provider, &(server.url() + path), options),
            ToolContext::new(),
        );
        let events = told(agent.stream(vec![Message::user("Tea and cups?")], &cx)).await;
        assert_eq!(
            events,
            [
                ">stock",
                "<stock",
                ">stock",
                "<stock",
                "\"All \"",
                "\"there\"",
                "=All there"
            ],
            "{provider}"
        );

        // A conversation that was stored as JSON goes on with its reasoning.
        let run = agent.run("Tea and cups?", &cx).await.unwrap();
        assert_eq!(
            (run.usage.input_tokens(), run.usage.output_tokens()),
            (10, 4),
            "{provider}"
        );
        let stored = serde_json::from_value(json!(run.messages[..4])).unwrap();
        assert_eq!(agent.chat(stored, &cx).await.unwrap().answer, "All there");
    }
}

#[tokio::test]
async fn a_refusal_or_a_stream_that_breaks_off_is_an_error_without_the_key() {
    for (provider, path, options, api) in PROVIDERS {
        let server = Server::start(
            move |request| match (request.number, api(request).unwrap()) {
                (0, _) => Reply::text(format!("wrong key {KEY}")).status(401),
                (1, _) => event_stream(vec![
                    json!({"type": "error", "error": {"type": "x", "code": 400, "message": KEY}}),
                ]),
                (_, events) => event_stream(events[..events.len() / 2].into()),
            },
        );
        let agent = agent(provider, &(server.url() + path), options);
        for attempt in 0..3 {
            let error = agent.run("?", &ToolContext::new()).await.unwrap_err();
            assert!(
                !error.to_string().contains(KEY) && error.run().trace.is_empty(),
                "{provider}: {error}"
            );
            assert_eq!(
                error.kind() == ErrorKind::Denied,
                attempt == 0,
                "{provider}: {error}"
            );
        }
    }
}
