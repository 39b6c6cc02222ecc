//! The one error type, and the kinds that code can match on.

mod blanking;
mod body;
mod code;
mod writes;

use std::fmt;
use std::panic::AssertUnwindSafe;
use std::sync::Arc;

use self::blanking::SHORTEST_SECRET;
pub(crate) use self::blanking::{REDACTED, blanked};
pub(crate) use self::body::Body;
pub use self::writes::NodeWrite;

/// A result whose error is toolwright's [`Error`].
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why a call failed, in words that a person or a model can act on. It holds no secret.
#[derive(Clone)]
pub struct Error(Box<Details>);

#[derive(Clone)]
struct Details {
    kind: ErrorKind,
    message: String,
    tool: Option<String>,
    may_have_been_applied: bool,
    facts: Facts,
}

/// What code can act on, beside the kind.
#[derive(Clone, Default)]
pub(crate) struct Facts {
    pub sqlstate: Option<String>,
    pub constraint: Option<String>,
    pub violation: Option<Violation>,
    /// All that the database has told of the broken constraint, by which a tool's `violations` know it.
    #[cfg_attr(not(feature = "_sql"), allow(dead_code))]
    pub broken: Option<toolwright_plan::ConstraintName>,
    /// The index of the step of a SQL tool that failed.
    #[cfg_attr(not(feature = "_sql"), allow(dead_code))]
    pub step: Option<usize>,
    pub code: Option<code::Code>,
    pub status: Option<u16>,
    pub body: Option<Arc<Body>>,
    /// The database server that refused a statement.
    #[cfg_attr(not(feature = "_sql"), allow(dead_code))]
    pub server: Option<toolwright_plan::ServerVersion>,
    pub retry_after: Option<std::time::Duration>,
    pub writes: Option<Arc<[NodeWrite]>>,
    /// The nodes of a run that was traced.
    pub trace: Option<Arc<[serde_json::Value]>>,
    pub lack: Option<Lack>,
    /// It is only ever read, so a panic cannot leave it half changed.
    pub source: Option<Arc<AssertUnwindSafe<Box<dyn Cause>>>>,
}

/// What a denied caller lacks. Our servers tell it in the way that their protocol has.
#[derive(Clone)]
#[allow(dead_code, reason = "only servers, which are optional, read it")]
pub(crate) enum Lack {
    /// A token with all of these.
    Scopes(Vec<String>),
    /// A way to ask a person.
    Approver,
}

/// A function's own error, or what holds one.
pub(crate) trait Cause: Send + Sync {
    fn get(&self) -> &(dyn std::error::Error + 'static);
}

impl<E: AsRef<dyn std::error::Error + Send + Sync> + Send + Sync> Cause for E {
    fn get(&self) -> &(dyn std::error::Error + 'static) {
        self.as_ref()
    }
}

/// The sort of constraint that a write has broken.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Violation {
    /// A primary key or a unique index.
    Unique,
    /// A foreign key.
    ForeignKey,
    /// A `CHECK`.
    Check,
    /// `NOT NULL`.
    NotNull,
}

/// The kind of an [`Error`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum ErrorKind {
    /// No tool has the name.
    UnknownTool,
    /// The arguments, or a document or setting that was handed in, are wrong. Nothing was run.
    InvalidArguments,
    /// The row or resource that was asked for does not exist.
    NotFound,
    /// A hook, a server or a read-only database refused the call, or the context lacks a credential.
    Denied,
    /// A server or database cannot be reached or is busy. Trying later may help.
    Unavailable,
    /// The call took too long. See [`Error::may_have_been_applied`] before repeating a write.
    Timeout,
    /// The caller dropped the call. Hooks see this kind; the caller is gone.
    Cancelled,
    /// Anything else, a panic in the tool included.
    Failed,
}

impl ErrorKind {
    /// The kind in snake case, as logs and JSON show it.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::UnknownTool => "unknown_tool",
            Self::InvalidArguments => "invalid_arguments",
            Self::NotFound => "not_found",
            Self::Denied => "denied",
            Self::Unavailable => "unavailable",
            Self::Timeout => "timeout",
            Self::Cancelled => "cancelled",
            Self::Failed => "failed",
        }
    }
}

impl fmt::Display for ErrorKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.as_str())
    }
}

impl serde::Serialize for ErrorKind {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(self.as_str())
    }
}

impl Error {
    /// An error of any kind.
    pub fn new(kind: ErrorKind, message: impl fmt::Display) -> Self {
        Self(Box::new(Details {
            kind,
            message: format!("{message:#}"),
            tool: None,
            may_have_been_applied: false,
            facts: Facts::default(),
        }))
    }

    /// An error of kind [`ErrorKind::InvalidArguments`].
    pub fn invalid_arguments(message: impl fmt::Display) -> Self {
        Self::new(ErrorKind::InvalidArguments, message)
    }

