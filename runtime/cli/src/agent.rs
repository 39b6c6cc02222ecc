//! `toolwright agent`.

use std::io::IsTerminal;

use serde_json::json;
use toolwright::agent::{AgentError, AgentEvent, AgentEvents, AgentRun, TracedCall};
use toolwright::model::{FinishReason, OpenAiModel, SharedModel};
use toolwright::{FotAgent, Message, ReActAgent, Registry, Tool, ToolContext, Toolkit};

use crate::failure::{Failure, Outcome};
use crate::signals::until_signal;
use crate::sources::Sources;
use crate::{json_option, output};

/// The key goes in no option, since other users can read a process's arguments.
const KEY_VARIABLE: &str = "TOOLWRIGHT_MODEL_KEY";

#[derive(clap::Args)]
pub struct Args {
    /// What to ask
    question: String,

    /// An entry of `models` in the resources file; with --base-url, the model's name on that server
    #[arg(long, value_name = "NAME")]
    model: String,

    /// An OpenAI-compatible server, up to and including /v1; its key is read from $TOOLWRIGHT_MODEL_KEY
    #[arg(long, value_name = "URL")]
    base_url: Option<String>,

    /// How the model uses the tools
    #[arg(long, value_enum, default_value_t, ignore_case = true)]
    mode: Mode,

    /// Instructions for the model
    #[arg(long, value_name = "TEXT")]
    instructions: Option<String>,

    /// How often the model may be asked [default: 20, or 4 with --mode fot]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..))]
    max_steps: Option<u32>,

    /// Only the tools that have this tag; if repeated, any of them
    #[arg(long, value_name = "TAG")]
    tag: Vec<String>,

    /// Only the tools that are known to change nothing
    #[arg(long)]
    read_only: bool,

    /// A tool that only a workflow can call; may be repeated
    #[arg(long, value_name = "NAME", conflicts_with = "no_flows")]
    flow_only: Vec<String>,

    /// Leave out flow_run and the other flow_* tools
    #[arg(long)]
    no_flows: bool,

    /// Give the model tool_search and tool_call in place of a list of all tools
    #[arg(long)]
    search: bool,

    /// Print the text and the calls as they come, as on a terminal; with --format json, an event a line
    #[arg(long)]
    stream: bool,

    /// The context (trace_id, request_id, auth, baggage, claims) as a JSON object, @FILE, or - for stdin
    #[arg(long, value_name = "JSON")]
    globals: Option<String>,

    /// How to print the result
    #[arg(long, value_enum, default_value_t, ignore_case = true)]
    format: Format,

    #[command(flatten)]
    results: crate::result_options::ResultOptions,

    #[command(flatten)]
    auditing: crate::audit::Auditing,

    #[command(flatten)]
    confirming: crate::terminal::Confirming,

    #[command(flatten)]
    sources: Sources,
}

#[derive(Clone, Copy, Default, PartialEq, clap::ValueEnum)]
enum Mode {
    /// It calls them turn by turn
    #[default]
    React,
    /// It plans one workflow, which is checked and then run
    Fot,
}

#[derive(Clone, Copy, Default, PartialEq, clap::ValueEnum)]
enum Format {
    /// The answer, and on stderr a line for each call
    #[default]
    Human,
    /// The whole run, with its trace
    Json,
}

pub async fn run(args: &Args, registry: &Registry) -> Outcome {
    if args.mode == Mode::Fot && args.no_flows {
        return Err(Failure::usage(
            "--mode fot always runs a workflow, so it cannot go with --no-flows",
        ));
    }
    if args.mode == Mode::Fot && args.search {
        return Err(Failure::usage(
            "--mode fot plans with no result in hand, so it cannot go with --search",
        ));
    }
    let cx = json_option::context(args.globals.as_deref(), registry)?;
    args.sources.load(registry)?;
    args.confirming.install(registry);
    let (model, tools) = (model(args, registry)?, chosen(args, registry)?);
    crate::sources::vet(&registry.view(tools.clone())).await?;
    args.auditing.install(registry)?;
    let flow_only = tools.clone().include(&args.flow_only)?;
    until_signal(ask(args, model, registry, tools, flow_only, &cx)).await
}

fn show(args: &Args, result: Result<AgentRun, AgentError>) -> Outcome {
    let run = result.as_ref().unwrap_or_else(|failure| failure.run());
    match args.format {
        Format::Json => output::json(&json!(run))?,
        Format::Human => {
            run.trace.iter().for_each(show_call);
            if result.is_ok() {
                output::line(&run.answer)?;
            }
        }
    }
    judge(args, &result?)
}

