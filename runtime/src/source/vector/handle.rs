//! Finds a store by name, and holds every store to the filter, the order and the limits.

use std::sync::Arc;
use std::time::Duration;

use super::declared::Declared;
use super::index::StoreCall;
use super::{Document, Query, StoreFuture, VectorStore};
use crate::core::call::within;
use crate::core::resources::Resources;
use crate::value::{clipped, json_size, suggestion};
use crate::{Error, Match, Registry, Result, ToolContext};

pub(super) type Registered = Box<dyn VectorStore>;

impl Registry {
    /// Makes `store` the one that tools with `store: name` search, whatever resources.yaml says of it.
    pub fn register_vectorstore(&self, name: &str, store: impl VectorStore) {
        self.registered()
            .insert::<Registered>(name, Box::new(store));
    }

    /// The store of this name, to add documents to or to search: a registered one, else that of the
    /// last registered toolkit whose resources.yaml declares it. Nothing is connected to yet.
    ///
    /// A store whose datasource has a setting from the context needs [`vectorstore_for`](Self::vectorstore_for).
    pub fn vectorstore(&self, name: &str) -> Result<Arc<dyn VectorStore>> {
        self.vectorstore_for(name, &ToolContext::new())
    }

    /// The store of this name, for the caller that `cx` describes. A pgvector store then searches and
    /// writes under its datasource's `settings`, and so within that tenant's rows.
    pub fn vectorstore_for(&self, name: &str, cx: &ToolContext) -> Result<Arc<dyn VectorStore>> {
        let cx = cx.clone().with_registry(self);
        Ok(Arc::new(Handle::find(
            &cx,
            &self.bundles(),
            name,
            self.limits().sql_timeout,
        )?))
    }
}

/// The id of each document in the store `name` whose metadata has a string under `key`, with that string.
pub async fn stored_labels(
    name: &str,
    key: &str,
    cx: &ToolContext,
) -> Result<Vec<(String, String)>> {
    let registry = cx.registry();
    let handle = Handle::find(cx, &registry.bundles(), name, registry.limits().sql_timeout)?;
    let labels = match &handle.store {
        Store::Declared(store, call) => store.labels(key, call).await,
        Store::Registered(_) => Err(Error::invalid_arguments(
            "the application has registered it, and such a store cannot list its documents",
        )),
    };
    labels.map_err(|error| named(name, &error))
}

pub(super) struct Handle {
    name: String,
    store: Store,
    timeout: Duration,
    result_bytes: usize,
}

enum Store {
    Registered(Arc<Registered>),
    Declared(Arc<Declared>, StoreCall),
}

impl Handle {
    pub(super) fn find(
        cx: &ToolContext,
        bundles: &[Arc<Resources>],
        name: &str,
        timeout: Duration,
    ) -> Result<Self> {
        let registry = cx.registry();
        let declared = || {
            bundles
                .iter()
                .find(|bundle| bundle.plan.vectorstores.contains_key(name))
        };
        let store = if let Some(store) = registry.registered().get(name) {
            Store::Registered(store)
        } else if let Some(bundle) = declared() {
            let store = match bundle.opened.get(name) {
                Some(open) => open,
                None => {
                    let store =
                        Declared::open(name, bundle).map_err(|error| named(name, &error))?;
                    bundle.opened.get_or_insert_with(name, || store)
                }
            };
            Store::Declared(
                store,
                StoreCall {
                    resources: bundle.clone(),
                    cx: cx.clone(),
                    bypass_policies: false,
                    timeout,
                },
            )
        } else {
            let registered = registry.registered().names::<Registered>();
            let known = bundles
                .iter()
                .flat_map(|bundle| bundle.plan.vectorstores.keys())
                .chain(&registered);
            return Err(Error::unavailable(format_args!(
                "there is no vector store `{name}`{}; register a toolkit whose resources.yaml declares it, or \
                 call `Registry::register_vectorstore`",
                suggestion(name, known.map(String::as_str)).unwrap_or_default()
            )));
        };
        Ok(Self {
            name: name.to_owned(),
            store,
            timeout,
            result_bytes: registry.limits().result_bytes,
        })
    }

    /// For a tool that says `bypass_policies`.
    pub(super) fn bypass_policies(&mut self) {
        if let Store::Declared(_, call) = &mut self.store {
            call.bypass_policies = true;
        }
    }

    async fn checked_search(&self, query: Query) -> Result<Vec<Match>> {
        let (k, filter) = (query.k(), query.filter().clone());
        let mut found = match &self.store {
            Store::Registered(store) => within(Some(self.timeout), store.search(query)).await?,
            Store::Declared(store, call) => store.search(query, call).await?,
        };
        // Whatever the store made of the filter, another tenant's document goes no further.
        let given = found.len();
        found.retain(|one| filter.matches(&one.metadata));
        if found.len() < given {
            let dropped = given - found.len();
            tracing::warn!(
                "the vector store `{}` gave {dropped} matches whose metadata fails {filter:?}",
                self.name
            );
        }
        if found.iter().any(|one| !one.score.is_finite()) {
            return Err(Error::failed("it gave a score that is not a finite number"));
        }
        found.sort_by(|left, right| right.score.total_cmp(&left.score));
        found.truncate(k);
        let size = |one: &Match| {
            let metadata = one
                .metadata
                .iter()
                .map(|(key, value)| key.len() + json_size(value));
            one.id.len() + one.text.len() + metadata.sum::<usize>()
        };
        match self.result_bytes {
            limit if found.iter().map(size).sum::<usize>() <= limit => Ok(found),
            limit => Err(Error::failed(format_args!(
                "the matches are over the limit of {limit} bytes; ask for fewer"
            ))),
        }
    }

    async fn checked_add(&self, documents: Vec<Document>) -> Result<()> {
        let (store, call) = match &self.store {
            Store::Registered(store) => return store.add(documents).await,
            Store::Declared(store, call) => (store, call),
        };
        let mut ids = std::collections::HashSet::new();
        for Document { id, text, .. } in &documents {
            let fault = match () {
                () if id.is_empty() => "has an empty id",
                () if text.trim().is_empty() => "has no text",
                () if !ids.insert(id) => "is given twice",
                () => continue,
            };
            return Err(Error::invalid_arguments(format_args!(
                "the document `{}` {fault}",
                clipped(id)
            )));
        }
        store.add(documents, call).await
    }
}

impl VectorStore for Handle {
    fn search(&self, query: Query) -> StoreFuture<'_, Vec<Match>> {
        Box::pin(async {
            if query.text().trim().is_empty() {
                return Err(Error::invalid_arguments(
                    "`query` is empty; say what to search for",
                ));
            }
            self.checked_search(query)
                .await
                .map_err(|error| named(&self.name, &error))
        })
    }

    fn add(&self, documents: Vec<Document>) -> StoreFuture<'_, ()> {
        Box::pin(async {
            self.checked_add(documents)
                .await
                .map_err(|error| named(&self.name, &error))
        })
    }

    fn remove(&self, ids: Vec<String>) -> StoreFuture<'_, ()> {
        Box::pin(async {
            let removed = match &self.store {
                Store::Registered(store) => store.remove(ids).await,
                Store::Declared(store, call) => store.remove(ids, call).await,
            };
            removed.map_err(|error| named(&self.name, &error))
        })
    }
}

fn named(name: &str, error: &Error) -> Error {
    error.reworded(format_args!("vector store `{name}`: {}", error.message()))
}
