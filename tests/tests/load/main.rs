//! Tools that are checked while the program runs: `Toolkit::load`, and the source builders.

mod files;
mod sources;

use std::path::PathBuf;

/// A file of the stored formats' first version.
fn format_file(name: &str) -> PathBuf {
    toolwright_tests::scratch::repository()
        .join("tests/formats")
        .join(name)
}
