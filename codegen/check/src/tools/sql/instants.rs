//! Makes a comparison with a date parameter one of instants where dates are text, or else refuses it.
//!
//! As text, `2025-12-22 23:00:00` is less than `2025-12-22T08:00:00Z`.

use toolwright_plan::{Kind, Param};

use crate::engine::Database;
use crate::engine::Question;
use crate::engine::analysis::ParamUse;
use crate::engine::findings::Findings;
use crate::engine::sqlite::comparisons::{self, Comparisons};
use crate::engine::sqlite::orderings;
use crate::sql::entry::SqlEntry;
use crate::sql::lexer::{self, Class, Token};
use crate::sql::pieces::Mark;
use crate::sql::statement::{Combination, Marks, PartId, ToolStatement};
use crate::{Diagnostic, Report, engine};

/// Marks the operands to compare as instants, and reports each date parameter that is still compared as text.
pub fn mark(
    tool: &SqlEntry,
    statement: &ToolStatement,
    params: &[Param],
    findings: &Findings,
    database: &Database,
    report: &mut Report,
) -> Marks {
    let dates = dates(tool, params, findings);
    if dates.is_empty() || !engine::of(findings.driver).may_keep_dates_as_text() {
        return Marks::new();
    }
    let combinations: Vec<_> = statement.combinations().collect();
    let (marks, settled) = find_marks(&combinations, &dates, findings);

    let is_compared = |name: &&str| findings.params.get(*name).is_some_and(is_compared);
    let mut compared: Vec<_> = dates.into_iter().filter(is_compared).collect();
    for (combination, settled) in combinations.iter().zip(settled) {
        if !compared.is_empty() {
            let tokens = lexer::tokens(&combination.text, findings.driver).unwrap_or_default();
            refuse_the_rest(
                tool,
                (combination, &tokens),
                &settled,
                &mut compared,
                database,
                report,
            );
        }
    }
    marks
}

/// The parameters with no declared type that are compared with a date.
///
/// Such a parameter is a string, and may well be `2025-12`. But a model writes `2025-12-22T08:00:00Z` there too.
pub struct Undeclared {
    /// Their indexes.
    pub params: Vec<usize>,
    /// The marks for a call in which one of them is a date with a time.
    pub marks: Marks,
    /// The marks for any other call. A first page, from `''` on, must be sorted as the later ones are.
    pub orders: Marks,
}

pub fn mark_undeclared(
    tool: &SqlEntry,
    statement: &ToolStatement,
    params: &[Param],
    findings: &Findings,
) -> Option<Undeclared> {
    let mut meets_time = false;
    let (mut dates, mut undeclared) = (dates(tool, params, findings), Vec::new());
    for (index, Param { field, .. }) in params.iter().enumerate() {
        let is_declared = tool
            .params
            .iter()
            .any(|own| *own.name == field.name && own.ty.is_some());
        let Some(told) = findings.params.get(&field.name) else {
            continue;
        };
        if told.meets_date && !is_declared && !dates.contains(&field.name.as_str()) {
            meets_time |= told.meets_time;
            dates.push(&field.name);
            undeclared.push(index);
        }
    }
    if undeclared.is_empty() {
        return None;
    }
    let combinations: Vec<_> = statement.combinations().collect();
    let (marks, _) = find_marks(&combinations, &dates, findings);
    let orders = marks
        .iter()
        .filter(|(.., mark)| meets_time && *mark == Mark::Order)
        .copied()
        .collect();
    (!marks.is_empty()).then_some(Undeclared {
        params: undeclared,
        marks,
        orders,
    })
}

/// Whether a date parameter reaches a comparison that must be by instant.
fn is_compared(told: &ParamUse) -> bool {
    told.is_compared || told.is_compared_converted
}

