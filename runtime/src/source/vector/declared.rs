//! A store of resources.yaml: an embedding model in front of a provider's index.

use std::collections::{HashSet, VecDeque};
use std::time::Duration;

use tokio::sync::Mutex;
use toolwright_plan::{self as plan, StoreProvider, Template};

use super::chroma::Chroma;
use super::embedding::Embedder;
use super::index::{Entry, Index, Probe, StoreCall};
use super::label::{Label, require_model};
use super::memory::Memory;
use super::{Document, Query, SearchType, ranking};
use crate::core::call::within;
use crate::core::resources::Resources;
use crate::{Error, Match, Result};

/// The most documents, and roughly the most text, in one request for embeddings.
const BATCH: (usize, usize) = (32, 200_000);

pub(super) struct Declared {
    embedder: Embedder,
    /// The digest of the embedding model's name, as a [`Label`] has it.
    model: String,
    index: Box<dyn Index>,
    /// Those of `documents` that are not embedded yet.
    seed: Mutex<VecDeque<Document>>,
    mmr_lambda: f64,
    mmr_candidates: Option<usize>,
}

/// An entry of `vectorstores`, as a provider reads it.
pub(super) struct Settings<'a> {
    pub collection: &'a str,
    entry: &'a plan::VectorStore,
}

impl Settings<'_> {
    pub(super) fn url(&self) -> Result<&Template> {
        self.entry.url.as_ref().ok_or_else(|| waits("url"))
    }

    #[cfg(feature = "postgres")]
    pub(super) fn datasource(&self) -> Option<&str> {
        self.entry.datasource.as_deref()
    }

    pub(super) fn option(&self, key: &str) -> Result<Option<String>> {
        let value = self
            .entry
            .options
            .get(key)
            .map(Template::resolve)
            .transpose()?;
        Ok(value.filter(|value| !value.is_empty()))
    }

    fn number<T: std::str::FromStr>(
        &self,
        key: &str,
        fits: fn(&T) -> bool,
        rule: &str,
    ) -> Result<Option<T>> {
        let parse = |text: String| text.trim().parse().ok().filter(fits);
        let wrong = || Error::failed(format_args!("the option `{key}` must be {rule}"));
        self.option(key)?
            .map(|text| parse(text).ok_or_else(wrong))
            .transpose()
    }
}

fn waits(key: &str) -> Error {
    Error::unavailable(format_args!(
        "it has no `{key}` in resources.yaml, so it waits for `Registry::register_vectorstore`"
    ))
}

impl Declared {
    /// Reads the entry `name` and its variables. It connects to nothing.
    pub(super) fn open(name: &str, bundle: &Resources) -> Result<Self> {
        let resources = &bundle.plan;
        let entry = &resources.vectorstores[name];
        let settings = Settings {
            collection: entry.collection.as_deref().unwrap_or(name),
            entry,
        };
        let index: Box<dyn Index> = match entry.provider {
            StoreProvider::Memory => Box::new(Memory::default()),
            StoreProvider::Chroma => Box::new(Chroma::new(&settings)?),
            #[cfg(feature = "postgres")]
            StoreProvider::Pgvector => Box::new(super::pgvector::Pgvector::new(&settings)?),
            #[cfg(not(feature = "postgres"))]
            StoreProvider::Pgvector => {
                if entry.datasource.is_none() {
                    settings.url()?;
                }
                return Err(crate::core::call::feature_is_off("postgres"));
            }
        };
        let model = entry
            .embedding
            .as_ref()
            .and_then(|model| resources.models.get_key_value(model));
        let (model_name, model) = model.ok_or_else(|| waits("embedding"))?;
        let seed = entry.documents.iter().cloned();
        Ok(Self {
            embedder: Embedder::new(model_name, model)?,
            model: Label::digest(&model.model.resolve()?.into()),
            index,
            seed: Mutex::new(
                seed.map(|plan::StoredDocument { id, text, metadata }| Document {
                    id,
                    text,
                    metadata,
                })
                .collect(),
            ),
            mmr_lambda: settings
                .number(
                    "mmr_lambda",
                    |n| (0.0..=1.0).contains(n),
                    "a number from 0 to 1",
                )?
                .unwrap_or(0.5),
            mmr_candidates: settings.number(
                "mmr_candidates",
                |n| *n > 0,
                "a whole number above 0",
            )?,
        })
    }

