//! One lock file as it is and as this run would write it, and how the two differ.

use std::collections::BTreeSet;
use std::path::PathBuf;

use serde_json::Value;
use toolwright_check::engine::constraints::Constraints;
use toolwright_check::engine::lock::{
    Answer, COMMAND, LockFile, LockedDatasource, LockedType, server_drift,
};
use toolwright_check::engine::server::LiveServer;
use toolwright_check::resources::DatasourceEntry;
use toolwright_check::resources::scripts::fingerprints;
use toolwright_plan::Driver;

use super::store;

/// A lock file as it is, and as this run would write it.
pub struct Revision {
    /// The path as the YAML gives it.
    pub path: PathBuf,
    /// Empty if there is no file, or a damaged one.
    pub old: LockFile,
    /// If a merge has damaged the file, what each side had.
    pub conflict_sides: Vec<LockFile>,
    pub new: LockFile,
}

fn name(datasource: &DatasourceEntry) -> &str {
    datasource.name.as_deref().unwrap_or_default()
}

impl Revision {
    /// Reads the old file. The new one starts empty.
    pub fn read(path: PathBuf) -> Self {
        let text = store::read(&path).unwrap_or_default();
        let (old, conflict_sides) = match LockFile::parse(&text) {
            Ok(old) => (old, Vec::new()),
            Err(_) => {
                let sides = ['<', '='].map(|marker| conflict_side(&text, marker));
                (LockFile::default(), sides.into_iter().flatten().collect())
            }
        };
        Self {
            path,
            old,
            conflict_sides,
            new: LockFile::default(),
        }
    }

    /// The datasource's part of the new file, for which `server` answers.
    pub fn section(
        &mut self,
        datasource: &DatasourceEntry,
        server: &LiveServer,
    ) -> &mut LockedDatasource {
        let empty = || LockedDatasource {
            server: server.version(),
            ..LockedDatasource::new(server.driver(), fingerprints(&datasource.scripts))
        };
        self.new
            .datasources
            .entry(name(datasource).to_owned())
            .or_insert_with(empty)
    }

    /// How the old file differs from `answer`, which is for a `statement` of `tool` in the tools file `file`.
    pub fn answer_drift(
        &self,
        datasource: &DatasourceEntry,
        driver: Driver,
        file: &str,
        tool: &str,
        statement: &str,
        answer: &Answer,
    ) -> Option<String> {
        if let Some(old) = self.old.datasources.get(name(datasource))
            && old.driver == driver
            && let Some(entry) = old.entry(file, tool, statement)
        {
            if let Some(why) = server_drift(old.server_of(entry), datasource) {
                return Some(format!("it {why}"));
            }
            let behind = || "it was locked with an earlier schema".to_owned();
            entry.answer.drift(answer).or(entry.is_behind.then(behind))
        } else {
            Some("this statement is not in it".to_owned())
        }
    }

    /// What the old file has for a key under the datasource's `types`.
    pub fn old_type(&self, datasource: &DatasourceEntry, key: &str) -> Option<&LockedType> {
        self.old.datasources.get(name(datasource))?.types.get(key)
    }

    /// The datasource's constraints in the old file.
    pub fn old_constraints(&self, datasource: &DatasourceEntry) -> Option<&Constraints> {
        let old = self.old.datasources.get(name(datasource))?;
        old.constraints.as_ref()
    }

    /// How the old file differs from the `definition` of `tool` on the MCP server `server`.
    pub fn remote_drift(&self, server: &str, tool: &str, definition: &Value) -> Option<String> {
        let old_tools = self.old.mcp_servers.get(server);
        match old_tools.and_then(|tools| tools.get(tool)) {
            Some(old) if old == definition => None,
            Some(_) => Some("the server's definition has changed".to_owned()),
            None => Some("it is not in it".to_owned()),
        }
    }

    /// How the old file differs as a whole, once each of its answers has been compared, and what to do about that.
    pub fn file_drift(&self) -> Option<String> {
        let relock = |drift: String| Some(format!("{drift}; run `{COMMAND}`"));
        if let Some((resource, tool)) = tools(&self.old).difference(&tools(&self.new)).next() {
            return relock(format!(
                "it has `{tool}` of `{resource}`, which no tool uses"
            ));
        }
        for (name, now) in &self.new.datasources {
            if !now.schema.is_empty()
                && let Some(old) = self.old.datasources.get(name)
                && let Some(drift) = old.schema_drift(&now.schema)
            {
                return relock(drift);
            }
        }
        let sections = self.new.datasources.values();
        let mut entries = sections.flat_map(|section| section.tools.values().flatten());
        if let Some(entry) = entries.find(|entry| entry.is_behind) {
            let file = match entry.file() {
                Some(file) => format!("`{file}`"),
                None => "another tools file".to_owned(),
            };
            return Some(format!(
                "{file} was locked with an earlier schema; give that file to `{COMMAND}`, or add `--prune`"
            ));
        }
        if self.old.mcp_servers != self.new.mcp_servers {
            return relock("an MCP server's tools have changed".to_owned());
        }
        None
    }

    /// How many tools the new file has.
    pub fn tool_count(&self) -> usize {
        tools(&self.new).len()
    }
}

/// The resource and the name of each tool that `file` records.
fn tools(file: &LockFile) -> BTreeSet<(&String, &String)> {
    let mut all = BTreeSet::new();
    for (datasource, locked) in &file.datasources {
        all.extend(locked.tools.keys().map(|tool| (datasource, tool)));
    }
    for (server, tools) in &file.mcp_servers {
        all.extend(tools.keys().map(|tool| (server, tool)));
    }
    all
}

/// What one side of a failed merge had. `wanted` is the character of the marker that starts its lines.
fn conflict_side(text: &str, wanted: char) -> Option<LockFile> {
    // `<` starts our lines, `|` the ancestor's and `=` theirs. After `>` come lines that both sides have.
    let mut last_marker = '>';
    let mut lines = String::new();
    for line in text.lines() {
        let starts_line = |c: &char| line.starts_with(&c.to_string().repeat(7));
        match ['<', '|', '=', '>'].into_iter().find(starts_line) {
            Some(marker) => last_marker = marker,
            None if last_marker == '>' || last_marker == wanted => lines.extend([line, "\n"]),
            None => {}
        }
    }
    LockFile::parse(&lines).ok()
}
