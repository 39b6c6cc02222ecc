//! The `chroma` provider, over Chroma's v2 HTTP API.

use std::collections::{HashMap, HashSet};

use reqwest::header::{AUTHORIZATION, HeaderName};
use serde::Deserialize;
use serde::de::{DeserializeOwned, IgnoredAny};
use serde_json::{Map, Value, json};

use super::declared::Settings;
use super::endpoint::Endpoint;
use super::index::{
    Candidate, Entry, Index, Probe, StoreCall, missing_collection, wrong_dimension,
};
use super::ranking::cosine;
use super::{Document, Filter, StoreFuture};
use crate::core::call::within;
use crate::value::clipped;
use crate::{Error, ErrorKind, Result};

/// Under the 300 records that Chroma Cloud takes in one write.
const WRITE_BATCH: usize = 250;

pub(super) struct Chroma {
    endpoint: Endpoint,
    tenant: String,
    database: String,
    collection: String,
}

#[derive(Deserialize)]
struct Collection {
    id: String,
    /// Unknown until it has a vector.
    dimension: Option<usize>,
    #[serde(default)]
    configuration_json: Value,
    #[serde(default)]
    metadata: Value,
}

type Metadata = Option<Map<String, Value>>;

/// One list for each query vector.
#[derive(Deserialize)]
struct Found {
    ids: [Vec<String>; 1],
    documents: [Vec<Option<String>>; 1],
    metadatas: [Vec<Metadata>; 1],
    embeddings: [Vec<Vec<f32>>; 1],
}

#[derive(Deserialize)]
struct Records {
    ids: Vec<String>,
    documents: Vec<Option<String>>,
    metadatas: Vec<Metadata>,
    embeddings: Vec<Vec<f32>>,
}

impl Records {
    fn candidates(self, query: &[f32]) -> impl Iterator<Item = Candidate> {
        let rows = self
            .ids
            .into_iter()
            .zip(self.documents)
            .zip(self.metadatas)
            .zip(self.embeddings);
        rows.map(|(((id, text), metadata), vector)| {
            let document = Document {
                id,
                text: text.unwrap_or_default(),
                metadata: metadata.unwrap_or_default(),
            };
            Candidate {
                found: document.into_match(cosine(query, &vector)),
                vector,
            }
        })
    }
}

#[derive(Deserialize)]
struct Existing {
    ids: Vec<String>,
    metadatas: Vec<Metadata>,
}

impl Chroma {
    pub(super) fn new(settings: &Settings<'_>) -> Result<Self> {
        let mut endpoint = Endpoint::new("Chroma", settings.url()?)?;
        if let Some(token) = settings.option("token")? {
            // Chroma Cloud reads the first, and a proxy before one's own server the second.
            endpoint.authorize(HeaderName::from_static("x-chroma-token"), &token)?;
            endpoint.authorize(AUTHORIZATION, &format!("Bearer {token}"))?;
        }
        Ok(Self {
            endpoint,
            tenant: settings
                .option("tenant")?
                .unwrap_or_else(|| "default_tenant".to_owned()),
            database: settings
                .option("database")?
                .unwrap_or_else(|| "default_database".to_owned()),
            collection: settings.collection.to_owned(),
        })
    }

    async fn exchange<T: DeserializeOwned>(&self, path: &[&str], body: Option<Value>) -> Result<T> {
        let collections = [
            "api",
            "v2",
            "tenants",
            &self.tenant,
            "databases",
            &self.database,
            "collections",
        ];
        self.endpoint
            .exchange(&[&collections, path].concat(), body.as_ref())
            .await
    }

    /// Looked up each time, since a collection that is made anew has another id.
    async fn existing(&self) -> Result<Collection> {
        self.exchange(&[&self.collection], None)
            .await
            .map_err(|error| match error.kind() {
                ErrorKind::NotFound => missing_collection(format_args!(
                    "there is no collection `{}` ({error})",
                    self.collection
                )),
                _ => error,
            })
    }

