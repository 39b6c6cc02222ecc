//! A million calls, 64 at once, over every kind of source. It fails if the process keeps growing.

use anyhow::{Result, ensure};
use serde_json::json;
use tokio::runtime::Runtime;
use toolwright::{Registry, ToolContext};

use crate::calls::{http_call, postgres_call, sqlite_call};
use crate::measure::{load, status};
use crate::tools;

const ROUNDS: usize = 10;
const CALLS: usize = 100_032;

pub fn run(runtime: &Runtime) -> Result<()> {
    Registry::global().register(tools::toolkit());
    let call = |index: usize| async move {
        let cx = ToolContext::new().with_request_id(index.to_string());
        let by_name = async |name, arguments| cx.registry().call(name, arguments, &cx).await;
        match index % 10 {
            0..=2 => sqlite_call(&cx, index).await?,
            3..=4 => postgres_call(&cx, index).await?,
            5..=6 => http_call(&cx, index).await?,
            7 => ensure!(
                by_name("list_tracks", json!({"genre_id": 1})).await?["rows"][99].is_object()
            ),
            8 => ensure!(
                by_name("postgres_track", json!({"track_id": 0}))
                    .await
                    .is_err()
            ),
            // A caller that leaves mid-call, now and then: each costs its connection.
            _ if index % 1000 == 9 => drop(futures_util::FutureExt::now_or_never(postgres_call(
                &cx, index,
            ))),
            _ if index % 1000 == 19 => {
                drop(futures_util::FutureExt::now_or_never(http_call(&cx, index)))
            }
            _ => ensure!(
                by_name("get_track", json!({"track_id": "x"}))
                    .await
                    .is_err()
            ),
        }
        Ok(())
    };
    println!("| calls | MiB | threads | file descriptors |\n|--:|--:|--:|--:|");
    let mut samples = Vec::new();
    for round in 1..=ROUNDS {
        load(runtime, CALLS, 64, &call)?;
        let sample = [
            status("VmRSS")? / 1024.0,
            status("Threads")?,
            std::fs::read_dir("/proc/self/fd")?.count() as f64,
        ];
        println!(
            "| {} | {:.1} | {} | {} |",
            round * CALLS,
            sample[0],
            sample[1],
            sample[2]
        );
        samples.push(sample);
    }
    // Pools fill during the first half, and may swing a little after it.
    let (early, late) = samples.split_at(ROUNDS / 2);
    for (figure, name) in ["memory", "threads", "file descriptors"]
        .into_iter()
        .enumerate()
    {
        let most = |samples: &[[f64; 3]]| {
            samples
                .iter()
                .map(|sample| sample[figure])
                .fold(0.0, f64::max)
        };
        ensure!(
            most(late) <= most(early) * 1.1 + 2.0,
            "{name} grew from {} to {}",
            most(early),
            most(late)
        );
    }
    Ok(())
}
