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

/// Carries the hint for `register(add)`. Given a function with arguments, rustc says only that it should have none,
/// and ignores the message of `Register`.
#[diagnostic::on_unimplemented(
    message = "a function cannot be registered, only its tool",
    label = "this needs a tool's placeholder",
    note = "for `#[tool] fn add`, pass `ADD`"
)]
pub trait IsPlaceholder<P> {
    /// Always `()`.
    type Unit;
}

impl<F: FnOnce() -> P, P: Placeholder> IsPlaceholder<P> for F {
    type Unit = ();
}

/// Nothing has this trait.
pub trait Never {}

// With two impls to choose from, rustc reports this trait, and not the `FnOnce` within the first.
impl<F: Never> IsPlaceholder<()> for F {
    type Unit = ();
}
