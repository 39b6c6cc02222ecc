//! Calls whose rows are given as they come.
//!
//! Such a call passes the gate as any other, with an [`Outlet`] for its rows. A source that must have the whole result
//! first, or a mock, leaves that empty and returns the rows as usual. The stream then gives those.

use std::future::poll_fn;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, ready};

use futures_util::Stream;
use futures_util::future::BoxFuture;
use futures_util::stream::FusedStream;
use serde_json::Value;
use tracing::Instrument;

use super::body::{output_json, run_to_datum};
use super::gate::Checked;
use super::{AppConnectionRef, Frame, Gate, Outlet, Terms, Via, by_name, typed};
use crate::value::{Datum, ExactJson, FromDatum};
use crate::{Error, Limits, Result, Tool, ToolContext};

/// The rows of a SQL tool, as they come. It is what `stream` and `stream_in` give, and a `futures::Stream`.
///
/// Nothing runs until the first row is asked for. An error is the last item. Dropping the stream stops the statement.
#[must_use = "a stream does nothing until a row is asked for"]
pub struct RowStream<'a, T> {
    tool: Tool,
    progress: Progress<'a>,
    outlet: Arc<Outlet>,
    /// The rows that have been taken from the outlet, or from the call's result.
    rows: std::vec::IntoIter<Datum>,
    convert: fn(&Tool, Datum) -> Result<T>,
    truncated: bool,
}

enum Progress<'a> {
    Running(BoxFuture<'a, Result<Datum>>),
    /// The call has failed, and the rows before that are still to be given.
    Failed(Error),
    Over,
}

/// Enters the gate, and has it check arguments of the form `A`.
type Check<A> =
    for<'a> fn(&'a Tool, A, &'a ToolContext, &'a Frame) -> (Gate<'a>, Checked<Vec<Datum>>, Limits);

impl<'a, T: FromDatum> RowStream<'a, T> {
    /// Streams a tool of a plan, with the arguments of a placeholder or a node struct.
    pub(crate) fn typed(
        tool: &Tool,
        values: Vec<Datum>,
        cx: &ToolContext,
        connection: Option<AppConnectionRef<'a>>,
    ) -> Self {
        let outlet = Arc::default();
        let call = start_typed(tool, values, cx, connection, &outlet);
        Self::new(tool, call, outlet, |_, row| T::from_datum(row))
    }
}

impl RowStream<'static, String> {
    /// Streams a tool that [gives rows](Tool::row_type), with JSON arguments. Each item is a row's JSON.
    pub(crate) fn by_name(tool: &Tool, arguments: ExactJson, cx: &ToolContext) -> Self {
        let outlet = Arc::default();
        let call = start(by_name::check, tool, arguments, cx, None, &outlet);
        Self::new(tool, call, outlet, |tool, row| {
            Ok(row.into_json_text(tool.row_type().unwrap_or(toolwright_plan::Type::any())))
        })
    }
}

impl<'a, T> RowStream<'a, T> {
    fn new(
        tool: &Tool,
        call: BoxFuture<'a, Result<Datum>>,
        outlet: Arc<Outlet>,
        convert: fn(&Tool, Datum) -> Result<T>,
    ) -> Self {
        Self {
            tool: tool.clone(),
            progress: Progress::Running(call),
            outlet,
            rows: Vec::new().into_iter(),
            convert,
            truncated: false,
        }
    }

    /// The next row, or `None` after the last. If this future is dropped, no row is lost.
    pub async fn next(&mut self) -> Option<Result<T>> {
        poll_fn(|cx| Pin::new(&mut *self).poll_next(cx)).await
    }

    /// Whether the statement had more rows than the tool's `row_limit`. That is known once the stream has ended.
    pub fn truncated(&self) -> bool {
        self.truncated
    }

    fn poll_row(&mut self, cx: &mut Context<'_>) -> Poll<Option<Result<T>>> {
        loop {
            if let Some(row) = self.rows.next() {
                match (self.convert)(&self.tool, row) {
                    Ok(row) => return Poll::Ready(Some(Ok(row))),
                    Err(error) => self.refuse(error),
                }
            }
            match &self.progress {
                Progress::Running(_) => ready!(self.poll_call(cx)),
                Progress::Failed(error) => {
                    let error = error.clone();
                    self.progress = Progress::Over;
                    return Poll::Ready(Some(Err(error)));
                }
                Progress::Over => return Poll::Ready(None),
            }
        }
    }