    /// An error of kind [`ErrorKind::NotFound`].
    pub fn not_found(message: impl fmt::Display) -> Self {
        Self::new(ErrorKind::NotFound, message)
    }

    /// An error of kind [`ErrorKind::Denied`].
    pub fn denied(message: impl fmt::Display) -> Self {
        Self::new(ErrorKind::Denied, message)
    }

    /// An error of kind [`ErrorKind::Unavailable`].
    pub fn unavailable(message: impl fmt::Display) -> Self {
        Self::new(ErrorKind::Unavailable, message)
    }

    /// An error of kind [`ErrorKind::Failed`].
    pub fn failed(message: impl fmt::Display) -> Self {
        Self::new(ErrorKind::Failed, message)
    }

    /// Says that the call's write may have taken effect, as when a connection is lost after a request has been sent.
    ///
    /// It sets [`may_have_been_applied`](Self::may_have_been_applied), and the message tells a model to check first.
    #[must_use]
    pub fn maybe_applied(self) -> Self {
        self.with_unknown_outcome(Self::CHECK_BEFORE_REPEATING)
    }

    /// What sort of failure it is.
    pub fn kind(&self) -> ErrorKind {
        self.0.kind
    }

    /// The cause, without the tool's name.
    pub fn message(&self) -> &str {
        &self.0.message
    }

    /// The tool that failed; where one tool called another, the innermost.
    pub fn tool(&self) -> Option<&str> {
        self.0.tool.as_deref()
    }

    /// Whether the call's write may have taken effect in spite of the error, so that repeating it could do it twice.
    ///
    /// That is so after a time-out, a dropped call or a lost connection during a commit or an HTTP request, and when
    /// a Rust function or a workflow that is not read-only is cut off. A function that fails of its own accord is
    /// taken at its word, unless a model, a client or a workflow called it and one of its own calls has written.
    pub fn may_have_been_applied(&self) -> bool {
        self.0.may_have_been_applied
    }

    /// The five characters by which PostgreSQL or MySQL classes the fault, such as `23505`. SQLite has none.
    pub fn sqlstate(&self) -> Option<&str> {
        self.0.facts.sqlstate.as_deref()
    }

    /// The sort of constraint that was broken, on any database.
    pub fn violation(&self) -> Option<Violation> {
        self.0.facts.violation
    }

    /// The broken constraint, where the database names it. SQLite names a unique or `NOT NULL` one by its columns.
    pub fn constraint(&self) -> Option<&str> {
        self.0.facts.constraint.as_deref()
    }

    /// The status of an HTTP reply that was not a success.
    pub fn status(&self) -> Option<u16> {
        self.0.facts.status
    }

    /// How long to wait before another try, if a `rate_limit` or a server's `Retry-After` says.
    pub fn retry_after(&self) -> Option<std::time::Duration> {
        self.0.facts.retry_after
    }

    /// Of a workflow's run that was traced: what its nodes did until it failed.
    pub fn trace(&self) -> Option<&[serde_json::Value]> {
        self.0.facts.trace.as_deref()
    }

    #[cfg(feature = "rate-limits")]
    pub(crate) fn with_retry_after(mut self, wait: std::time::Duration) -> Self {
        self.0.facts.retry_after = Some(wait);
        self
    }

    #[cfg(feature = "flows")]
    pub(crate) fn with_trace(mut self, trace: Option<Vec<serde_json::Value>>) -> Self {
        self.0.facts.trace = trace.map(Arc::from);
        self
    }

    #[allow(dead_code, reason = "only workflows, which are optional, read them")]
    pub(crate) fn facts(&self) -> &Facts {
        &self.0.facts
    }

    pub(crate) fn with_facts(mut self, facts: Facts) -> Self {
        self.0.facts = facts;
        self
    }

    pub(crate) fn for_lack_of(mut self, lack: Lack) -> Self {
        self.0.facts.lack = Some(lack);
        self
    }

    /// What the caller should get before it calls again. Nothing, once a second call could repeat a write.
    #[allow(dead_code, reason = "only servers, which are optional, tell it")]
    pub(crate) fn lack(&self) -> Option<&Lack> {
        if self.kind() != ErrorKind::Denied || self.may_have_been_applied() {
            return None;
        }
        self.0.facts.lack.as_ref()
    }

    /// Sets `cause` as its `source()`. It takes over the facts of `inner`, an error of ours among the causes.
    pub(crate) fn caused_by(self, cause: impl Cause + 'static, inner: Option<&Self>) -> Self {
        let source = Some(Arc::new(
            AssertUnwindSafe(Box::new(cause) as Box<dyn Cause>),
        ));
        let facts = Facts {
            source,
            ..inner.map(|inner| inner.0.facts.clone()).unwrap_or_default()
        };
        self.with_facts(facts)
            .marked_as_maybe_applied(inner.is_some_and(Self::may_have_been_applied))
    }

    /// What a model is told of such an error.
    pub(crate) const CHECK_BEFORE_REPEATING: &str =
        "the write may have been applied, so check before you repeat it";

