//! Reads what a `sql` tool runs: one statement, or `steps`.

use toolwright_plan::{Returns, RowLimit, Success};

use super::keys::{MOST_ROWS, STATEMENT, STEP};
use crate::input::files::CONFIG_BYTES;
use crate::input::tree::{Node, Table, Text};
use crate::sql::entry::{SqlEntry, StepEntry};
use crate::tools::{Scope, reply};
use crate::types::{self, Declared};
use crate::{Diagnostic, Report, Span, Spanned};

/// A statement's `success_condition` and its place, if it has one.
pub(super) type Condition = Option<(Success, Span)>;

/// The statements of a tool, as they were written.
pub(super) enum SqlBody {
    Statement(SqlEntry),
    Steps(Vec<StepEntry>),
}

impl SqlBody {
    /// Reads the statements of the tool `name`, and adds the condition of each to `conditions`.
    pub fn read(
        table: &Table<'_>,
        name: Option<&Text>,
        params: &[Declared],
        conditions: &mut Vec<Condition>,
        scope: &mut Scope,
    ) -> Option<Self> {
        if table.get("steps").is_some() {
            return read_steps(table, name, params, conditions, scope).map(Self::Steps);
        }
        conditions.push(condition(table, &mut scope.report));
        let missing = "a sql tool needs `sql`, `sql_file` or `steps`";
        statement(table, missing, name, params, scope).map(Self::Statement)
    }

    /// Lets each statement reach tables whose row-level security does not bind it.
    pub fn bypass_policies(&mut self) {
        match self {
            Self::Statement(entry) => entry.bypass_policies = true,
            Self::Steps(steps) => {
                for step in steps {
                    step.statement.bypass_policies = true;
                }
            }
        }
    }
}

fn condition(table: &Table<'_>, report: &mut Report) -> Condition {
    Some((
        reply::success(table, report)?,
        table.get("success_condition")?.span.clone(),
    ))
}

fn read_steps(
    table: &Table<'_>,
    tool: Option<&Text>,
    params: &[Declared],
    conditions: &mut Vec<Condition>,
    scope: &mut Scope,
) -> Option<Vec<StepEntry>> {
    let faults = scope.report.faults();
    for key in STATEMENT.iter().chain(reply::SUCCESS) {
        if let Some(span) = table.key_span(key.name) {
            let fault = Diagnostic::error(format!(
                "a tool with `steps` has no `{}` of its own",
                key.name
            ));
            scope.report.push(
                fault
                    .at(span)
                    .help("move it into a step; the last one gives the tool's result"),
            );
        }
    }
    let mut steps = Vec::new();
    for node in table.items("steps", &mut scope.report) {
        let Some(step) = node.table("a step", STEP, &mut scope.report) else {
            continue;
        };
        conditions.push(condition(&step, &mut scope.report));
        let (name, for_each) = (
            step.text("name", &mut scope.report),
            step.text("for_each", &mut scope.report),
        );
        let statement = statement(
            &step,
            "a step needs `sql` or `sql_file`",
            tool,
            params,
            scope,
        );
        steps.extend(statement.map(|statement| StepEntry {
            name,
            for_each,
            statement,
        }));
    }
    if scope.report.faults() > faults || tool.is_none() {
        return None;
    }
    if steps.is_empty() {
        scope
            .report
            .error(table.key_span("steps")?, "`steps` is empty");
        return None;
    }
    Some(steps)
}

/// Reads the keys of [`STATEMENT`]. `missing` is what to say if there is no statement.
fn statement(
    table: &Table<'_>,
    missing: &str,
    tool: Option<&Text>,
    params: &[Declared],
    scope: &mut Scope,
) -> Option<SqlEntry> {
    let Scope { report, files, .. } = scope;
    let columns = types::fields(table.entries("columns", report), report);
    let nested = table.texts("nested", report);
    let row_limit = table
        .get("row_limit")
        .and_then(|node| row_limit(node, report));
    let returns = table.keyword("returns", report).map(|word| {
        let returns = match word.value {
            "one" => Returns::One,
            "optional" => Returns::Optional,
            "affected" => Returns::Affected,
            _ => Returns::Many,
        };
        Spanned::new(returns, &word.span)
    });
    let sql = match (
        table.get("sql").and(table.key_span("sql")),
        table.text("sql_file", report),
    ) {
        (Some(inline), Some(file)) => {
            report.push(
                Diagnostic::error("a statement is in `sql` or in `sql_file`, not both")
                    .at(file.span())
                    .also(inline, "the other one"),
            );
            return None;
        }
        (Some(_), None) => table.text("sql", report)?,
        (None, Some(file)) => {
            let source = files.read(&file.path(), CONFIG_BYTES, Some(file.span()), report)?;
            Text::at(source.text(), &source.span(0..source.text().len()))
        }
        (None, None) => {
            if !table.has_unknown_keys() && table.get("sql_file").is_none() {
                report.error(table.span, missing);
            }
            return None;
        }
    };
    Some(SqlEntry {
        name: tool?.clone(),
        sql,
        params: params.to_vec(),
        returns,
        row_limit,
        columns,
        nested,
        alike: Vec::new(),
        given: Vec::new(),
        bypass_policies: false,
    })
}

pub(in crate::tools) fn row_limit(node: &Node, report: &mut Report) -> Option<Spanned<RowLimit>> {
    if node
        .as_text()
        .is_some_and(|text| text.trim().eq_ignore_ascii_case("none"))
    {
        return Some(Spanned::new(RowLimit::None, &node.span));
    }
    let rows = node.count("row_limit", 1..=MOST_ROWS, &mut Report::default());
    if rows.is_none() {
        report.push(node.mismatch("row_limit", "a whole number, 1 or more, or `none`"));
    }
    Some(Spanned::new(RowLimit::Rows(rows?), &node.span))
}
