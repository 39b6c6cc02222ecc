//! The keys that guard a tool of any type: `scopes`, `rate_limit`, `confirm` and a parameter's `sensitive`.

use toolwright_plan::{Action, ContextField, RateLimit, Signature, confirm, names, rate_limit};

use crate::input::tree::{Node, Table};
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
    if let Some(node) = table.get("rate_limit") {
        signature.rate_limit = node.as_text().and_then(|text| RateLimit::parse(text));
        if signature.rate_limit.is_none() {
            report.error(&node.span, rate_limit::FORM);
        }
    }
    if action.is_some() {
        mark_sensitive(table, signature, report);
    }
    read_confirm(table, signature, action, report);
}

/// Each type of tool makes its parameters in a way of its own, so they are marked once they are made.
fn mark_sensitive(table: &Table<'_>, signature: &mut Signature, report: &mut Report) {
    let declared = table.get("params").and_then(Node::as_map);
    for entry in declared.unwrap_or_default() {
        let Some(flag) = entry.value.get("sensitive").filter(|flag| !flag.is_null()) else {
            continue;
        };
        if flag.flag("sensitive", report) != Some(true) {
            continue;
        }
        let mut params = signature.params.iter_mut();
        match params.find(|param| param.field.name == *entry.key) {
            Some(param) => param.field.ty.is_sensitive = true,
            // A mistake in the parameter itself has been reported.
            None if report.has_errors() => {}
            None => report.error(&flag.span, "only a whole parameter can have `sensitive`"),
        }
    }
}

fn read_confirm(
    table: &Table<'_>,
    signature: &mut Signature,
    action: Option<&Action>,
    report: &mut Report,
) {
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
