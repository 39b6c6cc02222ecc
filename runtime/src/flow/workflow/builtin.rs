//! The built-in nodes. Those that wait, `Approval` and `Sleep`, are in `waiting.rs`.

use std::pin::pin;
use std::sync::LazyLock;

use futures_util::StreamExt;
use serde_json::{Value, json};
use toolwright_plan::workflow::Interface;
use toolwright_plan::{Field, Kind};

use super::waiting::{AskPerson, Sleep};
use crate::core::call::{self, Via};
use crate::core::node::erased::conform_exactly;
use crate::core::node::{
    FieldSchema, FieldType, Node, NodeContext, NodeDeclaration, NodeType, Values,
};
use crate::flow::model::{ChatEvent, ChatModel, ChatRequest, FinishReason};
use crate::value::{ExactJson, Numerals};
use crate::{Error, Message, Result, Role};

pub(super) static ALL: LazyLock<[NodeType; 5]> = LazyLock::new(|| {
    [
        NodeType::new(Answer),
        NodeType::new(AskPerson),
        NodeType::new(ChatLlm),
        NodeType::new(Sleep),
        NodeType::new(CallByName),
    ]
});

pub(super) fn find(name: &str) -> Option<NodeType> {
    ALL.iter()
        .find(|node| node.declaration().name() == name)
        .cloned()
}

/// Whether `node` is a built-in node.
pub(super) fn has(node: &NodeType) -> bool {
    ALL.iter()
        .any(|own| std::ptr::eq(own.declaration(), node.declaration()))
}

/// Checks the inputs of a built-in node, and runs it. Unlike the application's nodes, it keeps every digit of a number.
pub(super) async fn run(
    node: &NodeType,
    inputs: ExactJson,
    ctx: &NodeContext,
) -> Result<ExactJson> {
    let mut inputs = conform_exactly(inputs, node.inputs())?;
    match node.declaration().name() {
        "TOOL" => {
            return Ok(ExactJson::from_iter([(
                "result".to_owned(),
                call_by_name(inputs, ctx).await?,
            )]));
        }
        "Answer" if !inputs.numerals.is_none() => {
            inputs.tree["text"] =
                as_text(&inputs.tree["text"], inputs.numerals.member("text")).into();
        }
        _ => {}
    }
    let inputs = if let Value::Object(inputs) = inputs.tree {
        inputs
    } else {
        Values::new()
    };
    Ok(node.run(inputs, ctx).await?.into())
}

/// The plan has the inputs and outputs of the built-in nodes, since a build script needs them too.
pub(super) fn declared(name: &str, description: &str) -> NodeDeclaration {
    let interface = Interface::built_in(name).unwrap_or_default();
    let schema = |field: Field| match field.name.as_str() {
        "history" => FieldSchema::new(FieldType::ChatHistory)
            .with_description(field.ty.description)
            .optional(),
        _ => FieldSchema::of(field),
    };
    let mut declaration = NodeDeclaration::new(name, description).output_node(interface.is_output);
    for field in interface.inputs.unwrap_or_default() {
        declaration = declaration.with_input(field.name.clone(), schema(field));
    }
    if let Kind::Object(outputs) = interface.output.kind {
        for field in outputs {
            declaration = declaration.with_output(field.name.clone(), schema(field));
        }
    }
    declaration
}

/// A value as it reads in an answer.
pub(super) fn as_text(value: &Value, numerals: &Numerals) -> String {
    match value {
        Value::Null => String::new(),
        Value::String(text) => text.clone(),
        other => numerals.write(other),
    }
}

fn only(name: &str, value: impl Into<Value>) -> Result<Values> {
    Ok(Values::from_iter([(name.to_owned(), value.into())]))
}

struct Answer;

impl Node for Answer {
    fn declaration(&self) -> NodeDeclaration {
        declared("Answer", "Adds a text to the workflow's answer.")
    }

    async fn run(&self, inputs: Values, ctx: &NodeContext) -> Result<Values> {
        let text = inputs
            .get("text")
            .map(|text| as_text(text, &Numerals::None))
            .unwrap_or_default();
        ctx.emit_stream(&text);
        only("text", text)
    }
}

struct ChatLlm;

impl Node for ChatLlm {
    fn declaration(&self) -> NodeDeclaration {
        declared(
            "ChatLLM",
            "Asks a chat model. With `output: true` its reply streams into the answer.",
        )
    }

    async fn run(&self, mut inputs: Values, ctx: &NodeContext) -> Result<Values> {
        let history = match inputs.remove("history") {
            Some(history) => serde_json::from_value(history).map_err(|fault| {
                Error::invalid_arguments(format_args!(
                    "`history` must be a list of messages: {fault}"
                ))
            })?,
            None => earlier_turns(ctx.messages()),
        };
        let text = |name| inputs.get(name).and_then(Value::as_str);
        let model = ctx.model(text("model"))?;
        let system = text("system")
            .filter(|system| !system.is_empty())
            .map(Message::system);
        let prompt = Message::user(text("prompt").unwrap_or_default());
        let request = ChatRequest::new(system.into_iter().chain(history).chain([prompt]));
        let mut events = pin!(model.stream(&request));
        while let Some(event) = events.next().await {
            match event? {
                ChatEvent::Text(piece) => ctx.emit_stream(piece),
                ChatEvent::Done(reply) => {
                    if let Some(usage) = reply.usage() {
                        ctx.add_detail(json!({"inputTokens": usage.input_tokens(), "outputTokens": usage.output_tokens()}));
                    }
                    // Later nodes would act on half a reply as on a whole one.
                    return match reply.finish_reason() {
                        FinishReason::Length => Err(Error::failed(
                            "the model's reply was cut off at its limit of tokens",
                        )),
                        FinishReason::ContentFilter => Err(Error::failed(
                            "the model's reply was cut off by a content filter",
                        )),
                        _ => only("text", reply.text()),
                    };
                }
            }
        }
        Err(Error::failed(
            "the model's stream ended before its reply did",
        ))
    }
}

/// What was said before the last user message. A client's own instructions and tool calls are left out.
fn earlier_turns(messages: &[Message]) -> Vec<Message> {
    let end = messages
        .iter()
        .rposition(|message| message.role() == Role::User)
        .unwrap_or(messages.len());
    let is_said = |message: &&Message| {
        matches!(message.role(), Role::User | Role::Assistant) && message.tool_calls().is_empty()
    };
    messages[..end].iter().filter(is_said).cloned().collect()
}

struct CallByName;

impl Node for CallByName {
    fn declaration(&self) -> NodeDeclaration {
        declared(
            "TOOL",
            "Calls a tool by a name that may be known only when the workflow runs.",
        )
    }

    async fn run(&self, inputs: Values, ctx: &NodeContext) -> Result<Values> {
        only(
            "result",
            call_by_name(Value::Object(inputs).into(), ctx).await?.tree,
        )
    }
}

async fn call_by_name(mut inputs: ExactJson, ctx: &NodeContext) -> Result<ExactJson> {
    let cx = ctx.tool_context();
    let tool = cx
        .registry()
        .find(inputs.tree["action"].as_str().unwrap_or_default(), cx)?;
    call::exactly(&tool, inputs.take("params"), cx, Via::Program).await
}
