//! What the agents tell their models.

use crate::flow::workflow::{format_guide, node_types_as_text};
use crate::{Registry, Tool};

pub(super) const SEARCH: &str = "There are more tools than are listed. Find them with `tool_search`, and call one with \
    `tool_call`. Each is also a node type of its name, whose outputs `flow_list_nodes` gives under `names`, if you have that tool.";

/// `reach` is what workflows can call. It is listed again because tool definitions do not describe results.
pub(super) fn react(reach: &Registry, flow_only: &[Tool]) -> String {
    let mut text = format!(
        "Answer with the help of the tools. Call them directly for simple things. For several dependent calls, \
         or one for each item of a list, give `flow_run` a workflow.\n\n{}\n{}",
        format_guide(),
        node_types(reach),
    );
    if !flow_only.is_empty() {
        let names: Vec<_> = flow_only.iter().map(Tool::name).collect();
        text += &format!(
            "\n\nThese work only as nodes of a workflow: {}.",
            names.join(", ")
        );
    }
    text
}

pub(super) fn fot(reach: &Registry) -> String {
    format!(
        "Write one workflow that answers the user. Reply with the document alone, in a ```yaml block. You will \
         not see its results, so end it with an `Answer` node that puts them into words for the user. Write the \
         values that it needs into the document; the only input that it can declare is `query: string`, the \
         user's message.\n\n{}\n{}",
        format_guide(),
        node_types(reach),
    )
}

pub(super) fn repair(faults: &str) -> String {
    format!(
        "Nothing was run, since the workflow has mistakes. Reply with the whole document, mended.\n\n{faults}"
    )
}

fn node_types(reach: &Registry) -> String {
    let models = match reach.model_names() {
        none if none.is_empty() => "There is no model for `ChatLLM`, so do not use it.".to_owned(),
        names => format!("The models for `ChatLLM`: {}.", names.join(", ")),
    };
    format!("The node types:\n{}\n\n{models}", node_types_as_text(reach))
}
