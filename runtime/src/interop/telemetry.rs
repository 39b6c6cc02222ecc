//! Traces and metrics of requests, tools, statements, HTTP attempts, workflow nodes and model calls.
//!
//! ```no_run
//! # fn main() -> toolwright::Result<()> {
//! // First in `main`. It does nothing unless `OTEL_EXPORTER_OTLP_ENDPOINT` is set.
//! let _telemetry = toolwright::telemetry::from_env()?;
//! # Ok(()) }
//! ```

use std::time::Duration;

use opentelemetry_otlp::{
    MetricExporter, Protocol, SpanExporter, WithExportConfig, WithHttpConfig,
};
use opentelemetry_sdk::Resource;
use opentelemetry_sdk::metrics::SdkMeterProvider;
use opentelemetry_sdk::trace::SdkTracerProvider;

use crate::{Error, Result};

/// How long the end of the program waits for a collector.
const LAST_EXPORT: Duration = Duration::from_secs(2);

/// The running exporters. Dropping this sends what they still hold.
#[derive(Debug, Default)]
#[must_use = "dropping it ends the export"]
pub struct Telemetry {
    traces: Option<SdkTracerProvider>,
    metrics: Option<SdkMeterProvider>,
}

/// Exports over OTLP/HTTP as the standard `OTEL_*` variables say, if they name a collector.
///
/// It exports toolwright's spans and metrics alone, and leaves the global providers of `opentelemetry` as they are.
///
/// Exporting has threads of its own, and drops what a collector does not take, so no call ever waits for it.
/// If only one of traces and metrics can be exported as the variables say, it is, with a warning about the other.
pub fn from_env() -> Result<Telemetry> {
    let traces = start("TRACES", start_traces);
    let metrics = start("METRICS", start_metrics);
    let telemetry = match (traces, metrics) {
        (Ok(None), Ok(None)) => return Ok(Telemetry::default()),
        (Ok(traces), Ok(metrics)) => Telemetry { traces, metrics },
        (Ok(Some(traces)), Err(error)) => {
            tracing::warn!("no metrics are exported: {error}");
            Telemetry {
                traces: Some(traces),
                metrics: None,
            }
        }
        (Err(error), Ok(Some(metrics))) => {
            tracing::warn!("no traces are exported: {error}");
            Telemetry {
                traces: None,
                metrics: Some(metrics),
            }
        }
        (Err(error), _) | (_, Err(error)) => return Err(error),
    };
    crate::trace::enable(
        telemetry.traces.as_ref(),
        telemetry.metrics.as_ref(),
        propagates(),
    );
    Ok(telemetry)
}

/// Reports to the global providers of `opentelemetry` 0.33, for an application that has set those up itself.
pub fn use_global_providers() {
    crate::trace::enable(None, None, propagates());
}

/// Whether `OTEL_PROPAGATORS` lets `traceparent` be read and sent.
fn propagates() -> bool {
    let Some(list) = variable("PROPAGATORS") else {
        return true;
    };
    let names: Vec<_> = list.split(',').map(str::trim).collect();
    if names.contains(&"none") {
        return false;
    }
    let is_named = names.contains(&"tracecontext");
    if !is_named {
        tracing::warn!(
            "no trace is propagated: `OTEL_PROPAGATORS` lacks `tracecontext`, the only one built in"
        );
    }
    is_named
}

fn variable(name: &str) -> Option<String> {
    std::env::var(format!("OTEL_{name}"))
        .ok()
        .map(|value| value.trim().to_lowercase())
        .filter(|value| !value.is_empty())
}

/// The name and value of the setting of the exporter of `signal`, or else of all exporters.
fn setting(signal: &str, name: &str) -> Option<(String, String)> {
    let names = [
        format!("EXPORTER_OTLP_{signal}_{name}"),
        format!("EXPORTER_OTLP_{name}"),
    ];
    names
        .iter()
        .find_map(|name| Some((format!("OTEL_{name}"), variable(name)?)))
}

