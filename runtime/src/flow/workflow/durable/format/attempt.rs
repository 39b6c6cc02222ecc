//! An attempt at a node, as a worker gets it and as it reports back.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{RunKey, Shape, StepCall, StoredCaller, StoredError, is_default};
use crate::core::node::Values;
use crate::value::ExactJson;

#[derive(Serialize, Deserialize)]
pub(crate) struct StoredAttempt {
    pub version: u32,
    pub workflow: String,
    pub key: RunKey,
    pub step: usize,
    pub item: usize,
    pub round: u32,
    pub call: StepCall,
    /// What the result must be like for the run's expressions to mean what they did.
    pub expects: Shape,
    pub inputs: ExactJson,
    #[serde(default, skip_serializing_if = "is_default")]
    pub variables: Values,
    pub caller: StoredCaller,
    /// The answers to the `confirm`s that earlier tries came to, by their digests.
    #[serde(default, skip_serializing_if = "is_default")]
    pub confirmations: Vec<(String, bool)>,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct AttemptReport {
    pub version: u32,
    pub end: AttemptEnd,
    /// What the node has streamed.
    #[serde(default, skip_serializing_if = "is_default")]
    pub text: Option<String>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub details: Vec<Value>,
    /// The variables that the node has set.
    #[serde(default, skip_serializing_if = "is_default")]
    pub variables: BTreeMap<String, Value>,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum AttemptEnd {
    Result(ExactJson),
    Error(StoredError),
    /// It has come to a `confirm`, and has written nothing. It starts over once that has an answer.
    Question {
        digest: String,
        text: String,
    },
}

impl AttemptReport {
    pub fn of(end: AttemptEnd) -> Self {
        Self {
            version: super::VERSION,
            end,
            text: None,
            details: Vec::new(),
            variables: BTreeMap::new(),
        }
    }
}
