//! What a scheduler knows of a run beside its graph. It is plain data, which stays the same while the run lasts.

use std::collections::BTreeMap;

use crate::Error;

#[derive(Clone, Debug)]
pub(crate) struct RunSetup {
    /// No other run has this id, since idempotency keys derive from it.
    pub run_id: u128,
    /// Whether anyone wants [`Command::Report`](super::Command::Report)s.
    pub reports: bool,
    /// Whether the tasks that may write are [withheld](super::Command::Withhold).
    pub is_dry_run: bool,
    /// Whether the caller can be asked for an approval only until the run's first write.
    pub asks_only_before_writes: bool,
    /// Whether a run that fails hears how its running writes end, so that none is in doubt for being cut off.
    pub waits_for_writes: bool,
    /// Whether the input has been checked already, against types that say more than the graph's.
    pub is_input_checked: bool,
    /// The most calls and waits that the run may plan.
    pub most_actions: usize,
    /// One for each step of the graph.
    pub steps: Vec<StepProfile>,
    /// The tools that the graph's `TOOL` nodes may call.
    pub tools_by_name: BTreeMap<String, ToolProfile>,

    // These limits are described at `Limits`.
    pub argument_bytes: usize,
    pub result_bytes: usize,
    pub for_each_items: usize,
    pub concurrent_nodes: usize,
    pub workflow_fuel: u64,
    /// `None` if the run's memory is not counted.
    pub workflow_bytes: Option<usize>,
}

#[derive(Clone, Debug)]
pub(crate) struct StepProfile {
    pub callee: StepCallee,
    /// Whether an output node that streams nothing says one of its outputs, and not its whole result.
    pub says_an_output: bool,
}

/// What a step calls.
#[derive(Clone, Debug)]
pub(crate) enum StepCallee {
    Tool(ToolProfile),
    /// The tool that the input `action` of a `TOOL` node names.
    ToolByName,
    /// The application's own node. Nothing says whether it writes.
    ApplicationNode,
    /// An `Approval`, which asks as a tool with `confirm` does.
    Approval(ToolProfile),
    Sleep,
    /// Another built-in node that calls no tool.
    BuiltInNode,
}

/// A tool, as the caller of this run finds it.
#[derive(Clone, Debug)]
pub(crate) struct ToolProfile {
    pub is_read_only: bool,
    /// Whether two attempts do no more than one.
    pub is_idempotent: bool,
    /// Whether it has a `confirm` of its own, which is asked before it runs.
    pub has_confirm: bool,
    /// Whether a call comes to a `confirm`: its own, or that of a tool inside it.
    pub may_ask: bool,
    /// Whether the caller has its scopes.
    pub is_open: bool,
    /// The error that every call would get, because the caller lacks a scope or nobody can be asked.
    pub denial: Option<Error>,
}
