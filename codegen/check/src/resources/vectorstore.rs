//! An entry of `vectorstores`.

use toolwright_plan::{Driver, StoreProvider, VectorStore};

use super::datasource::database_url;
use super::{ResourceEntries, documents};
use crate::tree::{Entry, Key, Shape};
use crate::{Diagnostic, Files, Report, web};

pub const KEYS: &[Key] = &[
    Key::optional(
        "provider",
        Shape::Keyword(&["memory", "pgvector", "chroma"]),
        "What keeps the vectors; `memory`.",
    ),
    Key::optional(
        "collection",
        Shape::Text,
        "The collection or table; the store's own name unless it is given.",
    ),
    Key::optional("url", Shape::Text, "The server, for `pgvector` and `chroma`."),
    Key::optional("embedding", Shape::Text, "The name of an entry of `models`."),
    Key::optional(
        "documents",
        Shape::Texts,
        "For `memory`: JSON Lines files of `id`, `text` and `metadata`.",
    ),
    Key::optional("options", Shape::Map(&Shape::Text), "Settings of the provider's own."),
];

pub fn read(
    Entry { value, .. }: &Entry,
    resources: &ResourceEntries,
    files: &mut Files,
    report: &mut Report,
) -> Option<VectorStore> {
    let table = value.table("a vector store", &[KEYS], report)?;
    let embedding = table.text("embedding", report);
    if let Some(name) = &embedding {
        resources.find(&resources.models, "models", name, report);
    }
    let collection = table.text("collection", report).map(|name| name.trim().to_owned());
    let options = super::settings(table.entries("options", report), report).into_iter().collect();
    let provider = match table.keyword("provider", report).map(|word| word.value) {
        Some("pgvector") => StoreProvider::Pgvector,
        Some("chroma") => StoreProvider::Chroma,
        None if table.get("provider").is_some() => return None,
        _ => StoreProvider::Memory,
    };
    let url = table.text("url", report).and_then(|text| match provider {
        StoreProvider::Chroma => web::fixed_url(&text, report),
        StoreProvider::Pgvector => {
            let (url, driver) = database_url(&text, report)?;
            if let Some(driver) = driver.filter(|driver| *driver != Driver::Postgres) {
                report
                    .error(text.span(), format!("`pgvector` needs PostgreSQL, but the URL is for {driver}"));
            }
            Some(url)
        }
        StoreProvider::Memory => {
            let fault = Diagnostic::error("a `memory` store has no `url`").at(text.span());
            report.push(fault.help("set `provider` to `pgvector` or `chroma`"));
            None
        }
    });
    let documents = match table.key_span("documents") {
        Some(at) if provider != StoreProvider::Memory => {
            let fault = Diagnostic::error("only a `memory` store starts with `documents`").at(at);
            report.push(fault.help("add documents to a server's collection from code"));
            Vec::new()
        }
        _ => documents::read(&table.texts("documents", report), files, report),
    };
    let embedding = embedding.map(|name| name.to_string());
    Some(VectorStore { provider, collection, url, embedding, documents, options })
}
