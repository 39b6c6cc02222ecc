//! The keys that say what a tool's reply must be.

use toolwright_plan::{Success, Type};

use super::{codes, json_path};
use crate::input::tree::{Key, Shape, Table};
use crate::{Diagnostic, Report, types};

/// The keys that every tool has.
pub const SUCCESS: &[Key] = &[
    Key::optional(
        "success_condition",
        Shape::Text,
        "A path into the reply, whose value must be truthy.",
    ),
    Key::optional(
        "error_message",
        Shape::Text,
        "What to say when `success_condition` does not hold.",
    ),
    Key::optional(
        "error_code",
        Shape::Text,
        "The code of that error, for programs and models to match.",
    ),
];

/// The keys of the tools whose effect and result the checker cannot see: http, native and mcp.
pub const KEYS: &[Key] = &[
    Key::optional(
        "output",
        Shape::Type(&[]),
        "The type of the result; without it, any JSON.",
    ),
    Key::optional(
        "read_only",
        Shape::Flag,
        "Tells clients whether a call changes nothing.",
    ),
];

pub fn success(table: &Table<'_>, report: &mut Report) -> Option<Success> {
    let message = table
        .text("error_message", report)
        .map(|message| message.trim().to_owned());
    if let (None, Some(at)) = (
        table.get("success_condition"),
        table.key_span("error_message"),
    ) {
        let fault =
            Diagnostic::warning("`error_message` is never shown without a `success_condition`");
        report.push(fault.at(at).help("add one, or remove the message"));
    }
    let code = codes::of_condition(table, report);
    let path = json_path::parse(
        &table.text("success_condition", report)?,
        "success_condition",
        report,
    )?;
    Some(Success {
        path,
        message,
        code,
    })
}

pub fn output(table: &Table<'_>, report: &mut Report) -> Type {
    table
        .entry("output")
        .map(|entry| types::single(entry, report))
        .unwrap_or_default()
}
