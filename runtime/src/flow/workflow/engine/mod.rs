//! Runs a checked graph.
//!
//! The scheduler makes every decision and has no effects. The executor carries out its commands in this process, and
//! tells it what came of them. Only `executor/` may use a future, a clock, a random number, a lock or a tool.

mod budget;
pub(super) mod executor;
pub(super) mod expressions;
pub(super) mod scheduler;

pub use executor::Events;
