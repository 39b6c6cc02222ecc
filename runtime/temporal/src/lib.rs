//! Runs toolwright's durable workflows on [Temporal](https://temporal.io).
//!
//! Register a [`Temporal`], and the workflows with `durable: true` start their runs there. A [`Worker`] runs their nodes.
//!
//! ```no_run
//! use toolwright::Registry;
//! use toolwright_temporal::Temporal;
//!
//! # #[tokio::main] async fn main() -> toolwright::Result<()> {
//! let registry = Registry::global();
//! let temporal = Temporal::at("127.0.0.1:7233")?;
//! registry.register(temporal.clone());
//! let stop = async { tokio::signal::ctrl_c().await.unwrap() };
//! temporal.worker(&registry).run_until(stop).await
//! # }
//! ```

mod activity;
mod connection;
mod engine;
mod interpreter;
mod payload;
mod worker;

// The SDK's macros write these names.
use futures as _;
use temporalio_workflow as _;

pub use crate::connection::Temporal;
pub use crate::worker::Worker;
#[doc(hidden)]
pub use crate::worker::replay as __replay;
