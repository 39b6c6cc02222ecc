//! Finds the files to add, and gives each a name that is the same from any working directory and on any machine.

use std::collections::BTreeMap;
use std::io;
use std::path::{Path, PathBuf};

use walkdir::{DirEntry, WalkDir};

use crate::failure::{Failure, Outcome};

const EXTENSIONS: [(&str, Format); 7] = [
    ("md", Format::Markdown),
    ("markdown", Format::Markdown),
    ("mdx", Format::Markdown),
    ("txt", Format::Text),
    ("text", Format::Text),
    ("jsonl", Format::JsonLines),
    ("ndjson", Format::JsonLines),
];

#[derive(Clone, Copy)]
pub enum Format {
    Markdown,
    Text,
    JsonLines,
}

pub struct SourceFile {
    pub path: PathBuf,
    /// Its path from the project's folder, with `/` between the parts.
    pub name: String,
    pub format: Format,
}

/// The folder of resources.yaml.
pub struct Project(PathBuf);

impl Project {
    pub fn of(resources: &Path) -> Outcome<Self> {
        let file = located(resources).map_err(|error| unreadable(resources, &error))?;
        Ok(Self(file.parent().unwrap_or(&file).to_owned()))
    }

    /// The files that `paths` name, and those of a known format in the folders that they name, each once.
    pub fn files_in(&self, paths: &[PathBuf]) -> Outcome<Vec<SourceFile>> {
        let is_hidden = |entry: &DirEntry| {
            entry.depth() > 0 && entry.file_name().as_encoded_bytes().starts_with(b".")
        };
        let mut files = BTreeMap::new();
        for given in paths {
            let folder = self.name_of(given)?;
            let walk = WalkDir::new(given).follow_links(true).into_iter();
            for entry in walk.filter_entry(|entry| !is_hidden(entry)) {
                let entry = match entry {
                    Ok(entry) => entry,
                    Err(error) if is_of_other_file(&error) => continue,
                    Err(error) if error.depth() == 0 && is_missing(&error) => {
                        let why = "it does not exist\nhelp: `vectors remove` drops the pieces of what is gone";
                        return Err(unreadable(given, &why));
                    }
                    Err(error) => return Err(unreadable(given, &error)),
                };
                let format = format_of(entry.path()).filter(|_| entry.file_type().is_file());
                let Some(format) = format else {
                    if entry.depth() == 0 && !entry.file_type().is_dir() {
                        let endings = EXTENSIONS.map(|(extension, _)| extension).join(", .");
                        return Err(unreadable(
                            given,
                            &format_args!("its name must end in .{endings}"),
                        ));
                    }
                    continue;
                };
                let inside = entry.path().strip_prefix(given).unwrap_or(entry.path());
                let name = with_slashes(&Path::new(&folder).join(inside));
                let path = entry.into_path();
                files.insert(name.clone(), SourceFile { path, name, format });
            }
        }
        Ok(files.into_values().collect())
    }

    /// The names of files or folders, which need not exist. The project's own folder has the empty name.
    pub fn names_of(&self, paths: &[PathBuf]) -> Outcome<Vec<String>> {
        paths.iter().map(|path| self.name_of(path)).collect()
    }

    fn name_of(&self, path: &Path) -> Outcome<String> {
        let whole = located(path).map_err(|error| unreadable(path, &error))?;
        Ok(with_slashes(
            &pathdiff::diff_paths(&whole, &self.0).unwrap_or(whole),
        ))
    }

    /// Whether the file of this name exists. In doubt it does.
    pub fn has(&self, name: &str) -> bool {
        self.0.join(name).try_exists().unwrap_or(true)
    }
}

/// Whether the file `name` is one of `places`, or is inside one.
pub fn is_under(name: &str, places: &[String]) -> bool {
    places.iter().any(|place| {
        let inside = Path::new(name).strip_prefix(place);
        inside.is_ok_and(|inside| !inside.starts_with(".."))
    })
}

/// `path` from the root, with the links among the folders above it resolved. Its own name stays, since it may be a link or gone.
fn located(path: &Path) -> io::Result<PathBuf> {
    let path = std::path::absolute(path)?;
    let (Some(parent), Some(name)) = (path.parent(), path.file_name()) else {
        return path.canonicalize();
    };
    let parent = parent.canonicalize().or_else(|_| located(parent))?;
    Ok(parent.join(name))
}

fn with_slashes(path: &Path) -> String {
    let parts: Vec<_> = path.iter().map(|part| part.to_string_lossy()).collect();
    parts.join("/")
}

fn format_of(path: &Path) -> Option<Format> {
    let extension = path.extension()?;
    let known = EXTENSIONS
        .iter()
        .find(|(own, _)| extension.eq_ignore_ascii_case(own));
    known.map(|(_, format)| *format)
}

fn is_missing(error: &walkdir::Error) -> bool {
    error
        .io_error()
        .is_some_and(|error| error.kind() == io::ErrorKind::NotFound)
}

/// Whether it is about a broken link whose name says that it would be passed over anyway.
fn is_of_other_file(error: &walkdir::Error) -> bool {
    let is_other = |path: &Path| path.extension().is_some() && format_of(path).is_none();
    error.depth() > 0 && is_missing(error) && error.path().is_some_and(is_other)
}

fn unreadable(path: &Path, why: &dyn std::fmt::Display) -> Failure {
    Failure::fault(format_args!("cannot read `{}`: {why}", path.display()))
}
