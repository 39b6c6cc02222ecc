//! Offers tools and workflows to other programs.

#[cfg(feature = "gateway")]
pub mod gateway;
#[cfg(feature = "_server")]
mod intake;
#[cfg(feature = "mcp-server")]
pub mod mcp;
#[cfg(feature = "_server")]
mod runs;
#[cfg(feature = "_server")]
pub mod server;
