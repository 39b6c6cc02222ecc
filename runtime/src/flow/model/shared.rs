//! A handle to a model of any type, and models by name in a registry.

use std::fmt;
use std::sync::Arc;

use futures_util::Stream;
use futures_util::future::BoxFuture;
use futures_util::stream::BoxStream;
use toolwright_plan::ModelProvider;

use super::{ChatEvent, ChatModel, ChatReply, ChatRequest, OpenAiModel};
use crate::value::{clipped, suggestion};
use crate::{Error, Registry, Result};

/// A [`ChatModel`] of any type. Clones are cheap.
#[derive(Clone)]
pub struct SharedModel(Arc<dyn Erased>);

trait Erased: Send + Sync {
    fn boxed_chat<'a>(&'a self, request: &'a ChatRequest) -> BoxFuture<'a, Result<ChatReply>>;
    fn boxed_stream<'a>(&'a self, request: &'a ChatRequest) -> BoxStream<'a, Result<ChatEvent>>;
}

impl<M: ChatModel> Erased for M {
    fn boxed_chat<'a>(&'a self, request: &'a ChatRequest) -> BoxFuture<'a, Result<ChatReply>> {
        Box::pin(self.chat(request))
    }

    fn boxed_stream<'a>(&'a self, request: &'a ChatRequest) -> BoxStream<'a, Result<ChatEvent>> {
        Box::pin(self.stream(request))
    }
}

impl SharedModel {
    /// Wraps `model`.
    pub fn new(model: impl ChatModel) -> Self {
        Self(Arc::new(model))
    }
}

impl ChatModel for SharedModel {
    async fn chat(&self, request: &ChatRequest) -> Result<ChatReply> {
        self.0.boxed_chat(request).await
    }

    fn stream<'a>(&'a self, request: &'a ChatRequest) -> impl Stream<Item = Result<ChatEvent>> + Send {
        self.0.boxed_stream(request)
    }
}

impl fmt::Debug for SharedModel {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("SharedModel(..)")
    }
}

impl Registry {
    /// Adds a chat model. It goes before an entry of the same name under `models` in resources.yaml.
    pub fn register_model(&self, name: &str, model: impl ChatModel) {
        if self.registered().insert(name, SharedModel::new(model)) {
            tracing::warn!("the model `{name}` was already registered, and is replaced");
        }
    }

    /// The chat model of this name: a registered one, or else one that a registered toolkit's resources declare.
    pub fn model(&self, name: &str) -> Result<SharedModel> {
        if let Some(model) = self.registered().get::<SharedModel>(name) {
            return Ok(SharedModel::clone(&model));
        }
        if let Some(entry) = self.bundles().iter().find_map(|bundle| bundle.plan.models.get(name)) {
            return match entry.provider {
                ModelProvider::Openai => Ok(SharedModel::new(OpenAiModel::declared(name, entry))),
                ModelProvider::Local => Err(Error::invalid_arguments(format_args!(
                    "the model `{name}` cannot chat: `provider: local` only makes embeddings"
                ))),
            };
        }
        let names = self.model_names();
        let help = suggestion(name, names.iter().map(String::as_str)).unwrap_or_else(|| {
            "; declare it under `models` in resources.yaml, or call `Registry::register_model`".into()
        });
        Err(Error::not_found(format_args!("there is no chat model `{}`{help}", clipped(name))))
    }

    pub(crate) fn model_names(&self) -> Vec<String> {
        let mut names = self.registered().names::<SharedModel>();
        names.extend(self.bundles().iter().flat_map(|bundle| bundle.plan.chat_models()));
        names.sort();
        names.dedup();
        names
    }
}
