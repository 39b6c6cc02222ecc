//! What the checker knows of the types that nodes can have.

use toolwright_plan::workflow::Interface;

/// The node types that a workflow may use.
pub trait NodeCatalog {
    /// The type of the draft's node at `index`, which names it `type_name`.
    fn node(&self, index: usize, type_name: &str) -> Option<Interface>;

    /// The tool that `TOOL` would call by this name.
    fn tool(&self, name: &str) -> Option<Interface>;

    /// The names of the tools, for suggestions.
    fn tool_names(&self) -> Vec<String>;

    /// The names of the other node types, but for the built-in ones.
    fn node_names(&self) -> Vec<String>;

    /// The names of the chat models.
    fn chat_models(&self) -> Vec<String>;

    /// Why the workflow may use only `chat_models`, if the program has more models than those.
    fn why_no_other_model(&self) -> Option<&'static str> {
        None
    }

    /// Whether it knows every tool and model. A saved workflow may find more of both when it runs.
    fn is_complete(&self) -> bool;

    /// The most nodes that a workflow may have.
    fn node_limit(&self) -> usize;
}
