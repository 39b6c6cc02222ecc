//! Draws a graph as a Mermaid flowchart.

use std::fmt::Write;

use toolwright_plan::workflow::Graph;

/// An output node is rounded, and the edges into a node with `when` are dotted.
pub(super) fn flowchart(graph: &Graph) -> String {
    let mut chart = "flowchart TD\n".to_owned();
    for (index, step) in graph.steps.iter().enumerate() {
        let (open, close) = if step.is_output {
            ("([", "])")
        } else {
            ("[", "]")
        };
        let each = if step.for_each.is_some() {
            ", for each"
        } else {
            ""
        };
        let repeats = if step.repeat.is_some() {
            ", repeated"
        } else {
            ""
        };
        let (name, type_name) = (escaped(&step.name), escaped(&step.type_name));
        let _ = writeln!(
            chart,
            "    n{index}{open}\"{name}: {type_name}{each}{repeats}\"{close}"
        );
    }
    for (index, step) in graph.steps.iter().enumerate() {
        let arrow = if step.when.is_some() { "-.->" } else { "-->" };
        for before in &step.predecessors {
            let _ = writeln!(chart, "    n{before} {arrow} n{index}");
        }
    }
    chart
}

/// Mermaid's entity codes keep a name from being read as markup.
fn escaped(text: &str) -> String {
    let is_plain = |c: char| c.is_alphanumeric() || matches!(c, '_' | '-' | ' ');
    text.chars()
        .map(|c| {
            if is_plain(c) {
                c.to_string()
            } else {
                format!("#{};", u32::from(c))
            }
        })
        .collect()
}
