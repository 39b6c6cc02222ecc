//! What a collector gets, and that a dead one harms no call.

use serde_json::{Value, json};
use toolwright_tests::folder::{Folder, run};
use toolwright_tests::server::{Reply, Server};

use crate::official::{CLIENTS, client};
use crate::peer::{Listening, Piped, STOCK, answer, call, eventually, post};

const TRACE: &str = "0af7651916cd43dd8448eb211c80319c";
const CLIENT_SPAN: &str = "b7ad6b7169203331";
const FLOW: &str = "nodes:
  - {name: a, type: fetch, inputs: {word: private}}
  - {name: b, type: count}
  - {name: c, type: ChatLLM, inputs: {model: chat, prompt: private}}";

struct Traced {
    folder: Folder,
    api: Server,
    collector: Server,
}

impl Traced {
    fn new(collector: fn() -> Reply) -> Self {
        let reply = json!({"choices": [{"message": {"content": "hi"}}], "usage": {"prompt_tokens": 3, "completion_tokens": 1}});
        let api = Server::start(move |_| Reply::json(reply.clone()));
        let tools = format!(
            "tools:\n- {{type: http, name: fetch, description: d, url: '{}/{{word}}?key=private', params: {{word: string}}}}
- {{type: sql, name: count, description: d, datasource: db, sql: SELECT 1 AS n}}",
            api.url()
        );
        let resources = format!(
            "datasources: {{db: {{url: 'sqlite::memory:'}}}}\nmodels: {{chat: {{provider: openai, model: m, base_url: '{}'}}}}",
            api.url()
        );
        let folder = Folder::with(&[("tools.yaml", &tools), ("resources.yaml", &resources)]);
        Self {
            folder,
            api,
            collector: Server::start(move |_| collector()),
        }
    }

    fn command(&self) -> std::process::Command {
        let mut command = self.folder.command(STOCK);
        command
            .env("OTEL_EXPORTER_OTLP_ENDPOINT", self.collector.url())
            .env("OTEL_EXPORTER_OTLP_PROTOCOL", "http/json");
        command
            .env("OTEL_BSP_SCHEDULE_DELAY", "20")
            .env("OTEL_METRIC_EXPORT_INTERVAL", "100")
            .arg("mcp");
        command
    }

    fn exported(&self, path: &str) -> Value {
        self.collector
            .requests()
            .iter()
            .filter(|sent| sent.path() == path)
            .map(|sent| sent.json())
            .collect()
    }

    /// The names of the spans from the client's to the one that the API was told of.
    fn way_to_the_api(&self) -> Vec<String> {
        let told = self
            .api
            .requests()
            .into_iter()
            .find(|sent| sent.method == "GET")
            .unwrap();
        let told: Vec<_> = told
            .header("traceparent")
            .unwrap()
            .split('-')
            .map(str::to_owned)
            .collect();
        assert_eq!(told[1], TRACE);
        let way = || {
            let exports = self.exported("/v1/traces");
            let batches = exports
                .as_array()?
                .iter()
                .map(|export| &export["resourceSpans"][0]["scopeSpans"][0]["spans"]);
            let spans: Vec<_> = batches.filter_map(Value::as_array).flatten().collect();
            let (mut names, mut id) = (Vec::new(), told[2].as_str());
            while id != CLIENT_SPAN {
                let span = spans.iter().find(|span| span["spanId"] == id)?;
                names.insert(0, span["name"].as_str()?.to_owned());
                id = span["parentSpanId"].as_str()?;
            }
            Some(names)
        };
        eventually("the trace is whole", || way().is_some());
        way().unwrap()
    }
}

fn traceparent() -> String {
    format!("00-{TRACE}-{CLIENT_SPAN}-01")
}

