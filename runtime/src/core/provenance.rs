//! Who started the outermost call, and whether a person has approved it. A context carries that to every call inside.

use crate::ToolContext;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Provenance {
    pub starter: Starter,
    /// Whether a person said yes to a tool that is running. That covers the calls which it makes.
    pub is_approved: bool,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum Starter {
    /// The application's own code, whose typed calls need no scope and no approval.
    #[default]
    Application,
    /// An agent's model, or whoever else calls by name.
    Model,
    /// A client of one of our servers, or of the command.
    Client,
}

impl ToolContext {
    /// The context for the calls that `starter` makes. No approval given so far covers them.
    pub(crate) fn started_by(self, starter: Starter) -> Self {
        self.with_provenance(Provenance { starter, is_approved: false })
    }

    /// Whether scopes and `confirm` hold for typed calls too.
    pub(crate) fn guards_typed_calls(&self) -> bool {
        self.provenance().starter != Starter::Application
    }
}
