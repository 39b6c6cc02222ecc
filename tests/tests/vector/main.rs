//! Vector tools and their stores.

mod command;
mod embeddings;
mod local_model;
mod pgvector;
mod providers;
mod registered;
mod tenants;

use std::fmt::Debug;

use serde_json::{Value, json};
use toolwright::{ErrorKind, Loader, Registry, Result, ToolContext};
use toolwright_tests::database::{Database, Driver};
use toolwright_tests::server::Server;

const TOOLS: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/fixtures/vector/tools.yaml");

/// The resources of the store `kb` with these keys, embedded by `model`.
fn resources(mut store: Value, model: Value) -> String {
    store["embedding"] = "embedder".into();
    json!({"vectorstores": {"kb": store}, "models": {"embedder": model}}).to_string()
}

/// The fixture's tools over that store.
fn registry(store: Value, model: Value) -> Registry {
    let registry = Registry::new();
    registry.register(
        Loader::new()
            .tools(TOOLS)
            .resources_text(&resources(store, model))
            .load()
            .unwrap(),
    );
    registry
}

fn served_by(server: &Server) -> Value {
    json!({"model": "words", "base_url": format!("{}/v1/", server.url())})
}

async fn pgvector() -> (Value, Database) {
    let database = Database::create(Driver::Postgres, "SELECT 1").await;
    (
        json!({"provider": "pgvector", "url": database.url, "collection": "Odd \"name\""}),
        database,
    )
}

fn chroma() -> Value {
    let url = std::env::var("TOOLWRIGHT_TEST_CHROMA")
        .expect("tests/services/run sets TOOLWRIGHT_TEST_CHROMA");
    json!({"provider": "chroma", "url": url, "collection": format!("test_{:x}", fastrand::u64(..))})
}

/// Calls a tool for the tenant `acme`.
async fn search(registry: &Registry, tool: &str, arguments: Value) -> Result<Value> {
    registry
        .call(
            tool,
            arguments,
            &ToolContext::new().with_baggage("tenant", "acme"),
        )
        .await
}

#[track_caller]
fn ids(found: Result<Value>) -> Vec<String> {
    found
        .unwrap()
        .as_array()
        .unwrap()
        .iter()
        .map(|one| one["id"].as_str().unwrap().to_owned())
        .collect()
}

#[track_caller]
fn assert_fails(result: Result<impl Debug>, kind: ErrorKind, words: &str) -> toolwright::Error {
    let error = result.unwrap_err();
    assert!(
        error.kind() == kind && error.message().contains(words),
        "expected {kind:?} with {words:?}, got {error:?}"
    );
    error
}
