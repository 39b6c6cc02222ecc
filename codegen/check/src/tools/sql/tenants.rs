//! Reports a statement that gets past row-level security, where a datasource relies on that to keep tenants apart.

use toolwright_plan::policies::{BYPASS_HINT, Reach};

use crate::engine::analysis::Analysis;
use crate::sql::lexer::Token;
use crate::sql::reach;
use crate::sql::statement::Combination;
use crate::{Diagnostic, Report};

/// Reports what the schema shows, and gives what a call's guard must judge.
pub(super) fn check(
    combination: &Combination,
    tokens: &[Token],
    analysis: Option<&Analysis>,
    report: &mut Report,
) -> Reach {
    let mut reach = reach::of(tokens);
    let Some(Analysis { access, .. }) = analysis else {
        return Reach {
            is_unbounded: true,
            ..reach
        };
    };
    if let Some(relations) = &access.relations {
        reach::narrow(&mut reach, relations);
    }
    let place_of = |name: &str| {
        let bare = name.rsplit('.').next().unwrap_or(name).trim_matches('"');
        let token = tokens
            .iter()
            .find(|token| token.is_name() && reach::spelling(token) == bare);
        combination.span(token.map(Token::range))
    };
    for leak in &access.leaks {
        let fault = Diagnostic::error(leak.message()).at(&place_of(&leak.start));
        report.push(fault.help(format!("{}; {BYPASS_HINT}", leak.remedy())));
    }
    for function in &access.definer_functions {
        let doubt = Diagnostic::warning(format!(
            "the function `{function}` is `SECURITY DEFINER`, so row-level security may not hold for what it reads and writes"
        ));
        let help = format!(
            "make it `SECURITY INVOKER`, or see that it keeps to the tenant itself; {BYPASS_HINT}"
        );
        report.push(doubt.at(&place_of(function)).help(help));
    }
    reach
}
