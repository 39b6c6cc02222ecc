//! A schema's constraints, and how the database's errors name each.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Not;

use serde::{Deserialize, Serialize};
use toolwright_plan::ConstraintName;

/// Under [`Constraints::leads_to`], what a routine may write whose text the login cannot see.
pub(crate) const ANY_TABLE: &str = "*";

/// All that `violations` can name. A lock file has it whole, so that a build without a server can suggest a name.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Constraints {
    /// The keys, unique indexes and checks, in the order of their names.
    pub all: Vec<Constraint>,
    /// On MySQL, for a table with triggers, a view or a routine: the tables, views and routines that their text names.
    /// All are in lower case.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub leads_to: BTreeMap<String, BTreeSet<String>>,
}

/// One constraint or unique index.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Constraint {
    /// What the schema calls it. On SQLite the name may be empty.
    #[serde(flatten)]
    pub id: ConstraintName,
    /// What errors call it, if that is not just `id`.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub reported_as: Vec<ConstraintName>,
    /// Whether errors give its name without its table.
    #[serde(default, skip_serializing_if = "Not::not")]
    pub omits_table: bool,
    /// Whether errors give nothing by which to know it.
    #[serde(default, skip_serializing_if = "Not::not")]
    pub is_never_named: bool,
    /// Whether it may be checked after the statement that breaks it.
    #[serde(default, skip_serializing_if = "Not::not")]
    pub is_deferrable: bool,
    /// Whether a statement finds its table only under the name of its schema.
    #[serde(default, skip_serializing_if = "Not::not")]
    pub is_off_path: bool,
}

impl Constraints {
    /// These, in an order that does not depend on the server's.
    pub(crate) fn new(mut all: Vec<Constraint>) -> Self {
        all.sort_by(|a, b| a.id.cmp(&b.id));
        Self {
            all,
            leads_to: BTreeMap::new(),
        }
    }

    /// The constraints, but for those in `except`, that an error gives the name of `reported`. Each has that report.
    pub(crate) fn namesakes(
        &self,
        reported: &ConstraintName,
        except: &[&Constraint],
    ) -> Vec<(&Constraint, &ConstraintName)> {
        let mut namesakes = Vec::new();
        for other in self.all.iter().filter(|other| !except.contains(other)) {
            for theirs in other.reported() {
                if (theirs.sort, &theirs.name) == (reported.sort, &reported.name) {
                    namesakes.push((other, theirs));
                }
            }
        }
        namesakes
    }
}

impl Constraint {
    /// One that errors name in full.
    pub(crate) fn new(id: ConstraintName) -> Self {
        Self {
            id,
            reported_as: Vec::new(),
            omits_table: false,
            is_never_named: false,
            is_deferrable: false,
            is_off_path: false,
        }
    }

    /// Each way in which an error may name it.
    pub(crate) fn reported(&self) -> &[ConstraintName] {
        if self.reported_as.is_empty() {
            std::slice::from_ref(&self.id)
        } else {
            &self.reported_as
        }
    }

    /// The keys under `violations` that name it: `name`, `table.name` and `schema.table.name`.
    pub(crate) fn keys(&self) -> Vec<String> {
        if self.id.name.is_empty() {
            return Vec::new();
        }
        let mut keys = vec![self.id.name.clone()];
        for outer in [&self.id.table, &self.id.schema].into_iter().flatten() {
            keys.push(format!("{outer}.{}", keys[keys.len() - 1]));
        }
        keys
    }

    /// What a message calls it.
    pub(crate) fn in_words(&self) -> String {
        let table = self.id.table.as_deref().unwrap_or_default();
        match self.id.name.as_str() {
            "" => format!("a constraint of `{table}` that has no name"),
            name => format!("`{name}` of `{table}`"),
        }
    }
}
