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
        not(any(feature = "workflow", feature = "durable")),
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
        self.built_in_name() == Some("TOOL")
    }

    /// Whether it is the built-in `Approval`.
    pub fn asks_person(&self) -> bool {
        self.built_in_name() == Some("Approval")
    }

    /// Its name, if it is a built-in node. A tool or a node of the application's may have such a name too.
    pub fn built_in_name(&self) -> Option<&str> {
        match self {
            Self::BuiltIn(node) => Some(node.declaration().name()),
            Self::Tool(_) | Self::Node(_) => None,
        }
    }

    /// What it takes and gives.
    #[cfg(any(feature = "workflow", feature = "durable"))]
    pub fn interface(&self) -> Interface {
        match self {
            Self::Tool(tool) => interface_of(tool),
            Self::BuiltIn(node) => {
                Interface::built_in(node.declaration().name()).unwrap_or_default()
            }
            Self::Node(node) => Interface {
                inputs: Some(node.inputs().to_vec()),
                output: node.output(),
                is_output: node.declaration().is_output(),
                takes_channels: true,
                needs_credential: node.declaration().needs_auth,
                ..Interface::default()
            },
        }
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

/// The tool of this name, or else the registered node.
#[cfg(any(feature = "workflow", feature = "durable"))]
pub(super) fn find_registered(registry: &crate::Registry, name: &str) -> Option<Runner> {
    if let Some(tool) = registry.get(name) {
        return Some(Runner::Tool(tool));
    }
    let node = registry.node(name)?;
    // A node that a `native` entry guards runs under those guards, whichever name a document uses.
    match registry.guarded_node(name) {
        Some(guarded) => Some(Runner::Tool(guarded)),
        None => Some(Runner::Node(node)),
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
        // An entry with no function cannot run, and may name a `#[node]` of another program.
        takes_channels: tool.0.node.is_some() || tool.unbound_native().is_some(),
        ..Interface::guarded_by(&tool.0.signature)
    }
}
