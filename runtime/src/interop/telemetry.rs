//! Traces and metrics of requests, tools, statements, HTTP attempts, workflow nodes and model calls.
//!
//! ```no_run
//! # fn main() -> toolwright::Result<()> {
//! // First in `main`. It does nothing unless `OTEL_EXPORTER_OTLP_ENDPOINT` is set.
//! let _telemetry = toolwright::telemetry::from_env()?;
//! # Ok(()) }
//! ```

use std::time::Duration;

use opentelemetry::global;
use opentelemetry_otlp::{MetricExporter, Protocol, SpanExporter, WithExportConfig, WithHttpConfig};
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
/// Exporting has threads of its own, and drops what a collector does not take, so no call ever waits for it.
pub fn from_env() -> Result<Telemetry> {
    let (traces, metrics) = (protocol("TRACES")?, protocol("METRICS")?);
    if traces.or(metrics).is_none() {
        return Ok(Telemetry::default());
    }
    // A blocking client cannot be made on a thread of tokio's.
    let started = std::thread::spawn(move || start(traces, metrics).map_err(|_| ())).join();
    // The cause is left out, since it may quote a header that holds a key.
    let telemetry = started.ok().and_then(Result::ok);
    let telemetry = telemetry
        .ok_or_else(|| Error::failed("the `OTEL_EXPORTER_OTLP_*` variables name no valid endpoint"))?;
    use_global_providers();
    Ok(telemetry)
}

/// Reports to the global providers of `opentelemetry` 0.33, for an application that has set those up itself.
pub fn use_global_providers() {
    crate::trace::enable();
}

fn variable(name: &str) -> Option<String> {
    std::env::var(format!("OTEL_{name}"))
        .ok()
        .map(|value| value.trim().to_lowercase())
        .filter(|value| !value.is_empty())
}

/// The setting of the exporter of `signal`, or else of all exporters.
fn setting(signal: &str, name: &str) -> Option<String> {
    variable(&format!("EXPORTER_OTLP_{signal}_{name}")).or_else(|| variable(&format!("EXPORTER_OTLP_{name}")))
}

/// How `signal` is exported, if it is.
fn protocol(signal: &str) -> Result<Option<Protocol>> {
    let is_wanted = match variable(&format!("{signal}_EXPORTER")) {
        Some(exporters) => exporters.split(',').any(|exporter| exporter.trim() == "otlp"),
        None => setting(signal, "ENDPOINT").is_some(),
    };
    if !is_wanted || variable("SDK_DISABLED").is_some_and(|value| value == "true") {
        return Ok(None);
    }
    match setting(signal, "PROTOCOL").as_deref() {
        None | Some("http/protobuf") => Ok(Some(Protocol::HttpBinary)),
        Some("http/json") => Ok(Some(Protocol::HttpJson)),
        Some(other) => Err(Error::invalid_arguments(format_args!(
            "`OTEL_EXPORTER_OTLP_PROTOCOL` is `{other}`, and only `http/protobuf` and `http/json` are spoken"
        ))),
    }
}

fn start(
    traces: Option<Protocol>,
    metrics: Option<Protocol>,
) -> Result<Telemetry, Box<dyn std::error::Error>> {
    let client = |signal| -> Result<_, Box<dyn std::error::Error>> {
        let timeout = setting(signal, "TIMEOUT").and_then(|text| text.parse().ok()).unwrap_or(10_000);
        let builder = reqwest::blocking::Client::builder().timeout(Duration::from_millis(timeout));
        Ok(builder.tls_backend_preconfigured(crate::client::tls_config(&["http/1.1"], None)?).build()?)
    };
    let mut resource = Resource::builder();
    if variable("SERVICE_NAME").is_none()
        && !variable("RESOURCE_ATTRIBUTES").is_some_and(|all| all.contains("service.name"))
    {
        resource = resource.with_service_name("toolwright");
    }
    let (resource, mut telemetry) = (resource.build(), Telemetry::default());
    if let Some(protocol) = traces {
        let exporter =
            SpanExporter::builder().with_http().with_protocol(protocol).with_http_client(client("TRACES")?);
        let provider = SdkTracerProvider::builder()
            .with_batch_exporter(exporter.build()?)
            .with_resource(resource.clone());
        global::set_tracer_provider(telemetry.traces.insert(provider.build()).clone());
    }
    if let Some(protocol) = metrics {
        let exporter = MetricExporter::builder()
            .with_http()
            .with_protocol(protocol)
            .with_http_client(client("METRICS")?);
        let provider =
            SdkMeterProvider::builder().with_periodic_exporter(exporter.build()?).with_resource(resource);
        global::set_meter_provider(telemetry.metrics.insert(provider.build()).clone());
    }
    Ok(telemetry)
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