/// The marks for these `dates`, and for each combination the tokens of the uses that they settle.
fn find_marks(
    combinations: &[Combination],
    dates: &[&str],
    findings: &Findings,
) -> (Marks, Vec<Vec<usize>>) {
    let (mut each, mut orders, mut settled) = (Vec::new(), Marks::new(), Vec::new());
    for combination in combinations {
        let tokens = lexer::tokens(&combination.text, findings.driver).unwrap_or_default();
        let found = comparisons::find(&tokens, dates);
        each.push(marks_of(combination, &tokens, &found));
        for last in orderings::find(&tokens, &found.compared) {
            let (origin, end) = end_of(combination, last);
            orders.insert((origin, end, Mark::Order));
        }
        settled.push(found.settled);
    }
    let all: Marks = each.iter().flatten().copied().collect();
    // The text around a `{choice}` is in the plan once, so it must need the same marks with every fragment.
    let agrees = |(combination, own): (&Combination, &Marks)| {
        all.iter()
            .filter(|(origin, ..)| combination.has(*origin))
            .eq(own)
    };
    if combinations.iter().zip(&each).all(agrees) {
        // Sorting by instant does no harm with a fragment that compares nothing.
        (&all | &orders, settled)
    } else {
        (Marks::new(), vec![Vec::new(); combinations.len()])
    }
}

/// The names of the parameters that hold a date, or a list of them.
fn dates<'a>(tool: &SqlEntry, params: &'a [Param], findings: &Findings) -> Vec<&'a str> {
    let mut dates = Vec::new();
    for Param { field, .. } in params {
        let given = tool.given.iter().find(|(name, _)| *name == field.name);
        let kind = match &given.map_or(&field.ty, |(_, ty)| ty).kind {
            Kind::Array(item) => &item.kind,
            kind => kind,
        };
        // Days are in order as text, and so an index on a `DATE` column can serve.
        let told = findings.params.get(&field.name);
        let meets_only_days = told.is_some_and(|told| told.is_compared && !told.meets_time);
        // A day can also be a part of other text, as in `code = 'R-' || :day`.
        let is_only_a_part = told.is_some_and(|told| {
            told.is_compared_converted && !told.is_compared && !told.meets_date
        });
        if matches!(kind, Kind::DateTime | Kind::Timestamp)
            || *kind == Kind::Date && !meets_only_days && !is_only_a_part
        {
            dates.push(field.name.as_str());
        }
    }
    dates
}

fn marks_of(combination: &Combination, tokens: &[Token], found: &Comparisons) -> Marks {
    let before = |token: usize, mark| {
        let (origin, at) = combination.origin(tokens[token].start);
        (origin, at, mark)
    };
    let mut marks: Marks = found
        .lists
        .iter()
        .map(|list| before(*list, Mark::List))
        .collect();
    for operand in &found.operands {
        let (origin, end) = end_of(combination, &tokens[operand.end - 1]);
        marks.extend([before(operand.start, Mark::Start), (origin, end, Mark::End)]);
    }
    marks
}

/// The part of the statement that `token` is in, and the byte there that follows it.
fn end_of(combination: &Combination, token: &Token) -> (PartId, usize) {
    let (origin, last_byte) = combination.origin(token.range().end - 1);
    (origin, last_byte + 1)
}

/// Analyses the statement again without the `settled` uses, and reports those of `compared` that a comparison still
/// reaches. Each is reported once, and so taken from there.
fn refuse_the_rest(
    tool: &SqlEntry,
    (combination, tokens): (&Combination, &[Token]),
    settled: &[usize],
    compared: &mut Vec<&str>,
    database: &Database,
    report: &mut Report,
) {
    let mut text = combination.text.clone();
    for token in settled.iter().map(|at| &tokens[*at]) {
        text.replace_range(
            token.range(),
            &format!("{:width$}", "''", width = token.text.len()),
        );
    }
    let question = Question {
        text: &text,
        roles: &[],
        declared: &[],
        shapes: &[],
    };
    let Ok(Some(analysis)) =
        database.analyze(&tool.name, question, &combination.span(None), report)
    else {
        return;
    };
    for (at, token) in tokens.iter().enumerate().rev() {
        let name = token.name();
        let is_left =
            token.class == Class::Param && !settled.contains(&at) && compared.contains(&name);
        if is_left && analysis.params.get(name).is_some_and(is_compared) {
            compared.retain(|other| *other != name);
            let message = format!(
                "`:{name}` is a date, and here SQLite would compare it as text or as a number, not by instant"
            );
            let help = format!(
                "compare it directly, as in `placed < :{name}` or `(:{name} IS NULL OR placed < :{name})`; \
                 shift it as in `datetime(:{name}, '+1 day')`; \
                 or write `julianday(..)` around both sides, which rounds them to the millisecond"
            );
            report.push(
                Diagnostic::error(message)
                    .at(&combination.span(Some(token.range())))
                    .help(help),
            );
        }
    }
}
