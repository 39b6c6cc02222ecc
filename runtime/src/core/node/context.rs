//! What a running node can reach beside its inputs.

use std::fmt;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError};

use futures_util::task::AtomicWaker;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::Values;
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
    pub(crate) run: Arc<Run>,
    pub(crate) own: Arc<Own>,
}

/// What the nodes of one run share.
#[derive(Clone, Default)]
pub(crate) struct Run {
    pub cx: ToolContext,
    pub messages: Vec<Message>,
    pub variables: Arc<Mutex<Values>>,
    /// Those of the tools.yaml that names the workflow.
    #[allow(
        dead_code,
        reason = "only the chat model, which is optional, is looked up in them"
    )]
    pub resources: Option<Arc<Resources>>,
    /// The chat models that it may ask, if a client wrote the workflow.
    #[allow(dead_code, reason = "chat models are optional")]
    pub only_models: Option<Arc<[String]>>,
    pub outlet: Arc<Outlet>,
}

/// Bounds what nodes emit, and tells the engine of it.
pub(crate) struct Outlet {
    pub limit: usize,
    pub used: AtomicUsize,
    /// The first node that went past the limit.
    pub overflowed_by: OnceLock<Arc<str>>,
    pub waker: AtomicWaker,
}

impl Outlet {
    pub(crate) fn new(limit: usize) -> Self {
        Self {
            limit,
            used: AtomicUsize::new(0),
            overflowed_by: OnceLock::new(),
            waker: AtomicWaker::new(),
        }
    }
}

impl Default for Outlet {
    fn default() -> Self {
        Self::new(usize::MAX)
    }
}

pub(crate) struct Own {
    pub name: Arc<str>,
    pub type_name: Arc<str>,
    /// False for a node that does not reach the answer.
    pub keeps_text: bool,
    pub emitted: Mutex<Emitted>,
}

#[derive(Default)]
pub(crate) struct Emitted {
    pub text: String,
    pub details: Vec<Detail>,
    /// Whether `emit_stream` was called, even with no text.
    pub streams: bool,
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

impl NodeContext {
    /// A context that belongs to no workflow, for the node `name`.
    pub fn new(name: &str) -> Self {
        Self::within(Arc::default(), name.into(), "".into(), true)
    }

    pub(crate) fn within(
        run: Arc<Run>,
        name: Arc<str>,
        type_name: Arc<str>,
        keeps_text: bool,
    ) -> Self {
        Self {
            run,
            own: Arc::new(Own {
                name,
                type_name,
                keeps_text,
                emitted: Mutex::default(),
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
        Arc::make_mut(&mut self.run).cx = cx;
        self
    }

    /// The node's name in its workflow.
    pub fn name(&self) -> &str {
        &self.own.name
    }

    /// The conversation of this request, oldest first.
    pub fn messages(&self) -> &[Message] {
        &self.run.messages
    }

    /// The context for calls of tools. Its registry has the tools that the workflow may use.
    pub fn tool_context(&self) -> &ToolContext {
        &self.run.cx
    }

    /// Calls a tool of the workflow's registry by name. Unlike a model's call, it gets every row of a query.
    pub async fn call_tool(&self, name: &str, arguments: Value) -> Result<Value> {
        let cx = self.tool_context();
        call::by_name(&cx.registry().find(name, cx)?, arguments, cx, Via::Program).await
    }

    /// A copy of the variables, which all nodes of the run share.
    pub fn variables(&self) -> Values {
        lock(&self.run.variables).clone()
    }

    /// One variable.
    pub fn variable(&self, name: &str) -> Option<Value> {
        lock(&self.run.variables).get(name).cloned()
    }

    /// Sets a variable. The nodes downstream are sure to see it; those that run beside this one may not.
    pub fn set_variable(&self, name: impl Into<String>, value: impl Into<Value>) {
        let (name, value) = (name.into(), value.into());
        lock(&self.run.variables).insert(name, value);
    }

    /// Streams a piece of text. If this is an output node, it joins the answer in the node's turn.
    ///
    /// A node that takes a run's text and details past `Limits::result_bytes` fails.
    pub fn emit_stream(&self, text: impl AsRef<str>) {
        if self.own.keeps_text {
            let text = text.as_ref();
            self.emit(text.len(), |emitted| {
                emitted.streams = true;
                emitted.text.push_str(text);
            });
        }
    }

    /// Records something for the run's `details`, under this node's name and type.
    pub fn add_detail(&self, data: impl Into<Value>) {
        let (node, node_type) = (self.name().to_owned(), self.own.type_name.to_string());
        let detail = Detail {
            node,
            node_type,
            data: data.into(),
        };
        self.emit(size_of::<Detail>() + json_size(&detail.data), |emitted| {
            emitted.details.push(detail)
        });
    }

    /// The text streamed so far. In a workflow, a node that is no output node keeps none.
    pub fn streamed(&self) -> String {
        self.emitted().text.clone()
    }

    /// The details added so far.
    pub fn details(&self) -> Vec<Detail> {
        self.emitted().details.clone()
    }

    /// Drops the text of an attempt that has failed, which then no longer counts against the limit.
    #[allow(dead_code, reason = "only workflows, which are optional, use this")]
    pub(crate) fn discard_text(&self) {
        self.run
            .outlet
            .used
            .fetch_sub(self.emitted().text.len(), Relaxed);
    }

    pub(crate) fn emitted(&self) -> MutexGuard<'_, Emitted> {
        lock(&self.own.emitted)
    }

    fn emit(&self, bytes: usize, add: impl FnOnce(&mut Emitted)) {
        let outlet = &self.run.outlet;
        if outlet.used.fetch_add(bytes, Relaxed).saturating_add(bytes) <= outlet.limit {
            add(&mut self.emitted());
        } else {
            outlet.overflowed_by.get_or_init(|| self.own.name.clone());
        }
        outlet.waker.wake();
    }
}

// No code of the application runs under these locks.
fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

impl fmt::Debug for NodeContext {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("NodeContext")
            .field("name", &self.name())
            .finish_non_exhaustive()
    }
}
