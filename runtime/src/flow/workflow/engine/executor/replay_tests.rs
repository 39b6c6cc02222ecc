//! Records what goes into a scheduler and what comes out, and replays it.

use std::collections::BTreeMap;
use std::future::poll_fn;
use std::sync::Arc;

use serde_json::{Value, json};
use toolwright_plan::workflow::Graph;

use super::Executor;
use crate::core::node::context::Emissions;
use crate::core::node::{FieldType, Node, NodeContext, NodeDeclaration, Values};
use crate::flow::workflow::engine::scheduler::{
    Command, NodeAttempt, RunSetup, Scheduler, SchedulerEvent, TaskId,
};
use crate::flow::workflow::{Outcome, Request, Workflow};
use crate::{Error, Registry, Result, ToolContext};

pub(super) struct Recording {
    graph: Arc<Graph>,
    setup: RunSetup,
    events: Vec<SchedulerEvent>,
    commands: Vec<String>,
}

impl Recording {
    pub fn new(graph: &Arc<Graph>, setup: &RunSetup) -> Self {
        Self {
            graph: graph.clone(),
            setup: setup.clone(),
            events: Vec::new(),
            commands: Vec::new(),
        }
    }

    pub fn add_event(&mut self, event: &SchedulerEvent) {
        self.events.push(event.clone());
    }

    pub fn add_command(&mut self, command: &Command) {
        self.commands.push(format!("{command:?}"));
    }

    /// The commands that a new scheduler gives for the same events. It takes them only at the end.
    fn replay(&self) -> Vec<String> {
        let mut scheduler = Scheduler::new(self.graph.clone(), self.setup.clone());
        for event in &self.events {
            scheduler.handle(event.clone());
        }
        std::iter::from_fn(|| scheduler.next_command())
            .map(|command| format!("{command:?}"))
            .collect()
    }

    /// The items of `step`, in the order in which their attempts ended.
    fn ends_of(&self, step: usize) -> Vec<usize> {
        let mut items = Vec::new();
        for event in &self.events {
            if let SchedulerEvent::AttemptEnded { task, .. } = event
                && task.step == step
            {
                items.push(task.item);
            }
        }
        items
    }
}

const DOCUMENT: &str = r#"
timeout: 600
inputs: {n: integer}
nodes:
  - {name: each, type: Work, for_each: [3, 2, 1], output: true, inputs: {word: "each{{ item }}", turns: "{{ item }}"}}
  - {name: flaky, type: Work, retry: {times: 2, delay: 0.001}, output: true, inputs: {word: flaky, turns: 1}}
  - {name: broken, type: Work, on_error: continue, output: true, inputs: {word: broken, turns: 1}}
  - {name: small, type: Work, when: "{{ input.n < 5 }}", inputs: {word: small, turns: 0}}
  - {name: large, type: inner, when: "{{ input.n >= 5 }}"}
  - {name: undo, type: Work, when: "{{ broken is failed }}", output: true, inputs: {word: undo, turns: 0}}
edges: [[each, undo], [flaky, undo], [small, undo], [large, undo]]
outputs: {seen: "{{ undo.seen }}", why: "{{ (broken | error).kind }}", small: "{{ small }}"}
"#;

fn expected_outcome() -> Value {
    let detail = |node, word| json!({"moduleName": node, "moduleType": "Work", "data": word});
    json!({
        "answer": "<each3><each2><each1><flaky><undo>",
        "outputs": {
            "seen": {"broken": 1, "each1": 1, "each2": 1, "each3": 1, "flaky": 3, "given": true, "undo": 1},
            "why": "unavailable",
            "small": null,
        },
        "details": [
            detail("each", "each3"),
            detail("each", "each2"),
            detail("each", "each1"),
            detail("flaky", "flaky"),
            detail("undo", "undo"),
        ],
    })
}

/// Streams its `word`, and counts its attempts in the variable of that name.
struct Work;

impl Work {
    fn fails(word: &str, attempt: u64) -> bool {
        word == "broken" || (word == "flaky" && attempt < 3)
    }
}

impl Node for Work {
    fn declaration(&self) -> NodeDeclaration {
        NodeDeclaration::new("Work", "")
            .with_input("word", FieldType::Str)
            .with_input("turns", FieldType::Int)
            .with_output("seen", FieldType::Dict)
    }

    async fn run(&self, inputs: Values, ctx: &NodeContext) -> Result<Values> {
        let word = inputs["word"].as_str().unwrap();
        let attempt = ctx.variable(word).map_or(0, |n| n.as_u64().unwrap()) + 1;
        ctx.set_variable(word, attempt);
        ctx.add_detail(word);
        ctx.emit_stream("<");
        for _ in 0..inputs["turns"].as_u64().unwrap() * 10 {
            tokio::task::yield_now().await;
        }
        ctx.emit_stream(format!("{word}>"));
        if Self::fails(word, attempt) {
            return Err(Error::unavailable("not this time"));
        }
        Ok(Values::from_iter([("seen".into(), ctx.variables().into())]))
    }
}

fn request() -> Request {
    Request::new(json!({"n": 7})).with_variable("given", true)
}

fn executor(document: &str) -> Executor {
    let registry = Registry::new();
    registry.register_node(Work);
    let compile = |document| {
        let workflow = Workflow::parse(document).unwrap();
        workflow.compile(&registry).unwrap()
    };
    // It uses enough fuel to make the workflow around it pause.
    let inner = "name: inner\nnodes: [{name: a, type: Answer, inputs: {text: '{{ range(50000) | list | length }}'}}]";
    registry.register(compile(inner)).unwrap();
    Executor::new(compile(document).0, request(), &ToolContext::new(), true).unwrap()
}

