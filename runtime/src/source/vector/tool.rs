//! Runs a `vector` tool.

use std::sync::OnceLock;

use futures_util::future::BoxFuture;
use toolwright_plan::{self as plan, JsonTemplate, Vector};

use super::handle::{Handle, Registered};
use super::{Query, SearchType, VectorStore};
use crate::client::Secrets;
use crate::core::call::{Invocation, PlannedSource, prepare_once, require_success};
use crate::core::resources::Resources;
use crate::source::arguments::{Arguments, read_env};
use crate::value::Datum;
use crate::{Match, Registry, Result};

/// The filter with its variables read, and their values.
type Prepared = (Vec<(String, JsonTemplate)>, Secrets);

/// A `vector` tool.
pub(crate) struct VectorSource {
    vector: Vector,
    prepared: OnceLock<Prepared>,
}

impl VectorSource {
    pub fn new(vector: Vector) -> Self {
        Self {
            vector,
            prepared: OnceLock::new(),
        }
    }
}

impl PlannedSource for VectorSource {
    fn run<'a>(&'a self, call: Invocation<'a>) -> BoxFuture<'a, Result<Datum>> {
        Box::pin(async move {
            let output = call.tool.0.output.as_ref();
            let matches = search(self, call).await?;
            if let (Some(success), Some(output)) = (&self.vector.success, output) {
                require_success(Some(success), &matches.clone().into_json(output), output)?;
            }
            Ok(matches)
        })
    }

    fn is_closed_world(&self) -> bool {
        true
    }

    fn missing_feature(&self, resources: &Resources, registry: &Registry) -> Option<&'static str> {
        let name = &self.vector.store;
        if registry.registered().get::<Registered>(name).is_some() {
            return None;
        }
        let store = resources.plan.vectorstores.get(name)?;
        let model = resources.plan.models.get(store.embedding.as_ref()?)?;
        if model.provider == plan::ModelProvider::Local && !cfg!(feature = "local-embeddings") {
            return Some("local-embeddings");
        }
        let is_on_postgres = store.provider == plan::StoreProvider::Pgvector;
        (is_on_postgres && !cfg!(feature = "postgres")).then_some("postgres")
    }
}

/// The time limit starts once a local model is loaded.
async fn search(source: &VectorSource, call: Invocation<'_>) -> Result<Datum> {
    let vector = &source.vector;
    let (filter, secrets) = prepare_once(&source.prepared, || {
        let mut secrets = Secrets::default();
        let filter = vector
            .filter
            .iter()
            .map(|(key, value)| Ok((key.clone(), read_env(value, &mut secrets)?)));
        Ok((filter.collect::<Result<_>>()?, secrets))
    })?;
    let arguments = Arguments::of(&call);
    let k = arguments
        .json(1)
        .as_u64()
        .and_then(|k| usize::try_from(k).ok())
        .unwrap_or(usize::MAX);
    let mut query =
        Query::new(arguments.text(0))
            .with_k(k)
            .with_search_type(match vector.search_type {
                plan::SearchType::Similarity => SearchType::Similarity,
                plan::SearchType::Mmr => SearchType::Mmr,
            });
    for (key, value) in filter {
        if let Some(value) = arguments.tree(value) {
            query = query.with_filter(key, value.to_value());
        }
    }

    let mut store = Handle::find(
        call.cx,
        std::slice::from_ref(call.resources),
        &vector.store,
        call.timeout,
    )?;
    if vector.bypass_policies {
        store.bypass_policies();
    }
    let found = store.search(query).await.map_err(|error| {
        let mut secrets = secrets.clone();
        arguments.hide(&mut secrets);
        secrets.blank_error(&error)
    })?;
    let record = |Match {
                      id,
                      text,
                      score,
                      metadata,
                  }| {
        Datum::Record(vec![
            Datum::Text(id),
            Datum::Text(text),
            Datum::Float(score),
            Datum::json(metadata.into()),
        ])
    };
    Ok(Datum::List(found.into_iter().map(record).collect()))
}
