//! Whom a run's nodes are called for: the starter's context, without any credential.

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};
use toolwright_plan::ContextField;

use super::is_default;
use crate::core::claims::{self, GrantedScopes};
use crate::core::provenance::{Provenance, Starter};
use crate::core::sensitive::drop_secrets;
use crate::{Registry, ToolContext};

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct StoredCaller {
    #[serde(default, skip_serializing_if = "is_default")]
    claims: Option<Map<String, Value>>,
    #[serde(default, skip_serializing_if = "is_default")]
    baggage: Map<String, Value>,
    /// `None` for a local caller, whom no scope binds. A worker need not know which claims held them.
    scopes: Option<Vec<String>>,
    /// Whether a person has said yes to the tool that started the run, which covers each `confirm` inside.
    #[serde(default, skip_serializing_if = "is_default")]
    is_approved: bool,
    #[serde(default, skip_serializing_if = "is_default")]
    trace_id: Option<String>,
    #[serde(default, skip_serializing_if = "is_default")]
    request_id: Option<String>,
}

impl StoredCaller {
    pub fn of(cx: &ToolContext) -> Self {
        let claims = cx.claims().or(cx.of_caller().claims());
        let scopes = cx.granted_scopes();
        let mut claims = claims.map(|claims| drop_secrets(claims, cx));
        let mut baggage = drop_secrets(cx.baggage(), cx);
        // What any tool calls sensitive is so, though this workflow does not use that tool.
        for field in cx.registry().context_secrets() {
            match (field, &mut claims) {
                (ContextField::Baggage(key), _) => drop(baggage.shift_remove(&key)),
                // The audit and the rights to the run need the subject.
                (ContextField::Claim(name), Some(claims)) if name != "sub" => {
                    claims::remove(claims, &name)
                }
                _ => {}
            }
        }
        Self {
            claims,
            baggage,
            scopes: scopes.map(|scopes| scopes.into_iter().map(str::to_owned).collect()),
            is_approved: cx.provenance().is_approved,
            trace_id: cx.trace_id().map(str::to_owned),
            request_id: cx.request_id().map(str::to_owned),
        }
    }

    /// A context for which every guard holds.
    pub fn into_context(self, registry: &Registry) -> ToolContext {
        let mut cx = ToolContext::new()
            .with_registry(registry)
            .with_provenance(Provenance {
                starter: Starter::Client,
                is_approved: self.is_approved,
            });
        if let Some(claims) = self.claims {
            cx = cx.with_claims(claims);
        }
        for (key, value) in self.baggage {
            cx = cx.with_baggage(key, value);
        }
        if let Some(scopes) = self.scopes {
            cx = cx.with_extension(Arc::new(GrantedScopes(scopes)));
        }
        if let Some(id) = self.trace_id {
            cx = cx.with_trace_id(id);
        }
        if let Some(id) = self.request_id {
            cx = cx.with_request_id(id);
        }
        cx
    }
}
