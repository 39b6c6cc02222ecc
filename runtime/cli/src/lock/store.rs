//! Reads a lock file, and replaces it at one stroke.

use std::fs;
use std::io::{self, Write};
use std::path::Path;

use toolwright_check::input::files;

/// The file's text, which is empty if there is no file.
pub fn read(path: &Path) -> io::Result<String> {
    let bytes = match fs::read(path) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Vec::new(),
        other => other?,
    };
    let source = files::decode(path, &bytes).map_err(|fault| io::Error::other(fault.message()))?;
    Ok(source.text().to_owned())
}

/// A reader sees the old text or the new, also if this is interrupted.
pub fn replace(path: &Path, text: &str) -> io::Result<()> {
    // A link stays one.
    let path = path.canonicalize().or_else(|_| std::path::absolute(path))?;
    let folder = path.parent().unwrap_or(&path);
    fs::create_dir_all(folder)?;
    // A temporary file is private by default; this one gets what any new file would.
    let mut new = tempfile::Builder::new().make_in(folder, |path| fs::File::create_new(path))?;
    if let Ok(old) = fs::metadata(&path) {
        new.as_file().set_permissions(old.permissions())?;
    }
    new.write_all(text.as_bytes())?;
    new.as_file().sync_all()?;
    new.persist(&path).map(drop).map_err(|failed| failed.error)
}
