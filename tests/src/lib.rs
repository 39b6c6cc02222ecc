//! To come.

pub mod folder;
pub mod scratch;
pub mod server;
