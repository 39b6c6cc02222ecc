//! `toolwright.lock`: what servers said about each statement, so that a build needs none in reach.

mod drift;
mod file;
mod owners;
mod types;

pub use drift::server_drift;
pub use file::{
    Answer, LockFile, LockedColumn, LockedDatasource, LockedEntry, LockedParam, LockedType,
};
pub use owners::{ToolsFile, file_name};
pub use types::{LockedValue, ServerField, ServerType};

/// The command that writes the file, for messages.
pub const COMMAND: &str = "toolwright tools lock";
