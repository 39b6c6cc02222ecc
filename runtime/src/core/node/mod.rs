//! Nodes: the steps of a workflow that the application writes itself.
//!
//! Most are functions marked `#[node]`. Implement [`Node`] by hand for one that has state.
//!
//! ```
//! use toolwright::node::{FieldSchema, FieldType, Node, NodeContext, NodeDeclaration, Values};
//!
//! struct Shout;
//!
//! impl Node for Shout {
//!     fn declaration(&self) -> NodeDeclaration {
//!         NodeDeclaration::new("Shout", "Repeats a text in capitals.")
//!             .with_input("text", FieldSchema::new(FieldType::Str))
//!             .with_output("result", FieldSchema::new(FieldType::Str))
//!     }
//!
//!     async fn run(&self, inputs: Values, ctx: &NodeContext) -> toolwright::Result<Values> {
//!         let loud = inputs["text"].as_str().unwrap_or_default().to_uppercase();
//!         ctx.emit_stream(&loud);
//!         Ok(Values::from_iter([("result".into(), loud.into())]))
//!     }
//! }
//!
//! # #[tokio::main] async fn main() -> toolwright::Result<()> {
//! // A unit test needs no workflow.
//! let ctx = NodeContext::new("loud");
//! Shout.run(Values::from_iter([("text".into(), "hi".into())]), &ctx).await?;
//! assert_eq!(ctx.streamed(), "HI");
//!
//! toolwright::Registry::new().register_node(Shout);
//! # Ok(()) }
//! ```

pub(crate) mod context;
mod declaration;
pub(crate) mod erased;
pub(crate) mod variables;

pub use context::{Detail, NodeContext};
pub use declaration::{FieldSchema, FieldType, NodeDeclaration};
pub(crate) use erased::NodeType;

use crate::{Registry, Result};

/// A node's inputs or outputs, by name.
pub type Values = serde_json::Map<String, serde_json::Value>;

/// A type of workflow step: a declaration, and the code that computes the outputs from the inputs.
pub trait Node: Send + Sync + 'static {
    /// Its name, inputs and outputs. It is asked once, when the node is registered or added.
    fn declaration(&self) -> NodeDeclaration;

    /// Computes every declared output.
    ///
    /// The inputs have been checked against the declaration; an optional one with no value is absent.
    /// The nodes of a run share one task, so blocking work belongs in `spawn_blocking`.
    fn run(&self, inputs: Values, ctx: &NodeContext)
    -> impl Future<Output = Result<Values>> + Send;
}

/// What stands for a node type: a [`Node`], or the placeholder of a `#[node]` function, such as `WORD_COUNT`.
///
/// `Marker` only keeps the two apart, and is always inferred.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a node",
    note = "pass a `Node`, or a node's placeholder: `WORD_COUNT` for `#[node] fn word_count`"
)]
pub trait IntoNodeType<Marker> {
    /// The node.
    fn into_node_type(self) -> impl Node;
}

impl<N: Node> IntoNodeType<()> for N {
    fn into_node_type(self) -> impl Node {
        self
    }
}

#[diagnostic::do_not_recommend]
impl<F: FnOnce() -> P, P: crate::core::NodePlaceholder> IntoNodeType<fn() -> P> for F {
    fn into_node_type(self) -> impl Node {
        self().node_type()
    }
}

impl Registry {
    /// Lets workflows use a node by its declared name. One whose name is taken replaces the other,
    /// with a `tracing` warning. Where a tool has the same name, workflows get the tool.
    pub fn register_node<Marker>(&self, node: impl IntoNodeType<Marker>) {
        self.insert_node(NodeType::new(node.into_node_type()));
    }

    pub(crate) fn insert_node(&self, node: NodeType) {
        let name = node.declaration().name().to_owned();
        if self.registered().insert(&name, node) {
            tracing::warn!("the node `{name}` was already registered, and is replaced");
        }
    }

    /// The declarations of the registered nodes, sorted by name.
    pub fn nodes(&self) -> Vec<NodeDeclaration> {
        let names = self.registered().names::<NodeType>();
        names
            .iter()
            .filter_map(|name| self.node(name))
            .map(|node| node.declaration().clone())
            .collect()
    }

    pub(crate) fn node(&self, name: &str) -> Option<NodeType> {
        self.registered()
            .get::<NodeType>(name)
            .map(|node| (*node).clone())
    }
}
