//! The one transaction of a `#[flow(transaction)]`, which its first SQL call begins.
//!
//! A task of its own holds the connection, and runs the calls that it is sent. Dropping that task rolls back.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Duration;

use tokio::sync::{Mutex, mpsc, oneshot};
use tokio::task::JoinSet;
use toolwright_plan::Isolation;

use super::transaction::{FlowCalls, Order, Transaction};
use super::violations::CommitCodes;
use super::{Clock, Datasource, FlowHabits, Request};
use crate::core::call::StepWrites;
use crate::core::task::erased;
use crate::value::Datum;
use crate::{Error, ErrorKind, Result, ToolContext};

/// Each call has its own time limit, and so may the flow. The transaction needs none.
const NO_LIMIT: Duration = Duration::from_secs(365 * 86_400);

/// The flow's transaction, as the calls inside the flow find it in their context.
pub(super) struct SharedTransaction {
    state: Mutex<TransactionState>,
    habits: &'static FlowHabits,
    has_written: AtomicBool,
    pub commit_codes: CommitCodes,
}

enum TransactionState {
    NotBegun,
    Open(Open),
    /// It has been committed or rolled back.
    Over,
    /// The database has ended it, with an error that says that another run may succeed.
    Lost(Error),
}

struct Open {
    datasource: Arc<Datasource>,
    isolation: Option<Isolation>,
    orders: mpsc::Sender<Order>,
    task: JoinSet<Result<Datum>>,
}

fn is_over() -> Error {
    Error::failed(
        "the flow's transaction has ended early, since a call in it was cut off or an inner flow failed",
    )
}

impl Open {
    fn begin(datasource: &Arc<Datasource>, first: &Request, habits: &'static FlowHabits) -> Self {
        let (orders, calls) = mpsc::channel(1);
        let isolation = first
            .transaction
            .as_ref()
            .and_then(|transaction| transaction.isolation);
        let transaction = Transaction {
            statements: Arc::new([]),
            isolation,
            writes_what_it_reads: false,
            settings: Vec::new(),
            policy_guard: None,
            calls: Some(FlowCalls {
                orders: Mutex::new(calls),
                habits,
            }),
            questions: Vec::new(),
        };
        let request = Request {
            clock: Clock::start(NO_LIMIT),
            transaction: Some(Box::new(transaction)),
            ..first.part(&first.statement, Vec::new())
        };
        let (mut task, own) = (JoinSet::new(), datasource.clone());
        task.spawn(async move { own.backend(None)?.run(&Arc::new(request)).await });
        Self {
            datasource: datasource.clone(),
            isolation,
            orders,
            task,
        }
    }

    /// Closes the channel of orders, and waits for the transaction to end.
    async fn outcome(self) -> Result<()> {
        let Self {
            orders, mut task, ..
        } = self;
        drop(orders);
        match task.join_next().await {
            Some(Ok(outcome)) => outcome.map(drop),
            _ => Err(is_over()),
        }
    }
}

impl SharedTransaction {
    /// Runs a call in the transaction. One that fails is undone by itself, and one that is cut off undoes all.
    pub(super) async fn run(
        &self,
        datasource: &Arc<Datasource>,
        request: Request,
    ) -> Result<Datum> {
        let mut state = self.state.lock().await;
        if let TransactionState::Lost(error) = &*state {
            return Err(error.clone());
        }
        if let TransactionState::Open(open) = &*state {
            if !Arc::ptr_eq(&open.datasource, datasource) {
                return Err(Error::failed(
                    "the flow's transaction is on another datasource, and cannot span two",
                ));
            }
            if request
                .transaction
                .as_ref()
                .is_some_and(|own| own.isolation > open.isolation)
            {
                return Err(Error::failed(
                    "its `isolation` is stricter than that of the flow's transaction, which the flow's first SQL call sets",
                ));
            }
        }
        // The transaction is taken out while the call runs, so that dropping the call rolls it back.
        let open = match std::mem::replace(&mut *state, TransactionState::Over) {
            TransactionState::NotBegun => Open::begin(datasource, &request, self.habits),
            TransactionState::Open(open) => open,
            TransactionState::Over | TransactionState::Lost(_) => return Err(is_over()),
        };
        let (reply, replied) = oneshot::channel();
        let writes = !request.only_reads();
        let _ = open.orders.send(Order::Run(request, reply)).await;
        let Ok(result) = replied.await else {
            let error = open.outcome().await.err().unwrap_or_else(is_over);
            if error.kind() == ErrorKind::Unavailable {
                *state = TransactionState::Lost(error.clone());
            }
            return Err(error);
        };
        *state = TransactionState::Open(open);
        self.has_written.fetch_or(writes && result.is_ok(), Relaxed);
        result
    }
}

/// Held by the body of a `#[flow(transaction)]`.
pub struct FlowTransaction {
    shared: Arc<SharedTransaction>,
    /// Whether the transaction is that of a flow around this one.
    is_inner: bool,
    has_ended: bool,
    /// The count of writes. Only the commit adds to it, since the calls before that can still be rolled back.
    step_writes: Option<Arc<StepWrites>>,
}

impl FlowTransaction {
    /// The transaction, and the context whose SQL calls run in it.
    pub fn begin(cx: &ToolContext, habits: &'static FlowHabits) -> (Self, ToolContext) {
        let outer = cx.extension::<Arc<SharedTransaction>>().cloned();
        let is_inner = outer.is_some();
        let shared = outer.unwrap_or_else(|| {
            Arc::new(SharedTransaction {
                state: Mutex::new(TransactionState::NotBegun),
                habits,
                has_written: false.into(),
                commit_codes: CommitCodes::default(),
            })
        });
        let transaction = Self {
            shared,
            is_inner,
            has_ended: false,
            step_writes: StepWrites::around(cx).cloned(),
        };
        let cx = cx
            .clone()
            .with_extension(Arc::new(transaction.shared.clone()));
        (transaction, cx)
    }

    /// Commits if the flow has succeeded, and else rolls back.
    pub async fn end<T, E: From<Error>>(mut self, result: Result<T, E>) -> Result<T, E> {
        if self.is_inner && result.is_ok() {
            self.has_ended = true;
            return result;
        }
        let state = std::mem::replace(&mut *self.shared.state.lock().await, TransactionState::Over);
        self.has_ended = true;
        let ended = match state {
            TransactionState::NotBegun => Ok(()),
            TransactionState::Over => Err(is_over()),
            TransactionState::Lost(error) => Err(error),
            TransactionState::Open(open) => {
                if result.is_ok() {
                    let _ = open.orders.send(Order::Commit).await;
                }
                open.outcome().await
            }
        };
        let ended = ended.map_err(|error| self.shared.commit_codes.apply(error));
        let has_committed =
            result.is_ok() && ended.is_ok() && self.shared.has_written.load(Relaxed);
        if let Some(writes) = self.step_writes.as_ref().filter(|_| has_committed) {
            writes.add();
        }
        result.and_then(|value| Ok(ended.map(|()| value)?))
    }
}

/// A flow that is dropped rolls back, even if a clone of its context lives on.
impl Drop for FlowTransaction {
    fn drop(&mut self) {
        if self.has_ended {
            return;
        }
        if let Ok(mut state) = self.shared.state.try_lock() {
            *state = TransactionState::Over;
        } else if let Ok(runtime) = tokio::runtime::Handle::try_current() {
            let shared = self.shared.clone();
            runtime.spawn(erased(async move {
                *shared.state.lock().await = TransactionState::Over
            }));
        }
    }
}
