//! Turns what went wrong with a request into an error with its kind and cause, and no secret.

use std::error::Error as _;
use std::time::Duration;

use bytes::Bytes;
use reqwest::header::LOCATION;
use reqwest::{Response, StatusCode};
use toolwright_plan::{Part, Template};

use super::body::read_start;
use super::retry::retry_delay;
use super::{Secrets, Unread, read_body, retry_after, text_of};
use crate::{Error, ErrorKind, Result};

/// How much of a failed reply's body an error shows.
const SHOWN_BYTES: usize = 500;
/// How much is searched for secrets that begin in the part shown.
const READ_BYTES: usize = 32 << 10;
/// The status is the news, so a slow body is not waited for.
const READ_TIME: Duration = Duration::from_secs(1);

/// A server, as errors speak of it.
#[derive(Clone)]
pub(crate) struct Peer {
    name: String,
    pub secrets: Secrets,
}

impl Peer {
    /// `name` is the subject of sentences: "the model `chat`".
    pub(crate) fn new(name: impl Into<String>) -> Self {
        Self {
            name: name.into(),
            secrets: Secrets::default(),
        }
    }

    /// `name` followed by the host of `url` as it is written, with variables by their names. Their values are secrets.
    pub(crate) fn at(name: &str, url: &Template) -> Self {
        let written = url.0.iter().map(|part| match part {
            Part::Text(text) => text.clone(),
            Part::Param(_) => "*".to_owned(),
            Part::Env { name, .. } => format!("${{{name}}}"),
        });
        let written: String = written.collect();
        let rest = written
            .split_once("://")
            .filter(|(scheme, _)| !scheme.contains(['/', '?']));
        let authority = rest
            .map_or(&*written, |(_, rest)| rest)
            .split(['/', '?', '#'])
            .next()
            .unwrap_or_default();
        let mut peer = Self::new(format!(
            "{name} at {}",
            authority.rsplit('@').next().unwrap_or_default()
        ));
        peer.secrets.add_variables(url);
        peer
    }

    /// The host that [`at`](Self::at) found.
    pub(crate) fn written_host(&self) -> &str {
        self.name.rsplit(" at ").next().unwrap_or_default()
    }

    /// An error that reads "{name} {what}", with `what` blanked.
    pub(crate) fn error(&self, kind: ErrorKind, what: impl std::fmt::Display) -> Error {
        Error::new(
            kind,
            format_args!("{} {}", self.name, self.secrets.blank(&what.to_string())),
        )
    }

    /// The error for a request that got no whole reply. Of kind `Unavailable` if another try may work.
    pub(crate) fn transport_error(&self, error: &reqwest::Error) -> Error {
        // reqwest's own message has the URL; the innermost has the cause.
        let cause = std::iter::successors(error.source(), |cause| (*cause).source()).last();
        let cause = cause.map_or_else(|| "no cause is known".to_owned(), ToString::to_string);
        if let Some(proxy) = error
            .url()
            .filter(|_| error.is_connect())
            .and_then(super::pool::proxy_for)
        {
            let variables = "`HTTP_PROXY`, `HTTPS_PROXY` or `ALL_PROXY`";
            let what = format_args!(
                "cannot be reached through the proxy {proxy}, which {variables} names: {cause}"
            );
            return self.error(ErrorKind::Unavailable, what);
        }
        let (kind, what) = match error {
            _ if error.is_timeout() => (ErrorKind::Timeout, "did not answer in time"),
            _ if error.is_connect() => (ErrorKind::Unavailable, "cannot be reached"),
            _ if error.is_builder() => (ErrorKind::Failed, "cannot be sent this request"),
            _ if error.is_redirect() => (ErrorKind::Failed, "redirected the request"),
            _ => (ErrorKind::Unavailable, "broke off the exchange"),
        };
        Error::new(
            kind,
            format_args!("{} {what}: {}", self.name, self.secrets.blank(&cause)),
        )
    }

    /// The error for a status other than 2xx, with the start of the body, and the wait that the server asks for.
    pub(crate) async fn status_error(&self, response: Response) -> Error {
        self.status_error_and_text(response, 0).await.0
    }

