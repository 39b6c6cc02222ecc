//! What both agents are given: a model, a registry, tools, hooks and instructions.

use std::sync::Arc;

use futures_util::TryStreamExt;

use super::events::{AgentEvent, Sender};
use super::trace::Recorder;
use super::{AgentError, AgentRun};
use crate::core::hook::AnyHook;
use crate::flow::model::{ChatEvent, ChatReply, ChatRequest, SharedModel};
use crate::{ChatModel, Error, Hook, Message, Registry, Result, ToolContext, Toolkit};

#[derive(Clone)]
pub(super) struct Setup {
    pub model: SharedModel,
    pub instructions: String,
    registry: Registry,
    /// The agent's own, which nothing registered later can replace. `None` until it is given any.
    tools: Option<Toolkit>,
    hooks: Vec<Arc<dyn AnyHook>>,
}

impl Setup {
    pub(super) fn new(model: impl ChatModel, registry: &Registry) -> Self {
        let (model, registry) = (SharedModel::new(model), registry.clone());
        Self {
            model,
            instructions: String::new(),
            registry,
            tools: None,
            hooks: Vec::new(),
        }
    }

    pub(super) fn add_tools(&mut self, tools: Toolkit) {
        self.register(&tools);
        self.tools = Some(self.tools.take().unwrap_or_default().with(tools));
    }

    /// Registers tools that the agent was given, after which it no longer sees the whole registry.
    pub(super) fn register(&mut self, tools: &Toolkit) {
        self.registry.register(tools.clone());
        self.tools.get_or_insert_default();
    }

    pub(super) fn add_hook(&mut self, hook: impl Hook) {
        self.hooks.push(Arc::new(hook));
    }

    /// Begins a run on this conversation.
    pub(super) fn start(
        &self,
        messages: Vec<Message>,
        cx: &ToolContext,
        events: Option<Sender>,
    ) -> Running<'_> {
        let recorder = Recorder::new(events);
        let hooks = self
            .hooks
            .iter()
            .cloned()
            .chain([Arc::new(recorder.clone()) as Arc<dyn AnyHook>]);
        let tools = self
            .tools
            .clone()
            .unwrap_or_else(|| self.registry.toolkit());
        let rules = tools.instructions().join("\n\n");
        let tools = runnable(tools, &self.registry);
        let registry = self.registry.with_more_hooks(hooks).view(tools);
        let cx = cx.for_agent().with_registry(&registry);
        Running {
            setup: self,
            rules,
            cx,
            recorder,
            run: AgentRun::new(messages),
        }
    }
}

/// Leaves out the tools whose function or feature this program lacks, so that no model wastes a step on one.
pub(super) fn runnable(mut toolkit: Toolkit, registry: &Registry) -> Toolkit {
    toolkit.tools.retain(|tool| tool.is_in_program(registry));
    toolkit
}

/// A run in progress.
pub(super) struct Running<'a> {
    setup: &'a Setup,
    /// The `instructions` of the files that the agent's tools come from.
    rules: String,
    /// Its registry has only the agent's tools.
    pub cx: ToolContext,
    pub recorder: Recorder,
    pub run: AgentRun,
}

impl Running<'_> {
    /// The conversation so far, under the instructions of tools.yaml, the agent's own `briefing`, and the application's.
    pub(super) fn request(&self, briefing: &str) -> ChatRequest {
        // Many chat templates take one system message, and only as the first.
        let is_system = |message: &&Message| message.role() == crate::Role::System;
        let messages = &self.run.messages;
        let (leading, rest) = messages.split_at(messages.iter().take_while(is_system).count());
        let texts = [&self.rules, briefing, &self.setup.instructions]
            .into_iter()
            .chain(leading.iter().map(Message::text));
        let system = texts
            .filter(|text| !text.is_empty())
            .collect::<Vec<_>>()
            .join("\n\n");
        let system = Some(system)
            .filter(|text| !text.is_empty())
            .map(Message::system);
        ChatRequest::new(system.into_iter().chain(rest.iter().cloned()))
    }

    async fn ask_aloud(&self, request: &ChatRequest) -> Result<ChatReply> {
        let mut events = std::pin::pin!(self.setup.model.stream(request));
        while let Some(event) = events.try_next().await? {
            match event {
                ChatEvent::Text(text) => self.recorder.tell(|| AgentEvent::Text(text)),
                ChatEvent::Done(reply) => return Ok(reply),
            }
        }
        Err(Error::failed(
            "the model's stream ended before its reply did",
        ))
    }

    /// Takes one step. If the reply `is_for_user`, a streamed run tells its text as it comes.
    pub(super) async fn ask(
        &mut self,
        request: &ChatRequest,
        is_for_user: bool,
    ) -> Result<ChatReply> {
        self.run.steps += 1;
        let reply = if is_for_user && self.recorder.events.is_some() {
            self.ask_aloud(request).await?
        } else {
            self.setup.model.chat(request).await?
        };
        self.run.usage += reply.usage().unwrap_or_default();
        self.run.finish_reason = Some(reply.finish_reason());
        Ok(reply)
    }

    pub(super) fn end(mut self, result: Result<()>) -> Result<AgentRun, AgentError> {
        self.run.trace = self.recorder.take();
        match result {
            Ok(()) => Ok(self.run),
            Err(error) => Err(AgentError::new(error, self.run)),
        }
    }
}
