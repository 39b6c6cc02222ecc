//! The one Temporal workflow that runs every graph. It only carries inputs to a driver, and actions from it.
//!
//! A change to the order in which it does so breaks the replay of runs in flight, which `tests/formats` guards.

use std::collections::BTreeMap;
use std::future::poll_fn;
use std::pin::pin;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::task::{Context, Poll};
use std::time::{Duration, SystemTime};

use futures_util::FutureExt;
use futures_util::future::{FusedFuture, LocalBoxFuture};
use temporalio_common::RetryPolicy;
use temporalio_macros::{workflow, workflow_methods};
use temporalio_sdk::{
    ActivityCancellationType, ActivityExecutionError, ActivityOptions, ApplicationFailure,
    MemoValue, SyncWorkflowContext, TimerOptions, TimerResult, WaitConditionOptions,
    WorkflowCancellationToken, WorkflowContext, WorkflowContextView, WorkflowResult,
    WorkflowTermination,
};
use toolwright::__private::durable::{Action, Driver, Input};
use toolwright::ErrorKind;
use toolwright::workflow::durable::RunState;

use crate::activity::{HEARTBEAT_TIMEOUT, Nodes};
use crate::payload::{Json, PROGRESS};

pub(crate) const WORKFLOW_TYPE: &str = "toolwright";

/// How many workers an idempotent attempt may outlive. A node that kills each worker that takes it must not go on for ever.
const MOST_DELIVERIES: u32 = 10;
/// Temporal needs a time limit for each activity and timer. A node's own limits are the worker's to keep.
const LONGEST: Duration = Duration::from_secs(10 * 365 * 24 * 60 * 60);
const SHORTEST_TIMER: Duration = Duration::from_millis(1);

#[workflow]
#[derive(Default)]
pub(crate) struct Interpreter {
    /// One thread uses it. The lock is for the client's handle, which names this type and must be `Sync`.
    driver: Mutex<Option<Driver>>,
    /// The answers that the driver has not been given yet.
    answers: Vec<String>,
}

#[workflow_methods]
impl Interpreter {
    #[run(name = "toolwright")]
    pub(crate) async fn run(ctx: &mut WorkflowContext<Self>, run: Json) -> WorkflowResult<Json> {
        interpret(ctx, run).await
    }

    #[signal]
    pub(crate) fn answer(&mut self, _ctx: &mut SyncWorkflowContext<Self>, answer: Json) {
        self.answers.push(answer.0);
    }

    #[query]
    pub(crate) fn progress(&self, _ctx: &WorkflowContextView) -> Json {
        Json(
            self.driver()
                .as_ref()
                .map_or_else(|| "null".to_owned(), Driver::progress),
        )
    }
}

impl Interpreter {
    fn driver(&self) -> MutexGuard<'_, Option<Driver>> {
        self.driver.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// An activity or a timer that has not ended. A timer that was cancelled gives no input.
struct Started<'a> {
    end: LocalBoxFuture<'a, Option<Input>>,
    /// It is not the run's own token, since the driver decides what a cancellation stops.
    token: WorkflowCancellationToken,
}

async fn interpret(ctx: &WorkflowContext<Interpreter>, run: Json) -> WorkflowResult<Json> {
    let now = || ctx.workflow_time().unwrap_or(SystemTime::UNIX_EPOCH);
    let driver = match Driver::start(&run.0, ctx.info().start_time().unwrap_or_else(now), now()) {
        Ok(driver) => driver,
        // Temporal gives a failed task to another worker, which may be of the release that can read the run.
        Err(error) if error.kind() == ErrorKind::Unavailable => {
            ctx.force_task_fail(error);
            return std::future::pending().await;
        }
        Err(error) => return Err(ApplicationFailure::non_retryable(error).into()),
    };
    ctx.state(|state| *state.driver() = Some(driver));

    // `FuturesUnordered` would give them in the order of their wakers, which a replay does not repeat.
    let mut started = BTreeMap::<u64, Started<'_>>::new();
    let mut cancelled = pin!(ctx.cancelled());
    // A run may have been cancelled before any worker saw it.
    let mut inputs = Vec::from_iter(cancelled.as_mut().now_or_never().map(|_| Input::Cancelled));
    loop {
        let now = now();
        let actions = ctx.state(|state| {
            let mut driver = state.driver();
            let driver = driver.as_mut().expect("it was set above");
            for input in inputs {
                driver.handle(input, now);
            }
            driver.take_actions()
        });
        for action in actions {
            if let Some(end) = carry_out(action, ctx, &mut started) {
                return end;
            }
        }
        let detached = WaitConditionOptions::builder()
            .cancellation_token(WorkflowCancellationToken::new())
            .build();
        let mut answered =
            pin!(ctx.wait_condition_with_options(|state| !state.answers.is_empty(), detached));
        inputs = poll_fn(|waker| {
            let mut inputs = Vec::new();
            // A cancellation comes first, so that nothing starts for the results that came with it.
            if !cancelled.is_terminated() && cancelled.as_mut().poll(waker).is_ready() {
                inputs.push(Input::Cancelled);
            }
            if answered.as_mut().poll(waker).is_ready() {
                let answers = ctx.state_mut(|state| std::mem::take(&mut state.answers));
                inputs.extend(answers.into_iter().map(Input::Answered));
            }
            take_ended(&mut started, waker, &mut inputs);
            if inputs.is_empty() {
                Poll::Pending
            } else {
                Poll::Ready(inputs)
            }
        })
        .await;
    }
}

