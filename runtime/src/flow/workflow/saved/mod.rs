//! Runs a workflow that tools.yaml names under `flows`, from the graph in its plan.

mod expectations;
mod inputs;
mod left_out;
mod mismatch;
mod settle;

use std::sync::{Arc, OnceLock};

use futures_util::future::BoxFuture;
use toolwright_plan::Signature;
use toolwright_plan::workflow::SavedWorkflow;

use super::compiled::Program;
use super::runner::Runner;
use super::sensitive::sensitive_inputs;
use super::{CompiledWorkflow, Diagnostics, Request, builtin, durable_source};
use crate::core::call::{Invocation, PlannedSource};
use crate::core::resources::Resources;
use crate::source::native::NativeSource;
use crate::value::{Conformer, Datum};
use crate::{Registry, Result, Tool, Toolkit};

/// The source of a saved workflow's tool.
pub(crate) struct WorkflowSource {
    saved: SavedWorkflow,
    /// The tools of the same bundle that it uses, which need not be registered.
    siblings: Vec<Tool>,
    /// The workflow as it runs with `siblings`.
    settled: OnceLock<Result<CompiledWorkflow, Diagnostics>>,
}

impl PlannedSource for WorkflowSource {
    fn run<'a>(&'a self, call: Invocation<'a>) -> BoxFuture<'a, Result<Datum>> {
        Box::pin(self.run_saved(call))
    }

    fn keeps_numbers(&self) -> bool {
        true
    }

    fn obstacle(&self, resources: &Resources, registry: &Registry) -> Option<String> {
        if self.saved.graph.is_durable
            && let Some(why) = durable_source::obstacle(registry)
        {
            return Some(why);
        }
        let siblings = self.stand_ins(registry)?;
        for sibling in &siblings {
            if sibling.unbound_native().is_some() {
                return sibling
                    .source::<NativeSource>()?
                    .obstacle(resources, registry);
            }
        }
        let mismatches = self.settle(&siblings).err()?;
        Some(mismatches.to_string())
    }

    fn missing_feature(&self, _: &Resources, registry: &Registry) -> Option<&'static str> {
        let mut siblings = self.siblings.iter();
        siblings.find_map(|sibling| sibling.missing_feature(registry))
    }

    fn vet<'a>(&'a self, _: &'a Resources, registry: &'a Registry) -> BoxFuture<'a, Result<()>> {
        Box::pin(async { registry.narrowed(self.siblings.clone()).vet().await })
    }

    fn verify(&self) -> Result<()> {
        self.settled().clone()?;
        Ok(())
    }
}

impl WorkflowSource {
    pub(crate) fn new(saved: SavedWorkflow, siblings: Vec<Tool>) -> Self {
        Self {
            saved,
            siblings,
            settled: OnceLock::new(),
        }
    }

    /// The tools of its file that it uses.
    #[cfg(feature = "durable")]
    pub(super) fn siblings(&self) -> &[Tool] {
        &self.siblings
    }

    /// Marks the parameters of the workflow's own `signature` whose values reach a sensitive one.
    pub(crate) fn mark_sensitive(&self, signature: &mut Signature) {
        // Only the settled graph has the inputs that a Rust function takes by their names alone.
        let graph = match self.settled() {
            Ok(workflow) => &workflow.0.graph,
            Err(_) => &self.saved.graph,
        };
        let find = |name: &str| {
            self.siblings
                .iter()
                .find(|tool| tool.name() == name)
                .cloned()
        };
        let names = sensitive_inputs(graph, &find);
        for param in &mut signature.params {
            param.field.ty.is_sensitive |= names.contains(&param.field.name);
        }
    }

    fn settled(&self) -> &Result<CompiledWorkflow, Diagnostics> {
        self.settled.get_or_init(|| self.settle(&self.siblings))
    }

    /// The workflow as it runs with `siblings`. A workflow among those must fit its own functions too.
    fn settle(&self, siblings: &[Tool]) -> Result<CompiledWorkflow, Diagnostics> {
        check_all(siblings)?;
        let graph = settle::graph(&self.saved, siblings)?;
        let runners = graph.steps.iter().map(|step| {
            match siblings.iter().find(|tool| tool.name() == &*step.type_name) {
                Some(tool) => Runner::Tool(tool.clone()),
                None => Runner::BuiltIn(
                    builtin::find(&step.type_name)
                        .expect("a checked step is a sibling or built in"),
                ),
            }
        });
        let find = |name: &str| siblings.iter().find(|tool| tool.name() == name).cloned();
        Ok(CompiledWorkflow(Arc::new(Program {
            runners: runners.collect(),
            sensitive_inputs: sensitive_inputs(&graph, &find),
            graph: Arc::new(graph),
            registry: None,
            only_models: None,
            warnings: Diagnostics(Vec::new()),
        })))
    }

