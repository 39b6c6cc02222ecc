//! Starts a durable run, once the call of its workflow has passed the gate.

use std::sync::{Arc, OnceLock};

use serde_json::json;
use toolwright_plan::workflow::durable::step_fault;
use toolwright_plan::workflow::{Interface, Step};
use toolwright_plan::{ContextField, Kind, Setting};

use super::access::Viewer;
use super::engine::{Engine, NewRun};
use super::format::{
    self, Callee, Header, MOST_BYTES, Progress, RunKey, StarterIdentity, StepCall, StoredCaller,
    StoredGraph, StoredRun, VERSION,
};
use super::runs::{FoundRun, ended_from_outside};
use super::{NodeState, RunState, Runs, secrets};
use crate::core::call::{Invocation, Via};
use crate::core::node::erased::conform_exactly;
use crate::flow::workflow::compiled::Program;
use crate::flow::workflow::runner::{Runner, interface_of};
use crate::flow::workflow::saved::WorkflowSource;
use crate::value::{Conformer, Datum, ExactJson, clipped};
use crate::{Error, Result, Tool, ToolContext, client};

const LONGEST_ID: usize = 200;

/// In the context of a call that only starts its run: the id that is wanted, and what came of it.
pub(super) struct Starting {
    pub wanted_id: Option<String>,
    /// The run's id, and whether it is new.
    pub started: OnceLock<(String, bool)>,
}

/// Starts a run. A program then waits for its outcome, and a model gets its id. `cx` finds the tools of `TOOL` nodes.
pub(in crate::flow::workflow) async fn call(
    program: &Program,
    call: Invocation<'_>,
    cx: &ToolContext,
) -> Result<Datum> {
    call.effect.set_sent(false);
    let runs = Runs::new(call.cx)?;
    let starting = call.cx.extension::<Starting>();
    let wanted_id = starting.and_then(|starting| starting.wanted_id.clone());
    let run = new_run(
        program,
        call.tool.exact_arguments(call.arguments),
        wanted_id,
        cx,
    )?;
    let id = run.id.clone();

    call.effect.set_sent(true);
    let is_new = runs
        .engine
        .start(run)
        .await
        .inspect_err(|_| call.effect.set_sent(false))?;
    if !is_new {
        call.effect.set_sent(false);
        require_same_starter(&runs, &id, program, cx).await?;
        tracing::warn!(
            "the run `{id}` exists already, so no second one was started, whatever its input"
        );
    }
    if let Some(starting) = starting {
        starting.started.get_or_init(|| (id.clone(), is_new));
    } else if call.via == Via::Program {
        let outcome = outcome(&runs.engine, &id).await;
        // A run that has ended says by itself what it may have written.
        call.effect.set_sent(false);
        return conformed(outcome?, call.tool);
    }
    Ok(Datum::json(json!({"id": id, "state": RunState::Running})))
}

/// Waits for the run to end.
pub(super) async fn outcome(engine: &Arc<dyn Engine>, id: &str) -> Result<ExactJson> {
    let goes_on = |error: Error| {
        error.with_unknown_outcome(&format!("the run `{id}` was started, and may go on"))
    };
    let ending = engine
        .ending(id)
        .await
        .map_err(goes_on)?
        .ok_or_else(ended_from_outside)?;
    let progress: Progress = format::read(&ending).map_err(goes_on)?;
    match progress.error {
        Some(error) => Err(error.into_error()),
        None => Ok(progress.outcome.unwrap_or_default()),
    }
}

/// A run's `outcome` as the result of its `tool`.
pub(super) fn conformed(outcome: ExactJson, tool: &Tool) -> Result<Datum> {
    Conformer::exact_reply(outcome, &tool.0.output.clone().unwrap_or_default()).map_err(|error| {
        error.with_unknown_outcome("the run has come to its end, with all of its writes")
    })
}

/// An id that is taken gives the run that has it, but never that of another caller or workflow.
async fn require_same_starter(
    runs: &Runs,
    id: &str,
    program: &Program,
    cx: &ToolContext,
) -> Result<()> {
    if let Some(record) = runs.engine.find(id).await?.filter(|record| record.is_own) {
        let Header {
            workflow, starter, ..
        } = FoundRun::read(record)?.header;
        let is_own = match runs.viewer {
            Viewer::Operator => starter.has_tenant_of(cx),
            Viewer::Caller(_) => runs.viewer.owns(&starter),
        };
        if is_own && workflow == program.graph.name {
            return Ok(());
        }
    }
    Err(Error::invalid_arguments(format_args!(
        "nothing was started, since a run of another workflow or caller has the id `{id}`"
    )))
}

