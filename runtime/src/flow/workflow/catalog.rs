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

    fn interface(&self) -> Option<Interface> {
        match self {
            Self::Tool(tool) => Some(interface_of(tool)),
            Self::BuiltIn(node) => workflow::built_in(node.declaration().name()),
            Self::Node(node) => Some(Interface {
                inputs: Some(node.inputs().to_vec()),
                output: node.output(),
                is_output: node.declaration().is_output(),
                takes_channels: true,
                ..Interface::default()
            }),
        }
    }
}

fn interface_of(tool: &Tool) -> Interface {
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
        (self.tool(type_name).map(Runner::Tool))
            .or_else(|| self.registered_node(type_name))
            .or_else(|| builtin::find(type_name).map(Runner::BuiltIn))
    }

    /// A node that a `native` entry guards runs under those guards, whichever name a document uses.
    fn registered_node(self, name: &str) -> Option<Runner> {
        let Self::Registry(registry) = self else {
            return None;
        };
        let node = registry.node(name)?;
        Some(
            registry
                .guarded_node(name)
                .map_or(Runner::Node(node), Runner::Tool),
        )
    }
}

/// A catalog, with the runner that was found for each node of one draft.
pub(super) struct Resolved<'a> {
    pub catalog: Catalog<'a>,
    pub runners: &'a [Option<Runner>],
    /// The chat models that it may ask, if a client wrote it.
    pub only_models: Option<&'a [String]>,
}

impl workflow::Catalog for Resolved<'_> {
    fn node(&self, index: usize, _: &str) -> Option<Interface> {
        self.runners[index].as_ref()?.interface()
    }

    fn tool(&self, name: &str) -> Option<Interface> {
        self.catalog.tool(name).as_ref().map(interface_of)
    }

    fn tool_names(&self) -> Vec<String> {
        let tools = match self.catalog {
            Catalog::Registry(registry) => registry.list(),
            Catalog::Siblings(tools) => tools.to_vec(),
        };
        tools.iter().map(|tool| tool.name().to_owned()).collect()
    }

    fn node_names(&self) -> Vec<String> {
        match self.catalog {
            Catalog::Registry(registry) => registry.registered().names::<NodeType>(),
            Catalog::Siblings(_) => Vec::new(),
        }
    }

    fn chat_models(&self) -> Vec<String> {
        match (self.only_models, self.catalog) {
            (Some(allowed), _) => allowed.to_vec(),
            (None, Catalog::Registry(registry)) => registry.model_names(),
            (None, Catalog::Siblings(_)) => Vec::new(),
        }
    }

    fn why_no_other_model(&self) -> Option<&'static str> {
        self.only_models.map(|_| super::models::NAME_THE_MODEL)
    }

    fn is_complete(&self) -> bool {
        matches!(self.catalog, Catalog::Registry(_))
    }

    fn node_limit(&self) -> usize {
        if let Catalog::Registry(registry) = self.catalog {
            registry.limits().workflow_nodes
        } else {
            NODES
        }
    }
}
