//! The list of the program's `#[tool]` functions, by module.

use toolwright_plan::Native;

use crate::{Tool, Toolkit};

/// Where a `#[tool]` function is.
#[allow(missing_docs)]
pub struct Entry {
    pub module: &'static str,
    pub function: &'static str,
    pub line: u32,
    pub is_node: bool,
    pub declared: fn() -> &'static Tool,
}

inventory::collect!(Entry);

/// The tools in and under the module that `path` names, as seen from the module `here`.
pub fn tools_in(here: &str, path: &[&str]) -> Toolkit {
    let mut module: Vec<_> = here.split("::").collect();
    for segment in path {
        match *segment {
            "crate" => module.truncate(1),
            "super" => drop(module.pop()),
            "self" => {}
            name => module.push(name),
        }
    }
    // A path that is no child of this module starts with another crate's name.
    let mut entries = Some(under(&module))
        .filter(|found| !found.is_empty())
        .unwrap_or_else(|| under(path));
    if entries.is_empty() {
        tracing::warn!("the module `{}` has no #[tool] function", path.join("::"));
    }
    entries.sort_by_key(|entry| (entry.module, entry.line, entry.function));
    entries
        .iter()
        .map(|entry| (entry.declared)().clone())
        .collect()
}

fn under(module: &[&str]) -> Vec<&'static Entry> {
    let module: Vec<_> = module.iter().map(|segment| plain(segment)).collect();
    inventory::iter::<Entry>()
        .filter(|entry| !entry.is_node && segments(entry).starts_with(&module))
        .collect()
}

/// The `#[tool]` that a `native` entry of a loaded file names.
pub(crate) fn find(native: &Native) -> Option<&'static Tool> {
    let (package, inner) = native.module.split_first()?;
    let is_named = |entry: &&Entry| {
        let path = segments(entry);
        let in_package =
            (package == "crate" || path[0] == package.replace('-', "_")) && path[1..] == *inner;
        plain(entry.function) == native.function && (in_package || path[1..] == native.module)
    };
    inventory::iter::<Entry>()
        .find(is_named)
        .map(|entry| (entry.declared)())
}

fn segments(entry: &Entry) -> Vec<&'static str> {
    entry.module.split("::").map(plain).collect()
}

fn plain(identifier: &str) -> &str {
    identifier.trim_start_matches("r#")
}
