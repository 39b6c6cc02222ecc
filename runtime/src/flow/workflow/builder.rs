//! A workflow before it is checked.

use std::fmt;
use std::path::Path;
use std::sync::Arc;

use toolwright_check::workflow::{self, WorkflowDraft};
use toolwright_check::{Files, Report, Source};

use super::catalog::{RegistryCatalog, find_runner};
use super::compiled::Program;
use super::runner::Runner;
use super::{CompiledWorkflow, Diagnostics, Input, IntoNode, NodeSpec};
use crate::Registry;
use crate::core::node::FieldSchema;

/// A graph of nodes. Nothing about it is checked until [`compile`](Self::compile), which reports every mistake.
#[derive(Clone)]
pub struct Workflow {
    draft: WorkflowDraft,
    /// For each node, what runs it, if that came with it.
    runners: Vec<Option<Runner>>,
    /// What reading a document found, kept to be reported with the rest.
    report: Report,
    /// The chat models that it may ask, if a client wrote it.
    pub(super) only_models: Option<Arc<[String]>>,
}

impl Workflow {
    /// A workflow with no nodes.
    pub fn new(name: &str) -> Self {
        Self {
            draft: WorkflowDraft::new(name.into()),
            runners: Vec::new(),
            report: Report::default(),
            only_models: None,
        }
    }

    /// Reads a YAML or JSON document. It fails only if the text cannot be read as one at all.
    pub fn parse(text: &str) -> Result<Self, Diagnostics> {
        let is_json = text.trim_start().starts_with('{')
            && serde_json::from_str::<serde::de::IgnoredAny>(text).is_ok();
        Self::read(&Source::new(
            if is_json {
                "workflow.json"
            } else {
                "workflow.yaml"
            },
            text,
        ))
    }

    /// As [`parse`](Self::parse), from a file.
    pub fn load(path: impl AsRef<Path>) -> Result<Self, Diagnostics> {
        let mut report = Report::default();
        match Files::default().read(
            path.as_ref(),
            toolwright_check::input::files::CONFIG_BYTES,
            None,
            &mut report,
        ) {
            Some(source) => Self::read(&source),
            None => Err(Diagnostics::of(report)),
        }
    }

    fn read(source: &Arc<Source>) -> Result<Self, Diagnostics> {
        let mut report = Report::default();
        match workflow::read(source, &mut report) {
            Some(draft) => Ok(Self {
                runners: vec![None; draft.nodes.len()],
                draft,
                report,
                only_models: None,
            }),
            None => Err(Diagnostics::of(report)),
        }
    }

    /// Makes `durable` a mistake, for a document that a model has written and that is run at once.
    pub(super) fn refuse_durable(&mut self) {
        if self.draft.is_durable {
            let fault = toolwright_check::Diagnostic::error(
                "only a workflow that the application has saved can be `durable`",
            );
            self.report.push(fault.help("take that key out"));
        }
    }

    /// Its name, which is also its name as a tool.
    pub fn name(&self) -> &str {
        &self.draft.name
    }

    /// Says what it does, for a model that sees it as a tool.
    pub fn set_description(&mut self, description: impl Into<String>) {
        self.draft.description = description.into();
    }

    /// Sets the time limit of a run.
    pub fn set_timeout(&mut self, limit: std::time::Duration) {
        self.draft.timeout = Some(limit);
    }

    /// Makes it durable: as a tool, it starts a run on Temporal.
    pub fn set_durable(&mut self, is_durable: bool) {
        self.draft.is_durable = is_durable;
    }

    /// Declares an input, in place of any other of that name, and gives the reference to it.
    pub fn add_input(&mut self, name: &str, schema: impl Into<FieldSchema>) -> Input {
        self.draft.inputs.retain(|field| field.name != name);
        self.draft.inputs.push(schema.into().field(name));
        Input::path(["input", name])
    }

    /// Adds a node, and gives the handle that other nodes are wired to.
    pub fn add_node<N: IntoNode>(&mut self, name: &str, node: N) -> N::Handle {
        let (NodeSpec { mut draft, runner }, handle) = node.into_node(name);
        draft.name = name.into();
        self.draft.nodes.push(draft);
        self.runners.push(runner);
        handle
    }

    /// Makes `to` wait for `from`, and, unless it is a tool, see its outputs as channels. A reference needs no edge.
    pub fn add_edge(&mut self, from: impl AsRef<str>, to: impl AsRef<str>) {
        self.draft
            .edges
            .push((from.as_ref().into(), to.as_ref().into()));
    }

    /// Declares an entry of a run's `outputs`, in place of any other of that name.
    pub fn add_output(&mut self, name: &str, value: impl Into<Input>) {
        self.draft.outputs.retain(|(other, _)| **other != *name);
        self.draft.outputs.push((name.into(), value.into().0));
    }

    /// Checks the whole workflow against the tools and nodes that `registry` has now.
    ///
    /// Its runs use that registry's hooks, limits and resources, and can find no other tool by name.
    pub fn compile(&self, registry: &Registry) -> Result<CompiledWorkflow, Diagnostics> {
        // A copy, so that registering the result there makes no cycle of references.
        let registry = registry.view(registry.toolkit());
        let mut report = self.report.clone();
        let runners: Vec<_> = (self.draft.nodes.iter().zip(&self.runners))
            .map(|(node, runner)| {
                runner
                    .clone()
                    .or_else(|| find_runner(&registry, &node.type_name))
            })
            .collect();
        let catalog = RegistryCatalog {
            registry: &registry,
            runners: &runners,
            only_models: self.only_models.as_deref(),
        };
        match workflow::check(&self.draft, &catalog, &mut report) {
            Some(graph) if !report.has_errors() => Ok(CompiledWorkflow(Arc::new(Program {
                sensitive_inputs: super::sensitive::sensitive_inputs(&graph, &|name| {
                    registry.get(name)
                }),
                graph: Arc::new(graph),
                runners: runners.into_iter().flatten().collect(),
                registry: Some(registry),
                only_models: self.only_models.clone(),
                warnings: Diagnostics::of(report),
            }))),
            _ => Err(Diagnostics::of(report)),
        }
    }
}

impl fmt::Debug for Workflow {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Workflow")
            .field("name", &self.name())
            .field("nodes", &self.runners.len())
            .finish()
    }
}
