//! The lock file's contents and text.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};
use serde_json::Value;
use toolwright_plan::{Driver, ServerVersion};

use super::owners::USUAL_FILE;
use super::{LockedValue, ServerType};
use crate::engine::analysis::RelationAccess;
use crate::engine::constraints::Constraints;
use crate::engine::shape::Shape;
use crate::sql::lexer::same_statement;

const VERSION: u64 = 2;
const HEADER: &str = "# Written by `toolwright tools lock`. Commit this file, and do not edit it.";

/// All that one file records.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct LockFile {
    /// By the datasource's name.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub datasources: BTreeMap<String, LockedDatasource>,
    /// By the server's name and then the tool's: its definition there.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub mcp_servers: BTreeMap<String, BTreeMap<String, Value>>,
    /// By the server's name and then the tool's: the tools files that use the tool, unless that is only tools.yaml.
    /// The set is empty for a tool that was recorded in version 1.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    mcp_files: BTreeMap<String, BTreeMap<String, BTreeSet<String>>>,
}

/// What one database said.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct LockedDatasource {
    /// Its kind.
    pub driver: Driver,
    /// The server that answered. Version 1 did not say.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub server: Option<ServerVersion>,
    /// The files of the `schema` that it was made from, each with a hash of its statements.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub schema: BTreeMap<String, String>,
    /// By the tool's name. It has several entries for its `choices` or `steps`, or if several files have that name.
    pub tools: BTreeMap<String, Vec<LockedEntry>>,
    /// The enums, domains and columns that the datasource's `types` name.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub types: BTreeMap<String, LockedType>,
    /// The schema's constraints, if a tool has `violations`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub constraints: Option<Constraints>,
}

/// What a server said of a key under `types`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct LockedType {
    /// The labels, if it is an enum.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub values: Vec<String>,
    /// If it is a column: itself, and the columns that refer to it by foreign keys, however indirectly.
    /// If it is a domain: the columns that have it.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub columns: Vec<String>,
}

impl LockedType {
    /// The entry for `column`. Each of `references` is a column and the one that it refers to.
    pub(crate) fn of_column(
        column: String,
        values: Vec<String>,
        references: &[(String, String)],
    ) -> Self {
        let (mut columns, mut followed) = (vec![column], 0);
        while let Some(target) = columns.get(followed).cloned() {
            for (from, _) in references
                .iter()
                .filter(|(_, to)| to.eq_ignore_ascii_case(&target))
            {
                if !columns.contains(from) {
                    columns.push(from.clone());
                }
            }
            followed += 1;
        }
        columns[1..].sort();
        Self { values, columns }
    }
}

/// Statements that got the same answer.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct LockedEntry {
    /// The tools file that it is for, unless that is tools.yaml beside the lock file; see [`LockedEntry::file`].
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub file: Option<String>,
    /// Whether a later run recorded another schema without being given this entry's tools file. Such an entry answers no build.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_behind: bool,
    /// The server that answered, if that is not the datasource's: a later run asked another one, without this entry's tools file.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub server: Option<ServerVersion>,
    /// Each with its `:name` parameters, and with the fragments of one combination of choices.
    pub statements: Vec<String>,
    /// What the server said.
    #[serde(flatten)]
    pub answer: Answer,
}

impl LockedEntry {
    /// The tools file that it is for, from the lock file's folder. Version 1 did not say.
    pub fn file(&self) -> Option<&str> {
        self.file
            .as_deref()
            .or((!self.answer.from_version_1).then_some(USUAL_FILE))
    }
}

/// What a server said of a statement.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Answer {
    /// Whether it changes nothing.
    pub read_only: bool,
    /// The parameters whose type is known.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub params: BTreeMap<String, LockedParam>,
    /// The result's columns.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub columns: Vec<LockedColumn>,
    /// The columns that an `INSERT` leaves out, though they are `NOT NULL` and have no default.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub left_out: Vec<String>,
    /// Whether MySQL may fill those: its mode is not strict, or the login cannot see the table's triggers.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub may_be_filled: bool,
    /// The `NOT NULL` columns in which it stores a plain NULL.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub given_null: Vec<String>,
    /// What it uses.
    #[serde(flatten)]
    pub access: RelationAccess,
    /// Whether it was first written in version 1, which had no `access`, `scale` or `catalog_type`.
    /// It stays so in a later file until its tool is locked again.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub from_version_1: bool,
}

/// A parameter.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct LockedParam {
    /// Its type. For `IN (:ids)` that of an array on PostgreSQL, and of one item on MySQL.
    #[serde(flatten)]
    pub ty: ServerType,
    /// On PostgreSQL, that type in the catalog, as `schema.name`. A domain has its own name here.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub catalog_type: Option<String>,
    /// The fewest decimal places among the columns that it is stored in, added to or taken from.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub scale: Option<i32>,
    /// The column that it is compared with or stored in.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub column: Option<String>,
    /// The column that each of its items is compared with or stored in, as in `= ANY(:ids)`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub item_column: Option<String>,
    /// Whether it is stored in a column that takes NULL.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub nullable: bool,
    /// Whether a NULL for it would be stored in a column that refuses one.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub needs_value: bool,
    /// Whether the statement casts it to its type, which the server would not infer from the words alone.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_cast: bool,
}

/// A column of the result.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct LockedColumn {
    /// Its name.
    pub name: String,
    /// Its type.
    #[serde(flatten)]
    pub ty: ServerType,
    /// Whether it is certain to have a value.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub not_null: bool,
    /// The table column that it shows. The first release did not record it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub origin: Option<String>,
    /// The decimal places of that column, if it declares them.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub scale: Option<i32>,
    /// What the statement builds there, if the column is under `nested` or has a declared shape.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub shape: Option<Shape<LockedValue>>,
}

