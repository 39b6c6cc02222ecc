//! Service discovery and load balancing for HTTP tools.
//!
//! A tool with `addressing: NAME` asks the [`Resolver`] of that name where to connect. The `Host`
//! header and the TLS name stay those of its URL.
//!
//! ```
//! use toolwright::{Registry, addressing::Lease};
//!
//! let registry = Registry::new();
//! registry.register_addressing("fixed", |_host: &str| "10.0.0.7:8080");
//! registry.register_addressing("watched", |host: &str| {
//!     Lease::new(format!("{host}.svc.internal")).on_end(|outcome| {
//!         println!("{:?} after {:?}", outcome.error(), outcome.duration());
//!     })
//! });
//! ```

use std::fmt;
use std::net::{IpAddr, SocketAddr};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::time::{Duration, Instant};

use futures_util::future::BoxFuture;
use reqwest::Url;

use crate::value::suggestion;
use crate::{Error, ErrorKind, Registry, Result};

/// Maps the host of a tool's URL to an address. A closure from `&str` to an [`IntoLease`] is one.
#[diagnostic::on_unimplemented(
    note = "a closure needs its argument's type: `|host: &str| \"10.0.0.7:8080\"`"
)]
pub trait Resolver: Send + Sync + 'static {
    /// Picks the address of one attempt; a retry asks again. The tool's time limit covers this too.
    fn resolve(&self, host: &str) -> impl Future<Output = Result<Lease>> + Send;
}

impl<F: Fn(&str) -> A + Send + Sync + 'static, A: IntoLease> Resolver for F {
    fn resolve(&self, host: &str) -> impl Future<Output = Result<Lease>> + Send {
        std::future::ready(self(host).into_lease())
    }
}

/// What a closure that is a [`Resolver`] returns: an address or a [`Lease`], perhaps in an `Option` or a `Result`.
pub trait IntoLease {
    /// The lease, or why there is none.
    fn into_lease(self) -> Result<Lease>;
}

impl IntoLease for Lease {
    fn into_lease(self) -> Result<Lease> {
        Ok(self)
    }
}

macro_rules! addresses {
    ($($address:ty),+) => {$(
        impl IntoLease for $address {
            fn into_lease(self) -> Result<Lease> {
                Ok(Lease::new(self))
            }
        }
    )+};
}

addresses!(String, &str, SocketAddr, IpAddr);

impl<A: IntoLease> IntoLease for Option<A> {
    fn into_lease(self) -> Result<Lease> {
        self.ok_or("it knows none").into_lease()
    }
}

impl<A: IntoLease, E: fmt::Display> IntoLease for Result<A, E> {
    fn into_lease(self) -> Result<Lease> {
        self.map_err(Error::unavailable)?.into_lease()
    }
}

type Feedback = Box<dyn FnOnce(&Outcome<'_>) + Send>;

/// An address for one attempt, which can be told how the attempt ended.
pub struct Lease {
    address: String,
    feedback: Option<Feedback>,
}

impl Lease {
    /// A lease on `host:port`, or on `host` with the URL's port. The host is a name or an IP address.
    pub fn new(address: impl fmt::Display) -> Self {
        Self {
            address: address.to_string(),
            feedback: None,
        }
    }

    /// Has `feedback` called exactly once, when the attempt ends: also if it times out or its caller leaves.
    #[must_use]
    pub fn on_end(self, feedback: impl FnOnce(&Outcome<'_>) + Send + 'static) -> Self {
        Self {
            feedback: Some(Box::new(feedback)),
            ..self
        }
    }
}

impl fmt::Debug for Lease {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Lease")
            .field("address", &self.address)
            .finish_non_exhaustive()
    }
}

/// How the attempt that held a [`Lease`] ended.
#[derive(Debug)]
pub struct Outcome<'a> {
    error: Option<&'a Error>,
    status: Option<u16>,
    duration: Duration,
}

impl Outcome<'_> {
    /// Why it failed, if it did. The kind is [`ErrorKind::Cancelled`] if the caller dropped the call.
    pub fn error(&self) -> Option<&Error> {
        self.error
    }

    /// The reply's status, if one arrived.
    pub fn status(&self) -> Option<u16> {
        self.status
    }

    /// The time from the lease to the end of the attempt.
    pub fn duration(&self) -> Duration {
        self.duration
    }
}

impl Registry {
    /// Makes `resolver` the one that tools with `addressing: name` ask, in place of an earlier one.
    pub fn register_addressing(&self, name: &str, resolver: impl Resolver) {
        self.registered()
            .insert::<Box<dyn AnyResolver>>(name, Box::new(resolver));
    }
}

trait AnyResolver: Send + Sync {
    fn lease<'a>(&'a self, host: &'a str) -> BoxFuture<'a, Result<Lease>>;
}

impl<R: Resolver> AnyResolver for R {
    fn lease<'a>(&'a self, host: &'a str) -> BoxFuture<'a, Result<Lease>> {
        Box::pin(self.resolve(host))
    }
}

/// Asks the resolver `name` about the host of `url`.
pub(super) async fn lease(registry: &Registry, name: &str, url: &Url) -> Result<Lease> {
    let Some(resolver) = registry.registered().get::<Box<dyn AnyResolver>>(name) else {
        let known = registry.registered().names::<Box<dyn AnyResolver>>();
        let help = suggestion(name, known.iter().map(String::as_str)).unwrap_or_default();
        return Err(Error::unavailable(format_args!(
            "there is no resolver `{name}`{help}; add it with `Registry::register_addressing`"
        )));
    };
    resolver
        .lease(url.host_str().unwrap_or_default())
        .await
        .map_err(|error| {
            error.reworded(format_args!(
                "the resolver `{name}` gave no address: {}",
                error.message()
            ))
        })
}

/// A lease in use. Dropped before it has ended, it reports that the caller left.
pub(super) struct HeldLease {
    lease: Lease,
    began: Instant,
    pub status: Option<u16>,
}

impl HeldLease {
    pub(super) fn begin(lease: Lease) -> Self {
        Self {
            lease,
            began: Instant::now(),
            status: None,
        }
    }

    pub(super) fn address(&self) -> &str {
        &self.lease.address
    }

    pub(super) fn end(mut self, error: Option<&Error>) {
        self.report(error);
    }

    fn report(&mut self, error: Option<&Error>) {
        let Some(feedback) = self.lease.feedback.take() else {
            return;
        };
        let outcome = Outcome {
            error,
            status: self.status,
            duration: self.began.elapsed(),
        };
        // The request has been made, so faulty bookkeeping must not make it look failed.
        if catch_unwind(AssertUnwindSafe(|| feedback(&outcome))).is_err() {
            tracing::error!("the feedback of an addressing lease panicked");
        }
    }
}

impl Drop for HeldLease {
    fn drop(&mut self) {
        if self.lease.feedback.is_some() {
            self.report(Some(&Error::new(
                ErrorKind::Cancelled,
                "the caller dropped the call",
            )));
        }
    }
}
