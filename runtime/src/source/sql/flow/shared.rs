//! A flow's transaction, as the calls inside the flow find it in their context.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use futures_util::FutureExt;
use futures_util::future::{BoxFuture, Shared};
use tokio::sync::{mpsc, oneshot};
use tokio::task::JoinSet;
use toolwright_plan::{Driver, Isolation};

use super::lent::Lender;
use super::turns::{Ticket, Turn, Turns};
use super::{FlowOutline, Site};
use crate::source::sql::transaction::{FlowCalls, Order, Transaction};
use crate::source::sql::violations::CommitCodes;
use crate::source::sql::{Clock, Request};
use crate::value::Datum;
use crate::{Error, ErrorKind, Result, ToolContext};

/// Each call has its own time limit, and so may the flow. The transaction needs none.
const NO_LIMIT: Duration = Duration::from_secs(365 * 86_400);

pub(in crate::source::sql) struct SharedTransaction {
    state: Mutex<State>,
    turns: Turns,
    outline: &'static FlowOutline,
    /// The strictest `isolation` that this flow or an inner one has stated.
    required: Mutex<Option<Isolation>>,
    /// Under `call_in`: the kind of the application's connection, and the flow's own time limit.
    lent: Option<(Driver, Option<Clock>)>,
    has_written: AtomicBool,
    pub commit_codes: CommitCodes,
}

enum State {
    /// It has the way to the application's connection, if it is to run on that.
    NotBegun(Option<Lender>),
    Open(Open),
    /// It has been committed or rolled back.
    Over,
    /// The database has ended it, with an error that says that another run may succeed.
    Lost(Error),
}

struct Open {
    site: Site,
    orders: mpsc::UnboundedSender<Order>,
    /// How the transaction has ended. It owns the transaction's task, if there is one.
    outcome: Shared<BoxFuture<'static, Result<()>>>,
}

/// Where the result of a flow's call goes. Sending it, or dropping it, lets the next call start.
pub(crate) struct Reply {
    sender: oneshot::Sender<Result<Datum>>,
    _turn: Turn,
}

impl Reply {
    pub fn send(self, result: Result<Datum>) {
        let _ = self.sender.send(result);
    }

    /// Whether the call has been dropped.
    #[cfg(feature = "sqlite-standalone")]
    pub fn is_closed(&self) -> bool {
        self.sender.is_closed()
    }
}

/// Ends the transaction if a call is dropped after it has begun, since nobody then knows what it has done.
struct Unanswered<'a>(Option<&'a SharedTransaction>, Ticket);

impl Drop for Unanswered<'_> {
    fn drop(&mut self) {
        if let Some(transaction) = self.0
            && !self.1.withdraw()
        {
            transaction.abort();
        }
    }
}

pub(super) fn is_over() -> Error {
    Error::failed(
        "the flow's transaction has ended early, since a call in it was cut off or an inner flow failed",
    )
}

fn locked<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

impl SharedTransaction {
    pub(super) fn new(outline: &'static FlowOutline, lender: Option<Lender>) -> Self {
        Self {
            lent: lender.as_ref().map(|lender| (lender.driver, lender.clock)),
            state: Mutex::new(State::NotBegun(lender)),
            turns: Turns::default(),
            outline,
            required: Mutex::new(outline.isolation()),
            has_written: false.into(),
            commit_codes: CommitCodes::default(),
        }
    }

    /// That of the flow in which a call with this context is.
    pub fn of(cx: &ToolContext) -> Option<&Arc<Self>> {
        cx.extension()
    }

    /// The kind of database that the application's connection leads to, if the flow runs on that.
    pub fn lent_driver(&self) -> Option<Driver> {
        self.lent.map(|(driver, _)| driver)
    }

    /// Gives all further calls at least this isolation.
    pub(super) fn require(&self, isolation: Option<Isolation>) {
        let mut required = locked(&self.required);
        *required = isolation.max(*required);
    }

    pub(super) fn has_written(&self) -> bool {
        self.has_written.load(Relaxed)
    }

