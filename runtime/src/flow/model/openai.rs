//! The client for OpenAI's Chat Completions, and the many servers that speak it.

use std::fmt;
use std::time::Duration;

use futures_util::future::Either;
use futures_util::{Stream, TryStreamExt, stream};
use reqwest::Response;
use reqwest::header::{AUTHORIZATION, CONTENT_TYPE, HeaderMap, HeaderValue};
use serde_json::{Map, Value, json};
use toolwright_plan::{Model, Template};
use url::Url;

use super::endpoint::Base;
use super::wire::{Assembly, Pieces};
use super::{ChatEvent, ChatModel, ChatReply, ChatRequest, repeatable_arguments, transport};
use crate::client::{Peer, Retries};
use crate::interop::dialect;
use crate::{ErrorKind, Message, Result};

const OPENAI_URL: &str = "https://api.openai.com/v1";

/// A model on an OpenAI-compatible server: OpenAI itself, llama.cpp, Ollama, vLLM and others.
///
/// ```
/// use toolwright::model::OpenAiModel;
///
/// let model = OpenAiModel::new("smollm2").base_url("http://127.0.0.1:8080/v1").option("temperature", 0);
/// toolwright::Registry::new().register_model("local", model);
/// ```
#[derive(Clone)]
#[must_use]
pub struct OpenAiModel {
    /// What errors call it.
    label: String,
    model: Template,
    base_url: Template,
    api_key: Option<Template>,
    options: Map<String, Value>,
    strict: bool,
    timeout: Duration,
    retries: u32,
    max_bytes: usize,
}

impl OpenAiModel {
    /// The model of this name at OpenAI, with no key. It reads no environment variable.
    pub fn new(model: impl Into<String>) -> Self {
        let label = model.into();
        Self {
            model: Template::text(&label),
            label,
            base_url: Template::text(OPENAI_URL),
            api_key: None,
            options: Map::new(),
            strict: false,
            timeout: transport::TIMEOUT,
            retries: transport::RETRIES,
            max_bytes: transport::MAX_BYTES,
        }
    }

    /// An entry of `models` in resources.yaml. Its variables are read at each request.
    pub(crate) fn declared(name: &str, entry: &Model) -> Self {
        let plain = Self::new(name);
        let base_url = entry.base_url.clone().unwrap_or(plain.base_url);
        Self {
            model: entry.model.clone(),
            base_url,
            api_key: entry.api_key.clone(),
            options: entry.options.clone(),
            ..plain
        }
    }

    /// The server's URL, up to and including `/v1`.
    pub fn base_url(self, url: impl Into<String>) -> Self {
        Self {
            base_url: Template::text(url),
            ..self
        }
    }

    /// The bearer token. An empty one is not sent.
    pub fn api_key(self, key: impl Into<String>) -> Self {
        Self {
            api_key: Some(Template::text(key)),
            ..self
        }
    }

    /// Adds a member to each request, such as `temperature` or `max_completion_tokens`.
    pub fn option(mut self, name: impl Into<String>, value: impl Into<Value>) -> Self {
        self.options.insert(name.into(), value.into());
        self
    }

    /// Whether tools go out as [`Dialect::OpenAi`](crate::Dialect::OpenAi) has them, in strict mode.
    /// By default they keep their plain schemas, which every compatible server takes.
    pub fn strict(self, strict: bool) -> Self {
        Self { strict, ..self }
    }

    /// The time for a reply with its retries, or in a stream for each piece: 300 seconds.
    pub fn timeout(self, timeout: Duration) -> Self {
        Self { timeout, ..self }
    }

    /// How often a request is sent again after a 408, a 429, a 5xx or no answer at all: 2 times.
    pub fn retries(self, retries: u32) -> Self {
        Self { retries, ..self }
    }

    /// The size of a reply, streamed or not: 32 MiB.
    pub fn max_bytes(self, max_bytes: usize) -> Self {
        Self { max_bytes, ..self }
    }

    pub(super) fn identity(&self) -> super::shared::Identity {
        super::shared::Identity {
            provider: "openai",
            model: self.model.resolve().unwrap_or_default(),
        }
    }

    fn peer(&self) -> Peer {
        transport::peer(&self.label, &self.base_url, self.api_key.as_ref())
    }

    fn endpoint(&self, peer: &Peer) -> Result<Url> {
        Ok(Base::parse(&self.base_url.resolve()?, peer)?.openai("/chat/completions"))
    }

