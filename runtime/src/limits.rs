//! The bounds on calls, workflows and agents.

use std::time::Duration;

/// The bounds that a [`Registry`](crate::Registry) puts on calls. A tool's own `timeout`,
/// `max_bytes` and `row_limit` take precedence.
///
/// ```
/// let registry = toolwright::Registry::new();
/// let mut limits = registry.limits();
/// limits.result_bytes = 64 << 20;
/// registry.set_limits(limits);
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Limits {
    /// The size of a call's arguments: 4 MiB.
    pub argument_bytes: usize,
    /// The size of an HTTP body once decompressed, or of a statement's rows: 8 MiB.
    pub result_bytes: usize,
    /// The rows that a call by name gets: 100.
    pub rows_by_name: u64,
    /// The time for an HTTP call with its retries: 10 seconds.
    pub http_timeout: Duration,
    /// The time for a SQL statement, a vector search or a remote MCP tool: 30 seconds.
    pub sql_timeout: Duration,
}

impl Default for Limits {
    fn default() -> Self {
        Self {
            argument_bytes: 4 << 20,
            result_bytes: 8 << 20,
            rows_by_name: 100,
            http_timeout: Duration::from_secs(10),
            sql_timeout: Duration::from_secs(30),
        }
    }
}
