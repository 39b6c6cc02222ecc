//! The four tools with which a model writes and runs workflows.

use std::sync::Arc;

use serde_json::{Value, json};
use toolwright_plan::{Field, Kind, Signature, Type, names};

use super::{CompiledWorkflow, Diagnostics, Outcome, Request, Tracing, Workflow, node_types};
use crate::core::node::{FieldSchema, NodeDeclaration};
use crate::core::provenance::Starter;
use crate::value::{ExactJson, clipped, suggestion};
use crate::{Error, Registry, Result, Tool, ToolContext, Toolkit};

/// How many nodes of its trace the error of a run shows.
const TRACED_BEFORE_FAILURE: usize = 12;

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
    tools.tools.retain(|tool| {
        !names::RESERVED.contains(&tool.name())
            && !tool.0.signature.is_durable
            && tool.is_in_program(registry)
    });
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
        workflow.refuse_durable();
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

/// A parameter whose value goes on to the tools of `reach`, and so is sensitive if one of theirs is.
///
/// A document may have such a value anywhere, even under a misspelt name. Each inner call's own record has the others.
fn passed_on(name: &str, ty: Type, reach: &Registry) -> Field {
    let mut field = Field::new(name, ty);
    let nodes = reach.nodes();
    let mut inputs = nodes.iter().flat_map(|node| node.inputs());
    field.ty.is_sensitive = reach.list().iter().any(Tool::takes_secrets)
        || inputs.any(|(name, schema)| schema.field(name).holds_secrets());
    field
}

fn source_field(reach: &Registry) -> Field {
    let text = Type::from(Kind::String).described("The workflow document, as YAML or JSON text.");
    passed_on("source", text, reach)
}

fn source_of(arguments: &Value) -> String {
    arguments["source"].as_str().unwrap_or_default().to_owned()
}

fn names_field(description: &str) -> Field {
    let names = Type::from(Kind::array(Kind::String)).described(description);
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
    let input = object([names_field("Only the tools with these names; else all.")]);
    let output = object([objects("tools")]);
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
    let about = "Gives the guide to writing a workflow or, with `names`, the inputs and results of those node types.";
    let input = object([names_field("The tools and other node types to describe.")]);
    let output = object([
        Field::new("guide", Kind::String).optional(),
        objects("nodes"),
    ]);
    Tool::dynamic(
        signature("flow_list_nodes", about, true),
        input,
        Some(output),
        move |arguments, cx| {
            let reach = reach.open_to(cx);
            let mut types = node_types(&reach);
            if only_models(&models, cx).is_some_and(|allowed| allowed.is_empty()) {
                types.retain(|node| node.name() != "ChatLLM");
            }
            let listing = match arguments["names"].as_array() {
                Some(names) if !names.is_empty() => details(names, &types, &reach),
                _ => Ok(guide(&types, &reach)),
            };
            Box::pin(std::future::ready(listing))
        },
    )
}

/// The guide, which ends with the names of the node `types` that no list of tools has.
fn guide(types: &[NodeDeclaration], reach: &Registry) -> Value {
    let mut others: Vec<_> = types.iter().map(NodeDeclaration::name).collect();
    others.retain(|name| reach.get(name).is_none());
    let guide = format!(
        "{}- Each tool is a node type, and so are `{}`. Call `flow_list_nodes` with `names` for their inputs and results.\n",
        super::format_guide(),
        others.join("`, `")
    );
    json!({"guide": guide, "nodes": []})
}

/// The node `types` with these `names`, each with the whole schemas of its inputs and its result.
fn details(names: &[Value], types: &[NodeDeclaration], reach: &Registry) -> Result<Value> {
    let mut nodes = Vec::new();
    for name in names.iter().filter_map(Value::as_str) {
        let Some(node) = types.iter().find(|node| node.name() == name) else {
            let help = suggestion(name, types.iter().map(NodeDeclaration::name));
            return Err(Error::invalid_arguments(format_args!(
                "there is no node type `{}`{}",
                clipped(name),
                help.unwrap_or_default()
            )));
        };
        let schema = |fields: &mut dyn Iterator<Item = (&str, &FieldSchema)>| {
            object(fields.map(|(name, schema)| schema.field(name))).to_schema()
        };
        let mut described = json!(node);
        (described["input_schema"], described["output_schema"]) = match reach.get(name) {
            Some(tool) => (tool.input_schema(), json!(tool.output_schema())),
            None => (schema(&mut node.inputs()), schema(&mut node.outputs())),
        };
        nodes.push(described);
    }
    Ok(json!({"nodes": nodes}))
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
        object([source_field(&reach)]),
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
    let flag =
        |name, about| Field::new(name, Type::from(Kind::Boolean).described(about)).optional();
    let inputs = vec![
        source_field(&reach),
        passed_on("input", values, &reach).optional(),
        flag(
            "trace",
            "Also give each node's inputs, result, attempts and time.",
        ),
        flag(
            "dry_run",
            "Run only the reads, and give the writes that it would make.",
        ),
    ];
    let output = object([
        Field::new("answer", Kind::String),
        Field::new("outputs", Kind::any_object()),
        objects("details"),
        objects("warnings").optional(),
        objects("would_write").optional(),
        objects("trace").optional(),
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
                let mut request = Request::exact(arguments.take("input"));
                request.is_dry_run = arguments.tree["dry_run"] == true;
                if arguments.tree["trace"] == true {
                    request.tracing = Tracing::ForModel;
                }
                for_model(workflow.run(request, cx).await, workflow.warnings())
            })
        },
    )
}

/// A run's end with the `warnings` of its document. A model reads only the message of an error, so a trace goes there.
fn for_model(result: Result<Outcome>, warnings: &Diagnostics) -> Result<ExactJson> {
    let error = match result {
        Ok(outcome) => {
            let mut outcome = outcome.into_exact_json();
            if !warnings.is_empty() {
                outcome.tree["warnings"] = json!(warnings.first_few().0);
            }
            return Ok(outcome);
        }
        Err(error) => error,
    };
    let mut message = error.message().to_owned();
    if !warnings.is_empty() {
        message += &format!("\n\n{}", warnings.for_model());
    }
    if let Some(trace) = error.trace() {
        let first = trace.len().saturating_sub(TRACED_BEFORE_FAILURE);
        message += &format!("\n\nThe trace ends with: {}", json!(trace[first..]));
    }
    if message.len() == error.message().len() {
        return Err(error);
    }
    Err(error.reworded(message))
}
