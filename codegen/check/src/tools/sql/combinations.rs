//! Checks each combination of a tool's choices, and joins what they tell.

use super::analyse;
use crate::engine::findings::Findings;
use crate::engine::{Database, Failure};
use crate::sql::entry::SqlEntry;
use crate::sql::statement::{Combination, ToolStatement};
use crate::sql::{SqlFault, lexer, lookalikes};
use crate::{Diagnostic, Report};

/// What holds for every combination. If some fail, it reports the statement's first fault and that of each fragment.
pub fn check(
    tool: &SqlEntry,
    statement: &ToolStatement,
    database: &Database,
    report: &mut Report,
) -> Option<Findings> {
    let driver = database.driver(report);
    // The findings so far, and the first combination that has passed.
    let mut passed: Option<(Findings, Combination)> = None;
    let mut failed = Vec::new();
    for combination in statement.combinations() {
        let tokens = lexer::tokens(&combination.text, driver).unwrap_or_default();
        let odd_space = lookalikes::odd_space(&tokens);
        let next = match analyse::combination(tool, &combination, database, driver, report) {
            Ok(next) => next,
            Err(Failure::Reported) => return None,
            Err(Failure::Fault(fault)) => {
                // The space is the likely cause, and the database's words would not show it.
                failed.push((odd_space.unwrap_or(fault), combination));
                continue;
            }
        };
        if let Some(fault) = odd_space {
            report.push(combination.warning(fault));
        }
        match &mut passed {
            None => passed = Some((next, combination)),
            Some((findings, first)) => {
                if let Err(fault) = findings.join(next) {
                    report.push(blame(fault, &combination, first));
                    return None;
                }
            }
        }
    }
    let (findings, valid) = passed.unzip();
    if failed.is_empty() {
        return findings;
    }
    report_failures(failed, valid.as_ref(), report);
    None
}

/// Reports each place in a fragment that has a fault, and the first fault outside the fragments.
/// `valid` is a combination that has passed.
fn report_failures(
    failed: Vec<(SqlFault, Combination)>,
    valid: Option<&Combination>,
    report: &mut Report,
) {
    let mut diagnostics = Vec::new();
    let mut outside = None;
    for (fault, combination) in failed {
        let start = fault.range.as_ref().map(|range| range.start);
        if start.is_some_and(|start| combination.is_in_fragment(start)) {
            diagnostics.push(combination.error(fault));
        } else if outside.is_none() {
            let error = combination.error(fault);
            outside = Some(match valid {
                Some(valid) => blame(error, &combination, valid),
                None => error,
            });
        }
    }
    diagnostics.extend(outside);

    // A fragment is in many combinations, and fails in each at the same place.
    let mut places = Vec::new();
    for diagnostic in diagnostics {
        let place = diagnostic.span().map(|span| span.range());
        if !places.contains(&place) {
            places.push(place);
            report.push(diagnostic);
        }
    }
}

/// Makes `fault` point also at the first choice in which `combination` differs from the `valid` one.
fn blame(fault: Diagnostic, combination: &Combination, valid: &Combination) -> Diagnostic {
    for (own, other) in combination.picks.iter().zip(&valid.picks) {
        if own.as_str() != other.as_str() {
            return fault.also(own.span(), "with this choice");
        }
    }
    fault
}
