//! What an agent's run gives, whether or not it ends in an answer.

use std::fmt;

use serde::Serialize;
use serde_json::{Map, Value};

use super::TracedCall;
use crate::flow::model::{FinishReason, Usage};
use crate::{Error, ErrorKind, Message};

/// An agent's answer, and how it came about.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct AgentRun {
    /// The answer.
    pub answer: String,
    /// The workflow document that a [`FotAgent`](super::FotAgent) ran.
    pub plan: Option<String>,
    /// That workflow's outputs.
    pub outputs: Map<String, Value>,
    /// Every call, those inside workflows too, in the order in which they began.
    pub trace: Vec<TracedCall>,
    /// The conversation without the agent's own system message. Add a question to go on with it.
    pub messages: Vec<Message>,
    /// How often the model was asked.
    pub steps: u32,
    /// The tokens of those requests, as far as the server told them.
    pub usage: Usage,
    /// Why the model's last message ended. After [`FinishReason::Length`] the answer is incomplete.
    pub finish_reason: Option<FinishReason>,
}

impl AgentRun {
    pub(super) fn new(messages: Vec<Message>) -> Self {
        Self {
            answer: String::new(),
            plan: None,
            outputs: Map::new(),
            trace: Vec::new(),
            messages,
            steps: 0,
            usage: Usage::default(),
            finish_reason: None,
        }
    }
}

/// Why an agent has no answer, with what it did until then. It converts to [`Error`].
#[derive(Clone)]
pub struct AgentError {
    error: Error,
    run: Box<AgentRun>,
}

impl AgentError {
    pub(super) fn new(error: Error, run: AgentRun) -> Self {
        Self {
            error,
            run: Box::new(run),
        }
    }

    /// What sort of failure it is.
    pub fn kind(&self) -> ErrorKind {
        self.error.kind()
    }

    /// The run up to the failure. The calls in its trace have had their effects.
    pub fn run(&self) -> &AgentRun {
        &self.run
    }
}

impl From<AgentError> for Error {
    fn from(failure: AgentError) -> Self {
        failure.error
    }
}

impl fmt::Display for AgentError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(&self.error, f)
    }
}

impl fmt::Debug for AgentError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Debug::fmt(&self.error, f)
    }
}

impl std::error::Error for AgentError {}
