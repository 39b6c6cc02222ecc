//! Tools, the registry that holds them, and the one path of a call. It names no source, workflow or server.

pub(crate) mod alias;
pub(crate) mod approval;
pub(crate) mod audit;
pub(crate) mod call;
pub(crate) mod claims;
#[cfg(feature = "conditions")]
mod comparisons;
#[cfg(feature = "conditions")]
pub(crate) mod condition;
pub(crate) mod context;
pub(crate) mod declared;
pub(crate) mod entries;
pub(crate) mod fitting;
pub(crate) mod hook;
#[cfg(feature = "conditions")]
pub(crate) mod json_path;
pub(crate) mod limits;
pub(crate) mod message;
pub(crate) mod mock;
pub mod node;
pub(crate) mod placeholder;
pub(crate) mod provenance;
pub(crate) mod rate_limit;
pub(crate) mod registry;
pub(crate) mod resources;
pub(crate) mod results;
pub(crate) mod sensitive;
pub(crate) mod task;
pub(crate) mod tool;
pub(crate) mod tool_source;
pub(crate) mod toolkit;

pub use placeholder::{NodePlaceholder, Placeholder};
