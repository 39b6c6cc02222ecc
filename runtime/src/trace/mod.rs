//! Spans and their durations, named by OpenTelemetry's semantic conventions. None has an argument or a secret.
//!
//! Until telemetry is switched on, starting a span is one load of a flag, and its description is never made.

#![allow(dead_code, reason = "which spans there are depends on the features")]

#[cfg_attr(feature = "otel", path = "otel.rs")]
#[cfg_attr(not(feature = "otel"), path = "off.rs")]
mod backend;

use std::future::poll_fn;
use std::pin::Pin;

pub(crate) use backend::Span;
#[cfg(feature = "otel")]
pub(crate) use backend::enable;

use crate::Result;

/// What a span stands for. Each has a histogram of its durations.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Sort {
    McpRequest,
    HttpRequest,
    Tool,
    Statement,
    HttpAttempt,
    Workflow,
    Node,
    ModelCall,
}

/// The start of a span.
pub(crate) struct Operation {
    pub sort: Sort,
    pub name: String,
    /// Those with few values, which the histogram gets too.
    pub attributes: Vec<(&'static str, String)>,
}

impl Operation {
    pub fn new(sort: Sort, name: impl Into<String>) -> Self {
        Self {
            sort,
            name: name.into(),
            attributes: Vec::new(),
        }
    }

    pub fn with(mut self, key: &'static str, value: impl Into<String>) -> Self {
        self.attributes.push((key, value.into()));
        self
    }
}

/// The headers by which a caller's trace goes on here.
#[derive(Clone, Copy, Default)]
pub(crate) struct Parent<'a> {
    pub traceparent: Option<&'a str>,
    pub tracestate: Option<&'a str>,
}

impl Span {
    /// Runs `work` as the span's, so that the spans that it starts are this one's children.
    pub fn around<F: Future + Unpin>(&self, mut work: F) -> impl Future<Output = F::Output> {
        poll_fn(move |waker| {
            let _entered = self.enter();
            Pin::new(&mut work).poll(waker)
        })
    }

    /// Runs `work` inside the span, and ends the span with its result.
    pub async fn run<T>(mut self, work: impl Future<Output = Result<T>> + Unpin) -> Result<T> {
        let result = self.around(work).await;
        self.end(result.as_ref().err().map(|error| error.kind().as_str()));
        result
    }
}
