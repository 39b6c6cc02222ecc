//! The database that a SQLite URL names.

use std::path::{Path, PathBuf};

/// Where a SQLite database is.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum SqliteLocation {
    /// In the process.
    Memory,
    /// In this file, which exists.
    File(PathBuf),
}

impl SqliteLocation {
    /// Whether `url` names an in-memory database. Looks at no file.
    pub fn is_memory(url: &str) -> bool {
        let (path, query) = split(url);
        matches!(path.trim_start_matches('/'), ":memory:" | "")
            || query.split('&').any(|p| p == "mode=memory")
    }

    /// Finds the database of a `sqlite:` URL, with relative paths starting from `base`.
    ///
    /// `sqlite:///a/b.db` is absolute to sqlx and relative to SQLAlchemy, so it means whichever exists.
    pub fn find(url: &str, base: Option<&Path>) -> Result<Self, String> {
        if Self::is_memory(url) {
            return Ok(Self::Memory);
        }
        let path = split(url).0;
        let relative = |path: &str| base.unwrap_or(Path::new("")).join(path);
        let candidates = match path.strip_prefix('/') {
            Some(rest) if rest.starts_with('/') => vec![PathBuf::from(rest)],
            Some(rest) if rest.starts_with("./") || rest.starts_with("../") => vec![relative(rest)],
            Some(rest) => vec![PathBuf::from(path), relative(rest)],
            None => vec![relative(path)],
        };
        let mut found: Vec<_> = candidates.iter().filter_map(|path| path.canonicalize().ok()).collect();
        found.dedup();
        let quoted =
            |path: &PathBuf| format!("`{}`", std::path::absolute(path).as_ref().unwrap_or(path).display());
        let named: Vec<_> = candidates.iter().map(quoted).collect();
        match found.as_slice() {
            [only] if only.is_file() => Ok(Self::File(only.clone())),
            [only] => Err(format!("{} is not a file, so it is no SQLite database", quoted(only))),
            [] => Err(format!("there is no SQLite database at {}", named.join(" or "))),
            _ => Err(format!(
                "the SQLite URL could mean both {}; write `sqlite:///./a.db` or `sqlite:////a.db`",
                named.join(" and ")
            )),
        }
    }
}

/// The path and the query.
fn split(url: &str) -> (&str, &str) {
    let rest = url.trim().split_once(':').map_or("", |(_, rest)| rest);
    let rest = rest.strip_prefix("//").unwrap_or(rest);
    rest.split_once('?').unwrap_or((rest, ""))
}
