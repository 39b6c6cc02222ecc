//! A workflow that has passed its check, and the ways to run it.

use std::fmt;
use std::sync::Arc;

use futures_util::StreamExt;
use serde_json::Value;
use toolwright_plan::Field;
use toolwright_plan::workflow::Graph;

use super::durable_source::DurableSource;
use super::runner::Runner;
use super::{Diagnostics, Event, Events, Outcome};
use crate::core::node::{FieldSchema, Values};
use crate::core::resources::Resources;
use crate::value::ExactJson;
use crate::{Error, Message, Register, Registry, Result, Tool, ToolContext};

/// A checked workflow, ready for any number of runs at once. Clones are cheap.
///
/// Registering it makes it a tool, whose arguments are its inputs and whose result is the [`Outcome`].
#[derive(Clone)]
pub struct CompiledWorkflow(pub(super) Arc<Program>);

pub(super) struct Program {
    pub graph: Arc<Graph>,
    /// One for each step of the graph.
    pub runners: Vec<Runner>,
    /// A workflow of a tools.yaml has none, and runs under its caller's.
    pub registry: Option<Registry>,
    /// The chat models that it may ask, if a client wrote it.
    pub only_models: Option<Arc<[String]>>,
    pub warnings: Diagnostics,
    /// The names of the inputs whose values no record or error may show.
    pub sensitive_inputs: Vec<String>,
}

impl Program {
    /// The tools that its nodes name.
    fn tools(&self) -> impl Iterator<Item = Tool> {
        let named = self
            .graph
            .steps
            .iter()
            .filter_map(|step| self.registry.as_ref()?.get(step.calls.as_ref()?));
        self.runners
            .iter()
            .filter_map(Runner::tool)
            .cloned()
            .chain(named)
    }

    /// The tools without which no run can succeed.
    #[cfg(feature = "gateway")]
    fn certain_tools(&self) -> Vec<Tool> {
        let mut always_runs = vec![false; self.graph.steps.len()];
        let mut tools = Vec::new();
        for &index in &self.graph.order {
            let step = &self.graph.steps[index];
            let is_reached = step.predecessors.is_empty()
                || step.predecessors.iter().any(|&before| always_runs[before]);
            always_runs[index] = is_reached && step.when.is_none();
            // A `for_each` may have no items.
            if !always_runs[index] || step.for_each.is_some() || step.policy.continues {
                continue;
            }
            match (&step.calls, &self.registry) {
                (Some(name), Some(registry)) => tools.extend(registry.get(name)),
                _ => tools.extend(self.runners[index].tool().cloned()),
            }
        }
        tools
    }
}

#[cfg(feature = "gateway")]
impl CompiledWorkflow {
    /// Fails if the caller lacks a scope that every run needs. The error names all such scopes.
    pub(crate) fn require_certain_scopes(&self, cx: &ToolContext) -> Result<()> {
        let tools = self.0.certain_tools();
        let Some(closed) = tools.iter().find(|tool| !tool.is_open_to(cx)) else {
            return Ok(());
        };
        let mut scopes: Vec<_> = tools.iter().flat_map(Tool::scopes).cloned().collect();
        scopes.sort();
        scopes.dedup();
        let denial = crate::core::claims::lacking_scopes(&scopes);
        Err(denial.reworded(format_args!(
            "the workflow calls `{}`, so {denial}",
            closed.name()
        )))
    }
}

/// What one run starts from. A JSON object of inputs converts to one.
#[derive(Clone, Default)]
pub struct Request {
    pub(super) input: ExactJson,
    pub(super) messages: Vec<Message>,
    pub(super) variables: Values,
    pub(super) resources: Option<Arc<Resources>>,
    pub(super) tracing: Tracing,
    pub(super) is_dry_run: bool,
}

/// How much of a run its trace shows.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(super) enum Tracing {
    #[default]
    Off,
    /// The start of each value, and nothing inside the workflows that it calls, which may read what their caller must not.
    ForModel,
    Whole,
}

impl Request {
    /// Takes the workflow's inputs: a JSON object, or `null` for none.
    pub fn new(input: Value) -> Self {
        Self::exact(input.into())
    }

    pub(crate) fn exact(input: ExactJson) -> Self {
        Self {
            input,
            ..Self::default()
        }
    }

    /// Sets the conversation that nodes see.
    #[must_use]
    pub fn with_messages(self, messages: impl IntoIterator<Item = Message>) -> Self {
        Self {
            messages: messages.into_iter().collect(),
            ..self
        }
    }

    /// Keeps each node's inputs, result, attempts and time, for [`Outcome::trace`] or [`Error::trace`].
    #[must_use]
    pub fn traced(self) -> Self {
        Self {
            tracing: Tracing::Whole,
            ..self
        }
    }

