//! An entry of `vectorstores`.

use std::collections::BTreeMap;

use toolwright_plan::{Driver, ModelProvider, StoreProvider, Template, VectorStore};

use super::datasource::database_url;
use super::{ResourceEntries, documents};
use crate::input::tree::{Entry, Key, Node, Shape, Table};
use crate::input::web;
use crate::{Diagnostic, Files, Report};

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
    Key::optional(
        "url",
        Shape::Text,
        "The server, for `pgvector` and `chroma`.",
    ),
    Key::optional(
        "datasource",
        Shape::Text,
        "For `pgvector`, in place of `url`: the datasource whose connections and `settings` it uses.",
    ),
    Key::optional(
        "embedding",
        Shape::Text,
        "The name of an entry of `models`.",
    ),
    Key::optional(
        "documents",
        Shape::Texts,
        "For `memory`: JSON Lines files of `id`, `text` and `metadata`.",
    ),
    Key::optional(
        "options",
        Shape::Table(&[MMR, PGVECTOR, CHROMA]),
        "Settings of the provider's own.",
    ),
];

const MMR: &[Key] = &[
    Key::optional(
        "mmr_lambda",
        Shape::Text,
        "From 0 (diversity alone) to 1 (relevance alone); 0.5.",
    ),
    Key::optional(
        "mmr_candidates",
        Shape::Text,
        "How many of the nearest documents `mmr` chooses among.",
    ),
];

const PGVECTOR: &[Key] = &[
    Key::optional(
        "id_column",
        Shape::Text,
        "For `pgvector`: the column of the id.",
    ),
    Key::optional(
        "text_column",
        Shape::Text,
        "For `pgvector`: the column of the text.",
    ),
    Key::optional(
        "metadata_column",
        Shape::Text,
        "For `pgvector`: the column of the metadata.",
    ),
    Key::optional(
        "embedding_column",
        Shape::Text,
        "For `pgvector`: the column of the vector.",
    ),
];

const CHROMA: &[Key] = &[
    Key::optional("tenant", Shape::Text, "For `chroma`: the tenant."),
    Key::optional("database", Shape::Text, "For `chroma`: the database."),
    Key::optional(
        "token",
        Shape::Text,
        "For `chroma`: the credential, best written `${NAME}`.",
    ),
];

pub fn read(
    Entry { value, .. }: &Entry,
    resources: &ResourceEntries,
    files: &mut Files,
    report: &mut Report,
) -> Option<VectorStore> {
    let table = value.table("a vector store", &[KEYS], report)?;
    let mut embedding = table.text("embedding", report);
    // A plaita-ai file has no `models`. It only describes a store, which the application makes.
    let is_description =
        resources.models.is_empty() && !resources.is_open && table.get("documents").is_none();
    if let Some(name) = embedding.take_if(|_| is_description) {
        report.push(
            Diagnostic::warning(format!(
                "there is no `{name}` under `models`, so this store works only once it is registered"
            ))
            .at(name.span())
            .help("declare the model under `models`, or call `Registry::register_vectorstore`"),
        );
    } else if let Some(name) = &embedding {
        let model = resources.find(&resources.models, "models", name, report);
        if model.is_some_and(|model| {
            !matches!(model.provider, ModelProvider::Openai | ModelProvider::Local)
        }) {
            let fault = Diagnostic::error(format!("the provider of `{name}` is only for chat"))
                .at(name.span());
            report.push(fault.help("embeddings come from `provider: openai` or `local`"));
        }
    }
    let collection = table
        .text("collection", report)
        .map(|name| name.trim().to_owned());
    let provider = match table.keyword("provider", report).map(|word| word.value) {
        Some("pgvector") => StoreProvider::Pgvector,
        Some("chroma") => StoreProvider::Chroma,
        None if table.get("provider").is_some() => return None,
        _ => StoreProvider::Memory,
    };
    let options = table
        .get("options")
        .map(|node| read_options(node, provider, report))
        .unwrap_or_default();
    let url = table.text("url", report).and_then(|text| match provider {
        StoreProvider::Chroma => web::fixed_url(&text, report),
        StoreProvider::Pgvector => {
            let (url, driver) = database_url(&text, report)?;
            if let Some(driver) = driver.filter(|driver| *driver != Driver::Postgres) {
                report.error(
                    text.span(),
                    format!("`pgvector` needs PostgreSQL, but the URL is for {driver}"),
                );
            }
            Some(url)
        }
        StoreProvider::Memory => {
            let fault = Diagnostic::error("a `memory` store has no `url`").at(text.span());
            report.push(fault.help("set `provider` to `pgvector` or `chroma`"));
            None
        }
    });
    let datasource = read_datasource(&table, provider, resources, report);
    let documents = match table.key_span("documents") {
        Some(at) if provider != StoreProvider::Memory => {
            let fault = Diagnostic::error("only a `memory` store starts with `documents`").at(at);
            report.push(fault.help("add documents to a server's collection from code"));
            Vec::new()
        }
        _ => documents::read(&table.texts("documents", report), files, report),
    };
    let embedding = embedding.map(|name| name.to_string());
    Some(VectorStore {
        provider,
        collection,
        url,
        datasource,
        embedding,
        documents,
        options,
    })
}

