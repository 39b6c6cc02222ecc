//! The projects, and which of them need a check.

use std::path::{Path, PathBuf};

use toolwright_check::editor::{Analysis, Findings, Format, Memory, Project, analyse, real_path};

use crate::diagnostics::{self, ByFile};
use crate::discovery;
use crate::documents::Documents;

/// How many projects that have no file open keep their servers and their parsed documents.
const IDLE_PROJECTS_KEPT: usize = 3;

/// A project, and what its last check has left.
pub struct Tracked {
    project: Project,
    /// Whether it stands for one open file that no project names, and so goes when that is closed.
    is_loose: bool,
    pub needs_check: bool,
    pub memory: Memory,
    /// `None` before the first check, and after one that panicked.
    pub findings: Option<Findings>,
    /// `None` also for a project that has been idle.
    pub analysis: Option<Analysis>,
    pub diagnostics: ByFile,
    /// The number of its last check among all checks.
    checked_at: u64,
}

impl Tracked {
    pub fn has_read(&self, path: &Path) -> bool {
        self.findings
            .as_ref()
            .is_some_and(|findings| findings.has_read(path))
    }

    /// The file or folder that stands for all of it.
    fn main_file(&self) -> Option<&PathBuf> {
        let project = &self.project;
        project
            .tools
            .first()
            .or(project.resources.as_ref())
            .or(project.workflow.as_ref())
    }

    /// How deep its own folder lies, if `path` is inside that.
    fn depth_above(&self, path: &Path) -> Option<usize> {
        let folder = self.main_file()?.parent()?;
        path.starts_with(folder)
            .then(|| folder.components().count())
    }
}

#[derive(Default)]
pub struct Workspace {
    pub documents: Documents,
    pub projects: Vec<Tracked>,
    /// The projects' memories are siblings of this one.
    memory: Memory,
    checks: u64,
    /// Whether projects may have come or gone.
    pub needs_discovery: bool,
    /// Whether a file may have changed.
    pub needs_look: bool,
}

impl Workspace {
    pub fn has_work(&self) -> bool {
        self.needs_discovery
            || self.needs_look
            || self.projects.iter().any(|tracked| tracked.needs_check)
    }

    /// Whether some project's last check has read the file.
    pub fn has_read(&self, path: &Path) -> bool {
        self.projects.iter().any(|tracked| tracked.has_read(path))
    }

    /// Whether a change to the file may take a new throw-away server.
    pub fn is_server_migration(&self, path: &Path) -> bool {
        let mut all = self.projects.iter().flat_map(|tracked| &tracked.findings);
        all.any(|findings| findings.is_server_migration(path))
    }

    /// Notes that the editor has changed a file. That is the time to try again a check that panicked.
    pub fn note_edit(&mut self) {
        self.needs_look = true;
        for tracked in &mut self.projects {
            tracked.needs_check |= tracked.findings.is_none();
        }
    }

    /// Does the most urgent check, so that the editor's messages wait for one at most.
    pub fn work(&mut self) {
        self.look();
        let open = || self.documents.open.keys();
        let urgency = |tracked: &Tracked| {
            let nearness = open().filter_map(|path| tracked.depth_above(path)).max();
            (open().any(|path| tracked.has_read(path)), nearness)
        };
        let waiting = (0..self.projects.len()).filter(|index| self.projects[*index].needs_check);
        if let Some(index) = waiting.max_by_key(|index| urgency(&self.projects[*index])) {
            self.check(index);
        }
    }

    /// The index of a project that has read `path`. Its analysis is up to date, unless `may_lag` and only that file has changed.
    pub fn ready_for(&mut self, path: &Path, may_lag: bool) -> Option<usize> {
        self.look();
        let index = loop {
            // Of projects that share a file, the nearest knows best what its names mean.
            let readers = self
                .projects
                .iter()
                .enumerate()
                .filter(|(_, tracked)| tracked.has_read(path));
            let nearest =
                readers.max_by_key(|(_, tracked)| (!tracked.is_loose, tracked.depth_above(path)));
            match nearest {
                Some((index, _)) => break index,
                None if self.has_work() => self.work(),
                None => return None,
            }
        };
        let tracked = &self.projects[index];
        let has_changed_alone = |findings: &Findings| {
            let mut changed = findings.changed(&self.documents.overlay);
            changed.all(|own| real_path(own) == path)
        };
        let is_good_enough = !tracked.needs_check
            || (may_lag && tracked.findings.as_ref().is_some_and(has_changed_alone));
        if is_good_enough && tracked.analysis.is_some() {
            return Some(index);
        }
        let project = tracked.project.clone();
        self.check(index);
        self.projects
            .iter()
            .position(|tracked| tracked.project == project)
    }

