//! An issuer's public keys: found by its metadata, and fetched again when they are old or one is missing.

use std::sync::{Arc, PoisonError, RwLock};
use std::time::{Duration, Instant};

use jsonwebtoken::jwk::Jwk;
use jsonwebtoken::{DecodingKey, Header};
use serde_json::Value;
use url::{Host, Url};

use crate::client::{self, Peer};
use crate::core::task::erased;
use crate::{ErrorKind, Result};

/// After this, keys let nobody new in until they have been fetched again.
const FRESH: Duration = Duration::from_secs(300);
/// The least time between two fetches that an unknown key or a failure causes.
const PAUSE: Duration = Duration::from_secs(5);
const FETCH_TIME: Duration = Duration::from_secs(5);
const REPLY_BYTES: usize = 1 << 20;

pub(super) struct Keys {
    issuer: Url,
    current: RwLock<Option<Arc<KeySet>>>,
    /// Held during a fetch, so that requests wait for that one.
    attempts: Arc<tokio::sync::Mutex<Attempts>>,
}

#[derive(Default)]
struct Attempts {
    failed: Option<Instant>,
    for_unknown_key: Option<Instant>,
}

pub(super) struct KeySet {
    /// The issuer's name as its tokens have it.
    pub issuer: String,
    keys: Vec<Key>,
    fetched: Instant,
}

pub(super) struct Key {
    pub decoding: DecodingKey,
    /// All that the issuer says of it.
    pub identity: String,
    id: Option<String>,
    algorithm: Option<Value>,
}

/// Whether nobody on the way could swap the keys.
pub(super) fn is_safe(url: &Url) -> bool {
    let is_loopback = match url.host() {
        Some(Host::Domain(name)) => name == "localhost",
        Some(Host::Ipv4(address)) => address.is_loopback(),
        Some(Host::Ipv6(address)) => address.is_loopback(),
        None => false,
    };
    url.scheme() == "https" || url.scheme() == "http" && is_loopback
}

impl KeySet {
    /// The keys that a token with this header may be signed with.
    pub fn fitting(&self, header: &Header) -> impl Iterator<Item = &Key> {
        let algorithm = serde_json::json!(header.alg);
        self.keys.iter().filter(move |key| {
            (header.kid.is_none() || key.id == header.kid)
                && key.algorithm.as_ref().is_none_or(|own| *own == algorithm)
        })
    }

    fn has(&self, id: Option<&str>) -> bool {
        id.is_none() || self.keys.iter().any(|key| key.id.as_deref() == id)
    }
}

impl Keys {
    pub fn new(issuer: Url) -> Self {
        Self {
            issuer,
            current: RwLock::default(),
            attempts: Arc::default(),
        }
    }

    fn fresh(&self) -> Option<Arc<KeySet>> {
        let current = self.current.read().unwrap_or_else(PoisonError::into_inner);
        current
            .as_ref()
            .filter(|set| set.fetched.elapsed() < FRESH)
            .cloned()
    }

    /// Whether a token that was verified with this key may go on without another check.
    pub fn still_has(&self, identity: &str) -> bool {
        let current = self.current.read().unwrap_or_else(PoisonError::into_inner);
        // While the issuer is down, or being asked, those who are in stay in.
        let is_excused = || match self.attempts.try_lock() {
            Ok(attempts) => attempts.failed.is_some_and(|at| at.elapsed() < PAUSE),
            Err(_) => true,
        };
        current.as_ref().is_some_and(|set| {
            (set.fetched.elapsed() < FRESH || is_excused())
                && set.keys.iter().any(|key| key.identity == identity)
        })
    }

