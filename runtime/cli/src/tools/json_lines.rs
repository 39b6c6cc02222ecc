//! `toolwright tools call --format jsonl`.

use futures_util::FutureExt;
use serde_json::value::RawValue;
use toolwright::__private::{statements_stopped, stream_text};
use toolwright::{Registry, RowStream, ToolContext};

use crate::failure::Outcome;
use crate::output;

/// How much is written at a time, while rows come faster than that.
const CHUNK: usize = 64 << 10;

/// Calls a tool, and prints a line for each of its rows as they come.
pub async fn call(registry: &Registry, name: &str, arguments: &str, cx: &ToolContext) -> Outcome {
    let Some(rows) = stream_text(registry, name, arguments, cx)? else {
        return print_whole(&registry.call_text(name, arguments, cx).await?);
    };
    let printed = print_rows(rows).await;
    statements_stopped().await;
    printed
}

/// Prints the result of a tool that has no rows: each item of a list, or else the one value.
fn print_whole(result: &str) -> Outcome {
    let items = match serde_json::from_str::<Vec<&RawValue>>(result) {
        Ok(items) => items.into_iter().map(RawValue::get).collect(),
        Err(_) => vec![result],
    };
    items.into_iter().try_for_each(output::line)
}

async fn print_rows(mut rows: RowStream<'_, String>) -> Outcome {
    let mut lines = String::new();
    let ended = loop {
        let ready = rows.next().now_or_never();
        if ready.is_none() || lines.len() >= CHUNK {
            if !output::print_if_read(&lines)? {
                return Ok(());
            }
            lines.clear();
        }
        let next = match ready {
            Some(next) => next,
            None => rows.next().await,
        };
        match next {
            Some(Ok(row)) => lines.extend([&row, "\n"]),
            Some(Err(error)) => break Err(error),
            None => break Ok(()),
        }
    };
    output::print(lines)?;
    if rows.truncated() {
        output::note("warning: the statement has more rows than the tool's `row_limit`");
    }
    Ok(ended?)
}
