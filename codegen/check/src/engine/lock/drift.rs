//! Says how a server's answer differs from the recorded one.

use std::collections::BTreeMap;

use toolwright_plan::ServerVersion;

use super::{Answer, LockedColumn, LockedDatasource, LockedParam, ServerType};
use crate::engine::analysis::RelationAccess;
use crate::resources::DatasourceEntry;

impl LockedDatasource {
    /// The first way in which `schema` differs from the one that it was made from, as a clause.
    pub fn schema_drift(&self, schema: &BTreeMap<String, String>) -> Option<String> {
        if self.schema.is_empty() && !schema.is_empty() {
            return Some("it was not made from this `schema`".to_owned());
        }
        for (file, hash) in schema {
            match self.schema.get(file) {
                None => return Some(format!("`{file}` is new")),
                Some(recorded) if recorded != hash => return Some(format!("`{file}` has changed")),
                Some(_) => {}
            }
        }
        let gone = self
            .schema
            .keys()
            .find(|file| !schema.contains_key(*file))?;
        Some(format!("`{gone}` is gone, or is no longer applied"))
    }
}

/// How the server that `answered` for a lock file differs from the datasource's `server_version`, if it does.
/// The text completes "the lock file ..".
pub fn server_drift(
    answered: Option<ServerVersion>,
    datasource: &DatasourceEntry,
) -> Option<String> {
    let wanted = datasource.server_version.as_ref()?.value;
    if datasource.accepts(answered) {
        return None;
    }
    Some(match answered {
        Some(answered) => format!("was made by {answered}, and `server_version` is {wanted}"),
        None => format!("does not say which server made it, and `server_version` is {wanted}"),
    })
}

impl Answer {
    /// The first way in which `now` is different, as a clause.
    pub fn drift(&self, now: &Self) -> Option<String> {
        let now = if self.from_version_1 {
            now.as_version_1(self)
        } else {
            now.clone()
        };
        self.without_advice()
            .first_difference(&now.without_advice())
    }

    /// This answer without the parts that `recorded`, an answer of version 1, could not have.
    /// Its tool keeps its types without those, and a call asks the server for what it needs of them.
    fn as_version_1(&self, recorded: &Self) -> Self {
        let mut answer = Self {
            access: RelationAccess::default(),
            from_version_1: true,
            ..self.clone()
        };
        for param in answer.params.values_mut() {
            (param.catalog_type, param.scale, param.item_column) = (None, None, None);
        }
        // The first release recorded no origins.
        let has_origins = recorded.columns.iter().any(|old| old.origin.is_some());
        for column in &mut answer.columns {
            (column.scale, column.shape) = (None, None);
            if !has_origins {
                column.origin = None;
            }
        }
        answer
    }

    /// This answer without the parts whose change is no reason to lock again.
    fn without_advice(&self) -> Self {
        let mut answer = self.clone();
        // These two only make warnings, and a lock file of the first release lacks them.
        answer.given_null.clear();
        for param in answer.params.values_mut() {
            param.needs_value = false;
        }
        // What a server tells of these depends on its version and on the login's privileges.
        answer.access.writes = None;
        answer.may_be_filled = false;
        answer
    }

    fn first_difference(&self, now: &Self) -> Option<String> {
        if self == now {
            return None;
        }
        let difference = self
            .column_difference(now)
            .or_else(|| self.param_difference(now))
            .or_else(|| self.left_out_difference(now))
            .or_else(|| self.access.first_difference(&now.access));
        Some(match difference {
            Some(difference) => difference,
            None if now.read_only => "the statement no longer changes data".to_owned(),
            None => "the statement may now change data".to_owned(),
        })
    }

    fn column_difference(&self, now: &Self) -> Option<String> {
        let names = |answer: &Self| {
            let names: Vec<_> = answer
                .columns
                .iter()
                .map(|column| column.name.as_str())
                .collect();
            names.join("`, `")
        };
        if names(self) != names(now) {
            return Some(format!(
                "the columns were `{}`, and are now `{}`",
                names(self),
                names(now)
            ));
        }
        let mut pairs = self.columns.iter().zip(&now.columns);
        let (old, new) = pairs.find(|(old, new)| old != new)?;
        if old.shape != new.shape && column(old) == column(new) {
            return Some(format!("the nested rows of `{}` have changed", old.name));
        }
        let (was, is) = if column(old) == column(new) {
            (origin(old), origin(new))
        } else {
            (column(old), column(new))
        };
        Some(format!(
            "the column `{}` was {was}, and is now {is}",
            old.name
        ))
    }

    fn param_difference(&self, now: &Self) -> Option<String> {
        let mut names = self.params.keys().chain(now.params.keys());
        let name = names.find(|name| self.params.get(*name) != now.params.get(*name))?;
        let (was, is) = (param(self.params.get(name)), param(now.params.get(name)));
        Some(if was == is {
            format!("`:{name}` is still {is}, but that type's domain or schema has changed")
        } else {
            format!("`:{name}` was {was}, and is now {is}")
        })
    }

    fn left_out_difference(&self, now: &Self) -> Option<String> {
        let (old, new) = (&self.left_out, &now.left_out);
        if let Some(name) = new.iter().find(|name| !old.contains(name)) {
            return Some(format!(
                "the column `{name}`, which it leaves out, now needs a value"
            ));
        }
        let name = old.iter().find(|name| !new.contains(name))?;
        Some(format!("the column `{name}` no longer needs a value"))
    }
}

impl RelationAccess {
    fn first_difference(&self, now: &Self) -> Option<String> {
        if self.relations != now.relations {
            let [old, new] =
                [self, now].map(|access| access.relations.clone().unwrap_or_default().join("`, `"));
            return Some(format!("the relations were `{old}`, and are now `{new}`"));
        }
        if let Some(leak) = now.leaks.iter().find(|leak| !self.leaks.contains(leak)) {
            return Some(format!("now {}", leak.message()));
        }
        if let Some(leak) = self.leaks.iter().find(|leak| !now.leaks.contains(leak)) {
            return Some(format!(
                "`{}` no longer gets past the row-level security of `{}`",
                leak.through, leak.table
            ));
        }
        (self != now)
            .then(|| "the `SECURITY DEFINER` functions that it calls have changed".to_owned())
    }
}

fn places(scale: Option<i32>) -> String {
    scale
        .map(|scale| format!(" of scale {scale}"))
        .unwrap_or_default()
}

fn named(ty: &ServerType) -> String {
    let fields = ty
        .fields
        .iter()
        .map(|field| format!("{} {}", field.name, named(&field.ty)));
    let parts: Vec<_> = ty.values.iter().cloned().chain(fields).collect();
    if parts.is_empty() {
        format!("`{}`", ty.name)
    } else {
        format!("`{}` ({})", ty.name, parts.join(", "))
    }
}

/// A column's type, and whether it can be NULL.
fn column(column: &LockedColumn) -> String {
    let null = if column.not_null {
        "and never NULL"
    } else {
        "or NULL"
    };
    format!("{}{} {null}", named(&column.ty), places(column.scale))
}

fn origin(column: &LockedColumn) -> String {
    match &column.origin {
        Some(origin) => format!("from `{origin}`"),
        None => "of no known table".to_owned(),
    }
}

fn param(param: Option<&LockedParam>) -> String {
    let Some(param) = param else {
        return "unknown".to_owned();
    };
    let mut text = named(&param.ty) + &places(param.scale);
    if param.nullable {
        text += " or NULL";
    }
    if let Some(column) = param.column.as_ref().or(param.item_column.as_ref()) {
        text += &format!(" for `{column}`");
    }
    text
}
