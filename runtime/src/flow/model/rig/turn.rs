//! A model's turn: one response, or several if the server pauses in between.

use rig_core::completion::{self, CompletionRequest, CompletionResponse};
use rig_core::message::StopReason;
use serde_json::json;

use crate::flow::model::{ChatReply, FinishReason, Usage};
use crate::{Error, Message, Result, ToolCall};

/// How often one turn is resumed. Each time costs a request, and the server might pause for ever.
const MAX_PAUSES: u32 = 10;

pub(super) struct Turn {
    request: CompletionRequest,
    /// All that came before the last pause, as one response.
    paused: Option<CompletionResponse>,
    pauses: u32,
}

impl Turn {
    pub(super) fn new(request: CompletionRequest) -> Self {
        Self {
            request,
            paused: None,
            pauses: 0,
        }
    }

    /// What to send next. A paused turn is resumed by sending it back as the last message.
    pub(super) fn request(&self) -> CompletionRequest {
        let mut request = self.request.clone();
        request
            .chat_history
            .extend(self.paused.as_ref().and_then(CompletionResponse::message));
        request
    }

    /// Takes in the response to [`request`](Self::request). Returns the reply, or `None` after a pause.
    pub(super) fn add(&mut self, mut response: CompletionResponse) -> Result<Option<ChatReply>> {
        if let Some(earlier) = self.paused.take() {
            response.choice.splice(..0, earlier.choice);
            response.usage += earlier.usage;
        }
        // Anthropic pauses a long run of its own tools, such as web search. rig takes that for an end.
        let is_paused =
            response.raw["stop_reason"] == "pause_turn" && response.tool_calls().next().is_none();
        if !is_paused {
            return self.reply(&response).map(Some);
        }
        if self.pauses == MAX_PAUSES {
            return Err(Error::failed(format_args!(
                "the model has not finished its reply after {MAX_PAUSES} pauses (`pause_turn`)"
            )));
        }
        self.pauses += 1;
        self.paused = Some(response);
        Ok(None)
    }

    fn reply(&self, response: &CompletionResponse) -> Result<ChatReply> {
        let calls = response.tool_calls().map(|call| {
            let written = call.function.invalid_arguments.clone();
            let arguments = written.unwrap_or_else(|| json!(call.function.arguments).to_string());
            ToolCall::new(call.id.wire(), call.function.name.as_str(), arguments)
        });
        let mut message = Message::assistant(response.text()).with_tool_calls(calls);
        if !message.tool_calls().is_empty() {
            message.provider_turn = Some(json!(response.continued(response.choice.clone())));
        }
        let reply = ChatReply::new(message);
        let reply = match (response.finish_reason(), response.stop()) {
            (Some(completion::FinishReason::Length), _) => {
                reply.with_finish_reason(FinishReason::Length)
            }
            (Some(completion::FinishReason::ContentFilter), _) => {
                reply.with_finish_reason(FinishReason::ContentFilter)
            }
            (_, StopReason::Error(why) | StopReason::Aborted(why)) => {
                return Err(Error::failed(format_args!(
                    "the model gave up on its reply: {why}"
                )));
            }
            _ if self.is_cut_silently(response) => reply.with_finish_reason(FinishReason::Length),
            _ => reply,
        };
        Ok(
            match (response.usage.input_tokens, response.usage.output_tokens) {
                (Some(input), Some(output)) => reply.with_usage(Usage::new(input, output)),
                _ => reply,
            },
        )
    }

    /// llama.cpp's Responses API calls every reply `completed`, so only the count of tokens shows that one was
    /// cut off. A server that would say so has `incomplete_details` in each response, if only as `null`.
    fn is_cut_silently(&self, response: &CompletionResponse) -> bool {
        let Some(options) = &self.request.additional_params else {
            return false;
        };
        let Some(limit) = options["max_output_tokens"].as_u64() else {
            return false;
        };
        response.usage.output_tokens == Some(limit)
            && response.raw.get("incomplete_details").is_none()
    }
}
