//! Checks a `sql` tool, whatever its database.

mod columns;
mod combinations;
mod database;
pub mod engine;
mod entry;
mod kinds;
pub(crate) mod lexer;
mod lookalikes;
mod params;
pub(crate) mod placeholders;
mod roles;
mod statement;
pub(crate) mod verb;

use toolwright_plan::{Param, Returns, Sql};

pub use database::{Database, Mode};
pub use entry::SqlEntry;

use self::combinations::Findings;
use self::statement::Statement;
use crate::{Diagnostic, Report};

/// What a correct `sql` tool adds to the keys that all tools have.
#[derive(Debug)]
pub struct Checked {
    /// The signature's parameters.
    pub params: Vec<Param>,
    /// Whether a call is known to change nothing.
    pub read_only: bool,
    /// The action.
    pub sql: Sql,
}

/// Checks `tool`. Without a `database`, whose absence was reported, only what needs none is checked.
pub fn check(tool: &SqlEntry, database: Option<&Database>, report: &mut Report) -> Option<Checked> {
    let faults = report.faults();
    let driver = database.and_then(|database| database.driver(report));
    let statement = Statement::read(tool, driver, report)?;
    let all_used = params::all_used(tool, &statement, report);
    let database = database?;
    let mut findings = combinations::check(tool, &statement, database, report)?;
    let params = params::merge(tool, &statement, &findings, all_used, report);
    engine::of(findings.driver).revise_columns(tool, &statement, &params, &mut findings);
    let returns = returns(tool, &findings, report);
    let columns = match returns {
        Returns::Affected => findings.columns.as_ref().map(|_| Vec::new()),
        _ => columns::merge(tool, &findings, report),
    };
    let planned = toolwright_plan::Statement {
        pieces: statement.pieces(&params),
        verb: findings.verb,
        returns,
        row_limit: tool.row_limit.as_ref().map(|limit| limit.value).unwrap_or_default(),
        columns,
        success: None,
    };
    let sql = Sql { database: database.reference(), statements: vec![planned] };
    (report.faults() == faults).then_some(Checked { params, read_only: findings.read_only, sql })
}

fn returns(tool: &SqlEntry, findings: &Findings, report: &mut Report) -> Returns {
    let natural = if findings.gives_rows { Returns::Many } else { Returns::Affected };
    let returns = tool.returns.as_ref().map_or(natural, |stated| stated.value);
    let fault = match &tool.returns {
        Some(stated) if returns != Returns::Affected && !findings.gives_rows => {
            Diagnostic::error("the statement gives no rows to return")
                .at(&stated.span)
                .help("add a RETURNING clause, or remove `returns` to get the number of rows affected")
        }
        Some(stated) if returns == Returns::Affected && findings.gives_rows && findings.changes_nothing => {
            Diagnostic::error("the statement changes nothing, so no rows are affected")
                .at(&stated.span)
                .help("use `many`, `one` or `optional`")
        }
        _ => match (&tool.row_limit, tool.columns.first()) {
            (Some(limit), _) if returns != Returns::Many => {
                Diagnostic::warning("`row_limit` has no effect, since the tool returns no list of rows")
                    .at(&limit.span)
            }
            (_, Some(column)) if returns == Returns::Affected => {
                Diagnostic::warning("`columns` has no effect, since the tool returns no rows")
                    .at(column.name.span())
            }
            _ => return returns,
        },
    };
    report.push(fault);
    returns
}
