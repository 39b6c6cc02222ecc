//! Two tools that stand for any number of others: one finds them by words, and one calls them.

use std::collections::HashMap;
use std::sync::Arc;

use serde_json::{Value, json};
use toolwright_plan::{Field, Kind, Signature, Type, names};

use crate::core::call::{self, Via};
use crate::{Registry, Tool, ToolContext, Toolkit};

/// BM25's usual constants: how soon repeats of a word stop counting, and how much a long text is held against it.
const SATURATION: f64 = 1.2;
const LENGTH_WEIGHT: f64 = 0.75;
/// How many times a word of a tool's name counts.
const NAME_WEIGHT: usize = 3;

/// The tools of a registry by their words.
pub(crate) struct Index {
    tools: Vec<Tool>,
    lengths: Vec<f64>,
    /// For each word, the tools that have it and how often.
    postings: HashMap<String, HashMap<usize, f64>>,
}

/// The words of `text` in lower case, without the commonest English endings.
fn stems(text: &str) -> impl Iterator<Item = String> {
    names::words(text).into_iter().flat_map(|word| {
        // Chinese and Japanese have no spaces, so each character stands for a word.
        if word.chars().any(|c| c >= '\u{2e80}') {
            return word.chars().map(String::from).collect();
        }
        let mut word = word.to_lowercase();
        for (ending, rest) in [
            ("ies", "y"),
            ("ss", "ß"),
            ("s", ""),
            ("ing", ""),
            ("ed", ""),
            ("e", ""),
        ] {
            if let Some(stem) = word.strip_suffix(ending).filter(|stem| stem.len() >= 3) {
                word = format!("{stem}{rest}");
            }
        }
        vec![word]
    })
}

impl Index {
    pub(crate) fn new(tools: Vec<Tool>) -> Self {
        let (mut lengths, mut postings) = (Vec::new(), HashMap::<_, HashMap<_, _>>::new());
        for (index, tool) in tools.iter().enumerate() {
            let texts = [tool.name(); NAME_WEIGHT]
                .into_iter()
                .chain([tool.description()]);
            let words: Vec<_> = texts
                .chain(tool.tags().iter().map(String::as_str))
                .flat_map(stems)
                .collect();
            lengths.push(words.len() as f64);
            for word in words {
                *postings.entry(word).or_default().entry(index).or_default() += 1.0;
            }
        }
        Self {
            tools,
            lengths,
            postings,
        }
    }

    /// The tools that the caller may see and that have a word of `query`, the best first.
    pub(crate) fn search(&self, query: &str, cx: &ToolContext) -> Vec<&Tool> {
        let count = self.tools.len() as f64;
        let usual_length = self.lengths.iter().sum::<f64>() / count;
        let mut scores = vec![0.0; self.tools.len()];
        for having in stems(query)
            .take(100)
            .filter_map(|word| self.postings.get(&word))
        {
            let rarity =
                (1.0 + (count - having.len() as f64 + 0.5) / (having.len() as f64 + 0.5)).ln();
            for (&index, times) in having {
                let length =
                    1.0 - LENGTH_WEIGHT + LENGTH_WEIGHT * self.lengths[index] / usual_length;
                scores[index] += rarity * times / (times + SATURATION * length);
            }
        }
        let scored = self
            .tools
            .iter()
            .zip(scores)
            .filter(|(tool, score)| *score > 0.0 && tool.is_open_to(cx));
        let mut found: Vec<_> = scored
            .map(|(tool, score)| {
                (
                    tool,
                    if tool.name() == query {
                        f64::MAX
                    } else {
                        score
                    },
                )
            })
            .collect();
        found.sort_by(|(_, a), (_, b)| b.total_cmp(a));
        found.into_iter().map(|(tool, _)| tool).collect()
    }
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
        "Finds tools by the words of their names and descriptions. Call one with `tool_call`."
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
        name: "tool_call".into(),
        description,
        read_only,
        ..Signature::default()
    };
    let inputs = vec![
        described("name", Kind::String, "The tool's name."),
        described(
            "arguments",
            Kind::any_object(),
            "As its `input_schema` has them.",
        )
        .optional(),
    ];
    Tool::relay(signature, inputs, None, move |mut given, cx| {
        let found = reach.find(given.tree["name"].as_str().unwrap_or_default(), cx);
        Box::pin(
            async move { call::exactly(&found?, given.take("arguments"), cx, Via::Name).await },
        )
    })
}
