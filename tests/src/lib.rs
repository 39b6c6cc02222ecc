//! To come.

pub mod database;
pub mod folder;
pub mod scratch;
pub mod scripted_model;
pub mod server;
