//! Keeps the entries that a run did not ask about. One is dropped only if its own file no longer has the tool.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use toolwright_check::engine::lock::{LockFile, LockedDatasource, LockedEntry, ToolsFile};

use super::revision::Revision;
use crate::output;

/// What became of the entries that were not asked about, where a person should know. Each is a tool in words.
#[derive(Default)]
pub struct Unasked {
    /// With the reason.
    pub dropped: BTreeSet<String>,
    /// Those of version 1, which are kept since nothing says whose they are.
    pub of_no_file: BTreeSet<String>,
}

impl Unasked {
    /// Prints a note for each.
    pub fn tell(&self) {
        for tool in &self.dropped {
            output::note(format_args!("dropped {tool}"));
        }
        for tool in &self.of_no_file {
            output::note(format_args!(
                "kept {tool}, whose tools file is not recorded: lock that file too or, if none has it, \
                 give all your tools files and `--prune`"
            ));
        }
    }
}

/// Adds to the new file what it must keep of the old one.
pub fn keep(revision: &mut Revision) -> Unasked {
    let Revision {
        path,
        old,
        conflict_sides,
        new,
    } = revision;
    let mut keeper = Keeper {
        lock: path,
        files: BTreeMap::new(),
        unasked: Unasked::default(),
    };
    for old in [&*old].into_iter().chain(conflict_sides.iter()) {
        for (name, section) in &old.datasources {
            keeper.datasource(name, section, new);
        }
        keeper.remote_tools(old, new);
    }
    keeper.unasked
}

struct Keeper<'a> {
    lock: &'a Path,
    /// The tools files that have been read, by their names in the lock file.
    files: BTreeMap<String, ToolsFile>,
    unasked: Unasked,
}

impl Keeper<'_> {
    fn file(&mut self, name: &str) -> &ToolsFile {
        self.files
            .entry(name.to_owned())
            .or_insert_with(|| ToolsFile::read(self.lock, name))
    }

    fn note_dropped(&mut self, resource: &str, tool: &str, file: &str) {
        let why = if let ToolsFile::Missing = self.file(file) {
            "is gone"
        } else {
            "no longer has it"
        };
        self.unasked
            .dropped
            .insert(format!("`{tool}` of `{resource}`, since `{file}` {why}"));
    }

    fn datasource(&mut self, name: &str, old: &LockedDatasource, new: &mut LockFile) {
        let emptied = || LockedDatasource {
            tools: BTreeMap::new(),
            ..old.clone()
        };
        let was_asked = new.datasources.contains_key(name);
        let section = new
            .datasources
            .entry(name.to_owned())
            .or_insert_with(emptied);
        // The section now names today's schema. An entry that is carried over from another schema is marked as behind.
        let has_new_column_type = section
            .types
            .keys()
            .any(|key| key.contains('.') && !old.types.contains_key(key));
        let is_outdated = section.driver != old.driver
            || has_new_column_type
            || !section.schema.is_empty() && section.schema != old.schema;

        for (tool, entries) in &old.tools {
            let fresh = section.tools.remove(tool).unwrap_or_default();
            let mut all = fresh.clone();
            for entry in entries
                .iter()
                .filter(|entry| self.keeps(name, tool, entry, &fresh))
            {
                // The section also names today's server, so an entry that another server gave names its own.
                let server = old
                    .server_of(entry)
                    .filter(|server| Some(*server) != section.server);
                all.push(LockedEntry {
                    is_behind: entry.is_behind || is_outdated,
                    server,
                    ..entry.clone()
                });
            }
            // An entry that is carried over may be of a tool with `violations`.
            if all.len() > fresh.len() && !is_outdated && section.constraints.is_none() {
                section.constraints.clone_from(&old.constraints);
            }
            // The text must not depend on which file was locked last.
            all.sort_by(|a, b| a.file().cmp(&b.file()));
            if !all.is_empty() {
                section.tools.insert(tool.clone(), all);
            }
        }
        if !was_asked && section.tools.is_empty() {
            new.datasources.remove(name);
        }
    }

    /// Whether an old `entry` of `tool` stays beside the `fresh` ones of that name.
    fn keeps(
        &mut self,
        datasource: &str,
        tool: &str,
        entry: &LockedEntry,
        fresh: &[LockedEntry],
    ) -> bool {
        let Some(file) = entry.file() else {
            if fresh.is_empty() {
                self.unasked
                    .of_no_file
                    .insert(format!("`{tool}` of `{datasource}`"));
            }
            return fresh.is_empty();
        };
        if fresh.iter().any(|own| own.file() == Some(file)) {
            return false;
        }
        let has_it = self.file(file).has_sql_tool(datasource, tool);
        if !has_it && fresh.is_empty() {
            self.note_dropped(datasource, tool, file);
        }
        has_it
    }

    fn remote_tools(&mut self, old: &LockFile, new: &mut LockFile) {
        for (server, tools) in &old.mcp_servers {
            for (tool, definition) in tools {
                let (owners, was_asked) = (
                    old.files_of_remote(server, tool),
                    new.has_remote(server, tool),
                );
                if owners.is_empty() && !was_asked {
                    self.unasked
                        .of_no_file
                        .insert(format!("`{tool}` of `{server}`"));
                    new.record_remote(server, tool, definition, None);
                }
                for file in &owners {
                    if self.file(file).has_remote_tool(server, tool) {
                        new.record_remote(server, tool, definition, Some(file));
                    }
                }
                if let Some(file) = owners.first().filter(|_| !new.has_remote(server, tool)) {
                    self.note_dropped(server, tool, file);
                }
            }
        }
    }
}
