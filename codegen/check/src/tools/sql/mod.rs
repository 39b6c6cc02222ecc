//! A `sql` tool, whatever its database: reads its entry, checks its statements, and gives its action.

mod access;
mod analyse;
mod body;
mod check;
mod columns;
mod combinations;
mod datasource;
mod filters;
mod given;
mod instants;
mod keys;
mod nested;
mod params;
mod steps;
mod tenants;
mod violations;

use toolwright_plan::{Action, Field, Isolation, Kind, Returns, Signature, Sql};

use self::body::SqlBody;
pub(super) use self::body::row_limit;
use self::check::CheckedSql;
use self::datasource::ToolDatabase;
pub(super) use self::keys::{BYPASS_POLICIES, KEYS, ROW_LIMIT, STATEMENT};
use super::{Scope, json_path};
use crate::input::tree::{Table, Text};
use crate::{Diagnostic, Report, Span, types};

pub(super) fn read(
    table: &Table<'_>,
    name: Option<&Text>,
    signature: &mut Signature,
    scope: &mut Scope,
) -> Option<Action> {
    let entries = table.entries("params", &mut scope.report);
    let params = types::params(entries, types::SQL_PARAM, &mut scope.report);
    let mut conditions = Vec::new();
    let body = SqlBody::read(table, name, &params, &mut conditions, scope);
    let bypass_policies = table
        .flag("bypass_policies", &mut scope.report)
        .is_some_and(|flag| flag.value);
    let isolation = table.keyword("isolation", &mut scope.report);
    let row = table.text("row", &mut scope.report);
    let violations = violations::read(table, &mut scope.report);
    let tool_database = datasource::read(table, bypass_policies, scope)?;

    // Only now may a faulty body end the check, since the mistakes in the other keys are reported.
    let mut body = body?;
    if bypass_policies {
        body.bypass_policies();
    }
    let database = match &tool_database {
        ToolDatabase::Declared(name) => scope.databases.get(name.as_str()),
        ToolDatabase::Own(database) => Some(&**database),
        ToolDatabase::Missing => None,
    };
    let report = &mut scope.report;
    let mut checked = match body {
        SqlBody::Statement(entry) => check::check(&entry, database, report)?,
        SqlBody::Steps(steps) => steps::check_steps(&steps, &params, database, report)?,
    };
    if let Some(word) = isolation {
        let isolation = match word.value {
            "read_committed" => Isolation::ReadCommitted,
            "repeatable_read" => Isolation::RepeatableRead,
            _ => Isolation::Serializable,
        };
        checked.isolate(isolation, &word.span, database?, report);
    }
    access::require_whole_lock(&checked.sql, table.span, report);
    refuse_unions(&checked, table.span, report);

    signature.params = checked.params;
    signature.read_only = checked.read_only;
    let mut sql = checked.sql;
    for (statement, condition) in sql.statements.iter_mut().zip(conditions) {
        let Some((success, span)) = condition else {
            continue;
        };
        if let Some(fault) = json_path::miss(&success.path, &statement.output().kind) {
            report.push(fault.at(&span));
        }
        statement.success = Some(success);
    }
    sql.violations = violations::plan(&violations, &sql.statements, database?, report);
    sql.bypass_policies = bypass_policies;
    sql.row = row.and_then(|row| row_name(&row, &sql, report));
    Some(Action::Sql(Box::new(sql)))
}

/// Reports the first parameter or column whose type holds a union.
fn refuse_unions(checked: &CheckedSql, tool: &Span, report: &mut Report) {
    let mut fields: Vec<&Field> = checked.params.iter().map(|param| &param.field).collect();
    for statement in &checked.sql.statements {
        fields.extend(statement.columns.iter().flatten());
    }
    for field in fields {
        if field.ty.has(|ty| matches!(ty.kind, Kind::Union(_))) {
            let fault = Diagnostic::error(format!("`{}` is a union, and SQL has none", field.name));
            return report.push(
                fault
                    .at(tool)
                    .help("give it one type; JSON of any shape is `any`"),
            );
        }
    }
}

/// The name that `row` gives the struct of the tool's rows, if it has rows and the name is valid.
fn row_name(row: &Text, sql: &Sql, report: &mut Report) -> Option<String> {
    let fault = if sql.last().returns == Returns::Affected || sql.last().columns.is_none() {
        Diagnostic::error("`row` names the struct of a row, and this tool has none")
            .help("a tool has one if it gives rows and its datasource is checked")
    } else if !row.starts_with(|c: char| c.is_ascii_uppercase())
        || !row.chars().all(|c| c.is_ascii_alphanumeric())
        || ["Self", "String", "Option", "Vec"].contains(&row.as_str())
    {
        Diagnostic::error(format!("`{row}` cannot be the name of a struct"))
            .help("write one such as `Order`; the struct is generated")
    } else {
        return Some(row.to_string());
    };
    report.push(fault.at(row.span()));
    None
}
