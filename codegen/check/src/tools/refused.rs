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
        if text("type").is_some_and(|kind| kind.eq_ignore_ascii_case("query")) {
            self.tools
                .push(format!("{name}{}", toolwright_plan::SCHEMA_SUFFIX));
        }
        self.tools.push(name);
    }

    /// Adds all that looks like a tool in the `text` of a tools file that cannot be read as one.
    pub fn add_text(&mut self, text: &str) {
        let mut owner = String::new();
        for (key, value) in pairs_in(text) {
            match key {
                // `name: string` is a parameter, and must not hide the type `String`.
                "name" if !["", "string"].contains(&value) => {
                    owner = names::pascal(value);
                    self.tools.push(value.to_owned());
                }
                "row" => self.items.push(value.to_owned()),
                "api" => self.items.push(names::api_module(value)),
                // It may be a parameter that has an enum or a struct.
                _ if !owner.is_empty() => self.items.push(names::nested(&owner, key)),
                _ => {}
            }
        }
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
        lost
    }
}

/// The words on both sides of each colon in YAML or JSON that may not parse. The second is empty if there is none.
pub(crate) fn pairs_in(text: &str) -> impl Iterator<Item = (&str, &str)> {
    const PADDING: [char; 3] = ['"', '\'', ' '];
    let ends_word = |c: char| !c.is_ascii_alphanumeric() && c != '_' && c != '-';
    text.match_indices(':').filter_map(move |(at, _)| {
        let before = text[..at].trim_end_matches(PADDING);
        let after = text[at + 1..].trim_start_matches(PADDING);
        let key = before.rsplit(ends_word).next()?;
        let value = after.split(ends_word).next()?;
        (!key.is_empty()).then_some((key, value))
    })
}