async fn record(document: &str) -> (Result<Outcome>, Recording) {
    let mut executor = executor(document);
    loop {
        executor.reports.clear();
        if let Some(end) = poll_fn(|cx| executor.poll_progress(cx)).await {
            return (end, executor.recording);
        }
    }
}

#[tokio::test]
async fn a_recorded_run_replays_to_the_same_commands() {
    let (outcome, recording) = record(DOCUMENT).await;
    assert_eq!(json!(outcome.unwrap()), expected_outcome());
    assert_eq!(recording.replay(), recording.commands);

    // The recording has all that could make two runs differ.
    assert_eq!(recording.ends_of(0), [2, 1, 0]);
    let all = format!("{:?} {:?}", recording.events, recording.commands);
    for part in [
        "StartDeadline(600s)",
        "delay: 1ms",
        "delay: 2ms",
        "TextStreamed",
        "UsageChanged",
        "Pause",
        "Skipped",
    ] {
        assert!(all.contains(part), "no {part} in {all}");
    }
}

#[tokio::test]
async fn a_run_that_failed_replays_to_the_same_error() {
    let document = "timeout: 0.001
inputs: {n: integer}
nodes:
  - {name: done, type: Work, inputs: {word: done, turns: 0}}
  - {name: slow, type: Work, inputs: {word: slow, turns: 1000000000}}";
    let (outcome, recording) = record(document).await;
    let error = outcome.unwrap_err();
    assert!(
        error.message().contains("`slow` (Work) is in doubt"),
        "{error}"
    );
    assert_eq!(recording.replay(), recording.commands);
}

/// The events of an attempt at [`DOCUMENT`], as an executor in another process might give them.
fn simulate(attempt: NodeAttempt, random: &mut fastrand::Rng) -> Vec<SchedulerEvent> {
    let task = attempt.key.task;
    let Some(word) = attempt.inputs.tree["word"].as_str() else {
        return vec![SchedulerEvent::AttemptEnded {
            task,
            result: Ok(json!({}).into()),
            emissions: Emissions::default(),
        }];
    };
    let earlier = attempt.variables.get(word).and_then(Value::as_u64);
    let count = earlier.unwrap_or(0) + 1;
    let mut seen = attempt.variables.to_values();
    seen.insert(word.to_owned(), count.into());
    let result = if Work::fails(word, count) {
        Err(Error::unavailable("not this time"))
    } else {
        Ok(json!({"seen": seen}).into())
    };
    let node = word.trim_end_matches(char::is_numeric);
    let detail = json!({"moduleName": node, "moduleType": "Work", "data": word});
    let mut text = format!("<{word}>");
    let rest = text.split_off(random.usize(..=text.len()));
    let emissions = Emissions {
        text: Some(rest),
        details: vec![serde_json::from_value(detail).unwrap()],
        variables: [(word.to_owned(), count.into())].into(),
        has_overflowed: false,
    };
    vec![
        SchedulerEvent::TextStreamed { task, text },
        SchedulerEvent::AttemptEnded {
            task,
            result,
            emissions,
        },
    ]
}

/// This test has no async runtime, no node and no tool.
#[test]
fn any_order_of_events_gives_the_same_outcome_and_replays() {
    let template = executor(DOCUMENT);
    for seed in 0..200 {
        let mut random = fastrand::Rng::with_seed(seed);
        let mut recording = Recording::new(&template.recording.graph, &template.recording.setup);
        let at_once = random.usize(1..8);
        recording.setup.concurrent_nodes = at_once;
        let mut scheduler = Scheduler::new(recording.graph.clone(), recording.setup.clone());
        // The events that each running task has yet to give.
        let mut pending = BTreeMap::<TaskId, Vec<SchedulerEvent>>::new();
        let mut event = template.opening_event.clone().unwrap();
        let outcome = 'run: loop {
            recording.add_event(&event);
            scheduler.handle(event);
            while let Some(command) = scheduler.next_command() {
                recording.add_command(&command);
                let (task, events) = match command {
                    Command::StartAttempt(attempt) => {
                        (attempt.key.task, simulate(attempt, &mut random))
                    }
                    Command::StartRetryTimer { task, .. }
                    | Command::StartRoundTimer { task, .. } => {
                        (task, vec![SchedulerEvent::TimerFired(task)])
                    }
                    Command::Finish(outcome) => break 'run outcome,
                    Command::StartDeadline(_)
                    | Command::Pause
                    | Command::Stop
                    | Command::Report(_)
                    | Command::Withhold(_) => continue,
                };
                assert!(pending.insert(task, events).is_none(), "seed {seed}");
            }
            assert!((1..=at_once).contains(&pending.len()), "seed {seed}");
            let task = *random.choice(pending.keys()).unwrap();
            let events = pending.get_mut(&task).unwrap();
            event = events.remove(0);
            if events.is_empty() {
                pending.remove(&task);
            }
        };
        assert_eq!(json!(outcome.unwrap()), expected_outcome(), "seed {seed}");
        assert_eq!(recording.replay(), recording.commands, "seed {seed}");
    }
}

#[tokio::test]
async fn an_event_that_nothing_waits_for_is_ignored() {
    let (_, mut recording) = record(DOCUMENT).await;
    let unknown = TaskId { step: 99, item: 0 };
    for event in std::mem::take(&mut recording.events) {
        // Text that comes twice cannot be told from more text.
        if !matches!(event, SchedulerEvent::TextStreamed { .. }) {
            recording.add_event(&event);
        }
        recording.add_event(&event);
        recording.add_event(&SchedulerEvent::TimerFired(unknown));
        recording.add_event(&SchedulerEvent::Overflowed(unknown));
    }
    recording.add_event(&SchedulerEvent::DeadlinePassed);
    assert_eq!(recording.replay(), recording.commands);
}
