//! `send_null` and `:name.given`: a parameter that can be left out, be null, or have a value.

use std::collections::HashMap;

use toolwright_plan::Driver;

use super::steps::ITEM;
use crate::input::tree::Text;
use crate::sql::entry::StepEntry;
use crate::sql::lexer::{self, Class};
use crate::sql::statement::Use;
use crate::sql::usage::{GIVEN, Usage};
use crate::types::Declared;
use crate::{Diagnostic, Report, Span};

const BY_ITEM: &str = "to leave or clear by item, give the items a boolean, as in \
    `CASE WHEN :item.sets_phone THEN :item.phone ELSE phone END`";

/// By the name of each parameter that a tool's statements use, the place of its first `:name.given`.
#[derive(Default)]
pub(super) struct GivenUses(HashMap<String, Option<Span>>);

impl GivenUses {
    /// Adds the uses of one statement.
    pub fn note(&mut self, uses: &[Use]) {
        for found in uses {
            let first = self.0.entry(found.name.to_owned()).or_default();
            if *found.usage == Usage::Given {
                first.get_or_insert_with(|| found.span.clone());
            }
        }
    }

    /// Reports each parameter with `send_null` that cannot be both left out and null, or whose tool treats the two alike.
    pub fn check(&self, declared: &[Declared], report: &mut Report) {
        for param in declared.iter().filter(|param| !param.broken) {
            let name = param.name.as_str();
            // A parameter that is not used is already an error.
            let (Some(key), Some(asks)) = (&param.send_null, self.0.get(name)) else {
                continue;
            };
            let obstacle = if param.from.is_some() {
                Some("`from`, so no caller gives it")
            } else if !param.choices.is_empty() {
                Some("`choices`, so it cannot be null")
            } else if param.required == Some(true) {
                Some("`required: true`, so it cannot be left out")
            } else {
                None
            };
            let fault = match (obstacle, asks) {
                (Some(obstacle), _) => Diagnostic::error(format!("`{name}` has {obstacle}"))
                    .at(key)
                    .help("remove one of the two keys"),
                (None, Some(asks)) if param.has_default() => {
                    let message = format!(
                        "`{name}` has a `default`, so `:{name}{GIVEN}` would always be true"
                    );
                    Diagnostic::error(message)
                        .at(asks)
                        .also(param.name.span(), "declared here")
                        .help("remove the default, and write its value in the statement")
                }
                (None, None) if !param.has_default() => {
                    let message = format!(
                        "`:{name}` is NULL also when it is left out, and the tool does not ask which it was"
                    );
                    Diagnostic::error(message).at(key).help(format!(
                        "write `CASE WHEN :{name}{GIVEN} THEN :{name} ELSE .. END`, or `required: false` in place of `send_null`"
                    ))
                }
                _ => continue,
            };
            report.push(fault);
        }
    }
}

/// The fault for a `:name.given` that is neither a step's column nor of a parameter with `send_null`.
pub(super) fn lacks_send_null(dotted: &str) -> Option<Diagnostic> {
    let name = dotted.strip_suffix(GIVEN)?;
    let fault = Diagnostic::error(format!(
        "`:{dotted}` needs `send_null`; without it, null means that `{name}` is left out"
    ));
    Some(fault.help(format!(
        "write `{name}: {{send_null: true}}` under `params`"
    )))
}

/// Reports what `send_null` cannot mean in a tool with `steps`. `uses` are those of `step`.
pub(super) fn check_step(
    step: &StepEntry,
    steps: &[StepEntry],
    uses: &[Use],
    driver: Option<Driver>,
    report: &mut Report,
) -> Option<()> {
    let faults = report.faults();
    for found in uses.iter().filter(|found| *found.usage == Usage::Given) {
        let name = found.name;
        let other = if name == ITEM && step.for_each.is_some() {
            "a field of the item"
        } else if steps.iter().any(|step| step.name.as_deref() == Some(name)) {
            "a column of the step of that name"
        } else {
            continue;
        };
        let fault = Diagnostic::error(format!(
            "`:{name}{GIVEN}` could be of the parameter `{name}`, or {other}"
        ));
        report.push(fault.at(&found.span).help("rename one of them"));
    }
    let sql = &step.statement.sql;
    // The lexer takes one dot into a parameter, so the `.given` of a field follows it.
    for three in lexer::tokens(sql, driver).unwrap_or_default().windows(3) {
        if let [field, dot, word] = three
            && field.class == Class::Param
            && dot.is(".")
            && word.is("given")
        {
            let fault = Diagnostic::error(format!(
                "only a parameter of the tool has `{GIVEN}`, and `{}` is a field",
                field.text
            ));
            let span = sql.span_of(field.start..word.range().end);
            report.push(fault.at(&span).help(BY_ITEM));
        }
    }
    let is_list =
        |param: &&Declared| step.for_each.as_ref().map(Text::as_str) == Some(param.name.as_str());
    let list = step.statement.params.iter().find(is_list);
    if let Some(key) = list.and_then(|list| list.send_null.as_ref()) {
        let fault = Diagnostic::error("the list of a `for_each` cannot have `send_null`");
        report.push(fault.at(key).help(BY_ITEM));
    }
    (report.faults() == faults).then_some(())
}
