//! What differs for a call whose rows go to an [`Outlet`](crate::core::call::Outlet) as they come.

use std::sync::Arc;
use std::time::Duration;

use futures_util::future::BoxFuture;
use toolwright_plan::Verb;

use super::{Request, Statement};
use crate::Result;
use crate::core::call::timed_out;
use crate::value::Datum;

/// Whether a tool's rows can be given before it has ended.
///
/// Those of a write cannot, since it might still be undone. And a `success_condition` is about the whole result.
pub(super) fn suits(statements: &[Arc<Statement>]) -> bool {
    let are_queries = statements.iter().all(|each| each.sql.verb == Verb::Query);
    let has_condition = statements
        .last()
        .is_some_and(|last| last.sql.success.is_some());
    are_queries && !has_condition
}

impl Request {
    pub fn is_stream(&self) -> bool {
        self.outlet.is_some()
    }

    /// Whether the caller may have seen rows, so that the call must not start over.
    pub fn has_given_rows(&self) -> bool {
        self.outlet
            .as_ref()
            .is_some_and(|outlet| outlet.count() > 0)
    }

    /// `work`, which for a stream is dropped once a wait for rows has taken the `longest` time.
    pub fn limit_each_wait<'a>(
        &'a self,
        longest: Duration,
        work: BoxFuture<'a, Result<Datum>>,
    ) -> BoxFuture<'a, Result<Datum>> {
        let Some(outlet) = &self.outlet else {
            return work;
        };
        Box::pin(async move {
            let ended = outlet.each_wait_within(longest, work).await;
            ended.unwrap_or_else(|| Err(timed_out(self.clock.timeout)))
        })
    }
}
