//! Tools that an OpenAPI document describes.

mod both_ways;
mod documents;
mod encodings;
mod errors;
mod mistakes;
mod only;
mod real;
mod replies;
mod requests;
mod security;
mod servers;
mod sizes;
mod typed;

use toolwright::{Loader, Registry};
use toolwright_tests::folder::Folder;

const DOCUMENT: &str = include_str!("../../../fixtures/api/openapi.yaml");

/// A folder with `document`, its API `api` with these further keys, and the tool `t` with those.
pub(crate) fn project(document: &str, api: &str, tool: &str) -> Folder {
    Folder::with(&[
        ("openapi.yaml", document),
        (
            "resources.yaml",
            &format!("apis:\n  api: {{openapi: openapi.yaml, {api}}}\n"),
        ),
        (
            "tools.yaml",
            &format!("tools:\n  - {{type: http, name: t, api: api, {tool}}}\n"),
        ),
    ])
}

pub(crate) fn loaded(folder: &Folder) -> Registry {
    let registry = Registry::new();
    registry.register(
        Loader::new()
            .tools(folder.path("tools.yaml"))
            .load()
            .unwrap(),
    );
    registry
}

/// The tool `t` of the usual document, on the server at `url`.
fn tracker(url: &str, tool: &str) -> Registry {
    loaded(&project(DOCUMENT, &format!("url: '{url}'"), tool))
}

/// A document of this version whose one operation, `POST /x`, has these keys.
fn one_operation(version: &str, keys: &str, schemas: &str) -> String {
    format!(
        "openapi: {version}\npaths:\n  /x:\n    post: {{operationId: x, {keys}}}\ncomponents: {{schemas: {{{schemas}}}}}\n"
    )
}

/// The keys of an operation that answers with `schema`.
fn answering(schema: &str) -> String {
    format!("responses: {{200: {{content: {{application/json: {{schema: {schema}}}}}}}}}")
}