    /// That error, and the whole body if it is text of at most `limit` bytes. The text is not blanked.
    pub(crate) async fn status_error_and_text(
        &self,
        mut response: Response,
        limit: usize,
    ) -> (Error, Option<String>) {
        let status = response.status();
        let mut message = format!("{} answered {}", self.name, status.as_u16());
        message.extend(status.canonical_reason().map(|reason| format!(" {reason}")));
        if status.is_redirection() && response.headers().contains_key(LOCATION) {
            let error = Error::failed(format_args!(
                "{message}, a redirect that is not followed since it leaves the origin"
            ));
            return (error, None);
        }
        // A body that broke off may end in half a secret, which would not be recognised.
        let mut sent = Vec::new();
        let body = read_in_time(&mut response, &mut sent, READ_BYTES)
            .await
            .unwrap_or_default();
        let retry_after = retry_after(response.headers()).max(retry_delay(&body));
        if let Some(wait) = retry_after {
            message += &format!(" (retry after {} s)", wait.as_secs_f64().ceil());
        }
        let start = self.excerpt(&text_of(&response, &body).0);
        if !start.is_empty() {
            message = format!("{message}: {start}");
        }
        let error = Error::new(kind_of(status), message).with_facts(crate::error::Facts {
            status: Some(status.as_u16()),
            retry_after,
            ..Default::default()
        });

        // The rest is read apart, so that the message has the start even of a body that never ends.
        let whole = if body.len() >= READ_BYTES && limit >= READ_BYTES {
            read_in_time(&mut response, &mut sent, limit + 1).await
        } else {
            Some(body)
        };
        let Some(whole) = whole.filter(|whole| whole.len() <= limit) else {
            return (error, None);
        };
        let (text, is_malformed) = text_of(&response, &whole);
        (error, (!is_malformed).then(|| text.into_owned()))
    }

    /// The start of a server's text, on one line and without secrets.
    pub(crate) fn excerpt(&self, text: &str) -> String {
        let text = text[..text.floor_char_boundary(READ_BYTES)].trim();
        let start = self.secrets.blank_start(text, SHOWN_BYTES);
        let words = start
            .split(|c: char| c.is_whitespace() || c.is_control())
            .filter(|word| !word.is_empty());
        words.collect::<Vec<_>>().join(" ") + if text.len() > SHOWN_BYTES { ".." } else { "" }
    }

    /// The error for a body that is not the JSON that was expected.
    pub(crate) fn not_json(&self, fault: &serde_json::Error, body: &str) -> Error {
        let (fault, start) = (self.excerpt(&fault.to_string()), self.excerpt(body));
        Error::failed(format_args!(
            "{} did not send the JSON that was expected ({fault}): {start}",
            self.name
        ))
    }

    /// The error for a body of more than `limit` bytes.
    pub(crate) fn size_error(&self, limit: usize) -> Error {
        self.body_error(Unread::TooLarge(limit))
    }

    /// The error for a 2xx reply whose body cannot be had.
    pub(crate) fn body_error(&self, fault: Unread) -> Error {
        let what = match fault {
            Unread::Broken(error) => return self.transport_error(&error),
            Unread::TooLarge(limit) => format!("over the limit of {limit} bytes"),
            Unread::Encoded(name) => {
                format!(
                    "in the encoding `{}`; only `gzip` and `deflate` are read",
                    self.excerpt(&name)
                )
            }
            Unread::Corrupt(cause) => format!("that cannot be decoded: {cause}"),
        };
        Error::failed(format_args!("{} sent a reply {what}", self.name))
    }

    /// The body of a 2xx reply of at most `limit` bytes; else the error that fits.
    pub(crate) async fn body(&self, mut response: Response, limit: usize) -> Result<Bytes> {
        if !response.status().is_success() {
            return Err(self.status_error(response).await);
        }
        read_body(&mut response, limit)
            .await
            .map_err(|fault| self.body_error(fault))
    }
}

async fn read_in_time(
    response: &mut Response,
    sent: &mut Vec<u8>,
    bytes: usize,
) -> Option<Vec<u8>> {
    tokio::time::timeout(READ_TIME, read_start(response, sent, bytes))
        .await
        .ok()?
}

fn kind_of(status: StatusCode) -> ErrorKind {
    match status.as_u16() {
        401 | 403 | 407 => ErrorKind::Denied,
        404 | 410 => ErrorKind::NotFound,
        408 | 429 | 502..=504 | 529 => ErrorKind::Unavailable,
        _ => ErrorKind::Failed,
    }
}
