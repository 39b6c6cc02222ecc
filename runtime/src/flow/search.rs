//! Two tools that stand for any number of others: one finds them by words, and one calls them.

use std::sync::Arc;

use serde_json::{Value, json};
use toolwright_plan::{Field, Kind, Signature, Type};

use crate::core::call::{self, Via};
use crate::source::word_index::WordIndex;
use crate::{Registry, Tool, ToolContext, Toolkit};

/// The name of the tool that calls the others.
const CALL: &str = "tool_call";

/// The tools of a registry by their words.
struct Index {
    tools: Vec<Tool>,
    words: WordIndex,
}

impl Index {
    fn new(tools: Vec<Tool>) -> Self {
        let mut words = WordIndex::default();
        for tool in &tools {
            let tags = tool.tags().iter().map(String::as_str);
            let params = tool.0.signature.visible().map(|field| field.name.as_str());
            words.add(tool.name(), tags.chain(params).chain([tool.description()]));
        }
        Self { tools, words }
    }

    /// The tools that the caller may see and that have a word of `query`, the best first.
    fn search(&self, query: &str, cx: &ToolContext) -> Vec<&Tool> {
        let ranked = self.words.rank(query).into_iter();
        let mut found: Vec<_> = ranked.map(|index| &self.tools[index]).collect();
        found.retain(|tool| tool.is_open_to(cx));
        found.sort_by_key(|tool| tool.name() != query);
        found
    }
}

/// The tool whose result a call of `tool` gives: for `tool_call`, the one of `registry` that `arguments` names.
pub(crate) fn answering_tool(tool: &Tool, arguments: &Value, registry: &Registry) -> Option<Tool> {
    if tool.name() != CALL || !tool.0.only_calls_others {
        return None;
    }
    registry.get(arguments["name"].as_str()?)
}

fn described(name: &str, kind: Kind, description: &str) -> Field {
    Field::new(name, Type::from(kind).described(description))
}

/// `tool_search` and `tool_call`, over the tools that `registry` has now.
pub(crate) fn search_tools(registry: &Registry) -> Toolkit {
    let reach = registry.narrowed(registry.list());
    Toolkit::from_iter([search(Arc::new(Index::new(reach.list()))), call(reach)])
}

fn search(index: Arc<Index>) -> Tool {
    let description =
        "Finds tools by the words of their names, parameters and descriptions. Call one with `tool_call`."
            .into();
    let signature = Signature {
        name: "tool_search".into(),
        description,
        read_only: true,
        ..Signature::default()
    };
    let mut limit = described("limit", Kind::I64, "The most tools to give.").optional();
    (limit.default, limit.ty.minimum, limit.ty.maximum) =
        (Some(8.into()), Some(1.into()), Some(50.into()));
    let input = Kind::Object(vec![
        described("query", Kind::String, "Words for what you want to do."),
        limit,
    ]);
    let output = Kind::Object(vec![Field::new("tools", Kind::array(Kind::any_object()))]);
    Tool::dynamic(
        signature,
        input.into(),
        Some(output.into()),
        move |arguments, cx| {
            let found = index
                .search(arguments["query"].as_str().unwrap_or_default(), cx)
                .into_iter();
            let found = found.take(arguments["limit"].as_u64().unwrap_or_default() as usize).map(|tool| {
            let (name, description, read_only) = (tool.name(), tool.description(), tool.is_read_only());
            json!({"name": name, "description": description, "read_only": read_only, "input_schema": tool.input_schema()})
        });
            Box::pin(std::future::ready(Ok(
                json!({"tools": found.collect::<Value>()}),
            )))
        },
    )
}

fn call(reach: Registry) -> Tool {
    let description = "Calls a tool that `tool_search` has found.".into();
    let read_only = reach.list().iter().all(Tool::is_read_only);
    let signature = Signature {
        name: CALL.into(),
        description,
        read_only,
        ..Signature::default()
    };
    let about = "As its `input_schema` has them.";
    let mut arguments = described("arguments", Kind::any_object(), about).optional();
    // The name may be misspelt, so it cannot tell which of them are secret. The inner call's own record has the others.
    arguments.ty.is_sensitive = reach.list().iter().any(Tool::takes_secrets);
    let inputs = vec![
        described("name", Kind::String, "The tool's name."),
        arguments,
    ];
    Tool::relay(signature, inputs, None, move |mut given, cx| {
        let found = reach.find(given.tree["name"].as_str().unwrap_or_default(), cx);
        Box::pin(
            async move { call::exactly(&found?, given.take("arguments"), cx, Via::Name).await },
        )
    })
}