    fn authorization(&self, peer: &Peer) -> Result<Option<HeaderValue>> {
        let key = self
            .api_key
            .as_ref()
            .map(Template::resolve)
            .transpose()?
            .unwrap_or_default();
        if key.trim().is_empty() {
            return Ok(None);
        }
        let mut value = HeaderValue::try_from(format!("Bearer {}", key.trim())).map_err(|_| {
            peer.error(
                ErrorKind::Failed,
                "has an `api_key` that a header cannot hold",
            )
        })?;
        value.set_sensitive(true);
        Ok(Some(value))
    }

    fn body(&self, request: &ChatRequest, streamed: bool) -> Result<Value> {
        let mut body = self.options.clone();
        body.insert("model".into(), self.model.resolve()?.into());
        let has_tools = !request.tools().is_empty();
        let messages = request
            .messages()
            .iter()
            .map(|message| written(message, has_tools));
        body.insert("messages".into(), messages.collect());
        if has_tools {
            let tools = request
                .tools()
                .iter()
                .map(|tool| dialect::openai_chat(tool, self.strict));
            body.insert("tools".into(), tools.collect());
        }
        body.insert("stream".into(), streamed.into());
        if streamed {
            body.entry("stream_options")
                .or_insert_with(|| json!({"include_usage": true}));
        }
        Ok(body.into())
    }

    /// A 2xx response, whose body is still to be read.
    async fn send(&self, peer: &Peer, request: &ChatRequest, streamed: bool) -> Result<Response> {
        let mut headers =
            HeaderMap::from_iter([(CONTENT_TYPE, HeaderValue::from_static("application/json"))]);
        headers.extend(
            self.authorization(peer)?
                .map(|value| (AUTHORIZATION, value)),
        );
        let (url, body) = (
            self.endpoint(peer)?,
            self.body(request, streamed)?.to_string(),
        );
        transport::post(
            peer,
            url,
            headers,
            body.into(),
            Retries::of_models(self.retries, self.timeout),
        )
        .await
    }

    async fn in_time<T>(&self, peer: &Peer, work: impl Future<Output = Result<T>>) -> Result<T> {
        transport::in_time(peer, self.timeout, work).await
    }

    async fn whole(&self, peer: &Peer, response: Response) -> Result<ChatReply> {
        let mut assembly = Assembly::default();
        assembly.add(peer, &peer.body(response, self.max_bytes).await?)?;
        assembly.finish(peer)
    }

    async fn open(
        &self,
        request: &ChatRequest,
    ) -> Result<impl Stream<Item = Result<ChatEvent>> + Send> {
        let peer = self.peer();
        let response = self.in_time(&peer, self.send(&peer, request, true)).await?;
        let content_type = response
            .headers()
            .get(CONTENT_TYPE)
            .map(HeaderValue::as_bytes);
        if content_type.is_some_and(|value| value.starts_with(b"application/json")) {
            // The server cannot stream, or reports an error under a 200.
            let reply = self.in_time(&peer, self.whole(&peer, response)).await;
            return Ok(Either::Left(super::at_once(reply)));
        }
        let pieces = Pieces::new(response, peer, self.max_bytes, self.timeout);
        Ok(Either::Right(pieces.events()))
    }
}

/// A message as the servers take it.
fn written(message: &Message, has_tools: bool) -> Value {
    let mut json = json!(message);
    for (at, call) in message.tool_calls().iter().enumerate() {
        json["tool_calls"][at]["function"]["arguments"] = repeatable_arguments(call).into();
    }
    if let Some(members) = json.as_object_mut() {
        // These two are for the other APIs.
        members.retain(|key, _| key != "provider_turn" && key != "is_error");
        // No server wants reasoning without tools, and it may be from a gateway's client.
        if !has_tools {
            members.retain(|key, _| !key.starts_with("reasoning"));
        }
    }
    json
}

impl ChatModel for OpenAiModel {
    async fn chat(&self, request: &ChatRequest) -> Result<ChatReply> {
        let peer = self.peer();
        self.in_time(&peer, async {
            self.whole(&peer, self.send(&peer, request, false).await?)
                .await
        })
        .await
    }

    fn stream<'a>(
        &'a self,
        request: &'a ChatRequest,
    ) -> impl Stream<Item = Result<ChatEvent>> + Send {
        stream::once(self.open(request)).try_flatten()
    }
}

/// Shows neither the key nor the URL, which may hold one.
impl fmt::Debug for OpenAiModel {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("OpenAiModel").field(&self.label).finish()
    }
}
