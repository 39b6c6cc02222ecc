//! Random graphs with random skips, delays and failures, against a plain model of the rules.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use futures_util::{StreamExt, TryStreamExt, stream};
use serde_json::{Value, json};
use toolwright::workflow::{Event, Input, NodeSpec, OnError, Outcome, Retry};
use toolwright::{Error, NodeContext, Registry, ToolContext, Workflow};

use crate::durable::InProcessWorker;
use crate::nodes::Custom;

struct Plan {
    references: Vec<usize>,
    edges: Vec<usize>,
    when: bool,
    is_output: bool,
    items: Option<usize>,
    /// How often each item's first attempts fail, and how many retries it has.
    failures: [u32; 3],
    retries: u32,
}

impl Plan {
    fn succeeds(&self, item: usize) -> bool {
        self.failures[item] <= self.retries
    }

    /// Whether its result is other than null, if it runs.
    fn has_result(&self) -> bool {
        self.items.is_some() || self.succeeds(0)
    }

    fn predecessors(&self) -> impl Iterator<Item = usize> {
        self.references.iter().chain(&self.edges).copied()
    }
}

/// A node depends only on lower numbers, and the nodes are written in the order that comes second.
fn graph(random: &mut fastrand::Rng) -> (Vec<Plan>, Vec<usize>) {
    let count = random.usize(1..25);
    let plans = (0..count).map(|node| Plan {
        references: (0..node)
            .filter(|_| random.usize(..node + 1) == 0)
            .collect(),
        edges: (0..node)
            .filter(|_| random.usize(..node + 2) == 0)
            .collect(),
        when: random.usize(..4) > 0,
        is_output: random.bool(),
        items: (random.usize(..4) == 0).then(|| random.usize(..4)),
        failures: [(); 3].map(|()| random.u32(..7).saturating_sub(4)),
        retries: random.u32(..3),
    });
    let (plans, mut written): (_, Vec<_>) = (plans.collect(), (0..count).collect());
    random.shuffle(&mut written);
    (plans, written)
}

/// What a task returns and says: its own name, and how many of the results that it was given are not null.
fn word(name: &str, item: &Value, given: impl Iterator<Item = bool>) -> String {
    format!("{name}.{item}:{}", given.filter(|has_run| *has_run).count())
}

/// The answer, and the word of each task in the graph's order.
fn expected(plans: &[Plan], written: &[usize]) -> (String, Vec<String>) {
    let (mut ran, mut answer, mut words) = (vec![None; plans.len()], String::new(), Vec::new());
    while let Some(&node) = written
        .iter()
        .find(|&&n| ran[n].is_none() && plans[n].predecessors().all(|p| ran[p].is_some()))
    {
        let plan = &plans[node];
        let is_reached =
            plan.predecessors().count() == 0 || plan.predecessors().any(|p| ran[p] == Some(true));
        ran[node] = Some(plan.when && is_reached);
        for item in (0..plan.items.unwrap_or(1))
            .filter(|&item| plan.when && is_reached && plan.succeeds(item))
        {
            let word = word(
                &format!("n{node}"),
                &json!(item),
                plan.references
                    .iter()
                    .map(|&p| ran[p] == Some(true) && plans[p].has_result()),
            );
            answer.extend(plan.is_output.then(|| format!("<{word}>")));
            words.push(word);
        }
    }
    (answer, words)
}

fn build(plans: &[Plan], written: &[usize], node_type: &str) -> Workflow {
    let mut workflow = Workflow::new("random");
    for (node, plan) in written.iter().map(|&node| (node, &plans[node])) {
        let item = plan.items.map_or(0.into(), |_| Input::reference("item"));
        let given = plan
            .references
            .iter()
            .map(|before| Input::reference(&format!("n{before}")));
        let mut spec = NodeSpec::new(node_type)
            .input("value", Input::list([item, Input::list(given)]))
            .when(plan.when);
        if let Some(items) = plan.items {
            spec = spec.for_each(Value::from_iter(0..items));
        }
        spec = spec.retry(Retry::times(plan.retries).delay(Duration::ZERO));
        if !(0..3).all(|item| plan.succeeds(item)) {
            spec = spec.on_error(OnError::Continue);
        }
        let added = workflow.add_node(&format!("n{node}"), spec.output(plan.is_output));
        plan.edges
            .iter()
            .for_each(|before| workflow.add_edge(format!("n{before}"), &added));
    }
    workflow
}

/// One random graph, and what its nodes have done.
struct Case {
    seed: u64,
    plans: Vec<Plan>,
    written: Vec<usize>,
    node_type: &'static str,
    /// By node and item.
    attempts: Arc<Mutex<HashMap<(usize, usize), u32>>>,
    /// For each task that has succeeded: its node, and how many had succeeded when it began.
    log: Arc<Mutex<Vec<(usize, usize)>>>,
}

