//! A checked workflow: its steps, their order, and where each value comes from.

mod category;
mod channels;
pub mod deferred;
pub mod durable;
mod interface;
pub mod operators;
pub mod typing;

use std::sync::Arc;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use serde_json::Value;

pub use self::category::Category;
pub use self::channels::{Channel, Nearest};
use self::deferred::{Deferred, TemplateGaps};
pub use self::interface::{BUILT_IN, Interface, LONGEST_WAIT};
use crate::{Definitions, Field, Kind, Param, Signature, Type, is_default};

/// The most nodes that a workflow has, unless a registry's limits say otherwise.
pub const NODES: usize = 10_000;

/// The variable in which a [`JinjaTemplate`] that keeps its type leaves its value.
pub const RESULT: &str = "__result";

/// A workflow that tools.yaml names under `flows`, checked and without its document.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct SavedWorkflow {
    /// The name of the document's file, for messages.
    pub file: String,
    /// The names of the bundle's tools that it uses, each once. They come before it in the bundle.
    pub uses: Vec<String>,
    /// The type of a run's result.
    pub output: Type,
    /// The graph. It can run once the program has settled what is `deferred`.
    pub graph: Graph,
    /// What depends on the signatures of Rust functions.
    #[serde(default, skip_serializing_if = "is_default")]
    pub deferred: Deferred,
}

impl SavedWorkflow {
    /// Whether one of its own nodes is the built-in `Approval`, and no tool of that name.
    pub fn has_approval(&self) -> bool {
        let is_approval = |name: &str| name == "Approval";
        self.graph
            .steps
            .iter()
            .any(|step| is_approval(&step.type_name))
            && !self.uses.iter().any(|name| is_approval(name))
    }

    /// Makes its named types lead to their `definitions`, after it was read from JSON.
    pub(crate) fn link(&mut self, definitions: &Definitions) {
        definitions.link(&mut self.output);
        for field in &mut self.graph.inputs {
            definitions.link(&mut field.ty);
        }
        for step in &mut self.graph.steps {
            definitions.link(&mut step.result);
        }
        for (field, _) in &mut self.graph.outputs {
            definitions.link(&mut field.ty);
        }
        self.deferred.link(definitions);
    }
}

/// A workflow that can run.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Graph {
    /// Its name.
    pub name: String,
    /// For a model that sees it as a tool.
    #[serde(default, skip_serializing_if = "is_default")]
    pub description: String,
    /// Its tags as a tool.
    #[serde(default, skip_serializing_if = "is_default")]
    pub tags: Vec<String>,
    /// Whether every step is known to change nothing.
    #[serde(default, skip_serializing_if = "is_default")]
    pub read_only: bool,
    /// The scopes of the tools that it names.
    #[serde(default, skip_serializing_if = "is_default")]
    pub scopes: Vec<String>,
    /// Whether its runs go to Temporal.
    #[serde(default, skip_serializing_if = "is_default")]
    pub is_durable: bool,
    /// Whether one of its tools needs a credential of the caller's.
    #[serde(default, skip_serializing_if = "is_default")]
    pub needs_credential: bool,
    /// Whether it, or a workflow inside it, has an `Approval`, a `Sleep` or a `repeat`.
    #[serde(default, skip_serializing_if = "is_default")]
    pub waits: bool,
    /// The time limit of a run.
    #[serde(default, skip_serializing_if = "is_default")]
    pub timeout: Option<Duration>,
    /// What a run is given.
    pub inputs: Vec<Field>,
    /// The nodes, in the order in which they were written.
    pub steps: Vec<Step>,
    /// The steps in the order of the answer: as written, but none before one that it waits for.
    pub order: Vec<usize>,
    /// What a run gives beside its answer.
    pub outputs: Vec<(Field, Expression)>,
}

impl Graph {
    /// What callers see of it as a tool.
    pub fn signature(&self) -> Signature {
        Signature {
            name: self.name.clone(),
            description: self.description.clone(),
            tags: self.tags.clone(),
            // To start a durable run is to store it, whatever its nodes do.
            read_only: self.read_only && !self.is_durable,
            is_durable: self.is_durable,
            needs_credential: self.needs_credential,
            waits: self.waits,
            scopes: self.scopes.clone(),
            params: self.inputs.iter().cloned().map(Param::from).collect(),
            ..Signature::default()
        }
    }

    /// The type of a run's result.
    pub fn output(&self) -> Type {
        let outputs = self
            .outputs
            .iter()
            .map(|(field, _)| field.clone())
            .collect();
        Kind::Object(vec![
            Field::new("answer", Kind::String),
            Field::new("outputs", Kind::Object(outputs)),
            Field::new("details", Kind::array(Kind::Any)),
        ])
        .into()
    }
}

