//! A node before it is added to a workflow, and the handle that adding it gives.

use std::fmt;
use std::time::Duration;

use toolwright_check::workflow::NodeDraft;

use super::runner::Runner;
use super::{Input, OnError, Repeat, Retry};
use crate::Tool;
use crate::core::node::{IntoNodeType, NodeType};

/// What [`Workflow::add_node`](super::Workflow::add_node) takes: a [`NodeSpec`], or a placeholder's `.node()` builder.
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be added to a workflow",
    note = "pass a `NodeSpec`, or a placeholder's node builder, as in `GET_USER().node().user_id(7)`"
)]
pub trait IntoNode {
    /// What other nodes are wired to.
    type Handle;

    /// The node, and the handle for it under `name`.
    fn into_node(self, name: &str) -> (NodeSpec, Self::Handle);
}

/// A node whose inputs are given by name, and checked by `compile`.
#[derive(Clone)]
#[must_use]
pub struct NodeSpec {
    pub(super) draft: NodeDraft,
    /// `None` leaves the type to be found in the registry.
    pub(super) runner: Option<Runner>,
}

impl NodeSpec {
    /// A node of the type with this name: a tool or a node of the registry, or a built-in one.
    pub fn new(type_name: &str) -> Self {
        Self {
            draft: NodeDraft::new(type_name.into()),
            runner: None,
        }
    }

    /// A node that runs `node`, which need not be registered.
    pub fn node<Marker>(node: impl IntoNodeType<Marker>) -> Self {
        Self::of(NodeType::new(node.into_node_type()))
    }

    pub(crate) fn of(node: NodeType) -> Self {
        Self {
            runner: Some(Runner::Node(node.clone())),
            ..Self::new(node.declaration().name())
        }
    }

    /// A node that calls `tool`, which need not be registered.
    pub fn tool(tool: Tool) -> Self {
        Self {
            runner: Some(Runner::Tool(tool.clone())),
            ..Self::new(tool.name())
        }
    }

    /// Sets an input. One that is not set takes the workflow's input of its name, unless the type is a `#[node]` or
    /// a built-in node and an upstream node has such an output.
    pub fn input(mut self, key: &str, input: impl Into<Input>) -> Self {
        self.draft.inputs.retain(|(other, _)| **other != *key);
        self.draft.inputs.push((key.into(), input.into().0));
        self
    }

    /// Skips the node unless `condition` is true.
    pub fn when(mut self, condition: impl Into<Input>) -> Self {
        self.draft.when = Some(condition.into().0);
        self
    }

    /// Runs the node for each `item` of `list`. Its result is then a list in the same order.
    pub fn for_each(mut self, list: impl Into<Input>) -> Self {
        self.draft.for_each = Some(list.into().0);
        self
    }

    /// Runs the node, or each of its items, again until a condition holds.
    pub fn repeat(mut self, repeat: Repeat) -> Self {
        self.draft.repeat = Some(repeat.0);
        self
    }

    /// Sets the time limit of each attempt.
    pub fn timeout(mut self, limit: Duration) -> Self {
        self.draft.policy.timeout = Some(limit);
        self
    }

    /// Tries the node, or each of its items, again after a failure.
    pub fn retry(mut self, retry: Retry) -> Self {
        self.draft.policy.retry = retry.0;
        self
    }

    /// Sets what the run does when the last attempt has failed.
    pub fn on_error(mut self, on_error: OnError) -> Self {
        self.draft.policy.continues = on_error == OnError::Continue;
        self
    }

    /// Sets whether its text reaches the answer, whatever its type declares.
    pub fn output(mut self, is_output: bool) -> Self {
        self.draft.output = Some(is_output);
        self
    }
}

impl fmt::Debug for NodeSpec {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("NodeSpec")
            .field(&&*self.draft.type_name)
            .finish()
    }
}

impl IntoNode for NodeSpec {
    type Handle = NodeHandle;

    fn into_node(self, name: &str) -> (NodeSpec, NodeHandle) {
        (self, NodeHandle(name.to_owned()))
    }
}

/// A node that was added as a [`NodeSpec`]. As an [`Input`] it is the node's whole result.
#[derive(Clone, Debug)]
pub struct NodeHandle(String);

impl NodeHandle {
    /// The node's name.
    pub fn name(&self) -> &str {
        &self.0
    }

    /// A reference to one of its outputs, which `compile` checks.
    pub fn output(&self, name: &str) -> Input {
        Input::path([self.name(), name])
    }
}

impl AsRef<str> for NodeHandle {
    fn as_ref(&self) -> &str {
        self.name()
    }
}

impl From<&NodeHandle> for Input {
    fn from(node: &NodeHandle) -> Self {
        Self::path([node.name()])
    }
}
