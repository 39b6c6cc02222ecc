//! Runs a document that tools.yaml names under `flows`, compiled in or loaded.

use std::sync::OnceLock;

use toolwright_check::Source;
use toolwright_plan::Action;
use toolwright_plan::workflow::Workflow as Document;

use super::catalog::Catalog;
use super::{CompiledWorkflow, Diagnostics, Request, Workflow};
use crate::call::Invocation;
use crate::tool::Body;
use crate::value::{Conformer, Datum};
use crate::{Result, Tool, Toolkit};

/// What such a tool keeps beside its plan.
#[derive(Default)]
pub(crate) struct Bundled {
    /// The tools of the same bundle that it uses, which need not be registered.
    pub siblings: Vec<Tool>,
    checked: OnceLock<Result<CompiledWorkflow, Diagnostics>>,
}

impl Bundled {
    pub(crate) fn new(siblings: Vec<Tool>) -> Self {
        Self { siblings, checked: OnceLock::new() }
    }

    /// Checks the document again, now that the Rust functions' signatures can be seen.
    fn checked(&self, document: &Document) -> &Result<CompiledWorkflow, Diagnostics> {
        self.checked.get_or_init(|| {
            compile(document, &self.siblings).inspect_err(|faults| {
                tracing::error!("the workflow in `{}` cannot run:\n{faults}", document.file)
            })
        })
    }

    pub(crate) async fn run(&self, document: &Document, tool: &Tool, call: Invocation<'_>) -> Result<Datum> {
        let registry = call.cx.registry();
        let mut siblings = self.siblings.clone();
        let workflow = if siblings.iter().any(|sibling| sibling.unbound_native().is_some()) {
            // A plugin may have come to back a function that this program lacks.
            for sibling in siblings.iter_mut().filter(|sibling| sibling.unbound_native().is_some()) {
                *sibling = registry.get(sibling.name()).unwrap_or_else(|| sibling.clone());
            }
            compile(document, &siblings)?
        } else {
            self.checked(document).clone()?
        };
        // `TOOL` finds the caller's tools, and the siblings that the document itself names for it.
        let steps = &workflow.0.graph.steps;
        siblings.retain(|sibling| steps.iter().any(|step| step.calls.as_deref() == Some(sibling.name())));
        let mut cx = call.cx.clone();
        if !siblings.is_empty() {
            let mut tools = registry.list();
            tools.retain(|tool| siblings.iter().all(|sibling| sibling.name() != tool.name()));
            cx = cx.with_registry(&registry.view(tools.into_iter().chain(siblings).collect::<Toolkit>()));
        }
        let input = tool.arguments_json(call.arguments, true);
        let request = Request { resources: Some(call.resources.clone()), ..Request::new(input) };
        Conformer::reply(workflow.run(request, &cx).await?.into(), &document.output)
    }
}

fn compile(document: &Document, siblings: &[Tool]) -> Result<CompiledWorkflow, Diagnostics> {
    Workflow::read(&Source::new(&document.file, &document.text))?.check(Catalog::Siblings(siblings), None)
}

impl Toolkit {
    /// Checks its `flows` documents against the Rust functions that they use, which a build script cannot see.
    ///
    /// Registering the toolkit makes the same check, but can only log what it finds as a `tracing`
    /// error; a call of such a workflow then fails before any of its nodes runs.
    pub fn check_flows(&self) -> Result<(), Diagnostics> {
        let faults = self.tools.iter().filter_map(|tool| {
            let Body::Planned(planned) = &tool.0.body else { return None };
            let Action::Workflow(document) = &planned.action else { return None };
            planned.bundled.checked(document).as_ref().err().cloned()
        });
        faults.reduce(Diagnostics::and).map_or(Ok(()), Err)
    }
}
