//! The one error type, and the kinds that code can match on.

use std::fmt;
use std::panic::AssertUnwindSafe;
use std::sync::Arc;

use serde_json::Value;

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
    pub status: Option<u16>,
    #[cfg_attr(not(feature = "workflow"), allow(dead_code))]
    pub retry_after: Option<std::time::Duration>,
    pub writes: Option<Arc<[NodeWrite]>>,
    /// It is only ever read, so a panic cannot leave it half changed.
    pub source: Option<Arc<AssertUnwindSafe<Box<dyn Cause>>>>,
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

/// A write of a workflow's run that has failed: see [`Error::writes`].
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct NodeWrite {
    /// The node's name. In a workflow that a node called, it is `outer.inner`, or `outer[ITEM].inner`.
    pub node: String,
    /// Which item it ran for, from 0, if the node has `for_each`.
    pub item: Option<usize>,
    /// The tool that it called, or the node's type.
    pub tool: String,
    /// Its result, if it completed.
    pub result: Option<Value>,
}

impl NodeWrite {
    /// Whether nobody knows if it took effect: it was cut off, or got no answer.
    pub fn is_in_doubt(&self) -> bool {
        self.result.is_none()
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

    /// Of a workflow's run: each node or item that is not read-only and has completed, and each that is in doubt.
    ///
    /// Nothing undoes them, so if there are any, [`may_have_been_applied`](Self::may_have_been_applied) is true.
    pub fn writes(&self) -> &[NodeWrite] {
        self.0.facts.writes.as_deref().unwrap_or_default()
    }

    #[cfg(feature = "workflow")]
    pub(crate) fn with_writes(mut self, writes: Vec<NodeWrite>) -> Self {
        self.0.facts.writes = Some(writes.into());
        self.marked_as_maybe_applied(true)
    }

    /// The writes as a client gets them, if there are any. Results are left out once they have taken a mebibyte.
    #[cfg(any(feature = "workflow", feature = "mcp-server"))]
    pub(crate) fn writes_json(&self) -> Option<Value> {
        let mut bytes = 0;
        let as_json = |write: &NodeWrite| {
            let status = if write.is_in_doubt() { "in_doubt" } else { "completed" };
            let mut json = serde_json::json!({"node": write.node, "tool": write.tool, "status": status});
            if let Some(item) = write.item {
                json["item"] = item.into();
            }
            if let Some(result) = write.result.as_ref().filter(|_| bytes < 1 << 20) {
                bytes += result.to_string().len();
                if bytes < 1 << 20 {
                    json["result"] = result.clone();
                }
            }
            json
        };
        Some(self.0.facts.writes.as_ref()?.iter().map(as_json).collect())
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

    #[allow(dead_code, reason = "only workflows, which are optional, read them")]
    pub(crate) fn facts(&self) -> &Facts {
        &self.0.facts
    }

    pub(crate) fn with_facts(mut self, facts: Facts) -> Self {
        self.0.facts = facts;
        self
    }

    /// The same, with `cause` as its `source()`. It takes over the facts of `inner`, an error of ours among the causes.
    pub(crate) fn caused_by(self, cause: impl Cause + 'static, inner: Option<&Self>) -> Self {
        let source = Some(Arc::new(AssertUnwindSafe(Box::new(cause) as Box<dyn Cause>)));
        let facts = Facts { source, ..inner.map(|inner| inner.0.facts.clone()).unwrap_or_default() };
        self.with_facts(facts).marked_as_maybe_applied(inner.is_some_and(Self::may_have_been_applied))
    }

    /// What a model is told of such an error.
    pub(crate) const CHECK_BEFORE_REPEATING: &str =
        "the write may have been applied, so check before you repeat it";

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
        // Anything shorter is no secret worth garbling the message for.
        if secret.len() < 4 {
            return self;
        }
        self.0.message = self.0.message.replace(secret, "[redacted]");
        if let Some(writes) = &mut self.0.facts.writes {
            Arc::make_mut(writes)
                .iter_mut()
                .filter_map(|write| write.result.as_mut())
                .for_each(|result| blank(result, secret));
        }
        // A function's own error cannot be blanked, so it goes.
        let mut causes = std::iter::successors(std::error::Error::source(&self), |cause| cause.source());
        if causes.any(|cause| format!("{cause} {cause:?}").contains(secret)) {
            self.0.facts.source = None;
        }
        self
    }

    pub(crate) fn panicked(payload: &(dyn std::any::Any + Send)) -> Self {
        let text =
            payload.downcast_ref::<&str>().copied().or(payload.downcast_ref::<String>().map(String::as_str));
        Self::failed(format_args!("panicked: {}", text.unwrap_or("no message")))
    }
}

fn blank(value: &mut Value, secret: &str) {
    match value {
        Value::String(text) if text.contains(secret) => *text = text.replace(secret, "[redacted]"),
        Value::Array(items) => items.iter_mut().for_each(|item| blank(item, secret)),
        Value::Object(members) => members.values_mut().for_each(|member| blank(member, secret)),
        _ => {}
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.tool() {
            Some(tool) => write!(f, "tool `{tool}`: {}", self.message()),
            None => f.write_str(self.message()),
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

/// The entry of MCP's `_meta` that is true if a failed call's write may have been applied.
#[cfg(feature = "mcp-server")]
pub(crate) const APPLIED_KEY: &str = "toolwright/mayHaveBeenApplied";

/// The entry of MCP's `_meta` that lists the writes of a workflow's run that has failed.
#[cfg(feature = "mcp-server")]
pub(crate) const WRITES_KEY: &str = "toolwright/writes";
