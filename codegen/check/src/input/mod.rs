//! Reads what people write: files, the YAML and JSON in them, and the small formats that several entries share.

pub mod files;
pub(crate) mod template;
pub mod tree;
pub mod version;
pub(crate) mod web;
