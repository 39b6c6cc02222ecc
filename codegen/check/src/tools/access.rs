//! The keys that say who may call a tool: `scopes` and `confirm`.

use toolwright_plan::{Action, ContextField, Signature, confirm, names};

use crate::input::tree::Table;
use crate::{Diagnostic, Report};

pub(super) fn read(
    table: &Table<'_>,
    signature: &mut Signature,
    action: Option<&Action>,
    report: &mut Report,
) {
    for scope in table.texts("scopes", report) {
        match names::scope_fault(&scope) {
            Some(fault) => report.error(scope.span(), fault),
            None => signature.scopes.push(scope.to_string()),
        }
    }
    let Some(question) = table.text("confirm", report) else {
        return;
    };
    if question.trim().is_empty()
        || table
            .get("confirm")
            .is_some_and(|node| node.as_flag().is_some())
    {
        let fault = Diagnostic::error("`confirm` is the question to ask").at(question.span());
        return report.push(fault.help("write one such as `\"Refund {amount} on order {id}?\"`"));
    }
    signature.confirm = Some(question.trim().to_owned());
    // Only rustc sees the parameters of a `#[tool]` function. A name that it lacks denies the call.
    if action.is_none_or(|action| matches!(action, Action::Native(native) if !native.has_params)) {
        return;
    }
    for (range, name) in confirm::placeholders(&question) {
        let fault = match signature
            .params
            .iter()
            .find(|param| param.field.name == name)
        {
            Some(param) if param.from == Some(ContextField::Auth) => Diagnostic::error(format!(
                "`{name}` is a credential, which no question may show"
            )),
            Some(_) => continue,
            None => Diagnostic::error(format!("there is no parameter `{name}`")).suggest(
                name,
                signature
                    .params
                    .iter()
                    .map(|param| param.field.name.as_str()),
            ),
        };
        report.push(fault.at(&question.span_of(range)));
    }
}
