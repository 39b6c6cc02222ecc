//! Spans and their histograms by OpenTelemetry.

use std::collections::HashMap;
use std::sync::OnceLock;
use std::time::Instant;

use opentelemetry::global::{self, BoxedTracer};
use opentelemetry::metrics::{Histogram, MeterProvider};
use opentelemetry::propagation::TextMapPropagator;
use opentelemetry::trace::{SpanKind, Status, TraceContextExt, Tracer, TracerProvider};
use opentelemetry::{Context, ContextGuard, KeyValue};
use opentelemetry_sdk::metrics::SdkMeterProvider;
use opentelemetry_sdk::propagation::TraceContextPropagator;
use opentelemetry_sdk::trace::SdkTracerProvider;

use super::{Operation, Parent, Sort};

static INSTRUMENTS: OnceLock<Instruments> = OnceLock::new();

/// In the order of [`Sort`].
const DURATIONS: [&str; 8] = [
    "mcp.server.operation.duration",
    "http.server.request.duration",
    "toolwright.tool.duration",
    "db.client.operation.duration",
    "http.client.request.duration",
    "toolwright.workflow.duration",
    "toolwright.node.duration",
    "gen_ai.client.operation.duration",
];
const SECONDS: [f64; 16] = [
    0.001, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1., 2.5, 5., 10., 30., 60., 120., 300.,
];

struct Instruments {
    tracer: BoxedTracer,
    durations: [Histogram<f64>; 8],
    tokens: Histogram<u64>,
    /// `None` if no trace is read from a request or sent with one.
    propagator: Option<TraceContextPropagator>,
}

/// From now on, spans and metrics go to these providers, or where one is `None` to the one that is global now.
/// If it `propagates`, `traceparent` is read and sent.
pub(crate) fn enable(
    traces: Option<&SdkTracerProvider>,
    metrics: Option<&SdkMeterProvider>,
    propagates: bool,
) {
    INSTRUMENTS.get_or_init(|| {
        let tracer = match traces {
            Some(provider) => BoxedTracer::new(Box::new(provider.tracer("toolwright"))),
            None => global::tracer("toolwright"),
        };
        let meter = match metrics {
            Some(provider) => provider.meter("toolwright"),
            None => global::meter("toolwright"),
        };
        let duration = |name| {
            meter
                .f64_histogram(name)
                .with_unit("s")
                .with_boundaries(SECONDS.into())
                .build()
        };
        let tokens = meter
            .u64_histogram("gen_ai.client.token.usage")
            .with_unit("{token}");
        let tokens = tokens
            .with_boundaries((0..14).map(|power| 4f64.powi(power)).collect())
            .build();
        let propagator = propagates.then(TraceContextPropagator::new);
        Instruments {
            tracer,
            durations: DURATIONS.map(duration),
            tokens,
            propagator,
        }
    });
}

/// A span, unless telemetry is off or it has ended. Dropped before its end, it was cancelled.
pub(crate) struct Span(Option<Box<Active>>);

struct Active {
    instruments: &'static Instruments,
    context: Context,
    sort: Sort,
    attributes: Vec<KeyValue>,
    started: Instant,
}

impl Span {
    /// Whether telemetry is switched on.
    #[inline]
    pub fn is_recorded() -> bool {
        INSTRUMENTS.get().is_some()
    }

    /// A child of the span that is running.
    #[inline]
    pub fn start(describe: impl FnOnce() -> Operation) -> Self {
        Self::continuing(Parent::default(), describe)
    }

    /// A child of a caller's span, if it names one.
    #[inline]
    pub fn continuing(parent: Parent<'_>, describe: impl FnOnce() -> Operation) -> Self {
        Self(
            INSTRUMENTS
                .get()
                .map(|instruments| instruments.start(parent, describe())),
        )
    }