/// A node of a [`Graph`].
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Step {
    /// Its name.
    pub name: Arc<str>,
    /// The name of its type.
    pub type_name: Arc<str>,
    /// Its inputs, also those that were left out and are filled by name.
    pub inputs: Vec<(String, Expression)>,
    /// The type of its value, which tells a decimal from a string.
    pub result: Type,
    /// It is skipped unless this is true.
    #[serde(default, skip_serializing_if = "is_default")]
    pub when: Option<Expression>,
    /// The list whose items it runs for.
    #[serde(default, skip_serializing_if = "is_default")]
    pub for_each: Option<Expression>,
    /// How it, or each of its items, is run again until a condition holds.
    #[serde(default, skip_serializing_if = "is_default")]
    pub repeat: Option<Repeat>,
    /// Whether its text reaches the answer.
    #[serde(default, skip_serializing_if = "is_default")]
    pub is_output: bool,
    /// Whether it is known to change nothing.
    #[serde(default, skip_serializing_if = "is_default")]
    pub read_only: bool,
    /// What happens when it is slow or fails.
    #[serde(default, skip_serializing_if = "is_default")]
    pub policy: Policy,
    /// The tool that a `TOOL` node names with a constant.
    #[serde(default, skip_serializing_if = "is_default")]
    pub calls: Option<String>,
    /// The steps that it waits for, each once.
    pub predecessors: Vec<usize>,
    /// The steps that wait for it, each once.
    pub successors: Vec<usize>,
}

impl Step {
    /// The name of the tool or node that it runs, also where a `TOOL` node stands between.
    pub fn callee(&self) -> &str {
        self.calls.as_deref().unwrap_or(&self.type_name)
    }
}

/// Runs a task again and again. Each time is a *round*.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Repeat {
    /// It is asked after each round. In it, the step's own name is the result of that round.
    pub until: Expression,
    /// The wait between two rounds.
    pub every: Duration,
    /// The most rounds. The task fails if `until` is still false after them.
    pub max: u32,
}

impl Repeat {
    /// The highest `max`.
    pub const MOST: u32 = 10_000;
    /// The wait where none is given.
    pub const EVERY: Duration = Duration::from_secs(1);
}

/// What happens when a step, or one item of it, is slow or fails.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Policy {
    /// The time limit of each attempt.
    #[serde(default, skip_serializing_if = "is_default")]
    pub timeout: Option<Duration>,
    /// When it is tried again.
    pub retry: Retry,
    /// Whether the run goes on after its last attempt has failed.
    pub continues: bool,
}

impl Policy {
    /// Whether a run can outlive a failed attempt.
    pub fn survives_failure(&self) -> bool {
        self.continues || self.retry.times > 0
    }
}

/// When a failed attempt is followed by another.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Retry {
    /// How many attempts may follow the first.
    pub times: u32,
    /// The kinds of error that are worth one.
    pub on: Vec<String>,
    /// The first wait. Each further one is twice as long.
    pub delay: Duration,
}

impl Retry {
    /// The most `times`.
    pub const MOST: u32 = 100;
}

impl Default for Retry {
    fn default() -> Self {
        Self {
            times: 0,
            on: vec!["unavailable".to_owned(), "timeout".to_owned()],
            delay: Duration::from_millis(200),
        }
    }
}

/// The variable by which a [`JinjaTemplate`] reads [`Root::Failure`].
pub fn failure_variable(step: usize) -> String {
    format!("__failure_{step}")
}

/// How a value is computed.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Expression {
    /// It is given.
    Constant(Value),
    /// It is found by keys and indexes, and is null where those lead nowhere.
    Path(Root, Vec<String>),
    /// A path that fills an optional input or property. Where it leads nowhere the member is left
    /// out, since null might clear a field.
    IfPresent(Root, Vec<String>),
    /// minijinja computes it.
    Template(JinjaTemplate),
    /// It is a list of others.
    List(Vec<Expression>),
    /// It is an object of others.
    Object(Vec<(String, Expression)>),
}

impl Expression {
    /// Itself as the value of `field`.
    pub fn for_field(self, field: &Field) -> Self {
        match self {
            Self::Path(root, keys) if field.optional => Self::IfPresent(root, keys),
            other => other,
        }
    }

    /// Itself, or the paths, templates and constants inside it if it is a list or an object.
    pub fn leaves(&self) -> Vec<&Self> {
        match self {
            Self::List(items) => items.iter().flat_map(Self::leaves).collect(),
            Self::Object(members) => members.iter().flat_map(|(_, one)| one.leaves()).collect(),
            Self::Constant(_) | Self::Path(..) | Self::IfPresent(..) | Self::Template(_) => {
                vec![self]
            }
        }
    }

    /// What it reads, at any depth.
    pub fn all_roots(&self) -> impl Iterator<Item = Root> {
        self.leaves().into_iter().flat_map(Self::roots).copied()
    }

    /// What it reads, unless it is a list or an object.
    pub fn roots(&self) -> &[Root] {
        match self {
            Self::Path(root, _) | Self::IfPresent(root, _) => std::slice::from_ref(root),
            Self::Template(template) => &template.roots,
            _ => &[],
        }
    }
}

/// What a name in an expression stands for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Root {
    /// The workflow's inputs.
    Input,
    /// The item of a `for_each`.
    Item,
    /// The place of that item in its list.
    Loop,
    /// The result of this step.
    Step(usize),
    /// The error of this step, or null.
    Failure(usize),
}

/// Text for minijinja.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct JinjaTemplate {
    /// The template.
    pub source: String,
    /// Whether its value is the variable [`RESULT`], and not the text that it renders.
    pub keeps_type: bool,
    /// What it reads, each once.
    pub roots: Vec<Root>,
    /// Whether it adds or multiplies a value of unknown type, which may be a decimal in the form of a string.
    #[serde(default, skip_serializing_if = "is_default")]
    pub has_untyped_operands: bool,
    /// What in it depends on the signatures of Rust functions.
    #[serde(default, skip_serializing_if = "is_default")]
    pub gaps: TemplateGaps,
}
