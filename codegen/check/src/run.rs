//! One check, from the paths of the files to a bundle or a report.

use std::collections::{BTreeMap, HashSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use toolwright_plan::{Bundle, Resources, Tool};

use crate::files::CONFIG_BYTES;
use crate::lock::{Locker, RemoteTools};
use crate::resources::{ResourceEntries, Section};
use crate::sql::{Database, Mode};
use crate::tools::{self, TakenNames};
use crate::tree::{self, EXTENSIONS, Node, Text};
use crate::{Files, Report, Source};

/// What to check.
#[derive(Clone, Debug, Default)]
pub struct Input {
    /// Tools files, or folders of them.
    pub tools: Vec<PathBuf>,
    /// The resources file; else the resources.yaml beside the first of `tools`, if it exists.
    pub resources: Option<PathBuf>,
    /// Whether warnings are errors.
    pub strict: bool,
    /// Whether this is a build, which opens no database that only a `url` names, and reads no variable.
    pub building: bool,
    /// Tools documents that are in no file, checked after `tools`.
    pub tools_text: Vec<Arc<Source>>,
    /// A resources document that is in no file, in place of `resources`.
    pub resources_text: Option<Arc<Source>>,
    /// Whether a tool may name a resource that is declared nowhere, for the application to register.
    pub registered: bool,
    /// The servers, to ask in place of the lock files while those are being written.
    pub locker: Option<Arc<dyn Locker>>,
}

/// The outcome of a check.
#[derive(Debug)]
pub struct Checked {
    /// The tools and their resources; `None` if there is an error.
    pub bundle: Option<Bundle>,
    /// Every error and warning, in the order of the files.
    pub report: Report,
    /// Every existing file or folder whose change matters.
    pub watched: Vec<PathBuf>,
}

/// The state of one check.
pub(crate) struct Run<'a> {
    pub input: &'a Input,
    pub mode: Mode,
    pub report: Report,
    pub files: Files,
    pub resources: ResourceEntries,
    pub databases: BTreeMap<String, Database>,
    pub remote_tools: RemoteTools,
    pub names: TakenNames,
    /// The tools that passed.
    pub tools: Vec<Tool>,
    /// The names of those that did not, about which nothing more is to be said.
    pub refused: Vec<String>,
    /// The paths under `flows`.
    pub flows: Vec<Text>,
}

/// Checks the files, and reports every mistake in them.
pub fn check(input: &Input) -> Checked {
    let mut run = Run {
        input,
        mode: match &input.locker {
            Some(locker) => Mode::Lock(Arc::clone(locker)),
            None if input.building => Mode::Build,
            None => Mode::Load,
        },
        report: Report::default(),
        files: Files::default(),
        resources: ResourceEntries { is_open: input.registered, ..ResourceEntries::default() },
        databases: BTreeMap::new(),
        remote_tools: RemoteTools::default(),
        names: TakenNames::default(),
        tools: Vec::new(),
        refused: Vec::new(),
        flows: Vec::new(),
    };
    run.read_resources();
    for root in run.tools_documents() {
        tools::read_file(&root, &mut run);
    }
    crate::workflow::flows::add(&mut run);
    run.finish()
}

impl Input {
    /// The resources file that applies: the given one, or the one in or beside the first of `tools`.
    pub fn resources_path(&self) -> Option<PathBuf> {
        self.resources.clone().or_else(|| {
            let first = self.tools.first()?;
            let folders = first.is_dir().then_some(first.as_path()).into_iter().chain(first.parent());
            let in_folder = |folder: &Path| EXTENSIONS.map(|e| folder.join("resources").with_extension(e));
            folders.flat_map(in_folder).find(|path| path.exists())
        })
    }
}

impl Run<'_> {
    fn read_resources(&mut self) {
        let source = match (&self.input.resources_text, self.input.resources_path()) {
            (Some(source), _) => Some(Arc::clone(source)),
            (None, Some(path)) => self.files.read(&path, CONFIG_BYTES, None, &mut self.report),
            (None, None) => return,
        };
        self.resources.file = source.as_ref().map(|source| source.name().to_owned());
        match source.and_then(|source| tree::parse(&source, &mut self.report)) {
            Some(root) => self.resources.read(&root, &mut self.files, &mut self.report),
            None => self.resources.is_open = true,
        }
        for (name, entry) in &self.resources.datasources {
            let Some(entry) = entry else { continue };
            self.databases
                .insert(name.clone(), Database::open(entry, &self.mode, &mut self.files, &mut self.report));
        }
    }

    /// Each tools file once, without the resources and the workflows that a folder holds beside them.
    fn tools_documents(&mut self) -> Vec<Node> {
        let real = |path: &Path| path.canonicalize().unwrap_or_else(|_| path.to_owned());
        let resources = self.input.resources_path().map(|path| real(&path));
        let mut seen = HashSet::new();
        let mut found = Vec::new();
        for given in &self.input.tools {
            for path in self.files.expand(given, &EXTENSIONS, None, &mut self.report) {
                let is_named = path == *given;
                let is_resources = resources == Some(real(&path))
                    || path.file_stem().is_some_and(|stem| stem == "resources");
                if (is_named || !is_resources) && seen.insert(real(&path)) {
                    let source = self.files.read(&path, CONFIG_BYTES, None, &mut self.report);
                    let root = source.and_then(|source| tree::parse(&source, &mut self.report));
                    found.extend(root.map(|root| (root, (!is_named).then(|| real(&path)))));
                }
            }
        }
        let flows = found.iter().filter_map(|(root, _)| root.get("flows"));
        let flows = flows.flat_map(|flows| flows.texts("flows", &mut Report::default()));
        let flows: Vec<_> = flows.map(|path| real(&path.path())).collect();
        let is_flow = |root: &Node, path: &Path| {
            root.get("nodes").is_some() && flows.iter().any(|f| path.starts_with(f))
        };
        found.retain(|(root, path)| !path.as_ref().is_some_and(|path| is_flow(root, path)));
        let texts = self.input.tools_text.iter().filter_map(|source| tree::parse(source, &mut self.report));
        found.into_iter().map(|(root, _)| root).chain(texts).collect()
    }

    fn finish(mut self) -> Checked {
        self.report.finish(self.input.strict);
        let resources = Resources {
            datasources: self
                .databases
                .iter()
                .map(|(name, database)| (name.clone(), database.plan()))
                .collect(),
            vectorstores: valid(self.resources.vectorstores).collect(),
            models: valid(self.resources.models).collect(),
            mcp_servers: valid(self.resources.mcp_servers)
                .map(|(name, entry)| (name, entry.server))
                .collect(),
        };
        let bundle = (!self.report.has_errors()).then_some(Bundle { tools: self.tools, resources });
        Checked { bundle, report: self.report, watched: self.files.watched() }
    }
}

fn valid<T>(section: Section<T>) -> impl Iterator<Item = (String, T)> {
    section.into_iter().filter_map(|(name, entry)| Some((name, entry?)))
}
