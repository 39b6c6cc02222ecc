//! MCP's tools, whose structured result must be an object.

use serde_json::{Value, json};
use toolwright_plan::remote::{WHOLE_KEY, WRAPPER, is_wrapper};
use toolwright_plan::{Kind, Type};

use super::schema::Object;
use crate::Tool;

pub(super) fn members(tool: &Tool) -> Object {
    let mut members = Object::from_iter([("inputSchema".into(), super::anthropic::input(tool))]);
    if let Some(output) = tool.output_schema() {
        let output = if wraps(tool) {
            json!({"type": "object", "properties": {WRAPPER: output}, "required": [WRAPPER]})
        } else {
            output
        };
        members.insert("outputSchema".into(), output);
    }
    members.insert("annotations".into(), annotations(tool));
    let output = tool.0.output.as_ref().map(|output| output.kind.resolved());
    if matches!(output.as_deref(), Some(Kind::Object(fields)) if is_wrapper(fields) && !wraps(tool))
    {
        members.insert("_meta".into(), json!({WHOLE_KEY: true}));
    }
    members
}

/// Whether the output schema has the result under `result`, as it does unless that is always an object.
pub(crate) fn wraps(tool: &Tool) -> bool {
    tool.0
        .output
        .as_ref()
        .is_some_and(|output| match *output.kind.resolved() {
            Kind::Object(_) | Kind::Map(_) => output.nullable,
            _ => *output != Type::default(),
        })
}

/// Only what is known: a hint that is left out makes a client assume the worst.
fn annotations(tool: &Tool) -> Value {
    let mut hints = json!({"readOnlyHint": tool.is_read_only()});
    if tool.is_read_only() {
        hints["destructiveHint"] = false.into();
        hints["idempotentHint"] = true.into();
    }
    if tool
        .planned()
        .is_some_and(|planned| planned.source.is_closed_world())
    {
        hints["openWorldHint"] = false.into();
    }
    hints
}
