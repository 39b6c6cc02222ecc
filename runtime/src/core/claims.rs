//! What a caller's token says of it, and which tools that opens.

use serde_json::{Map, Value};

use crate::{Error, Registry, Result, Tool, ToolContext};

/// The claim `name`. Names such as `https://example.com/tenant` hold dots, so a path is tried second.
pub(super) fn find<'a>(claims: &'a Map<String, Value>, name: &str) -> Option<&'a Value> {
    let nested = |(at, _)| find(claims.get(&name[..at])?.as_object()?, &name[at + 1..]);
    claims.get(name).or_else(|| name.match_indices('.').find_map(nested)).filter(|value| !value.is_null())
}

/// Issuers write the scopes as `scope` or `scp`, and as one string or a list.
fn has_scope(claims: &Map<String, Value>, scope: &str) -> bool {
    ["scope", "scp"].iter().filter_map(|name| claims.get(*name)).any(|granted| match granted {
        Value::String(all) => all.split(' ').any(|own| own == scope),
        Value::Array(all) => all.iter().any(|own| own == scope),
        _ => false,
    })
}

impl Tool {
    /// The OAuth scopes that a caller's token must all have.
    pub fn scopes(&self) -> &[String] {
        &self.0.signature.scopes
    }

    /// Whether the caller may see and call it. A context with no claims is the application's own.
    #[inline]
    pub(crate) fn is_open_to(&self, cx: &ToolContext) -> bool {
        self.scopes().iter().all(|scope| cx.claims().is_none_or(|claims| has_scope(claims, scope)))
    }

    #[inline]
    pub(crate) fn require_scopes(&self, cx: &ToolContext) -> Result<()> {
        if self.is_open_to(cx) {
            return Ok(());
        }
        Err(Error::denied(format_args!("it needs a token with the scope `{}`", self.scopes().join(" "))))
    }
}

impl Registry {
    /// A view with only the tools that the caller may see.
    #[allow(dead_code, reason = "only optional features list tools to a caller")]
    pub(crate) fn open_to(&self, cx: &ToolContext) -> Self {
        let mut tools = self.list();
        let count = tools.len();
        tools.retain(|tool| tool.is_open_to(cx));
        if tools.len() == count { self.clone() } else { self.narrowed(tools) }
    }
}

/// Each scope that one of the registry's tools needs.
#[allow(dead_code, reason = "only a server, which is optional, tells them")]
pub(crate) fn all_scopes(registry: &Registry) -> Vec<String> {
    let all: std::collections::BTreeSet<_> = registry.list().iter().flat_map(Tool::scopes).cloned().collect();
    all.into_iter().collect()
}

/// The variable that holds the bearer token of our own servers, which no program that we start may inherit.
#[allow(dead_code, reason = "only servers and plugins, which are optional, use it")]
pub(crate) const TOKEN_VARIABLE: &str = "TOOLWRIGHT_TOKEN";
