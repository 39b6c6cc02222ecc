//! `toolwright tools list`.

use serde_json::json;
use toolwright::__private::{missing_feature, missing_function};
use toolwright::{Dialect, Registry, Tool, Toolkit};

use crate::failure::Outcome;
use crate::sources::FileSources;
use crate::{output, table};

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    sources: FileSources,

    /// Only the tools that have this tag; if repeated, any of them
    #[arg(long, value_name = "TAG")]
    tag: Vec<String>,

    /// How to print them
    #[arg(long, value_enum, default_value_t, ignore_case = true)]
    format: Format,
}

#[derive(Clone, Copy, Default, clap::ValueEnum)]
enum Format {
    /// Placeholder, name and description
    #[default]
    Table,
    /// One signature a line
    Code,
    /// With their schemas
    Json,
    /// The `tools` of OpenAI's Chat Completions
    Openai,
    /// The `tools` of OpenAI's Responses API
    OpenaiResponses,
    /// The `tools` of Anthropic's Messages API
    Anthropic,
    /// The `tools` of Gemini's generateContent
    Gemini,
    /// The `tools` of MCP's tools/list
    Mcp,
}

pub fn run(args: &Args, registry: &Registry) -> Outcome {
    args.sources.merged().load(registry)?;
    let has_tag =
        |tool: &Tool| args.tag.is_empty() || tool.tags().iter().any(|tag| args.tag.contains(tag));
    let chosen = registry.view(
        registry
            .list()
            .into_iter()
            .filter(has_tag)
            .filter(|tool| can_run(tool, registry))
            .collect::<Toolkit>(),
    );
    let tools = chosen.list();
    if tools.is_empty() && !args.tag.is_empty() {
        output::note(format_args!(
            "no tool has the tag `{}`",
            args.tag.join("` or `")
        ));
    }
    let definitions = |dialect| output::json(&chosen.definitions(dialect).into());
    match args.format {
        Format::Table => {
            let header = ["PLACEHOLDER", "NAME", "DESCRIPTION"].map(String::from);
            output::print(table::render(
                std::iter::once(header).chain(tools.iter().map(row)),
            ))
        }
        Format::Code => output::print(
            tools
                .iter()
                .map(|tool| format!("{tool}\n"))
                .collect::<String>(),
        ),
        Format::Json => output::json(&json!(tools)),
        Format::Openai => definitions(Dialect::OpenAi),
        Format::OpenaiResponses => definitions(Dialect::OpenAiResponses),
        Format::Anthropic => definitions(Dialect::Anthropic),
        Format::Gemini => definitions(Dialect::Gemini),
        Format::Mcp => definitions(Dialect::Mcp),
    }
}

/// Whether this build of the command has the features that `tool` needs. If not, it says so.
fn can_run(tool: &Tool, registry: &Registry) -> bool {
    let Some(feature) = missing_feature(tool, registry) else {
        return true;
    };
    tracing::warn!(
        "the tool `{}` is not listed: this program was built without the feature `{feature}`",
        tool.name()
    );
    false
}

fn row(tool: &Tool) -> [String; 3] {
    let summary = tool.description().split("\n\n").next().unwrap_or_default();
    let remark = if missing_function(tool).is_some() {
        " (native: not in this program)"
    } else {
        ""
    };
    [
        tool.placeholder(),
        tool.name().to_owned(),
        format!("{summary}{remark}"),
    ]
}
