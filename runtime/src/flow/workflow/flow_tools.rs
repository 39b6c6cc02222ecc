//! The four tools with which a model writes and runs workflows.

use std::sync::Arc;

use serde_json::{Value, json};
use toolwright_plan::{Field, Kind, Signature, Type, names};

use super::{CompiledWorkflow, Diagnostics, Outcome, Request, Workflow, node_types};
use crate::core::provenance::Starter;
use crate::{Error, Registry, Result, Tool, ToolContext, Toolkit};

/// `flow_list_tools`, `flow_list_nodes`, `flow_compile` and `flow_run`.
///
/// Their workflows reach the tools that `registry` has now and no others, not even these four.
/// A model also needs the [`format_guide`](super::format_guide), which `flow_list_nodes` gives too.
pub fn flow_tools(registry: &Registry) -> Toolkit {
    flow_tools_for_clients(registry, Arc::default())
}

/// The four tools. The workflows that a server's clients write with them can ask only these chat `models`.
pub(crate) fn flow_tools_for_clients(registry: &Registry, models: Arc<[String]>) -> Toolkit {
    let mut tools = registry.toolkit();
    tools
        .tools
        .retain(|tool| !names::RESERVED.contains(&tool.name()) && tool.unbound_native().is_none());
    let reach = registry.view(tools);
    Toolkit::from_iter([
        list_tools(reach.clone()),
        list_nodes(reach.clone(), models.clone()),
        compile(reach.clone(), models.clone()),
        run(reach, models),
    ])
}

/// A client spends the operator's money, so it gets only the `named` models. The application's own agent gets all.
fn only_models(named: &Arc<[String]>, cx: &ToolContext) -> Option<Arc<[String]>> {
    (cx.provenance().starter == Starter::Client).then(|| named.clone())
}

/// Reads and checks a document off the executor, since a large one takes long.
pub(crate) async fn compile_source(
    source: String,
    registry: &Registry,
    only_models: Option<Arc<[String]>>,
) -> Result<Result<CompiledWorkflow, Diagnostics>> {
    let registry = registry.clone();
    let checking = tokio::task::spawn_blocking(move || {
        let mut workflow = Workflow::parse(&source)?;
        workflow.only_models = only_models;
        workflow.compile(&registry)
    });
    checking
        .await
        .map_err(|fault| Error::failed(format_args!("the workflow could not be checked: {fault}")))
}

fn signature(name: &str, description: &str, read_only: bool) -> Signature {
    Signature {
        name: name.into(),
        description: description.into(),
        read_only,
        ..Signature::default()
    }
}

fn object(fields: impl IntoIterator<Item = Field>) -> Type {
    Kind::Object(fields.into_iter().collect()).into()
}

fn objects(name: &str) -> Field {
    Field::new(name, Kind::array(Kind::any_object()))
}

fn source_field() -> Field {
    Field::new(
        "source",
        Type::from(Kind::String).described("The workflow document, as YAML or JSON text."),
    )
}

fn source_of(arguments: &Value) -> String {
    arguments["source"].as_str().unwrap_or_default().to_owned()
}

fn names_field() -> Field {
    let names = Type::from(Kind::array(Kind::String))
        .described("Only the tools with these names; else all.");
    Field::new("names", names).optional()
}

/// What the caller may see of `reach`, and has asked for.
fn listed(reach: &Registry, arguments: &Value, cx: &ToolContext) -> Registry {
    let mut tools = reach.open_to(cx).list();
    if let Some(names) = arguments["names"].as_array() {
        tools.retain(|tool| names.iter().any(|name| name == tool.name()));
    }
    reach.narrowed(tools)
}

fn list_tools(reach: Registry) -> Tool {
    let about = "Lists the tools that a workflow can use as node types, with the schemas of their inputs and results.";
    let (input, output) = (object([names_field()]), object([objects("tools")]));
    Tool::dynamic(
        signature("flow_list_tools", about, true),
        input,
        Some(output),
        move |arguments, cx| {
            Box::pin(std::future::ready(Ok(
                json!({"tools": listed(&reach, &arguments, cx).list()}),
            )))
        },
    )
}

