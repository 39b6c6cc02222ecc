//! The runs in `tests/formats`, which every release must be able to take over and to show.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::SystemTime;

use futures_util::future::BoxFuture;
use futures_util::stream::BoxStream;
use prost::Message;
use serde_json::{Value, json};
use temporalio_common::protos::temporal::api::common::v1::Payloads;
use temporalio_common::protos::temporal::api::failure::v1::failure::FailureInfo;
use temporalio_common::protos::temporal::api::history::v1::history_event::Attributes;
use temporalio_common::protos::temporal::api::history::v1::{
    History, WorkflowExecutionStartedEventAttributes,
};
use toolwright::__private::durable::{
    Action, Delivery, Driver, Engine, Input, NewRun, NodeRunner, RunRecord, set_engine,
};
use toolwright::workflow::durable::{RunState, Runs};
use toolwright::{ErrorKind, Registry, Result, ToolContext};
use toolwright_temporal::__replay as replay;
use toolwright_tests::server::{Reply, Server};

use super::loaded;

// Each is Temporal's message `History`, in the binary form, which no release of its SDK changes.
const COMPLETED: &[u8] = include_bytes!("../../../formats/run-1-completed.binpb");
const IN_DOUBT: &[u8] = include_bytes!("../../../formats/run-1-in-doubt.binpb");
const CANCELLED: &[u8] = include_bytes!("../../../formats/run-1-cancelled.binpb");

/// Each event, with its time.
fn events(history: &[u8]) -> Vec<(Attributes, SystemTime)> {
    let events = History::decode(history).unwrap().events.into_iter();
    events
        .map(|event| {
            (
                event.attributes.unwrap(),
                event.event_time.unwrap().try_into().unwrap(),
            )
        })
        .collect()
}

fn text_of(payloads: Option<Payloads>) -> String {
    String::from_utf8(payloads.unwrap().payloads.remove(0).data).unwrap()
}

fn start_of(history: &[u8]) -> (WorkflowExecutionStartedEventAttributes, SystemTime) {
    match events(history).remove(0) {
        (Attributes::WorkflowExecutionStartedEventAttributes(start), time) => (start, time),
        other => panic!("{other:?}"),
    }
}

/// The run's last word, from its last event.
fn ending_of(history: &[u8]) -> String {
    text_of(match events(history).pop().unwrap().0 {
        Attributes::WorkflowExecutionCompletedEventAttributes(end) => end.result,
        Attributes::WorkflowExecutionCanceledEventAttributes(end) => end.details,
        Attributes::WorkflowExecutionFailedEventAttributes(end) => {
            match end.failure.unwrap().failure_info {
                Some(FailureInfo::ApplicationFailureInfo(failure)) => failure.details,
                other => panic!("{other:?}"),
            }
        }
        other => panic!("{other:?}"),
    })
}

#[tokio::test]
async fn each_recorded_history_replays() {
    for history in [COMPLETED, IN_DOUBT, CANCELLED] {
        replay(History::decode(history).unwrap()).await.unwrap();
    }
    let mut other = History::decode(COMPLETED).unwrap();
    for event in &mut other.events {
        if let Some(Attributes::ActivityTaskScheduledEventAttributes(scheduled)) =
            &mut event.attributes
        {
            scheduled.activity_type.as_mut().unwrap().name = "another".to_owned();
        }
    }
    assert!(
        replay(other)
            .await
            .unwrap_err()
            .message()
            .contains("does not replay")
    );
}

/// Temporal's replay compares only the kinds of the commands. This compares what each node is given, and the outcome.
#[test]
fn a_recorded_run_gives_its_nodes_the_same_inputs_and_has_the_same_outcome() {
    let (start, started) = start_of(COMPLETED);
    let mut driver = Driver::start(&text_of(start.input), started, started).unwrap();
    let (mut attempts, mut timers, mut ending) = (Vec::new(), Vec::new(), None);
    // The ticket of each event that has scheduled an attempt or started a timer, by the event's id.
    let mut tickets = BTreeMap::new();
    let mut inputs = Vec::new();
    for (id, (event, time)) in (1..).zip(events(COMPLETED)) {
        match event {
            Attributes::ActivityTaskCompletedEventAttributes(end) => {
                let ticket = tickets[&end.scheduled_event_id];
                inputs.push((ticket, Input::Reported(ticket, text_of(end.result))));
            }
            Attributes::TimerFiredEventAttributes(fired) => {
                let ticket = tickets[&fired.started_event_id];
                inputs.push((ticket, Input::TimerFired(ticket)));
            }
            Attributes::WorkflowExecutionSignaledEventAttributes(signal) => {
                inputs.push((0, Input::Answered(text_of(signal.input))))
            }
            Attributes::WorkflowTaskStartedEventAttributes(_) => {
                inputs.sort_by_key(|(ticket, _)| *ticket);
                for (_, input) in inputs.drain(..) {
                    driver.handle(input, time);
                }
                for action in driver.take_actions() {
                    match action {
                        Action::RunAttempt {
                            ticket, attempt, ..
                        } => attempts.push((ticket, attempt)),
                        Action::StartTimer(ticket, _) => timers.push(ticket),
                        Action::Finish { ending: last, .. } => ending = Some(last),
                        Action::Cancel(_) | Action::Publish(_) => {}
                    }
                }
            }
            Attributes::ActivityTaskScheduledEventAttributes(scheduled) => {
                let (ticket, attempt) = attempts.remove(0);
                let [now, then] =
                    [attempt, text_of(scheduled.input)].map(|text| text.parse::<Value>().unwrap());
                for key in [
                    "key",
                    "step",
                    "item",
                    "round",
                    "inputs",
                    "caller",
                    "confirmations",
                ] {
                    assert_eq!(now[key], then[key], "event {id}");
                }
                tickets.insert(id, ticket);
            }
            Attributes::TimerStartedEventAttributes(_) => _ = tickets.insert(id, timers.remove(0)),
            _ => {}
        }
    }
    let [now, then] =
        [ending.unwrap(), ending_of(COMPLETED)].map(|text| text.parse::<Value>().unwrap());
    assert_eq!(
        (&now["outcome"], &now["nodes"]),
        (&then["outcome"], &then["nodes"])
    );
    assert_eq!(now["outcome"]["outputs"]["double"], "39.98");
}

