//! One way past a table's policies, in the words that the check and a denied call share.

use serde::{Deserialize, Serialize};

/// The remedy that every leak has.
pub const BYPASS_HINT: &str =
    "a tool that is meant to see all tenants says `bypass_policies: true`";

/// A table with row-level security that a statement reaches, and whose policies do not bind it there.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Leak {
    /// Why they do not.
    pub cause: Cause,
    /// The relation or the function from which the way leads there.
    pub start: String,
    /// The relation that is at fault, which may be the table itself.
    pub through: String,
    /// The table.
    pub table: String,
}

/// Why policies do not bind.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Cause {
    /// The role is a superuser, or has `BYPASSRLS`.
    ExemptRole,
    /// The role has the rights of the table's owner, on whom its policies are not forced.
    Owner,
    /// A view reads with its owner's rights.
    View,
    /// A materialized view holds what its owner could read.
    MaterializedView,
    /// A rule for writes runs with the rights of its relation's owner.
    Rule,
    /// Only the policies of the relation that is named apply, and that is a child with none.
    Child,
    /// Only the policies of the relation that is named apply, and that is a parent with none.
    Parent,
    /// No policy applies to `TRUNCATE`.
    Truncate,
}

impl Leak {
    /// What is wrong.
    pub fn message(&self) -> String {
        let Self {
            cause,
            start,
            through,
            table,
        } = self;
        let fault = match cause {
            Cause::ExemptRole => format!(
                "the row-level security of `{table}` does not bind this call's role, which is a superuser or has BYPASSRLS"
            ),
            Cause::Owner => format!(
                "the row-level security of `{table}` does not bind this call's role, which has the rights of its owner"
            ),
            Cause::View => format!(
                "the view `{through}` is not `security_invoker`, so it gets past the row-level security of `{table}`"
            ),
            Cause::MaterializedView => format!(
                "the materialized view `{through}` holds rows of `{table}` without its row-level security"
            ),
            Cause::Rule => format!(
                "a rule on `{through}` runs with its owner's rights, so it gets past the row-level security of `{table}`"
            ),
            Cause::Child => format!(
                "`{through}` is a partition or child of `{table}`, whose row-level security does not hold when it is used directly"
            ),
            Cause::Parent => format!(
                "`{through}` has no row-level security, and gives the rows of its partition or child `{table}` without theirs"
            ),
            Cause::Truncate => {
                format!("`TRUNCATE` empties `{table}` whatever its row-level security says")
            }
        };
        if start == through {
            fault
        } else {
            format!("{fault} (reached from `{start}`)")
        }
    }

    /// What to do about it.
    pub fn remedy(&self) -> String {
        let Self {
            cause,
            through,
            table,
            ..
        } = self;
        match cause {
            Cause::ExemptRole => {
                "put an ordinary `role` under the datasource's `settings`, or log in as an ordinary user"
                    .to_owned()
            }
            Cause::Owner => format!(
                "put another `role` under the datasource's `settings`, log in as another user, or run \
                 `ALTER TABLE {table} FORCE ROW LEVEL SECURITY`"
            ),
            Cause::View => format!(
                "run `ALTER VIEW {through} SET (security_invoker = true)`, or before PostgreSQL 15 use `{table}` itself"
            ),
            Cause::MaterializedView => {
                format!("use `{table}` itself, or a view that is `security_invoker`")
            }
            Cause::Rule => "replace the rule with a trigger".to_owned(),
            Cause::Child | Cause::Parent => {
                format!(
                    "use `{table}` itself, or give `{through}` row-level security and policies of its own"
                )
            }
            Cause::Truncate => "use `DELETE`".to_owned(),
        }
    }
}
