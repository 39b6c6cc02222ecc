//! The SQL files of a folder, before any runner has picked from them.

use std::ops::Range;
use std::path::Path;
use std::sync::Arc;

use toolwright_plan::Driver;

use crate::input::files::{CONFIG_BYTES, DATA_BYTES};
use crate::input::tree::Text;
use crate::resources::scripts;
use crate::{Diagnostic, Files, Report, Source};

/// The files that list what a runner applies. One lies beside the folder.
const LISTS: [&str; 3] = ["meta/_journal.json", "sqitch.plan", "../sqitch.plan"];

/// One item of `schema`: a folder, or a file alone.
#[derive(Clone)]
pub struct Folder {
    pub named: Text,
    /// The database that it is read for.
    pub driver: Driver,
    /// Whether `schema` names the one file itself.
    pub is_one_file: bool,
    /// Its SQL files at any depth, by path.
    pub files: Vec<File>,
    lists: Vec<(&'static str, Arc<Source>)>,
}

/// A SQL file.
#[derive(Clone)]
pub struct File {
    /// Its path as `schema` would have it.
    pub shown: String,
    /// From the folder, with `/` between its parts.
    pub path: String,
    /// A file that cannot be read is a fault only if it runs.
    pub source: Result<Arc<Source>, Diagnostic>,
    /// The lines that start as a comment does, among which are the runners' markers.
    comments: Vec<Range<usize>>,
}

impl Folder {
    pub fn read(
        named: &Text,
        driver: Driver,
        files: &mut Files,
        report: &mut Report,
    ) -> Option<Self> {
        let (root, faults) = (named.path(), report.faults());
        let mut found = Vec::new();
        for path in files.expand(&root, &["sql", "pgsql", "psql"], Some(named.span()), report) {
            // golang-migrate takes any extension after a direction. Other such files are scripts for a client.
            let name = path
                .file_name()
                .unwrap_or_default()
                .to_string_lossy()
                .to_lowercase();
            if path != root && !name.ends_with(".sql") && !name.contains(".up.") {
                continue;
            }
            let parts = path
                .strip_prefix(&root)
                .into_iter()
                .flatten()
                .map(|part| part.to_string_lossy());
            found.push(File::new(
                named,
                parts.collect::<Vec<_>>().join("/"),
                source(&path, named, files),
            ));
        }
        found.sort_by(|a, b| a.path.cmp(&b.path));
        let mut lists = Vec::new();
        for name in LISTS
            .into_iter()
            .filter(|name| root.is_dir() && root.join(name).is_file())
        {
            lists.push((
                name,
                files.read(&root.join(name), DATA_BYTES, Some(named.span()), report)?,
            ));
        }
        let folder = Self {
            named: named.clone(),
            driver,
            is_one_file: !root.is_dir(),
            files: found,
            lists,
        };
        if folder.files.is_empty() && report.faults() == faults {
            report.error(
                named.span(),
                format!("the folder `{}` holds no `.sql` file", root.display()),
            );
        }
        Some(folder).filter(|folder| !folder.files.is_empty())
    }

    /// Several as one, in which each has a folder that is named for its place in the list.
    pub fn joined(folders: &[Self]) -> Self {
        let mut files = Vec::new();
        for (index, folder) in folders.iter().enumerate() {
            files.extend(folder.files.iter().map(|file| File {
                path: format!("{index}/{}", file.path),
                ..file.clone()
            }));
        }
        files.sort_by(|a, b| a.path.cmp(&b.path));
        Self {
            files,
            ..folders[0].clone()
        }
    }

    /// Its path as `schema` has it.
    pub fn name(&self) -> &str {
        self.named.trim().trim_end_matches('/')
    }

    /// Whether its real path ends with these parts.
    pub fn is_at(&self, end: &str) -> bool {
        let root = self.named.path();
        [root.canonicalize().ok(), Some(root)]
            .into_iter()
            .flatten()
            .any(|path| path.ends_with(end))
    }

    /// The text of one of the [`LISTS`].
    pub fn list(&self, name: &str) -> Option<&str> {
        debug_assert!(LISTS.contains(&name));
        self.lists
            .iter()
            .find(|(own, _)| *own == name)
            .map(|(_, source)| source.text())
    }

    /// Whether there is such a file, from the folder.
    pub fn has(&self, path: &str) -> bool {
        self.named.path().join(path).is_file()
    }

    /// Whether there is such a file and it has `word`. It may be another program's, so one that is no text has not.
    pub fn has_saying(&self, path: &str, word: &str) -> bool {
        let read = || Files::default().source(&self.named.path().join(path), CONFIG_BYTES, None);
        self.has(path) && read().is_ok_and(|source| source.text().contains(word))
    }

    pub fn file(&self, path: &str) -> Option<&File> {
        self.files
            .binary_search_by(|file| file.path.as_str().cmp(path))
            .ok()
            .map(|index| &self.files[index])
    }

    /// The files that are directly in it.
    pub fn top(&self) -> impl Iterator<Item = &File> {
        self.inside("")
    }

    /// The files that are directly in one of its folders, whose path ends with a slash.
    pub fn inside<'a>(&'a self, folder: &'static str) -> impl Iterator<Item = &'a File> {
        self.files
            .iter()
            .filter(move |file| file.path.strip_suffix(file.name()) == Some(folder))
    }
}

impl File {
    fn new(folder: &Text, path: String, source: Result<Arc<Source>, Diagnostic>) -> Self {
        let (mut comments, mut start) = (Vec::new(), 0);
        for line in source
            .iter()
            .flat_map(|source| source.text().split_inclusive('\n'))
        {
            let text = line.trim_start();
            if text.starts_with("--") || text.starts_with('#') {
                comments.push(start..start + line.len());
            }
            start += line.len();
        }
        let folder = folder.trim().trim_end_matches('/');
        let shown = if path.is_empty() {
            folder.to_owned()
        } else {
            format!("{folder}/{path}")
        };
        Self {
            shown,
            path,
            source,
            comments,
        }
    }

    /// The last part of its path.
    pub fn name(&self) -> &str {
        self.path.rsplit('/').next().unwrap_or_default()
    }

    /// Its name without its extension.
    pub fn stem(&self) -> &str {
        self.name().rsplit_once('.').map_or("", |(stem, _)| stem)
    }

    /// Its text; empty if it cannot be read.
    pub fn text(&self) -> &str {
        self.source.as_ref().map_or("", |source| source.text())
    }

    /// Each line that starts with `--` or `#`, trimmed, after the byte at which it starts.
    pub fn comments(&self) -> impl Iterator<Item = (usize, &str)> {
        self.comments
            .iter()
            .map(|line| (line.start, self.text()[line.clone()].trim()))
    }

    /// Whether one of those lines starts with this.
    pub fn has_comment(&self, start: &str) -> bool {
        self.comments().any(|(_, line)| line.starts_with(start))
    }
}

fn source(path: &Path, named: &Text, files: &mut Files) -> Result<Arc<Source>, Diagnostic> {
    if scripts::starts_with(path, b"PGDMP") {
        let fault = Diagnostic::error(format!(
            "`{}` is an archive of `pg_dump`, and no SQL",
            path.display()
        ));
        return Err(fault
            .at(named.span())
            .help("convert it with `pg_restore --schema-only --file schema.sql`"));
    }
    files.source(path, DATA_BYTES, Some(named.span()))
}
