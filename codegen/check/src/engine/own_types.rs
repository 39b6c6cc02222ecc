//! A datasource's `types`: which parameters and columns get a Rust type of the application's.

use toolwright_plan::{Driver, Integer, Kind, RustType, Type};

use super::lock::LockedType;
use crate::input::tree::Text;
use crate::{Diagnostic, Report, engine};

#[derive(Debug, Default)]
pub(crate) struct OwnTypes {
    by_kind: Vec<(Kind, RustType)>,
    /// By `table.column`. One that is named itself comes before one that only refers to such a column.
    by_column: Vec<(String, RustType)>,
}

impl OwnTypes {
    /// `describe` asks the database about an enum or a column.
    pub fn read(
        entries: &[(Text, Text)],
        driver: Option<Driver>,
        describe: impl Fn(&Text, &mut Report) -> Option<LockedType>,
        report: &mut Report,
    ) -> Self {
        let mut types = Self::default();
        for (key, written) in entries {
            if let Some(kind) = built_in(&key.to_lowercase(), driver) {
                types
                    .by_kind
                    .extend(rust_type(written, &[], report).map(|rust| (kind, rust)));
                continue;
            }
            let Some(LockedType { values, columns }) = describe(key, report) else {
                continue;
            };
            let Some(rust) = rust_type(written, &values, report) else {
                continue;
            };
            match columns.split_first() {
                None => types.by_kind.push((Kind::Enum(values), rust)),
                Some((own, referring)) => {
                    types.by_column.insert(0, (own.clone(), rust.clone()));
                    types.by_column.extend(
                        referring
                            .iter()
                            .map(|column| (column.clone(), rust.clone())),
                    );
                }
            }
        }
        types
    }

    /// Gives `ty`, or its items, the type that is set for its kind or for the table `column` that it goes with.
    pub fn apply(&self, ty: &mut Type, column: Option<&str>, is_result: bool) {
        // An earlier step's value has its type already.
        if ty.rust.is_some() {
            return;
        }
        if let Kind::Array(item) = &mut ty.kind {
            return self.apply(item, column, is_result);
        }
        let of_kind = self
            .by_kind
            .iter()
            .find(|(kind, _)| *kind == ty.kind)
            .map(|(_, rust)| rust);
        let of_column = column.and_then(|column| {
            self.by_column
                .iter()
                .find(|(own, _)| own.eq_ignore_ascii_case(column))
        });
        let rust = match (of_kind, of_column.map(|(_, rust)| rust)) {
            // A newtype wraps the type that the application has for its kind.
            (Some(RustType::Paths(inner)), Some(RustType::Paths(outer))) if inner != outer => {
                RustType::Paths([&inner[..], outer].concat())
            }
            (_, Some(rust)) | (Some(rust), None) => rust.clone(),
            (None, None) => return,
        };
        if let RustType::Enum { values, .. } = &rust {
            // A narrower enum under `params` or `columns` stays one of its own.
            if !matches!(&ty.kind, Kind::Enum(own) if own == values) {
                return;
            }
            // A result may hold a value that is added later.
            if is_result {
                ty.kind = Kind::String;
            }
        }
        if !matches!(ty.kind, Kind::Object(_)) {
            ty.rust = Some(Box::new(rust));
        }
    }
}

/// The kind of a type that needs no looking up, under any of its usual names.
fn built_in(name: &str, driver: Option<Driver>) -> Option<Kind> {
    if let Some(kind) = engine::of(driver)
        .server()
        .and_then(|server| server.built_in(name))
    {
        return Some(kind);
    }
    Some(match name {
        "uuid" => Kind::Uuid,
        "numeric" | "decimal" => Kind::Decimal,
        "date" => Kind::Date,
        "time" => Kind::Time,
        "timetz" => Kind::TimeTz,
        "timestamp" | "datetime" => Kind::DateTime,
        "timestamptz" => Kind::Timestamp,
        "interval" => Kind::Interval,
        "bytea" | "blob" => Kind::Bytes,
        "json" | "jsonb" => Kind::Any,
        "int2" => Kind::Integer(Integer::I16),
        "int4" => Kind::Integer(Integer::I32),
        "int8" => Kind::I64,
        _ => return None,
    })
}

/// A path names a type that exists. A bare name asks for an enum of these `values`.
fn rust_type(written: &Text, values: &[String], report: &mut Report) -> Option<RustType> {
    let text = written.trim();
    let is_name = |word: &str| {
        word.starts_with(|c: char| c.is_alphabetic() || c == '_')
            && word.chars().all(|c| c.is_alphanumeric() || c == '_')
    };
    let is_path = |path: &str| {
        path.trim()
            .trim_start_matches("::")
            .split("::")
            .all(is_name)
    };
    let parts: Vec<_> = text.trim_end_matches('>').split(['<', ',']).collect();
    let fault = if !parts.iter().all(|part| is_path(part.trim_end_matches('>')))
        || text.matches('<').count() != text.matches('>').count()
    {
        Diagnostic::error(format!("`{text}` is not a Rust type"))
            .help("write a path, such as `uuid::Uuid` or `crate::OrderId`")
    } else if text.contains("::") {
        return Some(RustType::Paths(vec![text.to_owned()]));
    } else if values.is_empty() || !is_name(text) {
        Diagnostic::error(format!(
            "`{text}` has no path, and only an enum can be generated"
        ))
        .help(format!("write its whole path, such as `crate::{text}`"))
    } else if !text.starts_with(char::is_uppercase) || text == "Self" {
        Diagnostic::error(format!("`{text}` cannot be the name of an enum"))
            .help("start it with a capital letter")
    } else {
        return Some(RustType::Enum {
            name: text.to_owned(),
            values: values.to_vec(),
        });
    };
    report.push(fault.at(written.span()));
    None
}
