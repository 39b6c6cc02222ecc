//! A refund that waits for a manager. With `TEMPORAL_ADDRESS` set, run each of these in a terminal of its own:
//!
//! ```text
//! refunds shop             a stand-in for the shop's API
//! refunds worker           runs the nodes; start as many as you like, and kill any
//! refunds refund 7         starts a run, and waits for its end
//! refunds approve 7 maria  gives the manager's yes
//! ```

mod shop;

use toolwright::workflow::durable::Runs;
use toolwright::{Decision, Error, Registry, Result, ToolContext, tool};
use toolwright_temporal::Temporal;

mod tools {
    toolwright::include_tools!();
}

/// Tells the managers that a refund waits for them.
#[tool]
async fn tell_manager(order: i64, cx: &ToolContext) {
    // In a durable run, `flow_id` is the run's id, which is all that an approval needs.
    println!(
        "order {order} needs a manager: run {}",
        cx.flow_id().unwrap_or_default()
    );
}

#[tokio::main]
async fn main() -> Result<()> {
    let arguments: Vec<_> = std::env::args().skip(1).collect();
    match arguments.iter().map(String::as_str).collect::<Vec<_>>()[..] {
        ["shop"] => shop::serve().await.map_err(Error::failed),
        ["worker"] => work().await,
        ["refund", order] => refund(order.parse().map_err(Error::invalid_arguments)?).await,
        ["approve", order, manager] => approve(order, manager).await,
        _ => Err(Error::invalid_arguments(
            "say `shop`, `worker`, `refund ORDER` or `approve ORDER MANAGER`",
        )),
    }
}

/// The same variables name a development server and a cluster.
fn temporal() -> Result<Temporal> {
    let temporal =
        Temporal::from_env()?.ok_or_else(|| Error::unavailable("set TEMPORAL_ADDRESS"))?;
    Registry::global().register(temporal.clone());
    Ok(temporal)
}

async fn work() -> Result<()> {
    let registry = Registry::global();
    registry.try_register(tools::toolkit())?;
    temporal()?.worker(&registry).run_until(stop_signal()).await
}

async fn stop_signal() {
    #[cfg(unix)]
    {
        use tokio::signal::unix::{SignalKind, signal};

        let mut terminate = signal(SignalKind::terminate()).expect("SIGTERM can be caught");
        tokio::select! {
            _ = terminate.recv() => {}
            _ = tokio::signal::ctrl_c() => {}
        }
    }
    #[cfg(not(unix))]
    tokio::signal::ctrl_c().await.expect("Ctrl-C can be caught");
}

async fn refund(order: i64) -> Result<()> {
    temporal()?;
    // With the order in the id, a second `refund` of it waits for the first run and pays nothing more.
    let start = tools::LARGE_REFUND()
        .order(order)
        .start(&ToolContext::new());
    let run = start.id(format!("refund-{order}")).await?;
    println!("waiting for {}", run.id());
    let outputs = run.await?.outputs;
    // After a no, `settled` is skipped.
    let state = outputs.state.as_deref().unwrap_or("rejected");
    println!("{state} by {}", outputs.by.unwrap_or_default());
    Ok(())
}

async fn approve(order: &str, manager: &str) -> Result<()> {
    temporal()?;
    let runs = Runs::new(&ToolContext::new())?;
    runs.answer(
        &format!("refund-{order}"),
        None,
        Decision::new(true).by(manager),
    )
    .await?;
    Ok(())
}
