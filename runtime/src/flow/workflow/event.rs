//! What a run gives: events while it lasts, and an outcome at its end.

use serde::{Deserialize, Serialize, Serializer};
use serde_json::{Value, json};

use crate::core::node::{Detail, Values};
use crate::value::{ExactJson, Numerals};

/// The result of a run. As JSON it is `{answer, outputs, details}`, with `trace` and `would_write` if it has them.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Outcome {
    /// The text of the output nodes, one after the other.
    pub answer: String,
    /// The workflow's declared outputs.
    pub outputs: Values,
    /// What nodes recorded with `add_detail`, in an order that does not depend on timing.
    pub details: Vec<Detail>,
    /// If the request was [`traced`](super::Request::traced): an object for each node, or for each item of a `for_each`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub trace: Option<Vec<Value>>,
    /// In a [`dry_run`](super::Request::dry_run): an object for each write that was not made.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub would_write: Option<Vec<Value>>,
    /// Those of `outputs`, for clients and for the workflow around this one.
    #[serde(skip)]
    pub(crate) numerals: Numerals,
}

impl Outcome {
    pub(crate) fn into_exact_json(mut self) -> ExactJson {
        let mut numerals = Numerals::None;
        numerals.set("outputs", std::mem::take(&mut self.numerals));
        ExactJson {
            tree: self.into(),
            numerals,
        }
    }
}

/// It compares what the application can see.
impl PartialEq for Outcome {
    fn eq(&self, other: &Outcome) -> bool {
        let Self {
            answer,
            outputs,
            details,
            trace,
            would_write,
            numerals: _,
        } = self;
        (answer, outputs, details) == (&other.answer, &other.outputs, &other.details)
            && (trace, would_write) == (&other.trace, &other.would_write)
    }
}

impl From<Outcome> for Value {
    fn from(outcome: Outcome) -> Self {
        let mut value = json!({"answer": null, "outputs": null, "details": outcome.details});
        value["answer"] = outcome.answer.into();
        value["outputs"] = outcome.outputs.into();
        if let Some(writes) = outcome.would_write {
            value["would_write"] = writes.into();
        }
        if let Some(trace) = outcome.trace {
            value["trace"] = trace.into();
        }
        value
    }
}

/// A step in the progress of a run. As JSON it is `{event, data}`.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum Event {
    /// `flowNodeStatus`: a node started or ended.
    #[non_exhaustive]
    FlowNodeStatus {
        /// The node's name.
        name: String,
        /// What happened to it.
        status: NodeStatus,
    },
    /// `answer`: the next piece of the answer.
    Answer(String),
    /// `flowResponses`: the last event of a run that succeeded.
    FlowResponses(Outcome),
}

/// What happened to a node.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum NodeStatus {
    /// It started.
    Running,
    /// It has its result.
    Completed,
    /// It will not run.
    Skipped,
    /// It failed, or one of its items did. The run fails too, unless the node has `on_error: continue`.
    Failed,
    /// An attempt failed, and another follows.
    Retrying,
}

impl Event {
    /// `flowNodeStatus`, `answer` or `flowResponses`.
    pub fn name(&self) -> &'static str {
        match self {
            Self::FlowNodeStatus { .. } => "flowNodeStatus",
            Self::Answer(_) => "answer",
            Self::FlowResponses(_) => "flowResponses",
        }
    }

    /// What it carries: `{name, status}`, `{text}`, or the [`Outcome`].
    pub fn data(&self) -> Value {
        match self {
            Self::FlowNodeStatus { name, status } => json!({"name": name, "status": status}),
            Self::Answer(text) => json!({"text": text}),
            Self::FlowResponses(outcome) => json!(outcome),
        }
    }
}

impl Serialize for Event {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        json!({"event": self.name(), "data": self.data()}).serialize(serializer)
    }
}
