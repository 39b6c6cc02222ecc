//! llama.cpp's server, by each of the three APIs that it speaks, with a model of 135 million parameters.

use futures_util::Stream;
use serde_json::json;
use toolwright::model::{ChatEvent, ChatReply, ChatRequest, FinishReason, SharedModel};
use toolwright::{ChatModel, Message, ReActAgent, Registry, Result, Role, ToolCall, ToolContext};

use crate::client::ask;
use crate::providers::model;
use crate::streams::{STOCK, told};

/// Each provider, its option that limits a reply, and its `tool_choice` that forces a call.
const APIS: [(&str, &str, &str); 3] = [
    ("openai", "max_tokens", "required"),
    ("openai-responses", "max_output_tokens", "required"),
    ("anthropic", "max_tokens", "{type: any}"),
];

/// A call takes 30 tokens. Its arguments are the 16th to the 23rd.
const WHOLE_CALL: u32 = 48;
const CUT_CALL: u32 = 20;

fn llama(provider: &str, options: &str) -> SharedModel {
    let url = std::env::var("TOOLWRIGHT_TEST_LLAMA").expect("tests/services/run sets this");
    model(
        provider,
        &format!("{url}/v1"),
        &format!("{{temperature: 0, {options}}}"),
    )
}

/// So small a model cannot judge when to call a tool, so it has to after each question.
struct Forced {
    calling: SharedModel,
    answering: SharedModel,
}

impl Forced {
    fn pick(&self, request: &ChatRequest) -> &SharedModel {
        if request.messages().last().unwrap().role() == Role::User {
            &self.calling
        } else {
            &self.answering
        }
    }
}

impl ChatModel for Forced {
    async fn chat(&self, request: &ChatRequest) -> Result<ChatReply> {
        self.pick(request).chat(request).await
    }

    fn stream<'a>(
        &'a self,
        request: &'a ChatRequest,
    ) -> impl Stream<Item = Result<ChatEvent>> + Send {
        self.pick(request).stream(request)
    }
}

fn agent((provider, limit, choice): (&str, &str, &str), call_tokens: u32) -> ReActAgent {
    let calling = llama(
        provider,
        &format!("{limit}: {call_tokens}, tool_choice: {choice}"),
    );
    let answering = llama(provider, &format!("{limit}: 10"));
    ReActAgent::new_in(Forced { calling, answering }, &Registry::new())
        .tools(STOCK)
        .flows(false)
}

/// A question after two examples. With those, each token that the model writes is far more likely than the
/// next best, so that another processor's rounding does not change the reply.
fn conversation() -> Vec<Message> {
    let mut messages = Vec::new();
    for article in ["cups", "rice"] {
        let id = format!("call_{article}");
        let call = ToolCall::new(&id, "stock", json!({"article": article}).to_string());
        messages.extend([
            Message::user(format!("Look up {article}.")),
            Message::assistant("").with_tool_calls([call]),
            Message::tool_result(id, format!("4 {article}")),
            Message::assistant(format!("We have 4 {article}.")),
        ]);
    }
    messages.push(Message::user("Look up tea."));
    messages
}

#[tokio::test]
#[ignore = "needs llama.cpp"]
async fn the_model_calls_a_tool_and_answers_with_its_result() {
    for api in APIS {
        let (agent, cx) = (agent(api, WHOLE_CALL), ToolContext::new());
        let run = agent.chat(conversation(), &cx).await.unwrap();
        assert_eq!(
            (&*run.answer, run.finish_reason),
            ("We have 3 tea.", Some(FinishReason::Stop)),
            "{api:?}"
        );
        assert!(
            run.usage.input_tokens() > 500 && run.usage.output_tokens() > 30,
            "{api:?} {:?}",
            run.usage
        );

        let events = told(agent.stream(conversation(), &cx)).await;
        assert_eq!(events[..3], [">stock", "<stock", "\"We\""], "{api:?}");
        assert_eq!(events.last().unwrap(), "=We have 3 tea.", "{api:?}");
    }
}

#[tokio::test]
#[ignore = "needs llama.cpp"]
async fn the_run_goes_on_after_a_call_that_was_cut_off() {
    for api in APIS {
        let run = agent(api, CUT_CALL)
            .chat(conversation(), &ToolContext::new())
            .await
            .unwrap();
        let result = &run.messages[conversation().len() + 1];
        assert!(
            result.is_error() && result.text().contains("ran out of tokens"),
            "{api:?} {result:?}"
        );
    }
}

#[tokio::test]
#[ignore = "needs llama.cpp"]
async fn an_answer_that_was_cut_off_is_known_to_be() {
    let request = ChatRequest::new([Message::user("Tell me a long story about tea.")]);
    for (provider, limit, _) in APIS {
        for streamed in [false, true] {
            let reply = ask(&llama(provider, &format!("{limit}: 3")), &request, streamed)
                .await
                .unwrap();
            assert_eq!(reply.finish_reason(), FinishReason::Length, "{provider}");
        }
    }
}
