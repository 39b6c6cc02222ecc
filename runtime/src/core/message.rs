//! The messages of a conversation, which read and write as OpenAI's chat JSON.

use serde::{Deserialize, Serialize};
use serde_json::Value;

/// Who a [`Message`] is from.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Role {
    /// The application's instructions. OpenAI's `developer` reads as this.
    #[serde(alias = "developer")]
    System,
    /// The person who asks.
    User,
    /// The model.
    Assistant,
    /// A tool, in answer to a call. OpenAI's older `function` reads as this.
    #[serde(alias = "function")]
    Tool,
}

impl Role {
    /// The role in lower case, as JSON writes it.
    pub fn as_str(self) -> &'static str {
        ["system", "user", "assistant", "tool"][self as usize]
    }
}

/// One turn of a conversation. Content that came as parts, such as images, is written back as it came.
///
/// ```
/// use toolwright::{Message, serde_json::{self, json}};
///
/// let parts = json!({"role": "user", "content": [{"type": "text", "text": "Hello"}]});
/// assert_eq!(serde_json::from_value::<Message>(parts).unwrap().text(), "Hello");
/// assert_eq!(json!(Message::user("Hello")), json!({"role": "user", "content": "Hello"}));
/// ```
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "WireMessage", into = "WireMessage")]
pub struct Message {
    role: Role,
    text: String,
    pub(crate) parts: Option<Vec<Value>>,
    name: Option<String>,
    tool_calls: Vec<ToolCall>,
    tool_call_id: Option<String>,
    is_error: bool,
    /// DeepSeek refuses a conversation with tools that does not repeat it.
    pub(crate) reasoning_content: Option<String>,
    /// vLLM and Ollama have the same under this name, and read it back under no other.
    pub(crate) reasoning: Option<String>,
    /// OpenRouter wants these back in the same way.
    pub(crate) reasoning_details: Vec<Value>,
    /// A message with tool calls as another API than Chat Completions gave it, with its signed reasoning.
    pub(crate) provider_turn: Option<Value>,
}

impl Message {
    fn new(role: Role, text: String) -> Self {
        Self {
            role,
            text,
            parts: None,
            name: None,
            tool_calls: Vec::new(),
            tool_call_id: None,
            is_error: false,
            reasoning_content: None,
            reasoning: None,
            reasoning_details: Vec::new(),
            provider_turn: None,
        }
    }

    /// Instructions for the model.
    pub fn system(text: impl Into<String>) -> Self {
        Self::new(Role::System, text.into())
    }

    /// What the user says.
    pub fn user(text: impl Into<String>) -> Self {
        Self::new(Role::User, text.into())
    }

    /// What the model says.
    pub fn assistant(text: impl Into<String>) -> Self {
        Self::new(Role::Assistant, text.into())
    }

    /// The result of the call with this id.
    pub fn tool_result(call_id: impl Into<String>, text: impl Into<String>) -> Self {
        Self {
            tool_call_id: Some(call_id.into()),
            ..Self::new(Role::Tool, text.into())
        }
    }

    /// Why the call with this id failed. Anthropic and Gemini are told that it did; other APIs get only the text.
    pub fn tool_error(call_id: impl Into<String>, text: impl Into<String>) -> Self {
        Self {
            is_error: true,
            ..Self::tool_result(call_id, text)
        }
    }

    /// Sets the calls that the model asks for.
    #[must_use]
    pub fn with_tool_calls(self, calls: impl IntoIterator<Item = ToolCall>) -> Self {
        Self {
            tool_calls: calls.into_iter().collect(),
            ..self
        }
    }

    /// Who it is from.
    pub fn role(&self) -> Role {
        self.role
    }

    /// Its text; of content in parts, the text parts with a line break between them.
    pub fn text(&self) -> &str {
        &self.text
    }

    /// The calls that the model asks for.
    pub fn tool_calls(&self) -> &[ToolCall] {
        &self.tool_calls
    }

    /// The call that a tool's result answers.
    pub fn tool_call_id(&self) -> Option<&str> {
        self.tool_call_id.as_deref()
    }

    /// Whether it tells of a call that failed.
    pub fn is_error(&self) -> bool {
        self.is_error
    }
}

/// A model's request to call a tool. Nothing in it has been checked.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(from = "WireCall", into = "WireCall")]
pub struct ToolCall {
    id: String,
    name: String,
    arguments: String,
    /// Gemini refuses a conversation that does not repeat the signature in it.
    pub(crate) extra_content: Option<Value>,
}

impl ToolCall {
    /// A call whose `arguments` are JSON text.
    pub fn new(
        id: impl Into<String>,
        name: impl Into<String>,
        arguments: impl Into<String>,
    ) -> Self {
        Self {
            id: id.into(),
            name: name.into(),
            arguments: arguments.into(),
            extra_content: None,
        }
    }

    /// What the result must carry to answer it.
    pub fn id(&self) -> &str {
        &self.id
    }

    /// The tool's name.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The arguments as the model wrote them, which may not be JSON.
    pub fn arguments(&self) -> &str {
        &self.arguments
    }
}

/// To a node's declaration a history is only a list, so a message shows as any object.
impl schemars::JsonSchema for Message {
    fn schema_name() -> std::borrow::Cow<'static, str> {
        "Message".into()
    }

    fn json_schema(_: &mut schemars::SchemaGenerator) -> schemars::Schema {
        schemars::json_schema!({"type": "object"})
    }
}

