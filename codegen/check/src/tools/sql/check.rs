//! Checks one statement of a tool, and makes its plan.

use toolwright_plan::{
    Access, DatesByValue, Driver, Isolation, Param, Piece, Reading, Returns, Sql,
};

use super::{access, columns, combinations, filters, given, instants, nested, params};
use crate::engine::findings::Findings;
use crate::engine::{self, Database};
use crate::sql::control::Control;
use crate::sql::entry::SqlEntry;
use crate::sql::lexer;
use crate::sql::pieces::Mark;
use crate::sql::scales::{self, Scales};
use crate::sql::statement::{Marks, PartId, ToolStatement};
use crate::types::Declared;
use crate::{Diagnostic, Report, Span};

/// What a tool's statements give its plan, once they have passed.
#[derive(Debug)]
pub struct CheckedSql {
    /// The signature's parameters.
    pub params: Vec<Param>,
    /// Whether a call is known to change nothing.
    pub read_only: bool,
    /// The action.
    pub sql: Sql,
}

impl CheckedSql {
    pub(super) fn new(
        params: Vec<Param>,
        read_only: bool,
        database: &Database,
        mut statements: Vec<toolwright_plan::Statement>,
    ) -> Self {
        let writes_what_it_reads = !read_only && access::follow_reads(&mut statements);
        Self {
            params,
            read_only,
            sql: Sql {
                database: database.reference(),
                statements,
                isolation: None,
                unknown_scales: Vec::new(),
                violations: Vec::new(),
                writes_what_it_reads,
                row: None,
                bypass_policies: false,
            },
        }
    }

    /// Holds the parameters to their columns' decimal places. `scales` has an entry for each statement.
    pub(super) fn with_scales(
        mut self,
        scales: Vec<Scales>,
        declared: &[Declared],
        report: &mut Report,
    ) -> Option<Self> {
        let faults = report.faults();
        self.sql.unknown_scales = scales::apply(
            &mut self.params,
            &self.sql.statements,
            scales,
            declared,
            report,
        );
        (report.faults() == faults).then_some(self)
    }

    /// Sets the transaction's isolation, which is written at `span`.
    pub fn isolate(
        &mut self,
        isolation: Isolation,
        span: &Span,
        database: &Database,
        report: &mut Report,
    ) {
        self.sql.isolation = Some(isolation);
        require_no_commit(self.sql.last(), span, database, report);
    }
}

/// Checks a tool of one statement. Without a `database`, whose absence was reported, only what needs none is checked.
pub fn check(
    tool: &SqlEntry,
    database: Option<&Database>,
    report: &mut Report,
) -> Option<CheckedSql> {
    let driver = database.and_then(|database| database.driver(report));
    require_allowed_control(tool, driver, false, report)?;
    let statement = read_statement(tool, driver, report)?;
    if let Some(dotted) = statement
        .uses()
        .iter()
        .find(|found| found.name.contains('.'))
    {
        let fault = given::lacks_send_null(dotted.name).unwrap_or_else(|| {
            Diagnostic::error(format!(
                "`:{}` has a field, which only a step's parameter can",
                dotted.name
            ))
            .help("use `steps`, or give the parameter a plain name")
        });
        report.push(fault.at(&dotted.span));
        return None;
    }
    let mut uses = given::GivenUses::default();
    uses.note(&statement.uses());
    uses.check(&tool.params, report);
    let mut one = check_statement(tool, &statement, database, report)?;
    // With one writer at a time, a statement by itself can lose no update.
    if !engine::of(driver).locks_rows() {
        one.planned.access = Access::default();
    }
    let checked = CheckedSql::new(
        one.params,
        one.findings.read_only,
        database?,
        vec![one.planned],
    );
    checked.with_scales(vec![one.findings.scales], &tool.params, report)
}

/// Reports a `LOCK TABLE` or a `SET CONSTRAINTS` that cannot stand here.
pub(super) fn require_allowed_control(
    tool: &SqlEntry,
    driver: Option<Driver>,
    is_step: bool,
    report: &mut Report,
) -> Option<()> {
    // Text that cannot be read is reported when its placeholders are looked for.
    let tokens = lexer::tokens(&tool.sql, driver).unwrap_or_default();
    if let Some(control) = Control::of(&tokens)
        && let Err(fault) = control.allow(&tokens, driver, is_step)
    {
        report.push(fault.error_in(&tool.sql));
        return None;
    }
    Some(())
}

/// Finds the placeholders of `tool`'s statement, and the casts that the database needs beside them.
pub(super) fn read_statement<'a>(
    tool: &'a SqlEntry,
    driver: Option<Driver>,
    report: &mut Report,
) -> Option<ToolStatement<'a>> {
    let engine = engine::of(driver);
    ToolStatement::read(tool, driver, |kind| engine.cast(kind), report)
}

/// One statement that has passed.
pub(super) struct CheckedStatement {
    pub params: Vec<Param>,
    pub planned: toolwright_plan::Statement,
    pub findings: Findings,
}

