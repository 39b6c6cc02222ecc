//! Describes a registry's tools, nodes and models to the checker.

use toolwright_check::workflow::NodeCatalog;
use toolwright_plan::workflow::Interface;

use super::builtin;
use super::runner::{Runner, interface_of};
use crate::Registry;
use crate::core::node::NodeType;

/// What runs the nodes of the type `name`: a tool, else a registered node, else a built-in node.
pub(super) fn find_runner(registry: &Registry, name: &str) -> Option<Runner> {
    if let Some(tool) = registry.get(name) {
        return Some(Runner::Tool(tool));
    }
    let Some(node) = registry.node(name) else {
        return builtin::find(name).map(Runner::BuiltIn);
    };
    // A node that a `native` entry guards runs under those guards, whichever name a document uses.
    match registry.guarded_node(name) {
        Some(guarded) => Some(Runner::Tool(guarded)),
        None => Some(Runner::Node(node)),
    }
}

/// A registry, with the runner that was found for each node of one workflow.
pub(super) struct RegistryCatalog<'a> {
    pub registry: &'a Registry,
    pub runners: &'a [Option<Runner>],
    /// The chat models that the workflow may ask, if a client wrote it.
    pub only_models: Option<&'a [String]>,
}

impl NodeCatalog for RegistryCatalog<'_> {
    fn node(&self, index: usize, _: &str) -> Option<Interface> {
        match self.runners[index].as_ref()? {
            Runner::Tool(tool) => Some(interface_of(tool)),
            Runner::BuiltIn(node) => Interface::built_in(node.declaration().name()),
            Runner::Node(node) => Some(Interface {
                inputs: Some(node.inputs().to_vec()),
                output: node.output(),
                is_output: node.declaration().is_output(),
                takes_channels: true,
                ..Interface::default()
            }),
        }
    }

    fn tool(&self, name: &str) -> Option<Interface> {
        self.registry.get(name).as_ref().map(interface_of)
    }

    fn tool_names(&self) -> Vec<String> {
        let tools = self.registry.list();
        tools.iter().map(|tool| tool.name().to_owned()).collect()
    }

    fn node_names(&self) -> Vec<String> {
        self.registry.registered().names::<NodeType>()
    }

    fn chat_models(&self) -> Vec<String> {
        match self.only_models {
            Some(allowed) => allowed.to_vec(),
            None => self.registry.model_names(),
        }
    }

    fn why_no_other_model(&self) -> Option<&'static str> {
        self.only_models.map(|_| super::models::NAME_THE_MODEL)
    }

    fn is_complete(&self) -> bool {
        true
    }

    fn node_limit(&self) -> usize {
        self.registry.limits().workflow_nodes
    }
}