    /// Makes it the running span, until the guard is dropped.
    #[inline]
    pub fn enter(&self) -> Option<ContextGuard> {
        self.0
            .as_ref()
            .map(|active| active.context.clone().attach())
    }

    /// Adds an attribute that has too many values for a histogram.
    pub fn set_text(&self, key: &'static str, text: impl FnOnce() -> String) {
        if let Some(active) = &self.0 {
            active
                .context
                .span()
                .set_attribute(KeyValue::new(key, text()));
        }
    }

    pub fn set_status_code(&mut self, status: u16) {
        if let Some(active) = &mut self.0 {
            active.attributes.push(KeyValue::new(
                "http.response.status_code",
                i64::from(status),
            ));
        }
    }

    pub fn set_tokens(&self, input: u64, output: u64) {
        let Some(active) = &self.0 else { return };
        for (side, count) in [("input", input), ("output", output)] {
            let whole = i64::try_from(count).unwrap_or(i64::MAX);
            active
                .context
                .span()
                .set_attribute(KeyValue::new(format!("gen_ai.usage.{side}_tokens"), whole));
            let attributes = [
                &active.attributes[..],
                &[KeyValue::new("gen_ai.token.type", side)],
            ]
            .concat();
            active.instruments.tokens.record(count, &attributes);
        }
    }

    /// The headers that make a server's span this one's child.
    #[inline]
    pub fn headers(&self) -> Vec<(String, String)> {
        let Some(active) = &self.0 else {
            return Vec::new();
        };
        let Some(propagator) = &active.instruments.propagator else {
            return Vec::new();
        };
        let mut headers = HashMap::new();
        propagator.inject_context(&active.context, &mut headers);
        headers
            .into_iter()
            .filter(|(_, value)| !value.is_empty())
            .collect()
    }

    /// Ends it. Only the kind of an error is told, since its message may quote an argument.
    #[inline]
    pub fn end(&mut self, error: Option<&str>) {
        if let Some(active) = self.0.take() {
            active.end(error);
        }
    }
}

impl Drop for Span {
    #[inline]
    fn drop(&mut self) {
        self.end(Some("cancelled"));
    }
}

impl Instruments {
    fn start(&'static self, parent: Parent<'_>, operation: Operation) -> Box<Active> {
        let given = [
            ("traceparent", parent.traceparent),
            ("tracestate", parent.tracestate),
        ];
        let given = given
            .into_iter()
            .filter_map(|(name, value)| Some((name.to_owned(), value?.to_owned())));
        let parent = match &self.propagator {
            Some(propagator) => propagator.extract(&given.collect::<HashMap<_, _>>()),
            None => Context::current(),
        };
        let kind = match operation.sort {
            Sort::McpRequest | Sort::HttpRequest => SpanKind::Server,
            Sort::Statement | Sort::HttpAttempt | Sort::ModelCall => SpanKind::Client,
            Sort::Tool | Sort::Workflow | Sort::Node => SpanKind::Internal,
        };
        let span = self
            .tracer
            .span_builder(operation.name)
            .with_kind(kind)
            .start_with_context(&self.tracer, &parent);
        let attribute = |(key, value): (&'static str, String)| match value.parse::<i64>() {
            Ok(port) if key == "server.port" => KeyValue::new(key, port),
            _ => KeyValue::new(key, value),
        };
        Box::new(Active {
            instruments: self,
            context: parent.with_span(span),
            sort: operation.sort,
            attributes: operation.attributes.into_iter().map(attribute).collect(),
            started: Instant::now(),
        })
    }
}

impl Active {
    fn end(mut self, error: Option<&str>) {
        let span = self.context.span();
        if let Some(error) = error {
            self.attributes
                .push(KeyValue::new("error.type", error.to_owned()));
            span.set_status(Status::error(""));
        }
        self.instruments.durations[self.sort as usize]
            .record(self.started.elapsed().as_secs_f64(), &self.attributes);
        span.set_attributes(self.attributes);
        span.end();
    }
}
