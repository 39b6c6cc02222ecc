//! An error on its way from a worker to the run, or from the run to its caller.

use std::time::Duration;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::is_default;
use crate::error::Facts;
use crate::value::{ExactJson, json_length};
use crate::{Error, ErrorKind, NodeWrite};

/// The most bytes of a message, and of the results of all writes. An error must always fit into the history.
const MESSAGE_BYTES: usize = 128 << 10;
const RESULT_BYTES: usize = 256 << 10;

const KINDS: [ErrorKind; 7] = [
    ErrorKind::UnknownTool,
    ErrorKind::InvalidArguments,
    ErrorKind::NotFound,
    ErrorKind::Denied,
    ErrorKind::Unavailable,
    ErrorKind::Timeout,
    ErrorKind::Cancelled,
];

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct StoredError {
    kind: String,
    pub message: String,
    #[serde(default, skip_serializing_if = "is_default")]
    tool: Option<String>,
    #[serde(default, skip_serializing_if = "is_default")]
    may_have_been_applied: bool,
    #[serde(default, skip_serializing_if = "is_default")]
    code: Option<String>,
    #[serde(default, skip_serializing_if = "is_default")]
    status: Option<u16>,
    #[serde(default, skip_serializing_if = "is_default")]
    retry_after: Option<f64>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    writes: Vec<StoredWrite>,
}

#[derive(Clone, Serialize, Deserialize)]
struct StoredWrite {
    node: String,
    #[serde(default, skip_serializing_if = "is_default")]
    item: Option<usize>,
    tool: String,
    completed: bool,
    /// Null for a write that is in doubt, and past [`RESULT_BYTES`].
    result: ExactJson,
}

impl StoredError {
    pub fn of(error: &Error) -> Self {
        let mut writes = Vec::new();
        let mut bytes = 0;
        for write in error.writes() {
            bytes += write.result.as_ref().map_or(0, json_length);
            let result = write.result.clone().filter(|_| bytes <= RESULT_BYTES);
            writes.push(StoredWrite {
                node: write.node.clone(),
                item: write.item,
                tool: write.tool.clone(),
                completed: !write.is_in_doubt(),
                result: result.unwrap_or(Value::Null).into(),
            });
        }
        let message = error.message();
        Self {
            kind: error.kind().as_str().to_owned(),
            message: message[..message.floor_char_boundary(MESSAGE_BYTES)].to_owned(),
            tool: error.tool().map(str::to_owned),
            may_have_been_applied: error.may_have_been_applied(),
            code: error.code().map(str::to_owned),
            status: error.status(),
            retry_after: error.retry_after().map(|wait| wait.as_secs_f64()),
            writes,
        }
    }

    /// The results of the writes that it lists.
    pub fn results_mut(&mut self) -> impl Iterator<Item = &mut Value> {
        self.writes.iter_mut().map(|write| &mut write.result.tree)
    }

    pub fn into_error(self) -> Error {
        let kind = KINDS.into_iter().find(|kind| kind.as_str() == self.kind);
        let mut error = Error::new(kind.unwrap_or(ErrorKind::Failed), self.message)
            .with_facts(Facts {
                status: self.status,
                retry_after: self
                    .retry_after
                    .and_then(|wait| Duration::try_from_secs_f64(wait).ok()),
                ..Facts::default()
            })
            .marked_as_maybe_applied(self.may_have_been_applied);
        if let Some(code) = self.code {
            // The code is its tool's, and so no enum of the workflow around that takes it.
            error = error
                .with_code(code)
                .with_code_owners(&[self.tool.as_deref().unwrap_or_default()]);
        }
        if let Some(tool) = &self.tool {
            error = error.in_tool(tool);
        }
        if self.writes.is_empty() {
            return error;
        }
        let writes = self.writes.into_iter().map(|write| NodeWrite {
            node: write.node,
            item: write.item,
            tool: write.tool,
            result: write.completed.then_some(write.result.tree),
        });
        error.with_writes(writes.collect())
    }
}
