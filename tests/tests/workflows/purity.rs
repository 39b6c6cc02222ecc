//! Outside its executor, the engine only computes.

use std::path::Path;

use toolwright_tests::scratch::repository;

/// The beginnings of names that would bring in an effect, or an order that differs from one process to the next.
const FORBIDDEN: &str = "async await tokio futures Future Poll Waker thread Instant SystemTime fastrand random \
    Mutex RwLock atomic Atomic HashMap HashSet executor ToolContext NodeContext Registry Program Runner toolwright_check";

/// Each forbidden name in the code under `path`, as `file: name`.
fn effects_in(path: &Path) -> Vec<String> {
    if path.is_dir() {
        let entries = std::fs::read_dir(path).unwrap();
        return entries
            .flat_map(|entry| effects_in(&entry.unwrap().path()))
            .collect();
    }
    let mut found = Vec::new();
    for line in std::fs::read_to_string(path).unwrap().lines() {
        if line.trim_start().starts_with("//") {
            continue;
        }
        for name in line.split(|c: char| !c.is_alphanumeric() && c != '_') {
            let mut forbidden = FORBIDDEN.split_whitespace();
            if forbidden.any(|start| name.starts_with(start)) {
                found.push(format!("{}: {name}", path.display()));
            }
        }
    }
    found
}

#[test]
fn the_scheduler_has_no_future_clock_randomness_lock_or_tool() {
    let engine = repository().join("runtime/src/flow/workflow/engine");
    for part in ["scheduler", "expressions", "budget.rs"] {
        assert_eq!(effects_in(&engine.join(part)), [""; 0]);
    }
    assert!(!effects_in(&engine.join("executor")).is_empty());
}
