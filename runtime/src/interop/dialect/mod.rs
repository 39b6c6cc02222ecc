//! Tool definitions in the shape that each provider wants.

mod anthropic;
mod gemini;
mod mcp;
mod openai;
mod schema;

use serde_json::{Value, json};

#[cfg(feature = "rig-0_44")]
pub(crate) use anthropic::input as portable_input;
#[cfg(feature = "mcp-server")]
pub(crate) use mcp::wraps as mcp_wraps;
#[cfg(feature = "flows")]
pub(crate) use openai::chat as openai_chat;

use crate::{Registry, Tool};

/// A provider's way to describe tools. Whatever arguments a model writes for one go to
/// [`Registry::call`] as they are.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Dialect {
    /// OpenAI's Chat Completions. A tool is `strict` unless strict mode cannot express its arguments.
    OpenAi,
    /// OpenAI's Responses API, with `strict` decided likewise.
    OpenAiResponses,
    /// Anthropic's Messages API. No tool is `strict`, since that mode's limits are on the request as a whole.
    Anthropic,
    /// Gemini's `generateContent`.
    Gemini,
    /// MCP's `tools/list`, with annotations and output schemas.
    Mcp,
}

impl Dialect {
    /// What a request in this dialect has under `tools`: an entry for each tool, or for Gemini one
    /// entry with all the `functionDeclarations`.
    pub fn definitions<'a>(self, tools: impl IntoIterator<Item = &'a Tool>) -> Vec<Value> {
        let each: Vec<_> = tools
            .into_iter()
            .map(|tool| tool.definition(self))
            .collect();
        match self {
            Self::Gemini if !each.is_empty() => vec![json!({"functionDeclarations": each})],
            _ => each,
        }
    }
}

impl Tool {
    /// The tool as `dialect` describes it; for Gemini, a function declaration.
    pub fn definition(&self, dialect: Dialect) -> Value {
        let mut definition = match dialect {
            Dialect::OpenAi => return openai::chat(self, true),
            Dialect::OpenAiResponses => return openai::responses(self),
            Dialect::Anthropic => anthropic::members(self),
            Dialect::Gemini => gemini::members(self),
            Dialect::Mcp => mcp::members(self),
        };
        schema::introduce(self, &mut definition);
        definition.into()
    }
}

impl Registry {
    /// The tool list for a provider's request.
    ///
    /// ```
    /// use toolwright::{Dialect, Registry, serde_json::json, tool};
    ///
    /// /// Adds one.
    /// #[tool]
    /// fn next(n: i64) -> i64 { n + 1 }
    ///
    /// let registry = Registry::new();
    /// registry.register(NEXT);
    /// let request = json!({"tools": registry.definitions(Dialect::Anthropic)});
    /// assert_eq!(request["tools"][0]["input_schema"]["required"], json!(["n"]));
    /// ```
    pub fn definitions(&self, dialect: Dialect) -> Vec<Value> {
        dialect.definitions(&self.list())
    }
}
