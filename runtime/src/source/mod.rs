//! What carries out each type of tool. Each implements the core's `PlannedSource`.

#[cfg(any(feature = "http", feature = "vector"))]
mod arguments;
#[cfg(feature = "http")]
pub(crate) mod http;
#[cfg(feature = "mcp")]
pub(crate) mod mcp;
pub(crate) mod native;
#[cfg(feature = "_sql")]
pub(crate) mod sql;
#[cfg(feature = "vector")]
pub mod vector;
#[cfg(feature = "_words")]
#[allow(dead_code, reason = "`query` needs it only beside a database")]
pub(crate) mod word_index;