    /// The siblings, with a registered tool in the place of each `native` entry whose function this
    /// program lacks. That is how a plugin's function gets in. `None` if the program lacks none.
    fn stand_ins(&self, registry: &Registry) -> Option<Vec<Tool>> {
        let lacks_function = |tool: &Tool| tool.unbound_native().is_some();
        if !self.siblings.iter().any(lacks_function) {
            return None;
        }
        let mut siblings = self.siblings.clone();
        for sibling in siblings.iter_mut().filter(|tool| lacks_function(tool)) {
            if let Some(registered) = registry.get(sibling.name()) {
                *sibling = registered;
            }
        }
        Some(siblings)
    }

    async fn run_saved(&self, call: Invocation<'_>) -> Result<Datum> {
        let (tool, registry) = (call.tool, call.cx.registry());
        let (workflow, mut siblings) = match self.stand_ins(registry) {
            Some(siblings) => (self.settle(&siblings)?, siblings),
            None => (self.settled().clone()?, self.siblings.clone()),
        };
        // `TOOL` finds the caller's tools, and the siblings that the document itself names for it.
        let steps = &workflow.0.graph.steps;
        siblings.retain(|sibling| {
            steps
                .iter()
                .any(|step| step.calls.as_deref() == Some(sibling.name()))
        });
        let mut cx = call.cx.clone();
        if !siblings.is_empty() {
            let mut tools = registry.list();
            tools.retain(|tool| siblings.iter().all(|sibling| sibling.name() != tool.name()));
            cx = cx.with_registry(
                &registry.view(tools.into_iter().chain(siblings).collect::<Toolkit>()),
            );
        }
        if self.saved.graph.is_durable {
            return Box::pin(durable_source::start(&workflow, call, &cx)).await;
        }
        let input = tool.exact_arguments(call.arguments);
        let request = Request {
            resources: Some(call.resources.clone()),
            ..Request::exact(input)
        };
        let outcome = workflow.run(request, &cx).await;
        // A run that has ended says by itself what it may have written.
        call.effect.set_sent(false);
        match Conformer::exact_reply(outcome?.into_exact_json(), &self.saved.output) {
            Err(error) if !tool.is_read_only() => {
                Err(error
                    .with_unknown_outcome("the run has come to its end, with all of its writes"))
            }
            conformed => conformed,
        }
    }
}

/// Gathers the mismatches of the saved workflows among `tools`, each once.
fn check_all(tools: &[Tool]) -> Result<(), Diagnostics> {
    let mut all = Vec::<crate::Diagnostic>::new();
    for source in tools.iter().filter_map(Tool::source::<WorkflowSource>) {
        let Err(mismatches) = source.settled() else {
            continue;
        };
        // A workflow has the mismatches of each workflow that it uses.
        for mismatch in mismatches.iter() {
            if !all.iter().any(|known| Arc::ptr_eq(&known.0, &mismatch.0)) {
                all.push(mismatch.clone());
            }
        }
    }
    if all.is_empty() {
        Ok(())
    } else {
        Err(Diagnostics(all))
    }
}

/// Fails if a saved workflow of `registry` does not fit a tool that stands in for one of its functions.
#[cfg(feature = "mcp")]
pub(crate) fn check_stand_ins(registry: &Registry) -> Result<()> {
    for tool in registry.list() {
        if let Some(source) = tool.source::<WorkflowSource>()
            && let Some(siblings) = source.stand_ins(registry)
        {
            source.settle(&siblings)?;
        }
    }
    Ok(())
}

impl Toolkit {
    /// Every place where one of its `flows` does not fit a Rust function, in a way that rustc could not see.
    ///
    /// Registering the toolkit fails for the same mistakes, and so does a call of such a workflow,
    /// before any of its nodes runs. This is for a program that registers nothing.
    pub fn check_flows(&self) -> Result<(), Diagnostics> {
        check_all(&self.tools)
    }
}
