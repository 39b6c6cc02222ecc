//! A checked graph as a run carries it, so that no edit to the document reaches the run.

use std::time::Duration;

use serde::{Deserialize, Serialize};
use serde_json::Value;
use toolwright_plan::workflow::{
    Expression, Graph, JinjaTemplate, Policy, Repeat, Retry, Root, Step,
};
use toolwright_plan::{Field, Kind};

use super::is_default;
use super::shape::Shape;

#[derive(Serialize, Deserialize)]
pub(crate) struct StoredGraph {
    pub name: String,
    /// In seconds, as all times here.
    #[serde(default, skip_serializing_if = "is_default")]
    timeout: Option<f64>,
    inputs: Vec<(String, Shape)>,
    pub steps: Vec<StoredStep>,
    order: Vec<usize>,
    outputs: Vec<StoredOutput>,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct StoredStep {
    pub call: StepCall,
    inputs: Vec<(String, StoredExpression)>,
    /// The shape of one task's result.
    pub result: Shape,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    when: Option<StoredExpression>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    for_each: Option<StoredExpression>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    repeat: Option<StoredRepeat>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    retry: Option<StoredRetry>,
    #[serde(default, skip_serializing_if = "is_default")]
    continues: bool,
    #[serde(default, skip_serializing_if = "is_default")]
    pub says_an_output: bool,
    after: Vec<usize>,
}

/// What a worker must know of a step to run an attempt at it.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct StepCall {
    pub name: String,
    pub callee: Callee,
    #[serde(default, skip_serializing_if = "is_default")]
    pub read_only: bool,
    /// Whether two attempts do no more than one.
    #[serde(default, skip_serializing_if = "is_default")]
    pub idempotent: bool,
    #[serde(default, skip_serializing_if = "is_default")]
    is_output: bool,
    #[serde(default, skip_serializing_if = "is_default")]
    timeout: Option<f64>,
}

#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Callee {
    /// A tool, or a node of the application's.
    Registered(String),
    /// A tool behind a `TOOL` node.
    ByName(String),
    Answer,
    Approval,
    ChatLlm,
    Sleep,
}

impl Callee {
    /// The node's `type`.
    pub fn type_name(&self) -> &str {
        match self {
            Self::Registered(name) => name,
            Self::ByName(_) => "TOOL",
            Self::Answer => "Answer",
            Self::Approval => "Approval",
            Self::ChatLlm => "ChatLLM",
            Self::Sleep => "Sleep",
        }
    }
}

#[derive(Serialize, Deserialize)]
struct StoredRepeat {
    until: StoredExpression,
    every: f64,
    max: u32,
}

#[derive(Serialize, Deserialize)]
struct StoredRetry {
    times: u32,
    on: Vec<String>,
    delay: f64,
}

#[derive(Serialize, Deserialize)]
struct StoredOutput {
    name: String,
    value: StoredExpression,
    #[serde(default, skip_serializing_if = "is_default")]
    is_decimal: bool,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum StoredExpression {
    Constant(Value),
    Path(StoredRoot, Vec<String>),
    IfPresent(StoredRoot, Vec<String>),
    Template {
        source: String,
        roots: Vec<StoredRoot>,
        keeps_type: bool,
        has_untyped_operands: bool,
    },
    List(Vec<StoredExpression>),
    Object(Vec<(String, StoredExpression)>),
}

#[derive(Clone, Copy, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum StoredRoot {
    Input,
    Item,
    Loop,
    Step(usize),
    Failure(usize),
}

fn duration(seconds: f64) -> Duration {
    Duration::try_from_secs_f64(seconds).unwrap_or(Duration::MAX)
}

impl StepCall {
    pub fn new(step: &Step, callee: Callee, is_idempotent: bool) -> Self {
        Self {
            name: step.name.to_string(),
            callee,
            read_only: step.read_only,
            idempotent: step.read_only || is_idempotent,
            is_output: step.is_output,
            timeout: step.policy.timeout.map(|limit| limit.as_secs_f64()),
        }
    }

    /// The step alone, with no inputs and no place in a graph.
    pub fn to_step(&self) -> Step {
        Step {
            name: self.name.as_str().into(),
            type_name: self.callee.type_name().into(),
            inputs: Vec::new(),
            result: Kind::Any.into(),
            when: None,
            for_each: None,
            repeat: None,
            is_output: self.is_output,
            read_only: self.read_only,
            policy: Policy {
                timeout: self.timeout.map(duration),
                ..Policy::default()
            },
            calls: match &self.callee {
                Callee::ByName(name) => Some(name.clone()),
                _ => None,
            },
            predecessors: Vec::new(),
            successors: Vec::new(),
        }
    }
}

