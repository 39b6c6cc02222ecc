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
use rig_core::providers::gemini::GeminiConfig;
use rig_core::providers::openai::OpenAIConfig;
use toolwright_plan::{Model, ModelProvider, Template};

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
        (name, self.entry.base_url.clone().unwrap_or_else(|| Template::text(url)))
    }

    pub fn identity(&self) -> Identity {
        Identity { provider: self.provider().0, model: self.entry.model.resolve().unwrap_or_default() }
    }

    fn prepare(
        &self,
        request: &ChatRequest,
        peer: &Peer,
    ) -> Result<(DynModel<Completion>, CompletionRequest)> {
        let key = self.entry.api_key.as_ref().map(Template::resolve).transpose()?.unwrap_or_default();
        let (key, name) = (key.trim().to_owned(), self.entry.model.resolve()?);
        let url = transport::parsed(&self.provider().1.resolve()?, peer)?;
        let url = url.as_str().trim_end_matches('/');
        let mut client = Client { peer: peer.clone(), gemini_key: None };
        let model = match self.entry.provider {
            ModelProvider::Anthropic => {
                let mut model = AnthropicConfig::new(key).with_base_url(url).connect(client).completion(name);
                model.wire.default_max_tokens.get_or_insert(MAX_TOKENS);
                model.erase()
            }
            ModelProvider::Gemini => {
                client.gemini_key = Some(key);
                let config = GeminiConfig::new(String::new()).with_base_url(url.trim_end_matches("/v1beta"));
                config.connect(client).completion(name.trim_start_matches("models/")).erase()
            }
            _ => OpenAIConfig::new(key).with_base_url(url).connect(client).responses(name).erase(),
        };
        let mut request = rig::converted(request)?;
        request.additional_params =
            Some(self.entry.options.clone()).filter(|all| !all.is_empty()).map(Into::into);
        Ok((model, request))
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
        Err(Error::failed("the model's stream ended before its reply did"))
    }

    fn stream<'a>(&'a self, request: &'a ChatRequest) -> impl Stream<Item = Result<ChatEvent>> + Send {
        let peer = transport::peer(&self.label, &self.provider().1, self.entry.api_key.as_ref());
        // rig's errors quote the server, which may quote the key.
        rig::events(self.prepare(request, &peer))
            .map_err(move |error| error.reworded(peer.excerpt(error.message())))
    }
}

#[derive(Clone)]
struct Client {
    peer: Peer,
    /// rig would put it in the URL, which proxies log. Google's own SDK sends a header.
    gemini_key: Option<String>,
}

impl Client {
    async fn open(self, request: Request<Bytes>) -> Result<StreamingResponse> {
        let (Self { peer, gemini_key }, (mut head, body)) = (self, request.into_parts());
        let mut url = transport::parsed(&head.uri.to_string(), &peer)?;
        if let Some(key) = gemini_key {
            let others: Vec<_> = url.query_pairs().into_owned().filter(|(name, _)| name != "key").collect();
            url.query_pairs_mut().clear().extend_pairs(others);
            let unfit = |_| peer.error(ErrorKind::Failed, "has an `api_key` that a header cannot hold");
            head.headers.insert("x-goog-api-key", key.parse().map_err(unfit)?);
        }
        let sent = transport::post(&peer, url, head.headers, body, Retries::of_models(RETRIES, TIMEOUT));
        let response = transport::in_time(&peer, TIMEOUT, sent).await?;
        let headers = response.headers().clone();
        let chunks = transport::chunks(response, peer.clone(), MAX_BYTES).boxed();
        let timed = stream::try_unfold((chunks, peer), async |(mut chunks, peer)| {
            let chunk = transport::in_time(&peer, TIMEOUT, chunks.try_next()).await?;
            Ok::<_, Error>(chunk.map(|chunk| (chunk, (chunks, peer))))
        });
        let mut response = StreamingResponse::new(Box::pin(timed.map_err(http_client::Error::instance)));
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
        self.clone().open(request.map(Into::into)).await.map_err(http_client::Error::instance)
    }
}
