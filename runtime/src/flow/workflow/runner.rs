//! What runs a step of a workflow.

use toolwright_plan::workflow::Interface;
use toolwright_plan::{Field, Kind};

use crate::Tool;
use crate::core::node::NodeType;

/// What runs a step: a tool, a node of the application's, or a built-in node.
#[derive(Clone)]
pub(super) enum Runner {
    Tool(Tool),
    #[cfg_attr(
        not(feature = "workflow"),
        allow(
            dead_code,
            reason = "a saved workflow reaches a node through its `native` entry"
        )
    )]
    Node(NodeType),
    BuiltIn(NodeType),
}

impl Runner {
    /// The node, if it runs as one and so needs a `NodeContext`.
    pub fn node(&self) -> Option<&NodeType> {
        match self {
            Self::Tool(tool) => tool.0.node.as_ref(),
            Self::Node(node) | Self::BuiltIn(node) => Some(node),
        }
    }

    pub fn tool(&self) -> Option<&Tool> {
        if let Self::Tool(tool) = self {
            Some(tool)
        } else {
            None
        }
    }

    /// Whether it is the built-in `TOOL`.
    pub fn calls_by_name(&self) -> bool {
        matches!(self, Self::BuiltIn(node) if node.declaration().name() == "TOOL")
    }

    /// Whether, as an output node, it says one of its outputs and not its whole result.
    pub fn says_an_output(&self) -> bool {
        let kind = self
            .tool()
            .and_then(|tool| tool.0.output.as_ref())
            .map(|output| output.kind.resolved());
        let names_one =
            |fields: &[Field]| fields.len() == 1 || fields.iter().any(|field| field.name == "text");
        self.node().is_some()
            || matches!(kind.as_deref(), Some(Kind::Object(fields)) if names_one(fields))
    }
}

/// What a tool takes and gives as a node.
pub(super) fn interface_of(tool: &Tool) -> Interface {
    if tool
        .unbound_native()
        .is_some_and(|native| !native.has_params)
    {
        return Interface::opaque();
    }
    Interface {
        inputs: tool
            .0
            .open_input
            .is_none()
            .then(|| tool.0.signature.visible().cloned().collect()),
        output: tool.0.output.clone().unwrap_or_default(),
        is_output: tool
            .0
            .node
            .as_ref()
            .is_some_and(|node| node.declaration().is_output()),
        read_only: tool.is_read_only(),
        scopes: tool.scopes().to_vec(),
        // An entry with no function cannot run, and may name a `#[node]` of another program.
        takes_channels: tool.0.node.is_some() || tool.unbound_native().is_some(),
        ..Interface::default()
    }
}
