//! What travels with a call beside its arguments.

use std::any::Any;
use std::fmt;
use std::sync::Arc;

use secrecy::{ExposeSecret, SecretString};
use serde_json::{Map, Value};
use toolwright_plan::ContextField;

use crate::core::call::{DeriveIds, StepWrites};
use crate::core::provenance::Provenance;
use crate::value::suggestion;
use crate::{Error, Registry, Result};

/// Who a call is made for: ids for tracing, a credential, and the application's own baggage.
///
/// The application makes it; a model never sees or sets it. Clones are cheap.
///
/// ```
/// let cx = toolwright::ToolContext::new().with_trace_id("4bf92f35").with_baggage("tenant", "acme");
/// assert_eq!(cx.baggage()["tenant"], "acme");
/// ```
#[derive(Clone, Default)]
pub struct ToolContext {
    fields: Arc<Fields>,
    registry: Option<Registry>,
    provenance: Provenance,
    step_writes: Option<Arc<StepWrites>>,
    /// `None` where ids are random. It is not among the `fields`, which would be copied for each node of a workflow.
    id_source: Option<Arc<dyn DeriveIds>>,
}

#[derive(Clone, Debug, Default)]
struct Fields {
    trace_id: Option<String>,
    request_id: Option<String>,
    flow_id: Option<String>,
    caller: Caller,
    auth: Option<Auth>,
    baggage: Map<String, Value>,
    claims: Option<Arc<Map<String, Value>>>,
    /// The scopes of a caller with no claims. `None` is all of them, as a local caller has.
    scopes_without_claims: Option<Vec<String>>,
    /// What the floors above keep for the calls inside one of theirs, at most one of each type.
    extensions: Vec<Arc<dyn Any + Send + Sync>>,
}

/// What makes a call.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Caller {
    /// An agent, for its model.
    Agent,
    /// A `#[flow]` or a workflow.
    Flow,
    /// An MCP client.
    Mcp,
    /// The command line.
    Cli,
    /// The application itself.
    #[default]
    Other,
}

impl Caller {
    const ALL: [Self; 5] = [Self::Agent, Self::Flow, Self::Mcp, Self::Cli, Self::Other];

    /// The caller in lower case, as logs and globals write it.
    pub fn as_str(self) -> &'static str {
        ["agent", "flow", "mcp", "cli", "other"][self as usize]
    }
}

/// A credential. It is never printed, and is wiped from memory when dropped.
#[derive(Clone)]
pub struct Auth(SecretString);

impl Auth {
    /// Wraps a credential, such as `Bearer abc`.
    pub fn new(credential: impl Into<String>) -> Self {
        Self(credential.into().into())
    }

    /// The credential itself.
    pub fn expose(&self) -> &str {
        self.0.expose_secret()
    }
}

impl fmt::Debug for Auth {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Auth(..)")
    }
}

impl ToolContext {
    /// An empty context that uses the global registry.
    pub fn new() -> Self {
        Self::default()
    }

    /// Reads a JSON object with any of `trace_id`, `request_id`, `flow_id`, `caller`, `auth` (or
    /// `auth_context`), `baggage` and `claims`. Another key is an error.
    pub fn from_globals(globals: Value) -> Result<Self> {
        const KEYS: [&str; 8] = [
            "trace_id",
            "request_id",
            "flow_id",
            "caller",
            "auth",
            "auth_context",
            "baggage",
            "claims",
        ];
        let Value::Object(globals) = globals else {
            return Err(Error::invalid_arguments(
                "the globals must be a JSON object",
            ));
        };
        globals
            .into_iter()
            .try_fold(Self::new(), |mut cx, (key, value)| {
                let wrong = |expected| {
                    Error::invalid_arguments(format_args!("the global `{key}` must be {expected}"))
                };
                Ok(match (key.as_str(), value) {
                    (key, _) if !KEYS.contains(&key) => {
                        let help = suggestion(key, KEYS)
                            .unwrap_or("; values of your own go under `baggage`".into());
                        return Err(Error::invalid_arguments(format_args!(
                            "unknown global `{key}`{help}"
                        )));
                    }
                    (_, Value::Null) => cx,
                    ("baggage", Value::Object(baggage)) => {
                        cx.edit().baggage = baggage;
                        cx
                    }
                    ("claims", Value::Object(claims)) => cx.with_claims(claims),
                    ("baggage" | "claims", _) => return Err(wrong("an object")),
                    ("caller", Value::String(name)) => {
                        let known = Caller::ALL
                            .into_iter()
                            .find(|caller| caller.as_str().eq_ignore_ascii_case(&name));
                        cx.with_caller(known.unwrap_or_default())
                    }
                    ("trace_id", Value::String(id)) => cx.with_trace_id(id),
                    ("request_id", Value::String(id)) => cx.with_request_id(id),
                    ("flow_id", Value::String(id)) => cx.with_flow_id(id),
                    (_, Value::String(credential)) => cx.with_auth(credential),
                    _ => return Err(wrong("a string")),
                })
            })
    }

    fn edit(&mut self) -> &mut Fields {
        Arc::make_mut(&mut self.fields)
    }

    /// Makes typed calls use this registry's hooks, limits and resources, in place of the global one's.
    #[must_use]
    pub fn with_registry(self, registry: &Registry) -> Self {
        Self {
            registry: Some(registry.clone()),
            ..self
        }
    }

    /// Sets the trace's id, which HTTP tools send as `X-Trace-Id`.
    #[must_use]
    pub fn with_trace_id(mut self, id: impl Into<String>) -> Self {
        self.edit().trace_id = Some(id.into());
        self
    }

