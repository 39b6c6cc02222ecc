//! What the builders that generated code makes have in common, so that a registry can take them.

use crate::{Node, Registry, Tool};

/// The builder that a placeholder function returns, before any argument is set.
pub trait Placeholder: Sized {
    /// The tool that it calls.
    fn tool(self) -> Tool;

    /// What `Registry::register` does with the placeholder.
    fn register_in(self, registry: &Registry) {
        registry.register(self.tool());
    }
}

/// The builder that a `#[node]` function's placeholder returns, before any input is set.
pub trait NodePlaceholder: Sized {
    /// The node that it stands for.
    fn node_type(self) -> impl Node;
}