fn take_ended(
    started: &mut BTreeMap<u64, Started<'_>>,
    waker: &mut Context<'_>,
    inputs: &mut Vec<Input>,
) {
    started.retain(|_, one| match one.end.poll_unpin(waker) {
        Poll::Ready(input) => {
            inputs.extend(input);
            false
        }
        Poll::Pending => true,
    });
}

/// It gives the run's end, if `action` is that.
fn carry_out<'a>(
    action: Action,
    ctx: &'a WorkflowContext<Interpreter>,
    started: &mut BTreeMap<u64, Started<'a>>,
) -> Option<WorkflowResult<Json>> {
    let token = WorkflowCancellationToken::new();
    match action {
        Action::RunAttempt {
            ticket,
            label,
            attempt,
            is_idempotent,
            may_write,
        } => {
            // An activity fails only when its worker is lost, so this is what keeps a write to at most once.
            let deliveries = if is_idempotent { MOST_DELIVERIES } else { 1 };
            let retry = RetryPolicy::builder()
                .maximum_attempts(deliveries)
                .maximum_interval(HEARTBEAT_TIMEOUT)
                .build();
            let cancellation = if may_write {
                ActivityCancellationType::WaitCancellationCompleted
            } else {
                ActivityCancellationType::TryCancel
            };
            let options = ActivityOptions::with_start_to_close_timeout(LONGEST)
                .heartbeat_timeout(HEARTBEAT_TIMEOUT)
                .retry_policy(retry)
                .cancellation_type(cancellation)
                .cancellation_token(token.clone())
                .summary(label)
                .build();
            let end = ctx
                .execute_activity(Nodes::attempt, Json(attempt), options)
                .map(move |end| match end {
                    Ok(Json(report)) => Some(Input::Reported(ticket, report)),
                    Err(ActivityExecutionError::Cancelled(_)) => Some(Input::Withdrawn(ticket)),
                    Err(_) => Some(Input::Lost(ticket)),
                });
            started.insert(
                ticket,
                Started {
                    end: end.boxed_local(),
                    token,
                },
            );
        }
        Action::StartTimer(ticket, delay) => {
            let options = TimerOptions::builder(delay.clamp(SHORTEST_TIMER, LONGEST))
                .cancellation_token(token.clone())
                .build();
            let end = ctx
                .timer(options)
                .map(move |end| (end == TimerResult::Fired).then_some(Input::TimerFired(ticket)));
            started.insert(
                ticket,
                Started {
                    end: end.boxed_local(),
                    token,
                },
            );
        }
        Action::Cancel(ticket) => {
            if let Some(one) = started.get(&ticket) {
                one.token.cancel();
            }
        }
        Action::Publish(progress) => {
            let stored = ctx.upsert_memo([(PROGRESS, Some(MemoValue::new(Json(progress))))]);
            stored.expect("JSON text is always a payload");
        }
        Action::Finish {
            state,
            message,
            ending,
        } => {
            return Some(match state {
                RunState::Completed => Ok(Json(ending)),
                RunState::Cancelled => {
                    Err(WorkflowTermination::cancelled_with_details(Json(ending)))
                }
                _ => Err(ApplicationFailure::builder(message)
                    .non_retryable(true)
                    .details(Json(ending))
                    .build()
                    .into()),
            });
        }
    }
    None
}