pub(super) fn check_statement(
    tool: &SqlEntry,
    statement: &ToolStatement,
    database: Option<&Database>,
    report: &mut Report,
) -> Option<CheckedStatement> {
    let faults = report.faults();
    let all_used = params::all_used(tool, statement, report);
    let database = database?;
    let mut findings = combinations::check(tool, statement, database, report)?;
    let mut params = params::merge(tool, statement, &findings, all_used, report);
    engine::of(findings.driver).revise_columns(tool, statement, &params, &mut findings);
    let returns = returns(tool, &findings, report);
    let mut columns = match returns {
        Returns::Affected => findings.columns.as_ref().map(|_| Vec::new()),
        _ => columns::merge(tool, &findings, report),
    };
    let fields = columns.as_deref_mut().unwrap_or_default();
    let nested = nested::type_columns(tool, &findings, fields, database, report);
    for Param { field, .. } in &mut params {
        let told = findings.params.get(&field.name);
        database.types.apply_to_param(&mut field.ty, told);
    }
    for (field, found) in columns
        .iter_mut()
        .flatten()
        .zip(findings.columns.iter().flatten())
    {
        database
            .types
            .apply(&mut field.ty, found.origin.as_deref(), true);
    }
    let (access, locks) = access::of(statement, &findings);
    let (pieces, dates_by_value) =
        cut(tool, statement, &params, &findings, locks, database, report);
    let mut planned = toolwright_plan::Statement {
        pieces,
        dates_by_value,
        verb: findings.verb,
        access,
        returns,
        row_limit: tool
            .row_limit
            .as_ref()
            .map(|limit| limit.value)
            .unwrap_or_default(),
        columns,
        nested,
        success: None,
        step: None,
        reach: findings.reach.take(),
        types: None,
    };
    if findings.columns.is_some() {
        engine::of(findings.driver).carry_types(&mut planned, &params, &findings);
    }
    (report.faults() == faults).then_some(CheckedStatement {
        params,
        planned,
        findings,
    })
}

/// The plan's pieces of the statement, and the other ones that a call uses when a plain string holds a date.
/// `locks` has the bytes at which a query can take a locking clause.
fn cut(
    tool: &SqlEntry,
    statement: &ToolStatement,
    params: &[Param],
    findings: &Findings,
    locks: Vec<(usize, Reading)>,
    database: &Database,
    report: &mut Report,
) -> (Vec<Piece>, Option<DatesByValue>) {
    let filters = filters::mark(statement, params, findings.driver);
    let pieces_with = |mut marks: Marks| {
        marks.extend(&filters);
        for &(at, reading) in &locks {
            marks.insert((PartId::Main, at, Mark::Lock(reading)));
        }
        statement.pieces(params, &findings.conversions.casts, &marks)
    };
    let mut marks = instants::mark(tool, statement, params, findings, database, report);
    let mut dates_by_value = None;
    if let Some(undeclared) = instants::mark_undeclared(tool, statement, params, findings) {
        marks.extend(undeclared.orders);
        dates_by_value = Some(DatesByValue {
            params: undeclared.params,
            pieces: pieces_with(undeclared.marks),
        });
    }
    let mut pieces = pieces_with(marks);
    if let Some(list) = &findings.conversions.select_list {
        pieces = engine::of(findings.driver).convert_result(pieces, findings.verb, list);
    }
    (pieces, dates_by_value)
}

/// Reports a statement that may commit the transaction which the key at `span` asks for.
pub(super) fn require_no_commit(
    statement: &toolwright_plan::Statement,
    span: &Span,
    database: &Database,
    report: &mut Report,
) {
    if let Some(driver) = database.driver(report)
        && engine::of(Some(driver)).may_commit(statement.verb)
    {
        let fault = Diagnostic::error(format!(
            "on {driver} this statement may commit, so it cannot run in a transaction"
        ));
        report.push(
            fault
                .at(span)
                .help("use SELECT, INSERT, UPDATE or DELETE here"),
        );
    }
}

/// What a call gives. It reports a `returns`, `row_limit` or `columns` that does not fit the statement.
fn returns(tool: &SqlEntry, findings: &Findings, report: &mut Report) -> Returns {
    let natural = if findings.gives_rows {
        Returns::Many
    } else {
        Returns::Affected
    };
    let returns = tool.returns.as_ref().map_or(natural, |stated| stated.value);
    let fault = match &tool.returns {
        Some(stated) if returns != Returns::Affected && !findings.gives_rows => Diagnostic::error(
            "the statement gives no rows to return",
        )
        .at(&stated.span)
        .help("add a RETURNING clause, or remove `returns` to get the number of rows affected"),
        Some(stated)
            if returns == Returns::Affected && findings.gives_rows && findings.changes_nothing =>
        {
            Diagnostic::error("the statement changes nothing, so no rows are affected")
                .at(&stated.span)
                .help("use `many`, `one` or `optional`")
        }
        _ => match (&tool.row_limit, tool.columns.first()) {
            (Some(limit), _) if returns != Returns::Many => Diagnostic::warning(
                "`row_limit` has no effect, since the tool returns no list of rows",
            )
            .at(&limit.span),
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
