//! A tool: what callers see of it, and what it does.

use serde::{Deserialize, Serialize};

use crate::workflow::durable::may_be_text;
use crate::{
    Definitions, Field, Http, Kind, Query, Resources, Sql, Success, Type, Vector, is_default,
};

/// Everything that one check accepted.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Bundle {
    /// The tools, in the order of the files.
    pub tools: Vec<Tool>,
    /// What they connect to.
    pub resources: Resources,
}

/// A checked tool.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Tool {
    /// What callers see.
    pub signature: Signature,
    /// What a call does.
    pub action: Action,
}

/// What callers see of a tool.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Signature {
    /// The name that models call.
    pub name: String,
    /// For the model and for rustdoc.
    #[serde(skip_serializing_if = "is_default")]
    pub description: String,
    /// For choosing groups of tools.
    #[serde(skip_serializing_if = "is_default")]
    pub tags: Vec<String>,
    /// Whether a call is known to change nothing.
    #[serde(skip_serializing_if = "is_default")]
    pub read_only: bool,
    /// Seconds, finite and above zero; without it the source's default applies.
    #[serde(skip_serializing_if = "is_default")]
    pub timeout: Option<f64>,
    /// The OAuth scopes that a caller's token must all have.
    #[serde(skip_serializing_if = "is_default")]
    pub scopes: Vec<String>,
    /// What a person must say yes to before a model's or a client's call; see [`confirm`](crate::confirm).
    #[serde(skip_serializing_if = "is_default")]
    pub confirm: Option<String>,
    /// How often each caller may call it.
    #[serde(skip_serializing_if = "is_default")]
    pub rate_limit: Option<RateLimit>,
    /// Whether it needs a credential of the caller's. In a plan, [`Tool::needs_credential`] tells.
    #[serde(skip_serializing_if = "is_default")]
    pub needs_credential: bool,
    /// Whether it is a workflow with an `Approval`, a `Sleep` or a `repeat`, at any depth.
    #[serde(skip_serializing_if = "is_default")]
    pub waits: bool,
    /// Whether its whole result is text that a reply has under a name such as `access_token`.
    #[serde(skip_serializing_if = "is_default")]
    pub picks_secret: bool,
    /// Whether it is a durable workflow.
    #[serde(skip_serializing_if = "is_default")]
    pub is_durable: bool,
    /// The parameters, hidden ones too. An action refers to one by its index here.
    #[serde(skip_serializing_if = "is_default")]
    pub params: Vec<Param>,
}

impl Signature {
    /// The parameters that a caller supplies.
    pub fn visible(&self) -> impl Iterator<Item = &Field> {
        self.params
            .iter()
            .filter(|param| param.from.is_none())
            .map(|param| &param.field)
    }

    /// The parts of the context that fill a parameter, and are a credential or marked as sensitive.
    pub fn secrets_from_context(&self) -> impl Iterator<Item = &ContextField> {
        self.params.iter().filter_map(|param| {
            let from = param.from.as_ref()?;
            let is_caller_s = matches!(from, ContextField::Baggage(_) | ContextField::Claim(_));
            (from.is_credential() || (is_caller_s && param.field.ty.is_sensitive)).then_some(from)
        })
    }

    /// Whether the value of some parameter must stay out of records.
    pub fn has_sensitive(&self) -> bool {
        self.params.iter().any(|param| param.field.ty.is_sensitive)
    }

    /// Makes each parameter sensitive whose namesake in `other` is.
    pub fn inherit_sensitive(&mut self, other: &Self) {
        for Param { field, .. } in &mut self.params {
            let mut others = other.params.iter().map(|param| &param.field);
            field.ty.is_sensitive |=
                others.any(|own| own.ty.is_sensitive && own.name == field.name);
        }
    }

    /// Adds those of `scopes` that it does not need yet.
    pub fn add_scopes(&mut self, scopes: &[String]) {
        for scope in scopes {
            if !self.scopes.contains(scope) {
                self.scopes.push(scope.clone());
            }
        }
    }
}

/// So many calls in so many seconds. Both are above zero.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[allow(missing_docs)]
pub struct RateLimit {
    pub calls: u32,
    pub seconds: u32,
}

impl RateLimit {
    /// Reads text such as `10/minute`.
    pub fn parse(text: &str) -> Option<Self> {
        let (calls, seconds) = crate::rate_limit::parse(text)?;
        Some(Self { calls, seconds })
    }
}

/// As `rate_limit:` writes it.
impl std::fmt::Display for RateLimit {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let mut periods = crate::rate_limit::PERIODS.into_iter();
        match periods.find(|(_, seconds)| *seconds == self.seconds) {
            Some((period, _)) => write!(f, "{}/{period}", self.calls),
            None => write!(f, "{}/{} seconds", self.calls, self.seconds),
        }
    }
}

/// A parameter of a tool.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Param {
    /// Its name and type.
    #[serde(flatten)]
    pub field: Field,
    /// The part of the context that fills it, which hides it from callers.
    #[serde(default, skip_serializing_if = "is_default")]
    pub from: Option<ContextField>,
}

