//! To come.

pub mod scratch;
pub mod server;
