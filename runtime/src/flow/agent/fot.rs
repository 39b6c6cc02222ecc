//! Flow of thought: the model plans one workflow, which runs only once all of it has passed the check.

use std::fmt;

use serde_json::{Map, Value};

use super::events::{AgentEvent, AgentEvents, Sender};
use super::setup::{Running, Setup};
use super::{AgentError, AgentRun, prompt};
use crate::flow::model::FinishReason;
use crate::flow::workflow::{CompiledWorkflow, Event, Request, compile_source};
use crate::{ChatModel, Error, Hook, Message, Registry, Result, Role, ToolContext, Toolkit};

/// The one input that a plan gets: the user's last message.
const QUERY: &str = "query";

/// An agent whose model writes a workflow document, and mends it by its diagnostics until it passes.
///
/// The model sees no tool's result, so none can steer it. The answer is the workflow's, or else its outputs as JSON.
#[derive(Clone)]
#[must_use]
pub struct FotAgent {
    setup: Setup,
    max_steps: u32,
}

impl FotAgent {
    /// An agent on the global registry. Until it is given tools, it sees all that the registry has.
    pub fn new(model: impl ChatModel) -> Self {
        Self::new_in(model, &Registry::global())
    }

    /// As [`new`](Self::new), on this registry.
    pub fn new_in(model: impl ChatModel, registry: &Registry) -> Self {
        Self {
            setup: Setup::new(model, registry),
            max_steps: 4,
        }
    }

    /// Gives it tools, and registers them. It then sees only what it was given.
    pub fn tools(mut self, tools: impl Into<Toolkit>) -> Self {
        self.setup.add_tools(tools.into());
        self
    }

    /// Sets the application's part of the system message.
    pub fn instructions(mut self, text: impl Into<String>) -> Self {
        self.setup.instructions = text.into();
        self
    }

    /// Adds a hook for the calls of this agent's workflows alone. It runs after the registry's.
    pub fn hook(mut self, hook: impl Hook) -> Self {
        self.setup.add_hook(hook);
        self
    }

    /// How often one run may ask the model: 4 times, for a plan and three repairs.
    pub fn max_steps(self, max_steps: u32) -> Self {
        Self { max_steps, ..self }
    }

    /// Answers a question. A workflow that fails as it runs is not planned again, since it may have had effects.
    pub async fn run(
        &self,
        question: impl Into<String>,
        cx: &ToolContext,
    ) -> Result<AgentRun, AgentError> {
        self.chat(vec![Message::user(question)], cx).await
    }

    /// As [`run`](Self::run), on a conversation, which the workflow's nodes see too.
    pub async fn chat(
        &self,
        messages: Vec<Message>,
        cx: &ToolContext,
    ) -> Result<AgentRun, AgentError> {
        self.work(messages, cx, None).await
    }

    /// As [`chat`](Self::chat), but tells each call, and the answer as the workflow gives it.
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
        let result = self.answer(&mut running).await;
        running.end(result)
    }

    async fn answer(&self, running: &mut Running<'_>) -> Result<()> {
        let workflow = self.plan(running).await?;
        let run = &mut running.run;
        let question = run
            .messages
            .iter()
            .rfind(|message| message.role() == Role::User)
            .map_or("", Message::text);
        let input: Map<_, _> = workflow
            .inputs()
            .filter(|(name, _)| *name == QUERY)
            .map(|_| (QUERY.into(), question.into()))
            .collect();
        let request = Request::new(input.into()).with_messages(run.messages.clone());
        let mut events = workflow.stream(request, &running.cx);
        let outcome = loop {
            match events
                .next_event()
                .await
                .ok_or_else(|| Error::failed("the run ended with no outcome"))??
            {
                Event::Answer(text) => running.recorder.tell(|| AgentEvent::Text(text)),
                Event::FlowResponses(outcome) => break outcome,
                Event::FlowNodeStatus { .. } => {}
            }
        };
        run.answer = outcome.answer;
        if run.answer.is_empty() && !outcome.outputs.is_empty() {
            run.answer = outcome
                .numerals
                .write(&Value::Object(outcome.outputs.clone()));
            running
                .recorder
                .tell(|| AgentEvent::Text(run.answer.clone()));
        }
        run.outputs = outcome.outputs;
        run.messages.push(Message::assistant(&run.answer));
        Ok(())
    }

    async fn plan(&self, running: &mut Running<'_>) -> Result<CompiledWorkflow> {
        let reach = running.cx.registry().open_to(&running.cx);
        let mut request = running.request(&prompt::fot(&reach));
        let mut faults = "the model was never asked".to_owned();
        // A plan that passed with warnings. It runs if the model stands by it, or brings no better one.
        let mut doubtful: Option<(String, CompiledWorkflow)> = None;
        while running.run.steps < self.max_steps {
            let reply = running.ask(&request, false).await?;
            let source = document_in(reply.text());
            // The start of a plan may well pass the check.
            let checked = match reply.finish_reason() {
                FinishReason::Length | FinishReason::ContentFilter => {
                    Err("error: the plan was cut off".into())
                }
                _ => check(source, &reach).await?,
            };
            match checked {
                Ok(workflow)
                    if !workflow.warnings().is_empty()
                        && doubtful.as_ref().is_none_or(|(old, _)| old != source) =>
                {
                    faults = workflow.warnings().for_model();
                    doubtful = Some((source.to_owned(), workflow));
                }
                Ok(workflow) => {
                    running.run.plan = Some(source.to_owned());
                    return Ok(workflow);
                }
                Err(found) => faults = found,
            }
            request.push(Message::assistant(reply.text()));
            request.push(Message::user(prompt::repair(&faults)));
        }
        if let Some((source, workflow)) = doubtful {
            running.run.plan = Some(source);
            return Ok(workflow);
        }
        let steps = self.max_steps;
        Err(Error::failed(format_args!(
            "no plan passed the check in {steps} steps, so nothing was run:\n{faults}"
        )))
    }
}

