//! Checks the YAML samples and the links.

use std::fs;
use std::path::{Path, PathBuf};

use toolwright::workflow::Workflow;
use toolwright::{Registry, Toolkit};

/// The files of `folder` whose names start with `prefix`.
fn files(folder: &Path, prefix: &str) -> Vec<PathBuf> {
    let entries = fs::read_dir(folder).unwrap().map(Result::unwrap);
    let mut found: Vec<_> = entries
        .filter(|e| e.file_name().to_string_lossy().starts_with(prefix))
        .map(|e| e.path())
        .collect();
    found.sort();
    found
}

#[test]
fn every_yaml_sample_passes_the_checker() {
    let (mut checked, mut faults) = (0, Vec::new());
    for page in files(&Path::new(env!("OUT_DIR")).join("pages"), "") {
        let or_empty = |name: &str, mut found: Vec<PathBuf>| {
            if found.is_empty() {
                found.push(page.join(format!("no-{name}.yaml")));
                fs::write(&found[0], "version: \"1\"\n").unwrap();
            }
            found
        };
        let [tools, resources, flows] =
            ["tools", "resources", "flow"].map(|name| files(&page, name));
        checked += tools.len() + resources.len() + flows.len();
        let (no_tools, registry) = (or_empty("tools", Vec::new()).remove(0), Registry::new());
        let main_resources = Some(page.join("resources.yaml")).filter(|path| path.exists());
        let main_resources = or_empty("resources", main_resources.into_iter().collect()).remove(0);
        let pairs = tools
            .iter()
            .map(|tools| (tools, &main_resources))
            .chain(resources.iter().map(|r| (&no_tools, r)));
        for (tools, resources) in pairs {
            match Toolkit::load(tools, resources) {
                Ok(toolkit) => registry.register(toolkit),
                Err(fault) => faults.push(fault.to_string()),
            }
        }
        let compiled = flows
            .iter()
            .map(|flow| Workflow::load(flow)?.compile(&registry));
        faults.extend(
            compiled
                .filter_map(Result::err)
                .map(|fault| fault.to_string()),
        );
    }
    assert!(faults.is_empty(), "{}", faults.join("\n"));
    assert!(checked >= 10, "only {checked} samples were found");
}

#[test]
fn every_link_leads_to_a_file() {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("../..");
    let all = [
        files(&root.join("docs"), ""),
        root.join("docs/reference")
            .read_dir()
            .into_iter()
            .flatten()
            .map(|entry| entry.unwrap().path())
            .collect(),
    ];
    let pages = all
        .into_iter()
        .flatten()
        .filter(|page| page.extension().is_some_and(|e| e == "md"));
    let readme = fs::read_to_string(root.join("README.md")).unwrap();
    for page in pages.chain([root.join("README.md")]) {
        let (name, text) = (
            page.strip_prefix(&root).unwrap().to_string_lossy(),
            fs::read_to_string(&page).unwrap(),
        );
        assert!(
            name == "README.md" || readme.contains(&format!("({name})")),
            "the README does not list {name}"
        );
        let targets = text
            .split("](")
            .skip(1)
            .filter_map(|rest| rest.split([')', '#']).next());
        for target in targets.filter(|target| !target.is_empty() && !target.contains("://")) {
            assert!(
                page.with_file_name(target).exists(),
                "{name} links to {target}"
            );
        }
    }
}
