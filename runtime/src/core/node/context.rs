//! What a running node can reach beside its inputs.

use std::collections::BTreeMap;
use std::fmt;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::task::{Context, Poll, Waker};

use serde::{Deserialize, Serialize};
use serde_json::Value;
use toolwright_plan::workflow::Step;

use super::Values;
use super::variables::RunVariables;
use crate::core::call::{self, Via};
use crate::core::resources::Resources;
use crate::value::json_size;
use crate::{Message, Result, ToolContext};

/// A node's view of its run: the conversation, the variables, the stream and the [`ToolContext`].
///
/// A workflow makes one for each node. A unit test makes its own with [`new`](Self::new), and reads
/// [`streamed`](Self::streamed) and [`details`](Self::details) afterwards. Clones share everything.
#[derive(Clone)]
pub struct NodeContext {
    pub(crate) run: Arc<RunEnvironment>,
    cx: ToolContext,
    attempt: Arc<AttemptContext>,
}

/// What all the nodes of one run can read, and none can change.
#[derive(Clone)]
pub(crate) struct RunEnvironment {
    pub messages: Vec<Message>,
    /// The resources of the tools.yaml that names the workflow.
    #[allow(
        dead_code,
        reason = "only the chat model, which is optional, is looked up in them"
    )]
    pub resources: Option<Arc<Resources>>,
    /// The chat models that the nodes may ask, if a client wrote the workflow.
    #[allow(dead_code, reason = "chat models are optional")]
    pub only_models: Option<Arc<[String]>>,
    /// The most bytes of text and details that a run may have. One attempt's context keeps no more than that.
    pub byte_limit: usize,
}

/// What belongs to one attempt at one node.
struct AttemptContext {
    name: Arc<str>,
    type_name: Arc<str>,
    /// False for a node that does not reach the answer.
    keeps_text: bool,
    /// The run's variables when the attempt started.
    variables: RunVariables,
    buffer: Mutex<EmissionBuffer>,
}

/// What an attempt gives beside its result.
#[derive(Clone, Debug, Default)]
pub(crate) struct Emissions {
    /// The streamed text that has not been passed on yet. It is `None` only if the node has never called `emit_stream`.
    pub text: Option<String>,
    pub details: Vec<Detail>,
    /// The variables that the node has set.
    pub variables: BTreeMap<String, Value>,
    /// Whether text or a detail was dropped, because it went past the limit.
    pub has_overflowed: bool,
}

/// Collects the [`Emissions`] of an attempt while it runs.
#[derive(Default)]
struct EmissionBuffer {
    /// Its text is all that was streamed, since the node can ask for that.
    emissions: Emissions,
    /// The size of the text and the details.
    bytes: usize,
    /// How much of the text has been passed on.
    #[allow(dead_code, reason = "only workflows, which are optional, pass it on")]
    text_passed_on: usize,
    /// Wakes the workflow when there is more, which may come from another task or thread.
    waker: Option<Waker>,
}

/// What a workflow hears from a node that is still running.
#[allow(dead_code, reason = "workflows are optional")]
pub(crate) enum Streamed {
    Text(String),
    /// The node has emitted more than the limit.
    Overflow,
}

/// What a node recorded about its work. As JSON it is `{moduleName, moduleType, data}`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Detail {
    /// The node's name.
    #[serde(rename = "moduleName")]
    pub node: String,
    /// The name of its type.
    #[serde(rename = "moduleType")]
    pub node_type: String,
    /// What it recorded.
    pub data: Value,
}

impl Detail {
    /// What it counts against the limit on a run's text and details.
    pub(crate) fn size(&self) -> usize {
        size_of::<Self>() + json_size(&self.data)
    }
}

impl NodeContext {
    /// A context that belongs to no workflow, for the node `name`.
    pub fn new(name: &str) -> Self {
        Self::outside_workflow(name, "", true, ToolContext::new())
    }

    /// The context of a node that is called as a tool. Nobody reads its stream.
    pub(crate) fn for_tool(name: &str, cx: ToolContext) -> Self {
        Self::outside_workflow(name, name, false, cx)
    }

    fn outside_workflow(name: &str, type_name: &str, keeps_text: bool, cx: ToolContext) -> Self {
        Self {
            run: Arc::new(RunEnvironment {
                messages: Vec::new(),
                resources: None,
                only_models: None,
                byte_limit: usize::MAX,
            }),
            cx,
            attempt: Arc::new(AttemptContext {
                name: name.into(),
                type_name: type_name.into(),
                keeps_text,
                variables: RunVariables::default(),
                buffer: Mutex::default(),
            }),
        }
    }

    /// Sets the conversation.
    #[must_use]
    pub fn with_messages(mut self, messages: impl IntoIterator<Item = Message>) -> Self {
        Arc::make_mut(&mut self.run).messages = messages.into_iter().collect();
        self
    }

    /// Sets the context for calls of tools.
    #[must_use]
    pub fn with_tool_context(mut self, cx: ToolContext) -> Self {
        self.cx = cx;
        self
    }

    /// The node's name in its workflow.
    pub fn name(&self) -> &str {
        &self.attempt.name
    }

