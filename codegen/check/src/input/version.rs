//! The `version` key of every stored format.

use super::tree::{Key, Node, Shape};
use crate::{Diagnostic, Report};

/// The key, for a file's table.
pub const KEY: Key = Key::optional(
    "version",
    Shape::Either(&[Shape::Keyword(&["1", "1.0"]), Shape::Count(1, 1)]),
    "The version of the file's format.",
);

/// Whether the document is in a version that can be read. Ask first: another version has other keys.
pub fn is_supported(root: &Node, report: &mut Report) -> bool {
    let Some(node) = root.get("version").filter(|node| !node.is_null()) else {
        return true;
    };
    let fault = match node.as_number().and_then(|number| number.as_f64()) {
        Some(1.0) => return true,
        Some(version) if version > 1.0 => Diagnostic::error(format!(
            "this file has version {version}, and this toolwright reads only version 1"
        ))
        .help("upgrade toolwright"),
        _ => Diagnostic::error("unknown version").help("write `version: \"1\"`"),
    };
    report.push(fault.at(&node.span));
    false
}
