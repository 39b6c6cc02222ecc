//! The typed layer of the Rust builder: wiring an output that does not exist, or of the wrong type, does not compile.

mod output;
mod placeholders;
mod wire;

pub use output::{HasFields, Output, Path};
pub use placeholders::{ANSWER, CHAT_LLM};
pub use wire::{Configured, TypedNode, Wire};