fn list_nodes(reach: Registry, models: Arc<[String]>) -> Tool {
    let about = "Gives the guide to writing a workflow, and every type that a node can have, with its inputs and outputs.";
    let (input, output) = (
        object([names_field()]),
        object([Field::new("guide", Kind::String), objects("nodes")]),
    );
    Tool::dynamic(
        signature("flow_list_nodes", about, true),
        input,
        Some(output),
        move |arguments, cx| {
            let mut nodes = node_types(&listed(&reach, &arguments, cx));
            if only_models(&models, cx).is_some_and(|allowed| allowed.is_empty()) {
                nodes.retain(|node| node.name() != "ChatLLM");
            }
            Box::pin(std::future::ready(Ok(
                json!({"guide": super::format_guide(), "nodes": nodes}),
            )))
        },
    )
}

fn compile(reach: Registry, models: Arc<[String]>) -> Tool {
    let about = "Checks a workflow and reports the mistakes in it. Nothing is run.";
    let inputs = Field::new("input_schema", Kind::any_object()).optional();
    let more = Type::from(Kind::I64)
        .described("How many further mistakes there are, beyond those that are listed.");
    let more = Field::new("more", more).optional();
    let output = object([
        Field::new("ok", Kind::Boolean),
        objects("diagnostics"),
        more,
        inputs,
    ]);
    let (signature, input) = (
        signature("flow_compile", about, true),
        object([source_field()]),
    );
    Tool::dynamic(signature, input, Some(output), move |arguments, cx| {
        let (reach, models) = (reach.open_to(cx), only_models(&models, cx));
        Box::pin(async move {
            Ok(
                match compile_source(source_of(&arguments), &reach, models).await? {
                    Ok(workflow) => {
                        json!({"ok": true, "diagnostics": workflow.warnings().first_few().0, "input_schema": workflow.input_schema()})
                    }
                    Err(diagnostics) => match diagnostics.first_few() {
                        (all, 0) => json!({"ok": false, "diagnostics": all}),
                        (first, more) => json!({"ok": false, "diagnostics": first, "more": more}),
                    },
                },
            )
        })
    })
}

fn run(reach: Registry, models: Arc<[String]>) -> Tool {
    let about = "Checks a workflow and, if it has no mistake, runs it. It makes several dependent calls, or one \
                 for each item of a list, in one step.";
    let values = Type::from(Kind::any_object()).described("The values of the workflow's `inputs`.");
    let inputs = vec![source_field(), Field::new("input", values).optional()];
    let output = object([
        Field::new("answer", Kind::String),
        Field::new("outputs", Kind::any_object()),
        objects("details"),
        objects("warnings").optional(),
    ]);
    // Never marked read-only: a node that is registered later may change anything.
    Tool::relay(
        signature("flow_run", about, false),
        inputs,
        Some(output),
        move |mut arguments, cx| {
            let (reach, models) = (reach.open_to(cx), only_models(&models, cx));
            Box::pin(async move {
                let workflow = compile_source(source_of(&arguments.tree), &reach, models)
                    .await?
                    .map_err(|diagnostics| {
                        Error::invalid_arguments(format_args!(
                            "nothing was run, since the workflow has mistakes:\n{}",
                            diagnostics.for_model()
                        ))
                    })?;
                let (result, warnings) = (
                    workflow
                        .run(Request::exact(arguments.take("input")), cx)
                        .await,
                    workflow.warnings(),
                );
                match result.map(Outcome::into_exact_json) {
                    result if warnings.is_empty() => result,
                    Ok(mut outcome) => {
                        outcome.tree["warnings"] = json!(warnings.first_few().0);
                        Ok(outcome)
                    }
                    Err(error) => Err(error.reworded(format_args!(
                        "{}\n\n{}",
                        error.message(),
                        warnings.for_model()
                    ))),
                }
            })
        },
    )
}