#[derive(Serialize, Deserialize)]
struct Versioned<T> {
    version: u64,
    #[serde(flatten)]
    rest: T,
}

impl LockFile {
    /// Reads a file's text. The error completes "the lock file ..".
    pub fn parse(text: &str) -> Result<Self, String> {
        if let Some(version) = Self::version(text).filter(|version| *version > VERSION) {
            return Err(format!(
                "has version {version}, and this toolwright reads up to version {VERSION}: upgrade it"
            ));
        }
        let Versioned::<Self> {
            version,
            rest: mut file,
        } = serde_yaml::from_str(text).map_err(|error| format!("cannot be read: {error}"))?;
        if version < 2 {
            for datasource in file.datasources.values_mut() {
                for entry in datasource.tools.values_mut().flatten() {
                    entry.answer.from_version_1 = true;
                }
            }
            for (server, tools) in &file.mcp_servers {
                let unknown = tools.keys().map(|tool| (tool.clone(), BTreeSet::new()));
                file.mcp_files.insert(server.clone(), unknown.collect());
            }
        }
        Ok(file)
    }

    /// Whether it has `tool` of the MCP server `server`.
    pub fn has_remote(&self, server: &str, tool: &str) -> bool {
        self.mcp_servers
            .get(server)
            .is_some_and(|tools| tools.contains_key(tool))
    }

    /// The tools files that are known to use that tool.
    pub fn files_of_remote(&self, server: &str, tool: &str) -> BTreeSet<String> {
        match self.mcp_files.get(server).and_then(|tools| tools.get(tool)) {
            Some(files) => files.clone(),
            None if self.has_remote(server, tool) => BTreeSet::from([USUAL_FILE.to_owned()]),
            None => BTreeSet::new(),
        }
    }

    /// Adds that `file` uses that tool, and its `definition` unless it has one.
    pub fn record_remote(
        &mut self,
        server: &str,
        tool: &str,
        definition: &Value,
        file: Option<&str>,
    ) {
        let mut files = self.files_of_remote(server, tool);
        files.extend(file.map(str::to_owned));
        let definitions = self.mcp_servers.entry(server.to_owned()).or_default();
        definitions
            .entry(tool.to_owned())
            .or_insert_with(|| definition.clone());
        let users = self.mcp_files.entry(server.to_owned()).or_default();
        if files.iter().eq([USUAL_FILE]) {
            users.remove(tool);
        } else {
            users.insert(tool.to_owned(), files);
        }
        self.mcp_files.retain(|_, users| !users.is_empty());
    }

    /// Whether a file with this `text` may be overwritten: it is empty, or a lock file of a known version, even a damaged one.
    pub fn may_replace(text: &str) -> bool {
        let ours = text.lines().any(|line| line == HEADER);
        text.trim().is_empty()
            || (ours && Self::version(text).is_none_or(|version| version <= VERSION))
    }

    fn version(text: &str) -> Option<u64> {
        text.lines()
            .find_map(|line| line.strip_prefix("version:"))?
            .trim()
            .parse()
            .ok()
    }

    /// The file's text, which depends on the contents alone.
    pub fn text(&self) -> String {
        let body = serde_yaml::to_string(&Versioned {
            version: VERSION,
            rest: self,
        });
        format!(
            "{HEADER}\n{}",
            body.expect("YAML can hold any strings, lists and maps")
        )
    }
}

impl LockedDatasource {
    /// A section with no answers yet.
    pub fn new(driver: Driver, schema: BTreeMap<String, String>) -> Self {
        Self {
            driver,
            server: None,
            schema,
            tools: BTreeMap::new(),
            types: BTreeMap::new(),
            constraints: None,
        }
    }

    /// The entry for one of `tool`'s statements, whatever its layout and comments now are.
    ///
    /// Several tools files may have one. That of `file` goes first, and then one that is not behind.
    pub fn entry(&self, file: &str, tool: &str, statement: &str) -> Option<&LockedEntry> {
        let mut entries: Vec<_> = self.tools.get(tool)?.iter().collect();
        entries.sort_by_key(|entry| (entry.file() != Some(file), entry.is_behind));
        let find = |same: &dyn Fn(&String) -> bool| {
            entries
                .iter()
                .copied()
                .find(|entry| entry.statements.iter().any(same))
        };
        find(&|locked| locked == statement)
            .or_else(|| find(&|locked| same_statement(locked, statement, self.driver)))
    }

    /// The server that gave one of its entries' answer, if that was recorded.
    pub fn server_of(&self, entry: &LockedEntry) -> Option<ServerVersion> {
        if entry.answer.from_version_1 {
            None
        } else {
            entry.server.or(self.server)
        }
    }

    /// Adds an answer for `tool` of the tools file `file`.
    pub fn record(&mut self, file: &str, tool: &str, statement: &str, answer: Answer) {
        let entries = self.tools.entry(tool.to_owned()).or_default();
        match entries.iter_mut().find(|entry| entry.answer == answer) {
            Some(entry) if entry.statements.iter().any(|locked| locked == statement) => {}
            Some(entry) => entry.statements.push(statement.to_owned()),
            None => {
                let file = (file != USUAL_FILE).then(|| file.to_owned());
                entries.push(LockedEntry {
                    file,
                    is_behind: false,
                    server: None,
                    statements: vec![statement.to_owned()],
                    answer,
                });
            }
        }
    }
}