    /// Runs a call in the transaction. One that fails is undone by itself, and one that is cut off undoes all.
    pub async fn run(self: &Arc<Self>, site: Site, mut request: Request) -> Result<Datum> {
        let (clock, writes) = (request.clock, !request.only_reads());
        // The application's connection cannot be closed, so its statement must end by itself when the flow's time is up.
        if let Some((_, Some(of_flow))) = self.lent
            && of_flow.time_left() < clock.time_left()
        {
            request.clock = of_flow;
        }
        let ((sender, replied), this) = (oneshot::channel(), self.clone());
        let ticket = self.turns.join(move |turn| {
            let reply = Reply {
                sender,
                _turn: turn,
            };
            this.send(site, request, reply);
        });
        let mut call = Unanswered(Some(self), ticket);
        let answer = async {
            Ok(match call.1.wait(replied).await {
                Ok(result) => result,
                Err(_) => Err(self.why_it_ended().await),
            })
        };
        let result = clock.within(answer).await?;
        call.0 = None;
        self.has_written.fetch_or(writes && result.is_ok(), Relaxed);
        result
    }

    /// Hands a call to the transaction, which the first one begins.
    fn send(&self, site: Site, request: Request, reply: Reply) {
        let stated = request.transaction.as_ref().and_then(|own| own.isolation);
        let isolation = stated.max(*locked(&self.required));
        let mut state = locked(&self.state);
        let orders = match &mut *state {
            State::NotBegun(lender) => {
                let open = self.begin(site, &request, isolation, lender.take());
                let orders = open.orders.clone();
                *state = State::Open(open);
                orders
            }
            State::Open(open) if open.site.is_same(&site) => open.orders.clone(),
            State::Open(_) => {
                return reply.send(Err(Error::failed(
                    "the flow's transaction is on another datasource, and cannot span two",
                )));
            }
            State::Over => return reply.send(Err(is_over())),
            State::Lost(error) => return reply.send(Err(error.clone())),
        };
        drop(state);
        let _ = orders.send(Order::Run(request, isolation, reply));
    }

    fn begin(
        &self,
        site: Site,
        first: &Request,
        isolation: Option<Isolation>,
        lender: Option<Lender>,
    ) -> Open {
        let (orders, calls) = mpsc::unbounded_channel();
        let transaction = Transaction {
            statements: Arc::new([]),
            isolation,
            writes_what_it_reads: false,
            settings: Vec::new(),
            policy_guard: None,
            calls: Some(FlowCalls {
                orders: tokio::sync::Mutex::new(calls),
                foresight: self.outline.foresight(&site),
            }),
            questions: Vec::new(),
        };
        let request = Request {
            clock: Clock::start(NO_LIMIT),
            transaction: Some(Box::new(transaction)),
            ..first.part(&first.statement, Vec::new())
        };
        let outcome = match (lender, site.opened()) {
            (Some(lender), _) => lender.begin(request).boxed(),
            (None, datasource) => {
                let mut task = JoinSet::new();
                task.spawn(async move {
                    let datasource = datasource.ok_or_else(is_over)?;
                    datasource.backend(None)?.run(&Arc::new(request)).await
                });
                async move {
                    match task.join_next().await {
                        Some(Ok(outcome)) => outcome.map(drop),
                        _ => Err(is_over()),
                    }
                }
                .boxed()
            }
        };
        Open {
            site,
            orders,
            outcome: outcome.shared(),
        }
    }

    /// The error for a call that got no answer, since the transaction has ended under it.
    async fn why_it_ended(&self) -> Error {
        let outcome = match &*locked(&self.state) {
            State::Open(open) => open.outcome.clone(),
            State::Lost(error) => return error.clone(),
            State::NotBegun(_) | State::Over => return is_over(),
        };
        let error = outcome.await.err().unwrap_or_else(is_over);
        *locked(&self.state) = if error.kind() == ErrorKind::Unavailable {
            State::Lost(error.clone())
        } else {
            State::Over
        };
        error
    }

    /// Waits for the calls that are under way, and then commits or rolls back.
    pub(super) async fn end(&self, commits: bool) -> Result<()> {
        let (sender, turn) = oneshot::channel();
        let ticket = self.turns.join(|turn| drop(sender.send(turn)));
        let turn = ticket.wait(turn).await;
        let state = std::mem::replace(&mut *locked(&self.state), State::Over);
        drop(turn);
        match state {
            State::NotBegun(_) => Ok(()),
            State::Over => Err(is_over()),
            State::Lost(error) => Err(error),
            State::Open(Open {
                orders, outcome, ..
            }) => {
                if commits {
                    let _ = orders.send(Order::Commit);
                }
                drop(orders);
                outcome.await
            }
        }
    }

    /// Rolls back without waiting.
    pub(super) fn abort(&self) {
        *locked(&self.state) = State::Over;
    }
}
