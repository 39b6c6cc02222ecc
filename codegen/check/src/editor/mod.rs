//! What a language server asks: a check of unsaved text, and what that check knows about a place in a file.
//!
//! Nothing here knows the protocol. A place is a byte of a [`Source`].

mod apis;
mod candidate;
mod cursor;
mod fixes;
mod formats;
mod names;
mod sql;
mod symbols;
mod trail;
mod workflows;

use std::path::{Path, PathBuf};
use std::sync::Arc;

use toolwright_plan::Tool;

use self::candidate::Word;
pub use self::candidate::{Candidate, Sort};
use self::cursor::Cursor;
pub use self::fixes::Fix;
pub use self::formats::{Guess, guess_format};
pub use self::symbols::{Symbol, symbols};
use self::trail::Trail;
use crate::check::{Input, run_stages};
use crate::engine::{KeptDatabases, Mode};
pub use crate::input::Format;
pub use crate::input::overlay::{Overlay, real_path};
use crate::input::tree::{Node, mend};
use crate::openapi::KeptDocuments;
use crate::tools::{Found, Scope};
use crate::{Files, Report, Source, Span};

/// The files of one check.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Project {
    /// Tools files, or folders of them.
    pub tools: Vec<PathBuf>,
    /// The resources file, unless it is the one beside the first of `tools`.
    pub resources: Option<PathBuf>,
    /// A workflow that no `flows` names, to check against the tools.
    pub workflow: Option<PathBuf>,
    /// Whether warnings are errors.
    pub strict: bool,
}

/// What one check of a project leaves for the next: its databases, and its APIs' documents.
#[derive(Default)]
pub struct Memory {
    databases: KeptDatabases,
    documents: KeptDocuments,
}

impl Memory {
    /// An empty one for another project. Where both have the same migrations, they share a server.
    pub fn sibling(&self) -> Self {
        Self {
            databases: self.databases.sibling(),
            documents: KeptDocuments::default(),
        }
    }

    /// One for a trial, which finds all that this one keeps and replaces none of it.
    fn fork(&self) -> Self {
        Self {
            databases: self.databases.sibling(),
            documents: self.documents.fork(),
        }
    }
}

/// What can be written at a place.
pub struct Completion {
    /// What is there of the name already, which a candidate replaces.
    pub typed: Span,
    /// In the order in which to offer them.
    pub candidates: Vec<Candidate>,
}

/// What a check has found, and the files that it depends on. It holds no database.
#[derive(Default)]
pub struct Findings {
    /// Every error and warning.
    pub report: Report,
    files: Files,
    /// The real path of each of those files, and its format if it has one of ours.
    read: Vec<(PathBuf, Option<Format>)>,
    /// The real paths of the migrations that are for a server.
    migrations: Vec<PathBuf>,
}

impl Findings {
    /// The files and folders that are no longer as the check saw them.
    pub fn changed(&self, overlay: &Overlay) -> impl Iterator<Item = &Path> {
        let stamps = self.files.stamps().iter();
        let changed = stamps.filter(move |(path, stamp)| overlay.stamp(path) != **stamp);
        changed.map(|(path, _)| path.as_path())
    }

    /// Whether the check has read the file with this real path.
    pub fn has_read(&self, path: &Path) -> bool {
        self.read.iter().any(|(own, _)| own == path)
    }

    /// Whether a change to the file with this real path may take a new throw-away server.
    pub fn is_server_migration(&self, path: &Path) -> bool {
        self.migrations.iter().any(|own| own == path)
    }

    /// As what the check has read the file with this real path.
    pub fn format_of(&self, path: &Path) -> Option<Format> {
        let mut same = self.read.iter().rev().filter(|(own, _)| own == path);
        same.find_map(|(_, format)| *format)
    }
}

/// A checked project, to ask about its files.
pub struct Analysis {
    project: Project,
    scope: Scope,
    found: Found,
}