    async fn write(&self, id: &str, entries: &[Entry]) -> Result<()> {
        let ids: Vec<_> = entries.iter().map(|entry| &entry.document.id).collect();
        let existing: Existing = self
            .exchange(
                &[id, "get"],
                Some(json!({"ids": ids, "include": ["metadatas"]})),
            )
            .await?;
        let existing: HashMap<_, _> = existing
            .ids
            .iter()
            .zip(existing.metadatas.iter().map(Option::as_ref))
            .collect();
        let metadatas = entries.iter().map(|Entry { document, .. }| {
            // Chroma merges metadata, so an old key would live on unless it is set to null.
            let old = existing
                .get(&document.id)
                .copied()
                .flatten()
                .into_iter()
                .flat_map(Map::keys);
            let merged: Map<_, _> = old
                .map(|key| (key.clone(), Value::Null))
                .chain(document.metadata.clone())
                .collect();
            (!merged.is_empty()).then_some(merged)
        });
        let body = json!({
            "ids": ids,
            "documents": entries.iter().map(|entry| &entry.document.text).collect::<Vec<_>>(),
            "embeddings": entries.iter().map(|entry| &entry.vector).collect::<Vec<_>>(),
            "metadatas": metadatas.collect::<Vec<_>>(),
        });
        self.exchange(&[id, "upsert"], Some(body))
            .await
            .map(|IgnoredAny| ())
    }
}

impl Collection {
    /// Chroma picks the nearest by the collection's own distance, which agrees with the cosine only at length 1.
    fn require_cosine_order<'v>(
        &self,
        name: &str,
        mut vectors: impl Iterator<Item = &'v [f32]>,
    ) -> Result<()> {
        let index = &self.configuration_json;
        let spaces = [
            &index["hnsw"]["space"],
            &index["spann"]["space"],
            &self.metadata["hnsw:space"],
        ];
        let is_unit = |vector: &[f32]| {
            (vector.iter().map(|part| part * part).sum::<f32>() - 1.0).abs() < 0.01
        };
        match spaces.into_iter().find_map(Value::as_str) {
            Some(space) if space != "cosine" && !vectors.all(is_unit) => {
                Err(Error::failed(format_args!(
                    "the collection `{name}` has the space `{}`, which ranks by cosine only if all vectors have \
                 length 1, and these do not; use a collection with the space `cosine`",
                    clipped(space)
                )))
            }
            _ => Ok(()),
        }
    }

    fn require_dimension(&self, given: usize) -> Result<()> {
        self.dimension
            .filter(|stored| *stored != given)
            .map_or(Ok(()), |stored| Err(wrong_dimension(stored, given)))
    }
}

impl Index for Chroma {
    fn nearest<'a>(&'a self, probe: Probe<'a>) -> StoreFuture<'a, Vec<Candidate>> {
        Box::pin(async move {
            let collection = self.existing().await?;
            collection.require_dimension(probe.vector.len())?;
            let (count, condition) = (probe.count.min(i32::MAX as usize), condition(probe.filter));
            // The distance depends on how the collection was made, so the score is worked out here.
            let include = ["documents", "metadatas", "embeddings"];
            let body = json!({"query_embeddings": [probe.vector], "n_results": count, "where": condition, "include": include});
            let Found {
                ids: [ids],
                documents: [documents],
                metadatas: [metadatas],
                embeddings: [embeddings],
            } = self
                .exchange(&[&collection.id, "query"], Some(body))
                .await?;
            let nearest = Records {
                ids,
                documents,
                metadatas,
                embeddings,
            };
            let mut candidates: Vec<_> = nearest.candidates(probe.vector).collect();
            // Chroma's index is approximate, and can miss even the one document that passes a filter.
            if candidates.len() < count {
                let body = json!({"limit": count, "where": condition, "include": include});
                let passing: Records = self.exchange(&[&collection.id, "get"], Some(body)).await?;
                let known: HashSet<_> = candidates
                    .iter()
                    .map(|candidate| candidate.found.id.clone())
                    .collect();
                candidates.extend(
                    passing
                        .candidates(probe.vector)
                        .filter(|more| !known.contains(&more.found.id)),
                );
                candidates.truncate(count);
            }
            let compared = candidates
                .iter()
                .map(|candidate| &candidate.vector[..])
                .chain([probe.vector]);
            collection.require_cosine_order(&self.collection, compared)?;
            Ok(candidates)
        })
    }

