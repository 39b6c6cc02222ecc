//! Makes a flow's calls in one transaction on a server.
//!
//! The flow's Rust code cannot be run again, but its SQL can. After a conflict, or when the transaction must become
//! stricter, a new one repeats the calls so far. If each gives what it gave before, the flow goes on unaware.
//! A generated id would not be the same again, so a flow that may have seen one locks whole tables instead.

mod lent;
mod run;
mod tries;

use toolwright_plan::Isolation;

pub(in crate::source::sql) use self::lent::serve_on;
use self::run::FlowRun;
use self::tries::Tries;
use super::fault::refused;
use super::locks::StoppedWrite;
use super::steps::end;
use super::{Fault, Mode, PooledConnection, Refusal, Server, SqlDialect};
use crate::source::sql::Request;
use crate::source::sql::transaction::FlowCalls;
use crate::value::Datum;
use crate::{Error, Result};

/// Why a transaction cannot go on.
enum Interruption {
    /// A deadlock or a serialization failure.
    Conflict(Error),
    /// A write could have lost an update.
    NotSerializable(Error, Box<StoppedWrite>),
    /// A call asks for this isolation, which is stricter than the transaction's.
    TooWeak(Isolation),
    /// The calls so far cannot be repeated with the same results.
    Unrepeatable,
    Fault(Fault),
}

impl From<sqlx::Error> for Interruption {
    fn from(error: sqlx::Error) -> Self {
        Self::Fault(error.into())
    }
}

impl<D: SqlDialect> Server<D> {
    pub(super) async fn flow(
        &self,
        request: &Request,
        calls: &FlowCalls,
        slot: &mut Option<PooledConnection<D>>,
    ) -> Result<Datum> {
        let mode = if request.only_reads() {
            Mode::ReadOnly
        } else {
            Mode::Write
        };
        let mut orders = calls.orders.lock().await;
        let run = FlowRun::start(&mut orders, calls.foresight.habits, request.clock).await?;
        let mut tries = Tries::new::<D>(request, calls, run);
        loop {
            let isolation = tries.prepare().await?;
            let pooled = slot.insert(self.begin(mode, isolation, tries.clock()).await?);
            let ran = tries.attempt(pooled.link()).await?;
            let interruption = finish(pooled, request, mode, ran).await?;
            *slot = None;
            if !tries.goes_on(interruption).await? {
                return Ok(Datum::Null);
            }
        }
    }
}

fn is_conflict<D: SqlDialect>(error: &sqlx::Error) -> bool {
    Refusal::of::<D>(error) == Refusal::Conflict
}

/// Commits or rolls back. Gives the interruption after which another transaction may do better, if there was one.
async fn finish<D: SqlDialect>(
    pooled: &mut PooledConnection<D>,
    request: &Request,
    mode: Mode,
    ran: Result<(), Interruption>,
) -> Result<Option<Interruption>> {
    let ran = match ran {
        Ok(()) => Ok(Datum::Null),
        Err(Interruption::Fault(fault)) => Err(fault),
        Err(interruption) => {
            pooled.roll_back().await;
            return Ok(Some(interruption));
        }
    };
    match end(pooled, request, mode, ran).await {
        Ok(_) => Ok(None),
        Err(Fault::Result(error)) => Err(error),
        Err(Fault::Driver(error)) if is_conflict::<D>(&error) => {
            Ok(Some(Interruption::Conflict(refused::<D>(&error))))
        }
        Err(Fault::Driver(error) | Fault::Stale(error)) => {
            Err(pooled.error(&error, request.may_be_applied()))
        }
    }
}
