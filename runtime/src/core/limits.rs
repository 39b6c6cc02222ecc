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
    /// The size of an HTTP body once decompressed, of a tool source's result, or of a statement's rows, which for a call by name is their JSON: 8 MiB.
    pub result_bytes: usize,
    /// The rows that a call by name gets: 100.
    pub rows_by_name: u64,
    /// The time for an HTTP call with its retries: 10 seconds.
    pub http_timeout: Duration,
    /// The time for a SQL statement, a vector search, a remote MCP tool or a tool source: 30 seconds.
    pub sql_timeout: Duration,
    /// The nodes in a workflow: 10,000.
    pub workflow_nodes: usize,
    /// The items in a `for_each`: 10,000.
    pub for_each_items: usize,
    /// The nodes and items of one workflow that run at once: 16.
    pub concurrent_nodes: usize,
    /// The work of a run, with the workflows that it calls: 5,000,000. An instruction of a template,
    /// a JSON value that is made or copied, and 64 bytes of text each cost 1; running a node costs 10.
    pub workflow_fuel: u64,
    /// The memory for the values of all the runs that MCP clients, agents and the gateway have started: 256 MiB.
    pub workflow_bytes: usize,
}

impl Default for Limits {
    fn default() -> Self {
        Self {
            argument_bytes: 4 << 20,
            result_bytes: 8 << 20,
            rows_by_name: 100,
            http_timeout: Duration::from_secs(10),
            sql_timeout: Duration::from_secs(30),
            workflow_nodes: toolwright_plan::workflow::NODES,
            for_each_items: 10_000,
            concurrent_nodes: 16,
            workflow_fuel: 5_000_000,
            workflow_bytes: 256 << 20,
        }
    }
}
