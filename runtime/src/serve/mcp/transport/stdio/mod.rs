//! The server over standard input and output: one client, and one message on each line.

mod lines;
mod reader;
mod streams;

use std::io;

use futures_util::future::BoxFuture;
use tokio::io::{AsyncWriteExt, BufWriter};
use tokio::sync::mpsc;
use tokio::task::JoinSet;
use tokio_util::sync::CancellationToken;

use self::lines::LineReader;
use self::reader::RequestReader;
use self::streams::ProtocolOutput;
use crate::core::task::erased;
use crate::serve::mcp::Server;
use crate::serve::mcp::dispatch::{Dispatcher, Outgoing};
use crate::{Error, Result, ToolContext};

/// What a pipe holds, and so the most that is worth buffering for one read or write.
const PIPE_BYTES: usize = 64 << 10;
/// How many messages may wait for the writer.
const OUTBOX_MESSAGES: usize = 32;

/// The future is boxed, so that it is compiled in this crate, and not in each that awaits it.
pub(in crate::serve::mcp) fn serve(
    server: Server,
    cx: ToolContext,
) -> BoxFuture<'static, Result<()>> {
    Box::pin(async move {
        run(server, cx).await.map_err(|error| {
            Error::failed(format_args!(
                "cannot serve on standard input and output: {error}"
            ))
        })
    })
}

async fn run(server: Server, cx: ToolContext) -> io::Result<()> {
    let runs = server.runs.clone();
    let grace = server.stdio_grace;
    let closing = CancellationToken::new();
    // Also if this future is dropped, no question can be answered any more.
    let closing_guard = closing.clone().drop_guard();
    let dispatcher = Dispatcher::new(server, closing.clone());

    let (output, diversion) = streams::output()?;
    let longest_line = dispatcher.registry().limits().message_bytes();
    let lines = LineReader::new(streams::input(), longest_line);
    let (outbox, messages) = mpsc::channel(OUTBOX_MESSAGES);
    let reader = RequestReader::new(dispatcher, cx, outbox);

    // As tasks, the two halves run on the workers, beside the calls. This future may be on the thread of `block_on`.
    let mut halves = JoinSet::new();
    halves.spawn(erased(reader.run(lines, closing)));
    halves.spawn(erased(write(messages, output)));
    let served = tokio::select! {
        served = join(&mut halves) => served,
        // The end of the input does not show that the client has gone: it may still wait for its answers.
        () = diversion.reader_is_gone() => Ok(()),
    };
    halves.shutdown().await;
    drop(closing_guard);
    runs.finish(grace).await;
    crate::core::call::cleanup::finish().await;
    served
}

/// Waits until both halves have ended, or one has failed. It is no failure that the client has gone.
async fn join(halves: &mut JoinSet<io::Result<()>>) -> io::Result<()> {
    while let Some(ended) = halves.join_next().await {
        if let Err(error) = ended? {
            return match error.kind() {
                io::ErrorKind::BrokenPipe | io::ErrorKind::ConnectionReset => Ok(()),
                _ => Err(error),
            };
        }
    }
    Ok(())
}

async fn write(mut messages: mpsc::Receiver<Outgoing>, output: ProtocolOutput) -> io::Result<()> {
    let mut output = BufWriter::with_capacity(PIPE_BYTES, output);
    while let Some(message) = messages.recv().await {
        output.write_all(&message.json).await?;
        output.write_all(b"\n").await?;
        if messages.is_empty() {
            // This lets the calls that are about to end share one write.
            tokio::task::yield_now().await;
        }
        if messages.is_empty() {
            output.flush().await?;
        }
    }
    Ok(())
}