    /// The conversation of this request, oldest first.
    pub fn messages(&self) -> &[Message] {
        &self.run.messages
    }

    /// The context for calls of tools. Its registry has the tools that the workflow may use.
    pub fn tool_context(&self) -> &ToolContext {
        &self.cx
    }

    /// Calls a tool of the workflow's registry by name. Unlike a model's call, it gets every row of a query.
    pub async fn call_tool(&self, name: &str, arguments: Value) -> Result<Value> {
        let cx = self.tool_context();
        call::by_name(&cx.registry().find(name, cx)?, arguments, cx, Via::Program).await
    }

    /// A copy of the variables: those that the run had when this node started, and those that the node has set.
    pub fn variables(&self) -> Values {
        let mut variables = self.attempt.variables.clone();
        variables.set_all(self.buffer().emissions.variables.clone());
        variables.to_values()
    }

    /// One variable.
    pub fn variable(&self, name: &str) -> Option<Value> {
        if let Some(value) = self.buffer().emissions.variables.get(name) {
            return Some(value.clone());
        }
        self.attempt.variables.get(name).cloned()
    }

    /// Sets a variable, for this node and for those that start after it has ended. Nodes that run beside it do not see it.
    pub fn set_variable(&self, name: impl Into<String>, value: impl Into<Value>) {
        let (name, value) = (name.into(), value.into());
        self.buffer().emissions.variables.insert(name, value);
    }

    /// Streams a piece of text. If this is an output node, it joins the answer in the node's turn.
    ///
    /// A node that takes a run's text and details past `Limits::result_bytes` fails.
    pub fn emit_stream(&self, text: impl AsRef<str>) {
        if self.attempt.keeps_text {
            let text = text.as_ref();
            self.emit(text.len(), |emissions| {
                emissions.text.get_or_insert_default().push_str(text);
            });
        }
    }

    /// Records something for the run's `details`, under this node's name and type.
    pub fn add_detail(&self, data: impl Into<Value>) {
        let detail = Detail {
            node: self.name().to_owned(),
            node_type: self.attempt.type_name.to_string(),
            data: data.into(),
        };
        self.emit(detail.size(), |emissions| emissions.details.push(detail));
    }

    /// The text streamed so far. In a workflow, a node that is no output node keeps none.
    pub fn streamed(&self) -> String {
        self.buffer().emissions.text.clone().unwrap_or_default()
    }

    /// The details added so far.
    pub fn details(&self) -> Vec<Detail> {
        self.buffer().emissions.details.clone()
    }

    /// Has `add` put in something of this size, unless that would pass the limit.
    fn emit(&self, bytes: usize, add: impl FnOnce(&mut Emissions)) {
        let mut buffer = self.buffer();
        buffer.bytes = buffer.bytes.saturating_add(bytes);
        if buffer.bytes <= self.run.byte_limit {
            add(&mut buffer.emissions);
        } else {
            buffer.emissions.has_overflowed = true;
        }
        let waker = buffer.waker.take();
        drop(buffer);
        if let Some(waker) = waker {
            waker.wake();
        }
    }

    fn buffer(&self) -> MutexGuard<'_, EmissionBuffer> {
        // No code of the application runs under this lock, so a panic cannot leave the buffer half changed.
        let locked = self.attempt.buffer.lock();
        locked.unwrap_or_else(PoisonError::into_inner)
    }
}

/// The workflow's side of the context.
#[allow(dead_code, reason = "workflows are optional")]
impl NodeContext {
    /// The context of one attempt at `step`.
    pub(crate) fn for_step(
        step: &Step,
        run: Arc<RunEnvironment>,
        variables: RunVariables,
        cx: ToolContext,
    ) -> Self {
        Self {
            run,
            cx,
            attempt: Arc::new(AttemptContext {
                name: step.name.clone(),
                type_name: step.type_name.clone(),
                keeps_text: step.is_output,
                variables,
                buffer: Mutex::default(),
            }),
        }
    }

    /// Waits until the node has streamed more text, or has gone past the limit.
    pub(crate) fn poll_streamed(&self, cx: &mut Context<'_>) -> Poll<Streamed> {
        let mut buffer = self.buffer();
        if buffer.emissions.has_overflowed {
            return Poll::Ready(Streamed::Overflow);
        }
        let all = buffer.emissions.text.as_deref().unwrap_or_default();
        let new = all[buffer.text_passed_on..].to_owned();
        if new.is_empty() {
            buffer.waker = Some(cx.waker().clone());
            return Poll::Pending;
        }
        buffer.text_passed_on += new.len();
        Poll::Ready(Streamed::Text(new))
    }

    /// Takes what an attempt has emitted, when it has ended.
    pub(crate) fn take_emissions(&self) -> Emissions {
        let mut buffer = std::mem::take(&mut *self.buffer());
        if let Some(text) = &mut buffer.emissions.text {
            text.drain(..buffer.text_passed_on);
        }
        buffer.emissions
    }
}

impl fmt::Debug for NodeContext {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("NodeContext")
            .field("name", &self.name())
            .finish_non_exhaustive()
    }
}
