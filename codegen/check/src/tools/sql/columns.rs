//! Merges what `columns` declares with the columns of the result.

use std::collections::HashMap;

use toolwright_plan::{Field, Kind, names};

use crate::engine::findings::{Findings, FoundColumn};
use crate::engine::{self, kinds};
use crate::sql::entry::SqlEntry;
use crate::sql::{lexer, star};
use crate::types::Written;
use crate::{Diagnostic, Report};

/// The fields of a row, or `None` for a statement that is not checked.
pub fn merge(tool: &SqlEntry, findings: &Findings, report: &mut Report) -> Option<Vec<Field>> {
    let Some(found) = &findings.columns else {
        if let Some(first) = tool.columns.first() {
            let fault =
                Diagnostic::warning("`columns` has no effect, since the statement is not checked");
            report.push(fault.at(first.name.span()));
        }
        return None;
    };
    let faults = report.faults();
    let mut members = HashMap::new();
    let member = |column: &FoundColumn| names::member(&column.name);
    if let Some((first, second)) = found
        .iter()
        .find_map(|column| Some((members.insert(member(column), column)?, column)))
    {
        let message = if first.name == second.name {
            format!("two columns are named `{}`", first.name)
        } else {
            format!(
                "`{}` and `{}` would both be the Rust field `{}`",
                first.name,
                second.name,
                member(first)
            )
        };
        let fault = Diagnostic::error(message).at(&second.span).help(alias_hint(
            tool,
            findings,
            found,
            [first, second],
        ));
        let apart = first.span.range() != second.span.range();
        report.push(if apart {
            fault.also(&first.span, "the other one")
        } else {
            fault
        });
    }
    let unknown = |written: &&Written| {
        !found.is_empty() && found.iter().all(|column| column.name != *written.name)
    };
    for written in tool.columns.iter().filter(unknown) {
        let names = || found.iter().map(|column| column.name.as_str());
        report.push(
            Diagnostic::error(format!("the result has no column `{}`", written.name))
                .at(written.name.span())
                .help(format!(
                    "its columns are `{}`",
                    names().collect::<Vec<_>>().join("`, `")
                ))
                .suggest(&written.name, names()),
        );
    }
    let quiet = report.faults() > faults;
    let field = |column: &FoundColumn| {
        let written = tool
            .columns
            .iter()
            .find(|written| *written.name == *column.name);
        // What is declared of a nested column is merged with its shape.
        if tool.nested.iter().any(|name| name.as_str() == column.name) {
            return Field::new(&column.name, column.ty.clone());
        }
        if column.ty.kind == Kind::Scalar
            && written.is_none_or(|w| w.ty.is_none() && !w.broken)
            && !quiet
        {
            report.push(uninferred(column));
        }
        let mut field = match written.filter(|written| !written.broken) {
            Some(written) => declared(written, column, findings, report),
            None => Field::new(&column.name, column.ty.clone()),
        };
        field.ty.origin.0 = column.origin.as_deref().map(Into::into);
        field
    };
    Some(found.iter().map(field).collect())
}

/// How to keep apart the `colliding` columns, which are among `found`.
fn alias_hint(
    tool: &SqlEntry,
    findings: &Findings,
    found: &[FoundColumn],
    colliding: [&FoundColumn; 2],
) -> String {
    let tokens = lexer::tokens(&tool.sql, findings.driver).unwrap_or_default();
    for (column, is_starred) in found.iter().zip(star::starred(&tokens, found.len())) {
        if !is_starred && colliding.iter().any(|one| std::ptr::eq(*one, column)) {
            return "give one an alias with `AS`".to_owned();
        }
    }
    let columns: Vec<_> = found
        .iter()
        .map(|column| (column.name.as_str(), column.origin.as_deref()))
        .collect();
    let quoted = |name: &str| match engine::of(findings.driver).server() {
        Some(server) => server.quoted(name),
        None => format!("\"{}\"", name.replace('"', "\"\"")),
    };
    match star::spelt_out(&tokens, &columns, quoted) {
        Some(list) => format!("a `*` takes no alias, so list its columns in its place: {list}"),
        None => "a `*` takes no alias, so list its columns in its place, each as `table.column`, \
                 and give one of these two an alias with `AS`"
            .to_owned(),
    }
}

fn uninferred(column: &FoundColumn) -> Diagnostic {
    let name = &column.name;
    let help = if name.chars().all(|c| c.is_alphanumeric() || c == '_') {
        format!("state it under `columns`, as in `{name}: string`")
    } else {
        "name the column with `AS`, and state its type under `columns`".to_owned()
    };
    Diagnostic::warning(format!(
        "the type of the column `{name}` cannot be inferred, so it is a dynamic value"
    ))
    .at(&column.span)
    .help(help)
}

fn declared(
    written: &Written,
    column: &FoundColumn,
    findings: &Findings,
    report: &mut Report,
) -> Field {
    if written.has_default() {
        let fault = Diagnostic::error("a column cannot have a `default`").at(written.name.span());
        report.push(fault.help("use `COALESCE` in the statement"));
    }
    let mut ty = written.settle(Some(column.ty.clone()), report).ty;
    // Stating a type promises nothing about NULL; only `nullable: false` does.
    ty.nullable = written
        .nullable
        .unwrap_or(ty.nullable || column.ty.nullable || written.required == Some(false));
    match kinds::column(&ty.kind, &column.ty.kind, findings.driver) {
        Some(kind) => ty.kind = kind,
        None if column.is_date && kinds::can_be_epoch(&ty.kind) => {}
        None => report.push(
            Diagnostic::error(format!(
                "`{}` is declared as {}, but it is {}",
                column.name,
                ty.kind,
                kinds::in_contrast(&column.ty.kind)
            ))
            .at(&written.span)
            .also(&column.span, "selected here")
            .help("remove the type, or cast the column in the statement"),
        ),
    }
    Field::new(&column.name, ty)
}
