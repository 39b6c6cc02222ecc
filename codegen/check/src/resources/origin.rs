//! Tells one resources.yaml from another, so that the tool sets of one file can share a database in memory.

use std::hash::Hasher;
use std::path::{Path, PathBuf};

use crate::report::source::Source;

/// A fingerprint of where the file is. Text that came from no file has none.
///
/// The path counts from the cargo workspace, so it is the same for every crate and on every machine. A program that
/// `is_running` may have been deployed with a copy and no workspace, and then counts from its working directory.
pub(super) fn fingerprint(source: &Source, is_running: bool) -> Option<String> {
    let path = Path::new(source.name()).canonicalize().ok()?;
    let stored = Source::new(&path, &std::fs::read_to_string(&path).ok()?);
    if stored.text() != source.text() {
        return None;
    }
    let is_workspace = |folder: &&Path| folder.join("Cargo.lock").is_file();
    let root = match path.ancestors().find(is_workspace) {
        Some(workspace) => workspace.to_owned(),
        None if is_running => Path::new(".").canonicalize().unwrap_or_default(),
        None => PathBuf::new(),
    };
    let mut hasher = fnv::FnvHasher::default();
    for part in path.strip_prefix(root).unwrap_or(&path) {
        hasher.write(part.as_encoded_bytes());
        hasher.write_u8(b'/');
    }
    Some(format!("{:016x}", hasher.finish()))
}
