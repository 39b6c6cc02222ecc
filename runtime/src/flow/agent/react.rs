//! The tool loop: the model calls tools and reads their results until it can answer.

use std::collections::HashSet;
use std::fmt;

use futures_util::{FutureExt, StreamExt, stream};
use serde_json::{Map, Value};

use super::events::{AgentEvents, Sender};
use super::setup::{Running, Setup, runnable};
use super::{AgentError, AgentRun, prompt};
use crate::core::fitting::{Fit, MODEL_RESULT_BYTES};
use crate::flow::model::{FinishReason, repeatable_arguments};
use crate::flow::search::answering_tool;
use crate::flow::workflow::flow_tools;
use crate::value::clipped;
use crate::{
    ChatModel, Error, ErrorKind, Hook, Message, Registry, Result, RowFormat, ToolCall, ToolContext,
    Toolkit,
};

const CALLS_AT_ONCE: usize = 16;

/// An agent whose model calls tools turn by turn, and may run a workflow of them with `flow_run`.
///
/// ```no_run
/// use toolwright::{ReActAgent, ToolContext, model::OpenAiModel, tool};
///
/// /// The units of an article that are in stock.
/// #[tool]
/// fn stock(article: &str) -> u32 { if article == "tea" { 12 } else { 0 } }
///
/// # #[tokio::main] async fn main() -> toolwright::Result<()> {
/// let model = OpenAiModel::new("qwen3").base_url("http://127.0.0.1:8080/v1");
/// let run = ReActAgent::new(model).tools(STOCK).run("Is there tea?", &ToolContext::new()).await?;
/// println!("{} ({} calls)", run.answer, run.trace.len());
/// # Ok(()) }
/// ```
#[derive(Clone)]
#[must_use]
pub struct ReActAgent {
    setup: Setup,
    flow_only: Toolkit,
    flows: bool,
    search: bool,
    max_steps: u32,
    max_result_bytes: usize,
    rows: RowFormat,
}

impl ReActAgent {
    /// An agent on the global registry. Until it is given tools, it sees all that the registry has.
    pub fn new(model: impl ChatModel) -> Self {
        Self::new_in(model, &Registry::global())
    }

    /// As [`new`](Self::new), on this registry.
    pub fn new_in(model: impl ChatModel, registry: &Registry) -> Self {
        let setup = Setup::new(model, registry);
        Self {
            setup,
            flow_only: Toolkit::new(),
            flows: true,
            search: false,
            max_steps: 20,
            max_result_bytes: MODEL_RESULT_BYTES,
            rows: RowFormat::default(),
        }
    }

    /// Gives it tools, and registers them. It then sees only what it was given.
    pub fn tools(mut self, tools: impl Into<Toolkit>) -> Self {
        self.setup.add_tools(tools.into());
        self
    }

    /// As [`tools`](Self::tools), for tools that only its workflows can call, even if `tools` has them too.
    pub fn flow_only_tools(mut self, tools: impl Into<Toolkit>) -> Self {
        let tools = tools.into();
        self.setup.register(&tools);
        self.flow_only = self.flow_only.with(tools);
        self
    }

    /// Whether it has `flow_run` and the other `flow_*` tools, as it does by default.
    pub fn flows(self, flows: bool) -> Self {
        Self { flows, ..self }
    }

    /// Whether it gets `tool_search` and `tool_call` in place of a list of all its tools.
    pub fn search(self, search: bool) -> Self {
        Self { search, ..self }
    }

    /// Sets the application's part of the system message.
    pub fn instructions(mut self, text: impl Into<String>) -> Self {
        self.setup.instructions = text.into();
        self
    }

    /// Adds a hook for this agent's calls alone, those in its workflows too. It runs after the registry's.
    pub fn hook(mut self, hook: impl Hook) -> Self {
        self.setup.add_hook(hook);
        self
    }

    /// How often one run may ask the model: 20 times.
    pub fn max_steps(self, max_steps: u32) -> Self {
        Self { max_steps, ..self }
    }

    /// How much of one result the model reads: 64 KiB. A list is cut at a whole item, and the model is told so.
    pub fn max_result_bytes(self, max_result_bytes: usize) -> Self {
        Self {
            max_result_bytes,
            ..self
        }
    }