    /// The note for code that was cut off, and that may write.
    pub(crate) const MAY_HAVE_WRITTEN: &str = "a write that it made may have been applied";

    /// Marks it as [`may_have_been_applied`](Self::may_have_been_applied) and, unless it was so already, adds `note`.
    pub(crate) fn with_unknown_outcome(mut self, note: &str) -> Self {
        if !self.0.may_have_been_applied {
            self.0.message = format!("{}; {note}", self.0.message);
        }
        self.marked_as_maybe_applied(true)
    }

    /// Marks it so if `may_be_applied`, and leaves the words as they are.
    pub(crate) fn marked_as_maybe_applied(mut self, may_be_applied: bool) -> Self {
        self.0.may_have_been_applied |= may_be_applied;
        self
    }

    #[cfg(all(feature = "query", feature = "_sql"))]
    pub(crate) fn with_kind(mut self, kind: ErrorKind) -> Self {
        self.0.kind = kind;
        self
    }

    /// The same failure in other words, and of no tool yet.
    pub(crate) fn reworded(&self, message: impl fmt::Display) -> Self {
        Self::new(self.kind(), message)
            .with_facts(self.0.facts.clone())
            .marked_as_maybe_applied(self.may_have_been_applied())
    }

    pub(crate) fn in_tool(mut self, name: &str) -> Self {
        self.0.tool.get_or_insert_with(|| name.to_owned());
        self
    }

    /// Blanks a secret that a server or a function repeated in its message.
    pub(crate) fn without(mut self, secret: &str) -> Self {
        if secret.len() < SHORTEST_SECRET {
            return self;
        }
        self.0.message = self.0.message.replace(secret, REDACTED);
        self.blank_in_writes(secret);
        if self.code().is_some_and(|code| code.contains(secret)) {
            self.0.facts.code = None;
        }
        let was_in_body = self.blank_in_body(secret);
        // A function's own error cannot be blanked, so it goes.
        let mut causes =
            std::iter::successors(std::error::Error::source(&self), |cause| cause.source());
        if was_in_body || causes.any(|cause| format!("{cause} {cause:?}").contains(secret)) {
            self.0.facts.source = None;
        }
        self
    }

    /// Blanks sensitive `values`. Even a short one, such as a card's code, goes where it stands as a word.
    pub(crate) fn without_all(mut self, values: &[String]) -> Self {
        for value in values {
            if value.len() >= SHORTEST_SECRET {
                self = self.without(value);
                continue;
            }
            let message = &self.0.message;
            let places = message.match_indices(value.as_str());
            let places = places.map(|(start, found)| start..start + found.len());
            if let Some(blanked) = blanked(message, places) {
                self.0.message = blanked;
                self.0.facts.source = None;
            }
        }
        self
    }

    pub(crate) fn panicked(payload: &(dyn std::any::Any + Send)) -> Self {
        let text = payload
            .downcast_ref::<&str>()
            .copied()
            .or(payload.downcast_ref::<String>().map(String::as_str));
        Self::failed(format_args!("panicked: {}", text.unwrap_or("no message")))
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.tool() {
            Some(tool) => write!(f, "tool `{tool}`: {}", self.message_with_code()),
            None => f.write_str(&self.message_with_code()),
        }
    }
}

/// Reads like `Display`, since this is what `fn main() -> Result` and `unwrap` print.
impl fmt::Debug for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:?}: {self}", self.kind())
    }
}

impl std::error::Error for Error {
    /// The error that a `#[tool]` function returned, to downcast.
    fn source(&self) -> Option<&(dyn std::error::Error + 'static)> {
        self.0.facts.source.as_ref().map(|cause| cause.0.get())
    }
}

#[doc(hidden)]
impl From<toolwright_plan::MissingVariable> for Error {
    fn from(missing: toolwright_plan::MissingVariable) -> Self {
        Self::unavailable(missing)
    }
}

/// The entry of MCP's `_meta` that holds a failed call's [`ErrorKind`].
#[cfg(feature = "mcp-server")]
pub(crate) const KIND_KEY: &str = "toolwright/errorKind";

/// The entry of MCP's `_meta` that holds a failed call's [code](Error::code).
#[cfg(feature = "mcp-server")]
pub(crate) const CODE_KEY: &str = "toolwright/errorCode";

/// The entry of MCP's `_meta` that is true if a failed call's write may have been applied.
#[cfg(feature = "mcp-server")]
pub(crate) const APPLIED_KEY: &str = "toolwright/mayHaveBeenApplied";

/// The entry of MCP's `_meta` that lists the writes of a workflow's run that has failed.
#[cfg(feature = "mcp-server")]
pub(crate) const WRITES_KEY: &str = "toolwright/writes";

/// The entry of MCP's `_meta` that has the seconds to wait before another try.
#[cfg(feature = "mcp-server")]
pub(crate) const RETRY_AFTER_KEY: &str = "toolwright/retryAfter";
