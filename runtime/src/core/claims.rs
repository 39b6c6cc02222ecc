//! What a caller's token says of it, and which tools that opens.

use std::borrow::Cow;

use serde_json::{Map, Value};

use crate::error::Lack;
use crate::{Error, Registry, Result, Tool, ToolContext};

/// The claim `name`. Names such as `https://example.com/tenant` hold dots, so a path is tried second.
pub(crate) fn find<'a>(claims: &'a Map<String, Value>, name: &str) -> Option<&'a Value> {
    let nested = |(at, _)| find(claims.get(&name[..at])?.as_object()?, &name[at + 1..]);
    claims
        .get(name)
        .or_else(|| name.match_indices('.').find_map(nested))
        .filter(|value| !value.is_null())
}

/// Takes out whatever [`find`] could give for `name`.
#[allow(
    dead_code,
    reason = "only durable runs, which are optional, keep a context"
)]
pub(crate) fn remove(claims: &mut Map<String, Value>, name: &str) {
    claims.shift_remove(name);
    for (at, _) in name.match_indices('.') {
        if let Some(Value::Object(inner)) = claims.get_mut(&name[..at]) {
            remove(inner, &name[at + 1..]);
        }
    }
}

/// In a context: the claims that hold the caller's scopes. If it names none, they are `scope` and `scp`.
pub(crate) struct ScopeClaims(pub Vec<String>);

/// In a context: the scopes that the starter of a durable run had.
#[allow(dead_code, reason = "durable runs are optional")]
pub(crate) struct GrantedScopes(pub Vec<String>);

/// The claims that may change when a token is renewed.
const RENEWED_CLAIMS: [&str; 10] = [
    "exp",
    "iat",
    "nbf",
    "jti",
    "uti",
    "aio",
    "rh",
    "auth_time",
    "scope",
    "scp",
];

static USUAL_SCOPE_CLAIMS: ScopeClaims = ScopeClaims(Vec::new());

impl ScopeClaims {
    pub(crate) fn names(&self) -> Vec<&str> {
        if self.0.is_empty() {
            vec!["scope", "scp"]
        } else {
            self.0.iter().map(String::as_str).collect()
        }
    }

    /// Issuers write the scopes as one string or as a list.
    fn scopes_in<'a>(&self, claims: &'a Map<String, Value>) -> Vec<&'a str> {
        let mut scopes = Vec::new();
        for name in self.names() {
            match find(claims, name) {
                Some(Value::String(all)) => scopes.extend(all.split(' ')),
                Some(Value::Array(all)) => scopes.extend(all.iter().filter_map(Value::as_str)),
                _ => {}
            }
        }
        scopes
    }
}

/// The refusal of a caller whose token lacks one of `scopes`.
pub(crate) fn lacking_scopes(scopes: &[String]) -> Error {
    Error::denied(format_args!(
        "it needs a token with the scope `{}`",
        scopes.join(" ")
    ))
    .for_lack_of(Lack::Scopes(scopes.to_vec()))
}

impl ToolContext {
    /// Who the caller's token is for.
    pub(crate) fn subject(&self) -> Option<Cow<'_, str>> {
        match self.of_caller().claims()?.get("sub")? {
            Value::Null => None,
            Value::String(subject) => Some(subject.into()),
            // The standard wants a string, but some issuers write a number.
            other => Some(other.to_string().into()),
        }
    }

    /// The claims that stay the same when the caller renews a token.
    #[allow(dead_code, reason = "only optional features know a caller again")]
    pub(crate) fn lasting_claims(&self) -> Map<String, Value> {
        let mut claims = self.claims().cloned().unwrap_or_default();
        claims.retain(|name, _| !RENEWED_CLAIMS.contains(&name.as_str()));
        claims
    }

    /// The caller's scopes, or `None` for a local caller with no claims, whom no scope binds.
    pub(crate) fn granted_scopes(&self) -> Option<Vec<&str>> {
        let caller = self.of_caller();
        if let Some(GrantedScopes(scopes)) = caller.extension() {
            return Some(scopes.iter().map(String::as_str).collect());
        }
        match caller.claims() {
            Some(claims) => Some(
                caller
                    .extension()
                    .unwrap_or(&USUAL_SCOPE_CLAIMS)
                    .scopes_in(claims),
            ),
            None => Some(
                caller
                    .scopes_without_claims()?
                    .iter()
                    .map(String::as_str)
                    .collect(),
            ),
        }
    }
}

impl Tool {
    /// The OAuth scopes that a caller's token must all have.
    pub fn scopes(&self) -> &[String] {
        &self.0.signature.scopes
    }

    /// Whether the caller may see and call it.
    #[inline]
    pub(crate) fn is_open_to(&self, cx: &ToolContext) -> bool {
        if self.scopes().is_empty() {
            return true;
        }
        let Some(granted) = cx.granted_scopes() else {
            return true;
        };
        self.scopes()
            .iter()
            .all(|scope| granted.contains(&scope.as_str()))
    }

    #[inline]
    pub(crate) fn require_scopes(&self, cx: &ToolContext) -> Result<()> {
        if self.is_open_to(cx) {
            return Ok(());
        }
        Err(lacking_scopes(self.scopes()))
    }
}

impl Registry {
    /// A view with only the tools that the caller may see.
    #[allow(dead_code, reason = "only optional features list tools to a caller")]
    pub(crate) fn open_to(&self, cx: &ToolContext) -> Self {
        let mut tools = self.list();
        let count = tools.len();
        tools.retain(|tool| tool.is_open_to(cx));
        if tools.len() == count {
            self.clone()
        } else {
            self.narrowed(tools)
        }
    }
}

/// Each scope that one of the registry's tools needs.
#[allow(dead_code, reason = "only a server, which is optional, tells them")]
pub(crate) fn all_scopes(registry: &Registry) -> Vec<String> {
    let all: std::collections::BTreeSet<_> = registry
        .list()
        .iter()
        .flat_map(Tool::scopes)
        .cloned()
        .collect();
    all.into_iter().collect()
}

/// The variable that holds the bearer token of our own servers, which no program that we start may inherit.
#[allow(
    dead_code,
    reason = "only servers and plugins, which are optional, use it"
)]
pub(crate) const TOKEN_VARIABLE: &str = "TOOLWRIGHT_TOKEN";

/// The variable that holds the key with which replicas sign their questions, which no program may inherit either.
#[allow(
    dead_code,
    reason = "only servers and plugins, which are optional, use it"
)]
pub(crate) const STATE_KEY_VARIABLE: &str = "TOOLWRIGHT_STATE_KEY";
