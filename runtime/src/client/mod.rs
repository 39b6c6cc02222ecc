//! The HTTP client that tools, embeddings, chat models and remote MCP servers share.

#![allow(
    dead_code,
    unused_imports,
    reason = "which parts are used depends on the features"
)]

mod body;
mod coding;
mod credentials;
mod fault;
mod pool;
mod random;
mod retry;
mod secrets;
mod settings;
mod spelling;
mod tls;

pub(crate) use body::{Unread, read_body, text_of};
pub(crate) use coding::ENCODINGS;
pub(crate) use credentials::Credentials;
pub(crate) use fault::Peer;
pub(crate) use pool::{AGENT, MAX_REDIRECTS, Route, routed, shared};
pub(crate) use random::random_id;
pub(crate) use retry::{Retries, is_transient, retry_after};
pub(crate) use secrets::{RESERVED, Secrets};
pub(crate) use settings::{hints_at_secret, is_setting};
pub(crate) use tls::{PROVIDER, config as tls_config};