/// The workflow, or what to tell the model about it.
async fn check(source: &str, registry: &Registry) -> Result<Result<CompiledWorkflow, String>> {
    let workflow = match compile_source(source.to_owned(), registry, None).await? {
        Ok(workflow) => workflow,
        Err(diagnostics) => return Ok(Err(diagnostics.for_model())),
    };
    let schema = workflow.input_schema();
    let required = schema["required"]
        .as_array()
        .into_iter()
        .flatten()
        .filter_map(Value::as_str);
    let mut faults: Vec<_> = (required.filter(|name| *name != QUERY))
        .map(|name| {
            format!("error: nothing gives the input `{name}`; write its value where it is used")
        })
        .collect();
    let takes_text = |kind: &Value| kind == "string" || kind[0] == "string";
    if !schema["properties"][QUERY]
        .get("type")
        .is_none_or(takes_text)
    {
        faults.push(format!(
            "error: the input `{QUERY}` is the user's message, so it is a string"
        ));
    }
    if !workflow.has_result() {
        faults.push("error: the workflow gives no answer; end it with an `Answer` node".into());
    }
    Ok(if faults.is_empty() {
        Ok(workflow)
    } else {
        Err(faults.join("\n"))
    })
}

/// The last fenced block that looks like a workflow, else the first block, else the whole reply.
fn document_in(reply: &str) -> &str {
    let reply = reply
        .trim_start()
        .strip_prefix("<think>")
        .and_then(|rest| rest.split_once("</think>"))
        .map_or(reply, |(_, rest)| rest);
    let (mut blocks, mut open, mut at) = (Vec::new(), None, 0);
    for line in reply.split_inclusive('\n') {
        match open {
            // An indented fence is text inside the document.
            None if line.starts_with("```") => open = Some(at + line.len()),
            Some(start) if line.starts_with("```") => {
                blocks.push(&reply[start..at]);
                open = None;
            }
            _ => {}
        }
        at += line.len();
    }
    blocks.extend(open.map(|start| &reply[start..]));
    blocks
        .iter()
        .rfind(|block| block.contains("nodes"))
        .or(blocks.first())
        .unwrap_or(&reply)
}

impl fmt::Debug for FotAgent {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("FotAgent")
            .field("max_steps", &self.max_steps)
            .finish_non_exhaustive()
    }
}

#[cfg(test)]
mod tests {
    use super::document_in;

    #[test]
    fn the_plan_is_found_among_a_models_words() {
        let with_fence = "nodes:\n  - text: |\n      ```\n      x\n      ```\n";
        for (reply, expected) in [
            ("nodes: []", "nodes: []"),
            (
                "Here:\n```yaml\nnodes: []\n```\nIt gives\n```\n7\n```",
                "nodes: []\n",
            ),
            (
                "```\nnodes: 1\n```\nNo, rather:\r\n```json\r\n{\"nodes\": 2}\r\n```\r\n",
                "{\"nodes\": 2}\r\n",
            ),
            ("<think>\n```\nnodes: 1\n```\n</think>nodes: 2", "nodes: 2"),
            ("```yaml\nnodes: []", "nodes: []"),
            (with_fence, with_fence),
            (&format!("```yaml\n{with_fence}```"), with_fence),
        ] {
            assert_eq!(document_in(reply), expected);
        }
    }
}