    /// Finds out which projects there are, and which of them have changed.
    fn look(&mut self) {
        if std::mem::take(&mut self.needs_look) {
            let overlay = &self.documents.overlay;
            for tracked in &mut self.projects {
                let has_changed = |findings: &Findings| findings.changed(overlay).next().is_some();
                if tracked.findings.as_ref().is_some_and(has_changed) {
                    tracked.needs_check = true;
                    let is_gone = |path: &PathBuf| !path.exists() && overlay.get(path).is_none();
                    self.needs_discovery |= tracked.project.tools.iter().any(is_gone);
                }
            }
        }
        if std::mem::take(&mut self.needs_discovery) {
            self.replace(discovery::projects(&self.documents), false);
        }
        self.adopt_loose_files();
    }

    fn check(&mut self, index: usize) {
        self.checks += 1;
        let tracked = &mut self.projects[index];
        // These come first, so that a check that panics is not repeated at once, and an outdated server stops.
        (tracked.needs_check, tracked.findings, tracked.analysis) = (false, None, None);
        tracked.checked_at = self.checks;
        let (findings, analysis) =
            analyse(&tracked.project, &self.documents.overlay, &tracked.memory);
        let main_file = tracked.main_file().cloned().unwrap_or_default();
        tracked.diagnostics = diagnostics::by_file(&findings, &main_file, &self.documents);
        (tracked.findings, tracked.analysis) = (Some(findings), Some(analysis));
        self.rest_idle_projects();
        self.adopt_loose_files();
    }

    fn rest_idle_projects(&mut self) {
        let open = &self.documents.open;
        let mut idle: Vec<_> = self
            .projects
            .iter_mut()
            .filter(|tracked| !open.keys().any(|path| tracked.has_read(path)))
            .collect();
        idle.sort_by_key(|tracked| std::cmp::Reverse(tracked.checked_at));
        for tracked in idle.into_iter().skip(IDLE_PROJECTS_KEPT) {
            (tracked.analysis, tracked.memory) = (None, self.memory.sibling());
        }
    }

    /// Makes a project of each open file of ours that no project has read.
    fn adopt_loose_files(&mut self) {
        // One that has never been checked may yet turn out to name the file.
        if self.projects.iter().any(|tracked| tracked.checked_at == 0) {
            return;
        }
        let mut wanted = Vec::new();
        for (path, document) in &mut self.documents.open {
            let is_own = |tracked: &Tracked| {
                let project = &tracked.project;
                project.workflow.as_ref().or(tracked.main_file()) == Some(path) && tracked.is_loose
            };
            // A loose workflow's project repeats another, and so does not count.
            let readers = || {
                self.projects
                    .iter()
                    .filter(|tracked| !is_own(tracked) && tracked.project.workflow.is_none())
            };
            if readers().any(|tracked| tracked.has_read(path)) {
                continue;
            }
            let mut project = Project::default();
            match document.guessed_format() {
                Some(Format::Tools) => project.tools.push(path.clone()),
                Some(Format::Resources) => project.resources = Some(path.clone()),
                Some(Format::Workflow) => {
                    let around = readers().filter(|tracked| tracked.depth_above(path).is_some());
                    if let Some(nearest) =
                        around.max_by_key(|tracked| (tracked.depth_above(path), !tracked.is_loose))
                    {
                        project = nearest.project.clone();
                    }
                    project.workflow = Some(path.clone());
                }
                None => continue,
            }
            wanted.push(project);
        }
        self.replace(wanted, true);
    }

    /// Makes `wanted` the loose projects, or the others. One that is there already keeps all that it has.
    fn replace(&mut self, wanted: Vec<Project>, are_loose: bool) {
        self.projects
            .retain(|tracked| tracked.is_loose != are_loose || wanted.contains(&tracked.project));
        for project in wanted {
            match self
                .projects
                .iter_mut()
                .find(|tracked| tracked.project == project)
            {
                Some(tracked) => tracked.is_loose &= are_loose,
                None => self.projects.push(Tracked {
                    project,
                    is_loose: are_loose,
                    needs_check: true,
                    memory: self.memory.sibling(),
                    findings: None,
                    analysis: None,
                    diagnostics: ByFile::new(),
                    checked_at: 0,
                }),
            }
        }
    }
}
