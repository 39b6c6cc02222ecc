//! Turns tools.yaml, resources.yaml and workflow documents into a plan, or into diagnostics.
//!
//! The crate is a part of toolwright with no stable interface: depend on `toolwright-codegen` instead.

pub mod analysis;
pub mod sql;
#[cfg(feature = "sqlite")]
pub mod sqlite;
pub mod suggest;
