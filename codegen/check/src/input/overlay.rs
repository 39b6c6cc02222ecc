//! The text that an editor has not saved, and what tells whether a file has changed since it was read.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::SystemTime;

/// Texts that stand in for files, which need not exist. Cloning one is cheap.
#[derive(Clone, Debug, Default)]
pub struct Overlay {
    /// By real path, each with the number of the change that set it.
    texts: Arc<BTreeMap<PathBuf, (u64, Arc<str>)>>,
    changes: u64,
}

/// The state of a file or a folder. It differs after any change.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Stamp {
    Missing,
    Unsaved(u64),
    File(Option<SystemTime>, u64),
    /// With the files that only the overlay has in it.
    Folder(Option<SystemTime>, Vec<PathBuf>),
}

/// The one name of a file, without links or `..`. The file itself need not exist.
pub fn real_path(path: &Path) -> PathBuf {
    let through_folder = || Some(path.parent()?.canonicalize().ok()?.join(path.file_name()?));
    let real = path.canonicalize().ok().or_else(through_folder);
    real.unwrap_or_else(|| path.to_owned())
}

impl Overlay {
    /// Lets `text` stand in for the file.
    pub fn set(&mut self, path: &Path, text: &str) {
        self.changes += 1;
        Arc::make_mut(&mut self.texts).insert(real_path(path), (self.changes, text.into()));
    }

    /// Lets the file count again.
    pub fn remove(&mut self, path: &Path) {
        Arc::make_mut(&mut self.texts).remove(&real_path(path));
    }

    /// The text that stands in for the file.
    pub fn get(&self, path: &Path) -> Option<&str> {
        self.texts.get(&real_path(path)).map(|(_, text)| &**text)
    }

    /// The files directly in `folder` that have never been saved.
    pub(crate) fn new_files_in(&self, folder: &Path) -> Vec<PathBuf> {
        let real = real_path(folder);
        let mut found = Vec::new();
        for path in self.texts.keys() {
            if path.parent() == Some(&real) && !path.exists() {
                found.extend(path.file_name().map(|name| folder.join(name)));
            }
        }
        found
    }

    pub(crate) fn stamp(&self, path: &Path) -> Stamp {
        if let Some((change, _)) = self.texts.get(&real_path(path)) {
            return Stamp::Unsaved(*change);
        }
        match path.metadata() {
            Ok(folder) if folder.is_dir() => {
                Stamp::Folder(folder.modified().ok(), self.new_files_in(path))
            }
            Ok(file) => Stamp::File(file.modified().ok(), file.len()),
            Err(_) => Stamp::Missing,
        }
    }
}