    /// Lets the call go on, until it has more rows or has ended.
    fn poll_call(&mut self, cx: &mut Context<'_>) -> Poll<()> {
        let Progress::Running(call) = &mut self.progress else {
            return Poll::Ready(());
        };
        let mut rows = self.outlet.take(None);
        if rows.is_empty() {
            let polled = call.as_mut().poll(cx);
            rows = self.outlet.take(Some(cx.waker()));
            match polled {
                Poll::Pending if rows.is_empty() => return Poll::Pending,
                Poll::Pending => {}
                Poll::Ready(result) => self.end(result, &mut rows),
            }
        }
        self.rows = rows.into_iter();
        Poll::Ready(())
    }

    /// Notes how the call has ended, and adds the rows of its result to `rows`.
    fn end(&mut self, result: Result<Datum>, rows: &mut Vec<Datum>) {
        self.outlet.close(None);
        self.progress = match result.and_then(crate::Rows::<Unconverted>::from_datum) {
            Ok(rest) => {
                self.truncated = rest.truncated();
                rows.extend(rest.into_iter().map(|row| row.0));
                Progress::Over
            }
            Err(error) => Progress::Failed(error),
        };
    }

    /// Ends the stream at a row that the application's own type refuses.
    #[cold]
    fn refuse(&mut self, error: Error) {
        self.rows = Vec::new().into_iter();
        match self.progress {
            // The error goes through the call, so that hooks see it.
            Progress::Running(_) => self.outlet.close(Some(error)),
            Progress::Failed(_) | Progress::Over => {
                self.progress = Progress::Failed(typed::unconverted(&self.tool, error));
            }
        }
    }
}

/// A row as the source gave it.
struct Unconverted(Datum);

impl FromDatum for Unconverted {
    fn from_datum(datum: Datum) -> Result<Self> {
        Ok(Self(datum))
    }
}

impl<T> Stream for RowStream<'_, T> {
    type Item = Result<T>;

    fn poll_next(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Option<Result<T>>> {
        // A source that is always ahead would never let another task run.
        let turn = ready!(tokio::task::coop::poll_proceed(cx));
        let row = ready!(self.get_mut().poll_row(cx));
        turn.made_progress();
        Poll::Ready(row)
    }
}

impl<T> FusedStream for RowStream<'_, T> {
    fn is_terminated(&self) -> bool {
        matches!(self.progress, Progress::Over) && self.rows.len() == 0
    }
}

/// Dropping the call stops the statement, and this frees a thread that waits for room.
impl<T> Drop for RowStream<'_, T> {
    fn drop(&mut self) {
        self.progress = Progress::Over;
        self.outlet.close(None);
    }
}

impl<T> std::fmt::Debug for RowStream<'_, T> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "RowStream({})", self.tool.name())
    }
}

/// [`start`] for typed arguments. It is not generic, so that it is compiled once and not for each tool.
fn start_typed<'a>(
    tool: &Tool,
    values: Vec<Datum>,
    cx: &ToolContext,
    connection: Option<AppConnectionRef<'a>>,
    outlet: &Arc<Outlet>,
) -> BoxFuture<'a, Result<Datum>> {
    start(typed::check, tool, values, cx, connection, outlet)
}

/// The call, which borrows nothing but the application's connection.
fn start<'a, A: Send + 'a>(
    check: Check<A>,
    tool: &Tool,
    arguments: A,
    cx: &ToolContext,
    connection: Option<AppConnectionRef<'a>>,
    outlet: &Arc<Outlet>,
) -> BoxFuture<'a, Result<Datum>> {
    // Another task may poll the stream. It still belongs to the call whose code has made it, and to that code's span.
    let cx = cx.joined_to_running_call().unwrap_or_else(|| cx.clone());
    let (tool, outlet) = (tool.clone(), outlet.clone());
    let call = async move {
        let (tool, frame) = (&tool, Frame::default());
        let (gate, checked, limits) = check(tool, arguments, &cx, &frame);
        let terms = Terms {
            outlet: Some(&outlet),
            // Whoever streams wants every row, so the limit on rows for a model does not hold.
            ..frame.terms(&limits, Via::Program)
        };
        let connection = connection.map(|connection| AppConnectionRef(connection.0));
        let run = |values, cx| run_to_datum(tool, values, cx, terms, connection);
        gate.run(checked, run, |rest| shown(tool, rest, &outlet))
            .await
    };
    Box::pin(call.in_current_span())
}

/// What hooks see of the result. The rows that went through the outlet are gone, so they get their number.
fn shown(tool: &Tool, rest: &Datum, outlet: &Outlet) -> Value {
    let mut result = output_json(tool, rest.clone());
    if let (Value::Object(members), count @ 1..) = (&mut result, outlet.count()) {
        members.insert("streamed".to_owned(), count.into());
    }
    result
}
