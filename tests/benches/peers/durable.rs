//! A durable workflow, beside the same chain of activities written by hand for Temporal's SDK.

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Result, anyhow, ensure};
use serde_json::json;
use temporalio_client::{Client, ClientOptions, ConnectionOptions, Url, WorkflowStartOptions};
use temporalio_macros::{activities, workflow, workflow_methods};
use temporalio_sdk::activities::{ActivityContext, ActivityError};
use temporalio_sdk::{ActivityOptions, Worker, WorkerOptions, WorkflowContext, WorkflowResult};
use tokio::runtime::Runtime;
use toolwright::workflow::{CompiledWorkflow, Input, NodeSpec, Workflow};
use toolwright::{Registry, ToolContext, tool};
use toolwright_temporal::Temporal;
use toolwright_tests::temporal::{PrivateTemporal, unique};

use crate::measure::{interleaved, load};
use crate::ratio::{Ratio, Target};

// The SDK's macros write these names.
use {futures as _, temporalio_workflow as _};

const PEER: &str = "a hand-written Temporal workflow";
const PEER_QUEUE: &str = "by-hand";

/// Adds one.
#[tool]
async fn add_one(n: usize) -> usize {
    n + 1
}

fn chain(nodes: usize, registry: &Registry) -> Result<CompiledWorkflow> {
    let mut workflow = Workflow::new("chain");
    workflow.set_durable(true);
    let mut last = Input::from(0);
    for index in 0..nodes {
        last = (&workflow.add_node(
            &format!("n{index}"),
            NodeSpec::new("add_one").input("n", last),
        ))
            .into();
    }
    workflow.add_output("n", last);
    Ok(workflow.compile(registry)?)
}

struct Steps;

#[activities]
impl Steps {
    #[activity]
    async fn add_one(_ctx: ActivityContext, n: usize) -> Result<usize, ActivityError> {
        Ok(n + 1)
    }
}

#[workflow]
#[derive(Default)]
struct ByHand;

#[workflow_methods]
impl ByHand {
    #[run]
    async fn run(ctx: &mut WorkflowContext<Self>, nodes: usize) -> WorkflowResult<usize> {
        let mut n = 0;
        for _ in 0..nodes {
            let options = ActivityOptions::start_to_close_timeout(Duration::from_secs(10));
            n = ctx.execute_activity(Steps::add_one, n, options).await?;
        }
        Ok(n)
    }
}

/// Starts the peer's worker, with the SDK's defaults. It works until the process ends.
fn start_peer(runtime: &Runtime, address: &str) -> Result<Client> {
    let options = ConnectionOptions::new(Url::parse(&format!("http://{address}"))?).build();
    let client = runtime.block_on(Client::connect(
        options,
        ClientOptions::new("default").build(),
    ))?;
    let (handle, own) = (runtime.handle().clone(), client.clone());
    std::thread::spawn(move || {
        let work = async {
            let sdk = temporalio_sdk::Runtime::from_current_tokio(Default::default())?;
            let options = WorkerOptions::new(PEER_QUEUE)
                .register_activities(Steps)
                .register_workflow::<ByHand>()?;
            let mut worker = Worker::new(&sdk, own, options.build())?;
            worker.run().await.map_err(|fault| anyhow!("{fault}"))
        };
        handle.block_on(work).expect("the peer's worker runs");
    });
    Ok(client)
}

/// Each side's runs a second on `server`, for each of the `loads`: the nodes of a run, the runs, and how many at once.
fn rates<const N: usize>(server: PrivateTemporal, loads: [[usize; 3]; N]) -> Result<[[f64; 2]; N]> {
    // The peer's worker is never stopped, so its runtime must outlive this part.
    let runtime: &Runtime = Box::leak(Box::new(Runtime::new()?));
    let (registry, temporal) = (Registry::new(), Temporal::at(&server.address)?);
    registry.register(ADD_ONE);
    registry.register(temporal.clone());
    let worker = runtime.spawn(temporal.worker(&registry).run_until(std::future::pending()));
    let (client, cx) = (start_peer(runtime, &server.address)?, ToolContext::new());

    let mut rates = [[0.0; 2]; N];
    for ([nodes, runs, in_flight], rates) in loads.into_iter().zip(&mut rates) {
        let (workflow, cx, client) = (
            Arc::new(chain(nodes, &registry)?),
            cx.clone(),
            client.clone(),
        );
        let ours = move |_| {
            let start = workflow.start(json!({}), &cx);
            async move {
                ensure!(start.await?.await?.outputs["n"] == nodes);
                Ok(())
            }
        };
        let by_hand = move |_| {
            let client = client.clone();
            async move {
                let options = WorkflowStartOptions::new(PEER_QUEUE, unique("run")).build();
                let run = client.start_workflow(ByHand::run, nodes, options).await?;
                ensure!(run.get_result(Default::default()).await? == nodes);
                Ok(())
            }
        };
        let mut ours = || load(runtime, runs, in_flight, &ours);
        let mut by_hand = || load(runtime, runs, in_flight, &by_hand);
        let [[ours, _], [by_hand, _]] = interleaved(5, [&mut ours, &mut by_hand])?;
        *rates = [ours, by_hand];
    }
    worker.abort();
    Ok(rates)
}

pub fn compare() -> Result<Vec<Ratio>> {
    const CHAIN: [usize; 3] = [50, 1, 1];
    let [busy, paced] = rates(PrivateTemporal::started(), [[3, 192, 32], CHAIN])?;
    // By default the server looks for new tasks 20 times a second, and that wait hides what either side costs.
    let no_pacing = [
        "--dynamic-config-value",
        "history.transferProcessorMaxPollRPS=10000",
    ];
    let [unpaced] = rates(PrivateTemporal::with_options(&no_pacing), [CHAIN])?;
    let per_node = |work: &str, rates: [f64; 2]| {
        let times = rates.map(|rate| 1e3 / rate / CHAIN[0] as f64);
        Ratio::new(work, PEER, "ms", times, Target::AtMost(1.25))
    };
    Ok(vec![
        Ratio::new(
            "durable runs of 3 nodes, 32 at once",
            PEER,
            "runs/s",
            busy,
            Target::AtLeast(0.8),
        ),
        per_node("a durable node, in a chain of 50", paced),
        per_node("the same, with the server's pacing off", unpaced),
    ])
}
