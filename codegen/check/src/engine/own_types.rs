//! A datasource's `types`: which parameters and columns get a Rust type of the application's.

use toolwright_plan::{Driver, Integer, Kind, RustType, Type};

use super::analysis::ParamUse;
use super::lock::LockedType;
use crate::input::tree::Text;
use crate::{Diagnostic, Report, engine};

#[derive(Debug, Default)]
pub(crate) struct OwnTypes {
    by_kind: Vec<(Kind, RustType)>,
    /// By `table.column` or `composite.field`. Those that are named come first, then those that refer to one of them,
    /// and then those that have a named domain.
    by_column: Vec<(String, RustType)>,
}

impl OwnTypes {
    /// `describe` asks the database about an enum, a domain or a column.
    pub fn read(
        entries: &[(Text, Text)],
        driver: Option<Driver>,
        describe: impl Fn(&Text, &mut Report) -> Option<LockedType>,
        report: &mut Report,
    ) -> Self {
        let (mut types, mut by_domain) = (Self::default(), Vec::new());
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
            if columns.is_empty() && !values.is_empty() {
                types.by_kind.push((Kind::Enum(values), rust));
                continue;
            }
            let mut columns = columns.into_iter().map(|column| (column, rust.clone()));
            if key.contains('.') {
                types.by_column.splice(..0, columns.next());
                types.by_column.extend(columns);
            } else {
                by_domain.extend(columns);
            }
        }
        types.by_column.extend(by_domain);
        types
    }

    /// Gives a parameter's type those of the application, by what its statement has `told` of it.
    pub fn apply_to_param(&self, ty: &mut Type, told: Option<&ParamUse>) {
        let item_column = told.and_then(|told| item_column(ty, told));
        let by_items = item_column.map(|column| {
            let mut by_items = ty.clone();
            self.apply(&mut by_items, Some(column), false);
            by_items.kind
        });
        self.apply(ty, told.and_then(|told| told.column.as_deref()), false);
        if let Some(kind) = by_items.filter(|kind| *kind != ty.kind) {
            ty.also_takes = Some(Box::new(std::mem::replace(&mut ty.kind, kind)));
        }
    }

    /// Gives `ty`, its items or its fields the type that is set for its kind or for the table `column` that it goes with.
    pub fn apply(&self, ty: &mut Type, column: Option<&str>, is_result: bool) {
        // An earlier step's value has its type already.
        if ty.rust.is_some() {
            return;
        }
        if let Kind::Array(item) = &mut ty.kind {
            return self.apply(item, column, is_result);
        }
        if let Kind::Object(fields) = &mut ty.kind {
            // The fields of a composite have an origin, and those of a declared JSON value have none.
            for field in fields {
                if let Some(origin) = field.ty.origin.0.clone() {
                    self.apply(&mut field.ty, Some(&origin), is_result);
                }
            }
            return;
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
            (
                Some(RustType::Paths {
                    paths: inner,
                    values,
                }),
                Some(RustType::Paths { paths: outer, .. }),
            ) if inner != outer => RustType::Paths {
                paths: [&inner[..], outer].concat(),
                values: values.clone(),
            },
            (_, Some(rust)) | (Some(rust), None) => rust.clone(),
            (None, None) => return,
        };
        let (RustType::Enum { values, .. } | RustType::Paths { values, .. }) = &rust;
        let is_whole_enum = matches!(&ty.kind, Kind::Enum(own) if own == values);
        match &rust {
            // A narrower enum under `params` or `columns` stays one of its own.
            RustType::Enum { .. } if !is_whole_enum => return,
            // A result may hold a value that is added later.
            RustType::Enum { .. } if is_result => ty.kind = Kind::String,
            RustType::Enum { .. } => {}
            RustType::Paths { .. } => ty.is_open |= is_result && is_whole_enum,
        }
        ty.rust = Some(Box::new(rust));
    }
}

/// The column that the items of the list `ty` go with, unless they are declared as another kind than it has.
fn item_column<'a>(ty: &Type, told: &'a ParamUse) -> Option<&'a str> {
    match (&ty.kind, &told.ty.as_ref()?.kind) {
        (Kind::Array(declared), Kind::Array(found)) if declared.kind == found.kind => {
            told.item_column.as_deref()
        }
        _ => None,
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
        return Some(RustType::Paths {
            paths: vec![text.to_owned()],
            values: values.to_vec(),
        });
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
