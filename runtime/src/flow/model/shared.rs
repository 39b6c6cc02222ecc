//! A handle to a model of any type, and models by name in a registry.

use std::any::Any;
use std::fmt;
use std::sync::Arc;

use futures_util::future::BoxFuture;
use futures_util::stream::BoxStream;
use futures_util::{Stream, StreamExt};
use toolwright_plan::{Model, ModelProvider};

use super::{ChatEvent, ChatModel, ChatReply, ChatRequest, OpenAiModel};
use crate::trace::{Operation, Sort, Span};
use crate::value::{clipped, suggestion};
use crate::{Error, Registry, Result};

/// A [`ChatModel`] of any type. Clones are cheap.
#[derive(Clone)]
pub struct SharedModel(Arc<Known<dyn Erased>>);

struct Known<M: ?Sized> {
    identity: Option<Identity>,
    model: M,
}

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
        let any: &dyn Any = &model;
        if let Some(shared) = any.downcast_ref::<Self>() {
            return shared.clone();
        }
        let identity = any.downcast_ref::<OpenAiModel>().map(OpenAiModel::identity);
        Self(Arc::new(Known { identity, model }))
    }

    /// An entry of `models` in resources.yaml.
    pub(crate) fn declared(name: &str, entry: &Model) -> Result<Self> {
        match entry.provider {
            ModelProvider::Openai => Ok(Self::new(OpenAiModel::declared(name, entry))),
            ModelProvider::Local => Err(Error::invalid_arguments(format_args!(
                "the model `{name}` cannot chat: `provider: local` only makes embeddings"
            ))),
            #[cfg(feature = "providers")]
            _ => {
                let model = super::provider::ProviderModel {
                    label: name.to_owned(),
                    entry: entry.clone(),
                };
                Ok(Self(Arc::new(Known {
                    identity: Some(model.identity()),
                    model,
                })))
            }
            #[cfg(not(feature = "providers"))]
            _ => Err(Error::failed(format_args!(
                "the model `{name}` needs toolwright's feature `providers`"
            ))),
        }
    }

    fn span(&self) -> Span {
        Span::start(|| {
            let operation = match &self.0.identity {
                Some(Identity { provider, model }) => {
                    Operation::new(Sort::ModelCall, format!("chat {model}"))
                        .with("gen_ai.provider.name", *provider)
                        .with("gen_ai.request.model", model)
                }
                None => Operation::new(Sort::ModelCall, "chat"),
            };
            operation.with("gen_ai.operation.name", "chat")
        })
    }
}

/// What a span calls a model.
pub(super) struct Identity {
    pub provider: &'static str,
    pub model: String,
}

fn end(span: &mut Span, reply: Result<&ChatReply, &Error>) {
    if let Some(usage) = reply.ok().and_then(ChatReply::usage) {
        span.set_tokens(usage.input_tokens(), usage.output_tokens());
    }
    span.end(reply.err().map(|error| error.kind().as_str()));
}

impl ChatModel for SharedModel {
    async fn chat(&self, request: &ChatRequest) -> Result<ChatReply> {
        let mut span = self.span();
        let reply = span.around(self.0.model.boxed_chat(request)).await;
        end(&mut span, reply.as_ref());
        reply
    }

    fn stream<'a>(
        &'a self,
        request: &'a ChatRequest,
    ) -> impl Stream<Item = Result<ChatEvent>> + Send {
        let mut span = self.span();
        self.0
            .model
            .boxed_stream(request)
            .inspect(move |event| match event {
                Ok(ChatEvent::Done(reply)) => end(&mut span, Ok(reply)),
                Err(error) => end(&mut span, Err(error)),
                Ok(_) => {}
            })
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
        if let Some(entry) = self
            .bundles()
            .iter()
            .find_map(|bundle| bundle.plan.models.get(name))
        {
            return SharedModel::declared(name, entry);
        }
        let names = self.model_names();
        let help = suggestion(name, names.iter().map(String::as_str)).unwrap_or_else(|| {
            "; declare it under `models` in resources.yaml, or call `Registry::register_model`"
                .into()
        });
        Err(Error::not_found(format_args!(
            "there is no chat model `{}`{help}",
            clipped(name)
        )))
    }

    pub(crate) fn model_names(&self) -> Vec<String> {
        let mut names = self.registered().names::<SharedModel>();
        names.extend(
            self.bundles()
                .iter()
                .flat_map(|bundle| bundle.plan.chat_models()),
        );
        names.sort();
        names.dedup();
        names
    }
}
