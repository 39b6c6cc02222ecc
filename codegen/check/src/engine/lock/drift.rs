//! Says how a server's answer differs from the recorded one.

use std::collections::BTreeMap;

use toolwright_plan::ServerVersion;

use super::{Answer, LockedColumn, LockedDatasource, LockedParam, ServerType};
use crate::engine::analysis::Access;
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

/// How a lock file that `answered` made falls short of the datasource's `server_version`. It completes "the lock file ..".
pub fn server_drift(
    answered: Option<ServerVersion>,
    datasource: &DatasourceEntry,
) -> Option<String> {
    let wanted = datasource
        .server_version
        .as_ref()
        .filter(|_| !datasource.accepts(answered))?
        .value;
    Some(match answered {
        Some(answered) => format!("was made by {answered}, and `server_version` is {wanted}"),
        None => format!("does not say which server made it, and `server_version` is {wanted}"),
    })
}

impl Answer {
    /// Makes an option of each column that `recorded` has as one, so that a program keeps its field types.
    /// Gives the names of those that need not be.
    pub fn keep_options(&mut self, recorded: &Self) -> Vec<String> {
        let mut kept = Vec::new();
        for column in self.columns.iter_mut().filter(|column| column.not_null) {
            if recorded
                .columns
                .iter()
                .any(|old| old.name == column.name && !old.not_null)
            {
                column.not_null = false;
                kept.push(column.name.clone());
            }
        }
        kept
    }

    /// The first way in which `now` is different, as a clause.
    pub fn drift(&self, now: &Self) -> Option<String> {
        let now = if self.from_version_1 {
            now.as_version_1()
        } else {
            now.clone()
        };
        self.without_advice()
            .first_difference(&now.without_advice())
    }

    /// Without what version 1 did not record. Such a file is still true, and a call asks the server for the rest.
    fn as_version_1(&self) -> Self {
        let mut answer = Self {
            access: Access::default(),
            from_version_1: true,
            ..self.clone()
        };
        for param in answer.params.values_mut() {
            (param.catalog_type, param.scale) = (None, None);
        }
        for column in &mut answer.columns {
            column.scale = None;
        }
        answer
    }

    /// These parts only make warnings, and a lock file of the first release lacks them.
    fn without_advice(&self) -> Self {
        let mut answer = Self {
            given_null: Vec::new(),
            ..self.clone()
        };
        answer
            .params
            .values_mut()
            .for_each(|param| param.needs_value = false);
        // Whether a server tells this depends on its version and on the login's privileges.
        answer.access.writes = None;
        answer
    }

    fn first_difference(&self, now: &Self) -> Option<String> {
        let names = |answer: &Self| {
            answer
                .columns
                .iter()
                .map(|c| c.name.as_str())
                .collect::<Vec<_>>()
                .join("`, `")
        };
        if names(self) != names(now) {
            return Some(format!(
                "the columns were `{}`, and are now `{}`",
                names(self),
                names(now)
            ));
        }
        if let Some((old, new)) = self
            .columns
            .iter()
            .zip(&now.columns)
            .find(|(old, new)| old != new)
        {
            let describe = if column(old) == column(new) {
                origin
            } else {
                column
            };
            let (name, old, new) = (&old.name, describe(old), describe(new));
            return Some(format!("the column `{name}` was {old}, and is now {new}"));
        }
        let mut params = self.params.keys().chain(now.params.keys());
        if let Some(name) = params.find(|name| self.params.get(*name) != now.params.get(*name)) {
            let [old, new] = [self, now]
                .map(|answer| answer.params.get(name).map_or("unknown".to_owned(), param));
            if old == new {
                return Some(format!(
                    "`:{name}` is still {new}, but that type's domain or schema has changed"
                ));
            }
            return Some(format!("`:{name}` was {old}, and is now {new}"));
        }
        if let Some(name) = now
            .left_out
            .iter()
            .find(|name| !self.left_out.contains(name))
        {
            return Some(format!(
                "the column `{name}`, which it leaves out, now needs a value"
            ));
        }
        if let Some(name) = self
            .left_out
            .iter()
            .find(|name| !now.left_out.contains(name))
        {
            return Some(format!("the column `{name}` no longer needs a value"));
        }
        if let Some(difference) = self.access.first_difference(&now.access) {
            return Some(difference);
        }
        let writes = if now.read_only {
            "no longer changes data"
        } else {
            "may now change data"
        };
        (self != now).then(|| format!("the statement {writes}"))
    }
}

impl Access {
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
    match parts.is_empty() {
        true => format!("`{}`", ty.name),
        false => format!("`{}` ({})", ty.name, parts.join(", ")),
    }
}

fn column(column: &LockedColumn) -> String {
    named(&column.ty)
        + &places(column.scale)
        + if column.not_null {
            " and never NULL"
        } else {
            " or NULL"
        }
}

fn origin(column: &LockedColumn) -> String {
    column
        .origin
        .as_ref()
        .map_or("of no known table".to_owned(), |origin| {
            format!("from `{origin}`")
        })
}

fn param(param: &LockedParam) -> String {
    let column = param
        .column
        .as_ref()
        .map(|column| format!(" for `{column}`"))
        .unwrap_or_default();
    named(&param.ty) + &places(param.scale) + if param.nullable { " or NULL" } else { "" } + &column
}
