//! Finds the projects of a workspace.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use toolwright_check::editor::{Format, Guess, Project, guess_format};
use toolwright_check::input::files::CONFIG_BYTES;
use toolwright_check::input::tree::EXTENSIONS;
use toolwright_check::{Files, Report, Source};
use walkdir::{DirEntry, WalkDir};

use crate::build_script;
use crate::documents::Documents;

/// The folders that hold other people's files or a build's. Hidden ones are skipped too.
const SKIPPED: [&str; 5] = ["node_modules", "target", "vendor", "venv", "__pycache__"];
/// How many entries of a workspace's folder are looked at. A project past them is found when one of its files is opened.
const MOST_ENTRIES: usize = 100_000;

/// Those in the workspace's folders, and those that an open file is in.
pub fn projects(documents: &Documents) -> Vec<Project> {
    let mut folders = BTreeSet::new();
    for root in documents.folders.keys() {
        let entries = WalkDir::new(root)
            .into_iter()
            .filter_entry(|entry| !is_skipped(entry));
        for entry in entries.take(MOST_ENTRIES).flatten() {
            let stem = entry.path().file_stem().unwrap_or_default();
            if entry.depth() > 0 && (stem == "tools" || entry.file_name() == "build.rs") {
                folders.extend(entry.path().parent().map(Path::to_owned));
            }
        }
    }
    for path in documents.open.keys() {
        let has_project = |folder: &&Path| {
            default_tools(folder, documents).is_some() || !built_in(folder, documents).is_empty()
        };
        folders.extend(
            path.ancestors()
                .skip(1)
                .find(has_project)
                .map(Path::to_owned),
        );
    }

    let mut projects: Vec<_> = folders
        .iter()
        .flat_map(|folder| built_in(folder, documents))
        .collect();
    // What a build script says of a file counts before the defaults. A folder comes before those inside it.
    for path in folders
        .iter()
        .filter_map(|folder| default_tools(folder, documents))
    {
        let mut named = projects.iter().flat_map(|project| &project.tools);
        if !named.any(|other| path.starts_with(other) || other.starts_with(&path)) {
            projects.push(Project {
                tools: vec![path],
                ..Project::default()
            });
        }
    }
    projects
}

/// The projects of the folder's `build.rs`.
fn built_in(folder: &Path, documents: &Documents) -> Vec<Project> {
    let Some(script) = read(&folder.join("build.rs"), documents) else {
        return Vec::new();
    };
    let mut projects = build_script::projects(script.text(), folder);
    projects.retain(|project| project.tools.iter().any(|path| path.exists()));
    projects
}

/// The folder's tools.yaml, or else its folder `tools`, unless that is another program's.
fn default_tools(folder: &Path, documents: &Documents) -> Option<PathBuf> {
    let guess = |path: &Path| guess_format(&read(path, documents)?);
    let named =
        |stem: &str| EXTENSIONS.map(|extension| folder.join(stem).with_extension(extension));
    let has_resources = || {
        named("resources")
            .iter()
            .any(|path| guess(path) == Some(Guess::Certain(Format::Resources)))
    };
    for path in named("tools") {
        if guess(&path) == Some(Guess::Certain(Format::Tools))
            || (path.is_file() && has_resources())
        {
            return Some(path);
        }
    }
    let inner = folder.join("tools");
    // With a tools.yaml of its own, it is a project that happens to be called `tools`.
    if EXTENSIONS
        .iter()
        .any(|extension| inner.join("tools").with_extension(extension).exists())
    {
        return None;
    }
    let is_ours = |entry: DirEntry| {
        let extension = entry.path().extension().unwrap_or_default();
        EXTENSIONS.iter().any(|known| extension == *known)
            && guess(entry.path()) == Some(Guess::Certain(Format::Tools))
    };
    // Deeper down, a file is taken to be this project's only if the resources are here.
    let depth = if has_resources() { usize::MAX } else { 1 };
    let entries = WalkDir::new(&inner)
        .max_depth(depth)
        .into_iter()
        .filter_entry(|entry| !is_skipped(entry));
    entries
        .take(MOST_ENTRIES)
        .flatten()
        .any(is_ours)
        .then_some(inner)
}

fn read(path: &Path, documents: &Documents) -> Option<Arc<Source>> {
    match documents.overlay.get(path) {
        Some(text) => Some(Source::new(path, text)),
        None if path.is_file() => {
            Files::default().read(path, CONFIG_BYTES, None, &mut Report::default())
        }
        None => None,
    }
}

fn is_skipped(entry: &DirEntry) -> bool {
    let name = entry.file_name().to_string_lossy();
    entry.depth() > 0
        && entry.file_type().is_dir()
        && (name.starts_with('.') || SKIPPED.contains(&&*name))
}