    fn upsert<'a>(&'a self, entries: Vec<Entry>, call: &'a StoreCall) -> StoreFuture<'a, ()> {
        Box::pin(async move {
            entries
                .iter()
                .try_for_each(|entry| require_flat(&entry.document))?;
            let wanted = json!({"name": self.collection, "get_or_create": true, "configuration": {"hnsw": {"space": "cosine"}}});
            let collection: Collection =
                within(Some(call.timeout), self.exchange(&[], Some(wanted))).await?;
            collection.require_dimension(entries[0].vector.len())?;
            collection.require_cosine_order(
                &self.collection,
                entries.iter().map(|entry| &entry.vector[..]),
            )?;
            for batch in entries.chunks(WRITE_BATCH) {
                within(Some(call.timeout), self.write(&collection.id, batch)).await?;
            }
            Ok(())
        })
    }

    fn labels<'a>(
        &'a self,
        key: &'a str,
        call: &'a StoreCall,
    ) -> StoreFuture<'a, Vec<(String, String)>> {
        Box::pin(async move {
            let found = within(Some(call.timeout), self.exchange(&[&self.collection], None)).await;
            let collection: Collection = match found {
                Err(error) if error.kind() == ErrorKind::NotFound => return Ok(Vec::new()),
                found => found?,
            };
            let (mut labels, mut offset) = (Vec::new(), 0);
            loop {
                let body =
                    json!({"limit": WRITE_BATCH, "offset": offset, "include": ["metadatas"]});
                let page: Existing = within(
                    Some(call.timeout),
                    self.exchange(&[&collection.id, "get"], Some(body)),
                )
                .await?;
                if page.ids.is_empty() {
                    return Ok(labels);
                }
                offset += page.ids.len();
                for (id, metadata) in page.ids.into_iter().zip(page.metadatas) {
                    if let Some(Value::String(label)) = metadata.and_then(|mut all| all.remove(key))
                    {
                        labels.push((id, label));
                    }
                }
            }
        })
    }

    fn remove<'a>(&'a self, ids: &'a [String], call: &'a StoreCall) -> StoreFuture<'a, ()> {
        Box::pin(async move {
            let collection = within(Some(call.timeout), self.existing()).await?;
            for batch in ids.chunks(WRITE_BATCH) {
                let body = Some(json!({"ids": batch}));
                let IgnoredAny = within(
                    Some(call.timeout),
                    self.exchange(&[&collection.id, "delete"], body),
                )
                .await?;
            }
            Ok(())
        })
    }
}

/// Checked before the first batch is written, so that a refusal leaves nothing half done.
fn require_flat(document: &Document) -> Result<()> {
    let is_flat = |value: &Value| match value {
        Value::Object(_) => false,
        Value::Array(items) => {
            let all = |test: fn(&Value) -> bool| items.iter().all(test);
            !items.is_empty()
                && (all(Value::is_string) || all(Value::is_number) || all(Value::is_boolean))
        }
        _ => true,
    };
    document.metadata.iter().find(|(_, value)| !is_flat(value)).map_or(Ok(()), |(key, _)| {
        Err(Error::invalid_arguments(format_args!(
            "Chroma cannot keep the metadata `{}` of `{}`: it takes a string, a number, a boolean, or a list of one of these",
            clipped(key),
            clipped(&document.id)
        )))
    })
}

/// Chroma takes one key in an object, at least two operands in `$and` and `$or`, and one type in `$in`.
fn condition(filter: &Filter) -> Value {
    let join = |operator: &str, mut operands: Vec<Value>| match operands.len() {
        0 | 1 => operands.pop().unwrap_or_default(),
        _ => json!({operator: operands}),
    };
    let one_of = |(key, allowed): (&str, &[Value])| {
        let types: [fn(&Value) -> bool; 4] =
            [Value::is_string, Value::is_boolean, Value::is_f64, |n| {
                n.is_i64() || n.is_u64()
            }];
        let groups = types.iter().map(|is_type| {
            allowed
                .iter()
                .filter(|one| is_type(one))
                .collect::<Vec<_>>()
        });
        join(
            "$or",
            groups
                .filter(|group| !group.is_empty())
                .map(|group| json!({key: {"$in": group}}))
                .collect(),
        )
    };
    join("$and", filter.equalities().map(one_of).collect())
}
