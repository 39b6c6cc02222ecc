//! One check, from the paths of the files to the sound tools and a report.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use toolwright_plan::{Action, Bundle, Definitions, Isolation, Resources, Tool, names};

use crate::engine::Locker;
use crate::engine::{Database, Mode};
use crate::input::Format;
use crate::input::files::CONFIG_BYTES;
use crate::input::tree::{self, EXTENSIONS, Node};
use crate::openapi::Api;
use crate::resources::{DatasourceEntry, Section};
use crate::tools::import::{Imported, Selection};
use crate::tools::{self, Found, Scope};
use crate::{Files, Report, Source, Span};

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
    /// Whether a throw-away server may answer where a lock file is behind. In a build it always may.
    pub starts_servers: bool,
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
    /// The tools that passed, with their resources. To run tools, take [`Self::bundle`] instead.
    pub sound: Bundle,
    /// The Rust names that the other tools would have had, as far as their text shows. Some may be no identifiers.
    pub lost_names: BTreeSet<String>,
    /// Every error and warning, in the order of the files.
    pub report: Report,
    /// Every existing file or folder whose change matters.
    pub watched: Vec<PathBuf>,
    /// Where each tool's name is written.
    pub places: HashMap<String, Span>,
}

impl Checked {
    /// All the tools and their resources; `None` if there is an error.
    pub fn bundle(&self) -> Option<&Bundle> {
        (!self.report.has_errors()).then_some(&self.sound)
    }

    /// As [`Self::bundle`], but it gives the report in place of `None`.
    pub fn into_bundle(self) -> Result<Bundle, Report> {
        if self.report.has_errors() {
            Err(self.report)
        } else {
            Ok(self.sound)
        }
    }
}

/// Checks the files, and reports every mistake in them.
pub fn check(input: &Input) -> Checked {
    let mode = match &input.locker {
        Some(locker) => Mode::Lock(Arc::clone(locker)),
        None if input.building => Mode::Build,
        None if input.starts_servers => Mode::Command,
        None => Mode::Load,
    };
    let mut scope = Scope {
        mode,
        takes_registered: input.registered,
        ..Scope::default()
    };
    let found = run_stages(input, &mut scope);
    finish(input, scope, found)
}

/// Reads the resources, then the tools, then the workflows.
pub(crate) fn run_stages(input: &Input, scope: &mut Scope) -> Found {
    scope.resources.is_open = input.registered;
    read_apis(input, scope);
    open_databases(scope);
    let mut found = Found::default();
    for document in tools_documents(input, scope) {
        let source = document
            .as_ref()
            .map_or_else(|text| text, |root| root.span.source());
        scope.documents.push((Format::Tools, Arc::clone(source)));
        match document {
            Ok(root) => tools::read_file(&root, scope, &mut found),
            Err(unparsed) => tools::salvage(&unparsed, scope, &mut found),
        }
    }
    #[cfg(feature = "flows")]
    crate::workflow::flows::add(scope, &mut found);
    #[cfg(not(feature = "flows"))]
    refuse_flows(&found, &mut scope.report);
    for api in scope.apis.values() {
        api.schemas.document.add_files_to(&mut scope.files);
    }
    found
}

/// Only a build script can lack the feature, since the runtime and the command always turn it on.
#[cfg(not(feature = "flows"))]
fn refuse_flows(found: &Found, report: &mut Report) {
    if let Some(path) = found.flows.first() {
        let fault =
            crate::Diagnostic::error("`flows` needs the feature `flows` of toolwright-codegen");
        report.push(fault.at(path.span()).help(
            "in Cargo.toml, under `[build-dependencies]`, write `toolwright-codegen = { .., features = [\"flows\"] }`",
        ));
    }
}

impl Input {
    /// The resources file that applies: the given one, or the one in or beside the first of `tools`.
    pub fn resources_path(&self) -> Option<PathBuf> {
        self.resources_among(&mut Files::default())
    }

    fn resources_among(&self, files: &mut Files) -> Option<PathBuf> {
        self.resources.clone().or_else(|| {
            let first = self.tools.first()?;
            let folders = first
                .is_dir()
                .then_some(first.as_path())
                .into_iter()
                .chain(first.parent());
            let in_folder =
                |folder: &Path| EXTENSIONS.map(|e| folder.join("resources").with_extension(e));
            folders.flat_map(in_folder).find(|path| files.exists(path))
        })
    }
}

/// The datasources of the resources file as they are written, and the mistakes in that file.
pub fn datasources(input: &Input) -> (Vec<DatasourceEntry>, Report) {
    let mut scope = Scope::default();
    read_resources(input, &mut scope);
    (
        valid(scope.resources.datasources)
            .map(|(_, entry)| entry)
            .collect(),
        scope.report,
    )
}

/// Writes tool entries for the selected operations of the API `name` in `input`'s resources.
pub fn import(input: &Input, name: &str, selection: &Selection) -> Result<Imported, Report> {
    let mut scope = Scope::default();
    read_apis(input, &mut scope);
    tools::import::from_api(scope, name, selection)
}

