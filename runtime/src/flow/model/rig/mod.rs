//! Any completion model of rig 0.44 as a [`ChatModel`].

mod request;
mod turn;

use futures_util::{Stream, StreamExt, TryStreamExt, stream};
use rig_core::completion::CompletionRequest;
use rig_core::driver::{Model, Transport};
use rig_core::error::ProviderError;
use rig_core::operation::Completion;
use rig_core::streaming::{Item, StreamEvent, Streamed};
use rig_core::{DynModel, http_client};

pub(super) use request::converted;
use turn::Turn;

use super::{ChatEvent, ChatModel, ChatReply, ChatRequest};
use crate::{Error, ErrorKind, Result};

impl ChatModel for DynModel<Completion> {
    async fn chat(&self, request: &ChatRequest) -> Result<ChatReply> {
        let mut turn = Turn::new(converted(request)?);
        loop {
            let response = self.call(turn.request()).await.map_err(error)?;
            if let Some(reply) = turn.add(response)? {
                return Ok(reply);
            }
        }
    }

    fn stream<'a>(
        &'a self,
        request: &'a ChatRequest,
    ) -> impl Stream<Item = Result<ChatEvent>> + Send {
        events(converted(request).map(|request| (self.clone(), request)))
    }
}

impl<W: rig_core::wire::Wire<Op = Completion>, T: Transport<W>> ChatModel for Model<W, T> {
    async fn chat(&self, request: &ChatRequest) -> Result<ChatReply> {
        self.clone().erase().chat(request).await
    }

    fn stream<'a>(
        &'a self,
        request: &'a ChatRequest,
    ) -> impl Stream<Item = Result<ChatEvent>> + Send {
        events(converted(request).map(|request| (self.clone().erase(), request)))
    }
}

pub(super) fn events(
    asked: Result<(DynModel<Completion>, CompletionRequest)>,
) -> impl Stream<Item = Result<ChatEvent>> + Send {
    let read = |(model, request)| {
        let reading = Reading {
            model,
            turn: Turn::new(request),
            open: None,
        };
        stream::try_unfold(Some(reading), async |state: Option<Reading>| {
            let Some(mut reading) = state else {
                return Ok(None);
            };
            let event = reading.next().await?;
            let goes_on = matches!(event, ChatEvent::Text(_));
            Ok(Some((event, goes_on.then_some(reading))))
        })
    };
    stream::iter([asked.map(read)]).try_flatten()
}

/// A turn that is being streamed.
struct Reading {
    model: DynModel<Completion>,
    turn: Turn,
    /// The response that has begun.
    open: Option<Streamed<Completion>>,
}

impl Reading {
    async fn next(&mut self) -> Result<ChatEvent> {
        loop {
            let mut items = match self.open.take() {
                Some(items) => items,
                None => self.model.stream(self.turn.request()).map_err(error)?,
            };
            while let Some(item) = items.next().await {
                if let Item::Event(StreamEvent::Text { text, .. }) = item.map_err(error)? {
                    self.open = Some(items);
                    return Ok(ChatEvent::Text(text));
                }
            }
            let response = items.finish().await.map_err(error)?;
            if let Some(reply) = self.turn.add(response)? {
                return Ok(ChatEvent::Done(reply));
            }
        }
    }
}

fn error(fault: ProviderError) -> Error {
    // Anthropic can say in the middle of a stream that it is busy.
    let body = fault.provider_response_body();
    let is_busy = body.is_some_and(|body| {
        ["overloaded_error", "rate_limit_error"]
            .iter()
            .any(|name| body.contains(name))
    });
    let kind = match fault.provider_response_status().map(u16::from) {
        Some(401 | 403) => ErrorKind::Denied,
        _ if is_busy || fault.is_retryable() => ErrorKind::Unavailable,
        _ => ErrorKind::Failed,
    };
    if let ProviderError::Http(transport) = &fault
        && let http_client::Error::Instance(cause) = &**transport
    {
        // A transport's own message has the URL, which may hold a key; the innermost has the cause.
        let causes = std::iter::successors(Some(&**cause as &dyn std::error::Error), |cause| {
            (*cause).source()
        });
        let cause = causes.last().map(ToString::to_string).unwrap_or_default();
        let own = cause_of_ours(transport).cloned();
        return own.unwrap_or_else(|| {
            Error::new(kind, format_args!("the model cannot be reached: {cause}"))
        });
    }
    Error::new(
        kind,
        format_args!(
            "the model failed: {}",
            body.map_or_else(|| fault.to_string(), str::to_owned)
        ),
    )
}

/// The error that our own transport has passed through rig.
fn cause_of_ours(error: &http_client::Error) -> Option<&Error> {
    if let http_client::Error::Instance(cause) = error {
        cause.downcast_ref()
    } else {
        None
    }
}
