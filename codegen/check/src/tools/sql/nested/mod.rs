//! Nested rows: types a column under `nested` from the JSON that the statement builds, and checks a shape that
//! `columns` declares against the same.

mod declared;
mod gaps;
mod inferred;

use std::ops::Range;

use toolwright_plan::{Field, Kind, NestedColumns};

use crate::engine::Database;
use crate::engine::findings::{Findings, FoundColumn};
use crate::engine::kinds;
use crate::engine::shape::{Form, Leaf, WantedShape};
use crate::sql::entry::SqlEntry;
use crate::sql::lexer::{Class, Token};
use crate::sql::statement::Combination;
use crate::types::Written;
use crate::{Diagnostic, Report, Span};

/// The columns whose shapes the database is asked for, those under `nested` first.
/// Steps that share an answer all ask for the same ones.
pub(super) fn wanted(tool: &SqlEntry) -> Vec<WantedShape> {
    let entries = || std::iter::once(tool).chain(&tool.alike);
    let required = entries()
        .flat_map(|entry| &entry.nested)
        .map(|name| (name, true));
    let declared = entries()
        .flat_map(|entry| &entry.columns)
        .filter(|written| declares_shape(written));
    let wanted = required.chain(declared.map(|written| (&written.name, false)));
    wanted
        .map(|(name, is_required)| WantedShape {
            column: name.to_string(),
            is_required,
        })
        .collect()
}

/// The strings of a statement and their places. Those within the bytes of a `column` come first.
pub(super) fn strings(
    combination: &Combination,
    tokens: &[Token],
    column: Option<&Range<usize>>,
) -> Vec<(String, Span)> {
    let mut strings: Vec<_> = tokens
        .iter()
        .filter(|token| token.class == Class::String)
        .collect();
    strings.sort_by_key(|token| !column.is_some_and(|bytes| bytes.contains(&token.start)));
    let placed = |token: &Token| {
        let text = token.text.trim_matches(['\'', '"']).to_owned();
        (text, combination.span(Some(token.range())))
    };
    strings.into_iter().map(placed).collect()
}

fn declares_shape(written: &Written) -> bool {
    written.items.is_some() || !written.properties.is_empty()
}

/// Gives the `fields` under `nested` their types, and checks those with a declared shape.
pub(super) fn type_columns(
    tool: &SqlEntry,
    findings: &Findings,
    fields: &mut [Field],
    database: &Database,
    report: &mut Report,
) -> Option<NestedColumns> {
    check_names(tool, findings, fields, report);
    let mut nested = NestedColumns {
        driver: findings.driver?,
        columns: Vec::new(),
    };
    let found = findings.columns.iter().flatten();
    for (index, (field, column)) in fields.iter_mut().zip(found).enumerate() {
        let Some(shape) = &column.shape else { continue };
        let mut declared = tool.columns.iter();
        let written = declared.find(|written| *written.name == *column.name && !written.broken);
        let place = Place {
            column,
            keys: Vec::new(),
        };
        if let Some(name) = tool.nested.iter().find(|name| name.as_str() == column.name) {
            let mut inference = inferred::Inference {
                driver: nested.driver,
                types: &database.types,
                report,
            };
            field.ty = inference.column(name, shape, written, &place);
            nested.columns.push(index);
        } else if let Some(written) = written.filter(|written| declares_shape(written)) {
            let driver = nested.driver;
            let mut comparison = declared::Comparison { driver, report };
            comparison.form(&field.ty, written, &shape.form, &place);
        }
    }
    (!nested.columns.is_empty()).then_some(nested)
}