    /// Fresh keys, among them the one with this id if the issuer has it. `None` if it cannot be asked.
    pub async fn having(self: &Arc<Self>, id: Option<&str>) -> Option<Arc<KeySet>> {
        if let Some(set) = self.fresh().filter(|set| set.has(id)) {
            return Some(set);
        }
        let mut attempts = self.attempts.clone().lock_owned().await;
        let is_recent = |attempt: Option<Instant>| attempt.is_some_and(|at| at.elapsed() < PAUSE);
        match self.fresh() {
            Some(set) if set.has(id) => return Some(set),
            _ if is_recent(attempts.failed) => return None,
            Some(set) if is_recent(attempts.for_unknown_key) => return Some(set),
            Some(_) => attempts.for_unknown_key = Some(Instant::now()),
            None => {}
        }
        // A client that hangs up drops this future. The fetch is everybody's, so it is a task of its own.
        let keys = self.clone();
        tokio::spawn(erased(async move { keys.renew(&mut attempts).await }))
            .await
            .ok()?
    }

    async fn renew(&self, attempts: &mut Attempts) -> Option<Arc<KeySet>> {
        let peer = Peer::new("the OAuth issuer");
        let fetched = tokio::time::timeout(FETCH_TIME, self.fetch(&peer)).await;
        match fetched
            .unwrap_or_else(|_| Err(peer.error(ErrorKind::Timeout, "did not answer in time")))
        {
            Ok(set) => {
                attempts.failed = None;
                let set = Arc::new(set);
                *self.current.write().unwrap_or_else(PoisonError::into_inner) = Some(set.clone());
                Some(set)
            }
            Err(error) => {
                attempts.failed = Some(Instant::now());
                tracing::warn!("no new token can be checked: {error}");
                None
            }
        }
    }

    async fn fetch(&self, peer: &Peer) -> Result<KeySet> {
        let metadata = self.metadata(peer).await?;
        let issuer = metadata["issuer"].as_str().unwrap_or_default();
        if Url::parse(issuer.trim_end_matches('/')).ok()
            != Url::parse(self.issuer.as_str().trim_end_matches('/')).ok()
        {
            return Err(peer.error(
                ErrorKind::Failed,
                format_args!("calls itself {:?}", peer.excerpt(issuer)),
            ));
        }
        let url = metadata["jwks_uri"]
            .as_str()
            .and_then(|url| Url::parse(url).ok())
            .filter(is_safe);
        let url = url.ok_or_else(|| {
            peer.error(
                ErrorKind::Failed,
                "names no `https://` URL as its `jwks_uri`",
            )
        })?;
        // A key of a kind that we do not know must not cost us the others.
        let key = |written: &Value| {
            let jwk: Jwk = serde_json::from_value(written.clone())
                .ok()
                .filter(|_| written["use"] != "enc")?;
            let (decoding, algorithm) = (
                DecodingKey::from_jwk(&jwk).ok()?,
                written.get("alg").cloned(),
            );
            Some(Key {
                decoding,
                identity: written.to_string(),
                id: jwk.common.key_id,
                algorithm,
            })
        };
        let keys = get(url, peer).await?["keys"]
            .as_array()
            .into_iter()
            .flatten()
            .filter_map(key)
            .collect();
        Ok(KeySet {
            issuer: issuer.to_owned(),
            keys,
            fetched: Instant::now(),
        })
    }

    /// By OpenID Connect's discovery, or else by that of RFC 8414.
    async fn metadata(&self, peer: &Peer) -> Result<Value> {
        let at = |path: String| {
            let mut url = self.issuer.clone();
            url.set_path(&path);
            url
        };
        let path = self.issuer.path().trim_end_matches('/');
        match get(at(format!("{path}/.well-known/openid-configuration")), peer).await {
            Ok(metadata) if metadata["jwks_uri"].is_string() => Ok(metadata),
            Err(error) if error.kind() == ErrorKind::Unavailable => Err(error),
            _ => {
                get(
                    at(format!("/.well-known/oauth-authorization-server{path}")),
                    peer,
                )
                .await
            }
        }
    }
}

async fn get(url: Url, peer: &Peer) -> Result<Value> {
    let response = client::shared()?
        .get(url)
        .send()
        .await
        .map_err(|fault| peer.transport_error(&fault))?;
    let body = peer.body(response, REPLY_BYTES).await?;
    serde_json::from_slice(&body)
        .map_err(|fault| peer.not_json(&fault, &String::from_utf8_lossy(&body)))
}
