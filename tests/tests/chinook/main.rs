//! Real inputs, in crates outside the workspace.

mod analyst;
mod oracle;
mod origin;

use std::path::PathBuf;

fn shared(path: &str) -> PathBuf {
    toolwright_tests::scratch::repository()
        .join("../shared")
        .join(path)
}
