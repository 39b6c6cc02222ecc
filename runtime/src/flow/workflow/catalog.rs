//! Finds what runs each node, and describes it to the checker.

use toolwright_check::workflow::{self, Interface};
use toolwright_plan::workflow::NODES;
use toolwright_plan::{Field, Kind};

use super::builtin;
use crate::core::node::NodeType;
use crate::{Registry, Tool};

#[derive(Clone)]
pub(super) enum Runner {
    Tool(Tool),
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
        if let Self::Tool(tool) = self { Some(tool) } else { None }
    }

    /// Whether, as an output node, it says one of its outputs and not its whole result.
    pub fn says_an_output(&self) -> bool {
        let kind = self.tool().and_then(|tool| tool.0.output.as_ref()).map(|output| output.kind.resolved());
        let names_one =
            |fields: &[Field]| fields.len() == 1 || fields.iter().any(|field| field.name == "text");
        self.node().is_some() || matches!(kind.as_deref(), Some(Kind::Object(fields)) if names_one(fields))
    }

    fn interface(&self) -> Option<Interface> {
        match self {
            Self::Tool(tool) => Some(interface_of(tool)),
            Self::BuiltIn(node) => workflow::built_in(node.declaration().name()),
            Self::Node(node) => Some(Interface {
                inputs: Some(node.inputs().to_vec()),
                output: node.output(),
                is_output: node.declaration().is_output(),
                ..Interface::default()
            }),
        }
    }
}

fn interface_of(tool: &Tool) -> Interface {
    if tool.unbound_native().is_some_and(|native| !native.has_params) {
        return Interface::opaque();
    }
    Interface {
        inputs: tool.0.open_input.is_none().then(|| tool.0.signature.visible().cloned().collect()),
        output: tool.0.output.clone().unwrap_or_default(),
        is_output: tool.0.node.as_ref().is_some_and(|node| node.declaration().is_output()),
        read_only: tool.is_read_only(),
        scopes: tool.scopes().to_vec(),
        ..Interface::default()
    }
}

/// Where a workflow's types come from, beside the built-in ones.
#[derive(Clone, Copy)]
pub(super) enum Catalog<'a> {
    Registry(&'a Registry),
    /// The tools of its own tools.yaml that a workflow uses.
    Siblings(&'a [Tool]),
}

impl Catalog<'_> {
    fn tool(self, name: &str) -> Option<Tool> {
        match self {
            Self::Registry(registry) => registry.get(name),
            Self::Siblings(tools) => tools.iter().find(|tool| tool.name() == name).cloned(),
        }
    }

    pub fn find(self, type_name: &str) -> Option<Runner> {
        let registered = || if let Self::Registry(registry) = self { registry.node(type_name) } else { None };
        (self.tool(type_name).map(Runner::Tool))
            .or_else(|| registered().map(Runner::Node))
            .or_else(|| builtin::find(type_name).map(Runner::BuiltIn))
    }
}

/// A catalog, with the runner that was found for each node of one draft.
pub(super) struct Resolved<'a>(pub Catalog<'a>, pub &'a [Option<Runner>]);

impl workflow::Catalog for Resolved<'_> {
    fn node(&self, index: usize, _: &str) -> Option<Interface> {
        self.1[index].as_ref()?.interface()
    }

    fn tool(&self, name: &str) -> Option<Interface> {
        self.0.tool(name).as_ref().map(interface_of)
    }

    fn tool_names(&self) -> Vec<String> {
        let tools = match self.0 {
            Catalog::Registry(registry) => registry.list(),
            Catalog::Siblings(tools) => tools.to_vec(),
        };
        tools.iter().map(|tool| tool.name().to_owned()).collect()
    }

    fn node_names(&self) -> Vec<String> {
        match self.0 {
            Catalog::Registry(registry) => registry.registered().names::<NodeType>(),
            Catalog::Siblings(_) => Vec::new(),
        }
    }

    fn chat_models(&self) -> Vec<String> {
        if let Catalog::Registry(registry) = self.0 { registry.model_names() } else { Vec::new() }
    }

    fn is_complete(&self) -> bool {
        matches!(self.0, Catalog::Registry(_))
    }

    fn node_limit(&self) -> usize {
        if let Catalog::Registry(registry) = self.0 { registry.limits().workflow_nodes } else { NODES }
    }
}
