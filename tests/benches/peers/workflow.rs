//! The engine's own cost for each node, beside LangGraph's.

use std::process::Command;
use std::time::Instant;

use anyhow::{Result, ensure};
use serde_json::json;
use tokio::runtime::Runtime;
use toolwright::workflow::{CompiledWorkflow, Workflow};
use toolwright::{Registry, ToolContext, node};

use crate::measure::{interleaved, output};
use crate::ratio::{Ratio, Target};
use crate::setting;

const NODES: usize = 100;

#[node]
async fn step(n: usize) -> usize {
    n + 1
}

fn chain(nodes: usize) -> Result<CompiledWorkflow> {
    let mut workflow = Workflow::new("chain");
    let mut last = workflow.add_node("n0", STEP().node().n(0));
    for index in 1..nodes {
        last = workflow.add_node(&format!("n{index}"), STEP().node().n(last.result()));
    }
    workflow.add_output("n", last.result());
    Ok(workflow.compile(&Registry::new())?)
}

fn run(runtime: &Runtime, chain: &CompiledWorkflow, nodes: usize) -> Result<()> {
    ensure!(
        runtime
            .block_on(chain.run(json!({}), &ToolContext::new()))?
            .outputs["n"]
            == nodes
    );
    Ok(())
}

pub fn compare(runtime: &Runtime) -> Result<Vec<Ratio>> {
    const RUNS: usize = 1000;
    let (short, python) = (
        chain(NODES)?,
        format!("{}/venv/bin/python", setting("BENCH_PEERS")?),
    );
    let mut ours = || {
        let started = Instant::now();
        (0..RUNS).try_for_each(|_| run(runtime, &short, NODES))?;
        Ok([started.elapsed().as_secs_f64() / (RUNS * NODES) as f64 * 1e6])
    };
    let script = concat!(env!("CARGO_MANIFEST_DIR"), "/benches/langgraph_chain.py");
    let mut langgraph = || {
        Ok([
            output(Command::new(&python).arg(script).arg(NODES.to_string()))?
                .trim()
                .parse()?,
        ])
    };
    let [[ours], [langgraph]] = interleaved(5, [&mut ours, &mut langgraph])?;

    let check_and_run = |nodes| {
        let started = Instant::now();
        run(runtime, &chain(nodes)?, nodes)?;
        Ok([started.elapsed().as_secs_f64() * 1e3])
    };
    let [[long], [short]] = interleaved(
        15,
        [&mut || check_and_run(10_000), &mut || check_and_run(1000)],
    )?;
    Ok(vec![
        Ratio::new(
            "a workflow's node, in a chain of 100",
            "LangGraph",
            "µs",
            [ours, langgraph],
            Target::AtMost(0.01),
        ),
        Ratio::new(
            "checking and running a chain of 10,000 nodes",
            "1,000 nodes",
            "ms",
            [long, short],
            Target::None,
        ),
    ])
}