    /// How the model reads the rows of SQL tools: as objects, or as a table, which takes fewer tokens.
    pub fn rows(self, rows: RowFormat) -> Self {
        Self { rows, ..self }
    }

    /// Answers a question. Tools get `cx`, with `caller` set to agent. Dropping the future cancels the run.
    pub async fn run(
        &self,
        question: impl Into<String>,
        cx: &ToolContext,
    ) -> Result<AgentRun, AgentError> {
        self.chat(vec![Message::user(question)], cx).await
    }

    /// As [`run`](Self::run), on a conversation.
    pub async fn chat(
        &self,
        messages: Vec<Message>,
        cx: &ToolContext,
    ) -> Result<AgentRun, AgentError> {
        self.work(messages, cx, None).await
    }

    /// As [`chat`](Self::chat), but tells the model's text and each call.
    pub fn stream<'a>(&'a self, messages: Vec<Message>, cx: &'a ToolContext) -> AgentEvents<'a> {
        AgentEvents::of(|events| self.work(messages, cx, Some(events)))
    }

    async fn work(
        &self,
        messages: Vec<Message>,
        cx: &ToolContext,
        events: Option<Sender>,
    ) -> Result<AgentRun, AgentError> {
        let mut running = self.setup.start(messages, cx, events);
        let result = self.converse(&mut running).await;
        running.end(result)
    }

    async fn converse(&self, running: &mut Running<'_>) -> Result<()> {
        let (offered, briefing) = self.offer(&running.cx);
        let mut request = running
            .request(&briefing)
            .with_tools(offered.open_to(&running.cx).list());
        while running.run.steps < self.max_steps {
            let reply = running.ask(&request, true).await?;
            if reply.message().tool_calls().is_empty() {
                reply.text().clone_into(&mut running.run.answer);
                running.run.messages.push(reply.into_message());
                return Ok(());
            }
            // No model would read the results, so the last step's calls are not made.
            if running.run.steps == self.max_steps {
                break;
            }
            let asked = reply.message().tool_calls();
            let kept = repeatable(asked, running.run.steps);
            let mut calls = Vec::new();
            for (at, (call, kept)) in asked.iter().zip(&kept).enumerate() {
                // Only the last call can have been cut off.
                let cut = if at + 1 == asked.len() {
                    cut_off(reply.finish_reason())
                } else {
                    None
                };
                let result = self.call(call, cut, &offered, running);
                calls.push(result.map(|result| self.answer(kept.id(), result)).boxed());
            }
            let results: Vec<_> = stream::iter(calls).buffered(CALLS_AT_ONCE).collect().await;

            for message in [reply.into_message().with_tool_calls(kept.clone())]
                .into_iter()
                .chain(results)
            {
                request.push(message.clone());
                running.run.messages.push(message);
            }
        }
        Err(Error::failed(format_args!(
            "the agent has no answer after its limit of {} steps",
            self.max_steps
        )))
    }

    /// The tools that the model can call, and what it is told about workflows.
    fn offer(&self, cx: &ToolContext) -> (Registry, String) {
        let given = cx.registry();
        let mut direct = given.toolkit();
        direct.tools.retain(|tool| !self.is_flow_only(tool.name()));
        let flow_only = runnable(self.flow_only.clone(), given);
        let reachable = given.view(direct.clone().with(flow_only.clone()));
        let mut briefing = Vec::new();
        if self.search {
            direct = crate::flow::search::search_tools(&given.view(direct));
            briefing.push(prompt::SEARCH.to_owned());
        }
        if self.flows && !reachable.list().is_empty() {
            direct = direct.with(flow_tools(&reachable));
            let listed = if self.search {
                given.view(flow_only.clone())
            } else {
                reachable
            };
            let flow_only = given.view(flow_only).open_to(cx).list();
            briefing.push(prompt::react(&listed.open_to(cx), &flow_only));
        }
        (given.view(direct), briefing.join("\n\n"))
    }

    fn is_flow_only(&self, name: &str) -> bool {
        self.flow_only
            .tools()
            .iter()
            .any(|tool| tool.name() == name)
    }

