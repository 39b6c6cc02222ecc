//! Tells one resources.yaml from another, so that the tool sets of one file can share a database in memory.

use std::hash::Hasher;
use std::path::Path;

use crate::report::source::Source;

/// A fingerprint of where the file is. Text that came from no file has none.
///
/// The path counts from the cargo workspace, or else from the working directory. So it is the same for every
/// crate, on every machine, and for the copy that a program is deployed with.
pub(super) fn fingerprint(source: &Source) -> Option<String> {
    let path = Path::new(source.name()).canonicalize().ok()?;
    let stored = Source::new(&path, &std::fs::read_to_string(&path).ok()?);
    if stored.text() != source.text() {
        return None;
    }
    let is_workspace = |folder: &&Path| folder.join("Cargo.lock").is_file();
    let root = match path.ancestors().find(is_workspace) {
        Some(workspace) => workspace.to_owned(),
        None => Path::new(".").canonicalize().ok()?,
    };
    let mut hasher = fnv::FnvHasher::default();
    for part in path.strip_prefix(root).unwrap_or(&path) {
        hasher.write(part.as_encoded_bytes());
        hasher.write_u8(b'/');
    }
    Some(format!("{:016x}", hasher.finish()))
}