impl From<Field> for Param {
    fn from(field: Field) -> Self {
        Self { field, from: None }
    }
}

/// A part of the `ToolContext`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ContextField {
    /// The credential.
    Auth,
    /// The trace's id.
    TraceId,
    /// The request's id.
    RequestId,
    /// The entry of the baggage with this key.
    Baggage(String),
    /// The claim of the caller's token with this name, or at this path of names.
    Claim(String),
    /// None: the parameter is hidden, and has its default if it has one.
    Nothing,
}

impl ContextField {
    /// Whether it is the caller's `auth`, or is named like a secret.
    pub fn is_credential(&self) -> bool {
        match self {
            Self::Auth => true,
            Self::Baggage(name) | Self::Claim(name) => crate::is_secret_name(name),
            Self::TraceId | Self::RequestId | Self::Nothing => false,
        }
    }
}

/// As `from:` writes it.
impl std::fmt::Display for ContextField {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Auth => f.write_str("auth"),
            Self::TraceId => f.write_str("trace_id"),
            Self::RequestId => f.write_str("request_id"),
            Self::Baggage(key) => write!(f, "baggage.{key}"),
            Self::Claim(name) => write!(f, "claims.{name}"),
            Self::Nothing => f.write_str("default"),
        }
    }
}

/// What a call does.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Action {
    /// Sends a request.
    Http(Box<Http>),
    /// Runs a statement.
    Sql(Box<Sql>),
    /// Runs a model's own query, or shows it the schema.
    Query(Query),
    /// Searches a vector store.
    Vector(Vector),
    /// Calls a Rust function.
    Native(Native),
    /// Calls a tool of an MCP server.
    Mcp(Mcp),
    /// Runs a saved workflow.
    Workflow(Box<crate::workflow::SavedWorkflow>),
}

/// A Rust function.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Native {
    /// The module's path as written, a segment an entry. The generator turns the package's name into `crate`.
    pub module: Vec<String>,
    /// The function's name.
    pub function: String,
    /// True when the entry has `params`, so that any function will do; else it must be a `#[tool]`.
    #[serde(default, skip_serializing_if = "is_default")]
    pub has_params: bool,
    /// What the result must satisfy.
    #[serde(default, skip_serializing_if = "is_default")]
    pub success: Option<Success>,
    /// The result's type.
    #[serde(default, skip_serializing_if = "is_default")]
    pub output: Type,
}

/// One tool of a remote MCP server.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Mcp {
    /// A key of [`Resources::mcp_servers`].
    pub server: String,
    /// Its name on the server.
    pub tool: String,
    /// Whether the structured content is known to be the result itself, and no wrapping of it.
    #[serde(default, skip_serializing_if = "is_default")]
    pub whole: bool,
    /// What the result must satisfy.
    #[serde(default, skip_serializing_if = "is_default")]
    pub success: Option<Success>,
    /// The result's type.
    #[serde(default, skip_serializing_if = "is_default")]
    pub output: Type,
}

impl Tool {
    /// Makes the named types of a tool that was read from JSON lead to their `definitions`.
    pub fn link(&mut self, definitions: &Definitions) {
        self.signature
            .params
            .iter_mut()
            .for_each(|param| definitions.link(&mut param.field.ty));
        match &mut self.action {
            Action::Http(http) => {
                definitions.link(&mut http.output);
                if let Some(errors) = &mut http.errors {
                    definitions.link(&mut errors.ty);
                }
            }
            Action::Workflow(workflow) => workflow.link(definitions),
            Action::Sql(_)
            | Action::Query(_)
            | Action::Vector(_)
            | Action::Native(_)
            | Action::Mcp(_) => {}
        }
    }

    /// Whether a call uses a credential of the caller's.
    pub fn needs_credential(&self) -> bool {
        self.signature.needs_credential
            || self.signature.secrets_from_context().next().is_some()
            || matches!(&self.action, Action::Http(http) if http.forward_auth)
    }

    /// Whether its `response_path` picks text by a name such as `access_token`.
    pub fn picks_secret(&self) -> bool {
        let Action::Http(http) = &self.action else {
            return false;
        };
        let path = http.response_path.as_ref();
        path.is_some_and(|path| path.passes_secret()) && may_be_text(&http.output.kind)
    }

    /// The type of the JSON that a call by name gives.
    pub fn output(&self) -> Type {
        match &self.action {
            Action::Http(http) => http.wrapper().unwrap_or_else(|| http.output.clone()),
            Action::Sql(sql) => sql.last().output(),
            Action::Query(query) => query.output(),
            Action::Vector(_) => Kind::array(Kind::Object(vec![
                Field::new("id", Kind::String),
                Field::new("text", Kind::String),
                Field::new("score", Kind::Float),
                Field::new("metadata", Kind::any_object()),
            ]))
            .into(),
            Action::Native(native) => native.output.clone(),
            Action::Mcp(mcp) => mcp.output.clone(),
            Action::Workflow(workflow) => workflow.output.clone(),
        }
    }
}