impl StoredGraph {
    /// `calls` has each step's call, and whether it says one of its outputs as an output node.
    pub fn of(graph: &Graph, calls: Vec<(StepCall, bool)>) -> Self {
        let mut steps = Vec::new();
        for (step, (call, says_an_output)) in graph.steps.iter().zip(calls) {
            let result = match step.for_each {
                Some(_) => step.result.kind.of_item(),
                None => &step.result.kind,
            };
            let retry = &step.policy.retry;
            steps.push(StoredStep {
                call,
                inputs: StoredExpression::of_members(&step.inputs),
                result: Shape::of(result),
                when: step.when.as_ref().map(StoredExpression::of),
                for_each: step.for_each.as_ref().map(StoredExpression::of),
                repeat: step.repeat.as_ref().map(|repeat| StoredRepeat {
                    until: StoredExpression::of(&repeat.until),
                    every: repeat.every.as_secs_f64(),
                    max: repeat.max,
                }),
                retry: (retry.times > 0).then(|| StoredRetry {
                    times: retry.times,
                    on: retry.on.clone(),
                    delay: retry.delay.as_secs_f64(),
                }),
                continues: step.policy.continues,
                says_an_output,
                after: step.predecessors.clone(),
            });
        }
        let inputs = graph
            .inputs
            .iter()
            .map(|input| (input.name.clone(), Shape::of(&input.ty.kind)));
        let outputs = graph.outputs.iter().map(|(field, value)| StoredOutput {
            name: field.name.clone(),
            value: StoredExpression::of(value),
            is_decimal: field.ty.kind == Kind::Decimal,
        });
        Self {
            name: graph.name.clone(),
            timeout: graph.timeout.map(|limit| limit.as_secs_f64()),
            inputs: inputs.collect(),
            steps,
            order: graph.order.clone(),
            outputs: outputs.collect(),
        }
    }

    /// The graph for the scheduler.
    pub fn to_graph(&self) -> Graph {
        let mut steps: Vec<_> = self.steps.iter().map(StoredStep::to_step).collect();
        for (index, step) in self.steps.iter().enumerate() {
            for &before in &step.after {
                steps[before].successors.push(index);
            }
        }
        let inputs = self
            .inputs
            .iter()
            .map(|(name, shape)| Field::new(name, shape.to_kind()));
        let outputs = self.outputs.iter().map(|output| {
            let kind = if output.is_decimal {
                Kind::Decimal
            } else {
                Kind::Any
            };
            (Field::new(&output.name, kind), output.value.to_expression())
        });
        Graph {
            name: self.name.clone(),
            timeout: self.timeout.map(duration),
            inputs: inputs.collect(),
            steps,
            order: self.order.clone(),
            outputs: outputs.collect(),
            is_durable: true,
            ..Graph::default()
        }
    }
}

impl StoredStep {
    fn to_step(&self) -> Step {
        let mut step = self.call.to_step();
        let result = self.result.to_kind();
        step.result = match self.for_each {
            Some(_) => Kind::array(result).into(),
            None => result.into(),
        };
        step.inputs = StoredExpression::to_members(&self.inputs);
        step.when = self.when.as_ref().map(StoredExpression::to_expression);
        step.for_each = self.for_each.as_ref().map(StoredExpression::to_expression);
        step.repeat = self.repeat.as_ref().map(|repeat| Repeat {
            until: repeat.until.to_expression(),
            every: duration(repeat.every),
            max: repeat.max,
        });
        if let Some(retry) = &self.retry {
            step.policy.retry = Retry {
                times: retry.times,
                on: retry.on.clone(),
                delay: duration(retry.delay),
            };
        }
        step.policy.continues = self.continues;
        step.predecessors.clone_from(&self.after);
        step
    }
}

impl StoredExpression {
    fn of(expression: &Expression) -> Self {
        match expression {
            Expression::Constant(value) => Self::Constant(value.clone()),
            Expression::Path(root, keys) => Self::Path(StoredRoot::of(*root), keys.clone()),
            Expression::IfPresent(root, keys) => {
                Self::IfPresent(StoredRoot::of(*root), keys.clone())
            }
            Expression::Template(template) => Self::Template {
                source: template.source.clone(),
                roots: template.roots.iter().copied().map(StoredRoot::of).collect(),
                keeps_type: template.keeps_type,
                has_untyped_operands: template.has_untyped_operands,
            },
            Expression::List(items) => Self::List(items.iter().map(Self::of).collect()),
            Expression::Object(members) => Self::Object(Self::of_members(members)),
        }
    }

    fn of_members(members: &[(String, Expression)]) -> Vec<(String, Self)> {
        members
            .iter()
            .map(|(name, value)| (name.clone(), Self::of(value)))
            .collect()
    }

    fn to_expression(&self) -> Expression {
        match self {
            Self::Constant(value) => Expression::Constant(value.clone()),
            Self::Path(root, keys) => Expression::Path(root.to_root(), keys.clone()),
            Self::IfPresent(root, keys) => Expression::IfPresent(root.to_root(), keys.clone()),
            Self::Template {
                source,
                roots,
                keeps_type,
                has_untyped_operands,
            } => Expression::Template(JinjaTemplate {
                source: source.clone(),
                roots: roots.iter().map(|root| root.to_root()).collect(),
                keeps_type: *keeps_type,
                has_untyped_operands: *has_untyped_operands,
                gaps: Default::default(),
            }),
            Self::List(items) => Expression::List(items.iter().map(Self::to_expression).collect()),
            Self::Object(members) => Expression::Object(Self::to_members(members)),
        }
    }

    fn to_members(members: &[(String, Self)]) -> Vec<(String, Expression)> {
        members
            .iter()
            .map(|(name, value)| (name.clone(), value.to_expression()))
            .collect()
    }
}

impl StoredRoot {
    fn of(root: Root) -> Self {
        match root {
            Root::Input => Self::Input,
            Root::Item => Self::Item,
            Root::Loop => Self::Loop,
            Root::Step(step) => Self::Step(step),
            Root::Failure(step) => Self::Failure(step),
        }
    }

    fn to_root(self) -> Root {
        match self {
            Self::Input => Root::Input,
            Self::Item => Root::Item,
            Self::Loop => Root::Loop,
            Self::Step(step) => Root::Step(step),
            Self::Failure(step) => Root::Failure(step),
        }
    }
}
