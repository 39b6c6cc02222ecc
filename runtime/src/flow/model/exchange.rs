//! What goes to a chat model, and what comes back.

use serde::Serialize;

use crate::{Message, Tool};

/// A conversation, and the tools that the model may ask for.
#[derive(Clone, Debug, Default)]
pub struct ChatRequest {
    messages: Vec<Message>,
    tools: Vec<Tool>,
}

impl ChatRequest {
    /// A request with no tools.
    pub fn new(messages: impl IntoIterator<Item = Message>) -> Self {
        Self {
            messages: messages.into_iter().collect(),
            tools: Vec::new(),
        }
    }

    /// Sets the tools that the model may ask for.
    #[must_use]
    pub fn with_tools(self, tools: impl IntoIterator<Item = Tool>) -> Self {
        Self {
            tools: tools.into_iter().collect(),
            ..self
        }
    }

    /// Adds a message at the end.
    pub fn push(&mut self, message: Message) {
        self.messages.push(message);
    }

    /// The conversation so far.
    pub fn messages(&self) -> &[Message] {
        &self.messages
    }

    /// The tools that the model may ask for.
    pub fn tools(&self) -> &[Tool] {
        &self.tools
    }
}

/// A model's whole message, with why it ended and what it cost.
#[derive(Clone, Debug, PartialEq)]
pub struct ChatReply {
    message: Message,
    finish_reason: FinishReason,
    usage: Option<Usage>,
}

impl ChatReply {
    /// A reply that the model ended by itself.
    pub fn new(message: Message) -> Self {
        let finish_reason = if message.tool_calls().is_empty() {
            FinishReason::Stop
        } else {
            FinishReason::ToolCalls
        };
        Self {
            message,
            finish_reason,
            usage: None,
        }
    }

    /// Sets why it ended.
    #[must_use]
    pub fn with_finish_reason(self, finish_reason: FinishReason) -> Self {
        Self {
            finish_reason,
            ..self
        }
    }

    /// Sets what it cost.
    #[must_use]
    pub fn with_usage(self, usage: Usage) -> Self {
        Self {
            usage: Some(usage),
            ..self
        }
    }

    /// The message, with its tool calls.
    pub fn message(&self) -> &Message {
        &self.message
    }

    /// The message, to add to a conversation.
    pub fn into_message(self) -> Message {
        self.message
    }

    /// The message's text.
    pub fn text(&self) -> &str {
        self.message.text()
    }

    /// Why the model stopped writing.
    pub fn finish_reason(&self) -> FinishReason {
        self.finish_reason
    }

    /// The tokens used, if the server said.
    pub fn usage(&self) -> Option<Usage> {
        self.usage
    }
}

/// Why a model stopped writing.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum FinishReason {
    /// It was done.
    Stop,
    /// It waits for the results of its calls.
    ToolCalls,
    /// It ran out of tokens, so the message is incomplete.
    Length,
    /// The provider withheld the rest.
    ContentFilter,
}

/// Tokens read and written.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
pub struct Usage {
    input_tokens: u64,
    output_tokens: u64,
}

impl Usage {
    /// The counts of one or more requests.
    pub fn new(input_tokens: u64, output_tokens: u64) -> Self {
        Self {
            input_tokens,
            output_tokens,
        }
    }

    /// The tokens that the model read.
    pub fn input_tokens(self) -> u64 {
        self.input_tokens
    }

    /// The tokens that the model wrote.
    pub fn output_tokens(self) -> u64 {
        self.output_tokens
    }
}

impl std::ops::AddAssign for Usage {
    fn add_assign(&mut self, more: Self) {
        self.input_tokens = self.input_tokens.saturating_add(more.input_tokens);
        self.output_tokens = self.output_tokens.saturating_add(more.output_tokens);
    }
}

/// A piece of a streamed reply.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
#[allow(
    clippy::large_enum_variant,
    reason = "programs match on `Done`, so it cannot be boxed"
)]
pub enum ChatEvent {
    /// More of the text.
    Text(String),
    /// The end, with the whole text again and the tool calls.
    Done(ChatReply),
}
