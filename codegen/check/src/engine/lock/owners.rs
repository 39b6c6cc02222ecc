//! Which tools file an entry of a lock file is for, and whether that file still has the tool.

use std::path::{Component, Path, PathBuf};

use crate::input::files::CONFIG_BYTES;
use crate::input::tree::{self, Node, Text};
use crate::{Files, Report};

/// The file of an entry that names none. Most projects have no other.
pub const USUAL_FILE: &str = "tools.yaml";

/// What the lock file that the key `lock` names calls the tools file in which `tool` is written.
///
/// That is its path from the lock file's folder, which is the same on every machine and in every working directory.
pub fn file_name(lock: &Text, tool: &Text) -> String {
    let path = Path::new(tool.span().source().name());
    let (from, to) = (real_folder(&lock.path()), real_folder(path));
    let shared = from
        .components()
        .zip(to.components())
        .take_while(|(a, b)| a == b)
        .count();
    let up = from.components().skip(shared).map(|_| Component::ParentDir);
    let parts = up
        .chain(to.components().skip(shared))
        .map(Component::as_os_str)
        .chain(path.file_name());
    parts
        .map(|part| part.to_string_lossy())
        .collect::<Vec<_>>()
        .join("/")
}

fn real_folder(file: &Path) -> PathBuf {
    let folder = file.parent().unwrap_or(Path::new("")).join(".");
    folder
        .canonicalize()
        .or_else(|_| std::path::absolute(&folder))
        .unwrap_or(folder)
}

/// What a tools file holds, read without checking it.
pub enum ToolsFile {
    /// There is no such file.
    Missing,
    /// It cannot be read or parsed, so it may hold anything.
    Unreadable,
    /// Its entries under `tools`.
    Tools(Vec<Node>),
}

impl ToolsFile {
    /// Reads the file that the lock file at `lock` calls `name`.
    pub fn read(lock: &Path, name: &str) -> Self {
        let (path, mut report) = (real_folder(lock).join(name), Report::default());
        if path.try_exists().is_ok_and(|exists| !exists) {
            return Self::Missing;
        }
        let source = Files::default().read(&path, CONFIG_BYTES, None, &mut report);
        let root = source.and_then(|source| tree::parse(&source, &mut report));
        let Some(root) = root.filter(|_| !report.has_errors()) else {
            return Self::Unreadable;
        };
        match root
            .get("tools")
            .filter(|tools| !tools.is_null())
            .map(Node::as_list)
        {
            Some(Some(tools)) => Self::Tools(tools.to_vec()),
            Some(None) => Self::Unreadable,
            None => Self::Tools(Vec::new()),
        }
    }

    /// Whether it may have the tool `name` on `datasource`.
    pub fn has_sql_tool(&self, datasource: &str, name: &str) -> bool {
        self.has(|tool| {
            text(tool, "datasource") == Some(datasource) && text(tool, "name") == Some(name)
        })
    }

    /// Whether it may have a tool that calls `remote` of the MCP server `server`.
    pub fn has_remote_tool(&self, server: &str, remote: &str) -> bool {
        self.has(|tool| {
            text(tool, "server") == Some(server)
                && text(tool, "tool").or(text(tool, "name")) == Some(remote)
        })
    }

    fn has(&self, is_wanted: impl Fn(&Node) -> bool) -> bool {
        match self {
            Self::Missing => false,
            Self::Unreadable => true,
            Self::Tools(tools) => tools.iter().any(is_wanted),
        }
    }
}

fn text<'a>(tool: &'a Node, key: &str) -> Option<&'a str> {
    Some(tool.get(key)?.as_text()?.as_str())
}
