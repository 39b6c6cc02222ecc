//! Says how a server's answer differs from the recorded one.

use super::{Answer, LockedColumn, LockedParam, ServerType};

impl Answer {
    /// The first way in which `now` is different, as a clause.
    pub fn drift(&self, now: &Self) -> Option<String> {
        let names =
            |answer: &Self| answer.columns.iter().map(|c| c.name.as_str()).collect::<Vec<_>>().join("`, `");
        if names(self) != names(now) {
            return Some(format!("the columns were `{}`, and are now `{}`", names(self), names(now)));
        }
        if let Some((old, new)) = self.columns.iter().zip(&now.columns).find(|(old, new)| old != new) {
            return Some(format!(
                "the column `{}` was {}, and is now {}",
                old.name,
                column(old),
                column(new)
            ));
        }
        let mut params = self.params.keys().chain(now.params.keys());
        if let Some(name) = params.find(|name| self.params.get(*name) != now.params.get(*name)) {
            let [old, new] =
                [self, now].map(|answer| answer.params.get(name).map_or("unknown".to_owned(), param));
            return Some(format!("`:{name}` was {old}, and is now {new}"));
        }
        if let Some(name) = now.left_out.iter().find(|name| !self.left_out.contains(name)) {
            return Some(format!("the column `{name}`, which it leaves out, now needs a value"));
        }
        if let Some(name) = self.left_out.iter().find(|name| !now.left_out.contains(name)) {
            return Some(format!("the column `{name}` no longer needs a value"));
        }
        let writes = if now.read_only { "no longer changes data" } else { "may now change data" };
        (self != now).then(|| format!("the statement {writes}"))
    }
}

fn named(ty: &ServerType) -> String {
    match ty.values.is_empty() {
        true => format!("`{}`", ty.name),
        false => format!("`{}` ({})", ty.name, ty.values.join(", ")),
    }
}

fn column(column: &LockedColumn) -> String {
    let origin = column.origin.as_ref().map(|origin| format!(" from `{origin}`")).unwrap_or_default();
    named(&column.ty) + if column.not_null { " and never NULL" } else { " or NULL" } + &origin
}

fn param(param: &LockedParam) -> String {
    let column = param.column.as_ref().map(|column| format!(" for `{column}`")).unwrap_or_default();
    named(&param.ty) + if param.nullable { " or NULL" } else { "" } + &column
}