    /// Sets the request's id, which HTTP tools send as `X-Request-Id`.
    #[must_use]
    pub fn with_request_id(mut self, id: impl Into<String>) -> Self {
        self.edit().request_id = Some(id.into());
        self
    }

    /// Sets the id of the running flow.
    #[must_use]
    pub fn with_flow_id(mut self, id: impl Into<String>) -> Self {
        self.edit().flow_id = Some(id.into());
        self
    }

    /// Sets what makes the call.
    #[must_use]
    pub fn with_caller(mut self, caller: Caller) -> Self {
        self.edit().caller = caller;
        self
    }

    /// Sets the credential. A tool with `forward_auth` sends it, as it is, as `Authorization`.
    #[must_use]
    pub fn with_auth(mut self, credential: impl Into<String>) -> Self {
        self.edit().auth = Some(Auth::new(credential));
        self
    }

    /// Adds an entry to the baggage, from which `from: baggage.KEY` fills a hidden parameter.
    #[must_use]
    pub fn with_baggage(mut self, key: impl Into<String>, value: impl Into<Value>) -> Self {
        self.edit().baggage.insert(key.into(), value.into());
        self
    }

    /// Sets the claims of a token that has been verified. They fill `from: claims.NAME`, and a tool with
    /// `scopes` is then open to a model or a client only if `scope` or `scp` has those.
    #[must_use]
    pub fn with_claims(mut self, claims: impl Into<Arc<Map<String, Value>>>) -> Self {
        self.edit().claims = Some(claims.into());
        self
    }

    /// The claims of the caller's token, if it came with one.
    pub fn claims(&self) -> Option<&Map<String, Value>> {
        self.fields.claims.as_deref()
    }

    /// The registry that calls with this context use.
    pub fn registry(&self) -> &Registry {
        self.registry
            .as_ref()
            .unwrap_or_else(|| Registry::process())
    }

    /// The trace's id.
    pub fn trace_id(&self) -> Option<&str> {
        self.fields.trace_id.as_deref()
    }

    /// The request's id.
    pub fn request_id(&self) -> Option<&str> {
        self.fields.request_id.as_deref()
    }

    /// The id of the running flow.
    pub fn flow_id(&self) -> Option<&str> {
        self.fields.flow_id.as_deref()
    }

    /// What makes the call.
    pub fn caller(&self) -> Caller {
        self.fields.caller
    }

    /// The credential.
    pub fn auth(&self) -> Option<&Auth> {
        self.fields.auth.as_ref()
    }

    /// The application's own values.
    pub fn baggage(&self) -> &Map<String, Value> {
        &self.fields.baggage
    }

    pub(crate) fn provenance(&self) -> Provenance {
        self.provenance
    }

    pub(crate) fn with_provenance(self, provenance: Provenance) -> Self {
        Self { provenance, ..self }
    }

    pub(crate) fn step_writes(&self) -> Option<&Arc<StepWrites>> {
        self.step_writes.as_ref()
    }

    pub(crate) fn with_step_writes(self, step_writes: Option<Arc<StepWrites>>) -> Self {
        Self {
            step_writes,
            ..self
        }
    }

    pub(crate) fn id_source(&self) -> Option<&Arc<dyn DeriveIds>> {
        self.id_source.as_ref()
    }

    pub(crate) fn with_id_source(self, id_source: Option<Arc<dyn DeriveIds>>) -> Self {
        Self { id_source, ..self }
    }

    pub(crate) fn scopes_without_claims(&self) -> Option<&[String]> {
        self.fields.scopes_without_claims.as_deref()
    }

    /// Leaves the caller only these scopes, unless it has claims.
    #[allow(
        dead_code,
        reason = "only servers, which are optional, have remote callers"
    )]
    pub(crate) fn with_only_scopes(mut self, scopes: Vec<String>) -> Self {
        self.edit().scopes_without_claims = Some(scopes);
        self
    }

    pub(crate) fn extension<T: Any>(&self) -> Option<&T> {
        self.fields
            .extensions
            .iter()
            .find_map(|extension| extension.downcast_ref())
    }

    pub(crate) fn with_extension<T: Any + Send + Sync>(mut self, extension: Arc<T>) -> Self {
        let extensions = &mut self.edit().extensions;
        extensions.retain(|other| !other.is::<T>());
        extensions.push(extension);
        self
    }

    /// What a hidden parameter is filled with.
    pub(crate) fn field(&self, field: &ContextField) -> Option<Value> {
        match field {
            ContextField::Nothing => None,
            ContextField::Claim(name) => super::claims::find(self.claims()?, name).cloned(),
            ContextField::Auth => self.auth().map(|auth| auth.expose().into()),
            ContextField::TraceId => self.trace_id().map(Value::from),
            ContextField::RequestId => self.request_id().map(Value::from),
            ContextField::Baggage(key) => self
                .baggage()
                .get(key)
                .filter(|value| !value.is_null())
                .cloned(),
        }
    }
}

/// Shows the baggage's keys only, since its values may be secrets.
impl fmt::Debug for ToolContext {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ToolContext")
            .field("trace_id", &self.trace_id())
            .field("request_id", &self.request_id())
            .field("flow_id", &self.flow_id())
            .field("caller", &self.caller())
            .field("auth", &self.auth())
            .field("baggage", &self.baggage().keys().collect::<Vec<_>>())
            .finish()
    }
}
