//! Calls a registry's tools by name.

use std::sync::Arc;

use serde_json::Value;

use super::read;
use crate::core::call::{self, Via};
use crate::core::toolkit::unknown_tool;
use crate::value::ExactJson;
use crate::{Error, Registry, Result, RowStream, Tool, ToolContext};

impl Registry {
    /// Calls a tool as a model does. The arguments are a JSON object, or `null` for none; they are
    /// checked before anything runs. Dropping the future cancels the call.
    ///
    /// A `Value` holds only 64-bit numbers, so a longer one in a JSON column or an API's reply is rounded.
    /// [`call_text`](Self::call_text) keeps it.
    pub async fn call(&self, name: &str, arguments: Value, cx: &ToolContext) -> Result<Value> {
        let tool = self.find(name, cx)?;
        let own = self.own_context(cx);
        call::by_name(&tool, arguments, own.as_ref().unwrap_or(cx), Via::Name).await
    }

    /// As [`call`](Self::call), with JSON as text both ways, as a model writes and reads it. Empty text is no arguments.
    ///
    /// The numbers of a JSON column stay as they are written, however long they are.
    pub async fn call_text(&self, name: &str, arguments: &str, cx: &ToolContext) -> Result<String> {
        let tool = self.find(name, cx)?;
        let arguments = parse_arguments(arguments)?;
        let own = self.own_context(cx);
        let result = call::by_name_to_datum(&tool, arguments, own.as_ref().unwrap_or(cx)).await?;
        Ok(call::output_text(&tool, result))
    }

    /// As [`call_text`](Self::call_text), with each row as it comes. `None` if the tool gives no list of rows.
    pub(crate) fn stream_text(
        &self,
        name: &str,
        arguments: &str,
        cx: &ToolContext,
    ) -> Result<Option<RowStream<'static, String>>> {
        let tool = self.find(name, cx)?;
        if tool.row_type().is_none() {
            return Ok(None);
        }
        let arguments = parse_arguments(arguments)?;
        let own = self.own_context(cx);
        let cx = own.as_ref().unwrap_or(cx);
        Ok(Some(RowStream::by_name(&tool, arguments, cx)))
    }

    /// A copy of `cx` with this registry, if `cx` has another. The calls that a tool makes then meet our hooks too.
    fn own_context(&self, cx: &ToolContext) -> Option<ToolContext> {
        if Arc::ptr_eq(&cx.registry().0, &self.0) {
            return None;
        }
        Some(cx.clone().with_registry(self))
    }

    /// The tool of this name. The error for a wrong name suggests only tools that the caller may see.
    pub(crate) fn find(&self, name: &str, cx: &ToolContext) -> Result<Tool> {
        self.get(name).ok_or_else(|| {
            let tools = read(&self.0.tools);
            let visible = tools.in_order().iter().filter(|tool| tool.is_open_to(cx));
            unknown_tool(name, visible.map(Tool::name))
        })
    }
}

/// Empty text is no arguments.
fn parse_arguments(text: &str) -> Result<ExactJson> {
    let text = if text.trim().is_empty() { "null" } else { text };
    ExactJson::parse(text).map_err(|fault| {
        Error::invalid_arguments(format_args!("the arguments are not valid JSON: {fault}"))
    })
}
