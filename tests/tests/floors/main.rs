//! The floors of the two large crates: a folder uses only those below it.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use syn::visit_mut::VisitMut;
use syn::{Item, UseTree};
use toolwright_tests::scratch::repository;

/// From the top down.
const RUNTIME: &str = "private serve load flow interop source client core trace value error";
const CHECKER: &str = "check workflow tools openapi engine sql resources types input report";

fn files_under(path: &Path) -> Vec<PathBuf> {
    match std::fs::read_dir(path) {
        Ok(entries) => entries
            .flat_map(|entry| files_under(&entry.unwrap().path()))
            .collect(),
        Err(_) => [path.with_extension("rs")]
            .into_iter()
            .filter(|file| file.exists())
            .collect(),
    }
}

fn parse(file: &Path) -> syn::File {
    syn::parse_file(&std::fs::read_to_string(file).unwrap()).unwrap()
}

/// Each path that a `use` brings in, with the name that it gives it last.
fn paths_of(tree: &UseTree, prefix: Vec<String>) -> Vec<Vec<String>> {
    let with = |name: &syn::Ident| [prefix.clone(), vec![name.to_string()]].concat();
    match tree {
        UseTree::Path(path) => paths_of(&path.tree, with(&path.ident)),
        UseTree::Name(name) if name.ident != "self" => vec![with(&name.ident)],
        UseTree::Rename(rename) => {
            vec![[with(&rename.ident), vec![rename.rename.to_string()]].concat()]
        }
        UseTree::Group(group) => group
            .items
            .iter()
            .flat_map(|item| paths_of(item, prefix.clone()))
            .collect(),
        UseTree::Name(_) | UseTree::Glob(_) => vec![prefix],
    }
}

/// The names that follow `crate::` in a file.
#[derive(Default)]
struct Used(Vec<String>);

impl VisitMut for Used {
    fn visit_item_use_mut(&mut self, item: &mut syn::ItemUse) {
        let own = paths_of(&item.tree, Vec::new())
            .into_iter()
            .filter(|path| path[0] == "crate");
        self.0.extend(own.map(|path| path[1].clone()));
    }

    fn visit_path_mut(&mut self, path: &mut syn::Path) {
        if path.segments.len() > 1 && path.segments[0].ident == "crate" {
            self.0.push(path.segments[1].ident.to_string());
        }
        syn::visit_mut::visit_path_mut(self, path);
    }
}

/// Each use of a higher floor, as `file -> floor`.
fn reaches_up(source: &str, floors: &str) -> Vec<String> {
    let (source, floors) = (
        repository().join(source),
        floors.split(' ').collect::<Vec<_>>(),
    );
    // lib.rs gives items a second path, which must not hide where they live.
    let mut homes = BTreeMap::from([("__private".to_owned(), "private".to_owned())]);
    for item in parse(&source.join("lib.rs")).items {
        let Item::Use(item) = item else { continue };
        for path in paths_of(&item.tree, Vec::new()) {
            let home = path.iter().find(|segment| *segment != "crate").unwrap();
            if !floors.contains(&path.last().unwrap().as_str()) {
                homes.insert(path.last().unwrap().clone(), home.replace("__", ""));
            }
        }
    }
    let mut faults = Vec::new();
    for (height, floor) in floors.iter().enumerate() {
        let files = files_under(&source.join(floor));
        assert!(!files.is_empty(), "there is no floor `{floor}`");
        for file in files {
            let mut used = Used::default();
            used.visit_file_mut(&mut parse(&file));
            for name in &used.0 {
                let home = homes.get(name).unwrap_or(name);
                if floors[..height].contains(&home.as_str()) {
                    faults.push(format!(
                        "{} -> {home}",
                        file.strip_prefix(&source).unwrap().display()
                    ));
                }
            }
        }
    }
    faults.sort();
    faults.dedup();
    faults
}

#[test]
fn the_runtime_s_floors_hold() {
    // These are written as generated code is, for the built-in nodes and the standard result types.
    let as_generated = [
        "flow/workflow/typed/output.rs -> private",
        "flow/workflow/typed/placeholders.rs -> private",
    ];
    assert_eq!(reaches_up("runtime/src", RUNTIME), as_generated);
    assert_eq!(
        std::fs::read_dir(repository().join("runtime/src"))
            .unwrap()
            .count(),
        RUNTIME.split(' ').count() + 1
    );
}

#[test]
fn the_checker_s_floors_hold() {
    assert_eq!(reaches_up("codegen/check/src", CHECKER), [""; 0]);
}

#[test]
fn the_core_has_no_switch_for_a_source_a_workflow_or_a_server() {
    for file in files_under(&repository().join("runtime/src/core")) {
        let text = std::fs::read_to_string(&file)
            .unwrap()
            .replace("feature = \"conditions\"", "");
        assert!(
            !text.contains("feature = ") && !text.contains("Action::"),
            "{}",
            file.display()
        );
    }
}
