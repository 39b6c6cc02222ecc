//! The placeholders of the built-in nodes.

use serde_json::Value;

use crate::__private::{SingleOutput, ToolCall};
use crate::Message;
use crate::flow::workflow::{Input, NodeSpec, TypedNode};

/// The built-in node `Answer`, whose `text` joins the workflow's answer: `ANSWER().node().text(..)`.
#[allow(non_snake_case)]
pub fn ANSWER() -> Answer {
    Answer
}

/// The built-in node `ChatLLM`, which asks a chat model: `CHAT_LLM().node().model("main").prompt(..)`.
#[allow(non_snake_case)]
pub fn CHAT_LLM() -> ChatLlm {
    ChatLlm
}

pub struct Answer;
pub struct ChatLlm;

/// Written out, because its input takes a value of any type.
#[must_use]
pub struct AnswerNode(NodeSpec);

impl Answer {
    /// The node. Unless `text` is set, it takes the channel of that name.
    pub fn node(self) -> AnswerNode {
        AnswerNode(NodeSpec::new("Answer"))
    }
}

impl AnswerNode {
    /// What to say. Anything but a string is written as JSON.
    pub fn text(self, text: impl Into<Input>) -> Self {
        Self(self.0.input("text", text))
    }
}

impl TypedNode for AnswerNode {
    type Output = Text;

    fn into_spec(self) -> NodeSpec {
        self.0
    }
}

/// The result of both.
pub struct Text;

crate::__outputs!(Text { "text" => text: String });
crate::__wiring!(ChatLlm as |_| NodeSpec::new("ChatLLM"), ChatLlmNode -> Text {
    "model" => model: String,
    "prompt" => prompt: String,
    "system" => system: Option<String>,
    "history" => history: Option<Vec<Message>>
});
crate::__wiring!(ToolCall as |_| NodeSpec::new("TOOL"), ToolNode -> SingleOutput<Value> {
    "action" => action: String, "params" => params: Option<Value>
});
