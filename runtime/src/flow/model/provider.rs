//! The entries of `models` for other APIs than Chat Completions. rig speaks those, over our own client.

use std::pin::pin;

use bytes::Bytes;
use futures_util::{Stream, StreamExt, TryStreamExt, stream};
use rig_core::DynModel;
use rig_core::completion::CompletionRequest;
use rig_core::http_client::{
    self, HttpClientExt, LazyBody, MultipartForm, Request, Response, StreamingResponse,
};
use rig_core::operation::Completion;
use rig_core::providers::anthropic::AnthropicConfig;
use rig_core::providers::anthropic::completion::CacheTtl;
use rig_core::providers::anthropic::wire::Messages;
use rig_core::providers::gemini::GeminiConfig;
use rig_core::providers::openai::OpenAIConfig;
use serde_json::{Map, Value};
use toolwright_plan::{Model, ModelProvider, Template};
use url::Url;

use super::endpoint::Base;
use super::shared::Identity;
use super::transport::{self, MAX_BYTES, RETRIES, TIMEOUT};
use super::{ChatEvent, ChatModel, ChatReply, ChatRequest, rig};
use crate::client::{Peer, Retries};
use crate::{Error, ErrorKind, Result};

/// Anthropic needs `max_tokens`. This is it for a model that rig does not know.
const MAX_TOKENS: u64 = 8192;

/// Its variables are read at each request.
pub(super) struct ProviderModel {
    pub label: String,
    pub entry: Model,
}

impl ProviderModel {
    /// The provider's name in telemetry, and its server.
    fn provider(&self) -> (&'static str, Template) {
        let (name, url) = match self.entry.provider {
            ModelProvider::Anthropic => ("anthropic", "https://api.anthropic.com"),
            ModelProvider::Gemini => ("gcp.gemini", "https://generativelanguage.googleapis.com"),
            _ => ("openai", "https://api.openai.com/v1"),
        };
        (
            name,
            self.entry
                .base_url
                .clone()
                .unwrap_or_else(|| Template::text(url)),
        )
    }

    pub fn identity(&self) -> Identity {
        Identity {
            provider: self.provider().0,
            model: self.entry.model.resolve().unwrap_or_default(),
        }
    }

    fn prepare(
        &self,
        request: &ChatRequest,
        peer: &Peer,
    ) -> Result<(DynModel<Completion>, CompletionRequest)> {
        let key = self
            .entry
            .api_key
            .as_ref()
            .map(Template::resolve)
            .transpose()?
            .unwrap_or_default();
        let (key, name) = (key.trim().to_owned(), self.entry.model.resolve()?);
        let base = Base::parse(&self.provider().1.resolve()?, peer)?;
        let client = |url| Client {
            peer: peer.clone(),
            url,
            gemini_key: None,
        };
        let mut options = self.entry.options.clone();
        let model = match self.entry.provider {
            ModelProvider::Anthropic => {
                let client = client(base.anthropic());
                let mut model = AnthropicConfig::new(key).connect(client).completion(name);
                model.wire.default_max_tokens.get_or_insert(MAX_TOKENS);
                model.wire = with_caching(model.wire, request, &mut options);
                model.erase()
            }
            ModelProvider::Gemini => {
                let name = name.trim_start_matches("models/");
                let client = Client {
                    gemini_key: Some(key),
                    ..client(base.gemini(name))
                };
                GeminiConfig::new(String::new())
                    .connect(client)
                    .completion(name)
                    .erase()
            }
            _ => OpenAIConfig::new(key)
                .connect(client(base.openai("/responses")))
                .responses(name)
                .erase(),
        };
        let mut request = rig::converted(request)?;
        request.additional_params = Some(options).filter(|all| !all.is_empty()).map(Into::into);
        Ok((model, request))
    }
}