#[tokio::test]
async fn a_recorded_attempt_runs_with_the_idempotency_key_that_it_had() {
    let server = Server::replying([Reply::json(json!({"id": 1}))]);
    let tool = "name: pay, description: d, method: POST, idempotency_key: true, scopes: [pay], output: {properties: {id: integer}},
        params: {amount: string, tenant: {type: string, from: claims.tenant}}";
    let registry = loaded(&[(
        "tools.yaml",
        &format!("tools: [{{type: http, url: '{}', {tool}}}]", server.url()),
    )]);
    let mut attempts = events(COMPLETED)
        .into_iter()
        .filter_map(|(event, _)| match event {
            Attributes::ActivityTaskScheduledEventAttributes(scheduled) => {
                Some(text_of(scheduled.input))
            }
            _ => None,
        });
    let attempt = attempts.find(|text| text.contains(r#""registered":"pay""#));
    let delivery = Delivery {
        run_id: "completed",
        is_repeated: true,
    };
    NodeRunner::new(&registry)
        .unwrap()
        .run(&attempt.unwrap(), delivery)
        .await;
    let request = &server.requests()[0];
    assert_eq!(request.json(), json!({"amount": "19.99", "tenant": "acme"}));
    assert_eq!(
        request.header("idempotency-key"),
        Some("a911c066-67ab-4b26-9594-f77338d37ec3")
    );
}

/// Gives what Temporal would of a run that has ended.
struct Recorded(&'static [u8], RunState);

impl Engine for Recorded {
    fn find<'a>(&'a self, id: &'a str) -> BoxFuture<'a, Result<Option<RunRecord>>> {
        let (start, started_at) = start_of(self.0);
        let fields = start.memo.unwrap().fields;
        let memo = |key: &str| String::from_utf8(fields[key].data.clone()).unwrap();
        Box::pin(std::future::ready(Ok(Some(RunRecord {
            id: id.to_owned(),
            header: memo("toolwright"),
            progress: memo("toolwright_progress"),
            end: Some(self.1),
            started_at,
            ended_at: None,
            is_own: true,
        }))))
    }

    fn ending<'a>(&'a self, _: &'a str) -> BoxFuture<'a, Result<Option<String>>> {
        Box::pin(async { Ok(Some(ending_of(self.0))) })
    }

    fn start(&self, _: NewRun) -> BoxFuture<'_, Result<bool>> {
        unreachable!("the test only reads")
    }

    fn list(self: Arc<Self>, _: bool) -> BoxStream<'static, Result<RunRecord>> {
        unreachable!("the test only reads one run")
    }

    fn ask_worker<'a>(&'a self, _: &'a str) -> BoxFuture<'a, Option<String>> {
        unreachable!("the run has ended")
    }

    fn send_answer<'a>(&'a self, _: &'a str, _: String) -> BoxFuture<'a, Result<bool>> {
        unreachable!("the test only reads")
    }

    fn cancel<'a>(&'a self, _: &'a str) -> BoxFuture<'a, Result<()>> {
        unreachable!("the test only reads")
    }
}

#[tokio::test]
async fn a_recorded_run_is_shown_to_its_starter() {
    let status_of = async |history, state, tenant| {
        let registry = Registry::new();
        set_engine(&registry, Arc::new(Recorded(history, state)));
        let claims = crate::waiting::claims(json!({"sub": "ann", "tenant": tenant}));
        Runs::new(
            &ToolContext::new()
                .with_registry(&registry)
                .with_claims(claims),
        )
        .unwrap()
        .status("any")
        .await
    };
    let completed = status_of(COMPLETED, RunState::Completed, "acme")
        .await
        .unwrap();
    assert_eq!(
        (&*completed.workflow, completed.answers[0].by.as_deref()),
        ("everything", Some("maria"))
    );
    assert_eq!(completed.outcome.unwrap().outputs["double"], "39.98");
    let error = status_of(IN_DOUBT, RunState::Failed, "acme")
        .await
        .unwrap()
        .error
        .unwrap();
    assert!(
        error.may_have_been_applied() && error.writes().iter().any(|write| write.is_in_doubt()),
        "{error}"
    );
    let cancelled = status_of(CANCELLED, RunState::Cancelled, "acme")
        .await
        .unwrap();
    assert_eq!(cancelled.error.unwrap().kind(), ErrorKind::Cancelled);
    assert_eq!(
        status_of(COMPLETED, RunState::Completed, "globex")
            .await
            .unwrap_err()
            .kind(),
        ErrorKind::NotFound
    );
}

#[test]
fn a_run_of_a_later_format_is_left_to_another_worker() {
    let run =
        text_of(start_of(COMPLETED).0.input).replacen(r#""version":1"#, r#""version":999"#, 1);
    let now = SystemTime::now();
    let error = Driver::start(&run, now, now).err().unwrap();
    assert!(
        error.kind() == ErrorKind::Unavailable && error.message().contains("format 999"),
        "{error}"
    );
}