fn read_datasource(
    table: &Table<'_>,
    provider: StoreProvider,
    resources: &ResourceEntries,
    report: &mut Report,
) -> Option<String> {
    let name = table.text("datasource", report)?;
    if provider != StoreProvider::Pgvector {
        let fault = Diagnostic::error("only a `pgvector` store has a `datasource`").at(name.span());
        report.push(fault.help("set `provider: pgvector`"));
        return None;
    }
    if let Some(url) = table.key_span("url") {
        let fault = Diagnostic::error("a store has `datasource` or `url`, not both");
        report.push(fault.at(url).also(name.span(), "the other one"));
    }
    let entry = resources.find(&resources.datasources, "datasources", &name, report);
    if let Some(driver) = entry.and_then(|entry| entry.driver)
        && driver != Driver::Postgres
    {
        report.error(
            name.span(),
            format!("`pgvector` needs PostgreSQL, but `{name}` is {driver}"),
        );
    }
    Some(name.to_string())
}

fn read_options(
    node: &Node,
    provider: StoreProvider,
    report: &mut Report,
) -> BTreeMap<String, Template> {
    let (what, own) = match provider {
        StoreProvider::Memory => ("a memory store's `options`", &[][..]),
        StoreProvider::Pgvector => ("a pgvector store's `options`", PGVECTOR),
        StoreProvider::Chroma => ("a chroma store's `options`", CHROMA),
    };
    let Some(table) = node.table(what, &[MMR, own], report) else {
        return BTreeMap::new();
    };
    // A variable's value is checked when it is read.
    let written = |key| {
        table
            .get(key)
            .filter(|node| node.as_text().is_some_and(|text| !text.contains("${")))
    };
    if let Some(node) = written("mmr_lambda")
        && !node
            .as_number()
            .and_then(|n| n.as_f64())
            .is_some_and(|n| (0.0..=1.0).contains(&n))
    {
        report.push(node.mismatch("mmr_lambda", "a number from 0 to 1"));
    }
    if let Some(node) = written("mmr_candidates")
        && !node
            .as_text()
            .is_some_and(|text| text.trim().parse::<usize>().is_ok_and(|n| n > 0))
    {
        report.push(node.mismatch("mmr_candidates", "a whole number, 1 or more"));
    }
    let given = MMR
        .iter()
        .chain(own)
        .filter_map(|key| table.get(key.name).and(table.entry(key.name)).cloned());
    super::settings(&given.collect::<Vec<_>>(), report)
        .into_iter()
        .collect()
}