#[derive(Serialize, Deserialize)]
#[serde(expecting = "a message with `role` and `content`")]
struct WireMessage {
    role: Role,
    #[serde(default)]
    content: Value,
    #[serde(default, skip_serializing)]
    refusal: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    name: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    tool_calls: Option<Vec<ToolCall>>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    tool_call_id: Option<String>,
    #[serde(default, skip_serializing_if = "Value::is_null")]
    is_error: Value,
    #[serde(default, skip_serializing_if = "Value::is_null")]
    reasoning_content: Value,
    #[serde(default, skip_serializing_if = "Value::is_null")]
    reasoning: Value,
    #[serde(default, skip_serializing_if = "Value::is_null")]
    reasoning_details: Value,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    provider_turn: Option<Value>,
    /// The older form of one tool call, which has no id. Its result names the function.
    #[serde(default, skip_serializing)]
    function_call: Option<WireFunction>,
}

impl TryFrom<WireMessage> for Message {
    type Error = &'static str;

    fn try_from(wire: WireMessage) -> Result<Self, Self::Error> {
        let (text, parts) = match wire.content {
            Value::Null => (wire.refusal.unwrap_or_default(), None),
            Value::String(text) => (text, None),
            Value::Array(parts) => (text_of(&parts)?, Some(parts)),
            _ => return Err("a message's `content` must be a string or a list of parts"),
        };
        let mut tool_calls = wire.tool_calls.unwrap_or_default();
        let older = wire
            .function_call
            .filter(|function| tool_calls.is_empty() && function.name.is_some());
        tool_calls.extend(older.map(|function| function.into_call(None)));
        let tool_call_id = wire
            .tool_call_id
            .or_else(|| wire.name.clone().filter(|_| wire.role == Role::Tool));
        Ok(Self {
            role: wire.role,
            text,
            parts,
            name: wire.name,
            tool_calls,
            tool_call_id,
            reasoning_details: if let Value::Array(details) = wire.reasoning_details {
                details
            } else {
                Vec::new()
            },
            provider_turn: wire.provider_turn,
            is_error: wire.role == Role::Tool && wire.is_error == true,
            reasoning_content: wire.reasoning_content.as_str().map(str::to_owned),
            reasoning: wire.reasoning.as_str().map(str::to_owned),
        })
    }
}

fn text_of(parts: &[Value]) -> Result<String, &'static str> {
    let texts = parts.iter().filter_map(|part| match part["type"].as_str() {
        Some(kind @ ("text" | "refusal")) => {
            Some(part[kind].as_str().ok_or("a text part lacks its text"))
        }
        Some(_) => None,
        None => Some(Err(
            "each part of a message's `content` must be an object with a `type`",
        )),
    });
    Ok(texts.collect::<Result<Vec<_>, _>>()?.join("\n"))
}

impl From<Message> for WireMessage {
    fn from(message: Message) -> Self {
        let has_calls = !message.tool_calls.is_empty();
        Self {
            role: message.role,
            content: match message.parts {
                Some(parts) => parts.into(),
                None if has_calls && message.text.is_empty() => Value::Null,
                None => message.text.into(),
            },
            refusal: None,
            name: message.name,
            tool_calls: has_calls.then_some(message.tool_calls),
            tool_call_id: message.tool_call_id,
            is_error: message.is_error.then_some(true).into(),
            reasoning_content: message.reasoning_content.into(),
            reasoning: message.reasoning.into(),
            reasoning_details: Some(message.reasoning_details)
                .filter(|details| !details.is_empty())
                .into(),
            provider_turn: message.provider_turn,
            function_call: None,
        }
    }
}

#[derive(Serialize, Deserialize)]
struct WireCall {
    #[serde(default)]
    id: Option<String>,
    #[serde(rename = "type", skip_deserializing)]
    kind: String,
    /// A custom tool's call has text as its `input`, which reads as its arguments.
    #[serde(alias = "custom")]
    function: WireFunction,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    extra_content: Option<Value>,
}

#[derive(Serialize, Deserialize)]
struct WireFunction {
    #[serde(default)]
    name: Option<String>,
    #[serde(default, alias = "input")]
    arguments: Value,
}

impl WireFunction {
    /// With no `id`, the name serves as one.
    fn into_call(self, id: Option<String>) -> ToolCall {
        let arguments = match self.arguments {
            Value::Null => String::new(),
            Value::String(text) => text,
            // Some compatible servers send the object itself.
            object => object.to_string(),
        };
        let name = self.name.unwrap_or_default();
        ToolCall::new(id.unwrap_or_else(|| name.clone()), name, arguments)
    }
}

impl From<WireCall> for ToolCall {
    fn from(wire: WireCall) -> Self {
        Self {
            extra_content: wire.extra_content,
            ..wire.function.into_call(Some(wire.id.unwrap_or_default()))
        }
    }
}

impl From<ToolCall> for WireCall {
    fn from(call: ToolCall) -> Self {
        let function = WireFunction {
            name: Some(call.name),
            arguments: call.arguments.into(),
        };
        Self {
            id: Some(call.id),
            kind: "function".into(),
            function,
            extra_content: call.extra_content,
        }
    }
}
