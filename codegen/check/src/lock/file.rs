//! The lock file's contents and text.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::Value;
use toolwright_plan::Driver;

use super::ServerType;
use crate::analysis::Access;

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
}

/// What one database said.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct LockedDatasource {
    /// Its kind.
    pub driver: Driver,
    /// The files of the `schema` that it was made from, each with a hash of its statements.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub schema: BTreeMap<String, String>,
    /// By the tool's name. Only a tool with `choices` can have several entries.
    pub tools: BTreeMap<String, Vec<Entry>>,
    /// The enums and columns that the datasource's `types` name.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub types: BTreeMap<String, LockedType>,
}

/// What a server said of a key under `types`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct LockedType {
    /// The labels, if it is an enum.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub values: Vec<String>,
    /// If it is a column: itself, and the columns that refer to it by foreign keys, however indirectly.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub columns: Vec<String>,
}

impl LockedType {
    /// That of `column`. Each of `references` is a column and the one that it refers to.
    pub(crate) fn of_column(column: String, values: Vec<String>, references: &[(String, String)]) -> Self {
        let (mut columns, mut followed) = (vec![column], 0);
        while let Some(target) = columns.get(followed).cloned() {
            for (from, _) in references.iter().filter(|(_, to)| to.eq_ignore_ascii_case(&target)) {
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
pub struct Entry {
    /// Each with its `:name` parameters, and with the fragments of one combination of choices.
    pub statements: Vec<String>,
    /// What the server said.
    #[serde(flatten)]
    pub answer: Answer,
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
    /// The `NOT NULL` columns in which it stores a plain NULL.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub given_null: Vec<String>,
    /// What it uses.
    #[serde(flatten)]
    pub access: Access,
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
        let Versioned::<Self> { version, rest: mut file } =
            serde_yaml::from_str(text).map_err(|error| format!("cannot be read: {error}"))?;
        if version < 2 {
            for datasource in file.datasources.values_mut() {
                for entry in datasource.tools.values_mut().flatten() {
                    entry.answer.from_version_1 = true;
                }
            }
        }
        Ok(file)
    }

    /// Whether a new lock may take the place of `text`: it is one of ours, if perhaps after a failed merge.
    pub fn may_replace(text: &str) -> bool {
        let ours = text.lines().any(|line| line == HEADER);
        text.trim().is_empty() || (ours && Self::version(text).is_none_or(|version| version <= VERSION))
    }

    fn version(text: &str) -> Option<u64> {
        text.lines().find_map(|line| line.strip_prefix("version:"))?.trim().parse().ok()
    }

    /// The file's text, which depends on the contents alone.
    pub fn text(&self) -> String {
        let body = serde_yaml::to_string(&Versioned { version: VERSION, rest: self });
        format!("{HEADER}\n{}", body.expect("YAML can hold any strings, lists and maps"))
    }
}

impl LockedDatasource {
    /// With no answers yet.
    pub fn new(driver: Driver, schema: BTreeMap<String, String>) -> Self {
        Self { driver, schema, tools: BTreeMap::new(), types: BTreeMap::new() }
    }

    /// Adds an answer.
    pub fn record(&mut self, tool: &str, statement: &str, answer: Answer) {
        let entries = self.tools.entry(tool.to_owned()).or_default();
        match entries.iter_mut().find(|entry| entry.answer == answer) {
            Some(entry) if entry.statements.iter().any(|locked| locked == statement) => {}
            Some(entry) => entry.statements.push(statement.to_owned()),
            None => entries.push(Entry { statements: vec![statement.to_owned()], answer }),
        }
    }
}