/// Marks what Anthropic is to cache. Writing to its cache costs extra, so that is only what will be sent again.
fn with_caching(
    wire: Messages,
    request: &ChatRequest,
    options: &mut Map<String, Value>,
) -> Messages {
    match options.get("cache_control") {
        // This is for a compatible server that refuses the marks.
        Some(Value::Null) => {
            options.shift_remove("cache_control");
            wire
        }
        // With no tools there is no next step, so only the system message is likely to come again.
        None if request.tools().is_empty() => {
            wire.with_static_prefix_cache_ttl(CacheTtl::FiveMinutes)
        }
        // The tools, the system message and the conversation, for as long as the option says.
        _ => wire.with_prompt_caching(),
    }
}

impl ChatModel for ProviderModel {
    /// By a stream, since Anthropic's long replies come no other way.
    async fn chat(&self, request: &ChatRequest) -> Result<ChatReply> {
        let mut events = pin!(self.stream(request));
        while let Some(event) = events.try_next().await? {
            if let ChatEvent::Done(reply) = event {
                return Ok(reply);
            }
        }
        Err(Error::failed(
            "the model's stream ended before its reply did",
        ))
    }

    fn stream<'a>(
        &'a self,
        request: &'a ChatRequest,
    ) -> impl Stream<Item = Result<ChatEvent>> + Send {
        let peer = transport::peer(&self.label, &self.provider().1, self.entry.api_key.as_ref());
        // rig's errors quote the server, which may quote the key.
        rig::events(self.prepare(request, &peer))
            .map_err(move |error| error.reworded(peer.excerpt(error.message())))
    }
}

#[derive(Clone)]
struct Client {
    peer: Peer,
    /// It stands in for rig's, which can have neither a query nor another version of Gemini's API.
    url: Url,
    /// rig would put it in the URL, which proxies log. Google's own SDK sends a header.
    gemini_key: Option<String>,
}

impl Client {
    async fn open(self, request: Request<Bytes>) -> Result<StreamingResponse> {
        let Self {
            peer,
            url,
            gemini_key,
        } = self;
        let (mut head, body) = request.into_parts();
        if let Some(key) = gemini_key {
            let unfit = |_| {
                peer.error(
                    ErrorKind::Failed,
                    "has an `api_key` that a header cannot hold",
                )
            };
            head.headers
                .insert("x-goog-api-key", key.parse().map_err(unfit)?);
        }
        let sent = transport::post(
            &peer,
            url,
            head.headers,
            body,
            Retries::of_models(RETRIES, TIMEOUT),
        );
        let response = transport::in_time(&peer, TIMEOUT, sent).await?;
        let headers = response.headers().clone();
        let chunks = transport::chunks(response, peer.clone(), MAX_BYTES).boxed();
        let timed = stream::try_unfold((chunks, peer), async |(mut chunks, peer)| {
            let chunk = transport::in_time(&peer, TIMEOUT, chunks.try_next()).await?;
            Ok::<_, Error>(chunk.map(|chunk| (chunk, (chunks, peer))))
        });
        let mut response =
            StreamingResponse::new(Box::pin(timed.map_err(http_client::Error::instance)));
        *response.headers_mut() = headers;
        Ok(response)
    }
}

fn only_streams<T>() -> std::future::Ready<http_client::Result<T>> {
    std::future::ready(Err(http_client::Error::instance(Error::failed(
        "a chat model is only asked for streams",
    ))))
}

impl HttpClientExt for Client {
    fn send<T, U>(
        &self,
        _: Request<T>,
    ) -> impl Future<Output = http_client::Result<Response<LazyBody<U>>>> + Send + 'static
    where
        T: Into<Bytes> + Send,
        U: From<Bytes> + Send + 'static,
    {
        only_streams()
    }

    fn send_multipart<U: From<Bytes> + Send + 'static>(
        &self,
        _: Request<MultipartForm>,
    ) -> impl Future<Output = http_client::Result<Response<LazyBody<U>>>> + Send + 'static {
        only_streams()
    }

    async fn send_streaming<T: Into<Bytes> + Send>(
        &self,
        request: Request<T>,
    ) -> http_client::Result<StreamingResponse> {
        self.clone()
            .open(request.map(Into::into))
            .await
            .map_err(http_client::Error::instance)
    }
}
