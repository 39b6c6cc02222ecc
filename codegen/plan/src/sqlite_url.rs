//! The database that a SQLite URL names.

use std::path::{Path, PathBuf};

use percent_encoding::{AsciiSet, CONTROLS, percent_decode_str, percent_encode};

/// What would end a path in a URL, or be decoded there.
const RESERVED: &AsciiSet = &CONTROLS.add(b'%').add(b'?').add(b'#');

/// Where a SQLite database is.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum SqliteLocation {
    /// In the process.
    Memory,
    /// In this file, which exists. The path is absolute, and may lead through links.
    File(PathBuf),
}

impl SqliteLocation {
    /// Whether `url` names an in-memory database. Looks at no file.
    pub fn is_memory(url: &str) -> bool {
        let (path, query) = split(url);
        matches!(
            percent_decode_str(path)
                .decode_utf8_lossy()
                .trim_start_matches('/'),
            ":memory:" | ""
        ) || query.split('&').any(|p| p == "mode=memory")
    }

    /// Finds the database of a `sqlite:` URL, with relative paths starting from `base`.
    ///
    /// `sqlite:///a/b.db` is absolute to sqlx and relative to SQLAlchemy, so it means whichever exists.
    pub fn find(url: &str, base: Option<&Path>) -> Result<Self, String> {
        if Self::is_memory(url) {
            return Ok(Self::Memory);
        }
        SqliteOptions::of(url)?;
        let written = split(url).0;
        let mut candidates = meanings(&percent_decode_str(written).decode_utf8_lossy(), base);
        // A file may have `%20` in its very name.
        if !candidates.iter().any(|path| path.exists()) {
            let literal = meanings(written, base);
            candidates = if literal.iter().any(|path| path.exists()) {
                literal
            } else {
                candidates
            };
        }
        let mut found: Vec<_> = candidates.iter().filter(|path| path.exists()).collect();
        found.dedup_by_key(|path| path.canonicalize().ok());
        let quoted = |path: &PathBuf| {
            format!(
                "`{}`",
                std::path::absolute(path).as_ref().unwrap_or(path).display()
            )
        };
        let named: Vec<_> = candidates.iter().map(quoted).collect();
        match found.as_slice() {
            [only] if only.is_file() => std::path::absolute(only)
                .map(Self::File)
                .map_err(|why| why.to_string()),
            [only] => Err(format!(
                "{} is not a file, so it is no SQLite database",
                quoted(only)
            )),
            [] => Err(format!(
                "there is no SQLite database at {}",
                named.join(" or ")
            )),
            _ => Err(format!(
                "the SQLite URL could mean both {}; write `sqlite:///./a.db` or `sqlite:////a.db`",
                named.join(" and ")
            )),
        }
    }
}

/// The files that a URL's path can mean.
fn meanings(path: &str, base: Option<&Path>) -> Vec<PathBuf> {
    let relative = |path: &str| base.unwrap_or(Path::new("")).join(path);
    match path.strip_prefix('/') {
        Some(rest) if rest.starts_with('/') => vec![PathBuf::from(rest)],
        Some(rest) if rest.starts_with("./") || rest.starts_with("../") => vec![relative(rest)],
        Some(rest) => vec![PathBuf::from(path), relative(rest)],
        None => vec![relative(path)],
    }
}

/// How a URL says that its file is to be opened.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct SqliteOptions {
    /// Whether writes are refused.
    pub read_only: bool,
    /// The parameters that SQLite itself reads, as the query of a URI.
    query: String,
}

impl SqliteOptions {
    /// Reads the URL's query. Options that change neither the file nor the right to write are passed over.
    pub fn of(url: &str) -> Result<Self, String> {
        let mut options = Self::default();
        for option in split(url).1.split('&') {
            let (key, written) = option.split_once('=').unwrap_or((option, "1"));
            let (key, value) = (key.to_ascii_lowercase(), written.to_ascii_lowercase());
            let is_on = || match value.as_str() {
                "1" | "true" | "yes" | "on" => Ok(true),
                "0" | "false" | "no" | "off" => Ok(false),
                _ => Err(format!("in the SQLite URL, `{key}` takes `1` or `0`")),
            };
            match (key.as_str(), value.as_str()) {
                ("mode", "ro" | "readonly" | "read-only" | "read_only") => options.read_only = true,
                ("mode", "rw" | "rwc" | "readwrite" | "memory") => {}
                ("mode", _) => {
                    return Err(
                        "in the SQLite URL, `mode` takes `ro`, `rw`, `rwc` or `memory`".to_owned(),
                    );
                }
                // Other drivers' ways to say `mode=ro`.
                ("readonly" | "read_only" | "query_only" | "_query_only", _) => {
                    options.read_only |= is_on()?
                }
                ("immutable", _) if is_on()? => {
                    options.read_only = true;
                    options.query += "&immutable=1";
                }
                ("vfs" | "nolock", _) => options.query += &format!("&{key}={written}"),
                _ => {}
            }
        }
        Ok(options)
    }

    /// What SQLite is given to open the file at `path`, which is absolute.
    pub fn uri(&self, path: &Path) -> String {
        format!(
            "file:{}?{}",
            percent_encode(path.as_os_str().as_encoded_bytes(), RESERVED),
            self.query
        )
    }
}

/// The path and the query.
fn split(url: &str) -> (&str, &str) {
    let rest = url.trim().split_once(':').map_or("", |(_, rest)| rest);
    let rest = rest.strip_prefix("//").unwrap_or(rest);
    rest.split_once('?').unwrap_or((rest, ""))
}
