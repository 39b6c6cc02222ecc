//! PostgreSQL's row-level security: what a statement can reach, and the ways in which that gets past a table's policies.
//!
//! The checker and the runtime follow the catalog with the same [`Walk`], each over its own connection.

mod catalog;
mod leak;
mod walk;

use std::collections::BTreeSet;

pub use catalog::Query;
pub use leak::{BYPASS_HINT, Cause, Leak};
use serde::{Deserialize, Serialize};
pub use walk::{Judging, PolicyFindings, Walk};

use crate::is_default;

/// What a statement names. The server that runs it says what each name means, since that depends on its `search_path`.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(default)]
pub struct Reach {
    /// Its tables and views. Some of these may turn out to be none.
    #[serde(skip_serializing_if = "is_default")]
    pub relations: BTreeSet<Name>,
    /// Its functions and procedures. Some of these may turn out to be none.
    #[serde(skip_serializing_if = "is_default")]
    pub functions: BTreeSet<Name>,
    /// Whether it may set off triggers and rules.
    #[serde(skip_serializing_if = "is_default")]
    pub writes: bool,
    /// Whether it is a `TRUNCATE`.
    #[serde(skip_serializing_if = "is_default")]
    pub truncates: bool,
    /// Whether it may also use whatever else its role may.
    #[serde(skip_serializing_if = "is_default")]
    pub is_unbounded: bool,
}

/// A name as a statement has it, without quotes, and in lower case if it had none.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Name {
    /// Without one, the `search_path` decides.
    #[serde(default, skip_serializing_if = "is_default")]
    pub schema: Option<String>,
    /// The name within its schema.
    pub name: String,
}

impl Name {
    /// Cuts each part to the length that PostgreSQL keeps of it.
    pub fn new(schema: Option<&str>, name: &str) -> Self {
        const LONGEST: usize = 63;
        let cut = |text: &str| text[..text.floor_char_boundary(LONGEST)].to_owned();
        Self {
            schema: schema.map(cut),
            name: cut(name),
        }
    }
}
