//! Describes a program's tools and its caller to the scheduler, as plain data.

use std::collections::BTreeMap;

use toolwright_plan::workflow::{Expression, Step};

use super::nesting::Nesting;
use crate::core::approval::{Asking, nobody_to_ask, require_respondent};
use crate::flow::workflow::compiled::Program;
use crate::flow::workflow::engine::scheduler::{RunSetup, StepCallee, StepProfile, ToolProfile};
use crate::flow::workflow::runner::Runner;
use crate::flow::workflow::waiting::scopes_in;
use crate::{Limits, Tool, ToolContext};

pub(super) fn run_setup(
    program: &Program,
    cx: &ToolContext,
    limits: &Limits,
    nesting: &Nesting,
    run_id: u128,
    reports: bool,
) -> RunSetup {
    let asking = Asking::of(cx);
    let mut steps = Vec::with_capacity(program.runners.len());
    for (step, runner) in program.graph.steps.iter().zip(&program.runners) {
        let callee = match runner {
            Runner::Tool(tool) => StepCallee::Tool(tool_profile(tool, cx, asking)),
            Runner::Node(_) => StepCallee::ApplicationNode,
            Runner::BuiltIn(node) => match node.declaration().name() {
                "TOOL" => StepCallee::ToolByName,
                "Approval" => StepCallee::Approval(approval_profile(step, cx)),
                "Sleep" => StepCallee::Sleep,
                _ => StepCallee::BuiltInNode,
            },
        };
        steps.push(StepProfile {
            callee,
            says_an_output: step.is_output && runner.says_an_output(),
        });
    }
    let mut tools_by_name = BTreeMap::new();
    for tool in tools_called_by_name(program, cx) {
        tools_by_name.insert(tool.name().to_owned(), tool_profile(&tool, cx, asking));
    }
    RunSetup {
        run_id,
        reports,
        is_dry_run: false,
        asks_only_before_writes: asking == Asking::BeforeWrites,
        waits_for_writes: false,
        is_input_checked: false,
        most_actions: usize::MAX,
        steps,
        tools_by_name,
        argument_bytes: limits.argument_bytes,
        result_bytes: limits.result_bytes,
        for_each_items: limits.for_each_items,
        concurrent_nodes: limits.concurrent_nodes,
        workflow_fuel: nesting.fuel_limit,
        workflow_bytes: nesting.memory_limit(),
    }
}

/// The tools that the program's `TOOL` nodes may call. If one of them computes its `action`, that is any tool.
fn tools_called_by_name(program: &Program, cx: &ToolContext) -> Vec<Tool> {
    let mut tools = Vec::new();
    for (step, runner) in program.graph.steps.iter().zip(&program.runners) {
        if runner.calls_by_name() {
            match &step.calls {
                Some(name) => tools.extend(cx.registry().get(name)),
                None => return cx.registry().list(),
            }
        }
    }
    tools
}

fn tool_profile(tool: &Tool, cx: &ToolContext, asking: Asking) -> ToolProfile {
    let scopes = tool.require_scopes(cx);
    let is_open = scopes.is_ok();
    let denial = match scopes {
        Err(denial) => Some(denial),
        Ok(()) if tool.may_ask() && asking == Asking::Never => Some(nobody_to_ask(cx)),
        Ok(()) => None,
    };
    ToolProfile {
        is_read_only: tool.is_read_only(),
        is_idempotent: tool.is_idempotent(),
        has_confirm: tool.0.signature.confirm.is_some(),
        may_ask: tool.may_ask(),
        is_open,
        denial,
    }
}

fn approval_profile(step: &Step, cx: &ToolContext) -> ToolProfile {
    // Scopes that are computed are judged when the node's turn comes.
    let scopes = match step.inputs.iter().find(|(name, _)| name == "scopes") {
        Some((_, Expression::Constant(list))) => scopes_in(list),
        _ => Vec::new(),
    };
    ToolProfile {
        is_read_only: true,
        is_idempotent: true,
        has_confirm: true,
        may_ask: true,
        is_open: true,
        denial: require_respondent(&scopes, cx).err(),
    }
}
