//! What the application sees of a request when it makes the context.

use std::fmt;
use std::sync::Arc;

use axum::http::header::{AUTHORIZATION, AsHeaderName};
use axum::http::request::Parts;

use crate::trace::{Parent, Span};

/// An HTTP request without its body, as [`HttpOptions::context`](super::HttpOptions::context) gets it.
#[derive(Clone)]
pub struct RequestHead(pub(crate) Arc<Parts>);

impl RequestHead {
    /// The value of a header, named in any letter case. One that was sent twice, or is not UTF-8, is `None`.
    pub fn header(&self, name: &str) -> Option<&str> {
        self.only_value(name)
    }

    /// Like [`header`](Self::header), but also takes a `HeaderName`, which is found faster than a string.
    pub(crate) fn only_value(&self, name: impl AsHeaderName) -> Option<&str> {
        let mut values = self.0.headers.get_all(name).iter();
        let first = values.next()?;
        // If a proxy has appended its own value, the first is the client's, and must not be trusted.
        if values.next().is_some() {
            return None;
        }
        str::from_utf8(first.as_bytes()).ok()
    }

    /// The token of `Authorization: Bearer ..`.
    pub fn bearer_token(&self) -> Option<&str> {
        let (scheme, token) = self.only_value(AUTHORIZATION)?.split_once(' ')?;
        scheme
            .eq_ignore_ascii_case("bearer")
            .then_some(token.trim())
    }

    /// The path, without the query.
    pub fn path(&self) -> &str {
        self.0.uri.path()
    }

    /// The trace that the request belongs to.
    pub(crate) fn parent(&self) -> Parent<'_> {
        if !Span::is_recorded() {
            return Parent::default();
        }
        Parent {
            traceparent: self.header("traceparent"),
            tracestate: self.header("tracestate"),
        }
    }

    /// What the middleware of the application's own router put into the request's extensions.
    pub fn extension<T: Send + Sync + 'static>(&self) -> Option<&T> {
        self.0.extensions.get()
    }
}

/// Shows no header, since some are credentials.
impl fmt::Debug for RequestHead {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("RequestHead")
            .field("path", &self.path())
            .finish_non_exhaustive()
    }
}
