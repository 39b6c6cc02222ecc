//! The tools that did not pass, and the Rust names that they would have had.
//!
//! A program still uses those names. The build declares them, so that no use is a further error.

use std::collections::BTreeSet;

use toolwright_plan::{Bundle, names};

use super::{Scope, written};
use crate::input::tree::Node;

/// What follows a tool's name in the names of its types.
const ENDINGS: [&str; 7] = [
    "",
    "Call",
    "Node",
    "Row",
    "Output",
    "ErrorCode",
    "ErrorBody",
];

/// What can be told of the tools that have mistakes. It may hold too much, but never hides a sound tool.
#[derive(Default)]
pub(crate) struct Refused {
    /// Their names.
    pub tools: Vec<String>,
    /// Their types and modules, apart from those that follow from a tool's name alone.
    items: Vec<String>,
}

impl Refused {
    /// Adds the tool of this entry of tools.yaml.
    pub fn add_entry(&mut self, entry: &Node, scope: &Scope) {
        let text = |key: &str| written(entry, key)?.as_text().map(|text| text.to_string());
        let keys = |key: &str| {
            written(entry, key)
                .and_then(Node::as_map)
                .unwrap_or_default()
        };
        let Some(name) = text("name") else { return };
        let owner = names::pascal(&name);
        let row = text("row").unwrap_or_else(|| format!("{owner}Row"));
        for param in keys("params") {
            self.items.push(names::nested(&owner, &param.key));
        }
        for column in keys("columns") {
            self.items.push(names::nested(&row, &column.key));
        }
        self.items.push(row);
        self.items
            .extend(text("api").map(|api| names::api_module(&api)));
        if let Some(datasource) = text("datasource")
            && let Some(Some(datasource)) = scope.resources.datasources.get(&datasource)
        {
            // A bare name under `types` is that of a generated enum.
            for (_, rust_type) in &datasource.types {
                self.items.push(rust_type.trim().to_owned());
            }
        }
        self.tools.push(name);
    }

    /// Adds all that looks like a tool in the `text` of a tools file that cannot be read as one.
    pub fn add_text(&mut self, text: &str) {
        self.tools.extend(values_in(text, "name"));
        self.items.extend(values_in(text, "row"));
        self.items
            .extend(values_in(text, "api").map(|api| names::api_module(&api)));
    }

    /// Their Rust names, without those that the `sound` tools have.
    pub fn lost_names(self, sound: &Bundle) -> BTreeSet<String> {
        if self.tools.is_empty() {
            return BTreeSet::new();
        }
        let mut lost = BTreeSet::from_iter(self.items);
        for tool in &self.tools {
            lost.insert(names::placeholder(tool));
            let owner = names::pascal(tool);
            lost.extend(ENDINGS.map(|end| format!("{owner}{end}")));
        }
        for tool in &sound.tools {
            lost.remove(&names::placeholder(&tool.signature.name));
            for end in ENDINGS {
                lost.remove(&(tool.struct_name() + end));
            }
            for generated in tool.generated_types() {
                lost.remove(&generated.name);
            }
        }
        for (path, definition) in &sound.resources.definitions.0 {
            let (module, name) = path.split_once("::").unwrap_or_default();
            lost.remove(module);
            if definition.is_of_tool {
                lost.remove(name);
            }
        }
        // A parameter `name: string` looks like a tool, and must not hide the standard type.
        lost.remove("String");
        lost
    }
}

/// The word after each `key:` in YAML or JSON that may not parse.
pub(crate) fn values_in(text: &str, key: &str) -> impl Iterator<Item = String> {
    let is_in_word = |c: char| c.is_ascii_alphanumeric() || c == '_' || c == '-';
    text.match_indices(key).filter_map(move |(at, key)| {
        if text[..at].ends_with(is_in_word) {
            return None;
        }
        let after_key = text[at + key.len()..].trim_start_matches(['"', '\'', ' ']);
        let value = after_key
            .strip_prefix(':')?
            .trim_start_matches(['"', '\'', ' ']);
        let word = value.split(|c| !is_in_word(c)).next()?;
        (!word.is_empty()).then(|| word.to_owned())
    })
}
