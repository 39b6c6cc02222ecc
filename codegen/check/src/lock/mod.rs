//! `toolwright.lock`: what servers said about each statement, so that a build needs none in reach.

mod analysis;
mod ask;
mod drift;
mod file;
mod hints;
mod nulls;
mod outline;
mod params;
mod remote;
mod server;
mod types;

pub use ask::ask;
pub use file::{Answer, Entry, LockFile, LockedColumn, LockedDatasource, LockedParam};
pub(crate) use remote::RemoteTools;
pub use server::{Locker, Origin, Prepared, PreparedColumn, Refusal, Server};
pub use types::ServerType;

/// The command that writes the file, for messages.
pub const COMMAND: &str = "toolwright tools lock";
