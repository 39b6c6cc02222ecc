//! The codes that a tool gives its errors, and the constraints that stand for some of them.

use serde::{Deserialize, Serialize};

use crate::{Action, Success, Tool, is_default};

/// The sorts of constraint that errors tell apart. Two of different sorts may share a name.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ConstraintSort {
    /// A primary key, a unique constraint or index, or an exclusion constraint.
    Key,
    /// A foreign key.
    ForeignKey,
    /// A `CHECK` of a table or a domain.
    Check,
}

/// A constraint, as far as a catalog or an error names it.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct ConstraintName {
    /// On PostgreSQL, the schema of its table.
    #[serde(default, skip_serializing_if = "is_default")]
    pub schema: Option<String>,
    /// Its table or domain.
    #[serde(default, skip_serializing_if = "is_default")]
    pub table: Option<String>,
    /// Its own name, or what SQLite's errors have in place of that.
    pub name: String,
    /// Its sort.
    pub sort: ConstraintSort,
}

impl ConstraintName {
    /// One of which nothing more is known.
    pub fn new(sort: ConstraintSort, name: impl Into<String>) -> Self {
        Self {
            schema: None,
            table: None,
            name: name.into(),
            sort,
        }
    }

    /// The key that MySQL's message calls `text`. MySQL 8 puts the table before the name, and MariaDB does not.
    pub fn of_mysql_key(text: &str) -> Self {
        match text.rsplit_once('.') {
            Some((table, name)) => Self::new(ConstraintSort::Key, name).on(table),
            None => Self::new(ConstraintSort::Key, text),
        }
    }

    /// The same, on `table`.
    #[must_use]
    pub fn on(self, table: impl Into<String>) -> Self {
        Self {
            table: Some(table.into()),
            ..self
        }
    }

    /// Whether its table is called `table`. MySQL keeps a table's case on some systems only.
    pub fn is_on(&self, table: &str) -> bool {
        let own = self.table.as_ref();
        own.is_some_and(|own| own.eq_ignore_ascii_case(table))
    }
}

/// One way in which an error can name a constraint under `violations`, and the code that it then gets.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ViolationCode {
    /// What the error must name. A part that is `None` may be anything.
    pub constraint: ConstraintName,
    /// The statements that this holds for. It also holds for the commit.
    pub statements: Vec<usize>,
    /// Whether an error that names no table must be about this one, since those statements can break no namesake.
    #[serde(default, skip_serializing_if = "is_default")]
    pub is_table_implied: bool,
    /// The code.
    pub code: String,
}

impl ViolationCode {
    /// Whether it is for an error that names `broken`, and comes from the step at `step` if that is known.
    pub fn is_for(&self, broken: &ConstraintName, step: Option<usize>) -> bool {
        let wanted = &self.constraint;
        let is_on_table = match (&wanted.table, &broken.table) {
            (None, _) => true,
            (Some(_), None) => self.is_table_implied,
            (Some(table), Some(_)) => broken.is_on(table),
        };
        is_on_table
            && (wanted.sort, &wanted.name) == (broken.sort, &broken.name)
            && (wanted.schema.is_none() || wanted.schema == broken.schema)
            && step.is_none_or(|step| self.statements.contains(&step))
    }
}

/// Whether `text` can be written as an `error_code`.
pub fn is_error_code(text: &str) -> bool {
    let is_allowed = |c: char| c.is_ascii_alphanumeric() || matches!(c, '_' | '-' | '.');
    text.len() <= 64
        && text.starts_with(|c: char| c.is_ascii_alphabetic())
        && text.chars().all(is_allowed)
}

impl Tool {
    /// Each code that its entry names, once: those of its conditions, and then those under `violations`.
    pub fn error_codes(&self) -> Vec<&str> {
        let mut violations = &[][..];
        let conditions: Vec<&Option<Success>> = match &self.action {
            Action::Http(http) => vec![&http.success],
            Action::Vector(vector) => vec![&vector.success],
            Action::Native(native) => vec![&native.success],
            Action::Mcp(mcp) => vec![&mcp.success],
            Action::Query(_) | Action::Workflow(_) => Vec::new(),
            Action::Sql(sql) => {
                violations = &sql.violations;
                sql.statements.iter().map(|own| &own.success).collect()
            }
        };
        let of_conditions = conditions
            .into_iter()
            .flatten()
            .filter_map(|success| success.code.as_deref());
        let mut codes = Vec::new();
        for code in of_conditions.chain(violations.iter().map(|own| own.code.as_str())) {
            if !codes.contains(&code) {
                codes.push(code);
            }
        }
        codes
    }

    /// The name of the enum of its codes, if it has any.
    pub fn error_code_name(&self) -> Option<String> {
        (!self.error_codes().is_empty()).then(|| format!("{}ErrorCode", self.struct_name()))
    }
}
