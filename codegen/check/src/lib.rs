//! Turns tools.yaml, resources.yaml and workflow documents into a plan, or into diagnostics.
//!
//! The crate is a part of toolwright with no stable interface: depend on `toolwright-codegen` instead.

pub mod analysis;
mod check;
pub mod files;
pub mod import;
pub mod json_schema;
pub mod lock;
mod openapi;
mod report;
pub mod resources;
pub mod scripts;
mod secrets;
mod source;
pub mod sql;
pub mod suggest;
mod template;
pub mod tools;
pub mod tree;
pub mod types;
pub mod version;
mod web;
#[cfg(feature = "flows")]
pub mod workflow;

pub use check::{Checked, Input, check, datasources};
pub use files::Files;
pub use report::{Diagnostic, Level, Report};
pub use source::{Source, Span, Spanned};
#[cfg(feature = "sqlite")]
pub use sql::engine::sqlite::analyser as sqlite;
#[cfg(feature = "sqlite")]
pub use sql::engine::sqlite::schema::from_scripts as sqlite_schema;
pub use template::variables_in;
