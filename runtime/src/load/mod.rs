//! Makes tools of plans: those that a build embedded, and those that are checked while the program runs.

pub(crate) mod bind;
#[cfg(feature = "load")]
mod entry;
#[cfg(feature = "load")]
mod loader;
#[cfg(feature = "load")]
mod sources;
#[cfg(all(feature = "load", feature = "mcp-server"))]
pub(crate) mod watch;

#[cfg(feature = "load")]
pub use loader::{LoadError, Loader, OptionalPath};
#[cfg(feature = "load")]
pub use sources::{HttpToolSource, NativeToolSource, SqlToolSource, VectorToolSource};
