//! Runs a document that tools.yaml names under `flows`, compiled in or loaded.

use std::sync::OnceLock;

use futures_util::future::BoxFuture;
use toolwright_plan::workflow::Workflow as Document;

use super::catalog::Catalog;
use super::{CompiledWorkflow, Diagnostics, Request, Workflow};
use crate::core::call::{Invocation, PlannedSource};
use crate::core::resources::Resources;
use crate::source::native::NativeSource;
use crate::value::{Conformer, Datum};
use crate::{Registry, Result, Tool, Toolkit};

/// Such a tool.
pub(crate) struct WorkflowSource {
    document: Document,
    /// The tools of the same bundle that it uses, which need not be registered.
    siblings: Vec<Tool>,
    checked: OnceLock<Result<CompiledWorkflow, Diagnostics>>,
}

impl PlannedSource for WorkflowSource {
    fn run<'a>(&'a self, call: Invocation<'a>) -> BoxFuture<'a, Result<Datum>> {
        Box::pin(self.run_document(call))
    }

    fn keeps_numbers(&self) -> bool {
        true
    }

    fn obstacle(&self, resources: &Resources, registry: &Registry) -> Option<String> {
        self.siblings
            .iter()
            .filter(|sibling| sibling.unbound_native().is_some())
            .find_map(|sibling| {
                // As when it runs, a registered tool stands in for the entry of its name.
                let node = registry
                    .get(sibling.name())
                    .unwrap_or_else(|| sibling.clone());
                node.source::<NativeSource>()?.obstacle(resources, registry)
            })
    }

    /// A workflow that fails the check refuses every call.
    fn on_register(&self) {
        let _ = self.checked();
    }
}

impl WorkflowSource {
    pub(crate) fn new(document: Document, siblings: Vec<Tool>) -> Self {
        Self {
            document,
            siblings,
            checked: OnceLock::new(),
        }
    }

    /// Checks the document again, now that the Rust functions' signatures can be seen.
    fn checked(&self) -> &Result<CompiledWorkflow, Diagnostics> {
        let document = &self.document;
        self.checked.get_or_init(|| {
            compile(document, &self.siblings).inspect_err(|faults| {
                tracing::error!("the workflow in `{}` cannot run:\n{faults}", document.file)
            })
        })
    }

    async fn run_document(&self, call: Invocation<'_>) -> Result<Datum> {
        let (document, tool) = (&self.document, call.tool);
        let registry = call.cx.registry();
        let mut siblings = self.siblings.clone();
        let workflow = if siblings
            .iter()
            .any(|sibling| sibling.unbound_native().is_some())
        {
            // A plugin may have come to back a function that this program lacks.
            for sibling in siblings
                .iter_mut()
                .filter(|sibling| sibling.unbound_native().is_some())
            {
                *sibling = registry
                    .get(sibling.name())
                    .unwrap_or_else(|| sibling.clone());
            }
            compile(document, &siblings)?
        } else {
            self.checked().clone()?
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
        let input = tool.exact_arguments(call.arguments);
        let request = Request {
            resources: Some(call.resources.clone()),
            ..Request::exact(input)
        };
        let outcome = workflow.run(request, &cx).await?;
        Conformer::exact_reply(outcome.into_exact_json(), &document.output).map_err(|error| {
            match tool.is_read_only() {
                true => error,
                false => error
                    .with_unknown_outcome("the run has come to its end, with all of its writes"),
            }
        })
    }
}

fn compile(document: &Document, siblings: &[Tool]) -> Result<CompiledWorkflow, Diagnostics> {
    Workflow::read(&toolwright_check::Source::new(
        &document.file,
        &document.text,
    ))?
    .check(Catalog::Siblings(siblings), None)
}

impl Toolkit {
    /// Checks its `flows` documents against the Rust functions that they use, which a build script cannot see.
    ///
    /// Registering the toolkit makes the same check, but can only log what it finds as a `tracing`
    /// error; a call of such a workflow then fails before any of its nodes runs.
    pub fn check_flows(&self) -> Result<(), Diagnostics> {
        let faults = self.tools.iter().filter_map(|tool| {
            tool.source::<WorkflowSource>()?
                .checked()
                .as_ref()
                .err()
                .cloned()
        });
        faults.reduce(Diagnostics::and).map_or(Ok(()), Err)
    }
}
