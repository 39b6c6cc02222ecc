//! Tools to and from [rig](https://docs.rs/rig-core/0.44) 0.44.

use rig_core::message::{ToolName, ToolResultContent};
use rig_core::tool::{DynamicTool, ErasedTool, ToolErrorKind, ToolExecutionError, ToolOutput};
use serde_json::Value;
use toolwright_plan::{Signature, Type};

use crate::interop::dialect;
use crate::{Error, ErrorKind, Registry, Result, Tool, ToolContext, Toolkit};

/// The registry's tools, for a rig agent's `dynamic_tools`.
///
/// Their calls are checked, and meet the registry's hooks and limits. Each gets `cx`, with `caller` set to agent.
pub fn to_rig(registry: &Registry, cx: &ToolContext) -> Vec<DynamicTool> {
    let view = registry.view(registry.toolkit());
    let cx = cx.for_agent().with_registry(&view);
    let runnable = view
        .open_to(&cx)
        .list()
        .into_iter()
        .filter(|tool| tool.unbound_native().is_none());
    runnable
        .filter_map(|tool| exported(&tool, cx.clone()))
        .collect()
}

fn exported(tool: &Tool, cx: ToolContext) -> Option<DynamicTool> {
    let name = ToolName::new(tool.name()).ok()?;
    Some(DynamicTool::new(
        name.clone(),
        tool.description(),
        dialect::portable_input(tool),
        move |arguments| {
            let (name, cx) = (name.clone(), cx.clone());
            Box::pin(async move {
                match cx.registry().call(name.as_str(), arguments, &cx).await {
                    Ok(Value::String(text)) => Ok(ToolOutput::text(text)),
                    Ok(value) => Ok(ToolOutput::json(value)),
                    Err(error) => Err(rig_error(&error)),
                }
            })
        },
    ))
}

/// A rig tool as a toolkit. It is an error if its name is not one that a tool can have.
pub fn from_rig(tool: impl rig_core::tool::Tool + 'static) -> Result<Toolkit> {
    let definition = rig_core::tool::tool_definition(&tool);
    let tool = std::sync::Arc::new(tool);
    imported(definition, move |arguments| {
        let tool = tool.clone();
        async move {
            tool.execute(arguments.to_string(), &mut Default::default())
                .await
                .into_result()
        }
    })
    .map(Toolkit::from)
}

/// Rig tools that were defined at run time, as a toolkit.
pub fn from_rig_dynamic(tools: impl IntoIterator<Item = DynamicTool>) -> Result<Toolkit> {
    let import = |tool: DynamicTool| {
        imported(tool.definition(), move |arguments| {
            let tool = tool.clone();
            async move { tool.execute(arguments).await }
        })
    };
    tools.into_iter().map(import).collect()
}

fn imported<F>(
    definition: rig_core::completion::ToolDefinition,
    run: impl Fn(Value) -> F + Send + Sync + 'static,
) -> Result<Tool>
where
    F: Future<Output = Result<ToolOutput, ToolExecutionError>> + Send + 'static,
{
    let name = definition.name.to_string();
    let signature = Signature {
        description: definition.description,
        ..Signature::default()
    };
    let tool = Tool::dynamic(
        signature,
        Type::from_schema(&definition.parameters),
        None,
        move |arguments, _| {
            let running = run(arguments);
            Box::pin(async move {
                running
                    .await
                    .map(value_of)
                    .map_err(|error| own_error(&error))
            })
        },
    );
    Ok(tool
        .renamed(name.clone())?
        .edited(|tool| tool.own_name = name))
}

/// One block is its text or JSON, and several are a list. An image keeps rig's own JSON form.
fn value_of(output: ToolOutput) -> Value {
    let blocks = output.into_content().into_iter().map(|block| match block {
        ToolResultContent::Text(text) => text.text.into(),
        ToolResultContent::Json { value } => value,
        image => serde_json::json!(image),
    });
    <[Value; 1]>::try_from(blocks.collect::<Vec<_>>()).map_or_else(Value::Array, |[only]| only)
}

/// Takes what rig would show a model, since its `message` is for operators and may hold secrets.
fn own_error(error: &ToolExecutionError) -> Error {
    let kind = match error.kind() {
        ToolErrorKind::InvalidArgs => ErrorKind::InvalidArguments,
        ToolErrorKind::Timeout => ErrorKind::Timeout,
        ToolErrorKind::Cancelled => ErrorKind::Cancelled,
        ToolErrorKind::NotFound => ErrorKind::NotFound,
        ToolErrorKind::PermissionDenied => ErrorKind::Denied,
        ToolErrorKind::RateLimited | ToolErrorKind::Network => ErrorKind::Unavailable,
        ToolErrorKind::Provider | ToolErrorKind::Other => ErrorKind::Failed,
    };
    Error::new(kind, error.model_output().render())
}

fn rig_error(error: &Error) -> ToolExecutionError {
    let kind = match error.kind() {
        ErrorKind::InvalidArguments => ToolErrorKind::InvalidArgs,
        ErrorKind::Timeout => ToolErrorKind::Timeout,
        ErrorKind::Cancelled => ToolErrorKind::Cancelled,
        ErrorKind::UnknownTool | ErrorKind::NotFound => ToolErrorKind::NotFound,
        ErrorKind::Denied => ToolErrorKind::PermissionDenied,
        ErrorKind::Unavailable => ToolErrorKind::Network,
        ErrorKind::Failed => ToolErrorKind::Other,
    };
    let told = ToolExecutionError::new(kind, error.to_string());
    match error.code() {
        Some(code) => told.with_code(code),
        None => told,
    }
}
