//! Turns a check's report into the protocol's diagnostics, and tells the editor of those that have changed.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use gen_lsp_types::{
    Diagnostic, DiagnosticRelatedInformation, DiagnosticSeverity, PublishDiagnosticsParams, Range,
};
use toolwright_check::editor::{Findings, real_path};
use toolwright_check::{Diagnostic as Fault, Level};

use crate::documents::Documents;
use crate::workspace::Workspace;

/// An editor shows no more than this for a file, and each costs time in proportion to its line.
const MOST_FOR_A_FILE: usize = 1000;

/// By real path.
pub type ByFile = BTreeMap<PathBuf, Vec<Diagnostic>>;

/// A fault that is in no file which an editor can open is shown at the top of the project's `main_file`.
pub fn by_file(findings: &Findings, main_file: &Path, documents: &Documents) -> ByFile {
    let is_file =
        |path: &Path| path.is_absolute() && (path.is_file() || documents.open.contains_key(path));
    let mut all = ByFile::new();
    for faults in findings
        .report
        .diagnostics()
        .chunk_by(|a, b| a.file() == b.file())
    {
        let path = real_path(Path::new(faults[0].file().unwrap_or_default()));
        let has_place = is_file(&path);
        let shown = all
            .entry(if has_place {
                path
            } else {
                real_path(main_file)
            })
            .or_default();
        for fault in faults.iter().take(MOST_FOR_A_FILE) {
            let range = fault
                .span()
                .filter(|_| has_place)
                .map(|span| documents.range(span));
            shown.push(convert(fault, range.unwrap_or_default(), documents));
        }
    }
    all
}

pub fn convert(fault: &Fault, range: Range, documents: &Documents) -> Diagnostic {
    let message = match fault.help_text() {
        Some(help) => format!("{}\nhelp: {help}", fault.message()),
        None => fault.message().to_owned(),
    };
    let related = fault.second().and_then(|(span, label)| {
        Some(vec![DiagnosticRelatedInformation::new(
            documents.location(span)?,
            label.to_owned(),
        )])
    });
    Diagnostic {
        range,
        severity: Some(match fault.level() {
            Level::Error => DiagnosticSeverity::Error,
            Level::Warning => DiagnosticSeverity::Warning,
        }),
        source: Some("toolwright".to_owned()),
        message: message.into(),
        related_information: related,
        ..Diagnostic::default()
    }
}

/// What the editor was last told of each file.
#[derive(Default)]
pub struct Published(BTreeMap<PathBuf, PublishDiagnosticsParams>);

impl Published {
    /// What to tell it now. Each new version of an open file gets an answer, even if that is the same.
    pub fn updates(&mut self, workspace: &Workspace) -> Vec<PublishDiagnosticsParams> {
        let (projects, documents) = (&workspace.projects, &workspace.documents);
        let mut paths: BTreeSet<_> = self.0.keys().cloned().collect();
        for tracked in projects {
            paths.extend(tracked.diagnostics.keys().cloned());
            paths.extend(
                documents
                    .open
                    .keys()
                    .filter(|path| tracked.has_read(path))
                    .cloned(),
            );
        }
        let mut updates = Vec::new();
        for path in paths {
            // Such a project's diagnostics are for an older text.
            if projects
                .iter()
                .any(|tracked| tracked.needs_check && tracked.has_read(&path))
            {
                continue;
            }
            let mut diagnostics = Vec::new();
            for diagnostic in projects
                .iter()
                .filter_map(|tracked| tracked.diagnostics.get(&path))
                .flatten()
            {
                // Projects that share a file find the same mistakes in it.
                if !diagnostics.contains(diagnostic) {
                    diagnostics.push(diagnostic.clone());
                }
            }
            let document = documents
                .open
                .get(&path)
                .filter(|_| workspace.has_read(&path));
            let told = self.0.remove(&path);
            let Some(uri) = documents.uri(&path) else {
                continue;
            };
            if let Some(told) = told.as_ref().filter(|told| told.uri != uri) {
                updates.push(PublishDiagnosticsParams::new(
                    told.uri.clone(),
                    None,
                    Vec::new(),
                ));
            }
            let now = PublishDiagnosticsParams::new(
                uri,
                document.map(|document| document.version),
                diagnostics,
            );
            if told.as_ref() != Some(&now) {
                updates.push(now.clone());
            }
            if document.is_some() || !now.diagnostics.is_empty() {
                self.0.insert(path, now);
            }
        }
        updates
    }
}