    /// Runs only the nodes that are known to read. [`Outcome::would_write`] then has the others.
    #[must_use]
    pub fn dry_run(self) -> Self {
        Self {
            is_dry_run: true,
            ..self
        }
    }

    /// Gives one of the variables that nodes share its first value.
    #[must_use]
    pub fn with_variable(mut self, name: impl Into<String>, value: impl Into<Value>) -> Self {
        self.variables.insert(name.into(), value.into());
        self
    }
}

impl From<Value> for Request {
    fn from(input: Value) -> Self {
        Self::new(input)
    }
}

impl fmt::Debug for Request {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Request")
            .field("messages", &self.messages.len())
            .finish_non_exhaustive()
    }
}

impl CompiledWorkflow {
    /// Its name.
    pub fn name(&self) -> &str {
        &self.0.graph.name
    }

    /// What it does.
    pub fn description(&self) -> &str {
        &self.0.graph.description
    }

    /// What the check let pass, but found likely to be a mistake.
    pub fn warnings(&self) -> &Diagnostics {
        &self.0.warnings
    }

    /// Its declared inputs.
    pub fn inputs(&self) -> impl Iterator<Item = (&str, FieldSchema)> {
        self.0
            .graph
            .inputs
            .iter()
            .map(|field| (field.name.as_str(), FieldSchema::of(field.clone())))
    }

    /// The JSON Schema of its inputs.
    pub fn input_schema(&self) -> Value {
        Field::object_schema(&self.0.graph.inputs)
    }

    /// Whether a run can give an answer or an output.
    #[cfg(feature = "agent")]
    pub(crate) fn has_result(&self) -> bool {
        !self.0.graph.outputs.is_empty() || self.0.graph.steps.iter().any(|step| step.is_output)
    }

    /// Runs it to the end. A failure that ends the run cancels the other nodes, and so does dropping the future.
    ///
    /// The nodes' calls get `cx` with `caller` set to flow and a fresh `flow_id`. They run in this process, even if the
    /// workflow is durable.
    pub async fn run(&self, request: impl Into<Request>, cx: &ToolContext) -> Result<Outcome> {
        let mut events = Events::start(self, request.into(), cx, false);
        while let Some(event) = events.next().await {
            if let Event::FlowResponses(outcome) = event? {
                return Ok(outcome);
            }
        }
        Err(Error::failed("the run ended with no outcome"))
    }

    /// Runs it as a stream of events, whose last item is [`Event::FlowResponses`] or an error.
    ///
    /// The run advances only while the stream is read, and dropping the stream cancels it.
    pub fn stream(&self, request: impl Into<Request>, cx: &ToolContext) -> Events {
        Events::start(self, request.into(), cx, true)
    }

    /// The registry that it was compiled against.
    #[cfg(feature = "gateway")]
    pub(crate) fn registry(&self) -> Registry {
        self.0.registry.clone().unwrap_or_else(Registry::global)
    }

    /// The graph as a Mermaid flowchart.
    pub fn to_mermaid(&self) -> String {
        super::mermaid::flowchart(&self.0.graph)
    }

    /// Whether it has `durable: true`.
    pub fn is_durable(&self) -> bool {
        self.0.graph.is_durable
    }

    /// The workflow as a tool. It is an error if its name is not one that a tool can have.
    pub fn to_tool(&self) -> Result<Tool> {
        let (graph, workflow) = (&self.0.graph, self.clone());
        if graph.is_durable {
            let source = Box::new(DurableSource(workflow));
            return Tool::of_source(graph.signature(), graph.output(), source, Arc::default())
                .renamed(graph.name.clone());
        }
        let mut inputs = graph.inputs.clone();
        for input in &mut inputs {
            input.ty.is_sensitive |= self.0.sensitive_inputs.contains(&input.name);
        }
        let tool = Tool::relay(
            graph.signature(),
            inputs,
            Some(graph.output()),
            move |input, cx| {
                let workflow = workflow.clone();
                Box::pin(async move {
                    workflow
                        .run(Request::exact(input), cx)
                        .await
                        .map(Outcome::into_exact_json)
                })
            },
        );
        let asks_inside = self.0.tools().any(|tool| tool.may_ask())
            || self.0.runners.iter().any(Runner::asks_person);
        tool.edited(|tool| tool.asks_inside = asks_inside)
            .renamed(graph.name.clone())
    }
}

impl Register for CompiledWorkflow {
    type Output = Result<()>;

    fn register_in(self, registry: &Registry) -> Result<()> {
        self.to_tool().map(|tool| registry.register(tool))
    }
}

impl fmt::Debug for CompiledWorkflow {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("CompiledWorkflow")
            .field(&self.name())
            .finish()
    }
}
