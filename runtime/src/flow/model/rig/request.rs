//! A conversation as rig has it.

use std::collections::HashMap;

use rig_core::completion::{CompletionRequest, ToolDefinition};
use rig_core::message::{
    self as rig, AssistantContent, AssistantMessage, MimeType, ToolName, UserContent,
};
use serde_json::Value;

use crate::flow::model::{ChatRequest, is_object, repeatable_arguments};
use crate::interop::dialect;
use crate::{Error, Message, Result, Role, ToolCall};

fn tool_name(name: &str) -> Result<ToolName> {
    ToolName::new(name).map_err(Error::invalid_arguments)
}

pub(in crate::flow::model) fn converted(request: &ChatRequest) -> Result<CompletionRequest> {
    // By our id, each call as rig has it.
    let (mut history, mut calls) = (Vec::new(), HashMap::<&str, rig::ToolCall>::new());
    for message in request.messages() {
        match message.role() {
            Role::System => history.push(rig::Message::system(message.text())),
            Role::User => history.push(user_content(message)?.into()),
            Role::Assistant => {
                let turn = assistant_turn(message)?;
                calls.extend(
                    message
                        .tool_calls()
                        .iter()
                        .map(ToolCall::id)
                        .zip(turn.tool_calls().cloned()),
                );
                history.extend((!turn.content.is_empty()).then(|| turn.into()));
            }
            Role::Tool => {
                let call = calls.get(message.tool_call_id().unwrap_or_default());
                let call = call.ok_or_else(|| {
                    Error::invalid_arguments("a tool's result answers no earlier call")
                })?;
                let content = vec![rig::ToolResultContent::text(message.text())];
                let result = if message.is_error() {
                    call.error_result(content)
                } else {
                    call.result(content)
                };
                let result = UserContent::ToolResult(result);
                // Gemini wants the results of one turn's calls in one message.
                match history.last_mut() {
                    Some(rig::Message::User { content }) => content.push(result),
                    _ => history.push(result.into()),
                }
            }
        }
    }
    let mut converted = CompletionRequest::from(history);
    for tool in request.tools() {
        let (name, description) = (tool_name(tool.name())?, tool.description().to_owned());
        converted.tools.push(ToolDefinition {
            name,
            description,
            parameters: dialect::portable_input(tool),
        });
    }
    Ok(converted)
}

fn user_content(message: &Message) -> Result<Vec<UserContent>> {
    let Some(parts) = &message.parts else {
        return Ok(vec![UserContent::text(message.text())]);
    };
    let part = |part: &Value| match (part["text"].as_str(), part["image_url"]["url"].as_str()) {
        (Some(text), _) => Ok(UserContent::text(text)),
        (_, Some(url)) => {
            let inline = url
                .strip_prefix("data:")
                .and_then(|rest| rest.split_once(";base64,"));
            let data = inline.map_or_else(
                || rig::DocumentSourceKind::url(url),
                |(_, data)| rig::DocumentSourceKind::base64(data),
            );
            let media_type =
                inline.and_then(|(media_type, _)| rig::ImageMediaType::from_mime_type(media_type));
            Ok(UserContent::Image(rig::Image {
                data,
                media_type,
                ..rig::Image::default()
            }))
        }
        _ => Err(Error::invalid_arguments(
            "this model takes only text and images as a message's parts",
        )),
    };
    parts.iter().map(part).collect()
}

/// The message as its provider gave it, if it still has those calls. Their reasoning is signed, and must go back as it came.
fn assistant_turn(message: &Message) -> Result<AssistantMessage> {
    let kept = message
        .provider_turn
        .clone()
        .and_then(|turn| serde_json::from_value::<AssistantMessage>(turn).ok());
    if let Some(mut turn) =
        kept.filter(|turn| turn.tool_calls().count() == message.tool_calls().len())
    {
        let mut calls = message.tool_calls().iter();
        for block in &mut turn.content {
            if let AssistantContent::ToolCall(kept) = block
                && let Some(call) = calls.next()
            {
                mend(kept, call)?;
            }
        }
        return Ok(turn);
    }
    let mut content = Vec::from_iter(
        (!message.text().is_empty()).then(|| AssistantContent::text(message.text())),
    );
    for call in message.tool_calls() {
        content.push(AssistantContent::ToolCall(rig::ToolCall::from_wire(
            call.id(),
            function(call)?,
        )));
    }
    Ok(AssistantMessage::new(content))
}

fn function(call: &ToolCall) -> Result<rig::ToolFunction> {
    Ok(rig::ToolFunction::parse(
        tool_name(call.name())?,
        repeatable_arguments(call),
    ))
}

/// Gives the provider's call the id, name and arguments of `call`, since servers refuse broken ones.
/// rig rebuilds the provider's item if that changes any of them, and else sends it as it came.
fn mend(kept: &mut rig::ToolCall, call: &ToolCall) -> Result<()> {
    if kept.id.wire() != call.id() {
        kept.id = rig::CallId::from_wire(call.id());
    }
    kept.function = function(call)?;
    // rig reads the empty text of a call that was cut off at its start as `{}`, and so sees no change.
    if let Some(native) = &mut kept.native
        && let Some(Value::String(written)) = native.item.get_mut("arguments")
        && !is_object(written)
    {
        repeatable_arguments(call).clone_into(written);
    }
    Ok(())
}
