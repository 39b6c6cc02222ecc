//! The floors of the two large crates: a folder uses only those below it.

mod paths;

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use syn::Item;
use toolwright_tests::folder::Folder;
use toolwright_tests::scratch::repository;

use self::paths::{files_of, imports, own_paths, parse};

/// The runtime's floors, from the top down.
const RUNTIME: &str = "private serve load flow interop source client core trace value error";
/// The checker's floors, from the top down.
const CHECKER: &str = "editor check workflow tools openapi engine sql resources types input report";

/// The floor of each item that lib.rs gives a second path, so that the path does not hide where it lives.
fn homes(source: &Path, floors: &[&str]) -> BTreeMap<String, String> {
    let mut homes = BTreeMap::from([("__private".to_owned(), "private".to_owned())]);
    for item in parse(&source.join("lib.rs")).items {
        let Item::Use(item) = item else { continue };
        for (path, name) in imports(&item.tree, &[]) {
            let home = path.iter().find(|segment| *segment != "crate").unwrap();
            if !floors.contains(&name.as_str()) {
                homes.insert(name, home.replace("__", ""));
            }
        }
    }
    homes
}

/// What breaks the `floors` of the crate in `source`: each entry that is no floor, and each use of a higher one.
fn faults(source: &Path, floors: &str) -> Vec<String> {
    let floors: Vec<_> = floors.split(' ').collect();
    let homes = homes(source, &floors);
    let mut faults = BTreeSet::new();
    for entry in std::fs::read_dir(source).unwrap() {
        let path = entry.unwrap().path();
        let name = path.file_stem().unwrap().to_str().unwrap();
        if name != "lib" && !floors.contains(&name) {
            faults.insert(format!("{name} is no floor"));
        }
    }
    for (height, floor) in floors.iter().enumerate() {
        let files = files_of(&source.join(floor));
        assert!(!files.is_empty(), "there is no floor `{floor}`");
        for file in files {
            let shown = file.strip_prefix(source).unwrap().display();
            for path in own_paths(source, &file) {
                let Some(first) = path.first() else {
                    faults.insert(format!("{shown} -> the whole crate"));
                    continue;
                };
                let home = homes.get(first).unwrap_or(first);
                if floors[..height].contains(&home.as_str()) {
                    faults.insert(format!("{shown} -> {home}"));
                }
            }
        }
    }
    faults.into_iter().collect()
}

#[test]
fn the_runtime_s_floors_hold() {
    // These are written as generated code is, for the built-in nodes and the standard result types.
    let as_generated = [
        "flow/workflow/typed/output.rs -> private",
        "flow/workflow/typed/placeholders.rs -> private",
    ];
    assert_eq!(
        faults(&repository().join("runtime/src"), RUNTIME),
        as_generated
    );
}

#[test]
fn the_checker_s_floors_hold() {
    assert_eq!(
        faults(&repository().join("codegen/check/src"), CHECKER),
        [""; 0]
    );
}

#[test]
fn every_way_to_reach_a_higher_floor_is_found() {
    let folder = Folder::with(&[
        ("src/lib.rs", "pub use high::{Item, Other as Renamed};"),
        ("src/high.rs", "use crate::low::Allowed;"),
        ("src/loose.rs", ""),
        ("src/low/mod.rs", "use super::high;"),
        (
            "src/low/allowed.rs",
            "pub(crate) use super::high; mod tests { use super::super::*; }",
        ),
        ("src/low/exported.rs", "use crate::{low, Item};"),
        ("src/low/glob.rs", "use crate::*;"),
        (
            "src/low/in_macro.rs",
            "fn f() { vec![(a, crate::high::f())]; }",
        ),
        ("src/low/in_type.rs", "fn f(_: Vec<crate::high::Item>) {}"),
        (
            "src/low/relative.rs",
            "mod tests { use super::super::super::high; }",
        ),
        ("src/low/renamed.rs", "use crate::Renamed;"),
    ]);
    let expected = [
        "loose is no floor",
        "low/exported.rs -> high",
        "low/glob.rs -> the whole crate",
        "low/in_macro.rs -> high",
        "low/in_type.rs -> high",
        "low/mod.rs -> high",
        "low/relative.rs -> high",
        "low/renamed.rs -> high",
    ];
    assert_eq!(faults(&folder.path("src"), "high low"), expected);
}

#[test]
fn the_command_leaves_all_asking_of_a_server_to_the_checker() {
    let source = repository().join("runtime/cli/src");
    let has_none_of = |paths: &[&str], words: &[&str]| {
        for path in paths {
            let files = files_of(&source.join(path));
            assert!(!files.is_empty(), "there is no `{path}`");
            for file in files {
                let text = std::fs::read_to_string(&file).unwrap();
                for word in words {
                    assert!(!text.contains(word), "{} has `{word}`", file.display());
                }
            }
        }
    };
    // Only the links hold a driver's connection, or know which kind of server they have.
    let askers = ["lock", "scratch", "tools/schema", "init/tables"];
    let of_one_server = [
        "sqlx::",
        "engine::postgres",
        "engine::mysql",
        "Driver::Postgres",
        "Driver::Mysql",
    ];
    has_none_of(&askers, &of_one_server);
    // `init` writes statements into tools.yaml and samples SQLite files, but the rest has no SQL.
    let sql = ["SELECT ", "CREATE ", "DROP ", "EXPLAIN ", "ROLLBACK"];
    has_none_of(&["links", "lock", "scratch", "tools/schema"], &sql);
    has_none_of(&["init"], &["sqlx::", "information_schema", "pg_class"]);
}

#[test]
fn the_core_has_no_switch_for_a_source_a_workflow_or_a_server() {
    for file in files_of(&repository().join("runtime/src/core")) {
        let text = std::fs::read_to_string(&file)
            .unwrap()
            .replace("feature = \"conditions\"", "")
            .replace("feature = \"rate-limits\"", "");
        assert!(
            !text.contains("feature = ") && !text.contains("Action::"),
            "{}",
            file.display()
        );
    }
}

#[test]
fn the_mcp_dispatcher_knows_no_transport() {
    let files = files_of(&repository().join("runtime/src/serve/mcp/dispatch"));
    assert!(!files.is_empty());
    for file in files {
        let text = std::fs::read_to_string(&file).unwrap();
        for path in [
            "transport::",
            "serve::server",
            "axum",
            "hyper",
            "http::",
            "::io",
        ] {
            assert!(!text.contains(path), "{} uses `{path}`", file.display());
        }
    }
}
