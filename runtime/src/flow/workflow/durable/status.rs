//! What a caller is told of a durable run.

use std::fmt;

use serde::{Deserialize, Serialize, Serializer};
use serde_json::json;

use crate::Error;
use crate::flow::workflow::Outcome;
use crate::types::Timestamp;
use crate::value::ExactJson;

/// A run as it is now. As JSON it is what `flow status` prints.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct RunStatus {
    /// Its id.
    pub id: String,
    /// The name of its workflow.
    pub workflow: String,
    /// Whether it runs, waits or has ended.
    pub state: RunState,
    /// When it was started.
    pub started_at: Timestamp,
    /// When it has ended.
    pub ended_at: Option<Timestamp>,
    /// The `sub` of whoever started it.
    pub started_by: Option<String>,
    /// The `run` of its nodes' lines in the audit.
    pub audit_run: String,
    /// Each node's state, in the order of the document. A list of runs has none.
    pub nodes: Vec<(String, NodeState)>,
    /// Its open questions, and the first 100 of its other waits.
    pub waiting_for: Vec<Wait>,
    /// The last 100 answers that people have given it.
    pub answers: Vec<Answer>,
    /// The result of a run that has completed. A list of runs has none.
    pub outcome: Option<Outcome>,
    /// Why it has failed or was cancelled, with its [`writes`](Error::writes). A list of runs has none.
    pub error: Option<Error>,
    /// Whether a worker was asked and none has answered. The rest is then what a worker has last stored, without the
    /// nodes that may have moved on since.
    pub lacks_worker: bool,
}

// These four are also stored in a run's history, so their JSON must stay readable.

/// Whether a run goes on, and how it has ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum RunState {
    /// A node runs, or waits for a worker.
    Running,
    /// All that is left waits for a person or for a time.
    Waiting,
    /// It has its outcome.
    Completed,
    /// It has ended with an error.
    Failed,
    /// Someone has cancelled it.
    Cancelled,
}

impl RunState {
    /// Whether nothing more will happen.
    pub fn has_ended(self) -> bool {
        !matches!(self, Self::Running | Self::Waiting)
    }

    /// The state in lower case, as JSON has it.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Running => "running",
            Self::Waiting => "waiting",
            Self::Completed => "completed",
            Self::Failed => "failed",
            Self::Cancelled => "cancelled",
        }
    }
}

impl fmt::Display for RunState {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.as_str())
    }
}

/// How far one node of a run has come.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum NodeState {
    /// It has not started.
    Pending,
    /// It runs, or is about to be tried again.
    Running,
    /// It waits for a person or for a time.
    Waiting,
    /// It has its result.
    Completed,
    /// It will not run.
    Skipped,
    /// It failed, or one of its items did.
    Failed,
    /// The run ended before it did.
    Cancelled,
}

/// Something that a node waits for.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Wait {
    /// The node's name, or `NAME[ITEM]` for an item of a `for_each`, from 0.
    pub node: String,
    /// What sort of wait it is.
    pub kind: WaitKind,
    /// What a person is asked.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub question: Option<String>,
    /// The scopes that whoever answers must have.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub scopes: Vec<String>,
    /// When the wait is over. A question that has no answer by then fails its node.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub until: Option<Timestamp>,
}

/// The sort of a [`Wait`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum WaitKind {
    /// An `Approval`, or a tool's `confirm`.
    Approval,
    /// A `Sleep`.
    Sleep,
    /// The time between two rounds of a `repeat`.
    Repeat,
}

/// An answer that a run has taken.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Answer {
    /// The node that asked, as in [`Wait::node`].
    pub node: String,
    /// Whether it is a yes.
    pub approved: bool,
    /// Who gave it.
    pub by: Option<String>,
    /// What they added.
    pub comment: Option<String>,
}

impl RunStatus {
    /// The state of the node with this name.
    pub fn node(&self, name: &str) -> Option<NodeState> {
        let (_, state) = self.nodes.iter().find(|(own, _)| own == name)?;
        Some(*state)
    }

    /// This stored status, as it is shown when no worker has answered.
    pub(super) fn without_worker(mut self) -> Self {
        if self.state == RunState::Running {
            // Such a node may have run since, and `pending` would say that it has not.
            self.nodes
                .retain(|(_, state)| !matches!(state, NodeState::Pending | NodeState::Running));
        }
        Self {
            lacks_worker: true,
            ..self
        }
    }

    pub(crate) fn to_exact_json(&self) -> ExactJson {
        let mut tree = json!({
            "id": self.id,
            "workflow": self.workflow,
            "state": self.state,
            "started_at": self.started_at,
            "ended_at": self.ended_at,
            "started_by": self.started_by,
            "audit_run": self.audit_run,
        });
        for (name, state) in &self.nodes {
            tree["nodes"][name] = json!(state);
        }
        tree["waiting_for"] = json!(self.waiting_for);
        tree["answers"] = json!(self.answers);
        if let Some(error) = &self.error {
            tree["error"] = json!({
                "kind": error.kind(),
                "message": error.to_string(),
                "code": error.code(),
                "may_have_been_applied": error.may_have_been_applied(),
                "writes": error.writes_json().unwrap_or(json!([])),
            });
        }
        if self.lacks_worker {
            tree["note"] = "no worker has answered, so this is what one last stored; answers and cancellations are kept, and the first counts when one comes".into();
        }
        with_outcome(tree, self.outcome.clone())
    }
}

/// The object `tree` with the members of `outcome`.
pub(crate) fn with_outcome(mut tree: serde_json::Value, outcome: Option<Outcome>) -> ExactJson {
    let Some(outcome) = outcome else {
        return tree.into();
    };
    let mut outcome = outcome.into_exact_json();
    for key in ["answer", "outputs", "details"] {
        tree[key] = outcome.tree[key].take();
    }
    ExactJson {
        tree,
        numerals: outcome.numerals,
    }
}

impl Serialize for RunStatus {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.to_exact_json().serialize(serializer)
    }
}
