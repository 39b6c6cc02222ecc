//! Describes a registry's tools, nodes and models to the checker.

use toolwright_check::workflow::NodeCatalog;
use toolwright_plan::workflow::Interface;

use super::builtin;
use super::runner::{Runner, find_registered, interface_of};
use crate::Registry;
use crate::core::node::NodeType;

/// What runs the nodes of the type `name`: a tool, else a registered node, else a built-in node.
pub(super) fn find_runner(registry: &Registry, name: &str) -> Option<Runner> {
    find_registered(registry, name).or_else(|| builtin::find(name).map(Runner::BuiltIn))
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
        self.runners[index].as_ref().map(Runner::interface)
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
