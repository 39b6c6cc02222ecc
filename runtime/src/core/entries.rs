//! A tool that a `native` entry wraps is reachable only through that entry, which may guard it.

use std::collections::HashSet;
use std::sync::Arc;

use crate::core::tool::Body;
use crate::{Error, Registry, Result, Tool, ToolContext};

/// A wrapped function or node, with the guards of its entry.
struct Guarded(Tool);

/// In a plugin's context: the tools that the server in front of it guards, and that this caller may not reach.
pub(crate) struct ClosedTools(pub Vec<String>);

/// The tools that some entries wrap.
pub(crate) struct Wrapped(HashSet<usize>);

impl Wrapped {
    pub(crate) fn by<'a>(entries: impl IntoIterator<Item = &'a Tool>) -> Self {
        let functions = entries
            .into_iter()
            .filter_map(|entry| entry.0.wraps.as_ref());
        Self(functions.map(Tool::identity).collect())
    }

    /// Whether `tool` is one of them, under any name. An entry can share its function's code, and is not.
    pub(crate) fn contains(&self, tool: &Tool) -> bool {
        tool.0.wraps.is_none() && self.0.contains(&tool.identity())
    }
}

impl Tool {
    /// The address of its code, which a new name or a prefix leaves as it is.
    fn identity(&self) -> usize {
        match &self.0.body {
            Body::Planned(planned) => Arc::as_ptr(planned).addr(),
            Body::Handler(handler) => Arc::as_ptr(handler).addr(),
            Body::Relay(relay) => Arc::as_ptr(relay).addr(),
        }
    }

    /// A plugin cannot see the entries that wrap its tools, so it is told which of them its other tools must not call.
    #[inline]
    pub(crate) fn require_not_closed(&self, cx: &ToolContext) -> Result<()> {
        let Some(ClosedTools(closed)) = cx.of_caller().extension() else {
            return Ok(());
        };
        if closed
            .iter()
            .any(|name| name == self.name() || *name == self.0.own_name)
        {
            return Err(Error::denied(
                "it needs the scopes or the approval that its entry in tools.yaml asks for",
            ));
        }
        Ok(())
    }

    /// Notes that this entry runs `function`. The entry then asks of its callers all that the function does.
    pub(crate) fn wrapping(self, function: &Tool) -> Self {
        let own = &function.0.signature;
        self.edited(|entry| {
            entry.signature.add_scopes(&own.scopes);
            entry.signature.confirm = entry
                .signature
                .confirm
                .take()
                .or_else(|| own.confirm.clone());
            for limit in &function.0.rate_limits {
                if !entry.rate_limits.contains(limit) {
                    entry.rate_limits.push(limit.clone());
                }
            }
            entry.signature.inherit_sensitive(own);
            entry.signature.needs_credential |= own.needs_credential;
            entry.wraps = Some(function.clone());
        })
    }
}

fn function_key(function: &Tool) -> String {
    format!("function {:x}", function.identity())
}

fn node_key(name: &str) -> String {
    format!("node {name}")
}

impl Registry {
    /// Keeps the guards of `entry` for the ways to its function that need no registered tool: the function's own
    /// placeholder, and a node's own name in a workflow. Views share them, so leaving the entry out lifts none.
    pub(crate) fn keep_guards_of(&self, entry: &Tool) {
        let (Some(function), guards) = (&entry.0.wraps, &entry.0.signature) else {
            return;
        };
        let has_limit = !entry.0.rate_limits.is_empty();
        if guards.scopes.is_empty()
            && guards.confirm.is_none()
            && !has_limit
            && !guards.has_sensitive()
        {
            return;
        }
        let key = match &function.0.node {
            Some(node) => node_key(node.declaration().name()),
            None => function_key(function),
        };
        let guarded = function.clone().edited(|function| {
            function.signature.scopes.clone_from(&guards.scopes);
            function.signature.confirm.clone_from(&guards.confirm);
            function.rate_limits.clone_from(&entry.0.rate_limits);
            function.signature.inherit_sensitive(guards);
        });
        self.registered().insert(&key, Guarded(guarded));
    }

    /// `function` under the guards of the entry that wraps it, if one does.
    pub(crate) fn guarded_function(&self, function: &Tool) -> Option<Tool> {
        if function.0.wraps.is_some() {
            return None;
        }
        self.registered()
            .get::<Guarded>(&function_key(function))
            .map(|guarded| guarded.0.clone())
    }

    /// The names of the wrapped tools whose entries need a scope that the caller lacks, or an approval.
    #[allow(dead_code, reason = "only plugins, which are optional, are told")]
    pub(crate) fn closed_to(&self, cx: &ToolContext) -> Vec<String> {
        let keys = self.registered().names::<Guarded>();
        let mut closed = Vec::new();
        for guarded in keys
            .iter()
            .filter_map(|key| self.registered().get::<Guarded>(key))
        {
            let Guarded(tool) = &*guarded;
            if !tool.is_open_to(cx) || tool.may_ask() && !cx.provenance().is_approved {
                closed.push(tool.0.own_name.clone());
            }
        }
        closed
    }

    /// The node `name` as a tool under the guards of the entry that wraps it, if one does.
    #[allow(
        dead_code,
        reason = "only workflows, which are optional, run nodes by name"
    )]
    pub(crate) fn guarded_node(&self, name: &str) -> Option<Tool> {
        self.registered()
            .get::<Guarded>(&node_key(name))
            .map(|guarded| guarded.0.clone())
    }
}
