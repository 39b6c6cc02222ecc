//! What the end-to-end tests share: servers, databases, folders and crates that they set up.

pub mod client;
pub mod data;
pub mod database;
pub mod editor;
pub mod embeddings;
pub mod folder;
pub mod node;
pub mod pooler;
pub mod private_server;
pub mod process;
pub mod properties;
pub mod proxy;
pub mod scratch;
pub mod scripted_model;
pub mod server;
pub mod temporal;
pub mod wait;
