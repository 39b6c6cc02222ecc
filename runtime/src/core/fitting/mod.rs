//! Makes a result fit a model's context: rows as a table, and long lists cut at a whole item.
//!
//! It works on the result's JSON text, so numbers stay as they were written.

#![allow(
    dead_code,
    reason = "only servers and agents, which are optional, have a model to fit results to"
)]

mod cut;
mod members;
pub(crate) mod table;

use toolwright_plan::Type;

use crate::Tool;

/// How much of one result a model gets, unless it is told otherwise.
pub(crate) const MODEL_RESULT_BYTES: usize = 64 << 10;

/// How a model gets the rows of a SQL tool that returns many.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum RowFormat {
    /// `{"rows": [{"id": 1}], "truncated": false}`
    #[default]
    Objects,
    /// `{"columns": ["id"], "rows": [[1]], "truncated": false}`, which takes fewer tokens.
    Table,
}

/// The form in which a model gets results.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Fit {
    pub rows: RowFormat,
    /// `None` if nothing is cut or noted, as for a program.
    pub max_bytes: Option<usize>,
    /// Whether a list is left whole if its tool has a limit of its own.
    pub spares_own_limits: bool,
    /// Whether the model has `flow_run`, whose nodes get whole results.
    pub has_flows: bool,
}

/// A result that has been changed.
pub(crate) struct Fitted {
    pub json: String,
    /// Whether the result was a list, and is now the `result` of an object that has the note.
    pub is_wrapped: bool,
}

impl Fit {
    /// The result `json` of `tool` in this form, or `None` if it is that already.
    pub(crate) fn apply(&self, tool: &Tool, json: &str) -> Option<Fitted> {
        let table = match (self.rows, tool.row_type()) {
            (RowFormat::Table, Some(row)) => table::of_rows(json, row),
            _ => None,
        };
        let shortened = self.shortened(tool, table.as_deref().unwrap_or(json));
        shortened.or(table.map(|json| Fitted {
            json,
            is_wrapped: false,
        }))
    }

    fn shortened(&self, tool: &Tool, json: &str) -> Option<Fitted> {
        let mut max_bytes = self.max_bytes?;
        let has_more_rows = tool.is_database() && json.ends_with(r#"],"truncated":true}"#);
        if json.len() <= max_bytes && !has_more_rows {
            return None;
        }
        let source = tool.planned().map(|planned| &planned.source);
        if self.spares_own_limits && source.is_some_and(|source| source.has_own_limit()) {
            max_bytes = usize::MAX;
        }
        let advice = match source.and_then(|source| source.way_to_the_rest()) {
            Some(advice) => advice.to_owned(),
            None => self.way_to_the_rest(tool),
        };
        let ty = tool.0.output.as_ref().unwrap_or(Type::any());
        cut::within(json, ty, max_bytes, has_more_rows, &advice)
    }

    fn way_to_the_rest(&self, tool: &Tool) -> String {
        if !tool.is_read_only() && !tool.has_steps() {
            return "The call has succeeded, so do not repeat it; read the rest with another tool."
                .to_owned();
        }
        let params = tool.0.signature.visible().take(8);
        let names: Vec<_> = params.map(|field| field.name.as_str()).collect();
        let mut ways = Vec::new();
        if tool.name() == "flow_run" {
            ways.push("have the workflow filter or slice its lists".to_owned());
        } else if !names.is_empty() {
            ways.push(format!(
                "ask for less or for another part with `{}`",
                names.join("`, `")
            ));
        }
        if self.has_flows && !tool.0.only_calls_others && !tool.name().starts_with("flow_") {
            ways.push("call it in `flow_run`, and filter or slice its result there".to_owned());
        }
        if ways.is_empty() {
            ways.push("use a tool that takes a filter".to_owned());
        }
        let warning = if tool.is_read_only() {
            ""
        } else {
            "If the call has written anything, do not repeat that. "
        };
        format!("{warning}For the rest, {}.", ways.join(", or "))
    }
}