/// Checks `project` as `toolwright tools validate` does, with the texts of `overlay` in place of their files.
pub fn analyse(project: &Project, overlay: &Overlay, memory: &Memory) -> (Findings, Analysis) {
    let input = Input {
        tools: project.tools.clone(),
        resources: project.resources.clone(),
        ..Input::default()
    };
    let mut scope = Scope {
        mode: Mode::Editor(memory.databases.clone()),
        files: Files::with(overlay.clone()),
        kept_documents: memory.documents.clone(),
        ..Scope::default()
    };
    let found = run_stages(&input, &mut scope);
    if let Some(path) = &project.workflow {
        workflows::check_alone(path, &mut scope, &found);
    }
    // While resources.yaml does not parse, what it declares is unknown and not gone.
    if !scope.resources.is_open {
        memory
            .databases
            .retain(|name| scope.resources.datasources.contains_key(name));
        memory.documents.retain_used(&scope.files);
    }

    let mut report = std::mem::take(&mut scope.report);
    report.finish(project.strict);
    let mut read: Vec<_> = scope
        .files
        .stamps()
        .keys()
        .map(|path| (real_path(path), None))
        .collect();
    for (format, source) in &scope.documents {
        read.push((path_of(source), Some(*format)));
    }
    let scripts = scope
        .databases
        .values()
        .flat_map(|database| database.server_scripts());
    let migrations = scripts.map(|placed| path_of(&placed.source)).collect();
    let unread = scope.files.alike();
    let files = std::mem::replace(&mut scope.files, unread);
    let project = project.clone();
    (
        Findings {
            report,
            files,
            read,
            migrations,
        },
        Analysis {
            project,
            scope,
            found,
        },
    )
}

impl Analysis {
    /// What can be written at the byte `offset` of `source`, which may be newer than the check.
    ///
    /// Without a `format`, the file is asked about as the `sql_file` of a tool.
    pub fn complete(
        &mut self,
        source: &Arc<Source>,
        format: Option<Format>,
        offset: usize,
    ) -> Option<Completion> {
        let cursor = self.cursor(source, format, offset)?;
        let offer = names::offer(self, &cursor)?;
        let mut candidates = offer.candidates;
        candidates.retain(|candidate| candidate.is_offered);
        for candidate in &mut candidates {
            candidate.written = cursor.text().escaped(&candidate.written);
            if cursor.needs_colon {
                candidate.written += ": ";
            }
        }
        // A word that only starts at the cursor is the next one.
        let Word { before, after } = offer.word;
        let tail = if before.is_empty() { 0 } else { after.len() };
        let typed = source.span(offset.saturating_sub(before.len())..offset + tail);
        Some(Completion { typed, candidates })
    }

    /// The name at the byte `offset` of `source`, and what it stands for.
    pub fn look_up(
        &mut self,
        source: &Arc<Source>,
        format: Option<Format>,
        offset: usize,
    ) -> Option<(Span, Candidate)> {
        let cursor = self.cursor(source, format, offset)?;
        let offer = names::offer(self, &cursor)?;
        let span = source
            .span(offset.saturating_sub(offer.word.before.len())..offset + offer.word.after.len());
        let mut meant = offer.into_meant()?;
        meant.definition = meant.definition.map(|place| cursor.unmarked(&place));
        Some((span, meant))
    }

    /// The plan of a tool that has no mistake.
    pub fn tool(&self, name: &str) -> Option<&Tool> {
        self.found
            .tools
            .iter()
            .find(|tool| tool.signature.name == name)
    }

    fn cursor(
        &self,
        source: &Arc<Source>,
        format: Option<Format>,
        offset: usize,
    ) -> Option<Cursor> {
        match format {
            Some(format) => Cursor::in_document(source, format, offset),
            None => Cursor::in_sql_file(source, self.naming_sql_file(source)?, offset),
        }
    }

    /// The trees of the files that have `format`, as far as they can be read.
    fn trees(&self, format: Format) -> impl Iterator<Item = Node> {
        let documents = self
            .scope
            .documents
            .iter()
            .filter(move |(own, _)| *own == format);
        documents.filter_map(|(_, source)| mend(source, None))
    }

    /// The way to the `sql_file` that names `source`.
    fn naming_sql_file(&self, source: &Source) -> Option<Trail> {
        let path = path_of(source);
        let name = path.file_name()?.to_str()?;
        self.trees(Format::Tools).find_map(|root| {
            Trail::find(&root, Format::Tools, &|text| {
                text.trim().ends_with(name) && real_path(&text.path()) == path
            })
        })
    }
}

/// The real path of the file that `source` is.
pub fn path_of(source: &Source) -> PathBuf {
    real_path(Path::new(source.name()))
}