    /// Makes `call`, unless it was `cut` off, and returns the result as JSON.
    async fn call(
        &self,
        call: &ToolCall,
        cut: Option<Error>,
        offered: &Registry,
        running: &Running<'_>,
    ) -> Result<String> {
        let arguments = match cut {
            Some(error) => Err(error),
            None => arguments_of(call),
        };
        let found = if self.flows && self.is_flow_only(call.name()) {
            Err(Error::new(
                ErrorKind::UnknownTool,
                format_args!(
                    "`{}` can only be a node of a workflow; use `flow_run`",
                    call.name()
                ),
            ))
        } else {
            offered.find(call.name(), &running.cx)
        };
        match (found, arguments) {
            (Ok(tool), Ok(arguments)) => {
                let cx = &running.cx;
                let json = offered.call_text(call.name(), call.arguments(), cx).await?;
                let answering = answering_tool(&tool, &arguments.into(), cx.registry());
                let fit = Fit {
                    rows: self.rows,
                    max_bytes: Some(self.max_result_bytes),
                    // What is left too long would be cut in the middle of an item.
                    spares_own_limits: false,
                    has_flows: self.flows,
                };
                let fitted = fit.apply(&answering.unwrap_or(tool), &json);
                Ok(fitted.map_or(json, |fitted| fitted.json))
            }
            (Err(error), _) | (_, Err(error)) => {
                let shown =
                    arguments_of(call).map_or_else(|_| call.arguments().into(), Value::Object);
                running.recorder.refused(call.name(), shown, &error);
                Err(error)
            }
        }
    }

    /// What the model reads of a call's result.
    fn answer(&self, call_id: &str, result: Result<String>) -> Message {
        let is_error = result.is_err();
        let text = match result {
            // A result that is a string goes without its quotes.
            Ok(json) => match serde_json::from_str::<String>(&json) {
                Ok(text) if !text.is_empty() => text,
                _ => json,
            },
            Err(error) => format!("Error ({}): {error}", error.kind().as_str()),
        };
        let text = match text.floor_char_boundary(self.max_result_bytes) {
            end if end == text.len() => text,
            end => format!(
                "{}\n[Cut off after {end} of {} bytes. Ask for less.]",
                &text[..end],
                text.len()
            ),
        };
        if is_error {
            Message::tool_error(call_id, text)
        } else {
            Message::tool_result(call_id, text)
        }
    }
}

/// Why the last call of a message that ended so is not made. Its arguments may look whole, and lack some.
fn cut_off(reason: FinishReason) -> Option<Error> {
    let why = match reason {
        FinishReason::Stop | FinishReason::ToolCalls => return None,
        FinishReason::Length => "your message ran out of tokens in this call; write less",
        FinishReason::ContentFilter => "a content filter cut your message off in this call",
    };
    Some(Error::invalid_arguments(why))
}

fn arguments_of(call: &ToolCall) -> Result<Map<String, Value>> {
    let fault = match serde_json::from_str(call.arguments()) {
        Ok(Value::Object(arguments)) => return Ok(arguments),
        Ok(Value::Null) => return Ok(Map::new()),
        Err(_) if call.arguments().trim().is_empty() => return Ok(Map::new()),
        Ok(_) => String::new(),
        Err(error) => format!(" ({error})"),
    };
    let start = clipped(call.arguments());
    Err(Error::invalid_arguments(format_args!(
        "the arguments must be one JSON object{fault}; yours begin: {start}"
    )))
}

/// The calls as they can be sent back: servers refuse a conversation with broken arguments, names or ids in it.
fn repeatable(calls: &[ToolCall], step: u32) -> Vec<ToolCall> {
    let mut ids = HashSet::new();
    let mend = |(at, call): (usize, &ToolCall)| {
        let is_fresh = !call.id().is_empty() && ids.insert(call.id().to_owned());
        let id = if is_fresh {
            call.id().to_owned()
        } else {
            format!("call_{step}_{at}_again")
        };
        let plain = |c: char| {
            if c.is_ascii_alphanumeric() || c == '-' {
                c
            } else {
                '_'
            }
        };
        let name: String = call.name().chars().map(plain).take(64).collect();
        let name = if name.is_empty() { "_" } else { &name };
        let mut mended = ToolCall::new(id, name, repeatable_arguments(call));
        mended.extra_content.clone_from(&call.extra_content);
        mended
    };
    calls.iter().enumerate().map(mend).collect()
}

impl fmt::Debug for ReActAgent {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ReActAgent")
            .field("max_steps", &self.max_steps)
            .finish_non_exhaustive()
    }
}