impl Case {
    /// Registers the node type of this case.
    fn new(seed: u64, registry: &Registry) -> Self {
        let mut random = fastrand::Rng::with_seed(seed);
        let (plans, written) = graph(&mut random);
        let case = Self {
            seed,
            plans,
            written,
            node_type: format!("Step{seed}").leak(),
            attempts: Arc::default(),
            log: Arc::default(),
        };
        let (delays, attempts, log) = (Mutex::new(random), case.attempts.clone(), case.log.clone());
        let failures: Vec<_> = case.plans.iter().map(|plan| plan.failures).collect();
        registry.register_node(Custom(
            case.node_type,
            move |value: Value, ctx: NodeContext| {
                let node: usize = ctx.name()[1..].parse().unwrap();
                let item = value[0].as_u64().unwrap() as usize;
                let attempt = *attempts
                    .lock()
                    .unwrap()
                    .entry((node, item))
                    .and_modify(|count| *count += 1)
                    .or_insert(1);
                let fails = attempt <= failures[node][item];
                let delays = [(); 3].map(|()| delays.lock().unwrap().usize(..6));
                let log = log.clone();
                async move {
                    let given = value[1]
                        .as_array()
                        .unwrap()
                        .iter()
                        .map(|given| !given.is_null());
                    let word = word(ctx.name(), &value[0], given);
                    let saw = log.lock().unwrap().len();
                    for (delay, piece) in delays.into_iter().zip(["<", &word, ">"]) {
                        for _ in 0..delay {
                            tokio::task::yield_now().await;
                        }
                        ctx.emit_stream(piece);
                    }
                    ctx.add_detail(word.clone());
                    if fails {
                        return Err(Error::unavailable("not this time"));
                    }
                    log.lock().unwrap().push((node, saw));
                    Ok(word.into())
                }
            },
        ));
        case
    }

    fn workflow(&self) -> Workflow {
        let mut workflow = build(&self.plans, &self.written, self.node_type);
        for node in 0..self.plans.len() {
            workflow.add_output(&format!("n{node}"), Input::reference(&format!("n{node}")));
        }
        workflow
    }

    /// Holds one run to the model, and forgets what its nodes have done.
    fn verify(&self, outcome: &Outcome) {
        let Self { seed, plans, .. } = self;
        let (answer, words) = expected(plans, &self.written);
        assert_eq!(outcome.answer, answer, "seed {seed}");
        let details: Vec<_> = outcome
            .details
            .iter()
            .map(|detail| detail.data.clone())
            .collect();
        assert_eq!(details, words, "seed {seed}");

        for ((node, item), count) in self.attempts.lock().unwrap().drain() {
            assert_eq!(
                count,
                plans[node].failures[item].min(plans[node].retries) + 1,
                "seed {seed}"
            );
        }
        let log = std::mem::take(&mut *self.log.lock().unwrap());
        assert_eq!(log.len(), words.len(), "seed {seed}");
        for &(node, saw) in &log {
            let ended_late = |before| log[saw..].iter().any(|(other, _)| *other == before);
            assert!(
                !plans[node].predecessors().any(ended_late),
                "seed {seed}: n{node} started early"
            );
        }
    }
}

#[tokio::test]
async fn each_node_succeeds_at_most_once_and_timing_changes_nothing() {
    for seed in 0..150 {
        let registry = Registry::new();
        let case = Case::new(seed, &registry);
        for at_once in [16, 16, 2] {
            let mut limits = registry.limits();
            limits.concurrent_nodes = at_once;
            registry.set_limits(limits);
            let workflow = case.workflow().compile(&registry).unwrap();
            let events: Vec<_> = workflow
                .stream(json!({}), &ToolContext::new())
                .try_collect()
                .await
                .unwrap();
            let Some(Event::FlowResponses(outcome)) = events.last() else {
                panic!("seed {seed}")
            };
            let streamed = events.iter().filter_map(|event| {
                if let Event::Answer(text) = event {
                    Some(&**text)
                } else {
                    None
                }
            });
            assert_eq!(streamed.collect::<String>(), outcome.answer, "seed {seed}");
            case.verify(outcome);
        }
    }
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs Temporal"]
async fn both_engines_give_the_same_outcomes() {
    let registry = Registry::new();
    let cases: Vec<_> = (0..40).map(|seed| Case::new(seed, &registry)).collect();
    let worker = InProcessWorker::start(&registry);
    let compare = async |case: &Case| {
        let mut workflow = case.workflow();
        let in_process = workflow
            .compile(&registry)
            .unwrap()
            .run(json!({}), &worker.cx)
            .await
            .unwrap();
        case.verify(&in_process);

        workflow.set_durable(true);
        let run = workflow
            .compile(&registry)
            .unwrap()
            .start(json!({}), &worker.cx)
            .await
            .unwrap();
        let durable = run.await.unwrap();
        case.verify(&durable);
        assert_eq!(durable, in_process, "seed {}", case.seed);
    };
    stream::iter(&cases).for_each_concurrent(8, compare).await;
}
