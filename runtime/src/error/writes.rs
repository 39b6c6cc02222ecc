//! What a workflow's run had written when it failed.

use std::sync::Arc;

use serde_json::Value;

use super::Error;

/// A write of a workflow's run that has failed: see [`Error::writes`].
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct NodeWrite {
    /// The node's name. In a workflow that a node called, it is `outer.inner`, or `outer[ITEM].inner`.
    pub node: String,
    /// Which item it ran for, from 0, if the node has `for_each`.
    pub item: Option<usize>,
    /// The tool that it called, or the node's type.
    pub tool: String,
    /// Its result, if it completed.
    pub result: Option<Value>,
}

impl NodeWrite {
    /// Whether nobody knows if it took effect: it was cut off, or got no answer.
    pub fn is_in_doubt(&self) -> bool {
        self.result.is_none()
    }
}

impl Error {
    /// Of a workflow's run: each node or item that is not read-only and has completed, and each that is in doubt.
    ///
    /// Nothing undoes them, so if there are any, [`may_have_been_applied`](Self::may_have_been_applied) is true.
    pub fn writes(&self) -> &[NodeWrite] {
        self.0.facts.writes.as_deref().unwrap_or_default()
    }

    #[cfg(feature = "flows")]
    pub(crate) fn with_writes(mut self, writes: Vec<NodeWrite>) -> Self {
        self.0.facts.writes = Some(writes.into());
        self.marked_as_maybe_applied(true)
    }

    /// The writes as a client gets them, if there are any. Results are left out once they have taken a mebibyte.
    #[cfg(any(feature = "workflow", feature = "durable", feature = "mcp-server"))]
    pub(crate) fn writes_json(&self) -> Option<Value> {
        let mut bytes = 0;
        let as_json = |write: &NodeWrite| {
            let status = if write.is_in_doubt() {
                "in_doubt"
            } else {
                "completed"
            };
            let mut json =
                serde_json::json!({"node": write.node, "tool": write.tool, "status": status});
            if let Some(item) = write.item {
                json["item"] = item.into();
            }
            if let Some(result) = write.result.as_ref().filter(|_| bytes < 1 << 20) {
                bytes += result.to_string().len();
                if bytes < 1 << 20 {
                    json["result"] = result.clone();
                }
            }
            json
        };
        Some(self.0.facts.writes.as_ref()?.iter().map(as_json).collect())
    }

    pub(super) fn blank_in_writes(&mut self, secret: &str) {
        let Some(writes) = &mut self.0.facts.writes else {
            return;
        };
        for result in Arc::make_mut(writes)
            .iter_mut()
            .filter_map(|write| write.result.as_mut())
        {
            blank(result, secret);
        }
    }
}

fn blank(value: &mut Value, secret: &str) {
    match value {
        Value::String(text) if text.contains(secret) => *text = text.replace(secret, "[redacted]"),
        Value::Array(items) => items.iter_mut().for_each(|item| blank(item, secret)),
        Value::Object(members) => members
            .values_mut()
            .for_each(|member| blank(member, secret)),
        _ => {}
    }
}
