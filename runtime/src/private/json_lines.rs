//! What `tools call --format jsonl` needs.

use crate::core::call::cleanup;
use crate::{Registry, Result, RowStream, ToolContext};

/// Streams the rows of a tool as JSON, for a call by name. `None` if the tool gives no list of rows.
pub fn stream_text(
    registry: &Registry,
    name: &str,
    arguments: &str,
    cx: &ToolContext,
) -> Result<Option<RowStream<'static, String>>> {
    registry.stream_text(name, arguments, cx)
}

/// Waits until the servers have been told to stop the statements of dropped calls, or for two seconds.
pub async fn statements_stopped() {
    cleanup::finish().await;
}
