//! Tokens from OAuth 2's client credentials grant. The tools of one bundle that have the same client share one.

use std::sync::Arc;
use std::time::{Duration, Instant};

use reqwest::header::{ACCEPT, AUTHORIZATION, CONTENT_TYPE};
use serde_json::Value;
use toolwright_plan::OAuth2;
use url::form_urlencoded;

use super::request::basic;
use crate::client::{self, Peer, Route};
use crate::core::resources::Resources;
use crate::core::task::erased;
use crate::{Error, ErrorKind, Result};

const REPLY_BYTES: usize = 1 << 20;
/// How long before its end a token is replaced, so that it does not end on its way.
const MARGIN: Duration = Duration::from_secs(30);
/// The least time that the endpoint gets, however soon the call that asks for a token gives up.
const FETCH_TIME: Duration = Duration::from_secs(10);

/// One client of one token endpoint.
pub(super) struct Tokens {
    url: String,
    form: String,
    authorization: Option<String>,
    peer: Peer,
    /// Held while a token is fetched, so that calls wait for that one and fetch none of their own.
    last: Arc<tokio::sync::Mutex<Option<Answer>>>,
}

#[derive(Clone)]
pub(super) struct Token {
    pub text: Arc<str>,
    /// Whether the endpoint said when it ends.
    has_lifetime: bool,
}

impl Token {
    /// Whether an API's `error` may be for its age. Some answer 403 to that, which for a token that is known
    /// to be valid means what it says.
    pub(super) fn may_have_ended(&self, error: &Error) -> bool {
        error.status() == Some(401) || error.status() == Some(403) && !self.has_lifetime
    }
}

struct Answer {
    at: Instant,
    token: Result<Token>,
    lifetime: Duration,
}

impl Tokens {
    pub(super) fn of(grant: &OAuth2, resources: &Resources) -> Result<Arc<Self>> {
        let (id, secret) = (grant.client_id.resolve()?, grant.client_secret.resolve()?);
        let (id, secret) = (id.trim(), secret.trim());
        let mut form = form_urlencoded::Serializer::new(String::new());
        form.append_pair("grant_type", "client_credentials");
        for (name, value) in &grant.params {
            form.append_pair(name, &value.resolve()?);
        }
        let mut authorization = None;
        if grant.is_in_body {
            form.extend_pairs([("client_id", id), ("client_secret", secret)]);
        } else {
            // RFC 6749 has both encoded before they are joined.
            let [id, secret] = [id, secret].map(super::style::percent_encoded);
            authorization = Some(basic(format!("{id}:{secret}").as_bytes()));
        }
        let mut peer = Peer::at("the token endpoint", &grant.token_url);
        authorization
            .iter()
            .map(String::as_str)
            .chain([secret])
            .for_each(|text| peer.secrets.add(text));
        let (url, form) = (grant.token_url.resolve()?, form.finish());
        let key = format!("{url} {form} {authorization:?}");
        let make = || Self {
            url,
            form,
            authorization,
            peer,
            last: Arc::default(),
        };
        Ok(resources.opened.get_or_insert_with(&key, make))
    }

    /// A token that is valid as far as we know, and is not the one that an API has `refused`.
    /// `timeout` is the call's.
    pub(super) async fn get(
        self: &Arc<Self>,
        refused: Option<&Token>,
        timeout: Duration,
    ) -> Result<Token> {
        let asked = Instant::now();
        let mut last = self.last.clone().lock_owned().await;
        let serves = |answer: &&Answer| match &answer.token {
            Ok(token) if refused.is_some_and(|refused| Arc::ptr_eq(&refused.text, &token.text)) => {
                false
            }
            // What came while this call waited is its answer too, even a failure.
            _ if answer.at >= asked => true,
            Ok(_) => answer.at.elapsed() < answer.lifetime,
            Err(_) => false,
        };
        if let Some(answer) = last.as_ref().filter(serves) {
            return answer.token.clone();
        }
        // Other calls wait for this token too, so its fetch is a task that outlives a call which is dropped.
        let tokens = self.clone();
        let fetching = tokio::spawn(erased(async move {
            let answer = tokens.answer_within(timeout.max(FETCH_TIME)).await;
            last.insert(answer).token.clone()
        }));
        fetching.await.map_err(|why| {
            self.peer
                .error(ErrorKind::Failed, format_args!("was not asked: {why}"))
        })?
    }

    async fn answer_within(&self, limit: Duration) -> Answer {
        let (token, lifetime) = match tokio::time::timeout(limit, self.fetch()).await {
            Ok(Ok((token, lifetime))) => (Ok(token), lifetime - MARGIN.min(lifetime / 2)),
            Ok(Err(error)) => (Err(error), Duration::ZERO),
            Err(_) => (
                Err(self
                    .peer
                    .error(ErrorKind::Timeout, "did not answer in time")),
                Duration::ZERO,
            ),
        };
        Answer {
            at: Instant::now(),
            token,
            lifetime,
        }
    }

    async fn fetch(&self) -> Result<(Token, Duration)> {
        let mut request = client::routed(&Route::Direct)?
            .post(self.url.trim())
            .header(ACCEPT, "application/json")
            .header(CONTENT_TYPE, "application/x-www-form-urlencoded")
            .body(self.form.clone());
        if let Some(authorization) = &self.authorization {
            request = request.header(AUTHORIZATION, authorization);
        }
        let response = request
            .send()
            .await
            .map_err(|fault| self.peer.transport_error(&fault))?;
        // Its status is not the API's: a 404 here must not read as "no such record".
        let body = self
            .peer
            .body(response, REPLY_BYTES)
            .await
            .map_err(|error| match error.kind() {
                ErrorKind::Unavailable | ErrorKind::Timeout => {
                    Error::new(error.kind(), error.message())
                }
                _ => Error::denied(error.message()),
            })?;
        // The reply is not quoted, since it may hold a token in another form.
        let reply: Value = serde_json::from_slice(&body).unwrap_or_default();
        let Some(token) = reply["access_token"]
            .as_str()
            .filter(|token| !token.is_empty())
        else {
            return Err(self
                .peer
                .error(ErrorKind::Failed, "sent no JSON with an `access_token`"));
        };
        let seconds = toolwright_plan::judge::whole_number(&reply["expires_in"]);
        let lifetime = seconds.map_or(Duration::MAX, |seconds| {
            Duration::from_secs(seconds.try_into().unwrap_or(0))
        });
        Ok((
            Token {
                text: token.into(),
                has_lifetime: seconds.is_some(),
            },
            lifetime,
        ))
    }
}