#[tokio::test(flavor = "multi_thread")]
async fn a_workflow_is_traced_and_measured_without_its_arguments() {
    let traced = Traced::new(|| Reply::json(json!({})));
    let server = Listening::start(traced.command().args(["--flow-model", "chat"]));
    let run = post(&server.url, &call(1, "flow_run", json!({"source": FLOW})));
    let reply = answer(run.header("traceparent", traceparent())).await;
    assert_ne!(reply["result"]["isError"], true, "{reply}");
    let way = traced.way_to_the_api();
    assert_eq!(
        [&*way[0], &*way[way.len() - 2], &*way[way.len() - 1]],
        ["tools/call flow_run", "execute_tool fetch", "GET"]
    );
    let all = || {
        json!([
            traced.exported("/v1/traces"),
            traced.exported("/v1/metrics")
        ])
        .to_string()
    };
    for name in [
        "chat m",
        "db.client.operation.duration",
        "toolwright.node.duration",
        "gen_ai.client.token.usage",
    ] {
        eventually(name, || all().contains(name));
    }
    assert!(!all().contains("private"), "{}", all());
}

#[test]
#[ignore = "needs Node with the MCP client"]
fn a_trace_runs_from_the_official_client_to_the_api() {
    let traced = Traced::new(|| Reply::json(json!({})));
    let server = Listening::start(&mut traced.command());
    let calls = json!([{"name": "fetch", "arguments": {"word": "a"}, "_meta": {"traceparent": traceparent()}}]);
    run(client(CLIENTS[0], &traced.folder).args(["auto", &calls.to_string(), &server.url])).json();
    assert_eq!(
        traced.way_to_the_api(),
        ["tools/call fetch", "execute_tool fetch", "GET"]
    );
}

#[test]
fn a_collector_that_hangs_holds_up_neither_calls_nor_the_end() {
    let traced = Traced::new(Reply::hang);
    let mut server =
        Piped::initialized(traced.command().env("OTEL_EXPORTER_OTLP_TIMEOUT", "600000"));
    server.call("count", json!({}));
    eventually("an export hangs", || {
        !traced.collector.requests().is_empty()
    });
    // More spans than the exporter's queue holds.
    (0..1000).for_each(|_| {
        assert_eq!(
            server.call("count", json!({}))["structuredContent"]["rows"][0]["n"],
            1
        )
    });
    server.finish();
}

#[test]
fn a_setting_that_one_signal_cannot_follow_leaves_the_other_exported() {
    let grpc = [
        ("OTEL_EXPORTER_OTLP_PROTOCOL", "grpc"),
        ("OTEL_EXPORTER_OTLP_TRACES_PROTOCOL", "http/json"),
    ];
    for (settings, path, warning) in [
        (
            &[("OTEL_EXPORTER_OTLP_METRICS_PROTOCOL", "grpc")][..],
            "/v1/traces",
            "METRICS_PROTOCOL` is `grpc`",
        ),
        (
            &[("OTEL_EXPORTER_OTLP_TRACES_PROTOCOL", "grpc")],
            "/v1/metrics",
            "no traces are exported",
        ),
        (&grpc, "/v1/traces", "no metrics are exported"),
        (
            &[("OTEL_EXPORTER_OTLP_METRICS_ENDPOINT", "no URL")],
            "/v1/traces",
            "no metrics are exported",
        ),
    ] {
        let traced = Traced::new(|| Reply::json(json!({})));
        let mut server = Piped::initialized(traced.command().envs(settings.iter().copied()));
        server.call("count", json!({}));
        eventually(path, || {
            traced.exported(path).to_string().contains("execute_tool")
        });
        assert!(
            traced
                .collector
                .requests()
                .iter()
                .all(|sent| sent.path() == path)
        );
        let (_, logged) = server.finish();
        assert!(logged.contains(warning), "{logged}");
    }
}

#[test]
fn a_trace_is_propagated_only_if_the_propagators_include_its_format() {
    for (propagators, is_propagated) in [
        ("none", false),
        ("b3", false),
        ("baggage, TraceContext", true),
    ] {
        let traced = Traced::new(|| Reply::json(json!({})));
        let mut server = Piped::initialized(traced.command().env("OTEL_PROPAGATORS", propagators));
        let mut request = call(1, "fetch", json!({"word": "a"}));
        request["params"]["_meta"] = json!({"traceparent": traceparent()});
        server.ask(request);
        assert_eq!(
            traced.api.requests()[0].header("traceparent").is_some(),
            is_propagated,
            "{propagators}"
        );
        let spans = || traced.exported("/v1/traces").to_string();
        eventually("the request's span", || {
            spans().contains("tools/call fetch")
        });
        assert_eq!(spans().contains(TRACE), is_propagated, "{propagators}");
    }
}
