//! Lists the fields whose types differ between the old lock file and the new one.

use std::collections::BTreeMap;

use toolwright_check::engine::lock::{LockFile, LockedEntry};
use toolwright_plan::{Driver, Kind, Type};

/// One line for each field that changes, in the tools that both files have.
pub fn list(old: &LockFile, new: &LockFile) -> Vec<String> {
    let mut lines = Vec::new();
    for (name, now) in &new.datasources {
        let Some(before) = old.datasources.get(name) else {
            continue;
        };
        for (tool, entries) in &now.tools {
            let Some(old_entries) = before.tools.get(tool) else {
                continue;
            };
            // Several tools files may each have a tool of this name.
            for entries in entries.chunk_by(|a, b| a.file() == b.file()) {
                let old_entries = of_file(old_entries, entries[0].file());
                if old_entries.is_empty() {
                    continue;
                }
                let from = FieldTypes::of(old_entries, before.driver);
                let to = FieldTypes::of(entries, now.driver);
                for change in from.changes(&to) {
                    lines.push(format!("`{tool}`: {change}"));
                }
            }
        }
    }
    lines
}

/// The entries of the tools file `file`, or else those of version 1, which name no file.
fn of_file<'a>(entries: &'a [LockedEntry], file: Option<&str>) -> Vec<&'a LockedEntry> {
    if entries.iter().any(|entry| entry.file() == file) {
        entries
            .iter()
            .filter(|entry| entry.file() == file)
            .collect()
    } else {
        entries
            .iter()
            .filter(|entry| entry.file().is_none())
            .collect()
    }
}

/// The types that a lock file gives to one tool's parameters and columns, by their names.
#[derive(Default)]
struct FieldTypes {
    params: BTreeMap<String, Type>,
    columns: BTreeMap<String, Type>,
}

impl FieldTypes {
    fn of<'a>(entries: impl IntoIterator<Item = &'a LockedEntry>, driver: Driver) -> Self {
        let mut types = Self::default();
        for entry in entries {
            let Some(statement) = entry.statements.first() else {
                continue;
            };
            let Ok(analysis) = entry.answer.analysis(statement, driver) else {
                continue;
            };
            for (name, param) in analysis.params {
                if let Some(ty) = param.ty {
                    merge(&mut types.params, name, ty);
                }
            }
            for column in analysis.columns {
                merge(&mut types.columns, column.name, column.ty);
            }
        }
        types
    }

    fn changes(&self, now: &Self) -> Vec<String> {
        let mut changes = Vec::new();
        // A parameter comes or goes only by an edit of the statement, so only its type is news.
        for (name, to) in &now.params {
            if let Some(from) = self.params.get(name) {
                changes.extend(change(&format!(":{name}"), from, to));
            }
        }
        for (name, to) in &now.columns {
            match self.columns.get(name) {
                Some(from) => changes.extend(change(name, from, to)),
                None => changes.push(format!("`{name}` is new, as `{}`", in_rust(to))),
            }
        }
        for (name, from) in &self.columns {
            if !now.columns.contains_key(name) {
                changes.push(format!("`{name}` is gone, and was `{}`", in_rust(from)));
            }
        }
        changes
    }
}

/// A field is an option if any combination of the tool's choices makes it one.
fn merge(types: &mut BTreeMap<String, Type>, name: String, ty: Type) {
    let nullable = ty.nullable;
    types.entry(name).or_insert(ty).nullable |= nullable;
}

fn change(field: &str, from: &Type, to: &Type) -> Option<String> {
    let (from, to) = (in_rust(from), in_rust(to));
    (from != to).then(|| format!("`{field}` changes from `{from}` to `{to}`"))
}

/// A type as generated code has it, with the contents of an enum or a struct in place of its name.
fn in_rust(ty: &Type) -> String {
    let plain = match &ty.kind {
        Kind::Array(item) => format!("Vec<{}>", in_rust(item)),
        Kind::Enum(values) => format!("enum {{ {} }}", values.join(", ")),
        Kind::Object(fields) => {
            let fields: Vec<_> = fields
                .iter()
                .map(|field| format!("{}: {}", field.name, in_rust(&field.ty)))
                .collect();
            format!("struct {{ {} }}", fields.join(", "))
        }
        kind => kind.rust_name().to_owned(),
    };
    // A scalar is a JSON value, which has a null of its own.
    if ty.nullable && ty.kind != Kind::Scalar {
        format!("Option<{plain}>")
    } else {
        plain
    }
}