fn read_resources(input: &Input, scope: &mut Scope) {
    let source = match (
        &input.resources_text,
        input.resources_among(&mut scope.files),
    ) {
        (Some(source), _) => Some(Arc::clone(source)),
        (None, Some(path)) => scope
            .files
            .read(&path, CONFIG_BYTES, None, &mut scope.report),
        (None, None) => return,
    };
    scope.resources.file = source.as_ref().map(|source| source.name().to_owned());
    scope
        .documents
        .extend(source.clone().map(|source| (Format::Resources, source)));
    match source.and_then(|source| tree::parse(&source, &mut scope.report)) {
        Some(root) => scope
            .resources
            .read(&root, &mut scope.files, &mut scope.report),
        None => scope.resources.is_open = true,
    }
}

/// Reads the resources, and opens the documents of its APIs.
fn read_apis(input: &Input, scope: &mut Scope) {
    read_resources(input, scope);
    let mut members = HashSet::new();
    for (name, entry) in &scope.resources.apis {
        let faults = scope.report.faults();
        let api = entry.as_ref().and_then(|entry| {
            entry
                .openapi
                .iter()
                .for_each(|path| scope.files.watch(&path.path()));
            Api::open(
                entry,
                &scope.files,
                &scope.kept_documents,
                &mut scope.report,
            )
        });
        scope.apis.extend(api.map(|api| (name.clone(), api)));
        // Such a name was reported with the resources. It cannot be that of the API's module.
        let is_misnamed = name.trim().is_empty() || !members.insert(names::api_module(name));
        if is_misnamed || scope.report.faults() > faults {
            scope.faulty_apis.insert(name.clone());
        }
    }
}

fn open_databases(scope: &mut Scope) {
    for (name, entry) in &scope.resources.datasources {
        let Some(entry) = entry else { continue };
        let faults = scope.report.faults();
        scope.databases.insert(
            name.clone(),
            Database::open(entry, &scope.mode, &mut scope.files, &mut scope.report),
        );
        if scope.report.faults() > faults {
            scope.faulty_datasources.insert(name.clone());
        }
    }
}

/// Each tools file once, without the resources and the workflows that a folder holds beside them.
/// A file that does not parse is given as its text.
fn tools_documents(input: &Input, scope: &mut Scope) -> Vec<Result<Node, Arc<Source>>> {
    let parse =
        |source: Arc<Source>, report: &mut Report| tree::parse(&source, report).ok_or(source);
    let real = |path: &Path| path.canonicalize().unwrap_or_else(|_| path.to_owned());
    let resources = input.resources_path().map(|path| real(&path));
    let mut seen = HashSet::new();
    let mut found = Vec::new();
    for given in &input.tools {
        for path in scope
            .files
            .expand(given, &EXTENSIONS, None, &mut scope.report)
        {
            let is_named = path == *given;
            let is_resources = resources == Some(real(&path))
                || path.file_stem().is_some_and(|stem| stem == "resources");
            if (is_named || !is_resources) && seen.insert(real(&path)) {
                let source = scope
                    .files
                    .read(&path, CONFIG_BYTES, None, &mut scope.report);
                let root = source.map(|source| parse(source, &mut scope.report));
                found.extend(root.map(|root| (root, (!is_named).then(|| real(&path)))));
            }
        }
    }
    let flows = found
        .iter()
        .filter_map(|(root, _)| root.as_ref().ok()?.get("flows"));
    let flows = flows.flat_map(|flows| flows.texts("flows", &mut Report::default()));
    let flows: Vec<_> = flows.map(|path| real(&path.path())).collect();
    let is_flow = |root: &Node, path: &Path| {
        root.get("nodes").is_some() && flows.iter().any(|f| path.starts_with(f))
    };
    found.retain(|found| !matches!(found, (Ok(root), Some(path)) if is_flow(root, path)));
    let texts = input
        .tools_text
        .iter()
        .map(|source| parse(Arc::clone(source), &mut scope.report));
    found
        .into_iter()
        .map(|(root, _)| root)
        .chain(texts)
        .collect()
}

fn finish(input: &Input, mut scope: Scope, found: Found) -> Checked {
    scope.report.finish(input.strict);
    let mut definitions = Definitions::default();
    for (name, Api { schemas, .. }) in &scope.apis {
        if !scope.faulty_apis.contains(name) {
            schemas.add_used(&mut definitions);
        }
    }
    let resources = Resources {
        definitions,
        instructions: found.instructions,
        strictest_isolation: strictest_isolation(&found.tools),
        datasources: scope
            .databases
            .iter()
            .map(|(name, database)| (name.clone(), database.plan()))
            .collect(),
        vectorstores: valid(scope.resources.vectorstores).collect(),
        models: valid(scope.resources.models).collect(),
        mcp_servers: valid(scope.resources.mcp_servers)
            .map(|(name, entry)| (name, entry.server))
            .collect(),
    };
    let sound = Bundle {
        tools: found.tools,
        resources,
    };
    Checked {
        lost_names: found.refused.lost_names(&sound),
        sound,
        report: scope.report,
        watched: scope.files.watched(),
        places: found.names.places(),
    }
}

/// The strictest `isolation` of `tools`, if any asks for more than `read_committed`.
fn strictest_isolation(tools: &[Tool]) -> Option<Isolation> {
    let stated = tools.iter().filter_map(|tool| match &tool.action {
        Action::Sql(sql) => sql.isolation,
        _ => None,
    });
    stated
        .max()
        .filter(|level| *level > Isolation::ReadCommitted)
}

fn valid<T>(section: Section<T>) -> impl Iterator<Item = (String, T)> {
    section
        .into_iter()
        .filter_map(|(name, entry)| Some((name, entry?)))
}
