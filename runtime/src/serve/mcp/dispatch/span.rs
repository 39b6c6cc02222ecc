//! The span of a request.

use serde_json::Value;

use super::served_tools::ServedTools;
use super::{ClientPeer, ClientRequest, Disposition, Outgoing, RpcMethod};
use crate::trace::{Operation, Parent, Sort, Span};

/// Starts the span in the trace that the request's `_meta` names, or else in the one that its transport names.
pub(super) fn start(
    request: &ClientRequest<'_>,
    peer: &ClientPeer<'_>,
    tools: &ServedTools,
) -> Span {
    let parent = own_parent(request).unwrap_or(peer.trace);
    Span::continuing(parent, || {
        describe(request, tools).with("network.transport", peer.network)
    })
}

fn own_parent<'a>(request: &'a ClientRequest<'_>) -> Option<Parent<'a>> {
    let meta = request.params.meta.as_ref()?;
    Some(Parent {
        traceparent: Some(meta.traceparent.as_ref()?.as_str()?),
        tracestate: meta.tracestate.as_ref().and_then(Value::as_str),
    })
}

/// Names only methods and tools that exist, since each name becomes a series of the histogram.
fn describe(request: &ClientRequest<'_>, tools: &ServedTools) -> Operation {
    let method = if request.method == RpcMethod::Other {
        "_OTHER"
    } else {
        &request.method_name
    };
    if request.method == RpcMethod::CallTool
        && let Some(tool) = &request.params.name
        && tools.has(tool)
    {
        return Operation::new(Sort::McpRequest, format!("{method} {tool}"))
            .with("mcp.method.name", method)
            .with("gen_ai.tool.name", tool);
    }
    Operation::new(Sort::McpRequest, method).with("mcp.method.name", method)
}

pub(super) fn end(span: &mut Span, answer: &Outgoing) {
    let error = match answer.disposition {
        Disposition::Served => None,
        Disposition::ToolFailed | Disposition::LacksScopes(_) => Some("tool_error"),
        Disposition::Refused | Disposition::BadRequest | Disposition::UnknownMethod => {
            Some("invalid_request")
        }
    };
    span.end(error);
}