async fn show_events(args: &Args, mut events: AgentEvents<'_>) -> Outcome {
    let mut is_in_line = false;
    while let Some(event) = events.next_event().await {
        let is_text = matches!(event, Ok(AgentEvent::Text(_)));
        if std::mem::replace(&mut is_in_line, is_text) && !is_text && args.format == Format::Human {
            output::line("")?;
        }
        if let (Err(failure), Format::Json) = (&event, args.format) {
            output::line(
                json!({"event": "error", "data": {"message": failure.to_string(), "kind": failure.kind()}}),
            )?;
        }
        let event = event?;
        match (args.format, &event) {
            (Format::Json, _) => output::line(json!(event))?,
            (_, AgentEvent::Text(text)) => output::print(text)?,
            (_, AgentEvent::CallEnded(call)) => show_call(call),
            _ => {}
        }
        if let AgentEvent::Done(run) = event {
            return judge(args, &run);
        }
    }
    Ok(())
}

/// Fails unless the answer is whole.
fn judge(args: &Args, run: &AgentRun) -> Outcome {
    match run.finish_reason {
        Some(FinishReason::Length | FinishReason::ContentFilter) => {
            Err(Failure::fault("the model's server cut the answer short"))
        }
        // A planned workflow may have outputs and no answer.
        _ if args.mode == Mode::React && run.answer.trim().is_empty() => {
            Err(Failure::fault("the model gave an empty answer"))
        }
        _ => Ok(()),
    }
}

fn model(args: &Args, registry: &Registry) -> Outcome<SharedModel> {
    if let Some(url) = &args.base_url {
        let key = std::env::var(KEY_VARIABLE).unwrap_or_default();
        // Registered, so that a workflow's `ChatLLM` finds it too.
        registry.register_model(
            &args.model,
            OpenAiModel::new(&args.model).base_url(url).api_key(key),
        );
    }
    registry.model(&args.model).map_err(|error| {
        Failure::fault(format_args!(
            "{error}\nhelp: with --base-url, --model names a model on that server"
        ))
    })
}

fn chosen(args: &Args, registry: &Registry) -> Outcome<Toolkit> {
    let tools = registry.list();
    if let Some(tag) = args
        .tag
        .iter()
        .find(|tag| !tools.iter().any(|tool| tool.tags().contains(tag)))
    {
        return Err(Failure::fault(format_args!("no tool has the tag `{tag}`")));
    }
    let has_tag =
        |tool: &Tool| args.tag.is_empty() || tool.tags().iter().any(|tag| args.tag.contains(tag));
    Ok(tools
        .into_iter()
        .filter(|tool| has_tag(tool) && (tool.is_read_only() || !args.read_only))
        .collect())
}

async fn ask(
    args: &Args,
    model: SharedModel,
    registry: &Registry,
    tools: Toolkit,
    flow_only: Toolkit,
    cx: &ToolContext,
) -> Outcome {
    let (instructions, question) = (
        args.instructions.clone().unwrap_or_default(),
        vec![Message::user(&args.question)],
    );
    // A script that reads the answer must not get what the model says on its way there.
    let streams = args.stream || args.format == Format::Human && std::io::stdout().is_terminal();
    match args.mode {
        Mode::React => {
            let agent = ReActAgent::new_in(model, registry)
                .tools(tools)
                .flow_only_tools(flow_only);
            let agent = agent
                .flows(!args.no_flows)
                .search(args.search)
                .rows(args.results.rows())
                .instructions(instructions);
            let agent = args
                .max_steps
                .into_iter()
                .fold(agent, ReActAgent::max_steps);
            let agent = match args.results.max_result_bytes {
                Some(bytes) => agent.max_result_bytes(bytes),
                None => agent,
            };
            if streams {
                show_events(args, agent.stream(question, cx)).await
            } else {
                show(args, agent.chat(question, cx).await)
            }
        }
        Mode::Fot => {
            let agent = FotAgent::new_in(model, registry)
                .tools(tools)
                .instructions(instructions);
            let agent = args.max_steps.into_iter().fold(agent, FotAgent::max_steps);
            if streams {
                show_events(args, agent.stream(question, cx)).await
            } else {
                show(args, agent.chat(question, cx).await)
            }
        }
    }
}

/// A model wrote the name and the arguments, so they are escaped before they reach a terminal.
fn show_call(call: &TracedCall) {
    let text = format!("{} {}", call.tool, call.arguments).replace(char::is_control, " ");
    let end = text.floor_char_boundary(100);
    let outcome = call
        .result
        .as_ref()
        .map_or_else(|error| error.kind().as_str(), |_| "ok");
    output::note(format_args!(
        "{}{} -> {outcome}",
        &text[..end],
        if end < text.len() { ".." } else { "" }
    ));
}

impl From<AgentError> for Failure {
    fn from(failure: AgentError) -> Self {
        toolwright::Error::from(failure).into()
    }
}
