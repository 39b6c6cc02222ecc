//! Tells a file of ours from another program's, where no project names it.

use std::path::Path;
use std::sync::Arc;

use crate::input::Format;
use crate::input::files::CONFIG_BYTES;
use crate::input::tree::{Key, Node, mend};
use crate::report::suggest::nearest;
use crate::{Source, resources, tools, workflow};

/// What a file's text suggests.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Guess {
    /// It has what only this format has.
    Certain(Format),
    /// It has nothing that speaks against this format, as a file that is just begun.
    Possible(Format),
}

/// `None` if the file is another program's. Many have a tools.yaml, a resources.yaml, or a list of `nodes`.
pub fn guess_format(source: &Arc<Source>) -> Option<Guess> {
    let stem = Path::new(source.name()).file_stem()?.to_str()?;
    let by_name = match stem {
        "tools" => Some(Format::Tools),
        "resources" => Some(Format::Resources),
        _ => None,
    };
    // The check reports the size of such a file, and this need not read it.
    if source.text().len() as u64 > CONFIG_BYTES {
        return by_name.map(Guess::Possible);
    }
    // Most files are ruled out without parsing them.
    let may_be_ours = stem.contains("resources")
        || ["tools", "nodes"]
            .iter()
            .any(|key| source.text().contains(key));
    if by_name.is_none() && !may_be_ours {
        return None;
    }
    let root = mend(source, None)?;
    let listed = root.get("tools").unwrap_or(&root);
    let has_tool = items(listed).iter().any(|item| {
        let kind = item.get("type").and_then(Node::as_text);
        kind.is_some_and(|kind| tools::TYPE_NAMES.contains(&&*kind.to_lowercase()))
            && item.get("name").is_some()
    });
    let is_mapping = |key: &str| root.get(key).is_some_and(|value| value.as_map().is_some());

    if has_tool && (by_name.is_some() || has_only(&root, tools::FILE)) {
        Some(Guess::Certain(Format::Tools))
    } else if has_only(&root, workflow::FILE)
        && let Some(nodes) = root.get("nodes")
    {
        let is_node = |node: &Node| node.get("name").is_some() && node.get("type").is_some();
        items(nodes)
            .iter()
            .any(is_node)
            .then_some(Guess::Certain(Format::Workflow))
    } else if has_only(&root, resources::FILE)
        && resources::FILE.iter().any(|key| is_mapping(key.name))
    {
        stem.contains("resources")
            .then_some(Guess::Certain(Format::Resources))
    } else if by_name == Some(Format::Tools) && has_only(&root, tools::FILE) && !is_mapping("tools")
    {
        let guess = if root.get("flows").is_some() {
            Guess::Certain
        } else {
            Guess::Possible
        };
        Some(guess(Format::Tools))
    } else if by_name == Some(Format::Resources) && has_only(&root, resources::FILE) {
        Some(Guess::Possible(Format::Resources))
    } else {
        None
    }
}

fn items(node: &Node) -> &[Node] {
    node.as_list().unwrap_or_default()
}

/// Whether `root` has no key but these and their misspellings. A file that is empty, or is one word, has none.
fn has_only(root: &Node, keys: &[Key]) -> bool {
    let is_known = |name: &str| {
        name.starts_with("x-") || nearest(name, keys.iter().map(|key| key.name)).is_some()
    };
    root.as_list().is_none()
        && root
            .as_map()
            .unwrap_or_default()
            .iter()
            .all(|entry| is_known(&entry.key))
}