/// How `signal` is exported, if it is.
fn protocol(signal: &str) -> Result<Option<Protocol>> {
    let is_wanted = match variable(&format!("{signal}_EXPORTER")) {
        Some(exporters) => exporters
            .split(',')
            .any(|exporter| exporter.trim() == "otlp"),
        None => setting(signal, "ENDPOINT").is_some(),
    };
    if !is_wanted || variable("SDK_DISABLED").is_some_and(|value| value == "true") {
        return Ok(None);
    }
    let Some((name, value)) = setting(signal, "PROTOCOL") else {
        return Ok(Some(Protocol::HttpBinary));
    };
    match value.as_str() {
        "http/protobuf" => Ok(Some(Protocol::HttpBinary)),
        "http/json" => Ok(Some(Protocol::HttpJson)),
        _ => Err(Error::invalid_arguments(format_args!(
            "`{name}` is `{value}`, and only `http/protobuf` and `http/json` are spoken"
        ))),
    }
}

type Started<T> = Result<T, Box<dyn std::error::Error>>;

/// The provider of `signal`, if that is exported.
fn start<T: Send + 'static>(
    signal: &str,
    provider: fn(Protocol) -> Started<T>,
) -> Result<Option<T>> {
    let Some(protocol) = protocol(signal)? else {
        return Ok(None);
    };
    // A blocking client cannot be made on a thread of tokio's.
    match std::thread::spawn(move || provider(protocol).ok()).join() {
        Ok(Some(provider)) => Ok(Some(provider)),
        // The cause is left out, since it may quote a header that holds a key.
        Ok(None) | Err(_) => Err(Error::failed(format_args!(
            "the `OTEL_EXPORTER_OTLP_*` variables for {} name no valid endpoint",
            signal.to_lowercase()
        ))),
    }
}

fn start_traces(protocol: Protocol) -> Started<SdkTracerProvider> {
    let exporter = SpanExporter::builder().with_http().with_protocol(protocol);
    let exporter = exporter.with_http_client(client("TRACES")?).build()?;
    let provider = SdkTracerProvider::builder()
        .with_batch_exporter(exporter)
        .with_resource(resource())
        .build();
    Ok(provider)
}

fn start_metrics(protocol: Protocol) -> Started<SdkMeterProvider> {
    let exporter = MetricExporter::builder()
        .with_http()
        .with_protocol(protocol);
    let exporter = exporter.with_http_client(client("METRICS")?).build()?;
    let provider = SdkMeterProvider::builder()
        .with_periodic_exporter(exporter)
        .with_resource(resource())
        .build();
    Ok(provider)
}

fn client(signal: &str) -> Started<reqwest::blocking::Client> {
    let timeout = setting(signal, "TIMEOUT")
        .and_then(|(_, text)| text.parse().ok())
        .unwrap_or(10_000);
    let builder = reqwest::blocking::Client::builder().timeout(Duration::from_millis(timeout));
    Ok(builder
        .tls_backend_preconfigured(crate::client::tls_config(&["http/1.1"], None)?)
        .build()?)
}

fn resource() -> Resource {
    let mut resource = Resource::builder();
    if variable("SERVICE_NAME").is_none()
        && !variable("RESOURCE_ATTRIBUTES").is_some_and(|all| all.contains("service.name"))
    {
        resource = resource.with_service_name("toolwright");
    }
    resource.build()
}

impl Drop for Telemetry {
    fn drop(&mut self) {
        // Each on a thread that nobody joins, since a collector that hangs would hold the program up.
        let (done, all_done) = std::sync::mpsc::channel::<()>();
        if let Some((provider, done)) = self.traces.take().zip(Some(done.clone())) {
            std::thread::spawn(move || drop((provider.shutdown(), done)));
        }
        if let Some((provider, done)) = self.metrics.take().zip(Some(done)) {
            std::thread::spawn(move || drop((provider.shutdown(), done)));
        }
        let _ = all_done.recv_timeout(LAST_EXPORT);
    }
}
