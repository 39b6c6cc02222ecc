//! MCP's tools, whose structured result must be an object.

use serde_json::{Value, json};
use toolwright_plan::Action;

use super::schema::{self, Object};
use crate::Tool;
use crate::tool::Body;

pub(super) fn members(tool: &Tool) -> Object {
    let mut members = Object::from_iter([("inputSchema".into(), schema::input(tool).into())]);
    if let Some(output) = tool.output_schema() {
        let output = match output["type"] == "object" {
            true => output,
            false => json!({"type": "object", "properties": {"result": output}, "required": ["result"]}),
        };
        members.insert("outputSchema".into(), output);
    }
    members.insert("annotations".into(), annotations(tool));
    members
}

/// Only what is known: a hint that is left out makes a client assume the worst.
fn annotations(tool: &Tool) -> Value {
    let mut hints = json!({"readOnlyHint": tool.is_read_only()});
    if tool.is_read_only() {
        hints["destructiveHint"] = false.into();
        hints["idempotentHint"] = true.into();
    }
    if let Body::Planned(planned) = &tool.0.body
        && matches!(planned.action, Action::Sql(_) | Action::Vector(_))
    {
        hints["openWorldHint"] = false.into();
    }
    hints
}
