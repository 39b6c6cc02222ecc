//! Any completion model of rig 0.44 as a [`ChatModel`].

use std::collections::HashMap;

use futures_util::{Stream, StreamExt, TryStreamExt, stream};
use rig_core::completion::{self, CompletionRequest, CompletionResponse, ToolDefinition};
use rig_core::driver::{Model, Transport};
use rig_core::error::ProviderError;
use rig_core::message::{self as rig, AssistantContent, AssistantMessage, MimeType, ToolName, UserContent};
use rig_core::operation::Completion;
use rig_core::streaming::{Item, StreamEvent};
use rig_core::{DynModel, http_client};
use serde_json::{Value, json};

use super::{ChatEvent, ChatModel, ChatReply, ChatRequest, FinishReason, Usage};
use crate::interop::dialect;
use crate::{Error, ErrorKind, Message, Result, Role, ToolCall};

impl ChatModel for DynModel<Completion> {
    async fn chat(&self, request: &ChatRequest) -> Result<ChatReply> {
        reply(&self.call(converted(request)?).await.map_err(error)?)
    }

    fn stream<'a>(&'a self, request: &'a ChatRequest) -> impl Stream<Item = Result<ChatEvent>> + Send {
        events(converted(request).map(|request| (self.clone(), request)))
    }
}

impl<W: rig_core::wire::Wire<Op = Completion>, T: Transport<W>> ChatModel for Model<W, T> {
    async fn chat(&self, request: &ChatRequest) -> Result<ChatReply> {
        self.clone().erase().chat(request).await
    }

    fn stream<'a>(&'a self, request: &'a ChatRequest) -> impl Stream<Item = Result<ChatEvent>> + Send {
        events(converted(request).map(|request| (self.clone().erase(), request)))
    }
}

pub(super) fn events(
    asked: Result<(DynModel<Completion>, CompletionRequest)>,
) -> impl Stream<Item = Result<ChatEvent>> + Send {
    let opened = asked.and_then(|(model, request)| model.stream(request).map_err(error));
    let read = |opened| {
        stream::try_unfold(Some(opened), async |state: Option<rig_core::streaming::Streamed<Completion>>| {
            let Some(mut items) = state else { return Ok(None) };
            while let Some(item) = items.next().await {
                if let Item::Event(StreamEvent::Text { text, .. }) = item.map_err(error)? {
                    return Ok(Some((ChatEvent::Text(text), Some(items))));
                }
            }
            Ok(Some((ChatEvent::Done(reply(&items.finish().await.map_err(error)?)?), None)))
        })
    };
    stream::iter([opened.map(read)]).try_flatten()
}

fn tool_name(name: &str) -> Result<ToolName> {
    ToolName::new(name).map_err(Error::invalid_arguments)
}

