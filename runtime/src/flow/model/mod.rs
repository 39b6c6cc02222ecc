//! Chat models: the trait that agents and `ChatLLM` talk to, and a client for OpenAI-compatible servers.

mod endpoint;
mod exchange;
mod openai;
#[cfg(feature = "providers")]
mod provider;
#[cfg(feature = "rig-0_44")]
mod rig;
mod shared;
mod transport;
mod wire;

use futures_util::{Stream, StreamExt, stream};

pub use exchange::{ChatEvent, ChatReply, ChatRequest, FinishReason, Usage};
pub use openai::OpenAiModel;
pub use shared::SharedModel;

use crate::{Result, ToolCall};

/// A model that continues a conversation. Only `chat` has to be written, and it may be an `async fn`.
pub trait ChatModel: Send + Sync + 'static {
    /// The model's next message. Dropping the future cancels the request.
    fn chat(&self, request: &ChatRequest) -> impl Future<Output = Result<ChatReply>> + Send;

    /// The next message as it is written: any number of [`ChatEvent::Text`], then one
    /// [`ChatEvent::Done`] or an error. By default the text of [`chat`](Self::chat) comes in one piece.
    fn stream<'a>(
        &'a self,
        request: &'a ChatRequest,
    ) -> impl Stream<Item = Result<ChatEvent>> + Send {
        stream::once(self.chat(request)).flat_map(at_once)
    }
}

/// The events of a reply that came whole.
fn at_once(reply: Result<ChatReply>) -> impl Stream<Item = Result<ChatEvent>> + Send {
    let text = reply
        .as_ref()
        .ok()
        .map(ChatReply::text)
        .filter(|text| !text.is_empty());
    let text = text.map(|text| Ok(ChatEvent::Text(text.to_owned())));
    stream::iter(text.into_iter().chain([reply.map(ChatEvent::Done)]))
}

/// The arguments with which a call can be sent back. Servers refuse a conversation in which any are no JSON
/// object, as those of a call that was cut off are.
pub(super) fn repeatable_arguments(call: &ToolCall) -> &str {
    if is_object(call.arguments()) {
        call.arguments()
    } else {
        "{}"
    }
}

fn is_object(json: &str) -> bool {
    matches!(serde_json::from_str(json), Ok(serde_json::Value::Object(_)))
}
