//! The server over standard input and output.
//!
//! rmcp keeps the session: it negotiates the version, lists the tools and answers all that is
//! rare. A well-formed `tools/call` takes our own path, and so may outlast the end of the input.

mod dispatch;
mod lines;
mod session;
mod streams;

use std::io;
use std::sync::Arc;
use std::time::Duration;

use futures_util::future::BoxFuture;
use tokio::io::{AsyncWrite, AsyncWriteExt};
use tokio::sync::mpsc;
use tokio::task::JoinSet;

use self::dispatch::Dispatcher;
use self::lines::Lines;
use super::budget::Outgoing;
use super::handler::Handler;
use super::served::Served;
use crate::core::task::erased;
use crate::{Error, Result, ToolContext};

/// Whole lines on their way out. It is bounded, so a client that does not read holds the calls up.
type Outbox = mpsc::Sender<Outgoing>;

/// What a pipe holds, and so the most that is worth gathering for one write.
const BATCH_BYTES: usize = 64 << 10;

/// Boxed, so that it is compiled in this crate, and not in each that awaits it.
pub(super) fn serve(
    served: Arc<Served>,
    cx: ToolContext,
    grace: Duration,
) -> BoxFuture<'static, Result<()>> {
    Box::pin(run(served, cx, grace))
}

async fn run(served: Arc<Served>, cx: ToolContext, grace: Duration) -> Result<()> {
    let failed = |error| {
        Error::failed(format_args!(
            "cannot serve on standard input and output: {error}"
        ))
    };
    let (output, diversion) = streams::output().map_err(failed)?;
    let lines = Lines::new(
        streams::input(),
        served.catalog().registry.limits().message_bytes(),
    );
    let (outbox, replies) = mpsc::channel(32);
    // Once the server stops, no question can be answered.
    let (runs, closing) = (served.runs().clone(), served.closing.clone().drop_guard());
    let handler = Handler {
        cx: cx.with_caller(crate::Caller::Mcp),
        served,
    };

    // As tasks they run on the workers; the caller may be `block_on`, a thread away from every call.
    let mut halves = JoinSet::new();
    halves.spawn(erased(Dispatcher::new(handler, outbox).run(lines)));
    halves.spawn(erased(write(replies, output)));
    let served = async {
        while let Some(ended) = halves.join_next().await {
            match ended.unwrap_or_else(|panic| Err(io::Error::other(panic))) {
                // The client has gone.
                Err(error)
                    if matches!(
                        error.kind(),
                        io::ErrorKind::BrokenPipe | io::ErrorKind::ConnectionReset
                    ) =>
                {
                    break;
                }
                ended => ended.map_err(failed)?,
            }
        }
        Ok(())
    };
    // The end of the input alone does not say so: a client may close it and still wait for its answers.
    let served = tokio::select! {
        served = served => served,
        () = diversion.reader_is_gone() => Ok(()),
    };
    halves.shutdown().await;
    drop(closing);
    runs.finish(grace).await;
    crate::core::call::cleanup::finish().await;
    served
}

async fn write(
    mut replies: mpsc::Receiver<Outgoing>,
    mut output: impl AsyncWrite + Unpin,
) -> io::Result<()> {
    while let Some(mut batch) = replies.recv().await {
        if batch.bytes.len() < BATCH_BYTES {
            // Calls that are ready to finish get to share this write.
            tokio::task::yield_now().await;
        }
        while batch.bytes.len() < BATCH_BYTES
            && let Ok(line) = replies.try_recv()
        {
            batch.bytes.extend_from_slice(&line.bytes);
        }
        output.write_all(&batch.bytes).await?;
        output.flush().await?;
    }
    Ok(())
}