fn new_run(
    program: &Program,
    input: ExactJson,
    wanted_id: Option<String>,
    cx: &ToolContext,
) -> Result<NewRun> {
    let graph = &program.graph;
    let caller = StoredCaller::of(cx);
    let on_worker = caller.clone().into_context(cx.registry());
    let (mut calls, mut fields) = (Vec::new(), Vec::new());
    for (step, runner) in graph.steps.iter().zip(&program.runners) {
        let about = |error: Error| {
            error.reworded(format_args!(
                "nothing was started, since `{}` cannot run: {error}",
                step.name
            ))
        };
        let tool = tool_of(step, runner, cx).map_err(about)?;
        if let Some(tool) = &tool {
            tool.require_context(&on_worker).map_err(about)?;
            add_context_fields(tool, &mut fields);
        }
        let is_idempotent = tool.is_some_and(|tool| tool.is_idempotent());
        let call = StepCall::new(step, callee_of(step, runner), is_idempotent);
        calls.push((call, step.is_output && runner.says_an_output()));
    }

    // An approved call that a second replica takes derives the same key, and so starts no second run.
    let key = RunKey(cx.derived_or_else("durable run", client::random_id)?);
    let id = match wanted_id {
        Some(id) => checked_id(id)?,
        None => format!("{}-{}", graph.name, String::from(key)),
    };
    let input = conform_exactly(input, &graph.inputs)?;
    secrets::require_none_in(&input.tree, &Kind::Object(graph.inputs.clone()))?;
    let limits = cx.registry().limits();
    let run = format::write(&StoredRun {
        version: VERSION,
        key,
        graph: StoredGraph::of(graph, calls),
        input,
        caller,
        for_each_items: limits.for_each_items,
        concurrent_nodes: limits.concurrent_nodes,
        workflow_fuel: limits.workflow_fuel,
    });
    if run.len() > MOST_BYTES {
        return Err(Error::invalid_arguments(format_args!(
            "the input and the graph have {} bytes, and a durable run starts from at most {MOST_BYTES}",
            run.len()
        )));
    }
    // The JSON reader has a limit on nesting, and a worker must not be the first to meet it.
    format::read::<StoredRun>(&run).map_err(|error| Error::invalid_arguments(error.message()))?;

    let header = Header {
        version: VERSION,
        workflow: graph.name.clone(),
        key,
        starter: StarterIdentity::of(cx, &fields),
    };
    let progress = Progress {
        version: VERSION,
        state: RunState::Running,
        nodes: graph
            .steps
            .iter()
            .map(|step| (step.name.to_string(), NodeState::Pending))
            .collect(),
        waits: Vec::new(),
        answers: Vec::new(),
        outcome: None,
        error: None,
    };
    Ok(NewRun {
        id,
        workflow: graph.name.clone(),
        run,
        header: format::write(&header),
        progress: format::write(&progress),
    })
}

/// The tool that a step calls, if it calls one. It fails if the call is sure to be refused, days later perhaps.
fn tool_of(step: &Step, runner: &Runner, cx: &ToolContext) -> Result<Option<Tool>> {
    let tool = match (runner.tool(), &step.calls) {
        (Some(tool), _) => tool.clone(),
        (None, Some(name)) => {
            // A saved workflow may name a tool that its check could not see.
            let tool = cx.registry().find(name, cx)?;
            let by_name = Interface::built_in("TOOL").unwrap_or_default();
            if let Some(fault) = step_fault(step, &by_name.calling(interface_of(&tool))) {
                return Err(Error::failed(fault.message));
            }
            tool
        }
        (None, None) => return Ok(None),
    };
    if let Some(native) = tool.unbound_native() {
        // Without the function's signature, the graph is not complete.
        return Err(Error::unavailable(format_args!(
            "this program does not contain the native function `{}`; start the run from the program that does",
            native.function
        )));
    }
    tool.require_scopes(cx)?;
    tool.require_not_closed(cx)?;
    Ok(Some(tool))
}

fn callee_of(step: &Step, runner: &Runner) -> Callee {
    match runner.built_in_name() {
        None => Callee::Registered(step.type_name.to_string()),
        Some("Answer") => Callee::Answer,
        Some("Approval") => Callee::Approval,
        Some("ChatLLM") => Callee::ChatLlm,
        Some("Sleep") => Callee::Sleep,
        Some(_) => Callee::ByName(step.callee().to_owned()),
    }
}

/// Adds the parts of the context that `tool` reads: for its hidden parameters, and for the settings of a datasource.
fn add_context_fields(tool: &Tool, fields: &mut Vec<ContextField>) {
    let hidden = tool
        .0
        .signature
        .params
        .iter()
        .filter_map(|param| param.from.as_ref());
    let datasources = tool
        .planned()
        .into_iter()
        .flat_map(|planned| planned.resources.plan.datasources.values());
    let settings = datasources
        .flat_map(|datasource| &datasource.settings)
        .filter_map(|(_, setting)| match setting {
            Setting::From(field) => Some(field),
            Setting::Fixed(_) => None,
        });
    for field in hidden.chain(settings) {
        if !fields.contains(field) {
            fields.push(field.clone());
        }
    }
    if let Some(workflow) = tool.source::<WorkflowSource>() {
        for sibling in workflow.siblings() {
            add_context_fields(sibling, fields);
        }
    }
}

pub(super) fn is_run_id(id: &str) -> bool {
    (1..=LONGEST_ID).contains(&id.len()) && !id.contains(char::is_control) && id.trim() == id
}

fn checked_id(id: String) -> Result<String> {
    if !is_run_id(&id) {
        return Err(Error::invalid_arguments(format_args!(
            "{:?} is no id for a run: that has 1 to {LONGEST_ID} bytes, no control character, and no blank at either end",
            clipped(&id)
        )));
    }
    Ok(id)
}
