//! Checks workflows, whether a document or the Rust builder describes them.

mod approvals;
mod catalog;
mod complexity;
mod deferring;
mod document;
mod draft;
mod durable;
mod failures;
mod filters;
pub(crate) mod flows;
mod graph;
mod inference;
mod known;
mod left_out;
mod models;
mod nulls;
mod numbers;
mod operands;
mod order;
mod own_types;
pub(crate) mod probe;
mod repeat;
mod scope;
mod statements;
pub(crate) mod templates;
mod values;

pub use catalog::NodeCatalog;
pub use document::{FILE, read};
#[cfg(feature = "editor")]
pub(crate) use document::{read_node, read_root};
pub use draft::{NodeDraft, RepeatDraft, Word, WorkflowDraft, WrittenValue};
pub use graph::check;
#[cfg(feature = "editor")]
pub(crate) use graph::interface;