    pub(super) async fn search(&self, query: Query, call: &StoreCall) -> Result<Vec<Match>> {
        self.index.admit(call, false)?;
        let timeout = call.timeout;
        let Some(filter) = query.filter().satisfiable().filter(|_| query.k() > 0) else {
            return Ok(Vec::new());
        };
        self.embedder.ready().await?;
        within(Some(timeout), async {
            self.plant_seed(call).await?;
            let vector = self
                .embedder
                .embed(vec![query.text().to_owned()], timeout)
                .await?
                .concat();
            let (k, is_mmr) = (query.k(), query.search_type() == SearchType::Mmr);
            let count = if is_mmr {
                self.mmr_candidates
                    .unwrap_or(k.saturating_mul(4).max(20))
                    .max(k)
            } else {
                k
            };
            let probe = Probe {
                vector: &vector,
                count,
                filter: &filter,
                with_vectors: is_mmr,
                call,
            };
            let mut candidates = self.index.nearest(probe).await?;
            for candidate in &candidates {
                require_model(&candidate.found, &self.model)?;
            }
            candidates.sort_by(|a, b| {
                b.found
                    .score
                    .total_cmp(&a.found.score)
                    .then_with(|| a.found.id.cmp(&b.found.id))
            });
            if is_mmr {
                let lambda = self.mmr_lambda;
                candidates =
                    super::off_executor(move || ranking::diverse(candidates, k, lambda)).await?;
            }
            Ok(candidates
                .into_iter()
                .map(|candidate| candidate.found)
                .collect())
        })
        .await
    }

    /// Stores nothing until every document is embedded.
    pub(super) async fn add(&self, documents: Vec<Document>, call: &StoreCall) -> Result<()> {
        self.index.admit(call, true)?;
        if documents.is_empty() {
            return Ok(());
        }
        self.embedder.ready().await?;
        self.plant_seed(call).await?;
        let (mut rest, mut entries) = (VecDeque::from(documents), Vec::new());
        while !rest.is_empty() {
            let vectors = self.embed_first(&rest, call.timeout).await?;
            entries.extend(
                rest.drain(..vectors.len())
                    .zip(vectors)
                    .map(|(document, vector)| Entry { document, vector }),
            );
        }
        if entries
            .iter()
            .any(|entry| entry.vector.len() != entries[0].vector.len())
        {
            return Err(Error::failed(
                "the embedding model gave vectors of different dimensions",
            ));
        }
        self.index.upsert(entries, call).await
    }

    pub(super) async fn labels(
        &self,
        key: &str,
        call: &StoreCall,
    ) -> Result<Vec<(String, String)>> {
        self.index.labels(key, call).await
    }

    pub(super) async fn remove(&self, ids: Vec<String>, call: &StoreCall) -> Result<()> {
        if ids.is_empty() {
            return Ok(());
        }
        // Held to the end, so that none of them is being embedded meanwhile.
        let mut seed = self.seed.lock().await;
        let unwanted: HashSet<_> = ids.iter().collect();
        seed.retain(|document| !unwanted.contains(&document.id));
        self.index.remove(&ids, call).await
    }

    /// Batch by batch, so that what a call got done before it timed out is kept for the next.
    async fn plant_seed(&self, call: &StoreCall) -> Result<()> {
        let mut seed = self.seed.lock().await;
        while !seed.is_empty() {
            let vectors = self.embed_first(&seed, call.timeout).await?;
            let count = vectors.len();
            let entries = seed
                .iter()
                .cloned()
                .zip(vectors)
                .map(|(document, vector)| Entry { document, vector });
            self.index.upsert(entries.collect(), call).await?;
            seed.drain(..count);
        }
        Ok(())
    }

    /// The vectors of the first batch of `documents`.
    async fn embed_first(
        &self,
        documents: &VecDeque<Document>,
        timeout: Duration,
    ) -> Result<Vec<Vec<f32>>> {
        let (mut texts, mut bytes) = (Vec::new(), 0);
        for document in documents.iter().take(BATCH.0) {
            bytes += document.text.len();
            if bytes > BATCH.1 && !texts.is_empty() {
                break;
            }
            texts.push(document.text.clone());
        }
        within(Some(timeout), self.embedder.embed(texts, timeout)).await
    }
}