pub(super) fn converted(request: &ChatRequest) -> Result<CompletionRequest> {
    // By our id, each call as rig has it.
    let (mut history, mut calls) = (Vec::new(), HashMap::<&str, rig::ToolCall>::new());
    for message in request.messages() {
        match message.role() {
            Role::System => history.push(rig::Message::system(message.text())),
            Role::User => history.push(user_content(message)?.into()),
            Role::Assistant => {
                let turn = assistant_turn(message)?;
                calls.extend(message.tool_calls().iter().map(ToolCall::id).zip(turn.tool_calls().cloned()));
                history.extend((!turn.content.is_empty()).then(|| turn.into()));
            }
            Role::Tool => {
                let call = calls.get(message.tool_call_id().unwrap_or_default());
                let call =
                    call.ok_or_else(|| Error::invalid_arguments("a tool's result answers no earlier call"))?;
                let result =
                    UserContent::ToolResult(call.result(vec![rig::ToolResultContent::text(message.text())]));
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
        converted.tools.push(ToolDefinition { name, description, parameters: dialect::portable_input(tool) });
    }
    Ok(converted)
}

fn user_content(message: &Message) -> Result<Vec<UserContent>> {
    let Some(parts) = &message.parts else { return Ok(vec![UserContent::text(message.text())]) };
    let part = |part: &Value| match (part["text"].as_str(), part["image_url"]["url"].as_str()) {
        (Some(text), _) => Ok(UserContent::text(text)),
        (_, Some(url)) => {
            let inline = url.strip_prefix("data:").and_then(|rest| rest.split_once(";base64,"));
            let data = inline.map_or_else(
                || rig::DocumentSourceKind::url(url),
                |(_, data)| rig::DocumentSourceKind::base64(data),
            );
            let media_type =
                inline.and_then(|(media_type, _)| rig::ImageMediaType::from_mime_type(media_type));
            Ok(UserContent::Image(rig::Image { data, media_type, ..rig::Image::default() }))
        }
        _ => Err(Error::invalid_arguments("this model takes only text and images as a message's parts")),
    };
    parts.iter().map(part).collect()
}

/// The message as its provider gave it, if it still has those calls. Their reasoning is signed, and must go back as it came.
fn assistant_turn(message: &Message) -> Result<AssistantMessage> {
    let kept =
        message.provider_turn.clone().and_then(|turn| serde_json::from_value::<AssistantMessage>(turn).ok());
    if let Some(turn) = kept.filter(|turn| turn.tool_calls().count() == message.tool_calls().len()) {
        return Ok(turn);
    }
    let mut content =
        Vec::from_iter((!message.text().is_empty()).then(|| AssistantContent::text(message.text())));
    for call in message.tool_calls() {
        let function = rig::ToolFunction::parse(tool_name(call.name())?, call.arguments());
        content.push(AssistantContent::ToolCall(rig::ToolCall::from_wire(call.id(), function)));
    }
    Ok(AssistantMessage::new(content))
}

fn reply(response: &CompletionResponse) -> Result<ChatReply> {
    let calls = response.tool_calls().map(|call| {
        let written = call.function.invalid_arguments.clone();
        let arguments = written.unwrap_or_else(|| json!(call.function.arguments).to_string());
        ToolCall::new(call.id.wire(), call.function.name.as_str(), arguments)
    });
    let mut message = Message::assistant(response.text()).with_tool_calls(calls);
    if !message.tool_calls().is_empty() {
        message.provider_turn = Some(json!(response.continued(response.choice.clone())));
    }
    let reply = match (response.finish_reason(), response.stop()) {
        (Some(completion::FinishReason::Length), _) => {
            ChatReply::new(message).with_finish_reason(FinishReason::Length)
        }
        (Some(completion::FinishReason::ContentFilter), _) => {
            ChatReply::new(message).with_finish_reason(FinishReason::ContentFilter)
        }
        (_, rig::StopReason::Error(why) | rig::StopReason::Aborted(why)) => {
            return Err(Error::failed(format_args!("the model gave up on its reply: {why}")));
        }
        _ => ChatReply::new(message),
    };
    let usage = response.usage.input_tokens.zip(response.usage.output_tokens);
    Ok(usage.into_iter().fold(reply, |reply, (input, output)| reply.with_usage(Usage::new(input, output))))
}

fn error(fault: ProviderError) -> Error {
    // Anthropic can say in the middle of a stream that it is busy.
    let body = fault.provider_response_body();
    let is_busy = body
        .is_some_and(|body| ["overloaded_error", "rate_limit_error"].iter().any(|name| body.contains(name)));
    let kind = match fault.provider_response_status().map(u16::from) {
        Some(401 | 403) => ErrorKind::Denied,
        _ if is_busy || fault.is_retryable() => ErrorKind::Unavailable,
        _ => ErrorKind::Failed,
    };
    if let ProviderError::Http(transport) = &fault
        && let http_client::Error::Instance(cause) = &**transport
    {
        // A transport's own message has the URL, which may hold a key; the innermost has the cause.
        let causes =
            std::iter::successors(Some(&**cause as &dyn std::error::Error), |cause| (*cause).source());
        let cause = causes.last().map(ToString::to_string).unwrap_or_default();
        let own = cause_of_ours(transport).cloned();
        return own.unwrap_or_else(|| Error::new(kind, format_args!("the model cannot be reached: {cause}")));
    }
    Error::new(
        kind,
        format_args!("the model failed: {}", body.map_or_else(|| fault.to_string(), str::to_owned)),
    )
}

/// The error that our own transport has passed through rig.
fn cause_of_ours(error: &http_client::Error) -> Option<&Error> {
    if let http_client::Error::Instance(cause) = error { cause.downcast_ref() } else { None }
}
