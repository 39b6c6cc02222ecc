//! Marks the optional filters of a statement, so that a call can write each for the arguments that it has.

use toolwright_plan::{Driver, Kind, NullTest, Param};

use crate::sql::lexer::{self, Token};
use crate::sql::null_tests::{self, FoundTest};
use crate::sql::pieces::Mark;
use crate::sql::statement::{Combination, Marks, PartId, ToolStatement};
use crate::sql::usage::GIVEN;

/// The marks of one test, which all lie in one part of the statement.
#[derive(Clone, PartialEq)]
struct MarkedTest {
    part: PartId,
    marks: Vec<(usize, Mark)>,
}

/// The marks of each test for NULL that a call can answer itself.
pub(super) fn mark(statement: &ToolStatement, params: &[Param], driver: Option<Driver>) -> Marks {
    let mut each = Vec::new();
    for combination in statement.combinations() {
        let tokens = lexer::tokens(&combination.text, driver).unwrap_or_default();
        let mut tests = Vec::new();
        for found in null_tests::find(&tokens, driver) {
            tests.extend(marks_of(&found, &combination, &tokens, params, driver));
        }
        each.push((combination, tests));
    }
    let mut candidates: Vec<&MarkedTest> = Vec::new();
    for test in each.iter().flat_map(|(_, tests)| tests) {
        if !candidates.contains(&test) {
            candidates.push(test);
        }
    }
    let mut marks = Marks::new();
    for test in candidates {
        // The text around a `{choice}` is in the plan once, so it must mean the same with every fragment.
        let always_holds = each
            .iter()
            .all(|(combination, tests)| !combination.has(test.part) || tests.contains(test));
        if always_holds {
            marks.extend(test.marks.iter().map(|&(at, mark)| (test.part, at, mark)));
        }
    }
    marks
}

/// `None` if the test must be left to the database.
fn marks_of(
    found: &FoundTest,
    combination: &Combination,
    tokens: &[Token],
    params: &[Param],
    driver: Option<Driver>,
) -> Option<MarkedTest> {
    let mut name = tokens[found.param].name();
    if found.asks_given {
        name = name.strip_suffix(GIVEN)?;
    }
    let param = params.iter().position(|param| param.field.name == name)?;
    // Without `send_null`, it is the column `given` of a step.
    if found.asks_given && !params[param].field.ty.sends_null {
        return None;
    }
    // A cast can make NULL of JSON's `null`, and a record of NULLs counts as NULL.
    let kind = &params[param].field.ty.kind;
    if found.is_cast && matches!(kind, Kind::Any | Kind::Map(_) | Kind::Object(_)) {
        return None;
    }
    let test = NullTest {
        param,
        asks_given: found.asks_given,
        negated: found.negated,
        has_or: found.or.is_some(),
        gives_type: found.is_cast && driver != Some(Driver::Sqlite),
    };

    let start_of = |token: usize| combination.origin(tokens[token].start);
    let end_of = |token: usize| {
        let (part, start) = start_of(token);
        (part, start + tokens[token].text.len())
    };
    let mut places = vec![
        (start_of(found.tokens.start), Mark::TestStart(test)),
        (end_of(found.tokens.end - 1), Mark::TestEnd),
    ];
    places.extend(found.or.map(|or| (start_of(or), Mark::Or(test))));
    // PostgreSQL may need the rest of a filter for its parameters' types, and both servers drop it as they plan.
    if let (Some(filter), Some(Driver::Sqlite)) = (&found.filter, driver) {
        places.push((end_of(filter.start - 1), Mark::FilterStart(test)));
        places.push((start_of(filter.end), Mark::FilterEnd(test)));
    }
    let (part, _) = start_of(found.param);
    let mut marks = Vec::new();
    for ((own, at), mark) in places {
        if own != part {
            return None;
        }
        marks.push((at, mark));
    }
    Some(MarkedTest { part, marks })
}
