//! HTTP tools against servers on loopback.

mod addressing;
mod auth;
mod compiled;
mod cursors;
mod error_bodies;
mod faults;
mod numbers;
mod openapi;
mod pages;
mod paging_styles;
mod proxies;
mod replies;
mod requests;
mod retries;
mod secrets;

use serde_json::Value;
use toolwright::{Error, ErrorKind, Loader, Registry, Result, ToolContext};
use toolwright_tests::folder::Folder;
use toolwright_tests::server::Server;

/// The text of a tools file with the one tool `t`. `keys` are its other keys, in YAML's flow style.
fn tools_file(keys: &str) -> String {
    format!("tools:\n  - {{type: http, name: t, description: A test., {keys}}}\n")
}

/// A registry with the tool `t`.
fn registry(keys: &str) -> Registry {
    let registry = Registry::new();
    registry.register(Loader::new().tools_text(&tools_file(keys)).load().unwrap());
    registry
}

/// The same, with `BASE` in `keys` standing for the server's URL.
fn tool(server: &Server, keys: &str) -> Registry {
    registry(&keys.replace("BASE", &server.url()))
}

async fn call(registry: &Registry, arguments: Value) -> Result<Value> {
    registry.call("t", arguments, &ToolContext::new()).await
}

/// A folder with the tool `t`, for the tests that need an environment of their own.
fn folder(keys: &str) -> Folder {
    Folder::with(&[("tools.yaml", &tools_file(keys))])
}

#[track_caller]
fn assert_fails(result: Result<Value>, kind: ErrorKind, words: &str) -> Error {
    let error = result.unwrap_err();
    assert!(
        error.kind() == kind && error.message().contains(words),
        "expected {kind:?} with {words:?}, got {error:?}"
    );
    error
}

/// Waits for what another thread is about to do.
async fn eventually(holds: impl Fn() -> bool) {
    toolwright_tests::wait::eventually("it holds", async || holds()).await;
}
