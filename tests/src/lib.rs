//! To come.

pub mod folder;
pub mod scratch;
pub mod scripted_model;
pub mod server;
