//! Real inputs, in crates outside the workspace.

mod analyst;
mod oracle;
mod origin;
