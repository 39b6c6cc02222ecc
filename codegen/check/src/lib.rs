//! Turns tools.yaml, resources.yaml and workflow documents into a plan and diagnostics.
//!
//! The crate is a part of toolwright with no stable interface: depend on `toolwright-codegen` instead.

// The lower floors have a few items for the editor's alone.
#![cfg_attr(not(feature = "editor"), allow(dead_code))]

mod check;
#[cfg(feature = "editor")]
pub mod editor;
pub mod engine;
pub mod input;
mod openapi;
pub mod report;
pub mod resources;
pub mod sql;
pub mod tools;
pub mod types;
#[cfg(feature = "flows")]
pub mod workflow;

pub use check::{Checked, Input, check, datasources, import};
pub use input::files::Files;
pub use input::template::variables_in;
pub use report::source::{Source, Span, Spanned};
pub use report::{Diagnostic, Level, Report};