/// Reports each name under `nested` that is no column of the tool's rows.
fn check_names(tool: &SqlEntry, findings: &Findings, fields: &[Field], report: &mut Report) {
    let names = || fields.iter().map(|field| field.name.as_str());
    for name in &tool.nested {
        let fault = if findings.columns.is_none() {
            Diagnostic::error(format!(
                "`{name}` cannot be typed, since the statement is not checked"
            ))
            .help("give the datasource a `schema` or a `lock`")
        } else if fields.is_empty() {
            Diagnostic::error("`nested` names a column, and the tool returns no rows")
                .help("remove it, or return rows")
        } else if !names().any(|own| own == name.as_str()) {
            let all = names().collect::<Vec<_>>().join("`, `");
            Diagnostic::error(format!("the result has no column `{name}`"))
                .help(format!("its columns are `{all}`"))
                .suggest(name, names())
        } else {
            continue;
        };
        report.push(fault.at(name.span()));
    }
}

/// A part of a column, by the keys that lead to it.
struct Place<'a> {
    column: &'a FoundColumn,
    keys: Vec<String>,
}

impl Place<'_> {
    fn member(&self, key: &str) -> Self {
        Self {
            column: self.column,
            keys: [&self.keys[..], &[key.to_owned()]].concat(),
        }
    }

    /// Where the statement writes its key, or else the nearest key above it that it writes, or else the column.
    fn span(&self) -> &Span {
        let (mut span, mut rest) = (&self.column.span, &self.column.strings[..]);
        for key in &self.keys {
            if let Some(at) = rest.iter().position(|(text, _)| text == key) {
                (span, rest) = (&rest[at].1, &rest[at + 1..]);
            }
        }
        span
    }

    /// The error for a `declared` key that the object here lacks. It points at the key that is likely meant.
    fn lacks(&self, declared: &Written, keys: &[&str], all: &[Written]) -> Diagnostic {
        let name = &declared.name;
        let is_declared = |key: &&str| all.iter().any(|written| *written.name == **key);
        let mut spare: Vec<_> = keys
            .iter()
            .copied()
            .filter(|key| !is_declared(key))
            .collect();
        spare.sort_by_key(|key| !(name.starts_with(key) || key.starts_with(name.as_str())));
        let message = format!("`{self}` has no key `{name}`, which `columns` declares");
        let fault = match spare.first() {
            Some(key) => Diagnostic::error(message)
                .at(self.member(key).span())
                .also(name.span(), "declared here"),
            None => Diagnostic::error(message)
                .at(name.span())
                .also(self.span(), "built here"),
        };
        fault.help(format!(
            "the statement's keys are `{}`; use the same key in both places",
            keys.join("`, `")
        ))
    }

    /// The error for a part that is `found`, and is declared as something else.
    fn contradicts(&self, written: &Written, declared: &Kind, found: &Form<Leaf>) -> Diagnostic {
        let found = match found {
            Form::Value(leaf) => kinds::in_contrast(&leaf.ty.kind),
            Form::List { .. } | Form::EmptyList => "an array".to_owned(),
            Form::Object { .. } => "an object".to_owned(),
            Form::Null | Form::Unknown { .. } => "null".to_owned(),
        };
        Diagnostic::error(format!(
            "`{self}` is declared as {declared}, but it is {found}"
        ))
        .at(&written.span)
        .also(self.span(), "built here")
    }
}

impl std::fmt::Display for Place<'_> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(&self.column.name)?;
        self.keys.iter().try_for_each(|key| write!(f, ".{key}"))
    }
}

/// One of PostgreSQL's arrays or composites as the list or the object that it is in JSON.
fn parts_of(leaf: &Leaf) -> Option<Form<Leaf>> {
    let part = |ty: &toolwright_plan::Type, origin: Option<String>| {
        let leaf = Leaf {
            ty: ty.clone(),
            origin: ty.origin.0.as_deref().map(str::to_owned).or(origin),
            ..Leaf::default()
        };
        Form::Value(leaf).certain(!ty.nullable)
    };
    match &leaf.ty.kind {
        Kind::Array(item) => Some(Form::list(part(item, leaf.origin.clone()))),
        Kind::Object(fields) => {
            let members = fields.iter();
            Some(Form::object(
                members.map(|field| (field.name.clone(), part(&field.ty, None))),
            ))
        }
        _ => None,
    }
}
