//! What `#[node]` needs.

use crate::core::node::{Node, NodeType};
use crate::{Registry, Tool};

/// The node as a tool, for a `native` entry. Its result is the object of the outputs, and a
/// workflow runs it as a node, with its `NodeContext`.
pub fn node_tool(node: impl Node) -> Tool {
    NodeType::new(node).tool()
}

/// Registers the node behind a tool that [`node_tool`] made.
pub fn register_node_of(tool: &Tool, registry: &Registry) {
    if let Some(node) = &tool.0.node {
        registry.keep_guards_of(tool);
        registry.insert_node(node.clone());
    }
}

/// A workflow's node that runs the node behind such a tool. However many there are, they share its declaration.
#[cfg(feature = "workflow")]
pub fn node_spec(tool: &Tool) -> crate::flow::workflow::NodeSpec {
    crate::flow::workflow::NodeSpec::of(tool.0.node.clone().expect("`node_tool` made the tool"))
}
