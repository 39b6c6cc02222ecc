//! Reads tools.yaml.

mod sql;

pub use sql::SqlEntry;
