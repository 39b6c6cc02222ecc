//! The text by which a server tells a model how to use it.

use super::served_tools::has_durable;
use crate::serve::mcp::Server;
use crate::{Registry, Tool};

/// A widely used client cuts the instructions off after this many UTF-16 code units.
const MOST_CHARACTERS: usize = 2048;
/// Room for the line that counts the tools which did not fit.
const LAST_LINE: usize = "\nand 1000000 more".len();

const ABOUT_FLOWS: &str = "When calls depend on each other, or one is needed for each item of a list, write a \
    workflow and pass it to `flow_run` as `source`. First call `flow_list_nodes`: alone it gives the guide to \
    writing one, and with `names` the inputs and results of those tools. `flow_compile` checks a workflow without running it.";
const ABOUT_RUNS: &str = "A tool that gives an `id` and a `state` has started a run, which may take days. Do not start it \
    again: `flow_status` tells how it stands, and `flow_approve` gives your user's answer to what it asks.";
const ABOUT_SEARCH: &str = "This server has more tools than it lists. Find one with `tool_search`, and call it \
    with `tool_call`. Give `names` to `flow_list_tools`, since its whole list is long.";

/// The text of the tools files, the application's, then ours, and then a line for as many of the registry's tools as fit.
pub(super) fn instructions(server: &Server, registry: &Registry) -> String {
    let of_files = registry.instructions();
    let mut paragraphs: Vec<_> = of_files.iter().map(String::as_str).collect();
    paragraphs.extend(server.instructions.as_deref());
    if server.search {
        paragraphs.push(ABOUT_SEARCH);
    }
    if server.flows {
        paragraphs.push(ABOUT_FLOWS);
    }
    if has_durable(registry) {
        paragraphs.push(ABOUT_RUNS);
    }
    let mut text = paragraphs.join("\n\n");
    if !server.search {
        append_tools(&mut text, &registry.list());
    }
    text.trim_start().to_owned()
}

fn append_tools(text: &mut String, tools: &[Tool]) {
    // Every caller gets the same text, so it names no tool that needs a scope.
    let public: Vec<_> = tools
        .iter()
        .filter(|tool| tool.scopes().is_empty())
        .collect();
    let mut room = MOST_CHARACTERS.saturating_sub(characters(text) + LAST_LINE);
    for (shown, tool) in public.iter().enumerate() {
        let title = if shown == 0 { "\n\nThe tools:" } else { "" };
        let line = format!("{title}\n- {}", summary(tool));
        if characters(&line) > room {
            if shown > 0 {
                text.push_str(&format!("\nand {} more", public.len() - shown));
            }
            return;
        }
        room -= characters(&line);
        text.push_str(&line);
    }
}

/// Such as `add(a, b): Adds two numbers.`
fn summary(tool: &Tool) -> String {
    let fields = tool.0.signature.visible();
    let params: Vec<_> = fields.map(|field| field.name.as_str()).collect();
    let signature = format!("{}({})", tool.name(), params.join(", "));
    match tool.description().lines().next() {
        Some(first_line) => format!("{signature}: {first_line}"),
        None => signature,
    }
}

fn characters(text: &str) -> usize {
    text.encode_utf16().count()
}
