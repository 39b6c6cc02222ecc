//! The transports. Each turns bytes into a message and a peer for the dispatcher, and writes what comes back.

pub(super) mod http;
pub(super) mod stdio;
