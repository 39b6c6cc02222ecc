//! What can be read of a run without a worker, and the answers that are sent to it.

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::{RunKey, StoredError, is_default};
use crate::flow::workflow::durable::{Answer, NodeState, RunState, Wait};
use crate::value::ExactJson;

/// What never changes of a run.
#[derive(Serialize, Deserialize)]
pub(crate) struct Header {
    pub version: u32,
    pub workflow: String,
    pub key: RunKey,
    pub starter: StarterIdentity,
}

/// What tells a run's starter from other callers.
#[derive(Serialize, Deserialize)]
pub(crate) struct StarterIdentity {
    pub subject: Option<String>,
    pub issuer: Option<Value>,
    /// Of a caller without a subject: the digest of its claims and its baggage.
    pub digest: Option<String>,
    /// The claims by which the run's tools choose whose data they reach.
    #[serde(default, skip_serializing_if = "is_default")]
    pub tenant_claims: Map<String, Value>,
    /// The baggage by which they do.
    #[serde(default, skip_serializing_if = "is_default")]
    pub tenant_baggage: Map<String, Value>,
}

/// How far a run has come.
#[derive(Serialize, Deserialize)]
pub(crate) struct Progress {
    pub version: u32,
    pub state: RunState,
    pub nodes: Vec<(String, NodeState)>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub waits: Vec<OpenWait>,
    /// The latest answers, each with its [`StoredAnswer::receipt`].
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub answers: Vec<(String, Answer)>,
    /// Only a run's last word has this or `error`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub outcome: Option<ExactJson>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub error: Option<StoredError>,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct OpenWait {
    /// No other wait of the run has it, so a late answer cannot meet a later question.
    pub ticket: u64,
    pub wait: Wait,
}

/// A person's answer, from a caller who was found to have the right.
#[derive(Serialize, Deserialize)]
pub(crate) struct StoredAnswer {
    pub version: u32,
    pub ticket: u64,
    /// By this the sender finds out whether its answer was the one that counted.
    pub receipt: String,
    pub approved: bool,
    pub by: Option<String>,
    pub comment: Option<String>,
}
