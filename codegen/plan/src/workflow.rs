//! A checked workflow: its steps, their order, and where each value comes from.

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::{Field, Kind, Param, Signature, Type};

/// The most nodes that a workflow has, unless a registry's limits say otherwise.
pub const NODES: usize = 10_000;

/// The variable in which a [`Template`] that keeps its type leaves its value.
pub const RESULT: &str = "__result";

/// A document that tools.yaml names under `flows`.
///
/// It is kept as text and checked again in the program, which knows the signatures of Rust nodes.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Workflow {
    /// The file's name, for diagnostics.
    pub file: String,
    /// The document.
    pub text: String,
    /// The names of the bundle's tools that it uses, each once. They come before it in the bundle.
    pub uses: Vec<String>,
    /// The type of a run's result.
    pub output: Type,
}

/// A workflow that can run.
#[derive(Clone, Debug)]
pub struct Graph {
    /// Its name.
    pub name: String,
    /// For a model that sees it as a tool.
    pub description: String,
    /// Its tags as a tool.
    pub tags: Vec<String>,
    /// Whether every step is known to change nothing.
    pub read_only: bool,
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
            read_only: self.read_only,
            timeout: None,
            params: self.inputs.iter().cloned().map(Param::from).collect(),
            ..Signature::default()
        }
    }

    /// The type of a run's result.
    pub fn output(&self) -> Type {
        let outputs = self.outputs.iter().map(|(field, _)| field.clone()).collect();
        Kind::Object(vec![
            Field::new("answer", Kind::String),
            Field::new("outputs", Kind::Object(outputs)),
            Field::new("details", Kind::array(Kind::Any)),
        ])
        .into()
    }
}

/// A node of a [`Graph`].
#[derive(Clone, Debug)]
pub struct Step {
    /// Its name.
    pub name: Arc<str>,
    /// The name of its type.
    pub type_name: Arc<str>,
    /// Its inputs, those from channels too.
    pub inputs: Vec<(String, Expression)>,
    /// It is skipped unless this is true.
    pub when: Option<Expression>,
    /// The list whose items it runs for.
    pub for_each: Option<Expression>,
    /// Whether its text reaches the answer.
    pub is_output: bool,
    /// The tool that a `TOOL` node names with a constant.
    pub calls: Option<String>,
    /// The steps that it waits for, each once.
    pub predecessors: Vec<usize>,
    /// The steps that wait for it, each once.
    pub successors: Vec<usize>,
}

/// How a value is computed.
#[derive(Clone, Debug)]
pub enum Expression {
    /// It is given.
    Constant(Value),
    /// It is found by keys and indexes, and is null where those lead nowhere.
    Path(Root, Vec<String>),
    /// minijinja computes it.
    Template(Template),
    /// It is a list of others.
    List(Vec<Expression>),
    /// It is an object of others.
    Object(Vec<(String, Expression)>),
}

/// What a name in an expression stands for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Root {
    /// The workflow's inputs.
    Input,
    /// The item of a `for_each`.
    Item,
    /// The result of this step.
    Step(usize),
}

/// Text for minijinja.
#[derive(Clone, Debug)]
pub struct Template {
    /// The template.
    pub source: String,
    /// Whether its value is the variable [`RESULT`], and not the text that it renders.
    pub keeps_type: bool,
    /// What it reads, each once.
    pub roots: Vec<Root>,
}
