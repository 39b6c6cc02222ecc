//! Refuses, before it has written anything, a run that would come to a `confirm` after a write.
//!
//! That matters for a client that answers by making its request again, which would repeat the write.

use crate::core::approval::must_precede_writes;
use crate::flow::workflow::compiled::Program;
use crate::{Error, Result, ToolContext};

fn asks(program: &Program, step: usize, cx: &ToolContext) -> bool {
    let named = || program.graph.steps[step].calls.as_ref().and_then(|name| cx.registry().get(name));
    program.runners[step]
        .tool()
        .cloned()
        .or_else(named)
        .is_some_and(|tool| tool.0.signature.confirm.is_some())
}

pub(super) fn check_order(program: &Program, cx: &ToolContext) -> Result<()> {
    if !must_precede_writes(cx) {
        return Ok(());
    }
    let steps = &program.graph.steps;
    // For each step, one upstream that calls a tool which writes.
    let mut writers = vec![None; steps.len()];
    let writes = |step: usize| {
        !steps[step].read_only && (program.runners[step].tool().is_some() || steps[step].calls.is_some())
    };
    for &step in &program.graph.order {
        let mut before = steps[step].predecessors.iter();
        writers[step] = before.find_map(|&before| writes(before).then_some(before).or(writers[before]));
        if let Some(writer) = writers[step].filter(|_| asks(program, step, cx)) {
            return Err(Error::denied(format_args!(
                "nothing was run: `{}` needs a person's approval, which this client cannot be asked for once `{}` \
                 has written; call the tools one by one",
                steps[step].name, steps[writer].name
            )));
        }
    }
    Ok(())
}

/// All items of a `for_each` must ask before the first one writes.
pub(super) fn check_items(
    program: &Program,
    step: usize,
    items: usize,
    at_once: usize,
    cx: &ToolContext,
) -> Result<()> {
    if items > at_once
        && !program.graph.steps[step].read_only
        && must_precede_writes(cx)
        && asks(program, step, cx)
    {
        return Err(Error::denied(format_args!(
            "no item was run: each needs a person's approval, and this client can be asked for only {at_once} in one call"
        )));
    }
    Ok(())
}
