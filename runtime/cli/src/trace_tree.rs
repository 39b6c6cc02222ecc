//! A run's trace as a tree, for a terminal.

use serde_json::Value;
use termtree::Tree;

/// How much of a value a line shows.
const SHOWN_CHARACTERS: usize = 160;

/// Draws the entries of a trace.
pub fn render(trace: &[Value]) -> String {
    Tree::new("run".to_owned())
        .with_leaves(nodes(trace))
        .to_string()
}

/// A tree for each node. The items of a `for_each` go under their node.
fn nodes(trace: &[Value]) -> Vec<Tree<String>> {
    let mut trees = Vec::new();
    for entries in trace.chunk_by(|a, b| a["node"] == b["node"]) {
        let first = &entries[0];
        let name = format!("{} ({})", shown(&first["node"]), shown(&first["type"]));
        if first.get("item").is_none() {
            trees.push(task(&name, first));
            continue;
        }
        let items = entries
            .iter()
            .map(|entry| task(&format!("item {}", entry["item"]), entry));
        trees.push(Tree::new(name).with_leaves(items));
    }
    trees
}

fn task(name: &str, entry: &Value) -> Tree<String> {
    let mut title = format!("{name}: {}", shown(&entry["status"]).replace('_', " "));
    if let Some(attempts @ 1..) = entry["attempts"].as_u64() {
        let attempts = crate::output::counted(attempts as usize, "attempt");
        title += &format!(", {attempts}, {} ms", entry["duration_ms"]);
    }
    let mut tree = Tree::new(title);
    for key in ["inputs", "depends_on", "result", "error"] {
        if let Some(value) = entry.get(key) {
            tree.push(format!("{}: {}", key.replace('_', " "), shown(value)));
        }
    }
    let inner = entry["nodes"].as_array().map_or(&[][..], Vec::as_slice);
    tree.extend(nodes(inner));
    tree
}

/// The start of a value on one line. It may be anyone's text, so it cannot steer the terminal.
fn shown(value: &Value) -> String {
    let text = value
        .as_str()
        .map_or_else(|| value.to_string(), str::to_owned);
    let mut characters = text.chars().map(|c| if c.is_control() { ' ' } else { c });
    let start: String = characters.by_ref().take(SHOWN_CHARACTERS).collect();
    let more = if characters.next().is_some() {
        ".."
    } else {
        ""
    };
    format!("{start}{more}")
}
