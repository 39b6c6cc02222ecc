//! Reads the codes that a tool gives its errors.

use std::collections::HashMap;

use toolwright_plan::{Tool, is_error_code, names};

use crate::input::tree::{Table, Text};
use crate::{Diagnostic, Report, Span};

/// The `error_code` beside a `success_condition`.
pub(super) fn of_condition(table: &Table<'_>, report: &mut Report) -> Option<String> {
    let code = table.text("error_code", report)?;
    if table.get("success_condition").is_none() && !table.has_unknown_keys() {
        let fault =
            Diagnostic::error("no error has this `error_code` without a `success_condition`");
        report.push(fault.at(code.span()).help(
            "add one; for a broken constraint, a sql tool takes `violations: {CONSTRAINT: CODE}`",
        ));
    }
    checked(&code, report)
}

/// `code`, unless it cannot be one.
pub(super) fn checked(code: &Text, report: &mut Report) -> Option<String> {
    if is_error_code(code) {
        return Some(code.to_string());
    }
    let fault = Diagnostic::error(
        "an error's code starts with a letter, and has up to 64 ASCII letters, digits, `_`, `-` and `.`",
    );
    report.push(fault.at(code.span()).help("write one such as `name_taken`"));
    None
}

/// Reports two codes of `tool` that would be one variant of its enum.
pub(super) fn require_distinct(tool: &Tool, name: &Span, report: &mut Report) {
    let mut variants = HashMap::new();
    for code in tool.error_codes() {
        let variant = names::pascal(code);
        if let Some(first) = variants.insert(variant.clone(), code) {
            let fault = Diagnostic::error(format!(
                "the error codes `{first}` and `{code}` would both be `{variant}` in Rust"
            ));
            report.push(fault.at(name).help("spell them alike, or rename one"));
        }
    }
}
