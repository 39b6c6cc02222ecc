//! `toolwright flow`.

mod durable;
#[cfg(feature = "temporal")]
mod runs;

use std::io::IsTerminal;
use std::path::PathBuf;

use serde_json::{Value, json};
use toolwright::__private::{indented, outcome_text, request_of};
use toolwright::gateway::Gateway;
use toolwright::workflow::{CompiledWorkflow, Event, Request, Workflow};
use toolwright::{Message, Registry, ToolContext};

use crate::audit::Auditing;
use crate::failure::{Failure, Outcome};
use crate::http_options::HttpFlags;
use crate::json_option;
use crate::output::{self, ReportFormat};
use crate::signals::until_signal;
use crate::sources::{self, Sources};
use crate::trace_tree;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Report every mistake in a workflow, and run nothing
    Check {
        #[command(flatten)]
        document: Document,

        /// How to print the diagnostics
        #[arg(long, value_enum, default_value_t, ignore_case = true)]
        format: ReportFormat,
    },

    /// Run a workflow, and print its answer, outputs and details as JSON
    Run {
        #[command(flatten)]
        document: Document,

        /// The workflow's inputs as a JSON object, @FILE, or - for stdin
        #[arg(long, value_name = "JSON")]
        input: Option<String>,

        /// The context (trace_id, request_id, auth, baggage, claims) as a JSON object, @FILE, or - for stdin
        #[arg(long, value_name = "JSON")]
        globals: Option<String>,

        /// Print each event as it happens, one JSON object a line
        #[arg(long)]
        stream: bool,

        /// Also give each node's inputs, result, attempts and time: under `trace`, or as a tree on a terminal
        #[arg(long)]
        trace: bool,

        /// Run only the reads, and give the writes that it would make under `would_write`
        #[arg(long)]
        dry_run: bool,

        #[command(flatten)]
        auditing: Auditing,

        #[command(flatten)]
        confirming: crate::terminal::Confirming,
    },

    /// Print a workflow as a Mermaid flowchart
    Graph {
        #[command(flatten)]
        document: Document,
    },

    /// Serve a workflow to OpenAI clients, at /v1/chat/completions
    Serve {
        #[command(flatten)]
        document: Document,

        /// The address: HOST:PORT, or a port on 127.0.0.1
        #[arg(long, value_name = "ADDR")]
        http: String,

        #[command(flatten)]
        auditing: Auditing,

        #[command(flatten)]
        flags: HttpFlags,
    },

    #[command(flatten)]
    Durable(durable::Command),
}

#[derive(clap::Args)]
pub struct Document {
    /// The workflow, in YAML or JSON
    file: PathBuf,

    #[command(flatten)]
    sources: Sources,
}

impl Document {
    fn compile(&self, registry: &Registry, format: ReportFormat) -> Outcome<CompiledWorkflow> {
        let checked = toolwright_check::check(&self.sources.input_beside(registry, false));
        let bundle = match checked.into_bundle() {
            Ok(bundle) => bundle,
            Err(report) => return output::report(&report, format).and(Err(Failure::Reported)),
        };
        registry.try_register(toolwright::__private::toolkit_of(bundle))?;
        let compiled = Workflow::load(&self.file).and_then(|workflow| workflow.compile(registry));
        let diagnostics = compiled
            .as_ref()
            .map_or_else(|mistakes| mistakes, CompiledWorkflow::warnings);
        output::report(&toolwright::__private::report_of(diagnostics), format)?;
        compiled.map_err(|_| Failure::Reported)
    }
}

impl Command {
    pub async fn run(self, registry: &Registry) -> Outcome {
        match self {
            Self::Check { document, format } => {
                let workflow = document.compile(registry, format)?;
                if format == ReportFormat::Human {
                    output::note(format_args!("ok: {}", workflow.name().escape_debug()));
                }
                Ok(())
            }
            Self::Run {
                document,
                input,
                globals,
                stream,
                trace,
                dry_run,
                auditing,
                confirming,
            } => {
                confirming.install(registry);
                let (input, text) =
                    json_option::object_with_text("--input", input.as_deref(), registry)?;
                let cx = json_option::context(globals.as_deref(), registry)?;
                let workflow = document.compile(registry, ReportFormat::Human)?;
                // As through the gateway, the query is also the conversation.
                let query = input
                    .get("query")
                    .and_then(Value::as_str)
                    .map(Message::user);
                let mut request = request_of(&text)?.with_messages(query);
                if trace {
                    request = request.traced();
                }
                if dry_run {
                    request = request.dry_run();
                }
                sources::limit_sqlite_heap(registry);
                auditing.install(registry)?;
                until_signal(print_run(&workflow, request, &cx, stream)).await
            }
            Self::Graph { document } => output::print(
                document
                    .compile(registry, ReportFormat::Human)?
                    .to_mermaid(),
            ),
            Self::Serve {
                document,
                http,
                auditing,
                flags,
            } => {
                let workflow = document.compile(registry, ReportFormat::Human)?;
                if workflow.is_durable() {
                    return Err(Failure::fault(
                        "the gateway runs a workflow in its own process, so it cannot serve a durable one",
                    ));
                }
                let gateway = Gateway::new(workflow);
                sources::vet(registry).await?;
                auditing.install(registry)?;
                Ok(gateway.serve(flags.bind(&http, "/v1").await?).await?)
            }
            Self::Durable(command) => command.run(registry).await,
        }
    }
}

/// Prints a run's outcome. Its trace is a tree for a person, and otherwise JSON, even if the run has failed.
fn print_end(mut end: toolwright::Result<toolwright::workflow::Outcome>) -> Outcome {
    if std::io::stdout().is_terminal() {
        let trace = match &mut end {
            Ok(outcome) => outcome.trace.take(),
            Err(error) => error.trace().map(<[_]>::to_vec),
        };
        if let Some(trace) = trace {
            output::line(trace_tree::render(&trace))?;
        }
    } else if let Some(trace) = end.as_ref().err().and_then(toolwright::Error::trace) {
        output::json(&json!({"trace": trace}))?;
    }
    output::line(indented(&outcome_text(end?)))
}

async fn print_run(
    workflow: &CompiledWorkflow,
    request: Request,
    cx: &ToolContext,
    stream: bool,
) -> Outcome {
    if !stream {
        return print_end(workflow.run(request, cx).await);
    }
    let mut events = workflow.stream(request, cx);
    while let Some(event) = events.next_event().await {
        if let Err(error) = &event {
            let mut data = json!({"message": error.to_string(), "kind": error.kind().as_str()});
            if let Some(code) = error.code() {
                data["code"] = code.into();
            }
            if let Some(writes) = toolwright::__private::writes_json(error) {
                data["writes"] = writes;
            }
            if let Some(trace) = error.trace() {
                data["trace"] = trace.into();
            }
            output::line(json!({"event": "error", "data": data}))?;
        }
        let event = event?;
        let name = event.name();
        match event {
            // As text, since a tree would round the long numbers of its outputs.
            Event::FlowResponses(outcome) => {
                output::line(format_args!(
                    r#"{{"event":"{name}","data":{}}}"#,
                    outcome_text(outcome)
                ))?;
            }
            other => output::line(json!(other))?,
        }
    }
    Ok(())
}
