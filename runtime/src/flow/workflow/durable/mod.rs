//! Runs that outlive a process. The crate `toolwright-temporal` stores them, and its workers run their nodes.
//!
//! A workflow with `durable: true` has a placeholder whose `start` gives a [`Run`]. [`Runs`] finds runs by their ids,
//! answers their approvals, and cancels them.

// This module knows nothing of Temporal, and that crate nothing of workflows: JSON text goes between the two.
mod access;
pub(crate) mod answering;
pub(crate) mod driver;
pub(crate) mod engine;
mod format;
mod handle;
pub(crate) mod node_runner;
mod runs;
mod secrets;
pub(super) mod start;
pub(crate) mod status;
pub(crate) mod tools;

pub use handle::{Run, Start};
pub use runs::Runs;
pub use status::{Answer, NodeState, RunState, RunStatus, Wait, WaitKind};
