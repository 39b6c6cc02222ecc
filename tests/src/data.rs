//! Other people's data, which is kept beside the repository and not in it.

use std::path::PathBuf;

use crate::scratch::repository;

/// The path of a file or folder under `../shared`.
///
/// A test that calls this names the folder in its reason, as in
/// `#[ignore = "needs ../shared/data/chinook"]`, so that `tests/services/skipped` finds it.
#[track_caller]
pub fn shared(path: &str) -> PathBuf {
    let found = repository().join("../shared").join(path);
    assert!(
        found.exists(),
        "../shared/{path} is missing; `tests/services/skipped` tells where it comes from"
    );
    found
}
