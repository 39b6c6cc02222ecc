//! What our manifests ask of the build of a crate that depends on us.

use std::fs;
use std::path::Path;

use serde_json::Value;
use toolwright_tests::folder::run;
use toolwright_tests::scratch::{cargo_in, repository};

/// Each dependency of a published package, with that package's folder.
fn dependencies() -> Vec<(Value, String)> {
    let arguments = ["metadata", "--no-deps", "--format-version", "1"];
    let metadata = run(cargo_in(repository()).args(arguments)).json();
    let mut all = Vec::new();
    for package in metadata["packages"].as_array().unwrap() {
        let is_published = package["publish"].is_null();
        if !is_published {
            continue;
        }
        let manifest = package["manifest_path"].as_str().unwrap();
        let folder = manifest.trim_end_matches("Cargo.toml");
        for dependency in package["dependencies"].as_array().unwrap() {
            if dependency["kind"] != "dev" {
                all.push((dependency.clone(), folder.to_owned()));
            }
        }
    }
    assert!(!all.is_empty());
    all
}

/// Whether a file in or under `path` has `words`.
fn mentions(path: &Path, words: &str) -> bool {
    if path.is_file() {
        return fs::read_to_string(path).is_ok_and(|text| text.contains(words));
    }
    let mut entries = fs::read_dir(path).unwrap();
    entries.any(|entry| mentions(&entry.unwrap().path(), words))
}

#[test]
fn only_minijinja_has_a_cap_on_its_version() {
    for (dependency, _) in dependencies() {
        let is_ours = dependency["path"].is_string();
        if is_ours || dependency["name"] == "minijinja" {
            continue;
        }
        let requirement = dependency["req"].as_str().unwrap();
        assert!(
            requirement.starts_with('^') && !requirement.contains(','),
            "{dependency}"
        );
    }
}

#[test]
fn each_dependency_is_used_by_the_package_that_names_it() {
    for (dependency, folder) in dependencies() {
        let name = dependency["rename"]
            .as_str()
            .or(dependency["name"].as_str());
        let name = name.unwrap().replace('-', "_");
        let source = Path::new(&folder).join("src");
        assert!(
            mentions(&source, &format!("{name}::")) || mentions(&source, &format!("use {name}")),
            "nothing in {folder}src uses `{name}`"
        );
    }
}

#[test]
fn no_feature_chooses_a_provider_for_jsonwebtoken() {
    let ran = run(cargo_in(repository())
        .args(["tree", "--package", "toolwright-cli", "--all-features"])
        .args(["--edges", "normal", "--invert", "jsonwebtoken"])
        .args(["--depth", "0", "--format", "{lib} [{f}]"]));
    assert_eq!(ran.stdout.trim(), "jsonwebtoken []", "{}", ran.stderr);
}
